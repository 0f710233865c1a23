# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Chooses a series of Linux, and fetches its packages from Debian and its backports, or from
# the apt source in $NVME_RDMA_PI_ARCHIVE.

# Runs an apt program against the archive, with its state in a temporary folder.
archive() {
	local state=/tmp/archive-$$
	local options=(-o Dir::Etc::SourceList="$state/list" -o Dir::State::Lists="$state/lists"
		-o Dir::Cache="$state" -o APT::Sandbox::User="$(id -un 2>/dev/null || echo root)"
		-o Acquire::Retries=3)
	if [[ ! -d $state ]]; then
		mkdir -p "$state/lists/partial"
		archive_source / >"$state/list"
		step "Reading the archive's index" 5 apt-get "${options[@]}" update --error-on=any
	fi
	"$1" "${options[@]}" "${@:2}"
}

# Prints "VERSION RELEASE" for each kernel whose source and headers the archive has, newest first.
# The source of a point release may appear before its binaries do.
offered() {
	archive apt-cache show '^linux-(source|headers)-[0-9]' | awk '
		$1 == "Package:" { name = $2 }
		$1 != "Version:" { next }
		name ~ /^linux-source-[0-9.]+$/ { source[$2] }
		name ~ /^linux-headers-[0-9.]+(\+[0-9]+)?\+deb13-amd64$/ { release[$2] = substr(name, 15) }
		END { for (version in release) if (version in source) print version, release[version] }' | sort -rV
}

# newest_offered SERIES...: prints "SERIES VERSION RELEASE" for the first of them that is offered.
newest_offered() {
	local kernels series line
	kernels=$(offered)
	for series; do
		line=$(grep -m1 "^${series//./\\.}[.-]" <<<"$kernels") || continue
		echo "$series $line"
		return
	done
	kernels=$(cut -d- -f1 <<<"$kernels" | cut -d. -f1,2 | uniq | xargs)
	die "the archive offers no Linux $(or_list "$@"); it has ${kernels:-no kernel}." \
		"Unpack that series from kernel.org, and name the folder: make demo KSRC=DIR"
}

# Prints $LINUX, or else the newest supported series that the archive offers. The answer
# stands while its packages are in the cache, so that later runs need no network.
choose_series() {
	local choice found
	if [[ -n ${LINUX:-} ]]; then
		is_supported "$LINUX" || die "Linux '$LINUX' is not supported; choose $(or_list "${SUPPORTED[@]}")"
		echo "$LINUX"
		return
	fi
	choice=$CACHE/newest-of-$(IFS=- && echo "${SUPPORTED[*]}")
	if [[ ! -e $choice/.complete ]]; then
		found=$(newest_offered "${SUPPORTED[@]}")
		ln -sfn "packages-${found%% *}" "$choice"
	fi
	choice=$(readlink "$choice")
	echo "${choice#packages-}"
}

# download SERIES DIR. Backports keeps only its last few point releases, so the newest
# is fetched in one go and then kept: delete the folder to move on.
download() {
	local found version release packages
	found=$(newest_offered "$1")
	read -r _ version release <<<"$found"
	cd "$2" || exit
	packages=("linux-source-$1" "linux-headers-$release" "linux-headers-${release%-*}-common" "linux-kbuild-${release%-*}")
	# Debian has since split its image into the kernel itself and its modules.
	if archive apt-cache show "linux-modules-$release" 2>/dev/null | grep ^Package >/dev/null; then
		packages+=(linux-{binary-unsigned,modules,base}-"$release")
	else
		packages+=("linux-image-$release-unsigned")
	fi
	step "Downloading Linux $version" 8 archive apt-get download "${packages[@]/%/=$version}"
	echo "$version" >version
	echo "$release" >release
}
