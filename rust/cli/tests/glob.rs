// SPDX-License-Identifier: GPL-2.0

//! Globs, which must mean what they mean to the kernel.

use tools::glob::Glob;

#[test]
fn a_glob_matches_whole_names() {
    for (glob, name, expected) in [
        ("*:lab", "nqn.x:lab", true),
        ("*:lab", "nqn.x:lab2", false),
        ("lab", "nqn.x:lab", false),
        ("*a*ab", "aaab", true),
        ("?", "", false),
        ("[a-c][!a-c]", "bd", true),
        ("[a-c][!a-c]", "bb", false),
        ("[]a-]", "-", true),
        ("[^a]", "b", false),
        ("a[b", "a[b", true),
        (r"a\*", "ab", false),
        (r"a\*", "a*", true),
        ("caf??", "café", true),
    ] {
        assert_eq!(Glob::new(glob).matches(name), expected, "{glob} {name}");
    }
}

#[test]
fn a_glob_covers_narrower_ones() {
    for (wide, narrow) in [("*", "*a?"), ("*:db*", "*:db[0-9]"), ("a?", "a[bc]")] {
        let (wide, narrow) = (Glob::new(wide), Glob::new(narrow));
        assert!(wide.covers(&narrow) && !narrow.covers(&wide));
    }
}
