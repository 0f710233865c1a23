// SPDX-License-Identifier: GPL-2.0

//! The files of `/sys/devices/faux/nvmet_rdma_pi/pi/`. `sysfs-devices-nvmet-rdma-pi` has each.

use crate::queue::{
    Target,
    TARGET, //
};
use kernel::{
    fmt::{
        self,
        Write, //
    },
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed, //
    }, //
};
use kernel_ext::sysfs::{
    File,
    Files,
    Group,
    Subject, //
};

impl Subject for Target {
    fn find(_driver_data: usize, access: &mut dyn FnMut(&Self) -> Result) -> Result {
        access(&*TARGET.get()?)
    }
}

fn count(out: &mut dyn Write, counter: &Atomic<u64>) -> fmt::Result {
    write!(out, "{}", counter.load(Relaxed))
}

#[rustfmt::skip]
static FILES: Files<Target, 6> = Files::new([
    &File::read_only(c"guard_errors", |it, out| count(out, &it.counters.guard_errors)),
    &File::read_only(c"reftag_errors", |it, out| count(out, &it.counters.reftag_errors)),
    &File::read_only(c"apptag_errors", |it, out| count(out, &it.counters.apptag_errors)),
    &File::read_only(c"last_error", |it, out| it.counters.show_last(out)),
    &File::read_only(c"exceptions", |it, out| it.hosts.show_exceptions(out)),
    &File::read_only(c"limited", |it, out| write!(out, "{}", it.hosts.limited())),
]);

pub(crate) static GROUP: Group = Group::new(c"pi", &FILES);
