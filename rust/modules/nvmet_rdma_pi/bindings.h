/* SPDX-License-Identifier: GPL-2.0 */
/* What the crate binds: its hooks, and the helpers of helpers.c. */

#include <linux/nvmet-rdma-pi.h>

struct nvmet_ns;

/*
 * The block device or file behind a namespace. The fields from @csum_type on are those of the
 * disk's struct blk_integrity, and are zeros if the disk has none.
 */
struct rust_nvmet_backing {
	u64 blocks;
	bool has_bdev;
	/* Whether the disk is named dm-N. */
	bool is_dm;
	/* Whether the disk takes requests from blk-mq, and not bios. */
	bool is_mq;
	/* Whether other block devices lie under the disk. */
	bool has_members;
	u8 block_shift;
	/* The namespace's pi_type, which stays when the disk loses its integrity profile. */
	u8 first_pi_type;
	/* The result of nvmet_ns_has_pi(). */
	bool core_has_pi;
	bool is_zoned;

	u8 csum_type;
	u8 interval_shift;
	u8 metadata_size;
	u8 pi_offset;
	bool has_ref_tag;
	bool skips_verify;
	bool is_device_capable;
};

/* A queue whose Connect command has been accepted. */
struct rust_nvmet_sq_info {
	const void *ctrl;
	const char *subsysnqn;
	const char *hostnqn;
	u16 cntlid;
	bool is_admin;
	bool is_passthru;
	bool has_pi;
};

/* The fields of a command that the module reads. */
struct rust_nvmet_req_info {
	/* The bytes that the host offers for an RDMA READ or WRITE, or 0. */
	u32 remote_len;
	u32 nsid;
	u32 dword3;
	/* Dwords 10 to 15. */
	u32 dwords[6];
	u8 opcode;
	bool is_write;
	/* Whether the command is on the admin queue of a controller that is not passthru. */
	bool is_admin;
	/*
	 * Whether the command is a Read or a Write on a controller with PI. If not, @backing is
	 * zeros.
	 */
	bool moves_blocks;
	/* Whether the memory for the blocks may be a PCI device's. */
	bool has_peer_memory;
	struct rust_nvmet_backing backing;
};

/* The fields of a Read or a Write from which the driver programs an integrity MR. */
struct rust_nvmet_pi_fields {
	u16 control;
	u32 ref_tag;
};

/* An admin command that has been executed. */
struct rust_nvmet_admin_info {
	u8 opcode;
	/* The fields of an Identify command. */
	u8 cns;
	u8 csi;
	/* Whether the command has a namespace. If not, @backing is zeros. */
	bool has_ns;
	struct rust_nvmet_backing backing;
	bool is_shut_down;
};

/* Each of these three fills in an @info that the caller has zeroed. */
void rust_nvmet_sq_info(struct nvmet_sq *sq, struct rust_nvmet_sq_info *info);
void rust_nvmet_req_info(struct nvmet_req *req, struct rust_nvmet_req_info *info);
void rust_nvmet_admin_info(struct nvmet_req *req, struct rust_nvmet_admin_info *info);
struct scatterlist *rust_nvmet_req_sg(struct nvmet_req *req, bool metadata);
/* Allocates the command's data and metadata. Returns req->sg_cnt, or -ENOMEM. */
int rust_nvmet_req_alloc(struct nvmet_req *req, size_t data_len);
void rust_nvmet_req_free(struct nvmet_req *req);
/* Points the entry @part at the @len bytes at @offset of the entry @sg. */
void rust_nvmet_sg_slice(struct scatterlist *part, struct scatterlist *sg, u32 offset, u32 len);
void rust_nvmet_sg_mark_end(struct scatterlist *sg);
struct scatterlist *rust_nvmet_sg_next(struct scatterlist *sg);
/*
 * Copies from the command's data to @bytes if @is_read, and otherwise the other way. Returns
 * whether all @len bytes were copied.
 */
bool rust_nvmet_req_copy(struct nvmet_req *req, size_t offset, u8 *bytes, size_t len, bool is_read);
size_t rust_nvmet_req_len(struct nvmet_req *req);
struct rust_nvmet_pi_fields rust_nvmet_req_pi_fields(struct nvmet_req *req);
/* Sets the fields from which the driver decides how to map the command. */
void rust_nvmet_req_prepare(struct nvmet_req *req, size_t metadata_len,
			    struct rust_nvmet_pi_fields fields);
void rust_nvmet_req_enable_pi(struct nvmet_req *req);
bool rust_nvmet_req_find_ns(struct nvmet_req *req);
void rust_nvmet_req_set_pi_type(struct nvmet_req *req, bool is_type3);
/*
 * Completes the command. Unless @location is negative, it is the offset of the field of a Read or
 * a Write that the error log is to blame.
 */
void rust_nvmet_req_complete(struct nvmet_req *req, u16 status, int location);

/*
 * Takes the limits_lock of the command's block device, so that its integrity profile cannot
 * change. Returns the namespace, with a reference, for rust_nvmet_ns_unlock_limits(). Returns NULL
 * and takes no lock unless the command is a Read or a Write on a block device.
 */
struct nvmet_ns *rust_nvmet_req_lock_limits(struct nvmet_req *req);
void rust_nvmet_ns_unlock_limits(struct nvmet_ns *ns);
/*
 * Submits one bio for the command's blocks, with @end as its bi_end_io and @context as its
 * bi_private. Unless @most_blocks is 0, the bio covers at most that many blocks.
 *
 * Fails with -ENODEV if the command has no block device, or if @has_tuples is set and the device's
 * integrity profile has no place for the tuples.
 */
int rust_nvmet_req_submit(struct nvmet_req *req, bool has_tuples, bool is_readahead,
			  u32 most_blocks, void (*end)(struct bio *bio), void *context);
/* Puts a bio that has ended. Returns its error number, and its bi_private in @context. */
int rust_nvmet_bio_finish(struct bio *bio, void **context);
