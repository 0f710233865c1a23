// SPDX-License-Identifier: GPL-2.0

//! Tries the key of an NVMe request from a QP of the host's PD, before and after a teardown.
//! `tests/stress/stale-keys.sh` stalls the request, names its MR, and tears the connection down.

use super::*;
use kernel::{
    prelude::*,
    time::{
        delay::fsleep,
        Delta, //
    }, //
};
use kernel_ext::{
    module_param,
    param::Uint, //
};

static MR: Uint = Uint::new(0, 0..=u32::MAX);
module_param!(
    MR,
    "mr",
    "uint",
    0o644,
    "The MR of a stalled read, as rdma res numbers it"
);

static TORN_DOWN: Uint = Uint::new(0, 0..=1);
module_param!(
    TORN_DOWN,
    "torn_down",
    "uint",
    0o644,
    "1 once that read has been cancelled"
);

#[kunit_tests(rxe_pi_stale_key)]
mod suite {
    use super::*;

    #[test]
    fn a_cancelled_request_s_key_reaches_no_memory() -> Result {
        // SAFETY: This suite is built only for `stale-keys.sh`, and runs only when the script
        // starts it. The script keeps another controller on the PD, and never looks at the data of
        // the stalled read.
        let (rig, request) = unsafe { Rig::beside_mr(MR.get(), 8) }?;
        let write = [Op::Write(rig.plain(rig.span(8))?, request)];
        assert_eq!(rig.a().run(&write)?, IB_WC_SUCCESS);
        pr_info!("the key of MR {} reaches memory\n", MR.get());

        assert!((0..1200).any(|_| {
            fsleep(Delta::from_millis(100));
            TORN_DOWN.get() == 1
        }));
        assert_eq!(rig.a().run(&write)?, IB_WC_REM_ACCESS_ERR);
        Ok(())
    }
}
