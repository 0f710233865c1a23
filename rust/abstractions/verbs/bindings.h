/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The input of bindgen for the verbs crate. bindgen_parameters picks the items to bind, and
 * helpers.c defines the rust_verbs_*() functions.
 */

#include <rdma/ib_verbs.h>
#include <rdma/rw.h>

const struct ib_device_attr *rust_verbs_device_attr(const struct ib_device *device);
bool rust_verbs_device_may_bounce(struct ib_device *device);
bool rust_verbs_device_is_coherent(struct ib_device *device);
bool rust_verbs_device_try_get(struct ib_device *device);
void rust_verbs_client_init(struct ib_client *client, const char *name,
			    int (*add)(struct ib_device *device),
			    void (*remove)(struct ib_device *device, void *data));
void rust_verbs_dealloc_pd(struct ib_pd *pd);
int rust_verbs_dereg_mr(struct ib_mr *mr);
bool rust_verbs_qp_has_integrity(struct ib_qp *qp);
bool rust_verbs_qp_is_iwarp(struct ib_qp *qp);
u32 rust_verbs_qp_max_sge(struct ib_qp *qp, bool is_read);
int rust_verbs_qp_try_rw_write(struct ib_qp *qp);
void rust_verbs_qp_add_mr(struct ib_qp *qp, struct ib_mr *mr);
struct ib_mr *rust_verbs_qp_remove_mr(struct ib_qp *qp, bool integrity);
u64 rust_verbs_sg_dma_address(struct scatterlist *sg);
u32 rust_verbs_sg_dma_len(struct scatterlist *sg);
struct scatterlist *rust_verbs_sg_next(struct scatterlist *sg);
