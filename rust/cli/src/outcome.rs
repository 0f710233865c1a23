// SPDX-License-Identifier: GPL-2.0

//! Tells damage from the other causes for which a scrub's command can fail.

use crate::output::join;
use pi_engine::status;

/// What the status of a command means for a scrub.
#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The command has succeeded.
    Success,
    /// A block failed a check, or could not be read from the medium.
    Damage,
    /// The command did not get through its path. [`Outage::of`] tells whether a retry could.
    NoPath,
    /// The scrub cannot go on. The text says why.
    Stop(String),
}

const GONE: &str = "the namespace has gone";

// These are the statuses that `pi_engine::status` lacks. Each is named after its `NVME_SC_*` in
// Linux's `include/linux/nvme.h`.
const DATA_XFER_ERROR: u16 = 0x004;
const ABORT_REQ: u16 = 0x007;
const ABORT_QUEUE: u16 = 0x008;
const SANITIZE_IN_PROGRESS: u16 = 0x01d;
const CMD_INTERRUPTED: u16 = 0x021;
const NS_NOT_READY: u16 = 0x082;
const RESERVATION_CONFLICT: u16 = 0x083;
const FORMAT_IN_PROGRESS: u16 = 0x084;
const READ_ERROR: u16 = 0x281;
const ANA_PERSISTENT_LOSS: u16 = 0x301;
const ANA_INACCESSIBLE: u16 = 0x302;

impl Outcome {
    /// Classifies the NVMe status of a read or a write.
    pub fn of(status: u16) -> Self {
        let code = status::code(status);
        Self::Stop(match code {
            0 => return Self::Success,
            // A Linux target passes its drive's `READ_ERROR` on as `ACCESS_DENIED`, and any other
            // error of its drive as `INTERNAL`.
            status::INTERNAL | status::ACCESS_DENIED | READ_ERROR => return Self::Damage,
            _ if status::field(code).is_some() => return Self::Damage,
            // The transfer failed, or was aborted because a queue went away.
            DATA_XFER_ERROR | ABORT_REQ | ABORT_QUEUE | CMD_INTERRUPTED => return Self::NoPath,
            _ if status::is_of_path(code) => return Self::NoPath,
            RESERVATION_CONFLICT => {
                "another host holds a reservation that shuts this one out".into()
            }
            status::INVALID_NAMESPACE => GONE.into(),
            status::OUT_OF_RANGE => "the namespace has shrunk".into(),
            SANITIZE_IN_PROGRESS | NS_NOT_READY | FORMAT_IN_PROGRESS => {
                "the namespace is not ready, or is being formatted".into()
            }
            _ => format!("the command was refused with status {code:#x}"),
        })
    }
}

/// One path to a namespace, in the words of sysfs.
pub struct PathState {
    pub controller: String,
    /// The controller's `state`, such as `live` or `connecting`.
    pub state: String,
    /// The path's `ana_state`, or `None` if the target has no ANA or the NVMe core's multipath is
    /// off.
    pub ana_state: Option<String>,
}

impl PathState {
    /// Whether the controller is live, and any ANA state is `optimized` or `non-optimized`.
    pub fn is_usable(&self) -> bool {
        self.state == "live"
            && self
                .ana_state
                .as_ref()
                .is_none_or(|state| state.ends_with("optimized"))
    }

    /// Whether the controller is live, but its ANA state says that the target serves no I/O there.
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
    /// Whether the target has put every path on standby through ANA, which is no fault of the
    /// paths.
    pub is_standby: bool,
    /// Whether the outage may end by itself, so that a retry is worth waiting for.
    pub may_pass: bool,
}

impl Outage {
    /// Explains an outage from all the `paths` that the disk has, and from the NVMe `status` of the
    /// last command, if that command got one.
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
