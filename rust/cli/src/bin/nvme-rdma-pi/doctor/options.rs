// SPDX-License-Identifier: GPL-2.0

//! The modules' options, as `modprobe` would pass them and as they are in force.

use super::{
    modprobe::{self, Line, Word},
    reload,
    report::Level,
    values::{self, shown},
    Id, Report,
};
use crate::side::{Driver, Side, HOST};
use pi_settings::{
    Pools, Word as _, MR_IDLE_MS, MR_POOLS, MR_RESERVE, PI_ENABLE, PI_ENGINE, PI_RULES,
};
use std::collections::BTreeMap;
use tools::system;

pub const CORRECT: &str = "correct it in /etc/modprobe.d or on the kernel's command line";
/// The kernel takes these for every module.
const COMMON: [&str; 2] = ["dyndbg", "async_probe"];

/// The value of each parameter that is set, as sysfs would show it.
type Values = BTreeMap<&'static str, String>;

/// The options that a side's modules would get if they were loaded now.
#[derive(PartialEq, Eq)]
pub struct Options {
    pub side: &'static Side,
    values: Values,
}

/// Explains a word that is no parameter of this module. Returns the cause and the fix.
fn explain_unknown(side: &Side, word: &Word) -> (String, String) {
    let name = word.name.to_ascii_lowercase();
    let mut parts = name.split('_');
    let is_about_pi = parts.any(|part| ["pi", "t10", "t10pi", "dif", "prot"].contains(&part));
    if values::find(side, &word.name).is_some() {
        return (format!("it belongs to {}", side.module), CORRECT.into());
    }
    let names: Vec<_> = values::parameters(side)
        .iter()
        .map(|one| one.name)
        .collect();
    let cause = format!(
        "there is no such parameter; {} has {}",
        side.module,
        names.join(", ")
    );
    let fix = match (is_about_pi, *side == HOST) {
        (true, true) => format!("{CORRECT}; the switch that turns PI off is pi_enable=0"),
        (true, false) => {
            "remove it; a target's switches are param_pi_enable and attr_pi_enable in configfs"
                .into()
        }
        _ => format!("{CORRECT}; a value with spaces needs double quotes"),
    };
    (cause, fix)
}

/// Applies one word of an `options` line to `values`, and reports what is wrong with it.
fn set(values: &mut Values, side: &Side, module: &str, word: &Word, report: &mut Report) {
    let option = format!("the option '{}' of {module}", word.text);
    if COMMON.contains(&&*word.name) {
        return;
    }
    let stock = values::find_stock(side, &word.name).filter(|_| module == side.driver);
    let is_stock = stock.is_some();
    // Of our parameters, the driver itself takes only the host's switch.
    let ours = values::find(side, &word.name);
    let ours = ours.filter(|p| module == side.module || p.name == PI_ENABLE.name);
    let Some(parameter) = stock.or(ours) else {
        let (cause, fix) = explain_unknown(side, word);
        return report.problem(
            Id::OptionIgnored,
            &format!("{option} is ignored"),
            &cause,
            &fix,
        );
    };
    let name = parameter.name;
    let value = match parameter.canonical(word.value) {
        Ok(_) if is_stock => return,
        Ok(value) => value,
        Err(why) => {
            let what = format!("{option} keeps the module from loading");
            return report.problem(Id::OptionInvalid, &what, &why.to_string(), CORRECT);
        }
    };
    if let Some(why) = word.value.and_then(|text| parameter.surprise(text)) {
        let what = format!("{option} is read as {name}={value}");
        report.problem(Id::OptionMisread, &what, why, CORRECT);
    }
    if let Some(old) = values
        .insert(name, value.clone())
        .filter(|old| *old != value)
    {
        report.add(
            // A later file that only tunes the pools is most likely meant to win.
            Level::problem_if([PI_ENABLE.name, PI_RULES.name, PI_ENGINE.name].contains(&name)),
            Id::OptionOverridden,
            &format!("{name}={old} of {module} is replaced by {name}={value}"),
            "the last value wins; files count in order of their names, then the command line",
            match name == PI_RULES.name {
                true => "put all of the rules in one list, separated by commas",
                false => "keep only one of them",
            },
        );
    }
}

fn apply(values: &mut Values, side: &Side, line: &Line, report: &mut Report) {
    if line.rest.matches('"').count() % 2 == 1 {
        report.problem(
            Id::OptionMisread,
            &format!("a quote is not closed in '{}'", line.text()),
            "the value then takes in every later option of the module, from other lines too",
            CORRECT,
        );
    }
    let mut in_comment = false;
    for word in modprobe::words(&line.rest) {
        if word.text.starts_with('#') && !in_comment {
            in_comment = true;
            report.problem(
                Id::OptionMisread,
                &format!("the comment in '{}' is read as options", line.text()),
                "modprobe knows only comments that start in the first column",
                "move the comment to a line of its own",
            );
        }
        if !in_comment || values::find(side, &word.name).is_some() {
            set(values, side, &line.module, &word, report);
        }
    }
}

impl Options {
    /// Collects a side's options, and reports the bad ones.
    pub fn parse(side: &'static Side, lines: &[Line], report: &mut Report) -> Self {
        let [mut drivers, mut values] = [side.driver, side.module].map(|module| {
            let mut values = Values::new();
            let lines = lines
                .iter()
                .filter(|line| line.command == "options" && line.module == module);
            lines.for_each(|line| apply(&mut values, side, line, report));
            values
        });
        if let Some(theirs) = drivers.remove(PI_ENABLE.name) {
            let ours = values
                .entry(PI_ENABLE.name)
                .or_insert_with(|| theirs.clone());
            if *ours != theirs {
                *ours = shown(false).into();
                report.problem(
                    Id::OptionOverridden,
                    &format!(
                        "{} and {} disagree about pi_enable, so PI is off",
                        side.driver, side.module
                    ),
                    "N on either module wins",
                    "keep only one of them",
                );
            }
        }
        Self { side, values }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Notes the options that another one makes pointless.
    pub fn check_combination(&self, report: &mut Report) {
        for (name, other, value, why) in [
            (
                PI_ENGINE.name,
                PI_ENABLE.name,
                shown(false),
                "turns every engine off",
            ),
            (
                MR_RESERVE.name,
                MR_POOLS.name,
                Pools::Eager.name(),
                "fills every pool",
            ),
            (
                MR_IDLE_MS.name,
                MR_POOLS.name,
                Pools::Eager.name(),
                "keeps every pool full",
            ),
        ] {
            if let Some(own) = self.get(name).filter(|_| self.get(other) == Some(value)) {
                report.note(
                    Id::OptionNoEffect,
                    &format!("{name}={own} of {} has no effect", self.side.module),
                    &format!("{other}={value} {why}"),
                    "remove one of the two",
                );
            }
        }
    }

    pub fn compare_with_loaded(&self, report: &mut Report) {
        let module = self.side.module;
        let owner = match *self.side == HOST {
            true => String::new(),
            false => format!(" for {module}"),
        };
        for values::Parameter { name, default, .. } in values::parameters(self.side) {
            // The driver's share of the switch is not known until it is loaded.
            let is_early = name == PI_ENABLE.name && self.side.loaded() != Driver::Ours;
            if is_early || !system::module_dir(module).exists() {
                continue;
            }
            match (self.get(name), system::read::<String>(system::parameter(module, name))) {
                (Some(wanted), Some(actual)) if wanted != actual => {
                    let (cause, fix) = self.explain_difference();
                    report.problem(
                        Id::OptionNotInForce,
                        &format!("modprobe.d sets {name}={wanted}, but {name}={actual} is in force{owner}"),
                        cause,
                        &fix,
                    );
                }
                (None, Some(actual)) if actual != default => report.note(
                    Id::OptionNotSaved,
                    &format!("{name}={actual} is in force{owner} but is not in modprobe.d, so a reboot ends it"),
                    "it was set at run time, or its line has been removed",
                    &format!("to keep it, add 'options {module} {name}={actual}'"),
                ),
                _ => {}
            }
        }
    }

    /// Says why an option is not in force. Returns the cause and the fix.
    fn explain_difference(&self) -> (&'static str, String) {
        match system::is_built_in(self.side.module) {
            true => (
                "the module is built into the kernel, so modprobe.d does not apply to it",
                format!(
                    "put {}.NAME=VALUE on the kernel's command line",
                    self.side.module
                ),
            ),
            false => (
                "one of them was changed after the module was loaded",
                format!("correct modprobe.d; or, to apply it, {}", reload(self.side)),
            ),
        }
    }

    pub fn describe(&self) -> String {
        let words: Vec<String> = self
            .values
            .iter()
            .map(|(n, v)| format!("{n}={v}"))
            .collect();
        match words.is_empty() {
            true => "no options".to_owned(),
            false => words.join(" "),
        }
    }
}
