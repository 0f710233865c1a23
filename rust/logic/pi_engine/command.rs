// SPDX-License-Identifier: GPL-2.0

//! The PI fields of an NVMe command, and the [`Layout`] that they give the command's blocks.

use crate::{
    check::MARK,
    layout::Layout, //
};
use t10pi::{
    Checks,
    Escape,
    Field,
    Format,
    Scheme,
    Width, //
};

/// The fields that Read, Write, Compare and Zone Append share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// The number of blocks less one, as the command's field NLB holds it.
    pub last_block: u16,
    /// The field `control` of `struct nvme_rw_command`, which holds the [`Command::PRINFO`] bits.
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
    /// The bit of `control` that asks the receiver to check the guards.
    pub const CHECK_GUARD: u16 = 1 << 12;
    /// The bit of `control` that asks the receiver to check the application tags.
    pub const CHECK_APP_TAG: u16 = 1 << 11;
    /// The bit of `control` that asks the receiver to check the reference tags.
    pub const CHECK_REF_TAG: u16 = 1 << 10;
    /// The mask of [`Command::PRACT`] and the three `CHECK_*` bits.
    pub const PRINFO: u16 = 0xf << 10;

    /// Returns the bit of `control` that asks for a check of `field`.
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

    /// Whether the application tag of this write is our host's [`MARK`]. A program's tag may have
    /// the same value, but our host sends the mark with neither PRACT nor a check of that tag.
    #[inline]
    pub fn is_marked(&self) -> bool {
        self.app_tag == MARK && self.control & (Self::PRACT | Self::CHECK_APP_TAG) == 0
    }

    /// Whether the command asks for a check of reference tags although `format` is of Type 3, whose
    /// tags mean nothing. The specification calls such a command invalid.
    #[inline]
    pub fn checks_type3_tags(&self, format: Format) -> bool {
        format.is_type3() && self.control & Self::CHECK_REF_TAG != 0
    }

    /// Returns the layout of the command's blocks in `format`, with all their metadata on the wire.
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

    /// Returns the layout as [`Command::layout`] does, except that with PRACT the wire has no
    /// metadata if the metadata of `format` is only a tuple.
    #[inline]
    pub fn layout_at_target(&self, format: Format) -> Layout {
        let mut layout = self.layout(format);
        if self.has_pract() && !format.is_wide() {
            layout.wire = Format::plain(format.block_size);
        }
        layout
    }
}
