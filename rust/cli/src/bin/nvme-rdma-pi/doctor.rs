// SPDX-License-Identifier: GPL-2.0

//! `doctor`: finds problems, and says how to fix each.

mod driver;
mod initramfs;
mod options;
mod storage;

use crate::host::Host;
use anyhow::Result;
use tools::output;

const REBUILD_INITRAMFS: &str =
    "run 'update-initramfs -u -k all' or 'dracut --regenerate-all --force'";
const RELOAD: &str = "disconnect, and run 'modprobe -r nvme-rdma && modprobe nvme-rdma'; or reboot";

#[derive(Default)]
struct Report {
    text: String,
    problems: usize,
}

impl Report {
    fn problem(&mut self, what: &str, cause: &str, fix: &str) {
        self.text += &format!("problem: {what}\n  cause: {cause}\n  fix:   {fix}\n\n");
        self.problems += 1;
    }

    /// Something that may well be meant.
    fn note(&mut self, what: &str) {
        self.text += &format!("note: {what}\n\n");
    }

    /// Runs a check, and says so if it could not be made.
    fn attempt(&mut self, subject: &str, check: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = check(self) {
            self.text += &format!("not checked: {subject}: {error:#}\n\n");
        }
    }
}

/// Prints the report, and returns the number of problems.
pub fn run() -> Result<usize> {
    let host = Host::read();
    let release = nix::sys::utsname::uname()?;
    let release = release.release().to_string_lossy();
    let mut report = Report::default();

    report.attempt("the installed driver", |r| {
        driver::check(r, host.driver, &release)
    });
    report.attempt("the module options", |report| {
        let configured = options::Options::configured(report)?;
        configured.compare_with_loaded(report, host.driver);
        report.attempt("the initramfs", |r| {
            initramfs::check(r, &configured, &release)
        });
        Ok(())
    });
    storage::check(&mut report, &host);

    let summary = match report.problems {
        0 => "No problems found.\n".to_owned(),
        1 => "1 problem found.\n".to_owned(),
        count => format!("{count} problems found.\n"),
    };
    output::print(report.text + &summary)?;
    Ok(report.problems)
}
