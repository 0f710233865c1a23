// SPDX-License-Identifier: GPL-2.0

//! The list of interfaces that `rxe_cfg start` adds.
//!
//! People edit the file, so [`List`] keeps the bytes that they wrote, and a change touches only the
//! lines of the interface that is added or removed.

use anyhow::{bail, Result};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// The only field after the interface's name that has a meaning. Others are ignored.
const NO_PI: &str = "no-pi";

/// A saved interface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    /// Whether the interface's Soft-RoCE device is to have no integrity handover.
    pub no_pi: bool,
}

/// Keeps each interface once, in order. An interface gets `no_pi` if any of its entries has it.
pub fn merge(all: impl Iterator<Item = Entry>) -> Vec<Entry> {
    let mut entries = Vec::<Entry>::new();
    for entry in all {
        match entries.iter_mut().find(|first| first.name == entry.name) {
            Some(first) => first.no_pi |= entry.no_pi,
            None => entries.push(entry),
        }
    }
    entries
}

/// A line, whose three parts together are its bytes.
struct Line {
    fields: Vec<u8>,
    comment: Vec<u8>,
    end: Vec<u8>,
}

impl Line {
    fn entry(&self) -> Option<Entry> {
        // Files that were joined have byte-order marks in the middle.
        let text = String::from_utf8_lossy(&self.fields);
        let separates = |c: char| c.is_whitespace() || c == '\u{feff}';
        let mut fields = text.split(separates).filter(|field| !field.is_empty());
        Some(Entry {
            name: fields.next()?.to_owned(),
            no_pi: fields.any(|field| field.eq_ignore_ascii_case(NO_PI)),
        })
    }
}

/// The contents of the file.
pub struct List {
    /// The byte-order mark with which the file starts, if there is one.
    start: Vec<u8>,
    lines: Vec<Line>,
}

impl List {
    /// Reads any text whose encoding agrees with ASCII.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.contains(&0) {
            bail!("it has NUL bytes, as UTF-16 does; save it as UTF-8");
        }
        let mut rest = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
        let start = bytes[..bytes.len() - rest.len()].to_vec();
        let mut lines = Vec::new();
        while !rest.is_empty() {
            let mut take_until = |stops: &[u8]| {
                let len = rest.iter().take_while(|byte| !stops.contains(byte)).count();
                let (taken, after) = rest.split_at(len);
                rest = after;
                taken.to_vec()
            };
            let (fields, comment) = (take_until(b"#\r\n"), take_until(b"\r\n"));
            let end_len = if rest.starts_with(b"\r\n") { 2 } else { 1 };
            let (end, after) = rest.split_at(rest.len().min(end_len));
            rest = after;
            lines.push(Line {
                fields,
                comment,
                end: end.to_vec(),
            });
        }
        Ok(Self { start, lines })
    }

    /// The bytes of the file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let lines = self.lines.iter();
        let parts = lines.flat_map(|line| [&line.fields, &line.comment, &line.end]);
        self.start.iter().chain(parts.flatten()).copied().collect()
    }

    /// Each interface once, in order.
    pub fn entries(&self) -> Vec<Entry> {
        merge(self.lines.iter().filter_map(Line::entry))
    }

    /// The entry for an interface.
    pub fn find(&self, name: &str) -> Option<Entry> {
        self.entries().into_iter().find(|entry| entry.name == name)
    }

    /// Adds an interface, unless it is listed. An interface that is listed with `no-pi` keeps that.
    pub fn add(&mut self, entry: &Entry) -> Result<()> {
        let name = &entry.name;
        let read_back = Self::parse(name.as_bytes()).ok().and_then(|l| l.find(name));
        if read_back.is_none() {
            bail!("the name {name:?} cannot be saved, because it has white space or a '#'; use -n");
        }

        let saved = self.find(name);
        if saved.is_none() {
            self.push(name);
        }
        if entry.no_pi && !saved.is_some_and(|saved| saved.no_pi) {
            let is_named = |line: &&mut Line| line.entry().is_some_and(|e| &e.name == name);
            if let Some(Line { fields, .. }) = self.lines.iter_mut().find(is_named) {
                let end = fields.trim_ascii_end().len();
                fields.splice(end..end, format!(" {NO_PI}").into_bytes());
            }
        }
        Ok(())
    }

    /// Adds a line, which ends as the file's first line does.
    fn push(&mut self, text: &str) {
        let first_end = self.lines.first().map(|line| line.end.clone());
        let end = first_end.filter(|end| !end.is_empty());
        let end = end.unwrap_or_else(|| b"\n".into());
        if let Some(last) = self.lines.last_mut().filter(|last| last.end.is_empty()) {
            last.end.clone_from(&end);
        }
        self.lines.push(Line {
            fields: text.into(),
            comment: Vec::new(),
            end,
        });
    }

    /// Forgets the interfaces that `unwanted` picks. Comments on their lines stay.
    pub fn remove(&mut self, unwanted: impl Fn(&str) -> bool) {
        self.lines.retain_mut(|line| {
            if !line.entry().is_some_and(|entry| unwanted(&entry.name)) {
                return true;
            }
            line.fields.clear();
            !line.comment.is_empty()
        });
    }
}
