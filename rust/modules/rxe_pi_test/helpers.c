// SPDX-License-Identifier: GPL-2.0
/* Inline functions, macros and fields of opaque types, made callable from Rust. */

#include <linux/net.h>
#include <rdma/rdma_netlink.h>

#include "bindings.h"

#define STRING_ATTR(type, text) { { NLA_HDRLEN + 8, type }, text }

/* `ip link set lo up; rdma link add rxe_lo type rxe netdev lo`, with no user space. */
void rxe_pi_test_add_loopback_link(void)
{
	struct {
		struct nlmsghdr header;
		struct {
			struct nlattr header;
			char text[8];
		} attrs[3];
	} request = {
		{ sizeof(request), RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_NEWLINK),
		  NLM_F_REQUEST },
		{ STRING_ATTR(RDMA_NLDEV_ATTR_DEV_NAME, "rxe_lo"),
		  STRING_ATTR(RDMA_NLDEV_ATTR_LINK_TYPE, "rxe"),
		  STRING_ATTR(RDMA_NLDEV_ATTR_NDEV_NAME, "lo") },
	};
	struct kvec vec = { &request, sizeof(request) };
	/* With no address, the permission check would look at the socket's file. */
	struct sockaddr_nl kernel = { .nl_family = AF_NETLINK };
	struct msghdr msg = { .msg_name = &kernel, .msg_namelen = sizeof(kernel) };
	struct socket *sock;

	rtnl_lock();
	dev_open(init_net.loopback_dev, NULL);
	rtnl_unlock();

	if (sock_create_kern(&init_net, AF_NETLINK, SOCK_RAW, NETLINK_RDMA, &sock))
		return;
	kernel_sendmsg(sock, &msg, &vec, 1, sizeof(request));
	sock_release(sock);
}

/*
 * Returns the RDMA device on the interface @netdev_name with a reference held, or NULL. Also
 * stores the six bytes of the interface's address in @mac.
 */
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

/* Returns the PD of the MR that `rdma res` numbers @id, and its address and key in @start. */
struct ib_pd *rxe_pi_test_find_mr(struct ib_device *device, u32 id, struct ib_sge *start)
{
	struct rdma_restrack_entry *res = rdma_restrack_get_byid(device, RDMA_RESTRACK_MR, id);
	struct ib_mr *mr;
	struct ib_pd *pd;

	if (IS_ERR(res))
		return ERR_CAST(res);

	mr = container_of(res, struct ib_mr, res);
	start->addr = mr->iova;
	start->lkey = mr->rkey;
	pd = mr->pd;
	rdma_restrack_put(res);
	return pd;
}

u32 rxe_pi_test_local_key(struct ib_pd *pd)
{
	return pd->local_dma_lkey;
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

/* Fills @sg as ib_dma_map_sg() would on a device with virtual DMA. */
void rxe_pi_test_sg_set(struct scatterlist *sg, void *buf, u32 len)
{
	sg_set_buf(sg, buf, len);
	sg_dma_address(sg) = (uintptr_t)buf;
	sg_dma_len(sg) = len;
}
