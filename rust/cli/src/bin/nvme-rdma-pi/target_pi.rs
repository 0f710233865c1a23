// SPDX-License-Identifier: GPL-2.0

//! The files that our target's module has in sysfs.

use serde::Serialize;
use tools::system::{field, read};

const DIR: &str = "/sys/devices/faux/nvmet_rdma_pi/pi";

fn file<T: std::str::FromStr>(name: &str) -> Option<T> {
    read(format!("{DIR}/{name}"))
}

/// Each field is a file of the same name.
#[derive(Serialize)]
pub struct Pi {
    pub guard_errors: u64,
    pub reftag_errors: u64,
    pub apptag_errors: u64,
    pub last_error: Option<LastError>,
}

/// The last command that failed a PI check. The NQNs are as the kernel has escaped them.
#[derive(Serialize)]
pub struct LastError {
    pub subsystem: String,
    pub nsid: u32,
    pub block: u64,
    pub host: String,
    pub command: String,
    pub check: String,
    pub expected: String,
    pub actual: String,
    #[serde(skip)]
    pub age_ms: u64,
    pub age_s: u64,
}

impl LastError {
    fn parse(line: &str) -> Option<Self> {
        Some(Self {
            subsystem: field(line, "subsystem")?,
            nsid: field(line, "nsid")?,
            block: field(line, "block")?,
            host: field(line, "host")?,
            command: field(line, "command")?,
            check: field(line, "check")?,
            expected: field(line, "expected")?,
            actual: field(line, "actual")?,
            age_ms: field(line, "age_ms")?,
            age_s: field(line, "age_s")?,
        })
    }
}

impl Pi {
    pub fn read() -> Option<Self> {
        Some(Self {
            guard_errors: file("guard_errors")?,
            reftag_errors: file("reftag_errors")?,
            apptag_errors: file("apptag_errors")?,
            last_error: LastError::parse(&file::<String>("last_error")?),
        })
    }

    /// Says in words what has failed, if anything has.
    pub fn describe(&self) -> Option<String> {
        let last = self.last_error.as_ref()?;
        Some(format!(
            "{} guard, {} reference tag and {} app tag checks failed; the last was a bad {} in block \
             {} of NSID {} of {}, in a {} by {}, {} s ago",
            self.guard_errors,
            self.reftag_errors,
            self.apptag_errors,
            last.check,
            last.block,
            last.nsid,
            last.subsystem,
            last.command,
            last.host,
            last.age_s
        ))
    }
}

/// The line of a subsystem whose hosts do not get what the parameters now say.
pub fn exception(nqn: &str) -> Option<String> {
    let escape = |byte: u8| match byte.is_ascii_graphic() && byte != b'\\' {
        true => char::from(byte).to_string(),
        false => format!("\\x{byte:02x}"),
    };
    let word: String = nqn.bytes().map(escape).collect();
    let is_it = |line: &&str| field(line, "subsystem").as_ref() == Some(&word);
    file::<String>("exceptions")?
        .lines()
        .find(is_it)
        .map(str::to_owned)
}
