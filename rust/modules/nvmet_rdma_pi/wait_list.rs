// SPDX-License-Identifier: GPL-2.0

//! The commands of one queue that wait for an MR or for pages, in the order of their arrival.

use crate::{
    ffi::command::{
        Command,
        Driver, //
    },
    queue::Queue, //
};
use kernel::{
    alloc::kvec::InsertError,
    prelude::*,
    static_lock_class,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    },
    time::Delta, //
};
use kernel_ext::{
    compat::{
        new_spinlock_irq,
        SpinLockIrq, //
    },
    work::{
        Job,
        WorkQueue,
        Worker, //
    }, //
};

/// How often the worker tries the waiting commands again. The end of a command wakes the worker at
/// once, but a pool that has grown does not.
const POLL: Delta = Delta::from_millis(1);
/// The NVMe status of a command that cannot be put on the list, or is on it when the queue stops.
/// The host may send the command again.
const DATA_TRANSFER_ERROR: u16 = 0x004;

struct Waiting {
    /// The vector has room for each command that the host may send at once, and never grows.
    commands: KVec<Command>,
    /// Whether [`WaitList::stop`] has been called.
    is_stopped: bool,
}

/// A [`Queue`] with its waiting commands. The driver's `struct nvmet_rdma_pi_queue` is the
/// [`Worker`] that holds this and retries the commands.
pub(crate) struct WaitList {
    pub(crate) queue: Queue,
    driver: Driver,
    waiting: Pin<KBox<SpinLockIrq<Waiting>>>,
    /// The number of commands in `waiting`, plus the one that the worker may have taken out to try.
    /// While this is not 0, a new command must queue behind them.
    length: Atomic<usize>,
}

impl WaitList {
    /// Makes a wait list with room for `depth` commands, whose worker runs on `work_queue`.
    pub(crate) fn new(
        queue: Queue,
        driver: Driver,
        depth: usize,
        work_queue: &Arc<WorkQueue>,
    ) -> Result<Pin<KBox<Worker<Self>>>> {
        let waiting = Waiting {
            commands: KVec::with_capacity(depth, GFP_KERNEL)?,
            is_stopped: false,
        };
        let waiting = KBox::pin_init(new_spinlock_irq!(waiting), GFP_KERNEL)?;
        Worker::new(
            work_queue,
            static_lock_class!(),
            Self {
                queue,
                driver,
                waiting,
                length: Atomic::new(0),
            },
        )
    }

    /// Starts a new command, or puts it at the end of the list. A command never overtakes those
    /// that wait.
    #[inline]
    pub(crate) fn submit(worker: &Worker<Self>, command: Command) {
        let this = worker.job();
        let tried = if this.length.load(Relaxed) == 0 {
            command.start(&this.queue, &this.driver)
        } else {
            Err(command)
        };
        let Err(command) = tried else {
            return;
        };
        let mut waiting = this.waiting.lock();
        // The list can be full only with a shared receive queue, which lets a host send more
        // commands than its queue holds.
        let refused =
            match waiting.is_stopped || this.length.load(Relaxed) >= waiting.commands.capacity() {
                true => Some(command),
                false => waiting
                    .commands
                    .push_within_capacity(command)
                    .err()
                    .map(|error| error.0),
            };
        match refused {
            Some(command) => {
                drop(waiting);
                command.fail(DATA_TRANSFER_ERROR);
            }
            None => {
                this.length.add(1, Relaxed);
                worker.run_after(POLL);
            }
        }
    }

    /// Has the worker try the waiting commands, because another command has ended. Any context.
    #[inline]
    pub(crate) fn wake(worker: &Worker<Self>) {
        if worker.job().length.load(Relaxed) != 0 {
            worker.kick();
        }
    }

    /// Has the worker fail each waiting command. From then on, a command that would have to wait
    /// fails at once.
    pub(crate) fn stop(worker: &Worker<Self>) {
        worker.job().waiting.lock().is_stopped = true;
        Self::wake(worker);
    }

    /// Starts or fails the first waiting command. Returns false if the list is empty, or if that
    /// command must go on waiting.
    fn advance(&self) -> bool {
        let mut waiting = self.waiting.lock();
        let (Ok(command), is_stopped) = (waiting.commands.remove(0), waiting.is_stopped) else {
            return false;
        };
        drop(waiting);
        let left = if is_stopped {
            Err(command)
        } else {
            command.start(&self.queue, &self.driver)
        };
        let refused = match left {
            Ok(()) => None,
            Err(command) if is_stopped => Some(command),
            Err(command) => match self
                .waiting
                .lock()
                .commands
                .insert_within_capacity(0, command)
            {
                Ok(()) => return false,
                Err(
                    InsertError::OutOfCapacity(command) | InsertError::IndexOutOfBounds(command),
                ) => Some(command),
            },
        };
        refused
            .into_iter()
            .for_each(|command| command.fail(DATA_TRANSFER_ERROR));
        self.length.fetch_sub(1, Relaxed);
        true
    }
}

impl Job for WaitList {
    fn run(&self) -> Option<Delta> {
        while self.advance() {}
        // A command that this worker has started may have found the send queue full, and joined the
        // driver's `rsp_wr_wait_list` just after the send queue drained. No completion would then
        // send the command, so `resume` does.
        let is_sending = self.driver.resume();
        (is_sending || self.length.load(Relaxed) != 0).then_some(POLL)
    }
}
