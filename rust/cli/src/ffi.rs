// SPDX-License-Identifier: GPL-2.0

//! NVMe commands, through the kernel's passthrough ioctls. This module and [`extents`] have the
//! tools' only `unsafe`.

pub mod extents;

use anyhow::{anyhow, Context, Result};
use pi_engine::Command;
use std::{fs::File, os::fd::AsRawFd};
use t10pi::{Format, Reply, Report};

const WRITE: u8 = 0x01;
const READ: u8 = 0x02;
const IDENTIFY: u8 = 0x06;
/// What Identify can be asked for.
const NAMESPACE: u32 = 0;
const CONTROLLER: u32 = 1;
const NVM_NAMESPACE: u32 = 5;
/// The bytes of the replies that say whether there are extended LBA formats, and whether blocks are
/// followed by their metadata, each with its bit.
const ELBAS: (usize, u8) = (97, 1 << 7);
const EXTENDED: (usize, u8) = (26, 1 << 4);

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

    nix::ioctl_readwrite!(admin, b'N', 0x41, Passthru);
    nix::ioctl_readwrite!(io, b'N', 0x43, Passthru);
}

/// An open namespace.
///
/// # Invariants
///
/// `format` is what the namespace has reported, so a command moves as many bytes as that says.
pub struct Namespace {
    file: File,
    nsid: u32,
    format: Format,
}

fn identify(file: &File, nsid: u32, cns: u32) -> Result<Reply> {
    let mut data = vec![0; 4096];
    let mut command = ioctl::Passthru {
        opcode: IDENTIFY,
        nsid,
        addr: data.as_mut_ptr() as u64,
        data_len: 4096,
        cdw10_15: [cns, 0, 0, 0, 0, 0],
        ..Default::default()
    };
    // SAFETY: Identify writes 4096 bytes, and `data` has them until the call returns.
    match unsafe { ioctl::admin(file.as_raw_fd(), &mut command) }? {
        0 => Ok(*data.first_chunk().context("Identify is too short")?),
        status => Err(anyhow!("Identify failed with status {status:#x}")),
    }
}

/// Writes to all of `buffer`, so that each of its pages belongs to this process alone.
///
/// Debian's Linux 6.12 pins the metadata buffer of a read as if the drive would only read from it.
/// A page that was never written is the kernel's shared page of zeros, and the drive would then
/// store its tuples in the untouched memory of every program. The value is not 0, because the
/// compiler may leave out a store of zeros to memory that was allocated as zeros.
pub fn make_private(buffer: &mut [u8]) {
    buffer.fill(0xff);
}

impl Namespace {
    /// Asks the namespace `nsid`, which `file` is, for its format.
    pub fn new(file: File, nsid: u32) -> Result<Self> {
        let mut reply = identify(&file, nsid, NAMESPACE)?;
        // A local drive has its metadata apart, which for the format makes no difference.
        reply[EXTENDED.0] |= EXTENDED.1;
        let mut report = Report::new(&reply).context("the namespace is not attached")?;
        let has_elbas = identify(&file, 0, CONTROLLER)?[ELBAS.0] & ELBAS.1 != 0;
        if report.needs_guard(has_elbas) {
            // A controller that lacks this reply has a 16-bit guard, as a reply of zeros says.
            let second = identify(&file, nsid, NVM_NAMESPACE).unwrap_or([0; size_of::<Reply>()]);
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
    /// Their metadata is in `metadata`, or else follows each block in `data`.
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
        // SAFETY: By the invariant and the assertions, the command moves just the bytes of the two
        // buffers. Both are borrowed until it has ended.
        unsafe { ioctl::io(self.file.as_raw_fd(), &mut raw) }.map(|status| status as u16)
    }
}
