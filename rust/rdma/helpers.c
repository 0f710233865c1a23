// SPDX-License-Identifier: GPL-2.0
/* Inline functions, macros and fields of opaque types, made callable from Rust. */

#include "bindings.h"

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
