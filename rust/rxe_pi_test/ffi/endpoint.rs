// SPDX-License-Identifier: GPL-2.0

//! An RC QP with its own CQ.

use super::{
    raw::*,
    rig::Place,
    Plain,
    SigMr, //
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
use verbs::mr::Access;

const DEPTH: u32 = 2048;
const READS_AT_ONCE: u8 = 16;

/// A work request. The two places of a transfer are the source and the destination.
#[derive(Clone, Copy)]
pub(crate) enum Op<'a> {
    Register(&'a SigMr<'a>, Access),
    Invalidate(u32),
    Read(Place, Place),
    Write(Place, Place),
    /// Perhaps with a key for the receiver to invalidate.
    Send(Place, Option<u32>),
    FetchAdd(Place, Place),
}

/// The structures of a work request, each of which starts with the first.
#[repr(C)]
union Request {
    send: ib_send_wr,
    register: ib_reg_wr,
    rdma: ib_rdma_wr,
    atomic: ib_atomic_wr,
}

/// # Invariants
///
/// `cq` and `qp` are live and ours, or null. They are null only inside [`Endpoint::new`] and in the
/// placeholder from [`Endpoint::closed`], which a rig only ever drops.
///
/// It is a field of the rig whose `id` it has, and has been given no other rig's memory or MRs.
pub(crate) struct Endpoint {
    rig_id: u64,
    cq: *mut ib_cq,
    qp: *mut ib_qp,
    outstanding: Cell<usize>,
}

impl Endpoint {
    pub(super) fn closed() -> Self {
        Self {
            rig_id: 0,
            cq: ptr::null_mut(),
            qp: ptr::null_mut(),
            outstanding: Cell::new(0),
        }
    }

    /// # Safety
    ///
    /// `pd` is a PD of `device`, and both outlive the endpoint. It becomes a field of that rig.
    pub(super) unsafe fn new(
        rig_id: u64,
        device: *mut ib_device,
        pd: *mut ib_pd,
        integrity: bool,
    ) -> Result<Self> {
        let (mut this, name) = (Self::closed(), c"rxe_pi_test".as_char_ptr());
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
        // Blocks of 520 bytes straddle these packets at ever different offsets.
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
            // SAFETY: The QP is live, and the verb checks the attributes.
            to_result(unsafe { ib_modify_qp(self.qp, &mut attr, (IB_QP_STATE | mask) as c_int) })?;
        }
        Ok(())
    }

    /// Refuses memory that could be freed while this QP still exists.
    fn own(&self, place: Place) -> Result<ib_sge> {
        (place.rig_id == self.rig_id)
            .then_some(place.sge)
            .ok_or(EXDEV)
    }

    /// Posts `op`, fenced: it waits for the READs before it.
    pub(crate) fn post(&self, op: Op<'_>) -> Result {
        let mut sge = match op {
            Op::Read(_, local) | Op::FetchAdd(_, local) => Some(self.own(local)?),
            Op::Write(local, _) | Op::Send(local, _) => Some(self.own(local)?),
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
            Op::Register(mr, access) => {
                let key = self.own(mr.at(0, 0))?.lkey;
                let (mr, access) = (mr.as_raw(), access.0 as c_int);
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
                } = self.own(remote)?;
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
                } = self.own(remote)?;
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
        // opcode, and `sge` lasts for the call. Its memory is this rig's, which outlives the QP,
        // and so is its MR, whose `drop` waits for what was posted here.
        to_result(unsafe { rxe_pi_test_post_send(self.qp, &raw const request.send) })?;
        self.outstanding.set(self.outstanding.get() + 1);
        Ok(())
    }

    pub(crate) fn post_receive(&self, place: Place) -> Result {
        let (mut sge, mut wr) = (self.own(place)?, ib_recv_wr::zeroed());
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
        // SAFETY: Each is ours unless it is null, and the QP goes before its CQ.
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
