// SPDX-License-Identifier: GPL-2.0

//! Reads the replies to the kernel's own Identify commands, before the NVMe core does.
//!
//! Each gives the path its record of a namespace, and is then rewritten to show what
//! [`crate::view`] decides. The replies to a program's commands are left as they are.

use crate::{
    controller::Controller,
    ffi::nvme::{
        Request,
        RequestInfo, //
    },
    path::Path,
    record::{
        Flag,
        Record, //
    }, //
};
use kernel::{
    prelude::*,
    sync::atomic::Relaxed, //
};
use kernel_ext::{
    bio::Bio,
    task::without_io, //
};
use pi_engine::status;
use t10pi::{
    Format,
    Reply,
    Report, //
};

const IDENTIFY: u8 = 0x06;
const CNS_NAMESPACE: u8 = 0x00;
const CNS_ACTIVE_LIST: u8 = 0x02;
const CNS_COMMAND_SET_NAMESPACE: u8 = 0x05;
/// The bit of CTRATT which says that the controller has extended LBA formats.
const ELBAS: u32 = 1 << 15;

/// What the request asks for, if it is an Identify that [`receive`] must see.
#[inline]
pub(crate) fn subject(info: &RequestInfo) -> Option<u8> {
    // Dwords 10 and 11 are what a read calls its first block. Command set 0 is NVM.
    let [cns, .., command_set] = info.slba.to_le_bytes();
    let is_ours = info.is_admin && info.opcode == IDENTIFY && !info.is_user && command_set == 0;
    (is_ours
        && matches!(
            cns,
            CNS_NAMESPACE | CNS_ACTIVE_LIST | CNS_COMMAND_SET_NAMESPACE
        ))
    .then_some(cns)
}

pub(crate) fn has_elbas(path: &Path) -> bool {
    path.ctrl.info().ctratt & ELBAS != 0
}

/// Renews every record before a new connection carries I/O. The scan comes too late for that, and
/// not every target refuses a write that is in the wrong format.
pub(crate) fn renew(path: &Path) -> Result {
    path.records().try_for_each(|(nsid, _)| {
        without_io(|| {
            path.ctrl.identify(nsid, CNS_NAMESPACE)?;
            match path.record(nsid).is_some_and(|it| it.is(Flag::AwaitsGuard)) {
                true => path.ctrl.identify(nsid, CNS_COMMAND_SET_NAMESPACE),
                false => Ok(()),
            }
        })
    })
}

/// Takes the target's answer to an Identify. It sleeps.
pub(crate) fn receive(ctrl: &Controller, rq: &Request) {
    let (nsid, mut reply) = (rq.info().nsid, [0; size_of::<Reply>()]);
    let bio = rq.bios().next().filter(|_| rq.status() == 0);
    let bio = bio.filter(|bio| bio.data().read(&mut reply).is_ok());
    match (subject(rq.info()), bio) {
        (Some(CNS_NAMESPACE), Some(bio)) => {
            if receive_format(ctrl, nsid, &mut reply, bio).is_err() {
                // The core must not make a disk of which the path has no record.
                rq.set_status(status::INTERNAL);
                ctrl.path.ctrl.queue_scan();
            }
        }
        // If this one fails, the core takes the guard to be 16 bits, as a reply of zeros says.
        (Some(CNS_COMMAND_SET_NAMESPACE), _) if has_elbas(&ctrl.path) => {
            ctrl.path.update(nsid, |mut record| {
                record.report = record.report.with_guard_of(&reply);
                record.with(Flag::AwaitsGuard, false)
            });
        }
        _ => {}
    }
    ctrl.after_scan.kick();
}

fn receive_format(ctrl: &Controller, nsid: u32, reply: &mut Reply, bio: &Bio) -> Result {
    let (path, Some(mut report)) = (&ctrl.path, Report::new(reply)) else {
        return Ok(());
    };
    let max_sectors = report.format().map_or(0, |it| path.max_sectors(it));
    // The core may ask once before it has made a namespace. It then asks again.
    let Some(ns) = path.ctrl.namespace_in_scan(nsid, max_sectors)? else {
        return Ok(());
    };
    if has_elbas(path) && report.needs_guard() {
        path.start_hold();
        if report.sizes().1 == 16 && ns.disk_tuple_size == 16 {
            report = report.with_guard_64();
        }
    }
    let new = Record::new(report, has_elbas(path));
    match path.record(nsid).filter(|_| !ns.is_new) {
        Some(_) => drop(path.update(nsid, |old| old.followed_by(new))),
        None => path.insert(nsid, new)?,
    }
    if new.has_pi() {
        path.has_seen_pi.store(true, Relaxed);
    }

    let paths = path.subsystem.lock();
    let view = path.view(&paths, nsid, &ns).ok_or(ENOENT)?;
    if ns.is_shared && ns.disk_block_size as usize != report.sizes().0 {
        // It has been formatted anew, and the other paths may not have heard.
        let others = paths.iter().filter(|it| it.instance != path.instance);
        others.for_each(|other| other.doubt(nsid));
    }
    drop(paths);

    let terms = path.terms();
    if view.tuple_size != 0 || report.format().is_ok_and(|it| terms.sends_metadata(it)) {
        ctrl.bounce_reserve.fill(terms.max_wire)?;
    }
    // The core gives size 0 to a namespace whose metadata is not PI.
    let (block_size, metadata_size) = report.sizes();
    let unusable = Format {
        metadata_size,
        ..Format::plain(block_size)
    };
    report.present(view.format.unwrap_or(unusable), reply);
    bio.data().write(reply)
}
