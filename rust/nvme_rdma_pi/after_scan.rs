// SPDX-License-Identifier: GPL-2.0

//! What is left to do once a scan has ended, and its disks have their names: forget namespaces that
//! are gone, bring the others into line, and tell the log and udev what has changed.

use crate::{
    ffi::nvme::{
        Disk,
        Namespace, //
    },
    path::{
        Path,
        MAX_RESCANS, //
    },
    record::{
        Flag,
        Record, //
    }, //
};
use kernel::{
    prelude::*,
    sync::Arc,
    time::Delta, //
};
use kernel_ext::work::Job;
use pi_engine::status;
use pi_settings::Engine;
use t10pi::Format;

pub(crate) struct AfterScan(pub(crate) Arc<Path>);

impl Job for AfterScan {
    fn run(&self) -> Option<Delta> {
        let path = &self.0;
        path.ctrl.between_scans(|| {
            // A controller that is not live is scanned when it is again.
            for (nsid, record) in path.records().take_while(|_| path.ctrl.info().is_live) {
                match path.ctrl.namespace(nsid) {
                    Some(ns) => settle(path, nsid, record, &ns),
                    None => {
                        path.forget(nsid);
                        path.notify_others(nsid);
                    }
                }
            }
        });
        None
    }
}

fn settle(path: &Path, nsid: u32, record: Record, ns: &Namespace) {
    let format = record.report.format().ok();
    let max_sectors = format.map_or(0, |it| path.max_sectors(it));
    let has_limit = max_sectors == ns.max_dev_sectors;
    if !has_limit {
        path.ctrl.set_max_sectors(nsid, max_sectors);
    }
    // Only a scan passes a new limit on to the multipath disk.
    let is_settled =
        path.review(&path.subsystem.lock(), nsid) && has_limit && !record.is(Flag::AwaitsGuard);
    let rescans = match is_settled {
        true => 0,
        false => record.rescans.saturating_add(1).min(MAX_RESCANS),
    };

    let uses_pract = |it: &Format| it.has_pi() && !path.terms().sends_metadata(*it);
    let answer = format
        .filter(uses_pract)
        .map(|it| path.ctrl.try_pract(nsid, it.block_size));
    let rejects_pract = answer.flatten().is_some_and(status::is_refusal);
    let old = path.update(nsid, |mut it| {
        it.rescans = rescans;
        it.with(Flag::RejectsPract, rejects_pract)
            .with(Flag::Announced, true)
    });
    if let Some(old) =
        old.filter(|it| !it.is(Flag::Announced) || it.is(Flag::RejectsPract) != rejects_pract)
    {
        announce(
            path,
            nsid,
            old.with(Flag::RejectsPract, rejects_pract),
            &Disk::new(ns.disk),
        );
        path.notify_others(nsid);
    }
    if rescans > record.rescans {
        path.ctrl.queue_scan();
    }
}

/// Logs whatever keeps a disk from being protected, or no longer does.
fn announce(path: &Path, nsid: u32, record: Record, disk: &Disk) {
    let (instance, name, ctrl) = (path.instance, disk.name(), &path.ctrl);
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
    if record.is(Flag::LostPi) {
        pr_err!(
            "nvme{}: {} has lost its protection, because the target now reports the format {}; \
             check the PI settings of its port and subsystem\n",
            instance,
            name,
            format_args!("{format}")
        );
        ctrl.send_uevent(c"lost", nsid, disk);
    } else if record.is(Flag::GainedPi) && engine != Engine::None {
        pr_info!("nvme{}: {} has PI now, and is protected\n", instance, name);
        ctrl.send_uevent(c"protected", nsid, disk);
    }
    if path.is_blocked(record) {
        pr_err!(
            "nvme{}: {} has no PI, so a strict rule blocks its I/O\n",
            instance,
            name
        );
    } else if record.is(Flag::RejectsPract) {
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
    }
}
