#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# nvme-rdma-pi doctor explains each way in which modprobe ignores or overrides a line.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

CONF=/etc/modprobe.d/test.conf
trap 'rm -rf /etc/modprobe.d/{test*,.test.conf} /run/modprobe.d /etc/modules-load.d/test.conf' EXIT
# Each finding on one line, as "ID: SUMMARY; CAUSE; FIX".
findings() {
	{ nvme-rdma-pi doctor --json || (($? == 1)); } | jq -r '(.problems + .notes)[] | "\(.id): \(.summary); \(.cause); \(.fix)"'
}
# expect_findings PATTERN...: there is one finding for each, and no other.
expect_findings() {
	local found pattern
	found=$(findings)
	for pattern; do
		grep -qE -- "^$pattern" <<<"$found" || die "no finding matches '$pattern': $found"
	done
	expect "the number of findings in '$found'" "$(grep -c . <<<"$found" || true)" $#
}
configure() { printf '%s\n' "$@" >$CONF; }
ours='options nvme_rdma_pi'

# Untidy, but modprobe takes all of it, and nothing is lost.
configure $'\xef\xbb\xbf# pi_enable=0' "  # $ours pi_enable=0" $'\toptions  nvme-rdma-pi\tmr-reserve=0x4 \\' ' pi_engine=Any' \
	$'options nvme-rdma pi_enable register_always=N\r' "$ours mr_reserve=4" 'softdep nvme-rdma pre: nvme-core'
echo "$ours pi_enable=0" >$CONF.dpkg-old
expect_findings

configure $'\xef\xbb\xbf'"$ours mr_reserve=3" "Options nvme-rdma pi_enable=0" "# off \\" "$ours pi_enable=0" \
	$'# old Mac\r'"$ours pi_enable=0" $'options\xc2\xa0nvme-rdma pi_enable=0' 'pi_engine=any'
printf '%s\n' "$ours pi_enable=0" | iconv -t UTF-16 >/etc/modprobe.d/test16.conf
expect_findings 'line-ignored: .* 1 of .*test.conf.*byte-order mark' "line-ignored: .* 2 of .*'Options'" 'line-ignored: .* 4 of .*backslash' \
	'line-ignored: .* 5 of .*carriage return' 'line-ignored: .* 6 of .*u\{a0\}' 'line-ignored: .* 7 of ' 'line-ignored: .*test16.*UTF-16'
rm /etc/modprobe.d/test16.conf

configure '# nothing'
for file in /etc/modprobe.d/{test.cfg,.test.conf,test.d/a.conf} /run/modprobe.d/test.conf /etc/modules-load.d/test.conf; do
	install -D /dev/stdin "$file" <<<"$ours pi_enable=0"
done
expect_findings 'file-ignored: .*test.cfg' 'file-ignored: .*/\.test.conf' 'file-ignored: .*subfolders' 'file-ignored: .*/run/.*hides it' 'file-ignored: .*only the names'
rm -r /etc/modprobe.d/{test*,.test.conf} /run/modprobe.d /etc/modules-load.d/test.conf

configure 'options nvme_rdma_ip pi_rules=*=require' 'options nvme-rdma.ko pi_enable=0' 'options nvme_core pi_enable=0' \
	'options nvme-rdma pi_disable=1 mr_pools=eager' 'options nvmet-rdma pi_enable=1 use_srq=1' 'alias nvmet_rdma_pi off' \
	'blacklist nvme-rdma' 'install nvme_rdma_pi /sbin/modprobe -i nvme_rdma_pi pi_enable=0'
expect_findings 'wrong-module: .*nvme_rdma_ip.*no such module' 'wrong-module: .*nvme_rdma.ko' 'wrong-module: .*nvme_core.*no such parameter' \
	'option-ignored: .*pi_disable.*pi_enable=0' 'option-ignored: .*belongs to nvme_rdma_pi' 'option-ignored: .*nvmet_rdma.*param_pi_enable' \
	'module-blocked: .*alias' 'module-blocked: .*blacklist' 'install-command: '

configure "$ours pi_rules=*:ledger=off mr_reserve=010 # mr_pools=eager is slow" "$ours pi_rules=*:scratch=off pi_engine=any pi_enable=1" 'options nvme-rdma pi_enable=default'
expect_findings 'option-overridden: pi_rules=\*:ledger=off' 'option-misread: .*mr_reserve=8.*octal' 'option-misread: the comment' \
	"option-misread: .*default.*pi_enable=N" 'option-overridden: .*disagree' 'option-no-effect: pi_engine' 'option-no-effect: mr_reserve'

configure "$ours pi_rules='*=off' mr_idle_ms=5s mr_reserve=0 pi_engine=cpu" "$ours pi_rules=\"*:a=off\",\"*:b=off\"" "$ours mr_pools=\"eager"
expect_findings 'option-invalid: .*straight double' 'option-invalid: .*no unit' 'option-invalid: .*1 or more' 'option-invalid: .*offload, any or software' \
	'option-invalid: .*:b=off' 'option-misread: a quote is not closed'
