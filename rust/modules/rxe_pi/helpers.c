// SPDX-License-Identifier: GPL-2.0
/* Inline functions and macros, made callable from Rust. */

#include <linux/dma-mapping.h>
#include <linux/platform_device.h>

#include "bindings.h"

struct device *rust_rxe_dma_device_add(void)
{
	const struct platform_device_info info = {
		.name = KBUILD_MODNAME,
		.id = PLATFORM_DEVID_AUTO,
		.dma_mask = DMA_BIT_MASK(64),
	};
	struct platform_device *pdev = platform_device_register_full(&info);

	if (IS_ERR(pdev))
		return ERR_CAST(pdev);
	dma_set_max_seg_size(&pdev->dev, SZ_2G);
	return &pdev->dev;
}

void rust_rxe_dma_device_remove(struct device *dev)
{
	platform_device_unregister(to_platform_device(dev));
}

/* The mapping only has to occupy a swiotlb slot, so map the first byte of @dev itself. */
int rust_rxe_dma_map(struct device *dev, u64 *address)
{
	*address = dma_map_single(dev, dev, 1, DMA_TO_DEVICE);
	return dma_mapping_error(dev, *address);
}

void rust_rxe_dma_unmap(struct device *dev, u64 address)
{
	dma_unmap_single(dev, address, 1, DMA_TO_DEVICE);
}
