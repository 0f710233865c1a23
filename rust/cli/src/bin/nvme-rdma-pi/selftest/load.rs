// SPDX-License-Identifier: GPL-2.0

//! The loads that write good data and expect it back.

use super::direct_io::{fresh_data, random};
use super::scratch::{NvmePath, Scratch, AREA};
use super::settings::Setting;
use crate::{host::Controller, util::eventually};
use anyhow::{anyhow, ensure, Context, Result};
use nix::sched::{sched_getcpu, sched_setaffinity, CpuSet};
use nix::unistd::Pid;
use pi_settings::{MR_IDLE_MS, MR_RESERVE};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::{fs, thread, time::Duration};
use tools::system::read;

/// The sizes of requests, in sectors of 512 bytes. They lie on both sides of a page, of the largest
/// write with in-capsule data, of a Linux target's limit with PI, and of the host's limit.
const SECTORS: [usize; 16] = [
    1, 2, 7, 8, 9, 15, 16, 17, 31, 33, 63, 65, 129, 255, 257, 2049,
];
/// The requests in flight in a deep load.
const DEPTH: u64 = 32;
/// The sectors in the longest request of a deep load.
const DEEP_SECTORS: u64 = 129;
/// The bytes of a request that no path sends as one command.
const BURST: usize = 2 << 20;
/// How long a deep load lasts.
const DEEP_TIME: Duration = Duration::from_secs(3);
/// How long a deep load runs before a reset, and again after the reconnect.
const RESET_MARGIN: Duration = Duration::from_secs(1);
const RECONNECT_TIME: Duration = Duration::from_secs(120);
const DRAIN_TIME: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(50);

/// Where in a page a buffer may start: at its start, and as near to either end as the disk allows.
fn skews(scratch: &Scratch) -> [usize; 4] {
    let least = read(scratch.dir.join("queue/dma_alignment")).map_or(512, |mask: usize| mask + 1);
    [0, least, 2048, 4096usize.saturating_sub(least)].map(|skew| skew.next_multiple_of(least))
}

/// Writes and reads each size from each alignment, one request at a time.
pub fn sizes(scratch: &Scratch) -> Result<String> {
    let (blocks, skews) = (&scratch.blocks, skews(scratch));
    let mut sizes = Vec::from(SECTORS.map(|count| (count << 9).next_multiple_of(blocks.size)));
    sizes.dedup();
    for &len in &sizes {
        for (index, &skew) in skews.iter().enumerate() {
            let start = AREA.start + random() % 256 * blocks.size as u64;
            // Each path in turn writes, and then every path reads. After one write and a read for
            // each path, the round robin has moved on by one, so the next path gets the next write.
            for _ in &scratch.paths {
                let data = fresh_data(len);
                blocks.write(start, &data, skew)?;
                for _ in &scratch.paths {
                    blocks.compare(start, &data, skews[(index + 1) % skews.len()])?;
                }
            }
        }
    }
    let (count, least, most) = (sizes.len(), sizes[0], sizes[sizes.len() - 1]);
    let sizes = format!("{count} sizes from {least} to {most} bytes");
    Ok(format!("{sizes}, at {} alignments", skews.len()))
}

/// Runs `event` under a deep load of random sizes and alignments. Returns the writes verified.
fn under_load(scratch: &Scratch, event: impl FnOnce() -> Result<()>) -> Result<u64> {
    let (blocks, skews) = (&scratch.blocks, skews(scratch));
    let (is_over, verified) = (AtomicBool::new(false), AtomicU64::new(0));
    // All threads run on one CPU. Each CPU has a queue of its own, and only many requests in one
    // queue can empty that queue's pool of MRs.
    let mut cpu = CpuSet::new();
    cpu.set(sched_getcpu()?)?;
    let work = |slot: u64| -> Result<()> {
        sched_setaffinity(Pid::from_raw(0), &cpu)?;
        let start = AREA.start + slot * (AREA.end - AREA.start) / DEPTH;
        let skew = || skews[random() as usize % skews.len()];
        loop {
            let len = ((1 + random() % DEEP_SECTORS) << 9) as usize;
            let data = fresh_data(len.next_multiple_of(blocks.size));
            blocks.write(start, &data, skew())?;
            blocks.compare(start, &data, skew())?;
            verified.fetch_add(1, Relaxed);
            if is_over.load(Relaxed) {
                return Ok(());
            }
        }
    };
    thread::scope(|scope| {
        let workers = Vec::from_iter((0..DEPTH).map(|slot| scope.spawn(move || work(slot))));
        let result = event();
        is_over.store(true, Relaxed);
        let ends = workers.into_iter().map(|worker| worker.join());
        ends.map(|end| end.unwrap_or_else(|_| Err(anyhow!("a thread of the test has crashed"))))
            .fold(result, Result::and)
    })?;
    Ok(verified.into_inner())
}

/// Runs loads that outgrow the pools, so that software serves a share of them.
pub fn depth(scratch: &Scratch) -> Result<String> {
    let offloaded = || scratch.paths.iter().filter(|path| path.has_offload());
    // With `mr_reserve` and `mr_idle_ms` at 1, each pool keeps one MR, and gives back the others as
    // soon as they are idle.
    let mut settings = Vec::new();
    for path in offloaded() {
        for name in [MR_IDLE_MS.name, MR_RESERVE.name] {
            settings.push(Setting::new(&path.controller.pi_dir().join(name), "1")?);
        }
    }
    let is_drained = |path: &NvmePath| {
        let queues = path.controller.io_queues;
        path.pi().is_ok_and(|pi| pi.integrity_mrs <= queues)
    };
    // Eager pools never shrink, and the report then says that software was not reached.
    let drain = || eventually(DRAIN_TIME, POLL, || offloaded().all(is_drained));

    // One long request becomes several commands at once, on every path.
    for skew in skews(scratch) {
        let data = fresh_data(BURST * scratch.paths.len().min(8));
        drain();
        scratch.blocks.write(AREA.start, &data, skew)?;
        drain();
        scratch.blocks.compare(AREA.start, &data, skew)?;
    }

    let count = under_load(scratch, || {
        thread::sleep(DEEP_TIME);
        Ok(())
    })?;
    Ok(format!("{count} writes verified, {DEPTH} at a time"))
}

/// Resets `controller` under a deep load, and waits for it to reconnect.
pub fn reset(scratch: &Scratch, controller: &Controller) -> Result<String> {
    let count = under_load(scratch, || {
        thread::sleep(RESET_MARGIN);
        let dir = controller.dir();
        let is_live = || read::<String>(dir.join("state")).is_some_and(|state| state == "live");
        fs::write(dir.join("reset_controller"), "1").context("the reset failed")?;
        let is_back = eventually(RECONNECT_TIME, POLL, is_live);
        ensure!(is_back, "the controller did not come back");
        thread::sleep(RESET_MARGIN);
        Ok(())
    })?;
    Ok(format!("{count} writes verified around a reset"))
}
