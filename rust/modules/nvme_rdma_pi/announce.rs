// SPDX-License-Identifier: GPL-2.0

//! Tells the log and udev how a disk is protected, once a scan has given the disk its name.

use crate::ffi::nvme::{
    Ctrl,
    Disk, //
};
use kernel::prelude::*;
use pi_host::{
    Change,
    NamespaceSnapshot,
    PathOps,
    Record, //
};
use pi_settings::Engine;

/// Logs what keeps a disk from being protected, or that the disk has gained protection, and sends
/// the matching uevent from `ctrl`, which is the controller of `path`.
pub(crate) fn announce(
    path: &impl PathOps,
    ctrl: &Ctrl,
    nsid: u32,
    record: Record,
    ns: &NamespaceSnapshot,
    disk: &Disk,
) {
    let (instance, name) = (path.id(), disk.name());
    let (engine, reason) = path.policy().decision();
    let (cause, cure) = reason.explain();
    let format = match record.report.format() {
        Ok(format) => format,
        Err(why) => {
            return pr_err!(
                "nvme{}: {} cannot be served, because {}\n",
                instance,
                name,
                why.explain()
            )
        }
    };
    if record.change == Change::Lost {
        pr_err!(
            "nvme{}: {} has lost its protection, because the target now reports the format {}; \
             check the PI settings of its port and subsystem\n",
            instance,
            name,
            format_args!("{format}")
        );
        ctrl.send_uevent(c"lost", nsid, disk);
    } else if record.change == Change::Gained && engine != Engine::None {
        pr_info!("nvme{}: {} has PI now, and is protected\n", instance, name);
        ctrl.send_uevent(c"protected", nsid, disk);
    }
    if path.constraints().blocks_io(record) {
        pr_err!(
            "nvme{}: {} has no PI, so a strict rule blocks its I/O\n",
            instance,
            name
        );
    } else if record.rejects_pract {
        pr_err!(
            "nvme{}: {} can be neither read nor written, because the target rejects PRACT and {}; \
             {} would make it work\n",
            instance,
            name,
            cause,
            cure
        );
        ctrl.send_uevent(c"rejected", nsid, disk);
    } else if format.has_pi() && engine == Engine::None {
        pr_warn!(
            "nvme{}: {} is formatted with PI but is served unprotected, because {}; protection now \
             ends at the target, and {} would restore it\n",
            instance, name, cause, cure
        );
        ctrl.send_uevent(c"unprotected", nsid, disk);
    } else if format.has_pi() && ns.forbids_profile && path.policy().wants_profile() {
        pr_warn!(
            "nvme{}: {} is protected but gets no integrity profile, because this kernel can crash \
             when a read that has tuples fails over; nvme_core.multipath=N would allow one\n",
            instance,
            name
        );
    }
}
