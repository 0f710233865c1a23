/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks through which nvme-rdma calls nvme_rdma_pi, and the stubs that
 * leave it the stock driver when that module is not configured.
 *
 * A hook may sleep unless it says otherwise. One that returns a pointer returns
 * an ERR_PTR() when it fails.
 */
#ifndef _LINUX_NVME_RDMA_PI_H
#define _LINUX_NVME_RDMA_PI_H

#include <linux/blk_types.h>
#include <linux/workqueue.h>
#include <rdma/ib_verbs.h>
#include <rdma/pi_build.h>

struct nvme_ctrl;
struct nvme_rdma_pi_ctrl;
struct nvme_rdma_pi_pd;
struct nvme_rdma_pi_queue;
struct request;

/* What nvme_rdma_pi_ctrl_connect() allows a controller. */
enum nvme_rdma_pi_features {
	NVME_RDMA_PI_OFFLOAD	= 1 << 0, /* The I/O queues can use integrity MRs. */
	NVME_RDMA_PI_PROFILES	= 1 << 1, /* The disks can have integrity profiles. */
};

/* How a request ended, for nvme_rdma_pi_io_end(). */
enum nvme_rdma_pi_outcome {
	NVME_RDMA_PI_UNSENT,	/* Nothing was posted. */
	NVME_RDMA_PI_ABANDONED,	/* No reply came, so the key may be valid. */
	NVME_RDMA_PI_ANSWERED,	/* The target replied, and the key is invalid. */
};

/**
 * struct nvme_rdma_pi_io - the module's part of a request, which starts as zeros
 * @bounce:	if not NULL, the pages to map in place of the request's own
 * @tuples:	if not NULL, the tuples that the integrity MR is to map. Those of a
 *		write have IP checksums for guards.
 * @nents:	the entries of @bounce or of @tuples
 * @wire_len:	the bytes of @bounce to transfer
 * @offload:	whether the request is to use an integrity MR
 * @block_shift: with @offload, the log2 of the block size
 * @pi_type:	with @offload, the PI type
 * @started:	whether @state is in use
 * @has_attempt: whether @attempt is in use
 * @mr_status:	where the driver leaves the integrity MR's status
 * @work:	private to the module
 * @state:	private to the module
 * @attempt:	private to the module
 */
struct nvme_rdma_pi_io {
	struct scatterlist	*bounce;
	struct scatterlist	*tuples;
	int			nents;
	u32			wire_len;
	bool			offload;
	u8			block_shift;
	u8			pi_type;
	bool			started;
	bool			has_attempt;
	struct ib_mr_status	mr_status;
	struct work_struct	work;
	u64			state[24];
	u64			attempt[10];
};

#if IS_ENABLED(CONFIG_NVME_RDMA_PI)

/* The folder pi/ of a controller in sysfs. */
extern const struct attribute_group nvme_rdma_pi_group;
#define NVME_RDMA_PI_GROUP	(&nvme_rdma_pi_group)

/* Declares the driver's variable pi_enable as a module parameter. */
#define NVME_RDMA_PI_SWITCH()			\
	module_param(pi_enable, bool, 0444);	\
	MODULE_PARM_DESC(pi_enable, "Protect I/O with T10 protection information (default: Y)")

/*
 * Fails, and logs why, unless @build is the module's own RDMA_PI_BUILD. Both
 * modules have a parameter pi_enable. @pi_enable is the driver's, and is set to
 * the value in force, which is true only if both are.
 */
int nvme_rdma_pi_attach(const char *build, bool *pi_enable);

/* Forgets the driver's pi_enable. */
void nvme_rdma_pi_detach(void);

/*
 * Returns the PD of @device, and in @hold a reference to it. The PD outlives
 * that reference for as long as the module keeps MRs from it.
 */
struct ib_pd *nvme_rdma_pi_pd_get(struct ib_device *device, unsigned int flags,
				  struct nvme_rdma_pi_pd **hold);
void nvme_rdma_pi_pd_put(struct ib_pd *pd, struct nvme_rdma_pi_pd *hold);

/* Reads the parameters for @ctrl, which has its options and is not in sysfs yet. */
struct nvme_rdma_pi_ctrl *nvme_rdma_pi_ctrl_create(struct nvme_ctrl *ctrl);

/*
 * Every queue must have been closed. When this returns, the module has dropped
 * its reference to the controller. A worker may destroy some of the clean MRs later.
 */
void nvme_rdma_pi_ctrl_destroy(struct nvme_rdma_pi_ctrl *ctrl);

/*
 * Called at each connect, once the admin queue has found @device. Returns
 * nvme_rdma_pi_features. NVME_RDMA_PI_PROFILES is set at every connect or at
 * none.
 */
unsigned int nvme_rdma_pi_ctrl_connect(struct nvme_rdma_pi_ctrl *ctrl, struct ib_device *device);

/*
 * Called once the admin queue takes commands, before the core identifies the
 * controller. It tells a target of ours who the host is, with two admin commands.
 */
int nvme_rdma_pi_ctrl_greet(struct nvme_rdma_pi_ctrl *ctrl);

/*
 * Called once the controller's limits and its number of queues are known, and
 * before any I/O queue is opened. It sends admin commands. An error refuses
 * the connect.
 */
int nvme_rdma_pi_ctrl_admit(struct nvme_rdma_pi_ctrl *ctrl);

/*
 * Gives queue @qid its MR pools, for up to @depth requests of up to @pages
 * pages. @integrity says whether its QP can use integrity MRs. The stub returns
 * NULL, and the driver then makes its own pools.
 */
struct nvme_rdma_pi_queue *
nvme_rdma_pi_queue_open(struct nvme_rdma_pi_ctrl *ctrl, struct nvme_rdma_pi_pd *hold,
			u32 qid, u32 depth, u32 pages, bool integrity);

/*
 * The QP must be drained, and every request ended. When this returns, no key that
 * the queue has sent is valid, unless the device has failed to destroy an MR, which
 * is logged. The clean MRs may be kept for the next connection.
 */
void nvme_rdma_pi_queue_close(struct nvme_rdma_pi_ctrl *ctrl,
			      struct nvme_rdma_pi_queue *queue);

/*
 * The hooks below never sleep, and so run in any context, hard interrupts included.
 * @io is part of @rq, which the calling thread holds, and which belongs to the
 * open @queue of @ctrl.
 */

/*
 * Chooses how @rq travels, and sets the fields of its command that depend on the
 * format. -EAGAIN asks for a retry, because the queue has no MR or because the path
 * is waiting for a format or a cross-check. -ENOBUFS asks for a retry when any
 * request of the controller has ended, and -EIO for another path. Any other error
 * fails the request.
 * After a success, nvme_rdma_pi_io_end() must follow.
 */
int nvme_rdma_pi_io_start(struct nvme_rdma_pi_ctrl *ctrl, struct nvme_rdma_pi_queue *queue,
			  struct nvme_rdma_pi_io *io, struct request *rq);

/*
 * Called when the request's own memory does not fit an MR, and is unmapped again.
 * Gives the request bounce pages instead. -EAGAIN asks for a retry, and -EINVAL is final.
 */
int nvme_rdma_pi_io_copy(struct nvme_rdma_pi_io *io);

/* Lends the request its MR until it ends. NULL asks for a retry, as -EAGAIN does. */
struct ib_mr *nvme_rdma_pi_io_mr(struct nvme_rdma_pi_queue *queue, struct nvme_rdma_pi_io *io);

/*
 * Called once nothing is mapped for DMA, and also for a request that is turned away
 * before nvme_rdma_pi_io_start(). It may change the request's status.
 * True lets the driver go on to complete the request. For NVME_RDMA_PI_ANSWERED
 * the result may be false: the module then completes or requeues the request
 * itself, and the driver must not touch @rq or @io again.
 */
bool nvme_rdma_pi_io_end(struct nvme_rdma_pi_io *io, struct request *rq,
			 enum nvme_rdma_pi_outcome outcome);

#else

#define NVME_RDMA_PI_GROUP	NULL
#define NVME_RDMA_PI_SWITCH()

static inline int nvme_rdma_pi_attach(const char *build, bool *pi_enable)
{
	return 0;
}

static inline void nvme_rdma_pi_detach(void)
{
}

static inline struct ib_pd *nvme_rdma_pi_pd_get(struct ib_device *device, unsigned int flags,
						struct nvme_rdma_pi_pd **hold)
{
	return ib_alloc_pd(device, flags);
}

static inline void nvme_rdma_pi_pd_put(struct ib_pd *pd, struct nvme_rdma_pi_pd *hold)
{
	ib_dealloc_pd(pd);
}

static inline struct nvme_rdma_pi_ctrl *nvme_rdma_pi_ctrl_create(struct nvme_ctrl *ctrl)
{
	return NULL;
}

static inline void nvme_rdma_pi_ctrl_destroy(struct nvme_rdma_pi_ctrl *ctrl)
{
}

static inline unsigned int nvme_rdma_pi_ctrl_connect(struct nvme_rdma_pi_ctrl *ctrl,
						     struct ib_device *device)
{
	if (device->attrs.kernel_cap_flags & IBK_INTEGRITY_HANDOVER)
		return NVME_RDMA_PI_OFFLOAD | NVME_RDMA_PI_PROFILES;
	return 0;
}

static inline int nvme_rdma_pi_ctrl_greet(struct nvme_rdma_pi_ctrl *ctrl)
{
	return 0;
}

static inline int nvme_rdma_pi_ctrl_admit(struct nvme_rdma_pi_ctrl *ctrl)
{
	return 0;
}

static inline struct nvme_rdma_pi_queue *
nvme_rdma_pi_queue_open(struct nvme_rdma_pi_ctrl *ctrl, struct nvme_rdma_pi_pd *hold,
			u32 qid, u32 depth, u32 pages, bool integrity)
{
	return NULL;
}

static inline void nvme_rdma_pi_queue_close(struct nvme_rdma_pi_ctrl *ctrl,
					    struct nvme_rdma_pi_queue *queue)
{
}

static inline int nvme_rdma_pi_io_start(struct nvme_rdma_pi_ctrl *ctrl,
					struct nvme_rdma_pi_queue *queue,
					struct nvme_rdma_pi_io *io, struct request *rq)
{
	return 0;
}

static inline int nvme_rdma_pi_io_copy(struct nvme_rdma_pi_io *io)
{
	return -EINVAL;
}

static inline struct ib_mr *nvme_rdma_pi_io_mr(struct nvme_rdma_pi_queue *queue,
					       struct nvme_rdma_pi_io *io)
{
	return NULL;
}

static inline bool nvme_rdma_pi_io_end(struct nvme_rdma_pi_io *io, struct request *rq,
				       enum nvme_rdma_pi_outcome outcome)
{
	return true;
}

#endif /* CONFIG_NVME_RDMA_PI */

#endif /* _LINUX_NVME_RDMA_PI_H */
