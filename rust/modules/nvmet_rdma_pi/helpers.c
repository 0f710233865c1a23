// SPDX-License-Identifier: GPL-2.0
/*
 * Gives Rust access to the structures of the NVMe target's private header, target/nvmet.h.
 * bindings.h describes the functions.
 */

#include <linux/blk-integrity.h>
#include <linux/unaligned.h>

#include "bindings.h"
#include "kernel_ext/compat.h"
#include "target/nvmet.h"

static void get_backing(struct nvmet_ns *ns, struct rust_nvmet_backing *backing)
{
	struct blk_integrity *bi;

	backing->block_shift = ns->blksize_shift;
	backing->blocks = U64_MAX;
	if (!ns->bdev)
		return;

	backing->blocks = bdev_nr_bytes(ns->bdev) >> ns->blksize_shift;
	backing->has_bdev = true;
	backing->is_dm = strstarts(ns->bdev->bd_disk->disk_name, "dm-");
	backing->is_mq = queue_is_mq(bdev_get_queue(ns->bdev));
#ifdef CONFIG_BLOCK_HOLDER_DEPRECATED
	backing->has_members = !list_empty(&ns->bdev->bd_disk->slave_bdevs);
#endif
	backing->first_pi_type = READ_ONCE(ns->pi_type);
	backing->core_has_pi = nvmet_ns_has_pi(ns);
	backing->is_zoned = ns->csi == NVME_CSI_ZNS;
	bi = bdev_get_integrity(ns->bdev);
	if (!bi)
		return;

	backing->csum_type = bi->csum_type;
	backing->interval_shift = bi->interval_exp;
	backing->metadata_size = compat_metadata_size(bi);
	backing->pi_offset = bi->pi_offset;
	backing->has_ref_tag = bi->flags & BLK_INTEGRITY_REF_TAG;
	backing->skips_verify = bi->flags & BLK_INTEGRITY_NOVERIFY;
	backing->is_device_capable = bi->flags & BLK_INTEGRITY_DEVICE_CAPABLE;
}

void rust_nvmet_sq_info(struct nvmet_sq *sq, struct rust_nvmet_sq_info *info)
{
	struct nvmet_ctrl *ctrl = sq->ctrl;

	info->ctrl = ctrl;
	info->subsysnqn = ctrl->subsys->subsysnqn;
	info->hostnqn = ctrl->hostnqn;
	info->cntlid = ctrl->cntlid;
	info->is_admin = !sq->qid;
	info->is_passthru = nvmet_is_passthru_subsys(ctrl->subsys);
	info->has_pi = ctrl->pi_support;
}

/* Whether @req is a Read or a Write that has its namespace. */
static bool moves_blocks(struct nvmet_req *req)
{
	u8 opcode = req->cmd->common.opcode;

	return req->ns && req->sq->qid && (opcode == nvme_cmd_read || opcode == nvme_cmd_write);
}

void rust_nvmet_req_info(struct nvmet_req *req, struct rust_nvmet_req_info *info)
{
	struct nvme_common_command *c = &req->cmd->common;

	if (c->dptr.ksgl.type >> 4 == NVME_KEY_SGL_FMT_DATA_DESC)
		info->remote_len = get_unaligned_le24(c->dptr.ksgl.length);
	info->nsid = le32_to_cpu(c->nsid);
	info->dword3 = le32_to_cpu(c->cdw2[1]);
	memcpy(info->dwords, &c->cdws, sizeof(info->dwords));
	le32_to_cpu_array(info->dwords, ARRAY_SIZE(info->dwords));
	info->opcode = c->opcode;
	info->is_write = nvme_is_write(req->cmd);
	info->is_admin = req->sq->ctrl && !req->sq->qid && !nvmet_is_passthru_req(req);
	info->moves_blocks = moves_blocks(req) && req->sq->ctrl->pi_support;
	if (!info->moves_blocks)
		return;

	get_backing(req->ns, &info->backing);
	info->has_peer_memory = IS_ENABLED(CONFIG_PCI_P2PDMA) && req->ns->use_p2pmem;
}

void rust_nvmet_admin_info(struct nvmet_req *req, struct rust_nvmet_admin_info *info)
{
	struct nvme_identify *c = &req->cmd->identify;
	struct nvmet_ctrl *ctrl = req->sq->ctrl;

	info->is_shut_down = READ_ONCE(ctrl->csts) & NVME_CSTS_SHST_CMPLT;
	info->opcode = c->opcode;
	info->cns = c->cns;
	info->csi = c->csi;
	info->has_ns = req->ns;
	if (req->ns)
		get_backing(req->ns, &info->backing);
}

struct scatterlist *rust_nvmet_req_sg(struct nvmet_req *req, bool metadata)
{
	return metadata ? req->metadata_sg : req->sg;
}

int rust_nvmet_req_alloc(struct nvmet_req *req, size_t data_len)
{
	req->transfer_len = data_len + req->metadata_len;
	if (!nvmet_req_alloc_sgls(req))
		return req->sg_cnt;

	/*
	 * In some kernels a failed nvmet_req_alloc_sgls() leaves req->sg pointing at the list that
	 * it has freed. The command will be tried again, so clear the pointer.
	 */
	req->sg = NULL;
	req->sg_cnt = 0;
	return -ENOMEM;
}

void rust_nvmet_req_free(struct nvmet_req *req)
{
	nvmet_req_free_sgls(req);
}

void rust_nvmet_sg_slice(struct scatterlist *part, struct scatterlist *sg, u32 offset, u32 len)
{
	offset += sg->offset;
	sg_set_page(part, sg_page(sg) + offset / PAGE_SIZE, len, offset_in_page(offset));
}

void rust_nvmet_sg_mark_end(struct scatterlist *sg)
{
	sg_mark_end(sg);
}

struct scatterlist *rust_nvmet_sg_next(struct scatterlist *sg)
{
	return sg_next(sg);
}

bool rust_nvmet_req_copy(struct nvmet_req *req, size_t offset, u8 *bytes, size_t len, bool is_read)
{
	return sg_copy_buffer(req->sg, req->sg_cnt, bytes, len, offset, is_read) == len;
}

size_t rust_nvmet_req_len(struct nvmet_req *req)
{
	return req->transfer_len;
}

struct rust_nvmet_pi_fields rust_nvmet_req_pi_fields(struct nvmet_req *req)
{
	struct nvme_rw_command *c = &req->cmd->rw;

	return (struct rust_nvmet_pi_fields){ le16_to_cpu(c->control), le32_to_cpu(c->reftag) };
}

void rust_nvmet_req_prepare(struct nvmet_req *req, size_t metadata_len,
			    struct rust_nvmet_pi_fields fields)
{
	req->metadata_len = metadata_len;
	req->cmd->rw.control = cpu_to_le16(fields.control);
	req->cmd->rw.reftag = cpu_to_le32(fields.ref_tag);
}

void rust_nvmet_req_enable_pi(struct nvmet_req *req)
{
	if (req->sq->ctrl)
		WRITE_ONCE(req->sq->ctrl->pi_support, true);
}

/*
 * Does what nvmet_req_find_ns() does, which the core does not export. The core puts the reference
 * to req->ns when it completes the command.
 */
bool rust_nvmet_req_find_ns(struct nvmet_req *req)
{
	struct nvmet_subsys *subsys;
	struct nvmet_ns *ns;

	if (req->ns || !req->sq->ctrl)
		return req->ns;

	subsys = req->sq->ctrl->subsys;
	guard(mutex)(&subsys->lock);
	ns = xa_load(&subsys->namespaces, le32_to_cpu(req->cmd->common.nsid));
	if (ns && ns->enabled && percpu_ref_tryget_live(&ns->ref))
		req->ns = ns;
	return req->ns;
}

void rust_nvmet_req_set_pi_type(struct nvmet_req *req, bool is_type3)
{
	if (req->ns)
		WRITE_ONCE(req->ns->pi_type,
			   is_type3 ? NVME_NS_DPS_PI_TYPE3 : NVME_NS_DPS_PI_TYPE1);
}

void rust_nvmet_req_complete(struct nvmet_req *req, u16 status, int location)
{
	if (location >= 0) {
		req->error_loc = location;
		req->error_slba = le64_to_cpu(req->cmd->rw.slba);
	}
	nvmet_req_complete(req, status);
}

struct nvmet_ns *rust_nvmet_req_lock_limits(struct nvmet_req *req)
{
	if (!moves_blocks(req) || !req->ns->bdev)
		return NULL;

	percpu_ref_get(&req->ns->ref);
	mutex_lock(&bdev_get_queue(req->ns->bdev)->limits_lock);
	return req->ns;
}

void rust_nvmet_ns_unlock_limits(struct nvmet_ns *ns)
{
	if (!ns)
		return;

	mutex_unlock(&bdev_get_queue(ns->bdev)->limits_lock);
	percpu_ref_put(&ns->ref);
}

/* Attaches req->metadata_sg to @bio, unless the disk's profile calls for another length. */
static int add_tuples(struct nvmet_req *req, struct bio *bio)
{
	struct blk_integrity *bi = bdev_get_integrity(bio->bi_bdev);
	struct bio_integrity_payload *bip;
	struct scatterlist *sg;
	int i;

	if (!bi || !req->metadata_len ||
	    bio_integrity_bytes(bi, bio_sectors(bio)) != req->metadata_len)
		return -ENODEV;

	bip = bio_integrity_alloc(bio, GFP_NOIO, req->metadata_sg_cnt);
	if (IS_ERR(bip))
		return PTR_ERR(bip);

	bip->bip_iter.bi_sector = le64_to_cpu(req->cmd->rw.slba);
	for_each_sg(req->metadata_sg, sg, req->metadata_sg_cnt, i)
		if (bio_integrity_add_page(bio, sg_page(sg), sg->length, sg->offset) != sg->length)
			return -ENOMEM;
	return 0;
}

int rust_nvmet_req_submit(struct nvmet_req *req, bool has_tuples, bool is_readahead,
			  u32 most_blocks, void (*end)(struct bio *bio), void *context)
{
	u16 control = le16_to_cpu(req->cmd->rw.control);
	blk_opf_t opf = is_readahead ? REQ_RAHEAD : 0;
	struct scatterlist *sg;
	struct blk_plug plug;
	struct bio *bio;
	int i, ret = 0;

	if (!moves_blocks(req) || !req->ns->bdev || !req->sg_cnt || req->sg_cnt > BIO_MAX_VECS)
		return -ENODEV;

	if (nvme_is_write(req->cmd))
		opf |= REQ_OP_WRITE | REQ_SYNC | REQ_IDLE | (control & NVME_RW_FUA ? REQ_FUA : 0);
	if (control & NVME_RW_LR)
		opf |= REQ_FAILFAST_DEV;
	if (req->p2p_dev)
		opf |= REQ_NOMERGE;

	bio = bio_alloc(req->ns->bdev, req->sg_cnt, opf, GFP_NOIO);
	bio->bi_iter.bi_sector = nvmet_lba_to_sect(req->ns, req->cmd->rw.slba);
	bio->bi_end_io = end;
	bio->bi_private = context;
	for_each_sg(req->sg, sg, req->sg_cnt, i)
		if (bio_add_page(bio, sg_page(sg), sg->length, sg->offset) != sg->length)
			ret = -ENOMEM;

	if (most_blocks)
		bio->bi_iter.bi_size = min_t(u64, bio->bi_iter.bi_size,
					     (u64)most_blocks << req->ns->blksize_shift);
	if (!ret && has_tuples)
		ret = add_tuples(req, bio);
	if (ret) {
		bio_put(bio);
		return ret;
	}

	/* Without a plug, a queue that has a scheduler leaves the dispatch to a worker. */
	blk_start_plug(&plug);
	submit_bio(bio);
	blk_finish_plug(&plug);
	return 0;
}

int rust_nvmet_bio_finish(struct bio *bio, void **context)
{
	int error = blk_status_to_errno(bio->bi_status);

	*context = bio->bi_private;
	bio_put(bio);
	return error;
}
