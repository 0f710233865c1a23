// SPDX-License-Identifier: GPL-2.0

//! Lets the CPU read and write scattered memory in order, from start to end.
//!
//! A *run* is one contiguous piece of that memory, such as a `bio_vec` or a scatterlist entry.

use crate::platform::{
    self,
    Runs, //
};
use core::ptr;

/// The memory has fewer bytes than were asked for, or may not be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooShort;

/// A position in a request's memory.
///
/// A program, a device or another cursor may use that memory at the same time, so a cursor makes no
/// Rust reference to it. The memory may also be a PCI device's peer-to-peer memory, which is not
/// cached, and on arm64 faults at an unaligned access.
///
/// # Invariants
///
/// The `left` or `left_in_device` bytes at `at` came from `rest`, and so are valid for reads during
/// `'a`, and for writes too if `rest` says so. `left` is 0 in a device's memory, and
/// `left_in_device` is 0 elsewhere.
#[derive(Clone)]
pub struct Cursor<'a> {
    /// The address of the next byte.
    at: *mut u8,
    /// The bytes that are left of the present run, if that is ordinary memory.
    left: usize,
    /// The bytes that are left of the present run, if that is a PCI device's memory. The count is
    /// apart from `left` so that the fast paths, which test only `left`, never touch such memory.
    left_in_device: usize,
    /// The runs after the present one.
    rest: Runs<'a>,
}

impl<'a> From<Runs<'a>> for Cursor<'a> {
    #[inline]
    fn from(rest: Runs<'a>) -> Self {
        // INVARIANT: There are no bytes at `at` yet.
        Self {
            at: ptr::null_mut(),
            left: 0,
            left_in_device: 0,
            rest,
        }
    }
}

#[cfg(not(target_os = "none"))]
impl<'a> Cursor<'a> {
    /// A cursor at the start of `bytes` that treats each `piece` bytes as a separate run, so that a
    /// test can imitate scattered pages.
    pub fn in_pieces(bytes: &'a mut [u8], piece: usize) -> Self {
        Runs::in_pieces(bytes, piece).into()
    }

    /// A cursor at the start of `bytes`, which are one run.
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self::in_pieces(bytes, usize::MAX)
    }
}

/// A word at any address.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned(u64);

impl Cursor<'_> {
    /// Moves to the start of the next run, if there is one, once the present run is used up.
    #[inline(never)]
    fn next_run(&mut self) {
        if let Some(run) = self.rest.next_run() {
            // INVARIANT: The run has moved from `rest` to `at`.
            self.at = run.start;
            match run.is_device {
                true => self.left_in_device = run.len,
                false => self.left = run.len,
            }
        }
    }

    /// The address of the next byte, and how many bytes of ordinary memory are valid from there.
    #[inline(always)]
    pub(crate) fn peek(&mut self) -> (*mut u8, usize) {
        if self.left == 0 && self.left_in_device == 0 {
            self.next_run();
        }
        (self.at, self.left)
    }

    /// Whether the next byte is in a PCI device's memory.
    #[inline]
    pub fn is_in_device(&mut self) -> bool {
        self.peek();
        self.left_in_device != 0
    }

    /// Fails if the memory may only be read, as that of a write request.
    #[inline(always)]
    pub(crate) fn check_writable(&self) -> Result<(), TooShort> {
        self.rest.is_writable().then_some(()).ok_or(TooShort)
    }

    /// Moves past the next `len` bytes and returns their address, if they are all ordinary memory
    /// of the present run.
    #[inline(always)]
    pub(crate) fn take(&mut self, len: usize) -> Option<*mut u8> {
        self.left = self.left.checked_sub(len)?;
        let at = self.at;
        self.at = at.wrapping_add(len);
        Some(at)
    }

    /// Moves past up to `len` contiguous bytes. Returns their address, their number and whether
    /// they are in a PCI device's memory.
    pub(crate) fn take_part(&mut self, len: usize) -> Result<(*mut u8, usize, bool), TooShort> {
        let is_device = self.is_in_device();
        let left = if is_device {
            &mut self.left_in_device
        } else {
            &mut self.left
        };
        let (at, count) = (self.at, len.min(*left));
        *left = left.wrapping_sub(count);
        self.at = at.wrapping_add(count);
        (count != 0)
            .then_some((at, count, is_device))
            .ok_or(TooShort)
    }

    /// Moves past `len` bytes.
    #[inline(always)]
    pub fn skip(&mut self, len: usize) -> Result<(), TooShort> {
        self.take(len)
            .map_or_else(|| self.skip_runs(len), |_| Ok(()))
    }

    /// The slow path of [`Cursor::skip`], for bytes that are not all ordinary memory of one run.
    #[inline(never)]
    fn skip_runs(&mut self, mut len: usize) -> Result<(), TooShort> {
        while len > 0 {
            len = len.wrapping_sub(self.take_part(len)?.1);
        }
        Ok(())
    }

    /// Copies the next bytes of the memory into all of `bytes`, and moves past them.
    pub fn read(&mut self, mut bytes: &mut [u8]) -> Result<(), TooShort> {
        while !bytes.is_empty() {
            let (from, len, is_device) = self.take_part(bytes.len())?;
            // SAFETY: By the type invariants `from` is valid for reads of `len` bytes, and `bytes`
            // is at least as long. No reference reaches `from`, so the two do not overlap.
            unsafe { platform::load(bytes.as_mut_ptr(), from, len, is_device) };
            bytes = bytes.get_mut(len..).ok_or(TooShort)?;
        }
        Ok(())
    }

    /// Stores `bytes` at the cursor, and moves past them.
    pub fn write(&mut self, mut bytes: &[u8]) -> Result<(), TooShort> {
        self.check_writable()?;
        while !bytes.is_empty() {
            let (to, len, is_device) = self.take_part(bytes.len())?;
            // SAFETY: By the type invariants `to` is valid for writes of `len` bytes, and `bytes`
            // is at least as long. No reference reaches `to`, so the two do not overlap.
            unsafe { platform::store(to, bytes.as_ptr(), len, is_device) };
            bytes = bytes.get(len..).ok_or(TooShort)?;
        }
        Ok(())
    }

    /// Stores `len` zeros at the cursor, and moves past them.
    pub fn clear(&mut self, mut len: usize) -> Result<(), TooShort> {
        static ZEROS: [u8; 1024] = [0; 1024];
        while let Some(zeros @ [_, ..]) = ZEROS.get(..len.min(ZEROS.len())) {
            self.write(zeros)?;
            len = len.wrapping_sub(zeros.len());
        }
        Ok(())
    }

    /// Reads the next 8 bytes, nearly always with one load.
    #[inline(always)]
    pub fn read_word(&mut self) -> Result<[u8; 8], TooShort> {
        let Some(from) = self.take(size_of::<Unaligned>()) else {
            let mut word = [0; 8];
            return self.read(&mut word).map(|()| word);
        };
        // SAFETY: By the type invariants the 8 bytes are valid for reads, and `Unaligned` fits any
        // address. The load is volatile, as `READ_ONCE()` is, because others may change the bytes.
        Ok(unsafe { from.cast::<Unaligned>().read_volatile() }
            .0
            .to_ne_bytes())
    }

    /// Stores 8 bytes at the cursor, nearly always with one store, and moves past them.
    #[inline(always)]
    pub fn write_word(&mut self, word: [u8; 8]) -> Result<(), TooShort> {
        self.check_writable()?;
        let Some(to) = self.take(size_of::<Unaligned>()) else {
            return self.write(&word);
        };
        // SAFETY: By the type invariants the 8 bytes are valid for writes, and `Unaligned` fits any
        // address. The store is volatile, as `WRITE_ONCE()` is, because others may use the bytes.
        unsafe {
            to.cast::<Unaligned>()
                .write_volatile(Unaligned(u64::from_ne_bytes(word)))
        };
        Ok(())
    }
}

/// Blocks in memory, each of which is followed by a gap for its metadata.
#[derive(Clone)]
pub struct Blocks<'a> {
    pub(crate) cursor: Cursor<'a>,
    pub(crate) gap: usize,
}

impl<'a> Blocks<'a> {
    /// The blocks that start at `cursor`, with `gap` bytes after each.
    #[inline]
    pub fn new(cursor: Cursor<'a>, gap: usize) -> Self {
        Self { cursor, gap }
    }
}
