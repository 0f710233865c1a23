// SPDX-License-Identifier: GPL-2.0

//! NVMe commands, through the kernel's passthrough ioctls. This module and [`extents`] have the
//! tools' only `unsafe`.

pub mod extents;

use anyhow::{anyhow, Context, Result};
use pi_engine::{admin, Command};
use pi_host::request::{READ, WRITE};
use std::{fs::File, os::fd::AsRawFd};
use t10pi::{Format, Reply, Report};

mod ioctl {
    /// `struct nvme_passthru_cmd`.
    #[repr(C)]
    #[derive(Default)]
    pub struct Passthru {
        pub opcode: u8,
        pub flags: [u8; 3],
        pub nsid: u32,
        pub cdw2_3: [u32; 2],
        pub metadata: u64,
        pub addr: u64,
        pub metadata_len: u32,
        pub data_len: u32,
        pub cdw10_15: [u32; 6],
        pub timeout_ms: u32,
        pub result: u32,
    }

    // These are `NVME_IOCTL_ADMIN_CMD` and `NVME_IOCTL_IO_CMD`.
    nix::ioctl_readwrite!(admin, b'N', 0x41, Passthru);
    nix::ioctl_readwrite!(io, b'N', 0x43, Passthru);
}

/// The open block device of an NVMe namespace, to which passthrough commands can be sent.
///
/// # Invariants
///
/// `format` is the format that the namespace reported to [`Self::new`]. So the bytes that a read or
/// a write moves can be computed from `format` and the command's number of blocks.
pub struct OpenNamespace {
    file: File,
    nsid: u32,
    format: Format,
}

/// Sends the Identify command that `cns` selects, and returns the start of the reply.
fn identify(file: &File, nsid: u32, cns: u8) -> Result<Reply> {
    let mut data = vec![0; admin::IDENTIFY_LEN];
    let mut command = ioctl::Passthru {
        opcode: admin::IDENTIFY,
        nsid,
        addr: data.as_mut_ptr() as u64,
        data_len: data.len() as u32,
        cdw10_15: [cns.into(), 0, 0, 0, 0, 0],
        ..Default::default()
    };
    // SAFETY: Identify writes `admin::IDENTIFY_LEN` bytes. `data` has that length, and outlives the
    // ioctl, which returns only when the command has ended.
    match unsafe { ioctl::admin(file.as_raw_fd(), &mut command) }? {
        0 => Ok(*data.first_chunk().context("Identify is too short")?),
        status => Err(anyhow!("Identify failed with status {status:#x}")),
    }
}

/// Writes to all of `buffer`, so that each of its pages belongs to this process alone.
///
/// Debian's Linux 6.12 pins the metadata buffer of a passthrough read as if the drive would only
/// read from the buffer, so copy-on-write is not broken. A page that was never written is the
/// kernel's shared page of zeros, and the drive would then store its tuples in the untouched memory
/// of every program. The value written is not 0, because the compiler may leave out a store of
/// zeros to memory that was allocated as zeros.
pub fn make_private(buffer: &mut [u8]) {
    buffer.fill(0xff);
}

impl OpenNamespace {
    /// Reads the format of the namespace `nsid` with Identify commands. `file` is the block device
    /// of that namespace.
    pub fn new(file: File, nsid: u32) -> Result<Self> {
        let mut reply = identify(&file, nsid, admin::CNS_NAMESPACE)?;
        // `Report::format` refuses metadata in a separate buffer, which fabrics lack but a local
        // drive has. The sizes and the PI are alike either way, so claim extended blocks.
        t10pi::claim_extended_blocks(&mut reply);
        let mut report = Report::new(&reply).context("the namespace is not attached")?;
        let controller = identify(&file, 0, admin::CNS_CONTROLLER)?;
        let attributes = controller[admin::CTRATT..]
            .first_chunk()
            .copied()
            .map(u32::from_le_bytes);
        let has_elbas = attributes.is_some_and(|bits| bits & admin::ELBAS != 0);
        if report.needs_guard(has_elbas) {
            // A controller that does not know `CNS_COMMAND_SET_NAMESPACE` has a 16-bit guard, and a
            // reply of zeros says just that.
            let second = identify(&file, nsid, admin::CNS_COMMAND_SET_NAMESPACE)
                .unwrap_or([0; size_of::<Reply>()]);
            report = report.with_guard_of(&second);
        }
        let format = report.format().map_err(|why| anyhow!(why.explain()))?;
        Ok(Self { file, nsid, format })
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// Has the drive make what was written durable.
    pub fn flush(&self) -> Result<()> {
        Ok(self.file.sync_all()?)
    }

    /// Reads or writes the blocks of `command` from block `first` on, and returns the NVMe status.
    /// The blocks' metadata is in `metadata`. If `metadata` is empty, each block in `data` is
    /// followed by its metadata instead.
    ///
    /// # Panics
    ///
    /// Panics if the two buffers do not have just the bytes that `command` moves, or if `command`
    /// has PRACT set.
    pub fn transfer(
        &self,
        is_write: bool,
        (first, command): (u64, Command),
        data: &mut [u8],
        metadata: &mut [u8],
    ) -> nix::Result<u16> {
        let layout = command.layout(self.format);
        let apart = layout.wire_len() - layout.data_len();
        assert!([0, apart].contains(&metadata.len()) && !command.has_pract());
        assert_eq!(data.len() + metadata.len(), layout.wire_len());
        if !is_write {
            make_private(metadata);
        }
        let control = (u32::from(command.control) << 16) | u32::from(command.last_block);
        let mut raw = ioctl::Passthru {
            opcode: if is_write { WRITE } else { READ },
            nsid: self.nsid,
            cdw2_3: [0, (command.ref_tag >> 32) as u32],
            metadata: if metadata.is_empty() {
                0
            } else {
                metadata.as_mut_ptr() as u64
            },
            addr: data.as_mut_ptr() as u64,
            metadata_len: metadata.len() as u32,
            data_len: data.len() as u32,
            cdw10_15: [
                first as u32,
                (first >> 32) as u32,
                control,
                0,
                command.ref_tag as u32,
                0,
            ],
            ..Default::default()
        };
        // SAFETY: By the type invariant, `layout.wire_len()` is the number of bytes that the
        // command moves, and the assertions above show that `data` and `metadata` together have
        // that length. The kernel maps each buffer with the length given here, and refuses a
        // separate `metadata` on a disk that has no integrity profile. Both are borrowed mutably
        // until the ioctl returns, when the command has ended.
        unsafe { ioctl::io(self.file.as_raw_fd(), &mut raw) }.map(|status| status as u16)
    }
}
