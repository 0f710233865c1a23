// SPDX-License-Identifier: GPL-2.0
/* The fields and inline functions of the NVMe core's private header, made reachable from Rust. */

#include <linux/blk-integrity.h>
#include <linux/delay.h>
#include <linux/module.h>

#include "bindings.h"
#include "kernel_ext/compat.h"
#include "host/nvme.h"
#include "host/fabrics.h"

COMPAT_MODULE_INFO();

void rust_nvme_ctrl_get(struct nvme_ctrl *ctrl)
{
	nvme_get_ctrl(ctrl);
}

void rust_nvme_ctrl_put(struct nvme_ctrl *ctrl)
{
	/* A scan that the module has queued must not outlast the controller. */
	flush_work(&ctrl->scan_work);
	nvme_put_ctrl(ctrl);
}

void rust_nvme_ctrl_info(struct nvme_ctrl *ctrl, struct rust_nvme_ctrl_info *info)
{
	info->subsysnqn = ctrl->opts->subsysnqn;
	info->ctratt = ctrl->ctratt;
	info->max_hw_sectors = READ_ONCE(ctrl->max_hw_sectors);
	info->max_segments = ctrl->max_segments;
	info->queue_count = ctrl->queue_count;
	info->instance = ctrl->instance;
	info->is_live = nvme_ctrl_state(ctrl) == NVME_CTRL_LIVE;
	info->is_deleting = nvme_state_terminal(ctrl);
}

void rust_nvme_ctrl_set_max_hw_sectors(struct nvme_ctrl *ctrl, u32 sectors)
{
	WRITE_ONCE(ctrl->max_hw_sectors, sectors);
}

/* As nvme_queue_scan(), which the core does not export. */
void rust_nvme_ctrl_queue_scan(struct nvme_ctrl *ctrl)
{
	if (nvme_ctrl_state(ctrl) == NVME_CTRL_LIVE && ctrl->tagset)
		queue_work(nvme_wq, &ctrl->scan_work);
}

/* Takes and returns ctrl->scan_lock, or returns NULL if a scan is running or queued. */
struct mutex *rust_nvme_ctrl_lock_scans(struct nvme_ctrl *ctrl)
{
	if (work_busy(&ctrl->scan_work) || !mutex_trylock(&ctrl->scan_lock))
		return NULL;
	return &ctrl->scan_lock;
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

int rust_nvme_admin(struct nvme_ctrl *ctrl, u8 opcode, const u32 *dwords, void *buffer)
{
	struct nvme_command c = { .common.opcode = opcode };

	memcpy(&c.common.cdws, dwords, sizeof(c.common.cdws));
	cpu_to_le32_array((u32 *)&c.common.cdws, sizeof(c.common.cdws) / sizeof(u32));
	return nvme_submit_sync_cmd(ctrl->admin_q, &c, buffer,
				    buffer ? NVME_IDENTIFY_DATA_SIZE : 0);
}

int rust_nvme_identify(struct nvme_ctrl *ctrl, u32 nsid, u8 cns, void *buffer)
{
	struct nvme_command c = {
		.identify.opcode = nvme_admin_identify,
		.identify.nsid = cpu_to_le32(nsid),
		.identify.cns = cns,
	};

	/* The core sets ctrl->subsys when it first identifies the controller. */
	if (!ctrl->subsys)
		return -ENODEV;
	return nvme_submit_sync_cmd(ctrl->admin_q, &c, buffer, NVME_IDENTIFY_DATA_SIZE);
}

/* With multipath, the disk that users see is the head's. */
static struct gendisk *shown_disk(struct nvme_ns *ns)
{
	return ns->head->disk ?: ns->disk;
}

/* The caller holds ctrl->srcu. */
static struct nvme_ns *find_ns(struct nvme_ctrl *ctrl, u32 nsid)
{
	struct nvme_ns *ns;

	list_for_each_entry_srcu(ns, &ctrl->namespaces, list, srcu_read_lock_held(&ctrl->srcu))
		if (ns->head->ns_id == nsid)
			return ns;
	return NULL;
}

/*
 * Whether multipath can send I/O down this path. Without the core's multipath, that needs a
 * holder of the disk, such as dm-multipath.
 */
static bool is_usable(struct nvme_ns *ns)
{
#ifdef CONFIG_NVME_MULTIPATH
	if (ns->ana_state != NVME_ANA_OPTIMIZED && ns->ana_state != NVME_ANA_NONOPTIMIZED)
		return false;
#endif
	return nvme_ctrl_state(ns->ctrl) == NVME_CTRL_LIVE && test_bit(NVME_NS_READY, &ns->flags) &&
	       !test_bit(NVME_NS_ANA_PENDING, &ns->flags) &&
	       (ns->head->disk || READ_ONCE(ns->disk->part0->bd_holders));
}

static void describe(struct nvme_ns *ns, struct rust_nvme_ns_info *info)
{
	struct queue_limits *path = &ns->queue->limits, *disk = &shown_disk(ns)->queue->limits;
	struct nvme_ns_head *head = ns->head;
	struct nvme_ns *other;

	strscpy_pad(info->disk.name, shown_disk(ns)->disk_name);
	info->block_size = path->logical_block_size;
	info->disk_block_size = disk->logical_block_size;
	info->max_dev_sectors = path->max_dev_sectors;
	info->path_tuple_size = compat_metadata_size(&path->integrity);
	info->disk_tuple_size = compat_metadata_size(&disk->integrity);
	info->disk_has_ref_tag = disk->integrity.flags & BLK_INTEGRITY_REF_TAG;
	info->is_claimed = READ_ONCE(shown_disk(ns)->part0->bd_holders);
	info->has_capacity = get_capacity(ns->disk);
	info->is_usable = is_usable(ns);
	info->is_multipath = head->disk;
	info->is_ready = test_bit(NVME_NS_READY, &ns->flags);
	info->is_shared = head->shared;

	guard(srcu)(&head->srcu);
	list_for_each_entry_srcu(other, &head->list, siblings, srcu_read_lock_held(&head->srcu)) {
		if (other->ctrl->ops != ns->ctrl->ops)
			info->has_foreign_path = true;
		else if (other != ns && is_usable(other))
			info->has_other_path = true;
	}
}

bool rust_nvme_ns_info(struct nvme_ctrl *ctrl, u32 nsid, struct rust_nvme_ns_info *info)
{
	struct nvme_ns *ns;

	guard(srcu)(&ctrl->srcu);
	ns = find_ns(ctrl, nsid);
	if (ns)
		describe(ns, info);
	return ns;
}

/*
 * Describes a namespace that a scan is still making, and sets its max_dev_sectors. Such a
 * namespace is on its head's list but not yet on ctrl->namespaces, and has no I/O, so its queue
 * need not be frozen. info->is_new stays false if there is none.
 */
int rust_nvme_ns_adopt(struct nvme_ctrl *ctrl, u32 nsid, u32 max_sectors,
		       struct rust_nvme_ns_info *info)
{
	struct nvme_ns_head *head;
	struct queue_limits lim;
	struct nvme_ns *ns;
	int ret = 0;

	if (!ctrl->subsys)
		return 0;

	/*
	 * A reset waits for the Identify that our caller is ending, and the holder of subsys->lock
	 * may be waiting for that reset. So give up once the controller is not live.
	 */
	while (!mutex_trylock(&ctrl->subsys->lock)) {
		if (nvme_ctrl_state(ctrl) != NVME_CTRL_LIVE)
			return -EBUSY;
		fsleep(USEC_PER_MSEC);
	}
	list_for_each_entry(head, &ctrl->subsys->nsheads, entry) {
		list_for_each_entry(ns, &head->list, siblings) {
			if (head->ns_id != nsid || ns->ctrl != ctrl ||
			    test_bit(GD_ADDED, &ns->disk->state))
				continue;
			describe(ns, info);
			info->is_new = true;
			lim = queue_limits_start_update(ns->queue);
			lim.max_dev_sectors = max_sectors;
			ret = queue_limits_commit_update(ns->queue, &lim);
		}
	}
	mutex_unlock(&ctrl->subsys->lock);
	return ret;
}

/* The core never sets max_dev_sectors, so the limit outlasts every scan. */
void rust_nvme_ns_set_max_sectors(struct nvme_ctrl *ctrl, u32 nsid, u32 sectors)
{
	struct queue_limits lim;
	struct nvme_ns *ns;

	guard(srcu)(&ctrl->srcu);
	ns = find_ns(ctrl, nsid);
	if (!ns)
		return;
	lim = queue_limits_start_update(ns->queue);
	lim.max_dev_sectors = sectors;
	queue_limits_commit_update_frozen(ns->queue, &lim);
}

/* The core's multipath skips a path without NVME_NS_READY. The next scan sets that bit again. */
void rust_nvme_ns_disable_path(struct nvme_ctrl *ctrl, u32 nsid)
{
	struct nvme_ns *ns;

	guard(srcu)(&ctrl->srcu);
	ns = find_ns(ctrl, nsid);
	if (ns)
		clear_bit(NVME_NS_READY, &ns->flags);
}

int rust_nvme_ns_probe(struct nvme_ctrl *ctrl, u32 nsid, u64 block, u16 length, u16 control,
		       void *buffer, u32 len)
{
	struct nvme_command c = {
		.rw.opcode = nvme_cmd_read,
		.rw.nsid = cpu_to_le32(nsid),
		.rw.slba = cpu_to_le64(block),
		.rw.length = cpu_to_le16(length),
		.rw.control = cpu_to_le16(control),
		.rw.reftag = cpu_to_le32(lower_32_bits(block)),
		.rw.cdw3 = cpu_to_le32(upper_32_bits(block)),
	};
	struct nvme_ns *ns;

	guard(srcu)(&ctrl->srcu);
	ns = find_ns(ctrl, nsid);
	return ns ? nvme_submit_sync_cmd(ns->queue, &c, buffer, len) : -ENODEV;
}

void rust_nvme_rq_info(struct request *rq, struct rust_nvme_rq_info *info)
{
	struct blk_integrity *profile = &rq->q->limits.integrity;
	struct nvme_rw_command *c = &nvme_req(rq)->cmd->rw;
	struct nvme_ns *ns = rq->q->queuedata;

	info->bio = bio_has_data(rq->bio) ? rq->bio : NULL;
	info->sector = blk_rq_pos(rq);
	info->bytes = blk_rq_bytes(rq);
	info->has_payload = blk_integrity_rq(rq);
	info->is_admin = rq->q == nvme_req(rq)->ctrl->admin_q;
	info->is_atomic = rq->cmd_flags & REQ_ATOMIC;
	info->fails_fast = rq->cmd_flags & REQ_FAILFAST_TRANSPORT;
	info->is_multipath = rq->cmd_flags & REQ_NVME_MPATH;
	info->is_passthrough = blk_rq_is_passthrough(rq);
	info->is_polled = rq->mq_hctx->type == HCTX_TYPE_POLL;
	info->is_user = nvme_req(rq)->flags & NVME_REQ_USERCMD;

	info->opcode = c->opcode;
	info->nsid = le32_to_cpu(c->nsid);
	info->slba = le64_to_cpu(c->slba);
	info->ref_tag = (u64)le32_to_cpu(c->cdw3) << 32 | le32_to_cpu(c->reftag);
	info->length = le16_to_cpu(c->length);
	info->control = le16_to_cpu(c->control);
	info->lbat = le16_to_cpu(c->lbat);
	info->lbatm = le16_to_cpu(c->lbatm);
	if (!ns)
		return;

	info->has_ns = true;
	info->has_multipath_disk = ns->head->disk;
	info->is_claimed = READ_ONCE(ns->disk->part0->bd_holders);
	info->is_zoned = blk_queue_is_zoned(rq->q);
	info->lba_shift = ns->head->lba_shift;
	info->path_tuple_size = compat_metadata_size(profile);
	info->disk_tuple_size = compat_metadata_size(&shown_disk(ns)->queue->limits.integrity);
	info->has_no_verify = profile->flags & BLK_INTEGRITY_NOVERIFY;
}

void rust_nvme_rq_disk(struct request *rq, struct rust_nvme_disk *disk)
{
	if (rq->q->queuedata)
		strscpy_pad(disk->name, shown_disk(rq->q->queuedata)->disk_name);
}

void rust_nvme_rq_set_command(struct request *rq, u64 slba, u16 length, u16 control, u64 ref_tag,
			      u16 lbat, u16 lbatm)
{
	struct nvme_rw_command *c = &nvme_req(rq)->cmd->rw;

	c->slba = cpu_to_le64(slba);
	c->length = cpu_to_le16(length);
	c->control = cpu_to_le16(control);
	c->reftag = cpu_to_le32(lower_32_bits(ref_tag));
	c->cdw3 = cpu_to_le32(upper_32_bits(ref_tag));
	c->lbat = cpu_to_le16(lbat);
	c->lbatm = cpu_to_le16(lbatm);
}

u16 *rust_nvme_rq_status(struct request *rq)
{
	return &nvme_req(rq)->status;
}

void rust_nvme_rq_complete(struct request *rq)
{
	nvme_complete_rq(rq);
}

/*
 * Completes the first @bytes_done of @rq, and has the rest sent again. This bypasses
 * nvme_complete_rq(), which would not retry a request that is marked to fail fast, as those of
 * dm-multipath are. nvme_req(rq)->retries stays as it is, since a failover needs a retry left.
 */
void rust_nvme_rq_requeue(struct request *rq, u32 bytes_done)
{
	nvme_cleanup_cmd(rq);
	if (bytes_done)
		blk_update_request(rq, BLK_STS_OK, bytes_done);
	blk_mq_requeue_request(rq, true);
}
