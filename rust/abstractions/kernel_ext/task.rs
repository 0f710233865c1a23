// SPDX-License-Identifier: GPL-2.0

//! How the current task allocates, sleeps and tells the time.
//!
//! # Examples
//!
//! ```
//! let buffer = without_io(|| KVec::<u8>::with_capacity(64, GFP_KERNEL))?;
//! ```

use crate::bindings;
use kernel::time::Delta;

/// Runs `work` so that no allocation in it, however deep, waits for I/O.
pub fn without_io<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: `memalloc_noio_save()` only sets a flag of the current task.
    let saved = unsafe { bindings::rust_ext_memalloc_noio_save() };
    let result = work();
    // SAFETY: `saved` comes from the matching call in this task.
    unsafe { bindings::rust_ext_memalloc_noio_restore(saved) };
    result
}

/// Sleeps for `time` with no slack. `fsleep()` would allow itself to sleep a quarter longer.
pub fn sleep_exactly(time: Delta) {
    if let Ok(micros @ 1..) = usize::try_from(time.as_micros_ceil()) {
        let state = kernel::bindings::TASK_UNINTERRUPTIBLE;
        // SAFETY: The function takes no pointer, and accepts any range whose ends are in order.
        unsafe { kernel::bindings::usleep_range_state(micros, micros, state) };
    }
}

/// The milliseconds of the monotonic clock, `ktime_get()`. It may be called in any context.
pub fn now_ms() -> i64 {
    // SAFETY: `ktime_get()` takes no argument, and only reads the clock under its sequence count.
    Delta::from_nanos(unsafe { kernel::bindings::ktime_get() }).as_millis()
}
