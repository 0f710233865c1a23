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

/// Takes the size of a block, the source, the destination and the guards, as [`fused::blocks`]
/// does.
type Routine =
    unsafe fn(usize, &mut Blocks<'_>, Option<&mut Blocks<'_>>, &mut [u64]) -> Result<(), TooShort>;

/// A way to copy blocks and compute their CRCs.
///
/// # Invariants
///
/// The routines in `fused` need no instructions beyond those of the feature that is beside them.
pub struct Variant {
    /// A word for the variant, in tests and benchmarks.
    pub name: &'static str,
    /// The bytes that the variant copies in about 10 µs when they are in no cache. x86 cannot
    /// preempt a thread that has the vector registers, so they are given up this often.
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
    // INVARIANT: Each feature is the one that its instructions are documented to need.
    pub const ALL: &'static [Self] = &[
        #[cfg(target_arch = "x86_64")]
        Self::new::<x86::Avx512>("avx512", Feature::VpclmulAvx512, 64 << 10),
        #[cfg(target_arch = "x86_64")]
        Self::new::<x86::Avx2>("avx2", Feature::VpclmulAvx2, 64 << 10),
        #[cfg(target_arch = "x86_64")]
        Self::new::<x86::Avx>("avx", Feature::PclmulAvx, 32 << 10),
        #[cfg(target_arch = "x86_64")]
        Self::new::<x86::Sse>("sse", Feature::Pclmul, 32 << 10),
        #[cfg(target_arch = "aarch64")]
        Self::new::<arm64::Pmull>("pmull", Feature::Pmull, 32 << 10),
        Self::PLAIN,
    ];

    #[allow(dead_code, reason = "some architectures have only the plain variant")]
    const fn new<I: Instructions>(name: &'static str, feature: Feature, stretch: usize) -> Self {
        let routines = [fused::blocks::<I, Crc16>, fused::blocks::<I, Crc64>];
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

    /// Fills `guards` with those of the next blocks of `from`, which have `len` bytes each. If
    /// there is a `to`, the blocks are copied there, unless both are the same memory. Any context.
    ///
    /// The plain variant takes over wherever this one cannot run.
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
                // SAFETY: The CPU has the feature, which by the type invariants is all that
                // `routine` needs besides the registers. `routine` neither sleeps nor asks for
                // those again.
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
