// SPDX-License-Identifier: GPL-2.0

//! The configuration as `modprobe` understands it, and options as the kernel splits them.

use anyhow::{Context, Result};
use std::io::{BufRead, BufReader};
use std::{path::PathBuf, process::Stdio};
use tools::system::program;

/// A line such as `options nvme_rdma pi_enable=0`.
pub struct Line {
    pub text: String,
    pub command: String,
    /// The module's name, in which `modprobe` has turned dashes into underscores.
    pub module: String,
    pub rest: String,
}

impl Line {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, ' ').map(|part| part.trim().to_owned());
        Some(Self {
            text: text.trim().to_owned(),
            command: parts.next()?,
            module: parts.next()?,
            rest: parts.next().unwrap_or_default(),
        })
    }
}

/// The configuration that `modprobe` reads from `dirs`, or from its usual folders if `dirs` is
/// empty. The options on the kernel's command line are included.
pub fn configuration(dirs: &[PathBuf]) -> Result<Vec<Line>> {
    let mut command = program("modprobe");
    for dir in dirs {
        command.arg("--config").arg(dir);
    }
    // The warnings of `modprobe` are about every module's lines, so they are dropped.
    // `files::check` explains the bad lines that are meant for our modules.
    command.arg("--showconfig").stderr(Stdio::null());
    let child = command.stdout(Stdio::piped()).spawn();
    let mut child = child.context("cannot run modprobe")?;
    let output = BufReader::new(child.stdout.take().context("modprobe has no output")?);
    // Tens of thousands of aliases follow the configuration, and need not be read.
    let lines = output
        .split(b'\n')
        .map_while(Result::ok)
        .map(|line| String::from_utf8_lossy(&line).into_owned())
        .take_while(|line| !line.starts_with("# End of configuration files"))
        .filter_map(|line| Line::parse(&line))
        .collect();
    child.wait()?;
    Ok(lines)
}

/// One option, such as `pi_enable=0`.
pub struct ModuleOption<'a> {
    pub text: &'a str,
    /// The parameter's name, with underscores for dashes, since the kernel treats the two alike.
    pub name: String,
    pub value: Option<&'a str>,
}

/// Splits at white space outside double quotes, as the kernel does.
pub fn words(text: &str) -> impl Iterator<Item = ModuleOption<'_>> {
    // The kernel drops only the quotes around a whole option or a whole value.
    fn unquote(text: &str) -> &str {
        let inner = text.strip_prefix('"');
        inner.map_or(text, |inner| inner.strip_suffix('"').unwrap_or(inner))
    }
    let mut quoted = false;
    let words = text.split(move |c: char| {
        quoted ^= c == '"';
        c.is_ascii_whitespace() && !quoted
    });
    words.filter(|text| !text.is_empty()).map(|text| {
        let mut parts = unquote(text).splitn(2, '=');
        ModuleOption {
            text,
            name: parts.next().unwrap_or_default().replace('-', "_"),
            value: parts.next().map(unquote),
        }
    })
}
