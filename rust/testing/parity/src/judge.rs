// SPDX-License-Identifier: GPL-2.0

//! Compares a run that had our drivers with runs of the same scenario that had the stock ones.

use std::fmt::{self, Display};

/// How a step ended, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// It succeeded. After damage, the host got the right data all the same.
    Ok,
    /// The host got an error in place of damaged data.
    Refused,
    /// The host got damaged data, or had a damaged write acknowledged.
    Damaged,
    /// A command or a request of the load failed.
    Failed,
    /// The load read back something other than its last acknowledged write.
    Lost,
    Hung,
    /// A kernel died, or logged a warning or a bug.
    Crashed,
}

impl Outcome {
    const ALL: [Self; 7] = [
        Self::Ok,
        Self::Refused,
        Self::Damaged,
        Self::Failed,
        Self::Lost,
        Self::Hung,
        Self::Crashed,
    ];

    /// Whether it ends the run.
    pub fn is_fatal(self) -> bool {
        self >= Self::Failed
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One run of a scenario.
#[derive(Clone, Debug)]
pub struct Run {
    /// The name and the outcome of each step that was reached.
    pub steps: Vec<(String, Outcome)>,
    /// Whatever else was printed, such as the cause of a failure.
    pub log: String,
}

impl Run {
    /// Reads what the steps have printed. Returns nothing if the lab itself broke down, so that the
    /// run has neither finished nor failed.
    pub fn parse(output: &str) -> Option<Self> {
        let (mut steps, mut log) = (Vec::new(), String::new());
        for line in output.lines() {
            let words = line
                .strip_prefix("outcome ")
                .and_then(|rest| rest.split_once(' '));
            let outcome = |word| {
                Outcome::ALL
                    .into_iter()
                    .find(|outcome| outcome.to_string() == word)
            };
            match words.and_then(|(step, word)| Some((step.to_owned(), outcome(word)?))) {
                Some(step) => steps.push(step),
                None => log.extend([line, "\n"]),
            }
        }
        let (name, outcome) = steps.last()?;
        (name == "finish" || outcome.is_fatal()).then_some(Self { steps, log })
    }

    /// Whether the run was ended by a fault in a guest that had the stock driver, and in no other.
    pub fn has_stock_crash(&self) -> bool {
        self.log
            .lines()
            .any(|line| line == "only a guest with the stock driver has crashed")
    }

    /// The step that ended the run, unless the run reached its end.
    pub fn failure(&self) -> Option<&(String, Outcome)> {
        self.steps.last().filter(|(_, outcome)| outcome.is_fatal())
    }
}

/// A step at which ours did worse than the stock drivers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub step: String,
    pub ours: Outcome,
    pub stock: Outcome,
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ours {}, stock {}", self.step, self.ours, self.stock)
    }
}

/// The first step at which `ours` is worse than every one of the `stock` runs.
///
/// An outcome that ends a stock run also stands for the steps which that run never reached. So
/// where the stock drivers fail an operation, ours may fail too, but may not crash. A guest with
/// the stock driver may crash at such a step, because nothing says that it would not have without
/// ours.
pub fn compare(ours: &Run, stock: &[Run]) -> Option<Fault> {
    let reached = stock.iter().map(|run| run.steps.len()).max()?;
    let is_excused = ours.has_stock_crash() && ours.steps.len() > reached;
    ours.steps
        .iter()
        .take(ours.steps.len() - usize::from(is_excused))
        .enumerate()
        .find_map(|(index, (step, ours))| {
            let outcome_of =
                |run: &Run| run.steps.get(index).or(run.steps.last()).map(|step| step.1);
            let stock = stock.iter().filter_map(outcome_of).max()?;
            (*ours > stock).then(|| Fault {
                step: step.clone(),
                ours: *ours,
                stock,
            })
        })
}
