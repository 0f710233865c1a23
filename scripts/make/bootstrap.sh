# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Makes Debian roots, with the host's mirror and apt settings.

SUITE=trixie
KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

# The host's Debian mirror. With none, mmdebstrap takes its own default.
host_mirror() {
	# shellcheck disable=SC2016 # apt expands this.
	apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | grep -m1 '^http' || true
}

# bootstrap TITLE DIR OPTION...
bootstrap() {
	local mirror setting options=()
	mirror=$(host_mirror)
	while read -r setting; do
		options+=("--aptopt=$setting")
	done < <(apt-config dump | grep -E '^Acquire::(Check-|https?::Proxy)')

	# A tarball is the one format that mmdebstrap writes without privileges too.
	step "Making $1 (about 3 minutes)" 3600 \
		mmdebstrap --verbose --variant=apt --format=tar --keyring="$KEYRING" "${options[@]}" "${@:3}" \
		"$SUITE" "$2/root.tar" ${mirror:+"$mirror"}
	tar -xf "$2/root.tar" -C "$2" --exclude='./dev/*' --no-same-owner
	rm "$2/root.tar"
}
