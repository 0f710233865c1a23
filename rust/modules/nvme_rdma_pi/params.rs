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
use kernel_ext::{
    module_param,
    param::{
        Bool,
        Complain,
        Param, //
    },
    text::{
        self,
        Text, //
    }, //
};
use pi_rules::{
    Mode,
    Rules, //
};

pub(crate) static PI_ENABLE: Switch = Switch {
    own: Bool::new(pi_settings::PI_ENABLE.default),
    driver: Atomic::new(true),
};
module_param!(
    PI_ENABLE,
    pi_settings::PI_ENABLE.name,
    "bool",
    0o444,
    "Protect I/O with T10 protection information (default: Y)"
);

pub(crate) static PI_RULES: RuleList = RuleList {
    text: Text::empty(),
    overflowed: Atomic::new(false),
};
module_param!(
    PI_RULES,
    pi_settings::PI_RULES.name,
    "string",
    0o644,
    "GLOB=off|auto|require|strict[,...] on the subsystem NQN; the first match wins (default: none)"
);

pi_settings::shared_params!(SHARED);

/// `pi_enable`, which both this module and nvme-rdma take. PI is on only if both say so, and sysfs
/// shows that result.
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
    fn bare(&self) -> Option<&'static CStr> {
        self.own.bare()
    }

    fn set(&self, text: &CStr, complain: Complain<'_>) -> Result {
        self.own.set(text, complain)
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
    fn set(&self, list: &CStr, complain: Complain<'_>) -> Result {
        // sysfs passes on at most `PAGE_SIZE` bytes at a time. When so long a list is refused, a
        // shell's `echo` still sends the newline after it, which must not pass for an empty list.
        let overflowed = self
            .overflowed
            .xchg(list.count_bytes() >= PAGE_SIZE, Relaxed);
        if overflowed && list == c"\n" {
            return Err(EINVAL);
        }
        let rules = Rules::parse(list.to_bytes()).map_err(|error| {
            complain(format_args!("not changed: {error}"));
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
