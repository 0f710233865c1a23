// SPDX-License-Identifier: GPL-2.0

//! The hosts that are connected to each subsystem with PI, and the settings that they were given.
//!
//! A host keeps one format for all of its paths to a namespace, and after a reconnect it sends
//! commands before it has read the format again. So a subsystem's [`SubsystemSettings`] are fixed
//! while any host is connected to the subsystem, or is likely to come back.

use crate::{
    ffi::nvmet::Connect,
    params, //
};
use kernel::{
    fmt::{
        self,
        Write, //
    },
    new_mutex,
    prelude::*,
    str::CString,
    sync::{
        atomic::{
            Acquire,
            Atomic,
            Relaxed,
            Release, //
        },
        Arc,
        Mutex, //
    }, //
};
use kernel_ext::{
    param::Bool,
    task::now_ms, //
};
use pi_engine::vendor::Greeting;
use pi_settings::{
    Engine,
    Word, //
};
use pi_target::grant::{
    ControllerConfig,
    Grant,
    SubsystemSettings, //
};

/// How long a host that went without a shutdown is expected back. Linux tries to reconnect for this
/// long, unless `ctrl_loss_tmo` says otherwise.
const ABSENCE_MS: i64 = 600_000;
/// The most lines that [`Hosts::show_exceptions`] writes. This many of its longest lines fit the
/// one page of a sysfs file.
const MAX_LINES: usize = 12;

/// An NQN, which is shown as one word whatever bytes it has.
pub(crate) struct Nqn(CString);

impl fmt::Display for Nqn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_bytes().iter().try_for_each(|&byte| match byte {
            b'!'..=b'~' if byte != b'\\' => f.write_char(byte.into()),
            _ => write!(f, "\\x{byte:02x}"),
        })
    }
}

/// A subsystem, with the settings that it had when its first host connected.
struct Subsystem {
    nqn: Nqn,
    settings: SubsystemSettings,
}

/// One host of one subsystem.
pub(crate) struct Host {
    subsystem: Arc<Subsystem>,
    nqn: Nqn,
    /// How many of the host's controllers are connected to the subsystem.
    controller_count: Atomic<usize>,
    /// The time of `now_ms()` until which the host is expected back, because it went without a
    /// shutdown.
    expected_until: Atomic<i64>,
}

impl Host {
    /// Whether the host is connected or is expected back, and so keeps its subsystem's settings
    /// fixed.
    fn is_present(&self) -> bool {
        self.controller_count.load(Acquire) != 0 || now_ms() < self.expected_until.load(Relaxed)
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_fmt(fmt!("subsystem={} host={}", self.subsystem.nqn, self.nqn))
    }
}

/// The module's record of a `struct nvmet_ctrl` with PI, which all of the controller's queues
/// share.
pub(crate) struct Controller {
    pub(crate) host: Arc<Host>,
    /// The address of the `struct nvmet_ctrl`, by which I/O queues find this record when they
    /// connect. It is set to 0 when the admin queue goes, so that no more queues do.
    key: Atomic<usize>,
    /// The controller's CNTLID.
    id: u16,
    /// The controller's configuration before any greeting.
    initial_config: ControllerConfig,
    /// `has_greeted`, `gives_profiles` and `has_io_queues` change only under `Hosts::lists`.
    has_greeted: Atomic<bool>,
    gives_profiles: Atomic<bool>,
    has_io_queues: Atomic<bool>,
    /// The first four bytes of the host's Host Behavior Support data. The module only returns them
    /// in Get Features, and does not act on them.
    pub(crate) behavior: Atomic<u32>,
    /// This is 1 while the controller is included in `Host::controller_count`, and 0 afterwards.
    is_counted: Atomic<u32>,
}

impl Controller {
    /// The controller's current configuration. Each command asks for it, so this takes no lock.
    #[inline]
    pub(crate) fn config(&self) -> ControllerConfig {
        let greeting = self.has_greeted.load(Acquire).then(|| Greeting {
            gives_profiles: self.gives_profiles.load(Relaxed),
        });
        ControllerConfig {
            greeting,
            ..self.initial_config
        }
    }

    /// Takes the controller out of its host's count. If the host `is_expected_back`, the subsystem
    /// keeps its settings for [`ABSENCE_MS`] more. Only the first call has an effect. Any context.
    pub(crate) fn mark_disconnected(&self, is_expected_back: bool) {
        if self.is_counted.xchg(0, Relaxed) != 0 {
            let until = is_expected_back.then(|| now_ms().saturating_add(ABSENCE_MS));
            self.host.expected_until.store(until.unwrap_or(0), Relaxed);
            self.host.controller_count.fetch_sub(1, Release);
        }
    }
}

/// A queue's reference to its controller. Dropping the admin queue's reference marks the controller
/// as disconnected.
pub(crate) struct ControllerRef {
    pub(crate) controller: Arc<Controller>,
    is_admin: bool,
}

impl Drop for ControllerRef {
    fn drop(&mut self) {
        if self.is_admin {
            self.controller.key.store(0, Relaxed);
            self.controller.mark_disconnected(true);
        }
    }
}

/// The hosts and controllers. Those that have gone are removed when a later admin queue connects.
#[derive(Default)]
struct Lists {
    hosts: KVec<Arc<Host>>,
    controllers: KVec<Arc<Controller>>,
}

impl Lists {
    /// Finds the host of `connect`, or adds it. A new host shares the settings of the subsystem's
    /// other hosts, or takes the parameters' current values if there are none.
    fn find_or_add_host(&mut self, connect: &Connect<'_>) -> Result<Arc<Host>> {
        self.hosts.retain(|host| host.is_present());
        let peers = || {
            self.hosts
                .iter()
                .filter(|host| *host.subsystem.nqn.0 == *connect.subsystem)
        };
        if let Some(known) = peers().find(|host| *host.nqn.0 == *connect.host) {
            return Ok(known.clone());
        }
        let subsystem = match peers().next() {
            Some(peer) => peer.subsystem.clone(),
            None => Arc::new(
                Subsystem {
                    nqn: Nqn(connect.subsystem.try_into()?),
                    settings: params::subsystem_settings(),
                },
                GFP_KERNEL,
            )?,
        };
        let host = Host {
            subsystem,
            nqn: Nqn(connect.host.try_into()?),
            controller_count: Atomic::new(0),
            expected_until: Atomic::new(0),
        };
        let host = Arc::new(host, GFP_KERNEL)?;
        self.hosts.push(host.clone(), GFP_KERNEL)?;
        Ok(host)
    }

    fn connected(&self) -> impl Iterator<Item = &Arc<Controller>> {
        self.controllers
            .iter()
            .filter(|controller| controller.is_counted.load(Relaxed) != 0)
    }
}

/// Every host and controller of the target whose port and subsystem both have PI on.
#[pin_data]
pub(crate) struct Hosts {
    #[pin]
    lists: Mutex<Lists>,
}

impl Hosts {
    pub(crate) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            lists <- new_mutex!(Lists::default()),
        })
    }

    /// Enters a queue in its controller, whose record an admin queue creates. Returns `None` unless
    /// the port and the subsystem both had PI on when the controller was made.
    pub(crate) fn join(
        &self,
        connect: &Connect<'_>,
        has_handover: bool,
    ) -> Result<Option<ControllerRef>> {
        let mut lists = self.lists.lock();
        if !connect.is_admin {
            let controller = lists
                .controllers
                .iter()
                .find(|controller| controller.key.load(Relaxed) == connect.key);
            controller.inspect(|controller| controller.has_io_queues.store(true, Relaxed));
            return match controller.cloned() {
                // The admin queue has gone, and the controller's configuration with it.
                None if connect.has_pi => Err(ENODEV),
                controller => Ok(controller.map(|controller| ControllerRef {
                    controller,
                    is_admin: false,
                })),
            };
        }
        // The core frees a `struct nvmet_ctrl` before the driver destroys its admin queue, so a new
        // controller can have the `key` of a record that is still listed.
        lists
            .controllers
            .retain(|controller| ![0, connect.key].contains(&controller.key.load(Relaxed)));
        if !connect.has_pi {
            return Ok(None);
        }
        let host = lists.find_or_add_host(connect)?;
        let controller = Controller {
            initial_config: ControllerConfig {
                settings: host.subsystem.settings,
                has_engine: params::SHARED.pi_engine.get().engine(has_handover) != Engine::None,
                has_handover,
                is_passthru: connect.is_passthru,
                greeting: None,
            },
            host,
            key: Atomic::new(connect.key),
            id: connect.id,
            has_greeted: Atomic::new(false),
            gives_profiles: Atomic::new(false),
            has_io_queues: Atomic::new(false),
            behavior: Atomic::new(0),
            is_counted: Atomic::new(1),
        };
        let controller = Arc::new(controller, GFP_KERNEL)?;
        lists.controllers.push(controller.clone(), GFP_KERNEL)?;
        controller.host.controller_count.add(1, Relaxed);
        Ok(Some(ControllerRef {
            controller,
            is_admin: true,
        }))
    }

    /// Records a greeting, or returns the NVMe status from [`ControllerConfig::check_greeting`]. If
    /// the greeting is valid, `accept` runs before any I/O queue of the controller can connect.
    pub(crate) fn greet(
        &self,
        controller: &Controller,
        dwords: [u32; 6],
        data_len: usize,
        accept: impl FnOnce(),
    ) -> Result<(), u16> {
        let _lists = self.lists.lock();
        let greeting = controller.config().check_greeting(
            dwords,
            data_len,
            controller.has_io_queues.load(Relaxed),
        )?;
        controller
            .gives_profiles
            .store(greeting.gives_profiles, Relaxed);
        controller.has_greeted.store(true, Release);
        accept();
        Ok(())
    }

    /// Writes the sysfs file `exceptions`, which has a line for each subsystem whose hosts do not
    /// get what the parameters currently say.
    pub(crate) fn show_exceptions(&self, out: &mut dyn Write) -> fmt::Result {
        let (lists, current) = (self.lists.lock(), params::subsystem_settings());
        let mut shown: [Option<&Arc<Subsystem>>; MAX_LINES] = [None; MAX_LINES];
        let unprotected = |subsystem: &Arc<Subsystem>| {
            let own = lists
                .connected()
                .filter(|controller| Arc::ptr_eq(&controller.host.subsystem, subsystem));
            own.filter(|controller| !controller.initial_config.has_engine)
                .count()
        };
        let mut present = lists
            .hosts
            .iter()
            .filter(|host| host.is_present())
            .map(|host| &host.subsystem);
        for line in 0..MAX_LINES {
            let is_new = |subsystem| {
                !shown
                    .iter()
                    .flatten()
                    .any(|old| Arc::ptr_eq(old, subsystem))
            };
            let Some(subsystem) = present.find(|&candidate| {
                is_new(candidate) && (candidate.settings != current || unprotected(candidate) != 0)
            }) else {
                break;
            };
            shown.rotate_right(1);
            shown[0] = Some(subsystem);
            let settings = subsystem.settings;
            out.write_str(if line == 0 { "" } else { "\n" })?;
            write!(
                out,
                "wire_format={} protect_plain=",
                settings.wire_format.name()
            )?;
            Bool::show_value(settings.protects_plain, out)?;
            out.write_str(" all_hosts=")?;
            Bool::show_value(settings.serve_all(), out)?;
            out.write_fmt(fmt!(
                " unprotected={} subsystem={}",
                unprotected(subsystem),
                subsystem.nqn
            ))?;
        }
        Ok(())
    }

    /// Counts the controllers that would get more PI if their hosts were ours.
    pub(crate) fn limited(&self) -> usize {
        let lists = self.lists.lock();
        let configs = lists.connected().map(|controller| controller.config());
        configs
            .filter(|config| config.takes_greeting() && config.grant() != Grant::Full)
            .count()
    }

    /// Writes the debugfs file `hosts`, which has a line for each connected controller whose port
    /// and subsystem both have PI on.
    pub(crate) fn show_controllers(&self, out: &mut dyn Write) -> fmt::Result {
        let word = |is_so| if is_so { "Y" } else { "N" };
        self.lists.lock().connected().try_for_each(|controller| {
            let config = controller.config();
            let grant = if config.is_passthru {
                Grant::None
            } else {
                config.grant()
            };
            out.write_fmt(fmt!(
                "cntlid={} pi={} ours={} engine={} handover={} {}\n",
                controller.id,
                grant.name(),
                word(config.greeting.is_some()),
                word(config.has_engine),
                word(config.has_handover),
                *controller.host
            ))
        })
    }
}
