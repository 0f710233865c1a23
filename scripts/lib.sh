# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Shared by the scripts that run on the host or in the toolchain root.

set -euo pipefail
shopt -s inherit_errexit

TOP=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
# shellcheck disable=SC2034 # The sourcing scripts use it.
CACHE=$(realpath -m "${NVME_RDMA_PI_CACHE:-${XDG_CACHE_HOME:-${HOME:-}/.cache}/nvme-rdma-pi}")

say() { printf '==> %s\n' "$*" >&2; }

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

# Prints a short cache key for standard input.
digest() { sha256sum | cut -c1-12; }

# The same for the files that `find` picks with these arguments.
digest_files() { find "$@" -type f -print0 | sort -z | xargs -0 sha256sum | digest; }

# The same for what the modules are built from, below the current folder.
digest_module_source() {
	digest_files Kbuild include patches rust -not -path 'rust/cli/*' -not -path 'rust/testing/*' \
		-not -path '*/examples/*' -not -path 'rust/[al]*/tests/*' -not -path 'rust/target/*' -not -name 'Cargo.*'
}

# Prints the lines of FILE that are neither blank nor comments.
entries() { sed -E '/^\s*(#|$)/d' "$@"; }

mapfile -t SUPPORTED < <(entries "$TOP/scripts/config/series")

# The series that the private runtime is taken from; see rust/runtime/Makefile.
RUNTIME_SERIES=7.3
# A DKMS package has the patches of its own driver alone.
mapfile -t DRIVER_PATCHES < <(find "$TOP/patches" -name '*.patch' -not -path '*/patches/runtime/*' | LC_ALL=C sort)

is_supported() { printf '%s\n' "${SUPPORTED[@]}" | grep -xF -- "$1" >/dev/null; }

# What kbuild needs to build for arm64.
# shellcheck disable=SC2034 # The sourcing scripts use it.
ARM64=(ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)

# Prints its arguments with "or" between them.
or_list() { printf '%s or ' "$@" | sed 's/ or $/\n/'; }

# series_of SOURCE: prints the series, such as 7.3, of that tree of Linux.
series_of() { sed -nE '1,9s/^(VERSION|PATCHLEVEL) = //p' "$1/Makefile" | paste -sd.; }

# version_of SOURCE: the same with the point release, such as 7.3.8.
version_of() { sed -nE '1,9s/^(VERSION|PATCHLEVEL|SUBLEVEL) = //p' "$1/Makefile" | paste -sd.; }

# Prints the version of the rustc on PATH as Kconfig has it, such as 108501 for 1.85.1.
rustc_version() { rustc --version | awk -F '[ .-]' '{ print $2 * 100000 + $3 * 100 + $4 }'; }

# cached DIR COMMAND...: has COMMAND fill DIR, unless an earlier run finished it.
#
# The stamp is written last and what an interrupted run left is removed first,
# so a half-made DIR is never used. DIR is appended to COMMAND's arguments.
cached() {
	local dir=$1
	shift
	[[ ! -e $dir/.complete ]] || return 0
	mkdir -p "${dir%/*}"
	(
		flock -n 9 || { say "Waiting for another run to finish ${dir##*/}" && flock 9; }
		[[ ! -e $dir/.complete ]] || exit 0
		rm -rf "$dir"
		mkdir "$dir"
		"$@" "$dir" >&2
		touch "$dir/.complete"
	) 9>"$dir.lock"
}

# step TITLE LINES COMMAND...: runs a long COMMAND quietly and reports progress.
#
# LINES is about how many lines COMMAND prints. A failure shows the last ones.
step() {
	local title=$1 expected=$2 log status
	shift 2
	log=$(mktemp)
	say "$title"
	# Not `|| status=$?`, which would switch errexit off inside COMMAND.
	set +e
	(set -e && "$@") 2>&1 </dev/null | tee "$log" | progress "$expected"
	status=$?
	set -e
	if ((status)); then
		tail -n 80 "$log" >&2
		rm "$log"
		die "failed: $title"
	fi
	rm "$log"
}

progress() {
	local lines=0 start=$SECONDS shown=$SECONDS percent line
	while read -r line; do
		lines=$((lines + 1))
		((SECONDS - shown >= 15)) || continue
		shown=$SECONDS percent=$((100 * lines / $1))
		printf '    about %d%% after %d s: %.60s\n' \
			$((percent > 99 ? 99 : percent)) $((shown - start)) "$line" >&2
	done
}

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

# pass_on NAME...: adds to `passed` bubblewrap's options for those variables and the proxies.
pass_on() {
	local name
	for name in "$@" http_proxy https_proxy no_proxy; do
		[[ -z ${!name:-} ]] || passed+=(--setenv "$name" "${!name}")
	done
}

# archive_source ROOT: prints the apt sources of the kernels. By default they are trixie and
# trixie-backports, on that root's mirror.
archive_source() {
	echo "${NVME_RDMA_PI_ARCHIVE:-$(sed -n '1{p; s/ trixie / trixie-backports /p}' "$1/etc/apt/sources.list")}"
}

# Starts the calling script again inside the toolchain root, unless it is there.
enter_root() {
	[[ -n ${NVME_RDMA_PI_ROOT:-} ]] || exec "$TOP/scripts/in-root" "/src/$(realpath --relative-to="$TOP" "$0")" "$@"
}
