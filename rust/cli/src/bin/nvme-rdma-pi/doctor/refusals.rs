// SPDX-License-Identifier: GPL-2.0

//! Connects that a rule refused. They leave no controller, so only the kernel's log has them.

use super::{report::Level, rules::List, Id, Report, RECENT_S};
use crate::host::Host;
use anyhow::Result;
use pi_settings::{Engine, EngineChoice, Word, PI_ENABLE};
use std::collections::BTreeMap;
use tools::system::{self, program, run};

const MESSAGE: &str = ": connect refused: pi_rules requires PI for ";

struct Refusal<'a> {
    nqn: &'a str,
    reason: &'a str,
    /// The seconds from the boot to the refusal.
    time: Option<f64>,
}

impl<'a> Refusal<'a> {
    /// Reads a line of `dmesg --raw`, which starts like `<3>[   12.500000] nvme_rdma_pi: nvme1`.
    fn parse(line: &'a str) -> Option<Self> {
        let (start, rest) = line.split_once(MESSAGE)?;
        let (nqn, reason) = rest.rsplit_once(", but ")?;
        let time = start.split(['[', ']']).nth(1);
        Some(Self {
            nqn,
            // The kernel's own advice follows a semicolon.
            reason: reason.split(';').next()?,
            time: time.and_then(|time| time.trim().parse().ok()),
        })
    }

    fn age_s(&self) -> Option<u64> {
        let uptime = system::read::<String>("/proc/uptime")?;
        let uptime: f64 = uptime.split(' ').next()?.parse().ok()?;
        Some((uptime - self.time?) as u64)
    }

    /// Says what would let the connect through, unless that has been done since.
    fn fix(&self, host: &Host) -> Option<&'static str> {
        if self.reason.starts_with(PI_ENABLE.name) {
            return (host.pi_enable == Some(false))
                .then_some("remove pi_enable=0, and reload the modules");
        }
        let choice = EngineChoice::parse(host.pi_engine.as_ref()?.as_bytes())?;
        (choice.engine(false) == Engine::None).then_some(
            "set pi_engine=auto, which protects in software, or use an adapter with integrity \
             handover; then connect again",
        )
    }
}

pub fn check(report: &mut Report, host: &Host) -> Result<()> {
    let rules = List::in_force();
    if rules.first_demanding().is_none() {
        return Ok(());
    }
    let log = run(program("dmesg").arg("--raw"))?;
    let refusals = log.lines().filter_map(Refusal::parse);
    let latest: BTreeMap<_, _> = refusals.map(|refusal| (refusal.nqn, refusal)).collect();
    for (nqn, refusal) in latest {
        let Some((rule, fix)) = rules
            .find(nqn)
            .filter(|rule| rule.mode.needs_engine())
            .zip(refusal.fix(host))
        else {
            continue;
        };
        let is_connected = host.controllers.iter().any(|c| c.subsystem == nqn);
        let age = refusal.age_s();
        let is_recent = age.is_none_or(|age| age <= RECENT_S);
        if is_connected && !is_recent {
            continue;
        }
        let when = age.map(|age| format!(" {age} s ago")).unwrap_or_default();
        report.add(
            Level::problem_if(is_recent && !is_connected),
            Id::ConnectRefused,
            &format!("a connect to {nqn} was refused{when}"),
            &format!("{rule} requires PI, but {}", refusal.reason),
            fix,
        );
    }
    Ok(())
}
