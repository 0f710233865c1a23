// SPDX-License-Identifier: GPL-2.0

//! The names, defaults and values of the parameters of `nvme_rdma_pi` and `nvmet_rdma_pi`.
//!
//! Both modules and the command-line tool take the parameters from here, so that the three cannot
//! disagree. Outside the kernel the crate needs only `core`.
//!
//! # Files
//!
//! - `settings.rs`: each parameter's [`Setting`], and the enums of those whose value is a [`Word`].
//! - `params.rs`, in the kernel only: storage for such a word, and the macro `shared_params!`,
//!   which declares the parameters that both modules have.
//!
//! # Examples
//!
//! ```
//! use pi_settings::{EngineChoice, Word, PI_ENGINE};
//!
//! assert_eq!(PI_ENGINE.default, EngineChoice::Auto);
//! assert_eq!(EngineChoice::parse(b"Software\n"), Some(EngineChoice::Software));
//! ```

// Kbuild passes `no_std` itself, and a second `no_std` would cause a warning.
#![cfg_attr(not(target_os = "none"), no_std)]
#![forbid(unsafe_code)]

#[cfg(target_os = "none")]
pub mod params;
mod settings;

pub use settings::*;
