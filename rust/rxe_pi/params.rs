// SPDX-License-Identifier: GPL-2.0

//! The module's parameters.

use rdma::{
    module_param,
    param::Bool, //
};

pub(crate) static HANDOVER: Bool = Bool::new(true);
module_param!(
    HANDOVER,
    "handover",
    "bool",
    0o644,
    "A link added from now on offers integrity handover (default: Y)"
);
