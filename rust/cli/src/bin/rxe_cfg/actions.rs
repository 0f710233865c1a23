// SPDX-License-Identifier: GPL-2.0

//! The commands that change something.

use crate::{
    interface::{self, Interface},
    link::{self, Link},
    store,
};
use anyhow::{ensure, Context, Result};
use nix::fcntl::{Flock, FlockArg};
use std::{fs::File, os::unix::fs::OpenOptionsExt};
use tools::saved::Entry;

const LOCK: &str = "/run/rxe_cfg.lock";

/// One run's turn at the devices, their names, the `handover` parameter and the saved list.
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

    fn tell(&self, what: String) {
        if self.verbose {
            eprintln!("rxe_cfg: {what}");
        }
    }

    /// Gives the interface a device, unless it has one. Returns whether that is new.
    fn provide(&self, interface: &Interface, no_pi: bool) -> Result<bool> {
        let name = &interface.name;
        if let Some(link) = link::all().iter().find(|link| &link.interface == name) {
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
        let saved = store::load()?.entries();
        link::load_modules()?;
        let interfaces = interface::all()?;
        let start = |entry: &Entry| {
            let interface = interface::find(&interfaces, &entry.name)?;
            self.provide(interface, entry.no_pi)?;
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
            store::PATH
        );
        Ok(())
    }

    pub fn stop(&self) -> Result<()> {
        link::all().iter().try_for_each(|link| self.delete(link))?;
        link::unload_modules()
    }

    pub fn add(&self, name: &str, no_pi: bool) -> Result<()> {
        let interfaces = interface::all()?;
        let interface = interface::find(&interfaces, name)?;
        let mut list = store::load()?;
        let saved_no_pi = list.find(name).is_some_and(|entry| entry.no_pi);
        let entry = Entry {
            name: name.to_owned(),
            no_pi: no_pi || saved_no_pi,
        };
        if self.save {
            list.add(&entry)?;
        }

        if !link::is_loaded() {
            link::load_modules()?;
        }
        if !self.provide(interface, entry.no_pi)? && no_pi && !saved_no_pi {
            eprintln!("rxe_cfg: {name} already has a device; --no-pi applies when it is next made");
        }
        store::save(&list)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let links = link::all();
        // An interface could be called rxe0 too, and then it is the one that is meant.
        let by_interface = links.iter().find(|link| link.interface == name);
        let link = by_interface.or_else(|| links.iter().find(|link| link.device == name));
        let interface = link.map_or(name, |link| &link.interface);
        let is_meant = |other: &str| name == "all" || other == interface;

        let mut list = store::load()?;
        if name != "all" && link.is_none() && list.find(name).is_none() {
            eprintln!("rxe_cfg: {name:?} has no device and is not saved; nothing to do");
        }
        for link in links.iter().filter(|link| is_meant(&link.interface)) {
            self.delete(link)?;
        }
        if self.save {
            list.remove(is_meant);
        }
        store::save(&list)
    }
}
