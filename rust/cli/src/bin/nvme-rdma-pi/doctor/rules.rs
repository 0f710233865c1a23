// SPDX-License-Identifier: GPL-2.0

//! Rules of `pi_rules` that are well formed, and yet do not do what they seem to.

use super::{modprobe, report::Level, storage, values::shown, Id, Options, Report};
use crate::{
    host::{Controller, Host, Namespace, Protection},
    side::HOST,
};
use anyhow::Result;
use pi_rules::{Mode, Rules};
use pi_settings::{Engine, EngineChoice, Word, PI_ENABLE, PI_ENGINE, PI_RULES};
use std::{collections::BTreeMap, fmt};
use tools::{glob::Glob, system};

/// The NVMe specification has every NQN begin like this, though a Linux target does not insist.
const NQN_START: &str = "nqn.";
const DISCOVERY: &str = "nqn.2014-08.org.nvmexpress.discovery";

pub struct Rule {
    pattern: String,
    glob: Glob,
    pub mode: Mode,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the rule '{}={}'", self.pattern, self.mode.name())
    }
}

/// The rules of one value of `pi_rules`.
#[derive(Default)]
pub struct List(Vec<Rule>);

impl List {
    fn parse(text: &str) -> Self {
        let rules = Rules::parse(text.as_bytes())
            .into_iter()
            .flat_map(Rules::iter);
        let rule = |pi_rules::Rule { glob, mode }| {
            let pattern = String::from_utf8_lossy(glob).into_owned();
            let glob = Glob::new(&pattern);
            Rule {
                pattern,
                glob,
                mode,
            }
        };
        Self(rules.map(rule).collect())
    }

    /// The rules that a new controller would get.
    pub fn in_force() -> Self {
        let text = HOST.in_force::<String>(PI_RULES.name);
        text.as_deref().map(Self::parse).unwrap_or_default()
    }

    fn of(options: &Options) -> Self {
        Self::parse(options.get(PI_RULES.name).unwrap_or(PI_RULES.default))
    }

    /// The rules that our module would get if it were loaded now.
    pub fn saved() -> Result<Self> {
        let (lines, unread) = (modprobe::configuration(&[])?, &mut Report::new(&[]));
        Ok(Self::of(&Options::parse(&HOST, &lines, unread)))
    }

    /// The rule that decides for a subsystem.
    pub fn find(&self, nqn: &str) -> Option<&Rule> {
        self.0.iter().find(|rule| rule.glob.matches(nqn))
    }

    /// The first rule that refuses a controller with no engine.
    pub fn first_demanding(&self) -> Option<&Rule> {
        self.0.iter().find(|rule| rule.mode.needs_engine())
    }
}

/// Says why a rule that matches no connected subsystem never will. Returns the cause and the fix.
fn why_never(rule: &Rule, host: &Host) -> Option<(String, String)> {
    let pattern = &rule.pattern;
    let nqns = || {
        host.controllers
            .iter()
            .map(|controller| &controller.subsystem)
    };
    let lower = Glob::new(&pattern.to_ascii_lowercase());
    let host_nqns = host
        .controllers
        .iter()
        .map(|controller| controller.host_nqn());
    let mut host_nqns = host_nqns
        .chain([system::read("/etc/nvme/hostnqn")])
        .flatten();
    let is_regex = pattern.contains(['^', '$', '|', '{', '(', ';']) || pattern.starts_with(".*");

    Some(
        if let Some(nqn) = nqns().find(|nqn| lower.matches(&nqn.to_ascii_lowercase())) {
            (
                format!("it differs from {nqn} in case"),
                "write it in the same case".into(),
            )
        } else if is_regex || pattern.matches('[').count() > pattern.matches(']').count() {
            (
                "a glob has only *, ?, [a-z] and [!a-z], and is not a regular expression".into(),
                "write it as a glob, with one rule for each alternative".into(),
            )
        } else if !rule.glob.can_begin_with(NQN_START) {
            (
                format!(
                    "a glob must match the whole subsystem NQN, which begins with '{NQN_START}'"
                ),
                format!("start it with a star, as in '*{pattern}', or write the whole NQN"),
            )
        } else if host_nqns.any(|nqn| nqn == *pattern) {
            (
                "that is this host's NQN".into(),
                "write the NQN of the subsystem".into(),
            )
        } else {
            return None;
        },
    )
}

fn check_match(report: &mut Report, rule: &Rule, host: &Host) {
    let nqns = || {
        host.controllers
            .iter()
            .map(|controller| &controller.subsystem)
    };
    let what = &format!("{rule} never applies");
    if rule.pattern == DISCOVERY && rule.mode.needs_engine() {
        let cause = "a discovery controller has no I/O queues, so it is never refused";
        return report.problem(
            Id::RuleNeverMatches,
            what,
            cause,
            "name the subsystems instead",
        );
    }
    if nqns().any(|nqn| rule.glob.matches(nqn)) {
        return;
    }
    let longer = Glob::new(&format!("{}*", rule.pattern));
    if let Some((cause, fix)) = why_never(rule, host) {
        report.problem(Id::RuleNeverMatches, what, &cause, &fix);
    } else if let Some(nqn) = nqns().find(|nqn| longer.matches(nqn)) {
        report.note(
            Id::RuleNearMiss,
            &format!("{rule} does not apply to {nqn}"),
            "a glob must match up to the end of the NQN",
            "if it should apply, end the glob with a star",
        );
    }
}

fn check_order(report: &mut Report, earlier: &[Rule], rule: &Rule) {
    // In real NQNs a leading star stands for at least their common start, so `nqn.*` hides `*:a`.
    let real = Glob::new(&format!("{NQN_START}{}", rule.pattern));
    let hides = |first: &&Rule| {
        first.glob.covers(&rule.glob) || rule.pattern.starts_with('*') && first.glob.covers(&real)
    };
    if let Some(first) = earlier
        .iter()
        .find(hides)
        .filter(|first| first.mode != rule.mode)
    {
        report.problem(
            Id::RuleShadowed,
            &format!("{rule} never applies"),
            &format!("{first} comes first, and matches every NQN that it does"),
            "put the narrower rule first",
        );
    }
}

/// Reports a rule that asks for PI and names a connected subsystem, but loses to a weaker one.
fn check_overlap(report: &mut Report, list: &List, nqn: &str) {
    let mut matching = list.0.iter().filter(|rule| rule.glob.matches(nqn));
    let Some(first) = matching.next().filter(|first| !first.mode.needs_engine()) else {
        return;
    };
    // An exception before a wider rule is meant. One that is hidden whole is reported already.
    let is_crossed =
        |rule: &&Rule| !rule.glob.covers(&first.glob) && !first.glob.covers(&rule.glob);
    if let Some(rule) = matching
        .filter(is_crossed)
        .find(|rule| rule.mode.needs_engine())
    {
        report.note(
            Id::RuleShadowed,
            &format!("{rule} does not apply to {nqn}"),
            &format!("{first} matches it too, and comes first"),
            "if it should apply, put it first",
        );
    }
}

fn check_list(report: &mut Report, host: &Host, list: &List, pi_enable: bool) {
    for (index, rule) in list.0.iter().enumerate() {
        check_match(report, rule, host);
        check_order(report, &list.0[..index], rule);
    }
    for controller in &host.controllers {
        check_overlap(report, list, &controller.subsystem);
    }
    if let Some(rule) = list.first_demanding().filter(|_| !pi_enable) {
        report.problem(
            Id::RuleAlwaysRefuses,
            &format!("{rule} refuses every connect that it matches"),
            "pi_enable is N, and no rule can turn PI on again",
            "remove pi_enable=0, and reload the modules",
        );
    }
}

/// Reports the controllers that were created before the rules were last changed.
fn check_controllers(report: &mut Report, host: &Host, list: &List) {
    for controller in host
        .controllers
        .iter()
        .filter(|controller| controller.io_queues > 0)
    {
        let pi = controller
            .pi
            .as_ref()
            .filter(|pi| pi.reason != PI_ENABLE.name);
        let wanted = list
            .find(&controller.subsystem)
            .map_or(Mode::Auto, |rule| rule.mode);
        if let Some(mode) = pi.map(|pi| &pi.mode).filter(|mode| *mode != wanted.name()) {
            report.add(
                Level::problem_if(wanted.needs_engine() && mode != Mode::Strict.name()),
                Id::RuleNotApplied,
                &format!(
                    "{} has the mode {mode}, but pi_rules now gives {}",
                    controller.name,
                    wanted.name()
                ),
                "a controller keeps the mode that it was created with",
                "to apply the rules, disconnect it and connect again",
            );
        }
    }
}

/// Says why a path would carry no I/O under the saved options, if its rule has that `mode`.
fn why_blocked(
    host: &Host,
    (controller, namespace): (&Controller, &Namespace),
    mode: Mode,
    options: &Options,
) -> Option<&'static str> {
    let software = Engine::Software.name();
    let lacks_offload = controller.pi.as_ref().map_or(!namespace.has_offload, |pi| {
        pi.reason == "no_device_support"
            || pi.engine == software && host.pi_engine.as_deref() != Some(software)
    });
    // The stock driver does not show whether a wide format has PI.
    let lacks_pi = namespace.protection == Protection::None
        && (controller.pi.is_some() || namespace.metadata_bytes == 0);
    let is_rejected = |pi: &crate::host::Pi| {
        pi.format(namespace.nsid)
            .is_some_and(|it| it.protection == "rejected")
    };
    if options.get(PI_ENABLE.name) == Some(shown(false)) {
        Some("pi_enable is N")
    } else if lacks_offload && options.get(PI_ENGINE.name) == Some(EngineChoice::Offload.name()) {
        Some("pi_engine is offload, and the RDMA device has no integrity handover")
    } else {
        (mode == Mode::Strict && lacks_pi && !controller.pi.as_ref().is_some_and(is_rejected))
            .then_some("the target offers it without PI")
    }
}

/// Reports each disk that works now, and that would not once the saved options are in force.
fn check_disks(report: &mut Report, host: &Host, list: &List, options: &Options) {
    let mut disks = BTreeMap::<_, Vec<_>>::new();
    for (controller, namespace) in host.paths() {
        let is_blocked = controller
            .pi
            .as_ref()
            .is_some_and(|pi| pi.blocked_nsids.contains(&namespace.nsid));
        if !is_blocked {
            disks
                .entry(&namespace.disk)
                .or_default()
                .push((controller, namespace));
        }
    }
    for paths in disks.values() {
        let (controller, namespace) = paths[0];
        let Some(rule) = list
            .find(&controller.subsystem)
            .filter(|rule| rule.mode.needs_engine())
        else {
            continue;
        };
        let causes = paths
            .iter()
            .map(|&path| why_blocked(host, path, rule.mode, options));
        if let Some(causes) = causes.collect::<Option<Vec<_>>>() {
            report.problem(
                Id::RuleWouldBlock,
                &format!(
                    "{} would go offline at the next reload or boot",
                    storage::name(controller, namespace.nsid)
                ),
                &format!("{rule} is saved, but {}", causes[0]),
                "mend that first, or change the rule",
            );
        }
    }
}

pub fn check(report: &mut Report, host: &Host, configured: Option<&Options>) {
    if let Some(options) = configured {
        let list = List::of(options);
        check_disks(report, host, &list, options);
        check_list(
            report,
            host,
            &list,
            options.get(PI_ENABLE.name) != Some(shown(false)),
        );
    }
    let list = List::in_force();
    check_list(report, host, &list, host.pi_enable != Some(false));
    check_controllers(report, host, &list);
}
