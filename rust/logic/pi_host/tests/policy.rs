// SPDX-License-Identifier: GPL-2.0

//! Which engine a controller gets, and whether its disks get integrity profiles.

use pi_host::policy::{
    Policy,
    Reason::*, //
};
use pi_rules::Mode::*;
use pi_settings::{
    Engine,
    EngineChoice::{
        self,
        Any,
        Offload,
        Software, //
    }, //
};

#[test]
fn the_decision_table() {
    for (pi_enable, rule, choice, handover, engine, reason, admitted) in [
        (true, None, Offload, true, Engine::Offload, Default, true),
        (
            true,
            None,
            Offload,
            false,
            Engine::None,
            NoDeviceSupport,
            true,
        ),
        (true, None, Any, true, Engine::Offload, Default, true),
        (true, None, Any, false, Engine::Software, Default, true),
        (true, None, Software, true, Engine::Software, Default, true),
        (true, Some(Auto), Offload, true, Engine::Offload, Rule, true),
        (
            true,
            Some(Auto),
            Offload,
            false,
            Engine::None,
            NoDeviceSupport,
            true,
        ),
        (true, Some(Off), Software, true, Engine::None, Rule, true),
        (true, Some(Off), Offload, false, Engine::None, Rule, true),
        (
            true,
            Some(Require),
            Offload,
            true,
            Engine::Offload,
            Rule,
            true,
        ),
        (
            true,
            Some(Require),
            Offload,
            false,
            Engine::None,
            NoDeviceSupport,
            false,
        ),
        (
            true,
            Some(Require),
            Any,
            false,
            Engine::Software,
            Rule,
            true,
        ),
        (
            true,
            Some(Strict),
            Offload,
            false,
            Engine::None,
            NoDeviceSupport,
            false,
        ),
        (
            true,
            Some(Strict),
            Software,
            false,
            Engine::Software,
            Rule,
            true,
        ),
        (false, None, Offload, true, Engine::None, PiEnable, true),
        (false, None, Any, false, Engine::None, PiEnable, true),
        (
            false,
            Some(Off),
            Offload,
            true,
            Engine::None,
            PiEnable,
            true,
        ),
        (
            false,
            Some(Require),
            Software,
            true,
            Engine::None,
            PiEnable,
            false,
        ),
    ] {
        let mut policy = Policy::new(pi_enable, rule, choice);
        policy.connect(handover, false);
        assert_eq!(policy.decision(), (engine, reason));
        assert_eq!(policy.refusal(), (!admitted).then_some(reason));
    }
}

#[test]
fn auto_protects_on_any_device_without_a_profile_and_is_lenient_only_where_nobody_asked() {
    for (rule, handover, engine, is_lenient) in [
        (None, true, Engine::Offload, false),
        (None, false, Engine::Software, true),
        (Some(Auto), false, Engine::Software, true),
        (Some(Require), false, Engine::Software, false),
        (Some(Strict), false, Engine::Software, false),
        (Some(Off), false, Engine::None, false),
    ] {
        let mut policy = Policy::new(true, rule, EngineChoice::Auto);
        policy.connect(handover, false);
        assert_eq!((policy.decision().0, policy.refusal()), (engine, None));
        assert!(!policy.gives_profiles());
        assert_eq!(policy.accepts_stock_tags(), is_lenient);
    }
}

#[test]
fn whether_it_gives_profiles_is_settled_at_the_first_connect() {
    for others in [false, true] {
        let mut policy = Policy::new(true, None, EngineChoice::Auto);
        policy.connect(false, others);
        policy.connect(true, !others);
        assert_eq!(
            (policy.gives_profiles(), policy.wants_profile()),
            (others, false)
        );
    }
}

#[test]
fn a_better_device_changes_nothing() {
    for (choice, engine) in [(Offload, Engine::None), (Any, Engine::Software)] {
        let mut policy = Policy::new(true, None, choice);
        policy.connect(false, false);
        policy.connect(true, false);
        assert_eq!(policy.decision().0, engine);
    }
}

#[test]
fn software_stands_in_while_the_device_has_no_offload() {
    let mut policy = Policy::new(true, Some(Require), Offload);
    for (handover, engine) in [
        (true, Engine::Offload),
        (false, Engine::Software),
        (true, Engine::Offload),
    ] {
        policy.connect(handover, false);
        assert_eq!((policy.decision().0, policy.refusal()), (engine, None));
    }
}

#[test]
fn every_other_choice_gives_a_profile_wherever_it_gives_an_engine() {
    for (choice, handover) in [Any, Offload, Software]
        .into_iter()
        .flat_map(|choice| [(choice, false), (choice, true)])
    {
        let mut policy = Policy::new(true, None, choice);
        policy.connect(handover, false);
        assert_eq!(policy.gives_profiles(), choice != Offload || handover);
        assert!(!policy.accepts_stock_tags());
    }
}
