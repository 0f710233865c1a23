/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks through which nvme-rdma calls nvme_rdma_pi.
 *
 * A hook may sleep unless it says otherwise. One that returns a pointer returns
 * an ERR_PTR() when it fails.
 */
#ifndef _NVME_RDMA_PI_H
#define _NVME_RDMA_PI_H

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

/* Reads the parameters for controller nvme@instance, once and for all. */
struct nvme_rdma_pi_ctrl *nvme_rdma_pi_ctrl_create(int instance);

/* Every queue of @ctrl must have been destroyed. NULL is ignored. */
void nvme_rdma_pi_ctrl_destroy(struct nvme_rdma_pi_ctrl *ctrl);

/*
 * Called at each connect, before any I/O queue is created. Returns 1 to set the
 * controller up with PI offload, 0 without, or an errno to refuse the connect.
 * Once it has returned 0 or 1, it never returns the other.
 */
int nvme_rdma_pi_ctrl_connect(struct nvme_rdma_pi_ctrl *ctrl,
			      struct ib_device *device);

/*
 * Makes the MR pools of queue @qid, for up to @depth requests of up to
 * @max_segments segments. @pd must stay until the queue is destroyed.
 */
struct nvme_rdma_pi_queue *
nvme_rdma_pi_queue_create(struct nvme_rdma_pi_ctrl *ctrl, struct ib_pd *pd,
			  u32 qid, u32 depth, u32 max_segments);

/* The QP must be drained, and every MR given back. */
void nvme_rdma_pi_queue_destroy(struct nvme_rdma_pi_queue *queue);

/* Lends an MR, or fails with -EAGAIN if none is free. Any context. */
struct ib_mr *nvme_rdma_pi_mr_get(struct nvme_rdma_pi_queue *queue,
				  bool integrity);

/* Gives an MR back to the queue that lent it. Any context. */
void nvme_rdma_pi_mr_put(struct nvme_rdma_pi_queue *queue, struct ib_mr *mr);

#endif /* _NVME_RDMA_PI_H */
