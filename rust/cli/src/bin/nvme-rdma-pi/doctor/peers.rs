// SPDX-License-Identifier: GPL-2.0

//! The hosts of this machine's target that get less PI than its drives have, or would after a boot.
//!
//! By default a host that is not ours gets only what the stock target would give it.

use super::{values::shown, Id, Options, Report};
use crate::export::Coverage;
use crate::side::{Driver, TARGET};
use crate::target::{escaped, Subsystem, Target, PI_DIR};
use anyhow::{Context, Result};
use pi_engine::vendor::Greeting;
use pi_settings::{Engine, EngineChoice, WireFormat, Word, PI_ENGINE, PROTECT_PLAIN, WIRE_FORMAT};
use pi_target::grant::{ControllerConfig, Grant, SubsystemSettings};
use std::{fs, path::Path};
use tools::output::join;
use tools::rdma;
use tools::system::{field, link_name, parameter, read};

/// The debugfs file in which `nvmet_rdma_pi` lists its controllers.
const HOSTS: &str = "/sys/kernel/debug/nvmet_rdma_pi/hosts";
/// The advice that gives every host the PI that ours gets.
const SERVE_ALL: &str =
    "add the line 'options nvmet_rdma_pi pi_engine=any' to /etc/modprobe.d/nvme-rdma-pi.conf";

/// A host that is connected to a subsystem whose PI switches are on.
struct Peer<'a> {
    /// The host's NQN or its address.
    name: String,
    subsystem: &'a Subsystem,
    grant: Grant,
    /// Whether the host has greeted the target. This is `None` if the loaded module takes no
    /// greeting.
    is_ours: Option<bool>,
    /// Whether `pi_engine` gives an engine to the target's adapter that serves the host.
    has_engine: bool,
    /// Whether the target's adapter can offload PI.
    has_handover: bool,
}

impl Peer<'_> {
    /// The NSIDs of the subsystem that would have PI if the host had `grant`.
    fn protected(&self, grant: Grant) -> Vec<u32> {
        let offered = self
            .subsystem
            .namespaces
            .iter()
            .filter(|namespace| match grant {
                Grant::None => false,
                Grant::Stock => namespace.backing.is_common() && !namespace.buffered_io,
                Grant::Full => true,
            });
        offered
            .filter(|namespace| namespace.coverage != Coverage::None)
            .map(|namespace| namespace.nsid)
            .collect()
    }

    /// Names the namespaces that have PI with the grant `more` and not with `less`, if there are
    /// any.
    fn difference(&self, more: Grant, less: Grant) -> Option<String> {
        let kept = self.protected(less);
        let lost = join(
            self.protected(more)
                .into_iter()
                .filter(|nsid| !kept.contains(nsid)),
            ", ",
        );
        (!lost.is_empty()).then(|| format!("NSID {lost} of {}", self.subsystem.nqn))
    }

    /// Completes a sentence that says when the stock target gives PI, and so why the host gets no
    /// more.
    fn stock_limit(&self) -> &'static str {
        match self.has_handover {
            true => "only for metadata that is one 8-byte tuple",
            false => "only on an adapter with integrity handover, which the target's lacks",
        }
    }
}

/// How many controllers are limited because their hosts are not ours. Returns `None` if the loaded
/// module has no file `limited`, as that of release 0.3 has not.
fn limited() -> Option<u64> {
    read(Path::new(PI_DIR).join("limited"))
}

/// The hosts that the module lists in [`HOSTS`], one for each controller.
fn listed_peers(target: &Target) -> Result<Vec<Peer<'_>>> {
    let lines = fs::read_to_string(HOSTS)
        .context(format!("cannot read {HOSTS}, which needs root and debugfs"))?;
    let peer = |line| {
        let is_set = |key| field::<String>(line, key).is_some_and(|value| value == shown(true));
        let (nqn, grant): (String, String) = (field(line, "subsystem")?, field(line, "pi")?);
        Some(Peer {
            name: field(line, "host")?,
            subsystem: target
                .subsystems
                .iter()
                .find(|subsystem| escaped(&subsystem.nqn) == nqn)?,
            grant: [Grant::None, Grant::Stock, Grant::Full]
                .into_iter()
                .find(|known| known.name() == grant)?,
            is_ours: Some(is_set("ours")),
            has_engine: is_set("engine"),
            has_handover: is_set("handover"),
        })
    };
    Ok(lines.lines().filter_map(peer).collect())
}

/// Whether an RDMA device can offload PI. No file says so, but only mlx5 can, and Soft-RoCE if the
/// parameter `handover` of `rxe_pi` is set.
fn has_handover(device: &str) -> bool {
    match link_name(Path::new(rdma::CLASS).join(device).join("device/driver")) {
        Some(driver) => driver.starts_with("mlx5_core"),
        None => {
            let is_rxe = Path::new(rdma::CLASS).join(device).join("parent").exists();
            is_rxe
                && read::<String>(parameter("rxe_pi", "handover"))
                    .is_some_and(|value| value == shown(true))
        }
    }
}

/// Infers the hosts from the RDMA connections, for a module that offers PI to all hosts and lists
/// none. Each host is taken to use every subsystem of its port.
fn connected_peers(target: &Target) -> Result<Vec<Peer<'_>>> {
    let choice = target
        .pi_engine
        .as_ref()
        .and_then(|word| EngineChoice::parse(word.as_bytes()));
    let mut peers = Vec::new();
    for (local, remote, device) in rdma::connections(TARGET.driver)? {
        let has_handover = has_handover(&device);
        let has_engine = choice.unwrap_or(PI_ENGINE.default).engine(has_handover) != Engine::None;
        let exports = target
            .exports()
            .filter(|(port, _)| port.has_end(local) && remote.port() != 0);
        peers.extend(exports.map(|(_, subsystem)| Peer {
            name: format!("at {}", remote.ip()),
            subsystem,
            grant: if has_engine { Grant::Full } else { Grant::None },
            is_ours: None,
            has_engine,
            has_handover,
        }));
    }
    Ok(peers)
}

/// Names each host that gets less PI than a host of ours would.
pub fn check(report: &mut Report, target: &Target) -> Result<()> {
    if limited().unwrap_or(0) == 0
        && target
            .subsystems
            .iter()
            .all(|subsystem| subsystem.unprotected_controllers == 0)
    {
        return Ok(());
    }
    for peer in listed_peers(target)? {
        let Some(namespaces) = peer.difference(Grant::Full, peer.grant) else {
            continue;
        };
        let what = &format!("the host {} gets no PI for {namespaces}", peer.name);
        if !peer.has_engine {
            let cause = "pi_engine is offload, and the target's adapter lacks integrity handover";
            report.note(
                Id::TargetHostUnprotected,
                what,
                cause,
                "set pi_engine=auto, and have that host connect again",
            );
            continue;
        }
        let cause = &format!(
            "it runs the stock driver, ours from before release 0.4, or ours with PI off, so it gets what the stock target gives: PI {}",
            peer.stock_limit()
        );
        let fix = &format!("install our nvme-rdma on that host; or {SERVE_ALL}, and disconnect every host before that takes effect");
        report.note(Id::TargetHostUnprotected, what, cause, fix);
    }
    Ok(())
}

/// Names each host that has PI now, and would lose it under the target's saved `options`.
pub fn check_next_boot(report: &mut Report, target: &Target, options: &Options) -> Result<()> {
    let choice = options
        .get(PI_ENGINE.name)
        .and_then(|word| EngineChoice::parse(word.as_bytes()))
        .unwrap_or(PI_ENGINE.default);
    let wire_format = options
        .get(WIRE_FORMAT.name)
        .and_then(|word| WireFormat::parse(word.as_bytes()));
    let settings = SubsystemSettings {
        wire_format: wire_format.unwrap_or(WIRE_FORMAT.default),
        protects_plain: options.get(PROTECT_PLAIN.name) == Some(shown(true)),
        has_explicit_engine: choice != EngineChoice::Auto,
    };
    if target.driver != Driver::Ours || settings.serve_all() {
        return Ok(());
    }
    // A module that has `limited` gives some hosts less PI than others, and only debugfs says
    // which. `listed_peers` fails without debugfs, so it is called only if a host is connected.
    let peers = match limited() {
        Some(_)
            if rdma::connections(TARGET.driver)?
                .iter()
                .all(|(_, remote, _)| remote.port() == 0) =>
        {
            Vec::new()
        }
        Some(_) => listed_peers(target)?,
        None => connected_peers(target)?,
    };
    for peer in peers {
        let next = ControllerConfig {
            settings,
            has_engine: true,
            has_handover: peer.has_handover,
            is_passthru: peer.subsystem.passthru,
            greeting: (peer.is_ours == Some(true)).then_some(Greeting {
                gives_profiles: false,
            }),
        };
        let Some(namespaces) = peer.difference(peer.grant, next.grant()) else {
            continue;
        };
        let unless = if peer.is_ours.is_none() {
            ", unless it has our driver of release 0.4 or later"
        } else {
            ""
        };
        let what = &format!(
            "the host {} would lose PI for {namespaces} at the target's next boot{unless}",
            peer.name
        );
        let cause = &format!(
            "with the saved options other hosts get PI {}, and a host that loses PI while it is connected can fail writes or crash",
            peer.stock_limit()
        );
        report.problem(
            Id::HostWouldLosePi,
            what,
            cause,
            &format!("{SERVE_ALL}; then rebuild the initramfs"),
        );
    }
    Ok(())
}
