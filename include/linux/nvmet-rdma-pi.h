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
 * @has_work:	whether nvmet_rdma_pi_io_executed() is wanted
 * @started:	whether @state is in use
 * @state:	private to the module
 */
struct nvmet_rdma_pi_io {
	struct scatterlist	*bounce;
	int			nents;
	bool			has_work;
	bool			started;
	u64			state[26];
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
	u64 wrs = rdma_rw_max_send_wr(device, port, contexts, 0);
	u32 commands = min(contexts, attr->cap.max_send_wr);

	/* A command that has an integrity MR needs only one context, however long it is. */
	wrs = max_t(u64, wrs, rdma_rw_max_send_wr(device, port, commands, attr->create_flags));
	attr->cap.max_send_wr = min_t(u64, attr->cap.max_send_wr + wrs, device->attrs.max_qp_wr);
	attr->cap.max_rdma_ctxs = 0;
	return contexts;
}

/*
 * Gives MR pools to @qp, which is in the PD of @dev and was taken over. It serves
 * @depth commands at once. @contexts is what nvmet_rdma_pi_take_over() returned.
 */
struct nvmet_rdma_pi_queue *nvmet_rdma_pi_queue_create(struct nvmet_rdma_pi_dev *dev,
						       struct ib_qp *qp, u32 depth, u32 contexts,
						       bool may_have_pi);

/*
 * Called by the Connect command of a queue whose port and subsystem both have
 * PI on. An admin queue without @has_pi is on a device that has no engine.
 */
int nvmet_rdma_pi_queue_join(struct nvmet_rdma_pi_queue *queue, const char *subsysnqn,
			     const char *hostnqn, bool is_admin, bool has_pi);

/* Called when the subsystem is taken away from the host of @queue. */
void nvmet_rdma_pi_queue_withdraw(struct nvmet_rdma_pi_queue *queue);

/*
 * Called while the core completes an admin command of a controller with success,
 * to correct its reply. The device receives @inline_size bytes of data with a
 * command. Any context.
 */
void nvmet_rdma_pi_admin_done(struct nvmet_rdma_pi_queue *queue, struct nvmet_req *req,
			      u32 inline_size);

/* The QP must be drained but not destroyed, and every command ended. */
void nvmet_rdma_pi_queue_destroy(struct nvmet_rdma_pi_queue *queue);

/*
 * In the hooks below, @io belongs to @req, which the calling thread holds.
 */

/*
 * Gets what the transfer of @req will need, before it is mapped, and sets the
 * @metadata_len of its memory. Returns 0, after which nvmet_rdma_pi_io_end() must
 * follow; an NVMe status to fail it with; or -EAGAIN if it must wait until
 * another command has ended.
 */
int nvmet_rdma_pi_io_start(struct nvmet_rdma_pi_queue *queue, struct nvmet_rdma_pi_io *io,
			   struct nvmet_req *req, size_t *metadata_len);

/*
 * Called if @io has work once the backing has completed @req with success. It
 * fills the bounce pages of a read, and returns an NVMe status for a write.
 */
u16 nvmet_rdma_pi_io_executed(struct nvmet_rdma_pi_queue *queue, struct nvmet_rdma_pi_io *io,
			      struct nvmet_req *req);

/*
 * Called once a transfer has moved its data and is unmapped. @status is that of
 * its integrity MR, or zeros. Returns the NVMe status of the checks. A write then
 * has its data, and any metadata that the backing is to get.
 */
u16 nvmet_rdma_pi_io_moved(struct nvmet_rdma_pi_queue *queue, struct nvmet_rdma_pi_io *io,
			   struct nvmet_req *req, const struct ib_mr_status *status);

/* Called once nothing is mapped, and ignored unless @io is started. Any context. */
void nvmet_rdma_pi_io_end(struct nvmet_rdma_pi_queue *queue, struct nvmet_rdma_pi_io *io);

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
nvmet_rdma_pi_queue_create(struct nvmet_rdma_pi_dev *dev, struct ib_qp *qp, u32 depth, u32 contexts,
			   bool may_have_pi)
{
	return NULL;
}

static inline void nvmet_rdma_pi_queue_destroy(struct nvmet_rdma_pi_queue *queue)
{
}

static inline int nvmet_rdma_pi_queue_join(struct nvmet_rdma_pi_queue *queue, const char *subsysnqn,
					   const char *hostnqn, bool is_admin, bool has_pi)
{
	return 0;
}

static inline void nvmet_rdma_pi_queue_withdraw(struct nvmet_rdma_pi_queue *queue)
{
}

static inline void nvmet_rdma_pi_admin_done(struct nvmet_rdma_pi_queue *queue,
					    struct nvmet_req *req, u32 inline_size)
{
}

static inline int nvmet_rdma_pi_io_start(struct nvmet_rdma_pi_queue *queue,
					 struct nvmet_rdma_pi_io *io, struct nvmet_req *req,
					 size_t *metadata_len)
{
	return 0;
}

static inline u16 nvmet_rdma_pi_io_executed(struct nvmet_rdma_pi_queue *queue,
					    struct nvmet_rdma_pi_io *io, struct nvmet_req *req)
{
	return 0;
}

static inline u16 nvmet_rdma_pi_io_moved(struct nvmet_rdma_pi_queue *queue,
					 struct nvmet_rdma_pi_io *io, struct nvmet_req *req,
					 const struct ib_mr_status *status)
{
	return 0;
}

static inline void nvmet_rdma_pi_io_end(struct nvmet_rdma_pi_queue *queue,
					struct nvmet_rdma_pi_io *io)
{
}

#endif /* CONFIG_NVME_TARGET_RDMA_PI */

#endif /* _LINUX_NVMET_RDMA_PI_H */
