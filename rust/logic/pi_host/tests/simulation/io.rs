// SPDX-License-Identifier: GPL-2.0

//! Requests: the multipath that chooses their paths, the driver that carries them, and the target.

use crate::world::{Cable, Link, World};
use pi_engine::{status, Command, Damage, Findings};
use pi_host::attempt::{Attempt, Next, Observed, Origin, Seen, Verdict};
use pi_host::request::{RequestSnapshot, Sender, READ};
use pi_host::route::{Place, Route};
use pi_host::transit::{self, NotSent};
use pi_host::{PathOps, Probe};
use t10pi::{Field, Mismatch};

const ANA_INACCESSIBLE: u16 = 0x302;
const HOST_PATH_ERROR: u16 = 0x370;
/// How soon the block layer offers a request again that had to wait.
const WAIT_MS: i64 = 40;

/// What the target does with a command, what the host then sees, and whether the data is bad.
fn exchange(
    link: Link<'_>,
    rq: &RequestSnapshot,
    route: &Route,
    may_change: bool,
) -> (Observed, bool) {
    let (world, port) = (link.0, link.port());
    let answer = |status| {
        (
            Observed {
                status,
                seen: Seen::Nothing,
            },
            false,
        )
    };
    assert!(
        link.with(|ctrl| ctrl.is_confirmed[rq.nsid as usize]),
        "a command has the format of an earlier connection"
    );
    let sent = route
        .plan
        .map_or(rq.bytes as usize, |plan| plan.layout.wire_len());
    let fits = |format: &t10pi::Format| route.command.layout_at_target(*format).wire_len() == sent;
    let Some(format) = link.true_format().filter(fits) else {
        return answer(status::BAD_LENGTH | status::DO_NOT_RETRY);
    };
    if port.is_inaccessible {
        return answer(ANA_INACCESSIBLE);
    }
    // Without PI on the wire, nobody can see damage.
    let Some(plan) = route
        .plan
        .filter(|plan| plan.layout.wire == format && format.has_pi() && !route.command.has_pract())
    else {
        assert!(
            !link.constraints().is_strict
                || route.plan.is_some_and(|plan| plan.layout.wire.has_pi()),
            "a strict rule let I/O go unprotected"
        );
        return answer(0);
    };

    let damage = |block, actual| Damage {
        block,
        mismatch: Mismatch {
            field: Field::Guard,
            expected: 0,
            actual,
        },
    };
    let on_wire = match port.cable {
        Cable::Stuck => Some(damage(0, 2 + link.1 as u64)),
        Cable::Noisy if world.random.one_in(2) => {
            Some(damage(0, 9 + world.random.below(1 << 30) as u64))
        }
        Cable::Noisy | Cable::Sound => None,
    };
    let wire = |damage| {
        Seen::Wire(Findings {
            damage,
            ..Findings::default()
        })
    };
    let is_checked = route.command.control & Command::CHECK_GUARD != 0;
    if rq.opcode != READ {
        let refusal = if port.is_spdk {
            status::INTERNAL
        } else {
            status::of(Field::Guard)
        };
        let has_changed = may_change && plan.can_offload && plan.place == Place::Absent;
        let status = if on_wire.is_some() && is_checked {
            refusal
        } else {
            0
        };
        let seen = if has_changed {
            Seen::Memory(damage(0, 1))
        } else {
            wire(None)
        };
        return (Observed { status, seen }, on_wire.is_some() || has_changed);
    }
    let rotten = world.rotten.get().filter(|(nsid, _)| *nsid == rq.nsid);
    let index = rotten.and_then(|(_, block)| block.checked_sub(route.slba));
    let on_medium = index
        .filter(|&index| index < plan.layout.blocks as u64)
        .map(|index| damage(index as usize, 1));
    let status = if on_medium.is_some() && is_checked && !port.is_spdk {
        status::of(Field::Guard)
    } else {
        0
    };
    let found = on_wire.or(on_medium);
    (
        Observed {
            status,
            seen: wire(found.filter(|_| plan.layout.scheme.checks.guard)),
        },
        found.is_some(),
    )
}

/// Makes one attempt, as the driver does. Returns its verdict, and whether the data is bad.
fn send(
    link: Link<'_>,
    rq: &RequestSnapshot,
    attempt: &mut Attempt,
    may_change: bool,
) -> Result<(Verdict, bool), NotSent> {
    let route = transit::begin(&link, rq, None, attempt)?;
    let (observed, is_bad) = exchange(link, rq, &route, may_change);
    let sent = RequestSnapshot {
        slba: route.slba,
        command: route.command,
        ..*rq
    };
    let verdict = transit::conclude(&link, &sent, route.plan.as_ref(), attempt, observed);
    assert!(
        verdict.status != 0 || !matches!(verdict.next, Next::Retry(_)),
        "a retry would pass for a new request"
    );
    Ok((verdict, is_bad))
}

pub fn probe(
    link: Link<'_>,
    Probe {
        nsid,
        block,
        control,
        len,
        ..
    }: Probe,
) -> Option<u16> {
    let rq = RequestSnapshot {
        sender: Sender::Passthrough,
        bytes: len as u32,
        opcode: READ,
        nsid,
        slba: block,
        command: Command {
            control,
            ref_tag: block,
            ..Command::default()
        },
        ..RequestSnapshot::default()
    };
    let mut attempt = Attempt::default();
    while link.controller().is_live {
        let (verdict, _) = send(link, &rq, &mut attempt, false).ok()?;
        if verdict.next == Next::Complete {
            return Some(verdict.status);
        }
    }
    None
}

/// A request of the block layer's, from its submission to its end.
#[derive(Clone, Copy, Debug)]
pub struct Io {
    pub rq: RequestSnapshot,
    pub may_change: bool,
    /// When it is next offered to a path.
    pub due: i64,
    /// Its path, its attempt there, and the core's count of retries.
    pub on_path: Option<(usize, Attempt, u8)>,
    /// The paths that dm-multipath has failed. Its path checker restores them for later requests.
    pub failed: [bool; crate::world::PATHS],
    /// Whether the driver has told dm-multipath to choose another path.
    pub was_turned_away: bool,
    pub sends: usize,
    pub last_origin: Option<Origin>,
}

impl Io {
    fn choose<'a>(&self, world: &'a World) -> Option<Link<'a>> {
        let is_open = |link: &Link<'_>| match world.is_native {
            true => link.is_usable(self.rq.nsid),
            false => link.disk(self.rq.nsid).is_some() && !self.failed[link.1],
        };
        // The default policy stays with the first path for as long as that can be used.
        world.links().find(is_open)
    }

    /// Takes the request one step further. Returns whether it has succeeded, once it has ended.
    pub fn step(&mut self, world: &World, max_retries: u8) -> Option<bool> {
        self.due = world.now.get() + 1;
        let kept = self
            .on_path
            .filter(|(index, ..)| world.ctrls[*index].borrow().is_some());
        let chosen = || Some((self.choose(world)?.1, Attempt::default(), 0));
        let Some((index, mut attempt, retries)) = kept.or_else(chosen) else {
            // The core keeps a request for as long as any controller has its namespace.
            self.due += 10 * WAIT_MS;
            let is_kept =
                world.is_native && world.links().any(|link| link.disk(self.rq.nsid).is_some());
            return (!is_kept).then_some(false);
        };
        let link = Link(world, index);
        let ns = link.namespace(self.rq.nsid).unwrap_or_default();
        (self.rq.path_tuple_size, self.rq.disk_tuple_size) =
            (ns.path_tuple_size, ns.disk_tuple_size);
        self.on_path = Some((index, attempt, retries));
        let sent = link
            .controller()
            .is_live
            .then(|| send(link, &self.rq, &mut attempt, self.may_change));
        let status = match sent {
            Some(Err(NotSent::Wait)) => {
                self.due += WAIT_MS;
                return None;
            }
            Some(Err(NotSent::Refused(_))) => return Some(false),
            Some(Err(NotSent::OtherPath)) => {
                self.was_turned_away = true;
                HOST_PATH_ERROR
            }
            None => HOST_PATH_ERROR,
            Some(Ok((verdict, is_bad))) => {
                assert!(verdict.status != 0 || !is_bad, "bad data has a good status");
                self.sends += 1;
                assert!(self.sends < 500, "a request is sent again and again");
                self.last_origin = verdict
                    .finding
                    .map(|finding| finding.origin)
                    .or(self.last_origin);
                if let Next::Continue(done) = verdict.next {
                    (self.rq.sector, self.rq.bytes) =
                        (self.rq.sector + u64::from(done >> 9), self.rq.bytes - done);
                    attempt = Attempt::default();
                }
                self.on_path = Some((index, attempt, retries));
                (verdict.next == Next::Complete).then_some(verdict.status)?
            }
        };
        let may_retry =
            world.is_native && status & status::DO_NOT_RETRY == 0 && retries < max_retries;
        match status::is_of_path(status) {
            _ if status == 0 => return Some(true),
            true if may_retry || !world.is_native => {
                (self.on_path, self.failed[index]) = (None, true)
            }
            false if may_retry => self.on_path = Some((index, attempt, retries + 1)),
            _ => return Some(false),
        }
        None
    }
}
