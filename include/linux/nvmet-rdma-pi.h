/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks through which nvmet-rdma calls nvmet_rdma_pi, and the stubs that
 * leave it the stock driver when that module is not configured.
 *
 * A hook may sleep unless it says otherwise. One that returns a pointer returns
 * an ERR_PTR() when it fails.
 */
#ifndef _LINUX_NVMET_RDMA_PI_H
#define _LINUX_NVMET_RDMA_PI_H

#include <rdma/ib_verbs.h>
#include <rdma/pi_build.h>
#include <rdma/rw.h>

struct nvmet_req;
struct nvmet_rdma_pi_dev;
struct nvmet_rdma_pi_queue;

enum nvmet_rdma_pi_engine {
	NVMET_RDMA_PI_NONE,
	NVMET_RDMA_PI_SOFTWARE,
	NVMET_RDMA_PI_OFFLOAD,
};

/**
 * struct nvmet_rdma_pi_io - the module's part of a command, which starts as zeros
 * @bounce:	if not NULL, the pages to transfer in place of the command's own
 * @nents:	the entries of @bounce
 * @started:	whether @state is in use
 * @state:	private to the module
 */
struct nvmet_rdma_pi_io {
	struct scatterlist	*bounce;
	int			nents;
	bool			started;
	u64			state[20];
};

#if IS_ENABLED(CONFIG_NVME_TARGET_RDMA_PI)

/* Fails, and logs why, unless @build is the module's own RDMA_PI_BUILD. */
int nvmet_rdma_pi_attach(const char *build);

/* What would handle protection information on @device, by the parameters now. */
enum nvmet_rdma_pi_engine nvmet_rdma_pi_engine_for(struct ib_device *device);

/* Allocates a PD, and in @dev what the queues of @device share. */
struct ib_pd *nvmet_rdma_pi_pd_alloc(struct ib_device *device, struct nvmet_rdma_pi_dev **dev);

/* Every queue of @dev must have been destroyed. */
void nvmet_rdma_pi_pd_free(struct ib_pd *pd, struct nvmet_rdma_pi_dev *dev);

/* Keeps the RDMA core from making the MRs of a QP, and returns how many it would have made. */
static inline u32 nvmet_rdma_pi_take_over(struct ib_device *device, u32 port,
					  struct ib_qp_init_attr *attr)
{
	u32 contexts = attr->cap.max_rdma_ctxs;
	u64 wrs = rdma_rw_max_send_wr(device, port, contexts, attr->create_flags);

	attr->cap.max_send_wr = min_t(u64, attr->cap.max_send_wr + wrs, device->attrs.max_qp_wr);
	attr->cap.max_rdma_ctxs = 0;
	return contexts;
}

/*
 * Gives MR pools to @qp, which is in the PD of @dev and was taken over. It serves
 * @depth commands at once. @contexts is what nvmet_rdma_pi_take_over() returned.
 */
struct nvmet_rdma_pi_queue *nvmet_rdma_pi_queue_create(struct nvmet_rdma_pi_dev *dev,
						       struct ib_qp *qp, u32 depth, u32 contexts);

/* The QP must be drained but not destroyed, and every command ended. */
void nvmet_rdma_pi_queue_destroy(struct nvmet_rdma_pi_queue *queue);

/*
 * In the hooks below, @io belongs to @req, which the calling thread holds.
 */

/*
 * Gets what the transfer of @req will need, before it is mapped. Returns 0, after
 * which nvmet_rdma_pi_io_end() must follow; an NVMe status to fail it with; or
 * -EAGAIN if it must wait until another command has ended.
 */
int nvmet_rdma_pi_io_start(struct nvmet_rdma_pi_queue *queue, struct nvmet_rdma_pi_io *io,
			   struct nvmet_req *req);

/* Fills the bounce pages of a read that the disk has completed. */
void nvmet_rdma_pi_io_fill(struct nvmet_rdma_pi_queue *queue, struct nvmet_rdma_pi_io *io,
			   struct nvmet_req *req);

/*
 * Called once the transfer is unmapped, and ignored after the first time. If it
 * @transferred through bounce pages, returns the NVMe status of its checks, and
 * a write then has its data and tuples. Any context, unless @transferred.
 */
u16 nvmet_rdma_pi_io_end(struct nvmet_rdma_pi_queue *queue, struct nvmet_rdma_pi_io *io,
			 struct nvmet_req *req, bool transferred);

#else

static inline int nvmet_rdma_pi_attach(const char *build)
{
	return 0;
}

static inline enum nvmet_rdma_pi_engine nvmet_rdma_pi_engine_for(struct ib_device *device)
{
	if (device->attrs.kernel_cap_flags & IBK_INTEGRITY_HANDOVER)
		return NVMET_RDMA_PI_OFFLOAD;
	return NVMET_RDMA_PI_NONE;
}

static inline struct ib_pd *nvmet_rdma_pi_pd_alloc(struct ib_device *device,
						   struct nvmet_rdma_pi_dev **dev)
{
	return ib_alloc_pd(device, 0);
}

static inline void nvmet_rdma_pi_pd_free(struct ib_pd *pd, struct nvmet_rdma_pi_dev *dev)
{
	ib_dealloc_pd(pd);
}

static inline u32 nvmet_rdma_pi_take_over(struct ib_device *device, u32 port,
					  struct ib_qp_init_attr *attr)
{
	return 0;
}

static inline struct nvmet_rdma_pi_queue *
nvmet_rdma_pi_queue_create(struct nvmet_rdma_pi_dev *dev, struct ib_qp *qp, u32 depth, u32 contexts)
{
	return NULL;
}

static inline void nvmet_rdma_pi_queue_destroy(struct nvmet_rdma_pi_queue *queue)
{
}

static inline int nvmet_rdma_pi_io_start(struct nvmet_rdma_pi_queue *queue,
					 struct nvmet_rdma_pi_io *io, struct nvmet_req *req)
{
	return 0;
}

static inline void nvmet_rdma_pi_io_fill(struct nvmet_rdma_pi_queue *queue,
					 struct nvmet_rdma_pi_io *io, struct nvmet_req *req)
{
}

static inline u16 nvmet_rdma_pi_io_end(struct nvmet_rdma_pi_queue *queue,
				       struct nvmet_rdma_pi_io *io, struct nvmet_req *req,
				       bool transferred)
{
	return 0;
}

#endif /* CONFIG_NVME_TARGET_RDMA_PI */

#endif /* _LINUX_NVMET_RDMA_PI_H */
