// SPDX-License-Identifier: GPL-2.0

//! A controller's I/O queues, with those of earlier connections whose workers have yet to finish.

use crate::{
    pool::Source,
    queue::Queue,
    WorkQueues, //
};
use kernel::{
    prelude::*,
    static_lock_class,
    sync::{
        new_mutex,
        Arc,
        Mutex, //
    },
    time::Delta, //
};
use rdma::{
    mr::MrKind,
    task::without_io,
    work::{
        Job,
        WorkQueue,
        Worker, //
    }, //
};

struct Lists<S: Source, H> {
    open: KVec<Arc<Queue<S>>>,
    /// It has room for every open queue too. A queue is dropped before its hold.
    closed: KVec<(Arc<Queue<S>>, H)>,
}

type Shared<S, H> = Arc<Mutex<Lists<S, H>>>;

/// Arms every open queue.
struct Arming<S: Source, H>(Shared<S, H>);

impl<S: Source, H: Send + 'static> Job for Arming<S, H> {
    fn run(&self) -> Option<Delta> {
        self.0.lock().open.iter().for_each(|queue| queue.arm());
        None
    }
}

/// Waits for the workers of each closed queue, and then drops its hold.
struct Reaping<S: Source, H>(Shared<S, H>);

impl<S: Source, H: Send + 'static> Job for Reaping<S, H> {
    fn run(&self) -> Option<Delta> {
        core::iter::from_fn(|| self.0.lock().closed.pop()).for_each(drop);
        None
    }
}

/// `H` is a hold on what a queue's MRs are made from.
pub(crate) struct IoQueues<S: Source, H: Send + 'static> {
    lists: Shared<S, H>,
    closing: Arc<WorkQueue>,
    arming: Pin<KBox<Worker<Arming<S, H>>>>,
    reaping: Pin<KBox<Worker<Reaping<S, H>>>>,
}

impl<S: Source, H: Send + Unpin + 'static> IoQueues<S, H> {
    pub(crate) fn new(work_queues: &WorkQueues) -> Result<Self> {
        let lists = Lists {
            open: KVec::new(),
            closed: KVec::new(),
        };
        let lists = Arc::pin_init(new_mutex!(lists), GFP_KERNEL)?;
        Ok(Self {
            arming: Worker::new(
                &work_queues.pools,
                static_lock_class!(),
                Arming(lists.clone()),
            )?,
            reaping: Worker::new(
                &work_queues.reaping,
                static_lock_class!(),
                Reaping(lists.clone()),
            )?,
            closing: work_queues.closing.clone(),
            lists,
        })
    }

    pub(crate) fn add(&self, queue: Arc<Queue<S>>) -> Result {
        let mut lists = self.lists.lock();
        let count = lists.open.len().saturating_add(1);
        // Arming takes this lock, and memory reclaim may be waiting for that.
        without_io(|| {
            lists.closed.reserve(count, GFP_KERNEL)?;
            Ok(lists.open.push(queue, GFP_KERNEL)?)
        })
    }

    /// Lets the new queues grow. With `armed`, each first gets its turn at an integrity reserve.
    ///
    /// No queue is added or destroyed meanwhile.
    pub(crate) fn start(&self, armed: bool) {
        let open = || (0..usize::MAX).map_while(|i| self.lists.lock().open.get(i).cloned());
        if armed {
            open().for_each(|queue| queue.try_fill());
        }
        open().for_each(|queue| queue.start());
    }

    /// Has every queue build its integrity reserve, soon. Any context.
    pub(crate) fn arm(&self) {
        self.arming.kick();
    }

    /// The MRs of that kind in all of them.
    pub(crate) fn total(&self, kind: MrKind) -> usize {
        self.lists.lock().open.iter().map(|q| q.total(kind)).sum()
    }

    /// Destroys a queue's MRs, and drops `hold` once its workers have finished too.
    ///
    /// It does not wait for a worker that is making or destroying an MR. That one may be stuck
    /// in memory reclaim, behind I/O that moves only when this controller has recovered.
    pub(crate) fn destroy(&self, queue: Arc<Queue<S>>, hold: H) {
        let is_finished = queue.close(&self.closing);
        let mut lists = self.lists.lock();
        lists.open.retain(|other| !Arc::ptr_eq(other, &queue));
        let mut rest = Some((queue, hold));
        if let Some(entry) = rest.take_if(|_| !is_finished) {
            rest = lists.closed.push_within_capacity(entry).err().map(|e| e.0);
            self.reaping.kick();
        }
        drop(lists);
        drop(rest);
    }

    /// Waits until every hold that [`IoQueues::destroy`] was given has been dropped.
    pub(crate) fn flush(&self) {
        self.reaping.flush();
    }
}
