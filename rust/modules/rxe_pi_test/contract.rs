// SPDX-License-Identifier: GPL-2.0

//! What the verbs promise about an integrity MR, and what they refuse.

use crate::{
    blocks::*,
    ffi::*, //
};
use kernel::prelude::*;
use kernel_ext::compat::code;
use verbs::{
    bindings::IB_ACCESS_REMOTE_ATOMIC,
    mr::Access,
    signature::*, //
};

const ARENA: usize = 64 << 10;

/// Returns a new MR that maps `span` and is registered with `attrs`.
fn register<'a>(rig: &'a Rig, span: Span, attrs: SigAttrs) -> Result<IntegrityMr<'a>> {
    let mr = rig.integrity_mr(1)?;
    mr.map(&[span], 0, &[])?;
    mr.set_attrs(attrs);
    succeed(rig.a(), &[Op::Register(mr.handle(), Access::READ_WRITE)])?;
    Ok(mr)
}

/// Runs `ops`, and fails unless all outstanding work requests of `endpoint` succeed.
fn succeed(endpoint: &Endpoint, ops: &[Op<'_>]) -> Result {
    (endpoint.run(ops)? == IB_WC_SUCCESS)
        .then_some(())
        .ok_or(EIO)
}

/// Returns a new span that holds `bytes`.
fn filled(rig: &Rig, bytes: &[u8]) -> Result<Span> {
    let span = rig.span(bytes.len());
    rig.write(span, bytes).map(|()| span)
}

/// Calls `misuse` with a plain buffer and with an MR over blank memory that inserts tuples into
/// that memory. Returns the completion status from `misuse`. Fails if the memory around the MR was
/// written, or with `untouched` the memory inside the MR.
fn status_of(
    untouched: bool,
    misuse: impl Fn(&Rig, &IntegrityMr<'_>, Span) -> Result<u32>,
) -> Result<u32> {
    let (rig, blocks) = (Rig::new(ARENA, true)?, Blocks::new(1)?);
    let plain = filled(&rig, &blocks.protected)?;
    let around = rig.span(3 * PROTECTED);
    let own = around.part(PROTECTED, PROTECTED);
    let status = misuse(
        &rig,
        &register(&rig, own, blocks.attrs(true, false))?,
        plain,
    )?;
    let blank = |third| rig.is_blank(around.part(third * PROTECTED, PROTECTED));
    (blank(0) && blank(2) && (blank(1) || !untouched))
        .then_some(status)
        .ok_or_else(code::eilseq)
}

#[kunit_tests(rxe_pi_contract)]
mod suite {
    use super::*;

    #[test]
    fn send_fills_lists_with_gaps_and_invalidates_remotely() -> Result {
        let (rig, blocks) = (Rig::new(ARENA, true)?, Blocks::new(2)?);
        let sender = register(&rig, filled(&rig, &blocks.bare)?, blocks.attrs(false, true))?;

        let data = [rig.span(5 + 700), rig.span(1), rig.span(BARE - 701)];
        let meta = [rig.span(11), rig.span(8 * BLOCKS - 11)];
        let receiver = rig.integrity_mr(3)?;
        assert_eq!(
            receiver.map(&data, 5, &meta)?,
            (PROTECTED as u64, 8 * BLOCKS as i32)
        );
        receiver.set_attrs(blocks.attrs(true, true));
        succeed(
            rig.b(),
            &[Op::Register(receiver.handle(), Access::READ_WRITE)],
        )?;
        rig.b().post_receive(receiver.at(0, PROTECTED))?;
        succeed(
            rig.a(),
            &[Op::Send(sender.at(0, PROTECTED), Some(receiver.key()))],
        )?;
        succeed(rig.b(), &[])?;

        let mut tuples = KVec::new();
        for block in blocks.protected.chunks(PROTECTED_BLOCK) {
            tuples.extend_from_slice(&block[BLOCK..], GFP_KERNEL)?;
        }
        assert!(rig.is_blank(data[0].part(0, 5)) && rig.is_blank(data[1].part(1, 7)));
        assert!(rig.holds(data[0].part(5, 700), &blocks.bare[..700]));
        assert!(rig.holds(data[1], &blocks.bare[700..701]));
        assert!(rig.holds(data[2], &blocks.bare[701..]));
        assert!(rig.holds(meta[0], &tuples[..11]) && rig.holds(meta[1], &tuples[11..]));
        assert!(receiver.check_status()?.is_none());

        let read = Op::Read(receiver.at(0, 8), rig.plain(rig.span(8))?);
        assert_eq!(rig.a().run(&[read])?, IB_WC_REM_ACCESS_ERR);
        Ok(())
    }

    #[test]
    fn the_first_error_is_latched_until_it_is_checked() -> Result {
        // Each case damages these bytes of block 3's tuple, and block 9's data.
        for (bytes, kind, field) in [
            (&[1, 3, 7][..], IB_SIG_BAD_GUARD, 0..2),
            (&[3, 7], IB_SIG_BAD_REFTAG, 4..8),
            (&[3], IB_SIG_BAD_APPTAG, 2..4),
        ] {
            let (rig, mut blocks) = (Rig::new(ARENA, true)?, Blocks::new(3)?);
            let tuple = 3 * PROTECTED_BLOCK + BLOCK;
            let good = &blocks.protected[tuple..][field];
            let good = good.iter().fold(0, |n, &byte| (n << 8) | u32::from(byte));
            bytes
                .iter()
                .for_each(|byte| blocks.protected[tuple + byte] ^= 1);
            blocks.protected[9 * PROTECTED_BLOCK] ^= 1;

            let (from, to) = (filled(&rig, &blocks.protected)?, rig.span(PROTECTED));
            let mr = register(&rig, to, blocks.attrs(true, true))?;
            let write = Op::Write(rig.plain(from)?, mr.at(0, PROTECTED));
            succeed(rig.a(), &[write, Op::Invalidate(mr.key())])?;

            let error = mr.check_status()?.ok_or_else(code::enodata)?;
            assert_eq!((error.err_type, error.key), (kind, mr.key()));
            assert_eq!((error.expected, error.actual), (good, good ^ 1));
            assert_eq!(error.sig_err_offset, 3 * PROTECTED_BLOCK as u64);
            assert!(mr.check_status()?.is_none());
            assert!(rig.holds(to, &blocks.protected));
        }
        Ok(())
    }

    #[test]
    fn the_next_mapping_waits_for_its_registration() -> Result {
        let (rig, old, new) = (Rig::new(ARENA, true)?, Blocks::new(4)?, Blocks::new(5)?);
        let mr = register(&rig, filled(&rig, &old.bare)?, old.attrs(false, true))?;
        let (old_key, old_place, out) = (mr.key(), mr.at(0, PROTECTED), rig.span(PROTECTED));

        // The metadata is ignored, because memory has no PI.
        mr.map(&[filled(&rig, &new.bare)?], 0, &[rig.span(24)])?;
        mr.set_attrs(new.attrs(false, true));
        succeed(rig.a(), &[Op::Read(old_place, rig.plain(out)?)])?;
        assert!(rig.holds(out, &old.protected) && mr.check_status()?.is_none());

        rig.a().post(Op::Invalidate(old_key))?;
        rig.a()
            .post(Op::Register(mr.handle(), Access::READ_WRITE))?;
        mr.set_attrs(old.attrs(false, false));
        succeed(rig.a(), &[Op::Read(mr.at(0, PROTECTED), rig.plain(out)?)])?;
        assert!(rig.holds(out, &new.protected));
        assert_eq!(
            rig.a().run(&[Op::Read(old_place, rig.plain(out)?)])?,
            IB_WC_REM_ACCESS_ERR
        );
        Ok(())
    }

    /// The limit is the MR's size on the wire, although the MR's `length` is larger.
    #[test]
    fn remote_access_out_of_range_is_refused() -> Result {
        for (offset, len) in [
            (0, BARE + 1),
            (512, BARE),
            (BARE as u64, 1),
            (u64::MAX - 7, 16),
        ] {
            for write in [false, true] {
                let status = status_of(true, |rig, mr, plain| {
                    let (mr, plain) = (mr.at(offset, len), rig.plain(plain.part(0, len))?);
                    rig.a().run(&[if write {
                        Op::Write(plain, mr)
                    } else {
                        Op::Read(mr, plain)
                    }])
                })?;
                assert_eq!(status, IB_WC_REM_ACCESS_ERR);
            }
        }
        Ok(())
    }

    #[test]
    fn local_access_stops_at_the_end() -> Result {
        for write in [false, true] {
            let status = status_of(write, |rig, mr, plain| {
                let (mr, plain) = (mr.at(512, BARE), rig.plain(plain.part(0, BARE))?);
                rig.a().run(&[if write {
                    Op::Write(mr, plain)
                } else {
                    Op::Read(plain, mr)
                }])
            })?;
            assert_eq!(status, IB_WC_LOC_PROT_ERR);
        }
        Ok(())
    }

    #[test]
    fn an_invalidated_key_reaches_nothing() -> Result {
        for (remote, expected) in [(true, IB_WC_REM_ACCESS_ERR), (false, IB_WC_LOC_PROT_ERR)] {
            let status = status_of(true, |rig, mr, plain| {
                let (from, to) = (rig.plain(plain.part(0, BARE))?, mr.at(0, BARE));
                let op = if remote {
                    Op::Write(from, to)
                } else {
                    Op::Read(from, to)
                };
                rig.a().run(&[Op::Invalidate(mr.key()), op])
            })?;
            assert_eq!(status, expected);
        }
        Ok(())
    }

    #[test]
    fn an_atomic_is_refused() -> Result {
        let status = status_of(true, |rig, mr, plain| {
            rig.a()
                .run(&[Op::FetchAdd(mr.at(0, 8), rig.plain(plain.part(0, 8))?)])
        })?;
        assert_eq!(status, IB_WC_REM_ACCESS_ERR);
        Ok(())
    }

    #[test]
    fn a_valid_mr_is_not_registered_again() -> Result {
        let status = status_of(true, |rig, mr, _| {
            mr.check_status()?;
            rig.a()
                .run(&[Op::Register(mr.handle(), Access::READ_WRITE)])
        })?;
        assert_eq!(status, IB_WC_LOC_QP_OP_ERR);
        Ok(())
    }

    #[test]
    fn a_bad_registration_is_refused_as_it_is_posted() -> Result {
        let (rig, blocks) = (Rig::new(ARENA, true)?, Blocks::new(6)?);
        let (mr, span, good) = (
            rig.integrity_mr(1)?,
            rig.span(BARE),
            blocks.attrs(false, true),
        );
        let post = |attrs, access| {
            mr.set_attrs(attrs);
            rig.a()
                .run(&[Op::Register(mr.handle(), access), Op::Invalidate(mr.key())])
        };
        let refuses = |attrs| post(attrs, Access::READ_WRITE) == Err(EINVAL);
        let wire = |change: fn(&mut DifDomain)| {
            let mut attrs = good;
            attrs.wire.iter_mut().for_each(change);
            attrs
        };

        assert!(refuses(good));
        assert_eq!(mr.map(&[span, span], 0, &[]), Err(ENOMEM));
        assert_eq!(mr.map(&[span], BARE as u32 + 1, &[]), Err(EINVAL));
        assert!(refuses(good));
        mr.map(&[span], 1, &[])?;
        assert!(refuses(good));
        mr.map(&[span], 0, &[rig.span(8 * BLOCKS - 8)])?;
        assert!(refuses(blocks.attrs(true, true)));

        mr.map(&[span], 0, &[])?;
        assert!(refuses(wire(|dif| dif.pi_interval = 1024)));
        assert!(refuses(wire(|dif| dif.bg_type = 7)));
        assert!(refuses(wire(|dif| dif.bg = 0xffff)));
        assert_eq!(post(good, Access(IB_ACCESS_REMOTE_ATOMIC)), Err(EINVAL));

        // The refusals have not harmed the MR or the QP. But the status of each registration must
        // be checked before the next is posted.
        assert_eq!(post(good, Access::READ_WRITE), Ok(IB_WC_SUCCESS));
        assert!(refuses(good));
        mr.check_status()?;
        assert_eq!(post(good, Access::READ_WRITE), Ok(IB_WC_SUCCESS));
        Ok(())
    }

    /// The other tests are sound only because an endpoint refuses another rig's memory and MRs.
    #[test]
    fn a_rig_takes_nothing_of_another_s() -> Result {
        let (rig, other) = (Rig::new(ARENA, true)?, Rig::new(ARENA, true)?);
        let (own, foreign) = (rig.plain(rig.span(8))?, other.plain(other.span(8))?);
        let mr = other.integrity_mr(1)?;
        for op in [
            Op::Read(foreign, own),
            Op::Read(own, foreign),
            Op::Register(mr.handle(), Access::READ_WRITE),
        ] {
            assert_eq!(rig.a().post(op), Err(EXDEV));
        }
        assert_eq!(rig.a().post_receive(foreign), Err(EXDEV));
        Ok(())
    }

    #[test]
    fn a_qp_needs_the_integrity_flag() -> Result {
        let (rig, blocks) = (Rig::new(ARENA, false)?, Blocks::new(7)?);
        let result = register(&rig, rig.span(BARE), blocks.attrs(false, true));
        assert_eq!(result.err(), Some(EINVAL));
        assert_eq!(rig.integrity_mr(258).err(), Some(EINVAL));
        Ok(())
    }
}
