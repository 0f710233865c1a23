// SPDX-License-Identifier: GPL-2.0

//! Real DMA for a link: its consumers go through the DMA API, as they do with an adapter.

use crate::ffi::dma::{
    Device,
    Mapping, //
};
use kernel::{
    prelude::*,
    sync::Arc, //
};
use pi_settings::Word;

/// The values of the `dma` parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Virtual,
    Real,
}

impl Word for Mode {
    const WORDS: &'static [(Self, &'static str)] =
        &[(Self::Virtual, "virtual"), (Self::Real, "real")];
    const CHOICES: &'static str = "virtual or real";
}

/// The bytes in one of swiotlb's slots, and in its longest mapping.
const SLOT: u64 = 2 << 10;
const STRIPE: u64 = 256 << 10;
/// The slots in the part of swiotlb that is left fragmented. By default it has four times as many.
const FRAGMENTED_SLOTS: usize = 8192;

pub(crate) struct Dma {
    pub(crate) device: Arc<Device>,
    _fragments: KVVec<Mapping>,
}

impl Dma {
    /// Makes the device. If its DMA is bounced, it keeps every fourth slot of every other stripe.
    ///
    /// A page then takes the last two slots of a group of four, and a shorter buffer after it the
    /// second of the next group, in the middle of a page. A machine that has been up for long is in
    /// that state by chance, and one that has just booted hardly ever. The free stripes take long
    /// mappings, which would otherwise move swiotlb's search past all the fragments.
    pub(crate) fn new() -> Result<Self> {
        let device = Arc::new(Device::new()?, GFP_KERNEL)?;
        let mut fragments = KVVec::with_capacity(FRAGMENTED_SLOTS, GFP_KERNEL)?;
        for _ in 0..FRAGMENTED_SLOTS {
            fragments.push_within_capacity(Mapping::new(&device)?)?;
        }
        fragments.retain(|it| it.address() & (STRIPE | (3 * SLOT)) == 0);
        Ok(Self {
            device,
            _fragments: fragments,
        })
    }
}
