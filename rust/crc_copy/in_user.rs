// SPDX-License-Identifier: GPL-2.0

//! What stands in for the kernel in tests and benchmarks. `in_kernel.rs` has the same names.

use crate::Cursor;
use std::{
    cell::Cell,
    marker::PhantomData,
    slice, //
};

pub(crate) struct Run {
    pub(crate) start: *mut u8,
    pub(crate) len: usize,
    pub(crate) is_device: bool,
}

/// A buffer, in pieces of one size.
///
/// # Invariants
///
/// The `left` bytes at `at` are valid for reads and writes during `'a`, and no reference points
/// into them.
#[derive(Clone)]
pub struct Runs<'a> {
    at: *mut u8,
    left: usize,
    piece: usize,
    _bytes: PhantomData<&'a Cell<u8>>,
}

impl Runs<'_> {
    pub(crate) fn is_writable(&self) -> bool {
        true
    }

    pub(crate) fn next_run(&mut self) -> Option<Run> {
        let (start, len) = (self.at, self.left.min(self.piece));
        (self.at, self.left) = (start.wrapping_add(len), self.left - len);
        (len != 0).then_some(Run {
            start,
            len,
            is_device: false,
        })
    }
}

impl<'a> Cursor<'a> {
    /// The start of `bytes`, which the cursor takes for pages of `piece` bytes each.
    pub fn in_pieces(bytes: &'a mut [u8], piece: usize) -> Self {
        // INVARIANT: The borrow is unique, and lasts for `'a`.
        Runs {
            at: bytes.as_mut_ptr(),
            left: bytes.len(),
            piece,
            _bytes: PhantomData,
        }
        .into()
    }

    /// The start of `bytes`.
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self::in_pieces(bytes, usize::MAX)
    }
}

/// # Safety
///
/// Both addresses are valid for `len` bytes.
pub(crate) unsafe fn copy(to: *mut u8, from: *const u8, len: usize) {
    // SAFETY: The safety requirements are those of `ptr::copy`.
    unsafe { std::ptr::copy(from, to, len) }
}

/// # Safety
///
/// Both addresses are valid for `len` bytes.
pub(crate) unsafe fn load(to: *mut u8, from: *const u8, len: usize, _is_device: bool) {
    // SAFETY: The safety requirements are those of `copy`.
    unsafe { copy(to, from, len) }
}

pub(crate) use load as store;

/// # Safety
///
/// `from` is valid for reads of `len` bytes, which do not change during the call.
unsafe fn bytes(from: *const u8, len: usize) -> impl Iterator<Item = u8> {
    // SAFETY: The safety requirements are those of a slice, and each caller drops it on return.
    unsafe { slice::from_raw_parts(from, len) }.iter().copied()
}

/// # Safety
///
/// The requirements are those of [`bytes`].
pub(crate) unsafe fn crc16(crc: u16, from: *const u8, len: usize) -> u16 {
    // SAFETY: The caller meets the same requirements.
    unsafe { bytes(from, len) }.fold(crc, |crc, byte| {
        (0..8).fold(crc ^ (u16::from(byte) << 8), |crc, _| {
            (crc << 1) ^ ((crc >> 15) * 0x8bb7)
        })
    })
}

/// # Safety
///
/// The requirements are those of [`bytes`].
pub(crate) unsafe fn crc64(crc: u64, from: *const u8, len: usize) -> u64 {
    let polynomial = 0xad93_d235_94c9_3659_u64.reverse_bits();
    // SAFETY: The caller meets the same requirements.
    !unsafe { bytes(from, len) }.fold(!crc, |crc, byte| {
        (0..8).fold(crc ^ u64::from(byte), |crc, _| {
            (crc >> 1) ^ ((crc & 1) * polynomial)
        })
    })
}

/// # Safety
///
/// The requirements are those of [`bytes`].
pub(crate) unsafe fn ip_sum(sum: u16, from: *const u8, len: usize, offset: usize) -> u16 {
    // SAFETY: The caller meets the same requirements.
    unsafe { bytes(from, len) }
        .zip(offset..)
        .fold(sum, |sum, (byte, at)| {
            let (sum, carry) = sum.overflowing_add(u16::from(byte) << (8 - at % 2 * 8));
            sum + u16::from(carry)
        })
}

/// Instructions that only some CPUs have.
#[derive(Clone, Copy)]
pub(crate) enum Feature {
    #[cfg(target_arch = "x86_64")]
    Pclmul,
    #[cfg(target_arch = "x86_64")]
    PclmulAvx,
    #[cfg(target_arch = "x86_64")]
    VpclmulAvx2,
    #[cfg(target_arch = "x86_64")]
    VpclmulAvx512,
    #[cfg(target_arch = "aarch64")]
    Pmull,
}

impl Feature {
    pub(crate) fn is_present(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        use std::arch::is_x86_feature_detected as has;
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Pclmul => has!("pclmulqdq") && has!("sse4.1"),
            #[cfg(target_arch = "x86_64")]
            Self::PclmulAvx => Self::Pclmul.is_present() && has!("avx"),
            #[cfg(target_arch = "x86_64")]
            Self::VpclmulAvx2 => Self::PclmulAvx.is_present() && has!("vpclmulqdq") && has!("avx2"),
            #[cfg(target_arch = "x86_64")]
            Self::VpclmulAvx512 => Self::VpclmulAvx2.is_present() && has!("avx512bw"),
            #[cfg(target_arch = "aarch64")]
            Self::Pmull => std::arch::is_aarch64_feature_detected!("pmull"),
        }
    }
}

/// # Safety
///
/// There are no requirements in user space, where each thread has the vector registers.
pub(crate) unsafe fn with_vectors<T>(run: impl FnOnce() -> T) -> Option<T> {
    Some(run())
}

thread_local! {
    static CHOSEN: Cell<Option<&'static str>> = const { Cell::new(None) };
}

impl crate::Variant {
    /// Makes this the variant that [`crate::Variant::best`] returns in this thread.
    pub fn choose(&self) {
        CHOSEN.set(Some(self.name));
    }
}

pub(crate) fn allows(name: &str) -> bool {
    CHOSEN.get().is_none_or(|chosen| chosen == name)
}
