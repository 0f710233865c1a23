// SPDX-License-Identifier: GPL-2.0

//! The adapters that a link can stand in for, as their drivers in `drivers/infiniband/hw` describe
//! them. Where firmware decides a limit, the value is a usual one. Where a driver serves several
//! generations, it is that of the weakest.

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

    /// The longest data or metadata list of an integrity MR, if it has integrity handover.
    pub(crate) fn integrity_segments(self) -> Option<u32> {
        match self {
            // With this NVMe keeps its 1 MiB transfers, at any alignment.
            Self::Rxe => Some(257),
            Self::Mlx5 => Some(self.limits().mr_pages / 2),
            _ => None,
        }
    }

    /// The error with which it says that it has no more MRs, after it has said so `count` times.
    pub(crate) fn shortage(self, count: u32) -> Error {
        match self {
            // Its firmware has two statuses for this.
            Self::Mlx5 if count % 2 == 1 => EAGAIN,
            Self::BnxtRe => EIO,
            Self::Qedr => EINVAL,
            _ => ENOMEM,
        }
    }
}
