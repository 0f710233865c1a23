// SPDX-License-Identifier: GPL-2.0

//! Connects that a rule refused. A refused connect leaves no controller, so only the kernel's log
//! records it.

use super::{advice::ENABLE_PI, report::RECENT_S, rule_list::RuleList, Id, Report};
use crate::{host::Host, log::Entry};
use pi_settings::{Engine, EngineChoice, Word, PI_ENABLE};
use std::collections::BTreeMap;

const MESSAGE: &str = ": connect refused: pi_rules requires PI for ";

/// Says what would let through a connect that was refused for `reason`. Returns `None` if that
/// change has been made since.
fn fix(host: &Host, reason: &str) -> Option<&'static str> {
    if reason.starts_with(PI_ENABLE.name) {
        return (host.pi_enable == Some(false)).then_some(ENABLE_PI);
    }
    let choice = EngineChoice::parse(host.pi_engine.as_ref()?.as_bytes())?;
    (choice.engine(false) == Engine::None).then_some(
        "set pi_engine=auto, which protects in software, or use an adapter with integrity \
         handover; then connect again",
    )
}

pub fn check(report: &mut Report, host: &Host, log: &[Entry]) {
    let rules = RuleList::in_force();
    let latest = BTreeMap::from_iter(log.iter().filter_map(|entry| {
        let (nqn, reason) = entry.text.split_once(MESSAGE)?.1.rsplit_once(", but ")?;
        // The kernel's own advice follows a semicolon.
        Some((nqn, (reason.split(';').next()?, entry.age_ms)))
    }));
    for (nqn, (reason, age_ms)) in latest {
        let Some((rule, fix)) = rules.demanding(nqn).zip(fix(host, reason)) else {
            continue;
        };
        let is_connected = host.controllers.iter().any(|c| c.subsystem == nqn);
        let is_recent = age_ms.is_none_or(|age| age / 1000 <= RECENT_S);
        if is_recent || !is_connected {
            let when = age_ms.map(|age| format!(" {} s ago", age / 1000));
            let what = &format!("a connect to {nqn} was refused{}", when.unwrap_or_default());
            let cause = &format!("{rule} requires PI, but {reason}");
            let is_bad = is_recent && !is_connected;
            report.problem_if(is_bad, Id::ConnectRefused, what, cause, fix);
        }
    }
}
