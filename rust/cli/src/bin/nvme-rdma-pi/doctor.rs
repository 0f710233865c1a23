// SPDX-License-Identifier: GPL-2.0

//! `doctor`: finds problems, and says how to fix each.
//!
//! [`check_all`] runs the checks. Each check adds its findings to a `report::Report`, under one of
//! the identifiers in `id`. `advice` has the fixes that several checks give.
//!
//! These modules read the configuration:
//!
//! - `modprobe` reads `modprobe.d`, and `module` asks `modinfo` about an installed module.
//! - `values` parses a parameter's value as our modules do.
//! - `options` collects each side's options, and reports those that are wrong or not in force.
//! - `rule_list` parses the value of `pi_rules`.
//!
//! "Saved" options are the ones in `modprobe.d` or on the kernel's command line, which the next
//! load of the modules would get. These modules check what would be loaded:
//!
//! - `driver`, `signatures` and `initramfs`: whether the driver is ours, and can load.
//! - `files` and `loading`: lines that never reach our modules, or keep them from loading.
//! - `rules`: rules that do not do what they seem to.
//! - `arrays`: md arrays that the saved options would break.
//!
//! These check what is running:
//!
//! - `storage`: the host's controllers and namespaces.
//! - `refusals` and `damage`: refused connects and failed PI checks.
//! - `target` and `peers`: this machine's target, and the hosts that are connected to it.

mod advice;
mod arrays;
mod damage;
mod driver;
mod files;
mod id;
mod initramfs;
mod loading;
mod modprobe;
mod module;
mod options;
mod peers;
mod refusals;
mod report;
mod rule_list;
mod rules;
mod signatures;
mod storage;
mod target;
mod values;

use self::{damage::MaxAge, id::Id, module::Module, options::Options, report::Report};
use crate::side::{Driver, Side, HOST, TARGET};
use crate::{host::Host, log, target::Target};
use anyhow::Result;
pub use rule_list::RuleList;
use std::{path::PathBuf, time::SystemTime};
use tools::{fleet::Summary, output};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// List these findings as accepted, and leave them out of the exit status
    #[arg(long, value_name = "ID[,ID...]", value_delimiter = ',')]
    #[arg(hide_possible_values = true)]
    ignore: Vec<Id>,
    /// Make a note of damage before this time, such as 'now' or '2 hours ago' [default: a day ago]
    #[arg(long, value_name = "TIME", value_parser = damage::parse_time)]
    since: Option<SystemTime>,
    /// Look only for disks and hosts that work now, and would not with our modules and the saved
    /// options
    #[arg(long, conflicts_with = "since")]
    before_reboot: bool,
    /// Check nothing here, but group the findings in the saved 'doctor --json' of many machines
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["since", "before_reboot", "ignore"])]
    summarize: Vec<PathBuf>,
}

/// Whether there is any sign that the side's driver is meant to be ours on this machine.
fn is_chosen(side: &Side, configured: &[Options], release: &str) -> bool {
    let installed = Module::find(side.driver, release).ok().flatten();
    side.loaded() == Driver::Ours
        || installed.is_some_and(|module| module.is_ours(side))
        || configured
            .iter()
            .any(|options| options.side == side && !options.is_empty())
}

/// Reports what works now, and would not once the host's saved `options` are in force.
fn check_next_boot(report: &mut Report, host: &Host, options: &Options) {
    rules::check_disks(report, host, options);
    report.attempt(Id::ArraysUnchecked, "the md arrays", |report| {
        arrays::check(report, host, options)
    });
}

/// Reports the hosts that would lose PI once the target's saved `options` are in force.
fn check_next_target(report: &mut Report, target: Option<&Target>, options: &Options) {
    report.attempt(Id::HostsUnchecked, "the target's hosts", |report| {
        target.map_or(Ok(()), |target| {
            peers::check_next_boot(report, target, options)
        })
    });
}

/// Prints the report, and returns the number of problems.
pub fn run(args: &Args) -> Result<usize> {
    if !args.summarize.is_empty() {
        let summary = Summary::of(&args.summarize);
        match args.json {
            true => output::print_json(&summary),
            false => output::print(summary.text()),
        }?;
        return Ok(summary.count_problems());
    }
    let report = &mut Report::default();
    report.ignored.clone_from(&args.ignore);
    if args.before_reboot {
        let (lines, unread) = (modprobe::configuration(&[])?, &mut Report::default());
        check_next_boot(
            report,
            &Host::read(),
            &Options::parse(&HOST, &lines, unread),
        );
        check_next_target(
            report,
            Target::read().as_ref(),
            &Options::parse(&TARGET, &lines, unread),
        );
    } else {
        check_all(report, args.since)?;
    }
    match args.json {
        true => output::print_json(report),
        false => output::print(report.text()),
    }?;
    Ok(report.problems.len())
}

/// Runs every check. Damage from before `since` is only a note.
fn check_all(report: &mut Report, since: Option<SystemTime>) -> Result<()> {
    let max_age = MaxAge::new(since);
    let (host, target) = (Host::read(), Target::read());
    let release = nix::sys::utsname::uname()?;
    let release = release.release().to_string_lossy();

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
    host_options.inspect(|options| check_next_boot(report, &host, options));
    rules::check(report, &host, host_options);
    let target_options = configured.iter().find(|options| options.side == &TARGET);
    target_options.inspect(|options| check_next_target(report, target.as_ref(), options));

    // The stock target is a fair choice even beside our host driver, so the target's driver is
    // checked only if ours was chosen. A machine that is only a target needs no host driver at all.
    let [chose_host, chose_target] =
        [&HOST, &TARGET].map(|side| is_chosen(side, &configured, &release));
    let is_target = chose_target
        || target
            .as_ref()
            .is_some_and(|target| !target.ports.is_empty());
    let is_host = chose_host || !is_target || !host.controllers.is_empty();
    let sides = [is_host.then_some(&HOST), chose_target.then_some(&TARGET)];
    report.attempt(Id::DriverUnchecked, "the installed driver", |report| {
        let mut sides = sides.iter().flatten();
        sides.try_for_each(|side| driver::check(report, side, &release))
    });
    configured.retain(|options| sides.contains(&Some(options.side)));
    report.attempt(Id::InitramfsUnchecked, "the initramfs", |report| {
        initramfs::check(report, &configured, &release)
    });

    if is_host {
        report.attempt(Id::LogUnchecked, "past refusals and damage", |report| {
            let log = log::read()?;
            refusals::check(report, &host, &log);
            damage::check_log(report, &host, &log, MaxAge::new(since));
            Ok(())
        });
    }
    damage::check_controllers(report, &host, max_age);
    storage::check(report, &host);
    if let Some(target) = target {
        damage::check_target(report, &target, max_age);
        target::check(report, target, &host);
    }
    Ok(())
}
