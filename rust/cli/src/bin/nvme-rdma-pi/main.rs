// SPDX-License-Identifier: GPL-2.0

//! `nvme-rdma-pi`: shows, checks, tests, tunes and plans PI on an NVMe/RDMA host or target.
//!
//! This file parses the command line. Each subcommand has a module with an `Args` and a `run`:
//!
//! - `status` prints the controllers, the namespaces and the target's ports.
//! - `doctor` looks for problems, and says how to fix each.
//! - `scrub` reads disks with every check on, and lists their bad blocks and files.
//! - `selftest` qualifies the adapters and the target on a scratch namespace.
//! - `tune` changes the MR pools of connected controllers.
//! - `plan` estimates the MRs and the time that connecting takes.
//! - `enforce` is run by udev, and disconnects a stock driver's controller that breaks a rule.
//!
//! The subcommands learn about the machine through these modules:
//!
//! - `side` names the driver and our module at each end, and tells whose driver is loaded.
//! - `host` reads the host's controllers and namespaces from sysfs, and `device` finds the paths to
//!   one disk among them.
//! - `target` reads the target's ports and subsystems from configfs, and `backing` the block device
//!   behind a namespace. `export` has the terms for how far a namespace is protected.
//! - `damage` parses our modules' records of failed PI checks, and `log` reads the host module's
//!   lines in the kernel's log.
//!
//! `util` has two small helpers. What `rxe_cfg` or the tests also need is in the library `tools`.

#![forbid(unsafe_code)]

mod backing;
mod damage;
mod device;
mod doctor;
mod enforce;
mod export;
mod host;
mod log;
mod plan;
mod scrub;
mod selftest;
mod side;
mod status;
mod target;
mod tune;
mod util;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use std::process::ExitCode;
use tools::output;

const FOUND_PROBLEMS: u8 = 1;
const FAILED: u8 = 3;

/// Shows, checks, tests, tunes and plans T10 protection information (PI) on NVMe/RDMA.
#[derive(Parser)]
#[command(name = "nvme-rdma-pi", version, arg_required_else_help = true)]
#[command(after_help = "Exit status: 0 done, 1 a problem was found, 2 bad usage, 3 failed")]
struct Args {
    /// Print a completion script
    #[arg(long, value_name = "SHELL")]
    completions: Option<Shell>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List the host's controllers and namespaces, and the target's ports
    Status(status::Args),
    /// Look for problems, and say how to fix each
    Doctor(doctor::Args),
    /// Read a disk or a volume with every check on, and list its bad blocks and their files
    Scrub(scrub::Args),
    /// Test the adapter and the target on a scratch namespace, whose data is destroyed
    Selftest(selftest::Args),
    /// Change the MR pools of controllers that are connected
    Tune(tune::Args),
    /// Estimate the MRs and the connect time of this host, or of another
    Plan(plan::Args),
    /// For udev: disconnect a stock driver's controller that breaks a saved rule
    Enforce(enforce::Args),
}

/// Returns the number of problems that were found.
fn run(args: Args) -> Result<usize> {
    match (args.completions, args.command) {
        (Some(shell), _) => output::print_completions::<Args>(shell),
        (_, Some(Command::Status(args))) => status::run(&args),
        (_, Some(Command::Tune(args))) => tune::run(&args),
        (_, Some(Command::Doctor(args))) => return doctor::run(&args),
        (_, Some(Command::Scrub(args))) => return scrub::run(&args),
        (_, Some(Command::Selftest(args))) => return selftest::run(&args),
        (_, Some(Command::Plan(args))) => plan::run(&args),
        (_, Some(Command::Enforce(args))) => enforce::run(&args),
        (_, None) => Ok(Args::command().print_help()?),
    }?;
    Ok(0)
}

fn main() -> ExitCode {
    match run(Args::parse()) {
        Ok(0) => ExitCode::SUCCESS,
        Ok(_) => ExitCode::from(FOUND_PROBLEMS),
        Err(error) => {
            eprintln!("nvme-rdma-pi: {error:#}");
            ExitCode::from(FAILED)
        }
    }
}
