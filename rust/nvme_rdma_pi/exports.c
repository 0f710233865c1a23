// SPDX-License-Identifier: GPL-2.0
/* Rust cannot export a symbol itself. The functions are in ffi.rs. */

#include <linux/export.h>

#include "nvme_rdma_pi.h"

EXPORT_SYMBOL_GPL(nvme_rdma_pi_set_driver_switch);
EXPORT_SYMBOL_GPL(nvme_rdma_pi_enabled);
EXPORT_SYMBOL_GPL(nvme_rdma_pi_ctrl_create);
EXPORT_SYMBOL_GPL(nvme_rdma_pi_ctrl_destroy);
EXPORT_SYMBOL_GPL(nvme_rdma_pi_ctrl_connect);
EXPORT_SYMBOL_GPL(nvme_rdma_pi_ctrl_admit);
EXPORT_SYMBOL_GPL(nvme_rdma_pi_ctrl_scanned);
EXPORT_SYMBOL_GPL(nvme_rdma_pi_ctrl_failed);
EXPORT_SYMBOL_GPL(nvme_rdma_pi_ctrl_show);
EXPORT_SYMBOL_GPL(nvme_rdma_pi_queue_create);
EXPORT_SYMBOL_GPL(nvme_rdma_pi_queue_destroy);
EXPORT_SYMBOL_GPL(nvme_rdma_pi_mr_get);
EXPORT_SYMBOL_GPL(nvme_rdma_pi_mr_put);
EXPORT_SYMBOL_GPL(nvme_rdma_pi_for_each);
