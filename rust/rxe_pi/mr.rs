// SPDX-License-Identifier: GPL-2.0

//! The companion of one of rxe's fast-registration MRs.

use crate::{
    device::Device,
    firmware::Account,
    integrity::Integrity, //
};
use kernel::prelude::*;
use kernel_ext::compat::{
    new_spinlock_irq,
    SpinLockIrq,
    SpinLockIrqGuard, //
};
use verbs::mr::MrKind;

pub(crate) struct Mr {
    /// Posting runs with interrupts off, status checks in softirq, and a QP's send and receive
    /// tasks at once. The lock nests inside rxe's own, and is held for one packet at most.
    integrity: Option<Pin<KBox<SpinLockIrq<Integrity>>>>,
    pub(crate) account: Account,
}

impl Mr {
    pub(crate) fn new(device: &Device, kind: MrKind, max_data: u32, max_meta: u32) -> Result<Self> {
        let account = device.create_mr(kind, max_data.max(max_meta))?;
        let integrity = match kind {
            MrKind::Plain => None,
            MrKind::Integrity => {
                let state = Integrity::new(max_data as usize, max_meta as usize)?;
                Some(KBox::pin_init(new_spinlock_irq!(state), GFP_KERNEL)?)
            }
        };
        Ok(Self { integrity, account })
    }

    /// Locks the state of an integrity MR. A plain MR has none.
    pub(crate) fn integrity(&self) -> Result<SpinLockIrqGuard<'_, Integrity>> {
        Ok(self.integrity.as_ref().ok_or(EINVAL)?.lock())
    }
}
