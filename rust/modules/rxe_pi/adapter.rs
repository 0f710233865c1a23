// SPDX-License-Identifier: GPL-2.0

//! The adapters that a link can stand in for, as their drivers in `drivers/infiniband/hw` describe
//! them. Where firmware decides a limit, the value here is a typical one. Where a driver serves
//! several generations of adapter, the value is that of the weakest generation.

use kernel::prelude::*;
use pi_settings::Word;
use verbs::device::Limits;

/// The values of the `adapter` parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Adapter {
    Rxe,
    Mlx5,
    BnxtRe,
    Qedr,
    Irdma,
    Cxgb4,
}

impl Word for Adapter {
    const WORDS: &'static [(Self, &'static str)] = &[
        (Self::Rxe, "rxe"),
        (Self::Mlx5, "mlx5"),
        (Self::BnxtRe, "bnxt_re"),
        (Self::Qedr, "qedr"),
        (Self::Irdma, "irdma"),
        (Self::Cxgb4, "cxgb4"),
    ];
    const CHOICES: &'static str = "rxe, mlx5, bnxt_re, qedr, irdma or cxgb4";
}

impl Adapter {
    /// Returns the adapter's limits on the pages of an MR and the segments of a work request.
    pub(crate) fn limits(self) -> Limits {
        let (mr_pages, send_segments, receive_segments, read_segments) = match self {
            Self::Rxe => (512, 32, 32, 32),
            Self::Mlx5 => (65536, 30, 32, 30),
            Self::BnxtRe => (512, 6, 6, 6),
            Self::Qedr => (16383, 4, 4, 4),
            Self::Irdma => (262144, 3, 3, 1),
            Self::Cxgb4 => (128, 17, 4, 1),
        };
        Limits {
            mr_pages,
            send_segments,
            receive_segments,
            read_segments,
            short_read_segments: if self == Self::Mlx5 { 3 } else { 0 },
        }
    }

    /// Returns the most segments in the data or metadata list of an integrity MR, or `None` if the
    /// adapter has no integrity handover.
    pub(crate) fn integrity_segments(self) -> Option<u32> {
        match self {
            // 257 pages hold 1 MiB at any alignment, so NVMe keeps its largest transfers.
            Self::Rxe => Some(257),
            Self::Mlx5 => Some(self.limits().mr_pages / 2),
            _ => None,
        }
    }

    /// Returns the error by which the adapter's driver reports that it has no more MRs. `count` is
    /// the number of earlier refusals.
    pub(crate) fn shortage(self, count: u32) -> Error {
        match self {
            // mlx5's firmware has two statuses for a shortage, so alternate between their errnos.
            Self::Mlx5 if count % 2 == 1 => EAGAIN,
            Self::BnxtRe => EIO,
            Self::Qedr => EINVAL,
            _ => ENOMEM,
        }
    }
}
