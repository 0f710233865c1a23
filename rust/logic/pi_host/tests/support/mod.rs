// SPDX-License-Identifier: GPL-2.0

//! Identify data for the tests.

use t10pi::{Reply, Report};

/// The two replies for a format, whose guard has that number in the specification.
pub fn replies(block_shift: u8, metadata_size: u8, pi_type: u8, guard: u16) -> (Reply, Reply) {
    let (mut first, mut second): (Reply, Reply) = ([0; 384], [0; 384]);
    (first[8], first[26], first[29]) = (1, 0x10, pi_type);
    (first[128], first[130]) = (metadata_size, block_shift);
    second[12..14].copy_from_slice(&(guard << 7).to_le_bytes());
    (first, second)
}

/// What a path has on record once it has read both.
pub fn report(block_shift: u8, metadata_size: u8, pi_type: u8, guard: u16) -> Report {
    let (first, second) = replies(block_shift, metadata_size, pi_type, guard);
    Report::new(&first).unwrap().with_guard_of(&second)
}
