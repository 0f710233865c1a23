// SPDX-License-Identifier: GPL-2.0

//! `selftest`: qualifies the adapters and the target behind a scratch namespace.
//!
//! Linux has no way to send a request down a chosen path. So the test sets `iopolicy` to
//! `round-robin`, repeats each case once for every path, and learns from the paths' counters which
//! path carried what.
//!
//! - `scratch` claims the namespace, once nothing else uses it, and `direct_io` reads and writes
//!   it.
//! - `load` writes good data and expects it back, and `damage` expects bad blocks to be refused.
//! - `settings` changes files of sysfs for the test, and restores them.
//! - `report` collects and prints the verdicts.

mod damage;
mod direct_io;
mod load;
mod report;
mod scratch;
mod settings;

use crate::host::Protection;
use anyhow::{Context, Result};
use report::Report;
use report::Verdict::{self, Fail, Pass, Skip};
use scratch::{Counts, NvmePath, Scratch};
use settings::Setting;
use std::path::PathBuf;
use tools::output;

#[derive(clap::Args)]
pub struct Args {
    /// The namespace to test, such as /dev/nvme1n1. What it holds is overwritten
    #[arg(long, value_name = "DISK")]
    destroy_data: PathBuf,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

/// Runs `phase`, during which no PI check may fail. The driver's retry can hide a failed check from
/// `phase`, so the paths' counters are compared too.
fn check_quietly(scratch: &Scratch, phase: impl FnOnce() -> Result<String>) -> Result<Verdict> {
    let before = scratch.counts()?;
    let result = phase();
    let mut faults = Vec::from_iter(result.as_ref().err().map(|error| format!("{error:#}")));
    for (path, before) in scratch.paths.iter().zip(before) {
        let (name, count) = (path.name(), path.counts()?.damaged - before.damaged);
        faults
            .extend((count != 0).then(|| format!("{count} commands on {name} failed a PI check")));
    }
    Ok(match result {
        Ok(done) if faults.is_empty() => Pass(done),
        _ => Fail(faults.join("; ")),
    })
}

fn check_protection(path: &NvmePath) -> Verdict {
    let format = path.namespace.format();
    match path.namespace.protection {
        Protection::Host => Pass(format!("blocks of {format} are checked on this host")),
        Protection::None => Fail(format!(
            "blocks of {format} have no PI on this path; the namespace needs a format with PI, \
             and the target must offer it"
        )),
        _ => Fail("the host leaves the PI unchecked; see 'nvme-rdma-pi doctor'".into()),
    }
}

/// Says how much of the load a path has carried since `before`, and by which engine.
fn check_coverage(path: &NvmePath, before: Counts, report: &mut Report) -> Result<()> {
    let after = path.counts()?;
    let requests = after.requests - before.requests;
    let software = after.software - before.software;
    let served = |count, excuse: &str| match path.obstacle() {
        Some(obstacle) => Skip(obstacle.into()),
        None if requests == 0 => Skip("the path carried nothing".into()),
        None if count == 0 => Skip(excuse.into()),
        None => Pass(format!("{count} requests")),
    };
    let offloaded = requests.saturating_sub(software);
    let offload = match path.has_offload() {
        true => served(offloaded, "no request had an integrity MR"),
        false => served(0, "the path has no offload"),
    };
    let software = served(software, "every request had an integrity MR");
    report.add("protection", Some(path), check_protection(path));
    report.add("offload", Some(path), offload);
    report.add("software", Some(path), software);
    Ok(())
}

/// Returns the number of checks that failed.
pub fn run(args: &Args) -> Result<usize> {
    let refusal = || format!("will not test {}", args.destroy_data.display());
    let scratch = &Scratch::claim(&args.destroy_data).with_context(refusal)?;
    let mut report = Report::new(scratch)?;
    settings::restore_on_signal()?;
    let take_turns = || Setting::new(&scratch.dir.join("device/iopolicy"), "round-robin");
    let _policy = (scratch.paths.len() > 1).then(take_turns).transpose()?;

    let before = scratch.counts()?;
    let sizes = check_quietly(scratch, || load::sizes(scratch))?;
    report.add("sizes", None, sizes);
    let depth = check_quietly(scratch, || load::depth(scratch))?;
    report.add("depth", None, depth);
    for (path, before) in scratch.paths.iter().zip(before) {
        check_coverage(path, before, &mut report)?;
    }
    damage::check(scratch, &mut report);
    for path in &scratch.paths {
        let reset = check_quietly(scratch, || load::reset(scratch, &path.controller))?;
        report.add("reset", Some(path), reset);
    }

    match args.json {
        true => output::print_json(&report),
        false => output::print(report.text()),
    }?;
    Ok(report.failed)
}
