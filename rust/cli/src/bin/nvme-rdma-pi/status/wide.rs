// SPDX-License-Identifier: GPL-2.0

//! The tables of `status --wide`. Scripts read the host's two tables, so their columns never
//! change.

use crate::host::{Host, Pi};
use crate::target::Target;
use pi_engine::vendor::Reach;
use tools::output::{join, or_dash, word, Table};

const CONTROLLERS: &str = "CONTROLLER SUBSYSTEM DEVICE STATE QUEUES PI REASON PLAIN_MRS \
                           INTEGRITY_MRS MR_FAILURES GUARD/REF/APP";

pub fn render(host: &Host) -> String {
    let mut controllers = Table::new(CONTROLLERS);
    for controller in &host.controllers {
        let pi = |cell: fn(&Pi) -> String| or_dash(controller.pi.as_ref().map(cell));
        controllers.row(&[
            &controller.name,
            &controller.subsystem,
            &or_dash(controller.rdma_device.as_ref()),
            &controller.state,
            &format!("{}x{}", controller.io_queues, controller.queue_depth),
            &pi(|pi| pi.state.clone()),
            &pi(|pi| pi.reason.clone()),
            &pi(|pi| pi.plain_mrs.to_string()),
            &pi(|pi| pi.integrity_mrs.to_string()),
            &pi(|pi| pi.alloc_failures.to_string()),
            &pi(|pi| join(pi.errors.each(), "/")),
        ]);
    }
    let mut paths = Table::new("DISK CONTROLLER NSID FORMAT PROFILE PROTECTION");
    for (controller, path) in host.paths() {
        let (name, profile) = (&controller.name, or_dash(path.integrity_profile.as_ref()));
        let (format, protection) = (path.format(), word(path.protection));
        paths.row(&[&path.disk, name, &path.nsid, &format, &profile, &protection]);
    }
    format!("{controllers}\n{paths}")
}

pub fn render_target(target: &Target) -> String {
    let mut ports = Table::new("PORT ADDRESS PARAM_PI_ENABLE SUBSYSTEMS");
    for port in &target.ports {
        let switch = u8::from(port.pi_enable);
        ports.row(&[&port.id, &port.address, &switch, &port.subsystems.len()]);
    }

    let mut namespaces = Table::new("PORTS ATTR_PI_ENABLE NSID BACKING PROFILE NQN");
    let mut notes = String::new();
    for subsystem in &target.subsystems {
        let ids = join(target.ports_of(subsystem).map(|port| &port.id), ",");
        let (nqn, switch) = (&subsystem.nqn, u8::from(subsystem.pi_enable));
        if subsystem.namespaces.is_empty() {
            namespaces.row(&[&ids, &switch, &"-", &"-", &"-", nqn]);
        }
        for namespace in &subsystem.namespaces {
            let profile = or_dash(namespace.integrity_profile.as_ref());
            namespaces.row(&[
                &ids,
                &switch,
                &namespace.nsid,
                &namespace.device,
                &profile,
                nqn,
            ]);
            let beyond = match namespace.reach() {
                Some(Reach::Target) => "the medium is not covered",
                Some(Reach::Relayed) => "from there the block layer protects each drive",
                _ => continue,
            };
            notes += &format!(
                "NSID {} of {nqn} is protected as far as the target; {beyond}.\n",
                namespace.nsid
            );
        }
    }
    if let Some(damage) = target.pi.as_ref().and_then(|pi| pi.describe()) {
        notes += &format!("On this target, {damage}.\n");
    }

    let mut parts = vec![format!("\nTarget: {}.\n", target.describe())];
    parts.extend((!target.ports.is_empty()).then(|| ports.to_string()));
    parts.extend((!target.subsystems.is_empty()).then(|| namespaces.to_string()));
    parts.extend((!notes.is_empty()).then_some(notes));
    parts.join("\n")
}
