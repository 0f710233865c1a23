// SPDX-License-Identifier: GPL-2.0

//! What the tests and the benchmark use in place of the kernel's CRCs and memory.

use crc::{Algorithm, Crc, Table, CRC_16_T10_DIF};
use pi_engine::{Bytes, TooShort};

static CRC16: Crc<u16, Table<16>> = Crc::<u16, Table<16>>::new(&CRC_16_T10_DIF);
static CRC64: Crc<u64> = Crc::<u64>::new(&Algorithm {
    width: 64,
    poly: 0xad93_d235_94c9_3659,
    init: u64::MAX,
    refin: true,
    refout: true,
    xorout: u64::MAX,
    check: 0xae8b_1486_0a79_9888,
    residue: 0xf310_303b_2b6f_6e42,
});

pub struct TableCrc;

impl t10pi::Crc16 for TableCrc {
    fn update(crc: u16, bytes: &[u8]) -> u16 {
        let mut digest = CRC16.digest_with_initial(crc);
        digest.update(bytes);
        digest.finalize()
    }
}

impl t10pi::Crc64 for TableCrc {
    fn update(crc: u64, bytes: &[u8]) -> u64 {
        let mut digest = CRC64.digest_with_initial((!crc).reverse_bits());
        digest.update(bytes);
        digest.finalize()
    }
}

/// The part of a buffer that has not been passed yet.
pub struct Rest<'a>(pub &'a mut [u8]);

impl Rest<'_> {
    fn next(&mut self, len: usize) -> Result<&mut [u8], TooShort> {
        let (next, rest) = std::mem::take(&mut self.0)
            .split_at_mut_checked(len)
            .ok_or(TooShort)?;
        self.0 = rest;
        Ok(next)
    }
}

impl Bytes for Rest<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> Result<(), TooShort> {
        self.next(bytes.len())
            .map(|next| bytes.copy_from_slice(next))
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), TooShort> {
        self.next(bytes.len())
            .map(|next| next.copy_from_slice(bytes))
    }
}
