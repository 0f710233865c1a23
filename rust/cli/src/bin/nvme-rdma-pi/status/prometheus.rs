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

/// The name and the help of a metric that a controller of our driver has, and its value if any.
type Own = (&'static str, &'static str, fn(&Pi) -> Option<u64>);

const OWN: [Own; 11] = [
    (
        "waits_total",
        "Times that a request found its pool empty.",
        |pi| Some(pi.waits),
    ),
    (
        "alloc_failures_total",
        "Times that the device did not make a memory region.",
        |pi| Some(pi.alloc_failures),
    ),
    (
        "software_requests_total",
        "Protected requests that went by software.",
        |pi| Some(pi.software_requests),
    ),
    (
        "changed_in_flight_total",
        "Requests whose memory changed under them, and that were served all the same.",
        |pi| Some(pi.changed_in_flight),
    ),
    (
        "stock_tags_total",
        "Reads served although their reference tags are as the stock drivers leave them.",
        |pi| Some(pi.stock_tags),
    ),
    (
        "mr_reserve",
        "The memory regions that each pool in use holds at all times.",
        |pi| Some(pi.mr_reserve.into()),
    ),
    (
        "starved",
        "Whether the device is refusing memory regions that a pool wants now.",
        |pi| Some(pi.starved.into()),
    ),
    (
        "suspended",
        "Whether the path is out of use, because it keeps damaging data.",
        |pi| Some(pi.suspended.into()),
    ),
    (
        "lost_namespaces",
        "Namespaces that had PI on this controller and have lost it.",
        |pi| Some(pi.lost_nsids.len() as u64),
    ),
    (
        "blocked_namespaces",
        "Namespaces without PI that a strict rule keeps from all reads and writes.",
        |pi| Some(pi.blocked_nsids.len() as u64),
    ),
    (
        "last_error_age_seconds",
        "The time since a command last failed a PI check.",
        |pi| pi.last_error.as_ref()?.age_s,
    ),
];

fn add_protection(out: &mut Metrics, host: &Host) {
    let ours = || {
        host.controllers
            .iter()
            .filter_map(|c| Some((c, c.pi.as_ref()?)))
    };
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
        ours().map(|(controller, pi)| {
            (
                labels(controller, &[("engine", &pi.engine), ("mode", &pi.mode)]),
                1,
            )
        }),
    );
    for (name, help, value) in OWN {
        out.family(
            name,
            help,
            ours().filter_map(|(controller, pi)| Some((labels(controller, &[]), value(pi)?))),
        );
    }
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
            (labels, target.gaps(port, subsystem).count())
        }),
    );
    let gaps = target.exports().flat_map(|(port, subsystem)| {
        let gaps = target.gaps(port, subsystem);
        gaps.map(move |(namespace, gap)| (port, subsystem, namespace.nsid.to_string(), gap))
    });
    out.family(
        "target_unprotected_namespace_info",
        "One of those namespaces, with the cause.",
        gaps.collect::<Vec<_>>()
            .iter()
            .map(|(port, subsystem, nsid, gap)| {
                let place = [("port", &*port.id), ("subsystem", &subsystem.nqn)];
                ([place, [("nsid", nsid), ("cause", gap.name())]].concat(), 1)
            }),
    );
    let checks = target.pi.iter().flat_map(|pi| {
        [
            ("guard", pi.guard_errors),
            ("reftag", pi.reftag_errors),
            ("apptag", pi.apptag_errors),
        ]
    });
    out.family(
        "target_errors_total",
        "Commands that failed a PI check at the target.",
        checks.map(|(check, count)| (vec![("check", check)], count)),
    );
    let last = target.pi.as_ref().and_then(|pi| pi.last_error.as_ref());
    let last = last.map(|last| (last, last.nsid.to_string(), last.block.to_string()));
    out.family(
        "target_last_error_age_seconds",
        "The time since a command last failed a PI check at the target, and which it was.",
        last.as_ref().map(|(last, nsid, block)| {
            let place = [
                ("subsystem", &*last.subsystem),
                ("nsid", nsid),
                ("block", block),
            ];
            let who = [
                ("host", &*last.host),
                ("command", &last.command),
                ("check", &last.check),
            ];
            ([place, who].concat(), last.age_s)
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
