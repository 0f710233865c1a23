// SPDX-License-Identifier: GPL-2.0

//! The library behind the two operator's programs, `nvme-rdma-pi` and `rxe_cfg`, which are in
//! `src/bin`. It holds what both programs share, and the logic that `tests/` exercises directly.
//!
//! Access to the machine:
//!
//! - [`system`] reads sysfs, runs other programs and catches signals.
//! - [`rdma`] lists RDMA devices, connections and MRs.
//! - [`ffi`] makes the ioctls for NVMe passthrough commands and for file extents, and is the only
//!   module with `unsafe`.
//! - [`output`] prints tables, JSON and completion scripts.
//!
//! For `nvme-rdma-pi scrub`:
//!
//! - [`stack`] finds which block device is stacked on which, and [`layout`] has the arithmetic that
//!   maps a sector from one to the next.
//! - [`mounts`] lists the mounted file systems, and [`owners`] finds the file that holds a given
//!   byte of a device.
//! - [`outcome`] tells whether a failed command means damage, a lost path or something else.
//! - [`scrub_record`] stores how far the timed scrub has come on each namespace.
//!
//! For the other commands:
//!
//! - [`glob`] matches NQNs as the kernel does, and compares patterns.
//! - [`fleet`] merges the `doctor --json` reports of many machines.
//! - [`saved`] reads and edits the list of interfaces that `rxe_cfg start` adds.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
pub mod ffi;
pub mod fleet;
pub mod glob;
pub mod layout;
pub mod mounts;
pub mod outcome;
pub mod output;
pub mod owners;
pub mod rdma;
pub mod saved;
pub mod scrub_record;
pub mod stack;
pub mod system;
