// SPDX-License-Identifier: GPL-2.0

//! Finds the volumes and the files that have a bad block.

use serde::Serialize;
use std::{collections::BTreeMap, path::PathBuf};
use tools::mounts;
use tools::output::join;
use tools::owners::{self, Kind};
use tools::stack::{Place, Stack};

/// What lies on one block. The fields are those of `scrub --json`.
#[derive(Default, Serialize)]
pub struct Location {
    /// The partitions and the dm and md devices over the block, from the bottom up.
    volumes: Vec<String>,
    #[serde(serialize_with = "as_text")]
    files: Vec<PathBuf>,
    holds: Kind,
    /// Why no more is known, if there is a volume or a file system that might have told.
    #[serde(skip)]
    obstacle: Option<String>,
}

fn as_text<S: serde::Serializer>(files: &[PathBuf], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(files.iter().map(|file| file.to_string_lossy()))
}

impl Location {
    /// Says in words what lies on the block. Returns `None` for a bare disk that is not mounted, of
    /// which there is nothing to say.
    pub fn describe(&self) -> Option<String> {
        // Rust's quoting leaves nothing in a name that could steer a terminal or start a line.
        let files = join(self.files.iter().map(|file| format!("{file:?}")), ", ");
        let what = match (self.holds, files.is_empty()) {
            (Kind::File, false) => format!("the file {files}"),
            (Kind::File, true) => "a file that has no name under the mount point".into(),
            (Kind::Metadata, false) => format!("metadata of {files}"),
            (Kind::Metadata, true) => "metadata".into(),
            (Kind::Free, _) => "free space".into(),
            (Kind::Unknown, _) => format!("the file is unknown, since {}", self.obstacle.as_ref()?),
        };
        let volumes = self
            .volumes
            .iter()
            .map(|volume| format!("in {}; ", volume.escape_debug()));
        Some(String::from_iter(volumes) + &what)
    }
}

/// The location of each of `blocks`, which are given as a disk's name and a byte offset on the
/// disk.
pub fn locate(stack: &Stack, blocks: &[(&str, u64)]) -> Vec<Location> {
    stack.clear_cache();
    let (mounts, mut locations) = (mounts::read().unwrap_or_default(), Vec::new());
    // For each mount, as its index and its device's node, this has the byte offsets to ask about,
    // each with the index of its block in `blocks`.
    let mut questions = BTreeMap::<(usize, String), Vec<(u64, usize)>>::new();
    for (index, &(disk, byte)) in blocks.iter().enumerate() {
        let (above, mut location) = (stack.above(disk, byte >> 9), Location::default());
        // A device with `Layout::Unknown` may hold any sector of the devices below it. If there are
        // several such devices, nothing tells which of them has the block.
        let nodes = |is_sure: bool| {
            let places = above
                .iter()
                .filter(|place| place.sector.is_some() == is_sure);
            Vec::from_iter(places.map(|place| place.device.node.clone()))
        };
        let unsure = nodes(false);
        location.volumes = nodes(true);
        let is_only_top = above
            .iter()
            .all(|place| place.sector.is_none() || place.device.has_users());
        location.volumes.extend(
            unsure
                .first()
                .filter(|_| unsure.len() == 1 && is_only_top)
                .cloned(),
        );
        location.obstacle = above.first().map(|_| match unsure.is_empty() {
            true => "no file system that is mounted here has the block".to_owned(),
            false => format!(
                "the map of {} cannot be followed, for its kind or for want of dmsetup",
                join(unsure.iter().map(|node| node.escape_debug()), " or ")
            ),
        });
        let own = stack.device(disk).map(|device| Place {
            device,
            sector: Some(byte >> 9),
        });
        for Place { device, sector } in own.into_iter().chain(above) {
            // A bind mount shows only a part of the file system, so take the mount with the
            // shortest `root`.
            let candidates = mounts
                .iter()
                .enumerate()
                .filter(|(_, mount)| mount.number == device.number);
            let mount = candidates.min_by_key(|(_, mount)| mount.root.components().count());
            if let Some(((mount, _), sector)) = mount.zip(sector) {
                questions
                    .entry((mount, device.node.clone()))
                    .or_default()
                    .push((sector << 9, index));
            }
        }
        locations.push(location);
    }

    for ((mount, node), places) in questions {
        let answer = owners::find(
            &mounts[mount],
            &node,
            places.iter().map(|&(place, _)| place),
        );
        for (place, index) in places {
            let location = &mut locations[index];
            location.obstacle = Some(match &answer {
                Ok(owners) => {
                    location.holds = location.holds.max(owners[&place].kind);
                    location.files.extend_from_slice(&owners[&place].files);
                    "no file under the mount point has the block".to_owned()
                }
                Err(error) => format!("{error:#}"),
            });
        }
    }
    locations
}
