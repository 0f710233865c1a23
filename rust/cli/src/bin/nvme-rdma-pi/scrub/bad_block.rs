// SPDX-License-Identifier: GPL-2.0

//! What the scrub knows of one bad block.

use pi_engine::StockTag;
use serde::Serialize;
use t10pi::Field;

/// The `origin` of a block that is bad where it is stored.
pub const MEDIUM: &str = "medium";

/// A block that has failed a check or cannot be read. The fields are members of `scrub --json`.
#[derive(Default, Serialize)]
pub struct BadBlock {
    pub block: u64,
    /// The check that failed, or `read` for a block that cannot be read even with no check.
    pub check: String,
    /// [`MEDIUM`], or the controller of the path that damaged the block. If the path is not known,
    /// all controllers are listed.
    #[serde(rename = "where")]
    pub origin: String,
    pub restamped: bool,
    /// Whether every read gave the same bytes.
    #[serde(skip)]
    pub is_steady: bool,
    /// The kind of the block's wrong reference tag, if the stock drivers could have stored that
    /// tag.
    #[serde(skip)]
    pub stock_tag: Option<StockTag>,
}

impl BadBlock {
    pub fn new(block: u64, check: &str, origin: &str) -> Self {
        Self {
            block,
            check: check.to_owned(),
            origin: origin.to_owned(),
            ..Self::default()
        }
    }

    pub fn of(block: u64, field: Field, origin: &str) -> Self {
        Self::new(block, &field.name().to_string_lossy(), origin)
    }

    pub fn is_on_medium(&self) -> bool {
        self.origin == MEDIUM
    }
}
