/* SPDX-License-Identifier: GPL-2.0 */
/* What the crate binds: its hooks and its helpers. */

#include <rdma/rxe_pi.h>

struct device *rust_rxe_dma_device_add(void);
void rust_rxe_dma_device_remove(struct device *dev);
int rust_rxe_dma_map(struct device *dev, u64 *address);
void rust_rxe_dma_unmap(struct device *dev, u64 address);
