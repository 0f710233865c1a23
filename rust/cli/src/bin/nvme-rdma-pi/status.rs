// SPDX-License-Identifier: GPL-2.0

//! `status`, as tables.

use crate::host::{Controller, Driver, Host, Namespace, Pi};
use anyhow::Result;
use tools::output;

fn or_dash(text: Option<&String>) -> String {
    text.map_or("-", String::as_str).to_owned()
}

fn controller_row(controller: &Controller) -> [String; 11] {
    let pi = |cell: fn(&Pi) -> String| or_dash(controller.pi.as_ref().map(cell).as_ref());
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

pub fn print(host: &Host) -> Result<()> {
    if host.controllers.is_empty() {
        return output::print("No NVMe/RDMA controller is connected.\n");
    }
    output::print_table(
        "CONTROLLER SUBSYSTEM DEVICE STATE QUEUES PI REASON PLAIN_MRS INTEGRITY_MRS MR_FAILURES \
         GUARD/REF/APP",
        host.controllers.iter().map(controller_row),
    )?;
    output::print("\n")?;
    output::print_table(
        "DISK CONTROLLER NSID FORMAT PROFILE PROTECTION",
        host.paths().map(namespace_row),
    )?;
    if host.driver != Driver::Ours {
        output::print("\nThe nvme-rdma that is loaded is not ours; see 'nvme-rdma-pi doctor'.\n")?;
    }
    Ok(())
}
