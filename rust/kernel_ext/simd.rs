// SPDX-License-Identifier: GPL-2.0

//! The CPU's vector registers, which kernel code must ask for, and its optional instructions.

use crate::bindings;
use core::mem::MaybeUninit;

/// Instructions that only some CPUs have.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Feature {
    /// x86's PCLMULQDQ and SSE4.1.
    Pclmul = bindings::RUST_EXT_PCLMUL,
    /// Those of [`Feature::Pclmul`], with AVX.
    PclmulAvx = bindings::RUST_EXT_PCLMUL_AVX,
    /// Those of [`Feature::PclmulAvx`], with VPCLMULQDQ and AVX2.
    VpclmulAvx2 = bindings::RUST_EXT_VPCLMUL_AVX2,
    /// Those of [`Feature::VpclmulAvx2`] with AVX-512BW, on a CPU that AVX-512 does not slow down.
    VpclmulAvx512 = bindings::RUST_EXT_VPCLMUL_AVX512,
    /// arm64's PMULL on 64-bit words.
    Pmull = bindings::RUST_EXT_PMULL,
}

impl Feature {
    /// Whether every CPU of the machine has the instructions, and the kernel lets them be used.
    #[inline]
    pub fn is_present(self) -> bool {
        // SAFETY: The helper only reads the kernel's record of the CPU's features.
        unsafe { bindings::rust_ext_cpu_features() & self as u32 != 0 }
    }
}

/// Whether this context may use the vector registers.
#[inline]
pub fn is_usable() -> bool {
    // SAFETY: The helper only reads the state of this CPU.
    unsafe { bindings::rust_ext_may_use_simd() }
}

/// Calls `run` while the vector registers may be used. Returns nothing in a context that may not
/// use them, such as some interrupts.
///
/// # Safety
///
/// `run` does not sleep, and calls nothing that asks for the registers again, as the kernel's CRCs
/// do.
#[inline]
pub unsafe fn with_vectors<T>(run: impl FnOnce() -> T) -> Option<T> {
    let mut saved = MaybeUninit::<bindings::rust_ext_simd_state>::uninit();
    // SAFETY: `saved` can be written, and stays in place until the section has ended below.
    if !unsafe { bindings::rust_ext_simd_begin(saved.as_mut_ptr()) } {
        return None;
    }
    let result = run();
    // SAFETY: This thread began the section with `saved`, and by the safety requirements `run` has
    // left the section as it was.
    unsafe { bindings::rust_ext_simd_end(saved.as_mut_ptr()) };
    Some(result)
}
