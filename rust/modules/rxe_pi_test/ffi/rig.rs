// SPDX-License-Identifier: GPL-2.0

//! Two connected endpoints, the memory that they share, and integrity MRs over that memory.

use super::{
    endpoint::{
        Endpoint,
        KeyedRange,
        MrHandle, //
    },
    raw::*,
    zero_init::ZeroInit, //
};
use core::{
    cell::Cell,
    mem::ManuallyDrop,
    ptr, //
};
use kernel::{
    bindings::{
        memchr_inv,
        memcmp,
        memcpy,
        sg_init_table, //
    },
    error::{
        from_err_ptr,
        to_result, //
    },
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed, //
    },
    time::{
        delay::fsleep,
        Delta, //
    }, //
};
use verbs::{
    device::Device,
    mr::{
        Mr,
        MrKind, //
    },
    pd::{
        Pd,
        PdFlags, //
    },
    signature::{
        DifDomain,
        SigAttrs,
        SigError, //
    }, //
};

/// A range of bytes in a rig's arena.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) offset: usize,
    pub(crate) len: usize,
}

impl Span {
    /// Returns the `len` bytes that start `offset` bytes into `self`.
    pub(crate) fn part(self, offset: usize, len: usize) -> Self {
        let offset = self.offset + offset;
        Self { offset, len }
    }
}

static NEXT_ID: Atomic<u64> = Atomic::new(1);

/// The fixture of a test: two QPs that are connected to each other, and an arena for all buffers.
///
/// # Invariants
///
/// The rig holds a reference on `device`. `pd` is null, or is the PD of `own_pd`, or else outlives
/// the rig. No other rig has had this `id`. The device may be using `arena` at any time, so only
/// C's functions touch the arena's bytes.
pub(crate) struct Rig {
    id: u64,
    a: Endpoint,
    b: Endpoint,
    device: *mut ib_device,
    pd: *mut ib_pd,
    own_pd: Option<Pd>,
    arena: KVec<Cell<u8>>,
    /// How many bytes of `arena` [`Rig::span`] has handed out, including the gaps.
    used: Cell<usize>,
}

impl Rig {
    /// What the arena holds where nothing was written.
    pub(crate) const BLANK: u8 = 0xee;

    /// Connects two QPs, with `IB_QP_CREATE_INTEGRITY_EN` if `integrity`.
    pub(crate) fn new(arena_size: usize, integrity: bool) -> Result<Self> {
        let (mut rig, mac) = Self::find_link(arena_size)?;
        // SAFETY: By the type invariants the rig holds a reference on the device, which so stays
        // registered for this borrow.
        let device = unsafe { Device::from_raw(rig.device) };
        let name = c"rxe_pi_test";
        // SAFETY: The rig connects its two QPs to each other, so their only peer is this module.
        let flags = unsafe { PdFlags::from_raw(IB_PD_UNSAFE_GLOBAL_RKEY) };
        let pd = Pd::new(device, flags, name, name)?;
        // INVARIANT: `pd` is the PD of `own_pd`.
        rig.pd = rig.own_pd.insert(pd).as_raw();
        rig.connect(mac, integrity)
    }

    /// Connects two QPs in the PD of another module's MR, as a second controller's queues are. `id`
    /// is the MR's number in `rdma res`. Also returns the first `len` bytes of that MR, under the
    /// MR's current key.
    ///
    /// # Safety
    ///
    /// The MR's PD outlives the rig, and nothing relies on the MR's first `len` bytes while the key
    /// reaches them.
    #[cfg(SCRIPTED_TESTS)]
    pub(super) unsafe fn beside_mr(id: u32, len: u32) -> Result<(Self, KeyedRange)> {
        let ((mut rig, mac), mut sge) = (Self::find_link(4096)?, ib_sge::zeroed());
        sge.length = len;
        // SAFETY: By the type invariants the rig holds the device, and `sge` can be written.
        let pd = unsafe { rxe_pi_test_find_mr(rig.device, id, &mut sge) };
        // INVARIANT: By the safety requirements `pd` outlives the rig.
        rig.pd = from_err_ptr(pd)?;
        let range = KeyedRange {
            rig_id: rig.id,
            sge,
        };
        Ok((rig.connect(mac, false)?, range))
    }

    /// Returns a rig that has no PD or QPs yet, and the MAC address of the rig's link.
    fn find_link(arena_size: usize) -> Result<(Self, [u8; 6])> {
        let arena = KVec::from_elem(Cell::new(Self::BLANK), arena_size, GFP_KERNEL)?;
        let mut mac = [0; 6];
        let mut find = |name: &CStr| {
            // SAFETY: The name is a C string, and `mac` has room for an address.
            unsafe { rxe_pi_test_get_device(name.as_char_ptr(), mac.as_mut_ptr()) }
        };
        let mut device = find(c"lab0");
        if device.is_null() {
            // SAFETY: The helper takes no argument, and its request is on its own stack. If the
            // link is there already, it adds none.
            unsafe { rxe_pi_test_add_loopback_link() };
            device = find(c"lo");
        }
        if device.is_null() {
            return Err(ENODEV);
        }
        // SAFETY: Each caller passes the rig to `connect`, which replaces both placeholders before
        // it uses them, or else drops the rig.
        let (a, b) = unsafe { (Endpoint::closed(), Endpoint::closed()) };
        // INVARIANT: The helper took a reference on `device`, and `pd` is null.
        let rig = Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            a,
            b,
            device,
            pd: ptr::null_mut(),
            own_pd: None,
            arena,
            used: Cell::new(0),
        };
        Ok((rig, mac))
    }

    /// Creates both endpoints in `self.pd`, and connects them to each other.
    fn connect(mut self, mac: [u8; 6], integrity: bool) -> Result<Self> {
        if self.pd.is_null() {
            return Err(EINVAL);
        }
        // SAFETY: By the type invariants the device and the PD last as long as the rig, whose
        // `drop` closes the endpoints first.
        unsafe {
            self.a = Endpoint::new(self.id, self.device, self.pd, integrity)?;
            self.b = Endpoint::new(self.id, self.device, self.pd, integrity)?;
        }

        // A new link gets its GIDs from a workqueue.
        let find_gid = |_| {
            fsleep(Delta::from_millis(1));
            (0..8).find_map(|index| self.ipv4_gid(index))
        };
        let (gid, index) = (0..5000).find_map(find_gid).ok_or(ENODEV)?;
        self.a.connect(&self.b, gid, index, mac)?;
        self.b.connect(&self.a, gid, index, mac)?;
        Ok(self)
    }

    pub(crate) fn a(&self) -> &Endpoint {
        &self.a
    }

    pub(crate) fn b(&self) -> &Endpoint {
        &self.b
    }

    /// Returns the port's GID at `index`, with that index, if the GID is an IPv4 address.
    fn ipv4_gid(&self, index: u8) -> Option<(ib_gid, u8)> {
        let mut gid = ib_gid::zeroed();
        // SAFETY: By the type invariants the rig holds the device, and any GID can be read as
        // bytes.
        let is_ipv4 = unsafe {
            rdma_query_gid(self.device, 1, index.into(), &mut gid) == 0 && gid.raw[..2] == [0, 0]
        };
        is_ipv4.then_some((gid, index))
    }

    /// Hands out the next `len` bytes of the arena, with a gap before them.
    pub(crate) fn span(&self, len: usize) -> Span {
        let offset = self.used.get().next_multiple_of(8) + 8;
        self.used.set(offset + len);
        Span { offset, len }
    }

    fn pointer(&self, span: Span) -> Result<*mut u8> {
        let cells = self.arena.get(span.offset..span.offset + span.len);
        Ok(cells.ok_or(ERANGE)?.as_ptr().cast_mut().cast())
    }

    pub(crate) fn write(&self, span: Span, bytes: &[u8]) -> Result {
        let to = self.pointer(span.part(0, bytes.len()))?;
        // SAFETY: `pointer` has checked that `to` is that many cells of the arena, to which no
        // slice of bytes refers.
        unsafe { memcpy(to.cast(), bytes.as_ptr().cast(), bytes.len()) };
        Ok(())
    }

    /// Whether `span` holds exactly `bytes`.
    pub(crate) fn holds(&self, span: Span, bytes: &[u8]) -> bool {
        let at = self.pointer(span).ok().filter(|_| span.len == bytes.len());
        // SAFETY: `pointer` has checked that `at` is as many cells of the arena as `bytes` is long.
        at.is_some_and(|at| unsafe { memcmp(at.cast(), bytes.as_ptr().cast(), span.len) } == 0)
    }

    /// Whether nothing has been written to `span`.
    pub(crate) fn is_blank(&self, span: Span) -> bool {
        // SAFETY: `pointer` has checked that `at` is `span.len` cells of the arena.
        let other = |at: *mut u8| unsafe { memchr_inv(at.cast(), Self::BLANK.into(), span.len) };
        self.pointer(span).is_ok_and(|at| other(at).is_null())
    }

    /// Returns `span` under a key of the PD, through which bytes move with no PI handling.
    pub(crate) fn plain(&self, span: Span) -> Result<KeyedRange> {
        let sge = ib_sge {
            addr: self.pointer(span)? as u64,
            length: span.len.try_into()?,
            // SAFETY: No rig leaves this file before `connect` has checked that `pd` is set. By the
            // type invariants the PD is then live, and the helpers only read a key from it.
            lkey: unsafe {
                match self.own_pd.is_some() {
                    true => rxe_pi_test_global_rkey(self.pd),
                    false => rxe_pi_test_local_key(self.pd),
                }
            },
        };
        Ok(KeyedRange {
            rig_id: self.id,
            sge,
        })
    }

    pub(crate) fn integrity_mr(&self, max_segments: u32) -> Result<IntegrityMr<'_>> {
        let pd = self.own_pd.as_ref().ok_or(EINVAL)?;
        let mr = Mr::new(pd, MrKind::Integrity, max_segments)?;
        Ok(IntegrityMr {
            mr: ManuallyDrop::new(mr),
            rig: self,
        })
    }

    fn scatterlist(&self, spans: &[Span]) -> Result<KVec<scatterlist>> {
        let mut list = KVec::from_elem(scatterlist::default(), spans.len(), GFP_KERNEL)?;
        if !list.is_empty() {
            // SAFETY: `list` has `spans.len()` entries.
            unsafe { sg_init_table(list.as_mut_ptr(), spans.len().try_into()?) };
        }
        for (entry, span) in list.iter_mut().zip(spans) {
            // SAFETY: The entry is initialised, and the memory is from kmalloc.
            unsafe { rxe_pi_test_sg_set(entry, self.pointer(*span)?.cast(), span.len.try_into()?) };
        }
        Ok(list)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        // Destroy the QPs while the device is still held.
        // SAFETY: The placeholders are only dropped, with the rest of the rig's fields.
        let closed = unsafe { (Endpoint::closed(), Endpoint::closed()) };
        (self.a, self.b) = closed;
        // SAFETY: By the type invariants the rig holds a reference on `device`, which is put only
        // here.
        unsafe { ib_device_put(self.device) };
    }
}

/// An integrity MR in a rig's PD.
pub(crate) struct IntegrityMr<'a> {
    mr: ManuallyDrop<Mr>,
    rig: &'a Rig,
}

impl Drop for IntegrityMr<'_> {
    /// Waits for both QPs, because a registration that is still in a send queue points to the MR.
    /// If a work request is stuck, the MR is leaked.
    fn drop(&mut self) {
        if self.rig.a.wait().and(self.rig.b.wait()).is_ok() {
            // SAFETY: The field is dropped only here, and is not used again.
            unsafe { ManuallyDrop::drop(&mut self.mr) };
        }
    }
}

impl IntegrityMr<'_> {
    fn as_raw(&self) -> *mut ib_mr {
        self.mr.as_raw()
    }

    /// Borrows the MR for `Op::Register`, which registers the MR's current key.
    pub(crate) fn handle(&self) -> MrHandle<'_> {
        MrHandle {
            mr: &self.mr,
            start: self.at(0, 0),
        }
    }

    pub(crate) fn key(&self) -> u32 {
        // SAFETY: `self.mr` keeps the MR live, and only `map`, on this thread, changes its key.
        unsafe { (*self.as_raw()).rkey }
    }

    /// Returns the `len` wire bytes at `offset`, under the current key.
    pub(crate) fn at(&self, offset: u64, len: usize) -> KeyedRange {
        let sge = ib_sge {
            addr: offset,
            length: len as u32,
            lkey: self.key(),
        };
        KeyedRange {
            rig_id: self.rig.id,
            sge,
        }
    }

    /// Maps `data`, less its first `skip` bytes, and `meta`, and moves on to the next key. Returns
    /// the MR's `length` and `meta_length`.
    pub(crate) fn map(&self, data: &[Span], mut skip: u32, meta: &[Span]) -> Result<(u64, i32)> {
        let (mut data, mut meta) = (self.rig.scatterlist(data)?, self.rig.scatterlist(meta)?);
        let (mr, key) = (self.as_raw(), self.key());
        let key = (key & !0xff) | (key.wrapping_add(1) & 0xff);
        // SAFETY: The MR is a live integrity MR, and the lists describe the arena.
        unsafe {
            to_result(ib_map_mr_sg_pi(
                mr,
                data.as_mut_ptr(),
                data.len().try_into()?,
                &mut skip,
                meta.as_mut_ptr(),
                meta.len().try_into()?,
                ptr::null_mut(),
                4096,
            ))?;
            ((*mr).lkey, (*mr).rkey) = (key, key);
            Ok(((*mr).length, (*(*mr).sig_attrs).meta_length))
        }
    }

    /// Writes `attrs` to the MR's `sig_attrs`, for the next registration that is posted.
    pub(crate) fn set_attrs(&self, attrs: SigAttrs) {
        let domain = |dif: Option<DifDomain>| ib_sig_domain {
            sig_type: dif.map_or(IB_SIG_TYPE_NONE, |_| IB_SIG_TYPE_T10_DIF),
            sig: ib_sig_domain__bindgen_ty_1 {
                dif: dif.unwrap_or_default(),
            },
        };
        // SAFETY: An integrity MR has `sig_attrs`, which are its consumer's to write.
        let raw = unsafe { &mut *(*self.as_raw()).sig_attrs };
        (raw.mem, raw.wire) = (domain(attrs.memory), domain(attrs.wire));
        raw.check_mask = attrs.check_mask;
    }

    /// Returns the error that `ib_check_mr_status()` reports, if there is one.
    pub(crate) fn check_status(&self) -> Result<Option<SigError>> {
        let mut status = ib_mr_status::zeroed();
        // SAFETY: The MR is live, and `status` can be written.
        to_result(unsafe {
            ib_check_mr_status(self.as_raw(), IB_MR_CHECK_SIG_STATUS, &mut status)
        })?;
        Ok((status.fail_status != 0).then_some(status.sig_err))
    }
}
