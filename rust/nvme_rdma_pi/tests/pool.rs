// SPDX-License-Identifier: GPL-2.0

use super::fake::Device;
use crate::{
    pool::Pool,
    queue::Queue, //
};
use kernel::prelude::*;
use rdma::mr::MrKind;

const DEPTH: usize = 16;

#[kunit_tests(nvme_rdma_pi_pool)]
mod suite {
    use super::*;

    #[test]
    fn lends_each_mr_once() -> Result {
        let device = Device::new()?;
        let pool = Pool::new(device.clone(), DEPTH)?;
        for _ in 0..2 {
            let mut lent = KVec::new();
            while let Some(mr) = pool.take() {
                lent.push(mr, GFP_KERNEL)?;
            }
            assert_eq!(lent.len(), DEPTH);
            assert!((0..DEPTH).all(|serial| lent.iter().any(|mr| mr.serial == serial)));
            lent.into_iter().for_each(|mr| pool.give(mr));
        }
        drop(pool);
        assert_eq!((device.made(), device.live()), (DEPTH, 0));
        Ok(())
    }

    #[test]
    fn no_integrity_pool_without_offload() -> Result {
        let device = Device::new()?;
        let queue = Queue::new(|_| device.clone(), DEPTH, false)?;
        assert!(queue.pool(MrKind::Integrity).is_none());
        assert_eq!(device.live(), DEPTH);
        Ok(())
    }

    #[test]
    fn failure_at_each_allocation_leaks_nothing() -> Result {
        for count in 0..2 * DEPTH {
            let device = Device::new()?;
            device.fail_after(count);
            let queue = Queue::new(|_| device.clone(), DEPTH, true);
            assert_eq!(queue.err(), Some(ENOSPC));
            assert_eq!((device.made(), device.live()), (count, 0));
        }
        Ok(())
    }
}
