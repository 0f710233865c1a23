// SPDX-License-Identifier: GPL-2.0

//! The format in which a namespace is offered, and the Identify replies that say so.
//!
//! The target's core offers PI only for a drive whose metadata is one 8-byte tuple. This module
//! corrects the core's replies, so that the core can stay the distribution's.

use crate::{
    ffi::nvmet::{
        Backing,
        Guard,
        Identify,
        Request, //
    },
    params::Terms, //
};
use pi_engine::vendor::Notice;
use pi_settings::WireFormat;
use t10pi::{
    Format,
    Pi,
    PiType,
    Report,
    Width, //
};

/// The offsets of fields in Identify Controller.
const CTRATT: usize = 96;
const IOCCSZ: usize = 1792;
/// The bits of CTRATT for extended LBA formats, and for an MDTS that does not count metadata.
const ELBAS: u32 = 1 << 15;
const MDTS_EXCLUDES_METADATA: u32 = 1 << 16;
/// A capsule's size counts these units, and the command has four.
const CAPSULE_UNIT: u32 = 16;

/// A namespace that has PI on the wire.
#[derive(Clone, Copy)]
pub(crate) struct Offer {
    pub(crate) format: Format,
    /// The drive's format, if the tuples go on to the drive. If not, they end at the target.
    pub(crate) drive: Option<Format>,
    /// Whether the backing may send one write to several drives, each with its own reference tags.
    pub(crate) may_mirror: bool,
}

/// The format of a drive whose tuples the core can carry in its bios.
fn drive_format(backing: &Backing, block_size: usize, pi_type: PiType) -> Option<Format> {
    let width = match backing.guard() {
        _ if backing.interval_shift != backing.block_shift => return None,
        Guard::Crc16 => Width::Guard16,
        Guard::Crc64 => Width::Guard64,
        Guard::None | Guard::Other => return None,
    };
    let offset = backing.pi_offset.into();
    Some(Format {
        block_size,
        metadata_size: backing.metadata_size.into(),
        pi: Some(Pi {
            pi_type,
            width,
            offset,
        }),
    })
}

impl Offer {
    /// What a controller that has PI offers of a namespace. It is nothing for one without PI.
    #[inline]
    pub(crate) fn new(backing: &Backing, terms: Terms) -> Option<Self> {
        let block_size = 1usize.checked_shl(backing.block_shift.into())?;
        let pi_type = match backing.guard() {
            // A volume can lose its profile while it is exported, and its hosts must not notice.
            Guard::None => PiType::new(backing.first_pi_type)
                .or(terms.protects_plain.then_some(PiType::Type1))?,
            _ if backing.has_ref_tag => PiType::Type1,
            _ => PiType::Type3,
        };
        let common = Format::with_tuple(block_size, pi_type, Width::Guard16);
        // The tuples of a wide drive that the block layer does not check may never have been made.
        let drive = drive_format(backing, block_size, pi_type)
            .filter(|&drive| drive == common || !backing.skips_verify);
        let native = drive.filter(|_| terms.wire_format == WireFormat::Native);
        let this = Self {
            format: native.unwrap_or(common),
            drive,
            may_mirror: backing.is_stacked && pi_type == PiType::Type1,
        };
        // The core has no place for the tuples of a Zone Append.
        (this.is_stock() || !backing.is_zoned).then_some(this)
    }

    /// Whether the stock target offers the same, so that no conversion is needed.
    #[inline]
    pub(crate) fn is_stock(&self) -> bool {
        self.drive == Some(self.format) && self.format.metadata_size == Width::Guard16.size()
    }
}

/// Corrects the reply to an Identify command. `terms` are given if the controller has PI, and
/// `inline_size` is the most data that the adapter receives with a command. Only on an adapter that
/// `has_handover` would the stock target offer PI.
pub(crate) fn correct(
    req: &Request,
    what: Identify,
    terms: Option<Terms>,
    inline_size: u32,
    has_handover: bool,
) {
    let change = |offset, change: &dyn Fn(u32) -> u32| {
        req.edit(offset, |bytes| {
            *bytes = change(u32::from_le_bytes(*bytes)).to_le_bytes()
        });
    };
    match (what, terms) {
        (Identify::Controller, _) => {
            let most = (inline_size / CAPSULE_UNIT).saturating_add(4);
            change(IOCCSZ, &|size| size.min(most));
            if let Some(terms) = terms {
                let is_native = terms.wire_format == WireFormat::Native;
                let bits = MDTS_EXCLUDES_METADATA | if is_native { ELBAS } else { 0 };
                change(CTRATT, &|others| others | bits);
            }
        }
        (Identify::Namespace(backing), Some(terms)) => {
            let offer = Offer::new(&backing, terms);
            req.edit(0, |reply| {
                Report::announce(offer.map(|offer| offer.format), reply)
            });
            let stock_has_pi = has_handover && offer.is_some_and(|offer| offer.is_stock());
            req.edit(Notice::OFFSET, |field| {
                *field = Notice { stock_has_pi }.to_field()
            });
        }
        (Identify::Guard(backing), Some(terms)) => {
            if let Some(pi) = Offer::new(&backing, terms).and_then(|it| it.format.pi) {
                req.edit(0, |reply| Report::announce_guard(pi.width, reply));
            }
        }
        _ => {}
    }
}
