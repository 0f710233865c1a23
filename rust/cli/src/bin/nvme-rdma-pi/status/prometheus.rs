// SPDX-License-Identifier: GPL-2.0

//! `status --prometheus`, in the text format that the node exporter's textfile collector reads.

use crate::{
    host::{Controller, Host, Pi},
    side::Driver,
    target::Target,
};

type Labels<'a> = Vec<(&'static str, &'a str)>;

struct Metrics(String);

impl Metrics {
    fn family<'a, V: ToString>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels<'a>, V)>,
    ) {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        let name = format!("nvme_rdma_pi_{name}");
        self.0 += &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        for (labels, value) in samples {
            let labels: Vec<String> = labels.into_iter().map(label).collect();
            let value = value.to_string();
            self.0 += &match labels.is_empty() {
                true => format!("{name} {value}\n"),
                false => format!("{name}{{{}}} {value}\n", labels.join(",")),
            };
        }
    }
}

fn label((name, value): (&str, &str)) -> String {
    let value = value.replace('\\', r"\\").replace('"', "\\\"");
    format!("{name}=\"{}\"", value.replace('\n', r"\n"))
}

fn labels<'a>(controller: &'a Controller, more: &[(&'static str, &'a str)]) -> Labels<'a> {
    let own = [
        ("controller", &*controller.name),
        ("subsystem", &controller.subsystem),
    ];
    [&own, more].concat()
}

fn add_host(out: &mut Metrics, host: &Host) {
    let controllers = || host.controllers.iter();
    let ours = || controllers().filter_map(|c| Some((c, c.pi.as_ref()?)));
    let each = |more: &'static [(&str, &str)], value: fn(&Pi) -> u64| {
        ours().map(move |(controller, pi)| (labels(controller, more), value(pi)))
    };

    out.family(
        "driver_loaded",
        "Whether the nvme-rdma that is loaded is ours.",
        [(Vec::new(), u8::from(host.driver == Driver::Ours))],
    );
    out.family(
        "controller_info",
        "A controller, with its RDMA device and its states.",
        controllers().map(|controller| {
            let pi = controller.pi.as_ref();
            let more = [
                (
                    "rdma_device",
                    controller.rdma_device.as_deref().unwrap_or(""),
                ),
                ("state", &controller.state),
                ("pi_state", pi.map_or("", |pi| &pi.state)),
                ("pi_reason", pi.map_or("", |pi| &pi.reason)),
            ];
            (labels(controller, &more), 1)
        }),
    );
    out.family(
        "io_queues",
        "The I/O queues of a controller.",
        controllers().map(|controller| (labels(controller, &[]), controller.io_queues)),
    );
    out.family(
        "mrs",
        "The memory regions that the I/O queues hold.",
        each(&[("kind", "plain")], |pi| pi.plain_mrs)
            .chain(each(&[("kind", "integrity")], |pi| pi.integrity_mrs)),
    );
    out.family(
        "waits_total",
        "Times that a request found its pool empty.",
        each(&[], |pi| pi.waits),
    );
    out.family(
        "alloc_failures_total",
        "Times that the device did not make a memory region.",
        each(&[], |pi| pi.alloc_failures),
    );
    out.family(
        "errors_total",
        "Commands that failed a PI check.",
        each(&[("check", "guard")], |pi| pi.guard_errors)
            .chain(each(&[("check", "reftag")], |pi| pi.reftag_errors))
            .chain(each(&[("check", "apptag")], |pi| pi.apptag_errors)),
    );
    let nsids: Vec<String> = host.paths().map(|(_, ns)| ns.nsid.to_string()).collect();
    out.family(
        "namespace_info",
        "A path to a namespace, and where its protection ends.",
        host.paths().zip(&nsids).map(|((controller, ns), nsid)| {
            let more = [
                ("nsid", nsid.as_str()),
                ("disk", &ns.disk),
                ("protection", ns.protection.into()),
            ];
            (labels(controller, &more), 1)
        }),
    );
}

/// Adds the metrics whose files older modules lack. A missing file gives no sample.
fn add_protection(out: &mut Metrics, host: &Host) {
    let ours = || {
        host.controllers
            .iter()
            .filter_map(|c| Some((c, c.pi.as_ref()?)))
    };
    let each = |value: fn(&Pi) -> Option<u64>| {
        ours().filter_map(move |(controller, pi)| Some((labels(controller, &[]), value(pi)?)))
    };
    fn count(nsids: &Option<Vec<u32>>) -> Option<u64> {
        nsids.as_ref().map(|nsids| nsids.len() as u64)
    }

    out.family(
        "pi_engine_info",
        "The value of pi_engine that a new controller gets.",
        host.pi_engine
            .as_deref()
            .map(|value| (vec![("pi_engine", value)], 1)),
    );
    out.family(
        "engine_info",
        "What protects a controller's I/O, and the mode that its rule gave it.",
        ours().filter_map(|(controller, pi)| {
            let more = [
                ("engine", pi.engine.as_deref()?),
                ("mode", pi.mode.as_deref()?),
            ];
            Some((labels(controller, &more), 1))
        }),
    );
    out.family(
        "software_requests_total",
        "Protected requests that went by software.",
        each(|pi| pi.software_requests),
    );
    out.family(
        "mr_reserve",
        "The memory regions that each pool in use holds at all times.",
        each(|pi| pi.mr_reserve.map(u64::from)),
    );
    out.family(
        "starved",
        "Whether the device is refusing memory regions that a pool wants now.",
        each(|pi| pi.starved.map(u64::from)),
    );
    out.family(
        "lost_namespaces",
        "Namespaces that had PI on this controller and have lost it.",
        each(|pi| count(&pi.lost_nsids)),
    );
    out.family(
        "left_out_namespaces",
        "Namespaces that do not use this path, because it reports another format.",
        each(|pi| count(&pi.left_out_nsids)),
    );
    out.family(
        "blocked_namespaces",
        "Namespaces without PI that a strict rule keeps from all reads and writes.",
        each(|pi| count(&pi.blocked_nsids)),
    );
    out.family(
        "last_error_age_seconds",
        "The time since a command last failed a PI check.",
        each(|pi| pi.last_error.as_ref()?.age_s),
    );
}

fn add_target(out: &mut Metrics, target: &Target) {
    out.family(
        "target_driver_loaded",
        "Whether the nvmet-rdma that is loaded is ours.",
        [(Vec::new(), u8::from(target.driver == Driver::Ours))],
    );
    out.family(
        "target_mrs",
        "The memory regions that the target holds.",
        target.mrs.map(|mrs| (Vec::new(), mrs)),
    );
    out.family(
        "target_port_pi_enable",
        "The param_pi_enable switch of an RDMA port.",
        target.ports.iter().map(|port| {
            let labels = vec![("port", &*port.id), ("address", &port.address)];
            (labels, u8::from(port.pi_enable))
        }),
    );
    out.family(
        "target_subsystem_pi_enable",
        "The attr_pi_enable switch of a subsystem.",
        target.subsystems.iter().map(|subsystem| {
            (
                vec![("subsystem", &*subsystem.nqn)],
                u8::from(subsystem.pi_enable),
            )
        }),
    );
    out.family(
        "target_unprotected_namespaces",
        "Namespaces whose backing device has PI that this port does not export.",
        target.exports().map(|(port, subsystem)| {
            let labels = vec![("port", &*port.id), ("subsystem", &subsystem.nqn)];
            (labels, subsystem.unprotected_on(port).count())
        }),
    );
}

pub fn render(host: &Host, target: Option<&Target>) -> String {
    let mut out = Metrics(String::new());
    add_host(&mut out, host);
    add_protection(&mut out, host);
    if let Some(target) = target {
        add_target(&mut out, target);
    }
    out.0
}
