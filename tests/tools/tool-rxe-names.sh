#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# rxe_cfg takes every name of an interface or a device, and keeps to its own network namespace.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

devices() { rxe_cfg status "$@" | awk '/rxe[0-9]/ { print $1 }' | xargs; }
saved() { rxe_cfg persistent | xargs -d '\n' echo; }
trap 'ip netns delete box' EXIT
ip netns add box
modprobe -a dummy rdma_rxe
for name in lab0 lab1; do
	ip link add $name up type dummy
done
long=an-alternative-name-of-any-length
ip link property add dev lab1 altname $long
expect "the devices of a host with none" "$(devices rxe)" ''

# The list of a distribution's classic tool is used where it is.
install -D /dev/stdin /var/lib/rxe/rxe <<<lab0
rxe_cfg start >/dev/null
for name in $long lab1 lab1@NONE: lab1:0 "if$(</sys/class/net/lab1/ifindex)"; do
	rxe_cfg add "$name"
done
expect_file /var/lib/rxe/rxe "lab0"$'\n'$long
[[ ! -e /var/rxe ]]
expect "the devices that are picked" "$(devices rxe), $(devices $long), $(devices rxe0/1), $(devices '^rxe[1-9]$')" 'lab0 lab1, lab1, lab0, lab1'
refuses 'no Soft-RoCE device' rxe_cfg status rxe7
refuses 'neither a name nor a pattern' rxe_cfg status 'rxe['

# With both files, each entry counts, and is forgotten wherever it is.
install -D /dev/stdin /var/rxe/rxe <<<'lab1 no-pi'
expect "both lists" "$(saved)" "lab1 no-pi lab0 $long"
rxe_cfg remove rxe1/1
expect "what is left" "$(saved), $(devices)" 'lab0, lab0'

# A container has a lab0 of its own.
ip -n box link add lab0 up type dummy
inside() { ip netns exec box rxe_cfg "$@" 2>&1; }
expect "the container's devices" "$(inside status | grep -c 'rxe[0-9]' || true)" 0
inside add lab0 >/dev/null
expect "all devices" "$(cd /sys/class/infiniband && echo *)" 'rxe0 rxe1'
inside remove all | grep 'saved list stays' >/dev/null
inside stop | grep 'driver stays loaded.*rxe0' >/dev/null
expect "what the container left alone" "$(cd /sys/class/infiniband && echo *), $(saved)" 'rxe0, lab0'
