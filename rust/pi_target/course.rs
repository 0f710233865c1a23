// SPDX-License-Identifier: GPL-2.0

//! Chooses the bios that take a command's blocks to the backing, or fetch them from it.
//!
//! A drive gets one bio, with the tuples. dm and md mishandle such a bio:
//!
//! - A suspended dm device holds the bio, and crashes if its next table has no integrity profile.
//! - The legs of a mirror share the buffer of tuples, and each renumbers the buffer in place.
//! - The block layer does not check tuples that it did not make, so a mirror mends nothing.
//!
//! So they get a bio without tuples, and the block layer makes and checks its own for each drive.
//! Where that will not do, `REQ_RAHEAD` makes a bio harmless: a suspended dm device refuses such a
//! bio, and a mirror does not act on its error.

use crate::offer::Device;
use pi_engine::{
    status,
    Condition, //
};

/// How often a course pauses for a suspended volume, before it waits in [`Pass::Bare`] instead.
const MAX_PAUSES: u16 = 250;
/// The milliseconds of each pause.
pub const PAUSE_MS: i64 = 20;
/// How often a pass is tried after such a wait. A device that has failed refuses it for ever.
const MAX_WAITS: u8 = 4;

const EIO: i32 = -5;
const ENOMEM: i32 = -12;
const ENOSPC: i32 = -28;
const ENODATA: i32 = -61;
const EOPNOTSUPP: i32 = -95;
const EREMOTEIO: i32 = -121;
/// The error of a bio whose tuples failed a check.
pub const EILSEQ: i32 = -84;

/// One bio for all blocks of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// It has tuples, as the stock target's has.
    Direct,
    /// It has none.
    Bare,
    /// It has none, and has `REQ_RAHEAD`.
    Peek,
    /// It has tuples and `REQ_RAHEAD`, and is submitted while the device's profile cannot change.
    Guarded,
}

impl Pass {
    /// What a pass of this kind has moved, once it has succeeded.
    pub fn carries(self) -> Carried {
        match self {
            Self::Direct | Self::Guarded => Carried::Tuples,
            Self::Bare | Self::Peek => Carried::DataAlone,
        }
    }

    /// Whether it has `REQ_RAHEAD`.
    pub fn is_readahead(self) -> bool {
        matches!(self, Self::Peek | Self::Guarded)
    }
}

/// What has gone between the command's memory and the backing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carried {
    /// The blocks and their metadata have.
    Tuples,
    /// Only the data has.
    DataAlone,
}

/// Why a pass did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It failed with `EIO` as early as a suspended volume would make it.
    Refused,
    /// It was to have tuples, and the device has no profile for them.
    NoProfile,
    /// It failed with this error number.
    Error(i32),
}

impl Failure {
    /// The NVMe status, and the offset of the command's field that the error log is to blame. They
    /// are those of the core's `blk_to_nvme_status()`, which has no word for a check that failed,
    /// nor for a lack of memory that a retry may get past.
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

    /// The failure of a bio with that error, which `may_be_early` enough for a refusal.
    pub fn new(error: i32, may_be_early: bool) -> Self {
        match error == EIO && may_be_early {
            true => Self::Refused,
            false => Self::Error(error),
        }
    }
}

/// The result of a pass.
pub type Outcome = Result<(), Failure>;

/// The backing, for a caller that can sleep.
pub trait Backend {
    /// Submits a pass, and waits for it.
    fn run(&mut self, pass: Pass) -> Outcome;

    /// Checks the blocks that a pass with tuples has just read.
    fn condition(&mut self) -> Condition;

    /// Sleeps for [`PAUSE_MS`].
    fn pause(&mut self);
}

/// What a command needs of the stored tuples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// The block layer's will do.
    Data,
    /// It is a read whose tuples a program may see, although new ones are better than an error.
    Tuples,
    /// It writes or checks tags that the block layer would not make.
    Tags,
    /// It is a read that checks nothing, and is to get whatever is stored.
    Raw,
}

/// The facts from which the passes of a command follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Course {
    /// Whether the command is a write.
    pub is_write: bool,
    /// What takes the bios.
    pub device: Device,
    /// What the command needs.
    pub need: Need,
    /// Whether the command's memory has room for the drive's metadata.
    pub can_carry: bool,
    /// Whether the blocks of a read may have the stock drivers' reference tags. [`Pass::Bare`]
    /// fails on every copy of those, and md may then give up a leg.
    pub is_wary: bool,
}

impl Course {
    /// Whether a read without tuples is first tried so that a mirror does not act on its failure.
    /// md marks a block that is bad on every leg, and the tuples could then no longer say what is
    /// wrong.
    fn peeks(&self) -> bool {
        !self.is_write && (self.is_wary || self.can_carry)
    }

    fn pass_with_tuples(&self) -> Pass {
        if self.device == Device::Volume {
            Pass::Guarded
        } else {
            Pass::Direct
        }
    }

    /// The pass that nearly every command needs, and no other.
    #[inline]
    pub fn first_pass(&self) -> Pass {
        match (self.device.is_stacked(), self.can_carry, self.need) {
            (false, true, _) => Pass::Direct,
            (false, false, _) => Pass::Bare,
            (true, false, _) | (true, _, Need::Data) if self.peeks() => Pass::Peek,
            (true, false, _) | (true, _, Need::Data) => Pass::Bare,
            // A mirror under the volume would take no notice if a leg missed the guarded write.
            _ if self.is_write && self.device == Device::Volume => Pass::Bare,
            _ => self.pass_with_tuples(),
        }
    }

    /// The result of the command, unless the `outcome` of its first pass calls for
    /// [`Course::finish`].
    #[inline]
    pub fn settle(&self, outcome: Outcome) -> Option<Result<Carried, Failure>> {
        let first = self.first_pass();
        let is_settled = match outcome {
            _ if !self.device.is_stacked() => true,
            Ok(()) if self.is_write => {
                first == Pass::Direct || self.need == Need::Data || !self.can_carry
            }
            Ok(()) => first.carries() == Carried::DataAlone || self.need == Need::Raw,
            Err(Failure::NoProfile) => false,
            Err(_) => self.is_write,
        };
        is_settled.then(|| outcome.map(|()| first.carries()))
    }

    /// Runs the passes that follow a first one with that `outcome`.
    pub fn finish(&self, outcome: Outcome, backend: &mut impl Backend) -> Result<Carried, Failure> {
        let mut runner = Runner {
            course: self,
            backend,
            first: Some(outcome),
            pauses: 0,
        };
        match (self.is_write, self.need) {
            (true, _) => runner.write_tags(),
            (false, Need::Data) => runner.read_data(),
            (false, _) => runner.read_tuples(),
        }
    }
}

/// Follows a course from its start, and is told the outcome of the first pass without running it.
struct Runner<'a, B> {
    course: &'a Course,
    backend: &'a mut B,
    first: Option<Outcome>,
    pauses: u16,
}

impl<B: Backend> Runner<'_, B> {
    fn run(&mut self, pass: Pass) -> Result<Carried, Failure> {
        if pass.carries() == Carried::Tuples && !self.course.can_carry {
            return Err(Failure::NoProfile);
        }
        let outcome = self.first.take().unwrap_or_else(|| self.backend.run(pass));
        outcome.map(|()| pass.carries())
    }

    /// Runs a pass that a volume refuses while it is suspended.
    fn insist(&mut self, pass: Pass) -> Result<Carried, Failure> {
        let mut waits = 0;
        loop {
            // Nobody has waited for the first pass, so nobody knows how early that failed.
            let is_first = self.first.is_some();
            match self.run(pass) {
                Err(Failure::Refused) if is_first && self.course.device == Device::Volume => {
                    continue
                }
                Err(Failure::Refused)
                    if self.course.device == Device::Volume && waits < MAX_WAITS => {}
                result => return result,
            }
            if self.course.is_wary && self.pauses < MAX_PAUSES {
                self.pauses = self.pauses.saturating_add(1);
                self.backend.pause();
            } else {
                waits = waits.saturating_add(1);
                // The volume holds this pass until it is resumed, which is all that is wanted of
                // it.
                let _ = self.run(Pass::Bare);
            }
        }
    }

    fn with_tuples(&mut self) -> Result<Carried, Failure> {
        self.insist(self.course.pass_with_tuples())
    }

    fn write_tags(&mut self) -> Result<Carried, Failure> {
        let is_volume = self.course.device == Device::Volume;
        if is_volume {
            self.run(Pass::Bare)?;
        }
        match self.with_tuples() {
            Err(Failure::NoProfile) if is_volume => Ok(Carried::DataAlone),
            Err(Failure::NoProfile) => self.run(Pass::Bare),
            result => result,
        }
    }

    fn read_data(&mut self) -> Result<Carried, Failure> {
        if !self.course.peeks() {
            return self.run(Pass::Bare);
        }
        self.insist(Pass::Peek)
            .or_else(|_| match self.with_tuples() {
                // Nothing can tell damage from stock tags now. `REQ_RAHEAD` also turns off the
                // drive's retries, so the first failure may have been a passing one.
                Err(Failure::NoProfile) if self.course.is_wary => self.insist(Pass::Peek),
                Err(Failure::NoProfile) => self.run(Pass::Bare),
                result => self.mend(result),
            })
    }

    fn read_tuples(&mut self) -> Result<Carried, Failure> {
        match self.with_tuples() {
            Err(Failure::NoProfile) => self.read_data(),
            Ok(carried) if self.course.need == Need::Raw => Ok(carried),
            result => self.mend(result),
        }
    }

    /// Has a mirror try its other legs, if the `result` of a read with tuples is no good.
    fn mend(&mut self, result: Result<Carried, Failure>) -> Result<Carried, Failure> {
        match result {
            Ok(_) if self.backend.condition() != Condition::Damaged => return result,
            // An array has tried its other legs already.
            Err(_) if self.course.device == Device::Array => return result,
            _ => {}
        }
        let bare = self.run(Pass::Bare);
        if bare.is_ok() && matches!(self.course.need, Need::Data | Need::Tuples) {
            return bare;
        }
        match self.with_tuples() {
            Err(Failure::NoProfile) => bare,
            again => again,
        }
    }
}
