// SPDX-License-Identifier: GPL-2.0

//! The properties that must hold for any input. `make fuzz` has cargo-fuzz look for an input that
//! breaks one, and `make test` tries some random inputs.
//!
//! This file checks the parsers of `pi_rules` and of the saved list of Soft-RoCE links, and
//! `engine.rs` checks `t10pi::Stream`. Each file in `../targets` hands the fuzzer's bytes to one
//! check.

#[path = "../../../logic/t10pi/tests/properties/buffers.rs"]
mod buffers;
mod engine;

pub use engine::engine;
use pi_rules::Rules;
use tools::saved::{Entry, List};

/// Checks that a list of rules is refused with a message, or means the same as its canonical form.
pub fn rules(text: &[u8]) {
    match Rules::parse(text) {
        Err(error) => assert!(error.to_string().is_ascii()),
        Ok(rules) => {
            let canonical: Vec<u8> = rules.canonical().collect();
            assert!(canonical.len() <= text.len().min(pi_rules::MAX_TEXT));
            assert!(Rules::parse(&canonical).unwrap().iter().eq(rules.iter()));
        }
    }
}

/// Checks that a saved list is written back as it was, and that a change to one entry leaves the
/// other entries alone.
pub fn saved(bytes: &[u8]) {
    let Ok(mut list) = List::parse(bytes) else {
        return assert!(bytes.contains(&0));
    };
    assert_eq!(list.to_bytes(), bytes);
    let reread = |list: &List| List::parse(&list.to_bytes()).unwrap().entries();

    let mut expected = list.entries();
    let entry = Entry {
        name: "a".to_owned(),
        no_pi: bytes.len() % 2 == 0,
    };
    list.add(&entry).unwrap();
    match expected.iter_mut().find(|old| old.name == entry.name) {
        Some(old) => old.no_pi |= entry.no_pi,
        None => expected.push(entry),
    }
    assert_eq!(reread(&list), expected);

    let first = expected.remove(0);
    list.remove(|name| name == first.name);
    assert_eq!(reread(&list), expected);
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_parsers_hold(text in "([ab*=, #\t\r\n\u{feff}\u{a0}]|off|no-pi){0,30}") {
        rules(text.as_bytes());
        saved(text.as_bytes());
    }

    #[test]
    fn the_engine_holds(bytes in proptest::collection::vec(0u8.., 100)) {
        engine(&bytes);
    }
}
