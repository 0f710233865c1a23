// SPDX-License-Identifier: GPL-2.0

//! A region's memory, for the property tests and the fuzzer.

use t10pi::{AccessError, Area, Memory};

/// Data and metadata. An access outside them panics.
#[derive(Clone, Debug, PartialEq)]
pub struct Buffers(pub [Vec<u8>; 2]);

impl Memory for Buffers {
    fn read(&self, area: Area, offset: usize, bytes: &mut [u8]) -> Result<(), AccessError> {
        bytes.copy_from_slice(&self.0[area as usize][offset..][..bytes.len()]);
        Ok(())
    }

    fn write(&mut self, area: Area, offset: usize, bytes: &[u8]) -> Result<(), AccessError> {
        self.0[area as usize][offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}
