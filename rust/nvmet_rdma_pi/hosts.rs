// SPDX-License-Identifier: GPL-2.0

//! The hosts that are connected to each subsystem with PI, and the terms that they were given.
//!
//! A host keeps one format for all of its paths to a namespace, and after a reconnect it sends
//! commands before it has looked at that again. So a subsystem's terms are fixed while any host is
//! connected to it, or is likely to come back.

use crate::params::Terms;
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
use pi_settings::Word;

/// How long Linux tries to reconnect, unless it is told otherwise.
const ABSENCE_MS: i64 = 600_000;
/// So many of the longest lines that [`Subsystems::show`] makes fit the page that sysfs gives.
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

pub(crate) struct Subsystem {
    pub(crate) nqn: Nqn,
    pub(crate) terms: Terms,
    controllers: Atomic<usize>,
    /// Those of them that have no PI, because their adapter has no engine.
    unprotected: Atomic<usize>,
    /// Until this time, a host that went without a shutdown is expected back.
    expected_until: Atomic<i64>,
}

impl Subsystem {
    fn is_in_use(&self) -> bool {
        self.controllers.load(Acquire) != 0 || now_ms() < self.expected_until.load(Relaxed)
    }
}

/// The two ends of a connection.
pub(crate) struct Link {
    pub(crate) subsystem: Arc<Subsystem>,
    pub(crate) host: Nqn,
}

/// What a queue's controller is, as far as PI goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Admin,
    /// An admin queue whose controller was meant to have PI, and has none.
    Unprotected,
    Io,
}

/// A queue's place in a subsystem. That of an admin queue counts for its controller.
pub(crate) struct Member {
    pub(crate) link: Arc<Link>,
    role: Role,
    /// 1 while it is counted.
    is_counted: Atomic<u32>,
}

impl Member {
    /// Ends the count, if it has not ended. Any context.
    pub(crate) fn leave(&self, is_expected_back: bool) {
        if self.is_counted.xchg(0, Relaxed) == 0 {
            return;
        }
        let subsystem = &self.link.subsystem;
        let until = is_expected_back.then(|| now_ms().saturating_add(ABSENCE_MS));
        subsystem.expected_until.store(until.unwrap_or(0), Relaxed);
        if self.role == Role::Unprotected {
            subsystem.unprotected.fetch_sub(1, Relaxed);
        }
        subsystem.controllers.fetch_sub(1, Release);
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.leave(true);
    }
}

#[pin_data]
pub(crate) struct Subsystems {
    #[pin]
    all: Mutex<KVec<Arc<Subsystem>>>,
}

impl Subsystems {
    pub(crate) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            all <- new_mutex!(KVec::new()),
        })
    }

    pub(crate) fn join(&self, nqn: &CStr, host: &CStr, role: Role) -> Result<Member> {
        let mut all = self.all.lock();
        all.retain(|it| it.is_in_use());
        let subsystem = match all.iter().find(|it| *it.nqn.0 == *nqn) {
            Some(known) => known.clone(),
            None => {
                let new = Subsystem {
                    nqn: Nqn(nqn.try_into()?),
                    terms: Terms::current(),
                    controllers: Atomic::new(0),
                    unprotected: Atomic::new(0),
                    expected_until: Atomic::new(0),
                };
                let new = Arc::new(new, GFP_KERNEL)?;
                all.push(new.clone(), GFP_KERNEL)?;
                new
            }
        };
        let host = Nqn(host.try_into()?);
        let link = Arc::new(Link { subsystem, host }, GFP_KERNEL)?;
        let is_counted = role != Role::Io;
        let counts = &link.subsystem;
        counts.controllers.add(is_counted.into(), Relaxed);
        counts
            .unprotected
            .add((role == Role::Unprotected).into(), Relaxed);
        let is_counted = Atomic::new(is_counted.into());
        Ok(Member {
            link,
            role,
            is_counted,
        })
    }

    /// A line for each subsystem whose hosts do not get what the parameters now say.
    pub(crate) fn show(&self, out: &mut dyn Write) -> fmt::Result {
        let (all, current) = (self.all.lock(), Terms::current());
        let exceptions = all.iter().filter(|it| {
            it.is_in_use() && (it.terms != current || it.unprotected.load(Relaxed) != 0)
        });
        for (line, it) in exceptions.take(MAX_LINES).enumerate() {
            out.write_str(if line == 0 { "" } else { "\n" })?;
            write!(
                out,
                "wire_format={} protect_plain=",
                it.terms.wire_format.name()
            )?;
            Bool::show_value(it.terms.protects_plain, out)?;
            let count = it.unprotected.load(Relaxed);
            out.write_fmt(fmt!(" unprotected={} subsystem={}", count, it.nqn))?;
        }
        Ok(())
    }
}
