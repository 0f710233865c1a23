#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# iSER carries PI to isert, from IP checksums in memory to CRCs on the wire.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

IQN=iqn.2026-12.org.example:lab
store=/sys/kernel/config/target/core/iblock_0/lab
tpg=/sys/kernel/config/target/iscsi/$IQN/tpgt_1
portal=$(link_address 0):3260

find_lun() { compgen -G '/sys/class/iscsi_session/session*/device/target*/*/block/*'; }

add_link
modprobe -a target_core_iblock ib_isert sd_mod
modprobe ib_iser pi_enable=1

mkdir -p $store $tpg/lun/lun_0
echo "udev_path=$(backing_disk 2)" >$store/control
echo 1 >$store/enable
echo 1 >$store/attrib/pi_prot_type
ln -s $store $tpg/lun/lun_0/
for setting in t10_pi=1 authentication=0 generate_node_acls=1 demo_mode_write_protect=0; do
	echo "${setting#*=}" >"$tpg/attrib/${setting%=*}"
done
mkdir "$tpg/np/$portal"
echo 1 >"$tpg/np/$portal/iser"
echo 1 >$tpg/enable

echo "InitiatorName=$IQN:host" >/etc/iscsi/initiatorname.iscsi
mkdir -p /run/lock
# It signals its whole process group when it ends.
setsid iscsid --foreground &>/dev/null &
iscsid=$!
wait_for grep -q ISCSIADM /proc/net/unix
node=(iscsiadm -m node -T "$IQN" -p "$portal" -I iser)
"${node[@]}" -o new >/dev/null
"${node[@]}" --login >/dev/null
lun=$(wait_for find_lun)
disk=/dev/${lun##*/}
wait_for test -b "$disk"

expect_file "$lun/integrity/format" T10-DIF-TYPE1-IP
verify "$disk" --bsrange=512-128k --size=2M
expect_good_tuples 2
cmp <(dd if="$disk" iflag=direct bs=1M count=2 status=none) \
	<(dd if="$(backing_disk 2)" iflag=direct bs=1M count=2 status=none)
expect "the number of signature errors" "$(rxe_counter sig_errors)" 0

damage_block 2 900
refuses 'error reading' dd if="$disk" of=/dev/null iflag=direct bs=512 skip=900 count=1
! can_clear_checks || (($(rxe_counter sig_errors) > 0))

# With no tuples in its memory, the initiator inserts and strips.
echo 0 | tee "$lun"/integrity/{write_generate,read_verify} >/dev/null
verify "$disk" --size=1M
expect_good_tuples 2

"${node[@]}" --logout >/dev/null
kill $iscsid
rm $tpg/lun/lun_0/lab
rmdir "$tpg/np/$portal" $tpg/lun/lun_0 $tpg "${tpg%/*}" $store "${store%/*}"
