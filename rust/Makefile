# SPDX-License-Identifier: GPL-2.0
#
# Kbuild's rules for the Rust modules. A Makefile that includes this one names
# this folder in $(crates).

include $(src)/$(crates)Makefile.rules

# A library crate is linked into each module that uses it.
rdma := $(call objects,rdma,helpers.o)
$(eval $(call library,rdma))
$(eval $(call bindings,rdma))

$(eval $(call library,t10pi))
$(eval $(call library,pi_rules))

obj-$(CONFIG_NVME_RDMA_PI) += nvme_rdma_pi.o
nvme_rdma_pi-y := $(call objects,nvme_rdma_pi,exports_generated.o trace.o) $(rdma) $(call objects,pi_rules)
CFLAGS_$(crates)nvme_rdma_pi/trace.o += -I$(src)/$(crates)nvme_rdma_pi
$(eval $(call uses,nvme_rdma_pi,rdma pi_rules))
$(eval $(call bindings,nvme_rdma_pi))
$(eval $(call exports,nvme_rdma_pi))

obj-$(CONFIG_RDMA_RXE_PI) += rxe_pi.o
rxe_pi-y := $(call objects,rxe_pi,exports_generated.o) $(rdma) $(call objects,t10pi)
$(eval $(call uses,rxe_pi,rdma t10pi))
$(eval $(call bindings,rxe_pi))
$(eval $(call exports,rxe_pi))

ifdef CONFIG_RDMA_PI_KUNIT_TEST
obj-$(CONFIG_RDMA_RXE_PI) += rxe_pi_test.o
rxe_pi_test-y := $(call objects,rxe_pi_test,helpers.o) $(rdma)
$(eval $(call uses,rxe_pi_test,rdma))
$(eval $(call bindings,rxe_pi_test))
endif
