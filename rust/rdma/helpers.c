// SPDX-License-Identifier: GPL-2.0
/* Inline functions, macros and fields of opaque types, made callable from Rust. */

#include "bindings.h"

/* Guards every Text. Only C can initialise a mutex statically. */
DEFINE_MUTEX(rust_rdma_text_lock);

const struct ib_device_attr *rust_rdma_device_attr(const struct ib_device *device)
{
	return &device->attrs;
}

int rust_rdma_dereg_mr(struct ib_mr *mr)
{
	return ib_dereg_mr(mr);
}

u64 rust_rdma_sg_dma_address(struct scatterlist *sg)
{
	return sg_dma_address(sg);
}

u32 rust_rdma_sg_dma_len(struct scatterlist *sg)
{
	return sg_dma_len(sg);
}

struct scatterlist *rust_rdma_sg_next(struct scatterlist *sg)
{
	return sg_next(sg);
}

unsigned int rust_rdma_memalloc_noio_save(void)
{
	return memalloc_noio_save();
}

void rust_rdma_memalloc_noio_restore(unsigned int flags)
{
	memalloc_noio_restore(flags);
}

struct workqueue_struct *rust_rdma_alloc_workqueue(const char *name)
{
	return alloc_workqueue("%s", WQ_UNBOUND | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0, name);
}

void rust_rdma_init_delayed_work(struct delayed_work *work, work_func_t func,
				 struct lock_class_key *class)
{
	INIT_DELAYED_WORK(work, func);
	lockdep_init_map(&work->work.lockdep_map, "rdma::work::Worker", class, 0);
}

void rust_rdma_queue_delayed_work(struct workqueue_struct *wq, struct delayed_work *work,
				  unsigned long delay)
{
	queue_delayed_work(wq, work, delay);
}

void rust_rdma_mod_delayed_work(struct workqueue_struct *wq, struct delayed_work *work,
				unsigned long delay)
{
	mod_delayed_work(wq, work, delay);
}
