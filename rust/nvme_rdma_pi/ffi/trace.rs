// SPDX-License-Identifier: GPL-2.0

//! The tracepoints of `nvme_rdma_pi_trace.h`. Any context.

use super::header::*;
use crate::{
    pool::Event,
    status::PoolId, //
};
use kernel::prelude::*;
use rdma::mr::MrKind;

pub(crate) fn decision(instance: i32, state: &CStr, reason: &CStr) {
    // SAFETY: Both are C strings, which the tracepoint copies.
    unsafe { nvme_rdma_pi_trace_decision(instance, state.as_char_ptr(), reason.as_char_ptr()) };
}

pub(crate) fn pool(instance: i32, pool: PoolId, event: Event, total: usize) {
    let (tracepoint, error): (unsafe extern "C" fn(_, _, _, _, _), _) = match event {
        Event::Grew => (nvme_rdma_pi_trace_grow, 0),
        Event::Shrank => (nvme_rdma_pi_trace_shrink, 0),
        Event::Waited => (nvme_rdma_pi_trace_wait, 0),
        Event::AllocFailed(error) => (nvme_rdma_pi_trace_alloc_failure, error.to_errno()),
        Event::GaveUp => (nvme_rdma_pi_trace_give_up, 0),
    };
    // SAFETY: The arguments are all plain numbers.
    unsafe {
        tracepoint(
            instance,
            pool.qid,
            pool.kind == MrKind::Integrity,
            total,
            error,
        )
    };
}
