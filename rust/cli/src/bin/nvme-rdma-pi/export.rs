// SPDX-License-Identifier: GPL-2.0

//! How much of a namespace's way a port protects, and why not more.

use crate::side::Driver;
use crate::target::{Namespace, Port, Subsystem, Target};
use pi_engine::vendor::Reach;
use serde::Serialize;

/// Where the tuples of a host's write end.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    #[default]
    None,
    /// The target checks and drops them.
    Target,
    Medium,
}

/// Why hosts do not get the PI that a backing device has. The names are labels in the metrics.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    Passthru,
    BufferedIo,
    ExtendedBlocks,
    Zoned,
    StockDriver,
    Switch,
    NoEngine,
}

impl Namespace {
    /// How far beyond the target its blocks are protected, as the target tells our hosts.
    pub fn reach(&self) -> Option<Reach> {
        let backing = &self.backing;
        match self.coverage {
            Coverage::None => None,
            Coverage::Medium => Some(Reach::Medium),
            Coverage::Target if backing.has_tuples() && backing.is_capable => Some(Reach::Relayed),
            Coverage::Target => Some(Reach::Target),
        }
    }
}

impl Target {
    /// What keeps the backing's own tuples from hosts, whatever the switches are.
    fn obstacle(&self, subsystem: &Subsystem, namespace: &Namespace) -> Option<Gap> {
        let backing = &namespace.backing;
        Some(match () {
            () if subsystem.passthru => Gap::Passthru,
            () if backing.has_hidden_pi() => Gap::ExtendedBlocks,
            () if namespace.buffered_io => Gap::BufferedIo,
            () if backing.is_common() => return None,
            () if backing.is_zoned => Gap::Zoned,
            () if self.driver == Driver::Other => Gap::StockDriver,
            () => return None,
        })
    }

    pub fn coverage(&self, port: &Port, subsystem: &Subsystem, namespace: &Namespace) -> Coverage {
        let backing = &namespace.backing;
        let is_direct = backing.has_tuples() && self.obstacle(subsystem, namespace).is_none();
        let is_plain = !subsystem.passthru && (namespace.buffered_io || !backing.is_zoned);
        match () {
            () if !port.pi_enable || !subsystem.pi_enable => Coverage::None,
            () if is_direct && backing.stores_tuples() => Coverage::Medium,
            () if is_direct || is_plain && subsystem.protect_plain == Some(true) => {
                Coverage::Target
            }
            () => Coverage::None,
        }
    }

    /// The namespaces whose backing device has PI that hosts do not get through this port.
    pub fn gaps<'a>(
        &'a self,
        port: &'a Port,
        subsystem: &'a Subsystem,
    ) -> impl Iterator<Item = (&'a Namespace, Gap)> {
        let all = subsystem.namespaces.iter();
        let with_pi = all.filter(|it| it.backing.has_tuples() || it.backing.has_hidden_pi());
        with_pi.filter_map(move |namespace| {
            let gap = match self.coverage(port, subsystem, namespace) {
                Coverage::None => self.obstacle(subsystem, namespace).unwrap_or(Gap::Switch),
                _ if subsystem.unprotected_controllers != 0 => Gap::NoEngine,
                _ => return None,
            };
            Some((namespace, gap))
        })
    }
}
