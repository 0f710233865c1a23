// SPDX-License-Identifier: GPL-2.0

//! The tables of `status --wide`. Scripts read the host's two, so their columns never change.

use crate::{
    export::Coverage,
    host::{Controller, Host, Namespace, Pi},
    target::Target,
};
use anyhow::Result;
use tools::output::{or_dash, table};

fn controller_row(controller: &Controller) -> [String; 11] {
    let pi = |cell: fn(&Pi) -> String| or_dash(controller.pi.as_ref().map(cell));
    [
        controller.name.clone(),
        controller.subsystem.clone(),
        or_dash(controller.rdma_device.as_ref()),
        controller.state.clone(),
        format!("{}x{}", controller.io_queues, controller.queue_depth),
        pi(|pi| pi.state.clone()),
        pi(|pi| pi.reason.clone()),
        pi(|pi| pi.plain_mrs.to_string()),
        pi(|pi| pi.integrity_mrs.to_string()),
        pi(|pi| pi.alloc_failures.to_string()),
        pi(|pi| {
            format!(
                "{}/{}/{}",
                pi.guard_errors, pi.reftag_errors, pi.apptag_errors
            )
        }),
    ]
}

fn namespace_row((controller, namespace): (&Controller, &Namespace)) -> [String; 6] {
    [
        namespace.disk.clone(),
        controller.name.clone(),
        namespace.nsid.to_string(),
        namespace.format(),
        or_dash(namespace.integrity_profile.as_ref()),
        <&str>::from(namespace.protection).to_owned(),
    ]
}

pub fn render(host: &Host) -> Result<String> {
    let controllers = table(
        "CONTROLLER SUBSYSTEM DEVICE STATE QUEUES PI REASON PLAIN_MRS INTEGRITY_MRS MR_FAILURES \
         GUARD/REF/APP",
        host.controllers.iter().map(controller_row),
    )?;
    let namespaces = table(
        "DISK CONTROLLER NSID FORMAT PROFILE PROTECTION",
        host.paths().map(namespace_row),
    )?;
    Ok(format!("{controllers}\n{namespaces}"))
}

pub fn render_target(target: &Target) -> Result<String> {
    let switch = |on| u8::from(on).to_string();
    let mut text = format!("\nTarget: {}.\n", target.describe());
    let ports = target.ports.iter().map(|port| {
        let count = port.subsystems.len().to_string();
        [
            port.id.clone(),
            port.address.clone(),
            switch(port.pi_enable),
            count,
        ]
    });
    if !target.ports.is_empty() {
        text += &format!(
            "\n{}",
            table("PORT ADDRESS PARAM_PI_ENABLE SUBSYSTEMS", ports)?
        );
    }

    let mut rows = Vec::new();
    for subsystem in &target.subsystems {
        let ports: Vec<_> = target.ports_of(subsystem).map(|port| &*port.id).collect();
        let namespaces = subsystem.namespaces.iter().map(Some);
        let none = subsystem.namespaces.is_empty().then_some(None);
        rows.extend(namespaces.chain(none).map(|namespace| {
            [
                ports.join(","),
                switch(subsystem.pi_enable),
                or_dash(namespace.map(|namespace| namespace.nsid)),
                or_dash(namespace.map(|namespace| &namespace.device)),
                or_dash(namespace.and_then(|namespace| namespace.integrity_profile.as_ref())),
                subsystem.nqn.clone(),
            ]
        }));
    }
    if !rows.is_empty() {
        text += &format!(
            "\n{}",
            table("PORTS ATTR_PI_ENABLE NSID BACKING PROFILE NQN", rows)?
        );
    }

    let mut notes = String::new();
    for subsystem in &target.subsystems {
        let namespaces = subsystem.namespaces.iter();
        for namespace in namespaces.filter(|it| it.coverage == Coverage::Target) {
            notes += &format!(
                "NSID {} of {} is protected as far as the target; the medium is not covered.\n",
                namespace.nsid, subsystem.nqn
            );
        }
    }
    if let Some(damage) = target.pi.as_ref().and_then(|pi| pi.describe()) {
        notes += &format!("On this target, {damage}.\n");
    }
    if !notes.is_empty() {
        text += &format!("\n{notes}");
    }
    Ok(text)
}
