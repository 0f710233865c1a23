// SPDX-License-Identifier: GPL-2.0

//! The carry-less multiplication of x86-64, on vectors of 16, 32 and 64 bytes.
//!
//! The kernel's Rust is built without vector registers, so these routines are assembly, and name
//! their registers themselves. Each has the same three loops: over several vectors at a time, over
//! single vectors, and over the words that are left. `i` counts up from minus the length, so that
//! one addition both advances all three addresses and ends a loop.

use crate::{
    fused::Instructions,
    keys::Crc, //
};
use core::arch::asm;

#[repr(C, align(16))]
struct Shuffle([u8; 16]);

/// The mask with which PSHUFB reverses the bytes of each 8-byte word.
static BIG_ENDIAN: Shuffle = Shuffle([7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8]);

/// The carry-less product of two words, which all four variants compute alike.
///
/// # Safety
///
/// The CPU has PCLMULQDQ and SSE4.1, and this context may use its vector registers.
#[inline(always)]
unsafe fn multiply(a: u64, b: u64) -> u128 {
    let (low, high): (u64, u64);
    // SAFETY: By the safety requirements the CPU has these instructions and this context may use
    // the vector registers. The assembly touches no memory, and only the registers named here.
    unsafe {
        asm!(
            "movq xmm0, {a}",
            "movq xmm1, {b}",
            "pclmulqdq xmm0, xmm1, 0",
            "movq {a}, xmm0",
            "pextrq {b}, xmm0, 1",
            a = inout(reg) a => low,
            b = inout(reg) b => high,
            out("xmm0") _,
            out("xmm1") _,
            options(nomem, nostack),
        );
    }
    (u128::from(high) << 64) | u128::from(low)
}

/// Implements [`Instructions`] from the assembly that differs between the variants:
///
/// - `start` clears register 0, which takes the sum, and loads the shuffle into register 4.
/// - `vector` handles the vector of `size` bytes that ends `\n` vectors before `i`.
/// - `narrow` folds the sum into `xmm0`.
macro_rules! instructions {
    ($name:ident, size: $size:literal, unroll: [$($n:literal),*],
     start: [$($start:literal),*], vector: [$($vector:literal),*],
     narrow: [$($narrow:literal),*]) => {
        impl Instructions for $name {
            #[inline(always)]
            unsafe fn multiply(a: u64, b: u64) -> u128 {
                // SAFETY: A CPU that has the instructions of any variant has PCLMULQDQ and SSE4.1.
                // By the safety requirements this context may use the vector registers.
                unsafe { multiply(a, b) }
            }

            #[inline(always)]
            unsafe fn sum<C: Crc, const COPIES: bool>(
                from: *const u8,
                to: *mut u8,
                keys: *const u64,
                len: usize,
            ) -> u128 {
                let (low, high): (u64, u64);
                // SAFETY: Each loop goes on only while `i` is not above 0, so every access lies in
                // the `len` bytes at `from`, `to` and `keys`, which are valid by the safety
                // requirements. Those also give the right to use the instructions. Only the
                // registers named here change.
                unsafe {
                    asm!(
                        $($start,)*
                        "add {i}, {step}",
                        "jg 3f",
                        "2:",
                        concat!(".irp n", $(", ", $n),*), $($vector,)* ".endr",
                        "add {i}, {step}",
                        "jle 2b",
                        "3:",
                        "sub {i}, {step} - {size}",
                        "jg 5f",
                        "4:",
                        ".irp n, 1", $($vector,)* ".endr",
                        "add {i}, {size}",
                        "jle 4b",
                        "5:",
                        $($narrow,)*
                        "sub {i}, {size}",
                        "jz 7f",
                        "6:",
                        "movq xmm1, qword ptr [{from} + {i}]",
                        ".if {copies}", "movq qword ptr [{to} + {i}], xmm1", ".endif",
                        ".if {swaps}", "pshufb xmm1, xmm4", ".endif",
                        "movq xmm2, qword ptr [{keys} + {i}]",
                        "pclmulqdq xmm1, xmm2, 0",
                        "pxor xmm0, xmm1",
                        "add {i}, 8",
                        "jnz 6b",
                        "7:",
                        "movq {from}, xmm0",
                        "pextrq {i}, xmm0, 1",
                        from = inout(reg) from.wrapping_add(len).expose_provenance() => low,
                        i = inout(reg) len.wrapping_neg() => high,
                        to = in(reg) to.wrapping_add(len),
                        keys = in(reg) keys.wrapping_byte_add(len),
                        shuffle = in(reg) &BIG_ENDIAN,
                        size = const $size,
                        step = const $size * [$($n),*].len(),
                        copies = const COPIES as u8,
                        swaps = const C::IS_BIG_ENDIAN as u8,
                        out("xmm0") _,
                        out("xmm1") _,
                        out("xmm2") _,
                        out("xmm3") _,
                        out("xmm4") _,
                        // VZEROUPPER clears the upper halves of ymm5 to ymm15 too.
                        out("xmm5") _, out("xmm6") _, out("xmm7") _, out("xmm8") _,
                        out("xmm9") _, out("xmm10") _, out("xmm11") _, out("xmm12") _,
                        out("xmm13") _, out("xmm14") _, out("xmm15") _,
                        options(nostack),
                    );
                }
                (u128::from(high) << 64) | u128::from(low)
            }
        }
    };
}

/// PCLMULQDQ with SSE4.1, which even CPUs without AVX have.
pub(crate) struct Sse;

instructions!(
    Sse,
    size: 16,
    unroll: [8, 7, 6, 5, 4, 3, 2, 1],
    start: ["pxor xmm0, xmm0", "movdqa xmm4, [{shuffle}]"],
    vector: [
        r"movdqu xmm1, [{from} + {i} - \n * {size}]",
        ".if {copies}", r"movdqu [{to} + {i} - \n * {size}], xmm1", ".endif",
        ".if {swaps}", "pshufb xmm1, xmm4", ".endif",
        r"movdqu xmm2, [{keys} + {i} - \n * {size}]",
        "movdqa xmm3, xmm1",
        "pclmulqdq xmm1, xmm2, 0x00",
        "pclmulqdq xmm3, xmm2, 0x11",
        "pxor xmm1, xmm3",
        "pxor xmm0, xmm1"
    ],
    narrow: []
);

/// PCLMULQDQ with AVX, whose instructions need no copies of registers and no aligned keys.
pub(crate) struct Avx;

instructions!(
    Avx,
    size: 16,
    unroll: [8, 7, 6, 5, 4, 3, 2, 1],
    start: ["vpxor xmm0, xmm0, xmm0", "vmovdqa xmm4, [{shuffle}]"],
    vector: [
        r"vmovdqu xmm1, [{from} + {i} - \n * {size}]",
        ".if {copies}", r"vmovdqu [{to} + {i} - \n * {size}], xmm1", ".endif",
        ".if {swaps}", "vpshufb xmm1, xmm1, xmm4", ".endif",
        r"vpclmulqdq xmm3, xmm1, [{keys} + {i} - \n * {size}], 0x00",
        r"vpclmulqdq xmm1, xmm1, [{keys} + {i} - \n * {size}], 0x11",
        "vpxor xmm1, xmm1, xmm3",
        "vpxor xmm0, xmm0, xmm1"
    ],
    narrow: []
);

/// VPCLMULQDQ with AVX2.
pub(crate) struct Avx2;

instructions!(
    Avx2,
    size: 32,
    unroll: [4, 3, 2, 1],
    start: ["vpxor xmm0, xmm0, xmm0", "vbroadcasti128 ymm4, [{shuffle}]"],
    vector: [
        r"vmovdqu ymm1, [{from} + {i} - \n * {size}]",
        ".if {copies}", r"vmovdqu [{to} + {i} - \n * {size}], ymm1", ".endif",
        ".if {swaps}", "vpshufb ymm1, ymm1, ymm4", ".endif",
        r"vmovdqu ymm2, [{keys} + {i} - \n * {size}]",
        "vpclmulqdq ymm3, ymm1, ymm2, 0x00",
        "vpclmulqdq ymm1, ymm1, ymm2, 0x11",
        "vpxor ymm1, ymm1, ymm3",
        "vpxor ymm0, ymm0, ymm1"
    ],
    narrow: ["vextracti128 xmm1, ymm0, 1", "vpxor xmm0, xmm0, xmm1", "vzeroupper"]
);

/// VPCLMULQDQ with AVX-512.
pub(crate) struct Avx512;

instructions!(
    Avx512,
    size: 64,
    unroll: [4, 3, 2, 1],
    start: ["vpxor xmm0, xmm0, xmm0", "vbroadcasti32x4 zmm4, [{shuffle}]"],
    vector: [
        r"vmovdqu64 zmm1, [{from} + {i} - \n * {size}]",
        ".if {copies}", r"vmovdqu64 [{to} + {i} - \n * {size}], zmm1", ".endif",
        ".if {swaps}", "vpshufb zmm1, zmm1, zmm4", ".endif",
        r"vmovdqu64 zmm2, [{keys} + {i} - \n * {size}]",
        "vpclmulqdq zmm3, zmm1, zmm2, 0x00",
        "vpclmulqdq zmm1, zmm1, zmm2, 0x11",
        // 0x96 is the truth table of the XOR of the three operands.
        "vpternlogq zmm0, zmm1, zmm3, 0x96"
    ],
    narrow: [
        "vextracti64x4 ymm1, zmm0, 1",
        "vpxor ymm0, ymm0, ymm1",
        "vextracti128 xmm1, ymm0, 1",
        "vpxor xmm0, xmm0, xmm1",
        "vzeroupper"
    ]
);
