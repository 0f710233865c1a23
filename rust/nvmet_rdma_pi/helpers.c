// SPDX-License-Identifier: GPL-2.0
/* The fields of the NVMe target's private header, made reachable from Rust. */

#include <linux/unaligned.h>

#include "bindings.h"
#include "target/nvmet.h"

void rust_nvmet_req_info(struct nvmet_req *req, struct rust_nvmet_req_info *info)
{
	struct nvme_rw_command *c = &req->cmd->rw;

	if (c->dptr.ksgl.type >> 4 == NVME_KEY_SGL_FMT_DATA_DESC)
		info->remote_len = get_unaligned_le24(c->dptr.ksgl.length);
	info->is_write = nvme_is_write(req->cmd);
	if (!req->metadata_len)
		return;

	info->has_tuples = true;
	info->blksize_shift = req->ns->blksize_shift;
	info->pi_type = req->ns->pi_type;
	info->nsid = le32_to_cpu(c->nsid);
	info->slba = le64_to_cpu(c->slba);
	info->length = le16_to_cpu(c->length);
	info->control = le16_to_cpu(c->control);
	info->reftag = le32_to_cpu(c->reftag);
	info->lbat = le16_to_cpu(c->lbat);
	info->lbatm = le16_to_cpu(c->lbatm);
}

struct scatterlist *rust_nvmet_req_sg(struct nvmet_req *req, bool metadata)
{
	return metadata ? req->metadata_sg : req->sg;
}
