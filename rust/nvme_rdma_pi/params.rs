// SPDX-License-Identifier: GPL-2.0

//! The module's parameters.

use kernel::{
    fmt::{
        self,
        Write, //
    },
    page::PAGE_SIZE,
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed, //
    }, //
};
use pi_rules::{
    Mode,
    Rules, //
};
use rdma::{
    module_param,
    param::{
        Bool,
        Param,
        Uint, //
    },
    text::{
        self,
        Text, //
    }, //
};

pub(crate) static PI_ENABLE: Switch = Switch {
    own: Bool::new(true),
    driver: Atomic::new(true),
};
module_param!(
    PI_ENABLE,
    "pi_enable",
    "bool",
    0o444,
    "Offload T10 protection information where the device can (default: Y)"
);

pub(crate) static PI_RULES: RuleList = RuleList {
    text: Text::empty(),
    overflowed: Atomic::new(false),
};
module_param!(
    PI_RULES,
    "pi_rules",
    "string",
    0o644,
    "GLOB=off|auto|require[,...] on the subsystem NQN; the first match wins (default: none)"
);

pub(crate) static MR_POOLS: PoolMode = PoolMode {
    eager: Atomic::new(false),
};
module_param!(
    MR_POOLS,
    "mr_pools",
    "string",
    0o644,
    "When MRs are made: on_demand, or eager for all at connect (default: on_demand)"
);

/// Never 0: only a reserve lets writeback make progress when memory is short.
pub(crate) static MR_RESERVE: Uint = Uint::new("mr_reserve", 2, 1..=u32::MAX);
module_param!(
    MR_RESERVE,
    "mr_reserve",
    "uint",
    0o644,
    "MRs that each queue holds at all times, per pool in use (default: 2)"
);

pub(crate) static MR_IDLE_MS: Uint = Uint::new("mr_idle_ms", 0, 0..=u32::MAX);
module_param!(
    MR_IDLE_MS,
    "mr_idle_ms",
    "uint",
    0o644,
    "Give back MRs above the reserve after this long unused (default: 0, never)"
);

/// `pi_enable`, which both this module and nvme-rdma take. It shows the value in force.
pub(crate) struct Switch {
    own: Bool,
    driver: Atomic<bool>,
}

impl Switch {
    pub(crate) fn get(&self) -> bool {
        self.own.get() && self.driver.load(Relaxed)
    }

    pub(crate) fn set_by_driver(&self, enable: bool) {
        self.driver.store(enable, Relaxed);
    }
}

impl Param for Switch {
    const BARE: Option<&'static CStr> = Bool::BARE;

    fn set(&self, text: &CStr) -> Result {
        self.own.set(text)
    }

    fn show(&self, out: &mut dyn Write) -> fmt::Result {
        Bool::show_value(self.get(), out)
    }
}

/// `pi_rules`, kept in canonical form.
pub(crate) struct RuleList {
    text: Text<{ pi_rules::MAX_TEXT }>,
    /// Whether the last write was more than sysfs passes on at once.
    overflowed: Atomic<bool>,
}

static_assert!(pi_rules::MAX_GLOB <= text::MAX_GLOB);

impl RuleList {
    /// The mode of the first rule that matches `nqn`.
    pub(crate) fn find(&self, nqn: &CStr) -> Option<Mode> {
        self.text.read(|list| {
            Rules::parse(list)
                .ok()?
                .find(|glob| text::glob_match(glob, nqn))
        })
    }
}

impl Param for RuleList {
    fn set(&self, list: &CStr) -> Result {
        // When a list that long is refused, a shell's `echo` still sends the newline after it.
        // That must not pass for an empty list.
        let overflowed = self
            .overflowed
            .xchg(list.count_bytes() >= PAGE_SIZE, Relaxed);
        if overflowed && list == c"\n" {
            return Err(EINVAL);
        }
        let rules = Rules::parse(list.to_bytes()).map_err(|error| {
            pr_err!("pi_rules not changed: {}\n", format_args!("{error}"));
            EINVAL
        })?;
        self.text.store(rules.canonical())
    }

    fn show(&self, out: &mut dyn Write) -> fmt::Result {
        self.text.read(|list| {
            list.iter()
                .try_for_each(|&byte| out.write_char(byte.into()))
        })
    }
}

/// `mr_pools`.
pub(crate) struct PoolMode {
    eager: Atomic<bool>,
}

impl PoolMode {
    pub(crate) fn is_eager(&self) -> bool {
        self.eager.load(Relaxed)
    }

    fn name(eager: bool) -> &'static str {
        if eager {
            "eager"
        } else {
            "on_demand"
        }
    }
}

impl Param for PoolMode {
    fn set(&self, word: &CStr) -> Result {
        let word = word.to_bytes().trim_ascii();
        let is_named = |eager: &bool| word.eq_ignore_ascii_case(Self::name(*eager).as_bytes());
        let Some(eager) = [false, true].into_iter().find(is_named) else {
            pr_err!("mr_pools must be on_demand or eager\n");
            return Err(EINVAL);
        };
        self.eager.store(eager, Relaxed);
        Ok(())
    }

    fn show(&self, out: &mut dyn Write) -> fmt::Result {
        out.write_str(Self::name(self.is_eager()))
    }
}
