// SPDX-License-Identifier: GPL-2.0

//! The bios of a block request, as its driver sees them.
//!
//! C headers: `include/linux/bio.h` and `include/linux/bio-integrity.h`.
//!
//! # Examples
//!
//! ```
//! let metadata_bytes: usize = first.chain().filter_map(Bio::payload).map(|p| p.size).sum();
//! ```

use crate::{
    bindings,
    runs::Runs, //
};
use kernel::{
    bindings::bio,
    types::Opaque, //
};

/// A `struct bio`.
///
/// # Invariants
///
/// The bio carries data. While a reference to it lives, this thread is the driver that holds its
/// request. So nobody else changes the bio, the bios that follow through `bi_next` or their
/// integrity payloads, and the memory that they all describe stays allocated.
#[repr(transparent)]
pub struct Bio(Opaque<bio>);

/// The integrity payload of a bio: the metadata of its blocks.
pub struct Payload<'a> {
    /// The metadata.
    pub runs: Runs<'a>,
    /// The length of the metadata in bytes.
    pub size: usize,
    /// The reference tag of the first block, as the bio's submitter numbers blocks.
    pub seed: u64,
    /// Whether the block layer attached the payload to this very bio (`BIP_BLOCK_INTEGRITY`). The
    /// payload of a clone does not say who made the original.
    pub from_block_layer: bool,
    /// Whether the reference tags have already been changed from the submitter's to the disk's
    /// (`BIP_MAPPED_INTEGRITY`).
    pub is_mapped: bool,
    /// Whether the payload's owner wants the guards checked (`BIP_CHECK_GUARD`).
    pub checks_guard: bool,
    /// Whether the payload's owner wants the reference tags checked (`BIP_CHECK_REFTAG`).
    pub checks_ref_tag: bool,
    /// The application tag that the payload's owner wants checked, if any (`BIP_CHECK_APPTAG`).
    pub app_tag: Option<u16>,
}

impl Bio {
    /// Borrows a bio from C, unless `ptr` is null.
    ///
    /// # Safety
    ///
    /// `ptr` is null, or points to a bio that meets the type's invariants for `'a`.
    pub unsafe fn from_raw<'a>(ptr: *mut bio) -> Option<&'a Self> {
        // SAFETY: `Self` is transparent, and the caller keeps `ptr` valid for `'a`.
        unsafe { ptr.cast::<Self>().as_ref() }
    }

    /// This bio, and those that follow it in its request.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        // SAFETY: `bi_next` is null or the next bio of the request, which the type invariants cover
        // for as long as `self` is borrowed.
        core::iter::successors(Some(self), |bio| unsafe {
            Self::from_raw((*bio.0.get()).bi_next)
        })
    }

    /// The bytes of data.
    pub fn size(&self) -> usize {
        // SAFETY: By the type invariants the bio is valid, and nobody else writes to `bi_iter`.
        unsafe { (*self.0.get()).bi_iter.bi_size as usize }
    }

    fn is_read(&self) -> bool {
        // SAFETY: By the type invariants the bio is valid, and nobody else writes to the `bi_opf`
        // that the helper reads.
        unsafe { bindings::rust_ext_bio_is_read(self.0.get()) }
    }

    /// The data, which can be written only if the bio is a read.
    pub fn data(&self) -> Runs<'_> {
        let bio = self.0.get();
        // SAFETY: `bi_iter` indexes `bi_io_vec`. By the type invariants both stay as they are, and
        // their memory stays, while `self` is borrowed. Only a read's memory, which the driver is
        // meant to fill, is made writable.
        unsafe { Runs::of_bvecs((*bio).bi_io_vec, (*bio).bi_iter, self.is_read()) }
    }

    /// The integrity payload, if there is one.
    pub fn payload(&self) -> Option<Payload<'_>> {
        let mut raw = bindings::rust_ext_payload::default();
        // SAFETY: By the type invariants the bio and any payload are valid and do not change. The
        // helper writes only to `raw`.
        unsafe { bindings::rust_ext_bio_payload(self.0.get(), &mut raw) }.then(|| Payload {
            // SAFETY: The helper took `iter` and `vec` from one payload, whose memory the type
            // invariants keep while `self` is borrowed. That memory is made writable only for a
            // read.
            runs: unsafe { Runs::of_bvecs(raw.vec, raw.iter, self.is_read()) },
            size: raw.iter.bi_size as usize,
            seed: raw.iter.bi_sector,
            from_block_layer: raw.from_block_layer,
            is_mapped: raw.is_mapped,
            checks_guard: raw.checks_guard,
            checks_ref_tag: raw.checks_ref_tag,
            app_tag: raw.checks_app_tag.then_some(raw.app_tag),
        })
    }

    /// Calls `flush_dcache_page()` on the pages of the bio's data and metadata, so that programs
    /// see what the CPU has stored there. It does nothing where the architecture needs no such
    /// flush.
    #[inline]
    pub fn flush_dcache(&self) {
        // SAFETY: By the type invariants the bio, its payload and their pages are valid and do not
        // change.
        unsafe { bindings::rust_ext_bio_flush_dcache(self.0.get()) };
    }

    /// If the bio is a read, clears its payload's `BIP_CHECK_*` flags, so that the payload's owner
    /// does not check the tuples when the bio completes. See [`crate::compat::CAN_CLEAR_CHECKS`].
    pub fn skip_checks(&self) {
        if !self.is_read() {
            return;
        }
        // SAFETY: By the invariants, only this thread changes the bio and its payload, and the
        // helper writes to nothing else.
        unsafe { bindings::rust_ext_bio_clear_checks(self.0.get()) };
    }
}
