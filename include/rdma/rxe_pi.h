/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks through which rdma_rxe calls rxe_pi.
 *
 * A hook may sleep unless its comment says otherwise. A hook that returns a
 * pointer returns an ERR_PTR() when it fails. Call the hooks only if
 * IS_ENABLED(CONFIG_RDMA_RXE_PI).
 */
#ifndef _RDMA_RXE_PI_H
#define _RDMA_RXE_PI_H

#include <linux/types.h>
#include <rdma/pi_build.h>

struct device;
struct ib_device_attr;
struct ib_mr;
struct ib_mr_status;
struct rxe_pi_dev;
struct rxe_pi_mr;
struct scatterlist;

/* Fails, and logs why, unless @build is the module's own RDMA_PI_BUILD. */
int rxe_pi_attach(const char *build);

/*
 * Makes rxe_pi's state for a new link. Gives @attr the limits and the integrity
 * handover that rxe_pi's parameters ask for.
 */
struct rxe_pi_dev *rxe_pi_dev_alloc(struct ib_device_attr *attr);

/* Returns the device to map memory for, which lasts as long as @dev, or NULL for virtual DMA. */
struct device *rxe_pi_dev_dma(struct rxe_pi_dev *dev);

/* Shows the device's counters in debugfs, once it has its final @name. */
int rxe_pi_dev_publish(struct rxe_pi_dev *dev, const char *name);

/* Frees @dev. Every MR of @dev must have been destroyed. NULL is ignored. */
void rxe_pi_dev_destroy(struct rxe_pi_dev *dev);

/* Sleeps for the modelled time to create and connect a kernel RC QP, or to @destroy one. */
void rxe_pi_dev_charge_qp(struct rxe_pi_dev *dev, bool destroy);

/*
 * Makes the companion of a fast-registration MR, which is rxe_pi's state for
 * that MR. A plain MR's companion only counts the MR in the modelled firmware.
 * An integrity MR's companion also holds up to @max_data segments of data and
 * @max_meta segments of metadata.
 */
struct rxe_pi_mr *rxe_pi_mr_create(struct rxe_pi_dev *dev, bool integrity,
				   u32 max_data, u32 max_meta);

/* Frees the companion @mr. NULL is ignored. */
void rxe_pi_mr_destroy(struct rxe_pi_mr *mr);

/*
 * The hooks below run in any context. They fail with -EINVAL on a plain MR.
 * @ibmr is the MR whose companion @mr is.
 */

/*
 * Implements ib_map_mr_sg_pi(). The memory is staged for the next registration,
 * and the current registration stays as it is. The CPU finds the memory with
 * the DMA address N at @dma_base + N.
 */
int rxe_pi_mr_map(struct rxe_pi_mr *mr, struct ib_mr *ibmr, void *dma_base,
		  struct scatterlist *data_sg, int data_nents,
		  unsigned int *data_offset, struct scatterlist *meta_sg,
		  int meta_nents, unsigned int *meta_offset);

/*
 * Checks an IB_WR_REG_MR_INTEGRITY as it is posted, and copies @ibmr's
 * sig_attrs. On failure, @why points to a static string with the reason.
 */
int rxe_pi_mr_post(struct rxe_pi_mr *mr, const struct ib_mr *ibmr, int access,
		   bool integrity_qp, const char **why);

/* Carries out the registration that rxe_pi_mr_post() accepted, under @key. */
int rxe_pi_mr_register(struct rxe_pi_mr *mr, u32 key);

/* Ends the registration. After this hook returns, @mr's memory is not touched. */
int rxe_pi_mr_invalidate(struct rxe_pi_mr *mr);

/* Fails unless @mr is valid and the range, in wire bytes, lies inside it. */
int rxe_pi_mr_check_range(struct rxe_pi_mr *mr, u64 iova, size_t length);

/* Moves a packet's payload in or out. A range outside @mr gives -EFAULT. */
int rxe_pi_mr_copy(struct rxe_pi_mr *mr, u64 iova, void *payload, u32 length,
		   bool to_mr);

/* Implements ib_check_mr_status(). A @check_mask of 0 reports no error, for any MR. */
int rxe_pi_mr_check_status(struct rxe_pi_mr *mr, u32 check_mask,
			   struct ib_mr_status *status);

#endif /* _RDMA_RXE_PI_H */
