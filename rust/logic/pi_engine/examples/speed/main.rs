// SPDX-License-Identifier: GPL-2.0

//! The engine's CPU time on this machine with each variant of `crc_copy`, as samples for
//! `make bench`.
//!
//! In the cache, one request is converted again and again, and the yardstick is ISA-L's
//! `crc16_t10dif_copy`. In memory, each request has buffers of its own on both sides, and the
//! yardstick is one `memcpy` for each request.

mod ffi;

use crc_copy::Variant;
use pi_engine::{Command, Converter, Cursor, Findings, Layout, Memory, Tuples};
use std::{hint::black_box, time::Instant};
use t10pi::{Format, PiType, Width};

const PAGE: usize = 4096;
const REQUEST: usize = 128 << 10;
/// The room for a request's wire form, which starts at a page as bounce pages do.
const SLOT: usize = REQUEST + PAGE;
/// The requests of a sample. In memory that makes 512 MiB on either side.
const ROUNDS: usize = 4096;
const REPEATS: usize = 5;

/// The buffers of some requests, which take turns.
struct Buffers {
    data: &'static mut [u8],
    wire: &'static mut [u8],
}

impl Buffers {
    fn new(requests: usize) -> Self {
        let pages = |len: usize| {
            let bytes = vec![0x5a; len + PAGE].leak();
            let start = bytes.as_ptr().align_offset(PAGE);
            &mut bytes[start..start + len]
        };
        Self {
            data: pages(requests * REQUEST),
            wire: pages(requests * SLOT),
        }
    }

    /// Prints the time that `request` takes, given the data and the wire, and returns it in s/GB.
    fn sample(
        &mut self,
        measure: &str,
        name: &str,
        mut request: impl FnMut(&mut [u8], &mut [u8]),
    ) -> f64 {
        let (requests, start) = (self.data.len() / REQUEST, Instant::now());
        for slot in (0..requests).cycle().take(ROUNDS) {
            let data = &mut self.data[slot * REQUEST..][..REQUEST];
            request(
                black_box(data),
                black_box(&mut self.wire[slot * SLOT..][..SLOT]),
            );
        }
        let value = start.elapsed().as_secs_f64() * 1e9 / (REQUEST * ROUNDS) as f64;
        record(measure, name, value, "s/GB");
        value
    }

    /// Times a write and a read with each variant, and returns the slower of the two for each.
    fn sample_engine(&mut self, measure: &str, layout: Layout) -> Vec<(&'static Variant, f64)> {
        let mut times = Vec::new();
        // The plain variant has no fast CRC outside the kernel.
        for variant in Variant::ALL
            .iter()
            .filter(|variant| variant.is_supported() && variant.name != "plain")
        {
            variant.choose();
            let write = self.sample(
                measure,
                &format!("write, {}", variant.name),
                |data, wire| {
                    let mut converter =
                        Converter::new(black_box(layout), Cursor::in_pieces(wire, PAGE));
                    assert_eq!(converter.gather(layout.blocks, memory(data)), Ok(()));
                },
            );
            // No peer fills the wire here, so other pages are readied for a peer in its place.
            let mut other = vec![0; SLOT];
            let read = self.sample(measure, &format!("read, {}", variant.name), |data, wire| {
                let (layout, wire) = (black_box(layout), Cursor::in_pieces(wire, PAGE));
                assert_eq!(
                    layout.await_peer(Cursor::in_pieces(&mut other, PAGE)),
                    Ok(())
                );
                assert!(!layout.is_cut_short(wire.clone()));
                let mut converter = Converter::new(layout, wire);
                assert_eq!(converter.scatter(layout.blocks, memory(data)), Ok(()));
                assert_eq!(converter.findings(), Findings::default());
            });
            times.push((variant, write.max(read)));
        }
        times
    }
}

fn memory(data: &mut [u8]) -> Memory<'_> {
    Memory {
        data: Cursor::in_pieces(data, PAGE),
        tuples: Tuples::Absent,
    }
}

fn record(measure: &str, variant: &str, value: f64, unit: &str) {
    println!(
        r#"{{"measure":"{measure}","variant":"{variant}","value":{value},"unit":"{unit}","basis":"native"}}"#
    );
}

fn layout(block_size: usize, width: Width) -> Layout {
    let command = Command {
        last_block: (REQUEST / block_size - 1) as u16,
        control: Command::CHECK_GUARD | Command::CHECK_REF_TAG,
        ..Command::default()
    };
    command.layout(Format::with_tuple(block_size, PiType::Type1, width))
}

fn main() {
    let (mut warm, mut cold) = (Buffers::new(1), Buffers::new(ROUNDS));
    // The contestants take turns, so that a busy moment of the machine hits them alike.
    for _ in 0..REPEATS {
        for (block_size, width) in [
            (512, Width::Guard16),
            (4096, Width::Guard16),
            (4096, Width::Guard64),
        ] {
            let format = format!("{block_size}+{}", width.size());
            let (layout, stride) = (layout(block_size, width), block_size + width.size());

            let measure = format!("engine in the cache, {format}");
            warm.sample(&measure, "ISA-L", |data, wire| {
                for (to, from) in wire.chunks_mut(stride).zip(data.chunks(block_size)) {
                    black_box(ffi::copy_with_crc(to, from));
                }
            });
            warm.sample_engine(&measure, layout);

            let measure = format!("engine in memory, {format}");
            cold.sample(&measure, "memcpy", |data, wire| {
                wire[..REQUEST].copy_from_slice(data)
            });
            for (variant, time) in cold.sample_engine(&measure, layout) {
                let micros = time * variant.stretch as f64 / 1000.0;
                record("stretch without preemption", variant.name, micros, "us");
            }
        }
    }
}
