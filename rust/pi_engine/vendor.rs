// SPDX-License-Identifier: GPL-2.0

//! What our target tells our host, in bytes that the NVMe specification leaves to vendors.

/// The start of each field. No other target is likely to have these bytes there.
const MAGIC: [u8; 12] = *b"nvme-rdma-pi";
const VERSION: u8 = 1;
const STOCK_HAS_PI: u8 = 1 << 0;

/// A vendor's field in Identify data: [`MAGIC`], the version, flags, and two zeros.
pub type Field = [u8; 16];

/// What our target says of a namespace that it offers with PI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Notice {
    /// Whether the stock target would offer PI for it on this adapter too.
    pub stock_has_pi: bool,
}

impl Notice {
    /// The offset of its [`Field`] in Identify Namespace.
    pub const OFFSET: usize = 384;

    /// Reads the field. Returns nothing for another vendor's bytes, or for another version.
    pub fn parse(field: Field) -> Option<Self> {
        let [magic @ .., version, flags, _, _] = field;
        (magic == MAGIC && version == VERSION).then_some(Self {
            stock_has_pi: flags & STOCK_HAS_PI != 0,
        })
    }

    /// The reverse of [`Notice::parse`].
    pub fn to_field(self) -> Field {
        let mut field = Field::default();
        let [magic @ .., version, flags, _, _] = &mut field;
        (*magic, *version) = (MAGIC, VERSION);
        *flags = if self.stock_has_pi { STOCK_HAS_PI } else { 0 };
        field
    }
}
