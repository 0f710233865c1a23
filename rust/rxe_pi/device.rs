// SPDX-License-Identifier: GPL-2.0

//! One Soft-RoCE device: its capability, its modelled firmware and its debugfs files.

use crate::{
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

/// The longest data or metadata list of an integrity MR. With it NVMe keeps its 1 MiB
/// transfers, at any alignment.
const MAX_SEGMENTS: u32 = 257;

pub(crate) struct Device {
    handover: bool,
    pub(crate) firmware: Arc<Firmware>,
    files: SetOnce<Pin<KBox<Scope<Arc<Firmware>>>>>,
}

impl Device {
    pub(crate) fn new(attr: &mut DeviceAttr) -> Result<Self> {
        let handover = params::HANDOVER.get();
        if handover {
            attr.offer_integrity_handover(MAX_SEGMENTS);
        }
        Ok(Self {
            handover,
            firmware: Arc::new(Firmware::new(), GFP_KERNEL)?,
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
        if kind == MrKind::Integrity && !self.handover {
            return Err(code::eopnotsupp());
        }
        let refused = max_segments > MAX_SEGMENTS || params::REFUSE_INTEGRITY.get();
        if kind == MrKind::Integrity && refused {
            return Err(EINVAL);
        }
        Account::open(&self.firmware, kind)
    }
}
