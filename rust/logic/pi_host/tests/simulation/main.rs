// SPDX-License-Identifier: GPL-2.0

//! Drives the crate with seeded sequences of events: paths that come, go, change their format and
//! damage data, in any order and under I/O.
//!
//! `SEED` picks another run, and `SEQUENCES` its length. A failure prints the number of its
//! sequence, and `ONLY` with that number repeats it and prints its events.

mod io;
#[path = "../support/mod.rs"]
#[allow(dead_code)]
mod support;
mod world;

use io::Io;
use pi_host::attempt::Origin;
use pi_host::policy::Policy;
use pi_host::request::{RequestSnapshot, Sender, READ, WRITE};
use pi_host::{reconcile, scan, PathOps};
use pi_rules::Mode;
use pi_settings::EngineChoice;
use std::cell::Cell;
use world::{Cable, Ctrl, Link, Port, Random, World, NSIDS, PATHS};

const SEQUENCES: u64 = 100_000;
const TUPLE: (u8, u8, u16) = (8, 1, 0);
/// A port's metadata: a tuple, none, wide, a 64-bit guard, no PI, and a guard that cannot be
/// served.
const METADATA: [(u8, u8, u16); 8] = [
    TUPLE,
    TUPLE,
    TUPLE,
    (0, 0, 0),
    (64, 1, 0),
    (16, 1, 2),
    (8, 0, 0),
    (16, 1, 1),
];
/// The byte of each namespace that may be bad on the medium.
const ROTTEN_AT: u64 = 1 << 20;
/// The longest pause between two scans of a worker's, and a little more.
const RESCAN_MS: i64 = 70_000;
/// All is quiet this long after the last event: the longest suspension has ended.
const CALM_MS: i64 = 400_000;

#[derive(Clone, Copy, Debug)]
enum Event {
    Connect(usize),
    Disconnect(usize),
    Drop(usize),
    Rescan(usize),
    /// The port changes. The host hears of that at once only if the flag is set.
    Port(usize, Port, bool),
    /// The namespaces are formatted with blocks of this size's log2. Only that path hears of it.
    Format(u8, usize),
    Rot(u32),
    Submit(u8, u32, u64, u32),
    Pause(i64),
}

/// How often the run has come across what it is there to try.
#[derive(Debug, Default)]
struct Tally {
    served: usize,
    failed: usize,
    suspensions: usize,
    failovers: usize,
}

struct Run<'a> {
    world: &'a World,
    policy: Policy,
    max_retries: u8,
    /// Whether ports differ in more than their cables. If not, the run expects more.
    is_mixed: bool,
    ios: Vec<Io>,
    tally: &'a mut Tally,
}

impl Run<'_> {
    fn draw(&self) -> Event {
        let (random, index) = (&self.world.random, self.world.random.below(PATHS));
        let mut port = self.world.ports[index].get();
        match random.below(if self.is_mixed { 20 } else { 15 }) {
            0 | 1 => return Event::Connect(index),
            2 => {
                return random.pick(&[
                    Event::Disconnect(index),
                    Event::Drop(index),
                    Event::Rescan(index),
                ])
            }
            3 => return Event::Rot(random.pick(&NSIDS)),
            4..=8 => {
                return Event::Submit(
                    random.pick(&[READ, WRITE]),
                    random.pick(&NSIDS),
                    random.pick(&[0, ROTTEN_AT]),
                    random.pick(&[8 << 10, 8 << 10, 128 << 10]),
                )
            }
            9..=11 => return Event::Pause(random.pick(&[1, 5, 50, 300, 6000])),
            12 | 13 => port.cable = random.pick(&[Cable::Sound, Cable::Stuck, Cable::Noisy]),
            14 => port.is_inaccessible = !port.is_inaccessible,
            15 | 16 => port.metadata = random.pick(&METADATA),
            17 => return Event::Format(random.pick(&[9, 12, 12, 20]), index),
            18 => port.odd_shift = random.pick(&[None, Some(9), Some(12)]),
            _ => (port.fails_identify, port.lacks_memory) = (random.one_in(2), random.one_in(2)),
        }
        Event::Port(index, port, self.is_mixed && random.one_in(2))
    }

    fn connect(&self, index: usize) {
        let (link, mut policy) = (Link(self.world, index), self.policy);
        let others = self
            .world
            .links()
            .any(|other| other.policy().gives_profiles());
        policy.connect(self.world.random.one_in(2), others);
        self.world.ctrls[index]
            .borrow_mut()
            .get_or_insert_with(|| Ctrl {
                policy,
                is_live: false,
                disks: [None; 2],
                is_confirmed: [false; 2],
                records: [None; 2],
                state: Default::default(),
                worker: None,
                scan: None,
                is_scan_queued: false,
            });
        if !link.controller().is_live {
            let identify = |nsid, wants_guard| {
                match wants_guard {
                    true => link.identify_guard(nsid),
                    false => drop(link.identify(nsid)),
                }
                Ok::<(), ()>(())
            };
            scan::renew(&link, identify).unwrap();
            link.with(|ctrl| ctrl.is_live = true);
            link.queue_scan();
        }
    }

    fn apply(&mut self, event: Event) {
        let world = self.world;
        let link = |index| world.links().find(|link| link.1 == index);
        match event {
            Event::Connect(index) => self.connect(index),
            Event::Drop(index) | Event::Disconnect(index) => {
                link(index).into_iter().for_each(|link| {
                    link.with(|ctrl| {
                        (ctrl.is_live, ctrl.scan, ctrl.is_confirmed) = (false, None, [false; 2])
                    });
                    scan::wake_others(&link);
                    world.ctrls[index]
                        .borrow_mut()
                        .take_if(|_| matches!(event, Event::Disconnect(_)));
                })
            }
            Event::Rescan(index) => link(index).iter().for_each(Link::queue_scan),
            Event::Port(index, port, is_told) => {
                world.ports[index].set(port);
                link(index)
                    .filter(|_| is_told)
                    .iter()
                    .for_each(Link::queue_scan);
            }
            Event::Format(shift, index) => {
                world.block_shift.set(shift);
                link(index).iter().for_each(Link::queue_scan);
            }
            Event::Rot(nsid) => world
                .rotten
                .set(Some((nsid, ROTTEN_AT >> world.block_shift.get()))),
            Event::Submit(opcode, nsid, start, bytes) => {
                self.ios.push(self.new_io(opcode, nsid, start, bytes))
            }
            Event::Pause(ms) => drop(self.advance(ms)),
        }
    }

    fn new_io(&self, opcode: u8, nsid: u32, start: u64, bytes: u32) -> Io {
        let sender = if self.world.is_native {
            Sender::Multipath
        } else {
            Sender::DeviceMapper
        };
        Io {
            rq: RequestSnapshot {
                sender,
                sector: start >> 9,
                bytes,
                opcode,
                nsid,
                ..RequestSnapshot::default()
            },
            may_change: self.world.random.one_in(8),
            due: self.world.now.get(),
            on_path: None,
            failed: [false; PATHS],
            was_turned_away: false,
            sends: 0,
            last_origin: None,
        }
    }

    /// Runs the workers, the scans and the requests for up to so long, or until all are idle.
    /// Returns the last request that has ended, and whether it succeeded.
    fn advance(&mut self, ms: i64) -> Option<(Io, bool)> {
        let (world, end, mut last) = (self.world, self.world.now.get() + ms, None);
        loop {
            let timers = world
                .links()
                .flat_map(|link| link.with(|ctrl| [ctrl.worker, ctrl.scan.map(|scan| scan.1)]));
            let next = timers
                .flatten()
                .chain(self.ios.iter().map(|io| io.due))
                .min();
            let Some(now) = next
                .filter(|&next| next <= end)
                .map(|next| next.max(world.now.get()))
            else {
                world.now.set(end);
                return last;
            };
            world.now.set(now);
            for link in world.links() {
                if let Some((index, _)) = link.with(|ctrl| ctrl.scan.filter(|scan| scan.1 <= now)) {
                    link.scan_step(index);
                }
                if link
                    .with(|ctrl| ctrl.worker.take_if(|due| *due <= now))
                    .is_some()
                {
                    let again = reconcile::run(&link).map(|ms| now + ms);
                    link.with(|ctrl| ctrl.worker = ctrl.worker.or(again));
                }
            }
            self.ios.retain_mut(|io| {
                let Some(is_served) = (io.due <= now)
                    .then(|| io.step(world, self.max_retries))
                    .flatten()
                else {
                    return true;
                };
                *if is_served {
                    &mut self.tally.served
                } else {
                    &mut self.tally.failed
                } += 1;
                self.tally.failovers += usize::from(is_served && io.was_turned_away);
                last = Some((*io, is_served));
                false
            });
        }
    }

    /// Sends one request, and waits for it alone.
    fn try_io(&mut self, opcode: u8, nsid: u32, start: u64) -> (Io, bool) {
        self.apply(Event::Submit(opcode, nsid, start, 8 << 10));
        (0..100)
            .find_map(|_| self.advance(100))
            .expect("a request has not ended within ten seconds")
    }

    /// Lets every target answer again, and expects the host to come to rest.
    fn calm_down(&mut self) {
        let world = self.world;
        for port in &world.ports {
            port.set(Port {
                fails_identify: false,
                lacks_memory: false,
                ..port.get()
            });
        }
        // The core keeps a request while every path is down or inaccessible, so one must not be.
        world.links().for_each(|link| self.connect(link.1));
        world.scans.set(0);
        self.advance(RESCAN_MS);
        for nsid in NSIDS {
            let with_disk = || world.links().filter(move |link| link.disk(nsid).is_some());
            let is_shut = |link: Link<'_>| {
                link.port().is_inaccessible
                    || link
                        .record(nsid)
                        .is_some_and(|record| record.standing == pi_host::Standing::Replaced)
            };
            if with_disk().all(is_shut) {
                world.ports.iter().for_each(|port| {
                    port.set(Port {
                        is_inaccessible: false,
                        ..port.get()
                    })
                });
            }
        }
        self.advance(CALM_MS);
        assert!(
            self.ios.is_empty(),
            "a request has not ended: {:?}",
            self.ios
        );
        self.advance(CALM_MS);
        let is_idle = world
            .links()
            .all(|link| link.with(|ctrl| ctrl.worker.is_none() && ctrl.scan.is_none()));
        assert!(
            is_idle && world.scans.get() < 200,
            "the scans go on for ever"
        );
    }

    /// With ports that are alike but for their cables, one sound path is enough for any request.
    fn expect_service(&mut self) {
        let world = self.world;
        let open = || world.links().filter(|link| !link.port().is_inaccessible);
        let has_sound_path = open().any(|link| link.port().cable == Cable::Sound);
        let is_all_sound = open().all(|link| link.port().cable == Cable::Sound);
        // A path that damages only some transfers can read a block in another path's cross-check.
        let is_steady = open().all(|link| link.port().cable != Cable::Noisy);
        for opcode in [world.random.pick(&[READ, WRITE]), READ] {
            let (io, is_served) = self.try_io(opcode, world.random.pick(&NSIDS), 0);
            assert!(
                is_served || !has_sound_path || !is_steady,
                "a request has failed beside a sound path: {io:?}"
            );
            assert!(
                !io.was_turned_away || open().count() > 1,
                "the last usable path has been taken away"
            );
        }
        if let Some((nsid, _)) = world
            .rotten
            .get()
            .filter(|_| is_all_sound && has_sound_path)
        {
            let before = world.suspensions.get();
            let (io, is_served) = self.try_io(READ, nsid, ROTTEN_AT);
            assert_eq!(
                (is_served, io.last_origin, world.suspensions.get()),
                (false, Some(Origin::Medium), before),
                "damage on the medium is blamed on a path"
            );
        }
        // A path that is out of use serves at once when it becomes the last.
        if let Some(last) = open().next() {
            world.ports[last.1].set(Port {
                cable: Cable::Sound,
                ..last.port()
            });
            for other in (0..PATHS).filter(|&index| index != last.1) {
                let standby = Port {
                    is_inaccessible: true,
                    ..world.ports[other].get()
                };
                let events = [
                    Event::Drop(other),
                    Event::Disconnect(other),
                    Event::Port(other, standby, false),
                ];
                self.apply(world.random.pick(&events));
            }
            let start = world.now.get();
            assert!(
                self.try_io(WRITE, 0, 0).1 && world.now.get() - start <= 1000,
                "the last usable path stays out of use"
            );
        }
    }
}

fn run_sequence(seed: u64, is_verbose: bool, tally: &mut Tally) {
    let random = Random(Cell::new(seed));
    let (is_spdk, is_native, is_mixed) = (random.one_in(3), !random.one_in(3), random.one_in(2));
    let world = &World {
        random,
        now: Cell::new(1_000_000),
        is_native,
        block_shift: Cell::new(9),
        ports: [(); PATHS].map(|()| {
            Cell::new(Port {
                metadata: TUPLE,
                is_spdk,
                ..Port::default()
            })
        }),
        ctrls: Default::default(),
        heads: Default::default(),
        rotten: Cell::new(None),
        scans: Cell::new(0),
        suspensions: Cell::new(0),
    };
    let rule = world.random.pick(&[
        None,
        None,
        Some(Mode::Strict),
        is_mixed.then_some(Mode::Off),
    ]);
    let choice = world.random.pick(&[EngineChoice::Auto, EngineChoice::Any]);
    let (policy, max_retries) = (Policy::new(true, rule, choice), world.random.pick(&[1, 5]));
    if is_verbose {
        println!("spdk={is_spdk} native={is_native} mixed={is_mixed}");
        println!("rule={rule:?} pi_engine={choice:?} max_retries={max_retries}");
    }
    let mut run = Run {
        world,
        policy,
        max_retries,
        is_mixed,
        ios: Vec::new(),
        tally,
    };
    (0..=world.random.below(PATHS)).for_each(|index| run.connect(index));
    for _ in 0..world.random.below(30) {
        let event = run.draw();
        if is_verbose {
            println!("{}: {event:?}", world.now.get());
        }
        run.apply(event);
    }
    run.calm_down();
    if !is_mixed {
        run.expect_service();
    }
    run.tally.suspensions += world.suspensions.get();
}

/// Names the sequence that is running if the test fails.
struct Blame(u64, u64);

impl Drop for Blame {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("repeat this with SEED={} ONLY={}", self.0, self.1);
        }
    }
}

#[test]
fn any_sequence_of_events_ends_well() {
    let number = |name| {
        std::env::var(name)
            .ok()
            .map(|text| text.parse::<u64>().expect("a number"))
    };
    let (seed, only) = (number("SEED").unwrap_or(1), number("ONLY"));
    let count = number("SEQUENCES").unwrap_or(SEQUENCES);
    let mut tally = Tally::default();
    for index in only.map_or(0..count, |only| only..only + 1) {
        let _blame = Blame(seed, index);
        run_sequence(
            ((seed << 32) | index).wrapping_mul(0x2545_f491_4f6c_dd1d),
            only.is_some(),
            &mut tally,
        );
    }
    println!("{count} sequences: {tally:?}");
    let least = [
        tally.served,
        tally.failed,
        tally.suspensions,
        tally.failovers,
    ]
    .into_iter()
    .min();
    assert!(
        only.is_some() || least > Some(count as usize / 50),
        "the sequences try too little: {tally:?}"
    );
}
