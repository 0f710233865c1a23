/* SPDX-License-Identifier: GPL-2.0 */
/* What the crate binds: its hooks, and the helpers of trace.c. */

#include <linux/nvme.h>

#include <linux/nvme-rdma-pi.h>

void nvme_rdma_pi_trace_decision(int instance, const char *state, const char *reason);
void nvme_rdma_pi_trace_grow(int instance, u32 qid, bool integrity, size_t mrs, int error);
void nvme_rdma_pi_trace_shrink(int instance, u32 qid, bool integrity, size_t mrs, int error);
void nvme_rdma_pi_trace_wait(int instance, u32 qid, bool integrity, size_t mrs, int error);
void nvme_rdma_pi_trace_alloc_failure(int instance, u32 qid, bool integrity, size_t mrs, int error);
void nvme_rdma_pi_trace_give_up(int instance, u32 qid, bool integrity, size_t mrs, int error);
