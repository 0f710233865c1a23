// SPDX-License-Identifier: GPL-2.0

//! Real DMA for a link. With `dma=real` the link's consumers go through the DMA API, as they do
//! with an adapter.

use crate::ffi::dma::{
    DmaDevice,
    DmaMapping, //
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

/// The size of one of swiotlb's slots (`IO_TLB_SIZE`).
const SLOT: u64 = 2 << 10;
/// The size of swiotlb's longest mapping (`IO_TLB_SEGSIZE` slots).
const STRIPE: u64 = 256 << 10;
/// The number of slots in the part of swiotlb that is left fragmented. By default swiotlb has four
/// times as many.
const FRAGMENTED_SLOTS: usize = 8192;

/// The device for which a link's consumers map their memory.
pub(crate) struct Dma {
    pub(crate) device: Arc<DmaDevice>,
    /// Mappings that are held only to keep swiotlb fragmented.
    _fragments: KVVec<DmaMapping>,
}

impl Dma {
    /// Makes the device. If swiotlb bounces the device's DMA, this function also fragments swiotlb,
    /// by keeping every fourth slot of every other [`STRIPE`] mapped.
    ///
    /// A page then takes the last two slots of a group of four. A shorter buffer that is mapped
    /// next takes the second slot of the next group, and so starts in the middle of a page. A
    /// machine that has been up for long reaches that state by chance, but a test machine that has
    /// just booted hardly ever does. The free stripes take long mappings, which would otherwise
    /// move swiotlb's search past all the fragments.
    pub(crate) fn new() -> Result<Self> {
        let device = Arc::new(DmaDevice::new()?, GFP_KERNEL)?;
        let mut fragments = KVVec::with_capacity(FRAGMENTED_SLOTS, GFP_KERNEL)?;
        for _ in 0..FRAGMENTED_SLOTS {
            fragments.push_within_capacity(DmaMapping::new(&device)?)?;
        }
        fragments.retain(|mapping| mapping.address() & (STRIPE | (3 * SLOT)) == 0);
        Ok(Self {
            device,
            _fragments: fragments,
        })
    }
}
