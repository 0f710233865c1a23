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
        // Blocks that cannot be examined here count as sound, because the checks on the way to the
        // host will fail them.
        let Some(stored) = self.blocks.stored() else {
            return Condition::Sound;
        };
        let (data, metadata) = self.req.memory();
        let condition = stored
            .condition(self.blocks.may_have_stock_tags(), data, metadata)
            .unwrap_or(Condition::Sound);
        if condition == Condition::Damaged {
            // The first search has used up its cursors.
            let (data, metadata) = self.req.memory();
            self.damage = stored.find_damage(data, metadata).ok().flatten();
        }
        condition
    }

    fn pause(&mut self) {
        fsleep(Delta::from_millis(bio_plan::PAUSE_MS));
    }
}
