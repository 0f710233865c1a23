// SPDX-License-Identifier: GPL-2.0

//! Zeroed values of the verbs' structures, as `= {}` gives in C.

use super::raw;

/// A structure of the verbs, which a consumer starts with every field zero.
///
/// # Safety
///
/// The implementing type holds only integers, raw pointers, optional function pointers, and
/// structures and unions of those.
pub(super) unsafe trait ZeroInit: Sized {
    fn zeroed() -> Self {
        // SAFETY: By the safety requirements of the trait, zero is a value of every field.
        unsafe { core::mem::zeroed() }
    }
}

macro_rules! zero_init {
    ($($name:ident),*) => {
        $(
            // SAFETY: In each structure listed below, bindgen gives enums as integers and callbacks
            // as options, and no field is a reference.
            unsafe impl ZeroInit for raw::$name {}
        )*
    };
}
zero_init!(
    ib_atomic_wr,
    ib_gid,
    ib_mr_status,
    ib_qp_attr,
    ib_qp_init_attr
);
zero_init!(ib_recv_wr, ib_send_wr, ib_sge, ib_wc);
