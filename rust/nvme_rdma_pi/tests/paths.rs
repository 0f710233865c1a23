// SPDX-License-Identifier: GPL-2.0

//! Which paths are believed, and how long their commands may be.

use crate::{
    ffi::nvme::CtrlInfo,
    paths::*,
    scan::Sizes, //
};
use kernel::{
    prelude::*,
    rbtree::RBTreeNodeReservation, //
};

const PLAIN: LbaFormat = LbaFormat {
    block_size: 512,
    metadata_size: 0,
    pi_type: 0,
};
const PI: LbaFormat = LbaFormat {
    block_size: 512,
    metadata_size: 8,
    pi_type: 1,
};

fn report_as(
    table: &mut Table,
    path: i32,
    format: LbaFormat,
    is_shared: bool,
    is_strict: bool,
) -> bool {
    let room = RBTreeNodeReservation::new(GFP_KERNEL).ok();
    table.judge(
        (1, path),
        Report {
            format,
            is_shared,
            is_strict,
        },
        room,
    )
}

fn report(table: &mut Table, path: i32, format: LbaFormat) -> bool {
    report_as(table, path, format, true, false)
}

fn record(table: &mut Table, path: i32) -> Result<&mut Record> {
    table.get((1, path)).ok_or(ENOENT)
}

#[kunit_tests(nvme_rdma_pi_paths)]
mod suite {
    use super::*;

    #[test]
    fn a_newcomer_that_disagrees_stays_out_until_the_others_go() -> Result {
        for (first, second) in [(PI, PLAIN), (PLAIN, PI)] {
            let mut table = Table::new();
            assert!(report(&mut table, 0, first) && !report(&mut table, 1, second));
            record(&mut table, 0)?.standing = Standing::Unconfirmed;
            assert!(!report(&mut table, 1, second));
            assert_eq!(record(&mut table, 0)?.format, first);
            table.remove((1, 0));
            assert!(table.take_scan_request(1) && report(&mut table, 1, second));
            assert!(!record(&mut table, 1)?.has_lost_pi);
        }
        Ok(())
    }

    #[test]
    fn a_reformat_is_believed_and_spreads() -> Result {
        let mut table = Table::new();
        assert!(report(&mut table, 0, PI) && report(&mut table, 1, PI));
        assert!(report(&mut table, 0, PLAIN) && table.take_scan_request(1));
        assert!(report(&mut table, 1, PLAIN) && report(&mut table, 2, PLAIN));
        assert!(record(&mut table, 1)?.has_lost_pi && !record(&mut table, 2)?.has_lost_pi);
        assert!(report(&mut table, 1, PI) && !record(&mut table, 0)?.has_lost_pi);
        Ok(())
    }

    #[test]
    fn a_path_that_returns_changed_yields_to_a_live_one() -> Result {
        for (other, is_believed) in [(Standing::Confirmed, false), (Standing::Unconfirmed, true)] {
            let mut table = Table::new();
            assert!(report(&mut table, 0, PI) && report(&mut table, 1, PI));
            record(&mut table, 0)?.standing = other;
            record(&mut table, 1)?.standing = Standing::Unconfirmed;
            assert_eq!(report(&mut table, 1, PLAIN), is_believed);
        }
        Ok(())
    }

    #[test]
    fn private_and_blocked_paths_keep_nobody_out() {
        let mut table = Table::new();
        assert!(
            report_as(&mut table, 0, PI, false, false)
                && report_as(&mut table, 1, PLAIN, false, false)
        );
        let mut table = Table::new();
        assert!(
            report_as(&mut table, 0, PLAIN, true, true) && report_as(&mut table, 1, PI, true, true)
        );
        assert!(table.take_scan_request(0) && !report_as(&mut table, 0, PLAIN, true, true));
    }

    #[test]
    fn tuples_count_against_the_largest_transfer_and_the_mr() {
        for (kib, ctratt, block_size, metadata_size, data_kib) in [
            (128, 0, 512, 8, 124),
            (128, 0, 4096, 16, 124),
            (128, 0, 65536, 8, 64),
            (128, 1 << 16, 512, 16, 128),
            (1024, 0, 512, 8, 1008),
            (1024, 1 << 16, 4096, 8, 1024),
            (1024, 1 << 16, 512, 16, 996),
        ] {
            let info = CtrlInfo {
                max_hw_sectors: kib * 2,
                max_segments: 256,
                ctratt,
                ..Default::default()
            };
            let (sizes, format) = (
                Sizes::new(&info),
                LbaFormat {
                    block_size,
                    metadata_size,
                    pi_type: 1,
                },
            );
            assert_eq!(sizes.max_sectors(format), Some(data_kib * 2));
            assert!(sizes.wire <= 257 * 4096);
        }
    }

    #[test]
    fn write_zeroes_keeps_the_whole_size_unless_the_controller_has_a_limit() {
        let sizes = Sizes::new(&CtrlInfo {
            max_hw_sectors: 256,
            ..Default::default()
        });
        assert_eq!(sizes.max_zeroes_sectors(248), Some(256));
        for own in [0, 8, 128, 256, 1 << 20] {
            assert_eq!(sizes.max_zeroes_sectors(own), None);
        }
    }
}
