// SPDX-License-Identifier: GPL-2.0

//! One pair of guests, which runs one scenario after another.

use anyhow::{Context, Result};
use parity::judge::{compare, Fault, Run};
use parity::scenario::{Driver, Scenario};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs};

pub struct Lab {
    server: Child,
    output: BufReader<ChildStdout>,
    script: PathBuf,
}

/// The runs of one scenario, and what their comparison has found.
pub struct Trial {
    /// The first run with the stock drivers.
    pub stock: Run,
    /// The number of such runs, which is more than one if ours did worse than the first.
    pub stock_runs: usize,
    pub ours: Run,
    pub fault: Option<Fault>,
}

fn parse(scenario: &Scenario, output: &str) -> Result<Run> {
    Run::parse(output)
        .with_context(|| format!("the lab broke down in this scenario:\n{scenario}\n{output}"))
}

impl Lab {
    pub fn start(number: usize) -> Result<Self> {
        let mut command = Command::new("scripts/vm");
        command
            .args(["--pair", "scripts/pair.d/serve"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut server = command.spawn().context("cannot start scripts/vm")?;
        let output = BufReader::new(server.stdout.take().context("scripts/vm has no output")?);
        let script = env::temp_dir().join(format!("scenario-{}-{number}", std::process::id()));
        Ok(Self {
            server,
            output,
            script,
        })
    }

    /// Runs the scenario once, and returns what its steps have printed.
    fn output_of(&mut self, scenario: &Scenario, drivers: Driver) -> Result<String> {
        fs::write(&self.script, scenario.to_string())?;
        let drivers = if drivers == Driver::Ours {
            "ours"
        } else {
            "stock"
        };
        let input = self
            .server
            .stdin
            .as_mut()
            .context("scripts/vm has no input")?;
        writeln!(input, "{drivers} {}", self.script.display()).context("the lab has ended")?;
        let mut output = Vec::new();
        while !output.ends_with(b"\ndone\n") && self.output.read_until(b'\n', &mut output)? != 0 {}
        Ok(String::from_utf8_lossy(&output)
            .trim_end_matches("done\n")
            .into())
    }

    fn run(&mut self, scenario: &Scenario, drivers: Driver) -> Result<Run> {
        parse(scenario, &self.output_of(scenario, drivers)?)
    }

    /// Takes a run with the stock drivers from `file`, or else makes one and saves it there.
    fn saved_stock_run(&mut self, scenario: &Scenario, file: &Path) -> Result<Run> {
        let (script, saved) = (
            scenario.to_string(),
            fs::read_to_string(file).unwrap_or_default(),
        );
        if let Some(output) = saved.strip_prefix(&script) {
            return parse(scenario, output);
        }
        let output = self.output_of(scenario, Driver::Stock)?;
        let run = parse(scenario, &output)?;
        fs::write(file, script + &output)
            .with_context(|| format!("cannot write {}", file.display()))?;
        Ok(run)
    }

    /// Ours are blamed only if they do worse than each of `stock_runs` runs of the stock drivers.
    /// The first of those runs is kept in `stock_file`, if there is one.
    pub fn try_scenario(
        &mut self,
        scenario: &Scenario,
        stock_runs: usize,
        stock_file: Option<&Path>,
    ) -> Result<Trial> {
        let mut stock = vec![match stock_file {
            Some(file) => self.saved_stock_run(scenario, file)?,
            None => self.run(scenario, Driver::Stock)?,
        }];
        let ours = self.run(scenario, Driver::Ours)?;
        while stock.len() < stock_runs && compare(&ours, &stock).is_some() {
            stock.push(self.run(scenario, Driver::Stock)?);
        }
        Ok(Trial {
            fault: compare(&ours, &stock),
            stock_runs: stock.len(),
            stock: stock.swap_remove(0),
            ours,
        })
    }

    /// Whether ours still end some step as they did in `fault`, and the stock drivers do better.
    pub fn repeats(&mut self, scenario: &Scenario, fault: &Fault) -> Result<bool> {
        let ours = self.run(scenario, Driver::Ours)?;
        if ours.steps.iter().all(|step| step.1 != fault.ours) {
            return Ok(false);
        }
        let stock = self.run(scenario, Driver::Stock)?;
        Ok(compare(&ours, &[stock]).is_some_and(|found| found.ours == fault.ours))
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        // The server ends with its input, which this closes.
        let _ = self.server.wait();
    }
}
