/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks through which nvmet-rdma calls nvmet_rdma_pi, and the stubs that
 * make nvmet-rdma behave as the stock driver when that module is not configured.
 *
 * Below, "the driver" is nvmet-rdma, "the module" is nvmet_rdma_pi, and "the
 * core" is nvmet.
 *
 * A hook may sleep unless its comment says "Any context". A hook that returns a
 * pointer returns an ERR_PTR() when it fails.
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

/**
 * struct nvmet_rdma_pi_io - the module's part of a command, which starts as zeros
 * @bounce:	if not NULL, the scatterlist to transfer in place of req->sg, without an
 *		integrity MR. If the list includes the command's own pages, the module
 *		has allocated req->sg before it calls the driver's start().
 * @nents:	the number of entries in @bounce
 * @executes:	whether nvmet_rdma_pi_io_execute() takes the place of req->execute()
 * @has_work:	whether the driver is to call nvmet_rdma_pi_io_executed()
 * @started:	whether @state is in use. This field and those below are private to the
 *		module.
 * @req:	the command
 * @queue:	the command's queue
 * @work:	runs the bios that follow the command's first
 * @state:	the module's Transfer, which is what it knows of the command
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
 * struct nvmet_rdma_pi_queue_attr - describes a queue of the driver
 * @driver:	the driver's functions
 * @sq:		the argument for @driver.resume
 * @qp:		the queue's QP
 * @contexts:	the MRs of each kind that the RDMA core would have made for the QP
 * @depth:	how many commands the queue transfers at once
 * @commands:	how many commands the host may send at once
 * @may_have_pi: whether the queue is an I/O queue on a port with PI
 *
 * @sq and @qp outlive the module's struct nvmet_rdma_pi_queue.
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

/* Allocates a PD, and returns in @dev the state that the queues of @device share. */
struct ib_pd *nvmet_rdma_pi_pd_alloc(struct ib_device *device, struct nvmet_rdma_pi_dev **dev);

/* Frees @dev and gives up @pd. Every queue of @dev must have been destroyed. */
void nvmet_rdma_pi_pd_free(struct ib_pd *pd, struct nvmet_rdma_pi_dev *dev);

/*
 * Called before the QP of the queue that @attr describes is created on @port of @device.
 * Changes @cap so that the RDMA core makes no MRs, adds IB_QP_CREATE_INTEGRITY_EN to
 * @create_flags if the queue is to offload PI, and sets @attr->contexts.
 */
void nvmet_rdma_pi_qp_prepare(struct ib_device *device, u32 port, struct ib_qp_cap *cap,
			      u32 *create_flags, struct nvmet_rdma_pi_queue_attr *attr);

/* Gives MR pools to a queue whose QP is in the PD of @dev. */
struct nvmet_rdma_pi_queue *nvmet_rdma_pi_queue_create(struct nvmet_rdma_pi_dev *dev,
						       const struct nvmet_rdma_pi_queue_attr *attr);

/*
 * Called by the Connect command, once @sq has its controller. Returns an error, or
 * whether the controller has PI. Our host may turn PI on later, with its greeting.
 */
int nvmet_rdma_pi_queue_join(struct nvmet_rdma_pi_queue *queue, struct nvmet_sq *sq);

/* Whether the controller of @queue may send commands too long for an integrity MR. */
bool nvmet_rdma_pi_queue_has_long_commands(struct nvmet_rdma_pi_queue *queue);

/*
 * Called when the subsystem is taken away from the host of @queue. The module then
 * does not keep the subsystem's settings for that host's return.
 */
void nvmet_rdma_pi_queue_withdraw(struct nvmet_rdma_pi_queue *queue);

/*
 * Called while the core completes an admin command of a controller with success,
 * to correct its reply. The device can receive @inline_size bytes of in-capsule
 * data with a command. Any context.
 */
void nvmet_rdma_pi_admin_done(struct nvmet_rdma_pi_queue *queue, struct nvmet_req *req,
			      u32 inline_size);

/* Fails the commands that wait to start, for which nvmet_sq_destroy() would wait. */
void nvmet_rdma_pi_queue_stop(struct nvmet_rdma_pi_queue *queue);

/* Frees @queue. The QP must be drained but not destroyed, and every command ended. */
void nvmet_rdma_pi_queue_destroy(struct nvmet_rdma_pi_queue *queue);

/*
 * In the hooks below, the calling thread holds the command that @io belongs to:
 * nothing else is using the command.
 */

/*
 * Takes a command that the core has initialised. The module fails it, or passes it
 * to the driver's start() once the command has the MRs and the pages that it needs.
 * The module sets req->metadata_len before start(), and the driver must call
 * nvmet_rdma_pi_io_end() when a command that has started ends.
 */
void nvmet_rdma_pi_io_submit(struct nvmet_rdma_pi_queue *queue, struct nvmet_rdma_pi_io *io,
			     struct nvmet_req *req);

/* Executes and completes the command, if @io->executes. */
void nvmet_rdma_pi_io_execute(struct nvmet_rdma_pi_io *io);

/*
 * Called if @io->has_work is set once the command has completed with success. It
 * readies the blocks of a read for the wire, or checks the guards of a write once
 * more. Returns an NVMe status to fail the command with, or 0.
 */
u16 nvmet_rdma_pi_io_executed(struct nvmet_rdma_pi_io *io);

/*
 * Called once a transfer has moved its data and is unmapped. @status is that of
 * its integrity MR, or zeros. Returns the NVMe status of the checks. The data and
 * the metadata of a write are then in req->sg and req->metadata_sg.
 */
u16 nvmet_rdma_pi_io_moved(struct nvmet_rdma_pi_io *io, const struct ib_mr_status *status);

/*
 * Gives back the command's MRs and bounce pages, once nothing is mapped for DMA.
 * Does nothing unless @io->started is set. Any context.
 */
void nvmet_rdma_pi_io_end(struct nvmet_rdma_pi_io *io);

#else

static inline int nvmet_rdma_pi_attach(const char *build)
{
	return 0;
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

static inline void nvmet_rdma_pi_qp_prepare(struct ib_device *device, u32 port,
					    struct ib_qp_cap *cap, u32 *create_flags,
					    struct nvmet_rdma_pi_queue_attr *attr)
{
	if (attr->may_have_pi && (device->attrs.kernel_cap_flags & IBK_INTEGRITY_HANDOVER))
		*create_flags |= IB_QP_CREATE_INTEGRITY_EN;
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
