// SPDX-License-Identifier: GPL-2.0
/* The C helpers of the private runtime: the files of Linux's rust/helpers that it needs. */

#include <linux/slab.h>

#define __rust_helper

/*
 * Older kernels take no alignment and no node. The crate `kernel` pads each size to a multiple of
 * its alignment, and both allocators then align as far as a page.
 */
#ifndef krealloc_node_align
#define krealloc_node_align(old, size, align, flags, node) \
	((void)(node), (align) > PAGE_SIZE ? NULL : krealloc(old, size, flags))
#define kvrealloc_node_align(old, size, align, flags, node) \
	((void)(node), (align) > PAGE_SIZE ? NULL : kvrealloc(old, size, flags))
#endif

#include "helpers/atomic.c"
#include "helpers/atomic_ext.c"
#include "helpers/bug.c"
#include "helpers/build_assert.c"
#include "helpers/build_bug.c"
#include "helpers/completion.c"
#include "helpers/err.c"
#include "helpers/mutex.c"
#include "helpers/page.c"
#include "helpers/rcu.c"
#include "helpers/refcount.c"
#include "helpers/slab.c"
#include "helpers/spinlock.c"
#include "helpers/string.c"
#include "helpers/sync.c"
#include "helpers/time.c"
#include "helpers/vmalloc.c"
