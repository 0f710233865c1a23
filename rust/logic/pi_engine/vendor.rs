// SPDX-License-Identifier: GPL-2.0

//! What our host and our target tell each other, in bytes that the NVMe specification leaves to
//! vendors. `Documentation/formats.rst` has the layouts.
//!
//! The target puts [`WELCOME`] in Identify Controller. A host that finds that field answers with a
//! [`Greeting`], and from then on each Identify Namespace has a [`Notice`].

/// The start of each [`Field`]. No other target is likely to have these bytes at the same offset.
const MAGIC: [u8; 12] = *b"nvme-rdma-pi";
const VERSION: u8 = 1;

/// One message: the 12 letters of `MAGIC`, the version, a byte of flags, and two zeros.
pub type Field = [u8; 16];

const fn field_with(own_flags: u8) -> Field {
    let mut field = [0; 16];
    let [magic @ .., version, flags, _, _] = &mut field;
    (*magic, *version, *flags) = (MAGIC, VERSION, own_flags);
    field
}

/// Returns the flags of `field`, or `None` for another vendor's bytes or another version.
fn flags_of(field: Field) -> Option<u8> {
    let [magic @ .., version, flags, _, _] = field;
    (magic == MAGIC && version == VERSION).then_some(flags)
}

/// The field by which a controller of our target says that it takes a [`Greeting`].
pub const WELCOME: Field = field_with(0);
/// The offset of [`WELCOME`] in Identify Controller.
pub const WELCOME_OFFSET: usize = 3072;

/// Whether `field` is a [`WELCOME`] that this version understands.
pub fn is_welcome(field: Field) -> bool {
    flags_of(field).is_some()
}

/// What our host says of itself, in a Set Features command that has no data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Greeting {
    /// Whether the host's disks may have integrity profiles, so that programs see their tuples.
    pub gives_profiles: bool,
}

impl Greeting {
    /// The identifier of the feature.
    pub const FEATURE: u8 = 0xd7;

    /// Returns dwords 10 to 15 of the Set Features command. Dwords 11 to 14 are a [`Field`].
    pub fn to_dwords(self) -> [u32; 6] {
        let field = u128::from_le_bytes(field_with(self.gives_profiles.into()));
        let [a, b, c, d] = [0, 32, 64, 96].map(|shift| field.wrapping_shr(shift) as u32);
        [Self::FEATURE.into(), a, b, c, d, 0]
    }

    /// Reverses [`Greeting::to_dwords`]. Returns `None` if any other bit differs, which makes the
    /// command invalid.
    pub fn parse(dwords: [u32; 6]) -> Option<Self> {
        let all = [false, true].map(|gives_profiles| Self { gives_profiles });
        all.into_iter()
            .find(|greeting| greeting.to_dwords() == dwords)
    }
}

/// How far beyond the target a namespace's blocks are protected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The drive stores the host's tuples, or a conversion of them.
    Medium = 1,
    /// The host's tuples end at the target, whose block layer makes its own for each drive.
    Relayed = 2,
    /// No tuples are stored.
    Target = 3,
}

impl Reach {
    /// The reverse of `as u8`.
    pub fn from_bits(bits: u8) -> Option<Self> {
        [Self::Medium, Self::Relayed, Self::Target]
            .into_iter()
            .find(|&reach| reach as u8 == bits)
    }

    /// Returns the word for the reach in sysfs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Medium => "medium",
            Self::Relayed => "relayed",
            Self::Target => "target",
        }
    }
}

/// What our target says of a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Notice {
    /// Whether the stock target would offer PI for the namespace on this adapter too.
    pub stock_has_pi: bool,
    /// How far the namespace's blocks are protected, or `None` for a namespace that has no PI.
    pub reach: Option<Reach>,
}

impl Notice {
    /// The offset of the notice's [`Field`] in Identify Namespace.
    pub const OFFSET: usize = 384;

    /// Reads `field`. Returns `None` for another vendor's bytes, or for another version.
    pub fn parse(field: Field) -> Option<Self> {
        flags_of(field).map(|flags| Self {
            stock_has_pi: flags & 1 != 0,
            reach: Reach::from_bits((flags >> 1) & 3),
        })
    }

    /// The reverse of [`Notice::parse`].
    pub fn to_field(self) -> Field {
        field_with(u8::from(self.stock_has_pi) | (self.reach.map_or(0, |reach| reach as u8) << 1))
    }
}
