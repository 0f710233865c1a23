// SPDX-License-Identifier: GPL-2.0

//! The modules' options, as `modprobe` would pass them and as they are in force.

use super::{Report, RELOAD};
use crate::host::{Driver, DEFAULT_RESERVE};
use anyhow::{bail, Context, Result};
use pi_rules::Rules;
use std::{
    collections::BTreeMap,
    fmt::Display,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::Stdio,
};
use tools::system::{self, program};

const DEFAULTS: [(&str, &dyn Display); 5] = [
    ("pi_enable", &"Y"),
    ("pi_rules", &""),
    ("mr_pools", &"on_demand"),
    ("mr_reserve", &DEFAULT_RESERVE),
    ("mr_idle_ms", &0),
];

/// The value of each parameter that is set, as sysfs would show it.
#[derive(Default, PartialEq, Eq)]
pub struct Options(BTreeMap<String, String>);

/// The configuration that `modprobe` reads from `dirs`, or from its own places. It includes the
/// kernel's command line.
fn configuration(dirs: &[PathBuf]) -> Result<Vec<String>> {
    let mut command = program("modprobe");
    for dir in dirs {
        command.arg("--config").arg(dir);
    }
    command.arg("--showconfig").stdout(Stdio::piped());
    let mut child = command.spawn().context("cannot run modprobe")?;
    let output = BufReader::new(child.stdout.take().context("modprobe has no output")?);
    // Tens of thousands of aliases follow.
    let lines = output
        .split(b'\n')
        .map_while(Result::ok)
        .map(|line| String::from_utf8_lossy(&line).into_owned())
        .take_while(|line| !line.starts_with("# End of configuration files"))
        .collect();
    child.wait()?;
    Ok(lines)
}

/// Splits at white space outside double quotes, and drops the quotes, as the kernel does.
fn words(text: &str) -> Vec<String> {
    let mut quoted = false;
    let words = text.split(|c: char| {
        quoted ^= c == '"';
        c.is_whitespace() && !quoted
    });
    let words = words.filter(|word| !word.is_empty());
    words.map(|word| word.replace('"', "")).collect()
}

/// A number as the kernel reads it, in any of C's three bases.
fn number(text: &str) -> Option<u32> {
    let text = text.strip_prefix('+').unwrap_or(text).to_ascii_lowercase();
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None if text.starts_with('0') => u32::from_str_radix(&text, 8).ok(),
        None => text.parse().ok(),
    }
}

/// How sysfs would show the value, or why the module would refuse it.
fn canonical(name: &str, value: Option<&str>) -> Result<String> {
    let lower = value.unwrap_or("y").to_ascii_lowercase();
    Ok(match (name, value) {
        ("pi_enable", _) => match lower.as_bytes() {
            [b'y' | b't' | b'e' | b'1', ..] | [b'o', b'n', ..] => "Y".to_owned(),
            [b'n' | b'f' | b'd' | b'0', ..] | [b'o', b'f', ..] => "N".to_owned(),
            _ => bail!("it must be Y or N"),
        },
        ("pi_rules", Some(value)) => match Rules::parse(value.as_bytes()) {
            Ok(rules) => rules.canonical().map(char::from).collect(),
            Err(error) => bail!("{error}"),
        },
        ("mr_pools", _) if ["eager", "on_demand"].contains(&lower.trim()) => lower.trim().into(),
        ("mr_pools", _) => bail!("it must be on_demand or eager"),
        (_, Some(value)) => match number(value) {
            Some(0) if name == "mr_reserve" => bail!("it must be 1 or more"),
            Some(number) => number.to_string(),
            None => bail!("it must be a number"),
        },
        (_, None) => bail!("it needs a value"),
    })
}

impl Options {
    /// The options that the modules would get if they were loaded now. Reports the bad ones.
    pub fn configured(report: &mut Report) -> Result<Self> {
        Ok(Self::parse(&configuration(&[])?, report))
    }

    /// The options that these `modprobe.d` folders give.
    pub fn in_dirs(dirs: &[PathBuf]) -> Result<Self> {
        Ok(Self::parse(&configuration(dirs)?, &mut Report::default()))
    }

    fn parse(lines: &[String], report: &mut Report) -> Self {
        let (mut own, mut driver) = (Self::default(), Self::default());
        for line in lines {
            let words = words(line);
            let [command, module, rest @ ..] = words.as_slice() else {
                continue;
            };
            let options = match module.as_str() {
                "nvme_rdma_pi" => &mut own,
                "nvme_rdma" => &mut driver,
                _ => continue,
            };
            match command.as_str() {
                "options" => rest
                    .iter()
                    .for_each(|word| options.set(module, word, report)),
                "install"
                    if ["/true", "/false"]
                        .iter()
                        .any(|end| line.trim().ends_with(end)) =>
                {
                    report.problem(
                        &format!("modprobe will not load {module}"),
                        &format!("modprobe.d has '{}'", line.trim()),
                        "remove that line",
                    )
                }
                _ => {}
            }
        }
        // N on either module wins.
        if let Some(value) = driver.0.remove("pi_enable") {
            let both = own
                .0
                .entry("pi_enable".into())
                .or_insert_with(|| "Y".into());
            *both = value.min(both.clone());
        }
        own
    }

    fn set(&mut self, module: &str, word: &str, report: &mut Report) {
        let (name, value) = word
            .split_once('=')
            .map_or((word, None), |(n, v)| (n, Some(v)));
        let name = name.replace('-', "_");
        let option = format!("the option '{word}' of {module}");
        let correct = "correct it in /etc/modprobe.d or on the kernel's command line";
        let is_known = DEFAULTS.iter().any(|(known, _)| *known == name);
        let ignored = match (module, name.as_str()) {
            (_, "dyndbg" | "async_probe") | ("nvme_rdma", "register_always") => return,
            (_, "pi_enable") => None,
            ("nvme_rdma_pi", _) if is_known => None,
            _ if is_known => Some("it belongs to nvme_rdma_pi"),
            _ => Some("there is no such parameter; a value with spaces needs double quotes"),
        };
        if let Some(cause) = ignored {
            return report.problem(&format!("{option} is ignored"), cause, correct);
        }
        match canonical(&name, value) {
            Ok(value) => drop(self.0.insert(name, value)),
            Err(why) => report.problem(
                &format!("{option} keeps the module from loading"),
                &why.to_string(),
                correct,
            ),
        }
    }

    pub fn compare_with_loaded(&self, report: &mut Report, driver: Driver) {
        for (name, default) in DEFAULTS {
            // The driver's share of the switch is not known until it is loaded.
            if name == "pi_enable" && driver != Driver::Ours {
                continue;
            }
            let Some(actual) = system::read::<String>(system::parameter("nvme_rdma_pi", name))
            else {
                continue;
            };
            match self.0.get(name) {
                Some(wanted) if *wanted != actual => report.problem(
                    &format!("modprobe.d sets {name}={wanted}, but {name}={actual} is in force"),
                    "one of them was changed after the module was loaded",
                    &format!("correct modprobe.d; or, to apply it, {RELOAD}"),
                ),
                None if actual != default.to_string() => report.note(&format!(
                    "{name}={actual} is in force but is not in modprobe.d, so a reboot ends it"
                )),
                _ => {}
            }
        }
    }

    pub fn describe(&self) -> String {
        let words: Vec<String> = self.0.iter().map(|(n, v)| format!("{n}={v}")).collect();
        match words.is_empty() {
            true => "no options".to_owned(),
            false => words.join(" "),
        }
    }
}
