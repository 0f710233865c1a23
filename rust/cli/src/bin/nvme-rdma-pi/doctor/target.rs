// SPDX-License-Identifier: GPL-2.0

//! Problems of this machine's NVMe/RDMA target.

use super::{Id, Report};
use crate::{
    export::Gap,
    host::Host,
    side::Driver,
    target::{Port, Subsystem, Target},
};
use pi_settings::{EngineChoice, Word};

fn switches(port: &Port, subsystem: &Subsystem) -> String {
    format!(
        "param_pi_enable is {} on the port, and attr_pi_enable is {} on the subsystem",
        u8::from(port.pi_enable),
        u8::from(subsystem.pi_enable)
    )
}

/// Says how to turn both switches on.
fn switch_on(target: &Target, port: &Port) -> String {
    let engine = match target.pi_engine.as_deref() {
        Some(engine) if engine != EngineChoice::Offload.name() => "",
        Some(_) => " (a device without integrity handover first needs pi_engine=auto)",
        None => " (a device without integrity handover needs our nvmet-rdma)",
    };
    match port.pi_enable {
        true => "set attr_pi_enable to 1, and have the hosts connect again".to_owned(),
        false => format!(
            "take the subsystems off the port, set both switches to 1{engine}, and put them back"
        ),
    }
}

/// The cause of a gap, and its fix.
fn explain(gap: Gap, target: &Target, port: &Port, subsystem: &Subsystem) -> (String, String) {
    let (cause, fix) = match gap {
        Gap::Passthru => (
            "it is a passthru subsystem, for which nvmet hides all metadata",
            "export the controller's disks as namespaces of an ordinary subsystem",
        ),
        Gap::BufferedIo => (
            "buffered_io is 1, and the page cache holds no tuples",
            "disable the namespace, set buffered_io to 0, and enable it again",
        ),
        Gap::ExtendedBlocks => (
            "it has no integrity profile, as with a drive that is formatted with extended blocks, \
             so Linux cannot pass it tuples",
            "move the data off it and format it with separate metadata (nvme format --ms=0); or \
             set protect_plain=Y, which protects as far as this machine",
        ),
        Gap::Zoned => (
            "it is zoned, and its metadata is not just one 8-byte tuple",
            "move the data off it, and format it with 8 bytes of metadata",
        ),
        Gap::StockDriver => (
            "the nvmet-rdma that is loaded exports only metadata that is one 8-byte tuple",
            "install and load our nvmet-rdma, which converts any format",
        ),
        Gap::NoEngine => (
            "pi_engine is offload, and a host is connected through an adapter without integrity \
             handover",
            "set pi_engine=auto, and have that host connect again",
        ),
        Gap::Switch => {
            let agree = port.pi_enable == subsystem.pi_enable;
            let start = if agree { "" } else { "the switches disagree: " };
            return (
                start.to_owned() + &switches(port, subsystem),
                switch_on(target, port),
            );
        }
    };
    (cause.to_owned(), fix.to_owned())
}

fn check_export(report: &mut Report, target: &Target, port: &Port, subsystem: &Subsystem) {
    let place = format!("{} on port {}", subsystem.nqn, port.id);
    let unprotected: Vec<_> = target.gaps(port, subsystem).collect();
    if unprotected.is_empty() && port.pi_enable != subsystem.pi_enable {
        report.note(
            Id::TargetSwitchesDisagree,
            &format!("the PI switches of {place} disagree, so it has no PI"),
            &switches(port, subsystem),
            &format!("if it should have PI, {}", switch_on(target, port)),
        );
    }
    for (namespace, gap) in unprotected {
        let (cause, fix) = explain(gap, target, port, subsystem);
        let (device, nsid) = (&namespace.device, namespace.nsid);
        let what = format!("{device} has PI but is exported without it, as NSID {nsid} of {place}");
        report.problem(Id::TargetUnprotected, &what, &cause, &fix);
    }
}

fn summarise(report: &mut Report, target: &Target) {
    let describe = |port: &Port| {
        format!(
            "port {} at {} with param_pi_enable={}",
            port.id,
            port.address,
            u8::from(port.pi_enable)
        )
    };
    let ports: Vec<_> = target.ports.iter().map(describe).collect();
    report.note(
        Id::TargetSummary,
        &format!("this machine is a target, and {}", target.describe()),
        &format!("it has {}", ports.join(", ")),
        match target.driver {
            Driver::Other => "nvmet-rdma-pi-dkms would make those MRs only on demand",
            _ => "'nvme-rdma-pi status' lists its subsystems",
        },
    );
}

pub fn check(report: &mut Report, target: Target, host: &Host) {
    for port in target.ports.iter().filter(|port| port.lacks_address()) {
        report.problem(
            Id::TargetAddressMissing,
            &format!("port {} at {} serves nothing", port.id, port.address),
            "no interface of this machine has that address",
            match port.subsystems.is_empty() {
                true => {
                    "add the address or correct addr_traddr, and put the subsystems on the port"
                }
                false => {
                    "add the address, and then take the subsystems off the port and put them back"
                }
            },
        );
    }
    for (port, subsystem) in target.exports() {
        check_export(report, &target, port, subsystem);
    }
    // On a healthy host the report stays one line, even if that host serves a target too.
    if host.controllers.is_empty() && !target.ports.is_empty() {
        summarise(report, &target.with_mrs());
    }
}
