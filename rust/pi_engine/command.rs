// SPDX-License-Identifier: GPL-2.0

//! What an NVMe command asks for, and how its blocks lie on the wire.

use crate::check::MARK;
use t10pi::{
    Checks,
    Escape,
    Field,
    Format,
    PiType,
    Scheme,
    Width, //
};

/// The statuses of the NVMe specification that the engine gives or acts on.
pub mod status {
    use super::Field;

    /// The controller does not know the command.
    pub const INVALID_OPCODE: u16 = 0x001;
    /// A field of the command is invalid.
    pub const INVALID_FIELD: u16 = 0x002;
    /// The length of the data does not fit the command.
    pub const BAD_LENGTH: u16 = 0x00f;
    /// An internal error.
    pub const INTERNAL: u16 = 0x006;
    /// The blocks reach past the end of the namespace.
    pub const OUT_OF_RANGE: u16 = 0x080;
    /// A thin namespace has no room for the blocks.
    pub const CAPACITY_EXCEEDED: u16 = 0x081;
    /// The blocks may not be accessed.
    pub const ACCESS_DENIED: u16 = 0x286;
    /// The PI fields of the command do not fit the format.
    pub const INVALID_PI: u16 = 0x181;
    /// The bits with which a target asks for a pause before a retry.
    pub const RETRY_DELAY: u16 = 0x1800;
    /// The flag that says not to retry.
    pub const DO_NOT_RETRY: u16 = 0x4000;

    const FAILED_CHECKS: [(Field, u16); 3] = [
        (Field::Guard, 0x282),
        (Field::AppTag, 0x283),
        (Field::RefTag, 0x284),
    ];

    /// Whether `status` is one with which a target refuses the form of a read or a write: an
    /// invalid field, a bad length or invalid PI settings.
    pub fn is_refusal(status: u16) -> bool {
        [INVALID_FIELD, BAD_LENGTH, INVALID_PI].contains(&code(status))
    }

    /// Whether `status` says that the command did not get through its path.
    pub fn is_of_path(status: u16) -> bool {
        code(status) >> 8 == 3
    }

    /// A status without its flags.
    pub fn code(status: u16) -> u16 {
        status & 0x7ff
    }

    /// The status of a command whose check of `field` failed.
    pub fn of(field: Field) -> u16 {
        let entry = FAILED_CHECKS.iter().find(|entry| entry.0 == field);
        entry.map_or(INTERNAL, |entry| entry.1)
    }

    /// The field whose check failed, if that is what `status` says.
    pub fn field(status: u16) -> Option<Field> {
        let entry = FAILED_CHECKS.iter().find(|entry| entry.1 == code(status));
        entry.map(|entry| entry.0)
    }
}

/// The numbers of the NVMe specification's admin commands that both ends use.
pub mod admin {
    /// The opcode of Set Features.
    pub const SET_FEATURES: u8 = 0x09;
    /// The bit of CTRATT which says that the controller has extended LBA formats.
    pub const ELBAS: u32 = 1 << 15;
    /// The bit of CTRATT which says that the largest transfer (MDTS) does not count metadata.
    pub const MDTS_EXCLUDES_METADATA: u32 = 1 << 16;
}

/// The fields that Read, Write, Compare and Zone Append share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// The number of blocks less one, as the command holds it.
    pub last_block: u16,
    /// The control field.
    pub control: u16,
    /// The first reference tag, with its upper bits from dword 3.
    pub ref_tag: u64,
    /// The application tag.
    pub app_tag: u16,
    /// The bits of the application tag to check.
    pub app_tag_mask: u16,
}

impl Command {
    /// The bit of `control` that asks the receiver to add the tuples and to remove them.
    pub const PRACT: u16 = 1 << 13;
    /// The bit that asks it to check the guards.
    pub const CHECK_GUARD: u16 = 1 << 12;
    /// The bit that asks it to check the application tags.
    pub const CHECK_APP_TAG: u16 = 1 << 11;
    /// The bit that asks it to check the reference tags.
    pub const CHECK_REF_TAG: u16 = 1 << 10;
    /// Those four bits.
    pub const PRINFO: u16 = 0xf << 10;

    /// The bit that asks for a check of that field.
    pub fn check_bit(field: Field) -> u16 {
        match field {
            Field::Guard => Self::CHECK_GUARD,
            Field::RefTag => Self::CHECK_REF_TAG,
            Field::AppTag => Self::CHECK_APP_TAG,
        }
    }

    /// Whether [`Command::PRACT`] is set.
    #[inline]
    pub fn has_pract(&self) -> bool {
        self.control & Self::PRACT != 0
    }

    /// Whether it is a write whose application tags are our host's [`MARK`], and no program's.
    #[inline]
    pub fn is_marked(&self) -> bool {
        self.app_tag == MARK && self.control & (Self::PRACT | Self::CHECK_APP_TAG) == 0
    }

    /// Whether it asks for a check of reference tags in a format whose tags mean nothing. The
    /// specification calls such a command invalid.
    #[inline]
    pub fn checks_type3_tags(&self, format: Format) -> bool {
        format.is_type3() && self.control & Self::CHECK_REF_TAG != 0
    }

    /// Its blocks in that format, each with its metadata on the wire.
    #[inline]
    pub fn layout(&self, format: Format) -> Layout {
        let is_set = |bit| format.has_pi() && self.control & bit != 0;
        let is_type3 = format.is_type3();
        let checks = Checks {
            guard: is_set(Self::CHECK_GUARD),
            ref_tag: is_set(Self::CHECK_REF_TAG) && !is_type3,
            app_tag_mask: if is_set(Self::CHECK_APP_TAG) {
                self.app_tag_mask
            } else {
                0
            },
        };
        Layout {
            blocks: usize::from(self.last_block).saturating_add(1),
            wire: format,
            scheme: Scheme {
                width: format.pi.map_or(Width::Guard16, |pi| pi.width),
                app_tag: self.app_tag,
                ref_tag: self.ref_tag,
                ref_increment: !is_type3,
                escape: if is_type3 {
                    Escape::BothTags
                } else {
                    Escape::AppTag
                },
                checks,
            },
            accepts_stock_tags: false,
        }
    }

    /// The same, but PRACT keeps metadata that is only a tuple off the wire.
    #[inline]
    pub fn layout_at_target(&self, format: Format) -> Layout {
        let mut layout = self.layout(format);
        if self.has_pract() && !format.is_wide() {
            layout.wire = Format::plain(format.block_size);
        }
        layout
    }
}

/// A command's blocks on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// How many there are.
    pub blocks: usize,
    /// Their format there.
    pub wire: Format,
    /// What the tuples should be, on the wire or in memory.
    pub scheme: Scheme,
    /// Whether the wrong reference tags that the stock drivers store pass the check.
    pub accepts_stock_tags: bool,
}

impl Layout {
    /// The bytes of data.
    #[inline]
    pub fn data_len(&self) -> usize {
        self.blocks.saturating_mul(self.wire.block_size)
    }

    /// The bytes of tuples, wherever they are.
    #[inline]
    pub fn tuples_len(&self) -> usize {
        self.blocks.saturating_mul(self.scheme.width.size())
    }

    /// The format of memory that has a tuple for each block, and no other metadata.
    #[inline]
    pub(crate) fn tuple_format(&self) -> Format {
        Format::with_tuple(self.wire.block_size, PiType::Type1, self.scheme.width)
    }

    /// The bytes on the wire.
    #[inline]
    pub fn wire_len(&self) -> usize {
        self.blocks.saturating_mul(self.wire.stride())
    }
}
