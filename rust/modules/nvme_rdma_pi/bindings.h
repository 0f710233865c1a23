/* SPDX-License-Identifier: GPL-2.0 */
/* What the crate binds: its hooks, and the helpers of helpers.c and trace.c. */

#include <linux/blkdev.h>

#include <linux/nvme-rdma-pi.h>

/* The fields of a struct nvme_ctrl that the module reads. */
struct rust_nvme_ctrl_info {
	const char *subsysnqn;
	u32 ctratt;
	u32 max_hw_sectors;
	u32 max_segments;
	u32 queue_count;
	int instance;
	bool is_live;
	bool is_deleting;
};

/* The disk that users see. With multipath, each path has a hidden one of its own too. */
struct rust_nvme_disk {
	char name[DISK_NAME_LEN];
};

/* The disk of a namespace, and the fields that pi_host::NamespaceSnapshot documents. */
struct rust_nvme_ns_info {
	struct rust_nvme_disk disk;
	u32 block_size;
	u32 disk_block_size;
	u32 max_dev_sectors;
	u8 path_tuple_size;
	u8 disk_tuple_size;
	bool disk_has_ref_tag;
	bool is_claimed;
	bool has_capacity;
	bool has_foreign_path;
	bool is_usable;
	bool has_other_path;
	bool is_multipath;
	bool is_new;
	bool is_ready;
	bool is_shared;
};

/*
 * A request, its command and its namespace. Without a namespace, the fields from has_ns on are
 * zeros. pi_host::request::RequestSnapshot documents those that it shares.
 */
struct rust_nvme_rq_info {
	struct bio *bio;
	u64 sector;
	u32 bytes;
	bool has_payload;
	bool is_admin;
	bool is_atomic;
	/* Whether the request has REQ_FAILFAST_TRANSPORT. */
	bool fails_fast;
	/* Whether the core's multipath has sent the request (REQ_NVME_MPATH). */
	bool is_multipath;
	bool is_passthrough;
	bool is_polled;
	/* Whether a program has built the command (NVME_REQ_USERCMD). */
	bool is_user;

	u8 opcode;
	u32 nsid;
	u64 slba;
	u64 ref_tag;
	u16 length;
	u16 control;
	u16 lbat;
	u16 lbatm;

	bool has_ns;
	bool has_multipath_disk;
	/* Whether a file system or a stacked device holds the path's own disk. */
	bool is_claimed;
	bool is_zoned;
	u8 lba_shift;
	u8 path_tuple_size;
	u8 disk_tuple_size;
	/* Whether the path has BLK_INTEGRITY_NOVERIFY, which means nothing without a profile. */
	bool has_no_verify;
};

void rust_nvme_ctrl_get(struct nvme_ctrl *ctrl);
void rust_nvme_ctrl_put(struct nvme_ctrl *ctrl);
void rust_nvme_ctrl_info(struct nvme_ctrl *ctrl, struct rust_nvme_ctrl_info *info);
void rust_nvme_ctrl_set_max_hw_sectors(struct nvme_ctrl *ctrl, u32 sectors);
void rust_nvme_ctrl_queue_scan(struct nvme_ctrl *ctrl);
struct mutex *rust_nvme_ctrl_lock_scans(struct nvme_ctrl *ctrl);
void rust_nvme_ctrl_uevent(struct nvme_ctrl *ctrl, const char *event, u32 nsid, const char *disk);
/* @dwords are dwords 10 to 15, and @buffer is NULL or has the size of Identify data. */
int rust_nvme_admin(struct nvme_ctrl *ctrl, u8 opcode, const u32 *dwords, void *buffer);
int rust_nvme_identify(struct nvme_ctrl *ctrl, u32 nsid, u8 cns, void *buffer);
bool rust_nvme_ns_info(struct nvme_ctrl *ctrl, u32 nsid, struct rust_nvme_ns_info *info);
int rust_nvme_ns_adopt(struct nvme_ctrl *ctrl, u32 nsid, u32 max_sectors,
		       struct rust_nvme_ns_info *info);
void rust_nvme_ns_set_max_sectors(struct nvme_ctrl *ctrl, u32 nsid, u32 sectors);
void rust_nvme_ns_disable_path(struct nvme_ctrl *ctrl, u32 nsid);
int rust_nvme_ns_probe(struct nvme_ctrl *ctrl, u32 nsid, u64 block, u16 length, u16 control,
		       void *buffer, u32 len);
void rust_nvme_rq_info(struct request *rq, struct rust_nvme_rq_info *info);
void rust_nvme_rq_disk(struct request *rq, struct rust_nvme_disk *disk);
void rust_nvme_rq_set_command(struct request *rq, u64 slba, u16 length, u16 control, u64 ref_tag,
			      u16 lbat, u16 lbatm);
u16 *rust_nvme_rq_status(struct request *rq);
void rust_nvme_rq_complete(struct request *rq);
void rust_nvme_rq_requeue(struct request *rq, u32 bytes_done);

void rust_nvme_trace_decision(int instance, const char *state, const char *reason);
void rust_nvme_trace_grow(int instance, u32 qid, bool integrity, size_t mrs, int error);
void rust_nvme_trace_shrink(int instance, u32 qid, bool integrity, size_t mrs, int error);
void rust_nvme_trace_wait(int instance, u32 qid, bool integrity, size_t mrs, int error);
void rust_nvme_trace_alloc_failure(int instance, u32 qid, bool integrity, size_t mrs, int error);
void rust_nvme_trace_error(int instance, const char *disk, u64 block, u32 blocks,
			   const char *check, u64 expected, u64 actual, const char *found_by);
