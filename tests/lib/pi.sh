# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Checks of protected I/O that more than one test runs.

# The sizes from one block to the largest transfer, as an option for `verify`.
all_sizes() {
	local queue=/sys/block/${1##*/}/queue
	echo "--bssplit=$(<"$queue/logical_block_size")/25:4k/25:28k/25:$(<"$queue/max_hw_sectors_kb")k/25"
}

# expect_as_backing DISK NSID: the first blocks and tuples are the same through
# the fabric as on the target's disk.
expect_as_backing() {
	# nvme-cli leaves the tail of a longer file as it is.
	rm -f /tmp/{fabric,backing}.data
	blocks read "$1" 0 31 /tmp/fabric >/dev/null
	blocks read "$(backing_disk "$2")" 0 31 /tmp/backing >/dev/null
	cmp /tmp/{fabric,backing}.data
	cmp /tmp/{fabric,backing}.pi
}

# The application tag of the tuples that the host's driver makes for a disk without a profile.
MARK=7069

# app_tags NSID: those of the first blocks on the target's disk, each once.
app_tags() {
	blocks read "$(backing_disk "$1")" 0 31 /tmp/backing >/dev/null
	od -An -v -w8 -tx2 --endian=big /tmp/backing.pi | awk '{ print $2 }' | sort -u | xargs
}

# expect_good_tuples NSID: the block layer checks the first MiB of the target's
# disk, and no tuple there is the escape value that would excuse it.
expect_good_tuples() {
	dd if="$(backing_disk "$1")" of=/dev/null iflag=direct bs=1M count=1 status=none
	[[ $(app_tags "$1") =~ ^(0000|$MARK|0000\ $MARK)$ ]] || die "the app tags are $(app_tags "$1")"
}

# Gives the disks of later controllers integrity profiles, as tests that send tuples of their own need.
use_profiles() {
	needs_profiles
	modprobe nvme_rdma_pi
	set_param nvme_rdma_pi pi_engine any
}

# set_checks CONTROLLER 0|1: whether the block layer makes and checks tuples.
# With 0 the driver makes its own.
set_checks() { write_all "$2" /sys/class/nvme/"$1"/nvme*n*/integrity/{write_generate,read_verify}; }

# verify_pi_namespaces CONTROLLER [OPTION...]
verify_pi_namespaces() {
	local case nsid disk
	for case in 2:TYPE1 3:TYPE3 4:TYPE1; do
		nsid=${case%:*}
		disk=$(disk "$1" "$nsid")
		expect_file "/sys/block/${disk##*/}/integrity/format" "T10-DIF-${case#*:}-CRC"
		verify "$disk" "$(all_sizes "$disk")" --size=2M "${@:2}"
		expect_as_backing "$disk" "$nsid"
	done
}

# expect_caught COUNT STATUS COMMAND...: COMMAND fails with that NVMe status,
# and so many of the two ends' integrity MRs saw the damage.
expect_caught() {
	local before
	before=$(rxe_counter sig_errors)
	refuses "$2" "${@:3}"
	expect "the number of new signature errors" $(($(rxe_counter sig_errors) - before)) "$1"
}

software_requests() { awk '{ n += $1 } END { print n + 0 }' /dev/null /sys/class/nvme/*/pi/software_requests /sys/kernel/debug/nvmet_rdma_p[i]/software_requests; }

# is_offloaded DISK: a read on each CPU goes through integrity MRs at both ends. It has
# the pools make them if not.
is_offloaded() {
	local before cpu
	before=$(software_requests)
	for ((cpu = 0; cpu < $(nproc); cpu++)); do
		taskset -c $cpu dd if="$1" of=/dev/null iflag=direct bs=4k count=1 status=none || die "cannot read $1"
	done
	(($(software_requests) == before))
}

expect_damage_caught() {
	local disk backing ends=2
	disk=$(disk "$1" 2)
	backing=$(backing_disk 2)
	# Without a profile, a passthrough command has its tuples among its data, and goes by software.
	! holds "/sys/block/${disk##*/}/integrity/format" none || ends=1
	dd if=/dev/urandom of="$disk" oflag=direct bs=4k count=1 status=none
	wait_for is_offloaded "$disk"
	blocks read "$disk" 0 8 /tmp/good >/dev/null

	# damage data|pi OFFSET
	damage() {
		cp /tmp/{good,bad}.data
		cp /tmp/{good,bad}.pi
		flip "/tmp/bad.$1" "$2"
	}
	next_io_succeeds() {
		blocks read "$disk" 0 8 /tmp/now 5 >/dev/null
		cmp /tmp/{good,now}.data
		cmp /tmp/{good,now}.pi
	}

	# From the host. Nothing reaches the medium.
	damage data 2600
	expect_caught $ends 'Guard Check' blocks write "$disk" 0 8 /tmp/bad 5
	damage pi 31
	expect_caught $ends 'Reference Tag Check' blocks write "$disk" 0 8 /tmp/bad 5
	# Only the target checks the app tag, under the mask in dword 15.
	damage pi 43
	expect_caught 1 'Application Tag Check' blocks write "$disk" 0 8 /tmp/bad 7 --cdw15=0xffff"$(od -An -j2 -N2 -tx2 --endian=big /tmp/good.pi | xargs)"
	next_io_succeeds

	# On the medium. A drive that checks every bio refuses the read before an MR sees it.
	can_clear_checks || ends=0
	damage pi 56
	blocks write "$backing" 0 8 /tmp/bad >/dev/null
	expect_caught $ends 'Guard Check' blocks read "$disk" 0 8 /tmp/now 5
	refuses 'error reading' dd if="$disk" of=/dev/null iflag=direct bs=4k count=1
	blocks write "$disk" 0 8 /tmp/good 5 >/dev/null
	next_io_succeeds
}

# offer_two_links: the target is on link 0, and the host can reach it from link 1 too, which
# has integrity handover unless $HANDOVER is N.
offer_two_links() {
	add_cable
	modprobe rxe_pi
	set_param rxe_pi handover "${HANDOVER:-Y}"
	add_link 1
	set_param rxe_pi handover Y
}

# With these three set, mkfs.xfs agrees to make a small file system.
make_xfs() { TEST_DIR=1 TEST_DEV=1 QA_CHECK_FS=1 mkfs.xfs -qf "$1" >/dev/null; }

# set_target_pi 0|1 [LINK]: takes the subsystem off that port, and offers it again with or without PI.
set_target_pi() {
	withdraw lab "${2:-0}"
	echo "$1" >"$NVMET/ports/$((${2:-0} + 1))/param_pi_enable"
	publish lab "${2:-0}"
}

# expect_profile DISK FORMAT
expect_profile() { expect_file "/sys/block/${1##*/}/integrity/format" "$2"; }

has_profile() { holds "/sys/block/${1##*/}/integrity/format" "$2"; }

# expect_protected CONTROLLER NSID: its host, ours or the stock one, makes and checks the tuples.
expect_protected() {
	expect "the protection" "$(nvme-rdma-pi status --json | jq -r --arg name "$1" --argjson nsid "$2" \
		'.controllers[] | select(.name == $name).namespaces[] | select(.nsid == $nsid).protection')" host
}

# protection CONTROLLER: where the protection of its first namespace ends, as users are told.
protection() { nvme-rdma-pi status --json | jq -r --arg name "$1" '.controllers[] | select(.name == $name).namespaces[0].protection'; }

# path_of CONTROLLER: the folder of its only namespace.
path_of() { echo /sys/class/nvme/"$1"/nvme*n*; }

path_requests() { count_requests /sys/class/nvme/"$1"/nvme*n*; }

has_carried() { (($(path_requests "$1") > $2)); }

# expect_in_use CONTROLLER...: each of these paths carries some of the load that is running.
expect_in_use() {
	local ctrl
	for ctrl; do
		wait_for has_carried "$ctrl" $(($(path_requests "$ctrl") + 4))
	done
}

# The block layer checks every tuple in the first so many MiB of the target's disk NSID.
check_medium() { dd if="$(backing_disk "$1")" of=/dev/null iflag=direct bs=1M count="$2" status=none; }

# write_and_compare DISK: writes the MiB in /tmp/data at once, and reads it back.
write_and_compare() {
	dd if=/tmp/data of="$1" bs=1M oflag=direct status=none
	dd if="$1" bs=1M count=1 iflag=direct status=none | cmp - /tmp/data
}

# scribble direct|mapped FILE [COUNT]: writes its first 64 KiB COUNT (20) times, from memory that
# another process keeps changing.
scribble() {
	python3 -S - "$1" "$2" "${3:-20}" <<-'END'
		import itertools, mmap, os, sys
		is_direct, size = sys.argv[1] == "direct", 1 << 16
		file = os.open(sys.argv[2], os.O_RDWR | is_direct * os.O_DIRECT)
		memory = mmap.mmap(-1 if is_direct else file, size)
		if not (child := os.fork()):
		    for count in itertools.count():
		        memory[count % 16 << 12] = count % 251
		try:
		    for _ in range(int(sys.argv[3])):
		        if is_direct:
		            os.pwrite(file, memory, 0)
		        os.fsync(file)
		finally:
		    os.kill(child, 9)
		    os.wait()
	END
}

# read_overlapping DISK: reads its first four pages into one.
read_overlapping() {
	python3 -Sc 'import mmap, os, sys; os.preadv(os.open(sys.argv[1], os.O_DIRECT), [mmap.mmap(-1, 4096)] * 4, 0)' "$1"
}

# map_disk NAME TABLE: makes /dev/mapper/NAME, without udev.
map_disk() { dmsetup create "$1" --noudevsync --table "$2" && dmsetup mknodes; }

unmap_disk() { dmsetup remove --retry --noudevsync "$@" && dmsetup mknodes; }

# two_paths: NSID 2 by two controllers, left in BAD and GOOD. Only BAD's packets cross the cable,
# where `damage_packets 0` spoils its reads and `damage_packets 1` its writes.
two_paths() {
	add_cable
	add_link 1
	TARGET_PI=1 serve 2
	head -c 65536 /dev/zero | tr '\0' A >/tmp/letters
	connect_paths
}

# shellcheck disable=SC2034 # The callers use them.
connect_paths() {
	BAD=$(connect --host-traddr "$(link_address 1)" --nr-io-queues 1 --queue-size 16)
	disk "$BAD" 2 >/dev/null
	GOOD=$(connect --host-traddr "$(link_address 0)" --nr-io-queues 1 --queue-size 16 --duplicate-connect)
	disk "$GOOD" 2 >/dev/null
}

write_letters() { dd if=/tmp/letters of="$1" bs=8k oflag=direct status=none; }

read_letters() { dd if="$1" bs=8k count=8 iflag=direct status=none | cmp - /tmp/letters; }

# expect_healed DISK: a read on BAD is damaged, and succeeds when it is tried again. The delay gives
# the time to mend the cable in between.
expect_healed() {
	local before
	before=$(pi "$BAD" guard_errors)
	tc qdisc add dev lab1 root netem delay 700ms
	damage_packets 0
	dd if="$1" of=/tmp/read bs=8k count=1 iflag=direct status=none &
	wait_for pi_above "$BAD" guard_errors "$before"
	mend_packets 0
	wait $!
	tc qdisc del dev lab1 root
	cmp -n 8192 /tmp/{read,letters}
}
