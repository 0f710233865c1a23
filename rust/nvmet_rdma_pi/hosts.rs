// SPDX-License-Identifier: GPL-2.0

//! The hosts that are connected to each subsystem with PI, and the terms that they were given.
//!
//! A host keeps one format for all of its paths to a namespace, and after a reconnect it sends
//! commands before it has looked at that again. So a subsystem's terms are fixed while any host is
//! connected to it, or is likely to come back.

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
use pi_target::seat::{
    Grant,
    Seat,
    Terms, //
};

/// How long Linux tries to reconnect, unless it is told otherwise.
const ABSENCE_MS: i64 = 600_000;
/// So many of the longest lines that [`Hosts::show_exceptions`] makes fit the page that sysfs
/// gives.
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

struct Subsystem {
    nqn: Nqn,
    terms: Terms,
}

/// One host of one subsystem.
pub(crate) struct Host {
    subsystem: Arc<Subsystem>,
    nqn: Nqn,
    controllers: Atomic<usize>,
    /// Until this time the host is expected back, because it went without a shutdown.
    expected_until: Atomic<i64>,
}

impl Host {
    fn is_present(&self) -> bool {
        self.controllers.load(Acquire) != 0 || now_ms() < self.expected_until.load(Relaxed)
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_fmt(fmt!("subsystem={} host={}", self.subsystem.nqn, self.nqn))
    }
}

/// A controller, which all of its queues share.
pub(crate) struct Link {
    pub(crate) host: Arc<Host>,
    /// The address of the core's controller, by which its I/O queues find the link. It is 0 once
    /// they must not.
    key: Atomic<usize>,
    id: u16,
    /// Its seat before any greeting.
    first_seat: Seat,
    /// These three change only while [`Hosts`] is locked.
    has_greeted: Atomic<bool>,
    gives_profiles: Atomic<bool>,
    has_io_queues: Atomic<bool>,
    /// The start of the host's Host Behavior Support data, which is only given back to it.
    pub(crate) behavior: Atomic<u32>,
    /// 1 while it counts among its host's controllers.
    is_counted: Atomic<u32>,
}

impl Link {
    #[inline]
    pub(crate) fn seat(&self) -> Seat {
        let greeting = self.has_greeted.load(Acquire).then(|| Greeting {
            gives_profiles: self.gives_profiles.load(Relaxed),
        });
        Seat {
            greeting,
            ..self.first_seat
        }
    }

    /// Stops counting the controller, if that has not happened. Any context.
    pub(crate) fn part(&self, is_expected_back: bool) {
        if self.is_counted.xchg(0, Relaxed) != 0 {
            let until = is_expected_back.then(|| now_ms().saturating_add(ABSENCE_MS));
            self.host.expected_until.store(until.unwrap_or(0), Relaxed);
            self.host.controllers.fetch_sub(1, Release);
        }
    }
}

/// A queue's place in its controller, which ends with the admin queue's.
pub(crate) struct Member {
    pub(crate) link: Arc<Link>,
    is_admin: bool,
}

impl Drop for Member {
    fn drop(&mut self) {
        if self.is_admin {
            self.link.key.store(0, Relaxed);
            self.link.part(true);
        }
    }
}

#[derive(Default)]
struct Lists {
    hosts: KVec<Arc<Host>>,
    links: KVec<Arc<Link>>,
}

impl Lists {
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
                    terms: params::terms(),
                },
                GFP_KERNEL,
            )?,
        };
        let host = Host {
            subsystem,
            nqn: Nqn(connect.host.try_into()?),
            controllers: Atomic::new(0),
            expected_until: Atomic::new(0),
        };
        let host = Arc::new(host, GFP_KERNEL)?;
        self.hosts.push(host.clone(), GFP_KERNEL)?;
        Ok(host)
    }

    fn connected(&self) -> impl Iterator<Item = &Arc<Link>> {
        self.links
            .iter()
            .filter(|link| link.is_counted.load(Relaxed) != 0)
    }
}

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

    /// Enters a queue in its controller. Returns nothing unless both PI switches were on for that.
    pub(crate) fn join(&self, connect: &Connect<'_>, has_handover: bool) -> Result<Option<Member>> {
        let mut lists = self.lists.lock();
        if !connect.is_admin {
            let link = lists
                .links
                .iter()
                .find(|link| link.key.load(Relaxed) == connect.key);
            link.inspect(|link| link.has_io_queues.store(true, Relaxed));
            return match link.cloned() {
                // The admin queue has gone, and the terms with it.
                None if connect.has_pi => Err(ENODEV),
                link => Ok(link.map(|link| Member {
                    link,
                    is_admin: false,
                })),
            };
        }
        // A controller is freed before its admin queue, so a new one can have the same address.
        lists
            .links
            .retain(|link| ![0, connect.key].contains(&link.key.load(Relaxed)));
        if !connect.has_pi {
            return Ok(None);
        }
        let host = lists.find_or_add_host(connect)?;
        let link = Link {
            first_seat: Seat {
                terms: host.subsystem.terms,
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
        let link = Arc::new(link, GFP_KERNEL)?;
        lists.links.push(link.clone(), GFP_KERNEL)?;
        link.host.controllers.add(1, Relaxed);
        Ok(Some(Member {
            link,
            is_admin: true,
        }))
    }

    /// Takes a greeting as [`Seat::hear`] does. If it is good, `accept` runs before any I/O queue
    /// of the controller can connect.
    pub(crate) fn greet(
        &self,
        link: &Link,
        dwords: [u32; 6],
        data_len: usize,
        accept: impl FnOnce(),
    ) -> Result<(), u16> {
        let _lists = self.lists.lock();
        let greeting = link
            .seat()
            .hear(dwords, data_len, link.has_io_queues.load(Relaxed))?;
        link.gives_profiles.store(greeting.gives_profiles, Relaxed);
        link.has_greeted.store(true, Release);
        accept();
        Ok(())
    }

    /// A line for each subsystem whose hosts do not get what the parameters now say.
    pub(crate) fn show_exceptions(&self, out: &mut dyn Write) -> fmt::Result {
        let (lists, current) = (self.lists.lock(), params::terms());
        let mut shown: [Option<&Arc<Subsystem>>; MAX_LINES] = [None; MAX_LINES];
        let unprotected = |subsystem: &Arc<Subsystem>| {
            let own = lists
                .connected()
                .filter(|link| Arc::ptr_eq(&link.host.subsystem, subsystem));
            own.filter(|link| !link.first_seat.has_engine).count()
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
            let Some(subsystem) =
                present.find(|&it| is_new(it) && (it.terms != current || unprotected(it) != 0))
            else {
                break;
            };
            shown.rotate_right(1);
            shown[0] = Some(subsystem);
            let terms = subsystem.terms;
            out.write_str(if line == 0 { "" } else { "\n" })?;
            write!(
                out,
                "wire_format={} protect_plain=",
                terms.wire_format.name()
            )?;
            Bool::show_value(terms.protects_plain, out)?;
            out.write_str(" all_hosts=")?;
            Bool::show_value(terms.serve_all(), out)?;
            out.write_fmt(fmt!(
                " unprotected={} subsystem={}",
                unprotected(subsystem),
                subsystem.nqn
            ))?;
        }
        Ok(())
    }

    /// The controllers that would get more PI if their hosts were ours.
    pub(crate) fn limited(&self) -> usize {
        let lists = self.lists.lock();
        let seats = lists.connected().map(|link| link.seat());
        seats
            .filter(|seat| seat.takes_greeting() && seat.grant() != Grant::Full)
            .count()
    }

    /// A line for each controller whose port and subsystem both have PI on.
    pub(crate) fn show_links(&self, out: &mut dyn Write) -> fmt::Result {
        let word = |is_so| if is_so { "Y" } else { "N" };
        self.lists.lock().connected().try_for_each(|link| {
            let seat = link.seat();
            let grant = if seat.is_passthru {
                Grant::None
            } else {
                seat.grant()
            };
            out.write_fmt(fmt!(
                "cntlid={} pi={} ours={} engine={} handover={} {}\n",
                link.id,
                grant.name(),
                word(seat.greeting.is_some()),
                word(seat.has_engine),
                word(seat.has_handover),
                *link.host
            ))
        })
    }
}
