// SPDX-License-Identifier: GPL-2.0

//! The commands of one queue that wait for an MR or for pages, in the order of their arrival.

use crate::{
    ffi::command::{
        Command,
        Driver, //
    },
    queue::Queue,
    transfer::{
        Hindrance,
        Transfer, //
    }, //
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

/// The end of a command wakes the line at once. It looks this often for a pool that has grown.
const POLL: Delta = Delta::from_millis(1);
/// The NVMe status of a command that cannot wait, which the host may send again.
const DATA_TRANSFER_ERROR: u16 = 0x004;

struct Waiting {
    /// It has room for each command that the host may send at once, and never grows.
    commands: KVec<Command>,
    is_stopped: bool,
}

pub(crate) struct Line {
    pub(crate) queue: Queue,
    driver: Driver,
    waiting: Pin<KBox<SpinLockIrq<Waiting>>>,
    /// The commands in `waiting`, and the one that the worker may have taken from there to try.
    length: Atomic<usize>,
}

impl Line {
    /// Makes a line for `depth` commands, whose worker runs on `work_queue`.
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

    /// Starts or fails `command`, or else gives it back.
    #[inline]
    fn try_start(&self, command: Command) -> Result<(), Command> {
        match Transfer::start(&self.queue, command.task()) {
            Ok(transfer) => {
                command
                    .start(&self.driver, transfer)
                    .map_err(|(command, mut transfer)| {
                        transfer.release(&self.queue);
                        command
                    })
            }
            Err(Hindrance::Wait) => Err(command),
            Err(Hindrance::Fail(status)) => {
                command.fail(status);
                Ok(())
            }
        }
    }

    /// Takes a new command, which does not overtake those that wait.
    #[inline]
    pub(crate) fn submit(worker: &Worker<Self>, command: Command) {
        let this = worker.job();
        let tried = if this.length.load(Relaxed) == 0 {
            this.try_start(command)
        } else {
            Err(command)
        };
        let Err(command) = tried else {
            return;
        };
        let mut waiting = this.waiting.lock();
        // Only a shared receive queue lets a host send more commands than its queue holds.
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

    /// Tells the line that a command has ended. Any context.
    #[inline]
    pub(crate) fn wake(worker: &Worker<Self>) {
        if worker.job().length.load(Relaxed) != 0 {
            worker.kick();
        }
    }

    /// Has the worker fail each command that waits, and lets no other begin to.
    pub(crate) fn stop(worker: &Worker<Self>) {
        worker.job().waiting.lock().is_stopped = true;
        Self::wake(worker);
    }

    /// Takes the first command off the line. Returns false if none could go.
    fn advance(&self) -> bool {
        let mut waiting = self.waiting.lock();
        let (Ok(command), is_stopped) = (waiting.commands.remove(0), waiting.is_stopped) else {
            return false;
        };
        drop(waiting);
        let left = if is_stopped {
            Err(command)
        } else {
            self.try_start(command)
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

impl Job for Line {
    fn run(&self) -> Option<Delta> {
        while self.advance() {}
        // The send queue may have drained just before a command of ours began to wait for that.
        let is_sending = self.driver.resume();
        (is_sending || self.length.load(Relaxed) != 0).then_some(POLL)
    }
}
