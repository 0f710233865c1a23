// SPDX-License-Identifier: GPL-2.0

//! `plan`: what connecting costs with each way of making MRs.

use crate::host::{Controller, Host, Protection, DEFAULT_RESERVE};
use anyhow::{ensure, Result};
use clap::value_parser;
use serde::Serialize;
use tools::{output, system};

const ADMIN_MRS: u64 = 32;
/// The driver's deepest queue, with offload and without.
const MAX_DEPTH: (u64, u64) = (128, 256);
/// On mlx5, for a plain and an integrity MR: the commands to make it, and its firmware pages.
const COMMANDS: (u64, u64) = (1, 4);
const PAGES: (f64, f64) = (2.1, 8.3);
/// With the default time for a command, this fits both connect times in the manual's report
/// from hardware.
const QUEUE_MS: f64 = 12.0;

#[derive(clap::Args)]
pub struct Args {
    /// Plan for this many controllers, and not for this host's
    #[arg(long, value_name = "N", requires = "queues", value_parser = value_parser!(u64).range(1..=1_000_000))]
    controllers: Option<u64>,
    /// I/O queues of each controller
    #[arg(long, value_name = "N", requires = "controllers", value_parser = value_parser!(u64).range(1..=65_535))]
    queues: Option<u64>,
    /// Depth of each queue [default: 128]
    #[arg(long, value_name = "N", requires = "controllers", value_parser = value_parser!(u64).range(16..=1024))]
    depth: Option<u64>,
    /// Assume that each controller has a namespace with PI
    #[arg(long, requires = "controllers")]
    pi: bool,
    /// MRs that a pool starts with [default: mr_reserve if it is loaded, else 2]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    reserve: Option<u64>,
    /// Microseconds that one firmware command takes
    #[arg(long, value_name = "N", default_value_t = 214)]
    command_us: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Controllers that are alike.
struct Group {
    count: u64,
    queues: u64,
    depth: u64,
    /// Whether the device has integrity handover, and whether the rules let it be used.
    capable: bool,
    allowed: bool,
    has_pi: bool,
}

impl Group {
    fn of(controller: &Controller) -> Self {
        let namespaces = &controller.namespaces;
        let pi = controller.pi.as_ref();
        Self {
            count: 1,
            queues: controller.io_queues,
            depth: controller.queue_depth,
            capable: match pi {
                Some(pi) => pi.reason != "no_device_support",
                None => namespaces.iter().all(|namespace| namespace.has_offload),
            },
            allowed: !pi.is_some_and(|pi| pi.state == "off" && pi.reason == "rule"),
            has_pi: namespaces.iter().any(|n| n.protection != Protection::None),
        }
    }

    /// The plain and the integrity MRs that they hold after connecting.
    fn mrs(&self, setup: &Setup, reserve: u64) -> (u64, u64) {
        let offload = setup.pi && self.capable && (self.allowed || setup.eager);
        let depth = self
            .depth
            .min(if offload { MAX_DEPTH.0 } else { MAX_DEPTH.1 });
        let pools = self.count
            * self.queues
            * if setup.eager {
                depth
            } else {
                depth.min(reserve)
            };
        let armed = offload && (setup.eager || self.has_pi);
        (
            self.count * ADMIN_MRS + pools,
            if armed { pools } else { 0 },
        )
    }
}

struct Setup {
    name: &'static str,
    pi: bool,
    eager: bool,
}

#[rustfmt::skip]
const SETUPS: [Setup; 4] = [
    Setup { name: "stock", pi: true, eager: true },
    Setup { name: "pi_enable=0,mr_pools=eager", pi: false, eager: true },
    Setup { name: "pi_enable=0", pi: false, eager: false },
    Setup { name: "on_demand", pi: true, eager: false },
];

#[derive(Serialize)]
struct Estimate {
    name: &'static str,
    mrs: u64,
    plain_mrs: u64,
    integrity_mrs: u64,
    firmware_commands: u64,
    firmware_bytes: u64,
    connect_seconds: f64,
}

impl Estimate {
    fn new(setup: &Setup, groups: &[Group], reserve: u64, command_us: u32) -> Self {
        let each = groups.iter().map(|group| group.mrs(setup, reserve));
        let (plain, integrity) = each.fold((0, 0), |sum, mrs| (sum.0 + mrs.0, sum.1 + mrs.1));
        let commands = plain * COMMANDS.0 + integrity * COMMANDS.1;
        let queues: u64 = groups.iter().map(|g| g.count * (g.queues + 1)).sum();
        let millis = commands as f64 * f64::from(command_us) / 1e3 + queues as f64 * QUEUE_MS;
        Self {
            name: setup.name,
            mrs: plain + integrity,
            plain_mrs: plain,
            integrity_mrs: integrity,
            firmware_commands: commands,
            firmware_bytes: ((plain as f64 * PAGES.0 + integrity as f64 * PAGES.1) * 4096.0) as u64,
            connect_seconds: millis.round() / 1e3,
        }
    }

    fn row(&self) -> [String; 7] {
        [
            self.name.to_owned(),
            self.mrs.to_string(),
            self.plain_mrs.to_string(),
            self.integrity_mrs.to_string(),
            self.firmware_commands.to_string(),
            format!("{:.1}", self.firmware_bytes as f64 / f64::from(1 << 20)),
            format!("{:.2}", self.connect_seconds),
        ]
    }
}

#[derive(Serialize)]
struct Unprotected {
    disk: String,
    subsystem: String,
    nsid: u32,
}

#[derive(Serialize)]
struct Plan {
    controllers: u64,
    setups: Vec<Estimate>,
    /// Unknown for a host that is not this one.
    unprotected_by_switch: Option<Vec<Unprotected>>,
    assumptions: Vec<String>,
}

fn with_pi(host: &Host) -> Vec<Unprotected> {
    let paths = host
        .paths()
        .filter(|(_, n)| n.protection != Protection::None);
    let mut disks: Vec<_> = paths
        .map(|(controller, namespace)| Unprotected {
            disk: namespace.disk.clone(),
            subsystem: controller.subsystem.clone(),
            nsid: namespace.nsid,
        })
        .collect();
    disks.sort_by_cached_key(|entry| system::natural_order(&entry.disk));
    disks.dedup_by(|a, b| a.disk == b.disk);
    disks
}

fn assumptions(args: &Args, reserve: u64) -> Vec<String> {
    let hosts = match (args.controllers, args.pi) {
        (None, _) => "Queues keep their depth, and a device that was not asked can offload PI.",
        (_, true) => "The device can offload PI, and every controller has a namespace with PI.",
        (_, false) => "The device can offload PI, and no namespace has PI; see --pi.",
    };
    vec![
        hosts.to_owned(),
        format!("MRs are counted before any load, with {ADMIN_MRS} for each admin queue."),
        format!("An on-demand pool starts with {reserve}; under load it grows up to the depth."),
        format!(
            "The depth is at most {} with offload, and {} without.",
            MAX_DEPTH.0, MAX_DEPTH.1
        ),
        format!(
            "As on mlx5, a plain MR takes {} command and {} pages, an integrity MR {} and {}.",
            COMMANDS.0, PAGES.0, COMMANDS.1, PAGES.1
        ),
        format!(
            "Times are modelled: {} us for each command, one at a time, and {QUEUE_MS} ms a queue.",
            args.command_us
        ),
    ]
}

fn make(args: &Args) -> Result<Plan> {
    let (groups, unprotected_by_switch) = match args.controllers.zip(args.queues) {
        Some((count, queues)) => {
            let group = Group {
                count,
                queues,
                depth: args.depth.unwrap_or(128),
                capable: true,
                allowed: true,
                has_pi: args.pi,
            };
            (vec![group], None)
        }
        None => {
            let host = Host::read();
            ensure!(
                !host.controllers.is_empty(),
                "no NVMe/RDMA controller is connected; describe a host with --controllers and --queues"
            );
            let groups = host.controllers.iter().map(Group::of).collect();
            (groups, Some(with_pi(&host)))
        }
    };
    let loaded = || system::read(system::parameter("nvme_rdma_pi", "mr_reserve"));
    let reserve = args.reserve.or_else(loaded).unwrap_or(DEFAULT_RESERVE);
    let estimate = |setup| Estimate::new(setup, &groups, reserve, args.command_us);
    Ok(Plan {
        controllers: groups.iter().map(|group| group.count).sum(),
        setups: SETUPS.iter().map(estimate).collect(),
        unprotected_by_switch,
        assumptions: assumptions(args, reserve),
    })
}

pub fn run(args: &Args) -> Result<()> {
    let plan = make(args)?;
    if args.json {
        return output::print_json(&plan);
    }
    output::print(format!("Controllers: {}\n\n", plan.controllers))?;
    output::print_table(
        "SETUP MRS PLAIN INTEGRITY COMMANDS FIRMWARE_MIB CONNECT_S",
        plan.setups.iter().map(Estimate::row),
    )?;
    output::print(match plan.unprotected_by_switch.as_deref() {
        None => "\npi_enable=0 would leave every namespace with PI unprotected.\n",
        Some([]) => "\nNo namespace has PI, so pi_enable=0 would give up nothing.\n",
        Some(_) => "\npi_enable=0 would leave these unprotected:\n",
    })?;
    for Unprotected {
        disk,
        subsystem,
        nsid,
    } in plan.unprotected_by_switch.iter().flatten()
    {
        output::print(format!(
            "  {disk} (NSID {nsid} of {})\n",
            subsystem.escape_debug()
        ))?;
    }
    output::print(format!(
        "\nAssumptions:\n  {}\n",
        plan.assumptions.join("\n  ")
    ))
}
