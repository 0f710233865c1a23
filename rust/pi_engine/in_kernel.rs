// SPDX-License-Identifier: GPL-2.0

//! The kernel's side of a conversion: its CRCs, its memory and what its integrity MRs report.

use crate::{
    check::Damage,
    in_place::Summed,
    memory::{
        Bytes,
        TooShort, //
    }, //
};
use kernel_ext::{
    crc,
    cursor::Cursor, //
};
use t10pi::{
    Field,
    Format,
    GuardKind,
    Mismatch, //
};
use verbs::signature::{
    self,
    SigError, //
};

/// The kernel's implementations of both guards.
pub struct KernelCrc;

impl t10pi::Crc16 for KernelCrc {
    #[inline]
    fn update(guard: u16, bytes: &[u8]) -> u16 {
        crc::t10dif(guard, bytes)
    }
}

impl t10pi::Crc64 for KernelCrc {
    #[inline]
    fn update(guard: u64, bytes: &[u8]) -> u64 {
        crc::nvme64(guard, bytes)
    }
}

impl Bytes for Cursor<'_> {
    #[inline(always)]
    fn read(&mut self, bytes: &mut [u8]) -> Result<(), TooShort> {
        Cursor::read(self, bytes).or(Err(TooShort))
    }

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) -> Result<(), TooShort> {
        Cursor::write(self, bytes).or(Err(TooShort))
    }
}

impl Summed for Cursor<'_> {
    #[inline]
    fn guard(&mut self, kind: GuardKind, len: usize) -> Result<u16, TooShort> {
        let guard = match kind {
            GuardKind::Crc => self.crc_t10dif(len),
            GuardKind::IpChecksum => self.ip_checksum(len),
        };
        guard.or(Err(TooShort))
    }
}

impl Damage {
    /// What an integrity MR found in blocks of that format.
    pub fn of_offload(error: SigError, format: Format) -> Option<Self> {
        let field = match error.err_type {
            signature::IB_SIG_BAD_GUARD => Field::Guard,
            signature::IB_SIG_BAD_REFTAG => Field::RefTag,
            _ => Field::AppTag,
        };
        let (expected, actual) = (error.expected.into(), error.actual.into());
        Some(Self {
            block: (error.sig_err_offset as usize).checked_div(format.stride())?,
            mismatch: Mismatch {
                field,
                expected,
                actual,
            },
        })
    }
}
