// SPDX-License-Identifier: GPL-2.0

//! Lines that are meant for our modules and that `modprobe` never gets to use.
//!
//! `modprobe --showconfig` cannot show these, so the files themselves are read.

use super::{report::Level, values, Id, Report};
use crate::side::{HOST, TARGET};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};
use tools::system;

/// A file in one of these folders hides those of the same name in the later ones.
const DIRS: [&str; 5] = [
    "/etc/modprobe.d",
    "/run/modprobe.d",
    "/usr/local/lib/modprobe.d",
    "/usr/lib/modprobe.d",
    "/lib/modprobe.d",
];
const COMMANDS: [&str; 7] = [
    "alias",
    "blacklist",
    "install",
    "options",
    "remove",
    "softdep",
    "weakdep",
];
/// A file with one of these endings is a copy, or has been set aside on purpose.
const SET_ASIDE: [&str; 12] = [
    "~",
    ".bak",
    ".old",
    ".orig",
    ".save",
    ".swp",
    ".off",
    ".disabled",
    ".dpkg-old",
    ".dpkg-dist",
    ".dpkg-bak",
    ".rpmsave",
];
const BYTE_ORDER_MARK: char = '\u{feff}';
const MOVE: &str = "put its options in a file of /etc/modprobe.d whose name ends in .conf";

fn read(path: &Path) -> String {
    let bytes = path.is_file().then(|| fs::read(path).ok()).flatten();
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
}

/// Whether a person would see an option for our modules in this text, whatever `modprobe` sees.
fn is_for_us(text: &str) -> bool {
    let text = text.replace(['\0', BYTE_ORDER_MARK, char::REPLACEMENT_CHARACTER], "");
    let text = text.to_lowercase().replace('-', "_");
    let parameters = values::parameters(&HOST);
    text.split(['\n', '\r']).any(|line| {
        let names_module = line.contains(HOST.driver) || line.contains(TARGET.driver);
        // ib_iser has a pi_enable of its own.
        let names_parameter =
            !line.contains("iser") && parameters.iter().any(|p| line.contains(p.name));
        !line.trim_start().starts_with('#')
            && (names_parameter || names_module && line.contains('='))
    })
}

/// Says why `modprobe` skips `line`, which is `first` or continues it. Returns the cause and the fix.
fn why_skipped(first: &str, line: &str) -> Option<(String, &'static str)> {
    let command = first.split([' ', '\t']).find(|word| !word.is_empty())?;
    let (cause, fix) =
        if first.contains('\0') {
            (
                "the file is in UTF-16",
                "save it as UTF-8 with no byte-order mark",
            )
        } else if command.starts_with(BYTE_ORDER_MARK) {
            (
                "the line starts with a byte-order mark",
                "save the file without one",
            )
        } else if line
            .split_once('\r')
            .is_some_and(|(_, after)| is_for_us(after))
        {
            (
                "the file's lines end in a carriage return alone",
                "save it with Unix line ends",
            )
        } else if command.starts_with('#') {
            (
                "the comment above ends in a backslash, and so takes this line in",
                "remove the backslash",
            )
        } else if COMMANDS.contains(&command) {
            return None;
        } else {
            return Some((
            format!("'{}' is not a command of modprobe", command.escape_default()),
            "start the line with 'options MODULE'; to continue a line, end it with a backslash \
             and a Unix line end",
        ));
        };
    Some((cause.to_owned(), fix))
}

fn check_lines(report: &mut Report, path: &Path, text: &str) {
    let mut continued = None;
    for (index, line) in text.split('\n').enumerate() {
        let first = continued.unwrap_or(line);
        continued = line.ends_with('\\').then_some(first);
        if let Some((cause, fix)) = why_skipped(first, line).filter(|_| is_for_us(line)) {
            let what = format!("modprobe skips line {} of {}", index + 1, path.display());
            report.problem(Id::LineIgnored, &what, &cause, fix);
        }
    }
}

fn check_unread(report: &mut Report, path: &Path, cause: &str) {
    let name = path.to_string_lossy();
    if !SET_ASIDE.iter().any(|end| name.ends_with(end)) && is_for_us(&read(path)) {
        report.problem(
            Id::FileIgnored,
            &format!("the options in {name} are ignored"),
            cause,
            MOVE,
        );
    }
}

fn check_hidden(report: &mut Report, path: &Path, winner: &Path) {
    // A link to /dev/null, or a file with its own options for us, is meant to replace the other.
    let is_meant = !winner.is_file() || is_for_us(&read(winner));
    if is_for_us(&read(path)) {
        report.add(
            Level::problem_if(!is_meant),
            Id::FileIgnored,
            &format!("the options in {} are ignored", path.display()),
            &format!("{} has the same name, and hides it", winner.display()),
            "if they should apply, rename one of the two files",
        );
    }
}

/// Root's `modprobe` reads a file that this user cannot, so the other findings may be wrong.
fn check_readable(report: &mut Report, path: &Path) {
    report.attempt(
        Id::OptionsUnchecked,
        &path.to_string_lossy(),
        |_| match path.is_file().then(|| fs::File::open(path)) {
            Some(Err(error)) => Err(error.into()),
            _ => Ok(()),
        },
    );
}

fn entries(dir: impl AsRef<Path>) -> impl Iterator<Item = (PathBuf, String)> {
    let names = system::list(&dir).into_iter();
    names.map(move |name| (dir.as_ref().join(&name), name))
}

pub fn check(report: &mut Report) {
    let mut dirs: Vec<_> = DIRS.iter().flat_map(fs::canonicalize).collect();
    // On most systems /lib is a link to /usr/lib.
    dirs.dedup();
    let mut used = BTreeMap::<String, PathBuf>::new();
    for (path, name) in dirs.iter().flat_map(entries) {
        if path.is_dir() {
            for (inner, _) in entries(&path) {
                check_unread(report, &inner, "modprobe does not look in subfolders");
            }
        } else if !name.ends_with(".conf") || name.starts_with('.') {
            let cause = "modprobe reads only files whose name ends in .conf and starts with no dot";
            check_unread(report, &path, cause);
        } else if let Some(winner) = used.get(&name) {
            check_hidden(report, &path, winner);
        } else {
            check_readable(report, &path);
            check_lines(report, &path, &read(&path));
            used.insert(name, path);
        }
    }

    check_unread(
        report,
        Path::new("/etc/modprobe.conf"),
        "modprobe no longer reads that file",
    );
    let lists = entries("/etc/modules-load.d").map(|(path, _)| path);
    for path in lists
        .chain(["/etc/modules".into()])
        .flat_map(fs::canonicalize)
    {
        check_unread(report, &path, "that file takes only the names of modules");
    }
}
