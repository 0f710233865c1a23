// SPDX-License-Identifier: GPL-2.0

//! Reads the replies to the kernel's own Identify commands, before the NVMe core does.
//!
//! Each reply to Identify Namespace gives the path its record of a namespace, and is then rewritten
//! to show what [`pi_host::view`] decides. The replies to a program's commands are left as they
//! are.

use crate::{
    ffi::nvme::{
        AdminQueue,
        Request,
        RequestInfo, //
    },
    path::Path, //
};
use kernel::{
    prelude::*,
    sync::atomic::Relaxed, //
};
use kernel_ext::{
    bio::Bio,
    task::without_io, //
};
use pi_engine::{
    admin::{
        CNS_ACTIVE_LIST,
        CNS_COMMAND_SET_NAMESPACE,
        CNS_CONTROLLER,
        CNS_NAMESPACE,
        IDENTIFY,
        IDENTIFY_LEN,
        SET_FEATURES, //
    },
    status,
    vendor::{
        self,
        Greeting,
        Notice, //
    },
    Cursor,
    Reserve, //
};
use pi_host::{
    scan,
    Action,
    PathOps as _,
    Target, //
};
use t10pi::{
    Format,
    Reply,
    Report, //
};

static_assert!(Notice::OFFSET == size_of::<Reply>());

/// The request's CNS value, if it is an Identify that [`receive`] must see.
#[inline]
pub(crate) fn intercepted_cns(info: &RequestInfo) -> Option<u8> {
    // `slba` holds dwords 10 and 11, whose first byte is an Identify's CNS and whose last is its
    // command set. Command set 0 is NVM.
    let [cns, .., command_set] = info.slba.to_le_bytes();
    let is_ours = info.is_admin && info.opcode == IDENTIFY && !info.is_user && command_set == 0;
    (is_ours
        && matches!(
            cns,
            CNS_NAMESPACE | CNS_ACTIVE_LIST | CNS_COMMAND_SET_NAMESPACE
        ))
    .then_some(cns)
}

/// Tells a target of ours that this host is ours too, so that it offers all the PI that it can.
/// Only a command that gets no answer is an error.
pub(crate) fn greet(path: &Path, admin: &AdminQueue<'_>) -> Result {
    if !path.constraints().has_engine || path.ctrl.nqn() == c"nqn.2014-08.org.nvmexpress.discovery"
    {
        return Ok(());
    }
    without_io(|| {
        let mut buffer = KVec::from_elem(0u8, IDENTIFY_LEN, GFP_KERNEL)?;
        let status = admin.send(
            IDENTIFY,
            [CNS_CONTROLLER.into(), 0, 0, 0, 0, 0],
            buffer.first_chunk_mut(),
        )?;
        let field = buffer
            .get(vendor::WELCOME_OFFSET..)
            .and_then(<[u8]>::first_chunk);
        if status != 0 || !field.is_some_and(|&field| vendor::is_welcome(field)) {
            return Ok(());
        }
        let greeting = Greeting {
            gives_profiles: path.policy().gives_profiles(),
        };
        if let status @ 1.. = admin.send(SET_FEATURES, greeting.to_dwords(), None)? {
            pr_warn!(
                "nvme{}: the target has refused our greeting with status {:#x}, and may offer \
                 less PI\n",
                path.instance,
                status
            );
        }
        Ok(())
    })
}

/// Identifies every namespace that the path knows, before a new connection carries I/O.
pub(crate) fn renew(path: &Path, admin: &AdminQueue<'_>) -> Result {
    scan::renew(path, |nsid, wants_guard| {
        let cns = if wants_guard {
            CNS_COMMAND_SET_NAMESPACE
        } else {
            CNS_NAMESPACE
        };
        without_io(|| admin.identify(nsid, cns))
    })
}

/// Takes the target's answer to an Identify that [`intercepted_cns`] has picked, and wakes the
/// path's worker. A list of active namespaces, which shows that a scan is running, only does the
/// latter. It sleeps.
pub(crate) fn receive(path: &Path, bounce_reserve: &Reserve, rq: &Request) {
    let nsid = rq.info().nsid;
    let (mut reply, mut field) = ([0; size_of::<Reply>()], vendor::Field::default());
    let bio = rq.bios().next().filter(|bio| {
        let mut data = Cursor::from(bio.data());
        rq.status() == 0 && data.read(&mut reply).is_ok() && data.read(&mut field).is_ok()
    });
    match (intercepted_cns(rq.info()), bio) {
        (Some(CNS_NAMESPACE), Some(bio)) => {
            let notice = Notice::parse(field);
            let target = Target::new(notice, path.controller().mdts_excludes_metadata);
            if receive_format(path, bounce_reserve, nsid, target, &mut reply, bio).is_ok() {
                let reach = notice.and_then(|notice| notice.reach);
                path.update(nsid, |record| record.with_reach(reach));
            } else {
                // The core must not make a disk of which the path has no record.
                rq.set_status(status::INTERNAL);
                scan::missed(path);
            }
        }
        // If the target refuses this Identify, the guard has 16 bits, as a reply of zeros says.
        (Some(CNS_COMMAND_SET_NAMESPACE), _) => scan::guard_identified(path, nsid, &reply),
        _ => {}
    }
    path.act(Action::Wake);
}

/// Records the format in a reply to Identify Namespace, and fills `bounce_reserve` if that format
/// may need it. Then rewrites the reply in `bio` with the format that the core is to be shown.
fn receive_format(
    path: &Path,
    bounce_reserve: &Reserve,
    nsid: u32,
    target: Target,
    reply: &mut Reply,
    bio: &Bio,
) -> Result {
    let Some(report) = Report::new(reply) else {
        return Ok(());
    };
    let max_sectors = report.format().map_or(0, |format| path.max_sectors(format));
    // The core may identify a namespace once before it has made its `struct nvme_ns`. It then
    // identifies the namespace again.
    let Some(ns) = path.ctrl.namespace_in_scan(nsid, max_sectors)? else {
        return Ok(());
    };
    let view = scan::identified(path, nsid, report, target, &(&ns).into()).or(Err(ENOMEM))?;
    if report.format().is_ok_and(|format| format.has_pi()) {
        path.has_seen_pi.store(true, Relaxed);
    }

    let constraints = path.constraints();
    if view.tuple_size != 0
        || report
            .format()
            .is_ok_and(|format| constraints.sends_metadata(format))
    {
        bounce_reserve.fill(constraints.max_wire)?;
    }
    // The core gives size 0 to a namespace whose metadata is not PI, so show such a format if the
    // view has none.
    let (block_size, metadata_size) = report.sizes();
    let unusable = Format {
        metadata_size,
        ..Format::plain(block_size)
    };
    report.present(view.format.unwrap_or(unusable), reply);
    Cursor::from(bio.data()).write(reply).or(Err(EFAULT))
}
