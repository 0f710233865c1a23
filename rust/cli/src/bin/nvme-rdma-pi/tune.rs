// SPDX-License-Identifier: GPL-2.0

//! `tune`: changes the MR pools of controllers that are connected.

use crate::host::{Controller, Host, NOT_OURS};
use anyhow::{bail, ensure, Context, Result};
use clap::value_parser;
use pi_settings::{MR_IDLE_MS, MR_RESERVE, MR_RESERVE_RANGE};
use std::{fs, io::ErrorKind};
use tools::output::{self, or_dash, Table};
use tools::{glob::Glob, system};

const LEAST_RESERVE: i64 = *MR_RESERVE_RANGE.start() as i64;

#[derive(clap::Args)]
pub struct Args {
    /// Change only the controllers whose whole subsystem NQN matches
    #[arg(long, value_name = "GLOB", default_value = "*")]
    subsystem: String,
    /// MRs that each pool in use holds at all times
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(LEAST_RESERVE..))]
    reserve: Option<u32>,
    /// Give back MRs above the reserve after this long unused; 0 keeps them
    #[arg(long, value_name = "N")]
    idle_ms: Option<u32>,
}

fn tune(controller: &Controller, args: &Args) -> Result<()> {
    ensure!(controller.pi.is_some(), NOT_OURS);
    let names = [MR_IDLE_MS.name, MR_RESERVE.name];
    for (name, value) in names.into_iter().zip([args.idle_ms, args.reserve]) {
        let Some(value) = value else { continue };
        match fs::write(controller.pi_dir().join(name), value.to_string()) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                bail!("changing {name} needs root")
            }
            result => result.with_context(|| format!("cannot set {name} to {value}"))?,
        }
    }
    Ok(())
}

pub fn run(args: &Args) -> Result<()> {
    let (mut host, glob) = (Host::read(), &args.subsystem);
    if host.controllers.is_empty() {
        bail!("no NVMe/RDMA controller is connected");
    }
    host.select(&Glob::new(glob));
    let (count, mut failed) = (host.controllers.len(), 0);
    if count == 0 {
        bail!("no NVMe/RDMA controller's whole NQN matches {glob:?}");
    }

    let mut table = Table::new("CONTROLLER MR_RESERVE MR_IDLE_MS SUBSYSTEM");
    for controller in &host.controllers {
        // A controller that has been deleted since it was listed needs no change.
        let is_gone = || controller.pi.is_some() && !controller.pi_dir().exists();
        if let Some(error) = tune(controller, args).err().filter(|_| !is_gone()) {
            eprintln!("nvme-rdma-pi: {}: {error:#}", controller.name);
            failed += 1;
        }
        let value = |name| or_dash(system::read::<u32>(controller.pi_dir().join(name)));
        let [reserve, idle] = [MR_RESERVE.name, MR_IDLE_MS.name].map(value);
        table.row(&[&controller.name, &reserve, &idle, &controller.subsystem]);
    }
    output::print(table.to_string())?;
    if failed != 0 {
        bail!("{failed} of {count} controllers could not be tuned");
    }
    Ok(())
}
