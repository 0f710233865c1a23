// SPDX-License-Identifier: GPL-2.0

//! `nvme-rdma-pi`: shows, checks and plans PI offload on an NVMe/RDMA host.

#![forbid(unsafe_code)]

mod doctor;
mod host;
mod plan;
mod prometheus;
mod status;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use host::Host;
use std::process::ExitCode;
use tools::output;

const FOUND_PROBLEMS: u8 = 1;
const FAILED: u8 = 3;

/// Shows, checks and plans T10 protection information (PI) on an NVMe/RDMA host.
#[derive(Parser)]
#[command(name = "nvme-rdma-pi", version, arg_required_else_help = true)]
#[command(after_help = "Exit status: 0 done, 1 doctor found a problem, 2 bad usage, 3 failed")]
struct Args {
    /// Print a completion script
    #[arg(long, value_name = "SHELL")]
    completions: Option<Shell>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List the controllers and their namespaces
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Print metrics for the node exporter's textfile collector
        #[arg(long, conflicts_with = "json")]
        prometheus: bool,
    },
    /// Look for problems, and say how to fix each
    Doctor,
    /// Estimate the MRs and the connect time of this host, or of another
    Plan(plan::Args),
}

fn run(args: Args) -> Result<ExitCode> {
    match (args.completions, args.command) {
        (Some(shell), _) => output::print_completions::<Args>(shell),
        (_, Some(Command::Status { json, prometheus })) => {
            let host = Host::read().with_rdma_devices();
            match (json, prometheus) {
                (true, _) => output::print_json(&host),
                (_, true) => output::print(prometheus::render(&host)),
                _ => status::print(&host),
            }
        }
        (_, Some(Command::Doctor)) => match doctor::run()? {
            0 => Ok(()),
            _ => return Ok(ExitCode::from(FOUND_PROBLEMS)),
        },
        (_, Some(Command::Plan(args))) => plan::run(&args),
        (_, None) => Ok(Args::command().print_help()?),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run(Args::parse()).unwrap_or_else(|error| {
        eprintln!("nvme-rdma-pi: {error:#}");
        ExitCode::from(FAILED)
    })
}
