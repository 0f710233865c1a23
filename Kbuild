# SPDX-License-Identifier: GPL-2.0
#
# Run through the Makefile, which puts the patched drivers in $(obj)/drivers.

include $(src)/rust/Makefile.rules

# Out of tree, nothing reads Kconfig: its options follow the kernel's drivers.
CONFIG_NVME_RDMA_PI := $(CONFIG_NVME_RDMA)
CONFIG_RDMA_RXE_PI := $(CONFIG_RDMA_RXE)
rustflags-$(CONFIG_RDMA_PI_KUNIT_TEST) += --cfg CONFIG_RDMA_PI_KUNIT_TEST

# A library crate is linked into each module that uses it.
rdma := rust/rdma/rdma.o rust/rdma/helpers.o
$(eval $(call library,rdma))
$(eval $(call bindings,rdma,bindings.h))

t10pi := rust/t10pi/t10pi.o
$(eval $(call library,t10pi))

pi_rules := rust/pi_rules/pi_rules.o
$(eval $(call library,pi_rules))

obj-$(CONFIG_NVME_RDMA_PI) += nvme_rdma_pi.o
nvme_rdma_pi-y := $(addprefix rust/nvme_rdma_pi/,nvme_rdma_pi.o exports.o trace.o) $(rdma) $(pi_rules)
$(eval $(call uses,nvme_rdma_pi,rdma pi_rules))
$(eval $(call bindings,nvme_rdma_pi,bindings.h))

obj-$(CONFIG_RDMA_RXE_PI) += rxe_pi.o
rxe_pi-y := rust/rxe_pi/rxe_pi.o rust/rxe_pi/exports.o $(rdma) $(t10pi)
$(eval $(call uses,rxe_pi,rdma t10pi))
$(eval $(call bindings,rxe_pi,rxe_pi.h))

ifdef CONFIG_RDMA_PI_KUNIT_TEST
obj-$(CONFIG_RDMA_RXE_PI) += rxe_pi_test.o
rxe_pi_test-y := rust/rxe_pi_test/rxe_pi_test.o rust/rxe_pi_test/helpers.o $(rdma)
$(eval $(call uses,rxe_pi_test,rdma))
$(eval $(call bindings,rxe_pi_test,bindings.h))
endif

ccflags-y += -I$(src)/rust/nvme_rdma_pi -I$(src)/rust/rxe_pi

obj-$(CONFIG_NVME_RDMA) += nvme-rdma.o
nvme-rdma-y := drivers/nvme/host/rdma.o

-include $(obj)/drivers/infiniband/sw/rxe/Makefile
rdma_rxe-y := $(addprefix drivers/infiniband/sw/rxe/,$(rdma_rxe-y))
