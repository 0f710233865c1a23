// SPDX-License-Identifier: GPL-2.0

//! Copies blocks and computes their CRCs in one loop, with a CPU's carry-less multiplication.
//!
//! [`blocks`] hands the blocks that are contiguous to [`whole_blocks`], and any other to [`span`].
//! `keys.rs` explains the terms *key*, *span* and *register*.

use crate::{
    cursor::{
        Blocks,
        Cursor,
        TooShort, //
    },
    keys::{
        Crc,
        SPAN,
        WORD, //
    }, //
};

/// The instructions of one [`crate::Variant`].
pub(crate) trait Instructions {
    /// The carry-less product of two words.
    ///
    /// # Safety
    ///
    /// The CPU has the instructions, and this context may use its vector registers.
    unsafe fn multiply(a: u64, b: u64) -> u128;

    /// The XOR of the products of each word at `from` with the key at the same offset of `keys`.
    /// With `COPIES`, each word is also stored at `to`, from the register that it was loaded into.
    ///
    /// # Safety
    ///
    /// Besides the requirements of [`Instructions::multiply`]: `len` is a multiple of [`WORD`], and
    /// that many bytes of ordinary memory can be read at `from` and at `keys`, and with `COPIES`
    /// written at `to`.
    unsafe fn sum<C: Crc, const COPIES: bool>(
        from: *const u8,
        to: *mut u8,
        keys: *const u64,
        len: usize,
    ) -> u128;
}

/// Computes a guard for each block of `len` bytes, and copies the block if there is a `to`.
///
/// # Safety
///
/// The CPU has the instructions of `I`, and this context may use its vector registers.
pub(crate) unsafe fn blocks<I: Instructions, C: Crc>(
    len: usize,
    from: &mut Blocks<'_>,
    mut to: Option<&mut Blocks<'_>>,
    mut guards: &mut [u64],
) -> Result<(), TooShort> {
    to.as_ref()
        .map_or(Ok(()), |to| to.cursor.check_writable())?;
    while !guards.is_empty() {
        // SAFETY: By the safety requirements the instructions of `I` may be used, and
        // `check_writable` has accepted `to`.
        let count = unsafe { whole_blocks::<I, C>(len, from, to.as_deref_mut(), guards) };
        let Some([guard, rest @ ..]) = guards.get_mut(count..) else {
            break;
        };
        // `whole_blocks` stopped at this block, which crosses the end of a run, or whose length is
        // more than a `SPAN` or is no multiple of `WORD`.
        let (mut register, mut left) = (C::START, len);
        while left > 0 {
            // The first span takes the remainder of `len` by `SPAN`, so that the others are whole.
            let count = (left.wrapping_sub(1) % SPAN).wrapping_add(1);
            let to = to.as_mut().map(|to| &mut to.cursor);
            // SAFETY: By the safety requirements the instructions of `I` may be used, and
            // `check_writable` has accepted `to`.
            register = unsafe { span::<I, C>(register, count, &mut from.cursor, to) }?;
            left = left.wrapping_sub(count);
        }
        (*guard, guards) = (C::guard(register), rest);
        from.cursor.skip(from.gap)?;
        to.as_mut().map_or(Ok(()), |to| to.cursor.skip(to.gap))?;
    }
    Ok(())
}

/// The fast path of [`blocks`]: copies the blocks that lie whole, with their gaps, in the present
/// runs of both sides, and stores their guards. Returns how many there were. Most small blocks lie
/// so, and need none of the care that [`span`] takes.
///
/// # Safety
///
/// Besides the requirements of [`Instructions::multiply`], `to` is writable.
#[inline(always)]
unsafe fn whole_blocks<I: Instructions, C: Crc>(
    len: usize,
    from: &mut Blocks<'_>,
    mut to: Option<&mut Blocks<'_>>,
    guards: &mut [u64],
) -> usize {
    let Some(at) = SPAN
        .checked_sub(len)
        .filter(|at| at % WORD == 0 && len != 0)
    else {
        return 0;
    };
    let side = |blocks: &mut Blocks<'_>| (blocks.cursor.peek(), len.saturating_add(blocks.gap));
    let ((mut source, readable), stride) = side(from);
    let ((mut target, writable), to_stride) =
        to.as_deref_mut().map_or(((source, readable), stride), side);
    let count = Option::min(
        readable.checked_div(stride),
        writable.checked_div(to_stride),
    );
    let count = count.unwrap_or(0).min(guards.len());
    // SAFETY: The safety requirements include those of `Instructions::multiply`.
    let multiply = |a, b| unsafe { I::multiply(a, b) };
    let (keys, start) = (
        C::keys().0.as_ptr().wrapping_add(at / WORD),
        multiply_by_key::<C>(at, C::START, multiply),
    );
    for guard in guards.iter_mut().take(count) {
        // SAFETY: `len` is a multiple of `WORD`, and `keys` has `len` bytes before the end of the
        // span. By the invariants of `Cursor`, both sides have ordinary memory for `count` strides.
        // By the safety requirements the instructions may be used and `to` is writable; without a
        // `to`, `target` is `source`.
        let sum = unsafe { sum_or_copy::<I, C>(source, target, keys, len) };
        *guard = C::guard(C::reduce(start ^ sum, multiply));
        (source, target) = (source.wrapping_add(stride), target.wrapping_add(to_stride));
    }
    from.cursor.take(count.wrapping_mul(stride));
    to.and_then(|to| to.cursor.take(count.wrapping_mul(to_stride)));
    count
}

/// Calls [`Instructions::sum`], and has it copy the words unless `to` is `from`.
///
/// # Safety
///
/// The requirements are those of [`Instructions::sum`] with `COPIES`, except that `to` need not be
/// writable if it is `from`.
#[inline(always)]
unsafe fn sum_or_copy<I: Instructions, C: Crc>(
    from: *mut u8,
    to: *mut u8,
    keys: *const u64,
    len: usize,
) -> u128 {
    // SAFETY: The safety requirements are those of `sum`, which writes to `to` only in the arm
    // where `to` is not `from`.
    unsafe {
        match to == from {
            true => I::sum::<C, false>(from, to, keys, len),
            false => I::sum::<C, true>(from, to, keys, len),
        }
    }
}

/// Extends `register` over the next `len` bytes of `from`, which are at most a [`SPAN`] and may lie
/// in several runs. Copies the bytes if there is a `to`.
///
/// # Safety
///
/// Besides the requirements of [`Instructions::multiply`], `to` is writable.
#[inline(always)]
unsafe fn span<I: Instructions, C: Crc>(
    register: u64,
    len: usize,
    from: &mut Cursor<'_>,
    mut to: Option<&mut Cursor<'_>>,
) -> Result<u64, TooShort> {
    // SAFETY: The safety requirements include those of `Instructions::multiply`.
    let multiply = |a, b| unsafe { I::multiply(a, b) };
    // A key depends on its word's distance from the end, so the bytes are placed to end where the
    // span does. `at` is the offset in the span of the next byte.
    let mut at = SPAN.saturating_sub(len);
    let mut sum = multiply_by_key::<C>(at, register, multiply);
    while let left @ 1.. = SPAN.saturating_sub(at) {
        let (source, readable) = from.peek();
        let (target, writable) = to.as_mut().map_or((source, readable), |to| to.peek());
        let mut count = left.min(readable).min(writable) & !(WORD - 1);
        if count != 0 && at % WORD == 0 {
            let keys = C::keys().0.as_ptr().wrapping_add(at / WORD);
            // SAFETY: `count` is a multiple of `WORD`. By the invariants of `Cursor` both addresses
            // are ordinary memory that is valid for `count` bytes, and `keys` has as many before
            // the end of the span. By the safety requirements the instructions may be used and `to`
            // is writable; without a `to`, `target` is `source`.
            sum ^= unsafe { sum_or_copy::<I, C>(source, target, keys, count) };
            from.take(count);
            to.as_mut().and_then(|to| to.take(count));
        } else {
            count = WORD.wrapping_sub(at % WORD);
            sum ^= multiply_by_key::<C>(
                at,
                partial_word::<C>(count, from, to.as_deref_mut())?,
                multiply,
            );
        }
        at = at.wrapping_add(count);
    }
    Ok(C::reduce(sum, multiply))
}

/// Copies up to a word that [`Instructions::sum`] cannot take: less than a whole word, a word that
/// crosses the end of a run, or one in a PCI device's memory. Returns the `len` bytes as the start
/// of a word whose other bytes are 0.
#[cold]
fn partial_word<C: Crc>(
    len: usize,
    from: &mut Cursor<'_>,
    to: Option<&mut Cursor<'_>>,
) -> Result<u64, TooShort> {
    let mut word = [0; WORD];
    let bytes = word.get_mut(..len).ok_or(TooShort)?;
    from.read(bytes)?;
    to.map_or(Ok(()), |to| to.write(bytes))?;
    Ok(if C::IS_BIG_ENDIAN {
        u64::from_be_bytes(word)
    } else {
        u64::from_le_bytes(word)
    })
}

/// What `word` adds to the sum if it starts at byte `at` of a span. A word that starts between two
/// keys is split, and each part is multiplied by its own key.
///
/// A CRC goes on from an earlier register as if that register had been XORed into the first 8 bytes
/// of the message, so `word` may also be such a register.
#[inline(always)]
fn multiply_by_key<C: Crc>(at: usize, word: u64, multiply: impl Fn(u64, u64) -> u128) -> u128 {
    if word == 0 {
        return 0;
    }
    let key = |index| C::keys().0.get(index).copied().unwrap_or(0);
    let (index, shift) = (at / WORD, ((at % WORD) as u32).wrapping_mul(u8::BITS));
    if shift == 0 {
        return multiply(word, key(index));
    }
    let rest = u64::BITS.wrapping_sub(shift);
    let (first, second) = match C::IS_BIG_ENDIAN {
        true => (word.wrapping_shr(shift), word.wrapping_shl(rest)),
        false => (word.wrapping_shl(shift), word.wrapping_shr(rest)),
    };
    multiply(first, key(index)) ^ multiply(second, key(index.wrapping_add(1)))
}
