// SPDX-License-Identifier: GPL-2.0

//! One Soft-RoCE device: its capabilities, its modelled firmware and its debugfs files.

use crate::{
    dma::{
        Dma,
        Mode, //
    },
    firmware::{
        Account,
        Firmware, //
    },
    params, //
};
use kernel::{
    debugfs::{
        Dir,
        Scope, //
    },
    prelude::*,
    sync::{
        Arc,
        SetOnce, //
    }, //
};
use kernel_ext::compat::code;
use verbs::{
    device::DeviceAttr,
    mr::MrKind, //
};

pub(crate) struct Device {
    /// The longest list of an integrity MR, if the device has integrity handover.
    integrity_segments: Option<u32>,
    pub(crate) dma: Option<Dma>,
    pub(crate) firmware: Arc<Firmware>,
    files: SetOnce<Pin<KBox<Scope<Arc<Firmware>>>>>,
}

impl Device {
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

    pub(crate) fn publish(&self, parent: &Dir, name: &CStr) -> Result {
        // A device is enabled again when it moves to another network namespace.
        if self.files.as_ref().is_some() {
            return Ok(());
        }
        let files = parent.scope(
            self.firmware.clone(),
            name,
            |firmware: &Arc<Firmware>, dir| {
                dir.read_only_file(c"create_cmds", &firmware.create_cmds);
                dir.read_only_file(c"destroy_cmds", &firmware.destroy_cmds);
                dir.read_only_file(c"qp_create_cmds", &firmware.qp_create_cmds);
                dir.read_only_file(c"qp_destroy_cmds", &firmware.qp_destroy_cmds);
                dir.read_only_file(c"plain_mrs", &firmware.plain_mrs);
                dir.read_only_file(c"integrity_mrs", &firmware.integrity_mrs);
                dir.read_only_file(c"sig_errors", &firmware.sig_errors);
            },
        );
        self.files.populate(KBox::pin_init(files, GFP_KERNEL)?);
        Ok(())
    }

    pub(crate) fn create_mr(&self, kind: MrKind, max_segments: u32) -> Result<Account> {
        let limit = match kind {
            MrKind::Plain => self.firmware.adapter.limits().mr_pages,
            MrKind::Integrity => self.integrity_segments.ok_or_else(code::eopnotsupp)?,
        };
        if max_segments > limit || kind == MrKind::Integrity && params::REFUSE_INTEGRITY.get() {
            return Err(EINVAL);
        }
        Account::open(&self.firmware, kind)
    }
}
