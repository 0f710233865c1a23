// SPDX-License-Identifier: GPL-2.0
/* Inline functions, macros and fields of opaque types, made callable from Rust. */

#include <linux/dma-map-ops.h>

#include "bindings.h"

const struct ib_device_attr *rust_verbs_device_attr(const struct ib_device *device)
{
	return &device->attrs;
}

bool rust_verbs_device_may_bounce(struct ib_device *device)
{
	return !ib_uses_virt_dma(device) && dma_max_mapping_size(device->dma_device) != SIZE_MAX;
}

bool rust_verbs_device_is_coherent(struct ib_device *device)
{
	return ib_uses_virt_dma(device) || dev_is_dma_coherent(device->dma_device);
}

bool rust_verbs_device_try_get(struct ib_device *device)
{
	return ib_device_try_get(device);
}

void rust_verbs_client_init(struct ib_client *client, const char *name,
			    int (*add)(struct ib_device *device),
			    void (*remove)(struct ib_device *device, void *data))
{
	*client = (struct ib_client) { .name = name, .add = add, .remove = remove };
}

void rust_verbs_dealloc_pd(struct ib_pd *pd)
{
	ib_dealloc_pd(pd);
}

int rust_verbs_dereg_mr(struct ib_mr *mr)
{
	return ib_dereg_mr(mr);
}

bool rust_verbs_qp_has_integrity(struct ib_qp *qp)
{
	return qp->integrity_en;
}

bool rust_verbs_qp_is_iwarp(struct ib_qp *qp)
{
	return rdma_protocol_iwarp(qp->device, qp->port);
}

u32 rust_verbs_qp_max_sge(struct ib_qp *qp, bool is_read)
{
	return is_read ? qp->max_read_sge : qp->max_write_sge;
}

/*
 * Prepares an RDMA WRITE of one page and discards it, without posting anything. Returns the result
 * of rdma_rw_ctx_init(), which is -EAGAIN if the WRITE needs an MR and @qp has none.
 */
int rust_verbs_qp_try_rw_write(struct ib_qp *qp)
{
	struct rdma_rw_ctx ctx;
	struct scatterlist sg;
	int ret;

	sg_init_table(&sg, 1);
	sg_set_page(&sg, ZERO_PAGE(0), PAGE_SIZE, 0);
	ret = rdma_rw_ctx_init(&ctx, qp, qp->port, &sg, 1, 0, 0, 0, DMA_TO_DEVICE);
	if (ret >= 0)
		rdma_rw_ctx_destroy(&ctx, qp, qp->port, &sg, 1, DMA_TO_DEVICE);
	return ret;
}

/*
 * rust_verbs_qp_add_mr() and rust_verbs_qp_remove_mr() change which MRs @qp has, and not which are
 * in use. So, unlike ib_mr_pool_put() and ib_mr_pool_get(), they leave qp->mrs_used alone.
 */
void rust_verbs_qp_add_mr(struct ib_qp *qp, struct ib_mr *mr)
{
	guard(spinlock_irqsave)(&qp->mr_lock);
	list_add(&mr->qp_entry, mr->type == IB_MR_TYPE_INTEGRITY ? &qp->sig_mrs : &qp->rdma_mrs);
}

struct ib_mr *rust_verbs_qp_remove_mr(struct ib_qp *qp, bool integrity)
{
	struct ib_mr *mr;

	guard(spinlock_irqsave)(&qp->mr_lock);
	mr = list_first_entry_or_null(integrity ? &qp->sig_mrs : &qp->rdma_mrs,
				      struct ib_mr, qp_entry);
	if (mr)
		list_del(&mr->qp_entry);
	return mr;
}

u64 rust_verbs_sg_dma_address(struct scatterlist *sg)
{
	return sg_dma_address(sg);
}

u32 rust_verbs_sg_dma_len(struct scatterlist *sg)
{
	return sg_dma_len(sg);
}

struct scatterlist *rust_verbs_sg_next(struct scatterlist *sg)
{
	return sg_next(sg);
}
