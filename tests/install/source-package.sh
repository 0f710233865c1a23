#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The source package alone builds, on a system with only what it asks for, and its
# packages run the main job.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

# The private runtime comes from the newest series, whose source only backports has.
unset LINUX
new_system
inside "apt-get install dpkg-dev
	mkdir /build
	cd /build
	dpkg-source -x /debs/*.dsc source
	apt-get build-dep ./source
	(cd source && dpkg-buildpackage --no-sign --build=binary)
	apt-get install ./*-modules-${RELEASE}_*.deb ./*-tools_*.deb
	rm -r /build"
expect_main_job
