// SPDX-License-Identifier: GPL-2.0

//! Two connected endpoints, the memory that they share, and integrity MRs over it.

use super::{
    raw::*,
    zeroed,
    Endpoint, //
};
use core::{
    cell::Cell,
    ptr, //
};
use kernel::{
    bindings::sg_init_table,
    error::{
        from_err_ptr,
        to_result, //
    },
    prelude::*,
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
    pd::Pd,
    signature::{
        DifDomain,
        SigAttrs,
        SigError, //
    }, //
};

/// Bytes of a rig's arena.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) offset: usize,
    pub(crate) len: usize,
}

impl Span {
    pub(crate) fn part(self, offset: usize, len: usize) -> Self {
        let offset = self.offset + offset;
        Self { offset, len }
    }
}

/// An address, a length and a key that is both the local and the remote one.
#[derive(Clone, Copy)]
pub(crate) struct Place(pub(super) ib_sge);

/// # Invariants
///
/// We hold a reference on `device`. `pd` is null, or that of `own_pd`, or else outlives the rig.
pub(crate) struct Rig {
    pub(crate) a: Endpoint,
    pub(crate) b: Endpoint,
    device: *mut ib_device,
    pd: *mut ib_pd,
    own_pd: Option<Pd>,
    arena: KVec<Cell<u8>>,
    used: Cell<usize>,
}

impl Rig {
    /// What the arena holds where nothing was written.
    pub(crate) const BLANK: u8 = 0xee;

    /// Connects two QPs, with `IB_QP_CREATE_INTEGRITY_EN` if `integrity`.
    pub(crate) fn new(arena_size: usize, integrity: bool) -> Result<Self> {
        Self::with_pd(arena_size, integrity, |rig| {
            // SAFETY: By the type invariants the rig holds a reference on the device, which so
            // stays registered for this borrow.
            let device = unsafe { Device::from_raw(rig.device) };
            let pd = Pd::new(
                device,
                IB_PD_UNSAFE_GLOBAL_RKEY,
                c"rxe_pi_test",
                c"rxe_pi_test",
            )?;
            Ok(rig.own_pd.insert(pd).as_raw())
        })
    }

    /// Connects two QPs in the PD of another module's MR, as a second controller's queues are.
    /// Also returns the first `len` bytes of that MR, under the key that it has now.
    ///
    /// Whoever runs the test keeps that PD in use until the test ends.
    #[cfg(SCRIPTED_TESTS)]
    pub(crate) fn beside_mr(id: u32, len: u32) -> Result<(Self, Place)> {
        let mut start = zeroed!(ib_sge);
        start.length = len;
        let rig = Self::with_pd(4096, false, |rig| {
            // SAFETY: The rig holds the device, and `start` can be written.
            from_err_ptr(unsafe { rxe_pi_test_find_mr(rig.device, id, &mut start) })
        })?;
        Ok((rig, Place(start)))
    }

    fn with_pd(
        arena_size: usize,
        integrity: bool,
        pd: impl FnOnce(&mut Self) -> Result<*mut ib_pd>,
    ) -> Result<Self> {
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
        // INVARIANT: The helper took a reference on `device`, and `pd` is null.
        let mut rig = Self {
            a: Endpoint::closed(),
            b: Endpoint::closed(),
            device,
            pd: ptr::null_mut(),
            own_pd: None,
            arena,
            used: Cell::new(0),
        };
        rig.pd = pd(&mut rig)?;
        // SAFETY: We hold the device, and `drop` closes the endpoints before the PD.
        unsafe {
            rig.a = Endpoint::new(device, rig.pd, integrity)?;
            rig.b = Endpoint::new(device, rig.pd, integrity)?;
        }

        // A new link gets its GIDs from a workqueue.
        let find_gid = |_| {
            fsleep(Delta::from_millis(1));
            (0..8).find_map(|index| rig.ipv4_gid(index))
        };
        let (gid, index) = (0..5000).find_map(find_gid).ok_or(ENODEV)?;
        rig.a.connect(&rig.b, gid, index, mac)?;
        rig.b.connect(&rig.a, gid, index, mac)?;
        Ok(rig)
    }

    fn ipv4_gid(&self, index: u8) -> Option<(ib_gid, u8)> {
        let mut gid = zeroed!(ib_gid);
        // SAFETY: We hold the device, and any GID can be read as bytes.
        let is_ipv4 = unsafe {
            rdma_query_gid(self.device, 1, index.into(), &mut gid) == 0 && gid.raw[..2] == [0, 0]
        };
        is_ipv4.then_some((gid, index))
    }

    /// The next `len` bytes of the arena, with a gap before them.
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
        // SAFETY: `to` is that many cells of the arena.
        unsafe { ptr::copy(bytes.as_ptr(), to, bytes.len()) };
        Ok(())
    }

    /// Whether `span` holds exactly `bytes`. No transfer may be under way.
    pub(crate) fn holds(&self, span: Span, bytes: &[u8]) -> bool {
        // SAFETY: The pointer is to `span.len` cells of the arena, which nothing is changing.
        let equal = |at| unsafe { core::slice::from_raw_parts(at, span.len) } == bytes;
        self.pointer(span).is_ok_and(|at| equal(at.cast_const()))
    }

    /// Whether nothing has been written to `span`.
    pub(crate) fn is_blank(&self, span: Span) -> bool {
        let mut cells = self.arena.iter().skip(span.offset).take(span.len);
        cells.all(|cell| cell.get() == Self::BLANK)
    }

    /// `span`, reached with no PI handling.
    pub(crate) fn plain(&self, span: Span) -> Result<Place> {
        Ok(Place(ib_sge {
            addr: self.pointer(span)? as u64,
            length: span.len.try_into()?,
            // SAFETY: `with_pd` has set `pd`, so by the type invariants it is live. The helpers
            // only read a key from it.
            lkey: unsafe {
                match self.own_pd.is_some() {
                    true => rxe_pi_test_global_rkey(self.pd),
                    false => rxe_pi_test_local_key(self.pd),
                }
            },
        }))
    }

    pub(crate) fn sig_mr(&self, max_segments: u32) -> Result<SigMr<'_>> {
        let pd = self.own_pd.as_ref().ok_or(EINVAL)?;
        let mr = Mr::new(pd, MrKind::Integrity, max_segments)?;
        Ok(SigMr { mr, rig: self })
    }

    fn scatterlist(&self, spans: &[Span]) -> Result<KVec<scatterlist>> {
        let mut list = KVec::from_elem(scatterlist::default(), spans.len(), GFP_KERNEL)?;
        if !list.is_empty() {
            // SAFETY: The list has that many entries.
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
        (self.a, self.b) = (Endpoint::closed(), Endpoint::closed());
        // SAFETY: By the type invariants the rig holds a reference on `device`, which is put only
        // here.
        unsafe { ib_device_put(self.device) };
    }
}

/// An integrity MR. It must not be dropped while a registration of it is outstanding, which a
/// test ensures by waiting for all that it posts.
pub(crate) struct SigMr<'a> {
    mr: Mr,
    rig: &'a Rig,
}

impl SigMr<'_> {
    pub(super) fn as_raw(&self) -> *mut ib_mr {
        self.mr.as_raw()
    }

    pub(crate) fn key(&self) -> u32 {
        // SAFETY: `self.mr` keeps the MR live, and only `map`, on this thread, changes its key.
        unsafe { (*self.as_raw()).rkey }
    }

    /// `len` wire bytes at `offset`, under the current key.
    pub(crate) fn at(&self, offset: u64, len: usize) -> Place {
        Place(ib_sge {
            addr: offset,
            length: len as u32,
            lkey: self.key(),
        })
    }

    /// Maps the spans, less `skip` bytes of the first, and moves on to the next key. Returns the
    /// MR's `length` and `meta_length`.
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

    pub(crate) fn check_status(&self) -> Result<Option<SigError>> {
        let mut status = zeroed!(ib_mr_status);
        // SAFETY: The MR is live, and `status` can be written.
        to_result(unsafe {
            ib_check_mr_status(self.as_raw(), IB_MR_CHECK_SIG_STATUS, &mut status)
        })?;
        Ok((status.fail_status != 0).then_some(status.sig_err))
    }
}
