// SPDX-License-Identifier: GPL-2.0

//! The names, defaults and values of the parameters of `nvme_rdma_pi` and `nvmet_rdma_pi`.
//!
//! Both modules and the command-line tool take them from here, so they cannot disagree. Outside the
//! kernel the crate needs only `core`.
//!
//! # Examples
//!
//! ```
//! use pi_settings::{EngineChoice, Word, PI_ENGINE};
//!
//! assert_eq!(PI_ENGINE.default, EngineChoice::Auto);
//! assert_eq!(EngineChoice::parse(b"Software\n"), Some(EngineChoice::Software));
//! ```

// Kbuild adds this attribute itself, and a second one is a warning.
#![cfg_attr(not(target_os = "none"), no_std)]
#![forbid(unsafe_code)]

#[cfg(target_os = "none")]
pub mod params;
mod settings;

pub use settings::*;
