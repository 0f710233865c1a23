// SPDX-License-Identifier: GPL-2.0

//! One Soft-RoCE device: its capabilities, its modelled firmware and its debugfs files.

use crate::{
    dma::{
        Dma,
        Mode, //
    },
    firmware::{
        Firmware,
        FirmwareMr, //
    },
    params, //
};
use kernel::{
    prelude::*,
    sync::{
        Arc,
        SetOnce, //
    }, //
};
use kernel_ext::compat::code;
use kernel_ext::debugfs::{
    show_count,
    Folder, //
};
use verbs::{
    device::DeviceAttr,
    mr::MrKind, //
};

/// The module's state for one link. C knows this type as `struct rxe_pi_dev`.
pub(crate) struct Device {
    /// The most segments in either list of an integrity MR, if the device has integrity handover.
    integrity_segments: Option<u32>,
    /// The device for the DMA API, if the link was added with `dma=real`.
    pub(crate) dma: Option<Dma>,
    pub(crate) firmware: Arc<Firmware>,
    /// The link's directory in debugfs, once [`Device::publish`] has made it.
    files: SetOnce<Folder<Firmware>>,
}

impl Device {
    /// Makes the state of a new link, and writes into `attr` the limits and the integrity handover
    /// that the module's parameters ask for.
    pub(crate) fn new(attr: &mut DeviceAttr) -> Result<Self> {
        let adapter = params::ADAPTER.get();
        attr.set_limits(&adapter.limits());
        let integrity_segments = adapter
            .integrity_segments()
            .filter(|_| params::HANDOVER.get());
        if let Some(segments) = integrity_segments {
            attr.offer_integrity_handover(segments);
        }
        Ok(Self {
            integrity_segments,
            dma: (params::DMA.get() == Mode::Real)
                .then(Dma::new)
                .transpose()?,
            firmware: Arc::new(Firmware::new(adapter), GFP_KERNEL)?,
            files: SetOnce::new(),
        })
    }

    /// Shows the firmware's counters in the debugfs directory `name` under `parent`.
    pub(crate) fn publish(&self, parent: Arc<Folder<()>>, name: &CStr) -> Result {
        // `rxe_enable_driver()` runs again when the device moves to another network namespace, and
        // the files exist by then.
        if self.files.as_ref().is_some() {
            return Ok(());
        }
        let files = Folder::new(
            name,
            Some(parent),
            self.firmware.clone(),
            &[
                (c"create_cmds", |firmware, out| {
                    show_count(out, &firmware.create_cmds)
                }),
                (c"destroy_cmds", |firmware, out| {
                    show_count(out, &firmware.destroy_cmds)
                }),
                (c"qp_create_cmds", |firmware, out| {
                    show_count(out, &firmware.qp_create_cmds)
                }),
                (c"qp_destroy_cmds", |firmware, out| {
                    show_count(out, &firmware.qp_destroy_cmds)
                }),
                (c"plain_mrs", |firmware, out| {
                    show_count(out, &firmware.plain_mrs)
                }),
                (c"integrity_mrs", |firmware, out| {
                    show_count(out, &firmware.integrity_mrs)
                }),
                (c"sig_errors", |firmware, out| {
                    show_count(out, &firmware.sig_errors)
                }),
            ],
        )?;
        self.files.populate(files);
        Ok(())
    }

    /// Checks `max_segments` against the adapter's limit, and creates an MR in the modelled
    /// firmware. This function may sleep.
    pub(crate) fn create_mr(&self, kind: MrKind, max_segments: u32) -> Result<FirmwareMr> {
        let limit = match kind {
            MrKind::Plain => self.firmware.adapter.limits().mr_pages,
            MrKind::Integrity => self.integrity_segments.ok_or_else(code::eopnotsupp)?,
        };
        if max_segments > limit || kind == MrKind::Integrity && params::REFUSE_INTEGRITY.get() {
            return Err(EINVAL);
        }
        FirmwareMr::create(&self.firmware, kind)
    }
}
