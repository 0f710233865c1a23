// SPDX-License-Identifier: GPL-2.0

//! A queue's pools with their real workers.

use super::fake::*;
use crate::{
    io_queues::IoQueues,
    pool::Limits,
    queue::{
        Integrity,
        Queue, //
    }, //
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    }, //
};
use rdma::{
    mr::MrKind,
    work::WorkQueue, //
};

fn queue(device: &Arc<Device>, limits: Limits, start: Integrity) -> Result<Queue<Arc<Device>>> {
    Queue::new(
        &WorkQueue::new(c"pi_test")?,
        |_| device.clone(),
        limits,
        start,
    )
}

#[kunit_tests(nvme_rdma_pi_queue)]
mod suite {
    use super::*;

    #[test]
    fn no_integrity_mr_without_offload() -> Result {
        let device = Device::new()?;
        let queue = queue(&device, LIMITS, Integrity::Absent)?;
        queue.arm();
        assert_eq!(queue.take(MrKind::Integrity).err(), Some(EINVAL));
        drop(queue);
        assert_eq!((device.made(), device.live()), (LIMITS.reserve, 0));
        Ok(())
    }

    #[test]
    fn failure_at_each_allocation_leaks_nothing() -> Result {
        let eager = Limits {
            reserve: LIMITS.depth,
            ..LIMITS
        };
        for count in 0..2 * LIMITS.depth {
            let device = Device::new()?;
            device.fail_after(count);
            assert_eq!(queue(&device, eager, Integrity::Filled).err(), Some(ENOSPC));
            assert_eq!((device.made(), device.live()), (count, 0));
        }
        Ok(())
    }

    #[test]
    fn a_refused_reserve_is_made_when_it_can_be() -> Result {
        let device = Device::new()?;
        device.fail_after(LIMITS.reserve);
        let queue = queue(&device, LIMITS, Integrity::Empty)?;
        queue.try_fill();
        queue.start();
        assert_eq!(device.failures.load(Relaxed), 1);
        device.now_ms.store(10, Relaxed);
        assert!(eventually(|| device.failures.load(Relaxed) > 1));
        device.fail_after(usize::MAX);
        device.now_ms.store(10_000, Relaxed);
        assert!(eventually(
            || queue.total(MrKind::Integrity) == LIMITS.reserve
        ));
        Ok(())
    }

    #[test]
    fn destroying_leaves_stuck_workers_their_hold() -> Result {
        struct Hold(Arc<Device>);
        static LIVE_AT_RELEASE: Atomic<usize> = Atomic::new(0);

        impl Drop for Hold {
            fn drop(&mut self) {
                LIVE_AT_RELEASE.store(self.0.live(), Relaxed);
            }
        }

        LIVE_AT_RELEASE.store(usize::MAX, Relaxed);
        let device = Device::new()?;
        let queues = IoQueues::new(&crate::WorkQueues::new()?)?;
        let queue = Arc::new(queue(&device, LIMITS, Integrity::Empty)?, GFP_KERNEL)?;
        queues.add(queue.clone())?;
        queues.start(false);
        device.stalled.store(true, Relaxed);
        queues.arm();
        assert!(eventually(|| device.live() == 2 * LIMITS.reserve));

        queues.destroy(queue, Hold(device.clone()));
        assert_eq!(
            (device.made(), device.live()),
            (LIMITS.reserve, LIMITS.reserve)
        );
        assert_eq!(LIVE_AT_RELEASE.load(Relaxed), usize::MAX);
        device.stalled.store(false, Relaxed);
        queues.flush();
        assert_eq!(LIVE_AT_RELEASE.load(Relaxed), 0);
        assert_eq!(device.made(), 2 * LIMITS.reserve);
        Ok(())
    }

    #[test]
    fn a_worker_that_disposes_of_a_late_mr_is_not_idle() -> Result {
        let (device, helpers) = (Device::new()?, WorkQueue::new(c"pi_test")?);
        let limits = Limits {
            reserve: 1,
            ..LIMITS
        };
        let queue = queue(&device, limits, Integrity::Empty)?;
        queue.start();
        device.stalled.store(true, Relaxed);
        queue.arm();
        assert!(eventually(|| device.live() == 2));
        assert!(!queue.close(&helpers));

        device.clinging.store(true, Relaxed);
        device.stalled.store(false, Relaxed);
        assert!(eventually(|| device.destroys_begun.load(Relaxed) == 2));
        let was_idle = queue.close(&helpers);
        device.clinging.store(false, Relaxed);
        assert!(!was_idle);
        assert!(eventually(|| queue.close(&helpers)));
        assert_eq!(device.live(), 0);
        Ok(())
    }

    #[test]
    fn teardown_tasks_all_run_at_once() -> Result {
        const TASKS: u32 = 8;
        static STARTED: Atomic<u32> = Atomic::new(0);
        static MET: Atomic<u32> = Atomic::new(0);
        STARTED.store(0, Relaxed);
        MET.store(0, Relaxed);
        let work_queue = WorkQueue::new(c"pi_test")?;
        work_queue.for_each(TASKS, |index| {
            STARTED.add(1, Relaxed);
            if eventually(|| STARTED.load(Relaxed) == TASKS) {
                MET.add(1u32 << index, Relaxed);
            }
        });
        assert_eq!(MET.load(Relaxed), (1 << TASKS) - 1);
        Ok(())
    }
}
