// SPDX-License-Identifier: GPL-2.0

//! Times the software engine in the kernel for `make bench`, from taking bounce pages to giving
//! them back. The module is this one file, and has no locks of its own.
//!
//! # Normal operation
//!
//! Loading the module calls `run` for blocks of 512 and of 4096 bytes. `run` has `sample` time and
//! log three cases: a `memcpy` and a CRC as the yardstick, a write (`Converter::gather`), and a
//! read (`Layout::await_peer` and `Converter::scatter`).
//!
//! # Recovery
//!
//! There is nothing to recover. If an allocation or a check fails, `run` returns the error and the
//! module does not load.

#![allow(clippy::arithmetic_side_effects)]

use core::hint::black_box;
use kernel::prelude::*;
use kernel_ext::{
    crc,
    pages::Pages,
    task::now_ms,
    work::WorkQueue, //
};
use pi_engine::{
    Cache,
    Command,
    Findings,
    Memory,
    Reserve,
    Store,
    Tuples, //
};
use t10pi::{
    Format,
    PiType,
    Width, //
};

module! {
    type: Bench,
    name: "pi_engine_bench",
    description: "Benchmark of the software engine for protection information",
    license: "GPL",
}

/// The data bytes of each request.
const REQUEST: usize = 128 << 10;
/// The requests in one sample. With 1,000, a sample's milliseconds are microseconds per request.
const ROUNDS: usize = 1000;

/// Logs the microseconds that one call of `request` takes, on average.
fn sample(block_size: usize, variant: &str, mut request: impl FnMut() -> Result) -> Result {
    let start = now_ms();
    (0..ROUNDS).try_for_each(|_| request())?;
    pr_info!("{} {} {}\n", block_size, now_ms() - start, variant);
    Ok(())
}

/// Times each case with blocks of `block_size` bytes.
fn run(block_size: usize) -> Result {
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
    let cache = Cache::new(&Store::new(
        c"pi_engine_bench",
        &WorkQueue::new(c"pi_engine_bench")?,
    )?)?;
    let reserve = KBox::pin_init(Reserve::new(), GFP_KERNEL)?;
    let (mut data, len) = (Pages::new(REQUEST, GFP_KERNEL)?, layout.wire_len());

    let from = KVVec::from_elem(0x5a, REQUEST, GFP_KERNEL)?;
    let mut to = KVVec::from_elem(0, REQUEST, GFP_KERNEL)?;
    sample(block_size, "memcpy and CRC", || {
        to.copy_from_slice(black_box(&from));
        black_box(crc::t10dif(0, &to));
        Ok(())
    })?;

    sample(block_size, "write", || {
        let mut bounce = cache.take(&reserve, len)?;
        let (data, tuples) = (data.runs().into(), Tuples::Absent);
        let result = bounce
            .converter(layout)
            .gather(layout.blocks, Memory { data, tuples });
        cache.give(&reserve, bounce);
        result.or(Err(EIO))
    })?;

    // No peer fills the pages here, so the blocks are read from `filled`, which the cache hands
    // back with the contents of the last write.
    let mut filled = cache.take(&reserve, len)?;
    sample(block_size, "read", || {
        let mut bounce = cache.take(&reserve, len)?;
        layout.await_peer(bounce.cursor()).or(Err(EIO))?;
        let is_cut_short = layout.is_cut_short(filled.cursor());
        let (data, tuples, mut converter) =
            (data.runs().into(), Tuples::Absent, filled.converter(layout));
        converter
            .scatter(layout.blocks, Memory { data, tuples })
            .or(Err(EIO))?;
        cache.give(&reserve, bounce);
        (!is_cut_short && converter.findings() == Findings::default())
            .then_some(())
            .ok_or(EIO)
    })
}

struct Bench;

impl kernel::Module for Bench {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        [512, 4096].into_iter().try_for_each(run).map(|()| Self)
    }
}
