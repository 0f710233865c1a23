// SPDX-License-Identifier: GPL-2.0

//! Gives the tools the kernel series that the build scripts name.

const SCRIPT: &str = "../../scripts/lib.sh";

fn main() {
    let script = std::fs::read_to_string(SCRIPT).expect("cannot read scripts/lib.sh");
    let line = script.lines().find_map(|line| line.strip_prefix("SERIES="));
    let series = line.map(|value| value.trim_matches(|c: char| !c.is_ascii_digit()));
    let series = series.filter(|series| series.split('.').all(|n| n.parse::<u32>().is_ok()));
    let series = series.expect("scripts/lib.sh has no line such as SERIES=1.2");
    println!("cargo::rerun-if-changed={SCRIPT}");
    println!("cargo::rustc-env=KERNEL_SERIES={series}");
}
