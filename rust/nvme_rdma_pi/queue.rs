// SPDX-License-Identifier: GPL-2.0

//! The pools of one queue.

use crate::pool::{
    Pool,
    Source, //
};
use kernel::prelude::*;
use rdma::mr::MrKind;

pub(crate) struct Queue<S: Source> {
    plain: Pin<KBox<Pool<S>>>,
    integrity: Option<Pin<KBox<Pool<S>>>>,
}

impl<S: Source> Queue<S> {
    /// Makes a plain pool and, for a queue that offloads PI, an integrity pool.
    pub(crate) fn new(source: impl Fn(MrKind) -> S, depth: usize, offload: bool) -> Result<Self> {
        let pool = |kind| Pool::new(source(kind), depth);
        Ok(Self {
            plain: pool(MrKind::Plain)?,
            integrity: offload.then(|| pool(MrKind::Integrity)).transpose()?,
        })
    }

    pub(crate) fn pool(&self, kind: MrKind) -> Option<&Pool<S>> {
        match kind {
            MrKind::Plain => Some(&self.plain),
            MrKind::Integrity => self.integrity.as_deref(),
        }
    }
}
