// SPDX-License-Identifier: GPL-2.0

//! The terms for how far the target protects a namespace that it exports, and why no further.
//! `Target::coverage` and `Target::gaps` work them out.

use serde::Serialize;

/// Where the tuples of a host's write end. A later variant protects more.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    /// The namespace is exported without PI.
    #[default]
    None,
    /// The target checks the tuples and drops them.
    Target,
    /// The backing device stores the tuples.
    Medium,
}

/// Why hosts do not get the PI that a backing device has. The names are labels in the metrics.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    /// The subsystem is a passthru one, in which nvmet hides every format that has metadata.
    Passthru,
    /// The namespace has `buffered_io` set, and the page cache holds no tuples.
    BufferedIo,
    /// The drive has PI but no integrity profile, as when it is formatted with extended blocks.
    ExtendedBlocks,
    /// The drive is zoned, and its metadata is not just one 8-byte tuple.
    Zoned,
    /// The metadata needs converting, and the `nvmet-rdma` that is loaded is not ours.
    StockDriver,
    /// The port's `param_pi_enable` or the subsystem's `attr_pi_enable` is off.
    Switch,
    /// `pi_engine` is `offload`, and a host is connected through an adapter without handover.
    NoEngine,
}
