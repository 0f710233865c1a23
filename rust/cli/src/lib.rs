// SPDX-License-Identifier: GPL-2.0

//! What `nvme-rdma-pi` and `rxe_cfg` share.

#![forbid(unsafe_code)]

pub mod glob;
pub mod output;
pub mod rdma;
pub mod saved;
pub mod system;
