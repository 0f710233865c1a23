// SPDX-License-Identifier: GPL-2.0

//! Lines and kernel arguments that keep our modules from loading, or send options elsewhere.

use super::{
    modprobe::{self, Line, Word},
    options::CORRECT,
    values, Id, Module, Report,
};
use crate::side::{Side, HOST, TARGET};
use tools::system;

/// The first side whose module has that parameter.
fn owner(word: &Word) -> Option<&'static Side> {
    [&HOST, &TARGET]
        .into_iter()
        .find(|side| values::find(side, &word.name).is_some())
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
        report.problem(
            Id::WrongModule,
            &format!("the option '{}' of {} is ignored", word.text, line.module),
            cause,
            &format!(
                "{CORRECT}: the host's module is nvme_rdma_pi, and the target's nvmet_rdma_pi"
            ),
        );
    }
}

/// Checks a line that is about one of our modules, and is not an `options` line.
fn check_command(report: &mut Report, line: &Line) {
    let (module, rest) = (&line.module, &line.rest);
    let cause = &format!(
        "modprobe.d or the kernel's command line has '{}'",
        line.text()
    );
    let blocked = &format!("modprobe will not load {module}");
    let does_nothing = rest.split_whitespace().next().is_none_or(|program| {
        let name = program.rsplit('/').next().unwrap_or(program);
        let could_load = rest.contains("modprobe") || rest.contains("insmod");
        ["true", "false", ":", "exit", "echo"].contains(&name) && !could_load
    });
    match line.command.as_str() {
        "alias" => report.problem(Id::ModuleBlocked, blocked, cause, "remove that line"),
        "install" if does_nothing => {
            report.problem(Id::ModuleBlocked, blocked, cause, "remove that line")
        }
        "install" => report.note(
            Id::InstallCommand,
            &format!("a command loads {module} in place of modprobe, and may change its options"),
            cause,
            "use 'softdep' and 'options' lines instead",
        ),
        "blacklist" => report.note(
            Id::ModuleBlocked,
            &format!("udev and modules-load.d will not load {module}"),
            cause,
            "remove that line if the module is to load at boot",
        ),
        _ => {}
    }
}

fn check_kernel_arguments(report: &mut Report) {
    let arguments = system::read::<String>("/proc/cmdline").unwrap_or_default();
    for word in modprobe::words(&arguments) {
        if let Some(side) = owner(&word) {
            report.problem(
                Id::WrongModule,
                &format!("'{}' on the kernel's command line is ignored", word.text),
                "it names no module",
                &format!("write it as {}.{}", side.module, word.text),
            );
        }
        let banned = word.value.filter(|_| word.name == "module_blacklist");
        let banned = banned.into_iter().flat_map(|list| list.split(','));
        for module in banned.filter(|module| Side::of(module).is_some()) {
            report.problem(
                Id::ModuleBlocked,
                &format!("the kernel will not load {module}"),
                &format!("its command line has '{}'", word.text),
                "take the module off that list, and reboot",
            );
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
