// SPDX-License-Identifier: GPL-2.0

//! The MRs that a Linux target makes while a host connects.

use super::{Group, ADMIN_DEPTH, OFFLOAD_DEPTH};
use clap::ValueEnum;
use pi_settings::MR_RESERVE;
use serde::Serialize;
use tools::output::word;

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
    /// The numbers of plain and of integrity MRs that the target makes for one controller of
    /// `group`, whose queues are `depth` deep.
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
        let depth = depth.min(if has_pi { OFFLOAD_DEPTH } else { depth });
        // The stock target has this many transfer contexts for each slot, each with its own MRs.
        let contexts = match self.device {
            Device::Mlx5 | Device::Iwarp => 1,
            Device::Mlx5NoSglRd => 9,
            Device::Rxe => 8,
        };
        let pools = group.queues * depth * contexts;
        let integrity = if has_pi { pools } else { 0 };
        match is_iwarp || self.device == Device::Mlx5 {
            // mlx5 and iWARP devices move data without PI through MRs too, even on the admin queue.
            true => (ADMIN_DEPTH + pools, integrity),
            false => (integrity, integrity),
        }
    }

    pub fn describe(&self) -> String {
        match self.driver {
            Driver::Stock => format!("the stock Linux target on {}", word(self.device)),
            Driver::Ours => format!("our target on {}", word(self.device)),
        }
    }

    pub fn assumption(&self) -> &'static str {
        match (self.driver, self.pi_on_every_port) {
            (Driver::Ours, _) => "The target has its default parameters.",
            (_, true) => "The target has PI on for every port.",
            (_, false) => "The target has PI on only where a namespace has PI; see --target-pi.",
        }
    }
}
