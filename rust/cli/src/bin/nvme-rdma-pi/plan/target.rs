// SPDX-License-Identifier: GPL-2.0

//! The MRs that a Linux target makes while a host connects.

use super::{Group, ADMIN_DEPTH, MAX_DEPTH};
use clap::ValueEnum;
use pi_settings::MR_RESERVE;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum Driver {
    Stock,
    Ours,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum Device {
    Mlx5,
    Mlx5NoSglRd,
    Rxe,
    Iwarp,
}

impl Device {
    /// The stock target's transfer contexts for each slot of a queue. Each gets its own MRs.
    fn contexts(self) -> u64 {
        match self {
            Self::Mlx5 | Self::Iwarp => 1,
            Self::Mlx5NoSglRd => 9,
            Self::Rxe => 8,
        }
    }
}

#[derive(Clone, Copy, Serialize, clap::Args)]
pub struct Target {
    /// The target's nvmet-rdma
    #[arg(long = "target", value_name = "DRIVER", default_value = "stock")]
    driver: Driver,
    /// The target's RDMA device
    #[arg(long = "target-device", value_name = "DEVICE", default_value = "mlx5")]
    device: Device,
    /// Assume that the target's port has PI on, even if no namespace has PI
    #[arg(long = "target-pi")]
    pi_on_every_port: bool,
}

impl Target {
    /// The plain and the integrity MRs that it makes for one controller with queues that deep.
    pub(super) fn mrs(&self, group: &Group, depth: u64) -> (u64, u64) {
        let is_iwarp = self.device == Device::Iwarp;
        if self.driver == Driver::Ours {
            // On iWARP even the Connect command needs an MR, so each queue gets its reserve.
            // With PI, the longest command needs two.
            let reserve = u64::from(MR_RESERVE.default);
            let least = 1 + u64::from(group.has_pi || self.pi_on_every_port);
            let reserves = reserve + group.queues * reserve.max(least);
            return (if is_iwarp { reserves } else { 0 }, 0);
        }
        let has_pi = (group.has_pi || self.pi_on_every_port) && !is_iwarp;
        let depth = if has_pi {
            depth.min(MAX_DEPTH.0)
        } else {
            depth
        };
        let pools = group.queues * depth * self.device.contexts();
        let integrity = if has_pi { pools } else { 0 };
        match is_iwarp || self.device == Device::Mlx5 {
            // These devices move plain data through MRs too, on the admin queue as well.
            true => (ADMIN_DEPTH + pools, integrity),
            false => (integrity, integrity),
        }
    }

    pub fn describe(&self) -> String {
        let driver = match self.driver {
            Driver::Stock => "the stock Linux target",
            Driver::Ours => "our target",
        };
        let device = self.device.to_possible_value();
        format!(
            "{driver} on {}",
            device.as_ref().map_or("", |value| value.get_name())
        )
    }

    pub fn assumption(&self) -> String {
        match (self.driver, self.pi_on_every_port) {
            (Driver::Ours, _) => "The target has its default parameters.",
            (_, true) => "The target has PI on for every port.",
            (_, false) => "The target has PI on only where a namespace has PI; see --target-pi.",
        }
        .to_owned()
    }
}
