// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel's inline functions and macros that kernel_ext needs, wrapped so that Rust can call
 * them. bindings.h declares each wrapper.
 */

#include <linux/cacheflush.h>
#include <linux/cpufeature.h>
#include <linux/debugfs.h>
#include <linux/io.h>
#include <linux/memremap.h>
#include <net/checksum.h>
#include <asm/simd.h>
#ifdef CONFIG_X86_64
#include <asm/fpu/api.h>
#endif

#include "bindings.h"
#include "compat.h"

/* Runs and Pages use a page's kernel address, which a page of high memory does not have. */
static_assert(!IS_ENABLED(CONFIG_HIGHMEM));
/* Map stores values of 63 bits, and a value in an XArray has one bit less than a long. */
static_assert(BITS_PER_LONG == 64);

/* Guards every Text of text.rs. The mutex is here because only C can initialise one statically. */
DEFINE_MUTEX(rust_ext_text_lock);

/* Fills @payload from the integrity payload of @bio. Returns false if @bio has none. */
bool rust_ext_bio_payload(struct bio *bio, struct rust_ext_payload *payload)
{
	struct bio_integrity_payload *bip = bio_integrity(bio);
	struct compat_checks checks;

	if (!bip)
		return false;

	checks = compat_bio_checks(bio);
	payload->vec = bip->bip_vec;
	payload->iter = bip->bip_iter;
	payload->app_tag = checks.app_tag_value;
	payload->from_block_layer = bip->bip_flags & BIP_BLOCK_INTEGRITY;
	payload->is_mapped = bip->bip_flags & BIP_MAPPED_INTEGRITY;
	payload->checks_guard = checks.guard;
	payload->checks_ref_tag = checks.ref_tag;
	payload->checks_app_tag = checks.app_tag;
	return true;
}

void rust_ext_bio_clear_checks(struct bio *bio)
{
	struct bio_integrity_payload *bip = bio_integrity(bio);

	if (bip)
		compat_bip_clear_checks(bip);
}

bool rust_ext_bio_is_read(struct bio *bio)
{
	return bio_data_dir(bio) == READ;
}

void rust_ext_bio_flush_dcache(struct bio *bio)
{
	struct bio_integrity_payload *bip = bio_integrity(bio);
	struct bvec_iter iter;
	struct bio_vec vec;

	if (!ARCH_IMPLEMENTS_FLUSH_DCACHE_PAGE)
		return;

	bio_for_each_segment(vec, bio, iter)
		flush_dcache_page(vec.bv_page);
	/* There is no bip_for_each_vec() without CONFIG_BLK_DEV_INTEGRITY. */
	if (bip)
		for_each_bvec(vec, bip->bip_vec, iter, bip->bip_iter)
			flush_dcache_page(vec.bv_page);
}

/*
 * Returns the address of the contiguous memory at @iter, and advances @iter past that memory. @len
 * gets its length, and @is_io whether it is a PCI device's peer-to-peer memory.
 */
void *rust_ext_bvec_next(const struct bio_vec *vec, struct bvec_iter *iter, u32 *len,
			 bool *is_io)
{
	struct bio_vec run = mp_bvec_iter_bvec(vec, *iter);

	bvec_iter_advance_single(vec, iter, run.bv_len);
	*len = run.bv_len;
	*is_io = is_pci_p2pdma_page(run.bv_page);
	return bvec_virt(&run);
}

void rust_ext_memmove(void *to, const void *from, size_t len)
{
	memmove(to, from, len);
}

void rust_ext_memcpy_fromio(void *to, const void *from, size_t len)
{
	memcpy_fromio(to, (const void __iomem __force *)from, len);
}

void rust_ext_memcpy_toio(void *to, const void *from, size_t len)
{
	memcpy_toio((void __iomem __force *)to, from, len);
}

/* Adds bytes that start at @offset of a message to its ones' complement sum of big-endian words. */
u16 rust_ext_csum_add(u16 sum, const void *bytes, size_t len, size_t offset)
{
	__wsum before = csum_unfold((__force __sum16)cpu_to_be16(sum));
	__wsum after = csum_block_add(before, csum_partial(bytes, len, 0), offset);

	return ~be16_to_cpu((__force __be16)csum_fold(after));
}

u32 rust_ext_cpu_features(void)
{
#if defined(CONFIG_X86_64)
	/* The kernel clears the flags of instructions whose registers it does not save. */
	return boot_cpu_has(X86_FEATURE_PCLMULQDQ) * RUST_EXT_PCLMULQDQ |
	       boot_cpu_has(X86_FEATURE_XMM4_1) * RUST_EXT_SSE4_1 |
	       boot_cpu_has(X86_FEATURE_AVX) * RUST_EXT_AVX |
	       boot_cpu_has(X86_FEATURE_VPCLMULQDQ) * RUST_EXT_VPCLMULQDQ |
	       boot_cpu_has(X86_FEATURE_AVX2) * RUST_EXT_AVX2 |
	       boot_cpu_has(X86_FEATURE_AVX512BW) * RUST_EXT_AVX512BW |
	       !compat_cpu_prefers_ymm() * RUST_EXT_FAST_ZMM;
#elif defined(CONFIG_ARM64)
	return cpu_have_named_feature(PMULL) ? RUST_EXT_PMULL : 0;
#else
	return 0;
#endif
}

bool rust_ext_may_use_simd(void)
{
	return may_use_simd();
}

/* Claims the vector registers until rust_ext_simd_end(). Returns false if this context may not. */
bool rust_ext_simd_begin(struct rust_ext_simd_state *state)
{
	if (!may_use_simd())
		return false;

#if defined(CONFIG_X86_64)
	kernel_fpu_begin();
#elif defined(CONFIG_ARM64)
	static_assert(sizeof(*state) >= sizeof(struct user_fpsimd_state));
	kernel_neon_begin((struct user_fpsimd_state *)state);
#endif
	return true;
}

void rust_ext_simd_end(struct rust_ext_simd_state *state)
{
#if defined(CONFIG_X86_64)
	kernel_fpu_end();
#elif defined(CONFIG_ARM64)
	kernel_neon_end((struct user_fpsimd_state *)state);
#endif
}

/* Does for the scatterlist entry *@sg what rust_ext_bvec_next() does for a bio_vec. */
void *rust_ext_sg_advance(struct scatterlist **sg, u32 *len, bool *is_io)
{
	struct scatterlist *entry = *sg;

	*sg = sg_next(entry);
	*len = entry->length;
	*is_io = is_pci_p2pdma_page(sg_page(entry));
	return sg_virt(entry);
}

void *rust_ext_sg_virt(struct scatterlist *sg)
{
	return sg_virt(sg);
}

struct page *rust_ext_sg_page(struct scatterlist *sg)
{
	return sg_page(sg);
}

/*
 * Makes @sg a list of one new page of zeros, and returns whether there was a page. Memory reclaim
 * submits I/O too, and may use the emergency reserves. __GFP_NOMEMALLOC leaves those reserves to
 * the network, which needs them to complete that I/O.
 */
bool rust_ext_sg_alloc_page(struct scatterlist *sg, bool may_sleep)
{
	gfp_t flags = may_sleep ? GFP_KERNEL : GFP_NOWAIT;
	struct page *page = alloc_page(flags | __GFP_NOMEMALLOC | __GFP_NOWARN | __GFP_ZERO);

	sg_init_table(sg, 1);
	if (page)
		sg_set_page(sg, page, PAGE_SIZE, 0);
	return page;
}

unsigned long rust_ext_totalram_pages(void)
{
	return totalram_pages();
}

/* Whether anyone besides the owner of @sg holds a reference to its page. */
bool rust_ext_sg_is_shared(struct scatterlist *sg)
{
	return page_count(sg_page(sg)) != 1;
}

/* Readies @sg, which may have been mapped before, to describe the first @len bytes of its page. */
void rust_ext_sg_reset(struct scatterlist *sg, u32 len, bool is_last)
{
	sg->length = len;
#ifdef CONFIG_NEED_SG_DMA_FLAGS
	/* dma_unmap_sg() may leave dma_flags set, which would mislead the next dma_unmap_sg(). */
	sg->dma_flags = 0;
#endif
	if (is_last)
		sg_mark_end(sg);
	else
		sg_unmark_end(sg);
}

unsigned int rust_ext_memalloc_noio_save(void)
{
	return memalloc_noio_save();
}

void rust_ext_memalloc_noio_restore(unsigned int flags)
{
	memalloc_noio_restore(flags);
}

unsigned long rust_ext_spin_lock_irqsave(spinlock_t *lock)
{
	unsigned long flags;

	spin_lock_irqsave(lock, flags);
	return flags;
}

bool rust_ext_spin_trylock_irqsave(spinlock_t *lock, unsigned long *flags)
{
	return spin_trylock_irqsave(lock, *flags);
}

void rust_ext_spin_unlock_irqrestore(spinlock_t *lock, unsigned long flags)
{
	spin_unlock_irqrestore(lock, flags);
}

struct workqueue_struct *rust_ext_alloc_workqueue(const char *name)
{
	return alloc_workqueue("%s", WQ_UNBOUND | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0, name);
}

void rust_ext_run_work(struct workqueue_struct *wq, struct work_struct *work, work_func_t func)
{
	INIT_WORK(work, func);
	queue_work(wq, work);
}

/* INIT_DELAYED_WORK() alone would give every Worker one lockdep class, so @class replaces it. */
void rust_ext_init_delayed_work(struct delayed_work *work, work_func_t func,
				struct lock_class_key *class)
{
	INIT_DELAYED_WORK(work, func);
	lockdep_init_map(&work->work.lockdep_map, "kernel_ext::work::Worker", class, 0);
}

void rust_ext_queue_delayed_work(struct workqueue_struct *wq, struct delayed_work *work,
				 unsigned long delay)
{
	queue_delayed_work(wq, work, delay);
}

void rust_ext_mod_delayed_work(struct workqueue_struct *wq, struct delayed_work *work,
			       unsigned long delay)
{
	mod_delayed_work(wq, work, delay);
}

void rust_ext_xa_init(struct xarray *xa)
{
	xa_init_flags(xa, XA_FLAGS_LOCK_IRQ);
}

/* The rust_ext_xa_*() functions take and return -1 for a key that has no value. */
static s64 to_value(void *entry)
{
	return entry ? xa_to_value(entry) : -1;
}

static void *to_entry(s64 value)
{
	return value < 0 ? NULL : xa_mk_value(value);
}

s64 rust_ext_xa_load(struct xarray *xa, u32 key)
{
	return to_value(xa_load(xa, key));
}

/* Returns the value of the first key from *@key on that has one, and stores that key in *@key. */
s64 rust_ext_xa_find(struct xarray *xa, u32 *key)
{
	unsigned long index = *key;
	void *entry = xa_find(xa, &index, U32_MAX, XA_PRESENT);

	*key = index;
	return to_value(entry);
}

int rust_ext_xa_store(struct xarray *xa, u32 key, s64 value)
{
	return xa_err(xa_store_irq(xa, key, to_entry(value), GFP_NOIO));
}

/* Stores @value if @key still has the value @old, and returns whether it had. */
bool rust_ext_xa_replace(struct xarray *xa, u32 key, s64 old, s64 value)
{
	unsigned long flags;
	void *found;

	xa_lock_irqsave(xa, flags);
	found = __xa_cmpxchg(xa, key, to_entry(old), to_entry(value), GFP_NOWAIT);
	xa_unlock_irqrestore(xa, flags);
	return found == to_entry(old);
}

struct device *rust_ext_faux_create(const char *name)
{
	return compat_faux_create(name);
}

void rust_ext_faux_destroy(struct device *dev)
{
	compat_faux_destroy(dev);
}

static int rust_ext_debugfs_show(struct seq_file *out, void *unused)
{
	const struct rust_ext_debugfs_file *file = out->private;

	file->show(file, out);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(rust_ext_debugfs);

struct dentry *rust_ext_debugfs_add_folder(const char *name, struct dentry *parent)
{
	return debugfs_create_dir(name, parent);
}

void rust_ext_debugfs_add_file(const char *name, struct dentry *folder,
			       const struct rust_ext_debugfs_file *file)
{
	debugfs_create_file(name, 0400, folder, (void *)file, &rust_ext_debugfs_fops);
}

void rust_ext_debugfs_remove(struct dentry *folder)
{
	debugfs_remove(folder);
}
