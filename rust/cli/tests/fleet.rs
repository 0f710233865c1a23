// SPDX-License-Identifier: GPL-2.0

//! `doctor --summarize`, as a program, on reports as people save them.

use serde_json::{json, Value};
use std::{fs, process::Command};

fn report(problems: &[Value]) -> String {
    json!({"problems": problems, "notes": [], "not_checked": [], "accepted": []}).to_string()
}

fn finding(id: &str, cause: &str) -> Value {
    json!({"id": id, "summary": "summary", "cause": cause, "fix": "fix"})
}

fn damage(block: u32, origin: &str, address: &str, subsystem: &str) -> String {
    let mut finding = finding("pi-errors", &format!("block {block}"));
    finding["damage"] = json!({"where": origin, "target_address": address, "subsystem": subsystem});
    report(&[finding])
}

/// Returns the exit status and the output.
fn summarize(files: &[(impl AsRef<str>, String)], options: &[&str]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name.as_ref()), text).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_nvme-rdma-pi"));
    command.current_dir(&folder).args(["doctor", "--summarize"]);
    let output = command
        .args(files.iter().map(|file| file.0.as_ref()))
        .args(options)
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

fn summary(files: &[(impl AsRef<str>, String)]) -> Value {
    serde_json::from_str(&summarize(files, &["--json"]).1).unwrap()
}

#[test]
fn a_thousand_machines_are_grouped_by_cause_with_the_largest_group_first() {
    let machine = |number: u32| match number % 10 {
        0 => report(&[finding("unprotected", "a rule")]),
        1..=3 => report(&[finding("unprotected", "the switch")]),
        _ => report(&[]),
    };
    let summary =
        summary(&Vec::from_iter((0..1000).map(|number| {
            (format!("host{number:03}.json"), machine(number))
        })));
    let groups = summary["problems"].as_array().unwrap().iter();
    let groups = groups.map(|group| {
        json!([
            group["cause"],
            group["machines"].as_array().unwrap().len(),
            group["machines"][0]
        ])
    });
    assert_eq!(
        Value::from_iter(groups),
        json!([["the switch", 300, "host001"], ["a rule", 100, "host000"]])
    );
    assert_eq!(summary["machines"], 1000);
}

#[test]
fn damage_that_several_hosts_see_points_at_their_target() {
    let summary = summary(&[
        ("a", damage(1, "medium", "10.0.0.1", "ledger")),
        ("b", damage(2, "path", "10.0.0.1", "mail")),
        ("alone", damage(3, "medium", "10.0.0.2", "logs")),
        ("own-fault", damage(4, "host", "10.0.0.2", "logs")),
        ("c", damage(5, "medium", "10.0.1.3", "shared")),
        ("d", damage(6, "medium", "10.0.2.3", "shared")),
    ]);
    assert_eq!(
        summary["suspects"],
        json!([{"target": "10.0.0.1", "machines": ["a", "b"]}, {"target": "shared", "machines": ["c", "d"]}])
    );
    assert_eq!(
        summary["problems"][0]["machines"],
        json!(["a", "alone", "c", "d"])
    );
}

#[test]
fn a_bad_file_is_named_and_the_rest_are_read() {
    let good = report(&[]);
    let files = [
        ("empty", " \n".into()),
        ("cut", good[..20].into()),
        ("status", r#"{"driver": "ours"}"#.into()),
        ("ssh", "ssh: no route to host\n".into()),
        ("huge", " ".repeat(17 << 20)),
        ("windows", format!("\u{feff}{good}\r\n")),
    ];
    let (status, text) = summarize(&files, &["absent", "."]);
    for line in [
        "empty: it is empty",
        "cut: it is cut short",
        "status: it is not the output",
        "ssh: it is not the output",
        "huge: it is larger",
        "absent: No such file",
        ".: Is a directory",
    ] {
        assert!(text.contains(&format!("not read: {line}")), "{text}");
    }
    assert!(text.contains("Machines: 1,"), "{text}");
    assert_eq!((status, summarize(&files[5..], &[]).0), (1, 0));
}

#[test]
fn the_text_of_a_report_cannot_start_a_line_or_steer_the_terminal() {
    let (status, text) = summarize(
        &[(
            "a\nb",
            report(&[finding("from-a-later-release", "x\nproblem: y\x1b[2J")]),
        )],
        &[],
    );
    assert_eq!(status, 1);
    assert_eq!(
        text.lines()
            .filter(|line| line.starts_with("problem"))
            .count(),
        1
    );
    assert!(!text.contains('\x1b') && !text.contains("\nb"), "{text}");
}
