// SPDX-License-Identifier: GPL-2.0

//! What the crate needs from its surroundings: scattered memory, plain copies and checksums, the
//! CPU's features and its vector registers.
//!
//! `in_kernel.rs` and `in_user.rs` define these under the same names, and a build has one of the
//! two files.

#[cfg(target_os = "none")]
pub(crate) use crate::in_kernel::*;
#[cfg(not(target_os = "none"))]
pub(crate) use crate::in_user::*;
