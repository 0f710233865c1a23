// SPDX-License-Identifier: GPL-2.0

//! Submits a command's bios to its backing, one [`BioKind`] at a time.

use super::{
    header::*,
    nvmet::ActiveRequest, //
};
use core::ptr;
use kernel::{
    bindings::bio,
    prelude::*,
    sync::{
        atomic::{
            Acquire,
            Atomic,
            Release, //
        },
        Completion, //
    }, //
};
use pi_target::bio_plan::{
    BioKind,
    Carried,
    Failure,
    Outcome, //
};

/// Submits a bio of that `kind` for `req`. Unless this function fails, `end` is called once with
/// the bio.
///
/// # Safety
///
/// This thread holds `req`, which has its memory and is not completed. `req` keeps its memory and
/// stays uncompleted until `end` is called. `end` passes the bio to [`finish`], and must be sound
/// in any context with `context`.
pub(super) unsafe fn submit(
    req: *mut nvmet_req,
    kind: BioKind,
    end: unsafe extern "C" fn(*mut bio),
    context: *mut c_void,
) -> Outcome {
    let has_tuples = kind.carries() == Carried::Tuples;
    let most_blocks = match kind {
        BioKind::Prefix(count) => count,
        _ => 0,
    };
    // SAFETY: By the safety requirements `req` has its namespace until the bio has ended. The bio
    // may end before `limits_lock` is released, so `rust_nvmet_req_lock_limits` takes a reference
    // of its own to the namespace.
    let error = unsafe {
        let locked =
            (kind == BioKind::WithTuplesReadahead).then(|| rust_nvmet_req_lock_limits(req));
        let error = rust_nvmet_req_submit(
            req,
            has_tuples,
            kind.is_readahead(),
            most_blocks,
            Some(end),
            context,
        );
        locked.inspect(|&ns| rust_nvmet_ns_unlock_limits(ns));
        error
    };
    match error {
        0 => Ok(()),
        _ if error == ENODEV.to_errno() => Err(Failure::NoProfile),
        _ => Err(Failure::Error(error)),
    }
}

/// Frees a bio that has ended, and returns its context and its error number, which is 0 for none.
///
/// # Safety
///
/// [`submit`] has passed `bio` to the caller, which does not use it again.
pub(super) unsafe fn finish(bio: *mut bio) -> (*mut c_void, c_int) {
    let mut context = ptr::null_mut();
    // SAFETY: By the safety requirements the caller has the only reference to `bio`.
    let error = unsafe { rust_nvmet_bio_finish(bio, &mut context) };
    (context, error)
}

/// What [`ActiveRequest::run`] shares with the `bi_end_io` of its bio.
#[pin_data]
struct Waiter {
    #[pin]
    done: Completion,
    /// The error number of the bio, or 0 until it has failed.
    error: Atomic<i32>,
}

/// The `bi_end_io` of a bio that [`ActiveRequest::run`] waits for.
///
/// # Safety
///
/// `bio` is from [`submit`], and its context is a [`Waiter`] whose owner waits for `done`.
unsafe extern "C" fn wake(bio: *mut bio) {
    // SAFETY: By the safety requirements `bio` is ours. The waiter lives until `complete_all()` has
    // released the lock of `done`, which is the last access to it.
    unsafe {
        let (context, error) = finish(bio);
        let waiter = context.cast::<Waiter>();
        (*waiter).error.store(error, Release);
        (*waiter).done.complete_all();
    }
}

impl ActiveRequest {
    /// Submits a bio of that `kind`, and waits for it to end. Fails unless the command is a Read or
    /// a Write on a block device.
    pub(crate) fn run(&self, kind: BioKind) -> Outcome {
        pin_init::stack_pin_init!(let waiter = pin_init!(Waiter {
            done <- Completion::new(),
            error: Atomic::new(0),
        }));
        let context = ptr::from_ref::<Waiter>(&waiter).cast_mut().cast();
        // SAFETY: By the type invariants the command keeps its memory and is not completed while
        // `self` is borrowed. This function waits for `wake` if that is to be called.
        unsafe { submit(self.as_raw(), kind, wake, context) }?;
        // A suspended volume fails a bio inside `submit_bio()`, so its error is set by this point.
        let is_early = waiter.error.load(Acquire) != 0;
        waiter.done.wait_for_completion();
        match waiter.error.load(Acquire) {
            0 => Ok(()),
            error => Err(Failure::new(error, is_early)),
        }
    }
}
