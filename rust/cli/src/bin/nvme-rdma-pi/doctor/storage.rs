// SPDX-License-Identifier: GPL-2.0

//! Problems of the controllers and namespaces that are connected.

use super::{advice::ENABLE_PI, rule_list::RuleList, Id, Report};
use crate::host::{block_switch, Controller, Host, Namespace, Pi, Protection};
use crate::util::group_by;
use pi_settings::{EngineChoice, Word};
use std::path::Path;
use tools::output::{join, word};

const SWITCHES: &str = "on a Linux target, param_pi_enable and attr_pi_enable";
const PASSTHRU: &str = "A Linux target's passthru subsystem hides every format that has metadata";
const NO_PASSTHRU: &str =
    "if the subsystem is a passthru one, export the drive as a namespace of an ordinary subsystem";

/// Names a namespace for a finding, as in `nvme1n1 (NSID 1 of nvme1)`.
pub fn name(controller: &Controller, nsid: u32) -> String {
    let place = format!("NSID {nsid} of {}", controller.name);
    match controller
        .namespaces
        .iter()
        .find(|namespace| namespace.nsid == nsid)
    {
        Some(namespace) => format!("{} ({place})", namespace.disk),
        None => place,
    }
}

/// Reports what the driver itself has flagged.
fn check_flags(report: &mut Report, controller: &Controller, pi: &Pi) {
    let (own, failures, reads) = (&controller.name, pi.alloc_failures, pi.stock_tags);
    if pi.starved {
        let what = &format!(
            "the MR pools of {own} are starved, which slows its I/O ({failures} refusals so far)"
        );
        let cause =
            "the RDMA device refuses further MRs, for lack of memory or because it is at its limit";
        let fix = "connect with fewer or shallower queues, or have other controllers give MRs \
                   back with 'nvme-rdma-pi tune --idle-ms 60000' or a lower --reserve";
        report.problem(Id::PoolsStarved, what, cause, fix);
    }
    if reads != 0 {
        let what = &format!("{own} has served {reads} reads whose reference tags are wrong");
        let cause =
            "a stock host without offload wrote those blocks, or else the drive has misplaced them";
        let fix = "run 'nvme-rdma-pi scrub --restamp tags' before a 'require' or 'strict' rule, \
                   another pi_engine or an adapter with offload takes those tags for damage";
        report.note(Id::StockTags, what, cause, fix);
    }
    let restore = format!("turn PI on ({SWITCHES}), and reset the controller");
    for &nsid in &pi.lost_nsids {
        let what = &format!("{} has lost its protection", name(controller, nsid));
        let cause = "it had PI, and the target now reports none: a PI switch is off there, its driver has changed, the drive was formatted, or the volume has a snapshot or a part without PI";
        let fix = &format!("{restore}; if the change is meant, disconnect and connect again");
        report.problem(Id::ProtectionLost, what, cause, fix);
    }
    for &nsid in &pi.blocked_nsids {
        let what = &format!("{} gets no read or write", name(controller, nsid));
        let cause = "it has no PI, and its rule in pi_rules is strict";
        let fix = &format!("{restore}; if it needs none, make the rule 'require' and reconnect");
        report.problem(Id::NamespaceBlocked, what, cause, fix);
    }
}

/// Says why a controller has no engine. Returns the cause and the fix.
fn why_unprotected(controller: &Controller, host: &Host) -> (&'static str, String) {
    let no_handover = "the RDMA device has no integrity handover";
    let in_software = |first| format!("{first}, for protection in software, and connect again");
    let reason = controller.pi.as_ref().map(|pi| pi.reason.as_str());
    match (reason, host.pi_engine.as_deref()) {
        (Some("pi_enable"), _) => ("pi_enable is N", ENABLE_PI.into()),
        (Some("rule"), _) => {
            let rules = RuleList::in_force();
            let fix = match rules.find(&controller.subsystem) {
                Some(rule) if rule.mode == pi_rules::Mode::Off => {
                    format!("remove {rule}, and connect again")
                }
                _ => "connect again".into(),
            };
            ("a rule of pi_rules turns PI off", fix)
        }
        (_, None) => (no_handover, in_software("load our modules")),
        (_, Some(engine)) if engine == EngineChoice::Offload.name() => (
            no_handover,
            in_software("set pi_engine=auto for nvme_rdma_pi"),
        ),
        (_, Some(_)) => (
            "the controller was created with pi_engine=offload, on a device that has no offload",
            "disconnect it and connect again".into(),
        ),
    }
}

/// Reports the block layer's `read_verify` and `write_generate`, if they are off.
fn check_switches(report: &mut Report, name: &str, namespace: &Namespace) {
    // With multipath, the switches of the path decide whether I/O is protected. The switches of the
    // multipath disk only decide whether a file system handles the tuples itself.
    let disk = Path::new("/sys/block").join(&namespace.disk);
    for (dir, is_path) in [(&namespace.dir, true), (&disk, false)] {
        let is_off = |name: &&str| block_switch(dir, name) == Some(false);
        let off = join(
            ["read_verify", "write_generate"].into_iter().filter(is_off),
            " and ",
        );
        if !off.is_empty() {
            let effect = match is_path {
                true => "the block layer does not check or does not make its PI",
                false => "a file system leaves its PI to the path",
            };
            let (what, dir) = (&format!("{name} has {off} off, so {effect}"), dir.display());
            let cause = &format!("something, such as a udev rule, wrote 0 in {dir}/integrity");
            return report.problem_if(is_path, Id::ChecksOff, what, cause, "write 1 there");
        }
    }
}

/// Reports the first thing that keeps `path` from being served, or from being protected.
fn check_namespace(report: &mut Report, host: &Host, controller: &Controller, path: &Namespace) {
    let name = &name(controller, path.nsid);
    let (profile, bytes) = (path.integrity_profile.as_deref(), path.metadata_bytes);
    let empty = &format!("{name} has size 0");
    let load_ours = "load our modules, which serve it in software";
    let is_stock = controller.pi.is_none();
    let sizes = controller
        .pi
        .as_ref()
        .and_then(|pi| pi.block_bytes(path.nsid));
    if path.recorded == "unsupported" && sizes.is_some_and(|bytes| bytes < 512) {
        let cause = &format!("the target reports no block size for it. {PASSTHRU}");
        report.problem(Id::SizeZero, empty, cause, NO_PASSTHRU);
    } else if path.recorded == "unsupported" {
        let what = &format!("{name} cannot be served");
        let cause = "its format has one of these, and the kernel's log says which: a 32-bit or unknown guard, \
                     storage tags, an unknown PI type, metadata that is too short or is kept apart, or too large a block";
        let fix = "move its data away; format it with a 16-bit or 64-bit guard and no storage tags";
        report.problem(Id::SizeZero, what, cause, fix);
    } else if path.size_bytes == 0 && bytes != 0 && profile.is_none() && is_stock {
        let cause = &format!("the stock driver serves one PI tuple, not {bytes} bytes of metadata");
        report.problem(Id::SizeZero, empty, cause, load_ours);
    } else if path.size_bytes == 0 {
        let cause = &format!("the target reports no capacity, a block size that Linux cannot use, or none. {PASSTHRU}");
        let fix = &format!("see nsze and the format in use in 'nvme id-ns', and correct them on the target; {NO_PASSTHRU}");
        report.problem(Id::SizeZero, empty, cause, fix);
    } else if path.recorded == "rejected" {
        let what = &format!("{name} can be neither read nor written: the target rejects PRACT");
        let (cause, fix) = why_unprotected(controller, host);
        let cause = &format!("the host asks the target to handle its PI, because {cause}");
        report.problem(Id::PractRejected, what, cause, &fix);
    } else if profile.is_some_and(|profile| profile.ends_with("CRC64")) && controller.pi.is_none() {
        let what = &format!("{name} can do no I/O");
        let cause = "it has a 64-bit guard, and the driver that is loaded handles only 16 bits";
        report.problem(Id::GuardUnsupported, what, cause, load_ours);
    } else if path.protection == Protection::Target {
        let what =
            &format!("{name} has PI but is served unprotected: protection ends at the target");
        let (cause, fix) = why_unprotected(controller, host);
        report.problem(Id::Unprotected, what, cause, &fix);
    } else if profile.is_some() && path.protection != Protection::None {
        check_switches(report, name, path);
    }
}

/// Reports a disk whose `paths` disagree about PI. Any paths over RDMA come first in `paths`.
fn check_paths(report: &mut Report, paths: &[(&Controller, &Namespace)]) {
    let (controller, first @ Namespace { disk, nsid, .. }) = paths[0];
    // `check_switches` reports `Protection::Unchecked`, so it is no disagreement here.
    let end = |namespace: &Namespace| match namespace.protection {
        Protection::Unchecked => Protection::Host,
        other => other,
    };
    if controller.transport != "rdma" || paths.iter().all(|(_, path)| end(path) == end(first)) {
        return;
    }
    let describe = |(controller, path): &(&Controller, &Namespace)| {
        format!(
            "{} on {} ({})",
            word(path.protection),
            controller.name,
            controller.transport
        )
    };
    let ends = join(paths.iter().map(describe), ", ");
    let nqn = controller.subsystem.escape_debug();
    let what = &format!("the paths to {disk} (NSID {nsid} of {nqn}) disagree about PI");
    let cause = &format!("protection depends on the path that I/O takes: {ends}");
    let fix = &format!(
        "turn PI on for each RDMA path that has none ({SWITCHES}); no rule binds a path of \
         another transport, so disconnect that"
    );
    report.problem(Id::PathsDisagree, what, cause, fix);
}

pub fn check(report: &mut Report, host: &Host) {
    for (controller, pi) in host.ours() {
        check_flags(report, controller, pi);
    }
    for (controller, path) in host
        .paths()
        .filter(|(controller, path)| !controller.blocks(path.nsid))
    {
        check_namespace(report, host, controller, path);
    }
    let all = host
        .paths()
        .chain(host.others.iter().flat_map(Controller::paths));
    for paths in group_by(all, |&(controller, path)| {
        (&controller.subsystem, path.nsid)
    })
    .values()
    {
        check_paths(report, paths);
    }
}
