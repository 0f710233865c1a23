// SPDX-License-Identifier: GPL-2.0

//! Safe views of the core's commands (`struct nvmet_req`), and of their controllers and namespaces.
//! The core's header is private, so each access goes through `helpers.c`.

use super::header::*;
use kernel::{
    bindings,
    prelude::*, //
};
use kernel_ext::runs::Runs;
use pi_engine::{
    admin,
    Command,
    Cursor, //
};
use pi_target::{
    blocks::ReadWrite,
    offer::{
        Backing,
        Device,
        Profile, //
    }, //
};
use t10pi::{
    PiType,
    Width, //
};

/// Converts what `get_backing()` in `helpers.c` has found.
#[inline]
fn backing(raw: &rust_nvmet_backing) -> Backing {
    let profile = |width: Option<Width>| Profile {
        pi_type: if raw.has_ref_tag {
            PiType::Type1
        } else {
            PiType::Type3
        },
        width: width.filter(|_| raw.interval_shift == raw.block_shift),
        metadata_size: raw.metadata_size.into(),
        offset: raw.pi_offset.into(),
        skips_verify: raw.skips_verify,
        is_stored: raw.is_device_capable,
    };
    Backing {
        block_size: 1usize.wrapping_shl(raw.block_shift.into()),
        blocks: raw.blocks,
        device: match raw.has_bdev {
            true => Device::of_disk(raw.is_dm, raw.is_mq, raw.has_members),
            false => Device::File,
        },
        is_zoned: raw.is_zoned,
        first_pi_type: PiType::new(raw.first_pi_type),
        core_has_pi: raw.core_has_pi,
        profile: match raw.csum_type {
            bindings::blk_integrity_checksum_BLK_INTEGRITY_CSUM_NONE => None,
            bindings::blk_integrity_checksum_BLK_INTEGRITY_CSUM_CRC => {
                Some(profile(Some(Width::Guard16)))
            }
            bindings::blk_integrity_checksum_BLK_INTEGRITY_CSUM_CRC64 => {
                Some(profile(Some(Width::Guard64)))
            }
            _ => Some(profile(None)),
        },
    }
}

/// A Connect command that the core has accepted.
pub(crate) struct Connect<'a> {
    /// The address of the `struct nvmet_ctrl`, which only serves to tell controllers apart.
    pub(crate) key: usize,
    /// The controller's CNTLID.
    pub(crate) id: u16,
    pub(crate) subsystem: &'a CStr,
    pub(crate) host: &'a CStr,
    pub(crate) is_admin: bool,
    pub(crate) is_passthru: bool,
    /// The controller's `pi_support`. For a new controller, true means that the port and the
    /// subsystem both have PI on.
    pub(crate) has_pi: bool,
}

/// Describes the Connect command that has just given `sq` its controller.
///
/// # Safety
///
/// `sq` has a controller, and keeps it for `'a`.
pub(super) unsafe fn connect<'a>(sq: *mut nvmet_sq) -> Connect<'a> {
    let mut info = rust_nvmet_sq_info::default();
    // SAFETY: By the safety requirements the controller lives for `'a`, and it keeps its subsystem.
    // Both names are C strings that never change.
    let (subsystem, host) = unsafe {
        rust_nvmet_sq_info(sq, &mut info);
        (
            CStr::from_char_ptr(info.subsysnqn),
            CStr::from_char_ptr(info.hostnqn),
        )
    };
    Connect {
        key: info.ctrl as usize,
        id: info.cntlid,
        subsystem,
        host,
        is_admin: info.is_admin,
        is_passthru: info.is_passthru,
        has_pi: info.has_pi,
    }
}

/// What a command asks for, as far as that concerns the module.
pub(crate) enum CommandKind {
    Other,
    /// An admin command that the core would execute, with its opcode and its dwords 10 to 15.
    Admin(u8, [u32; 6]),
    /// A Read or a Write on a controller with PI, with the backing and the NSID of its namespace.
    Blocks(ReadWrite, Backing, u32),
}

/// What the module needs to know of a command that has yet to start.
pub(crate) struct CommandInfo {
    /// The bytes that the host offers for an RDMA READ or WRITE.
    pub(crate) remote_len: usize,
    pub(crate) is_write: bool,
    /// Whether the command's memory may be a PCI device's (peer-to-peer memory), which the CPU
    /// reads far more slowly than it writes.
    pub(crate) has_peer_memory: bool,
    pub(crate) kind: CommandKind,
}

/// What an Identify command asks about.
pub(crate) enum Identify {
    Controller,
    Namespace(Backing),
    /// The part of a namespace's format that is in the NVM command set's own reply.
    Guard(Backing),
}

/// An admin command that has succeeded.
pub(crate) struct AdminInfo {
    pub(crate) identify: Option<Identify>,
    /// Whether the host has shut the controller down, as `CSTS.SHST` says.
    pub(crate) is_shut_down: bool,
}

/// Copies the fields of `req` and of its namespace that the module needs.
///
/// # Safety
///
/// `req` has been initialised and not completed, and this thread holds it.
#[inline]
pub(super) unsafe fn command_info(req: *mut nvmet_req) -> CommandInfo {
    let mut info = rust_nvmet_req_info::default();
    // SAFETY: Until it completes, the command keeps its queue, controller and namespace.
    unsafe { rust_nvmet_req_info(req, &mut info) };
    let (remote_len, is_write) = (info.remote_len as usize, info.is_write);
    let [low, high, dword12, _, ref_tag, dword15] = info.dwords;
    let command = Command {
        last_block: dword12 as u16,
        control: (dword12 >> 16) as u16,
        ref_tag: (u64::from(info.dword3 as u16) << 32) | u64::from(ref_tag),
        app_tag: dword15 as u16,
        app_tag_mask: (dword15 >> 16) as u16,
    };
    let rw = ReadWrite {
        command,
        first: (u64::from(high) << 32) | u64::from(low),
        is_write,
        remote_len,
    };
    let kind = match (info.moves_blocks, info.is_admin) {
        (true, _) => CommandKind::Blocks(rw, backing(&info.backing), info.nsid),
        (_, true) => CommandKind::Admin(info.opcode, info.dwords),
        _ => CommandKind::Other,
    };
    CommandInfo {
        remote_len,
        is_write,
        has_peer_memory: info.has_peer_memory,
        kind,
    }
}

/// Describes an admin command that has succeeded.
///
/// # Safety
///
/// The core is completing `req` in this thread, on an admin queue that has a controller.
pub(super) unsafe fn admin_info(req: *mut nvmet_req) -> AdminInfo {
    let mut info = rust_nvmet_admin_info::default();
    // SAFETY: The core lets go of the controller and the namespace only after the response.
    unsafe { rust_nvmet_admin_info(req, &mut info) };
    AdminInfo {
        // Command set 0 is NVM.
        identify: match (info.opcode, info.cns, info.has_ns) {
            (admin::IDENTIFY, admin::CNS_CONTROLLER, _) => Some(Identify::Controller),
            (admin::IDENTIFY, admin::CNS_NAMESPACE, true) => {
                Some(Identify::Namespace(backing(&info.backing)))
            }
            (admin::IDENTIFY, admin::CNS_COMMAND_SET_NAMESPACE, true) if info.csi == 0 => {
                Some(Identify::Guard(backing(&info.backing)))
            }
            _ => None,
        },
        is_shut_down: info.is_shut_down,
    }
}

/// A command whose memory, if it has any, has been allocated.
///
/// # Invariants
///
/// While a `Request` lives, its thread holds the command. Each of the scatterlists `req->sg` and
/// `req->metadata_sg` is null or terminated, and stays as it is, with its pages. No bio of the
/// command is in flight, other than during [`ActiveRequest::run`].
pub(crate) struct Request(*mut nvmet_req);

impl Request {
    /// # Safety
    ///
    /// `raw` meets the invariants for as long as the result lives.
    pub(super) unsafe fn new(raw: *mut nvmet_req) -> Self {
        // INVARIANT: The safety requirements are the invariants.
        Self(raw)
    }

    /// Cursors at the start of the command's data, and of its metadata.
    pub(crate) fn memory(&self) -> (Cursor<'_>, Cursor<'_>) {
        // SAFETY: By the type invariants the command is valid, and each list is null or is
        // terminated and stays, with its pages, while `self` is borrowed. Only cursors and copies
        // reach those pages, so no reference points into them.
        let list = |metadata| unsafe {
            let first = rust_nvmet_req_sg(self.0, metadata);
            Runs::of_scatterlist(first).into()
        };
        (list(false), list(true))
    }

    /// Lets `change` alter the `N` bytes at `offset` in the command's data. Does nothing if the
    /// data is too short.
    pub(crate) fn edit<const N: usize>(&self, offset: usize, change: impl FnOnce(&mut [u8; N])) {
        // SAFETY: By the invariants the list is valid, and the copy stays within it and `bytes`.
        let copy = |bytes: &mut [u8; N], is_read| unsafe {
            rust_nvmet_req_copy(self.0, offset, bytes.as_mut_ptr(), N, is_read)
        };
        let mut bytes = [0; N];
        if copy(&mut bytes, true) {
            change(&mut bytes);
            copy(&mut bytes, false);
        }
    }

    /// The bytes that the host has sent, or has room for.
    pub(crate) fn len(&self) -> usize {
        // SAFETY: By the type invariants the command is valid.
        unsafe { rust_nvmet_req_len(self.0) }
    }
}

/// A command that the core has not completed, and that so still has its controller and namespace.
///
/// # Invariants
///
/// The core does not put the controller or the namespace while an `ActiveRequest` lives.
pub(crate) struct ActiveRequest(Request);

impl core::ops::Deref for ActiveRequest {
    type Target = Request;

    fn deref(&self) -> &Request {
        &self.0
    }
}

impl ActiveRequest {
    /// # Safety
    ///
    /// `raw` meets these invariants and those of [`Request`] for as long as the result lives.
    pub(super) unsafe fn new(raw: *mut nvmet_req) -> Self {
        // INVARIANT: The safety requirements are the invariants.
        Self(Request(raw))
    }

    pub(super) fn as_raw(&self) -> *mut nvmet_req {
        self.0 .0
    }

    /// Tells the core that the command's controller has PI.
    pub(crate) fn enable_pi(&self) {
        // SAFETY: By the type invariants the controller is valid, if there is one.
        unsafe { rust_nvmet_req_enable_pi(self.as_raw()) };
    }

    /// Sets `req->ns` of an admin command to the namespace that the command names, and returns
    /// whether the namespace exists. It sleeps.
    pub(crate) fn find_namespace(&self) -> bool {
        // SAFETY: By the type invariants this thread holds the command, whose controller is valid
        // if there is one.
        unsafe { rust_nvmet_req_find_ns(self.as_raw()) }
    }

    /// Stores `pi_type` in the namespace's `ns->pi_type`, from which `Backing::first_pi_type` is
    /// read. The core does not act on that field of a namespace for which it has found no metadata.
    pub(crate) fn remember_pi_type(&self, pi_type: PiType) {
        // SAFETY: By the type invariants the namespace is valid, if there is one.
        unsafe { rust_nvmet_req_set_pi_type(self.as_raw(), pi_type == PiType::Type3) };
    }
}
