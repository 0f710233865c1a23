// SPDX-License-Identifier: GPL-2.0

//! What `nvme-rdma-pi` and `rxe_cfg` share.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
pub mod ffi;
pub mod fleet;
pub mod glob;
pub mod layout;
pub mod mounts;
pub mod output;
pub mod owners;
pub mod rdma;
pub mod record;
pub mod saved;
pub mod stack;
pub mod stop;
pub mod system;
