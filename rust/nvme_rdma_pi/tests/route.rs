// SPDX-License-Identifier: GPL-2.0

//! Routes, with the formats and commands that no target in the guest can serve.

use crate::{
    ffi::nvme::RequestInfo,
    route::*, //
};
use kernel::prelude::*;
use pi_engine::Command;
use t10pi::Width;

/// Four blocks of Type 1, on a disk that has an integrity profile.
fn request(opcode: u8, lba_shift: u8, tuple_size: u8) -> RequestInfo {
    RequestInfo {
        bytes: 4 << lba_shift,
        opcode,
        length: 3,
        has_ns: true,
        lba_shift,
        ms: tuple_size.into(),
        pi_size: tuple_size.into(),
        pi_type: 1,
        profile_tuple_size: tuple_size,
        profile_has_ref_tag: true,
        ..Default::default()
    }
}

fn tuples(len: usize, from_block_layer: bool) -> Option<Metadata> {
    Some(Metadata {
        len,
        from_block_layer,
    })
}

fn plan(info: &RequestInfo, metadata: Option<Metadata>, has_engine: bool) -> Result<Plan> {
    match choose(info, metadata, has_engine, false) {
        Ok(Route::Protected(plan)) => Ok(plan),
        _ => Err(EINVAL),
    }
}

#[kunit_tests(nvme_rdma_pi_route)]
mod suite {
    use super::*;

    #[test]
    fn software_takes_what_the_offload_cannot() -> Result {
        for (opcode, lba_shift, tuple_size, can_offload) in [
            (READ, 9, 8, true),
            (WRITE, 12, 8, true),
            (READ, 10, 8, false),
            (WRITE, 13, 8, false),
            (READ, 12, 16, false),
            (COMPARE, 9, 8, false),
            (ZONE_APPEND, 12, 8, false),
        ] {
            let metadata = tuples(4 * usize::from(tuple_size), true);
            let plan = plan(&request(opcode, lba_shift, tuple_size), metadata, true)?;
            assert_eq!(
                (plan.can_offload, plan.is_read),
                (can_offload, opcode == READ)
            );
            assert_eq!(
                plan.layout.wire_len(),
                4 * ((1 << lba_shift) + usize::from(tuple_size))
            );
        }
        Ok(())
    }

    #[test]
    fn a_wide_reference_tag_has_its_top_in_dword_3() -> Result {
        let info = RequestInfo {
            is_passthrough: true,
            cdw3: 0x1234,
            reftag: 5,
            ..request(WRITE, 12, 16)
        };
        let scheme = plan(&info, tuples(64, true), true)?.layout.scheme;
        assert_eq!(
            (scheme.width, scheme.generate(1, 0).ref_tag),
            (Width::Guard64, 0x1234_0000_0006)
        );
        Ok(())
    }

    #[test]
    fn reference_tags_follow_the_block_even_when_they_are_not_checked() -> Result {
        let info = RequestInfo {
            slba: 700,
            reftag: 0,
            ..request(WRITE, 12, 8)
        };
        assert_eq!(
            plan(&info, tuples(32, false), true)?
                .layout
                .scheme
                .generate(1, 0)
                .ref_tag,
            701
        );
        Ok(())
    }

    #[test]
    fn an_append_is_renumbered_by_us_and_then_by_the_device() -> Result {
        let info = RequestInfo {
            control: Command::PRACT,
            ..request(ZONE_APPEND, 12, 8)
        };
        let generated = plan(&info, None, true)?;
        assert_eq!(
            (generated.place, generated.control),
            (Place::Absent, REMAP_APPEND)
        );
        assert!(plan(&request(ZONE_APPEND, 12, 8), tuples(32, true), true)?.is_renumbered);
        Ok(())
    }

    #[test]
    fn without_an_engine_only_tuples_that_came_are_handled() -> Result {
        let info = RequestInfo {
            profile_tuple_size: 0,
            ..request(READ, 12, 8)
        };
        let came = plan(&info, tuples(32, false), false)?;
        assert!(came.is_renumbered && !came.can_offload);
        let pract = RequestInfo {
            control: Command::PRACT,
            ..info
        };
        assert_eq!(choose(&pract, None, false, false), Ok(Route::Plain));
        Ok(())
    }

    #[test]
    fn a_namespace_without_pi() {
        let plain = |opcode| RequestInfo {
            pi_type: 0,
            ..request(opcode, 9, 0)
        };
        assert_eq!(
            choose(&plain(READ), tuples(32, true), true, false),
            Ok(Route::PlainWithoutTuples)
        );
        assert_eq!(
            choose(&plain(READ), tuples(32, false), true, false),
            Err(Refusal::NoTuples)
        );
        for opcode in [READ, WRITE, COMPARE, WRITE_ZEROES, ZONE_APPEND] {
            assert_eq!(
                choose(&plain(opcode), None, true, true),
                Err(Refusal::Strict)
            );
        }
        assert_eq!(choose(&plain(0), None, true, true), Ok(Route::Plain));
    }
}
