/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks through which rdma_rxe calls rxe_pi.
 *
 * A hook may sleep unless it says otherwise. One that returns a pointer returns
 * an ERR_PTR() when it fails.
 */
#ifndef _RXE_PI_H
#define _RXE_PI_H

#include <linux/types.h>

struct ib_device_attr;
struct rxe_pi_dev;
struct rxe_pi_mr;

/* Adds integrity handover to @attr, if the handover parameter says so. */
struct rxe_pi_dev *rxe_pi_dev_create(struct ib_device_attr *attr);

/* Shows the device's counters in debugfs, once it has its final @name. */
int rxe_pi_dev_publish(struct rxe_pi_dev *dev, const char *name);

/* Every MR of @dev must have been destroyed. NULL is ignored. */
void rxe_pi_dev_destroy(struct rxe_pi_dev *dev);

/*
 * The companion of a fast-registration MR. That of a plain MR only accounts for
 * it. That of an integrity MR holds up to @max_data and @max_meta segments.
 */
struct rxe_pi_mr *rxe_pi_mr_create(struct rxe_pi_dev *dev, bool integrity,
				   u32 max_data, u32 max_meta);

/* NULL is ignored. */
void rxe_pi_mr_destroy(struct rxe_pi_mr *mr);

/* Always fails with -EOPNOTSUPP: integrity MRs carry no data. Any context. */
int rxe_pi_mr_map(struct rxe_pi_mr *mr);

#endif /* _RXE_PI_H */
