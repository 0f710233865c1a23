// SPDX-License-Identifier: GPL-2.0

//! `selftest`: qualifies the adapters and the target behind a scratch namespace.
//!
//! Linux has no way to send a request down a chosen path. So the test has the paths take turns,
//! repeats each case once for every path, and learns from their counters which carried what.

mod blocks;
mod damage;
mod load;
mod report;
mod scratch;
mod settings;

use anyhow::Result;
use report::{Report, Verdict};
use scratch::{Counts, Scratch};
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

/// Runs `phase`, which must see no error. A retry can hide one from it, but not from the counters.
fn check_quietly(scratch: &Scratch, phase: impl FnOnce() -> Result<String>) -> Result<Verdict> {
    let before = scratch.counts()?;
    let result = phase();
    let after = scratch.counts()?;
    let damage = (scratch.paths.iter().zip(before).zip(after))
        .filter(|((_, before), after)| after.damaged != before.damaged)
        .map(|((path, before), after)| {
            let count = after.damaged - before.damaged;
            format!(
                "{count} commands on {} failed a PI check",
                path.controller.name
            )
        });
    let error = result.as_ref().err().map(|error| format!("{error:#}"));
    let faults: Vec<_> = error.into_iter().chain(damage).collect();
    Ok(match result {
        Ok(done) if faults.is_empty() => Verdict::Pass(done),
        _ => Verdict::Fail(faults.join("; ")),
    })
}

/// Says for each path how much of the load it carried, and by which engine.
fn check_coverage(scratch: &Scratch, before: &[Counts], report: &mut Report) -> Result<()> {
    for ((path, before), after) in scratch.paths.iter().zip(before).zip(scratch.counts()?) {
        let requests = after.requests - before.requests;
        let software = after.software - before.software;
        let unused = match &path.obstacle {
            Some(obstacle) => Some(obstacle.as_str()),
            None => (requests == 0).then_some("the path carried nothing"),
        };
        let served = |count, excuse: &str| match unused {
            Some(why) => Verdict::Skip(why.to_owned()),
            None if count == 0 => Verdict::Skip(excuse.to_owned()),
            None => Verdict::Pass(format!("{count} requests")),
        };
        let offloaded = requests.saturating_sub(software);
        let offload = match path.has_offload {
            true => served(offloaded, "no request had an integrity MR"),
            false => served(0, "the path has no offload"),
        };
        let name = Some(path.controller.name.as_str());
        report.add("protection", name, path.check_protection());
        report.add("offload", name, offload);
        report.add(
            "software",
            name,
            served(software, "every request had an integrity MR"),
        );
    }
    Ok(())
}

/// Returns the number of checks that failed.
pub fn run(args: &Args) -> Result<usize> {
    let scratch = Scratch::claim(&args.destroy_data)?;
    let mut report = Report::new(&scratch)?;
    settings::restore_on_signal()?;
    let take_turns = || Setting::new(&scratch.dir.join("device/iopolicy"), "round-robin");
    let _policy = (scratch.paths.len() > 1).then(take_turns).transpose()?;

    let before = scratch.counts()?;
    report.add(
        "sizes",
        None,
        check_quietly(&scratch, || load::sizes(&scratch))?,
    );
    report.add(
        "depth",
        None,
        check_quietly(&scratch, || load::depth(&scratch))?,
    );
    check_coverage(&scratch, &before, &mut report)?;
    damage::check(&scratch, &mut report)?;
    for path in &scratch.paths {
        let verdict = check_quietly(&scratch, || load::reset(&scratch, &path.controller))?;
        report.add("reset", Some(&path.controller.name), verdict);
    }

    match args.json {
        true => output::print_json(&report),
        false => output::print(report.text()?),
    }?;
    Ok(report.failed)
}
