// SPDX-License-Identifier: GPL-2.0

//! The files of `/sys/devices/faux/nvmet_rdma_pi/pi/`, and those in debugfs.
//! `Documentation/ABI/testing/sysfs-devices-nvmet-rdma-pi` describes the sysfs files, and
//! `Documentation/target.rst` those in debugfs.

use crate::{
    counters::Counters,
    queue::{
        Target,
        TARGET, //
    }, //
};
use kernel::{
    fmt::{
        self,
        Write, //
    },
    prelude::*,
    sync::{
        atomic::Relaxed,
        Arc, //
    }, //
};
use kernel_ext::debugfs::{
    show_count,
    Folder, //
};
use kernel_ext::sysfs::{
    File,
    Files,
    Group,
    Subject, //
};
use t10pi::Field;

impl Subject for Target {
    fn find(_driver_data: usize, access: &mut dyn FnMut(&Self) -> Result) -> Result {
        access(&*TARGET.get()?)
    }
}

fn show_errors(target: &Target, field: Field, out: &mut dyn Write) -> fmt::Result {
    let errors = target.counters.damage.errors(field);
    write!(out, "{}", errors.load(Relaxed))
}

#[rustfmt::skip]
static FILES: Files<Target, 6> = Files::new([
    &File::read_only(c"guard_errors", |target, out| show_errors(target, Field::Guard, out)),
    &File::read_only(c"reftag_errors", |target, out| show_errors(target, Field::RefTag, out)),
    &File::read_only(c"apptag_errors", |target, out| show_errors(target, Field::AppTag, out)),
    &File::read_only(c"last_error", |target, out| target.counters.damage.show_last(out)),
    &File::read_only(c"exceptions", |target, out| target.hosts.show_exceptions(out)),
    &File::read_only(c"limited", |target, out| write!(out, "{}", target.hosts.limited())),
]);

pub(crate) static GROUP: Group = Group::new(c"pi", &FILES);

/// Makes the folder `nvmet_rdma_pi` in debugfs.
pub(crate) fn add_to_debugfs(counters: Arc<Counters>) -> Result<Folder<Counters>> {
    Folder::new(
        c"nvmet_rdma_pi",
        None,
        counters,
        &[
            (c"software_requests", |counters, out| {
                show_count(out, &counters.software_requests)
            }),
            (c"waits", |counters, out| show_count(out, &counters.waits)),
            (c"alloc_failures", |counters, out| {
                show_count(out, &counters.alloc_failures)
            }),
            (c"hosts", |_, out| {
                TARGET
                    .get()
                    .map_or(Ok(()), |target| target.hosts.show_controllers(out))
            }),
        ],
    )
}
