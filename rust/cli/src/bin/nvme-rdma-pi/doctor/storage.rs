// SPDX-License-Identifier: GPL-2.0

//! Problems of the controllers and namespaces that are connected.

use super::{report::Level, rules::List, Id, Report};
use crate::host::{self, Controller, Host, Namespace, Pi, Protection};
use pi_settings::{EngineChoice, Word};
use std::{collections::BTreeMap, path::Path};

const TARGET_SWITCHES: &str = "on a Linux target, param_pi_enable and attr_pi_enable";

fn check_pools(report: &mut Report, controller: &Controller, pi: &Pi) {
    if !pi.starved {
        return;
    }
    report.problem(
        Id::PoolsStarved,
        &format!(
            "the MR pools of {} are starved, which slows its I/O",
            controller.name
        ),
        &format!(
            "the device has refused an MR {} times since the controller was created",
            pi.alloc_failures
        ),
        "connect with fewer or shallower queues, or have other controllers give MRs back with \
         'nvme-rdma-pi tune --idle-ms 60000' or a lower --reserve",
    );
}

fn check_stock_tags(report: &mut Report, controller: &Controller, pi: &Pi) {
    if pi.stock_tags != 0 {
        report.note(
            Id::StockTags,
            &format!(
                "{} has served {} reads whose reference tags are wrong",
                controller.name, pi.stock_tags
            ),
            "the stock drivers, without offload, give each block the tag of its write's first",
            "run 'nvme-rdma-pi scrub --restamp tags' before a 'require' or 'strict' rule, another \
             pi_engine or an adapter with offload reads that data; those take the tags for damage",
        );
    }
}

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

/// Reports the namespaces that the driver itself has flagged.
fn check_flagged(report: &mut Report, controller: &Controller, pi: &Pi) {
    let mut each = |nsids: &[u32], id, what: &str, cause: &str, fix: &str| {
        for &nsid in nsids {
            report.problem(
                id,
                &format!("{} {what}", name(controller, nsid)),
                cause,
                fix,
            );
        }
    };
    each(
        &pi.lost_nsids,
        Id::ProtectionLost,
        "has lost its protection",
        "it had PI, and the target now reports none",
        &format!(
            "turn PI on again ({TARGET_SWITCHES}), and reset the controller; if the change is \
             meant, disconnect and connect again"
        ),
    );
    each(
        &pi.blocked_nsids,
        Id::NamespaceBlocked,
        "gets no read or write",
        "it has no PI, and its rule in pi_rules is strict",
        &format!(
            "give it PI ({TARGET_SWITCHES}), and reset the controller; or, if it is meant to have \
             none, make the rule 'require' and connect again"
        ),
    );
}

/// Says why a controller has no engine. Returns the cause and the fix.
fn why_unprotected(controller: &Controller, host: &Host) -> (String, String) {
    const NO_HANDOVER: &str = "the RDMA device has no integrity handover";
    let reason = controller.pi.as_ref().map(|pi| pi.reason.as_str());
    let (cause, fix) = match (reason, host.pi_engine.as_deref()) {
        (Some("pi_enable"), _) => (
            "pi_enable is N",
            "remove pi_enable=0, and reload the modules",
        ),
        (Some("rule"), _) => {
            let rules = List::in_force();
            let rule = rules
                .find(&controller.subsystem)
                .filter(|rule| rule.mode == pi_rules::Mode::Off);
            let fix = rule
                .map(|rule| format!("remove {rule}, and "))
                .unwrap_or_default();
            return (
                "a rule of pi_rules turns PI off".into(),
                format!("{fix}connect again"),
            );
        }
        (_, None) => (
            NO_HANDOVER,
            "load our modules, which protect in software, and connect again",
        ),
        (_, Some(engine)) if engine == EngineChoice::Offload.name() => (
            NO_HANDOVER,
            "set pi_engine=auto for nvme_rdma_pi, which protects in software, and connect again",
        ),
        (_, Some(_)) => (
            "the controller was created with pi_engine=offload, on a device that has no offload",
            "disconnect it and connect again",
        ),
    };
    (cause.into(), fix.into())
}

/// Reports the block layer's `read_verify` and `write_generate`, if they are off.
fn check_switches(report: &mut Report, name: &str, namespace: &Namespace) {
    let off = |dir: &Path| {
        let names = ["read_verify", "write_generate"].into_iter();
        Vec::from_iter(names.filter(|name| host::block_switch(dir, name) == Some(false)))
    };
    let disk = Path::new("/sys/block").join(&namespace.disk);
    // With multipath, the switches of the path decide. Those of the disk are for file systems.
    for (dir, level, effect) in [
        (
            &namespace.dir,
            Level::Problem,
            "the block layer does not check or does not make its PI",
        ),
        (
            &disk,
            Level::Note,
            "a file system leaves its PI to the path",
        ),
    ] {
        let names = off(dir);
        if !names.is_empty() {
            let dir = dir.join("integrity");
            return report.add(
                level,
                Id::ChecksOff,
                &format!("{name} has {} off, so {effect}", names.join(" and ")),
                &format!(
                    "something, such as a udev rule, wrote 0 in {}",
                    dir.display()
                ),
                "write 1 there",
            );
        }
    }
}

fn check_size(report: &mut Report, name: &str, namespace: &Namespace) {
    let (cause, fix) = match namespace.metadata_bytes {
        1.. if namespace.integrity_profile.is_none() => (
            format!(
                "it has {} bytes of metadata in each block, and the stock driver serves only \
                 one PI tuple",
                namespace.metadata_bytes
            ),
            "load our modules, which serve it in software",
        ),
        _ => (
            "the target reports no capacity, or a block size that Linux cannot use".to_owned(),
            "see nsze and the format in use in 'nvme id-ns', and correct them on the target",
        ),
    };
    report.problem(Id::SizeZero, &format!("{name} has size 0"), &cause, fix);
}

fn check_namespace(
    report: &mut Report,
    host: &Host,
    controller: &Controller,
    namespace: &Namespace,
) {
    let name = &name(controller, namespace.nsid);
    let pi = controller.pi.as_ref();
    if pi.is_some_and(|pi| pi.blocked_nsids.contains(&namespace.nsid)) {
        return;
    }
    let own = pi.and_then(|pi| pi.format(namespace.nsid));
    let own = own.map(|format| &*format.protection);
    match namespace.integrity_profile.as_deref() {
        _ if own == Some("unsupported") => report.problem(
            Id::SizeZero,
            &format!("{name} cannot be served"),
            "its format has a 32-bit guard, storage tags or the like; the kernel's log says which",
            "move its data away, and format it with a 16-bit or 64-bit guard and no storage tags",
        ),
        _ if namespace.size_bytes == 0 => check_size(report, name, namespace),
        _ if own == Some("rejected") => {
            let (cause, fix) = why_unprotected(controller, host);
            let what = format!("{name} can be neither read nor written: the target rejects PRACT");
            let cause = format!("the host asks the target to handle its PI, because {cause}");
            report.problem(Id::PractRejected, &what, &cause, &fix);
        }
        Some(profile) if profile.ends_with("CRC64") && pi.is_none() => report.problem(
            Id::GuardUnsupported,
            &format!("{name} can do no I/O"),
            "it has a 64-bit guard, and the driver that is loaded handles only 16 bits",
            "load our modules, which handle it in software",
        ),
        _ if namespace.protection == Protection::Target => {
            let (cause, fix) = why_unprotected(controller, host);
            let what =
                format!("{name} has PI but is served unprotected: protection ends at the target");
            report.problem(Id::Unprotected, &what, &cause, &fix);
        }
        Some(_) if namespace.protection != Protection::None => {
            check_switches(report, name, namespace)
        }
        _ => {}
    }
}

fn check_paths(report: &mut Report, paths: &[(&Controller, &Namespace)]) {
    let Some(((controller, first), others)) = paths.split_first() else {
        return;
    };
    // The block layer's switches are reported on their own.
    let end = |namespace: &Namespace| match namespace.protection {
        Protection::Unchecked => Protection::Host,
        other => other,
    };
    if others.iter().all(|(_, other)| end(other) == end(first)) {
        return;
    }
    let describe = |(controller, namespace): &(&Controller, &Namespace)| {
        format!(
            "{} on {} ({})",
            <&str>::from(namespace.protection),
            controller.name,
            controller.transport
        )
    };
    let ends: Vec<String> = paths.iter().map(describe).collect();
    report.problem(
        Id::PathsDisagree,
        &format!(
            "the paths to {} (NSID {} of {}) disagree about PI",
            first.disk,
            first.nsid,
            controller.subsystem.escape_debug()
        ),
        &format!(
            "protection depends on the path that I/O takes: {}",
            ends.join(", ")
        ),
        &format!("turn PI on for each RDMA path that has none ({TARGET_SWITCHES}); no rule binds a path \
             of another transport, so disconnect that"),
    );
}

pub fn check(report: &mut Report, host: &Host) {
    for controller in &host.controllers {
        if let Some(pi) = &controller.pi {
            check_pools(report, controller, pi);
            check_stock_tags(report, controller, pi);
            check_flagged(report, controller, pi);
        }
    }
    let mut shared = BTreeMap::<_, Vec<_>>::new();
    for (controller, namespace) in host.paths() {
        check_namespace(report, host, controller, namespace);
        let paths = shared.entry((&controller.subsystem, namespace.nsid));
        paths.or_default().push((controller, namespace));
    }
    for other in &host.others {
        for namespace in &other.namespaces {
            let paths = shared.get_mut(&(&other.subsystem, namespace.nsid));
            paths
                .into_iter()
                .for_each(|paths| paths.push((other, namespace)));
        }
    }
    shared.values().for_each(|paths| check_paths(report, paths));
}
