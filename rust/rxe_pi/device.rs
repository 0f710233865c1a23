// SPDX-License-Identifier: GPL-2.0

//! One Soft-RoCE device: its capability, and the accounts of its MRs.

use crate::params;
use kernel::{
    debugfs::{
        Dir,
        Scope, //
    },
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc,
        SetOnce, //
    }, //
};
use rdma::{
    device::DeviceAttr,
    mr::MrKind, //
};

/// The longest data or metadata list of an integrity MR. With it NVMe keeps its 1 MiB
/// transfers, at any alignment.
const MAX_SEGMENTS: u32 = 257;

struct Counters {
    create_cmds: Atomic<u64>,
    destroy_cmds: Atomic<u64>,
    plain_mrs: Atomic<u64>,
    integrity_mrs: Atomic<u64>,
    sig_errors: Atomic<u64>,
}

impl Counters {
    fn mrs(&self, kind: MrKind) -> &Atomic<u64> {
        match kind {
            MrKind::Plain => &self.plain_mrs,
            MrKind::Integrity => &self.integrity_mrs,
        }
    }
}

/// The firmware commands with which mlx5 creates and destroys an MR.
fn commands(kind: MrKind) -> (u64, u64) {
    match kind {
        MrKind::Plain => (1, 1),
        MrKind::Integrity => (4, 5),
    }
}

pub(crate) struct Device {
    handover: bool,
    counters: Arc<Counters>,
    files: SetOnce<Pin<KBox<Scope<Arc<Counters>>>>>,
}

impl Device {
    pub(crate) fn new(attr: &mut DeviceAttr) -> Result<Self> {
        let handover = params::HANDOVER.get();
        if handover {
            attr.offer_integrity_handover(MAX_SEGMENTS);
        }
        let counters = Counters {
            create_cmds: Atomic::new(0),
            destroy_cmds: Atomic::new(0),
            plain_mrs: Atomic::new(0),
            integrity_mrs: Atomic::new(0),
            sig_errors: Atomic::new(0),
        };
        Ok(Self {
            handover,
            counters: Arc::new(counters, GFP_KERNEL)?,
            files: SetOnce::new(),
        })
    }

    pub(crate) fn publish(&self, parent: &Dir, name: &CStr) -> Result {
        let files = parent.scope(
            self.counters.clone(),
            name,
            |counters: &Arc<Counters>, dir| {
                dir.read_only_file(c"create_cmds", &counters.create_cmds);
                dir.read_only_file(c"destroy_cmds", &counters.destroy_cmds);
                dir.read_only_file(c"plain_mrs", &counters.plain_mrs);
                dir.read_only_file(c"integrity_mrs", &counters.integrity_mrs);
                dir.read_only_file(c"sig_errors", &counters.sig_errors);
            },
        );
        self.files.populate(KBox::pin_init(files, GFP_KERNEL)?);
        Ok(())
    }

    pub(crate) fn create_mr(&self, kind: MrKind, max_segments: u32) -> Result<Account> {
        if kind == MrKind::Integrity && !self.handover {
            return Err(EOPNOTSUPP);
        }
        if kind == MrKind::Integrity && max_segments > MAX_SEGMENTS {
            return Err(EINVAL);
        }
        self.counters.create_cmds.add(commands(kind).0, Relaxed);
        self.counters.mrs(kind).add(1, Relaxed);
        Ok(Account {
            kind,
            counters: self.counters.clone(),
        })
    }
}

/// One MR in a device's counters, until it is dropped.
pub(crate) struct Account {
    kind: MrKind,
    counters: Arc<Counters>,
}

impl Account {
    pub(crate) fn count_sig_error(&self) {
        self.counters.sig_errors.add(1, Relaxed);
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.counters
            .destroy_cmds
            .add(commands(self.kind).1, Relaxed);
        self.counters.mrs(self.kind).fetch_sub(1, Relaxed);
    }
}
