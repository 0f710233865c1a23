#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The adapters that can speak iWARP work when every transfer of the target needs a plain MR.
# vm: --append ib_core.force_mr=1
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

for adapter in $(size cxgb4 'cxgb4 irdma qedr'); do
	clear_log
	add_adapter "$adapter"
	main_job
	remove_links
done
