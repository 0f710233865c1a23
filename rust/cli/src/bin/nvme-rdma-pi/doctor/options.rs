// SPDX-License-Identifier: GPL-2.0

//! The modules' options, as `modprobe` would pass them and as they are in force.

use super::modprobe::{self, Line, ModuleOption};
use super::values::{self, shown, Parameter};
use super::{Id, Report};
use crate::side::{Driver, Side, HOST};
use pi_settings::{MR_IDLE_MS, MR_POOLS, MR_RESERVE, PI_ENABLE, PI_ENGINE, PI_RULES};
use std::collections::BTreeMap;
use tools::{output::join, system};

pub const CORRECT: &str = "correct it in /etc/modprobe.d or on the kernel's command line";
const KEEP_ONE: &str = "keep only one of them";
/// The options that the kernel takes for every module.
const COMMON: [&str; 2] = ["dyndbg", "async_probe"];

/// The value of each parameter that is set, as sysfs would show it.
type Values = BTreeMap<&'static str, String>;

/// The options that a side's modules would get if they were loaded now.
#[derive(PartialEq, Eq)]
pub struct Options {
    pub side: &'static Side,
    values: Values,
}

/// Reports a `word` that is not a parameter of the module to which it is given. `option` describes
/// the word for the report.
fn report_unknown(report: &mut Report, side: &Side, word: &ModuleOption, option: &str) {
    let (module, what) = (side.module, &format!("{option} is ignored"));
    if values::find(side, &word.name).is_some() {
        let cause = &format!("it belongs to {module}");
        return report.problem(Id::OptionIgnored, what, cause, CORRECT);
    }
    let names = join(
        values::parameters(side)
            .iter()
            .map(|parameter| parameter.name),
        ", ",
    );
    let cause = &format!("there is no such parameter; {module} has {names}");
    let name = word.name.to_ascii_lowercase();
    let mut parts = name.split('_');
    let fix = match parts.any(|part| ["pi", "t10", "t10pi", "dif", "prot"].contains(&part)) {
        true if *side == HOST => &format!("{CORRECT}; the switch that turns PI off is pi_enable=0"),
        true => "remove it; a target's switches are param_pi_enable and attr_pi_enable in configfs",
        false => &format!("{CORRECT}; a value with spaces needs double quotes"),
    };
    report.problem(Id::OptionIgnored, what, cause, fix);
}

/// Applies one `word` of an `options` line for `module` to `values`, and reports what is wrong with
/// the word.
fn set(values: &mut Values, side: &Side, module: &str, word: &ModuleOption, report: &mut Report) {
    let option = format!("the option '{}' of {module}", word.text);
    let stock = values::find_stock(side, &word.name).filter(|_| module == side.driver);
    let is_stock = stock.is_some();
    // Of our parameters, the driver itself takes only `pi_enable`. The others belong to our module.
    let ours = values::find(side, &word.name);
    let ours = ours.filter(|p| module == side.module || p.name == PI_ENABLE.name);
    let Some(parameter @ Parameter { name, .. }) = stock.or(ours) else {
        return report_unknown(report, side, word, &option);
    };
    let value = match parameter.canonical(word.value) {
        Ok(_) if is_stock => return,
        Ok(value) => value,
        Err(why) => {
            let what = &format!("{option} keeps the module from loading");
            return report.problem(Id::OptionInvalid, what, &why.to_string(), CORRECT);
        }
    };
    if let Some(why) = word.value.and_then(|text| parameter.surprise(text)) {
        let what = &format!("{option} is read as {name}={value}");
        report.problem(Id::OptionMisread, what, why, CORRECT);
    }
    let old = values.insert(name, value.clone());
    if let Some(old) = old.filter(|old| *old != value) {
        let what = &format!("{name}={old} of {module} is replaced by {name}={value}");
        let cause = "the last value wins; files count in order of name, then the command line";
        let fix = match name == PI_RULES.name {
            true => "put all of the rules in one list, separated by commas",
            false => KEEP_ONE,
        };
        // A later file that only tunes the pools is most likely meant to win.
        let is_bad = [PI_ENABLE.name, PI_RULES.name, PI_ENGINE.name].contains(&name);
        report.problem_if(is_bad, Id::OptionOverridden, what, cause, fix);
    }
}

/// Applies a whole `options` line to `values`, and reports unclosed quotes and trailing comments.
fn apply(values: &mut Values, side: &Side, line: &Line, report: &mut Report) {
    if line.rest.matches('"').count() % 2 == 1 {
        let what = &format!("a quote is not closed in '{}'", line.text);
        let cause = "the value takes in every later option of the module, from other lines too";
        report.problem(Id::OptionMisread, what, cause, CORRECT);
    }
    let mut in_comment = false;
    for word in modprobe::words(&line.rest).filter(|word| !COMMON.contains(&&*word.name)) {
        if word.text.starts_with('#') {
            in_comment = true;
            let what = &format!("the comment in '{}' is read as options", line.text);
            let cause = "modprobe knows only comments that start in the first column";
            let fix = "move the comment to a line of its own";
            report.problem(Id::OptionMisread, what, cause, fix);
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
            let is_ours = |line: &&Line| line.command == "options" && line.module == module;
            for line in lines.iter().filter(is_ours) {
                apply(&mut values, side, line, report);
            }
            values
        });
        if let Some(theirs) = drivers.remove(PI_ENABLE.name) {
            let ours = values.entry(PI_ENABLE.name).or_insert(theirs.clone());
            if *ours != theirs {
                *ours = shown(false).into();
                let Side { driver, module, .. } = side;
                let what = &format!("{driver} and {module} disagree about pi_enable, so PI is off");
                report.problem(Id::OptionOverridden, what, "N on either wins", KEEP_ONE);
            }
        }
        Self { side, values }
    }

    /// The saved value of the parameter `name`, as sysfs would show it, or `None` if it is not set.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Notes the options that another one makes pointless.
    pub fn check_combination(&self, report: &mut Report) {
        for (name, other, value, why) in [
            (PI_ENGINE.name, PI_ENABLE.name, "N", "turns PI off"),
            (MR_RESERVE.name, MR_POOLS.name, "eager", "fills every pool"),
            (MR_IDLE_MS.name, MR_POOLS.name, "eager", "keeps pools full"),
        ] {
            if let Some(own) = self.get(name).filter(|_| self.get(other) == Some(value)) {
                let what = &format!("{name}={own} of {} has no effect", self.side.module);
                let cause = &format!("{other}={value} {why}");
                report.note(Id::OptionNoEffect, what, cause, "remove one of the two");
            }
        }
    }

    /// Reports each parameter of the loaded module whose value is not the saved one, or the default
    /// if none is saved.
    pub fn compare_with_loaded(&self, report: &mut Report) {
        let (side, module) = (self.side, self.side.module);
        for Parameter { name, default, .. } in values::parameters(side) {
            // `pi_enable` can be set on the driver too, so its value is not final until our driver
            // is loaded.
            let is_early = name == PI_ENABLE.name && side.loaded() != Driver::Ours;
            let actual = system::read::<String>(system::parameter(module, name));
            let is_news = |actual: &String| actual != self.get(name).unwrap_or(&default);
            let Some(actual) = actual.filter(|actual| !is_early && is_news(actual)) else {
                continue;
            };
            let mut fact = format!("{name}={actual} is in force");
            fact.extend((*side != HOST).then(|| format!(" for {module}")));
            let Some(wanted) = self.get(name) else {
                let what = &format!("{fact} but is not in modprobe.d, so a reboot ends it");
                let cause = "it was set at run time, or its line has been removed";
                let fix = &format!("to keep it, add 'options {module} {name}={actual}'");
                report.note(Id::OptionNotSaved, what, cause, fix);
                continue;
            };
            let what = &format!("modprobe.d sets {name}={wanted}, but {fact}");
            let (cause, fix) = if system::is_built_in(module) {
                let fix = format!("put {module}.NAME=VALUE on the kernel's command line");
                ("modprobe.d does not apply to a built-in module", fix)
            } else {
                let fix = format!("correct modprobe.d; or, to apply it, {}", side.reload());
                ("one of them was changed after the module was loaded", fix)
            };
            report.problem(Id::OptionNotInForce, what, cause, &fix);
        }
    }

    pub fn describe(&self) -> String {
        match self.is_empty() {
            true => "no options".to_owned(),
            false => join(self.values.iter().map(|(n, v)| format!("{n}={v}")), " "),
        }
    }
}
