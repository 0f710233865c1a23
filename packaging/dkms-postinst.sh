#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
#
# The postinst of each DKMS package. DKMS itself builds only for the running kernel and the newest, and
# only when a kernel or this package is configured. This builds for every other kernel too, and again
# when a kernel's source arrives, which may be after that kernel.
set -e

#DEBHELPER#

if [ "$1" = configure ] || [ "$1" = triggered ]; then
	name=${DPKG_MAINTSCRIPT_PACKAGE%-dkms}
	for headers in /lib/modules/*/build/.config; do
		release=${headers#/lib/modules/}
		release=${release%%/*}
		[ -e "$headers" ] || continue
		! dkms status -m "$name" -v @VERSION@ -k "$release" | grep -q installed || continue
		# dkms.conf says why it skips a kernel, and that kernel keeps its stock driver.
		if dkms install -m "$name" -v @VERSION@ -k "$release" && [ -e "/boot/initrd.img-$release" ] &&
			command -v update-initramfs >/dev/null; then
			update-initramfs -u -k "$release"
		fi
	done
fi
