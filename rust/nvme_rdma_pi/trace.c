// SPDX-License-Identifier: GPL-2.0
/* The tracepoints, made callable from Rust. */

#include "bindings.h"

#define CREATE_TRACE_POINTS
#include "nvme_rdma_pi_trace.h"

void nvme_rdma_pi_trace_decision(int instance, const char *state, const char *reason)
{
	trace_nvme_rdma_pi_decision(instance, state, reason);
}

void nvme_rdma_pi_trace_grow(int instance, u32 qid, bool integrity, size_t mrs, int error)
{
	trace_nvme_rdma_pi_grow(instance, qid, integrity, mrs, error);
}

void nvme_rdma_pi_trace_shrink(int instance, u32 qid, bool integrity, size_t mrs, int error)
{
	trace_nvme_rdma_pi_shrink(instance, qid, integrity, mrs, error);
}

void nvme_rdma_pi_trace_wait(int instance, u32 qid, bool integrity, size_t mrs, int error)
{
	trace_nvme_rdma_pi_wait(instance, qid, integrity, mrs, error);
}

void nvme_rdma_pi_trace_alloc_failure(int instance, u32 qid, bool integrity, size_t mrs, int error)
{
	trace_nvme_rdma_pi_alloc_failure(instance, qid, integrity, mrs, error);
}

void nvme_rdma_pi_trace_give_up(int instance, u32 qid, bool integrity, size_t mrs, int error)
{
	trace_nvme_rdma_pi_give_up(instance, qid, integrity, mrs, error);
}
