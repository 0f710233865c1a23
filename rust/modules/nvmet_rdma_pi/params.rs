// SPDX-License-Identifier: GPL-2.0

//! The module's parameters.

use kernel_ext::{
    module_param,
    param::Bool, //
};
use pi_settings::{
    params::Choice,
    EngineChoice,
    WireFormat, //
};
use pi_target::grant::SubsystemSettings;

pi_settings::shared_params!(SHARED);

static WIRE_FORMAT: Choice<WireFormat> = Choice::new(pi_settings::WIRE_FORMAT.default);
module_param!(
    WIRE_FORMAT,
    pi_settings::WIRE_FORMAT.name,
    "string",
    0o644,
    "How a drive with PI is offered: common for 8 bytes of metadata, or native (default: common)"
);

static PROTECT_PLAIN: Bool = Bool::new(pi_settings::PROTECT_PLAIN.default);
module_param!(
    PROTECT_PLAIN,
    pi_settings::PROTECT_PLAIN.name,
    "bool",
    0o644,
    "Offer PI, as far as the target, for backing that has none (default: N)"
);

/// The parameters' current values, which a subsystem keeps from when its first host connects.
pub(crate) fn subsystem_settings() -> SubsystemSettings {
    SubsystemSettings {
        wire_format: WIRE_FORMAT.get(),
        protects_plain: PROTECT_PLAIN.get(),
        has_explicit_engine: SHARED.pi_engine.get() != EngineChoice::Auto,
    }
}
