// SPDX-License-Identifier: GPL-2.0

//! Lines and kernel arguments that keep our modules from loading, or send options elsewhere.

use super::modprobe::{self, Line, ModuleOption};
use super::{options::CORRECT, values, Id, Module, Report};
use crate::side::{Side, HOST, TARGET};
use tools::system;

/// The first side whose module has the parameter that `word` sets.
fn owner(word: &ModuleOption) -> Option<&'static Side> {
    let mut sides = [&HOST, &TARGET].into_iter();
    sides.find(|side| values::find(side, &word.name).is_some())
}

/// Checks an `options` line for a module that is none of ours.
fn check_other_module(report: &mut Report, line: &Line, release: &str) {
    for word in modprobe::words(&line.rest).filter(|word| owner(word).is_some()) {
        let module = Module::find(&line.module, release).ok().flatten();
        let cause = match module {
            None => "there is no such module; the name must be exact, with no '.ko' or wildcard",
            Some(module) if module.field("name") != line.module => {
                "that is an alias, and its options count only when the module is loaded by it"
            }
            // For example, ib_iser has a pi_enable of its own.
            Some(module) if module.has_parameter(&word.name) => continue,
            Some(_) => "that module has no such parameter",
        };
        let what = &format!("the option '{}' of {} is ignored", word.text, line.module);
        let fix = &format!("{CORRECT}: ours are nvme_rdma_pi (host) and nvmet_rdma_pi (target)");
        report.problem(Id::WrongModule, what, cause, fix);
    }
}

/// Checks a line that is about one of our modules, and is not an `options` line.
fn check_command(report: &mut Report, line: &Line) {
    let (module, rest, text) = (&line.module, &line.rest, &line.text);
    let cause = &format!("modprobe.d or the kernel's command line has '{text}'");
    let does_nothing = rest.split_whitespace().next().is_none_or(|program| {
        let name = program.rsplit('/').next().unwrap_or(program);
        let could_load = rest.contains("modprobe") || rest.contains("insmod");
        ["true", "false", ":", "exit", "echo"].contains(&name) && !could_load
    });
    if line.command == "alias" || line.command == "install" && does_nothing {
        let what = &format!("modprobe will not load {module}");
        report.problem(Id::ModuleBlocked, what, cause, "remove that line");
    } else if line.command == "install" {
        let what = &format!("a command loads {module} for modprobe, and may change its options");
        let fix = "use 'softdep' and 'options' lines instead";
        report.note(Id::InstallCommand, what, cause, fix);
    } else if line.command == "blacklist" {
        let what = &format!("udev and modules-load.d will not load {module}");
        let fix = "remove that line if the module is to load at boot";
        report.note(Id::ModuleBlocked, what, cause, fix);
    }
}

/// Reports our parameters that are on the kernel's command line without a module's name, and our
/// modules that are in `module_blacklist`.
fn check_kernel_arguments(report: &mut Report) {
    let arguments = system::read::<String>("/proc/cmdline").unwrap_or_default();
    for word @ ModuleOption { text, .. } in modprobe::words(&arguments) {
        if let Some(side) = owner(&word) {
            let what = &format!("'{text}' on the kernel's command line is ignored");
            let fix = &format!("write it as {}.{text}", side.module);
            report.problem(Id::WrongModule, what, "it names no module", fix);
        }
        let banned = word.value.filter(|_| word.name == "module_blacklist");
        let banned = banned.into_iter().flat_map(|list| list.split(','));
        for module in banned.filter(|module| Side::of(module).is_some()) {
            let what = &format!("the kernel will not load {module}");
            let cause = &format!("its command line has '{text}'");
            let fix = "take the module off that list, and reboot";
            report.problem(Id::ModuleBlocked, what, cause, fix);
        }
    }
}

pub fn check(report: &mut Report, lines: &[Line], release: &str) {
    for line in lines {
        match (line.command == "options", Side::of(&line.module)) {
            (true, None) => check_other_module(report, line, release),
            (false, Some(_)) => check_command(report, line),
            _ => {}
        }
    }
    check_kernel_arguments(report);
}
