/* SPDX-License-Identifier: GPL-2.0 */
/* What the crate binds: its hooks, and the helpers of helpers.c. */

#include <linux/nvmet-rdma-pi.h>

/* The fields of a command that the module reads. The last are zeros if it has no tuples. */
struct rust_nvmet_req_info {
	/* The bytes that the host offers for an RDMA READ or WRITE, or 0. */
	u32 remote_len;
	bool is_write;

	bool has_tuples;
	u8 blksize_shift;
	u8 pi_type;
	u32 nsid;
	u64 slba;
	u16 length;
	u16 control;
	u32 reftag;
	u16 lbat;
	u16 lbatm;
};

void rust_nvmet_req_info(struct nvmet_req *req, struct rust_nvmet_req_info *info);
struct scatterlist *rust_nvmet_req_sg(struct nvmet_req *req, bool metadata);
