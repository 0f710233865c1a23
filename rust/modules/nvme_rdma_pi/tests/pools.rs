// SPDX-License-Identifier: GPL-2.0

//! Pools with their real workers, on a device whose MRs are only counted.

use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    },
    time::{
        delay::fsleep,
        Delta, //
    }, //
};
use kernel_ext::{
    wait::WaitRef,
    work::WorkQueue, //
};
use mr_pool::{
    Disposal,
    Event,
    Limits,
    Pool,
    Source,
    Workers, //
};

const LIMITS: Limits = Limits {
    depth: 16,
    reserve: 2,
    idle_ms: 0,
};

/// Whether `condition` comes true within ten seconds.
fn eventually(condition: impl Fn() -> bool) -> bool {
    (0..10_000).any(|_| {
        fsleep(Delta::from_millis(1));
        condition()
    })
}

struct Device {
    /// The MRs that exist or are being made, and the most that may.
    live: Atomic<usize>,
    limit: Atomic<usize>,
    /// While it is set, making an MR does not return.
    is_stalled: Atomic<bool>,
}

struct Mr(Arc<Device>);

impl Drop for Mr {
    fn drop(&mut self) {
        self.0.live.fetch_sub(1, Relaxed);
    }
}

struct Fake {
    device: Arc<Device>,
    wait_ref: Option<WaitRef>,
    is_essential: bool,
    may_linger: bool,
}

impl Source for Fake {
    type Mr = Mr;

    fn create(&self) -> Result<Mr> {
        let device = &self.device;
        let has_room = device.live.fetch_add(1, Relaxed) < device.limit.load(Relaxed);
        let mr = Mr(device.clone());
        if device.is_stalled.load(Relaxed) {
            eventually(|| !device.is_stalled.load(Relaxed));
        }
        has_room.then_some(mr).ok_or(ENOSPC)
    }

    fn is_shortage(&self, error: Error) -> bool {
        error == ENOSPC
    }

    fn shares_device_with(&self, mr: &Mr) -> bool {
        Arc::ptr_eq(&self.device, &mr.0)
    }

    fn is_essential(&self) -> bool {
        self.is_essential
    }

    fn may_linger(&self) -> bool {
        self.may_linger
    }

    fn report(&self, _event: Event, _total: usize) {}
}

struct Rig(Arc<Device>, Arc<Workers<Fake>>);

impl Rig {
    fn new(limit: usize) -> Result<Self> {
        let (live, limit, is_stalled) = (Atomic::new(0), Atomic::new(limit), Atomic::new(false));
        let device = Arc::new(
            Device {
                live,
                limit,
                is_stalled,
            },
            GFP_KERNEL,
        )?;
        let queue = WorkQueue::new(c"pi_test")?;
        Ok(Self(device, Workers::new(&queue, &Disposal::new(&queue)?)?))
    }

    fn source(&self) -> Fake {
        Fake {
            device: self.0.clone(),
            wait_ref: None,
            is_essential: true,
            may_linger: true,
        }
    }

    fn pool(&self, limits: Limits) -> Result<Pool<Fake>> {
        Pool::new(&self.1, self.source(), limits)
    }

    /// A pool with the usual reserve, which holds `depth` MRs as if a load had made it grow.
    fn warm_pool(&self, source: Fake, depth: usize) -> Result<Pool<Fake>> {
        let pool = Pool::new(&self.1, source, Limits { depth, ..LIMITS })?;
        let mut lent = KVVec::new();
        for _ in 0..10_000 {
            core::iter::from_fn(|| pool.take()).try_for_each(|mr| lent.push(mr, GFP_KERNEL))?;
            if lent.len() == depth {
                break;
            }
            fsleep(Delta::from_millis(1));
        }
        lent.into_iter().for_each(|mr| pool.give(mr));
        Ok(pool)
    }

    fn live(&self) -> usize {
        self.0.live.load(Relaxed)
    }
}

#[kunit_tests(nvme_rdma_pi_pools)]
mod suite {
    use super::*;

    #[test]
    fn failure_at_each_allocation_leaks_nothing() -> Result {
        for limit in 0..LIMITS.depth {
            let rig = Rig::new(limit)?;
            assert_eq!(
                rig.pool(Limits {
                    reserve: usize::MAX,
                    ..LIMITS
                })?
                .fill(),
                Err(ENOSPC)
            );
            assert!(eventually(|| rig.live() == 0));
        }
        Ok(())
    }

    #[test]
    fn a_refused_reserve_is_made_when_it_can_be() -> Result {
        let rig = Rig::new(0)?;
        let pool = rig.pool(LIMITS)?;
        assert!(pool.take().is_none());
        fsleep(Delta::from_millis(50));
        rig.0.limit.store(usize::MAX, Relaxed);
        assert!(eventually(|| pool.total() == LIMITS.reserve));
        Ok(())
    }

    #[test]
    fn a_reserve_takes_the_surplus_of_others_but_not_their_reserve() -> Result {
        let rig = Rig::new(5)?;
        let greedy = rig.pool(LIMITS)?;
        greedy.fill()?;
        let lent = [greedy.take(), greedy.take(), greedy.take()];
        assert!(eventually(|| greedy.total() == 5));
        lent.into_iter().flatten().for_each(|mr| greedy.give(mr));

        let (second, third) = (rig.pool(LIMITS)?, rig.pool(LIMITS)?);
        assert_eq!((second.fill(), third.fill()), (Ok(()), Err(ENOSPC)));
        assert_eq!((greedy.total(), second.total(), third.total()), (2, 2, 1));
        Ok(())
    }

    #[test]
    fn many_growing_pools_share_eight_workers() -> Result {
        let (rig, mut pools) = (Rig::new(usize::MAX)?, KVec::new());
        rig.0.is_stalled.store(true, Relaxed);
        for _ in 0..40 {
            pools.push(rig.pool(LIMITS)?, GFP_KERNEL)?;
        }
        pools.iter().for_each(|pool| pool.warm());
        assert!(eventually(|| rig.live() >= 8));
        fsleep(Delta::from_millis(100));
        assert_eq!(rig.live(), 8);
        rig.0.is_stalled.store(false, Relaxed);
        assert!(eventually(|| pools
            .iter()
            .all(|pool| pool.total() == LIMITS.reserve)));
        Ok(())
    }

    #[test]
    fn a_dirty_mr_is_neither_lent_nor_left_to_a_worker() -> Result {
        let rig = Rig::new(1)?;
        let pool = rig.pool(Limits {
            depth: 1,
            reserve: 1,
            idle_ms: 0,
        })?;
        pool.fill()?;
        pool.give_dirty(pool.take().ok_or(ENOENT)?);
        assert!(pool.take().is_none());
        pool.tune(0, 1);
        fsleep(Delta::from_millis(50));
        assert_eq!(rig.live(), 1);
        pool.purge(drop);
        assert_eq!((rig.live(), pool.total()), (0, 0));
        Ok(())
    }

    #[test]
    fn a_pool_that_requests_wait_for_grows_first() -> Result {
        let (rig, limits) = (
            Rig::new(usize::MAX)?,
            Limits {
                depth: 100,
                reserve: 100,
                ..LIMITS
            },
        );
        let optional = Pool::new(
            &rig.1,
            Fake {
                is_essential: false,
                ..rig.source()
            },
            limits,
        )?;
        let essential = rig.pool(limits)?;
        rig.0.is_stalled.store(true, Relaxed);
        optional.warm();
        assert!(eventually(|| rig.live() == 8));
        essential.warm();
        rig.0.limit.store(8 + 50, Relaxed);
        rig.0.is_stalled.store(false, Relaxed);
        assert!(eventually(|| essential.total() + optional.total() >= 50));
        assert!(essential.total() > 3 * optional.total());
        Ok(())
    }

    #[test]
    fn a_surplus_is_left_behind_within_a_limit_and_only_if_that_is_safe() -> Result {
        let (rig, most) = (Rig::new(usize::MAX)?, Disposal::<Mr>::LIMIT);
        for (may_linger, depth, left) in [(false, 16, 0), (true, 16, 14), (true, most + 10, most)] {
            let pool = rig.warm_pool(
                Fake {
                    may_linger,
                    ..rig.source()
                },
                depth,
            )?;
            assert_eq!(rig.live(), depth);
            rig.1.give_way();
            drop(pool);
            // The disposal's worker may have begun, if this thread was held up.
            assert!(rig.live() <= left && (rig.live() > 0) == may_linger);
            assert!(eventually(|| rig.live() == 0));
        }
        Ok(())
    }

    #[test]
    fn a_reserve_takes_the_place_of_mrs_that_were_left_behind() -> Result {
        let rig = Rig::new(16)?;
        let pool = rig.warm_pool(rig.source(), 16)?;
        rig.1.give_way();
        drop(pool);
        assert_eq!(
            rig.pool(Limits {
                reserve: 16,
                ..LIMITS
            })?
            .fill(),
            Ok(())
        );
        Ok(())
    }

    #[test]
    fn dropping_a_pool_leaves_a_stuck_worker_its_source() -> Result {
        let (rig, (wait_ref, waiter)) = (Rig::new(usize::MAX)?, WaitRef::new()?);
        let pool = Pool::new(
            &rig.1,
            Fake {
                wait_ref: Some(wait_ref),
                ..rig.source()
            },
            LIMITS,
        )?;
        assert!(pool.source().wait_ref.is_some());
        rig.0.is_stalled.store(true, Relaxed);
        pool.warm();
        assert!(eventually(|| rig.live() == LIMITS.reserve));
        drop(pool);
        assert_eq!(rig.live(), LIMITS.reserve);
        rig.0.is_stalled.store(false, Relaxed);
        waiter.wait();
        assert_eq!(rig.live(), 0);
        Ok(())
    }
}
