#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
#
# The postrm of each DKMS package. DKMS has removed the modules from every kernel, but the initramfs
# trigger rebuilds only the newest kernel's image.
set -e

if [ "$1" = remove ] && command -v update-initramfs >/dev/null; then
	update-initramfs -u -k all
fi
if [ "$1" = purge ]; then
	rm -rf "/var/lib/$DPKG_MAINTSCRIPT_PACKAGE"
fi

#DEBHELPER#
