// SPDX-License-Identifier: GPL-2.0

//! Rules of `pi_rules` that are well formed, and yet do not do what they seem to.

use super::rule_list::{Rule, RuleList};
use super::{advice::ENABLE_PI, storage, values::shown, Id, Options, Report};
use crate::host::{Controller, Host, Namespace, Protection};
use crate::util::group_by;
use pi_rules::Mode;
use pi_settings::{EngineChoice, Word, PI_ENABLE, PI_ENGINE};
use tools::{glob::Glob, system::read};

/// How every NQN begins, according to the NVMe specification. A Linux target does not insist.
const NQN_START: &str = "nqn.";
const DISCOVERY: &str = "nqn.2014-08.org.nvmexpress.discovery";

/// Reports a rule that can never apply, or whose glob narrowly misses a connected subsystem.
fn check_match(report: &mut Report, rule: &Rule, host: &Host) {
    let (pattern, what) = (&rule.pattern, &format!("{rule} never applies"));
    let mut never = |cause: &str, fix: &str| report.problem(Id::RuleNeverMatches, what, cause, fix);
    let nqns = || {
        host.controllers
            .iter()
            .map(|controller| &controller.subsystem)
    };
    let lower = Glob::new(&pattern.to_ascii_lowercase());
    let longer = Glob::new(&format!("{pattern}*"));
    let is_regex = pattern.contains(['^', '$', '|', '{', '(', ';']) || pattern.starts_with(".*");
    let files = host
        .controllers
        .iter()
        .map(|controller| controller.dir().join("hostnqn"));
    let mut host_nqns = files
        .chain(["/etc/nvme/hostnqn".into()])
        .flat_map(read::<String>);

    if pattern == DISCOVERY && rule.mode.needs_engine() {
        let cause = "a discovery controller has no I/O queues, so it is never refused";
        never(cause, "name the subsystems instead");
    } else if nqns().any(|nqn| rule.glob.matches(nqn)) {
        // The rule matches a connected subsystem, however odd its glob looks.
    } else if let Some(nqn) = nqns().find(|nqn| lower.matches(&nqn.to_ascii_lowercase())) {
        let cause = &format!("it differs from {nqn} in case");
        never(cause, "write it in the same case");
    } else if is_regex || pattern.matches('[').count() > pattern.matches(']').count() {
        let cause = "a glob has only *, ?, [a-z] and [!a-z], and is not a regular expression";
        never(cause, "write it as a glob, with a rule for each choice");
    } else if !rule.glob.can_begin_with(NQN_START) {
        let cause = &format!("a glob must match the whole NQN, which begins with '{NQN_START}'");
        let fix = &format!("start it with a star, as in '*{pattern}', or write the whole NQN");
        never(cause, fix);
    } else if host_nqns.any(|nqn| nqn == *pattern) {
        never("that is this host's NQN", "write the NQN of the subsystem");
    } else if let Some(nqn) = nqns().find(|nqn| longer.matches(nqn)) {
        let what = &format!("{rule} does not apply to {nqn}");
        let cause = "a glob must match up to the end of the NQN";
        let fix = "if it should apply, end the glob with a star";
        report.note(Id::RuleNearMiss, what, cause, fix);
    }
}

/// Reports `rule` if one of the `earlier` rules has another mode and matches all that `rule` does.
fn check_order(report: &mut Report, earlier: &[Rule], rule: &Rule) {
    // In real NQNs a leading star stands for at least their common start, so `nqn.*` hides `*:a`.
    let real = Glob::new(&format!("{NQN_START}{}", rule.pattern));
    let first = earlier.iter().find(|first| {
        first.glob.covers(&rule.glob) || rule.pattern.starts_with('*') && first.glob.covers(&real)
    });
    if let Some(first) = first.filter(|first| first.mode != rule.mode) {
        let what = &format!("{rule} never applies");
        let cause = &format!("{first} comes first, and matches every NQN that it does");
        report.problem(Id::RuleShadowed, what, cause, "put the narrower rule first");
    }
}

/// Reports a rule that asks for PI and names a connected subsystem, but loses to a weaker one.
fn check_overlap(report: &mut Report, list: &RuleList, nqn: &str) {
    let mut matching = list.0.iter().filter(|rule| rule.glob.matches(nqn));
    let Some(first) = matching.next().filter(|first| !first.mode.needs_engine()) else {
        return;
    };
    // A narrow exception before a wider rule is intended, and `check_order` reports a rule that is
    // hidden whole. So only rules that partly overlap are reported here.
    let is_crossed = |rule: &Rule| !rule.glob.covers(&first.glob) && !first.glob.covers(&rule.glob);
    if let Some(rule) = matching.find(|rule| is_crossed(rule) && rule.mode.needs_engine()) {
        let what = &format!("{rule} does not apply to {nqn}");
        let cause = &format!("{first} matches it too, and comes first");
        let fix = "if it should apply, put it first";
        report.note(Id::RuleShadowed, what, cause, fix);
    }
}

fn check_list(report: &mut Report, host: &Host, list: &RuleList, is_pi_off: bool) {
    for (index, rule) in list.0.iter().enumerate() {
        check_match(report, rule, host);
        check_order(report, &list.0[..index], rule);
    }
    for controller in &host.controllers {
        check_overlap(report, list, &controller.subsystem);
    }
    if let Some(rule) = list
        .0
        .iter()
        .find(|rule| is_pi_off && rule.mode.needs_engine())
    {
        let what = &format!("{rule} refuses every connect that it matches");
        let cause = "pi_enable is N, and no rule can turn PI on again";
        report.problem(Id::RuleAlwaysRefuses, what, cause, ENABLE_PI);
    }
}

/// Reports the controllers that were created before the rules were last changed.
fn check_controllers(report: &mut Report, host: &Host, list: &RuleList) {
    for (controller, pi) in host
        .ours()
        .filter(|(controller, _)| controller.io_queues > 0)
    {
        let rule = list.find(&controller.subsystem);
        let wanted = rule.map_or(Mode::Auto, |rule| rule.mode);
        let (name, old, new) = (&controller.name, &pi.mode, wanted.name());
        if old != new && pi.reason != PI_ENABLE.name {
            let what = &format!("{name} has the mode {old}, but pi_rules now gives {new}");
            let cause = "a controller keeps the mode that it was created with";
            let fix = "to apply the rules, disconnect it and connect again";
            let is_bad = wanted.needs_engine() && old != Mode::Strict.name();
            report.problem_if(is_bad, Id::RuleNotApplied, what, cause, fix);
        }
    }
}

/// Reports each disk that works now, and that would not once the saved options are in force.
pub fn check_disks(report: &mut Report, host: &Host, options: &Options) {
    let list = RuleList::of(options);
    let needs_offload = options.get(PI_ENGINE.name) == Some(EngineChoice::Offload.name());
    let why_blocked = |mode, controller: &Controller, path: &Namespace| {
        // The stock driver does not show whether a wide format has PI.
        let is_known = controller.pi.is_some() || path.metadata_bytes == 0;
        let lacks_pi =
            is_known && path.protection == Protection::None && path.recorded != "rejected";
        if options.get(PI_ENABLE.name) == Some(shown(false)) {
            Some("pi_enable is N")
        } else if needs_offload && host.lacks_handover(controller) {
            Some("pi_engine is offload, and the RDMA device has no integrity handover")
        } else {
            (mode == Mode::Strict && lacks_pi).then_some("the target offers it without PI")
        }
    };
    let working = host
        .paths()
        .filter(|(controller, path)| !controller.blocks(path.nsid));
    for paths in group_by(working, |&(_, path)| &path.disk).values() {
        let (controller, namespace) = paths[0];
        let Some(rule) = list.demanding(&controller.subsystem) else {
            continue;
        };
        let causes = paths
            .iter()
            .map(|(controller, path)| why_blocked(rule.mode, controller, path));
        if let Some(causes) = causes.collect::<Option<Vec<_>>>() {
            let name = storage::name(controller, namespace.nsid);
            let what = &format!("{name} would go offline at the next reload or boot");
            let cause = &format!("{rule} is saved, but {}", causes[0]);
            let fix = "mend that first, or change the rule";
            report.problem(Id::RuleWouldBlock, what, cause, fix);
        }
    }
}

/// Checks the saved rules in `configured`, and the rules that are in force.
pub fn check(report: &mut Report, host: &Host, configured: Option<&Options>) {
    if let Some(options) = configured {
        let list = RuleList::of(options);
        let is_pi_off = options.get(PI_ENABLE.name) == Some(shown(false));
        check_list(report, host, &list, is_pi_off);
    }
    let list = RuleList::in_force();
    check_list(report, host, &list, host.pi_enable == Some(false));
    check_controllers(report, host, &list);
}
