// SPDX-License-Identifier: GPL-2.0

//! How many MRs a pool should hold. This is arithmetic alone, with times in milliseconds.

/// The first and the longest pause after the device has refused an MR.
const BACKOFF_MS: (i64, i64) = (10, 1000);

/// The bounds of a pool.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// The most MRs that its queue can use.
    pub depth: usize,
    /// The fewest that it holds once it is in use.
    pub reserve: usize,
    /// How long a surplus goes unused before it is given back, or 0 for ever.
    pub idle_ms: u32,
}

/// What a worker is to do for a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Make an MR, and then call [`Sizing::made`] or [`Sizing::refused`].
    Make,
    /// Destroy one of the free MRs. It is no longer counted.
    Destroy,
}

/// The counts of one pool.
#[derive(Default)]
pub struct Sizing {
    limits: Limits,
    is_in_use: bool,
    /// The MRs that it holds, those of them that are lent, and those that are being made.
    total: usize,
    lent: usize,
    making: usize,
    /// What the workers bring `total` to.
    goal: usize,
    /// The length and the end of the pause since the device last refused.
    backoff_ms: i64,
    retry_at: i64,
    /// The most MRs that were lent at once in the idle period that ends at `period_end`.
    peak: usize,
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

    /// The MRs that are free or lent.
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

    /// Whether it holds more than its reserve.
    pub fn has_surplus(&self) -> bool {
        self.total > self.floor()
    }

    /// Whether it will, once the MRs that are being made exist.
    pub fn expects_surplus(&self) -> bool {
        self.total.saturating_add(self.making) > self.floor()
    }

    /// Puts the pool in use, and aims at no fewer than `count` MRs.
    pub fn want(&mut self, count: usize) {
        self.is_in_use = true;
        self.goal = self
            .goal
            .max(count.min(self.limits.depth))
            .max(self.floor());
    }

    /// Lowers the goal to what `lent` MRs in use call for.
    fn settle(&mut self, lent: usize) {
        self.goal = headroom(lent).min(self.total).max(self.floor());
    }

    /// Changes the limits. A lower reserve gives back at once what the load does not need.
    pub fn tune(&mut self, reserve: usize, idle_ms: u32) {
        let is_lower = reserve < self.limits.reserve;
        (self.limits.reserve, self.limits.idle_ms, self.period_end) = (reserve, idle_ms, 0);
        if is_lower {
            self.settle(self.lent);
        }
        self.goal = self.goal.max(self.floor());
    }

    /// Counts a request for an MR, and returns whether one is free for it.
    pub fn lend(&mut self) -> bool {
        let is_free = self.lent < self.total;
        self.lent = self.lent.saturating_add(is_free.into());
        self.peak = self.peak.max(self.lent);
        // The next try of a request that gets none is milliseconds away, so aim further for it.
        self.want(if is_free {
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

    /// Writes off a lent MR, and does not replace it until there is demand again.
    pub fn written_off(&mut self) {
        self.returned();
        self.total = self.total.saturating_sub(1);
        self.goal = self.goal.min(self.total);
    }

    /// Gives up a free MR above the reserve for another pool's sake, if there is one.
    pub fn spare(&mut self) -> bool {
        let can = self.has_surplus() && self.lent < self.total;
        if can {
            self.total = self.total.saturating_sub(1);
            self.goal = self.total;
        }
        can
    }

    /// Begins an MR of the reserve, if that lacks one. It does not count on workers, which may be
    /// stuck.
    pub fn begin_reserve(&mut self) -> bool {
        self.want(0);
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

    /// Forgets the demand that could not be met, and starts a pause unless one is running.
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
                .clamp(BACKOFF_MS.0, BACKOFF_MS.1);
            self.retry_at = now.saturating_add(self.backoff_ms);
        }
    }

    fn is_short(&self) -> bool {
        self.total.saturating_add(self.making) < self.goal
    }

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

    /// The next thing to do, if anything is due.
    pub fn step(&mut self, now: i64) -> Option<Step> {
        if now < self.due() {
            return None;
        }
        if self.is_short() {
            self.making = self.making.saturating_add(1);
            return Some(Step::Make);
        }
        if !self.is_over() {
            self.settle(self.peak);
            self.peak = self.lent;
            self.period_end = now.saturating_add(self.limits.idle_ms.into());
        }
        self.is_over().then(|| {
            self.total = self.total.saturating_sub(1);
            Step::Destroy
        })
    }
}
