// SPDX-License-Identifier: GPL-2.0
/* Inline functions, macros and fields of opaque types, made callable from Rust. */

#include "bindings.h"

/* Also stores the six bytes of the interface's address in @mac. */
struct ib_device *rxe_pi_test_get_device(const char *netdev_name, u8 *mac)
{
	struct net_device *ndev = dev_get_by_name(&init_net, netdev_name);
	struct ib_device *device;

	if (!ndev)
		return NULL;

	memcpy(mac, ndev->dev_addr, ETH_ALEN);
	device = ib_device_get_by_netdev(ndev, RDMA_DRIVER_UNKNOWN);
	dev_put(ndev);
	return device;
}

u32 rxe_pi_test_qp_num(struct ib_qp *qp)
{
	return qp->qp_num;
}

u32 rxe_pi_test_global_rkey(struct ib_pd *pd)
{
	return pd->unsafe_global_rkey;
}

int rxe_pi_test_post_send(struct ib_qp *qp, const struct ib_send_wr *wr)
{
	return ib_post_send(qp, wr, NULL);
}

int rxe_pi_test_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr)
{
	return ib_post_recv(qp, wr, NULL);
}

int rxe_pi_test_poll_cq(struct ib_cq *cq, struct ib_wc *wc)
{
	return ib_poll_cq(cq, 1, wc);
}

/* What ib_dma_map_sg() leaves in an entry on a software device. */
void rxe_pi_test_sg_set(struct scatterlist *sg, void *buf, u32 len)
{
	sg_set_buf(sg, buf, len);
	sg_dma_address(sg) = (uintptr_t)buf;
	sg_dma_len(sg) = len;
}
