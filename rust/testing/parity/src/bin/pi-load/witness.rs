// SPDX-License-Identifier: GPL-2.0

//! The witness: 64 KiB that the load never touches, and at which all damage is aimed. So damage
//! hits the same data with either driver, and never a file system's own blocks.
//!
//! Each sector of the witness has a label, by which it is found on a drive under whatever is
//! stacked there. The rest is the letter A, which `damage_packets` looks for on the wire.

use crate::disk::{buffer, open, SECTOR};
use crate::Finding;
use anyhow::{anyhow, ensure, Context, Result};
use nix::fcntl::OFlag;
use std::{
    fs,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

const LEN: usize = 64 << 10;
/// The witness also travels in pieces of this length, so that each of two paths carries some of it.
const PIECE: usize = LEN / 4;
/// The sector that is damaged, which starts a block of any size.
const VICTIM: usize = 64;

fn sector(index: usize) -> Vec<u8> {
    format!("{:A<SECTOR$}", format!("sector {index} of the witness ")).into_bytes()
}

fn witness() -> Vec<u8> {
    (0..LEN / SECTOR).flat_map(sector).collect()
}

pub fn plant(file: &Path) -> Result<()> {
    let bytes = buffer(LEN);
    bytes.copy_from_slice(&witness());
    let file = open(file, OFlag::O_DIRECT)?;
    let mut pieces = bytes.chunks(PIECE).zip((0..).step_by(PIECE));
    pieces
        .try_for_each(|(piece, offset)| file.write_all_at(piece, offset))
        .and_then(|()| file.sync_data())
        .context(Finding::Refused)
}

/// Reads the witness whole, and then in pieces. Damage that is served counts before a refusal.
pub fn probe(file: &Path) -> Result<()> {
    let (file, mut refusal) = (open(file, OFlag::O_DIRECT)?, Ok(()));
    let pieces = (0..LEN).step_by(PIECE).map(|offset| (offset, PIECE));
    for (offset, len) in [(0, LEN)].into_iter().chain(pieces) {
        let bytes = buffer(len);
        match file.read_exact_at(bytes, offset as u64) {
            Ok(()) => compare(bytes, offset)?,
            Err(error) => refusal = Err(error),
        }
    }
    refusal.context(Finding::Refused)
}

fn compare(bytes: &[u8], start: usize) -> Result<()> {
    match bytes
        .iter()
        .zip(&witness()[start..])
        .position(|(found, right)| found != right)
    {
        Some(offset) => Err(anyhow!("byte {} is wrong", start + offset).context(Finding::Damaged)),
        None => Ok(()),
    }
}

#[derive(clap::Args)]
pub struct Spoil {
    /// The file that is to record what `unspoil` must put back
    undo: PathBuf,
    /// The format of the drives, such as 512+8
    format: String,
    #[arg(value_parser = ["one", "all"])]
    copies: String,
    /// 0 flips a bit. Otherwise the block is replaced with the one so many blocks before it
    #[arg(allow_negative_numbers = true)]
    distance: isize,
    drives: Vec<PathBuf>,
}

/// QEMU keeps all blocks of a drive at the start of its file, and all metadata after them.
pub fn spoil(args: &Spoil) -> Result<()> {
    let (block_size, metadata) = args.format.split_once('+').context("the format has no +")?;
    let (block_size, metadata): (usize, usize) = (block_size.parse()?, metadata.parse()?);
    let (victim, mut undo) = (sector(VICTIM), Vec::new());
    for drive in &args.drives {
        let (image, file) = (fs::read(drive)?, open(drive, OFlag::empty())?);
        let blocks = image.len() / (block_size + metadata);
        for block in (0..blocks).filter(|block| image[block * block_size..].starts_with(&victim)) {
            if args.copies == "one" && !undo.is_empty() {
                break;
            }
            let source = block
                .checked_add_signed(-args.distance)
                .context("the distance is too great")?;
            for (start, len) in [(0, block_size), (blocks * block_size, metadata)] {
                let mut bytes = image[start + source * len..][..len].to_vec();
                if (start, args.distance) == (0, 0) {
                    bytes[100] ^= 1;
                }
                let (offset, saved) = (
                    start + block * len,
                    args.undo.with_extension(undo.len().to_string()),
                );
                fs::write(&saved, &image[offset..][..len])?;
                undo.push(format!(
                    "{offset}\t{}\t{}\n",
                    saved.display(),
                    drive.display()
                ));
                file.write_all_at(&bytes, offset as u64)?;
            }
        }
    }
    ensure!(!undo.is_empty(), "the witness is on none of the drives");
    Ok(fs::write(&args.undo, undo.concat())?)
}

pub fn unspoil(undo: &Path) -> Result<()> {
    for line in fs::read_to_string(undo)?.lines() {
        let [offset, saved, drive] = Vec::from_iter(line.split('\t'))[..] else {
            return Err(anyhow!("{} has a bad line: {line}", undo.display()));
        };
        open(drive.as_ref(), OFlag::empty())?.write_all_at(&fs::read(saved)?, offset.parse()?)?;
    }
    Ok(())
}
