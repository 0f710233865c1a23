// SPDX-License-Identifier: GPL-2.0

//! Our modules' parameters, and how the modules read a value for each.

use crate::side::{Side, HOST};
use anyhow::{anyhow, bail, ensure, Context, Result};
use pi_rules::Rules;
use pi_settings::{Word, MR_IDLE_MS, MR_POOLS, MR_RESERVE, MR_RESERVE_RANGE};
use pi_settings::{PI_ENABLE, PI_ENGINE, PI_RULES, PROTECT_PLAIN, WIRE_FORMAT};

/// A module parameter, with a model of how the kernel parses its value.
pub struct Parameter {
    pub name: &'static str,
    /// The default as sysfs shows it.
    pub default: String,
    read: Reader,
}

/// Turns a value into the text that sysfs would show, or says why the module would refuse it.
type Reader = fn(&str) -> Result<String>;

fn new(name: &'static str, default: impl ToString, read: Reader) -> Parameter {
    Parameter {
        name,
        default: default.to_string(),
        read,
    }
}

/// A parameter whose value is one of a few words.
fn choice<W: Word>(name: &'static str, default: W) -> Parameter {
    new(name, default.name(), |text| {
        let word = W::parse(text.as_bytes()).context(format!("it must be {}", W::CHOICES))?;
        Ok(word.name().into())
    })
}

/// The parameters of a side's module.
pub fn parameters(side: &Side) -> Vec<Parameter> {
    let mut all = vec![
        choice(PI_ENGINE.name, PI_ENGINE.default),
        choice(MR_POOLS.name, MR_POOLS.default),
        new(MR_RESERVE.name, MR_RESERVE.default, reserve),
        new(MR_IDLE_MS.name, MR_IDLE_MS.default, |text| {
            Ok(number(text)?.to_string())
        }),
    ];
    all.extend(match *side == HOST {
        true => [
            new(PI_ENABLE.name, shown(PI_ENABLE.default), boolean),
            new(PI_RULES.name, PI_RULES.default, rules),
        ],
        false => [
            choice(WIRE_FORMAT.name, WIRE_FORMAT.default),
            new(PROTECT_PLAIN.name, shown(PROTECT_PLAIN.default), boolean),
        ],
    });
    all
}

/// Finds `name` among the parameters that the stock driver has, and that our build of it keeps.
pub fn find_stock(side: &Side, name: &str) -> Option<Parameter> {
    match (*side == HOST, name) {
        (true, "register_always") => Some(new("register_always", "Y", boolean)),
        (false, "use_srq") => Some(new("use_srq", "N", boolean)),
        (false, "srq_size") => Some(new("srq_size", 1024, srq_size)),
        _ => None,
    }
}

/// Finds `name` among the parameters of the side's module.
pub fn find(side: &Side, name: &str) -> Option<Parameter> {
    parameters(side)
        .into_iter()
        .find(|parameter| parameter.name == name)
}

impl Parameter {
    fn is_boolean(&self) -> bool {
        [shown(true), shown(false)].contains(&&*self.default)
    }

    /// Returns the value as sysfs would show it, or the reason why the module would refuse it.
    pub fn canonical(&self, value: Option<&str>) -> Result<String> {
        // A boolean's bare name turns it on.
        let Some(value) = value.or(self.is_boolean().then_some(shown(true))) else {
            bail!("it needs a value, with no space around the '='");
        };
        let is_quoted = value.starts_with(['\'', '\u{2018}', '\u{201c}', '\u{201e}']);
        ensure!(!is_quoted, "only straight double quotes quote a value");
        (self.read)(value)
    }

    /// Says why the module would take a value to mean something that its author may not.
    pub fn surprise(&self, value: &str) -> Option<&'static str> {
        const PLAIN: &str = "0 n no f false off disable disabled 1 y yes t true on enable enabled";
        if self.is_boolean() {
            let is_plain = PLAIN
                .split(' ')
                .any(|word| word.eq_ignore_ascii_case(value));
            return (!is_plain).then_some("only the first letter or two of a boolean count");
        }
        let is_octal = value.starts_with('0') && value.parse::<u32>().is_ok_and(|n| n > 7);
        is_octal.then_some("a number that starts with 0 is octal")
    }
}

/// A boolean as sysfs shows it.
pub fn shown(value: bool) -> &'static str {
    match value {
        true => "Y",
        false => "N",
    }
}

fn boolean(text: &str) -> Result<String> {
    match text.to_ascii_lowercase().as_bytes() {
        [b'y' | b't' | b'e' | b'1', ..] | [b'o', b'n', ..] => Ok(shown(true).into()),
        [b'n' | b'f' | b'd' | b'0', ..] | [b'o', b'f', ..] => Ok(shown(false).into()),
        _ => bail!("it must be Y or N"),
    }
}

fn rules(text: &str) -> Result<String> {
    let rules = Rules::parse(text.as_bytes()).map_err(|error| anyhow!("{error}"))?;
    Ok(rules.canonical().map(char::from).collect())
}

/// Reads a number as the kernel does, in any of C's three bases.
fn number(text: &str) -> Result<u32> {
    let text = text.strip_prefix('+').unwrap_or(text).to_ascii_lowercase();
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16),
        None if text.starts_with('0') => u32::from_str_radix(&text, 8),
        None => text.parse(),
    }
    .map_err(|_| anyhow!("it must be a number, with no unit, of at most {}", u32::MAX))
}

/// Reads `srq_size` as `nvmet-rdma` does: the driver checks the range of the text as a decimal
/// number, and then stores it as a number in any base.
fn srq_size(text: &str) -> Result<String> {
    let is_enough = text.parse::<u32>().is_ok_and(|size| size >= 256);
    ensure!(is_enough, "it must be a decimal number, 256 or more");
    Ok(number(text)?.to_string())
}

fn reserve(text: &str) -> Result<String> {
    let (number, least) = (number(text)?, MR_RESERVE_RANGE.start());
    let is_enough = MR_RESERVE_RANGE.contains(&number);
    ensure!(is_enough, "it must be {least} or more");
    Ok(number.to_string())
}
