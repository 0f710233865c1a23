// SPDX-License-Identifier: GPL-2.0

//! Translates between the verbs' signature types and those of `t10pi`.

use kernel::prelude::*;
use t10pi::{
    Config,
    Domain,
    Escape,
    Fault,
    Field,
    GuardKind, //
    Region,
    RegionError,
};
use verbs::signature::{
    self,
    DifDomain,
    SigAttrs,
    SigError, //
};

/// Converts one `struct ib_t10_dif_domain`, or returns why it is not supported.
fn domain(dif: DifDomain) -> Result<Domain, &'static CStr> {
    if dif.bg != 0 {
        return Err(c"the guard's seed is not 0");
    }
    Ok(Domain {
        interval: dif.pi_interval.into(),
        guard: match dif.bg_type {
            signature::IB_T10DIF_CRC => GuardKind::Crc,
            signature::IB_T10DIF_CSUM => GuardKind::IpChecksum,
            _ => return Err(c"the guard's type is unknown"),
        },
        app_tag: dif.app_tag,
        app_tag_mask: dif.apptag_check_mask,
        ref_tag: dif.ref_tag,
        ref_increment: dif.ref_remap,
        // As on mlx5, `ref_escape` only narrows `app_escape`.
        escape: match (dif.app_escape, dif.ref_escape) {
            (false, _) => Escape::Never,
            (true, false) => Escape::AppTag,
            (true, true) => Escape::BothTags,
        },
    })
}

/// Returns the region that `attrs` describe for `data` bytes of data and `meta` bytes of metadata,
/// or the reason to log if `attrs` are unsupported or do not fit those sizes.
pub(crate) fn region(attrs: &SigAttrs, data: usize, meta: usize) -> Result<Region, &'static CStr> {
    let config = Config {
        memory: attrs.memory.map(domain).transpose()?,
        wire: attrs.wire.map(domain).transpose()?,
        check_mask: attrs.check_mask,
    };
    Region::new(config, data, meta).map_err(|error| match error {
        RegionError::Interval => c"the interval is not 512 or 4096 in both domains",
        RegionError::DataLength => c"the data is not a whole number of blocks",
        RegionError::MetaLength => c"the metadata is not 8 bytes for each block",
    })
}

/// Returns what `ib_check_mr_status()` reports for `fault`, in the registration with `key`.
pub(crate) fn sig_error(fault: Fault, region: &Region, key: u32) -> SigError {
    SigError {
        err_type: match fault.mismatch.field {
            Field::Guard => signature::IB_SIG_BAD_GUARD,
            Field::RefTag => signature::IB_SIG_BAD_REFTAG,
            Field::AppTag => signature::IB_SIG_BAD_APPTAG,
        },
        expected: fault.mismatch.expected,
        actual: fault.mismatch.actual,
        sig_err_offset: region.protected_offset(fault.block) as u64,
        key,
    }
}
