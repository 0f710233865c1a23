// SPDX-License-Identifier: GPL-2.0

//! A pool alone. Each case plays the worker itself, by calling `run`.

use super::fake::*;
use crate::pool::{
    Limits,
    Pool, //
};
use kernel::{
    prelude::*,
    sync::{
        atomic::Relaxed,
        Arc, //
    }, //
};
use rdma::work::Job;

type TestPool = Pin<KBox<Pool<Arc<Device>>>>;

fn empty(limits: Limits) -> Result<(Arc<Device>, TestPool)> {
    let device = Device::new()?;
    let pool = KBox::try_pin_init(Pool::new(device.clone(), limits), GFP_KERNEL)?;
    Ok((device, pool))
}

fn filled(limits: Limits) -> Result<(Arc<Device>, TestPool)> {
    let (device, pool) = empty(limits)?;
    pool.fill()?;
    let _ = pool.start();
    Ok((device, pool))
}

/// Takes `count` MRs, running the worker whenever it is kicked.
fn burst(pool: &TestPool, count: usize) -> Result<KVec<Mr>> {
    let mut lent = KVec::new();
    for _ in 0..count {
        let (mr, kick) = pool.take();
        lent.push(mr?, GFP_KERNEL)?;
        if kick {
            pool.run();
        }
    }
    Ok(lent)
}

fn give_back(pool: &TestPool, lent: KVec<Mr>) {
    lent.into_iter().for_each(|mr| pool.give(mr));
}

fn run_at(device: &Device, pool: &TestPool, now_ms: i64) -> Option<i64> {
    device.now_ms.store(now_ms, Relaxed);
    pool.run().map(|delay| delay.as_millis())
}

#[kunit_tests(nvme_rdma_pi_pool)]
mod suite {
    use super::*;

    #[test]
    fn one_request_at_a_time_needs_only_the_reserve() -> Result {
        let (device, pool) = filled(Limits {
            reserve: 1,
            ..LIMITS
        })?;
        for _ in 0..3 {
            give_back(&pool, burst(&pool, 1)?);
        }
        assert_eq!(device.made(), 1);
        Ok(())
    }

    #[test]
    fn grows_ahead_of_demand_up_to_the_depth() -> Result {
        let (device, pool) = filled(LIMITS)?;
        give_back(&pool, burst(&pool, 4)?);
        assert_eq!(pool.total(), 7);

        let lent = burst(&pool, LIMITS.depth)?;
        assert!((0..LIMITS.depth).all(|serial| lent.iter().any(|mr| mr.serial == serial)));
        assert_eq!(device.waits.load(Relaxed), 0);
        assert!(matches!(pool.take(), (Err(EAGAIN), false)));

        give_back(&pool, lent);
        pool.close();
        assert!(pool.is_idle());
        assert_eq!((device.made(), device.live()), (LIMITS.depth, 0));
        Ok(())
    }

    #[test]
    fn a_reserve_above_the_depth_is_the_depth() -> Result {
        let (_, pool) = filled(Limits {
            reserve: usize::MAX,
            ..LIMITS
        })?;
        assert_eq!(pool.total(), LIMITS.depth);
        Ok(())
    }

    #[test]
    fn a_miss_aims_further_and_kicks_only_once() -> Result {
        let (device, pool) = filled(LIMITS)?;
        let tries = [(); 4].map(|()| pool.take());
        assert_eq!(
            tries.each_ref().map(|(mr, _)| mr.is_ok()),
            [true, true, false, false]
        );
        assert_eq!(
            tries.each_ref().map(|(_, kick)| *kick),
            [false, true, false, false]
        );
        assert_eq!(run_at(&device, &pool, 0), None);
        assert_eq!((pool.total(), device.waits.load(Relaxed)), (8, 2));
        Ok(())
    }

    #[test]
    fn a_full_device_means_less_depth_and_slower_retries() -> Result {
        let (device, pool) = filled(LIMITS)?;
        device.fail_after(3);
        let lent = burst(&pool, 3)?;
        assert_eq!(run_at(&device, &pool, 4), Some(6));
        for (pause, round) in [20, 40, 80, 160, 320, 640, 1000, 1000].into_iter().zip(1..) {
            // However long it lasts, a pool with some MRs never gives up.
            assert!(matches!(pool.take(), (Err(EAGAIN), false)));
            assert_eq!(run_at(&device, &pool, round * 10_000), Some(pause));
        }

        // With no more demand there are no more tries.
        assert_eq!(run_at(&device, &pool, 100_000), None);
        assert_eq!(device.failures.load(Relaxed), 9);
        device.fail_after(usize::MAX);
        assert!(matches!(pool.take(), (Err(EAGAIN), true)));
        pool.run();
        assert_eq!(pool.total(), 12);
        give_back(&pool, lent);
        Ok(())
    }

    #[test]
    fn with_no_mr_requests_fail_at_the_deadline() -> Result {
        let (device, pool) = empty(LIMITS)?;
        assert!(!pool.arm() && pool.start());
        // The worker is stuck, so it does not run.
        for (now_ms, error) in [
            (1000, EAGAIN),
            (5999, EAGAIN),
            (6000, ENOLINK),
            (6001, ENOLINK),
        ] {
            device.now_ms.store(now_ms, Relaxed);
            assert_eq!(pool.take().0.err(), Some(error));
        }
        pool.run();
        assert!(pool.take().0.is_ok());
        Ok(())
    }

    #[test]
    fn neither_grows_nor_gives_up_until_started() -> Result {
        let (device, pool) = empty(LIMITS)?;
        for now_ms in [0, 60_000] {
            device.now_ms.store(now_ms, Relaxed);
            assert!(matches!(pool.take(), (Err(EAGAIN), false)));
        }
        assert!(!pool.start());
        assert!(matches!(pool.take(), (Err(EAGAIN), true)));
        Ok(())
    }

    #[test]
    fn a_stopped_pool_keeps_cancelled_mrs_for_close() -> Result {
        let (device, pool) = filled(Limits {
            idle_ms: 100,
            ..LIMITS
        })?;
        let lent = burst(&pool, 12)?;
        pool.stop();
        give_back(&pool, lent);
        for now_ms in [100, 200, 300] {
            assert_eq!(run_at(&device, &pool, now_ms), None);
        }
        assert_eq!(device.live(), LIMITS.depth);
        pool.close();
        assert!(pool.is_idle());
        assert_eq!(device.live(), 0);
        Ok(())
    }

    #[test]
    fn an_idle_surplus_goes_back_in_step_with_the_load() -> Result {
        let (device, pool) = filled(Limits {
            idle_ms: 100,
            ..LIMITS
        })?;
        give_back(&pool, burst(&pool, 12)?);
        assert_eq!(run_at(&device, &pool, 99), Some(1));
        assert_eq!(run_at(&device, &pool, 100), Some(100));
        assert_eq!(device.live(), LIMITS.depth);

        give_back(&pool, burst(&pool, 3)?);
        assert_eq!(run_at(&device, &pool, 200), Some(100));
        assert_eq!(device.live(), 5);
        assert_eq!(run_at(&device, &pool, 300), None);
        assert_eq!(
            (pool.total(), device.live()),
            (LIMITS.reserve, LIMITS.reserve)
        );

        give_back(&pool, burst(&pool, 12)?);
        assert_eq!(pool.total(), LIMITS.depth);
        Ok(())
    }
}
