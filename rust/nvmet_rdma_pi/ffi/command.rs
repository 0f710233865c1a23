// SPDX-License-Identifier: GPL-2.0

//! The hooks for one command, and the place in it where its [`Transfer`] lives.
//!
//! An `io` is *held* by a thread that has sole use of it and of the command that it is a part of.
//! Only this file writes to an `io`, and sets `started` only while its slot has a transfer. Once
//! [`nvmet_rdma_pi_io_submit`] has had it, its `req` is that command, and its `queue` is live in
//! the sense of [`super::hooks`] until the command has ended.

use super::{
    bios,
    header::{
        self,
        nvmet_rdma_pi_driver,
        nvmet_rdma_pi_io,
        nvmet_rdma_pi_queue,
        nvmet_req,
        nvmet_sq, //
    },
    hooks::line,
    nvmet::{
        task,
        Active,
        Request,
        Task, //
    }, //
};
use crate::{
    line::Line,
    queue::Queue,
    transfer::{
        Next,
        Transfer, //
    }, //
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
use pi_target::course::Failure;
use verbs::bindings::{
    ib_mr_status,
    IB_MR_CHECK_SIG_STATUS, //
};

/// The functions of nvmet-rdma, for one of its queues.
///
/// # Invariants
///
/// `functions` do what the header says of them, and `sq` is of a queue that outlives this.
pub(crate) struct Driver {
    functions: nvmet_rdma_pi_driver,
    sq: *mut nvmet_sq,
}

// SAFETY: The header lets any thread call both functions.
unsafe impl Send for Driver {}
// SAFETY: The driver locks whatever the functions share.
unsafe impl Sync for Driver {}

impl Driver {
    /// # Safety
    ///
    /// The arguments meet the invariants.
    pub(super) unsafe fn new(functions: nvmet_rdma_pi_driver, sq: *mut nvmet_sq) -> Self {
        // INVARIANT: The safety requirements are the invariants.
        Self { functions, sq }
    }

    /// Sends the commands that wait for room in the send queue. Returns whether any still does.
    pub(crate) fn resume(&self) -> bool {
        let resume = self.functions.resume;
        // SAFETY: By the type invariants `sq` is valid.
        resume.is_some_and(|resume| unsafe { resume(self.sq) })
    }
}

/// A command that has yet to start. The owner must start it or fail it, or its queue cannot end.
///
/// # Invariants
///
/// The owner holds the `io`, which is not started. The core has initialised its command.
#[must_use]
pub(crate) struct Command(*mut nvmet_rdma_pi_io);

// SAFETY: Any thread may hold a command.
unsafe impl Send for Command {}

impl Command {
    #[inline]
    pub(crate) fn task(&self) -> Task {
        // SAFETY: By the type invariants the command is held, initialised and not completed.
        unsafe { task((*self.0).req) }
    }

    pub(crate) fn fail(self, status: u16) {
        // SAFETY: By the type invariants the command is held and not completed. `self` ends here.
        unsafe { header::rust_nvmet_req_complete((*self.0).req, status, -1) };
    }

    /// Has the driver map and send the command. Gives both back if there are no pages for it.
    #[inline]
    #[allow(
        clippy::result_large_err,
        reason = "a box would need memory when there is none"
    )]
    pub(crate) fn start(
        self,
        driver: &Driver,
        mut transfer: Transfer,
    ) -> Result<(), (Self, Transfer)> {
        let io = self.0;
        // SAFETY: By the type invariants `io` is held, and its slot is empty. If `start` returns
        // true the command may have ended, and is not touched again. If not, it is still held. The
        // driver frees the command's memory only after the transfer has left the slot, or when
        // `start` returns false, after which the transfer is only released.
        unsafe {
            let req = (*io).req;
            let sent = header::rust_nvmet_req_pi_fields(req);
            let (metadata_len, control, ref_tag) = match transfer.blocks() {
                Some(blocks) => (
                    blocks.metadata_len(),
                    blocks.command.control,
                    blocks.command.ref_tag as u32,
                ),
                None => (0, sent.control, sent.ref_tag),
            };
            header::rust_nvmet_req_prepare(
                req,
                metadata_len,
                header::rust_nvmet_pi_fields { control, ref_tag },
            );
            let list = transfer
                .wire()
                .map_or(Ok((ptr::null_mut(), 0)), |(wire, layout)| {
                    wire.attach(req, &layout)
                });
            let Ok((bounce, nents)) = list else {
                header::rust_nvmet_req_prepare(req, 0, sent);
                return Err((self, transfer));
            };
            ((*io).bounce, (*io).nents) = (bounce, nents as c_int);
            ((*io).executes, (*io).has_work) = (transfer.executes(), transfer.has_work());
            slot(io).write(transfer);
            (*io).started = true;
            if driver.functions.start.is_some_and(|start| start(req)) {
                return Ok(());
            }
            // Mapping clears PRACT, and the next try may need other checks.
            header::rust_nvmet_req_prepare(req, 0, sent);
            take(io).map_or(Ok(()), |transfer| Err((self, transfer)))
        }
    }
}

/// The place in `io` for its [`Transfer`].
fn slot(io: *mut nvmet_rdma_pi_io) -> *mut Transfer {
    const STATE: usize = offset_of!(nvmet_rdma_pi_io, state);
    const { assert!(STATE + size_of::<Transfer>() <= size_of::<nvmet_rdma_pi_io>()) };
    const { assert!(align_of::<Transfer>() <= align_of::<u64>()) };
    io.wrapping_byte_add(STATE).cast()
}

/// Takes the transfer out of `io`, if that has one.
///
/// # Safety
///
/// This thread holds `io`, and nothing of its command is mapped for DMA.
unsafe fn take(io: *mut nvmet_rdma_pi_io) -> Option<Transfer> {
    // SAFETY: By the safety requirements nothing else uses `io`. The slot has a transfer while
    // `started` is set, and is not read again.
    unsafe {
        ((*io).bounce, (*io).has_work) = (ptr::null_mut(), false);
        core::mem::take(&mut (*io).started).then(|| slot(io).read())
    }
}

/// Runs one step of a command's transfer, if it has one, and shows the driver what that leaves.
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
        let (transfer, line) = (*io).started.then(|| (&mut *slot(io), line((*io).queue)))?;
        let result = run(transfer, &line.job().queue);
        (*io).has_work = transfer.has_work();
        if transfer.wire().is_none() {
            (*io).bounce = ptr::null_mut();
        }
        Some(result)
    }
}

/// Does what a step of a command that the module executes has asked for, and so gives up `io`.
///
/// # Safety
///
/// This thread holds `io`, whose command has its memory and is not completed. It can sleep if
/// `next` is [`Next::Submit`].
unsafe fn follow(io: *mut nvmet_rdma_pi_io, next: Option<Next>) {
    // SAFETY: By the safety requirements `io` is held. Each arm hands it to exactly one other
    // holder, as the last thing that it does: the bio, the worker or the core.
    unsafe {
        let req = (*io).req;
        match next.unwrap_or(Next::Complete(pi_engine::status::INTERNAL, None)) {
            Next::Submit(pass) => {
                if let Err(failure) = bios::submit(req, pass, first_bio_ended, io.cast()) {
                    follow(
                        io,
                        step(io, |transfer, queue| {
                            transfer.pass_ended(queue, &Request::new(req), Err(failure))
                        }),
                    );
                }
            }
            Next::Defer => line((*io).queue)
                .job()
                .queue
                .courses
                .clone()
                .run(&raw mut (*io).work, finish_course),
            Next::Complete(status, location) => {
                header::rust_nvmet_req_complete(req, status, location.map_or(-1, c_int::from))
            }
        }
    }
}

/// # Safety
///
/// [`follow`] has submitted `bio`.
unsafe extern "C" fn first_bio_ended(bio: *mut bio) {
    // SAFETY: By the safety requirements the context of `bio` is an `io`, which the bio has held.
    // Its command still has its memory. `pass_ended` never asks for another bio.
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
                transfer.pass_ended(
                    queue,
                    &Request::new((*io.cast::<nvmet_rdma_pi_io>()).req),
                    outcome,
                )
            }),
        );
    }
}

/// # Safety
///
/// [`follow`] has queued `work`.
unsafe extern "C" fn finish_course(work: *mut work_struct) {
    // SAFETY: By the safety requirements `work` lies in an `io`, which the worker holds, and whose
    // command has its memory and is neither at the backing nor completed.
    unsafe {
        let io = work
            .byte_sub(offset_of!(nvmet_rdma_pi_io, work))
            .cast::<nvmet_rdma_pi_io>();
        let req = Active::new((*io).req);
        follow(
            io,
            step(io, move |transfer, queue| {
                transfer.finish_course(queue, &req)
            }),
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
    let line = unsafe {
        ((*io).queue, (*io).req) = (queue, req);
        line(queue)
    };
    // INVARIANT: The safety requirements include the invariants.
    Line::submit(line, Command(io));
}

/// # Safety
///
/// This thread holds `io`, and gives it up. Its command has its memory, and has not run.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_io_execute(io: *mut nvmet_rdma_pi_io) {
    // SAFETY: The safety requirements include those of `step`, `follow` and `Active`, and `req` is
    // dropped before the command is given up.
    unsafe {
        let req = Active::new((*io).req);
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
    let ended = unsafe { take(io).map(|transfer| (transfer, line((*io).queue))) };
    if let Some((mut transfer, line)) = ended {
        transfer.release(&line.job().queue);
        Line::wake(line);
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
