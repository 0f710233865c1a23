// SPDX-License-Identifier: GPL-2.0

//! `plan`: estimates the MRs, the firmware commands and the time that connecting costs, with the
//! stock driver and with each way in which ours makes MRs. This file models the host, and `target`
//! the other end.

mod target;

use crate::host::{Controller, Host, Protection};
use crate::{side::HOST, util::group_by};
use anyhow::{bail, Result};
use clap::value_parser;
use pi_settings::{Engine, EngineChoice, Word, ADMIN_RESERVE, MR_RESERVE, PI_ENGINE};
use serde::Serialize;
use tools::output::{self, Table};
use tools::system::{self, natural_order};

/// The depth of an admin queue, which is also the number of MRs in its pool when that is full.
const ADMIN_DEPTH: u64 = 32;
/// The firmware commands that make and connect a queue pair, on each end.
const QP_COMMANDS: u64 = 5;
/// The driver's deepest queue, with offload and without.
const OFFLOAD_DEPTH: u64 = 128;
const MAX_DEPTH: u64 = 256;
/// The firmware commands that mlx5 needs to make a plain MR, and to make an integrity MR.
const COMMANDS: (u64, u64) = (1, 4);
/// The firmware pages, of 4 KiB, that a plain MR and an integrity MR take on mlx5.
const PAGES: (f64, f64) = (2.1, 8.3);
/// The milliseconds that connecting one queue takes, apart from its MRs. With the default of
/// `--command-us`, this value fits both connect times in the manual's report from hardware.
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

/// `count` controllers that are alike, each with `queues` I/O queues of `depth` commands.
struct Group {
    count: u64,
    queues: u64,
    depth: u64,
    /// Whether the RDMA device has integrity handover.
    capable: bool,
    /// Whether `pi_rules` lets the controllers use PI.
    allowed: bool,
    has_pi: bool,
}

/// What the plan is for, with the parameters of our module that it assumes.
struct Model {
    groups: Vec<Group>,
    reserve: u64,
    engine: EngineChoice,
}

/// Each way of making MRs: its name, whether it has PI, and whether it fills the pools at once.
const SETUPS: [(&str, bool, bool); 4] = [
    ("stock", true, true),
    ("pi_enable=0,mr_pools=eager", false, true),
    ("pi_enable=0", false, false),
    ("on_demand", true, false),
];

/// The cost of connecting with one of [`SETUPS`].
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

/// A disk that has PI, and that `pi_enable=0` would leave unprotected.
#[derive(Serialize)]
struct Unprotected {
    disk: String,
    subsystem: String,
    nsid: u32,
}

/// The whole estimate. The fields are the members of `plan --json`.
#[derive(Serialize)]
struct Plan {
    controllers: u64,
    pi_engine: &'static str,
    target: target::Target,
    /// The commands for the queue pairs, on each end and in every setup.
    qp_commands: u64,
    setups: Vec<Estimate>,
    /// The disks that `pi_enable=0` would leave unprotected, or `None` if `--controllers` describes
    /// another host.
    unprotected_by_switch: Option<Vec<Unprotected>>,
    assumptions: Vec<String>,
}

impl Group {
    fn of(controller: &Controller, host: &Host) -> Self {
        let (pi, mut namespaces) = (controller.pi.as_ref(), controller.namespaces.iter());
        Self {
            count: 1,
            queues: controller.io_queues,
            depth: controller.queue_depth,
            capable: !host.lacks_handover(controller),
            allowed: !pi.is_some_and(|pi| pi.state == "off" && pi.reason == "rule"),
            has_pi: namespaces.any(|namespace| namespace.protection != Protection::None),
        }
    }
}

impl Model {
    /// The number of queues, the admin queues included.
    fn queues(&self) -> u64 {
        let groups = self.groups.iter();
        groups.map(|group| group.count * (group.queues + 1)).sum()
    }

    /// Counts the MRs that both ends hold after connecting, and what it takes to make them.
    fn estimate(&self, (name, pi, eager): (&'static str, bool, bool), args: &Args) -> Estimate {
        let [mut plain, mut integrity, mut target_plain, mut target_integrity] = [0; 4];
        for group in &self.groups {
            // The one eager setup with PI is the stock driver, which has no rules and no pi_engine.
            let chosen = group.allowed && self.engine.engine(group.capable) == Engine::Offload;
            let offloads = pi && group.capable && (chosen || eager);
            let limit = if offloads { OFFLOAD_DEPTH } else { MAX_DEPTH };
            let depth = group.depth.min(limit);
            let reserve = depth.min(self.reserve);
            let (admin, pool, integrity_pools) = match eager {
                true => (ADMIN_DEPTH, depth, group.queues),
                // The partition scan is the only protected I/O so far, and it takes one queue.
                false => (ADMIN_RESERVE.into(), reserve, group.has_pi.into()),
            };
            plain += group.count * (admin + group.queues * pool);
            integrity += group.count * u64::from(offloads) * integrity_pools * pool;
            let target = args.target.mrs(group, depth);
            target_plain += group.count * target.0;
            target_integrity += group.count * target.1;
        }
        let commands = plain * COMMANDS.0 + integrity * COMMANDS.1;
        let target_commands = target_plain * COMMANDS.0 + target_integrity * COMMANDS.1;
        let seconds = |commands: u64| {
            let millis = commands as f64 * f64::from(args.command_us) / 1e3;
            (millis + self.queues() as f64 * QUEUE_MS).round() / 1e3
        };
        Estimate {
            name,
            mrs: plain + integrity,
            plain_mrs: plain,
            integrity_mrs: integrity,
            firmware_commands: commands,
            firmware_bytes: ((plain as f64 * PAGES.0 + integrity as f64 * PAGES.1) * 4096.0) as u64,
            connect_seconds: seconds(commands),
            target_mrs: target_plain + target_integrity,
            target_firmware_commands: target_commands,
            total_connect_seconds: seconds(commands + target_commands),
        }
    }

    fn assumptions(&self, args: &Args) -> Vec<String> {
        let hosts = match (args.controllers, args.pi) {
            (None, _) => "Queues keep their depth, and a device that was not asked can offload PI.",
            (_, true) => "The device can offload PI, and every controller has a namespace with PI.",
            (_, false) => "The device can offload PI, and no namespace has PI; see --pi.",
        };
        let (reserve, engine, micros) = (self.reserve, self.engine.name(), args.command_us);
        let plain = format!("{} command and {} pages", COMMANDS.0, PAGES.0);
        let integrity = format!("{} and {}", COMMANDS.1, PAGES.1);
        let target = args.target.assumption();
        let text = format!(
            "{hosts}
MRs are counted before any load: an admin queue has {ADMIN_DEPTH}, or {ADMIN_RESERVE} on demand.
With on_demand, pi_engine is {engine}, and the scan of a disk with PI uses one queue.
An on-demand pool starts with {reserve}; under load it grows up to the depth.
The depth is at most {OFFLOAD_DEPTH} with offload, and {MAX_DEPTH} without.
As on mlx5, a plain MR takes {plain}, an integrity MR {integrity}.
Times are modelled: {micros} us for each command, one at a time, and {QUEUE_MS} ms a queue.
A queue's time includes the {QP_COMMANDS} commands on each end for its queue pair.
{target}"
        );
        text.lines().map(str::to_owned).collect()
    }
}

fn with_pi(host: &Host) -> Vec<Unprotected> {
    let paths = host.paths();
    let paths = paths.filter(|(_, path)| path.protection != Protection::None);
    let disks = group_by(paths, |(_, path)| natural_order(&path.disk));
    let entries = disks.into_iter().map(|((_, disk), paths)| Unprotected {
        disk,
        subsystem: paths[0].0.subsystem.clone(),
        nsid: paths[0].1.nsid,
    });
    entries.collect()
}

fn make(args: &Args) -> Result<Plan> {
    let (mut groups, mut unprotected_by_switch) = (Vec::new(), None);
    if let Some((count, queues)) = args.controllers.zip(args.queues) {
        groups.push(Group {
            count,
            queues,
            depth: args.depth.unwrap_or(128),
            capable: true,
            allowed: true,
            has_pi: args.pi,
        });
    } else {
        let host = Host::read();
        groups.extend(
            host.controllers
                .iter()
                .map(|controller| Group::of(controller, &host)),
        );
        unprotected_by_switch = Some(with_pi(&host));
    }
    if groups.is_empty() {
        bail!("no NVMe/RDMA controller is connected; use --controllers and --queues");
    }
    let loaded = |name| system::read::<String>(system::parameter(HOST.module, name));
    let reserve = loaded(MR_RESERVE.name).and_then(|value| value.parse().ok());
    let engine = loaded(PI_ENGINE.name).and_then(|value| parse_engine(&value).ok());
    let model = Model {
        groups,
        reserve: args
            .reserve
            .or(reserve)
            .unwrap_or(MR_RESERVE.default.into()),
        engine: args.engine.or(engine).unwrap_or(PI_ENGINE.default),
    };
    Ok(Plan {
        controllers: model.groups.iter().map(|group| group.count).sum(),
        pi_engine: model.engine.name(),
        target: args.target,
        qp_commands: model.queues() * QP_COMMANDS,
        setups: SETUPS.map(|setup| model.estimate(setup, args)).into(),
        unprotected_by_switch,
        assumptions: model.assumptions(args),
    })
}

pub fn run(args: &Args) -> Result<()> {
    let plan = make(args)?;
    if args.json {
        return output::print_json(&plan);
    }
    let mut host = Table::new("SETUP MRS PLAIN INTEGRITY COMMANDS FIRMWARE_MIB CONNECT_S");
    let mut target = Table::new("TARGET_MRS TARGET_COMMANDS TOTAL_CONNECT_S HOST_SETUP");
    for setup @ Estimate { name, mrs, .. } in &plan.setups {
        let (plain, integrity, commands) = (
            setup.plain_mrs,
            setup.integrity_mrs,
            setup.firmware_commands,
        );
        let mib = format!("{:.1}", setup.firmware_bytes as f64 / f64::from(1 << 20));
        let [own, total] =
            [setup.connect_seconds, setup.total_connect_seconds].map(|s| format!("{s:.2}"));
        host.row(&[name, mrs, &plain, &integrity, &commands, &mib, &own]);
        target.row(&[
            &setup.target_mrs,
            &setup.target_firmware_commands,
            &total,
            name,
        ]);
    }
    let (count, kind) = (plan.controllers, plan.target.describe());
    let mut text = format!("Controllers: {count}\n\n{host}\nWith {kind}:\n\n{target}\n");
    text += match plan.unprotected_by_switch.as_deref() {
        None => "pi_enable=0 would leave every namespace with PI unprotected.\n",
        Some([]) => "No namespace has PI, so pi_enable=0 would give up nothing.\n",
        Some(_) => "pi_enable=0 would leave these unprotected:\n",
    };
    for entry in plan.unprotected_by_switch.iter().flatten() {
        let nqn = entry.subsystem.escape_debug();
        text += &format!("  {} (NSID {} of {nqn})\n", entry.disk, entry.nsid);
    }
    let assumptions = plan.assumptions.join("\n  ");
    output::print(format!("{text}\nAssumptions:\n  {assumptions}\n"))
}
