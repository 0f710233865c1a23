// SPDX-License-Identifier: GPL-2.0

//! Standard output.

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;
use std::io::{self, ErrorKind, Write};
use tabwriter::TabWriter;

/// Prints `text`. A reader that has left early, such as `head`, is no error.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}

/// Replaces control characters. A target chooses its own name, which must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}

/// Lays out rows in aligned columns, under a header whose titles are separated by spaces.
pub fn table<const N: usize>(
    header: &str,
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<String> {
    let mut table = TabWriter::new(Vec::new());
    writeln!(table, "{}", header.replace(' ', "\t"))?;
    for row in rows {
        writeln!(table, "{}", row.map(|cell| printable(&cell)).join("\t"))?;
    }
    let text = String::from_utf8(table.into_inner()?)?;
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    Ok(lines.join("\n") + "\n")
}

/// Prints a [`table`].
pub fn print_table<const N: usize>(
    header: &str,
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    print(table(header, rows)?)
}

/// A table's cell for a value that may be unknown.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// Prints `value` as indented JSON.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)? + "\n")
}

/// Prints the completion script of the program whose arguments are `A`.
pub fn print_completions<A: CommandFactory>(shell: Shell) -> Result<()> {
    let (mut command, mut script) = (A::command(), Vec::new());
    let name = command.get_name().to_owned();
    clap_complete::generate(shell, &mut command, name, &mut script);
    print(script)
}
