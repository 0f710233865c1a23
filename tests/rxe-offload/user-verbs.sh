#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# rdma-core's and perftest's programs work over the patched rxe.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

address=$(link_address 0)
listening() { [[ -n $(rdma res show cm_id state LISTEN) ]]; }

# pair SERVER_WORDS CLIENT_WORDS COMMAND...: prints the client's output.
pair() {
	# shellcheck disable=SC2086 # They are lists of words.
	timeout 60 "${@:3}" $1 >/dev/null 2>&1 &
	wait_for listening
	# shellcheck disable=SC2086
	timeout 60 "${@:3}" $2 2>&1
	wait $!
}

add_link
modprobe rdma_ucm
ibv_devinfo -d rxe0 | grep -c PORT_ACTIVE >/dev/null

output=$(pair -s -c rping -a "$address" -C 10 -Vv)
expect "the number of pings" "$(grep -c 'ping data' <<<"$output")" 10

# The row of results starts with the size and the number of iterations.
for program in ib_write_bw ib_send_lat; do
	output=$(pair '' "$address" $program -R -F -d rxe0 -s 16384 -n 50)
	grep -qE '^ *16384 +50 ' <<<"$output" || die "$program: $output"
done
