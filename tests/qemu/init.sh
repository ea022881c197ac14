#!/bin/sh
# The guest's first process: runs the scenarios, sends /out down the second serial port, and halts.
export PATH=/usr/bin:/bin
/bin/busybox --install -s /bin
mount -t devtmpfs none /dev
exec </dev/null >/dev/console 2>&1
mount -t proc none /proc
mount -t sysfs none /sys
chmod 755 /
chmod 1777 /tmp
# Until the kernel has entropy, getrandom fails and malloc makes other syscalls.
head -c1 /dev/random >/dev/null
paranoid=$(cat /proc/sys/kernel/perf_event_paranoid)

while read -r name; do
	mkdir -m 777 "/out/$name"
	cd "/out/$name" || break
	timeout -s KILL 150 unshare -m sh -ex /scenarios.sh "scenario_$name" </dev/null >log 2>&1
	echo $? >status
	echo "$paranoid" >/proc/sys/kernel/perf_event_paranoid
	rm -f perf.data*
	echo "$name ended with $(cat status) at $(cut -d' ' -f1 /proc/uptime) s"
done </scenarios

cd /out && dmesg >kernel.log
stty -F /dev/ttyS1 raw 115200
tar -cz . >/dev/ttyS1
poweroff -f
