// SPDX-License-Identifier: GPL-2.0

//! The tracepoints of `nvme_rdma_pi_trace.h`. Any context.

// `declare_trace!` cannot serve here. It looks for `__tracepoint_NAME` and `rust_do_trace_NAME` in
// `$crate::bindings`, which is the kernel's own crate of bindings. That crate is generated when the
// kernel is built, from the headers that `rust/bindings/bindings_helper.h` includes, so a module
// built out of tree cannot add its events to it. The functions of `trace.c` fire the tracepoints
// instead.

use super::header::*;
use core::ops::Range;
use kernel::prelude::*;
use mr_pool::Event;
use verbs::mr::MrKind;

/// Traces the engine decision of a connect, in the words of the sysfs files `state` and `reason`.
pub(crate) fn decision(instance: i32, state: &CStr, reason: &CStr) {
    // SAFETY: `state` and `reason` are C strings, which the tracepoint copies.
    unsafe { rust_nvme_trace_decision(instance, state.as_char_ptr(), reason.as_char_ptr()) };
}

/// Traces an event of a pool, or with no `event` a request that has to wait. The pool has `total`
/// MRs.
pub(crate) fn pool(instance: i32, qid: u32, kind: MrKind, event: Option<Event>, total: usize) {
    let (tracepoint, error): (unsafe extern "C" fn(_, _, _, _, _), _) = match event {
        Some(Event::Grew) => (rust_nvme_trace_grow, 0),
        Some(Event::Shrank) => (rust_nvme_trace_shrink, 0),
        Some(Event::Refused(error)) => (rust_nvme_trace_alloc_failure, error.to_errno()),
        None => (rust_nvme_trace_wait, 0),
    };
    // SAFETY: The arguments are all plain numbers.
    unsafe { tracepoint(instance, qid, kind == MrKind::Integrity, total, error) };
}

/// Traces a failed check of a tuple.
pub(crate) fn error(
    instance: i32,
    disk: &CStr,
    blocks: Range<u64>,
    check: &CStr,
    (expected, actual): (u64, u64),
    found_by: &CStr,
) {
    let count = blocks.end.saturating_sub(blocks.start) as u32;
    let [disk, check, found_by] = [disk, check, found_by].map(CStr::as_char_ptr);
    // SAFETY: `disk`, `check` and `found_by` are C strings, which the tracepoint copies.
    unsafe {
        rust_nvme_trace_error(
            instance,
            disk,
            blocks.start,
            count,
            check,
            expected,
            actual,
            found_by,
        )
    };
}
