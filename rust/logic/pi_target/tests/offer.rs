// SPDX-License-Identifier: GPL-2.0

//! What each host is offered, and what becomes of its commands.

#[path = "../../../testing/seeded.rs"]
mod seeded;

use pi_engine::vendor::{Greeting, Notice, Reach};
use pi_engine::{status, Command};
use pi_settings::WireFormat;
use pi_target::blocks::{Blocks, ReadWrite, SegmentLimits};
use pi_target::grant::{ControllerConfig, Grant, SubsystemSettings};
use pi_target::offer::{Backing, Device, Offer, Profile};
use proptest::{prelude::*, sample::select};
use t10pi::{Format, PiType, Width};

const DEFAULTS: SubsystemSettings = SubsystemSettings {
    wire_format: WireFormat::Common,
    protects_plain: false,
    has_explicit_engine: false,
};
const OURS: Option<Greeting> = Some(Greeting {
    gives_profiles: false,
});

fn config(has_handover: bool, greeting: Option<Greeting>) -> ControllerConfig {
    ControllerConfig {
        settings: DEFAULTS,
        has_engine: true,
        has_handover,
        is_passthru: false,
        greeting,
    }
}

fn profiles() -> impl Strategy<Value = Option<Profile>> {
    let (crc16, crc64) = (Some(Width::Guard16), Some(Width::Guard64));
    let metadata = select(vec![
        (crc16, 8),
        (crc16, 8),
        (crc16, 64),
        (crc64, 16),
        (None, 8),
    ]);
    let pi_type = select(vec![PiType::Type1, PiType::Type3]);
    prop::option::weighted(
        0.8,
        (metadata, pi_type, any::<[bool; 2]>()).prop_map(
            |((width, metadata_size), pi_type, [skips_verify, is_stored])| Profile {
                pi_type,
                width,
                metadata_size,
                offset: 0,
                skips_verify,
                is_stored,
            },
        ),
    )
}

/// Backings as the core has enabled them. A volume's profile may have changed since.
fn backings() -> impl Strategy<Value = Backing> {
    let device = select(vec![Device::Drive, Device::Array, Device::Volume]);
    (device, profiles(), profiles(), any::<bool>()).prop_map(
        |(device, first, later, has_changed)| {
            let seen = first.filter(|profile| profile.width == Some(Width::Guard16));
            Backing {
                block_size: 512,
                blocks: 1 << 40,
                device,
                is_zoned: false,
                first_pi_type: seen.map(|profile| profile.pi_type),
                core_has_pi: seen.is_some_and(|profile| profile.metadata_size == 8),
                profile: if has_changed && device == Device::Volume {
                    later
                } else {
                    first
                },
            }
        },
    )
}

#[test]
fn another_host_sees_what_the_stock_target_shows() {
    seeded::check((backings(), any::<bool>()), |(backing, has_handover)| {
        let stock = backing
            .first_pi_type
            .filter(|_| has_handover && backing.core_has_pi);
        let offer = Offer::new(&backing, &config(has_handover, None));
        assert_eq!(
            offer.map(|offer| offer.format),
            stock.map(|pi_type| Format::with_tuple(512, pi_type, Width::Guard16))
        );
    });
}

#[test]
fn our_host_and_explicit_settings_get_pi_for_every_profile() {
    let explicit = select(vec![
        SubsystemSettings {
            has_explicit_engine: true,
            ..DEFAULTS
        },
        SubsystemSettings {
            protects_plain: true,
            ..DEFAULTS
        },
        SubsystemSettings {
            wire_format: WireFormat::Native,
            ..DEFAULTS
        },
    ]);
    seeded::check(
        (backings(), any::<bool>(), explicit),
        |(backing, has_handover, settings)| {
            let has_pi = backing.profile.is_some() || backing.first_pi_type.is_some();
            assert_eq!(
                Offer::new(&backing, &config(has_handover, OURS)).is_some(),
                has_pi
            );
            let other = ControllerConfig {
                settings,
                ..config(has_handover, None)
            };
            assert_eq!(
                Offer::new(&backing, &other).is_some(),
                has_pi || settings.protects_plain
            );
            assert_eq!(
                ControllerConfig {
                    has_engine: false,
                    ..other
                }
                .grant(),
                Grant::None
            );
            assert_ne!(
                ControllerConfig {
                    is_passthru: true,
                    ..other
                }
                .grant(),
                Grant::Full
            );
        },
    );
}

#[test]
fn only_a_drive_that_stores_our_tuples_is_called_the_medium() {
    seeded::check(backings(), |backing| {
        let Some(offer) = Offer::new(&backing, &config(true, OURS)) else {
            return;
        };
        let is_stored = backing.profile.is_some_and(|profile| profile.is_stored);
        assert_eq!(
            offer.reach == Reach::Medium,
            is_stored && backing.device == Device::Drive && offer.drive.is_some()
        );
        assert!(offer.reach != Reach::Target || !is_stored);
        let notice = Notice {
            stock_has_pi: offer.stock_has_pi,
            reach: Some(offer.reach),
        };
        assert_eq!(Notice::parse(notice.to_field()), Some(notice));
    });
}

#[test]
fn a_greeting_is_taken_only_if_it_is_exact_and_in_time() {
    seeded::check(
        (any::<[bool; 2]>(), 0..192usize, 1..5000usize),
        |([gives_profiles, has_handover], bit, len)| {
            let (config, greeting) = (config(has_handover, None), Greeting { gives_profiles });
            let mut dwords = greeting.to_dwords();
            let code = |result: Result<Greeting, u16>| result.map_err(status::code);
            assert_eq!(config.check_greeting(dwords, 0, false), Ok(greeting));
            assert_eq!(
                code(config.check_greeting(dwords, len, false)),
                Err(status::BAD_LENGTH)
            );
            assert_eq!(code(config.check_greeting(dwords, 0, true)), Err(0x00c));
            assert_eq!(
                code(
                    ControllerConfig {
                        greeting: OURS,
                        ..config
                    }
                    .check_greeting(dwords, 0, false)
                ),
                Err(0x00c)
            );
            assert!(ControllerConfig {
                is_passthru: true,
                ..config
            }
            .check_greeting(dwords, 0, false)
            .is_err());
            assert!(ControllerConfig {
                has_engine: false,
                ..config
            }
            .check_greeting(dwords, 0, false)
            .is_err());
            dwords[bit / 32] ^= 1 << (bit % 32);
            // Bit 8 of dword 14 is the one flag.
            let other = (bit == 4 * 32 + 8).then_some(Greeting {
                gives_profiles: !gives_profiles,
            });
            assert_eq!(
                code(config.check_greeting(dwords, 0, false)),
                other.ok_or(status::INVALID_FIELD)
            );
        },
    );
}

#[test]
fn pract_takes_the_tag_from_the_block_and_checks_each_read() {
    seeded::check(
        (backings(), any::<[bool; 2]>(), 0..1u64 << 39, any::<u32>()),
        |(backing, [is_write, has_handover], first, sent)| {
            let command = Command {
                control: Command::PRACT,
                ref_tag: sent.into(),
                ..Command::default()
            };
            let rw = ReadWrite {
                command,
                first,
                is_write,
                remote_len: 512,
            };
            let Some(blocks) = Blocks::new(rw, &backing, &config(has_handover, OURS)).unwrap()
            else {
                return;
            };
            let is_type1 = !blocks.offer.format.is_type3();
            assert_eq!(
                blocks.command.ref_tag,
                if is_type1 {
                    first & 0xffff_ffff
                } else {
                    sent.into()
                }
            );
            let checks = blocks.layout().scheme.checks;
            assert_eq!(
                blocks.command.control & Command::CHECK_GUARD != 0,
                !is_write
            );
            // Each read has its reference tags checked: all of them, or else those that are marked.
            let checks_all = checks.ref_tag || blocks.command.control & Command::CHECK_REF_TAG != 0;
            assert_eq!(
                checks_all,
                !is_write && is_type1 && !blocks.offer.stock_has_pi
            );
            assert_eq!(blocks.checks_marks(), !is_write && is_type1 && !checks_all);
        },
    );
}

#[test]
fn a_command_without_pract_keeps_its_checks_or_is_refused() {
    seeded::check(
        (backings(), 0..8u16, 0..4000u16, any::<[bool; 3]>()),
        |(backing, checks, last_block, [is_write, is_short, is_beyond])| {
            let (config, count) = (config(true, OURS), u64::from(last_block) + 1);
            let Some(offer) = Offer::new(&backing, &config) else {
                return;
            };
            let command = Command {
                control: checks << 10,
                last_block,
                ref_tag: 7,
                ..Command::default()
            };
            let first = backing.blocks - count + u64::from(is_beyond);
            let rw = ReadWrite {
                command,
                first,
                is_write,
                remote_len: count as usize * 520 - usize::from(is_short),
            };
            let is_valid = !is_short
                && !is_beyond
                && count <= 2048
                && !command.checks_type3_tags(offer.format);
            let blocks = Blocks::new(rw, &backing, &config);
            assert_eq!(
                blocks.ok().map(|blocks| blocks.unwrap().command),
                is_valid.then_some(command)
            );
        },
    );
}

#[test]
fn data_is_copied_only_where_the_adapter_cannot_gather_it() {
    let needs_no_copy = |block_size, blocks: u16, control, per_request, total| {
        let profile = Profile {
            pi_type: PiType::Type1,
            width: Some(Width::Guard16),
            metadata_size: 8,
            offset: 0,
            skips_verify: false,
            is_stored: true,
        };
        let backing = Backing {
            block_size,
            blocks: 1 << 20,
            device: Device::Drive,
            is_zoned: false,
            first_pi_type: Some(PiType::Type1),
            core_has_pi: true,
            profile: Some(profile),
        };
        let command = Command {
            last_block: blocks - 1,
            control,
            ..Command::default()
        };
        let remote_len =
            usize::from(blocks) * (block_size + if command.has_pract() { 0 } else { 8 });
        let rw = ReadWrite {
            command,
            first: 0,
            is_write: true,
            remote_len,
        };
        let blocks = Blocks::new(rw, &backing, &config(false, OURS))
            .unwrap()
            .unwrap();
        blocks.needs_no_copy(SegmentLimits { per_request, total })
    };
    let (pract, checked) = (Command::PRACT, Command::CHECK_GUARD);
    assert!(needs_no_copy(512, 2048, pract, 0, 0));
    assert!(
        needs_no_copy(4096, 256, checked, 30, 512) && !needs_no_copy(4096, 256, checked, 30, 511)
    );
    assert!(needs_no_copy(16384, 2, checked, 30, 10) && !needs_no_copy(16384, 2, checked, 30, 9));
    assert!(!needs_no_copy(512, 1, checked, 30, 512) && !needs_no_copy(4096, 1, checked, 1, 512));
}

#[test]
fn only_a_dm_device_that_maps_bios_is_a_volume() {
    assert_eq!(Device::of_disk(true, false, true), Device::Volume);
    assert_eq!(Device::of_disk(true, true, true), Device::Array);
    assert_eq!(Device::of_disk(false, false, true), Device::Array);
    assert_eq!(Device::of_disk(false, true, false), Device::Drive);
}
