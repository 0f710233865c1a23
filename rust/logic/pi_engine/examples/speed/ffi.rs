// SPDX-License-Identifier: GPL-2.0

//! ISA-L's routine that copies a block and computes its guard in one pass.

#[link(name = "isal")]
extern "C" {
    fn crc16_t10dif_copy(crc: u16, to: *mut u8, from: *const u8, len: u64) -> u16;
}

/// Copies `from` to the start of `to`, and returns its CRC.
pub fn copy_with_crc(to: &mut [u8], from: &[u8]) -> u16 {
    let to = &mut to[..from.len()];
    // SAFETY: Both slices are `from.len()` bytes long, and the unique borrow `to` cannot overlap
    // `from`.
    unsafe { crc16_t10dif_copy(0, to.as_mut_ptr(), from.as_ptr(), from.len() as u64) }
}
