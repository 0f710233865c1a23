/* SPDX-License-Identifier: GPL-2.0 */
/*
 * RDMA_PI_BUILD names the build that a patched driver and its Rust module come
 * from. The two share structures, so the module refuses a driver from another
 * build. Out of tree, Kbuild defines RDMA_PI_DIGEST as a digest of the source.
 * In a kernel tree the driver and the module are built and installed together,
 * so a constant is enough.
 */
#ifndef _RDMA_PI_BUILD_H
#define _RDMA_PI_BUILD_H

#ifdef RDMA_PI_DIGEST
#define RDMA_PI_BUILD RDMA_PI_DIGEST
#else
#define RDMA_PI_BUILD "in-tree"
#endif

/* bindgen does not see the value of a macro from the command line. */
#ifdef __BINDGEN__
static const char *const rdma_pi_build = RDMA_PI_BUILD;
#endif

#endif /* _RDMA_PI_BUILD_H */
