// SPDX-License-Identifier: GPL-2.0

//! The module's parameters.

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
use rdma::{
    module_param,
    param::{
        Bool,
        Param, //
    }, //
};

pub(crate) static PI_ENABLE: Switch = Switch {
    own: Bool::new(true),
    driver: Atomic::new(true),
};
module_param!(
    PI_ENABLE,
    "pi_enable",
    "bool",
    0o444,
    "Offload T10 protection information where the device can (default: Y)"
);

static MR_POOLS: PoolMode = PoolMode;
module_param!(
    MR_POOLS,
    "mr_pools",
    "string",
    0o644,
    "When MRs are made: eager (default: eager)"
);

/// `pi_enable`, which both this module and nvme-rdma take. It shows the value in force.
pub(crate) struct Switch {
    own: Bool,
    driver: Atomic<bool>,
}

impl Switch {
    pub(crate) fn get(&self) -> bool {
        self.own.get() && self.driver.load(Relaxed)
    }

    pub(crate) fn set_by_driver(&self, enable: bool) {
        self.driver.store(enable, Relaxed);
    }
}

impl Param for Switch {
    const BARE: Option<&'static CStr> = Bool::BARE;

    fn set(&self, text: &CStr) -> Result {
        self.own.set(text)
    }

    fn show(&self, out: &mut dyn Write) -> fmt::Result {
        Bool::show_value(self.get(), out)
    }
}

/// `mr_pools`.
struct PoolMode;

impl Param for PoolMode {
    fn set(&self, text: &CStr) -> Result {
        if text.to_bytes().trim_ascii() != b"eager" {
            pr_err!("mr_pools must be eager\n");
            return Err(EINVAL);
        }
        Ok(())
    }

    fn show(&self, out: &mut dyn Write) -> fmt::Result {
        out.write_str("eager")
    }
}
