#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The prebuilt packages and DKMS work on each older series too.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

for series in "${SUPPORTED[@]:1}"; do
	LINUX=$series bash tests/install/packages.sh
	LINUX=$series bash tests/install/dkms.sh
done
