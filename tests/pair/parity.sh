#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Ours do no worse than the stock drivers in three fixed scenarios, or in a soak in 300 of the run's seed.
# vm: none
# soak

set -euo pipefail

if [[ -n ${SOAK:-} ]]; then
	scripts/parity --scenarios 300
else
	SEED=1 scripts/parity --only 5,12,15 --labs 1 --no-shrink | grep -v '^ \|^$'
fi
