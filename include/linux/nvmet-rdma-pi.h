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
struct nvmet_sq;
struct nvmet_rdma_pi_dev;
struct nvmet_rdma_pi_queue;

enum nvmet_rdma_pi_engine {
	NVMET_RDMA_PI_NONE,
	NVMET_RDMA_PI_SOFTWARE,
	NVMET_RDMA_PI_OFFLOAD,
};

/**
 * struct nvmet_rdma_pi_io - the module's part of a command, which starts as zeros
 * @bounce:	if not NULL, the list to transfer, without an integrity MR. If that has
 *		pages of the command's own, the command has its memory when it starts.
 * @nents:	the entries of @bounce
 * @executes:	whether nvmet_rdma_pi_io_execute() takes the place of req->execute()
 * @has_work:	whether nvmet_rdma_pi_io_executed() is wanted
 * @started:	private to the module, as the rest are
 * @req:	the command
 * @queue:	its queue
 * @work:	runs the bios that follow the command's first
 * @state:	what the module knows of the command
 */
struct nvmet_rdma_pi_io {
	struct scatterlist		*bounce;
	int				nents;
	bool				executes;
	bool				has_work;
	bool				started;
	struct nvmet_req		*req;
	struct nvmet_rdma_pi_queue	*queue;
	struct work_struct		work;
	u64				state[34];
};

/**
 * struct nvmet_rdma_pi_driver - what the module calls in the driver, from any thread that can sleep
 * @start:	maps and sends a command. It returns false, and keeps nothing of the
 *		command, if the core has no pages for it.
 * @resume:	sends the commands that wait for room in the send queue, and returns
 *		whether any still does
 */
struct nvmet_rdma_pi_driver {
	bool (*start)(struct nvmet_req *req);
	bool (*resume)(struct nvmet_sq *sq);
};

/**
 * struct nvmet_rdma_pi_queue_attr - a queue of the driver, which outlives the module's
 * @driver:	the driver's functions
 * @sq:		the argument for @driver.resume
 * @qp:		its QP, which was taken over
 * @contexts:	what nvmet_rdma_pi_take_over() returned
 * @depth:	the commands that it transfers at once
 * @commands:	the commands that its host may send at once
 * @may_have_pi: whether it is an I/O queue on a port with PI
 */
struct nvmet_rdma_pi_queue_attr {
	struct nvmet_rdma_pi_driver	driver;
	struct nvmet_sq			*sq;
	struct ib_qp			*qp;
	u32				contexts;
	u32				depth;
	u32				commands;
	bool				may_have_pi;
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

/* Gives MR pools to a queue whose QP is in the PD of @dev. */
struct nvmet_rdma_pi_queue *nvmet_rdma_pi_queue_create(struct nvmet_rdma_pi_dev *dev,
						       const struct nvmet_rdma_pi_queue_attr *attr);

/*
 * Called by the Connect command, once @sq has its controller. Returns an error, or
 * whether the controller has PI. A host of ours may turn that on later.
 */
int nvmet_rdma_pi_queue_join(struct nvmet_rdma_pi_queue *queue, struct nvmet_sq *sq);

/* Whether the controller of @queue may send commands too long for an integrity MR. */
bool nvmet_rdma_pi_queue_has_long_commands(struct nvmet_rdma_pi_queue *queue);

/* Called when the subsystem is taken away from the host of @queue. */
void nvmet_rdma_pi_queue_withdraw(struct nvmet_rdma_pi_queue *queue);

/*
 * Called while the core completes an admin command of a controller with success,
 * to correct its reply. The device receives @inline_size bytes of data with a
 * command. Any context.
 */
void nvmet_rdma_pi_admin_done(struct nvmet_rdma_pi_queue *queue, struct nvmet_req *req,
			      u32 inline_size);

/* Fails the commands that wait to start, for which nvmet_sq_destroy() would wait. */
void nvmet_rdma_pi_queue_stop(struct nvmet_rdma_pi_queue *queue);

/* The QP must be drained but not destroyed, and every command ended. */
void nvmet_rdma_pi_queue_destroy(struct nvmet_rdma_pi_queue *queue);

/*
 * In the hooks below, the calling thread holds the command that @io belongs to.
 */

/*
 * Takes a command that the core has initialised. The module fails it, or passes it
 * to the driver's start() once it has the MRs and the pages that it needs. That
 * sets its metadata_len, and nvmet_rdma_pi_io_end() must follow.
 */
void nvmet_rdma_pi_io_submit(struct nvmet_rdma_pi_queue *queue, struct nvmet_rdma_pi_io *io,
			     struct nvmet_req *req);

/* Executes and completes the command, if @io->executes. */
void nvmet_rdma_pi_io_execute(struct nvmet_rdma_pi_io *io);

/*
 * Called if @io has work once the command has completed with success. It readies
 * the blocks of a read for the wire. Returns an NVMe status to fail the command with.
 */
u16 nvmet_rdma_pi_io_executed(struct nvmet_rdma_pi_io *io);

/*
 * Called once a transfer has moved its data and is unmapped. @status is that of
 * its integrity MR, or zeros. Returns the NVMe status of the checks. A write then
 * has its data and its metadata.
 */
u16 nvmet_rdma_pi_io_moved(struct nvmet_rdma_pi_io *io, const struct ib_mr_status *status);

/* Called once nothing is mapped, and ignored unless @io is started. Any context. */
void nvmet_rdma_pi_io_end(struct nvmet_rdma_pi_io *io);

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
nvmet_rdma_pi_queue_create(struct nvmet_rdma_pi_dev *dev,
			   const struct nvmet_rdma_pi_queue_attr *attr)
{
	return NULL;
}

static inline void nvmet_rdma_pi_queue_stop(struct nvmet_rdma_pi_queue *queue)
{
}

static inline void nvmet_rdma_pi_queue_destroy(struct nvmet_rdma_pi_queue *queue)
{
}

static inline int nvmet_rdma_pi_queue_join(struct nvmet_rdma_pi_queue *queue, struct nvmet_sq *sq)
{
	return 0;
}

static inline bool nvmet_rdma_pi_queue_has_long_commands(struct nvmet_rdma_pi_queue *queue)
{
	return false;
}

static inline void nvmet_rdma_pi_queue_withdraw(struct nvmet_rdma_pi_queue *queue)
{
}

static inline void nvmet_rdma_pi_admin_done(struct nvmet_rdma_pi_queue *queue,
					    struct nvmet_req *req, u32 inline_size)
{
}

static inline void nvmet_rdma_pi_io_submit(struct nvmet_rdma_pi_queue *queue,
					   struct nvmet_rdma_pi_io *io, struct nvmet_req *req)
{
}

static inline void nvmet_rdma_pi_io_execute(struct nvmet_rdma_pi_io *io)
{
}

static inline u16 nvmet_rdma_pi_io_executed(struct nvmet_rdma_pi_io *io)
{
	return 0;
}

static inline u16 nvmet_rdma_pi_io_moved(struct nvmet_rdma_pi_io *io,
					 const struct ib_mr_status *status)
{
	return 0;
}

static inline void nvmet_rdma_pi_io_end(struct nvmet_rdma_pi_io *io)
{
}

#endif /* CONFIG_NVME_TARGET_RDMA_PI */

#endif /* _LINUX_NVMET_RDMA_PI_H */
