// SPDX-License-Identifier: GPL-2.0

//! The fixes that more than one check gives.

pub const REBUILD_INITRAMFS: &str =
    "run 'update-initramfs -u -k all' or 'dracut --regenerate-all --force'";
pub const ENABLE_PI: &str = "remove pi_enable=0, and reload the modules";
