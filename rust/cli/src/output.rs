// SPDX-License-Identifier: GPL-2.0

//! Printing to standard output: text, tables, JSON and completion scripts.

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;
use std::fmt::{self, Display};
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

/// Replaces each control character with `?`. A target chooses its own NQN, which must not be able
/// to send escape sequences to the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}

/// Rows that are shown in aligned columns.
pub struct Table(String);

impl Table {
    /// The titles in `header` are separated by spaces.
    pub fn new(header: &str) -> Self {
        Self(header.replace(' ', "\t") + "\n")
    }

    pub fn row(&mut self, cells: &[&dyn Display]) {
        let cells = cells.iter().map(|cell| printable(&cell.to_string()));
        self.0 += &(join(cells, "\t") + "\n");
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut writer = TabWriter::new(Vec::new());
        write!(writer, "{}", self.0).map_err(|_| fmt::Error)?;
        let bytes = writer.into_inner().map_err(|_| fmt::Error)?;
        let text = String::from_utf8_lossy(&bytes);
        writeln!(f, "{}", join(text.lines().map(str::trim_end), "\n"))
    }
}

/// Puts `separator` between the items.
pub fn join(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(separator)
}

/// A table's cell for a value that may be unknown.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// The name that an enum's variant has in JSON.
pub fn word(variant: impl serde::Serialize) -> String {
    let json = serde_json::json!(variant);
    json.as_str().unwrap_or_default().to_owned()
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
