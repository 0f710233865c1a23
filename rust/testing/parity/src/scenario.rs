// SPDX-License-Identifier: GPL-2.0

//! A scenario, and the rules that make one possible.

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
    /// A logical volume that already has a snapshot when it is exported.
    Origin,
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

/// Which of the target's two kinds of PI switch are on at the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switches {
    Both,
    SubsystemOnly,
    Neither,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Multipath {
    /// The NVMe core's own, with its default I/O policy.
    Native,
    /// The NVMe core's own, with the I/O policy `round-robin`.
    RoundRobin,
    /// dm-multipath, which by default maps whole requests.
    Dm,
    /// dm-multipath with `queue_mode bio`.
    DmBio,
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
    pub switches: Switches,
    pub first_path: Path,
    pub second_path: Option<Path>,
    pub multipath: Multipath,
    pub layer: Layer,
    pub top: Top,
    pub events: Vec<Event>,
}

/// What the events so far have made of a scenario.
pub(crate) struct Progress {
    /// The paths that are connected.
    paths: [Option<Path>; 2],
    has_had_second_path: bool,
    has_target_snapshot: bool,
    has_grown: bool,
}

impl Progress {
    pub(crate) fn rdma_paths(&self) -> impl Iterator<Item = usize> + '_ {
        (0..2).filter(|&number| matches!(self.paths[number], Some(Path::Rdma { .. })))
    }

    pub(crate) fn follow(&mut self, event: Event) {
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
    pub(crate) fn start(&self) -> Progress {
        Progress {
            paths: [Some(self.first_path), self.second_path],
            has_had_second_path: self.second_path.is_some(),
            has_target_snapshot: self.volume == Volume::Origin,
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
        let has_lvm = matches!(self.volume, Volume::Lvm | Volume::Origin);
        // A write to a zone fails if it is sent again, so nothing may interrupt those.
        let may_interrupt = !self.is_zoned();
        match event {
            Event::Snapshot(End::Host) => self.layer == Layer::Lvm,
            Event::Snapshot(End::Target) => has_lvm || self.volume == Volume::Thin,
            Event::Grow { .. } if progress.has_grown => false,
            Event::Grow { .. } if has_lvm => !progress.has_target_snapshot,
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
                // The default policy picks either of two paths, so it would be luck whether the
                // witness meets damage that is on only one.
                let is_luck = self.multipath == Multipath::Native
                    && !on_every_path
                    && has_path(0)
                    && has_path(1);
                (direction == Direction::Read || may_interrupt)
                    && !is_luck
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
        let joined = self.events.iter().filter_map(|event| match *event {
            Event::Join(path) => Some(path),
            _ => None,
        });
        let paths = Vec::from_iter(joined.chain([self.first_path]).chain(self.second_path));
        // dm-multipath issues requests under RCU, and nvme-tcp may sleep as it sends one. Linux
        // then warns now and then, whichever RDMA driver is loaded.
        let sleeps_under_rcu = self.multipath == Multipath::Dm && paths.contains(&Path::Tcp);
        let mut progress = self.start();
        (is_bare || !self.is_zoned())
            && (self.drivers.contains(&Driver::Ours) || changes_driver)
            && paths.iter().any(|&path| path != Path::Tcp)
            && !sleeps_under_rcu
            && self.events.iter().all(|&event| {
                let is_allowed = self.allows(event, &progress);
                progress.follow(event);
                is_allowed
            })
    }
}
