// SPDX-License-Identifier: GPL-2.0

//! `rxe_cfg`: adds, removes and lists Soft-RoCE devices. It takes the commands of the script of the
//! same name that once came with Soft-RoCE, which the comments call the classic tool.
//!
//! This file parses the command line. The commands are in:
//!
//! - `actions`: `start`, `stop`, `add` and `remove`, which run under one lock.
//! - `status`: `status` and `persistent`.
//! - `debug`: `debug`.
//!
//! The commands reach the machine through:
//!
//! - `interface`: the network interfaces, as `ip` reports them.
//! - `link`: the module `rdma_rxe` and its devices.
//! - `store`: the files that hold the saved list of interfaces. `tools::saved` has their syntax.

#![forbid(unsafe_code)]

mod actions;
mod debug;
mod interface;
mod link;
mod status;
mod store;

use actions::Session;
use anyhow::Result;
use clap::{Parser, Subcommand};
use clap_complete::Shell;
use std::process::ExitCode;
use tools::output;

const FAILED: u8 = 1;
const NEEDS_ROOT: u8 = 4;

/// Adds, removes and lists Soft-RoCE devices.
#[derive(Parser)]
// The classic tool takes an option twice without complaint.
#[command(name = "rxe_cfg", version, args_override_self = true)]
#[command(after_help = "Exit status: 0 done, 1 failed in whole or part, 2 bad usage, 4 needs root")]
struct Args {
    /// Do not save an add or a remove
    #[arg(short, global = true)]
    no_save: bool,
    /// Show only links that are up
    #[arg(short = 'l', global = true)]
    only_up: bool,
    /// Say what is being done
    #[arg(short, global = true)]
    verbose: bool,
    /// No effect; accepted for old scripts
    #[arg(short = 'f', global = true)]
    _force: bool,
    /// No effect; accepted for old scripts
    #[arg(short = 'p', global = true, value_name = "NUM")]
    _protocol: Option<String>,
    /// Print a completion script
    #[arg(long, value_name = "SHELL")]
    completions: Option<Shell>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List the interfaces and their devices (the default)
    Status {
        #[arg(value_name = "RDEV|NDEV|PATTERN")]
        rdev: Option<String>,
    },
    /// Load the modules, add the saved interfaces and bring them up
    Start,
    /// Remove the devices and unload the modules; the saved list stays
    Stop,
    /// Make the next free rxeN on an interface
    Add {
        ndev: String,
        /// Offer no integrity handover on this link
        #[arg(long)]
        no_pi: bool,
    },
    /// Remove a device
    Remove {
        #[arg(value_name = "NDEV|RDEV|all")]
        name: String,
    },
    /// List the saved interfaces
    Persistent,
    /// Show or set whether the driver logs debugging messages
    Debug {
        #[arg(value_name = "on|off|NUM", value_parser = debug::parse_level)]
        level: Option<bool>,
    },
}

impl Command {
    fn needs_root(&self) -> bool {
        use Command::*;
        !matches!(self, Status { .. } | Persistent | Debug { level: None })
    }
}

fn run(args: &Args, command: &Command) -> Result<()> {
    let session = || Session::begin(!args.no_save, args.verbose);
    match command {
        Command::Status { rdev } => status::show(rdev.as_deref(), args.only_up),
        Command::Start => {
            let started = session()?.start();
            started.and(status::show(None, args.only_up))
        }
        Command::Stop => session()?.stop(),
        Command::Add { ndev, no_pi } => session()?.add(ndev, *no_pi),
        Command::Remove { name } => session()?.remove(name),
        Command::Persistent => status::show_saved(),
        Command::Debug { level: None } => debug::show(),
        Command::Debug { level: Some(on) } => debug::set(*on),
    }
}

fn main() -> ExitCode {
    let args = Args::parse();
    let default = Command::Status { rdev: None };
    let command = args.command.as_ref().unwrap_or(&default);

    let result = match args.completions {
        Some(shell) => output::print_completions::<Args>(shell),
        None if command.needs_root() && !nix::unistd::geteuid().is_root() => {
            eprintln!("rxe_cfg: this command needs root");
            return ExitCode::from(NEEDS_ROOT);
        }
        None => run(&args, command),
    };
    if let Err(error) = result {
        eprintln!("rxe_cfg: {error:#}");
        return ExitCode::from(FAILED);
    }
    ExitCode::SUCCESS
}
