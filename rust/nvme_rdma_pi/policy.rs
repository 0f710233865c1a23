// SPDX-License-Identifier: GPL-2.0

//! Whether a controller offloads PI.

/// Why a connect is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// The controller was set up with offload, and the device now in its path has none.
    OffloadLost,
}

/// One controller's decision.
///
/// It is made at the first connect and then kept: the size of the controller's requests and
/// the integrity profile of its disks depend on it, and neither changes at a reconnect.
pub(crate) struct Policy {
    pi_enable: bool,
    decided: Option<bool>,
}

impl Policy {
    pub(crate) fn new(pi_enable: bool) -> Self {
        Self {
            pi_enable,
            decided: None,
        }
    }

    /// Answers for a connect through a device that is, or is not, `capable` of offload.
    pub(crate) fn connect(&mut self, capable: bool) -> Result<bool, Refusal> {
        let offload = *self.decided.get_or_insert(self.pi_enable && capable);
        if offload && !capable {
            return Err(Refusal::OffloadLost);
        }
        Ok(offload)
    }

    pub(crate) fn offloads(&self) -> bool {
        self.decided == Some(true)
    }
}
