// SPDX-License-Identifier: GPL-2.0

//! The commands that change the devices or the saved list: `start`, `stop`, `add` and `remove`.

use crate::interface::{self, Interface};
use crate::link::{self, Link};
use crate::store::Store;
use anyhow::{bail, Context, Result};
use nix::fcntl::{Flock, FlockArg};
use std::{fs::File, os::unix::fs::OpenOptionsExt};
use tools::saved::Entry;

const LOCK: &str = "/run/rxe_cfg.lock";

/// The saved entries that stand for an interface, under any of its names.
fn entries_for(store: &Store, interfaces: &[Interface], name: &str) -> Vec<Entry> {
    let mut entries = store.entries();
    entries.retain(|entry| own_name(interfaces, &entry.name) == name);
    entries
}

/// The main name of the interface that `name` stands for, or `name` if there is none.
fn own_name<'a>(interfaces: &'a [Interface], name: &'a str) -> &'a str {
    interface::find(interfaces, name).map_or(name, |interface| &interface.name)
}

/// A run that holds the lock on the devices, the `handover` parameter and the saved list.
pub struct Session {
    save: bool,
    verbose: bool,
    _lock: Flock<File>,
}

impl Session {
    /// Takes [`LOCK`], and so waits for any other run of `rxe_cfg` to finish.
    pub fn begin(save: bool, verbose: bool) -> Result<Self> {
        let mut options = File::options();
        let file = options.create(true).append(true).mode(0o600).open(LOCK);
        let lock = |file| Flock::lock(file, FlockArg::LockExclusive).map_err(|(_, why)| why.into());
        let _lock = file.and_then(lock).context(format!("cannot lock {LOCK}"))?;
        Ok(Self {
            save,
            verbose,
            _lock,
        })
    }

    /// Whether to change the saved list. The list describes the system's first network namespace,
    /// so a run in another namespace leaves it alone.
    fn saves(&self) -> bool {
        let is_elsewhere = self.save && interface::is_in_other_namespace();
        if is_elsewhere {
            eprintln!("rxe_cfg: in another network namespace, the saved list stays as it is");
        }
        self.save && !is_elsewhere
    }

    fn tell(&self, what: String) {
        if self.verbose {
            eprintln!("rxe_cfg: {what}");
        }
    }

    /// Gives `interface` a Soft-RoCE device, unless it has one. Returns whether a device was made.
    fn provide(&self, interface: &Interface, no_pi: bool) -> Result<bool> {
        let name = &interface.name;
        if let Some(link) = link::all()?.iter().find(|link| &link.interface == name) {
            self.tell(format!("{name} already has {}", link.device));
            return Ok(false);
        }
        if interface.kind() == Some("vlan") {
            bail!("{name} is a VLAN; add its parent, whose device serves the VLAN too");
        }
        self.tell(format!("added {} on {name}", link::add(name, no_pi)?));
        Ok(true)
    }

    fn delete(&self, link: &Link) -> Result<()> {
        link.delete()?;
        self.tell(format!("removed {} from {}", link.device, link.interface));
        Ok(())
    }

    pub fn start(&self) -> Result<()> {
        let store = Store::load()?;
        link::load_modules()?;
        let interfaces = interface::all()?;
        let start = |entry: &Entry| {
            let interface = interface::find(&interfaces, &entry.name)?;
            let saved = entries_for(&store, &interfaces, &interface.name);
            self.provide(interface, saved.iter().any(|entry| entry.no_pi))?;
            interface.bring_up()
        };
        let (saved, mut failed) = (store.entries(), 0);
        for error in saved.iter().filter_map(|entry| start(entry).err()) {
            eprintln!("rxe_cfg: {error:#}");
            failed += 1;
        }
        if failed != 0 {
            let (count, files) = (saved.len(), store.describe());
            bail!("{failed} of the {count} interfaces in {files} did not start");
        }
        Ok(())
    }

    pub fn stop(&self) -> Result<()> {
        link::all()?.iter().try_for_each(|link| self.delete(link))?;
        // Unloading the driver would remove the devices that are left.
        let left = link::devices().join(", ");
        if left.is_empty() {
            return link::unload_modules();
        }
        eprintln!("rxe_cfg: the driver stays loaded for other network namespaces: {left}");
        Ok(())
    }

    pub fn add(&self, name: &str, no_pi: bool) -> Result<()> {
        let interfaces = interface::all()?;
        let interface = interface::find(&interfaces, name)?;
        let mut store = Store::load()?;
        let saved = entries_for(&store, &interfaces, &interface.name);
        let saved_no_pi =
            saved.iter().any(|entry| entry.no_pi) && !interface::is_in_other_namespace();
        // An alternative name is saved as the user gave it, because the interface's main name may
        // not be the one that lasts.
        let altname = interface.altnames.iter().find(|altname| *altname == name);
        let saved_name = saved.first().map(|entry| &entry.name);
        let entry = Entry {
            name: saved_name.or(altname).unwrap_or(&interface.name).clone(),
            no_pi: no_pi || saved_no_pi,
        };
        if self.saves() {
            store.add(&entry)?;
        }

        if !link::is_loaded() {
            link::load_modules()?;
        }
        if !self.provide(interface, entry.no_pi)? && no_pi && !saved_no_pi {
            eprintln!("rxe_cfg: {name} already has a device; --no-pi applies when it is next made");
        }
        store.save()
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let (links, interfaces) = (link::all()?, interface::all()?);
        let interface = own_name(&interfaces, name);
        // A network interface could itself be called `rxe0`. Then `name` means the interface, and
        // not the RDMA device.
        let by_interface = links.iter().find(|link| link.interface == interface);
        let link = by_interface.or_else(|| links.iter().find(|link| link.is_device(name)));
        let interface = link.map_or(interface, |link| &link.interface);
        let is_meant = |other: &str| name == "all" || own_name(&interfaces, other) == interface;

        let mut store = Store::load()?;
        let is_saved = store.entries().iter().any(|entry| is_meant(&entry.name));
        if name != "all" && link.is_none() && !is_saved {
            eprintln!("rxe_cfg: {name:?} has no device and is not saved; nothing to do");
        }
        for link in links.iter().filter(|link| is_meant(&link.interface)) {
            self.delete(link)?;
        }
        if self.saves() {
            store.remove(is_meant);
        }
        store.save()
    }
}
