// SPDX-License-Identifier: GPL-2.0

//! What `scrub` prints. Each bad block is printed when it is found, and none is kept.

use super::{disk::Disk, examine::Bad};
use anyhow::Result;
use serde_json::json;
use std::io::{self, IsTerminal};
use std::ops::Range;
use std::time::{Duration, Instant};
use tools::output;

const REDRAW: Duration = Duration::from_millis(250);
const CLEAR_LINE: &str = "\r\x1b[K";

pub struct Progress<'a> {
    disk: &'a Disk,
    range: Range<u64>,
    is_json: bool,
    /// The first block that has not been scrubbed.
    pub next: u64,
    damaged: u64,
    restamped: u64,
    start: Instant,
    /// When the line on the terminal is next drawn. It is none if there is no terminal.
    redraw_at: Option<Instant>,
}

impl<'a> Progress<'a> {
    pub fn begin(disk: &'a Disk, range: Range<u64>, is_json: bool) -> Result<Self> {
        if is_json {
            let (name, size) = (json!(disk.name), disk.block_bytes);
            let head = format!(r#"{{"disk": {name}, "block_bytes": {size}, "damaged": ["#);
            output::print(head)?;
        }
        let start = Instant::now();
        Ok(Self {
            disk,
            next: range.start,
            range,
            is_json,
            damaged: 0,
            restamped: 0,
            start,
            redraw_at: io::stderr().is_terminal().then_some(start),
        })
    }

    fn bytes_done(&self) -> u64 {
        (self.next - self.range.start) * self.disk.block_bytes
    }

    fn print(&self, text: &str) -> Result<()> {
        if self.redraw_at.is_some() {
            eprint!("{CLEAR_LINE}");
        }
        output::print(text)
    }

    fn describe(&self, bad: &Bad) -> String {
        if self.is_json {
            let comma = if self.damaged == 0 { "" } else { "," };
            return format!("{comma}\n  {}", json!(bad));
        }
        let (block, byte) = (bad.block, bad.block * self.disk.block_bytes);
        let what = match &*bad.check {
            "read" => "unreadable",
            check => &format!("bad {check}"),
        };
        let kind = if bad.is_on_medium() { "" } else { "path " };
        let place = format!("the {kind}{}", bad.origin);
        let end = if bad.restamped { "; restamped" } else { "" };
        format!("block {block}, at byte {byte}: {what}, on {place}{end}\n")
    }

    /// Notes that all blocks before `next` are done, and that these of them were bad.
    pub fn advance(&mut self, next: u64, found: &[Bad]) -> Result<()> {
        let mut text = String::new();
        for bad in found {
            text += &self.describe(bad);
            self.damaged += 1;
            self.restamped += u64::from(bad.restamped);
        }
        self.next = next;
        if !text.is_empty() {
            self.print(&text)?;
        }
        if self.redraw_at.is_some_and(|time| time <= Instant::now()) {
            self.redraw_at = Some(Instant::now() + REDRAW);
            let percent = (next - self.range.start) * 100 / (self.range.end - self.range.start);
            let rate = (self.bytes_done() >> 20) as f64 / self.start.elapsed().as_secs_f64();
            let (name, damaged) = (&self.disk.name, self.damaged);
            eprint!("{CLEAR_LINE}{name}: {percent}%, {rate:.0} MiB/s, {damaged} bad");
        }
        Ok(())
    }

    /// Prints the totals, and returns the number of blocks that are still bad.
    pub fn end(&self) -> Result<u64> {
        let (name, damaged, restamped) = (&self.disk.name, self.damaged, self.restamped);
        let (done, next) = (self.bytes_done(), self.next * self.disk.block_bytes);
        let next = json!((self.next < self.range.end).then_some(next));
        let totals = format!("{name}: {done} bytes read; bad blocks: {damaged}");
        self.print(&match self.is_json {
            true => format!("\n], \"bytes_read\": {done}, \"next_offset\": {next}}}\n"),
            false if restamped == 0 => format!("{totals}\n"),
            false => format!("{totals}, of which restamped: {restamped}\n"),
        })?;
        Ok(damaged - restamped)
    }
}
