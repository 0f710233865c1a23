# SPDX-License-Identifier: GPL-2.0
#
# Run through the Makefile, which puts the patched drivers in $(obj)/drivers.

# Out of tree, nothing reads Kconfig: its options follow the kernel's drivers.
CONFIG_NVME_RDMA_PI := $(CONFIG_NVME_RDMA)
CONFIG_NVME_TARGET_RDMA_PI := $(filter m,$(CONFIG_NVME_TARGET_RDMA))
CONFIG_RDMA_RXE_PI := $(CONFIG_RDMA_RXE)
ccflags-y += -I$(src)/include $(foreach option,NVME_RDMA NVME_TARGET_RDMA RDMA_RXE,-DCONFIG_$(option)_PI_MODULE)
rustflags-$(CONFIG_RDMA_PI_KUNIT_TEST) += --cfg CONFIG_RDMA_PI_KUNIT_TEST --cfg SCRIPTED_TESTS

# A driver and its module refuse to load together unless this is the same in both.
build_flag := -DRDMA_PI_DIGEST='"$(file <$(obj)/drivers/digest)"'
$(foreach object,nvme/host/rdma nvme/target/rdma infiniband/sw/rxe/rxe, \
	$(eval CFLAGS_drivers/$(object).o += $(build_flag)))

crates := rust/
nvme_headers := $(obj)/drivers/nvme
# scripts/make/prepare leaves the source of the private runtime here, if the kernel needs that.
ifneq ($(wildcard $(obj)/runtime/rust),)
include $(src)/rust/runtime/Makefile
endif
include $(src)/rust/Makefile

# This one is for `make bench`, and is never installed.
obj-$(CONFIG_RDMA_PI_BENCH) += pi_engine_bench.o
pi_engine_bench-y := $(foreach crate,pi_engine_bench crc_copy pi_engine t10pi,$(call objects,$(crate))) $(kernel_ext)
$(eval $(call uses,pi_engine_bench,crc_copy kernel_ext pi_engine t10pi verbs))

obj-$(CONFIG_NVME_RDMA_PI) += nvme-rdma.o
nvme-rdma-y := drivers/nvme/host/rdma.o

obj-$(CONFIG_NVME_TARGET_RDMA_PI) += nvmet-rdma.o
nvmet-rdma-y := drivers/nvme/target/rdma.o

-include $(obj)/drivers/infiniband/sw/rxe/Makefile
rdma_rxe-y := $(addprefix drivers/infiniband/sw/rxe/,$(rdma_rxe-y))
