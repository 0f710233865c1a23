// SPDX-License-Identifier: GPL-2.0
/* The fields and inline functions of the NVMe core's private header, made reachable from Rust. */

#include <linux/blk-integrity.h>

#include "bindings.h"
#include "host/nvme.h"
#include "host/fabrics.h"

void rust_nvme_ctrl_get(struct nvme_ctrl *ctrl)
{
	nvme_get_ctrl(ctrl);
}

void rust_nvme_ctrl_put(struct nvme_ctrl *ctrl)
{
	nvme_put_ctrl(ctrl);
}

void rust_nvme_ctrl_info(struct nvme_ctrl *ctrl, struct rust_nvme_ctrl_info *info)
{
	info->subsysnqn = ctrl->opts->subsysnqn;
	info->cap = ctrl->cap;
	info->vs = ctrl->vs;
	info->ctratt = ctrl->ctratt;
	info->max_hw_sectors = READ_ONCE(ctrl->max_hw_sectors);
	info->max_zeroes_sectors = READ_ONCE(ctrl->max_zeroes_sectors);
	info->max_segments = ctrl->max_segments;
	info->queue_count = ctrl->queue_count;
	info->instance = ctrl->instance;
	info->is_deleting = nvme_state_terminal(ctrl);
}

void rust_nvme_ctrl_lower_max_hw_sectors(struct nvme_ctrl *ctrl, u32 sectors)
{
	WRITE_ONCE(ctrl->max_hw_sectors, min(READ_ONCE(ctrl->max_hw_sectors), sectors));
}

void rust_nvme_ctrl_set_max_zeroes_sectors(struct nvme_ctrl *ctrl, u32 sectors)
{
	WRITE_ONCE(ctrl->max_zeroes_sectors, sectors);
}

/* As nvme_queue_scan(), which the core does not export. */
void rust_nvme_ctrl_queue_scan(struct nvme_ctrl *ctrl)
{
	if (nvme_ctrl_state(ctrl) == NVME_CTRL_LIVE && ctrl->tagset)
		queue_work(nvme_wq, &ctrl->scan_work);
}

void rust_nvme_ctrl_flush_scan(struct nvme_ctrl *ctrl)
{
	flush_work(&ctrl->scan_work);
}

/* With multipath, the disk that users see is the head's. */
static void name_disk(struct nvme_ns *ns, struct rust_nvme_disk *disk)
{
	struct gendisk *shown = ns->head->disk ?: ns->disk;

	strscpy_pad(disk->name, shown->disk_name);
	disk->diskseq = shown->diskseq;
}

bool rust_nvme_ctrl_find_disk(struct nvme_ctrl *ctrl, u32 nsid, struct rust_nvme_disk *disk)
{
	struct nvme_ns *ns;

	guard(srcu)(&ctrl->srcu);
	list_for_each_entry_srcu(ns, &ctrl->namespaces, list, srcu_read_lock_held(&ctrl->srcu)) {
		if (ns->head->ns_id == nsid) {
			name_disk(ns, disk);
			return true;
		}
	}
	return false;
}

void rust_nvme_ctrl_uevent(struct nvme_ctrl *ctrl, const char *event, u32 nsid, const char *disk)
{
	char words[3][DISK_NAME_LEN + 16];
	char *env[4] = { words[0], words[1], words[2], NULL };

	snprintf(words[0], sizeof(words[0]), "NVME_PI_EVENT=%s", event);
	snprintf(words[1], sizeof(words[1]), "NVME_PI_NSID=%u", nsid);
	snprintf(words[2], sizeof(words[2]), "NVME_PI_DISK=%s", disk);
	kobject_uevent_env(&ctrl->device->kobj, KOBJ_CHANGE, env);
}

void rust_nvme_rq_info(struct request *rq, struct rust_nvme_rq_info *info)
{
	struct blk_integrity *profile = &rq->q->limits.integrity;
	struct nvme_rw_command *c = &nvme_req(rq)->cmd->rw;
	struct nvme_ns *ns = rq->q->queuedata;

	info->bio = bio_has_data(rq->bio) ? rq->bio : NULL;
	info->bytes = info->bio ? blk_rq_bytes(rq) : 0;
	info->is_passthrough = blk_rq_is_passthrough(rq);
	info->is_polled = rq->mq_hctx->type == HCTX_TYPE_POLL;
	info->is_user = nvme_req(rq)->flags & NVME_REQ_USERCMD;
	info->is_admin = rq->q == nvme_req(rq)->ctrl->admin_q;

	info->opcode = c->opcode;
	info->nsid = le32_to_cpu(c->nsid);
	info->cdw3 = le32_to_cpu(c->cdw3);
	info->slba = le64_to_cpu(c->slba);
	info->length = le16_to_cpu(c->length);
	info->control = le16_to_cpu(c->control);
	info->reftag = le32_to_cpu(c->reftag);
	info->lbat = le16_to_cpu(c->lbat);
	info->lbatm = le16_to_cpu(c->lbatm);
	if (!ns)
		return;

	info->has_ns = true;
	info->lba_shift = ns->head->lba_shift;
	info->ms = ns->head->ms;
	info->pi_size = ns->head->pi_size;
	info->pi_type = ns->head->pi_type;
	info->profile_tuple_size = profile->pi_tuple_size;
	info->profile_has_ref_tag = profile->flags & BLK_INTEGRITY_REF_TAG;
}

void rust_nvme_rq_disk(struct request *rq, struct rust_nvme_disk *disk)
{
	if (rq->q->queuedata)
		name_disk(rq->q->queuedata, disk);
}

void rust_nvme_rq_set_control(struct request *rq, u16 control)
{
	nvme_req(rq)->cmd->rw.control = cpu_to_le16(control);
}

u16 *rust_nvme_rq_status(struct request *rq)
{
	return &nvme_req(rq)->status;
}

void rust_nvme_rq_complete(struct request *rq)
{
	nvme_complete_rq(rq);
}
