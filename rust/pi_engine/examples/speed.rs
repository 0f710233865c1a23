// SPDX-License-Identifier: GPL-2.0

//! The engine's CPU time on this machine, beside that of `memcpy`, as samples for `make bench`.
//!
//! The kernel's CRC uses the CPU's carry-less multiplication, and is not at hand here. So a read is
//! timed with no CRC, which is the engine's own cost, and with a portable one, which is slower than
//! the kernel's.

#[path = "../tests/support/mod.rs"]
mod support;

use pi_engine::{Command, Converter, Format, Layout, Memory, Tuples};
use std::{hint::black_box, time::Instant};
use support::{Rest, TableCrc};
use t10pi::Width;

const REQUEST: usize = 128 << 10;
const ROUNDS: usize = 4096;

fn sample(block_size: usize, variant: &str, mut request: impl FnMut()) {
    for _ in 0..5 {
        let start = Instant::now();
        (0..ROUNDS).for_each(|_| request());
        let value = start.elapsed().as_secs_f64() * 1e9 / (REQUEST * ROUNDS) as f64;
        println!(
            r#"{{"measure":"engine, {block_size}-byte blocks","variant":"{variant}","value":{value},"unit":"s/GB","basis":"native"}}"#
        );
    }
}

fn convert(layout: Layout, is_read: bool, [data, tuples, wire]: &mut [Vec<u8>; 3]) {
    let memory = Memory {
        data: Rest(data),
        tuples: Tuples::Apart(Rest(tuples), None),
    };
    let mut converter = Converter::<TableCrc, _>::new(layout, wire.chunks_mut(4096));
    let result = match is_read {
        true => converter.scatter(layout.blocks, memory),
        false => converter.gather(layout.blocks, memory),
    };
    assert_eq!((result, converter.damage()), (Ok(()), None));
}

fn main() {
    for block_size in [512, 4096] {
        let last_block = (REQUEST / block_size - 1) as u16;
        let command = Command {
            last_block,
            control: 0,
            ref_tag: 0,
            app_tag: 0,
            app_tag_mask: 0,
        };
        let mut layout = command.layout(Format {
            block_size,
            width: Width::Guard16,
            is_type3: false,
        });
        // Zeros are valid blocks, and take as long as any others.
        let mut buffers = [REQUEST, layout.tuples_len(), layout.wire_len()].map(|len| vec![0; len]);
        sample(block_size, "memcpy", || {
            let [data, _, wire] = black_box(&mut buffers);
            wire[..REQUEST].copy_from_slice(data);
        });
        sample(block_size, "write", || {
            convert(layout, false, black_box(&mut buffers))
        });
        sample(block_size, "read, no CRC", || {
            convert(layout, true, black_box(&mut buffers))
        });
        layout.scheme.checks.guard = true;
        sample(block_size, "read, table CRC", || {
            convert(layout, true, black_box(&mut buffers))
        });
    }
}
