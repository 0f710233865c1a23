// SPDX-License-Identifier: GPL-2.0

//! Chooses the instructions by the CPU's features, and bounds each use of the vector registers.

#[cfg(target_arch = "aarch64")]
use crate::arm64;
#[cfg(target_arch = "x86_64")]
use crate::x86;
use crate::{
    cursor::{
        Blocks,
        TooShort, //
    },
    fused::{
        self,
        Instructions, //
    },
    keys::{
        Crc16,
        Crc64, //
    },
    plain::{
        self,
        Guard, //
    },
    platform::{
        self,
        Feature, //
    }, //
};

/// An instance of [`fused::blocks`]. Its arguments are the size of a block, the source, the
/// destination and the guards to fill.
type Routine =
    unsafe fn(usize, &mut Blocks<'_>, Option<&mut Blocks<'_>>, &mut [u64]) -> Result<(), TooShort>;

/// A way to copy blocks and compute their CRCs.
///
/// # Invariants
///
/// The routines in the field `fused` run on any CPU that has the [`Feature`] in that field.
pub struct Variant {
    /// The name by which tests and benchmarks choose and report the variant.
    pub name: &'static str,
    /// The bytes that the variant copies in about 10 µs when they are in no cache. x86 cannot
    /// preempt a thread that has the vector registers, so [`Variant::copy`] gives the registers up
    /// after this many bytes.
    pub stretch: usize,
    /// What the CPU must have, and the routines for the 16-bit and the 64-bit CRC.
    fused: Option<(Feature, [Routine; 2])>,
}

impl Variant {
    /// The variant that every CPU has. In the kernel it calls the kernel's CRCs.
    const PLAIN: Self = Self {
        name: "plain",
        stretch: usize::MAX,
        fused: None,
    };

    /// The variants for this architecture, with the fastest first.
    pub const ALL: &'static [Self] = &[
        #[cfg(target_arch = "x86_64")]
        // SAFETY: `Avx512` needs VPCLMULQDQ and AVX-512BW, and what `Avx2` needs.
        // `Feature::VpclmulAvx512` covers all of that.
        unsafe {
            Self::new::<x86::Avx512>("avx512", Feature::VpclmulAvx512, 64 << 10)
        },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: `Avx2` needs VPCLMULQDQ and AVX2, and what `Avx` needs. `Feature::VpclmulAvx2`
        // covers all of that.
        unsafe {
            Self::new::<x86::Avx2>("avx2", Feature::VpclmulAvx2, 64 << 10)
        },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: `Avx` needs AVX, and what `Sse` needs. `Feature::PclmulAvx` covers all of that.
        unsafe {
            Self::new::<x86::Avx>("avx", Feature::PclmulAvx, 32 << 10)
        },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: `Sse` needs PCLMULQDQ and SSE4.1. `Feature::Pclmul` covers all of that.
        unsafe {
            Self::new::<x86::Sse>("sse", Feature::Pclmul, 32 << 10)
        },
        #[cfg(target_arch = "aarch64")]
        // SAFETY: `Pmull` needs only PMULL, which `Feature::Pmull` stands for.
        unsafe {
            Self::new::<arm64::Pmull>("pmull", Feature::Pmull, 32 << 10)
        },
        Self::PLAIN,
    ];

    /// The variant that runs the instructions `I` on a CPU that has `feature`.
    ///
    /// # Safety
    ///
    /// A CPU that has `feature` has every instruction that `I` uses.
    #[allow(dead_code, reason = "some architectures have only the plain variant")]
    const unsafe fn new<I: Instructions>(
        name: &'static str,
        feature: Feature,
        stretch: usize,
    ) -> Self {
        let routines = [fused::blocks::<I, Crc16>, fused::blocks::<I, Crc64>];
        // INVARIANT: By the safety requirements `feature` covers the instructions of `routines`.
        Self {
            name,
            stretch,
            fused: Some((feature, routines)),
        }
    }

    /// Whether this CPU can run the variant.
    #[inline]
    pub fn is_supported(&self) -> bool {
        self.fused.is_none_or(|(feature, _)| feature.is_present())
    }

    /// The fastest variant that this CPU can run.
    pub fn best() -> &'static Self {
        let mut allowed = Self::ALL
            .iter()
            .filter(|variant| platform::allows(variant.name));
        allowed
            .find(|variant| variant.is_supported())
            .unwrap_or(&Self::PLAIN)
    }

    /// Makes [`Variant::best`] return this variant in the calling thread, if the CPU can run it.
    /// Tests and benchmarks use this to cover each variant.
    #[cfg(not(target_os = "none"))]
    pub fn choose(&self) {
        platform::allow_only(self.name);
    }

    /// Computes the guards of the next `guards.len()` blocks of `from`, which have `len` bytes
    /// each, and stores them in `guards`. If there is a `to`, the blocks are copied there, unless
    /// both are the same memory. It may be called in any context.
    ///
    /// `plain::block` does the work if the CPU lacks this variant, the context may not use the
    /// vector registers, either side is in a PCI device's memory, or `kind` is not a CRC.
    pub fn copy(
        &self,
        kind: Guard,
        len: usize,
        from: &mut Blocks<'_>,
        mut to: Option<&mut Blocks<'_>>,
        guards: &mut [u64],
    ) -> Result<(), TooShort> {
        let routine = match (kind, self.fused.filter(|_| self.is_supported())) {
            (Guard::Crc16, Some((_, [routine, _]))) | (Guard::Crc64, Some((_, [_, routine]))) => {
                Some(routine)
            }
            _ => None,
        };
        let count = self.stretch.checked_div(len).unwrap_or(0).max(1);
        for guards in guards.chunks_mut(count) {
            let is_in_device = from.cursor.is_in_device()
                || to.as_mut().is_some_and(|to| to.cursor.is_in_device());
            let fused = routine.filter(|_| !is_in_device).and_then(|routine| {
                // SAFETY: `is_supported` has found the feature, which by the type invariants is all
                // that `routine` needs besides the vector registers that `with_vectors` claims.
                // `routine` neither sleeps nor claims the registers again.
                unsafe { platform::with_vectors(|| routine(len, from, to.as_deref_mut(), guards)) }
            });
            fused.unwrap_or_else(|| {
                guards.iter_mut().try_for_each(|guard| {
                    let target = to.as_mut().map(|to| &mut to.cursor);
                    *guard = plain::block(kind, len, &mut from.cursor, target)?;
                    from.cursor.skip(from.gap)?;
                    to.as_mut().map_or(Ok(()), |to| to.cursor.skip(to.gap))
                })
            })?;
        }
        Ok(())
    }
}
