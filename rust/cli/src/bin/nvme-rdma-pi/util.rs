// SPDX-License-Identifier: GPL-2.0

//! Grouping and waiting, which the standard library lacks.

use std::time::{Duration, Instant};
use std::{collections::BTreeMap, thread};

/// Sorts items into groups with equal keys. Each group keeps their order.
pub fn group_by<K: Ord, T>(all: impl Iterator<Item = T>, key: fn(&T) -> K) -> BTreeMap<K, Vec<T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    all.for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups
}

/// Whether `condition` comes true within `limit`. It is tried again after each `pause`.
pub fn eventually(limit: Duration, pause: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > limit {
            return false;
        }
        thread::sleep(pause);
    }
    true
}
