// SPDX-License-Identifier: GPL-2.0

//! Problems of the controllers and namespaces that are connected.

use super::Report;
use crate::host::{Controller, Host, Namespace, Pi, Protection};
use std::collections::BTreeMap;

fn check_pools(report: &mut Report, controller: &Controller, pi: &Pi) {
    if pi.alloc_failures == 0 {
        return;
    }
    let lacks_integrity = pi.state == "active" && pi.integrity_mrs < controller.io_queues;
    let effect = match lacks_integrity && controller.state == "live" {
        true => "are starved: a queue has no integrity MR, so I/O with PI fails there",
        false => "are or were starved, which limits the depth of its queues",
    };
    report.problem(
        &format!("the MR pools of {} {effect}", controller.name),
        &format!(
            "the device has refused an MR {} times since the controller was created",
            pi.alloc_failures
        ),
        "connect with fewer or shallower queues, or set mr_idle_ms so that idle controllers give \
         MRs back",
    );
}

fn check_errors(report: &mut Report, controller: &Controller, pi: &Pi) {
    let (guard, reftag, apptag) = (pi.guard_errors, pi.reftag_errors, pi.apptag_errors);
    if (guard, reftag, apptag) != (0, 0, 0) {
        report.problem(
            &format!("PI has caught damaged data on {}", controller.name),
            &format!("{guard} guard, {reftag} reference tag and {apptag} app tag checks failed"),
            "find the blocks in the kernel's log; if the target's own reads of them fail too, the \
             medium is damaged, and otherwise the path",
        );
    }
}

fn check_namespace(report: &mut Report, controller: &Controller, namespace: &Namespace) {
    let name = format!(
        "{} (NSID {} of {})",
        namespace.disk, namespace.nsid, controller.name
    );
    let profile = namespace.integrity_profile.as_deref().unwrap_or("");
    if namespace.size_bytes == 0 {
        let (cause, fix) = match namespace.metadata_bytes {
            1.. if profile.is_empty() => (
                format!(
                    "it has {} bytes of metadata in each block, and a fabric carries metadata only \
                     if it is exactly one PI tuple",
                    namespace.metadata_bytes
                ),
                "move its data away, and format it with no metadata, or with 8 bytes and PI",
            ),
            _ => (
                "the target reports no capacity, or a block size that Linux cannot use".to_owned(),
                "see nsze and the format in use in 'nvme id-ns', and correct them on the target",
            ),
        };
        report.problem(&format!("{name} has size 0"), &cause, fix);
    } else if profile.ends_with("CRC64") {
        report.problem(
            &format!("{name} can do no I/O"),
            "it has a 64-bit guard, and PI offload handles only 16 bits",
            "format it with a 16-bit guard, or add an 'off' rule to pi_rules and connect again",
        );
    } else if namespace.protection == Protection::Target {
        let (cause, fix) = match controller.pi.as_ref().map(|pi| pi.reason.as_str()) {
            Some("pi_enable") => (
                "pi_enable is N",
                "remove pi_enable=0, and reload the modules",
            ),
            Some("rule") => (
                "a rule of pi_rules turns offload off",
                "change the rule, and connect again",
            ),
            _ => (
                "the RDMA device has no integrity handover",
                "connect through an adapter that has it, such as mlx5",
            ),
        };
        let what =
            format!("{name} has PI but is served unprotected: protection ends at the target");
        report.problem(&what, cause, fix);
    }
}

fn check_paths(report: &mut Report, paths: &[(&Controller, &Namespace)]) {
    let Some(((controller, first), others)) = paths.split_first() else {
        return;
    };
    if others
        .iter()
        .all(|(_, other)| other.protection == first.protection)
    {
        return;
    }
    let describe = |(controller, namespace): &(&Controller, &Namespace)| {
        format!(
            "{} on {}",
            <&str>::from(namespace.protection),
            controller.name
        )
    };
    let ends: Vec<String> = paths.iter().map(describe).collect();
    report.problem(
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
        "connect every path alike; a 'require' rule in pi_rules refuses paths without offload",
    );
}

pub fn check(report: &mut Report, host: &Host) {
    for controller in &host.controllers {
        if let Some(pi) = &controller.pi {
            check_pools(report, controller, pi);
            check_errors(report, controller, pi);
        }
    }
    let mut shared = BTreeMap::<_, Vec<_>>::new();
    for (controller, namespace) in host.paths() {
        check_namespace(report, controller, namespace);
        let paths = shared.entry((&controller.subsystem, namespace.nsid));
        paths.or_default().push((controller, namespace));
    }
    shared.values().for_each(|paths| check_paths(report, paths));
}
