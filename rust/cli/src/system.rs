// SPDX-License-Identifier: GPL-2.0

//! Files of sysfs, other programs, and signals.

use anyhow::{bail, ensure, Context, Result};
use nix::sys::signal::{SigSet, Signal};
use std::path::{Path, PathBuf};
use std::{env, fs, process::Command, str::FromStr, thread};

/// The value in a file of sysfs, if the file is there and holds a `T`.
pub fn read<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    let bytes = fs::read(path).ok()?;
    String::from_utf8_lossy(&bytes).trim().parse().ok()
}

/// The name of what a symbolic link points to.
pub fn link_name(link: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_link(link).ok()?.file_name()?.to_str()?.to_owned())
}

/// The value of `key` in a line of `key=value` words, if it is there and is a `T`.
pub fn field<T: FromStr>(line: &str, key: &str) -> Option<T> {
    let mut words = line.split_whitespace();
    words.find_map(|word| word.strip_prefix(key)?.strip_prefix('=')?.parse().ok())
}

/// A key by which `nvme2` sorts before `nvme10`, and Linux 7.3.9 before 7.3.10.
pub fn natural_order(name: &str) -> (Vec<u64>, String) {
    let words = name.split(|c: char| !c.is_ascii_digit());
    let numbers = words.filter_map(|word| word.parse().ok());
    (numbers.collect(), name.to_owned())
}

/// The names in a folder, in natural order. A missing folder has none.
pub fn list(dir: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut names = Vec::from_iter(entries.flat_map(|entry| entry.file_name().into_string()));
    names.sort_by_cached_key(|name| natural_order(name));
    names
}

/// A loaded module's folder in sysfs.
pub fn module_dir(module: &str) -> PathBuf {
    Path::new("/sys/module").join(module)
}

/// Whether a module that has a folder in sysfs is part of the kernel's image.
pub fn is_built_in(module: &str) -> bool {
    module_dir(module).exists() && !module_dir(module).join("initstate").exists()
}

/// The file of a loaded module's parameter.
pub fn parameter(module: &str, name: &str) -> PathBuf {
    module_dir(module).join("parameters").join(name)
}

/// A command that also looks in the `sbin` folders, which an ordinary user's `PATH` may lack.
pub fn program(name: &str) -> Command {
    let mut path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    path.push(":/usr/sbin:/sbin");
    let mut command = Command::new(name);
    command.env("PATH", path);
    command
}

/// Runs a command, with no shell, and returns its standard output. If the command fails, the error
/// carries its standard error.
pub fn run(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.output().context(format!("cannot run {name}"))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        bail!("{name} failed ({}): {}", output.status, complaint.trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Fails unless root is running this program.
pub fn need_root() -> Result<()> {
    ensure!(nix::unistd::geteuid().is_root(), "that needs root");
    Ok(())
}

/// Runs `action`, on a thread of its own, in place of the first SIGINT, SIGTERM or SIGHUP. Call
/// `on_signal` before any other thread starts: an earlier thread would not have the signals
/// blocked, and would receive them.
pub fn on_signal(action: fn(Signal)) -> Result<()> {
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]);
    signals.thread_block()?;
    thread::spawn(move || signals.wait().map(action));
    Ok(())
}
