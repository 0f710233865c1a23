// SPDX-License-Identifier: GPL-2.0
/* Rust cannot export a symbol itself. The functions are in ffi.rs. */

#include <linux/export.h>

#include "rxe_pi.h"

EXPORT_SYMBOL_GPL(rxe_pi_dev_create);
EXPORT_SYMBOL_GPL(rxe_pi_dev_publish);
EXPORT_SYMBOL_GPL(rxe_pi_dev_destroy);
EXPORT_SYMBOL_GPL(rxe_pi_mr_create);
EXPORT_SYMBOL_GPL(rxe_pi_mr_destroy);
EXPORT_SYMBOL_GPL(rxe_pi_mr_map);
EXPORT_SYMBOL_GPL(rxe_pi_mr_post);
EXPORT_SYMBOL_GPL(rxe_pi_mr_register);
EXPORT_SYMBOL_GPL(rxe_pi_mr_invalidate);
EXPORT_SYMBOL_GPL(rxe_pi_mr_check_range);
EXPORT_SYMBOL_GPL(rxe_pi_mr_copy);
EXPORT_SYMBOL_GPL(rxe_pi_mr_check_status);
