/* SPDX-License-Identifier: GPL-2.0 */
/* What the crate binds: its hooks, and the helpers of helpers.c. */

#include <linux/nvmet-rdma-pi.h>

struct nvmet_ns;

enum rust_nvmet_device {
	RUST_NVMET_FILE,
	RUST_NVMET_DRIVE,
	RUST_NVMET_ARRAY,
	RUST_NVMET_VOLUME,
};

/* What is behind a namespace. The fields from @csum_type on are those of its integrity profile. */
struct rust_nvmet_backing {
	u64 blocks;
	enum rust_nvmet_device device;
	u8 block_shift;
	u8 first_pi_type;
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
	/* Whether it is on the admin queue of a controller that is not a passthru one. */
	bool is_admin;
	/* Whether it is a Read or a Write on a controller with PI. If not, @backing is zeros. */
	bool moves_blocks;
	/* Whether the memory for those blocks may be a PCI device's. */
	bool has_peer_memory;
	struct rust_nvmet_backing backing;
};

/* The fields of a Read or a Write from which the driver programs an integrity MR. */
struct rust_nvmet_pi_fields {
	u16 control;
	u32 ref_tag;
};

enum rust_nvmet_identify {
	RUST_NVMET_ID_OTHER,
	RUST_NVMET_ID_CTRL,
	RUST_NVMET_ID_NS,
	RUST_NVMET_ID_NS_NVM,
};

/* An admin command that has been executed. */
struct rust_nvmet_admin_info {
	enum rust_nvmet_identify identify;
	struct rust_nvmet_backing backing;
	bool is_shut_down;
};

void rust_nvmet_sq_info(struct nvmet_sq *sq, struct rust_nvmet_sq_info *info);
void rust_nvmet_req_info(struct nvmet_req *req, struct rust_nvmet_req_info *info);
void rust_nvmet_admin_info(struct nvmet_req *req, struct rust_nvmet_admin_info *info);
struct scatterlist *rust_nvmet_req_sg(struct nvmet_req *req, bool metadata);
/* Gives the command its memory, and returns the entries of its data or an error. */
int rust_nvmet_req_alloc(struct nvmet_req *req, size_t data_len);
void rust_nvmet_req_free(struct nvmet_req *req);
void rust_nvmet_sg_slice(struct scatterlist *part, struct scatterlist *sg, u32 offset, u32 len);
void rust_nvmet_sg_mark_end(struct scatterlist *sg);
struct scatterlist *rust_nvmet_sg_next(struct scatterlist *sg);
bool rust_nvmet_req_copy(struct nvmet_req *req, size_t offset, u8 *bytes, size_t len, bool is_read);
size_t rust_nvmet_req_len(struct nvmet_req *req);
struct rust_nvmet_pi_fields rust_nvmet_req_pi_fields(struct nvmet_req *req);
void rust_nvmet_req_prepare(struct nvmet_req *req, size_t metadata_len,
			    struct rust_nvmet_pi_fields fields);
void rust_nvmet_req_enable_pi(struct nvmet_req *req);
void rust_nvmet_req_set_pi_type(struct nvmet_req *req, bool is_type3);
/* A @location that is not negative is for the error log of a Read or a Write. */
void rust_nvmet_req_complete(struct nvmet_req *req, u16 status, int location);

/* Keeps the integrity profile of the command's block device from changing. */
struct nvmet_ns *rust_nvmet_req_lock_limits(struct nvmet_req *req);
void rust_nvmet_ns_unlock_limits(struct nvmet_ns *ns);
/* Fails with -ENODEV if the command has no block device, or that has no place for its tuples. */
int rust_nvmet_req_submit(struct nvmet_req *req, bool has_tuples, bool is_readahead,
			  void (*end)(struct bio *bio), void *context);
int rust_nvmet_bio_finish(struct bio *bio, void **context);
