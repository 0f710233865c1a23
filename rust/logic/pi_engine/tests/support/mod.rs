// SPDX-License-Identifier: GPL-2.0

//! The guards by the `crc` crate's tables, which share nothing with the engine's.

use crc::{Algorithm, Crc, Table, CRC_16_T10_DIF};
use t10pi::{Crc16, Width};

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

impl Crc16 for TableCrc {
    fn update(crc: u16, bytes: &[u8]) -> u16 {
        let mut digest = CRC16.digest_with_initial(crc);
        digest.update(bytes);
        digest.finalize()
    }
}

pub fn guard(width: Width, bytes: &[u8]) -> u64 {
    match width {
        Width::Guard16 => TableCrc::update(0, bytes).into(),
        Width::Guard64 => CRC64.checksum(bytes),
    }
}
