// SPDX-License-Identifier: GPL-2.0

//! `pi-load`: the I/O of a scenario, which knows what each sector must hold. It judges by the data
//! alone, and reads nothing that our drivers say of themselves.

#![forbid(unsafe_code)]

mod disk;
mod load;
mod witness;

use anyhow::Result;
use clap::Parser;
use std::{fmt, path::PathBuf, process::ExitCode};

/// A finding that has an exit status of its own, which `scripts/pair.d/steps.sh` knows.
#[derive(Clone, Copy, Debug)]
enum Finding {
    Lost = 10,
    Refused = 11,
    Damaged = 12,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lost => "an acknowledged write is lost",
            Self::Refused => "the request for the witness failed",
            Self::Damaged => "the witness is damaged",
        })
    }
}

#[derive(Parser)]
enum Command {
    /// Write and verify FILE until CONTROL/running is removed, and count rounds in CONTROL/rounds
    Run(load::Args),
    /// Write the witness, which the load leaves alone, at the start of FILE
    Plant { file: PathBuf },
    /// Read the witness, and compare it
    Probe { file: PathBuf },
    /// Damage a block of the witness in the files of QEMU's drives
    Spoil(witness::Spoil),
    /// Undo that
    Unspoil { undo: PathBuf },
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Run(args) => load::run(&args),
        Command::Plant { file } => witness::plant(&file),
        Command::Probe { file } => witness::probe(&file),
        Command::Spoil(args) => witness::spoil(&args),
        Command::Unspoil { undo } => witness::unspoil(&undo),
    }
}

fn main() -> ExitCode {
    let Err(error) = run(Command::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("pi-load: {error:#}");
    ExitCode::from(
        error
            .downcast_ref::<Finding>()
            .map_or(1, |&finding| finding as u8),
    )
}
