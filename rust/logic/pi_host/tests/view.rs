// SPDX-License-Identifier: GPL-2.0

//! What a path records of a namespace, and what it shows the core.

mod support;

use pi_host::view::{OtherPaths, PathCapabilities, View};
use pi_host::{Change, Knowledge, NamespaceSnapshot, Record, Target};
use t10pi::Report;

/// Blocks of 4096 bytes.
fn report(metadata_size: u8, pi_type: u8, guard: u16) -> Report {
    support::report(12, metadata_size, pi_type, guard)
}

fn view(own: PathCapabilities, others: &[PathCapabilities], ns: &NamespaceSnapshot) -> View {
    let mut all = OtherPaths::default();
    others
        .iter()
        .for_each(|&other| all.extend(&own, Some(other)));
    own.view(all, ns)
}

/// A path with `pi_engine=any`.
fn capabilities(metadata_size: u8, pi_type: u8, guard: u16) -> PathCapabilities {
    PathCapabilities {
        report: report(metadata_size, pi_type, guard),
        has_engine: true,
        is_strict: false,
        wants_profile: true,
        has_elbas: true,
        gives_profiles: true,
    }
}

/// A multipath disk that has a profile.
fn disk(is_claimed: bool) -> NamespaceSnapshot {
    NamespaceSnapshot {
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
fn shown(
    own: PathCapabilities,
    others: &[PathCapabilities],
    ns: &NamespaceSnapshot,
) -> (Option<usize>, usize) {
    let view = view(own, others, ns);
    (
        view.format.map(|format| format.metadata_size),
        view.tuple_size,
    )
}

#[test]
fn a_lone_path_shows_a_tuple_and_hides_any_other_metadata() {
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
            shown(
                capabilities(metadata_size, pi_type, guard),
                &[],
                &disk(false)
            ),
            expected
        );
    }
}

/// Were it otherwise, each scan would undo the last.
#[test]
fn any_two_paths_show_the_same() {
    let (pi, plain) = (capabilities(8, 1, 0), capabilities(0, 0, 0));
    let auto = PathCapabilities {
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
}

#[test]
fn a_disk_in_use_keeps_its_profile_unless_another_transport_has_it() {
    let (pi, plain) = (capabilities(8, 1, 0), capabilities(0, 0, 0));
    assert_eq!(shown(plain, &[pi], &disk(false)), (Some(0), 0));
    assert_eq!(shown(plain, &[pi], &disk(true)), (Some(8), 8));
    let mixed = NamespaceSnapshot {
        has_foreign_path: true,
        ..disk(true)
    };
    assert_eq!(shown(pi, &[], &mixed), (Some(0), 0));
}

#[test]
fn a_path_that_cannot_serve_gives_way_only_to_one_that_can() {
    let (pi, plain, odd) = (
        capabilities(8, 1, 0),
        capabilities(0, 0, 0),
        capabilities(16, 1, 1),
    );
    let (strict, off) = (
        PathCapabilities {
            is_strict: true,
            ..plain
        },
        PathCapabilities {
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
        assert_eq!(view(own, &[other], &disk(false)).has_stand_in, gives_way);
    }
}

#[test]
fn a_64_bit_guard_is_hidden_from_a_core_that_would_not_read_it() {
    let own = PathCapabilities {
        has_elbas: false,
        ..capabilities(16, 1, 2)
    };
    assert_eq!(shown(own, &[], &disk(false)), (Some(0), 0));
    assert_eq!(
        shown(capabilities(16, 1, 2), &[own], &disk(false)),
        (Some(0), 0)
    );
}

#[test]
fn a_record_remembers_a_loss_and_its_guard() {
    let new =
        |size, pi_type, guard| Record::new(report(size, pi_type, guard), Target::Unknown, false);
    let (pi, plain) = (new(8, 1, 0), new(0, 0, 0));
    let lost = pi.followed_by(plain).followed_by(new(8, 0, 0));
    assert_eq!(
        (lost.change, plain.followed_by(plain).change),
        (Change::Lost, Change::None)
    );
    assert_eq!(lost.followed_by(pi).change, Change::Gained);
    assert_eq!(Record::from_bits(lost.to_bits()), lost);

    let (guess, mut known) = (new(16, 1, 0), new(16, 1, 2));
    assert_eq!(
        (pi.knowledge, guess.knowledge),
        (Knowledge::Known, Knowledge::AwaitsGuard)
    );
    known.knowledge = Knowledge::Known;
    assert_eq!(known.followed_by(guess), known);
}

#[test]
fn a_disk_that_may_have_no_profile_gets_none_even_while_it_is_in_use() {
    for is_claimed in [false, true] {
        let ns = NamespaceSnapshot {
            forbids_profile: true,
            ..disk(is_claimed)
        };
        let own = capabilities(8, 1, 0);
        assert_eq!(shown(own, &[], &disk(is_claimed)), (Some(8), 8));
        assert_eq!(shown(own, &[], &ns), (Some(0), 0));
    }
}
