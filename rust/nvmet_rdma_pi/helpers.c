// SPDX-License-Identifier: GPL-2.0
/* The fields of the NVMe target's private header, made reachable from Rust. */

#include <linux/blk-integrity.h>
#include <linux/unaligned.h>

#include "bindings.h"
#include "target/nvmet.h"

static void get_backing(struct nvmet_ns *ns, struct rust_nvmet_backing *backing)
{
	struct blk_integrity *bi;

	backing->block_shift = ns->blksize_shift;
	if (!ns->bdev)
		return;

	backing->first_pi_type = ns->pi_type;
	backing->is_zoned = ns->csi == NVME_CSI_ZNS;
#ifdef CONFIG_BLOCK_HOLDER_DEPRECATED
	backing->is_stacked = !queue_is_mq(bdev_get_queue(ns->bdev)) &&
			      !list_empty(&ns->bdev->bd_disk->slave_bdevs);
#endif
	bi = bdev_get_integrity(ns->bdev);
	if (!bi)
		return;

	backing->csum_type = bi->csum_type;
	backing->interval_shift = bi->interval_exp;
	backing->metadata_size = bi->metadata_size;
	backing->pi_offset = bi->pi_offset;
	backing->has_ref_tag = bi->flags & BLK_INTEGRITY_REF_TAG;
	backing->skips_verify = bi->flags & BLK_INTEGRITY_NOVERIFY;
}

void rust_nvmet_req_info(struct nvmet_req *req, struct rust_nvmet_req_info *info)
{
	struct nvme_rw_command *c = &req->cmd->rw;

	if (c->dptr.ksgl.type >> 4 == NVME_KEY_SGL_FMT_DATA_DESC)
		info->remote_len = get_unaligned_le24(c->dptr.ksgl.length);
	info->is_write = nvme_is_write(req->cmd);
	info->moves_blocks = req->ns && req->sq->qid && req->sq->ctrl->pi_support &&
			     (c->opcode == nvme_cmd_read || c->opcode == nvme_cmd_write);
	if (!info->moves_blocks)
		return;

	get_backing(req->ns, &info->backing);
	info->nsid = le32_to_cpu(c->nsid);
	info->slba = le64_to_cpu(c->slba);
	info->ref_tag = (u64)(u16)le32_to_cpu(c->cdw3) << 32 | le32_to_cpu(c->reftag);
	info->length = le16_to_cpu(c->length);
	info->control = le16_to_cpu(c->control);
	info->lbat = le16_to_cpu(c->lbat);
	info->lbatm = le16_to_cpu(c->lbatm);
}

void rust_nvmet_admin_info(struct nvmet_req *req, struct rust_nvmet_admin_info *info)
{
	struct nvme_identify *c = &req->cmd->identify;
	struct nvmet_ctrl *ctrl = req->sq->ctrl;

	info->has_pi = ctrl->pi_support && !nvmet_is_passthru_req(req);
	info->is_shut_down = READ_ONCE(ctrl->csts) & NVME_CSTS_SHST_CMPLT;
	if (c->opcode != nvme_admin_identify)
		return;

	if (c->cns == NVME_ID_CNS_CTRL)
		info->identify = RUST_NVMET_ID_CTRL;
	else if (req->ns && c->cns == NVME_ID_CNS_NS)
		info->identify = RUST_NVMET_ID_NS;
	else if (req->ns && c->cns == NVME_ID_CNS_CS_NS && c->csi == NVME_CSI_NVM)
		info->identify = RUST_NVMET_ID_NS_NVM;
	if (req->ns)
		get_backing(req->ns, &info->backing);
}

struct scatterlist *rust_nvmet_req_sg(struct nvmet_req *req, bool metadata)
{
	return metadata ? req->metadata_sg : req->sg;
}

bool rust_nvmet_req_copy(struct nvmet_req *req, size_t offset, u8 *bytes, size_t len, bool is_read)
{
	return sg_copy_buffer(req->sg, req->sg_cnt, bytes, len, offset, is_read) == len;
}

void rust_nvmet_req_leave_metadata(struct nvmet_req *req)
{
	req->transfer_len -= req->metadata_len;
	req->metadata_len = 0;
}
