// SPDX-License-Identifier: GPL-2.0

//! Workqueues that a module owns, and jobs that can be stopped.
//!
//! C header: `include/linux/workqueue.h`.
//!
//! # Examples
//!
//! ```
//! let queue = WorkQueue::new(c"my_module")?;
//! let worker = Worker::new(&queue, static_lock_class!(), my_job)?;
//! worker.kick();
//! ```

use crate::bindings;
use core::{
    mem::offset_of,
    ptr::NonNull, //
};
use kernel::{
    bindings::{
        delayed_work,
        work_struct,
        workqueue_struct, //
    },
    prelude::*,
    sync::{
        Arc,
        LockClassKey, //
    },
    time::{
        msecs_to_jiffies,
        Delta,
        Jiffies, //
    },
    types::Opaque, //
};

/// An unbound, high-priority workqueue with a rescuer, so that it runs when memory is short.
///
/// # Invariants
///
/// The pointer is to a live workqueue that nothing else destroys.
pub struct WorkQueue(NonNull<workqueue_struct>);

// SAFETY: A workqueue may be used and destroyed by any thread.
unsafe impl Send for WorkQueue {}
// SAFETY: Workqueues do their own locking.
unsafe impl Sync for WorkQueue {}

impl WorkQueue {
    /// Makes a workqueue. Dropping the last reference to it waits for the work that is queued.
    pub fn new(name: &CStr) -> Result<Arc<Self>> {
        // SAFETY: `name` is a C string, which the workqueue copies.
        let queue = unsafe { bindings::rust_ext_alloc_workqueue(name.as_char_ptr()) };
        // INVARIANT: The workqueue was just made.
        Ok(Arc::new(
            Self(NonNull::new(queue).ok_or(ENOMEM)?),
            GFP_KERNEL,
        )?)
    }

    /// Initialises `work`, which a C structure holds, and queues it so that `function` is called
    /// once with it. This method may be called in any context.
    ///
    /// # Safety
    ///
    /// `work` is not queued, and nothing else uses or frees it until `function` has been called.
    /// That call must be sound on any thread.
    pub unsafe fn run(
        &self,
        work: *mut work_struct,
        function: unsafe extern "C" fn(*mut work_struct),
    ) {
        // SAFETY: The workqueue is live by the invariants, and the caller gives up `work`.
        unsafe { bindings::rust_ext_run_work(self.0.as_ptr(), work, Some(function)) };
    }
}

impl Drop for WorkQueue {
    fn drop(&mut self) {
        // SAFETY: By the type invariants the workqueue is live and nothing else destroys it. Each
        // `Worker` held a reference to `self`, so none is left to queue on it.
        unsafe { kernel::bindings::destroy_workqueue(self.0.as_ptr()) };
    }
}

/// Something to do on a workqueue. A [`Worker`] never runs its job twice at once.
pub trait Job: Send + Sync + 'static {
    /// Does the job. Returns the delay after which to run it again, or `None` to wait until it is
    /// asked for.
    fn run(&self) -> Option<Delta>;
}

/// A job and the `delayed_work` that runs it. Dropping the worker cancels the job, and waits if the
/// job is running.
///
/// # Invariants
///
/// `work` is initialised to call [`Worker::call`], and is only ever queued on `queue`.
#[pin_data(PinnedDrop)]
pub struct Worker<J: Job> {
    #[pin]
    work: Opaque<delayed_work>,
    queue: Arc<WorkQueue>,
    job: J,
}

// SAFETY: `work` may be used from any thread, and the other fields are `Send`.
unsafe impl<J: Job> Send for Worker<J> {}
// SAFETY: The workqueue code locks `work`, and the other fields are `Sync`.
unsafe impl<J: Job> Sync for Worker<J> {}

impl<J: Job> Worker<J> {
    /// Wraps `job`, without running it. `class` is the lockdep class of the work: a job that waits
    /// for another job needs a different class from that job's, or lockdep reports a deadlock.
    pub fn new(
        queue: &Arc<WorkQueue>,
        class: Pin<&'static LockClassKey>,
        job: J,
    ) -> Result<Pin<KBox<Self>>> {
        let (queue, class) = (queue.clone(), class.as_ptr());
        let worker = try_pin_init!(Self {
            // INVARIANT: `work` is set to call `Self::call`, and `queue` never changes.
            work <- Opaque::ffi_init(|work| {
                // SAFETY: `work` can be written, and is pinned from here on. `class` is static.
                unsafe { bindings::rust_ext_init_delayed_work(work, Some(Self::call), class) }
            }),
            queue,
            job,
        });
        KBox::try_pin_init(worker, GFP_KERNEL)
    }

    /// The job itself.
    #[inline]
    pub fn job(&self) -> &J {
        &self.job
    }

    /// Runs the job as soon as possible, and once more if it is running. This method may be called
    /// in any context.
    pub fn kick(&self) {
        // SAFETY: By the type invariants `work` is initialised and belongs on `queue`, which the
        // `Arc` keeps live. `drop` cancels the work before its memory goes.
        unsafe { bindings::rust_ext_mod_delayed_work(self.queue.0.as_ptr(), self.work.get(), 0) };
    }

    /// Runs the job after `delay`, rounded down to milliseconds. If the job is already queued, its
    /// time stays as it is. This method may be called in any context.
    pub fn run_after(&self, delay: Delta) {
        let delay: Jiffies = msecs_to_jiffies(delay.as_millis().try_into().unwrap_or(u32::MAX));
        let queue = self.queue.0.as_ptr();
        // SAFETY: By the type invariants `work` is initialised and belongs on `queue`, which the
        // `Arc` keeps live. `drop` cancels the work before its memory goes.
        unsafe { bindings::rust_ext_queue_delayed_work(queue, self.work.get(), delay) };
    }

    /// The work function: runs the job, and queues it again if the job asks for that.
    ///
    /// # Safety
    ///
    /// `work` lies in the `work` field of a `Self` that has not finished dropping.
    unsafe extern "C" fn call(work: *mut work_struct) {
        let offset = const { offset_of!(Self, work) + offset_of!(delayed_work, work) };
        // SAFETY: By the safety requirements `work` lies `offset` bytes into a `Self`, whose `drop`
        // waits for this call before any field goes.
        let this = unsafe { &*work.byte_sub(offset).cast::<Self>() };
        if let Some(delay) = this.job.run() {
            this.run_after(delay);
        }
    }
}

#[pinned_drop]
impl<J: Job> PinnedDrop for Worker<J> {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: By the type invariants `work` is initialised. Disabling the work, and not only
        // cancelling it, also keeps a running job from queueing itself again.
        unsafe { kernel::bindings::disable_delayed_work_sync(self.work.get()) };
    }
}
