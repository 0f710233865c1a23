// SPDX-License-Identifier: GPL-2.0

//! The hooks of `include/linux/nvmet-rdma-pi.h` that one command passes through.
//!
//! [`super::command`] says what it means to hold an `io`.

use super::{
    bios,
    command::{
        slot,
        take,
        Command, //
    },
    header::{
        self,
        nvmet_rdma_pi_io,
        nvmet_rdma_pi_queue,
        nvmet_req, //
    },
    hooks::wait_list,
    nvmet::{
        ActiveRequest,
        Request, //
    }, //
};
use crate::{
    queue::Queue,
    transfer::{
        Next,
        Transfer, //
    },
    wait_list::WaitList, //
};
use core::{
    mem::offset_of,
    ptr, //
};
use kernel::{
    bindings::{
        bio,
        work_struct, //
    },
    prelude::*, //
};
use pi_target::bio_plan::Failure;
use verbs::bindings::{
    ib_mr_status,
    IB_MR_CHECK_SIG_STATUS, //
};

/// Calls `run` with the command's transfer, if `io` is started. Then updates `io.has_work` and
/// `io.bounce`, from which the driver decides what to do next.
///
/// # Safety
///
/// This thread holds `io`.
#[inline]
unsafe fn step<T>(
    io: *mut nvmet_rdma_pi_io,
    run: impl FnOnce(&mut Transfer, &Queue) -> T,
) -> Option<T> {
    // SAFETY: By the safety requirements nothing else uses `io`. While `started` is set, its slot
    // has a transfer and its queue is live. Neither reference leaves the call.
    unsafe {
        let (transfer, wait_list) = (*io)
            .started
            .then(|| (&mut *slot(io), wait_list((*io).queue)))?;
        let result = run(transfer, &wait_list.job().queue);
        (*io).has_work = transfer.has_work();
        if transfer.wire().is_none() {
            (*io).bounce = ptr::null_mut();
        }
        Some(result)
    }
}

/// Carries out `next` for a command that the module executes, and so gives up `io`. `None` means
/// that `io` had no transfer, and fails the command.
///
/// # Safety
///
/// This thread holds `io`, whose command has its memory and is not completed. The thread can sleep
/// if `next` is [`Next::Submit`].
unsafe fn follow(io: *mut nvmet_rdma_pi_io, next: Option<Next>) {
    // SAFETY: By the safety requirements `io` is held. Each arm hands it to exactly one other
    // holder, as the last thing that it does: the bio, the worker or the core.
    unsafe {
        let req = (*io).req;
        match next.unwrap_or(Next::Complete(pi_engine::status::INTERNAL, None)) {
            Next::Submit(kind) => {
                if let Err(failure) = bios::submit(req, kind, first_bio_end_io, io.cast()) {
                    follow(
                        io,
                        step(io, |transfer, queue| {
                            transfer.first_bio_ended(queue, &Request::new(req), Err(failure))
                        }),
                    );
                }
            }
            Next::Defer => wait_list((*io).queue)
                .job()
                .queue
                .bio_wq
                .clone()
                .run(&raw mut (*io).work, finish_plan_work),
            Next::Complete(status, location) => {
                header::rust_nvmet_req_complete(req, status, location.map_or(-1, c_int::from))
            }
        }
    }
}

/// The `bi_end_io` of a command's first bio.
///
/// # Safety
///
/// [`follow`] has submitted `bio`.
unsafe extern "C" fn first_bio_end_io(bio: *mut bio) {
    // SAFETY: By the safety requirements the context of `bio` is an `io`, which the bio has held,
    // and whose command still has its memory. `Transfer::first_bio_ended` never returns
    // `Next::Submit`, so `follow` does not sleep.
    unsafe {
        let (io, error) = bios::finish(bio);
        let outcome = if error == 0 {
            Ok(())
        } else {
            Err(Failure::new(error, true))
        };
        follow(
            io.cast(),
            step(io.cast(), |transfer, queue| {
                transfer.first_bio_ended(
                    queue,
                    &Request::new((*io.cast::<nvmet_rdma_pi_io>()).req),
                    outcome,
                )
            }),
        );
    }
}

/// The work function of a command that needs more than one bio.
///
/// # Safety
///
/// [`follow`] has queued `work`.
unsafe extern "C" fn finish_plan_work(work: *mut work_struct) {
    // SAFETY: By the safety requirements `work` lies in an `io`, which the worker holds, and whose
    // command has its memory and is neither at the backing nor completed.
    unsafe {
        let io = work
            .byte_sub(offset_of!(nvmet_rdma_pi_io, work))
            .cast::<nvmet_rdma_pi_io>();
        let req = ActiveRequest::new((*io).req);
        follow(
            io,
            step(io, move |transfer, queue| transfer.finish_plan(queue, &req)),
        );
    }
}

/// # Safety
///
/// `queue` is live until `req` has ended. This thread holds `io`, which belongs to `req` and is not
/// started, and gives it up. The core has initialised `req`.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_io_submit(
    queue: *mut nvmet_rdma_pi_queue,
    io: *mut nvmet_rdma_pi_io,
    req: *mut nvmet_req,
) {
    // SAFETY: By the safety requirements nothing else uses `io`. `queue` is not destroyed while one
    // of its completions is being handled, as the caller's is.
    let wait_list = unsafe {
        ((*io).queue, (*io).req) = (queue, req);
        wait_list(queue)
    };
    // SAFETY: By the safety requirements this thread gives up `io`, which is not started, and whose
    // command the core has initialised.
    WaitList::submit(wait_list, unsafe { Command::new(io) });
}

/// # Safety
///
/// This thread holds `io`, and gives it up. Its command has its memory, and has not run.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_io_execute(io: *mut nvmet_rdma_pi_io) {
    // SAFETY: The safety requirements include those of `step`, `follow` and `ActiveRequest`, and
    // `req` is dropped before the command is given up.
    unsafe {
        let req = ActiveRequest::new((*io).req);
        follow(
            io,
            step(io, move |transfer, queue| transfer.execute(queue, &req)),
        );
    }
}

/// # Safety
///
/// This thread holds `io`. The backing has completed its command, which still has its memory.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_io_executed(io: *mut nvmet_rdma_pi_io) -> u16 {
    // SAFETY: The safety requirements include those of `step` and of `Request`.
    unsafe {
        step(io, |transfer, queue| {
            transfer.executed(queue, &Request::new((*io).req))
        })
    }
    .unwrap_or(0)
}

/// # Safety
///
/// This thread holds `io`, whose command has its memory and is not at the backing. `status` is
/// initialised.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_io_moved(
    io: *mut nvmet_rdma_pi_io,
    status: *const ib_mr_status,
) -> u16 {
    // SAFETY: By the safety requirements `status` is initialised, and the caller keeps it.
    let status = unsafe { &*status };
    let error = (status.fail_status & IB_MR_CHECK_SIG_STATUS != 0).then_some(status.sig_err);
    // SAFETY: The safety requirements include those of `step` and of `Request`.
    unsafe {
        step(io, |transfer, queue| {
            transfer.moved(queue, &Request::new((*io).req), error)
        })
    }
    .unwrap_or(0)
}

/// # Safety
///
/// This thread holds `io`, and nothing of its command is mapped for DMA.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_io_end(io: *mut nvmet_rdma_pi_io) {
    // SAFETY: The safety requirements are those of `take`. The queue of a started `io` is live.
    let ended = unsafe { take(io).map(|transfer| (transfer, wait_list((*io).queue))) };
    if let Some((mut transfer, wait_list)) = ended {
        transfer.release(&wait_list.job().queue);
        WaitList::wake(wait_list);
    }
}

kernel_ext::check_hooks!(
    header,
    nvmet_rdma_pi_io_submit(_, _, _),
    nvmet_rdma_pi_io_execute(_),
    nvmet_rdma_pi_io_executed(_),
    nvmet_rdma_pi_io_moved(_, _),
    nvmet_rdma_pi_io_end(_),
);
