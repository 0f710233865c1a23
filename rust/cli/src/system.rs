// SPDX-License-Identifier: GPL-2.0

//! Files of sysfs, and other programs.

use anyhow::{bail, Context, Result};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    str::FromStr,
};

/// The value in a file of sysfs, if the file is there and holds a `T`.
pub fn read<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    String::from_utf8_lossy(&fs::read(path).ok()?)
        .trim()
        .parse()
        .ok()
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
    let mut names: Vec<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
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

/// Runs a command, with no shell, and returns its output. A failure carries its complaint.
pub fn run(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command
        .output()
        .with_context(|| format!("cannot run {name}"))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        bail!("{name} failed ({}): {}", output.status, complaint.trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
