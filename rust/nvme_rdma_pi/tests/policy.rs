// SPDX-License-Identifier: GPL-2.0

use crate::policy::*;
use kernel::prelude::*;

#[kunit_tests(nvme_rdma_pi_policy)]
mod suite {
    use super::*;

    #[test]
    fn offload_needs_the_switch_and_the_device() {
        for (pi_enable, capable, offload) in [
            (true, true, true),
            (true, false, false),
            (false, true, false),
            (false, false, false),
        ] {
            let mut policy = Policy::new(pi_enable);
            assert!(!policy.offloads());
            assert_eq!(policy.connect(capable), Ok(offload));
            assert_eq!(policy.offloads(), offload);
        }
    }

    #[test]
    fn off_stays_off_on_a_better_device() {
        let mut policy = Policy::new(true);
        assert_eq!(policy.connect(false), Ok(false));
        assert_eq!(policy.connect(true), Ok(false));
    }

    #[test]
    fn on_waits_for_a_capable_device() {
        let mut policy = Policy::new(true);
        assert_eq!(policy.connect(true), Ok(true));
        assert_eq!(policy.connect(false), Err(Refusal::OffloadLost));
        assert_eq!(policy.connect(true), Ok(true));
    }
}
