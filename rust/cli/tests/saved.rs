// SPDX-License-Identifier: GPL-2.0

//! The saved list of `rxe_cfg`, as people leave it.

use tools::saved::{Entry, List};

fn entry(name: &str, no_pi: bool) -> Entry {
    let name = name.to_owned();
    Entry { name, no_pi }
}

const UNTIDY: &[u8] = b"\xef\xbb\xbfenp3s0f1.100\r\n\r\n  # caf\xe9\r\n\tbond-a 9000 # no-pi\r\n\
    enp3s0f1.100 old NO-PI\r\neth0#uplink\r\neth1";

#[test]
fn an_untidy_file_opens() {
    let expected = [
        ("enp3s0f1.100", true),
        ("bond-a", false),
        ("eth0", false),
        ("eth1", false),
    ];
    let list = List::parse(UNTIDY).unwrap();
    assert_eq!(
        list.entries(),
        expected.map(|(name, no_pi)| entry(name, no_pi))
    );
}

#[test]
fn a_change_touches_only_its_own_lines() {
    let mut list = List::parse(UNTIDY).unwrap();
    list.add(&entry("bond-a", true)).unwrap();
    list.add(&entry("eth2", false)).unwrap();
    list.remove(|name| name == "eth0" || name == "enp3s0f1.100");
    assert_eq!(
        list.to_bytes(),
        b"\xef\xbb\xbf\r\n  # caf\xe9\r\n\tbond-a 9000 no-pi # no-pi\r\n#uplink\r\neth1\r\neth2\r\n"
    );
}

#[test]
fn what_would_be_misread_is_refused() {
    assert!(List::parse(b"\xff\xfee\0t\0h\0").is_err());
    for name in ["a#b", "a b", "a\nb", ""] {
        assert!(List::parse(b"").unwrap().add(&entry(name, false)).is_err());
    }
}
