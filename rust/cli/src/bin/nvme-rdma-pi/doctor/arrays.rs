// SPDX-License-Identifier: GPL-2.0

//! md arrays that work now, and that the saved options would keep from being assembled.
//!
//! Most of md's levels refuse members whose integrity profiles differ, and `pi_engine` decides
//! whether a fabric disk has a profile. A dm device takes any members, so it breaks only if it is
//! built on such an array.

use super::{driver, values::shown, Id, Module, Options, Report, RuleList};
use crate::host::{Controller, Host, Namespace};
use crate::side::HOST;
use anyhow::{Context, Result};
use pi_host::policy::Policy;
use pi_settings::{EngineChoice, Word, PI_ENABLE, PI_ENGINE};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use t10pi::Width;
use tools::output::join;
use tools::system::{list, program, read, run};

const BLOCK: &str = "/sys/class/block";
/// The levels that pass tuples on to their members, and so compare the members' profiles.
const LEVELS: [&str; 4] = ["linear", "raid0", "raid1", "raid10"];
/// The targets of device-mapper that pass tuples on.
const TARGETS: [&str; 5] = ["delay", "error", "linear", "multipath", "striped"];

/// The name of an integrity profile, and the bytes that each tuple covers.
type Profile = Option<(String, u32)>;

/// The folder of a block device's disk, which for a partition is the one above its own.
fn disk_dir(name: &str) -> PathBuf {
    let own = Path::new(BLOCK).join(name);
    let disk = own.join(if own.join("partition").exists() {
        ".."
    } else {
        "."
    });
    fs::canonicalize(disk).unwrap_or(own)
}

/// The profile that the disk whose folder is `dir` has at present.
fn present_profile(dir: &Path) -> Profile {
    let name = read::<String>(dir.join("integrity/format")).filter(|name| name != "none");
    name.zip(read(dir.join("integrity/protection_interval_bytes")))
}

/// Whether `dir` is the folder of an md array of one of the [`LEVELS`].
fn has_strict_level(dir: &Path) -> bool {
    read::<String>(dir.join("md/level")).is_some_and(|level| LEVELS.contains(&&*level))
}

/// The name by which users know the device `name`, which for a dm device is the name of its map.
fn title(name: &str) -> String {
    let map = read::<String>(Path::new(BLOCK).join(name).join("dm/name"));
    map.map_or_else(|| name.to_owned(), |map| format!("the map {map}"))
}

/// Everything that is built on a device or on its partitions, at any depth.
fn holders(name: &str) -> Vec<String> {
    let dir = Path::new(BLOCK).join(name);
    let parts = list(&dir)
        .into_iter()
        .filter(|part| dir.join(part).join("partition").exists());
    let direct = list(dir.join("holders"));
    let above = Vec::from_iter(parts.chain(direct.clone()).flat_map(|name| holders(&name)));
    [direct, above].concat()
}

/// The profiles that the block devices would have after a boot with some options.
#[derive(Clone, Copy)]
struct Forecast<'a> {
    host: &'a Host,
    pi_enable: bool,
    rules: &'a RuleList,
    choice: EngineChoice,
    /// Whether our driver gives a profile to a disk of the NVMe core's multipath on this kernel.
    has_multipath_profiles: bool,
}

impl Forecast<'_> {
    /// Whether our driver would give profiles to the disks of `controller`. The answer comes from
    /// `Policy`, as the driver's does.
    fn wants_profile(&self, controller: &Controller) -> bool {
        let rule = self.rules.find(&controller.subsystem).map(|rule| rule.mode);
        let mut policy = Policy::new(self.pi_enable, rule, self.choice);
        policy.connect(!self.host.lacks_handover(controller), false);
        controller.transport == "rdma" && policy.wants_profile()
    }

    /// The profile that the NVMe disk in `dir`, which has these `paths`, would have.
    fn of_namespace(&self, dir: &Path, paths: &[(&Controller, &Namespace)]) -> Result<Profile> {
        let (
            Namespace {
                disk,
                nsid,
                metadata_bytes,
                ..
            },
            now,
        ) = (paths[0].1, present_profile(dir));
        let is_alike = |(controller, path): &(&Controller, &Namespace)| {
            self.wants_profile(controller) && path.metadata_bytes == *metadata_bytes
        };
        let is_forbidden =
            !self.has_multipath_profiles && dir.starts_with("/sys/devices/virtual/nvme-subsystem");
        if *metadata_bytes == 0 || is_forbidden || !paths.iter().all(is_alike) {
            return Ok(None);
        } else if now.is_some() {
            return Ok(now);
        }
        let file =
            File::open(Path::new("/dev").join(disk)).context(format!("cannot open {disk}"))?;
        let format = tools::ffi::OpenNamespace::new(file, *nsid)?.format();
        Ok(format.pi.filter(|_| !format.is_wide()).map(|pi| {
            let pi_type = if format.is_type3() { 3 } else { 1 };
            let name = match pi.width {
                Width::Guard16 => format!("T10-DIF-TYPE{pi_type}-CRC"),
                Width::Guard64 => format!("EXT-DIF-TYPE{pi_type}-CRC64"),
            };
            (name, format.block_size as u32)
        }))
    }

    /// The name of each device directly under the one in `dir`, and the profile that it would have.
    fn of_members(&self, dir: &Path) -> Result<Vec<(String, Profile)>> {
        let members = list(dir.join("slaves")).into_iter();
        members
            .map(|name| self.of(&name).map(|profile| (name, profile)))
            .collect()
    }

    /// The profile that the block device `name` would have. A stacked device keeps its present
    /// profile if no member's changes, and otherwise can have only one that all members share.
    fn of(&self, name: &str) -> Result<Profile> {
        let dir = &disk_dir(name);
        let all = self
            .host
            .paths()
            .chain(self.host.others.iter().flat_map(Controller::paths));
        let paths = Vec::from_iter(all.filter(|(_, path)| dir.ends_with(&path.disk)));
        if paths
            .iter()
            .any(|(controller, _)| controller.transport == "rdma")
        {
            return self.of_namespace(dir, &paths);
        }
        let (members, now) = (self.of_members(dir)?, present_profile(dir));
        if members
            .iter()
            .all(|(name, profile)| *profile == present_profile(&disk_dir(name)))
        {
            return Ok(now);
        }
        let common = members[0].1.clone().filter(|_| are_alike(&members));
        let passes_tuples =
            common.is_some() && (now.is_some() || has_strict_level(dir) || map_passes_tuples(dir)?);
        Ok(common.filter(|_| passes_tuples))
    }
}

fn are_alike(members: &[(String, Profile)]) -> bool {
    members.windows(2).all(|pair| pair[0].1 == pair[1].1)
}

/// Whether `dir` is the folder of a dm device whose table has only [`TARGETS`].
fn map_passes_tuples(dir: &Path) -> Result<bool> {
    let Some(name) = read::<String>(dir.join("dm/name")) else {
        return Ok(false);
    };
    let table = run(program("dmsetup").args(["table", "--", &name]))?;
    Ok(table.lines().all(|line| {
        line.split(' ')
            .nth(2)
            .is_some_and(|target| TARGETS.contains(&target))
    }))
}

/// Advises a change to the `saved` options that would give all members of the array in `dir` one
/// profile. The smallest change is tried first.
fn fix(saved: Forecast<'_>, dir: &Path) -> Result<String> {
    let no_rules = RuleList::default();
    let with_pi = Forecast {
        pi_enable: true,
        rules: &no_rules,
        ..saved
    };
    let without_multipath = Forecast {
        has_multipath_profiles: true,
        ..saved
    };
    for (base, first) in [
        (saved, ""),
        (
            without_multipath,
            "boot with nvme_core.multipath=N, without which this kernel allows no profile, and ",
        ),
        (
            with_pi,
            "remove pi_enable=0 and any rule that turns its disks' PI off, and ",
        ),
    ] {
        for choice in [EngineChoice::Any, EngineChoice::Auto] {
            if are_alike(&Forecast { choice, ..base }.of_members(dir)?) {
                let line = format!("options nvme_rdma_pi {}={}", PI_ENGINE.name, choice.name());
                return Ok(format!(
                    "{first}add the line '{line}' to /etc/modprobe.d/nvme-rdma-pi.conf, in place of any other value; \
                     then rebuild the initramfs"
                ));
            }
        }
    }
    Ok("give every path of its fabric disks the same format, over RDMA".into())
}

/// Reports each array that the saved `options` of the host would break.
pub fn check(report: &mut Report, host: &Host, options: &Options) -> Result<()> {
    let choice = options
        .get(PI_ENGINE.name)
        .and_then(|word| EngineChoice::parse(word.as_bytes()));
    let module = Module::find(HOST.module, &driver::kernel_of_next_boot()?)?;
    let saved = Forecast {
        host,
        pi_enable: options.get(PI_ENABLE.name) != Some(shown(false)),
        rules: &RuleList::of(options),
        choice: choice.unwrap_or(PI_ENGINE.default),
        has_multipath_profiles: module
            .is_none_or(|module| module.field("multipath_profiles") != "N"),
    };
    for name in list(BLOCK) {
        let dir = &Path::new(BLOCK).join(&name);
        let members = if has_strict_level(dir) {
            saved.of_members(dir)?
        } else {
            Vec::new()
        };
        if are_alike(&members) {
            continue;
        }
        let mut what = format!("the array {name} would not be assembled whole at the next boot");
        let above = join(holders(&name).iter().map(|name| title(name)), ", ");
        what.extend((!above.is_empty()).then(|| format!(", and it holds {above}")));
        let describe = |(name, profile): &(String, Profile)| {
            format!(
                "{} on {}",
                profile.as_ref().map_or("none", |(name, _)| name),
                title(name)
            )
        };
        let cause = format!(
            "md refuses members whose integrity profiles differ, and the saved options give {}",
            join(members.iter().map(describe), ", ")
        );
        report.problem(Id::ArrayWouldBreak, &what, &cause, &fix(saved, dir)?);
    }
    Ok(())
}
