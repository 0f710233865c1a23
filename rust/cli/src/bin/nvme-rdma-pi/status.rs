// SPDX-License-Identifier: GPL-2.0

//! `status`: shows the host's controllers and the target's ports. `brief`, `wide` and `prometheus`
//! each render one format, and the JSON is [`Status`] as it is serialised.

mod brief;
mod prometheus;
mod wide;

use crate::{host::Host, side::Driver, target::Target};
use anyhow::Result;
use serde::Serialize;
use std::io::{self, IsTerminal};
use tools::{glob::Glob, output};

#[derive(clap::Args)]
pub struct Args {
    /// Show only the subsystems whose whole NQN matches
    #[arg(long, value_name = "GLOB")]
    subsystem: Option<String>,
    /// Group by subsystem, within 100 columns [default on a terminal]
    #[arg(long, group = "format")]
    brief: bool,
    /// Print a row for each controller and each path [default in a pipe]
    #[arg(long, group = "format")]
    wide: bool,
    /// Print JSON
    #[arg(long, group = "format")]
    json: bool,
    /// Print metrics for the node exporter's textfile collector
    #[arg(long, group = "format")]
    prometheus: bool,
}

#[derive(Serialize)]
struct Status {
    #[serde(flatten)]
    host: Host,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<Target>,
}

fn tables(args: &Args, Status { host, target }: &Status) -> String {
    let is_brief = args.brief || !args.wide && io::stdout().is_terminal();
    let mut text = match (&host.controllers[..], &args.subsystem) {
        ([], None) => "No NVMe/RDMA controller is connected.\n".to_owned(),
        ([], Some(glob)) => format!("No NVMe/RDMA controller's whole NQN matches {glob:?}.\n"),
        _ if is_brief => brief::render(host),
        _ => wide::render(host),
    };
    if !host.controllers.is_empty() && host.driver != Driver::Ours {
        text += "\nThe nvme-rdma that is loaded is not ours; see 'nvme-rdma-pi doctor'.\n";
    }
    if let Some(target) = target {
        text += &wide::render_target(target);
    }
    if is_brief {
        brief::fold(&text)
    } else {
        text
    }
}

pub fn run(args: &Args) -> Result<()> {
    let (mut host, mut target) = (Host::read(), Target::read());
    if let Some(glob) = args.subsystem.as_deref().map(Glob::new) {
        host.select(&glob);
        target.iter_mut().for_each(|target| target.select(&glob));
    }
    let status = Status {
        host: host.with_rdma_devices(),
        target: target.map(Target::with_mrs),
    };
    match (args.json, args.prometheus) {
        (true, _) => output::print_json(&status),
        (_, true) => output::print(prometheus::render(&status.host, status.target.as_ref())),
        _ => output::print(tables(args, &status)),
    }
}
