// SPDX-License-Identifier: GPL-2.0

//! A buffer that a drive is to fill shares no page with another process.

use std::{fs::File, os::unix::fs::FileExt};

/// The bit of an entry in `/proc/self/pagemap` which says that the page is mapped only here.
const EXCLUSIVE: u64 = 1 << 56;

fn private_pages(buffer: &[u8]) -> (usize, usize) {
    let size = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE);
    let (size, map) = (
        size.unwrap().unwrap() as usize,
        File::open("/proc/self/pagemap").unwrap(),
    );
    let is_private = |page: &&[u8]| {
        // A read of untouched memory maps the shared page of zeros, as pinning it does.
        std::hint::black_box(std::hint::black_box(page)[0]);
        let mut entry = [0; 8];
        map.read_exact_at(&mut entry, (page.as_ptr() as usize / size * 8) as u64)
            .unwrap();
        u64::from_ne_bytes(entry) & EXCLUSIVE != 0
    };
    (
        buffer.chunks(size).filter(is_private).count(),
        buffer.len().div_ceil(size),
    )
}

#[test]
fn no_page_of_a_reads_metadata_is_the_shared_page_of_zeros() {
    let mut buffer = vec![0; 64 << 20];
    let (private, all) = private_pages(&buffer);
    assert!(private < all, "new memory should start out shared");
    tools::ffi::make_private(&mut buffer);
    assert_eq!(private_pages(&buffer), (all, all));
}
