// SPDX-License-Identifier: GPL-2.0

//! The commands that change something.

use crate::{
    interface::{self, Interface},
    link::{self, Link},
    store::Store,
};
use anyhow::{ensure, Context, Result};
use nix::fcntl::{Flock, FlockArg};
use std::{fs::File, os::unix::fs::OpenOptionsExt};
use tools::saved::Entry;

const LOCK: &str = "/run/rxe_cfg.lock";

/// The saved entries that stand for an interface, under any of its names.
fn entries_for<'a>(
    saved: &'a [Entry],
    interfaces: &'a [Interface],
    name: &'a str,
) -> impl Iterator<Item = &'a Entry> {
    saved
        .iter()
        .filter(move |entry| own_name(interfaces, &entry.name) == name)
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
    /// Waits for other runs to finish.
    pub fn begin(save: bool, verbose: bool) -> Result<Self> {
        let file = File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(LOCK);
        let lock = file.and_then(|file| {
            Flock::lock(file, FlockArg::LockExclusive).map_err(|(_, errno)| errno.into())
        });
        Ok(Self {
            save,
            verbose,
            _lock: lock.with_context(|| format!("cannot lock {LOCK}"))?,
        })
    }

    /// Whether to change the saved list, which is about the system's first network namespace.
    fn saves(&self) -> bool {
        let is_elsewhere = self.save && interface::is_in_other_namespace();
        if is_elsewhere {
            eprintln!(
                "rxe_cfg: this is another network namespace, so the saved list stays as it is"
            );
        }
        self.save && !is_elsewhere
    }

    fn tell(&self, what: String) {
        if self.verbose {
            eprintln!("rxe_cfg: {what}");
        }
    }

    /// Gives the interface a device, unless it has one. Returns whether that is new.
    fn provide(&self, interface: &Interface, no_pi: bool) -> Result<bool> {
        let name = &interface.name;
        if let Some(link) = link::all()?.iter().find(|link| &link.interface == name) {
            self.tell(format!("{name} already has {}", link.device));
            return Ok(false);
        }
        ensure!(
            interface.kind() != Some("vlan"),
            "{name} is a VLAN; add its parent, whose device serves the VLAN too"
        );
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
        let saved = store.entries();
        link::load_modules()?;
        let interfaces = interface::all()?;
        let start = |entry: &Entry| {
            let interface = interface::find(&interfaces, &entry.name)?;
            let no_pi = entries_for(&saved, &interfaces, &interface.name).any(|entry| entry.no_pi);
            self.provide(interface, no_pi)?;
            interface.bring_up()
        };
        let errors = saved.iter().filter_map(|entry| start(entry).err());
        let failed = errors
            .inspect(|error| eprintln!("rxe_cfg: {error:#}"))
            .count();
        ensure!(
            failed == 0,
            "{failed} of the {} interfaces in {} did not start",
            saved.len(),
            store.describe()
        );
        Ok(())
    }

    pub fn stop(&self) -> Result<()> {
        link::all()?.iter().try_for_each(|link| self.delete(link))?;
        // Unloading the driver would remove the devices that are left.
        match link::devices().join(", ").as_str() {
            "" => link::unload_modules()?,
            left => {
                eprintln!("rxe_cfg: the driver stays loaded for other network namespaces: {left}")
            }
        }
        Ok(())
    }

    pub fn add(&self, name: &str, no_pi: bool) -> Result<()> {
        let interfaces = interface::all()?;
        let interface = interface::find(&interfaces, name)?;
        let mut store = Store::load()?;
        let entries = store.entries();
        let saved: Vec<_> = entries_for(&entries, &interfaces, &interface.name).collect();
        let saved_no_pi =
            saved.iter().any(|entry| entry.no_pi) && !interface::is_in_other_namespace();
        // An alternative name is saved as it was given, because it may be the one that lasts.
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
        // An interface could be called rxe0 too, and then it is the one that is meant.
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
