// SPDX-License-Identifier: GPL-2.0

//! The command line of `scrub`.

use anyhow::{bail, ensure, Context, Result};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A namespace, a partition, a dm or md device, or a mount point
    #[arg(required_unless_present = "all")]
    pub(super) what: Option<PathBuf>,
    /// Scrub every namespace that has PI
    #[arg(long, conflicts_with_all = ["what", "offset", "length", "restamp", "path"])]
    pub(super) all: bool,
    /// With --all: go on where the last such run stopped, and leave out each namespace that it has
    /// read whole within so many days
    #[arg(long, value_name = "DAYS", conflicts_with = "what")]
    pub(super) every: Option<u64>,
    /// Read everything through this controller, such as nvme2 [default: any, and a sample through
    /// each]
    #[arg(long, value_name = "CONTROLLER", conflicts_with = "restamp")]
    pub(super) path: Option<String>,
    /// Start at this byte of WHAT. Sizes take K, M, G and T
    #[arg(long, value_name = "N", value_parser = parse_size, default_value = "0")]
    pub(super) offset: u64,
    /// Read so many bytes [default: to the end]
    #[arg(long, value_name = "N", value_parser = parse_amount)]
    pub(super) length: Option<u64>,
    /// Read at most so many bytes a second
    #[arg(long, value_name = "N", value_parser = parse_amount)]
    pub(super) rate: Option<u64>,
    /// Rewrite the tuples of bad blocks, and keep their data. No other host may use the disk
    #[arg(long, value_name = "WHICH")]
    pub(super) restamp: Option<Restamp>,
    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Restamp {
    /// Those whose reference tag is as the stock drivers leave it
    Tags,
    /// Every block that fails, so that any damage to its data is no longer seen
    All,
}

/// Reads a number of bytes, which K, M, G or T may follow for a power of 1024.
fn parse_size(text: &str) -> Result<u64> {
    let (digits, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let units = ["", "K", "M", "G", "T"];
    let unit = units
        .iter()
        .position(|known| known.eq_ignore_ascii_case(unit));
    let (Ok(number), Some(power)) = (digits.parse::<u64>(), unit) else {
        bail!("it must be a whole number of bytes, which K, M, G or T may follow");
    };
    let size = number.checked_mul(1 << (10 * power));
    size.context("it is too large")
}

/// Reads a size that must not be 0.
fn parse_amount(text: &str) -> Result<u64> {
    let size = parse_size(text)?;
    ensure!(size != 0, "it must not be 0");
    Ok(size)
}
