// SPDX-License-Identifier: GPL-2.0

//! The companion of one of rxe's fast-registration MRs.

use crate::{
    device::Device,
    firmware::FirmwareMr,
    integrity::Integrity, //
};
use kernel::prelude::*;
use kernel_ext::compat::{
    new_spinlock_irq,
    SpinLockIrq,
    SpinLockIrqGuard, //
};
use verbs::mr::MrKind;

/// What the module keeps beside one `struct rxe_mr`. C knows this type as `struct rxe_pi_mr`.
pub(crate) struct Mr {
    /// The state of an integrity MR, or `None` for a plain MR.
    ///
    /// The lock disables interrupts, because work requests are posted with interrupts off, the
    /// status is checked in softirq, and a QP's send and receive tasks run at once. The lock nests
    /// inside rxe's own locks, and is held for one packet at most.
    integrity: Option<Pin<KBox<SpinLockIrq<Integrity>>>>,
    pub(crate) in_firmware: FirmwareMr,
}

impl Mr {
    pub(crate) fn new(device: &Device, kind: MrKind, max_data: u32, max_meta: u32) -> Result<Self> {
        let in_firmware = device.create_mr(kind, max_data.max(max_meta))?;
        let integrity = match kind {
            MrKind::Plain => None,
            MrKind::Integrity => {
                let state = Integrity::new(max_data as usize, max_meta as usize)?;
                Some(KBox::pin_init(new_spinlock_irq!(state), GFP_KERNEL)?)
            }
        };
        Ok(Self {
            integrity,
            in_firmware,
        })
    }

    /// Locks the state of an integrity MR. Fails with `EINVAL` for a plain MR.
    pub(crate) fn integrity(&self) -> Result<SpinLockIrqGuard<'_, Integrity>> {
        Ok(self.integrity.as_ref().ok_or(EINVAL)?.lock())
    }
}
