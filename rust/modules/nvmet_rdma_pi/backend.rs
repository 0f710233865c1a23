// SPDX-License-Identifier: GPL-2.0

//! Runs the further bios of one command for `pi_target::bio_plan`, which decides what they are.

use crate::ffi::nvmet::ActiveRequest;
use kernel::time::{
    delay::fsleep,
    Delta, //
};
use pi_engine::{
    Condition,
    Damage, //
};
use pi_target::{
    bio_plan::{
        self,
        Backend,
        BioKind,
        Outcome, //
    },
    blocks::Blocks, //
};

/// The backing of a command, for the worker that runs `Transfer::finish_plan`.
pub(crate) struct RequestBackend<'a> {
    pub(crate) req: &'a ActiveRequest,
    pub(crate) blocks: &'a Blocks,
    /// The damage that a read with tuples has found, to be reported if no later bio can read the
    /// blocks.
    pub(crate) damage: Option<Damage>,
}

impl Backend for RequestBackend<'_> {
    fn run(&mut self, kind: BioKind) -> Outcome {
        self.req.run(kind)
    }

    fn condition(&mut self) -> Condition {
        let ((data, metadata), may_have_stock_tags) =
            (self.req.memory(), self.blocks.may_have_stock_tags());
        let found = self
            .blocks
            .stored()
            .and_then(|stored| stored.condition(may_have_stock_tags, data, metadata).ok());
        if let Some(stored) = self
            .blocks
            .stored()
            .filter(|_| found == Some(Condition::Damaged))
        {
            let (data, metadata) = self.req.memory();
            self.damage = stored.find_damage(data, metadata).ok().flatten();
        }
        // Blocks that cannot be examined here count as sound, because the checks on the way to the
        // host will fail them.
        found.unwrap_or(Condition::Sound)
    }

    fn pause(&mut self) {
        fsleep(Delta::from_millis(bio_plan::PAUSE_MS));
    }
}
