/* SPDX-License-Identifier: GPL-2.0 */
/* What the rdma crate binds. bindgen_parameters picks from it. */

#include <linux/crc-t10dif.h>
#include <rdma/ib_verbs.h>

const struct ib_device_attr *rust_rdma_device_attr(const struct ib_device *device);
int rust_rdma_dereg_mr(struct ib_mr *mr);
u64 rust_rdma_sg_dma_address(struct scatterlist *sg);
u32 rust_rdma_sg_dma_len(struct scatterlist *sg);
struct scatterlist *rust_rdma_sg_next(struct scatterlist *sg);
