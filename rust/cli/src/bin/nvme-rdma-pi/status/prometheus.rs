// SPDX-License-Identifier: GPL-2.0

//! `status --prometheus`, in the text format that the node exporter's textfile collector reads.

use crate::host::{Controller, Host, Pi};
use crate::{damage::Errors, device, log, side::Driver, target::Target};
use std::{collections::HashMap, path::Path};
use tools::output::word;
use tools::scrub_record::{self, Record};

/// The name and the help of each metric, in the order in which they are printed.
const FAMILIES: &str = "\
driver_loaded           Whether the nvme-rdma that is loaded is ours.
controller_info         A controller, with its RDMA device and its states.
io_queues               The I/O queues of a controller.
mrs                     The memory regions that the I/O queues hold.
errors_total            Commands that failed a PI check.
namespace_info          A path to a namespace, and where its protection ends.
pi_engine_info          The value of pi_engine that a new controller gets.
engine_info             What protects a controller's I/O, and the mode that its rule gave it.
waits_total             Times that a request had to wait for a memory region or for bounce pages.
alloc_failures_total    Times that the device did not make a memory region.
software_requests_total Protected requests that went by software.
changed_in_flight_total Requests whose memory changed under them, and that were served all the same.
stock_tags_total        Reads served with the wrong reference tags that the stock drivers leave.
mr_reserve              The memory regions that each pool in use holds at all times.
starved                 Whether the device is refusing memory regions that a pool wants now.
suspended               Whether the path is out of use, because it keeps damaging data.
lost_namespaces         Namespaces that had PI on this controller and have lost it.
blocked_namespaces      Namespaces without PI that a strict rule keeps from all reads and writes.
last_error_age_seconds  The time since a command last failed a PI check.
host_last_error_age_seconds           The time since PI last caught damage on any controller, even one that has gone.
scrub_last_complete_timestamp_seconds When the timed scrub last finished reading a namespace whole, or 0.
scrub_bad_blocks                      The bad blocks that it found then.
target_driver_loaded              Whether the nvmet-rdma that is loaded is ours.
target_mrs                        The memory regions that the target holds.
target_port_pi_enable             The param_pi_enable switch of an RDMA port.
target_subsystem_pi_enable        The attr_pi_enable switch of a subsystem.
target_unprotected_namespaces     Namespaces whose backing has PI that this port does not export.
target_unprotected_namespace_info One of those namespaces, with the cause.
target_errors_total               Commands that failed a PI check at the target.
target_last_error_age_seconds     The time since a command last failed a PI check at the target.";

/// The labels of a sample, each as `name="value"`.
struct Labels(Vec<String>);

const NONE: &Labels = &Labels(Vec::new());

impl Labels {
    /// Returns these labels and one more, whose value is escaped as the text format requires.
    fn with(&self, name: &str, value: impl ToString) -> Self {
        let value = value.to_string().replace('\\', r"\\");
        let value = value.replace('"', "\\\"").replace('\n', r"\n");
        Self([&self.0[..], &[format!("{name}=\"{value}\"")]].concat())
    }
}

/// The lines of each metric's samples.
#[derive(Default)]
struct Samples(HashMap<&'static str, String>);

impl Samples {
    fn add(&mut self, name: &'static str, labels: &Labels, value: impl Into<u64>) {
        let labels = match labels.0.join(",") {
            none if none.is_empty() => none,
            list => format!("{{{list}}}"),
        };
        let line = format!("nvme_rdma_pi_{name}{labels} {}\n", value.into());
        *self.0.entry(name).or_default() += &line;
    }

    fn add_errors(&mut self, name: &'static str, labels: &Labels, errors: &Errors) {
        for (check, count) in ["guard", "reftag", "apptag"].iter().zip(errors.each()) {
            self.add(name, &labels.with("check", check), count);
        }
    }

    fn add_controller(&mut self, controller: &Controller) {
        let own = NONE.with("controller", &controller.name);
        let own = own.with("subsystem", &controller.subsystem);
        let info = own
            .with(
                "rdma_device",
                controller.rdma_device.as_deref().unwrap_or(""),
            )
            .with("state", &controller.state)
            .with(
                "pi_state",
                controller.pi.as_ref().map_or("", |pi| &pi.state),
            )
            .with(
                "pi_reason",
                controller.pi.as_ref().map_or("", |pi| &pi.reason),
            );
        self.add("controller_info", &info, true);
        self.add("io_queues", &own, controller.io_queues);
        for path in &controller.namespaces {
            let info = own.with("nsid", path.nsid).with("disk", &path.disk);
            let info = info.with("protection", word(path.protection));
            self.add("namespace_info", &info, true);
        }
        controller.pi.iter().for_each(|pi| self.add_pi(&own, pi));
    }

    fn add_pi(&mut self, own: &Labels, pi: &Pi) {
        self.add("mrs", &own.with("kind", "plain"), pi.plain_mrs);
        self.add("mrs", &own.with("kind", "integrity"), pi.integrity_mrs);
        self.add_errors("errors_total", own, &pi.errors);
        let info = own.with("engine", &pi.engine).with("mode", &pi.mode);
        self.add("engine_info", &info, true);
        self.add("waits_total", own, pi.waits);
        self.add("alloc_failures_total", own, pi.alloc_failures);
        self.add("software_requests_total", own, pi.software_requests);
        self.add("changed_in_flight_total", own, pi.changed_in_flight);
        self.add("stock_tags_total", own, pi.stock_tags);
        self.add("mr_reserve", own, pi.mr_reserve);
        self.add("starved", own, pi.starved);
        self.add("suspended", own, pi.suspended);
        self.add("lost_namespaces", own, pi.lost_nsids.len() as u64);
        self.add("blocked_namespaces", own, pi.blocked_nsids.len() as u64);
        if let Some(age) = pi.last_error.as_ref().and_then(|last| last.age_s) {
            self.add("last_error_age_seconds", own, age);
        }
    }

    /// Adds the age of the last damage on any controller. A controller's counters vanish with the
    /// controller, so the kernel's log is read too, which only root can do.
    fn add_last_error(&mut self, host: &Host) {
        let log = log::read().unwrap_or_default();
        let logged = log.iter().filter_map(|entry| entry.damage()?.1.age_s);
        let recorded = host
            .ours()
            .filter_map(|(_, pi)| pi.last_error.as_ref()?.age_s);
        if let Some(age) = logged.chain(recorded).min() {
            self.add("host_last_error_age_seconds", NONE, age);
        }
    }

    /// Adds each namespace's scrub record. A machine that has never run the timed scrub has no
    /// folder of records and gets no samples, so that no disk looks overdue.
    fn add_scrubs(&mut self, host: &Host) {
        let folder = Path::new(scrub_record::FOLDER);
        for (wwid, disk) in device::with_pi(host).iter().filter(|_| folder.exists()) {
            let (own, record) = (
                NONE.with("disk", disk).with("wwid", wwid),
                Record::load(folder, wwid).unwrap_or_default(),
            );
            self.add(
                "scrub_last_complete_timestamp_seconds",
                &own,
                record.completed_at,
            );
            self.add("scrub_bad_blocks", &own, record.bad_blocks);
        }
    }

    fn add_target(&mut self, target: &Target) {
        self.add("target_driver_loaded", NONE, target.driver == Driver::Ours);
        if let Some(mrs) = target.mrs {
            self.add("target_mrs", NONE, mrs);
        }
        for port in &target.ports {
            let own = NONE.with("port", &port.id).with("address", &port.address);
            self.add("target_port_pi_enable", &own, port.pi_enable);
        }
        for subsystem in &target.subsystems {
            let own = NONE.with("subsystem", &subsystem.nqn);
            self.add("target_subsystem_pi_enable", &own, subsystem.pi_enable);
        }
        for (port, subsystem) in target.exports() {
            let own = NONE
                .with("port", &port.id)
                .with("subsystem", &subsystem.nqn);
            let count = target.gaps(port, subsystem).count();
            self.add("target_unprotected_namespaces", &own, count as u64);
            for (namespace, gap) in target.gaps(port, subsystem) {
                let info = own.with("nsid", namespace.nsid).with("cause", word(gap));
                self.add("target_unprotected_namespace_info", &info, true);
            }
        }
        let Some(pi) = &target.pi else { return };
        self.add_errors("target_errors_total", NONE, &pi.errors);
        let Some(last) = &pi.last_error else { return };
        let info = NONE
            .with("subsystem", &last.subsystem)
            .with("nsid", last.nsid)
            .with("block", last.block)
            .with("host", &last.host)
            .with("command", &last.command)
            .with("check", &last.check);
        self.add("target_last_error_age_seconds", &info, last.age_s);
    }
}

pub fn render(host: &Host, target: Option<&Target>) -> String {
    let mut samples = Samples::default();
    samples.add("driver_loaded", NONE, host.driver == Driver::Ours);
    if let Some(engine) = &host.pi_engine {
        samples.add("pi_engine_info", &NONE.with("pi_engine", engine), true);
    }
    for controller in &host.controllers {
        samples.add_controller(controller);
    }
    samples.add_last_error(host);
    samples.add_scrubs(host);
    target
        .into_iter()
        .for_each(|target| samples.add_target(target));

    let mut text = String::new();
    for (name, help) in FAMILIES.lines().filter_map(|line| line.split_once(' ')) {
        if target.is_some() || !name.starts_with("target_") {
            let is_counter = name.ends_with("_total");
            let kind = if is_counter { "counter" } else { "gauge" };
            text += &format!("# HELP nvme_rdma_pi_{name} {}\n", help.trim_start());
            text += &format!("# TYPE nvme_rdma_pi_{name} {kind}\n");
            text.extend(samples.0.remove(name));
        }
    }
    text
}
