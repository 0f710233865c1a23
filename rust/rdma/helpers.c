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
