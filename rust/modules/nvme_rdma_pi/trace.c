// SPDX-License-Identifier: GPL-2.0
/* The tracepoints, made callable from Rust. */

#include "bindings.h"

#define CREATE_TRACE_POINTS
#include "nvme_rdma_pi_trace.h"

void rust_nvme_trace_decision(int instance, const char *state, const char *reason)
{
	trace_nvme_rdma_pi_decision(instance, state, reason);
}

void rust_nvme_trace_grow(int instance, u32 qid, bool integrity, size_t mrs, int error)
{
	trace_nvme_rdma_pi_grow(instance, qid, integrity, mrs, error);
}

void rust_nvme_trace_shrink(int instance, u32 qid, bool integrity, size_t mrs, int error)
{
	trace_nvme_rdma_pi_shrink(instance, qid, integrity, mrs, error);
}

void rust_nvme_trace_wait(int instance, u32 qid, bool integrity, size_t mrs, int error)
{
	trace_nvme_rdma_pi_wait(instance, qid, integrity, mrs, error);
}

void rust_nvme_trace_alloc_failure(int instance, u32 qid, bool integrity, size_t mrs, int error)
{
	trace_nvme_rdma_pi_alloc_failure(instance, qid, integrity, mrs, error);
}

void rust_nvme_trace_error(int instance, const char *disk, u64 block, u32 blocks,
			   const char *check, u64 expected, u64 actual, const char *found_by)
{
	trace_nvme_rdma_pi_error(instance, disk, block, blocks, check, expected, actual, found_by);
}
