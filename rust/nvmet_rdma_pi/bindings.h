/* SPDX-License-Identifier: GPL-2.0 */
/* What the crate binds: its hooks, and the helpers of helpers.c. */

#include <linux/nvmet-rdma-pi.h>

/* What is behind a namespace. The fields from @csum_type on are those of its integrity profile. */
struct rust_nvmet_backing {
	u8 block_shift;
	/* The PI type that the core saw when the namespace was enabled. */
	u8 first_pi_type;
	bool is_zoned;
	bool is_stacked;

	u8 csum_type;
	u8 interval_shift;
	u8 metadata_size;
	u8 pi_offset;
	bool has_ref_tag;
	bool skips_verify;
};

/* The fields of a command that the module reads. */
struct rust_nvmet_req_info {
	/* The bytes that the host offers for an RDMA READ or WRITE, or 0. */
	u32 remote_len;
	bool is_write;

	/* Whether it is a Read or a Write on a controller with PI. If not, the rest are zeros. */
	bool moves_blocks;
	struct rust_nvmet_backing backing;
	u32 nsid;
	u64 slba;
	u64 ref_tag;
	u16 length;
	u16 control;
	u16 lbat;
	u16 lbatm;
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
	/* Whether its controller has PI, and namespaces of the target's own. */
	bool has_pi;
	bool is_shut_down;
};

void rust_nvmet_req_info(struct nvmet_req *req, struct rust_nvmet_req_info *info);
void rust_nvmet_admin_info(struct nvmet_req *req, struct rust_nvmet_admin_info *info);
struct scatterlist *rust_nvmet_req_sg(struct nvmet_req *req, bool metadata);
bool rust_nvmet_req_copy(struct nvmet_req *req, size_t offset, u8 *bytes, size_t len, bool is_read);
void rust_nvmet_req_leave_metadata(struct nvmet_req *req);
