// SPDX-License-Identifier: GPL-2.0

//! The CPU's vector registers, which kernel code must ask for, and its optional instructions.

use crate::bindings;
use core::mem::MaybeUninit;

const PCLMUL: u32 = bindings::RUST_EXT_PCLMULQDQ | bindings::RUST_EXT_SSE4_1;
const PCLMUL_AVX: u32 = PCLMUL | bindings::RUST_EXT_AVX;
const VPCLMUL_AVX2: u32 = PCLMUL_AVX | bindings::RUST_EXT_VPCLMULQDQ | bindings::RUST_EXT_AVX2;

/// A set of instructions that only some CPUs have. Its value has a bit for each CPU flag that it
/// needs.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Feature {
    /// x86's PCLMULQDQ and SSE4.1.
    Pclmul = PCLMUL,
    /// The instructions of [`Feature::Pclmul`], and AVX.
    PclmulAvx = PCLMUL_AVX,
    /// The instructions of [`Feature::PclmulAvx`], and VPCLMULQDQ and AVX2.
    VpclmulAvx2 = VPCLMUL_AVX2,
    /// The instructions of [`Feature::VpclmulAvx2`] and AVX-512BW, on a CPU that AVX-512 does not
    /// slow down.
    VpclmulAvx512 = VPCLMUL_AVX2 | bindings::RUST_EXT_AVX512BW | bindings::RUST_EXT_FAST_ZMM,
    /// arm64's PMULL on 64-bit words.
    Pmull = bindings::RUST_EXT_PMULL,
}

impl Feature {
    /// Whether every CPU of the machine has the instructions, and the kernel lets them be used.
    #[inline]
    pub fn is_present(self) -> bool {
        // SAFETY: The helper only reads the kernel's record of the CPU's features.
        unsafe { bindings::rust_ext_cpu_features() & self as u32 == self as u32 }
    }
}

/// Whether this context may use the vector registers.
#[inline]
pub fn is_usable() -> bool {
    // SAFETY: The helper only reads the state of this CPU.
    unsafe { bindings::rust_ext_may_use_simd() }
}

/// Claims the vector registers, calls `run`, and gives the registers up. In a context that may not
/// use them, such as some interrupts, it returns `None` without calling `run`.
///
/// # Safety
///
/// `run` does not sleep, and calls nothing that claims the vector registers again. The kernel's
/// CRCs claim them.
#[inline]
pub unsafe fn with_vectors<T>(run: impl FnOnce() -> T) -> Option<T> {
    let mut saved = MaybeUninit::<bindings::rust_ext_simd_state>::uninit();
    // SAFETY: `saved` can be written, and stays in place until `rust_ext_simd_end()` below.
    if !unsafe { bindings::rust_ext_simd_begin(saved.as_mut_ptr()) } {
        return None;
    }
    let result = run();
    // SAFETY: This thread claimed the registers with `saved`, and by the safety requirements `run`
    // has neither slept nor claimed them again.
    unsafe { bindings::rust_ext_simd_end(saved.as_mut_ptr()) };
    Some(result)
}
