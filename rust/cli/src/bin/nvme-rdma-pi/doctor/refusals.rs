// SPDX-License-Identifier: GPL-2.0

//! Connects that a rule refused. They leave no controller, so only the kernel's log has them.

use super::{log::Entry, report::Level, rules::List, Id, Report, RECENT_S};
use crate::host::Host;
use pi_settings::{Engine, EngineChoice, Word, PI_ENABLE};
use std::collections::BTreeMap;

const MESSAGE: &str = ": connect refused: pi_rules requires PI for ";

struct Refusal<'a> {
    nqn: &'a str,
    reason: &'a str,
    age_s: Option<u64>,
}

impl<'a> Refusal<'a> {
    fn parse(entry: &'a Entry) -> Option<Self> {
        let (_, rest) = entry.text.split_once(MESSAGE)?;
        let (nqn, reason) = rest.rsplit_once(", but ")?;
        Some(Self {
            nqn,
            // The kernel's own advice follows a semicolon.
            reason: reason.split(';').next()?,
            age_s: entry.age_ms.map(|age| age / 1000),
        })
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

pub fn check(report: &mut Report, host: &Host, log: &[Entry]) {
    let rules = List::in_force();
    let refusals = log.iter().filter_map(Refusal::parse);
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
        let age = refusal.age_s;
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
}
