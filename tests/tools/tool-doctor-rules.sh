#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# nvme-rdma-pi doctor finds the rules that can never apply, and explains a refused connect.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

trap 'rm -f /etc/modprobe.d/test.conf' EXIT
# rules LIST [OPTION]: loads the modules afresh with these rules.
rules() {
	unload nvme_rdma nvme_rdma_pi
	echo "options nvme_rdma_pi pi_rules=$1 ${2:-}" >/etc/modprobe.d/test.conf
	modprobe nvme-rdma
}
# findings KIND: each as "ID: SUMMARY; CAUSE; FIX".
findings() {
	{ nvme-rdma-pi doctor --json --ignore target-summary || (($? == 1)); } | jq -r ".$1"'[] | "\(.id): \(.summary); \(.cause); \(.fix)"'
}
# expect_findings KIND PATTERN...: in this order, and no others.
expect_findings() {
	local found pattern
	found=$(findings "$1")
	pattern=$(printf '%s[^\n]*\n' "${@:2}")
	[[ $found =~ ^$pattern$ ]] || die "the $1 are: $found"
}

modprobe rdma_rxe
set_param rxe_pi handover N
serve 1
rules "lab=require,*:LAB=auto,*:(a|b)=off,*:db[0-9=off,$NQN_PREFIX:host=off,nqn.2014-08.org.nvmexpress.discovery=require,*:la=off,*:unused=off"
ctrl=$(connect --queue-size 16)
never='rule-never-matches: the rule'
expect_findings problems "$never 'lab=require'.*'\*lab'" "$never '\*:LAB=auto'.*in case" "$never .*a\|b.*regular expression" \
	"$never '\*:db.*regular expression" "$never .*this host's NQN" "$never .*discovery controller"
expect_findings notes "rule-near-miss: the rule '\*:la=off'"
disconnect "$ctrl"

rules '*:db1=off,*:db*=auto,*:db[2-4]=off,nqn.*=auto,*:ledger=off'
expect_findings problems "rule-shadowed: the rule '\*:db\[2-4]=off'.*'\*:db\*=auto' comes first" "rule-shadowed: the rule '\*:ledger=off'"

rules '*:lab=require' pi_enable=0
refuses 'not supported' connect
expect_findings problems 'rule-always-refuses: .*remove pi_enable=0' "connect-refused: a connect to $NQN_PREFIX:lab .*'\*:lab=require'.*pi_enable is N"

rules '*:lab=require' pi_engine=offload
refuses 'not supported' connect
expect_findings problems 'connect-refused: .*no integrity handover.*set pi_engine=auto'
# The fix works, and then the refusal is no problem any more.
set_param nvme_rdma_pi pi_engine auto
sed -i s/pi_engine=offload// /etc/modprobe.d/test.conf
expect_findings problems ''
ctrl=$(connect --queue-size 16)

set_param nvme_rdma_pi pi_rules '*=strict'
expect_findings problems 'option-not-in-force: ' "rule-not-applied: $ctrl has the mode require.*strict"
