// SPDX-License-Identifier: GPL-2.0

//! Checks the parser on lists as people type them, and on any bytes at all.

#[path = "../../../testing/seeded.rs"]
mod seeded;

use pi_rules::*;
use proptest::{collection::vec, prelude::*, sample::Index};
use seeded::check;

/// A rule, and one way to type it.
fn typed_rule() -> impl Strategy<Value = (String, Mode, String)> {
    let mode = prop_oneof![
        ("[oO][fF][fF]", Just(Mode::Off)),
        ("auto|AUTO|Auto", Just(Mode::Auto)),
        ("require|REQUIRE|reQuire", Just(Mode::Require)),
        ("strict|STRICT|Strict", Just(Mode::Strict)),
    ];
    let glob = r"(nqn\.20[0-9]{2}-[0-9]{2}\.)?[a-zA-Z0-9.:_*?!\[\]-]{1,30}";
    (glob, mode, vec("[ \t\r\n]{0,2}", 4), "( ?,)?").prop_map(|(glob, (word, mode), gap, extra)| {
        let text = format!(
            "{}{glob}{}={}{word}{}{extra}",
            gap[0], gap[1], gap[2], gap[3]
        );
        (glob, mode, text)
    })
}

fn join(rules: &[(String, Mode, String)]) -> String {
    rules
        .iter()
        .map(|rule| &rule.2[..])
        .collect::<Vec<_>>()
        .join(",")
}

fn problem(text: &str) -> Option<Problem> {
    Rules::parse(text.as_bytes())
        .err()
        .map(|error| error.problem)
}

#[test]
fn every_spelling_gives_the_same_rules() {
    check(vec(typed_rule(), 0..=MAX_RULES), |typed| {
        let text = join(&typed);
        let rules = Rules::parse(text.as_bytes()).unwrap();
        let expected = typed.iter().map(|(glob, mode, _)| Rule {
            glob: glob.as_bytes(),
            mode: *mode,
        });
        assert!(rules.iter().eq(expected));

        let plain: Vec<_> = typed
            .iter()
            .map(|(glob, mode, _)| format!("{glob}={mode:?}"))
            .collect();
        let canonical = String::from_utf8(rules.canonical().collect()).unwrap();
        assert!(canonical.eq_ignore_ascii_case(&plain.join(",")));
    });
}

#[test]
fn the_first_match_wins() {
    check((vec(typed_rule(), 0..20), 1..5usize), |(typed, divisor)| {
        let matches = |glob: &[u8]| glob.len() % divisor == 0;
        let expected = typed
            .iter()
            .find(|rule| matches(rule.0.as_bytes()))
            .map(|rule| rule.1);
        assert_eq!(
            Rules::parse(join(&typed).as_bytes()).unwrap().find(matches),
            expected
        );
    });
}

#[test]
fn one_bad_rule_refuses_the_list_and_is_named() {
    let bad = prop::sample::select(vec![
        ("nqn.x", Problem::NoMode),
        ("off", Problem::NoMode),
        ("=off", Problem::NoGlob),
        ("nqn.x=", Problem::UnknownMode),
        ("nqn.x=required", Problem::UnknownMode),
        ("nqn.x=o ff", Problem::UnknownMode),
        ("a=off b=auto", Problem::OddCharacter),
        ("a=off;b=auto", Problem::OddCharacter),
        ("a=off\nb=auto", Problem::OddCharacter),
        ("a==off", Problem::OddCharacter),
        ("\"nqn.*\"=off", Problem::OddCharacter),
        ("\u{feff}nqn.*=off", Problem::OddCharacter),
    ]);
    check(
        (vec(typed_rule(), 0..10), bad, any::<Index>()),
        |(mut typed, (rule, problem), place)| {
            typed.insert(
                place.index(typed.len() + 1),
                (String::new(), Mode::Off, rule.into()),
            );
            let text = join(&typed);
            let error = Rules::parse(text.as_bytes()).unwrap_err();
            assert_eq!(
                error,
                Error {
                    rule: rule.as_bytes(),
                    problem
                }
            );
            assert!(error
                .to_string()
                .contains(&rule.as_bytes().escape_ascii().to_string()));
        },
    );
}

#[test]
fn any_bytes_are_refused_or_survive_being_shown() {
    let text = prop_oneof![
        vec(any::<u8>(), 0..40),
        "([a*]|=off|=Auto|[ ,,=\n]){0,8}".prop_map(String::into_bytes),
    ];
    check(text, |text| match Rules::parse(&text) {
        Ok(rules) => {
            let shown: Vec<u8> = rules.canonical().collect();
            assert!(shown.len() <= text.len());
            assert!(Rules::parse(&shown).unwrap().iter().eq(rules.iter()));
        }
        Err(error) => assert!(error
            .to_string()
            .bytes()
            .all(|byte| (b' '..=b'~').contains(&byte))),
    });
}

#[test]
fn the_limits_are_exact() {
    let glob = |len| format!("{}=off", "n".repeat(len));
    assert_eq!(problem(&glob(MAX_GLOB)), None);
    assert_eq!(problem(&glob(MAX_GLOB + 1)), Some(Problem::GlobTooLong));
    assert_eq!(problem(&"a=off,".repeat(MAX_RULES)), None);
    assert_eq!(
        problem(&"a=off,".repeat(MAX_RULES + 1)),
        Some(Problem::TooManyRules)
    );
    assert_eq!(problem(&format!("{:MAX_TEXT$}\n", "a=off")), None);
    assert_eq!(
        problem(&format!("{:MAX_TEXT$} ", "a=off")),
        Some(Problem::TextTooLong)
    );
}
