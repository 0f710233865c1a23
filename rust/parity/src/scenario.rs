// SPDX-License-Identifier: GPL-2.0

//! A scenario, the rules that make one possible, and the script that runs it.

use std::fmt::{self, Debug, Display};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Host,
    Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Ours,
    Stock,
}

/// What all of the target's drives are. A `pi_type` of 0 means no PI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drive {
    Nvme {
        block_size: usize,
        metadata: usize,
        pi_type: u8,
        has_crc64: bool,
        is_tuple_first: bool,
    },
    Scsi {
        block_size: usize,
        pi_type: u8,
        has_dix: bool,
        is_zoned: bool,
    },
}

/// What the target makes of its drives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Volume {
    None,
    File,
    Lvm,
    Thin,
    Md1,
    Md5,
    Md10,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    Tcp,
    Rdma {
        host_offloads: bool,
        target_offloads: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Multipath {
    Native,
    Dm,
}

/// What the host stacks on its disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    None,
    Lvm,
    Md,
    Crypt,
}

/// What the load runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Top {
    Raw,
    Xfs,
    Ext4,
}

/// Which copies of a block are damaged, where the block is mirrored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copies {
    One,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// Something that happens under the load. Each `usize` but a distance is the number of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Snapshot(End),
    Grow {
        onto_plain_drive: bool,
    },
    Trim,
    /// The second path is connected.
    Join(Path),
    Leave(usize),
    Withdraw {
        path: usize,
        toggles_pi: bool,
    },
    Cut(usize),
    Reset(usize),
    ChangeDriver(End),
    Rot(Copies),
    Misplace {
        copies: Copies,
        distance: isize,
    },
    DamageWire {
        direction: Direction,
        on_every_path: bool,
    },
}

impl Event {
    /// Whether the event damages data, and asks what the host then gets.
    pub fn is_damage(self) -> bool {
        matches!(
            self,
            Self::Rot(_) | Self::Misplace { .. } | Self::DamageWire { .. }
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scenario {
    /// The drivers that the host and the target start with, in the run that has ours.
    pub drivers: [Driver; 2],
    pub drive: Drive,
    pub volume: Volume,
    /// Whether the target's subsystem and its RDMA ports have their PI switches on.
    pub offers_pi: bool,
    pub first_path: Path,
    pub second_path: Option<Path>,
    pub multipath: Multipath,
    pub layer: Layer,
    pub top: Top,
    pub events: Vec<Event>,
}

/// What the events so far have made of a scenario.
struct Progress {
    /// The paths that are connected.
    paths: [Option<Path>; 2],
    has_had_second_path: bool,
    has_target_snapshot: bool,
    has_grown: bool,
}

impl Progress {
    fn rdma_paths(&self) -> impl Iterator<Item = usize> + '_ {
        (0..2).filter(|&number| matches!(self.paths[number], Some(Path::Rdma { .. })))
    }

    fn follow(&mut self, event: Event) {
        match event {
            Event::Snapshot(End::Target) => self.has_target_snapshot ^= true,
            Event::Grow { .. } => self.has_grown = true,
            Event::Join(path) => (self.paths[1], self.has_had_second_path) = (Some(path), true),
            Event::Leave(number) => self.paths[number] = None,
            _ => {}
        }
    }
}

impl Scenario {
    fn start(&self) -> Progress {
        Progress {
            paths: [Some(self.first_path), self.second_path],
            has_had_second_path: self.second_path.is_some(),
            has_target_snapshot: false,
            has_grown: false,
        }
    }

    fn is_zoned(&self) -> bool {
        matches!(self.drive, Drive::Scsi { is_zoned: true, .. })
    }

    /// Whether a drive notices that one copy of a block has that damage. If not, it is luck whether
    /// a mirror reads the good copy, and a comparison would say nothing.
    fn can_damage(&self, copies: Copies, needs_ref_tags: bool) -> bool {
        let Drive::Nvme { pi_type, .. } = self.drive else {
            return false;
        };
        let is_mirrored = matches!(self.volume, Volume::Md1 | Volume::Md5 | Volume::Md10)
            || self.layer == Layer::Md;
        let is_noticed = pi_type != 0 && !(needs_ref_tags && pi_type == 3);
        copies == Copies::All || is_mirrored && is_noticed
    }

    fn allows(&self, event: Event, progress: &Progress) -> bool {
        let has_path = |number: usize| progress.paths[number].is_some();
        // A write to a zone fails if it is sent again, so nothing may interrupt those.
        let may_interrupt = !self.is_zoned();
        match event {
            Event::Snapshot(End::Host) => self.layer == Layer::Lvm,
            Event::Snapshot(End::Target) => matches!(self.volume, Volume::Lvm | Volume::Thin),
            Event::Grow { .. } if progress.has_grown => false,
            Event::Grow { .. } if self.volume == Volume::Lvm => !progress.has_target_snapshot,
            Event::Grow { onto_plain_drive } => {
                !onto_plain_drive && ![Volume::None, Volume::Md10].contains(&self.volume)
            }
            Event::Trim => may_interrupt,
            Event::Join(_) => !progress.has_had_second_path,
            Event::Leave(_) => has_path(0) && has_path(1) && may_interrupt,
            Event::Withdraw {
                path,
                toggles_pi: true,
            } => may_interrupt && progress.rdma_paths().any(|number| number == path),
            Event::Withdraw { path, .. } | Event::Cut(path) | Event::Reset(path) => {
                has_path(path) && may_interrupt
            }
            Event::ChangeDriver(end) => end == End::Host || may_interrupt,
            Event::Rot(copies) => self.can_damage(copies, false),
            Event::Misplace { copies, .. } => self.can_damage(copies, true),
            Event::DamageWire {
                direction,
                on_every_path,
            } => {
                (direction == Direction::Read || may_interrupt)
                    && progress.rdma_paths().count() > usize::from(on_every_path)
            }
        }
    }

    /// Whether the lab can run the scenario, and our drivers have a part in it.
    pub fn is_possible(&self) -> bool {
        let is_bare = (self.volume, self.multipath, self.layer, self.top)
            == (Volume::None, Multipath::Native, Layer::None, Top::Raw);
        let changes_driver = self
            .events
            .iter()
            .any(|event| matches!(event, Event::ChangeDriver(_)));
        let joins_rdma = self
            .events
            .iter()
            .any(|event| matches!(event, Event::Join(Path::Rdma { .. })));
        let mut progress = self.start();
        (is_bare || !self.is_zoned())
            && (self.drivers.contains(&Driver::Ours) || changes_driver)
            && (progress.rdma_paths().count() > 0 || joins_rdma)
            && self.events.iter().all(|&event| {
                let is_allowed = self.allows(event, &progress);
                progress.follow(event);
                is_allowed
            })
    }

    fn drive_count(&self) -> usize {
        match self.volume {
            Volume::None | Volume::File => 1,
            Volume::Lvm
                if !self.events.contains(&Event::Grow {
                    onto_plain_drive: false,
                }) =>
            {
                1
            }
            Volume::Lvm | Volume::Thin | Volume::Md1 => 2,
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
        writeln!(f, "drivers {host} {target} {}", word(self.multipath))?;
        writeln!(f, "drives {} {}", self.drive_count(), self.drive)?;
        writeln!(
            f,
            "stack_on_target {} {}",
            word(self.volume),
            either(self.offers_pi, ["pi", "no-pi"])
        )?;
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
