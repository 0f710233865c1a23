// SPDX-License-Identifier: GPL-2.0

//! What a path records of a namespace, and what it shows the core.

use crate::{
    ffi::nvme::Namespace,
    record::{
        Flag,
        Record, //
    },
    view::Offer, //
};
use kernel::prelude::*;
use t10pi::{
    Reply,
    Report, //
};

/// Blocks of 4096 bytes, with the guard of that number in the specification.
fn report(metadata_size: u8, pi_type: u8, guard: u16) -> Result<Report> {
    let (mut first, mut second): (Reply, Reply) = ([0; 384], [0; 384]);
    (first[8], first[26], first[29], first[128], first[130]) =
        (1, 0x10, pi_type, metadata_size, 12);
    second[12..14].copy_from_slice(&(guard << 7).to_le_bytes());
    Ok(Report::new(&first).ok_or(EINVAL)?.with_guard_of(&second))
}

/// A path with offload.
fn offer(metadata_size: u8, pi_type: u8, guard: u16) -> Result<Offer> {
    Ok(Offer {
        report: report(metadata_size, pi_type, guard)?,
        has_engine: true,
        is_strict: false,
        wants_profile: true,
        gives_profiles: true,
    })
}

/// A multipath disk that has a profile.
fn disk(is_claimed: bool) -> Namespace {
    Namespace {
        disk_block_size: 4096,
        disk_tuple_size: 8,
        disk_has_ref_tag: true,
        is_claimed,
        is_multipath: true,
        is_shared: true,
        ..Default::default()
    }
}

/// The metadata size that the core is shown, if any, and the size of a tuple in its profile.
fn shown(own: Offer, others: &[Offer], ns: &Namespace) -> (Option<usize>, usize) {
    let view = own.view(others.iter().copied(), ns);
    (view.format.map(|it| it.metadata_size), view.tuple_size)
}

#[kunit_tests(nvme_rdma_pi_view)]
mod suite {
    use super::*;

    #[test]
    fn a_lone_path_shows_a_tuple_and_hides_any_other_metadata() -> Result {
        for (metadata_size, pi_type, guard, expected) in [
            (0, 0, 0, (Some(0), 0)),
            (8, 1, 0, (Some(8), 8)),
            (16, 1, 2, (Some(16), 16)),
            (16, 1, 0, (Some(0), 0)),
            (64, 3, 2, (Some(0), 0)),
            (8, 0, 0, (Some(0), 0)),
            (16, 1, 1, (None, 0)),
        ] {
            assert_eq!(
                shown(offer(metadata_size, pi_type, guard)?, &[], &disk(false)),
                expected
            );
        }
        Ok(())
    }

    /// Were it otherwise, each scan would undo the last.
    #[test]
    fn any_two_paths_show_the_same() -> Result {
        let (pi, plain) = (offer(8, 1, 0)?, offer(0, 0, 0)?);
        let auto = Offer {
            wants_profile: false,
            ..pi
        };
        for is_claimed in [false, true] {
            for one in [pi, plain, auto] {
                for other in [pi, plain, auto] {
                    let ns = disk(is_claimed);
                    assert_eq!(shown(one, &[other], &ns), shown(other, &[one], &ns));
                }
            }
        }
        Ok(())
    }

    #[test]
    fn a_disk_in_use_keeps_its_profile_unless_another_transport_has_it() -> Result {
        let (pi, plain) = (offer(8, 1, 0)?, offer(0, 0, 0)?);
        assert_eq!(shown(plain, &[pi], &disk(false)), (Some(0), 0));
        assert_eq!(shown(plain, &[pi], &disk(true)), (Some(8), 8));
        let mixed = Namespace {
            has_foreign_path: true,
            ..disk(true)
        };
        assert_eq!(shown(pi, &[], &mixed), (Some(0), 0));
        let private = Namespace {
            is_shared: false,
            ..disk(false)
        };
        assert_eq!(shown(pi, &[plain], &private), (Some(8), 8));
        Ok(())
    }

    #[test]
    fn a_path_that_cannot_serve_gives_way_only_to_one_that_can() -> Result {
        let (pi, plain, odd) = (offer(8, 1, 0)?, offer(0, 0, 0)?, offer(16, 1, 1)?);
        let (strict, off) = (
            Offer {
                is_strict: true,
                ..plain
            },
            Offer {
                has_engine: false,
                ..pi
            },
        );
        for (own, other, gives_way) in [
            (strict, pi, true),
            (strict, plain, false),
            (strict, off, false),
            (odd, plain, true),
            (odd, strict, false),
            (plain, pi, false),
        ] {
            assert_eq!(
                own.view([other].into_iter(), &disk(false)).has_stand_in,
                gives_way
            );
        }
        Ok(())
    }

    #[test]
    fn a_record_remembers_a_loss_and_its_guard() -> Result {
        let (pi, plain) = (
            Record::new(report(8, 1, 0)?, false),
            Record::new(report(0, 0, 0)?, false),
        );
        let lost = pi
            .followed_by(plain)
            .followed_by(Record::new(report(8, 0, 0)?, false));
        assert!(lost.is(Flag::LostPi) && !plain.followed_by(plain).is(Flag::LostPi));
        assert!(lost.followed_by(pi).is(Flag::GainedPi) && !lost.followed_by(pi).is(Flag::LostPi));

        let (guess, known) = (
            Record::new(report(16, 1, 0)?, true),
            Record::new(report(16, 1, 2)?, false),
        );
        assert!(guess.is(Flag::AwaitsGuard));
        assert_eq!(known.with(Flag::InDoubt, true).followed_by(guess), known);
        assert_eq!(Record::from_bits(lost.to_bits()), lost);
        Ok(())
    }
}
