// SPDX-License-Identifier: GPL-2.0

//! What the crate takes from the kernel. `in_user.rs` has the same names for user space.

pub(crate) use kernel_ext::{
    crc::raw::{
        ip_sum,
        nvme64 as crc64,
        t10dif as crc16, //
    },
    runs::{
        copy,
        load,
        store,
        Runs, //
    },
    simd::{
        with_vectors,
        Feature, //
    }, //
};

/// Whether [`crate::Variant::best`] may choose the variant of that name. The kernel allows them
/// all.
#[inline(always)]
pub(crate) fn allows(_name: &str) -> bool {
    true
}
