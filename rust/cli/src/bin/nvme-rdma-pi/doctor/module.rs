// SPDX-License-Identifier: GPL-2.0

//! What `modinfo` says of a module that is installed.

use crate::side::{Side, HOST};
use anyhow::{Context, Result};
use pi_settings::PI_ENABLE;
use std::{cell::RefCell, collections::BTreeMap};
use tools::system::program;

thread_local! {
    /// The answers so far, by name and release. Several checks ask about the same modules.
    static FOUND: RefCell<BTreeMap<[String; 2], Option<Module>>> = RefCell::default();
}

/// The output of `modinfo` for one module.
#[derive(Clone)]
pub struct Module(String);

impl Module {
    /// Finds the module `name` that `modprobe` would load on the kernel `release`, if there is one.
    pub fn find(name: &str, release: &str) -> Result<Option<Self>> {
        let key = [name, release].map(str::to_owned);
        if let Some(known) = FOUND.with_borrow(|all| all.get(&key).cloned()) {
            return Ok(known);
        }
        let args = ["-k", release, "--", name];
        let output = program("modinfo").args(args).output();
        let output = output.context("cannot run modinfo")?;
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        let found = output.status.success().then_some(Self(text));
        FOUND.with_borrow_mut(|all| all.insert(key, found.clone()));
        Ok(found)
    }

    fn fields<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        let lines = self.0.lines();
        lines.filter_map(move |line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim()))
    }

    pub fn field<'a>(&'a self, key: &'a str) -> &'a str {
        self.fields(key).next().unwrap_or("")
    }

    /// Whether this module depends directly on `module`.
    pub fn needs(&self, module: &str) -> bool {
        let mut names = self.field("depends").split(',');
        names.any(|name| name.replace('-', "_") == module)
    }

    pub fn has_parameter(&self, name: &str) -> bool {
        self.fields("parm")
            .any(|line| line.split(':').next() == Some(name))
    }

    pub fn is_built_in(&self) -> bool {
        self.field("filename") == "(builtin)"
    }

    /// Whether the module came with the kernel.
    pub fn is_stock(&self) -> bool {
        self.is_built_in() || self.field("filename").contains("/kernel/drivers/")
    }

    /// Whether this is our build of the side's driver.
    pub fn is_ours(&self, side: &Side) -> bool {
        match (self.is_built_in(), *side == HOST) {
            (false, _) => self.needs(side.module),
            (true, true) => self.has_parameter(PI_ENABLE.name),
            // `nvmet-rdma` has no parameter of ours, so the only sign is that our module is built
            // in too.
            (true, false) => tools::system::is_built_in(side.module),
        }
    }
}
