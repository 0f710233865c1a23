// SPDX-License-Identifier: GPL-2.0

//! Lines that are meant for our modules and that `modprobe` never gets to use.
//!
//! `modprobe --showconfig` cannot show such lines, so this module reads the files themselves.

use super::{values, Id, Report};
use crate::side::{HOST, TARGET};
use std::path::{Path, PathBuf};
use std::{collections::BTreeMap, fs};
use tools::system;

/// The folders that may have a `modprobe.d`, in order of precedence. A file under an earlier folder
/// hides the files of the same name under the later ones.
const ROOTS: [&str; 5] = ["/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"];
const COMMANDS: &str = "alias blacklist install options remove softdep weakdep";
/// A file with one of these endings is a copy, or has been set aside on purpose.
const SET_ASIDE: &str =
    "~ .bak .old .orig .save .swp .off .disabled .dpkg-old .dpkg-dist .dpkg-bak .rpmsave";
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

/// Reports `line`, which is line `number` of `path`, if `modprobe` skips it. `first` is the line
/// that `line` continues through backslashes, or else `line` itself.
fn check_line(report: &mut Report, path: &Path, number: usize, first: &str, line: &str) {
    let what = &format!("modprobe skips line {number} of {}", path.display());
    let mut skipped = |cause: &str, fix| report.problem(Id::LineIgnored, what, cause, fix);
    let command = first.split([' ', '\t']).find(|word| !word.is_empty());
    let Some(command) = command else { return };
    if first.contains('\0') {
        let fix = "save it as UTF-8 with no byte-order mark";
        skipped("the file is in UTF-16", fix);
    } else if command.starts_with(BYTE_ORDER_MARK) {
        let cause = "the line starts with a byte-order mark";
        skipped(cause, "save the file without one");
    } else if line
        .split_once('\r')
        .is_some_and(|(_, rest)| is_for_us(rest))
    {
        let cause = "the file's lines end in a carriage return alone";
        skipped(cause, "save it with Unix line ends");
    } else if command.starts_with('#') {
        let cause = "the comment above ends in a backslash, and so takes this line in";
        skipped(cause, "remove the backslash");
    } else if !COMMANDS.split(' ').any(|known| known == command) {
        let command = command.escape_default();
        let fix = "start the line with 'options MODULE'; to continue a line, end it with a \
                   backslash and a Unix line end";
        skipped(&format!("'{command}' is not a command of modprobe"), fix);
    }
}

fn check_lines(report: &mut Report, path: &Path) {
    // `modprobe` runs as root, and so reads a file that this user cannot. Say so, because the other
    // findings may then be wrong.
    if let Some(Err(error)) = path.is_file().then(|| fs::File::open(path)) {
        let name = &path.to_string_lossy();
        report.attempt(Id::OptionsUnchecked, name, |_| Err(error.into()));
    }
    let (text, mut continued) = (read(path), None);
    for (index, line) in text.split('\n').enumerate() {
        let first = continued.unwrap_or(line);
        continued = line.ends_with('\\').then_some(first);
        if is_for_us(line) {
            check_line(report, path, index + 1, first, line);
        }
    }
}

/// Reports `path`, which `modprobe` does not read because of `cause`, if it has options for us.
fn check_unread(report: &mut Report, path: &Path, cause: &str) {
    let name = path.to_string_lossy();
    if !SET_ASIDE.split(' ').any(|end| name.ends_with(end)) && is_for_us(&read(path)) {
        let what = &format!("the options in {name} are ignored");
        report.problem(Id::FileIgnored, what, cause, MOVE);
    }
}

/// Reports `path` if it has options for us. `modprobe` reads `winner`, of the same name, instead.
fn check_hidden(report: &mut Report, path: &Path, winner: &Path) {
    // A `winner` that is a link to /dev/null, or has its own options for us, is meant to replace
    // `path`.
    let is_meant = !winner.is_file() || is_for_us(&read(winner));
    if is_for_us(&read(path)) {
        let what = &format!("the options in {} are ignored", path.display());
        let cause = &format!("{} has the same name, and hides it", winner.display());
        let fix = "if they should apply, rename one of the two files";
        report.problem_if(!is_meant, Id::FileIgnored, what, cause, fix);
    }
}

fn entries(dir: impl AsRef<Path>) -> impl Iterator<Item = (PathBuf, String)> {
    let names = system::list(&dir).into_iter();
    names.map(move |name| (dir.as_ref().join(&name), name))
}

pub fn check(report: &mut Report) {
    let dirs = ROOTS.map(|root| Path::new(root).join("modprobe.d"));
    let mut dirs = Vec::from_iter(dirs.iter().flat_map(fs::canonicalize));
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
            check_lines(report, &path);
            used.insert(name, path);
        }
    }

    let old = Path::new("/etc/modprobe.conf");
    check_unread(report, old, "modprobe no longer reads that file");
    let lists = entries("/etc/modules-load.d").map(|(path, _)| path);
    let lists = lists.chain(["/etc/modules".into()]);
    for path in lists.flat_map(fs::canonicalize) {
        check_unread(report, &path, "that file takes only the names of modules");
    }
}
