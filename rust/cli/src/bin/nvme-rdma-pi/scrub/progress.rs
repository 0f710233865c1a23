// SPDX-License-Identifier: GPL-2.0

//! What `scrub` prints. A bad block's line comes when the block is found. The search for its file
//! walks a whole file system, and so is made for many blocks at once.

use super::bad_block::BadBlock;
use super::locate::{locate, Location};
use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};
use tools::output::{self, join, printable};
use tools::stack::{Device, Stack};

const REDRAW: Duration = Duration::from_millis(250);
const CLEAR_LINE: &str = "\r\x1b[K";
/// The most bad blocks that wait for [`locate`] to search for their files.
const BATCH: usize = 1 << 16;
/// How long a bad block waits for [`locate`] at most, since the block can pass to another file
/// meanwhile.
const MAX_WAIT: Duration = Duration::from_secs(60);

/// An element of `damaged` in the JSON.
#[derive(Serialize)]
struct Entry {
    #[serde(flatten)]
    bad: BadBlock,
    disk: String,
    #[serde(skip)]
    byte: u64,
    #[serde(flatten)]
    location: Location,
}

/// The totals of a scrub, and the state of its output.
pub struct Progress<'a> {
    stack: &'a Stack,
    /// The name of what is scrubbed, or none for every namespace.
    name: Option<String>,
    is_json: bool,
    bytes_read: u64,
    damaged: u64,
    restamped: u64,
    /// The bad blocks whose volumes and files have yet to be looked up.
    waiting: Vec<Entry>,
    waiting_since: Instant,
    has_printed_entry: bool,
    /// The controllers of the paths that have damaged a block.
    blamed_paths: BTreeSet<String>,
    /// The controllers of the live paths through which no read could be sent.
    unread_paths: BTreeSet<String>,
    start: Instant,
    /// When the progress line is next drawn, or `None` if standard error is not a terminal.
    redraw_at: Option<Instant>,
}

fn short_name(device: &Device) -> &str {
    device.node.trim_start_matches("/dev/")
}

impl<'a> Progress<'a> {
    pub fn begin(stack: &'a Stack, device: Option<&Device>, is_json: bool) -> Result<Self> {
        let name = device.map(|device| short_name(device).to_owned());
        if is_json {
            let (name, size) = (json!(name), json!(device.map(|device| device.block_bytes)));
            output::print(format!(
                r#"{{"disk": {name}, "block_bytes": {size}, "damaged": ["#
            ))?;
        }
        let start = Instant::now();
        Ok(Self {
            stack,
            name,
            is_json,
            bytes_read: 0,
            damaged: 0,
            restamped: 0,
            waiting: Vec::new(),
            waiting_since: start,
            has_printed_entry: false,
            blamed_paths: BTreeSet::new(),
            unread_paths: BTreeSet::new(),
            start,
            redraw_at: io::stderr().is_terminal().then_some(start),
        })
    }

    fn print(&self, text: &str) -> Result<()> {
        if self.redraw_at.is_some() && !text.is_empty() {
            eprint!("{CLEAR_LINE}");
        }
        output::print(text)
    }

    fn describe(
        &self,
        Entry {
            bad, disk, byte, ..
        }: &Entry,
    ) -> String {
        let start = if self.name.as_ref() == Some(disk) {
            ""
        } else {
            &format!("{disk}: ")
        };
        let what = match &*bad.check {
            "read" => "unreadable",
            check => &format!("bad {check}"),
        };
        let kind = if bad.is_on_medium() { "" } else { "path " };
        let end = if bad.restamped { "; restamped" } else { "" };
        format!(
            "{start}block {}, at byte {byte}: {what}, on the {kind}{}{end}\n",
            bad.block, bad.origin
        )
    }

    /// Notes bad blocks of `disk`.
    pub fn add(&mut self, disk: &str, block_bytes: u64, found: Vec<BadBlock>) -> Result<()> {
        let mut text = String::new();
        if self.waiting.is_empty() {
            self.waiting_since = Instant::now();
        }
        for bad in found {
            self.damaged += 1;
            self.restamped += u64::from(bad.restamped);
            self.blamed_paths
                .extend((!bad.is_on_medium()).then(|| bad.origin.clone()));
            let entry = Entry {
                disk: disk.to_owned(),
                byte: bad.block * block_bytes,
                bad,
                location: Location::default(),
            };
            text.extend((!self.is_json).then(|| self.describe(&entry)));
            self.waiting.push(entry);
        }
        self.print(&text)?;
        if self.waiting.len() >= BATCH || self.waiting_since.elapsed() >= MAX_WAIT {
            self.print_locations()?;
        }
        Ok(())
    }

    fn print_locations(&mut self) -> Result<()> {
        // A block that a path has damaged is sound where it is stored, so no file needs mending.
        let mut entries = std::mem::take(&mut self.waiting);
        let mut stored =
            Vec::from_iter(entries.iter_mut().filter(|entry| entry.bad.is_on_medium()));
        let locations = locate(
            self.stack,
            &Vec::from_iter(stored.iter().map(|entry| (&*entry.disk, entry.byte))),
        );
        stored
            .iter_mut()
            .zip(locations)
            .for_each(|(entry, location)| entry.location = location);

        let mut text = String::new();
        for entry in entries {
            if self.is_json {
                let comma = if std::mem::replace(&mut self.has_printed_entry, true) {
                    ","
                } else {
                    ""
                };
                text += &format!("{comma}\n  {}", json!(entry));
            } else if let Some(location) = entry.location.describe() {
                text += &format!(
                    "what {} has in block {}: {location}\n",
                    entry.disk, entry.bad.block
                );
            }
        }
        self.print(&text)
    }

    /// Notes that `bytes` more have been read, and that the scrub of `device` is `percent` done.
    pub fn advance(&mut self, device: &Device, bytes: u64, percent: u64) {
        self.bytes_read += bytes;
        if self.redraw_at.is_some_and(|time| time <= Instant::now()) {
            self.redraw_at = Some(Instant::now() + REDRAW);
            let rate = (self.bytes_read >> 20) as f64 / self.start.elapsed().as_secs_f64();
            let (name, damaged) = (printable(short_name(device)), self.damaged);
            eprint!("{CLEAR_LINE}{name}: {percent}%, {rate:.0} MiB/s, {damaged} bad");
        }
    }

    pub fn bad_blocks(&self) -> u64 {
        self.damaged
    }

    pub fn has_blamed(&self, controller: &str) -> bool {
        self.blamed_paths.contains(controller)
    }

    pub fn skip_path(&mut self, controller: &str, disk: &str, cause: &anyhow::Error) {
        eprintln!("nvme-rdma-pi: the path {controller} to {disk} was not checked: {cause:#}");
        self.unread_paths.insert(controller.to_owned());
    }

    /// Prints the totals, and returns the number of blocks that are still bad. `next` is the byte
    /// at which the scrub has stopped, if that is before its end.
    pub fn end(mut self, next: Option<u64>) -> Result<u64> {
        self.print_locations()?;
        let Self {
            damaged,
            restamped,
            bytes_read,
            ..
        } = self;
        let name = printable(self.name.as_deref().unwrap_or("all namespaces"));
        let mut text = String::new();
        if self.is_json {
            let (next, unread) = (json!(next), json!(self.unread_paths));
            text = format!("\n], \"bytes_read\": {bytes_read}, \"next_offset\": {next}, \"unread_paths\": {unread}}}");
        } else {
            if !self.unread_paths.is_empty() {
                text = format!("paths not checked: {}\n", join(&self.unread_paths, ", "));
            }
            text += &format!("{name}: {bytes_read} bytes read; bad blocks: {damaged}");
            text.extend((restamped != 0).then(|| format!(", of which restamped: {restamped}")));
        }
        self.print(&(text + "\n"))?;
        Ok(damaged - restamped)
    }
}
