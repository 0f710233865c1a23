// SPDX-License-Identifier: GPL-2.0

//! `plan`: what connecting costs with each way of making MRs.

mod target;

use crate::{
    host::{Controller, Host, Protection},
    side::HOST,
};
use anyhow::{ensure, Result};
use clap::value_parser;
use pi_settings::{Engine, EngineChoice, Word, ADMIN_RESERVE, MR_RESERVE, PI_ENGINE};
use serde::Serialize;
use tools::{output, system};

/// The depth of an admin queue, which is also the number of MRs in its pool when that is full.
const ADMIN_DEPTH: u64 = 32;
/// The firmware commands that make and connect a queue pair, on each end.
const QP_COMMANDS: u64 = 5;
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
    /// MRs that a pool starts with [default: the mr_reserve in force, or its default]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    reserve: Option<u64>,
    /// auto, offload, any or software [default: the pi_engine in force, or its default]
    #[arg(long, value_name = "ENGINE", value_parser = parse_engine)]
    engine: Option<EngineChoice>,
    #[command(flatten)]
    target: target::Target,
    /// Microseconds that one firmware command takes
    #[arg(long, value_name = "N", default_value_t = 214)]
    command_us: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn parse_engine(word: &str) -> Result<EngineChoice, String> {
    EngineChoice::parse(word.as_bytes())
        .ok_or_else(|| format!("expected {}", EngineChoice::CHOICES))
}

/// The parameters of our module that the plan assumes.
#[derive(Clone, Copy)]
struct Settings {
    reserve: u64,
    engine: EngineChoice,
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
    fn of(controller: &Controller, host: &Host) -> Self {
        let namespaces = &controller.namespaces;
        let pi = controller.pi.as_ref();
        Self {
            count: 1,
            queues: controller.io_queues,
            depth: controller.queue_depth,
            capable: match pi {
                // Unless pi_engine is software, only a device without handover gets the software engine.
                Some(pi) if pi.engine == Engine::Software.name() => {
                    host.pi_engine.as_deref() == Some(EngineChoice::Software.name())
                }
                Some(pi) => pi.reason != "no_device_support",
                None => namespaces.iter().all(|namespace| namespace.has_offload),
            },
            allowed: !pi.is_some_and(|pi| pi.state == "off" && pi.reason == "rule"),
            has_pi: namespaces.iter().any(|n| n.protection != Protection::None),
        }
    }

    fn offloads(&self, setup: &Setup, settings: Settings) -> bool {
        // The one eager setup with PI is the stock driver, which has no rules and no pi_engine.
        let chosen = self.allowed && settings.engine.engine(self.capable) == Engine::Offload;
        setup.pi && self.capable && (chosen || setup.eager)
    }

    fn depth(&self, setup: &Setup, settings: Settings) -> u64 {
        match self.offloads(setup, settings) {
            true => self.depth.min(MAX_DEPTH.0),
            false => self.depth.min(MAX_DEPTH.1),
        }
    }

    /// The plain and the integrity MRs that the host holds for one of them after connecting.
    fn mrs(&self, setup: &Setup, settings: Settings) -> (u64, u64) {
        let depth = self.depth(setup, settings);
        let (admin, pool, integrity_pools) = match setup.eager {
            true => (ADMIN_DEPTH, depth, self.queues),
            // The partition scan is the only protected I/O so far, and it takes one queue.
            false => (
                ADMIN_RESERVE.into(),
                depth.min(settings.reserve),
                self.has_pi.into(),
            ),
        };
        let offloads = u64::from(self.offloads(setup, settings));
        (
            admin + self.queues * pool,
            offloads * integrity_pools * pool,
        )
    }
}

/// Adds up the plain and the integrity MRs of every controller.
fn total(groups: &[Group], mrs: impl Fn(&Group) -> (u64, u64)) -> (u64, u64) {
    groups.iter().fold((0, 0), |sum, group| {
        let (plain, integrity) = mrs(group);
        (sum.0 + group.count * plain, sum.1 + group.count * integrity)
    })
}

/// The number of queues, the admin queues included.
fn all_queues(groups: &[Group]) -> u64 {
    groups
        .iter()
        .map(|group| group.count * (group.queues + 1))
        .sum()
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
    target_mrs: u64,
    target_firmware_commands: u64,
    total_connect_seconds: f64,
}

impl Estimate {
    fn new(setup: &Setup, groups: &[Group], settings: Settings, args: &Args) -> Self {
        let (plain, integrity) = total(groups, |group| group.mrs(setup, settings));
        let target = total(groups, |group| {
            args.target.mrs(group, group.depth(setup, settings))
        });
        let commands = plain * COMMANDS.0 + integrity * COMMANDS.1;
        let target_commands = target.0 * COMMANDS.0 + target.1 * COMMANDS.1;
        let seconds = |commands: u64| {
            let millis = commands as f64 * f64::from(args.command_us) / 1e3;
            (millis + all_queues(groups) as f64 * QUEUE_MS).round() / 1e3
        };
        Self {
            name: setup.name,
            mrs: plain + integrity,
            plain_mrs: plain,
            integrity_mrs: integrity,
            firmware_commands: commands,
            firmware_bytes: ((plain as f64 * PAGES.0 + integrity as f64 * PAGES.1) * 4096.0) as u64,
            connect_seconds: seconds(commands),
            target_mrs: target.0 + target.1,
            target_firmware_commands: target_commands,
            total_connect_seconds: seconds(commands + target_commands),
        }
    }

    fn target_row(&self) -> [String; 4] {
        [
            self.target_mrs.to_string(),
            self.target_firmware_commands.to_string(),
            format!("{:.2}", self.total_connect_seconds),
            self.name.to_owned(),
        ]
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
    pi_engine: &'static str,
    target: target::Target,
    /// The commands for the queue pairs, on each end and in every setup.
    qp_commands: u64,
    setups: Vec<Estimate>,
    /// This is unknown for a host that is not this one.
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

fn assumptions(args: &Args, Settings { reserve, engine }: Settings) -> Vec<String> {
    let hosts = match (args.controllers, args.pi) {
        (None, _) => "Queues keep their depth, and a device that was not asked can offload PI.",
        (_, true) => "The device can offload PI, and every controller has a namespace with PI.",
        (_, false) => "The device can offload PI, and no namespace has PI; see --pi.",
    };
    vec![
        hosts.to_owned(),
        format!(
            "MRs are counted before any load: an admin queue has {ADMIN_DEPTH}, or {ADMIN_RESERVE} on demand."
        ),
        format!(
            "With on_demand, pi_engine is {}, and the scan of a disk with PI uses one queue.",
            engine.name()
        ),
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
        format!("A queue's time includes the {QP_COMMANDS} commands on each end for its queue pair."),
        args.target.assumption(),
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
            let groups = host
                .controllers
                .iter()
                .map(|c| Group::of(c, &host))
                .collect();
            (groups, Some(with_pi(&host)))
        }
    };
    let loaded = |name| system::read::<String>(system::parameter(HOST.module, name));
    let reserve = args
        .reserve
        .or_else(|| loaded(MR_RESERVE.name)?.parse().ok());
    let engine = args
        .engine
        .or_else(|| parse_engine(&loaded(PI_ENGINE.name)?).ok());
    let settings = Settings {
        reserve: reserve.unwrap_or(MR_RESERVE.default.into()),
        engine: engine.unwrap_or(PI_ENGINE.default),
    };
    let estimate = |setup| Estimate::new(setup, &groups, settings, args);
    Ok(Plan {
        controllers: groups.iter().map(|group| group.count).sum(),
        pi_engine: settings.engine.name(),
        target: args.target,
        qp_commands: all_queues(&groups) * QP_COMMANDS,
        setups: SETUPS.iter().map(estimate).collect(),
        unprotected_by_switch,
        assumptions: assumptions(args, settings),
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
    output::print(format!("\nWith {}:\n\n", plan.target.describe()))?;
    output::print_table(
        "TARGET_MRS TARGET_COMMANDS TOTAL_CONNECT_S HOST_SETUP",
        plan.setups.iter().map(Estimate::target_row),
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
