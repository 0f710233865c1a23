/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks through which nvme-rdma calls nvme_rdma_pi.
 *
 * A hook may sleep unless it says otherwise. One that returns a pointer returns
 * an ERR_PTR() when it fails. Call them only if IS_ENABLED(CONFIG_NVME_RDMA_PI).
 */
#ifndef _LINUX_NVME_RDMA_PI_H
#define _LINUX_NVME_RDMA_PI_H

#include <linux/types.h>

struct ib_device;
struct ib_mr;
struct ib_pd;
struct nvme_rdma_pi_ctrl;
struct nvme_rdma_pi_queue;

/* Passes on nvme-rdma's own pi_enable. It passes true again when it unloads. */
void nvme_rdma_pi_set_driver_switch(bool enable);

/* Whether pi_enable is Y on both modules. */
bool nvme_rdma_pi_enabled(void);

/*
 * Reads the parameters for controller nvme@instance, once and for all. A request
 * for which no MR can be had fails well within @io_timeout_ms.
 */
struct nvme_rdma_pi_ctrl *nvme_rdma_pi_ctrl_create(int instance,
						   const char *subsysnqn,
						   u32 io_timeout_ms);

/* Every queue of @ctrl must have been destroyed. NULL is ignored. */
void nvme_rdma_pi_ctrl_destroy(struct nvme_rdma_pi_ctrl *ctrl);

/*
 * Called at each connect, once the admin queue has found @device. Says whether
 * to set the controller up with PI offload.
 */
bool nvme_rdma_pi_ctrl_connect(struct nvme_rdma_pi_ctrl *ctrl,
			       struct ib_device *device);

/*
 * Called next, for a controller that has I/O queues. An error refuses the
 * connect. All connects that are admitted agree about offload.
 */
int nvme_rdma_pi_ctrl_admit(struct nvme_rdma_pi_ctrl *ctrl, struct ib_pd *pd);

/*
 * Called for each namespace with PI, after each scan. @diskseq tells @disk from
 * an earlier one of that name.
 */
void nvme_rdma_pi_ctrl_scanned(struct nvme_rdma_pi_ctrl *ctrl, const char *disk,
			       u64 diskseq);

/* Counts a request that ended with this SCT and SC. Any context. */
void nvme_rdma_pi_ctrl_failed(struct nvme_rdma_pi_ctrl *ctrl, u16 status);

/* Fills the sysfs @page of the file pi/@name, and returns its length. */
int nvme_rdma_pi_ctrl_show(struct nvme_rdma_pi_ctrl *ctrl, const char *name,
			   char *page);

/*
 * Makes the MR pools of queue @qid, for up to @depth requests of up to
 * @max_segments segments. @pd must stay until the queue has released it.
 */
struct nvme_rdma_pi_queue *
nvme_rdma_pi_queue_create(struct nvme_rdma_pi_ctrl *ctrl, struct ib_pd *pd,
			  u32 qid, u32 depth, u32 max_segments);

/* Lets the new I/O queues' pools grow. Called once all of them have been created. */
void nvme_rdma_pi_ctrl_start_queues(struct nvme_rdma_pi_ctrl *ctrl);

/* Called before any request of @queue is cancelled. */
void nvme_rdma_pi_queue_stop(struct nvme_rdma_pi_queue *queue);

/*
 * The QP must be drained, and every MR given back. When this returns, every MR
 * that could be registered is gone. @release is called once the PD is no longer
 * needed: before this returns, unless a worker is making or destroying an MR.
 */
void nvme_rdma_pi_queue_destroy(struct nvme_rdma_pi_ctrl *ctrl,
				struct nvme_rdma_pi_queue *queue,
				void (*release)(void *data), void *data);

/* Waits until every queue of @ctrl that was destroyed has released its PD. */
void nvme_rdma_pi_ctrl_flush(struct nvme_rdma_pi_ctrl *ctrl);

/*
 * Lends an MR. -EAGAIN asks for a retry, and -ENOLINK says that the queue has
 * had no MR of that kind for too long. Any context.
 */
struct ib_mr *nvme_rdma_pi_mr_get(struct nvme_rdma_pi_ctrl *ctrl,
				  struct nvme_rdma_pi_queue *queue,
				  bool integrity);

/* Gives an MR back to the queue that lent it. Any context. */
void nvme_rdma_pi_mr_put(struct nvme_rdma_pi_queue *queue, struct ib_mr *mr);

/* Calls @fn for each of 0 to @count - 1 at once, and waits for them all. */
void nvme_rdma_pi_for_each(u32 count, void (*fn)(void *data, u32 index),
			   void *data);

#endif /* _LINUX_NVME_RDMA_PI_H */
