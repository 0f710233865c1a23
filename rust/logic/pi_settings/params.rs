// SPDX-License-Identifier: GPL-2.0

//! The storage of the parameters that the host and the target share.

use crate::settings::*;
use kernel::{
    fmt::{
        self,
        Write, //
    },
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed, //
    }, //
};
use kernel_ext::param::{
    Complain,
    Param,
    Uint, //
};

/// A parameter whose value is one of a few words.
pub struct Choice<T> {
    default: T,
    /// An index into [`Word::WORDS`], which is out of range until the parameter is set.
    index: Atomic<usize>,
}

impl<T: Word> Choice<T> {
    /// Makes a parameter whose value is `default` until it is set.
    pub const fn new(default: T) -> Self {
        Self {
            default,
            index: Atomic::new(usize::MAX),
        }
    }

    /// The current value.
    pub fn get(&self) -> T {
        let entry = T::WORDS.get(self.index.load(Relaxed));
        entry.map_or(self.default, |entry| entry.0)
    }
}

impl<T: Word + Sync> Param for Choice<T> {
    fn set(&self, text: &CStr, complain: Complain<'_>) -> Result {
        let value = T::parse(text.to_bytes());
        let Some(index) = T::WORDS.iter().position(|entry| Some(entry.0) == value) else {
            complain(fmt!("must be {}", T::CHOICES));
            return Err(EINVAL);
        };
        self.index.store(index, Relaxed);
        Ok(())
    }

    fn show(&self, out: &mut dyn Write) -> fmt::Result {
        out.write_str(self.get().name())
    }
}

/// One module's values of the shared parameters. [`crate::shared_params`] declares a static of this
/// type, and registers its fields as parameters.
pub struct Shared {
    /// See [`PI_ENGINE`].
    pub pi_engine: Choice<EngineChoice>,
    /// See [`MR_POOLS`].
    pub mr_pools: Choice<Pools>,
    /// See [`MR_RESERVE`].
    pub mr_reserve: Uint,
    /// See [`MR_IDLE_MS`].
    pub mr_idle_ms: Uint,
}

impl Shared {
    /// Returns the parameters, each at its default.
    pub const fn defaults() -> Self {
        Self {
            pi_engine: Choice::new(PI_ENGINE.default),
            mr_pools: Choice::new(MR_POOLS.default),
            mr_reserve: Uint::new(MR_RESERVE.default, MR_RESERVE_RANGE),
            mr_idle_ms: Uint::new(MR_IDLE_MS.default, 0..=u32::MAX),
        }
    }
}

/// Declares the static `$name`, a [`Shared`], whose fields are parameters of the calling module.
#[macro_export]
macro_rules! shared_params {
    ($name:ident) => {
        pub(crate) static $name: $crate::params::Shared = $crate::params::Shared::defaults();
        ::kernel_ext::module_param!(
            $name.pi_engine,
            $crate::PI_ENGINE.name,
            "string",
            0o644,
            "What handles PI: offload, software, or auto or any for whichever the device allows \
             (default: auto)"
        );
        ::kernel_ext::module_param!(
            $name.mr_pools,
            $crate::MR_POOLS.name,
            "string",
            0o644,
            "When MRs are made: on_demand, or eager for all at connect (default: on_demand)"
        );
        ::kernel_ext::module_param!(
            $name.mr_reserve,
            $crate::MR_RESERVE.name,
            "uint",
            0o644,
            "MRs that each queue holds at all times, per pool in use (default: 1)"
        );
        ::kernel_ext::module_param!(
            $name.mr_idle_ms,
            $crate::MR_IDLE_MS.name,
            "uint",
            0o644,
            "Give back MRs above the reserve after this long unused (default: 0, never)"
        );
    };
}
