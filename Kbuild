# SPDX-License-Identifier: GPL-2.0
#
# Run through the Makefile, which puts the patched drivers in $(obj)/drivers.

# Out of tree, nothing reads Kconfig: its options follow the kernel's drivers.
CONFIG_NVME_RDMA_PI := $(CONFIG_NVME_RDMA)
CONFIG_RDMA_RXE_PI := $(CONFIG_RDMA_RXE)
ccflags-y += -I$(src)/include -DCONFIG_NVME_RDMA_PI_MODULE -DCONFIG_RDMA_RXE_PI_MODULE
rustflags-$(CONFIG_RDMA_PI_KUNIT_TEST) += --cfg CONFIG_RDMA_PI_KUNIT_TEST --cfg SCRIPTED_TESTS

crates := rust/
include $(src)/rust/Makefile

obj-$(CONFIG_NVME_RDMA) += nvme-rdma.o
nvme-rdma-y := drivers/nvme/host/rdma.o

-include $(obj)/drivers/infiniband/sw/rxe/Makefile
rdma_rxe-y := $(addprefix drivers/infiniband/sw/rxe/,$(rdma_rxe-y))
