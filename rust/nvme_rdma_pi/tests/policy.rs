// SPDX-License-Identifier: GPL-2.0

use crate::policy::{
    Reason::*,
    *, //
};
use kernel::prelude::*;
use pi_rules::Mode::*;

#[kunit_tests(nvme_rdma_pi_policy)]
mod suite {
    use super::*;

    #[test]
    fn the_decision_table() {
        for (pi_enable, rule, capable, offload, reason, admitted) in [
            (true, None, true, true, Default, true),
            (true, None, false, false, NoDeviceSupport, true),
            (true, Some(Auto), true, true, Rule, true),
            (true, Some(Auto), false, false, NoDeviceSupport, true),
            (true, Some(Off), true, false, Rule, true),
            (true, Some(Off), false, false, Rule, true),
            (true, Some(Require), true, true, Rule, true),
            (true, Some(Require), false, false, NoDeviceSupport, false),
            (false, None, true, false, PiEnable, true),
            (false, None, false, false, PiEnable, true),
            (false, Some(Auto), true, false, PiEnable, true),
            (false, Some(Off), true, false, PiEnable, true),
            (false, Some(Require), true, false, PiEnable, false),
        ] {
            let mut policy = Policy::new(pi_enable, rule);
            assert!(!policy.decision().offload);
            assert_eq!(policy.connect(capable), offload);
            assert_eq!(policy.decision(), Decision { offload, reason });
            let refusal = (!admitted).then_some(Refusal::Required(reason));
            assert_eq!(policy.admit(|| Ok(())).err(), refusal);
        }
    }

    #[test]
    fn only_require_minds_refused_mrs() {
        for (rule, refusal) in [
            (Auto, None),
            (Require, Some(Refusal::NoIntegrityMr(EINVAL))),
        ] {
            let mut policy = Policy::new(true, Some(rule));
            policy.connect(true);
            assert_eq!(policy.admit(|| Err(EINVAL)).err(), refusal);
        }
    }

    #[test]
    fn off_stays_off_on_a_better_device() {
        let mut policy = Policy::new(true, None);
        assert!(!policy.connect(false) && !policy.connect(true));
        assert_eq!(policy.admit(|| Ok(())), Ok(()));
    }

    #[test]
    fn on_waits_for_a_capable_device() {
        let mut policy = Policy::new(true, None);
        assert!(policy.connect(true) && !policy.connect(false));
        assert_eq!(policy.admit(|| Ok(())), Err(Refusal::OffloadLost));
        assert!(policy.connect(true));
        assert_eq!(policy.admit(|| Ok(())), Ok(()));
    }
}
