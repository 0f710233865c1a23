/* SPDX-License-Identifier: GPL-2.0 */
/* What the crate binds: its hooks, and the helpers of helpers.c and trace.c. */

#include <linux/blkdev.h>

#include <linux/nvme-rdma-pi.h>

/* The fields of a struct nvme_ctrl that the module reads. */
struct rust_nvme_ctrl_info {
	const char *subsysnqn;
	u64 cap;
	u32 vs;
	u32 ctratt;
	u32 max_hw_sectors;
	u32 max_zeroes_sectors;
	u32 max_segments;
	u32 queue_count;
	int instance;
	bool is_deleting;
};

/* Those of a request, its command and its namespace. Without a namespace, the last are zeros. */
struct rust_nvme_rq_info {
	struct bio *bio;
	u32 bytes;
	bool is_passthrough;
	bool is_polled;
	bool is_user;
	bool is_admin;

	u8 opcode;
	u32 nsid;
	u32 cdw3;
	u64 slba;
	u16 length;
	u16 control;
	u32 reftag;
	u16 lbat;
	u16 lbatm;

	bool has_ns;
	u8 lba_shift;
	u16 ms;
	u16 pi_size;
	u8 pi_type;
	/* The integrity profile of this path's own disk. */
	u8 profile_tuple_size;
	bool profile_has_ref_tag;
};

struct rust_nvme_disk {
	char name[DISK_NAME_LEN];
	u64 diskseq;
};

void rust_nvme_ctrl_get(struct nvme_ctrl *ctrl);
void rust_nvme_ctrl_put(struct nvme_ctrl *ctrl);
void rust_nvme_ctrl_info(struct nvme_ctrl *ctrl, struct rust_nvme_ctrl_info *info);
void rust_nvme_ctrl_lower_max_hw_sectors(struct nvme_ctrl *ctrl, u32 sectors);
void rust_nvme_ctrl_set_max_zeroes_sectors(struct nvme_ctrl *ctrl, u32 sectors);
void rust_nvme_ctrl_queue_scan(struct nvme_ctrl *ctrl);
void rust_nvme_ctrl_flush_scan(struct nvme_ctrl *ctrl);
bool rust_nvme_ctrl_find_disk(struct nvme_ctrl *ctrl, u32 nsid, struct rust_nvme_disk *disk);
void rust_nvme_ctrl_uevent(struct nvme_ctrl *ctrl, const char *event, u32 nsid, const char *disk);
void rust_nvme_rq_info(struct request *rq, struct rust_nvme_rq_info *info);
void rust_nvme_rq_disk(struct request *rq, struct rust_nvme_disk *disk);
void rust_nvme_rq_set_control(struct request *rq, u16 control);
u16 *rust_nvme_rq_status(struct request *rq);
void rust_nvme_rq_complete(struct request *rq);

void rust_nvme_trace_decision(int instance, const char *state, const char *reason);
void rust_nvme_trace_grow(int instance, u32 qid, bool integrity, size_t mrs, int error);
void rust_nvme_trace_shrink(int instance, u32 qid, bool integrity, size_t mrs, int error);
void rust_nvme_trace_wait(int instance, u32 qid, bool integrity, size_t mrs, int error);
void rust_nvme_trace_alloc_failure(int instance, u32 qid, bool integrity, size_t mrs, int error);
void rust_nvme_trace_error(int instance, const char *disk, u64 block, u32 blocks,
			   const char *check, u64 expected, u64 actual, const char *found_by);
