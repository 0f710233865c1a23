// SPDX-License-Identifier: GPL-2.0

//! Tells damage from the other causes for which a scrub's command can fail.

use crate::output::join;
use pi_engine::status;

/// What the status of a command means for a scrub.
#[derive(Debug, PartialEq, Eq)]
pub enum Meaning {
    Sound,
    /// A block failed a check, or could not be read from the medium.
    Damage,
    /// The command did not get through its path. [`Outage::of`] tells whether a retry could.
    NoPath,
    /// The scrub cannot go on, for this cause.
    Stop(String),
}

const GONE: &str = "the namespace has gone";
const ANA_PERSISTENT_LOSS: u16 = 0x301;
const ANA_INACCESSIBLE: u16 = 0x302;

impl Meaning {
    pub fn of(status: u16) -> Self {
        let code = status::code(status);
        Self::Stop(match code {
            0 => return Self::Sound,
            // 0x281 is an unrecovered read. A Linux target passes that on as "access denied", and
            // calls any other error of its drive internal.
            status::INTERNAL | status::ACCESS_DENIED | 0x281 => return Self::Damage,
            _ if status::field(code).is_some() => return Self::Damage,
            // The transfer failed, or was aborted because a queue went away.
            0x004 | 0x007 | 0x008 | 0x021 => return Self::NoPath,
            _ if status::is_of_path(code) => return Self::NoPath,
            0x083 => "another host holds a reservation that shuts this one out".into(),
            0x00b => GONE.into(),
            status::OUT_OF_RANGE => "the namespace has shrunk".into(),
            0x01d | 0x082 | 0x084 => "the namespace is not ready, or is being formatted".into(),
            _ => format!("the command was refused with status {code:#x}"),
        })
    }
}

/// One path to a namespace, in the words of sysfs.
pub struct PathState {
    pub controller: String,
    pub state: String,
    /// It is absent if the target has no ANA, or the NVMe core's multipath is off.
    pub ana_state: Option<String>,
}

impl PathState {
    pub fn is_usable(&self) -> bool {
        self.state == "live"
            && self
                .ana_state
                .as_ref()
                .is_none_or(|state| state.ends_with("optimized"))
    }

    fn is_on_standby(&self) -> bool {
        self.state == "live"
            && matches!(
                self.ana_state.as_deref(),
                Some("inaccessible" | "persistent-loss")
            )
    }
}

/// Why no command gets through to a namespace.
#[derive(Debug, PartialEq, Eq)]
pub struct Outage {
    pub cause: String,
    /// Whether the target has turned every path away, which is no fault of those paths.
    pub is_standby: bool,
    /// Whether it is worth waiting a while for a path.
    pub may_pass: bool,
}

impl Outage {
    /// `paths` are all that the disk has now, and `status` is that of the last command, if it had
    /// one.
    pub fn of(paths: &[PathState], status: Option<u16>) -> Self {
        let is_turned_away = matches!(
            status.map(status::code),
            Some(ANA_PERSISTENT_LOSS | ANA_INACCESSIBLE)
        );
        let describe = |path: &PathState| match (&*path.state, &path.ana_state) {
            ("live", _) if is_turned_away && path.is_usable() => {
                format!("{} has the ANA state inaccessible", path.controller)
            }
            ("live", Some(state)) if !path.is_usable() => {
                format!("{} has the ANA state {state}", path.controller)
            }
            ("live", _) => format!("{} is live but does not answer", path.controller),
            (state, _) => format!(
                "{} has lost its connection, and is {state}",
                path.controller
            ),
        };
        let is_standby = !paths.is_empty()
            && (paths.iter().all(PathState::is_on_standby) || is_turned_away && paths.len() == 1);
        Self {
            cause: match paths {
                [] => format!("{GONE}, or its last connection has been given up"),
                _ => format!("no path is up: {}", join(paths.iter().map(describe), "; ")),
            },
            is_standby,
            may_pass: !paths.is_empty() && !is_standby,
        }
    }
}

impl std::fmt::Display for Outage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Outage {}
