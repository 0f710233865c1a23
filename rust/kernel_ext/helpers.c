// SPDX-License-Identifier: GPL-2.0
/* Inline functions and macros, made callable from Rust. */

#include <linux/cacheflush.h>
#include <linux/cpufeature.h>
#include <linux/io.h>
#include <linux/memremap.h>
#include <net/checksum.h>
#include <asm/simd.h>

#include "bindings.h"

/* Cursors and bounce pages keep the addresses of pages. */
static_assert(!IS_ENABLED(CONFIG_HIGHMEM));
/* A value in an XArray has one bit less than a long. */
static_assert(BITS_PER_LONG == 64);

/* Guards every Text. Only C can initialise a mutex statically. */
DEFINE_MUTEX(rust_ext_text_lock);

bool rust_ext_bio_payload(struct bio *bio, struct rust_ext_payload *payload)
{
	struct bio_integrity_payload *bip = bio_integrity(bio);

	if (!bip)
		return false;

	payload->vec = bip->bip_vec;
	payload->iter = bip->bip_iter;
	payload->app_tag = bip->app_tag;
	payload->from_block_layer = bip->bip_flags & BIP_BLOCK_INTEGRITY;
	payload->is_mapped = bip->bip_flags & BIP_MAPPED_INTEGRITY;
	payload->checks_guard = bip->bip_flags & BIP_CHECK_GUARD;
	payload->checks_ref_tag = bip->bip_flags & BIP_CHECK_REFTAG;
	payload->checks_app_tag = bip->bip_flags & BIP_CHECK_APPTAG;
	return true;
}

void rust_ext_bio_clear_checks(struct bio *bio)
{
	struct bio_integrity_payload *bip = bio_integrity(bio);

	if (bip)
		bip->bip_flags &= ~BIP_CHECK_FLAGS;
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
	bool sse = boot_cpu_has(X86_FEATURE_PCLMULQDQ) && boot_cpu_has(X86_FEATURE_XMM4_1);
	bool avx = sse && boot_cpu_has(X86_FEATURE_AVX);
	bool avx2 = avx && boot_cpu_has(X86_FEATURE_VPCLMULQDQ) && boot_cpu_has(X86_FEATURE_AVX2);
	bool avx512 = avx2 && boot_cpu_has(X86_FEATURE_AVX512BW) &&
		      !boot_cpu_has(X86_FEATURE_PREFER_YMM);

	return sse * RUST_EXT_PCLMUL | avx * RUST_EXT_PCLMUL_AVX |
	       avx2 * RUST_EXT_VPCLMUL_AVX2 | avx512 * RUST_EXT_VPCLMUL_AVX512;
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

/* Reclaim submits I/O too, and the network needs the emergency reserves to complete that. */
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

bool rust_ext_sg_is_shared(struct scatterlist *sg)
{
	return page_count(sg_page(sg)) != 1;
}

void rust_ext_sg_reset(struct scatterlist *sg, u32 len, bool is_last)
{
	sg->length = len;
#ifdef CONFIG_NEED_SG_DMA_FLAGS
	/* Unmapping leaves these, and they would mislead the next unmapping. */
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

/* The functions below use -1 for no value. */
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

bool rust_ext_xa_replace(struct xarray *xa, u32 key, s64 old, s64 value)
{
	unsigned long flags;
	void *found;

	xa_lock_irqsave(xa, flags);
	found = __xa_cmpxchg(xa, key, to_entry(old), to_entry(value), GFP_NOWAIT);
	xa_unlock_irqrestore(xa, flags);
	return found == to_entry(old);
}
