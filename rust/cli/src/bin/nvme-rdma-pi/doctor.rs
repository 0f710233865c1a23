// SPDX-License-Identifier: GPL-2.0

//! `doctor`: finds problems, and says how to fix each.

mod damage;
mod driver;
mod files;
mod id;
mod initramfs;
mod loading;
mod log;
mod modprobe;
mod module;
mod options;
mod refusals;
mod report;
mod rules;
mod signatures;
mod storage;
mod target;
mod values;

use crate::{
    host::Host,
    side::{Driver, Side, HOST, TARGET},
    target::Target,
};
use anyhow::Result;
use damage::Horizon;
use id::Id;
use module::Module;
use options::Options;
use report::Report;
pub use rules::List as Rules;
use std::time::SystemTime;
use tools::output;

const REBUILD_INITRAMFS: &str =
    "run 'update-initramfs -u -k all' or 'dracut --regenerate-all --force'";
/// Damage or a refusal that is older than this many seconds is a note, and not a problem.
const RECENT_S: u64 = 24 * 60 * 60;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// List these findings as accepted, and leave them out of the exit status
    #[arg(
        long,
        value_name = "ID[,ID...]",
        value_delimiter = ',',
        hide_possible_values = true
    )]
    ignore: Vec<Id>,
    /// Make a note of damage before this time, such as 'now' or '2 hours ago' [default: a day ago]
    #[arg(long, value_name = "TIME", value_parser = damage::parse_time)]
    since: Option<SystemTime>,
}

/// Says how to load a side's modules afresh.
fn reload(side: &Side) -> String {
    let first = match *side == HOST {
        true => "disconnect",
        false => "take the subsystems off the ports",
    };
    let name = side.name;
    format!("{first}, and run 'modprobe -r {name} && modprobe {name}'; or reboot")
}

/// The sides whose driver is meant to be ours on this machine.
fn sides_to_check(
    host: &Host,
    target: Option<&Target>,
    configured: &[Options],
    release: &str,
) -> Vec<&'static Side> {
    let is_chosen = |side: &Side| {
        let installed = Module::find(side.driver, release).ok().flatten();
        side.loaded() == Driver::Ours
            || installed.is_some_and(|module| module.is_ours(side))
            || configured
                .iter()
                .any(|options| options.side == side && !options.is_empty())
    };
    // A host may well serve from the stock target, and a target needs no host driver at all.
    let wants_target = is_chosen(&TARGET);
    let is_target = wants_target || target.is_some_and(|target| !target.ports.is_empty());
    let wants_host = !is_target || !host.controllers.is_empty() || is_chosen(&HOST);
    let sides = [wants_host.then_some(&HOST), wants_target.then_some(&TARGET)];
    sides.into_iter().flatten().collect()
}

/// Prints the report, and returns the number of problems.
pub fn run(args: &Args) -> Result<usize> {
    let horizon = Horizon::new(args.since);
    let (host, target) = (Host::read(), Target::read());
    let release = nix::sys::utsname::uname()?;
    let release = release.release().to_string_lossy();
    let report = &mut Report::new(&args.ignore);

    let mut configured = Vec::new();
    report.attempt(Id::OptionsUnchecked, "the module options", |report| {
        let lines = modprobe::configuration(&[])?;
        files::check(report);
        loading::check(report, &lines, &release);
        configured.extend([&HOST, &TARGET].map(|side| Options::parse(side, &lines, report)));
        Ok(())
    });
    for options in &configured {
        options.check_combination(report);
        options.compare_with_loaded(report);
    }
    let host_options = configured.iter().find(|options| options.side == &HOST);
    rules::check(report, &host, host_options);

    let sides = sides_to_check(&host, target.as_ref(), &configured, &release);
    report.attempt(Id::DriverUnchecked, "the installed driver", |report| {
        sides
            .iter()
            .try_for_each(|side| driver::check(report, side, &release))
    });
    configured.retain(|options| sides.contains(&options.side));
    report.attempt(Id::InitramfsUnchecked, "the initramfs", |report| {
        initramfs::check(report, &configured, &release)
    });

    if sides.contains(&&HOST) {
        report.attempt(
            Id::LogUnchecked,
            "refused connects and past damage",
            |report| {
                let log = log::read()?;
                refusals::check(report, &host, &log);
                damage::check_log(report, &host, &log, Horizon::new(args.since));
                Ok(())
            },
        );
    }
    damage::check_controllers(report, &host, horizon);
    storage::check(report, &host);
    if let Some(target) = target {
        damage::check_target(report, &target, horizon);
        target::check(report, target, &host);
    }

    match args.json {
        true => output::print_json(report),
        false => output::print(report.text()),
    }?;
    Ok(report.problem_count())
}
