// SPDX-License-Identifier: GPL-2.0

//! The admin commands that the module answers, and those whose answers it corrects.
//!
//! The target's core offers PI only for a drive whose metadata is one 8-byte tuple, and knows none
//! of our features. Both are made up for here, so that the core can stay the distribution's.

use crate::{
    ffi::nvmet::{
        Active,
        Identify, //
    },
    queue::{
        Queue,
        TARGET, //
    }, //
};
use kernel::sync::atomic::Relaxed;
use pi_engine::{
    admin::{
        ELBAS,
        MDTS_EXCLUDES_METADATA,
        SET_FEATURES, //
    },
    status,
    vendor::{
        self,
        Greeting,
        Notice, //
    }, //
};
use pi_target::{
    offer::Offer,
    seat::{
        Grant,
        Seat, //
    }, //
};
use t10pi::Report;

/// The offsets of fields in Identify Controller.
const CTRATT: usize = 96;
const IOCCSZ: usize = 1792;
/// A capsule's size counts these units, and the command has four.
const CAPSULE_UNIT: u32 = 16;

const GET_FEATURES: u8 = 0x0a;
/// The feature by which a host enables extended LBA formats, and the size of its data.
const HOST_BEHAVIOR: u32 = 0x16;
const HOST_BEHAVIOR_LEN: usize = 512;

/// A command that the core would refuse, and that the module executes in its place.
#[derive(Clone, Copy)]
pub(crate) enum Feature {
    /// It has these dwords 10 to 15.
    Greeting([u32; 6]),
    SetBehavior,
    GetBehavior,
}

impl Feature {
    /// Recognises an admin command by its opcode and its dwords 10 to 15.
    pub(crate) fn new(opcode: u8, dwords: [u32; 6], seat: &Seat) -> Option<Self> {
        match (opcode, dwords[0]) {
            (SET_FEATURES, id) if id as u8 == Greeting::FEATURE => Some(Self::Greeting(dwords)),
            (SET_FEATURES, HOST_BEHAVIOR) if seat.has_elbas() => Some(Self::SetBehavior),
            (GET_FEATURES, HOST_BEHAVIOR) if seat.has_elbas() => Some(Self::GetBehavior),
            _ => None,
        }
    }

    /// Carries the command out, or returns the NVMe status with which it fails. It sleeps.
    pub(crate) fn execute(self, queue: &Queue, req: &Active) -> Result<(), u16> {
        let link = queue.link().ok_or(status::INTERNAL)?;
        match self {
            Self::Greeting(dwords) => {
                let target = TARGET.get().or(Err(status::INTERNAL))?;
                return target
                    .hosts
                    .greet(link, dwords, req.len(), || req.enable_pi());
            }
            _ if req.len() != HOST_BEHAVIOR_LEN => {
                return Err(status::BAD_LENGTH | status::DO_NOT_RETRY)
            }
            Self::SetBehavior => req.edit(0, |start| {
                link.behavior.store(u32::from_le_bytes(*start), Relaxed)
            }),
            Self::GetBehavior => {
                req.edit(0, |all| *all = [0; HOST_BEHAVIOR_LEN]);
                req.edit(0, |start| {
                    *start = link.behavior.load(Relaxed).to_le_bytes()
                });
            }
        }
        Ok(())
    }
}

/// Corrects the reply to an Identify command. `inline_size` is the most data that the adapter
/// receives with a command.
pub(crate) fn correct(req: &Active, what: Identify, seat: Option<Seat>, inline_size: u32) {
    let change = |offset, change: &dyn Fn(u32) -> u32| {
        req.edit(offset, |bytes| {
            *bytes = change(u32::from_le_bytes(*bytes)).to_le_bytes()
        });
    };
    match (what, seat.filter(|seat| seat.grant() == Grant::Full)) {
        (Identify::Controller, full) => {
            let most = (inline_size / CAPSULE_UNIT).saturating_add(4);
            change(IOCCSZ, &|size| size.min(most));
            if seat.is_some_and(|seat| seat.takes_greeting()) {
                req.edit(vendor::WELCOME_OFFSET, |field| *field = vendor::WELCOME);
            }
            if let Some(seat) = full {
                let bits = MDTS_EXCLUDES_METADATA | if seat.has_elbas() { ELBAS } else { 0 };
                change(CTRATT, &|others| others | bits);
            }
        }
        (Identify::Namespace(backing), Some(seat)) => {
            let offer = Offer::new(&backing, &seat);
            req.edit(0, |reply| {
                Report::announce(offer.map(|offer| offer.format), reply)
            });
            if let Some(profile) = backing
                .profile
                .filter(|_| backing.device.is_stacked() && backing.first_pi_type.is_none())
            {
                req.remember_pi_type(profile.pi_type);
            }
            if seat.greeting.is_some() {
                let notice = Notice {
                    stock_has_pi: offer.is_some_and(|offer| offer.stock_has_pi),
                    reach: offer.map(|offer| offer.reach),
                };
                req.edit(Notice::OFFSET, |field| *field = notice.to_field());
            }
        }
        (Identify::Guard(backing), Some(seat)) => {
            if let Some(pi) = Offer::new(&backing, &seat).and_then(|offer| offer.format.pi) {
                req.edit(0, |reply| Report::announce_guard(pi.width, reply));
            }
        }
        (_, None) => {}
    }
}
