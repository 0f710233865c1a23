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
