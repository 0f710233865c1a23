// SPDX-License-Identifier: GPL-2.0

//! Many transfers in flight at once, for each pattern of verb and of the end that has the MR.
//!
//! In each iteration, blocks go from a source to a middle buffer through an MR that inserts PI,
//! and on to a destination through one that strips it. The iterations of a batch are all posted
//! before any is waited for.

use crate::{
    blocks::*,
    ffi::*, //
};
use kernel::prelude::*;
use kernel_ext::compat::code;
use verbs::mr::Access;

const ITERATIONS: usize = 150;

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Read,
    Write,
}

/// The end of a transfer that has the integrity MR.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Source,
    Destination,
}

/// The two transfers of an iteration, and how many blocks at the start they leave out.
#[derive(Clone, Copy)]
struct Pattern([(Verb, End); 2], usize);

struct Iteration<'a> {
    /// The source, the middle and the destination.
    buffers: [Span; 3],
    /// The inserting MR and the stripping one.
    mrs: [IntegrityMr<'a>; 2],
}

impl<'a> Iteration<'a> {
    fn new(rig: &'a Rig) -> Result<Self> {
        Ok(Self {
            buffers: [BARE, PROTECTED, BARE].map(|len| rig.span(len)),
            mrs: [rig.integrity_mr(1)?, rig.integrity_mr(1)?],
        })
    }

    fn post(&self, rig: &Rig, Pattern(transfers, skipped): Pattern, blocks: &Blocks) -> Result {
        rig.write(self.buffers[0], &blocks.bare)?;
        let mut ops = KVec::new();
        for (step, (verb, end)) in transfers.into_iter().enumerate() {
            // The MR is over one buffer, and the wire has the format of the other.
            let (own, other) = match end {
                End::Source => (self.buffers[step], self.buffers[step + 1]),
                End::Destination => (self.buffers[step + 1], self.buffers[step]),
            };
            let mr = &self.mrs[step];
            mr.map(&[own], 0, &[])?;
            mr.set_attrs(blocks.attrs(own.len == PROTECTED, other.len == PROTECTED));
            rig.a()
                .post(Op::Register(mr.handle(), Access::READ_WRITE))?;

            let skip = other.len / BLOCKS * skipped;
            let len = other.len - skip;
            let (through_mr, plain) = (mr.at(skip as u64, len), rig.plain(other.part(skip, len))?);
            let (from, to) = match end {
                End::Source => (through_mr, plain),
                End::Destination => (plain, through_mr),
            };
            if verb == Verb::Read {
                ops.push(Op::Read(from, to), GFP_KERNEL)?;
            } else {
                // A fence does not wait for a WRITE, but does for an empty READ after it.
                let nothing = rig.plain(other.part(0, 0))?;
                ops.extend_from_slice(
                    &[Op::Write(from, to), Op::Read(nothing, nothing)],
                    GFP_KERNEL,
                )?;
            }
        }
        ops.extend_from_slice(
            &self.mrs.each_ref().map(|mr| Op::Invalidate(mr.key())),
            GFP_KERNEL,
        )?;
        ops.iter().try_for_each(|op| rig.a().post(*op))
    }

    fn is_right(&self, rig: &Rig, Pattern(_, skipped): Pattern, blocks: &Blocks) -> Result<bool> {
        let holds = |span: Span, bytes: &[u8]| {
            let skip = span.len / BLOCKS * skipped;
            rig.is_blank(span.part(0, skip))
                && rig.holds(span.part(skip, span.len - skip), &bytes[skip..])
        };
        Ok(holds(self.buffers[1], &blocks.protected)
            && holds(self.buffers[2], &blocks.bare)
            && self.mrs[0].check_status()?.is_none()
            && self.mrs[1].check_status()?.is_none())
    }
}

/// Runs the batches, with one pattern for even iterations and one for odd ones.
fn run(patterns: [Pattern; 2]) -> Result {
    let rig = Rig::new(ITERATIONS * (2 * BARE + PROTECTED + 64), true)?;
    let (mut iterations, mut data) = (KVec::new(), KVec::new());
    for _ in 0..ITERATIONS {
        iterations.push(Iteration::new(&rig)?, GFP_KERNEL)?;
    }

    let first = u64::from(crate::SEED.get());
    for batch in first..first + u64::from(crate::BATCHES.get()) {
        data.clear();
        for index in 0..ITERATIONS as u64 {
            data.push(Blocks::new(batch * ITERATIONS as u64 + index)?, GFP_KERNEL)?;
        }
        let each = || {
            iterations
                .iter()
                .zip(patterns.into_iter().cycle())
                .zip(data.iter())
        };

        let posted = each()
            .try_for_each(|((iteration, pattern), blocks)| iteration.post(&rig, pattern, blocks));
        let status = rig.a().wait()?;
        posted?;
        for (index, ((iteration, pattern), blocks)) in each().enumerate() {
            if status != IB_WC_SUCCESS || !iteration.is_right(&rig, pattern, blocks)? {
                pr_err!(
                    "batch {}, iteration {} is wrong; status {}\n",
                    batch,
                    index,
                    status
                );
                return Err(code::eilseq());
            }
        }
    }
    Ok(())
}

#[kunit_tests(rxe_pi_patterns)]
mod suite {
    use super::{
        End::*,
        Verb::*,
        *, //
    };

    const B5: [(Verb, End); 2] = [(Read, Destination), (Read, Source)];

    #[test]
    fn b0_remote_sources_of_reads() -> Result {
        run([Pattern([(Read, Source); 2], 0); 2])
    }

    #[test]
    fn b1_local_sources_of_writes() -> Result {
        run([Pattern([(Write, Source); 2], 0); 2])
    }

    #[test]
    fn b2_local_destinations_of_reads() -> Result {
        run([Pattern([(Read, Destination); 2], 0); 2])
    }

    #[test]
    fn b3_remote_destinations_of_writes() -> Result {
        run([Pattern([(Write, Destination); 2], 0); 2])
    }

    #[test]
    fn b4_destinations_of_both_in_turn() -> Result {
        let (write, read) = ((Write, Destination), (Read, Destination));
        run([Pattern([write, read], 0), Pattern([read, write], 0)])
    }

    #[test]
    fn b5_both_over_the_middle() -> Result {
        run([Pattern(B5, 0); 2])
    }

    /// Starts one block into the MR. `contract.rs` tests the offsets that overrun the MR.
    #[test]
    fn b5o_at_an_offset() -> Result {
        run([Pattern(B5, 0), Pattern(B5, 1)])
    }
}
