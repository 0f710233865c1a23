// SPDX-License-Identifier: GPL-2.0

//! Routes, with the formats and commands that no target in the guest can serve.

mod samples;
#[allow(dead_code)]
#[path = "../support/mod.rs"]
mod support;

use pi_engine::{vendor::Notice, Command, MARK};
use pi_host::{attempt::Cause, request::*, route::*, Record, Target};
use samples::{choose, *};
use t10pi::{
    Format,
    PiType::*,
    Width::*, //
};

#[test]
fn a_command_comes_from_the_paths_own_format() -> Result {
    let (plain, type3) = (Format::plain(512), Format::with_tuple(512, Type3, Guard16));
    for (opcode, format, constraints, control, ref_tag) in [
        (WRITE, plain, ENGINE, 0, 0),
        (WRITE_ZEROES, plain, ENGINE, 0, 0),
        (READ, tuple(4096), ENGINE, CHECKS, 2048),
        (WRITE, type3, ENGINE, Command::CHECK_GUARD, 0),
        (WRITE_ZEROES, tuple(512), ENGINE, Command::PRACT, 16384),
        (
            ZONE_APPEND,
            tuple(4096),
            ENGINE,
            CHECKS | REMAP_APPEND,
            2048,
        ),
        (
            READ,
            tuple(512),
            NO_ENGINE,
            Command::PRACT | Command::CHECK_GUARD,
            16384,
        ),
        (
            WRITE,
            tuple(512),
            NO_ENGINE,
            Command::PRACT | Command::CHECK_REF_TAG,
            16384,
        ),
    ] {
        let Route { slba, command, .. } = route(request(opcode), format, None, constraints)?;
        assert_eq!(slba as usize * format.block_size, 8 << 20);
        assert_eq!(
            (usize::from(command.last_block) + 1) * format.block_size,
            16384
        );
        assert_eq!((command.control, command.ref_tag), (FUA | control, ref_tag));
    }
    Ok(())
}

#[test]
fn what_was_built_for_smaller_blocks_is_refused() {
    let odd = RequestSnapshot {
        sector: 4,
        ..request(WRITE_ZEROES)
    };
    let format = Some(Format::plain(4096));
    assert_eq!(
        choose(&odd, format, None, &ENGINE),
        Err(Refusal::DataLength)
    );
    let discard = request(0x09);
    assert_eq!(
        choose(&discard, format, None, &ENGINE),
        Err(Refusal::Unsupported)
    );
    assert!(choose(&discard, Some(Format::plain(2048)), None, &ENGINE).is_ok());
    assert_eq!(
        choose(&request(READ), None, None, &ENGINE),
        Err(Refusal::Unsupported)
    );
}

#[test]
fn software_takes_what_the_offload_cannot() -> Result {
    for (opcode, format, can_offload) in [
        (READ, tuple(512), true),
        (WRITE, tuple(4096), true),
        (READ, tuple(1024), false),
        (WRITE, tuple(8192), false),
        (READ, Format::with_tuple(4096, Type1, Guard64), false),
        (ZONE_APPEND, tuple(4096), false),
    ] {
        let metadata = tuples(16384 / format.block_size * format.metadata_size, true);
        let plan = plan(request(opcode), format, metadata, ENGINE)?;
        assert_eq!(
            (plan.can_offload, plan.place),
            (can_offload, Place::BlockLayer)
        );
    }
    for (opcode, is_zoned, cause, can_offload) in [
        (WRITE, false, Cause::First, true),
        (WRITE, false, Cause::AfterChange, false),
        (READ, false, Cause::AfterError, false),
        (READ, true, Cause::First, true),
        (WRITE, true, Cause::First, false),
    ] {
        let rq = RequestSnapshot {
            is_zoned,
            ..request(opcode)
        };
        let route = pi_host::route::choose(&rq, Some(tuple(4096)), None, &ENGINE, cause)?;
        assert_eq!(
            route.plan.map(|plan| (plan.place, plan.can_offload)),
            Some((Place::Absent, can_offload))
        );
    }
    Ok(())
}

#[test]
fn a_wide_format_goes_by_software_with_an_engine_or_without() -> Result {
    for format in wide_formats() {
        for (opcode, constraints) in [
            (READ, ENGINE),
            (WRITE, ENGINE),
            (READ, NO_ENGINE),
            (WRITE, NO_ENGINE),
        ] {
            let Route { command, plan, .. } = route(request(opcode), format, None, constraints)?;
            let plan = plan.unwrap();
            assert_eq!(
                plan.layout.wire_len(),
                16384 / format.block_size * format.stride()
            );
            assert_eq!(
                plan.layout.wire.pi,
                format
                    .pi
                    .filter(|_| constraints.has_engine || opcode == WRITE)
            );
            assert_eq!(
                command.has_pract(),
                format.has_pi() && !constraints.has_engine
            );
            assert_eq!((plan.place, plan.can_offload), (Place::Absent, false));
        }
    }
    Ok(())
}

/// `NVME_IOCTL_SUBMIT_IO` takes its length from what the core was shown.
#[test]
fn a_program_must_bring_all_of_a_wide_formats_metadata() {
    for format in wide_formats() {
        for control in [0, Command::PRACT] {
            let send = |stride| {
                choose(
                    &passthrough(WRITE, 4 * stride, control),
                    Some(format),
                    None,
                    &ENGINE,
                )
            };
            assert_eq!(send(format.block_size), Err(Refusal::DataLength));
            assert_eq!(send(format.block_size + 8), Err(Refusal::DataLength));
            let place = (format.has_pi() && control == 0).then_some(Place::Inline);
            assert_eq!(
                send(format.stride()).map(|route| route.plan.map(|plan| plan.place)),
                Ok(place)
            );
        }
    }
}

#[test]
fn a_request_that_is_too_long_is_cut_unless_it_must_stay_whole() -> Result {
    let long = || RequestSnapshot {
        bytes: 1 << 20,
        ..request(WRITE)
    };
    let Route {
        command, plan: cut, ..
    } = route(long(), tuple(512), None, ENGINE)?;
    assert_eq!(command.last_block, 251);
    assert_eq!(
        cut.map(|plan| (plan.layout.blocks, plan.can_offload)),
        Some((252, false))
    );
    let atomic = RequestSnapshot {
        is_atomic: true,
        ..long()
    };
    assert_eq!(plan(atomic, tuple(512), None, ENGINE)?.layout.blocks, 2048);
    Ok(())
}

#[test]
fn a_wide_reference_tag_has_its_top_in_dword_3() -> Result {
    let format = Format::with_tuple(4096, Type1, Guard64);
    let far = RequestSnapshot {
        sector: 0x1234_0000_0005 << 3,
        ..request(WRITE)
    };
    let Route { command, plan, .. } = route(far, format, None, ENGINE)?;
    assert_eq!(command.ref_tag, 0x1234_0000_0005);
    assert_eq!(
        plan.unwrap().layout.scheme.generate(1, 0).ref_tag,
        0x1234_0000_0006
    );
    Ok(())
}

#[test]
fn only_the_block_layers_tuples_are_replaced_and_not_under_strict() -> Result {
    for (from_block_layer, constraints, place) in [
        (true, ENGINE, Place::BlockLayer),
        (true, STRICT, Place::Apart),
        (false, ENGINE, Place::Apart),
        (false, NO_ENGINE, Place::Apart),
    ] {
        let metadata = tuples(32, from_block_layer);
        assert_eq!(
            plan(request(WRITE), tuple(4096), metadata, constraints)?.place,
            place
        );
    }
    Ok(())
}

#[test]
fn stock_tags_are_left_to_the_host_unless_the_tuples_have_an_owner() -> Result {
    let constraints = Constraints {
        accepts_stock_tags: true,
        ..ENGINE
    };
    for (opcode, metadata, is_lenient) in [
        (READ, None, true),
        (READ, tuples(32, false), false),
        (WRITE, None, false),
    ] {
        let Route { command, plan, .. } =
            route(request(opcode), tuple(4096), metadata, constraints)?;
        let layout = plan.unwrap().layout;
        assert_eq!(
            (layout.accepts_stock_tags, layout.scheme.checks.ref_tag),
            (is_lenient, true)
        );
        assert!((command.control & Command::CHECK_REF_TAG == 0) == is_lenient);
    }
    Ok(())
}

#[test]
fn a_path_without_pi() -> Result {
    let plain = Format::plain(4096);
    assert_eq!(
        route(request(READ), plain, tuples(32, true), ENGINE)?.plan,
        None
    );
    assert_eq!(
        route(request(WRITE), plain, tuples(32, false), ENGINE)?.plan,
        None
    );
    let made = plan(request(READ), plain, tuples(32, false), ENGINE)?;
    assert_eq!(
        (
            made.place,
            made.layout.wire_len(),
            made.layout.scheme.ref_tag
        ),
        (Place::Apart, 16384, 2048)
    );

    let tagged = tuples(32, false).map(|metadata| Metadata {
        checks: Command::CHECK_APP_TAG,
        ..metadata
    });
    assert_eq!(
        choose(&request(WRITE), Some(plain), tagged, &ENGINE),
        Err(Refusal::NoTuples)
    );
    for opcode in [READ, WRITE, COMPARE, WRITE_ZEROES, ZONE_APPEND] {
        assert_eq!(
            choose(&request(opcode), Some(plain), None, &STRICT),
            Err(Refusal::Strict)
        );
    }
    assert_eq!(route(request(FLUSH), plain, None, STRICT)?.plan, None);
    Ok(())
}

#[test]
fn a_zone_append_goes_without_tuples_if_it_must_but_not_under_strict() -> Result {
    let long = RequestSnapshot {
        bytes: 128 << 10,
        ..request(ZONE_APPEND)
    };
    for (rq, rejects_append_tuples) in [(request(ZONE_APPEND), true), (long, false)] {
        let constraints = Constraints {
            rejects_append_tuples,
            ..ENGINE
        };
        let Route { command, plan, .. } = route(rq, tuple(4096), None, constraints)?;
        assert_eq!((command.control, plan), (FUA | Command::PRACT, None));
        assert_eq!(
            route(
                rq,
                tuple(4096),
                None,
                Constraints {
                    is_strict: true,
                    ..constraints
                }
            ),
            Err(Refusal::Strict)
        );
    }
    let own = passthrough(ZONE_APPEND, 4 * 4096, Command::PRACT);
    assert_eq!(route(own, tuple(4096), None, ENGINE)?.plan, None);
    Ok(())
}

#[test]
fn type_3_has_no_reference_tags_to_check() -> Result {
    let format = Format::with_tuple(4096, Type3, Guard16);
    for (rq, metadata) in [
        (passthrough(READ, 4 * 4104, CHECKS), None),
        (request(WRITE), tuples(32, false)),
    ] {
        assert_eq!(
            route(rq, format, metadata, ENGINE),
            Err(Refusal::Type3RefTag)
        );
    }
    let scheme = Command {
        control: CHECKS,
        ..Command::default()
    }
    .layout(format)
    .scheme;
    assert!(!scheme.checks.ref_tag && !scheme.ref_increment);
    assert!(route(request(WRITE), format, tuples(32, true), ENGINE)?
        .plan
        .is_some());
    Ok(())
}

/// The constraints for a namespace of a target that has given that notice, or has set bit 16 of
/// CTRATT.
fn constraints_of(
    stock_has_pi: Option<bool>,
    has_bit_16: bool,
    constraints: Constraints,
) -> Constraints {
    let target = Target::new(
        stock_has_pi.map(|stock_has_pi| Notice {
            stock_has_pi,
            reach: None,
        }),
        has_bit_16,
    );
    constraints.for_namespace(Record::new(support::report(12, 8, 1, 0), target, false))
}

#[test]
fn the_drivers_own_tuples_are_marked_unless_the_target_may_mistake_that() -> Result {
    let bare = |opcode| RequestSnapshot {
        path_tuple_size: 0,
        disk_tuple_size: 0,
        ..request(opcode)
    };
    let own = RequestSnapshot {
        disk_tuple_size: 0,
        ..passthrough(WRITE, 4 * 4096, Command::PRACT)
    };
    for (rq, constraints, app_tag) in [
        (bare(WRITE), constraints_of(None, false, ENGINE), MARK),
        (bare(WRITE), constraints_of(Some(false), true, ENGINE), MARK),
        (
            bare(ZONE_APPEND),
            constraints_of(Some(true), true, ENGINE),
            MARK,
        ),
        (bare(WRITE), constraints_of(None, true, ENGINE), 0),
        (request(WRITE), ENGINE, 0),
        (own, ENGINE, 0),
    ] {
        let Route { command, plan, .. } = route(rq, tuple(4096), None, constraints)?;
        assert_eq!(
            (command.is_marked(), plan.unwrap().layout.scheme.app_tag),
            (app_tag == MARK, app_tag)
        );
    }
    Ok(())
}

#[test]
fn stock_tags_pass_only_where_the_stock_pair_would_serve_them() -> Result {
    let lenient = Constraints {
        accepts_stock_tags: true,
        ..ENGINE
    };
    let wide = wide_formats().next().unwrap();
    for (format, stock_has_pi, has_bit_16, passes) in [
        (tuple(4096), None, false, true),
        (tuple(4096), None, true, true),
        (tuple(4096), Some(true), true, true),
        (tuple(4096), Some(false), true, false),
        (wide, None, false, false),
        (Format::with_tuple(4096, Type1, Guard64), None, false, false),
    ] {
        let plan = plan(
            request(READ),
            format,
            None,
            constraints_of(stock_has_pi, has_bit_16, lenient),
        )?;
        assert_eq!(plan.layout.accepts_stock_tags, passes);
    }
    Ok(())
}

#[test]
fn a_plain_request_over_the_targets_limit_is_cut() -> Result {
    let plain = |bytes| {
        route(
            RequestSnapshot {
                bytes,
                ..request(WRITE)
            },
            Format::plain(512),
            None,
            ENGINE,
        )
    };
    assert_eq!(plain(128 << 10)?.plan, None);
    let cut = plain(1 << 20)?;
    assert_eq!(
        (
            cut.command.last_block,
            cut.plan.map(|plan| plan.layout.wire_len())
        ),
        (255, Some(128 << 10))
    );
    Ok(())
}

#[test]
fn a_programs_write_with_pract_gets_the_tag_of_its_block() -> Result {
    let write = route(
        passthrough(WRITE, 2048, Command::PRACT),
        tuple(512),
        None,
        ENGINE,
    )?;
    assert_eq!(
        (
            write.command.ref_tag,
            write.plan.map(|plan| plan.layout.scheme.ref_tag)
        ),
        (7, Some(7))
    );
    let raw = route(passthrough(WRITE, 2080, 0), tuple(512), None, ENGINE)?;
    assert_eq!(raw.command.ref_tag, 0);
    Ok(())
}
