// SPDX-License-Identifier: GPL-2.0

//! The carry-less multiplication of arm64.
//!
//! The kernel's Rust is built without vector registers, so these routines are assembly, and name
//! their registers themselves.

use crate::{
    fused::Instructions,
    keys::Crc, //
};
use core::arch::asm;

/// PMULL, which comes with the AES instructions.
pub(crate) struct Pmull;

impl Instructions for Pmull {
    #[inline(always)]
    unsafe fn multiply(a: u64, b: u64) -> u128 {
        let (low, high): (u64, u64);
        // SAFETY: By the safety requirements the CPU has PMULL and this context may use the vector
        // registers. The assembly touches no memory, and only the registers named here.
        unsafe {
            asm!(
                ".arch armv8-a+crypto",
                "fmov d0, {a}",
                "fmov d1, {b}",
                "pmull v0.1q, v0.1d, v1.1d",
                "fmov {a}, d0",
                "mov {b}, v0.d[1]",
                a = inout(reg) a => low,
                b = inout(reg) b => high,
                out("v0") _,
                out("v1") _,
                options(nomem, nostack),
            );
        }
        (u128::from(high) << 64) | u128::from(low)
    }

    #[inline(always)]
    unsafe fn sum<C: Crc, const COPIES: bool>(
        from: *const u8,
        to: *mut u8,
        keys: *const u64,
        len: usize,
    ) -> u128 {
        let (low, high): (u64, u64);
        // SAFETY: The first loop takes 64 bytes at a time while at least 64 are left, and the
        // second takes the remaining words. So every access lies in the `len` bytes at `from`, `to`
        // and `keys`, which are valid by the safety requirements. Those also give the right to use
        // PMULL. Only the registers named here change.
        unsafe {
            asm!(
                ".arch armv8-a+crypto",
                // Two sums, in v16 and v17, keep each XOR from waiting for the last.
                "movi v16.16b, #0",
                "movi v17.16b, #0",
                "subs {len}, {len}, #64",
                "b.lo 3f",
                "2:",
                "ld1 {{v0.16b-v3.16b}}, [{from}], #64",
                ".if {copies}", "st1 {{v0.16b-v3.16b}}, [{to}], #64", ".endif",
                ".irp n, 0, 1, 2, 3",
                "ldr q4, [{keys}], #16",
                ".if {swaps}", r"rev64 v\n\().16b, v\n\().16b", ".endif",
                r"pmull v5.1q, v\n\().1d, v4.1d",
                "eor v16.16b, v16.16b, v5.16b",
                r"pmull2 v5.1q, v\n\().2d, v4.2d",
                "eor v17.16b, v17.16b, v5.16b",
                ".endr",
                "subs {len}, {len}, #64",
                "b.hs 2b",
                "3:",
                "adds {len}, {len}, #64",
                "b.eq 5f",
                "4:",
                "ldr d0, [{from}], #8",
                ".if {copies}", "str d0, [{to}], #8", ".endif",
                ".if {swaps}", "rev64 v0.8b, v0.8b", ".endif",
                "ldr d4, [{keys}], #8",
                "pmull v5.1q, v0.1d, v4.1d",
                "eor v16.16b, v16.16b, v5.16b",
                "subs {len}, {len}, #8",
                "b.ne 4b",
                "5:",
                "eor v16.16b, v16.16b, v17.16b",
                "fmov {from}, d16",
                "mov {len}, v16.d[1]",
                from = inout(reg) from.expose_provenance() => low,
                len = inout(reg) len => high,
                to = inout(reg) to => _,
                keys = inout(reg) keys => _,
                copies = const COPIES as u8,
                swaps = const C::IS_BIG_ENDIAN as u8,
                out("v0") _,
                out("v1") _,
                out("v2") _,
                out("v3") _,
                out("v4") _,
                out("v5") _,
                out("v16") _,
                out("v17") _,
                options(nostack),
            );
        }
        (u128::from(high) << 64) | u128::from(low)
    }
}
