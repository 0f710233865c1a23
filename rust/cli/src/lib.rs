// SPDX-License-Identifier: GPL-2.0

//! What `nvme-rdma-pi` and `rxe_cfg` share.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
pub mod ffi;
pub mod glob;
pub mod output;
pub mod rdma;
pub mod saved;
pub mod system;
