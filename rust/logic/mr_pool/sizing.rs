// SPDX-License-Identifier: GPL-2.0

//! How many MRs a pool should hold. This is arithmetic alone, with times in milliseconds.

/// The first pause after the device has refused an MR. Each further refusal doubles the pause.
const MIN_BACKOFF_MS: i64 = 10;
/// The longest pause after the device has refused an MR. `STARVED_FOR_MS` in `nvme_rdma_pi` must
/// stay greater than this.
const MAX_BACKOFF_MS: i64 = 1000;

/// The bounds of a pool.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// The most MRs that the pool's queue can use.
    pub depth: usize,
    /// The fewest MRs that the pool holds once it is in use.
    pub reserve: usize,
    /// How long MRs above the reserve go unused before they are destroyed, or 0 to keep them.
    pub idle_ms: u32,
}

/// What a worker is to do for a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Make an MR, and then call [`Sizing::made`] or [`Sizing::refused`].
    Make,
    /// Destroy one of the free MRs. [`Sizing::total`] has already stopped counting that MR.
    Destroy,
}

/// The counts of one pool, from which it decides when an MR is to be made or destroyed.
#[derive(Default)]
pub struct Sizing {
    limits: Limits,
    /// Whether anyone has asked for an MR or for the reserve. Until then the pool holds no MR.
    is_in_use: bool,
    /// The MRs that exist, whether free or lent.
    total: usize,
    /// How many of `total` are lent.
    lent: usize,
    /// The MRs that are being made, which `total` does not include.
    making: usize,
    /// What the workers bring `total` to.
    goal: usize,
    /// The length of the pause after the device's last refusal, or 0 once it has made an MR again.
    backoff_ms: i64,
    /// When that pause ends, so that the workers may ask the device again.
    retry_at: i64,
    /// The most MRs that were lent at once in the idle period that ends at `period_end`.
    peak: usize,
    /// When [`Sizing::step`] next compares the pool with `peak`, to find MRs that have gone unused.
    period_end: i64,
}

/// The MRs to hold while `lent` are in use. One request at a time needs no second MR.
fn headroom(lent: usize) -> usize {
    lent.saturating_mul(2).saturating_sub(1)
}

impl Sizing {
    /// The sizing of an empty pool that is not in use yet.
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            ..Self::default()
        }
    }

    /// The number of MRs that are free or lent.
    pub fn total(&self) -> usize {
        self.total
    }

    /// The fewest MRs that the pool is to hold.
    pub fn floor(&self) -> usize {
        if self.is_in_use {
            self.limits.reserve.min(self.limits.depth)
        } else {
            0
        }
    }

    /// Whether the pool holds more than its reserve.
    pub fn has_surplus(&self) -> bool {
        self.total > self.floor()
    }

    /// Whether the pool will hold more than its reserve once the MRs that are being made exist.
    pub fn expects_surplus(&self) -> bool {
        self.total.saturating_add(self.making) > self.floor()
    }

    /// Puts the pool in use, and raises the goal to at least `count` MRs, within the limits.
    pub fn raise_goal(&mut self, count: usize) {
        self.is_in_use = true;
        self.goal = self
            .goal
            .max(count.min(self.limits.depth))
            .max(self.floor());
    }

    /// Sets the goal to what `lent` MRs in use call for, but to no more than the pool holds and no
    /// less than its reserve.
    fn settle_goal(&mut self, lent: usize) {
        self.goal = headroom(lent).min(self.total).max(self.floor());
    }

    /// Changes the reserve and the idle time. If the reserve falls, the MRs that the present load
    /// does not need are due to be destroyed at once.
    pub fn tune(&mut self, reserve: usize, idle_ms: u32) {
        let is_lower = reserve < self.limits.reserve;
        (self.limits.reserve, self.limits.idle_ms, self.period_end) = (reserve, idle_ms, 0);
        if is_lower {
            self.settle_goal(self.lent);
        }
        self.goal = self.goal.max(self.floor());
    }

    /// Counts a request for an MR, and returns whether one is free for it.
    pub fn lend(&mut self) -> bool {
        let is_free = self.lent < self.total;
        self.lent = self.lent.saturating_add(is_free.into());
        self.peak = self.peak.max(self.lent);
        // A request that gets no MR tries again only milliseconds later, so an empty pool aims at
        // four times its size instead of twice its load.
        self.raise_goal(if is_free {
            headroom(self.lent)
        } else {
            self.total.saturating_mul(4)
        });
        is_free
    }

    /// Counts an MR that has come back.
    pub fn returned(&mut self) {
        self.lent = self.lent.saturating_sub(1);
    }

    /// Stops counting a lent MR that will be destroyed. The MR is not replaced until there is
    /// demand again.
    pub fn written_off(&mut self) {
        self.returned();
        self.total = self.total.saturating_sub(1);
        self.goal = self.goal.min(self.total);
    }

    /// Stops counting one free MR above the reserve, and returns whether there was one. The caller
    /// destroys that MR to make room for another pool's reserve.
    pub fn give_up_surplus(&mut self) -> bool {
        let has_one = self.has_surplus() && self.lent < self.total;
        if has_one {
            self.total = self.total.saturating_sub(1);
            self.goal = self.total;
        }
        has_one
    }

    /// If the reserve lacks an MR, counts one as being made and returns true. The caller then makes
    /// it, and calls [`Sizing::made`] or [`Sizing::refused`]. MRs that workers are making do not
    /// count towards the reserve here, since a worker may be stuck in memory reclaim.
    pub fn begin_reserve(&mut self) -> bool {
        self.raise_goal(0);
        let is_short = self.total < self.floor();
        self.making = self.making.saturating_add(is_short.into());
        is_short
    }

    /// Counts an MR that was begun and now exists. Returns whether the pool has room for it.
    pub fn made(&mut self, now: i64) -> bool {
        let has_room = self.total < self.limits.depth;
        self.making = self.making.saturating_sub(1);
        self.total = self.total.saturating_add(has_room.into());
        (self.backoff_ms, self.retry_at) = (0, 0);
        self.period_end = now.saturating_add(self.limits.idle_ms.into());
        has_room
    }

    /// Counts an MR that was begun and that the device refused. Forgets the demand that could not
    /// be met, and starts a pause unless one is running.
    pub fn refused(&mut self, now: i64) {
        self.making = self.making.saturating_sub(1);
        self.goal = self
            .total
            .saturating_add(self.making)
            .min(self.goal)
            .max(self.floor());
        if now >= self.retry_at {
            self.backoff_ms = self
                .backoff_ms
                .saturating_mul(2)
                .clamp(MIN_BACKOFF_MS, MAX_BACKOFF_MS);
            self.retry_at = now.saturating_add(self.backoff_ms);
        }
    }

    /// Whether the goal calls for more MRs than exist or are being made.
    fn is_short(&self) -> bool {
        self.total.saturating_add(self.making) < self.goal
    }

    /// Whether the pool holds a free MR that the goal does not call for.
    fn is_over(&self) -> bool {
        self.total > self.goal.max(self.lent)
    }

    /// When [`Sizing::step`] should next be called, or `i64::MAX` for never.
    pub fn due(&self) -> i64 {
        match () {
            () if self.is_short() => self.retry_at,
            () if self.is_over() => 0,
            () if self.limits.idle_ms != 0 && self.has_surplus() => self.period_end,
            () => i64::MAX,
        }
    }

    /// Returns what a worker is to do at `now`, if anything, and counts that step as begun. At the
    /// end of an idle period, this first fits the goal to the period's `peak`.
    pub fn step(&mut self, now: i64) -> Option<Step> {
        if now < self.due() {
            return None;
        }
        if self.is_short() {
            self.making = self.making.saturating_add(1);
            return Some(Step::Make);
        }
        if !self.is_over() {
            self.settle_goal(self.peak);
            self.peak = self.lent;
            self.period_end = now.saturating_add(self.limits.idle_ms.into());
        }
        self.is_over().then(|| {
            self.total = self.total.saturating_sub(1);
            Step::Destroy
        })
    }
}
