// SPDX-License-Identifier: GPL-2.0

//! The counts that a run of the tester ends with.

use crate::lab::Trial;
use parity::judge::{Outcome, Run};
use std::fmt::{self, Display};

const DAMAGE_STEPS: [&str; 3] = ["rot", "misplace", "damage_wire"];

/// What one kind of driver has done in all scenarios.
#[derive(Default)]
struct Column {
    /// The outcome that ended each run, which is `Ok` if the run reached its end.
    endings: Vec<Outcome>,
    /// The outcome of each step that damaged data.
    probes: Vec<Outcome>,
    /// The runs that were ended by a crash of a guest with the stock driver.
    stock_crashes: usize,
}

impl Column {
    fn add(&mut self, run: &Run) {
        self.endings
            .push(run.failure().map_or(Outcome::Ok, |step| step.1));
        self.stock_crashes += usize::from(run.has_stock_crash());
        let probes = run
            .steps
            .iter()
            .filter(|step| DAMAGE_STEPS.contains(&step.0.as_str()));
        self.probes.extend(probes.map(|step| step.1));
    }
}

#[derive(Default)]
pub struct Tally {
    stock: Column,
    ours: Column,
    /// The scenarios in which ours did worse than the first stock run, but not than a later one.
    excused: usize,
    /// The scenarios in which ours did worse than every stock run.
    pub faults: usize,
}

impl Tally {
    pub fn add(&mut self, trial: &Trial) {
        self.stock.add(&trial.stock);
        self.ours.add(&trial.ours);
        self.excused += usize::from(trial.stock_runs > 1 && trial.fault.is_none());
        self.faults += usize::from(trial.fault.is_some());
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (endings, probes) = (
            [&self.stock.endings, &self.ours.endings],
            [&self.stock.probes, &self.ours.probes],
        );
        writeln!(f, "{:34} {:>6} {:>6}", "", "stock", "ours")?;
        for (title, columns, outcome) in [
            ("scenarios survived", endings, Outcome::Ok),
            ("  ended by a failed operation", endings, Outcome::Failed),
            ("  ended by a lost write", endings, Outcome::Lost),
            ("  ended by a hang", endings, Outcome::Hung),
            ("  ended by a crash or a warning", endings, Outcome::Crashed),
            ("damage: the right data all the same", probes, Outcome::Ok),
            ("damage: refused", probes, Outcome::Refused),
            ("damage: served", probes, Outcome::Damaged),
        ] {
            let [stock, ours] =
                columns.map(|column| column.iter().filter(|&&other| other == outcome).count());
            writeln!(f, "{title:35} {stock:5} {ours:6}")?;
        }
        writeln!(
            f,
            "{} of the crashes under 'ours' were of a guest with the stock driver",
            self.ours.stock_crashes
        )?;
        writeln!(
            f,
            "the stock drivers did as badly only in a later run in {} scenarios",
            self.excused
        )?;
        write!(
            f,
            "ours did worse in {} of {} scenarios",
            self.faults,
            self.ours.endings.len()
        )
    }
}
