// SPDX-License-Identifier: GPL-2.0

//! The state of an integrity MR.
//!
//! A consumer maps the next transfer's memory while the last registration is still valid, then
//! posts an invalidation and a registration, which rxe carries out later. So there are three
//! stages: [`Integrity::map`] fills `staged`, [`Integrity::post`] sets `posted`, and
//! [`Integrity::register`] turns those two fields into `active` and `stream`.

use crate::{
    params,
    sig_attrs, //
};
use kernel::prelude::*;
use kernel_ext::crc;
use t10pi::{
    AccessError,
    Area,
    Region,
    Stream, //
};
use verbs::{
    mr::Access,
    segments::{
        Memory,
        Scatterlist,
        Segments, //
    },
    signature::{
        SigAttrs,
        SigError, //
    }, //
};

/// Gives `t10pi` the kernel's CRC-16/T10-DIF.
struct KernelCrc;

impl t10pi::Crc16 for KernelCrc {
    #[inline]
    fn update(crc: u16, bytes: &[u8]) -> u16 {
        crc::t10dif(crc, bytes)
    }
}

/// The data and metadata lists of an integrity MR, as addresses ([`Segments`]) or as [`Memory`]
/// that may be read and written.
pub(crate) struct Mapping<T = Segments> {
    pub(crate) data: T,
    pub(crate) meta: T,
}

impl t10pi::Memory for Mapping<Memory<'_>> {
    #[inline(always)]
    fn read(&self, area: Area, offset: usize, bytes: &mut [u8]) -> Result<(), AccessError> {
        let segments = match area {
            Area::Data => &self.data,
            Area::Meta => &self.meta,
        };
        segments
            .read(offset, bytes)
            .or(Err(AccessError::OutOfRange))
    }

    #[inline(always)]
    fn write(&mut self, area: Area, offset: usize, bytes: &[u8]) -> Result<(), AccessError> {
        let segments = match area {
            Area::Data => &mut self.data,
            Area::Meta => &mut self.meta,
        };
        segments
            .write(offset, bytes)
            .or(Err(AccessError::OutOfRange))
    }
}

/// Memory behind a bus that flips a bit of the first byte of data, in either direction. The
/// parameter `damage_dma` turns this on, to imitate damage between memory and an adapter.
struct FaultyBus<M>(M);

impl<M: t10pi::Memory> t10pi::Memory for FaultyBus<M> {
    fn read(&self, area: Area, offset: usize, bytes: &mut [u8]) -> Result<(), AccessError> {
        self.0.read(area, offset, bytes)?;
        if let (Area::Data, 0, [first, ..]) = (area, offset, bytes) {
            *first ^= 1;
        }
        Ok(())
    }

    fn write(&mut self, area: Area, offset: usize, bytes: &[u8]) -> Result<(), AccessError> {
        self.0.write(area, offset, bytes)?;
        match (area, offset, bytes) {
            (Area::Data, 0, [first, ..]) => self.0.write(area, 0, &[first ^ 1]),
            _ => Ok(()),
        }
    }
}

/// A packet's payload, and which way it goes.
pub(crate) enum Packet<'a> {
    Outgoing(&'a mut [u8]),
    Incoming(&'a [u8]),
}

/// An integrity MR. Nothing but [`Integrity::new`] sleeps or allocates.
pub(crate) struct Integrity {
    /// The memory of the last `ib_map_mr_sg_pi()`, for the next registration.
    staged: Mapping,
    /// Whether the last mapping succeeded, so that `staged` is complete.
    mapped: bool,
    /// The region of a registration that has been posted but not yet carried out.
    posted: Option<Region>,
    /// The memory of the current registration.
    active: Mapping,
    /// The stream and the key of the current registration, or `None` while the MR is not valid.
    stream: Option<(Stream<KernelCrc>, u32)>,
    /// The first error since [`Integrity::check_status`]. The error outlasts an invalidation.
    error: Option<SigError>,
    /// Whether a registration was posted since the status was checked.
    unchecked: bool,
    /// Whether the last registration that was posted is to move its data through a [`FaultyBus`].
    is_faulty: bool,
}

impl Integrity {
    /// Makes the state of an MR for up to `max_data` segments of data and `max_meta` of metadata.
    pub(crate) fn new(max_data: usize, max_meta: usize) -> Result<Self> {
        let mapping = || -> Result<Mapping> {
            Ok(Mapping {
                data: Segments::new(max_data)?,
                meta: Segments::new(max_meta)?,
            })
        };
        Ok(Self {
            staged: mapping()?,
            mapped: false,
            posted: None,
            active: mapping()?,
            stream: None,
            error: None,
            unchecked: false,
            is_faulty: false,
        })
    }

    /// Stages the memory for the next registration, and returns the two lists' sizes.
    pub(crate) fn map(
        &mut self,
        data: &Scatterlist<'_>,
        meta: &Scatterlist<'_>,
    ) -> Result<(usize, usize)> {
        (self.mapped, self.posted) = (false, None);
        self.staged.data.load(data)?;
        self.staged.meta.load(meta)?;
        self.mapped = true;
        Ok((self.staged.data.size(), self.staged.meta.size()))
    }

    /// Checks an `IB_WR_REG_MR_INTEGRITY` as it is posted. Returns the reason to log if the
    /// registration is refused.
    pub(crate) fn post(
        &mut self,
        attrs: &SigAttrs,
        access: Access,
        integrity_qp: bool,
    ) -> Result<(), &'static CStr> {
        if !integrity_qp {
            return Err(c"the QP was created without IB_QP_CREATE_INTEGRITY_EN");
        }
        if !access.is_within(Access::READ_WRITE) {
            return Err(c"it asks for access other than reads and writes");
        }
        if self.unchecked {
            return Err(c"the status of the MR's last use was not checked");
        }
        if !self.mapped {
            return Err(c"the MR is not mapped");
        }
        let mut attrs = *attrs;
        if access.is_within(Access::LOCAL) && !params::CHECK_LOCAL.get() {
            attrs.check_mask = 0;
        }
        let Mapping { data, meta } = &self.staged;
        self.posted = Some(sig_attrs::region(&attrs, data.size(), meta.size())?);
        self.unchecked = true;
        self.is_faulty = !access.is_within(Access::LOCAL) && params::DAMAGE_DMA.get();
        Ok(())
    }

    /// Carries out the registration that was posted.
    pub(crate) fn register(&mut self, key: u32) -> Result {
        let region = self.posted.take().ok_or(EINVAL)?;
        self.active.data.copy_from(&self.staged.data)?;
        self.active.meta.copy_from(&self.staged.meta)?;
        self.stream = Some((Stream::new(region), key));
        Ok(())
    }

    /// Ends all access to the memory.
    pub(crate) fn invalidate(&mut self) {
        self.stream = None;
    }

    /// Whether the MR is valid, and holds `len` wire bytes at `offset`.
    pub(crate) fn contains(&self, offset: usize, len: usize) -> bool {
        let stream = self.stream.as_ref();
        stream.is_some_and(|(stream, _)| stream.region().contains(offset, len))
    }

    /// Returns the registered addresses, and the [`Registration`] that moves packets through them.
    /// Fails with `EFAULT` unless the MR is valid.
    pub(crate) fn registration(&mut self) -> Result<(&Mapping, Registration<'_>)> {
        let (stream, key) = self.stream.as_mut().ok_or(EFAULT)?;
        let registration = Registration {
            stream,
            key: *key,
            error: &mut self.error,
            is_faulty: self.is_faulty,
        };
        Ok((&self.active, registration))
    }

    /// Takes the latched error, and allows the next registration.
    pub(crate) fn check_status(&mut self) -> Option<SigError> {
        self.unchecked = false;
        self.error.take()
    }
}

/// The parts of a valid integrity MR that moving one packet needs.
pub(crate) struct Registration<'a> {
    stream: &'a mut Stream<KernelCrc>,
    key: u32,
    error: &'a mut Option<SigError>,
    is_faulty: bool,
}

impl Registration<'_> {
    /// Moves `packet` to or from the wire offset `offset`. Returns whether the packet caused an
    /// error to be latched.
    pub(crate) fn transfer(
        self,
        memory: Mapping<Memory<'_>>,
        offset: usize,
        packet: Packet<'_>,
    ) -> Result<bool> {
        match self.is_faulty {
            true => self.transfer_through(FaultyBus(memory), offset, packet),
            false => self.transfer_through(memory, offset, packet),
        }
    }

    fn transfer_through(
        self,
        mut memory: impl t10pi::Memory,
        offset: usize,
        packet: Packet<'_>,
    ) -> Result<bool> {
        match packet {
            Packet::Outgoing(bytes) => self.stream.send(&memory, offset, bytes),
            Packet::Incoming(bytes) => self.stream.receive(&mut memory, offset, bytes),
        }
        .or(Err(EFAULT))?;

        let Some(fault) = self.stream.take_fault().filter(|_| self.error.is_none()) else {
            return Ok(false);
        };
        *self.error = Some(sig_attrs::sig_error(fault, self.stream.region(), self.key));
        Ok(true)
    }
}
