// SPDX-License-Identifier: GPL-2.0

//! An RC QP with its own CQ.

use super::{
    raw::*,
    zero_init::ZeroInit, //
};
use core::{
    cell::Cell,
    ptr, //
};
use kernel::{
    error::{
        from_err_ptr,
        to_result, //
    },
    prelude::*,
    time::{
        delay::fsleep,
        Delta,
        Instant,
        Monotonic, //
    }, //
};
use verbs::mr::{
    Access,
    Mr, //
};

/// The most work requests in a send queue.
const DEPTH: u32 = 2048;
/// The most RDMA READs that a QP has outstanding, as requester and as responder.
const READS_AT_ONCE: u8 = 16;

/// An address, a length and a key that is both the local and the remote key. Only the endpoints of
/// the rig that made the range accept it.
#[derive(Clone, Copy)]
pub(crate) struct KeyedRange {
    pub(super) rig_id: u64,
    pub(super) sge: ib_sge,
}

/// An integrity MR of a rig, borrowed for [`Op::Register`].
#[derive(Clone, Copy)]
pub(crate) struct MrHandle<'a> {
    pub(super) mr: &'a Mr,
    /// The empty range at the start of `mr`, which gives the MR's rig and the key to register.
    pub(super) start: KeyedRange,
}

/// A work request. The two ranges of a transfer are the source and then the destination.
#[derive(Clone, Copy)]
pub(crate) enum Op<'a> {
    Register(MrHandle<'a>, Access),
    Invalidate(u32),
    Read(KeyedRange, KeyedRange),
    Write(KeyedRange, KeyedRange),
    /// A SEND, with an optional key for the receiver to invalidate.
    Send(KeyedRange, Option<u32>),
    FetchAdd(KeyedRange, KeyedRange),
}

/// The C structures of a work request. Each starts with an `ib_send_wr`, so `send` is always valid.
#[repr(C)]
union Request {
    send: ib_send_wr,
    register: ib_reg_wr,
    rdma: ib_rdma_wr,
    atomic: ib_atomic_wr,
}

/// An RC QP and the CQ of both its queues.
///
/// # Invariants
///
/// `cq` and `qp` are live and owned by the endpoint, or null. They are null only inside
/// [`Endpoint::new`] and in the placeholder from [`Endpoint::closed`], which is only ever dropped.
///
/// The endpoint is a field of the rig whose `id` is `rig_id`, and has been given no other rig's
/// memory or MRs.
pub(crate) struct Endpoint {
    rig_id: u64,
    cq: *mut ib_cq,
    qp: *mut ib_qp,
    /// How many posted work requests have not been polled from `cq` yet.
    outstanding: Cell<usize>,
}

impl Endpoint {
    /// Returns a placeholder that has no CQ and no QP.
    ///
    /// # Safety
    ///
    /// Unless `cq` and `qp` are first set to live objects, the caller only drops the placeholder,
    /// since the other methods would pass its null pointers to C.
    pub(super) unsafe fn closed() -> Self {
        Self {
            rig_id: 0,
            cq: ptr::null_mut(),
            qp: ptr::null_mut(),
            outstanding: Cell::new(0),
        }
    }

    /// Creates a CQ and a QP, with `IB_QP_CREATE_INTEGRITY_EN` if `integrity`.
    ///
    /// # Safety
    ///
    /// `pd` is a PD of `device`, and both outlive the endpoint. The endpoint becomes a field of the
    /// rig whose `id` is `rig_id`.
    pub(super) unsafe fn new(
        rig_id: u64,
        device: *mut ib_device,
        pd: *mut ib_pd,
        integrity: bool,
    ) -> Result<Self> {
        // SAFETY: `this` is returned only after `cq` and `qp` are set, and is otherwise dropped.
        let mut this = unsafe { Self::closed() };
        let name = c"rxe_pi_test".as_char_ptr();
        this.rig_id = rig_id;
        // SAFETY: By the safety requirements `device` outlives the CQ. `name` is static, and a CQ
        // that is polled directly needs no context.
        this.cq = from_err_ptr(unsafe {
            __ib_alloc_cq(
                device,
                ptr::null_mut(),
                2 * DEPTH as c_int,
                0,
                IB_POLL_DIRECT,
                name,
            )
        })?;

        let mut init = ib_qp_init_attr::zeroed();
        (init.send_cq, init.recv_cq) = (this.cq, this.cq);
        (init.cap.max_send_wr, init.cap.max_recv_wr) = (DEPTH, 8);
        (init.cap.max_send_sge, init.cap.max_recv_sge) = (1, 1);
        (init.sq_sig_type, init.qp_type) = (IB_SIGNAL_ALL_WR, IB_QPT_RC);
        init.create_flags = if integrity {
            IB_QP_CREATE_INTEGRITY_EN as u32
        } else {
            0
        };
        // SAFETY: By the safety requirements `pd` outlives the QP and is on the CQ's device. `drop`
        // destroys the QP before the CQ.
        this.qp = from_err_ptr(unsafe { ib_create_qp_kernel(pd, &mut init, name) })?;
        Ok(this)
    }

    /// Connects to `peer` on the same port, which has `gid` at `gid_index` and the address `mac`.
    pub(super) fn connect(&self, peer: &Self, gid: ib_gid, gid_index: u8, mac: [u8; 6]) -> Result {
        let mut attr = ib_qp_attr::zeroed();
        attr.port_num = 1;
        attr.qp_access_flags = (Access::READ_WRITE.0 | IB_ACCESS_REMOTE_ATOMIC) as c_int;
        // With packets of 1024 bytes, each packet cuts a block of 520 bytes at a different offset.
        attr.path_mtu = IB_MTU_1024;
        // SAFETY: By the type invariants `peer.qp` is live, and the helper only reads its number.
        attr.dest_qp_num = unsafe { rxe_pi_test_qp_num(peer.qp) };
        (attr.max_rd_atomic, attr.max_dest_rd_atomic) = (READS_AT_ONCE, READS_AT_ONCE);
        (
            attr.timeout,
            attr.retry_cnt,
            attr.rnr_retry,
            attr.min_rnr_timer,
        ) = (20, 7, 7, 12);
        let path = &mut attr.ah_attr;
        (path.type_, path.port_num, path.ah_flags) = (RDMA_AH_ATTR_TYPE_ROCE, 1, IB_AH_GRH as u8);
        (path.grh.dgid, path.grh.sgid_index, path.grh.hop_limit) = (gid, gid_index, 1);
        path.__bindgen_anon_1.roce = roce_ah_attr { dmac: mac };

        let init = IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS;
        let peer = IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN;
        let receive = IB_QP_RQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER;
        let retry = IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY;
        let send = IB_QP_SQ_PSN | IB_QP_MAX_QP_RD_ATOMIC;
        for (state, mask) in [
            (IB_QPS_INIT, init),
            (IB_QPS_RTR, peer | receive),
            (IB_QPS_RTS, retry | send),
        ] {
            attr.qp_state = state;
            // SAFETY: By the type invariants the QP is live, and `ib_modify_qp()` checks `attr`.
            to_result(unsafe { ib_modify_qp(self.qp, &mut attr, (IB_QP_STATE | mask) as c_int) })?;
        }
        Ok(())
    }

    /// Returns the SGE of `range`. Fails with `EXDEV` for another rig's memory, which could be
    /// freed while this QP still exists.
    fn own_sge(&self, range: KeyedRange) -> Result<ib_sge> {
        (range.rig_id == self.rig_id)
            .then_some(range.sge)
            .ok_or(EXDEV)
    }

    /// Posts `op` with `IB_SEND_FENCE`, so that `op` waits for the READs before it.
    pub(crate) fn post(&self, op: Op<'_>) -> Result {
        let mut sge = match op {
            Op::Read(_, local) | Op::FetchAdd(_, local) => Some(self.own_sge(local)?),
            Op::Write(local, _) | Op::Send(local, _) => Some(self.own_sge(local)?),
            Op::Register(..) | Op::Invalidate(_) => None,
        };
        let mut wr = ib_send_wr::zeroed();
        wr.send_flags = IB_SEND_FENCE as c_int;
        if let Some(sge) = &mut sge {
            (wr.sg_list, wr.num_sge) = (sge, 1);
        }
        wr.opcode = match op {
            Op::Register(..) => IB_WR_REG_MR_INTEGRITY,
            Op::Invalidate(_) => IB_WR_LOCAL_INV,
            Op::Read(..) => IB_WR_RDMA_READ,
            Op::Write(..) => IB_WR_RDMA_WRITE,
            Op::Send(_, None) => IB_WR_SEND,
            Op::Send(_, Some(_)) => IB_WR_SEND_WITH_INV,
            Op::FetchAdd(..) => IB_WR_ATOMIC_FETCH_AND_ADD,
        };

        let mut request = Request { send: wr };
        match op {
            Op::Register(handle, access) => {
                let key = self.own_sge(handle.start)?.lkey;
                let (mr, access) = (handle.mr.as_raw(), access.0 as c_int);
                request.register = ib_reg_wr {
                    wr,
                    mr,
                    key,
                    access,
                };
            }
            Op::Read(remote, _) | Op::Write(_, remote) => {
                let ib_sge {
                    addr: remote_addr,
                    lkey: rkey,
                    ..
                } = self.own_sge(remote)?;
                request.rdma = ib_rdma_wr {
                    wr,
                    remote_addr,
                    rkey,
                };
            }
            Op::FetchAdd(remote, _) => {
                let ib_sge {
                    addr: remote_addr,
                    lkey: rkey,
                    ..
                } = self.own_sge(remote)?;
                request.atomic = ib_atomic_wr {
                    wr,
                    remote_addr,
                    compare_add: 1,
                    rkey,
                    ..ib_atomic_wr::zeroed()
                };
            }
            Op::Invalidate(key) | Op::Send(_, Some(key)) => request.send.ex.invalidate_rkey = key,
            Op::Send(_, None) => {}
        }
        // SAFETY: By the type invariants the QP is live. `request` holds the structure for its
        // opcode, and `sge` lasts for the call. `own_sge` has checked that any memory and any MR
        // are this rig's. The rig's memory outlives the QP, and `IntegrityMr::drop` waits for what
        // was posted here.
        to_result(unsafe { rxe_pi_test_post_send(self.qp, &raw const request.send) })?;
        self.outstanding.set(self.outstanding.get() + 1);
        Ok(())
    }

    pub(crate) fn post_receive(&self, range: KeyedRange) -> Result {
        let (mut sge, mut wr) = (self.own_sge(range)?, ib_recv_wr::zeroed());
        (wr.sg_list, wr.num_sge) = (&mut sge, 1);
        // SAFETY: By the type invariants the QP is live. The request's one entry lasts for the
        // call, and names memory of this rig, which outlives the QP.
        to_result(unsafe { rxe_pi_test_post_recv(self.qp, &wr) })?;
        self.outstanding.set(self.outstanding.get() + 1);
        Ok(())
    }

    /// Waits for all that was posted, and returns the first status that is not a success.
    pub(crate) fn wait(&self) -> Result<ib_wc_status> {
        let (start, mut status) = (Instant::<Monotonic>::now(), IB_WC_SUCCESS);
        while self.outstanding.get() > 0 {
            let mut wc = ib_wc::zeroed();
            // SAFETY: By the type invariants the CQ is live. `Self` is not `Sync`, so only this
            // thread polls it.
            if unsafe { rxe_pi_test_poll_cq(self.cq, &mut wc) } == 1 {
                self.outstanding.set(self.outstanding.get() - 1);
                if status == IB_WC_SUCCESS {
                    status = wc.status;
                }
            } else if start.elapsed() > Delta::from_secs(30) {
                return Err(ETIMEDOUT);
            } else {
                fsleep(Delta::from_millis(2));
            }
        }
        Ok(status)
    }

    /// Posts `ops` and waits for them.
    pub(crate) fn run(&self, ops: &[Op<'_>]) -> Result<ib_wc_status> {
        ops.iter().try_for_each(|op| self.post(*op))?;
        self.wait()
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        // SAFETY: By the type invariants `qp` and `cq` are each null or owned by `self`. The QP is
        // destroyed before the CQ that it uses.
        unsafe {
            if !self.qp.is_null() {
                ib_destroy_qp_user(self.qp, ptr::null_mut());
            }
            if !self.cq.is_null() {
                ib_free_cq(self.cq);
            }
        }
    }
}
