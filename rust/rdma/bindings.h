/* SPDX-License-Identifier: GPL-2.0 */
/* What the rdma crate binds. bindgen_parameters picks from it. */

#include <linux/crc-t10dif.h>
#include <linux/glob.h>
#include <linux/sched/mm.h>
#include <rdma/ib_verbs.h>

extern struct mutex rust_rdma_text_lock;

const struct ib_device_attr *rust_rdma_device_attr(const struct ib_device *device);
int rust_rdma_dereg_mr(struct ib_mr *mr);
u64 rust_rdma_sg_dma_address(struct scatterlist *sg);
u32 rust_rdma_sg_dma_len(struct scatterlist *sg);
struct scatterlist *rust_rdma_sg_next(struct scatterlist *sg);
unsigned int rust_rdma_memalloc_noio_save(void);
void rust_rdma_memalloc_noio_restore(unsigned int flags);
struct workqueue_struct *rust_rdma_alloc_workqueue(const char *name);
void rust_rdma_init_delayed_work(struct delayed_work *work, work_func_t func,
				 struct lock_class_key *class);
void rust_rdma_queue_delayed_work(struct workqueue_struct *wq, struct delayed_work *work,
				  unsigned long delay);
void rust_rdma_mod_delayed_work(struct workqueue_struct *wq, struct delayed_work *work,
				unsigned long delay);
