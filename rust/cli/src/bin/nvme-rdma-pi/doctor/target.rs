// SPDX-License-Identifier: GPL-2.0

//! Problems of this machine's NVMe/RDMA target.

use super::{peers, Id, Report};
use crate::target::{Namespace, Port, Subsystem, Target};
use crate::{
    export::Gap,
    host::Host,
    side::{Driver, TARGET},
};
use anyhow::Result;
use pi_settings::{EngineChoice, Word};
use tools::{output::join, rdma};

const PASSTHRU: &str =
    "it is a passthru subsystem, in which nvmet hides every format that has metadata";
const NO_PASSTHRU: &str = "export the controller's disks as namespaces of an ordinary subsystem";

/// Says how to turn on both PI switches: the port's `param_pi_enable` and the subsystem's
/// `attr_pi_enable`.
fn switch_on(target: &Target, port: &Port) -> String {
    let engine = match target.pi_engine.as_deref() {
        Some(engine) if engine != EngineChoice::Offload.name() => "",
        Some(_) => " (a device without integrity handover first needs pi_engine=auto)",
        None => " (a device without integrity handover needs our nvmet-rdma)",
    };
    if port.pi_enable {
        return "set attr_pi_enable to 1, and have the hosts connect again".to_owned();
    }
    format!("take the subsystems off the port, set both switches to 1{engine}, and put them back")
}

/// The cause of `gap` and its fix. For `Gap::Switch` the caller words both, since they depend on
/// the port.
fn explain(gap: Gap) -> Option<(&'static str, &'static str)> {
    Some(match gap {
        Gap::Passthru => (PASSTHRU, NO_PASSTHRU),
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
        Gap::Switch => return None,
    })
}

/// Reports the PI and the other metadata that hosts do not get from `subsystem` through `port`.
fn check_export(report: &mut Report, target: &Target, port: &Port, subsystem: &Subsystem) {
    let place = format!("{} on port {}", subsystem.nqn, port.id);
    let [param, attr] = [port.pi_enable, subsystem.pi_enable].map(u8::from);
    let mut switches =
        format!("the port has param_pi_enable={param}, the subsystem attr_pi_enable={attr}");
    let switch_on = switch_on(target, port);
    if param != attr && target.gaps(port, subsystem).next().is_none() {
        let what = &format!("the PI switches of {place} disagree, so it has no PI");
        let fix = &format!("if it should have PI, {switch_on}");
        report.note(Id::TargetSwitchesDisagree, what, &switches, fix);
    } else if param != attr {
        switches.insert_str(0, "the switches disagree: ");
    }
    for (namespace, gap) in target.gaps(port, subsystem) {
        let (cause, fix) = explain(gap).unwrap_or((&switches, &switch_on));
        let (device, nsid) = (&namespace.device, namespace.nsid);
        let what = match gap {
            Gap::Passthru => {
                format!("{device} has PI, and every host sees NSID {nsid} of {place} with size 0")
            }
            _ => format!("{device} has PI but is exported without it, as NSID {nsid} of {place}"),
        };
        report.problem(Id::TargetUnprotected, &what, cause, fix);
    }
    for Namespace { device, nsid, .. } in subsystem
        .namespaces
        .iter()
        .filter(|namespace| namespace.backing.has_other_metadata())
    {
        if subsystem.passthru {
            let what = &format!(
                "{device} has metadata, and every host sees NSID {nsid} of {place} with size 0"
            );
            report.problem(Id::TargetMetadataHidden, what, PASSTHRU, NO_PASSTHRU);
        } else {
            let what = &format!("{device} has metadata without PI, which hosts do not get with NSID {nsid} of {place}");
            let fix = "its data is served all the same, but dm-integrity's inline tags and the like cannot work on a host; \
                       format the drive with PI to have it protected";
            report.note(
                Id::TargetMetadataHidden,
                what,
                "a Linux target exports no metadata but PI",
                fix,
            );
        }
    }
}

fn summarise(report: &mut Report, target: &Target) {
    let ports = target.ports.iter().map(|port @ Port { id, address, .. }| {
        let switch = u8::from(port.pi_enable);
        format!("port {id} at {address} with param_pi_enable={switch}")
    });
    let what = &format!("this machine is a target, and {}", target.describe());
    let cause = &format!("it has {}", join(ports, ", "));
    let fix = match target.driver {
        Driver::Other => "nvmet-rdma-pi-dkms would make those MRs only on demand",
        _ => "'nvme-rdma-pi status' lists its subsystems",
    };
    report.note(Id::TargetSummary, what, cause, fix);
}

/// Reports each port that offers a subsystem, and has its address but no listener.
fn check_listeners(report: &mut Report, target: &Target) -> Result<()> {
    let listeners = rdma::listeners(TARGET.driver)?;
    let is_dead = |port: &&Port| {
        !port.subsystems.is_empty()
            && !port.lacks_address()
            && !listeners.iter().any(|&local| port.has_end(local))
    };
    for port in target.ports.iter().filter(is_dead) {
        let what = &format!(
            "port {} at {} is dead, and refuses every host",
            port.id, port.address
        );
        let cause = "nothing listens there: no RDMA device has that address, the device was removed or replaced since the port was enabled, or another listener had the port number";
        let fix = match target.driver {
            Driver::Ours => "bring the device back, and the port listens again within five seconds",
            _ => {
                "bring the device back, and then take the subsystems off the port and put them back"
            }
        };
        report.problem(Id::TargetPortDead, what, cause, fix);
    }
    Ok(())
}

pub fn check(report: &mut Report, target: Target, host: &Host) {
    for port in target.ports.iter().filter(|port| port.lacks_address()) {
        let what = &format!("port {} at {} serves nothing", port.id, port.address);
        let cause = "no interface of this machine has that address";
        let fix = match port.subsystems.is_empty() {
            true => "add the address or correct addr_traddr, and put the subsystems on the port",
            false => "add the address, and then take the subsystems off the port and put them back",
        };
        report.problem(Id::TargetAddressMissing, what, cause, fix);
    }
    report.attempt(Id::PortsUnchecked, "the target's ports", |report| {
        check_listeners(report, &target)
    });
    report.attempt(Id::HostsUnchecked, "the target's hosts", |report| {
        peers::check(report, &target)
    });
    for (port, subsystem) in target.exports() {
        check_export(report, &target, port, subsystem);
    }
    // The summary is left out on a machine that is also a host, so that a healthy host's report
    // stays one line.
    if host.controllers.is_empty() && !target.ports.is_empty() {
        summarise(report, &target.with_mrs());
    }
}
