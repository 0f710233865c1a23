#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
#
# The postinst and postrm of a package of modules. dh_installmodules would run
# depmod only if /boot has a System.map, and the initramfs trigger rebuilds only
# the newest kernel's image.
set -e

if { [ "$1" = configure ] || [ "$1" = remove ]; } && [ -e /usr/lib/modules/@RELEASE@/modules.order ]; then
	depmod @RELEASE@
	if [ -e /boot/initrd.img-@RELEASE@ ] && command -v update-initramfs >/dev/null; then
		update-initramfs -u -k @RELEASE@
	fi
fi

if [ "$1" = configure ] && grep -qsv '\[none\]' /sys/kernel/security/lockdown; then
	echo "$DPKG_MAINTSCRIPT_PACKAGE: these modules are unsigned, and a kernel under Secure Boot will" \
		"refuse them; use nvme-rdma-pi-dkms instead" >&2
fi

#DEBHELPER#
