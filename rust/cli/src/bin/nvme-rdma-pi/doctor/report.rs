// SPDX-License-Identifier: GPL-2.0

//! What `doctor` has found. The fields are those of `doctor --json`.

use super::Id;
use anyhow::Result;
use serde::Serialize;
use tools::output::printable;

#[derive(PartialEq, Eq, Serialize)]
struct Finding {
    id: Id,
    summary: String,
    cause: String,
    fix: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Problem,
    /// It may well be meant, or it is over.
    Note,
    NotChecked,
}

impl Level {
    pub fn problem_if(is_problem: bool) -> Self {
        match is_problem {
            true => Self::Problem,
            false => Self::Note,
        }
    }
}

#[derive(Default, Serialize)]
pub struct Report {
    problems: Vec<Finding>,
    notes: Vec<Finding>,
    not_checked: Vec<Finding>,
    accepted: Vec<Finding>,
    #[serde(skip)]
    ignored: Vec<Id>,
}

impl Report {
    pub fn new(ignored: &[Id]) -> Self {
        Self {
            ignored: ignored.to_vec(),
            ..Self::default()
        }
    }

    /// Adds a finding, unless another check has already made the same one.
    pub fn add(&mut self, level: Level, id: Id, summary: &str, cause: &str, fix: &str) {
        let list = match level {
            _ if self.ignored.contains(&id) => &mut self.accepted,
            Level::Problem => &mut self.problems,
            Level::Note => &mut self.notes,
            Level::NotChecked => &mut self.not_checked,
        };
        let [summary, cause, fix] = [summary, cause, fix].map(printable);
        let finding = Finding {
            id,
            summary,
            cause,
            fix,
        };
        if !list.contains(&finding) {
            list.push(finding);
        }
    }

    pub fn problem(&mut self, id: Id, summary: &str, cause: &str, fix: &str) {
        self.add(Level::Problem, id, summary, cause, fix);
    }

    pub fn note(&mut self, id: Id, summary: &str, cause: &str, fix: &str) {
        self.add(Level::Note, id, summary, cause, fix);
    }

    /// Runs a check, and says so if it could not be made.
    pub fn attempt(&mut self, id: Id, subject: &str, check: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = check(self) {
            let fix = match nix::unistd::geteuid().is_root() {
                true => "install what is missing, and run doctor again",
                false => "run doctor as root",
            };
            self.add(Level::NotChecked, id, subject, &format!("{error:#}"), fix);
        }
    }

    pub fn problem_count(&self) -> usize {
        self.problems.len()
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for Finding {
            id,
            summary,
            cause,
            fix,
        } in &self.problems
        {
            text +=
                &format!("problem: {summary}\n  cause: {cause}\n  fix:   {fix}\n  id:    {id}\n\n");
        }
        for (kind, findings) in [("note", &self.notes), ("not checked", &self.not_checked)] {
            for Finding {
                id,
                summary,
                cause,
                fix,
            } in findings
            {
                text += &format!("{kind}: {summary}: {cause}; {fix} [{id}]\n\n");
            }
        }
        for Finding { id, summary, .. } in &self.accepted {
            text += &format!("accepted: {summary} [{id}]\n\n");
        }
        text + &match self.problems.len() {
            0 => "No problems found.\n".to_owned(),
            1 => "1 problem found.\n".to_owned(),
            count => format!("{count} problems found.\n"),
        }
    }
}
