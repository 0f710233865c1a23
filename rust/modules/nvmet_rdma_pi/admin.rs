// SPDX-License-Identifier: GPL-2.0

//! The admin commands that the module answers, and those whose answers it corrects.
//!
//! The core (`nvmet.ko`) offers PI only for a drive whose metadata is one 8-byte tuple, and knows
//! none of our features. [`correct`] makes up for the first and [`AdminCommand`] for the second, so
//! that the core can stay the distribution's.

use crate::{
    ffi::nvmet::{
        ActiveRequest,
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
        CNS_COMMAND_SET_NAMESPACE,
        CTRATT,
        ELBAS,
        GET_FEATURES,
        IDENTIFY,
        IDENTIFY_LEN,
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
    grant::{
        ControllerConfig,
        Grant, //
    },
    offer::Offer, //
};
use t10pi::Report;

/// The offset of the field of Identify Controller that gives the size of a command capsule.
const IOCCSZ: usize = 1792;
/// IOCCSZ counts units of this many bytes. The command itself takes four units.
const CAPSULE_UNIT: u32 = 16;

/// The feature Host Behavior Support, by which a host enables extended LBA formats, and the size of
/// its data.
const HOST_BEHAVIOR: u32 = 0x16;
const HOST_BEHAVIOR_LEN: usize = 512;

/// An admin command that the core would refuse, and that the module executes in the core's place.
#[derive(Clone, Copy)]
pub(crate) enum AdminCommand {
    /// Our host's greeting, with dwords 10 to 15 of its Set Features command.
    Greeting([u32; 6]),
    /// Set Features for Host Behavior Support.
    SetBehavior,
    /// Get Features for Host Behavior Support.
    GetBehavior,
    /// The NVM command set's Identify Namespace, which the core of Linux 6.12 does not know. The
    /// reply is zeros until [`correct`] writes the width of the guard there.
    IdentifyGuard,
}

impl AdminCommand {
    /// Recognises an admin command by its opcode and its dwords 10 to 15.
    pub(crate) fn new(opcode: u8, dwords: [u32; 6], config: &ControllerConfig) -> Option<Self> {
        match (opcode, dwords[0]) {
            (SET_FEATURES, id) if id as u8 == Greeting::FEATURE => Some(Self::Greeting(dwords)),
            (SET_FEATURES, HOST_BEHAVIOR) if config.has_elbas() => Some(Self::SetBehavior),
            (GET_FEATURES, HOST_BEHAVIOR) if config.has_elbas() => Some(Self::GetBehavior),
            (IDENTIFY, cns)
                if config.has_elbas()
                    && (cns as u8, dwords[1] >> 24) == (CNS_COMMAND_SET_NAMESPACE, 0) =>
            {
                Some(Self::IdentifyGuard)
            }
            _ => None,
        }
    }

    /// Carries the command out, or returns the NVMe status with which it fails. It sleeps.
    pub(crate) fn execute(self, queue: &Queue, req: &ActiveRequest) -> Result<(), u16> {
        let controller = queue.controller().ok_or(status::INTERNAL)?;
        match self {
            Self::Greeting(dwords) => {
                let target = TARGET.get().or(Err(status::INTERNAL))?;
                return target
                    .hosts
                    .greet(controller, dwords, req.len(), || req.enable_pi());
            }
            Self::IdentifyGuard if req.len() != IDENTIFY_LEN => {
                return Err(status::BAD_LENGTH | status::DO_NOT_RETRY)
            }
            Self::IdentifyGuard if !req.find_namespace() => {
                return Err(status::INVALID_NAMESPACE | status::DO_NOT_RETRY)
            }
            Self::IdentifyGuard => (0..IDENTIFY_LEN)
                .step_by(256)
                .for_each(|offset| req.edit(offset, |part| *part = [0; 256])),
            _ if req.len() != HOST_BEHAVIOR_LEN => {
                return Err(status::BAD_LENGTH | status::DO_NOT_RETRY)
            }
            Self::SetBehavior => req.edit(0, |start| {
                controller
                    .behavior
                    .store(u32::from_le_bytes(*start), Relaxed)
            }),
            Self::GetBehavior => {
                req.edit(0, |all| *all = [0; HOST_BEHAVIOR_LEN]);
                req.edit(0, |start| {
                    *start = controller.behavior.load(Relaxed).to_le_bytes()
                });
            }
        }
        Ok(())
    }
}

/// Corrects the core's reply to an Identify command, so that it shows the PI that a controller with
/// `config` has. `inline_size` is the most data that the adapter receives with a command, and
/// limits IOCCSZ.
pub(crate) fn correct(
    req: &ActiveRequest,
    what: Identify,
    config: Option<ControllerConfig>,
    inline_size: u32,
) {
    let change = |offset, change: &dyn Fn(u32) -> u32| {
        req.edit(offset, |bytes| {
            *bytes = change(u32::from_le_bytes(*bytes)).to_le_bytes()
        });
    };
    match (what, config.filter(|config| config.grant() == Grant::Full)) {
        (Identify::Controller, full) => {
            let most = (inline_size / CAPSULE_UNIT).saturating_add(4);
            change(IOCCSZ, &|size| size.min(most));
            if config.is_some_and(|config| config.takes_greeting()) {
                req.edit(vendor::WELCOME_OFFSET, |field| *field = vendor::WELCOME);
            }
            if let Some(config) = full {
                let bits = MDTS_EXCLUDES_METADATA | if config.has_elbas() { ELBAS } else { 0 };
                change(CTRATT, &|others| others | bits);
            }
        }
        (Identify::Namespace(backing), Some(config)) => {
            let offer = Offer::new(&backing, &config);
            req.edit(0, |reply| {
                Report::announce(offer.map(|offer| offer.format), reply)
            });
            if let Some(profile) = backing
                .profile
                .filter(|_| backing.device.is_stacked() && backing.first_pi_type.is_none())
            {
                req.remember_pi_type(profile.pi_type);
            }
            if config.greeting.is_some() {
                let notice = Notice {
                    stock_has_pi: offer.is_some_and(|offer| offer.stock_has_pi),
                    reach: offer.map(|offer| offer.reach),
                };
                req.edit(Notice::OFFSET, |field| *field = notice.to_field());
            }
        }
        (Identify::Guard(backing), Some(config)) => {
            if let Some(pi) = Offer::new(&backing, &config).and_then(|offer| offer.format.pi) {
                req.edit(0, |reply| Report::announce_guard(pi.width, reply));
            }
        }
        (_, None) => {}
    }
}
