# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Takes the drivers and the private runtime from a source tree of Linux, and applies our patches to the
# copies. A script sources this file after scripts/lib.sh.

# The series that the private runtime is taken from; see rust/runtime/Makefile.
RUNTIME_SERIES=7.3
# A DKMS package has the patches of its own driver alone.
mapfile -t DRIVER_PATCHES < <(find "$TOP/patches" -name '*.patch' -not -path '*/patches/runtime/*' | LC_ALL=C sort)

# series_diffs PATCH SERIES: prints the files that adapt PATCH to that series, in the order in which they
# apply. A series has its own, after those of each newer series.
series_diffs() {
	local name=${1##*/} series
	while read -r series; do
		[[ ! -e ${1%/*}/$series/${name%%-*}.diff ]] || echo "${1%/*}/$series/${name%%-*}.diff"
		[[ $series != "$2" ]] || break
	done < <(printf '%s\n' "${SUPPORTED[@]}" "$2" | sort -rVu)
}

# adapt_patch PATCH [DIFF...]: prints PATCH as those diffs change it.
#
# Each diff starts with `Replaces:` and the numbers of the hunks that do not suit its series, counted
# through the patch as the diffs before have left it. Those hunks are left out, and the diff's own follow.
adapt_patch() {
	(($# > 1)) || { sed -n '/^--- a\//,$p' "$1" && return; }
	adapt_patch "${@:1:$#-1}" | awk -v replaced=" $(sed -n 's/^Replaces://p' "${!#}") " '
		/^(diff --git|index) / { next }
		/^--- a\// { header = ""; in_header = 1 }
		/^@@ / { in_header = 0; keep = !index(replaced, " " ++hunk " ") }
		in_header { header = header $0 "\n"; next }
		keep { printf "%s%s\n", header, $0; header = "" }'
	sed -n '/^--- a\//,$p' "${!#}"
}

# try_patch DIR PATCH [DIFF...]: applies what fits of the adapted patch, and fails unless all of it does.
try_patch() { adapt_patch "${@:2}" | patch -d "$1" -p1 --force --fuzz=0 --no-backup-if-mismatch --reject-file=-; }

# apply_patch DIR PATCH SERIES: applies PATCH as it is adapted to that series. Every hunk must fit exactly.
apply_patch() {
	local diffs
	mapfile -t diffs < <(series_diffs "$2" "$3")
	try_patch "$1" "$2" "${diffs[@]}"
}

# catch_up DIR SERIES: gives an early point release the fixes of later ones that our patches build on, which
# are in patches/DRIVER/SERIES/stable-*.diff. If one is neither there already nor fits, prints its name and fails.
catch_up() {
	local fix
	for fix in "$TOP"/patches/*/"$2"/stable-*.diff; do
		[[ -e $fix ]] || continue
		patch -d "$1" -p1 --force --fuzz=0 --reverse --dry-run <"$fix" >/dev/null ||
			try_patch "$1" "$fix" >/dev/null || { echo "${fix#"$TOP"/}" && return 1; }
	done
}

# patch_drivers DIR SERIES: applies our patches there. If one does not fit, prints its name and fails.
patch_drivers() {
	local patch
	catch_up "$1" "$2" || return
	for patch in "${DRIVER_PATCHES[@]}"; do
		apply_patch "$1" "$patch" "$2" >/dev/null || { echo "${patch#"$TOP"/}" && return 1; }
	done
}

# copy_drivers SOURCE DIR: copies the files that the patches change, and the headers beside them.
copy_drivers() {
	(cd "$1" && cp --parents -t "$2" drivers/nvme/host/{rdma.c,nvme.h,fabrics.h} \
		drivers/nvme/target/{rdma.c,nvmet.h} drivers/infiniband/sw/rxe/{Makefile,rxe*.[ch]})
}

# has_recent_crate SOURCE: whether the `kernel` crate of that source has the newest items that we use.
has_recent_crate() {
	grep -qs 'pub struct KernelParam' "$1/rust/kernel/module_param.rs" &&
		grep -qs 'AtomicType for \*const T' "$1/rust/kernel/sync/atomic/predefine.rs"
}

# copy_runtime SOURCE DIR: copies the files that the private runtime is made from.
copy_runtime() {
	{ entries "$TOP/rust/runtime/files" && sed -n 's|^#include "\(.*\)"$|rust/\1|p' "$TOP/rust/runtime/helpers.c"; } |
		tar -c -C "$1" --files-from - | tar -x -C "$2" --no-same-owner
}

# Prints the path of the cached source that the private runtime is taken from, after fetching it if need be.
runtime_source() {
	local source
	source=$(KSRC='' NVME_RDMA_PI_KSRC='' LINUX=$RUNTIME_SERIES "$TOP/scripts/make/kernel" source)
	echo "$CACHE/${source##*/}"
}
