// SPDX-License-Identifier: GPL-2.0

//! `doctor --summarize`: one view of the saved reports of many machines.

use crate::output::{join, printable};
use anyhow::{ensure, Context, Result};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::{
    cmp::Reverse,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

/// No report comes near this size, so a larger file is refused before it has been read.
const MAX_BYTES: u64 = 16 << 20;

/// Where the data that a host caught was damaged, and which target the data came from. This is the
/// member `damage` of a finding in `doctor --json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Damage {
    /// Where the damage was done: `medium`, `path` or `host`.
    #[serde(rename = "where")]
    pub origin: String,
    /// The target's address. Like the NQN in `subsystem`, it is unknown once the controller has
    /// gone.
    pub target_address: Option<String>,
    pub subsystem: Option<String>,
}

/// One finding of a saved report. `id` is text and not an enum, since the machine may run a later
/// release that has further identifiers.
#[derive(Deserialize)]
struct Finding {
    id: String,
    summary: String,
    cause: String,
    fix: String,
    damage: Option<Damage>,
}

/// The lists of one machine's `doctor --json` that the summary uses.
#[derive(Deserialize)]
struct Report {
    problems: Vec<Finding>,
    notes: Vec<Finding>,
    not_checked: Vec<Finding>,
}

/// The findings, from any machines, that share an `id` and a cause. `summary` and `fix` are taken
/// from the first such finding.
#[derive(Serialize)]
pub struct Group {
    pub id: String,
    pub cause: String,
    pub summary: String,
    pub fix: String,
    pub machines: BTreeSet<String>,
}

/// A target behind which several hosts have caught damage.
#[derive(Serialize)]
pub struct Suspect {
    /// The target's address, or the NQN of its subsystem where the hosts use different addresses.
    pub target: String,
    pub machines: BTreeSet<String>,
}

/// A file that could not be read as a report.
#[derive(Serialize)]
pub struct Unread {
    pub file: String,
    pub cause: String,
}

/// The merged reports. The fields are the members of `doctor --summarize --json`.
#[derive(Serialize)]
pub struct Summary {
    /// The number of reports that were read.
    pub machines: usize,
    pub suspects: Vec<Suspect>,
    pub problems: Vec<Group>,
    pub notes: Vec<Group>,
    pub not_checked: Vec<Group>,
    pub unread: Vec<Unread>,
}

fn read(file: &Path) -> Result<Report> {
    let mut text = String::new();
    File::open(file)?
        .take(MAX_BYTES + 1)
        .read_to_string(&mut text)?;
    ensure!(
        text.len() as u64 <= MAX_BYTES,
        "it is larger than {} MiB",
        MAX_BYTES >> 20
    );
    let text = text.trim_start_matches('\u{feff}').trim();
    ensure!(!text.is_empty(), "it is empty");
    let report = serde_json::from_str(text);
    ensure!(
        !report.as_ref().is_err_and(serde_json::Error::is_eof),
        "it is cut short"
    );
    report.context("it is not the output of 'doctor --json'")
}

/// The cause by which `finding` is grouped. The `cause` of a finding of damage has counts and a
/// block number, which differ on every machine, so a fixed text stands in for it.
fn common_cause(finding: &Finding) -> &str {
    match (
        &*finding.id,
        finding.damage.as_ref().map(|damage| &*damage.origin),
    ) {
        (_, Some("medium")) => "data was damaged on the medium",
        (_, Some("path")) => "data was damaged on a path",
        (_, Some("host")) => "data was damaged in the host",
        ("pi-errors" | "target-pi-errors", _) => "PI checks have failed",
        _ => &finding.cause,
    }
}

/// Groups the findings that `list` picks from each report. The groups with the most machines come
/// first.
fn group(reports: &[(String, Report)], list: fn(&Report) -> &[Finding]) -> Vec<Group> {
    let mut groups = BTreeMap::new();
    for (machine, report) in reports {
        for finding @ Finding {
            id, summary, fix, ..
        } in list(report)
        {
            let cause = common_cause(finding);
            let new = || Group {
                id: id.clone(),
                cause: cause.into(),
                summary: summary.clone(),
                fix: fix.clone(),
                machines: BTreeSet::new(),
            };
            groups
                .entry((id, cause))
                .or_insert_with(new)
                .machines
                .insert(machine.clone());
        }
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|group| Reverse(group.machines.len()));
    groups
}

/// Finds the targets behind which more than one host has caught damage on a medium or a path.
///
/// Targets are matched by address first and then by NQN. An NQN is left out if all of its hosts
/// already point at one address.
fn suspects(reports: &[(String, Report)]) -> Vec<Suspect> {
    let mut suspects = Vec::<Suspect>::new();
    let keys: [fn(&Damage) -> &Option<String>; 2] =
        [|damage| &damage.target_address, |damage| &damage.subsystem];
    for key in keys {
        let mut hosts = BTreeMap::<&String, BTreeSet<String>>::new();
        for (machine, report) in reports {
            let damage = report
                .problems
                .iter()
                .filter_map(|finding| finding.damage.as_ref());
            for target in damage
                .filter(|damage| damage.origin != "host")
                .filter_map(|damage| key(damage).as_ref())
            {
                hosts.entry(target).or_default().insert(machine.clone());
            }
        }
        hosts.retain(|_, machines| {
            machines.len() > 1
                && !suspects
                    .iter()
                    .any(|known| machines.is_subset(&known.machines))
        });
        suspects.extend(hosts.into_iter().map(|(target, machines)| Suspect {
            target: target.clone(),
            machines,
        }));
    }
    suspects
}

/// Names each machine after its file, less `.json`. If any two machines would share a name, every
/// machine is named by its file's whole path.
fn names(files: &BTreeSet<&PathBuf>) -> Vec<String> {
    let short = |file: &Path| {
        file.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .trim_end_matches(".json")
            .to_owned()
    };
    let is_clear = BTreeSet::from_iter(files.iter().map(|file| short(file))).len() == files.len();
    files
        .iter()
        .map(|file| {
            if is_clear {
                short(file)
            } else {
                file.display().to_string()
            }
        })
        .collect()
}

impl Summary {
    /// Reads and merges the reports in `files`. A file that cannot be read is listed in `unread`.
    pub fn of(files: &[PathBuf]) -> Self {
        let (files, mut reports, mut unread) = (BTreeSet::from_iter(files), Vec::new(), Vec::new());
        for (file, machine) in files.iter().zip(names(&files)) {
            match read(file) {
                Ok(report) => reports.push((machine, report)),
                Err(error) => unread.push(Unread {
                    file: file.display().to_string(),
                    cause: format!("{error:#}"),
                }),
            }
        }
        Self {
            machines: reports.len(),
            suspects: suspects(&reports),
            problems: group(&reports, |report| &report.problems),
            notes: group(&reports, |report| &report.notes),
            not_checked: group(&reports, |report| &report.not_checked),
            unread,
        }
    }

    /// Counts the groups of problems, and also the unread files, whose machines might have
    /// problems.
    pub fn count_problems(&self) -> usize {
        self.problems.len() + self.unread.len()
    }

    pub fn text(&self) -> String {
        let listed = |machines: &BTreeSet<String>| {
            format!("  on {}: {}", machines.len(), join(machines, ", "))
        };
        let mut lines = Vec::new();
        for Suspect { target, machines } in &self.suspects {
            let title = format!(
                "suspect: the target {target}, since several hosts have caught damage behind it"
            );
            lines.extend([
                title,
                listed(machines),
                "  fix:  run 'nvme-rdma-pi doctor' there, and check its drives and its adapter"
                    .into(),
                String::new(),
            ]);
        }
        for (kind, groups) in [
            ("problem", &self.problems),
            ("note", &self.notes),
            ("not checked", &self.not_checked),
        ] {
            for Group {
                id,
                cause,
                summary,
                fix,
                machines,
            } in groups
            {
                lines.extend([
                    format!("{kind}: {cause} [{id}]"),
                    listed(machines),
                    format!("  such as: {summary}"),
                    format!("  fix:  {fix}"),
                    String::new(),
                ]);
            }
        }
        lines.extend(
            self.unread
                .iter()
                .map(|Unread { file, cause }| format!("not read: {file}: {cause}")),
        );
        let troubled =
            BTreeSet::from_iter(self.problems.iter().flat_map(|group| &group.machines)).len();
        lines.push(format!(
            "Machines: {}, of which with problems: {troubled}. Files not read: {}.",
            self.machines,
            self.unread.len()
        ));
        lines.iter().map(|line| printable(line) + "\n").collect()
    }
}
