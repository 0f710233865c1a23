// SPDX-License-Identifier: GPL-2.0

//! The engine's CPU time on this machine, as samples for `make bench`.
//!
//! The kernel's CRC is not at hand here, so ISA-L's stands in for it. The yardstick is ISA-L's
//! routine that copies a block and computes its guard in one pass.

mod ffi;
#[path = "../../tests/support/mod.rs"]
mod support;

use pi_engine::{Command, Converter, Findings, Memory, Tuples};
use std::{hint::black_box, time::Instant};
use support::{Rest, TableCrc};
use t10pi::{Crc16, Crc64, Format, PiType, Width};

const REQUEST: usize = 128 << 10;
const ROUNDS: usize = 8192;
const REPEATS: usize = 9;

struct Isal;

impl Crc16 for Isal {
    fn update(crc: u16, bytes: &[u8]) -> u16 {
        ffi::crc(crc, bytes)
    }
}

impl Crc64 for Isal {
    fn update(crc: u64, bytes: &[u8]) -> u64 {
        <TableCrc as Crc64>::update(crc, bytes)
    }
}

fn sample(block_size: usize, variant: &str, mut request: impl FnMut()) {
    let start = Instant::now();
    (0..ROUNDS).for_each(|_| request());
    let value = start.elapsed().as_secs_f64() * 1e9 / (REQUEST * ROUNDS) as f64;
    println!(
        r#"{{"measure":"engine, {block_size}-byte blocks","variant":"{variant}","value":{value},"unit":"s/GB","basis":"native"}}"#
    );
}

/// `len` bytes that start at a page, as a request's do and bounce pages do.
fn pages(len: usize) -> &'static mut [u8] {
    let bytes = vec![0x5a; len + 4096].leak();
    let start = bytes.as_ptr().align_offset(4096);
    &mut bytes[start..start + len]
}

fn memory(data: &mut [u8]) -> Memory<Rest<'_>> {
    let (data, tuples) = (Rest(black_box(data)), Tuples::Absent);
    Memory { data, tuples }
}

fn main() {
    for block_size in [512, 4096] {
        let command = Command {
            last_block: (REQUEST / block_size - 1) as u16,
            control: Command::CHECK_GUARD | Command::CHECK_REF_TAG,
            ..Command::default()
        };
        let layout = command.layout(Format::with_tuple(
            block_size,
            PiType::Type1,
            Width::Guard16,
        ));
        let [data, wire, other] = [REQUEST, layout.wire_len(), layout.wire_len()].map(pages);
        // The variants take turns, so that a busy moment of the machine hits them alike.
        for _ in 0..REPEATS {
            sample(block_size, "ISA-L", || {
                for (to, from) in other
                    .chunks_mut(block_size + 8)
                    .zip(data.chunks(block_size))
                {
                    black_box(ffi::copy_with_crc(to, from));
                }
            });
            sample(block_size, "write", || {
                let mut converter =
                    Converter::<Isal, _>::new(black_box(layout), wire.chunks_mut(4096));
                assert_eq!(converter.gather(layout.blocks, memory(data)), Ok(()));
            });
            // No peer fills the pages here, so others are readied in their place.
            sample(block_size, "read", || {
                let start = |pages| {
                    Converter::<Isal, _>::new(black_box(layout), <[u8]>::chunks_mut(pages, 4096))
                };
                assert_eq!(start(other).await_peer(), Ok(()));
                let mut converter = start(wire);
                assert_eq!(converter.scatter(layout.blocks, memory(data)), Ok(()));
                assert_eq!(converter.findings(), Findings::default());
            });
        }
    }
}
