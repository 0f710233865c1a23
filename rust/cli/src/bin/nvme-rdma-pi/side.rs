// SPDX-License-Identifier: GPL-2.0

//! The two ends of the fabric. Each has a driver that we patch and a module of ours behind it.

use serde::Serialize;
use std::str::FromStr;
use tools::system;

/// The names of the modules at one end: [`HOST`] or [`TARGET`].
#[derive(PartialEq, Eq)]
pub struct Side {
    /// The driver's name in sysfs.
    pub driver: &'static str,
    /// The driver's name as people write it.
    pub name: &'static str,
    /// Our module, which has the parameters.
    pub module: &'static str,
    /// The NVMe module that any real driver of this side depends on, and a vendor's stub does not.
    pub core: &'static str,
    /// What the operator must do before the driver can be unloaded, as words for [`Side::reload`].
    release: &'static str,
}

pub const HOST: Side = Side {
    driver: "nvme_rdma",
    name: "nvme-rdma",
    module: "nvme_rdma_pi",
    core: "nvme_fabrics",
    release: "disconnect",
};

pub const TARGET: Side = Side {
    driver: "nvmet_rdma",
    name: "nvmet-rdma",
    module: "nvmet_rdma_pi",
    core: "nvmet",
    release: "take the subsystems off the ports",
};

/// Whose driver is loaded.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Driver {
    Ours,
    Other,
    NotLoaded,
}

impl Side {
    /// The side that a driver or a module of this name belongs to.
    pub fn of(name: &str) -> Option<&'static Self> {
        let mut sides = [&HOST, &TARGET].into_iter();
        sides.find(|side| [side.driver, side.module].contains(&name))
    }

    /// Tells the operator how to load the side's modules afresh.
    pub fn reload(&self) -> String {
        let Self { name, release, .. } = self;
        format!("{release}, and run 'modprobe -r {name} && modprobe {name}'; or reboot")
    }

    /// Whose driver is loaded. A driver is ours if it uses our module.
    pub fn loaded(&self) -> Driver {
        let module = system::module_dir(self.module);
        // Sysfs does not list a driver that is built in among a module's users.
        let uses_module = module.join("holders").join(self.driver).exists()
            || system::is_built_in(self.driver) && module.exists();
        match system::module_dir(self.driver).exists() {
            true if uses_module => Driver::Ours,
            true => Driver::Other,
            false => Driver::NotLoaded,
        }
    }

    /// The value of one of our module's parameters, if the driver that is loaded obeys it.
    pub fn in_force<T: FromStr>(&self, name: &str) -> Option<T> {
        system::read(system::parameter(self.module, name)).filter(|_| self.loaded() == Driver::Ours)
    }
}
