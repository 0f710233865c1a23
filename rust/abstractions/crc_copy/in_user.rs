// SPDX-License-Identifier: GPL-2.0

//! What stands in for the kernel in tests and benchmarks. `in_kernel.rs` has the same names.

use crate::keys::{
    CRC16_POLYNOMIAL,
    CRC64_POLYNOMIAL, //
};
use std::{
    cell::Cell,
    marker::PhantomData,
    slice, //
};

/// Contiguous memory, like `kernel_ext::runs::Run`. `is_device` is always false here.
pub(crate) struct Run {
    pub(crate) start: *mut u8,
    pub(crate) len: usize,
    pub(crate) is_device: bool,
}

/// A buffer that is handed out in runs of `piece` bytes, in place of `kernel_ext::runs::Runs`.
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

impl<'a> Runs<'a> {
    /// Presents `bytes` as runs of `piece` bytes each, of which the last may be shorter.
    pub(crate) fn in_pieces(bytes: &'a mut [u8], piece: usize) -> Self {
        // INVARIANT: The borrow of `bytes` is unique, and lasts for `'a`.
        Self {
            at: bytes.as_mut_ptr(),
            left: bytes.len(),
            piece,
            _bytes: PhantomData,
        }
    }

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

/// Copies `len` bytes, as `memmove()` does.
///
/// # Safety
///
/// Both addresses are valid for `len` bytes.
pub(crate) unsafe fn copy(to: *mut u8, from: *const u8, len: usize) {
    // SAFETY: The safety requirements are those of `ptr::copy`.
    unsafe { std::ptr::copy(from, to, len) }
}

/// Copies `len` bytes. User space has no device memory, so this serves as `store` too.
///
/// # Safety
///
/// Both addresses are valid for `len` bytes.
pub(crate) unsafe fn load(to: *mut u8, from: *const u8, len: usize, _is_device: bool) {
    // SAFETY: The safety requirements are those of `copy`.
    unsafe { copy(to, from, len) }
}

pub(crate) use load as store;

/// Iterates over the `len` bytes at `from`.
///
/// # Safety
///
/// `from` is valid for reads of `len` bytes, which do not change while the iterator lives.
unsafe fn bytes(from: *const u8, len: usize) -> impl Iterator<Item = u8> {
    // SAFETY: By the safety requirements the bytes are readable and do not change while the
    // iterator, which holds the only reference to them, lives.
    unsafe { slice::from_raw_parts(from, len) }.iter().copied()
}

/// Extends a CRC-16/T10-DIF a bit at a time, in place of the kernel's `crc_t10dif_update()`.
///
/// # Safety
///
/// `from` is valid for reads of `len` bytes, which do not change during the call.
pub(crate) unsafe fn crc16(crc: u16, from: *const u8, len: usize) -> u16 {
    // SAFETY: `fold` consumes the iterator during this call, for which the safety requirements keep
    // the bytes readable and unchanged.
    unsafe { bytes(from, len) }.fold(crc, |crc, byte| {
        (0..8).fold(crc ^ (u16::from(byte) << 8), |crc, _| {
            (crc << 1) ^ ((crc >> 15) * CRC16_POLYNOMIAL)
        })
    })
}

/// Extends a CRC-64/NVME a bit at a time, in place of the kernel's `crc64_nvme()`.
///
/// # Safety
///
/// `from` is valid for reads of `len` bytes, which do not change during the call.
pub(crate) unsafe fn crc64(crc: u64, from: *const u8, len: usize) -> u64 {
    let polynomial = CRC64_POLYNOMIAL.reverse_bits();
    // SAFETY: `fold` consumes the iterator during this call, for which the safety requirements keep
    // the bytes readable and unchanged.
    !unsafe { bytes(from, len) }.fold(!crc, |crc, byte| {
        (0..8).fold(crc ^ u64::from(byte), |crc, _| {
            (crc >> 1) ^ ((crc & 1) * polynomial)
        })
    })
}

/// Adds bytes that start at `offset` of a message to its ones' complement sum (RFC 1071).
///
/// # Safety
///
/// `from` is valid for reads of `len` bytes, which do not change during the call.
pub(crate) unsafe fn ip_sum(sum: u16, from: *const u8, len: usize, offset: usize) -> u16 {
    // SAFETY: `fold` consumes the iterator during this call, for which the safety requirements keep
    // the bytes readable and unchanged.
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

/// Calls `run`, in place of `kernel_ext::simd::with_vectors`.
///
/// # Safety
///
/// There are no requirements in user space, where each thread has the vector registers.
pub(crate) unsafe fn with_vectors<T>(run: impl FnOnce() -> T) -> Option<T> {
    Some(run())
}

thread_local! {
    static CHOSEN: Cell<Option<&'static str>> = const { Cell::new(None) };
}

/// Makes [`allows`] refuse every variant but `name` in this thread.
pub(crate) fn allow_only(name: &'static str) {
    CHOSEN.set(Some(name));
}

/// Whether [`crate::Variant::best`] may choose the variant `name` in this thread.
pub(crate) fn allows(name: &str) -> bool {
    CHOSEN.get().is_none_or(|chosen| chosen == name)
}
