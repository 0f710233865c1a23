// SPDX-License-Identifier: GPL-2.0

//! What `doctor` has found. The fields are those of `doctor --json`.

use super::Id;
use anyhow::Result;
use serde::Serialize;
use tools::fleet::Damage;
use tools::output::{printable, word};

/// Damage or a refusal that is older than this many seconds is a note, and not a problem.
pub const RECENT_S: u64 = 24 * 60 * 60;

#[derive(PartialEq, Eq, Serialize)]
pub struct Finding {
    id: Id,
    summary: String,
    cause: String,
    fix: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    damage: Option<Damage>,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub problems: Vec<Finding>,
    /// Findings that may well be intended, or that are over. They do not affect the exit status.
    notes: Vec<Finding>,
    /// The checks that could not be made.
    not_checked: Vec<Finding>,
    /// The findings whose identifier is in `ignored`.
    accepted: Vec<Finding>,
    /// The identifiers that the user has given to `--ignore`.
    #[serde(skip)]
    pub ignored: Vec<Id>,
}

impl Report {
    /// Adds a finding to a list, unless another check has already made the same one.
    fn add(
        &mut self,
        list: fn(&mut Self) -> &mut Vec<Finding>,
        id: Id,
        texts: [&str; 3],
        damage: Option<Damage>,
    ) {
        let [summary, cause, fix] = texts.map(printable);
        let finding = Finding {
            id,
            summary,
            cause,
            fix,
            damage,
        };
        let list = match self.ignored.contains(&id) {
            true => &mut self.accepted,
            false => list(self),
        };
        if !list.contains(&finding) {
            list.push(finding);
        }
    }

    pub fn problem(&mut self, id: Id, what: &str, cause: &str, fix: &str) {
        self.add(|all| &mut all.problems, id, [what, cause, fix], None);
    }

    pub fn note(&mut self, id: Id, what: &str, cause: &str, fix: &str) {
        self.add(|all| &mut all.notes, id, [what, cause, fix], None);
    }

    /// Adds a problem if `is_bad`, and otherwise a note.
    pub fn problem_if(&mut self, is_bad: bool, id: Id, what: &str, cause: &str, fix: &str) {
        let add = if is_bad { Self::problem } else { Self::note };
        add(self, id, what, cause, fix);
    }

    /// Adds damage that a host has caught, with the summary, the cause and the fix in `texts`.
    pub fn damage(&mut self, is_recent: bool, texts: [&str; 3], damage: Option<Damage>) {
        match is_recent {
            true => self.add(|all| &mut all.problems, Id::PiErrors, texts, damage),
            false => self.add(|all| &mut all.notes, Id::PiErrors, texts, damage),
        }
    }

    /// Runs `check`. If that fails, `what` is listed as not checked, under `id`.
    pub fn attempt(&mut self, id: Id, what: &str, check: impl FnOnce(&mut Self) -> Result<()>) {
        let Err(error) = check(self) else { return };
        let fix = match nix::unistd::geteuid().is_root() {
            true => "mend that, which is often a missing program, and run doctor again",
            false => "run doctor as root",
        };
        let cause = &format!("{error:#}");
        self.add(|all| &mut all.not_checked, id, [what, cause, fix], None);
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for finding @ Finding { cause, fix, .. } in &self.problems {
            let (what, id) = (&finding.summary, word(finding.id));
            text +=
                &format!("problem: {what}\n  cause: {cause}\n  fix:   {fix}\n  id:    {id}\n\n");
        }
        for (kind, findings) in [("note", &self.notes), ("not checked", &self.not_checked)] {
            for finding @ Finding { cause, fix, .. } in findings {
                let (what, id) = (&finding.summary, word(finding.id));
                text += &format!("{kind}: {what}: {cause}; {fix} [{id}]\n\n");
            }
        }
        for Finding { id, summary, .. } in &self.accepted {
            text += &format!("accepted: {summary} [{}]\n\n", word(id));
        }
        match self.problems.len() {
            0 => text + "No problems found.\n",
            1 => text + "1 problem found.\n",
            count => text + &format!("{count} problems found.\n"),
        }
    }
}
