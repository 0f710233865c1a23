// SPDX-License-Identifier: GPL-2.0
/* Inline functions and macros, made callable from Rust. */

#include "bindings.h"

/* Cursors and bounce pages keep the addresses of pages. */
static_assert(!IS_ENABLED(CONFIG_HIGHMEM));

/* Guards every Text. Only C can initialise a mutex statically. */
DEFINE_MUTEX(rust_ext_text_lock);

bool rust_ext_bio_payload(struct bio *bio, struct rust_ext_payload *payload)
{
	struct bio_integrity_payload *bip = bio_integrity(bio);

	if (!bip)
		return false;

	payload->vec = bip->bip_vec;
	payload->iter = bip->bip_iter;
	payload->from_block_layer = bip->bip_flags & BIP_BLOCK_INTEGRITY;
	payload->is_mapped = bip->bip_flags & BIP_MAPPED_INTEGRITY;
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

void *rust_ext_bvec_next(const struct bio_vec *vec, struct bvec_iter *iter, u32 *len)
{
	struct bio_vec run = mp_bvec_iter_bvec(vec, *iter);

	bvec_iter_advance_single(vec, iter, run.bv_len);
	*len = run.bv_len;
	return bvec_virt(&run);
}

struct scatterlist *rust_ext_sg_next(struct scatterlist *sg)
{
	return sg_next(sg);
}

void *rust_ext_sg_virt(struct scatterlist *sg)
{
	return sg_virt(sg);
}

struct page *rust_ext_sg_page(struct scatterlist *sg)
{
	return sg_page(sg);
}

void rust_ext_sg_set_page(struct scatterlist *sg, struct page *page, u32 len, bool is_last)
{
	sg_set_page(sg, page, len, 0);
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
