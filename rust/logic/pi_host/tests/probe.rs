// SPDX-License-Identifier: GPL-2.0

//! What may be written to the file `check_blocks`.

use pi_engine::Command;
use pi_host::Probe;
use t10pi::{Format, PiType, Width};

fn parse(text: &str) -> Option<(u32, u64, u16, u16, usize)> {
    let with_pi = |pi_type| Some(Format::with_tuple(512, pi_type, Width::Guard16));
    let formats = [
        None,
        Some(Format::plain(512)),
        with_pi(PiType::Type1),
        with_pi(PiType::Type3),
    ];
    let probe = Probe::checked(text, |nsid| *formats.get(nsid as usize)?)?;
    Some((
        probe.nsid,
        probe.block,
        probe.last_block,
        probe.control,
        probe.len,
    ))
}

#[test]
fn three_numbers_ask_for_a_read_with_every_check_that_the_format_has() {
    let both = Command::CHECK_GUARD | Command::CHECK_REF_TAG;
    assert_eq!(
        parse("2 8589934592 8\n"),
        Some((2, 1 << 33, 7, both, 8 * 520))
    );
    assert_eq!(
        parse(" 3  0 252"),
        Some((3, 0, 251, Command::CHECK_GUARD, 252 * 520))
    );
}

#[test]
fn anything_else_is_refused() {
    for text in [
        "", "2 0", "2 0 0", "2 0 253", "2 -1 1", "2 0 1 1", "2 0x10 1", "1 0 1", "0 0 1", "9 0 1",
    ] {
        assert_eq!(parse(text), None, "{text:?}");
    }
}
