// SPDX-License-Identifier: GPL-2.0

//! One pair of guests, which runs one scenario after another.

use anyhow::{bail, Context, Result};
use parity::judge::{compare, Fault, Run};
use parity::scenario::{Driver, Scenario};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs};

pub struct Lab {
    server: Child,
    output: BufReader<ChildStdout>,
    script: PathBuf,
}

/// The runs of one scenario, and what their comparison has found.
pub struct Trial {
    pub stock: Run,
    pub ours: Run,
    pub fault: Option<Fault>,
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

    fn run(&mut self, scenario: &Scenario, drivers: Driver) -> Result<Run> {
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
        let output = String::from_utf8_lossy(&output);
        match Run::parse(output.trim_end_matches("done\n")) {
            Some(run) => Ok(run),
            None => bail!("the lab broke down in this scenario:\n{scenario}\n{output}"),
        }
    }

    /// Ours are blamed only if they do worse than each of `stock_runs` runs of the stock drivers.
    pub fn try_scenario(&mut self, scenario: &Scenario, stock_runs: usize) -> Result<Trial> {
        let mut stock = vec![self.run(scenario, Driver::Stock)?];
        let ours = self.run(scenario, Driver::Ours)?;
        while stock.len() < stock_runs && compare(&ours, &stock).is_some() {
            stock.push(self.run(scenario, Driver::Stock)?);
        }
        Ok(Trial {
            fault: compare(&ours, &stock),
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
