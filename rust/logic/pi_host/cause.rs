// SPDX-License-Identifier: GPL-2.0

//! The reason for an attempt, which `attempt::judge` gives and `route::choose` acts on.

use pi_engine::Damage;

/// Why a request is being sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cause {
    /// The request is new.
    #[default]
    First,
    /// The last attempt ended with an error, and the NVMe core is trying again.
    AfterError,
    /// The target refused the command's length, so the format may have changed.
    AfterReformat,
    /// The request's memory and its tuples differed. The retry goes by software, which works on a
    /// copy that cannot change.
    AfterChange,
    /// The path damaged the data.
    AfterPathDamage,
    /// The target answered a write with an internal error, which may be its word for damage.
    AfterInternalError,
    /// The target answered a read with an internal error. The retry asks the target for no checks,
    /// so that the host gets the blocks and can check them itself.
    Unchecked,
    /// The host found this damage in a read that the target may not have checked. If the retry
    /// finds the same damage, the block is bad on the medium, or the path always damages it in the
    /// same way.
    Confirming(Damage),
    /// The `Confirming` retry found the same damage. A cross-check by another path is to tell
    /// whether the medium or this path is at fault.
    CrossChecking(Damage),
}
