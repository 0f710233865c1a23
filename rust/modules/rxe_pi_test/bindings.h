/* SPDX-License-Identifier: GPL-2.0 */
/* The consumer's verbs that only the tests use. bindgen_parameters picks from them. */

#include <rdma/ib_cache.h>
#include <rdma/ib_verbs.h>

void rxe_pi_test_add_loopback_link(void);
struct ib_device *rxe_pi_test_get_device(const char *netdev_name, u8 *mac);
struct ib_pd *rxe_pi_test_find_mr(struct ib_device *device, u32 id, struct ib_sge *start);
u32 rxe_pi_test_local_key(struct ib_pd *pd);
u32 rxe_pi_test_qp_num(struct ib_qp *qp);
u32 rxe_pi_test_global_rkey(struct ib_pd *pd);
int rxe_pi_test_post_send(struct ib_qp *qp, const struct ib_send_wr *wr);
int rxe_pi_test_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr);
int rxe_pi_test_poll_cq(struct ib_cq *cq, struct ib_wc *wc);
void rxe_pi_test_sg_set(struct scatterlist *sg, void *buf, u32 len);
