// SPDX-License-Identifier: GPL-2.0

//! Chooses the bios that take a command's blocks to the backing, or fetch them from it.
//!
//! A drive gets one bio, with the tuples. dm and md mishandle a bio that has tuples:
//!
//! - A suspended dm device holds the bio, and crashes if its next table has no integrity profile.
//! - The legs of a mirror share the buffer of tuples, and each renumbers the buffer in place.
//! - The block layer does not check tuples that it did not make, so a mirror mends nothing.
//!
//! So dm and md get a bio without tuples, and the block layer makes and checks its own for each
//! drive. Where the command needs more than that, `REQ_RAHEAD` makes a bio harmless: a suspended dm
//! device refuses a bio with that flag, and a mirror does not act on its error.
//!
//! The caller submits [`BioPlan::first_bio`] without waiting, and gives its outcome to
//! [`BioPlan::result_after_first_bio`]. If that returns no result, a worker calls
//! [`BioPlan::finish`], which submits further bios through a [`Backend`] and waits for each.

use crate::offer::Device;
use pi_engine::{
    status,
    Condition, //
};

/// How many times a read that may meet stock tags pauses for a suspended volume. After that it
/// waits for the volume in a [`BioKind::DataOnly`] bio, as other commands do from the start.
const MAX_PAUSES: u16 = 250;
/// The milliseconds of each pause.
pub const PAUSE_MS: i64 = 20;
/// How many times a refused bio is tried again after waiting in a [`BioKind::DataOnly`] bio. There
/// must be a limit, because a device that has failed refuses the bio for ever.
const MAX_WAITS: u8 = 4;

const EIO: i32 = -5;
const ENOMEM: i32 = -12;
const ENOSPC: i32 = -28;
const ENODATA: i32 = -61;
const EOPNOTSUPP: i32 = -95;
const EREMOTEIO: i32 = -121;
/// The error of a bio whose tuples failed a check.
pub const EILSEQ: i32 = -84;

/// A kind of bio for the blocks of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BioKind {
    /// The bio has tuples, as the stock target's has.
    WithTuples,
    /// The bio has no tuples, so the block layer makes and checks its own. A mirror acts on the
    /// bio's error, and a suspended volume holds the bio until it is resumed.
    DataOnly,
    /// The bio has no tuples, and has `REQ_RAHEAD`.
    DataOnlyReadahead,
    /// The bio has tuples and `REQ_RAHEAD`. It is submitted under the queue's `limits_lock`, so
    /// that the device's profile cannot change meanwhile.
    WithTuplesReadahead,
    /// The bio is a read like [`BioKind::DataOnlyReadahead`], but of only this many of the
    /// command's first blocks. [`find_refused_block`] uses it.
    Prefix(u32),
}

impl BioKind {
    /// What a bio of this kind has moved, once it has succeeded.
    pub fn carries(self) -> Carried {
        match self {
            Self::WithTuples | Self::WithTuplesReadahead => Carried::Tuples,
            Self::DataOnly | Self::DataOnlyReadahead | Self::Prefix(_) => Carried::DataAlone,
        }
    }

    /// Whether a bio of this kind has `REQ_RAHEAD`.
    pub fn is_readahead(self) -> bool {
        matches!(
            self,
            Self::DataOnlyReadahead | Self::WithTuplesReadahead | Self::Prefix(_)
        )
    }
}

/// What has gone between the command's memory and the backing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carried {
    /// The data and the metadata have both been moved.
    Tuples,
    /// Only the data has been moved.
    DataAlone,
}

/// Why a bio did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The bio failed with `EIO`, and may have done so while it was being submitted. That is how a
    /// suspended volume refuses a bio with `REQ_RAHEAD`.
    Refused,
    /// The bio was to have tuples, and the device has no profile for them.
    NoProfile,
    /// The bio failed with this negative error number.
    Error(i32),
}

impl Failure {
    /// The NVMe status, and the offset of the command's field that the error log is to blame: 0 for
    /// the opcode, 4 for the NSID, 40 for the first block and 48 for the length.
    ///
    /// Both follow the core's `blk_to_nvme_status()`, except that it has no case for a check that
    /// failed (`EILSEQ`), nor for a lack of memory that a retry may get past (`ENOMEM`).
    pub fn status(self) -> (u16, u16) {
        let (code, location) = match self {
            Self::Error(ENOSPC) => (status::CAPACITY_EXCEEDED, 48),
            Self::Error(EREMOTEIO) => (status::OUT_OF_RANGE, 40),
            Self::Error(EOPNOTSUPP) => (status::INVALID_OPCODE, 0),
            Self::Error(ENODATA) => return (status::ACCESS_DENIED, 4),
            Self::Error(ENOMEM) => return (status::INTERNAL, 0),
            Self::Error(EILSEQ) => (status::of(t10pi::Field::Guard), 40),
            _ => (status::INTERNAL, 0),
        };
        (code | status::DO_NOT_RETRY, location)
    }

    /// Classifies a bio's `error`. `may_be_early` says that the bio may have failed while it was
    /// being submitted, so that `EIO` counts as [`Failure::Refused`].
    pub fn new(error: i32, may_be_early: bool) -> Self {
        match error == EIO && may_be_early {
            true => Self::Refused,
            false => Self::Error(error),
        }
    }
}

/// The result of one bio.
pub type Outcome = Result<(), Failure>;

/// The backing of one command, for a caller that can sleep.
pub trait Backend {
    /// Submits a bio of that `kind`, and waits for it to end.
    fn run(&mut self, kind: BioKind) -> Outcome;

    /// Checks the blocks that a bio with tuples has just read.
    fn condition(&mut self) -> Condition;

    /// Sleeps for [`PAUSE_MS`].
    fn pause(&mut self);
}

/// What a command needs of the stored tuples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// The tuples that the block layer makes and checks will do.
    Data,
    /// The command is a read whose tuples a program on the host may see. The stored tuples are
    /// preferred, but new ones are better than an error.
    Tuples,
    /// The command writes or checks tags that the block layer would not make.
    Tags,
    /// The command is a read that checks nothing, and is to get whatever is stored.
    Raw,
}

/// The facts from which the bios of one command follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BioPlan {
    /// Whether the command is a write.
    pub is_write: bool,
    /// The kind of device that takes the bios.
    pub device: Device,
    /// What the command needs of the stored tuples.
    pub need: Need,
    /// Whether the command's memory has room for the drive's metadata.
    pub can_carry_tuples: bool,
    /// Whether the command is a read whose blocks may have *stock tags*: the wrong reference tags
    /// that the stock drivers store. The block layer fails a [`BioKind::DataOnly`] read on every
    /// copy of such a block, and md may then give up a leg.
    pub may_have_stock_tags: bool,
}

impl BioPlan {
    /// Whether a read without tuples is first tried with `REQ_RAHEAD`, so that a mirror does not
    /// act on its failure. Otherwise md would record a block that fails on every leg as bad, and
    /// its tuples could then not be read to find out what is wrong.
    fn tries_readahead_first(&self) -> bool {
        !self.is_write && (self.may_have_stock_tags || self.can_carry_tuples)
    }

    /// The kind of bio that can safely take tuples to the device.
    fn kind_with_tuples(&self) -> BioKind {
        if self.device == Device::Volume {
            BioKind::WithTuplesReadahead
        } else {
            BioKind::WithTuples
        }
    }

    /// The kind of the command's first bio. Nearly every command needs no other.
    #[inline]
    pub fn first_bio(&self) -> BioKind {
        match (self.device.is_stacked(), self.can_carry_tuples, self.need) {
            (false, true, _) => BioKind::WithTuples,
            (false, false, _) => BioKind::DataOnly,
            (true, false, _) | (true, _, Need::Data) if self.tries_readahead_first() => {
                BioKind::DataOnlyReadahead
            }
            (true, false, _) | (true, _, Need::Data) => BioKind::DataOnly,
            // A mirror under the volume would take no notice if a leg missed a write with
            // `REQ_RAHEAD`. So the data is written without that flag first, and the tuples follow.
            _ if self.is_write && self.device == Device::Volume => BioKind::DataOnly,
            _ => self.kind_with_tuples(),
        }
    }

    /// The result of the command, given the `outcome` of its first bio. Returns `None` if a worker
    /// must call [`BioPlan::finish`].
    #[inline]
    pub fn result_after_first_bio(&self, outcome: Outcome) -> Option<Result<Carried, Failure>> {
        let first = self.first_bio();
        let is_settled = match outcome {
            // Only a worker can wait for the reads of `find_refused_block`.
            Err(Failure::Error(EILSEQ)) if !self.is_write => false,
            _ if !self.device.is_stacked() => true,
            Ok(()) if self.is_write => {
                first == BioKind::WithTuples || self.need == Need::Data || !self.can_carry_tuples
            }
            Ok(()) => first.carries() == Carried::DataAlone || self.need == Need::Raw,
            Err(Failure::NoProfile) => false,
            Err(_) => self.is_write,
        };
        is_settled.then(|| outcome.map(|()| first.carries()))
    }

    /// Runs the bios that follow a first one with that `outcome`, and returns what the command has
    /// moved. It sleeps.
    pub fn finish(&self, outcome: Outcome, backend: &mut impl Backend) -> Result<Carried, Failure> {
        let mut runner = Runner {
            plan: self,
            backend,
            first: Some(outcome),
            pauses: 0,
        };
        match (self.is_write, self.need) {
            _ if !self.device.is_stacked() => runner.run(self.first_bio()),
            (true, _) => runner.write_tags(),
            (false, Need::Data) => runner.read_data(),
            (false, _) => runner.read_tuples(),
        }
    }
}

/// Finds the first of a read's `blocks` that the backing refuses for its tuple, by a binary search
/// with [`BioKind::Prefix`] reads. Returns the block's index, or `None` if the backing's answers do
/// not tell.
///
/// A drive that checks tuples itself does not say which was wrong. SAS drives always check, and in
/// Linux 6.12 the NVMe core has every drive do so.
pub fn find_refused_block(blocks: u32, backend: &mut impl Backend) -> Option<u32> {
    let mut is_refused = |count| match backend.run(BioKind::Prefix(count)) {
        Ok(()) => Some(false),
        Err(Failure::Error(EILSEQ)) => Some(true),
        Err(_) => None,
    };
    // The first `sound` blocks can be read, and the first `refused` cannot.
    let (mut sound, mut refused) = (0u32, blocks);
    is_refused(refused).filter(|&is_refused| is_refused)?;
    while refused.saturating_sub(sound) > 1 {
        let middle = sound.saturating_add(refused) / 2;
        match is_refused(middle)? {
            true => refused = middle,
            false => sound = middle,
        }
    }
    Some(sound)
}

/// The state of [`BioPlan::finish`]. It follows the plan from the start, although the first bio has
/// already ended.
struct Runner<'a, B> {
    plan: &'a BioPlan,
    backend: &'a mut B,
    /// The outcome of the first bio, which the first `run` returns in place of submitting one.
    first: Option<Outcome>,
    /// The calls of [`Backend::pause`] so far, up to [`MAX_PAUSES`].
    pauses: u16,
}

impl<B: Backend> Runner<'_, B> {
    /// Runs one bio, and returns what it has moved.
    fn run(&mut self, kind: BioKind) -> Result<Carried, Failure> {
        if kind.carries() == Carried::Tuples && !self.plan.can_carry_tuples {
            return Err(Failure::NoProfile);
        }
        let outcome = self.first.take().unwrap_or_else(|| self.backend.run(kind));
        outcome.map(|()| kind.carries())
    }

    /// Runs a bio that a volume refuses while it is suspended. After a refusal, waits for the
    /// volume to be resumed and tries again.
    fn run_when_resumed(&mut self, kind: BioKind) -> Result<Carried, Failure> {
        let mut waits = 0;
        loop {
            // No thread waited for the first bio, so any `EIO` of that bio counts as `Refused`. A
            // second try, made at once, tells whether the volume does refuse it.
            let is_first = self.first.is_some();
            match self.run(kind) {
                Err(Failure::Refused) if is_first && self.plan.device == Device::Volume => continue,
                Err(Failure::Refused)
                    if self.plan.device == Device::Volume && waits < MAX_WAITS => {}
                result => return result,
            }
            if self.plan.may_have_stock_tags && self.pauses < MAX_PAUSES {
                self.pauses = self.pauses.saturating_add(1);
                self.backend.pause();
            } else {
                waits = waits.saturating_add(1);
                // A suspended volume holds a bio without `REQ_RAHEAD` until it is resumed. Only
                // that wait is wanted, so the result is ignored.
                let _ = self.run(BioKind::DataOnly);
            }
        }
    }

    /// Runs a bio with tuples, waiting for a suspended volume if need be.
    fn with_tuples(&mut self) -> Result<Carried, Failure> {
        self.run_when_resumed(self.plan.kind_with_tuples())
    }

    /// Writes blocks whose tags the block layer would not make. A volume gets the data alone first,
    /// for the reason given in [`BioPlan::first_bio`]. Without a profile, the tags are lost.
    fn write_tags(&mut self) -> Result<Carried, Failure> {
        let is_volume = self.plan.device == Device::Volume;
        if is_volume {
            self.run(BioKind::DataOnly)?;
        }
        match self.with_tuples() {
            Err(Failure::NoProfile) if is_volume => Ok(Carried::DataAlone),
            Err(Failure::NoProfile) => self.run(BioKind::DataOnly),
            result => result,
        }
    }

    /// Reads without tuples. If the read with `REQ_RAHEAD` fails, reads the tuples too, to tell
    /// damage from stock tags before a mirror acts on the failure.
    fn read_data(&mut self) -> Result<Carried, Failure> {
        if !self.plan.tries_readahead_first() {
            return self.run(BioKind::DataOnly);
        }
        self.run_when_resumed(BioKind::DataOnlyReadahead)
            .or_else(|_| match self.with_tuples() {
                // Without a profile, nothing can tell damage from stock tags, so the read keeps
                // `REQ_RAHEAD`. That flag also turns off the drive's retries, so the first failure
                // may have been transient and a second try is worthwhile.
                Err(Failure::NoProfile) if self.plan.may_have_stock_tags => {
                    self.run_when_resumed(BioKind::DataOnlyReadahead)
                }
                Err(Failure::NoProfile) => self.run(BioKind::DataOnly),
                result => self.try_other_legs(result),
            })
    }

    /// Reads with the stored tuples, or without them if the device has no profile.
    fn read_tuples(&mut self) -> Result<Carried, Failure> {
        match self.with_tuples() {
            Err(Failure::NoProfile) => self.read_data(),
            Ok(carried) if self.plan.need == Need::Raw => Ok(carried),
            result => self.try_other_legs(result),
        }
    }

    /// Has a mirror try its other legs, if the `result` of a read with tuples is an error or
    /// damaged blocks. A [`BioKind::DataOnly`] read does that, because the block layer checks it.
    /// The tuples are then read again, if the command needs them or that read has failed.
    fn try_other_legs(&mut self, result: Result<Carried, Failure>) -> Result<Carried, Failure> {
        match result {
            Ok(_) if self.backend.condition() != Condition::Damaged => return result,
            // An array has tried its other legs already.
            Err(_) if self.plan.device == Device::Array => return result,
            _ => {}
        }
        let data_only = self.run(BioKind::DataOnly);
        if data_only.is_ok() && matches!(self.plan.need, Need::Data | Need::Tuples) {
            return data_only;
        }
        match self.with_tuples() {
            Err(Failure::NoProfile) => data_only,
            again => again,
        }
    }
}
