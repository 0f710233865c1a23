// SPDX-License-Identifier: GPL-2.0

//! Writes a [`Scenario`] as the script that `scripts/vm --pair` runs.

use crate::scenario::{Drive, Event, Layer, Multipath, Path, Progress, Scenario, Switches, Volume};
use std::fmt::{self, Debug, Display};

impl Scenario {
    fn drive_count(&self) -> usize {
        match self.volume {
            Volume::None | Volume::File | Volume::Thin => 1,
            Volume::Lvm | Volume::Origin
                if !self.events.contains(&Event::Grow {
                    onto_plain_drive: false,
                }) =>
            {
                1
            }
            Volume::Lvm | Volume::Origin | Volume::Md1 => 2,
            Volume::Md5 | Volume::Md10 => 3,
        }
    }
}

/// The word that the steps of `scripts/pair.d/steps.sh` have for a variant.
fn word(variant: impl Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn either(is_first: bool, [first, second]: [&'static str; 2]) -> &'static str {
    if is_first {
        first
    } else {
        second
    }
}

impl Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let adapter = |offloads| either(offloads, ["offload", "plain"]);
        match *self {
            Self::Tcp => write!(f, "tcp"),
            Self::Rdma {
                host_offloads,
                target_offloads,
            } => write!(
                f,
                "rdma {} {}",
                adapter(host_offloads),
                adapter(target_offloads)
            ),
        }
    }
}

impl Display for Drive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Nvme {
                block_size,
                metadata,
                pi_type,
                has_crc64,
                is_tuple_first,
            } => {
                let (guard, place) = (
                    either(has_crc64, ["crc64", "crc16"]),
                    either(is_tuple_first, ["first", "last"]),
                );
                write!(f, "nvme {block_size}+{metadata} {pi_type} {guard} {place}")
            }
            Self::Scsi {
                block_size,
                pi_type,
                has_dix,
                is_zoned,
            } => {
                let (kind, dix) = (
                    either(is_zoned, ["zoned", "scsi"]),
                    either(has_dix, ["dix", "no-dix"]),
                );
                write!(f, "{kind} {block_size} {pi_type} {dix}")
            }
        }
    }
}

fn step_for(event: Event, progress: &Progress) -> String {
    match event {
        Event::Snapshot(end) => format!("snapshot {}", word(end)),
        Event::Grow { onto_plain_drive } => {
            format!("grow {}", either(onto_plain_drive, ["plain", "same"]))
        }
        Event::Trim => "trim".into(),
        Event::Join(path) => format!("path 1 {path}"),
        Event::Leave(path) => format!("leave {path}"),
        Event::Withdraw { path, toggles_pi } => {
            format!("withdraw {path}{}", either(toggles_pi, [" toggle-pi", ""]))
        }
        Event::Cut(path) => format!("cut {path}"),
        Event::Reset(path) => format!("reset {path}"),
        Event::ChangeDriver(end) => format!("change_driver {}", word(end)),
        Event::Rot(copies) => format!("rot {}", word(copies)),
        Event::Misplace { copies, distance } => format!("misplace {} {distance}", word(copies)),
        Event::DamageWire {
            direction,
            on_every_path,
        } => {
            let paths = progress.rdma_paths().take(1 + usize::from(on_every_path));
            paths.fold(format!("damage_wire {}", word(direction)), |step, path| {
                format!("{step} {path}")
            })
        }
    }
}

/// The script for `scripts/vm --pair`, with one step on each line.
impl Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [host, target] = self.drivers.map(word);
        let multipath = match self.multipath {
            Multipath::Native => "native",
            Multipath::RoundRobin => "round-robin",
            Multipath::Dm => "dm",
            Multipath::DmBio => "dm-bio",
        };
        let switches = match self.switches {
            Switches::Both => "pi",
            Switches::SubsystemOnly => "no-port-pi",
            Switches::Neither => "no-pi",
        };
        writeln!(f, "drivers {host} {target} {multipath}")?;
        writeln!(f, "drives {} {}", self.drive_count(), self.drive)?;
        writeln!(f, "stack_on_target {} {}", word(self.volume), switches)?;
        writeln!(f, "path 0 {}", self.first_path)?;
        self.second_path
            .map_or(Ok(()), |path| writeln!(f, "path 1 {path}"))?;
        let needs_plain_text =
            self.layer == Layer::Crypt && self.events.iter().any(|event| event.is_damage());
        writeln!(
            f,
            "stack_on_host {}{} {}",
            either(needs_plain_text, ["null-", ""]),
            word(self.layer),
            word(self.top)
        )?;
        let mut progress = self.start();
        for &event in &self.events {
            writeln!(f, "{}", step_for(event, &progress))?;
            progress.follow(event);
        }
        writeln!(f, "finish")
    }
}
