// SPDX-License-Identifier: GPL-2.0

//! The driver's debugging messages, through the kernel's dynamic debug.

use crate::link::{self, MODULE};
use anyhow::{bail, ensure, Context, Result};
use std::{fs, path::Path};
use tools::output;

const CONTROL: &str = "/proc/dynamic_debug/control";

/// Reads the argument of `debug`. The classic tool took a level, but the driver has no levels, so
/// any number but 0 means on.
pub fn parse_level(word: &str) -> Result<bool, &'static str> {
    match (word.to_ascii_lowercase().as_str(), word.parse::<u64>()) {
        ("on", _) | (_, Ok(1..)) => Ok(true),
        ("off", _) | (_, Ok(0)) => Ok(false),
        _ => Err("expected on, off or a number"),
    }
}

/// For each of the driver's messages, whether it is printed.
fn messages() -> Result<Vec<bool>> {
    ensure!(link::is_loaded(), "{MODULE} module not loaded");
    let table = match Path::new(CONTROL).exists() {
        true => fs::read(CONTROL).with_context(|| format!("cannot read {CONTROL}"))?,
        false => Vec::new(),
    };
    // A line of `CONTROL` has the form `FILE:LINE [MODULE]FUNCTION =FLAGS "FORMAT"`.
    let owner = format!("[{MODULE}]");
    let is_printed = |line: &str| {
        let mut fields = line.split(' ').skip(1);
        fields.next().filter(|place| place.starts_with(&owner))?;
        Some(fields.next()?.contains('p'))
    };
    let table = String::from_utf8_lossy(&table);
    let messages: Vec<bool> = table.lines().filter_map(is_printed).collect();
    if messages.is_empty() {
        bail!("debug is compiled out: the kernel lacks CONFIG_DYNAMIC_DEBUG");
    }
    Ok(messages)
}

pub fn show() -> Result<()> {
    let is_on = messages()?.contains(&true);
    output::print(format!("Debug is {}\n", if is_on { "ON" } else { "OFF" }))
}

pub fn set(on: bool) -> Result<()> {
    messages()?;
    let query = format!("module {MODULE} {}p\n", if on { '+' } else { '-' });
    fs::write(CONTROL, query).with_context(|| format!("cannot write {CONTROL}"))?;
    show()
}
