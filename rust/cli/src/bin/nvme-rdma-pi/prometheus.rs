// SPDX-License-Identifier: GPL-2.0

//! `status --prometheus`, in the text format that the node exporter's textfile collector reads.

use crate::host::{Controller, Driver, Host, Pi};

type Labels<'a> = Vec<(&'static str, &'a str)>;

struct Metrics(String);

impl Metrics {
    fn family<'a>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (Labels<'a>, u64)>,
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

pub fn render(host: &Host) -> String {
    let controllers = || host.controllers.iter();
    let ours = || controllers().filter_map(|c| Some((c, c.pi.as_ref()?)));
    let each = |more: &'static [(&str, &str)], value: fn(&Pi) -> u64| {
        ours().map(move |(controller, pi)| (labels(controller, more), value(pi)))
    };
    let mut out = Metrics(String::new());

    out.family(
        "driver_loaded",
        "Whether the nvme-rdma that is loaded is ours.",
        [(Vec::new(), (host.driver == Driver::Ours).into())],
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
    out.0
}
