// SPDX-License-Identifier: GPL-2.0

//! The files of `/sys/class/nvme/nvmeN/pi/`, which `sysfs-class-nvme-pi` documents.

use crate::{
    controller::Controller,
    path::Path, //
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
use kernel_ext::{
    compat::code,
    sysfs::{
        parse_u32,
        File,
        Files, //
    }, //
};
use pi_engine::status;
use pi_host::{
    Change,
    PathOps as _,
    Probe,
    Record, //
};
use pi_settings::{
    Word,
    MR_RESERVE_RANGE, //
};
use t10pi::Field;
use verbs::mr::MrKind;

/// The most NSIDs in a list, so that it fits the page that sysfs gives.
const MAX_LISTED: usize = 350;
/// The most lines in `formats` or `reach`, so that they fit that page too. Each has at most 49
/// bytes.
const MAX_LINES: usize = 80;

fn show(out: &mut dyn Write, value: impl fmt::Display) -> fmt::Result {
    out.write_fmt(fmt!("{}", value))
}

fn count(out: &mut dyn Write, counter: &Atomic<u64>) -> fmt::Result {
    show(out, counter.load(Relaxed))
}

/// Writes the NSIDs whose records `is_listed` picks, with spaces between them.
fn nsids(
    out: &mut dyn Write,
    ctrl: &Controller,
    is_listed: fn(&Path, Record) -> bool,
) -> fmt::Result {
    let listed = ctrl
        .path
        .records()
        .filter(|(_, record)| is_listed(&ctrl.path, *record));
    listed
        .take(MAX_LISTED)
        .enumerate()
        .try_for_each(|(index, (nsid, _))| {
            write!(out, "{}{nsid}", if index == 0 { "" } else { " " })
        })
}

/// Writes a line, `FIRST-LAST` and then what `show` writes, for each run of consecutive NSIDs for
/// which `describe` gives the same value. An NSID for which it gives `None` is left out.
fn runs<T: Copy + PartialEq>(
    out: &mut dyn Write,
    path: &Path,
    describe: impl Fn(Record) -> Option<T>,
    show: impl Fn(&mut dyn Write, T) -> fmt::Result,
) -> fmt::Result {
    let mut all = path
        .records()
        .filter_map(|(nsid, record)| Some((nsid, describe(record)?)))
        .peekable();
    for line in 0..MAX_LINES {
        let Some((first, what)) = all.next() else {
            break;
        };
        let mut last = first;
        while let Some((next, _)) = all.next_if_eq(&(last.wrapping_add(1), what)) {
            last = next;
        }
        write!(out, "{}{first}-{last} ", if line == 0 { "" } else { "\n" })?;
        show(out, what)?;
    }
    Ok(())
}

/// The format in which this path has each namespace, and who protects its blocks.
fn formats(out: &mut dyn Write, path: &Path) -> fmt::Result {
    let describe = |record: Record| {
        let protection = match record.report.format() {
            Err(_) => "unsupported",
            Ok(format) if !format.has_pi() => "none",
            _ if record.rejects_pract => "rejected",
            _ if path.constraints().has_engine => "host",
            _ => "target",
        };
        Some((record.report.sizes(), protection))
    };
    runs(
        out,
        path,
        describe,
        |out, ((data, metadata), protection)| write!(out, "{data}+{metadata} {protection}"),
    )
}

/// How far beyond the target each namespace is protected, where the target has said.
fn reach(out: &mut dyn Write, path: &Path) -> fmt::Result {
    runs(
        out,
        path,
        |record| record.reach,
        |out, reach| out.write_str(reach.name()),
    )
}

fn is_blocked(path: &Path, record: Record) -> bool {
    path.constraints().blocks_io(record)
}

fn is_suspended(path: &Path) -> u8 {
    path.with_state(|state| state.health_monitor.is_suspended())
        .into()
}

fn store_reserve(ctrl: &Controller, text: &CStr) -> Result {
    let value = Some(parse_u32(text)?).filter(|value| MR_RESERVE_RANGE.contains(value));
    ctrl.tune(&ctrl.mr_reserve, value.ok_or(EINVAL)?);
    Ok(())
}

fn store_idle_ms(ctrl: &Controller, text: &CStr) -> Result {
    ctrl.tune(&ctrl.mr_idle_ms, parse_u32(text)?);
    Ok(())
}

/// The NVMe core lets no program choose the path of a command, so `nvme-rdma-pi scrub` writes `NSID
/// BLOCK COUNT` to this file to have blocks read and checked on this path.
fn check_blocks(ctrl: &Controller, text: &CStr) -> Result {
    let format_of = |nsid| ctrl.path.record(nsid).and_then(Record::format);
    let probe = text
        .to_str()
        .ok()
        .and_then(|text| Probe::checked(text, format_of));
    let probe = probe.ok_or(EINVAL)?;
    if !ctrl.path.constraints().has_engine {
        return Err(code::eopnotsupp());
    }
    match ctrl.path.probe(probe) {
        Some(0) => Ok(()),
        Some(failed) if status::field(failed).is_some() => Err(code::eilseq()),
        Some(failed) if !status::is_of_path(failed) => Err(EIO),
        _ => Err(EAGAIN),
    }
}

#[rustfmt::skip]
pub(crate) static FILES: Files<Controller, 24> = Files::new([
    &File::read_only(c"state", |ctrl, out| show(out, ctrl.state())),
    &File::read_only(c"reason", |ctrl, out| show(out, ctrl.path.policy().decision().1.name())),
    &File::read_only(c"engine", |ctrl, out| show(out, ctrl.path.policy().decision().0.name())),
    &File::read_only(c"mode", |ctrl, out| show(out, ctrl.path.policy().mode().name())),
    &File::read_only(c"plain_mrs", |ctrl, out| show(out, ctrl.total(MrKind::Plain))),
    &File::read_only(c"integrity_mrs", |ctrl, out| show(out, ctrl.total(MrKind::Integrity))),
    &File::writable(
        c"mr_reserve",
        |ctrl, out| show(out, ctrl.mr_reserve.load(Relaxed)),
        store_reserve,
    ),
    &File::writable(
        c"mr_idle_ms",
        |ctrl, out| show(out, ctrl.mr_idle_ms.load(Relaxed)),
        store_idle_ms,
    ),
    &File::read_only(c"waits", |ctrl, out| count(out, &ctrl.status.waits)),
    &File::read_only(c"alloc_failures", |ctrl, out| count(out, &ctrl.status.alloc_failures)),
    &File::read_only(c"starved", |ctrl, out| show(out, u8::from(ctrl.status.is_starved()))),
    &File::read_only(c"software_requests", |ctrl, out| count(out, &ctrl.status.software_requests)),
    &File::read_only(c"changed_in_flight", |ctrl, out| count(out, &ctrl.status.changed_in_flight)),
    &File::read_only(c"stock_tags", |ctrl, out| count(out, &ctrl.status.stock_tags)),
    &File::read_only(c"guard_errors", |ctrl, out| count(out, ctrl.damage.errors(Field::Guard))),
    &File::read_only(c"reftag_errors", |ctrl, out| count(out, ctrl.damage.errors(Field::RefTag))),
    &File::read_only(c"apptag_errors", |ctrl, out| count(out, ctrl.damage.errors(Field::AppTag))),
    &File::read_only(c"last_error", |ctrl, out| ctrl.damage.show_last(out)),
    &File::read_only(c"suspended", |ctrl, out| show(out, is_suspended(&ctrl.path))),
    &File::read_only(c"lost_nsids", |ctrl, out| {
        nsids(out, ctrl, |_, record| record.change == Change::Lost)
    }),
    &File::read_only(c"blocked_nsids", |ctrl, out| nsids(out, ctrl, is_blocked)),
    &File::read_only(c"formats", |ctrl, out| formats(out, &ctrl.path)),
    &File::read_only(c"reach", |ctrl, out| reach(out, &ctrl.path)),
    &File::write_only(c"check_blocks", check_blocks),
]);
