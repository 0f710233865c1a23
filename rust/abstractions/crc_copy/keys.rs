// SPDX-License-Identifier: GPL-2.0

//! The arithmetic of the two CRCs, with every constant derived from the polynomial at compile time.
//!
//! A CRC is the remainder of a division, and is linear in the message. So each 8-byte word can be
//! multiplied on its own by a *key*: the remainder of the power of x that stands for the word's
//! distance from the end. The XOR of those 128-bit products has the remainder of the message, and
//! [`Crc::reduce`] finds that remainder with two more multiplications, by Barrett's method.
//!
//! No product waits for another, so the CPU works on several vectors and several blocks at once.
//! The pieces of a block that straddles pages need nothing but the keys for their own places.
//!
//! A CRC's *register* is the remainder of the bytes so far. Both CRCs have a register of 64 bits
//! here. The 16-bit polynomial is multiplied by x^48, which leaves its CRC in the top of the
//! register.

// An overflow or a bad index in a constant fails the build, and cannot happen at run time.
#![allow(clippy::arithmetic_side_effects, clippy::indexing_slicing)]

/// The generator polynomial of CRC-16/T10-DIF, without its term x^16. Bit n is the coefficient of
/// x^n.
pub(crate) const CRC16_POLYNOMIAL: u16 = 0x8bb7;
/// The generator polynomial of CRC-64/NVME, without its term x^64. Bit n is the coefficient of x^n.
pub(crate) const CRC64_POLYNOMIAL: u64 = 0xad93_d235_94c9_3659;

/// The bytes of a word.
pub(crate) const WORD: usize = 8;
/// The most bytes that one sum of products covers. A longer block is taken a span at a time.
pub(crate) const SPAN: usize = 4096;

/// The keys for the words of a span, in order, and then for a word just past its end.
#[repr(C, align(64))]
pub(crate) struct Keys(pub(crate) [u64; SPAN / WORD + 1]);

/// x times `value`, modulo x^64 + `polynomial`.
const fn times_x(value: u64, polynomial: u64) -> u64 {
    (value << 1) ^ ((value >> 63) * polynomial)
}

/// The low 64 coefficients of the quotient of x^`power` by x^64 + `polynomial`.
const fn quotient(mut power: u32, polynomial: u64) -> u64 {
    let (mut remainder, mut quotient) = (1, 0);
    while power > 0 {
        quotient = (quotient << 1) | (remainder >> 63);
        remainder = times_x(remainder, polynomial);
        power -= 1;
    }
    quotient
}

/// The table of keys whose last entry is `last`, and in which each key is x^64 times the next. With
/// `is_reflected`, the bits of each key are stored in reverse order.
const fn keys(mut last: u64, polynomial: u64, is_reflected: bool) -> Keys {
    let mut keys = [0; SPAN / WORD + 1];
    let mut index = keys.len();
    while index > 0 {
        index -= 1;
        keys[index] = if is_reflected {
            last.reverse_bits()
        } else {
            last
        };
        let mut bit = 0;
        while bit < u64::BITS {
            last = times_x(last, polynomial);
            bit += 1;
        }
    }
    Keys(keys)
}

/// One of the two CRCs.
pub(crate) trait Crc {
    /// Whether the CRC reads a word as a big-endian number. If not, the CRC is *reflected*: the
    /// lowest bit of a little-endian word has the highest power.
    const IS_BIG_ENDIAN: bool;
    /// The register before the first byte.
    const START: u64;

    /// The keys of a span.
    fn keys() -> &'static Keys;

    /// Reduces the 128-bit `sum` of products modulo the polynomial, which gives the register.
    /// `multiply` is the CPU's carry-less multiplication.
    fn reduce(sum: u128, multiply: impl Fn(u64, u64) -> u128) -> u64;

    /// The guard, from the register after the last byte.
    fn guard(register: u64) -> u64;
}

/// CRC-16/T10-DIF.
pub(crate) struct Crc16;

impl Crc16 {
    /// The bits of the 64-bit register that lie below the 16-bit CRC.
    const SHIFT: u32 = u64::BITS - u16::BITS;
    const POLYNOMIAL: u64 = (CRC16_POLYNOMIAL as u64) << Self::SHIFT;
}

impl Crc for Crc16 {
    const IS_BIG_ENDIAN: bool = true;
    const START: u64 = 0;

    #[inline(always)]
    fn keys() -> &'static Keys {
        static KEYS: Keys = keys(1, Crc16::POLYNOMIAL, false);
        &KEYS
    }

    #[inline(always)]
    fn reduce(sum: u128, multiply: impl Fn(u64, u64) -> u128) -> u64 {
        // The reciprocal has the term x^64 too, which the XOR with `high` stands for.
        let reciprocal = const { quotient(128, Self::POLYNOMIAL) };
        let high = (sum >> 64) as u64;
        let quotient = high ^ (multiply(high, reciprocal) >> 64) as u64;
        (sum ^ multiply(quotient, Self::POLYNOMIAL)) as u64
    }

    #[inline(always)]
    fn guard(register: u64) -> u64 {
        register >> Self::SHIFT
    }
}

/// CRC-64/NVME.
///
/// The product of two reflected words comes out one place off, as if multiplied by x. So each
/// constant here is divided by x beforehand.
pub(crate) struct Crc64;

impl Crc64 {
    const POLYNOMIAL: u64 = CRC64_POLYNOMIAL;
    /// 1/x, which exists because the polynomial has the term 1.
    const INVERSE_OF_X: u64 = (1 << 63) | (Self::POLYNOMIAL >> 1);
}

impl Crc for Crc64 {
    const IS_BIG_ENDIAN: bool = false;
    const START: u64 = u64::MAX;

    #[inline(always)]
    fn keys() -> &'static Keys {
        static KEYS: Keys = keys(Crc64::INVERSE_OF_X, Crc64::POLYNOMIAL, true);
        &KEYS
    }

    #[inline(always)]
    fn reduce(sum: u128, multiply: impl Fn(u64, u64) -> u128) -> u64 {
        // The division of the polynomial by x drops the term 1, which the XOR with `quotient`
        // stands for.
        let reciprocal = const { quotient(127, Self::POLYNOMIAL).reverse_bits() };
        let polynomial = const { (Self::POLYNOMIAL >> 1).reverse_bits() };
        let quotient = multiply(sum as u64, reciprocal) as u64;
        ((sum ^ multiply(quotient, polynomial)) >> 64) as u64 ^ quotient
    }

    #[inline(always)]
    fn guard(register: u64) -> u64 {
        !register
    }
}
