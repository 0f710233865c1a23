// SPDX-License-Identifier: GPL-2.0

//! The value of the parameter `pi_rules`, as a list that can be searched for a subsystem's rule.

use super::{modprobe, options::Options, report::Report};
use crate::side::HOST;
use anyhow::Result;
use pi_rules::{Mode, Rules};
use pi_settings::PI_RULES;
use std::fmt;
use tools::glob::Glob;

/// One `GLOB=MODE` of `pi_rules`.
pub struct Rule {
    pub pattern: String,
    pub glob: Glob,
    pub mode: Mode,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the rule '{}={}'", self.pattern, self.mode.name())
    }
}

/// The rules of one value of `pi_rules`.
#[derive(Default)]
pub struct RuleList(pub Vec<Rule>);

impl RuleList {
    fn parse(text: &str) -> Self {
        let rules = Rules::parse(text.as_bytes()).into_iter();
        let rule = |pi_rules::Rule { glob, mode }| Rule {
            pattern: String::from_utf8_lossy(glob).into_owned(),
            glob: Glob::new(&String::from_utf8_lossy(glob)),
            mode,
        };
        Self(rules.flat_map(Rules::iter).map(rule).collect())
    }

    /// The rules that a new controller would get.
    pub fn in_force() -> Self {
        let text = HOST.in_force::<String>(PI_RULES.name);
        text.as_deref().map(Self::parse).unwrap_or_default()
    }

    /// The rules that the host's saved `options` give.
    pub fn of(options: &Options) -> Self {
        Self::parse(options.get(PI_RULES.name).unwrap_or(PI_RULES.default))
    }

    /// The rules that our module would get if it were loaded now.
    pub fn saved() -> Result<Self> {
        let (lines, unread) = (modprobe::configuration(&[])?, &mut Report::default());
        Ok(Self::of(&Options::parse(&HOST, &lines, unread)))
    }

    /// The rule that decides for the subsystem `nqn`, which is the first that matches.
    pub fn find(&self, nqn: &str) -> Option<&Rule> {
        self.0.iter().find(|rule| rule.glob.matches(nqn))
    }

    /// The rule that decides for the subsystem `nqn`, if that rule refuses a controller with no
    /// engine.
    pub fn demanding(&self, nqn: &str) -> Option<&Rule> {
        self.find(nqn).filter(|rule| rule.mode.needs_engine())
    }
}
