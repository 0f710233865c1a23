/* SPDX-License-Identifier: GPL-2.0 */
/* What the rdma crate binds. bindgen_parameters picks from it. */

#include <rdma/ib_verbs.h>

const struct ib_device_attr *rust_rdma_device_attr(const struct ib_device *device);
int rust_rdma_dereg_mr(struct ib_mr *mr);
