// SPDX-License-Identifier: GPL-2.0

//! The NVMe target's commands.

use super::header::*;
use kernel::{
    bindings,
    prelude::*, //
};
use kernel_ext::runs::Runs;
use pi_engine::{
    Command,
    Cursor, //
};
use pi_target::{
    blocks::Order,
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
        device: match raw.device {
            RUST_NVMET_DRIVE => Device::Drive,
            RUST_NVMET_ARRAY => Device::Array,
            RUST_NVMET_VOLUME => Device::Volume,
            _ => Device::File,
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
    /// The address of its controller.
    pub(crate) key: usize,
    pub(crate) id: u16,
    pub(crate) subsystem: &'a CStr,
    pub(crate) host: &'a CStr,
    pub(crate) is_admin: bool,
    pub(crate) is_passthru: bool,
    /// Whether the controller has PI. For a new one that means that both PI switches are on.
    pub(crate) has_pi: bool,
}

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
pub(crate) enum Kind {
    Other,
    /// An admin command that the core would execute, with its opcode and its dwords 10 to 15.
    Admin(u8, [u32; 6]),
    /// A Read or a Write on a controller with PI, with the backing and the NSID of its namespace.
    Blocks(Order, Backing, u32),
}

/// A command that has yet to start.
pub(crate) struct Task {
    /// The bytes that the host offers for an RDMA READ or WRITE.
    pub(crate) remote_len: usize,
    pub(crate) is_write: bool,
    /// Whether its memory may be a PCI device's, which the CPU reads far more slowly than it
    /// writes.
    pub(crate) has_peer_memory: bool,
    pub(crate) kind: Kind,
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
    pub(crate) is_shut_down: bool,
}

/// # Safety
///
/// `req` has been initialised and not completed, and this thread holds it.
#[inline]
pub(super) unsafe fn task(req: *mut nvmet_req) -> Task {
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
    let order = Order {
        command,
        first: (u64::from(high) << 32) | u64::from(low),
        is_write,
        remote_len,
    };
    let kind = match (info.moves_blocks, info.is_admin) {
        (true, _) => Kind::Blocks(order, backing(&info.backing), info.nsid),
        (_, true) => Kind::Admin(info.opcode, info.dwords),
        _ => Kind::Other,
    };
    Task {
        remote_len,
        is_write,
        has_peer_memory: info.has_peer_memory,
        kind,
    }
}

/// # Safety
///
/// The core is completing `req` in this thread, on an admin queue that has a controller.
pub(super) unsafe fn admin_info(req: *mut nvmet_req) -> AdminInfo {
    let mut info = rust_nvmet_admin_info::default();
    // SAFETY: The core lets go of the controller and the namespace only after the response.
    unsafe { rust_nvmet_admin_info(req, &mut info) };
    AdminInfo {
        identify: match info.identify {
            RUST_NVMET_ID_CTRL => Some(Identify::Controller),
            RUST_NVMET_ID_NS => Some(Identify::Namespace(backing(&info.backing))),
            RUST_NVMET_ID_NS_NVM => Some(Identify::Guard(backing(&info.backing))),
            _ => None,
        },
        is_shut_down: info.is_shut_down,
    }
}

/// A command whose memory, if it has any, has been allocated.
///
/// # Invariants
///
/// While this lives, its thread holds the command. Each of its two scatterlists is null or
/// terminated, and stays as it is, with its pages. The backing is not at work on it, other than
/// during [`Active::run`].
pub(crate) struct Request(*mut nvmet_req);

impl Request {
    /// # Safety
    ///
    /// `raw` meets the invariants for as long as the result lives.
    pub(super) unsafe fn new(raw: *mut nvmet_req) -> Self {
        // INVARIANT: The safety requirements are the invariants.
        Self(raw)
    }

    /// The start of its data, and of its metadata.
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

    /// Lets `change` alter some bytes of its data, if it has that many.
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
/// The core does not let go of those while this lives.
pub(crate) struct Active(Request);

impl core::ops::Deref for Active {
    type Target = Request;

    fn deref(&self) -> &Request {
        &self.0
    }
}

impl Active {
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

    /// Makes `pi_type` the `first_pi_type` of the command's namespace. The core does not act on
    /// that field of a namespace for which it has found no metadata.
    pub(crate) fn remember_pi_type(&self, pi_type: PiType) {
        // SAFETY: By the type invariants the namespace is valid, if there is one.
        unsafe { rust_nvmet_req_set_pi_type(self.as_raw(), pi_type == PiType::Type3) };
    }
}
