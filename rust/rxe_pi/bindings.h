/* SPDX-License-Identifier: GPL-2.0 */
/* What the crate binds: its hooks. */

#include <rdma/rxe_pi.h>
