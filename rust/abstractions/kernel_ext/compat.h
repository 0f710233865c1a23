/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the C helpers need and some supported kernels lack. rust/Makefile searches the kernel's
 * headers for each feature, and defines KERNEL_LACKS_... for one that is missing. compat.rs does
 * the same for Rust.
 */
#ifndef _KERNEL_EXT_COMPAT_H
#define _KERNEL_EXT_COMPAT_H

#include <linux/blk-integrity.h>
#include <linux/device.h>
#include <linux/slab.h>
#ifdef CONFIG_X86_64
#include <asm/cpu_device_id.h>
#endif

/* The bytes of metadata that each block has under @profile. */
static inline u8 compat_metadata_size(const struct blk_integrity *profile)
{
#ifdef KERNEL_LACKS_METADATA_SIZE
	return profile->tuple_size;
#else
	return profile->metadata_size;
#endif
}

/* The checks that the owner of an integrity payload asks for. */
struct compat_checks {
	bool guard;
	bool ref_tag;
	bool app_tag;
	u16 app_tag_value;
};

#ifdef KERNEL_LACKS_BIP_CHECKS

/*
 * A payload has no BIP_CHECK_* flags in these kernels, so the NVMe core asks for each check that
 * the disk's profile allows.
 */
static inline struct compat_checks compat_bio_checks(struct bio *bio)
{
	struct blk_integrity *profile = bio->bi_bdev ? bdev_get_integrity(bio->bi_bdev) : NULL;

	return (struct compat_checks) {
		.guard = profile && profile->csum_type != BLK_INTEGRITY_CSUM_NONE,
		.ref_tag = profile && (profile->flags & BLK_INTEGRITY_REF_TAG),
	};
}

/* `nvme-rdma-pi doctor` reads multipath_profiles to foresee which disks will have a profile. */
#define COMPAT_MODULE_INFO()	MODULE_INFO(multipath_profiles, "N")

/* Nothing keeps the block layer from checking a read. See CAN_CLEAR_CHECKS in compat.rs. */
static inline void compat_bip_clear_checks(struct bio_integrity_payload *bip)
{
}

#else

#define COMPAT_MODULE_INFO()	MODULE_INFO(multipath_profiles, "Y")

static inline struct compat_checks compat_bio_checks(struct bio *bio)
{
	struct bio_integrity_payload *bip = bio_integrity(bio);

	return (struct compat_checks) {
		.guard = bip->bip_flags & BIP_CHECK_GUARD,
		.ref_tag = bip->bip_flags & BIP_CHECK_REFTAG,
		.app_tag = bip->bip_flags & BIP_CHECK_APPTAG,
		.app_tag_value = bip->app_tag,
	};
}

static inline void compat_bip_clear_checks(struct bio_integrity_payload *bip)
{
	bip->bip_flags &= ~BIP_CHECK_FLAGS;
}

#endif /* KERNEL_LACKS_BIP_CHECKS */

#ifndef kzalloc_obj
#define kzalloc_obj(object, gfp) kzalloc(sizeof(object), gfp)
#endif

#ifdef KERNEL_LACKS_FAUX_BUS

static inline void compat_faux_release(struct device *dev)
{
	kfree(dev);
}

/* Makes /sys/devices/faux/@name, where a kernel with the faux bus would have the device. */
static inline struct device *compat_faux_create(const char *name)
{
	struct device *dev, *root = root_device_register("faux");

	if (IS_ERR(root))
		return NULL;

	dev = kzalloc_obj(*dev, GFP_KERNEL);
	if (dev) {
		dev->init_name = name;
		dev->parent = root;
		dev->release = compat_faux_release;
		if (!device_register(dev))
			return dev;
		put_device(dev);
	}
	root_device_unregister(root);
	return NULL;
}

static inline void compat_faux_destroy(struct device *dev)
{
	struct device *root = dev->parent;

	device_unregister(dev);
	root_device_unregister(root);
}

#else

#include <linux/device/faux.h>

static inline struct device *compat_faux_create(const char *name)
{
	struct faux_device *faux = faux_device_create(name, NULL, NULL);

	return faux ? &faux->dev : NULL;
}

static inline void compat_faux_destroy(struct device *dev)
{
	faux_device_destroy(to_faux_device(dev));
}

#endif /* KERNEL_LACKS_FAUX_BUS */

#ifdef CONFIG_X86_64
/*
 * Whether 512-bit vectors slow the CPU down. For a kernel without X86_FEATURE_PREFER_YMM, the
 * switch lists the CPUs that are slowed down and also have VPCLMULQDQ.
 */
static inline bool compat_cpu_prefers_ymm(void)
{
#ifdef X86_FEATURE_PREFER_YMM
	return boot_cpu_has(X86_FEATURE_PREFER_YMM);
#else
	switch (boot_cpu_data.x86_vfm) {
	case INTEL_ICELAKE:
	case INTEL_ICELAKE_D:
	case INTEL_ICELAKE_L:
	case INTEL_ICELAKE_NNPI:
	case INTEL_ICELAKE_X:
	case INTEL_TIGERLAKE:
	case INTEL_TIGERLAKE_L:
		return true;
	default:
		return false;
	}
#endif
}
#endif

#endif /* _KERNEL_EXT_COMPAT_H */
