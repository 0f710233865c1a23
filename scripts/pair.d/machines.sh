# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Two guests, called host and target, with two cables between them. This runs outside both, so either
# can lose its power. Each cable is a UNIX socket, and each of the target's drives is a file that
# outlasts a boot.

PAIR=$(mktemp -d)
# What `on` returns if the guest has died or reported a fault, and if it has not answered in time.
CRASHED=125 HUNG=124
DRIVE_BYTES=$((96 << 20))

# drive_file NSID: the target's NSIDs 1 to 3 and 7 can have a 16-bit guard, and 4 to 6 a 64-bit one.
drive_file() { echo "$PAIR/drive$1"; }

is_running() { [[ -s $PAIR/$1/pid ]] && kill -0 "$(<"$PAIR/$1/pid")" 2>/dev/null; }

# has_fault [END]: that guest's kernel, or either's, has logged one.
has_fault() { grep -qsaEf scripts/config/kernel-faults "$PAIR/${1:-host}/log" "$PAIR/${1:-target}/log"; }

show_fault() { grep -hsaE -m 1 -A 30 -f scripts/config/kernel-faults "$PAIR"/{host,target}/log || true; }

expect_no_fault() { ! has_fault || die "a kernel reported a fault:"$'\n'"$(show_fault)"; }

# qemu_options END: prints what that guest has beyond those of scripts/vm, one word on each line.
qemu_options() {
	local n side=server=off,reconnect-ms=200 number=1 format
	[[ $1 == target ]] || side=server=on number=2
	printf '%s\n' -pidfile "$PAIR/$1/pid" -serial "pipe:$PAIR/$1/commands" -monitor "pipe:$PAIR/$1/monitor"
	for n in 0 1; do
		printf '%s\n' -netdev "stream,id=cable$n,addr.type=unix,addr.path=$PAIR/cable$n,$side" \
			-device "virtio-net-pci,netdev=cable$n,mac=02:00:c0:00:0$n:0$number,host_mtu=4200,romfile=,rx_queue_size=1024"
	done
	[[ $1 == target ]] || return 0
	printf '%s\n' -device nvme,serial=nvme-rdma-pi
	for n in {1..7}; do
		truncate -s $DRIVE_BYTES "$(drive_file "$n")"
		# QEMU forgets a format with its power, so the guest starts with the last one that was made.
		format=$(cat "$PAIR/format$n" 2>/dev/null || true)
		((n < 4 || n > 6)) || format=${format:-,ms=16,logical_block_size=4096,physical_block_size=4096},pif=2
		printf '%s\n' -drive "id=ns$n,file=$(drive_file "$n"),format=raw,if=none,cache=unsafe,discard=unmap" \
			-device "nvme-ns,drive=ns$n,nsid=$n$format"
	done
}

# power_on END [OPTION...]: starts that guest, with options for scripts/vm such as --linux and --mem.
# It keeps them for its later boots.
power_on() {
	local dir=$PAIR/$1 options
	mkdir -p "$dir"
	(($# == 1)) || echo "${*:2}" >"$dir/options"
	read -ra options <<<"$(cat "$dir/options" 2>/dev/null || true)"
	rm -f "$dir"/{{commands,monitor}.{in,out},replies,log,pid,ready,is-busy}
	mkfifo "$dir"/{{commands,monitor}.{in,out},replies}
	qemu_options "$1" >"$dir/qemu"
	echo "exec bash /src/scripts/guest/agent $1 ${MODULES:+$(realpath "$MODULES")}" >"$dir/job"
	scripts/vm --kernel debian --threads single --mem 1G --timeout 0 "${options[@]}" --end "$dir" "$dir/job" \
		</dev/null 1<>"$dir/replies" 2>"$dir/errors" &
	echo $! >"$dir/launcher"
}

# boot END...: starts each guest that is not running, and waits until it takes commands.
boot() {
	local end
	for end; do
		kill -0 "$(cat "$PAIR/$end/launcher" 2>/dev/null)" 2>/dev/null || power_on "$end"
	done
	for end; do
		[[ ! -e $PAIR/$end/ready ]] || continue
		# The first boot of a kernel builds its modules.
		PATIENCE=1800 await_reply "$end" >&2 || die "the $end did not boot:"$'\n'"$(tail -n 40 "$PAIR/$end/errors")"
		touch "$PAIR/$end/ready"
	done
}

# power_off END...: without a word to the guest.
power_off() {
	local end
	for end; do
		! is_running "$end" || kill -KILL "$(<"$PAIR/$end/pid")"
		[[ ! -e $PAIR/$end/launcher ]] || timeout 20 tail --pid="$(<"$PAIR/$end/launcher")" -s 0.05 -f /dev/null || true
		rm -f "$PAIR/$end/"{launcher,pid}
	done
}

# await_reply END: prints what the guest's agent sends, and returns the status that ends it. A
# fault in either guest ends the wait, unless $WATCHED names the only one that matters.
#
# A reply is the command's output, RS, its status, US and EOT. If its time runs out just as the delimiter
# arrives, bash's `read` drops the delimiter and reports a timeout. So US ends the reply, and EOT only wakes `read`.
await_reply() {
	local reply='' part status=$HUNG deadline=$((SECONDS + ${PATIENCE:-90}))
	while ((SECONDS < deadline)); do
		IFS= read -rt 0.5 -d $'\004' part || true
		reply+=$part
		if [[ $reply =~ $'\036'([0-9]+)$'\037'$ ]]; then
			status=${BASH_REMATCH[1]}
			rm -f "$PAIR/$1/is-busy"
			break
		fi
		if has_fault ${WATCHED:+"$WATCHED"} || ! kill -0 "$(<"$PAIR/$1/launcher")" 2>/dev/null; then
			status=$CRASHED
			break
		fi
	done <>"$PAIR/$1/replies"
	printf %s "${reply%$'\036'*}"
	return "$status"
}

# on END COMMAND...: runs COMMAND in that guest, for up to $PATIENCE (90) seconds. It can be any program,
# or a function of scripts/guest/END.sh and of the files which that sources.
on() {
	printf '%s\n' "$(printf '%q ' "${@:2}")" 1<>"$PAIR/$1/commands.in"
	# A guest that has not answered is still busy, and can take no other command.
	touch "$PAIR/$1/is-busy"
	await_reply "$1"
}

# tell_qemu END COMMAND...: gives each COMMAND to that guest's monitor.
tell_qemu() {
	printf '%s\n' "${@:2}" 1<>"$PAIR/$1/monitor.in"
	# QEMU would stop once nobody had read a pipe's worth of its echoes.
	while read -rt 0.05 _; do :; done <>"$PAIR/$1/monitor.out"
}

# plug_cable N on|off: at both ends.
plug_cable() {
	tell_qemu host "set_link cable$1 $2"
	tell_qemu target "set_link cable$1 $2"
}

# Prints the stack of each task that is blocked in either guest. It works while the agent is busy.
show_blocked_tasks() {
	local end
	for end in host target; do
		# The first key lets the console show messages of every level.
		tell_qemu $end 'sendkey alt-sysrq-8' 'sendkey alt-sysrq-w'
	done
	sleep 2
	for end in host target; do
		echo "==> the blocked tasks of the $end <=="
		sed -n '/sysrq: Show Blocked State/,$p' "$PAIR/$end/log" | { grep -aE 'task:|\]  [a-z_].*\+0x' || true; }
	done
}
