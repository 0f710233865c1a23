#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The heavy handover patterns pass, for BATCHES batches from number SEED on.
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

[[ -d /sys/kernel/debug/kunit ]] || skip 'this kernel has no KUnit'
batches=${BATCHES:-$(size 2 5)}
add_link
modprobe rxe_pi_test
# In short runs, because KUnit gives a case five minutes.
for ((passed = 0; passed < batches; passed += run)); do
	run=$((batches - passed < 10 ? batches - passed : 10))
	set_param rxe_pi_test batches $run
	set_param rxe_pi_test seed $((${SEED:-0} + passed))
	kunit_suite rxe_pi_patterns >/tmp/cases
done
echo "$(</tmp/cases), with $batches batches each"
