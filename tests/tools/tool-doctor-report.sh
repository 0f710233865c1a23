#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# nvme-rdma-pi doctor serves a fleet: JSON, identifiers, --ignore, and advice that is safe.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

doctor() { nvme-rdma-pi doctor "$@" || (($? == 1)); }
ids() { doctor --json "$@" | jq -c 'map_values(map(.id))'; }
put() { mkdir -p "${1%/*}" && echo "$2" >"$1"; }

# No lab can age an error by a day, so files stand in for sysfs.
modprobe nvme-core
mount -t tmpfs none /sys/class/nvme
release=99.0-$(uname -r | cut -d- -f2-)
trap 'umount /sys/class/nvme; rm -rf "/lib/modules/$release"' EXIT
fake() { for pair; do put "/sys/class/nvme/nvme7/${pair%%=*}" "${pair#*=}"; done; }

fake transport=rdma subsysnqn=x state=live address=y queue_count=2 sqsize=15 \
	nvme7n1/{nsid=1,size=8,metadata_bytes=16,queue/logical_block_size=512,integrity/format=EXT-DIF-TYPE1-CRC64}
refuses 'nvme7n1 .* can do no I/O.*id: +guard-unsupported.*1 problem found' nvme-rdma-pi doctor

# From here on the driver is ours.
fake pi/{state=active,reason=default,engine=offload,mode=auto,alloc_failures=1,starved=1,guard_errors=6,mr_reserve=2} \
	pi/{plain_mrs,integrity_mrs,waits,suspended,reftag_errors,apptag_errors,software_requests,changed_in_flight,stock_tags,mr_idle_ms}=0 \
	pi/{lost_nsids,blocked_nsids,last_error}= 'pi/formats=1-1 512+16 unsupported'
expect "the findings" "$(ids)" '{"problems":["pi-errors","pools-starved","size-zero"],"notes":[],"not_checked":[],"accepted":[]}'
expect "the keys" "$(doctor --json | jq -c '[.problems[] | map_values(length > 0)] | unique')" '[{"id":true,"summary":true,"cause":true,"fix":true}]'
refuses 'id: +size-zero.*accepted: .*1 problem found' nvme-rdma-pi doctor --ignore pools-starved,pi-errors
nvme-rdma-pi doctor --json --ignore pools-starved,pi-errors --ignore size-zero >/tmp/report
expect "the accepted problems" "$(jq -c '[.problems, .accepted | length]' /tmp/report)" '[0,3]'
refuses "similar value exists: 'pi-errors'" nvme-rdma-pi doctor --ignore pi-error

error='pi/last_error=disk=nvme7n1 nsid=1 block=8 blocks=16 check=guard found_by=target'
fake pi/starved=0 'pi/formats=1-1 512+16 host' "$error age_ms=86000000 age_s=86000"
refuses 'the target found a bad guard in one of the 16 blocks from 8 on of nvme7n1.*1 problem' nvme-rdma-pi doctor
fake "$error age_ms=87000000 age_s=87000"
expect "the findings once the trouble is over" "$(ids)" '{"problems":[],"notes":["pi-errors"],"not_checked":[],"accepted":[]}'
rm -r /sys/class/nvme/nvme7

# A newer kernel whose RDMA core is a vendor's, beside our own driver.
install -D -t "/lib/modules/$release/kernel" "$(modinfo -n dummy)"
install -D -t "/lib/modules/$release/updates/dkms" "$(modinfo -n ib_core)" "$(modinfo -n nvme-rdma)"
depmod "$release" 2>/dev/null
refuses "vendor's RDMA stack.*not supported.*updates/dkms/ib_core.ko.*id: +vendor-stack.*1 problem" nvme-rdma-pi doctor
expect "the advice to override it" "$(doctor | grep -cE 'depmod|override' || true)" 0

# The man page describes every identifier.
nvme-rdma-pi --completions bash | grep -oE 'driver-not-installed[a-z -]*' | tr ' ' '\n' >/tmp/ids
while read -r id; do
	grep -qF "\`\`$id\`\`" /src/Documentation/man/nvme-rdma-pi.rst || die "the man page lacks $id"
done </tmp/ids
