# SPDX-License-Identifier: GPL-2.0
#
# Kbuild's rules for the Rust modules. A Makefile that includes this one names
# this folder in $(crates).

include $(src)/$(crates)Makefile.rules

# The NVMe core's private headers. Out of tree they are beside the patched drivers.
nvme_headers ?= $(srctree)/drivers/nvme

# The source of the `kernel` crate. Out of tree that may be the private runtime's.
kernel_crate ?= $(srctree)/rust/kernel

# What some kernels lack. kernel_ext's compat.h and compat.rs make up for each.
headers := $(srctree)/include/linux
$(eval $(call probe,KERNEL_LACKS_SPINLOCK_IRQ,pub type SpinLockIrq<,$(kernel_crate)/sync))
$(eval $(call probe,KERNEL_LACKS_THIS_MODULE,pub const fn this_module<,$(kernel_crate)))
$(eval $(call probe,KERNEL_LACKS_BIP_CHECKS,BIP_CHECK_GUARD,$(headers)/bio-integrity.h))
$(eval $(call probe,KERNEL_LACKS_METADATA_SIZE,metadata_size,$(headers)/blkdev.h))
$(eval $(call probe,KERNEL_LACKS_CRC64_NVME,crc64_nvme,$(headers)/crc64.h))
$(eval $(call probe,KERNEL_LACKS_FAUX_BUS,faux_device_create,$(headers)/device))
$(eval $(call probe,KERNEL_LACKS_SHOW_UNION,show_const,$(headers)/device.h))
$(eval $(call probe,KERNEL_LACKS_CONST_ATTRS,attrs_const,$(headers)/sysfs.h))
ccflags-y += -I$(src)/$(crates)abstractions

# A library crate is linked into each module that uses it.
$(eval $(call library,t10pi))
$(eval $(call library,pi_rules))

kernel_ext := $(call objects,kernel_ext,helpers.o) $(runtime_objects)
$(eval $(call library,kernel_ext))
$(eval $(call bindings,kernel_ext))

verbs := $(call objects,verbs,helpers.o) $(kernel_ext)
$(eval $(call library,verbs))
$(eval $(call uses,verbs,kernel_ext))
$(eval $(call bindings,verbs))

$(foreach crate,crc_copy mr_pool pi_engine pi_settings,$(eval $(call library,$(crate))))
$(eval $(call uses,crc_copy,kernel_ext))
$(eval $(call uses,mr_pool,kernel_ext))
$(eval $(call uses,pi_engine,crc_copy kernel_ext t10pi verbs))
$(eval $(call uses,pi_settings,kernel_ext))

# What the host and the target have in common.
common := crc_copy mr_pool pi_engine pi_settings t10pi
common_objects := $(foreach crate,$(common),$(call objects,$(crate))) $(verbs)

$(eval $(call library,pi_host))
$(eval $(call uses,pi_host,crc_copy kernel_ext verbs pi_engine pi_rules pi_settings t10pi))

obj-$(CONFIG_NVME_RDMA_PI) += nvme_rdma_pi.o
nvme_rdma_pi-y := $(call objects,nvme_rdma_pi,exports_generated.o helpers.o trace.o) \
	$(call objects,pi_host) $(call objects,pi_rules) $(common_objects)
CFLAGS_$(call folder,nvme_rdma_pi)/helpers.o += -I$(nvme_headers)
CFLAGS_$(call folder,nvme_rdma_pi)/trace.o += -I$(src)/$(call folder,nvme_rdma_pi)
$(eval $(call uses,nvme_rdma_pi,kernel_ext verbs pi_host pi_rules $(common)))
$(eval $(call bindings,nvme_rdma_pi))
$(eval $(call exports,nvme_rdma_pi))

$(eval $(call library,pi_target))
$(eval $(call uses,pi_target,crc_copy kernel_ext verbs pi_engine pi_settings t10pi))

obj-$(CONFIG_NVME_TARGET_RDMA_PI) += nvmet_rdma_pi.o
nvmet_rdma_pi-y := $(call objects,nvmet_rdma_pi,exports_generated.o helpers.o) \
	$(call objects,pi_target) $(common_objects)
CFLAGS_$(call folder,nvmet_rdma_pi)/helpers.o += -I$(nvme_headers)
$(eval $(call uses,nvmet_rdma_pi,kernel_ext verbs pi_target $(common)))
$(eval $(call bindings,nvmet_rdma_pi))
$(eval $(call exports,nvmet_rdma_pi))

obj-$(CONFIG_RDMA_RXE_PI) += rxe_pi.o
rxe_pi-y := $(call objects,rxe_pi,exports_generated.o helpers.o) $(verbs) \
	$(call objects,pi_settings) $(call objects,t10pi)
$(eval $(call uses,rxe_pi,kernel_ext verbs pi_settings t10pi))
$(eval $(call bindings,rxe_pi))
$(eval $(call exports,rxe_pi))

ifdef CONFIG_RDMA_PI_KUNIT_TEST
obj-$(CONFIG_RDMA_RXE_PI) += rxe_pi_test.o
rxe_pi_test-y := $(call objects,rxe_pi_test,helpers.o) $(verbs)
$(eval $(call uses,rxe_pi_test,kernel_ext verbs))
$(eval $(call bindings,rxe_pi_test))
endif
