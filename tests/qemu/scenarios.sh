#!/bin/sh
# What the guest does. init.sh calls each scenario_NAME, in this order, in a mount namespace and a
# folder of its own. The files left there go back to test_guest.py, which does all the judging.

# record OPTION... -- COMMAND: leaves the events in events.jsonl, and ptflow's notes in notes.
record() {
	$launcher ptflow record "$@" >stdout 2>notes || { cat notes && false; }
	$launcher ptflow show --format=jsonl >events.jsonl 2>show-notes
}

# start NAME [LAUNCHER...]: starts a resident, and waits until it serves.
start() {
	name=$1
	shift
	mkfifo "$name.in" "$name.out"
	"$@" resident 0<>"$name.in" 1<>"$name.out" &
	echo $! >"$name.pid"
	residents="$residents $!"
	ask "$name" /before
}

# ask NAME PATH: has a resident open PATH, and waits until it has.
ask() {
	echo "$2" >"$1.in"
	read -r _ <"$1.out"
}

# move NAME CGROUP
move() {
	cat "$1.pid" >"$2/cgroup.procs"
}

scenario_bpf() {
	record -- demo
}

scenario_sockets() {
	busybox ip link set lo up
	record --engine=syscalls -yy -e fsync -- socket_kinds 127.0.0.1 ::1
	ptflow show --format=flat >flat
}

# Root with CAP_PERFMON but not CAP_BPF. At Debian's level 3, perf events need CAP_SYS_ADMIN.
give_up_bpf() {
	echo 2 >/proc/sys/kernel/perf_event_paranoid
	mount -t tracefs none /sys/kernel/tracing
	launcher="/usr/bin/setpriv --bounding-set=-bpf,-sys_admin"
}

scenario_without_bpf() {
	give_up_bpf
	record -- demo
}

scenario_user() {
	cat /proc/sys/kernel/perf_event_paranoid >paranoid
	launcher="/usr/bin/setpriv --reuid=65534 --regid=65534 --clear-groups"
	record -- demo
}

scenario_mounts() {
	cat /proc/self/mountinfo >before
	record --engine=syscalls -- cp /proc/self/mountinfo during
	cat /proc/self/mountinfo >after
}

scenario_filter() {
	record -e openat -- sh -c 'sh -c "demo; true"; true'
}

scenario_all_cpus() {
	start first taskset 1
	start second taskset 2
	record -a -- sh -e /scenarios.sh ask_both
}

scenario_all_cpus_without_bpf() {
	give_up_bpf
	scenario_all_cpus
}

scenario_one_cpu() {
	start first taskset 1
	start second taskset 2
	record -C 1 -- sh -e /scenarios.sh ask_both
}

# Before any controller has been set, so that no cgroup but the root has perf_event's.
scenario_all_cgroups_v2() {
	mount -t cgroup2 none /sys/fs/cgroup
	name_cgroups /sys/fs/cgroup
}

scenario_cgroup_v2() {
	mount_unified_cgroups
	trace_cgroup /sys/fs/cgroup
}

scenario_cgroup_without_bpf() {
	give_up_bpf
	scenario_cgroup_v2
}

# These come last, since a v1 hierarchy takes the perf_event controller away from v2.
scenario_memory_limit() {
	mount -t cgroup2 none /sys/fs/cgroup
	echo +memory >/sys/fs/cgroup/cgroup.subtree_control
	mkdir -p /sys/fs/cgroup/small/inner
	echo 48M >/sys/fs/cgroup/small/memory.max
	echo $$ >/sys/fs/cgroup/small/inner/cgroup.procs
	record -m 32M -- demo
}

scenario_cgroup_v1() {
	mount_hybrid_cgroups
	trace_cgroup /sys/fs/cgroup/perf_event
}

scenario_all_cgroups_v1() {
	mount_hybrid_cgroups
	name_cgroups /sys/fs/cgroup/perf_event
}

# Linux gives v2 cgroups the perf_event controller only once the root's controllers have been set,
# as an init system does.
mount_unified_cgroups() {
	mount -t cgroup2 none /sys/fs/cgroup
	echo +pids >/sys/fs/cgroup/cgroup.subtree_control
}

mount_hybrid_cgroups() {
	mount -t tmpfs none /sys/fs/cgroup
	mkdir /sys/fs/cgroup/unified /sys/fs/cgroup/perf_event
	mount -t cgroup2 none /sys/fs/cgroup/unified
	mount -t cgroup -o perf_event none /sys/fs/cgroup/perf_event
}

# trace_cgroup HIERARCHY
trace_cgroup() {
	mkdir -p "$1/box/inner" "$1/other"
	for resident in member nested latecomer outsider; do
		start $resident
	done
	move member "$1/box"
	move nested "$1/box/inner"
	move outsider "$1/other"
	record -G box -- sh -e /scenarios.sh stir_cgroup "$1"
}

stir_cgroup() {
	ask member /member
	ask nested /nested
	ask outsider /outsider
	ask latecomer /still-outside
	move latecomer "$1/box"
	ask latecomer /moved-in
	inject "$(cat member.pid)" /injected >page
	ask member /after-injection
}

# name_cgroups HIERARCHY
name_cgroups() {
	mkdir -p "$1/red" "$1/blue/deep"
	start first
	start second
	move first "$1/red"
	move second "$1/blue/deep"
	record -a --all-cgroups -- sh -e /scenarios.sh ask_both
	ptflow show --format=jsonl --cgroup /red >red.jsonl
}

ask_both() {
	echo "$PPID" >recorder.pid
	ask first /first
	ask second /second
}

stop_residents() {
	for pid in $residents; do
		kill "$pid"
	done
}

launcher=
residents=
trap stop_residents EXIT
"$@"
