// SPDX-License-Identifier: GPL-2.0

//! The numbers of the NVMe specification's admin commands that both ends use.

/// The opcode of Identify.
pub const IDENTIFY: u8 = 0x06;
/// The bytes of each reply to Identify.
pub const IDENTIFY_LEN: usize = 4096;
/// The CNS value with which Identify asks about a namespace.
pub const CNS_NAMESPACE: u8 = 0x00;
/// The CNS value with which Identify asks about the controller.
pub const CNS_CONTROLLER: u8 = 0x01;
/// The CNS value with which Identify asks for the list of active namespaces.
pub const CNS_ACTIVE_LIST: u8 = 0x02;
/// The CNS value with which Identify asks what one command set has to say of a namespace.
pub const CNS_COMMAND_SET_NAMESPACE: u8 = 0x05;
/// The offset of the field CTRATT in the reply about the controller.
pub const CTRATT: usize = 96;
/// The opcode of Get Features.
pub const GET_FEATURES: u8 = 0x0a;
/// The opcode of Set Features.
pub const SET_FEATURES: u8 = 0x09;
/// The bit of CTRATT which says that the controller has extended LBA formats.
pub const ELBAS: u32 = 1 << 15;
/// The bit of CTRATT which says that the largest transfer (MDTS) does not count metadata.
pub const MDTS_EXCLUDES_METADATA: u32 = 1 << 16;
