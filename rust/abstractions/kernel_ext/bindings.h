/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The input of bindgen for the kernel_ext crate. bindgen_parameters picks the items to bind, and
 * helpers.c defines the rust_ext_*() functions.
 */

#include <linux/bio-integrity.h>
#include <linux/crc-t10dif.h>
#include <linux/crc64.h>
#include <linux/glob.h>
#include <linux/scatterlist.h>
#include <linux/sched/mm.h>
#include <linux/seq_file.h>
#include <linux/xarray.h>

/* The fields of a bio's integrity payload. */
struct rust_ext_payload {
	struct bio_vec *vec;
	struct bvec_iter iter;
	u16 app_tag;
	bool from_block_layer;
	bool is_mapped;
	bool checks_guard;
	bool checks_ref_tag;
	bool checks_app_tag;
};

/* The bits that rust_ext_cpu_features() returns. FAST_ZMM means that AVX-512 is worth using. */
enum rust_ext_cpu_feature {
	RUST_EXT_PCLMULQDQ	= 1 << 0,
	RUST_EXT_SSE4_1		= 1 << 1,
	RUST_EXT_AVX		= 1 << 2,
	RUST_EXT_VPCLMULQDQ	= 1 << 3,
	RUST_EXT_AVX2		= 1 << 4,
	RUST_EXT_AVX512BW	= 1 << 5,
	RUST_EXT_FAST_ZMM	= 1 << 6,
	RUST_EXT_PMULL		= 1 << 7,
};

/* Room for the vector registers, where the architecture saves them on the caller's stack. */
struct rust_ext_simd_state {
	u8 bytes[IS_ENABLED(CONFIG_ARM64) ? 528 : 16];
} __aligned(16);

/* A file in debugfs. Reading the file calls @show. */
struct rust_ext_debugfs_file {
	void (*show)(const struct rust_ext_debugfs_file *file, struct seq_file *out);
};

extern struct mutex rust_ext_text_lock;

bool rust_ext_bio_payload(struct bio *bio, struct rust_ext_payload *payload);
void rust_ext_bio_clear_checks(struct bio *bio);
bool rust_ext_bio_is_read(struct bio *bio);
void rust_ext_bio_flush_dcache(struct bio *bio);
void *rust_ext_bvec_next(const struct bio_vec *vec, struct bvec_iter *iter, u32 *len,
			 bool *is_io);
void rust_ext_memmove(void *to, const void *from, size_t len);
void rust_ext_memcpy_fromio(void *to, const void *from, size_t len);
void rust_ext_memcpy_toio(void *to, const void *from, size_t len);
u16 rust_ext_csum_add(u16 sum, const void *bytes, size_t len, size_t offset);
u32 rust_ext_cpu_features(void);
bool rust_ext_may_use_simd(void);
bool rust_ext_simd_begin(struct rust_ext_simd_state *state);
void rust_ext_simd_end(struct rust_ext_simd_state *state);
void *rust_ext_sg_advance(struct scatterlist **sg, u32 *len, bool *is_io);
void *rust_ext_sg_virt(struct scatterlist *sg);
struct page *rust_ext_sg_page(struct scatterlist *sg);
bool rust_ext_sg_alloc_page(struct scatterlist *sg, bool may_sleep);
unsigned long rust_ext_totalram_pages(void);
bool rust_ext_sg_is_shared(struct scatterlist *sg);
void rust_ext_sg_reset(struct scatterlist *sg, u32 len, bool is_last);
unsigned int rust_ext_memalloc_noio_save(void);
void rust_ext_memalloc_noio_restore(unsigned int flags);
unsigned long rust_ext_spin_lock_irqsave(spinlock_t *lock);
bool rust_ext_spin_trylock_irqsave(spinlock_t *lock, unsigned long *flags);
void rust_ext_spin_unlock_irqrestore(spinlock_t *lock, unsigned long flags);
struct workqueue_struct *rust_ext_alloc_workqueue(const char *name);
void rust_ext_run_work(struct workqueue_struct *wq, struct work_struct *work, work_func_t func);
void rust_ext_init_delayed_work(struct delayed_work *work, work_func_t func,
				struct lock_class_key *class);
void rust_ext_queue_delayed_work(struct workqueue_struct *wq, struct delayed_work *work,
				 unsigned long delay);
void rust_ext_mod_delayed_work(struct workqueue_struct *wq, struct delayed_work *work,
			       unsigned long delay);
void rust_ext_xa_init(struct xarray *xa);
s64 rust_ext_xa_load(struct xarray *xa, u32 key);
s64 rust_ext_xa_find(struct xarray *xa, u32 *key);
int rust_ext_xa_store(struct xarray *xa, u32 key, s64 value);
bool rust_ext_xa_replace(struct xarray *xa, u32 key, s64 old, s64 value);
struct device *rust_ext_faux_create(const char *name);
void rust_ext_faux_destroy(struct device *dev);
struct dentry *rust_ext_debugfs_add_folder(const char *name, struct dentry *parent);
void rust_ext_debugfs_add_file(const char *name, struct dentry *folder,
			       const struct rust_ext_debugfs_file *file);
void rust_ext_debugfs_remove(struct dentry *folder);
