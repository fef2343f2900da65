#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Who is traced, and for how long.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"

test_other_processes_are_absent() {
	# Four more have ended, so three waits lay wholly within the run.
	local three_waits=(sh -c ': >"$MEASURED"; until [ "$(grep -c wait "$MEASURED")" -ge 4 ]; do sleep 0.05; done')
	background known_waits pipe 9999 100
	json contention -- timeout 60 "${three_waits[@]}"
	lacks 'exited with status' err
	expect 'pipe == []'
	json contention -a -- timeout 60 "${three_waits[@]}"
	expect 'pipe | count >= 3'
}

test_later_threads_and_children() {
	gated sh -c 'known_waits pipe 2 100; known_waits pipe 3 100; true'
	json contention -p $! -- "${OPEN_GATE[@]}"
	# It ends with its target, and not with the command's long sleep.
	expect '(pipe | known(5; 100)) and .duration_ns < 300e9'
}

test_one_thread() {
	background storm mutex 60
	local pid=$! tid
	await sh -c "[ \$(ls /proc/$pid/task | wc -l) = 5 ]"
	tid=$(find /proc/$pid/task -mindepth 1 -maxdepth 1 ! -name $pid -printf '%f\n' | head -n 1)
	json contention --tid "$tid" -t --duration 1
	expect ".rows | map([.pid, .tid]) == [[$pid, $tid]]"
}

# -C covers every task on those CPUs, and other programs read pipes too.
OURS='pipe | map(select(.comm == "waiter"))'

test_cpus() {
	json contention -t --caller -C 0 -- taskset -c 0 known_waits pipe 2 100
	expect "$OURS | count == 2"
	json contention -t --caller -C 1 -- taskset -c 0 known_waits pipe 2 100
	expect "$OURS == []"
}

# with_online LIST COMMAND...: the command sees only these CPUs as online.
with_online() {
	echo "$1" >online
	unshare -m sh -c 'mount --bind online /sys/devices/system/cpu/online && exec "$@"' sh "${@:2}"
}

test_offline_cpu() {
	exits 1 with_online 0 perf-locks contention -C 1 -- true 2>err
	has 'CPU 1 is offline; online are 0$' err
	with_online 0 perf-locks contention -t --caller -C 0-1 --format json -- taskset -c 0 known_waits pipe 2 20 >run.json 2>err
	has 'warning: -C 0-1: CPU 1 is offline' err
	expect "$OURS | count == 2"
}

tear_down() {
	[ -z "${group:-}" ] || await rmdir "$group/inner" "$group"
}

test_cgroups() {
	local root name=perf-locks-test.$$
	root=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
	[ -n "$root" ] || skip "no cgroup v2 hierarchy"
	group=$root/$name
	mkdir -p "$group/inner"
	json contention -G $name --lock-cgroup --caller -- \
		sh -c "known_waits pipe 2 100; echo \$\$ >$group/inner/cgroup.procs; known_waits pipe 3 100"
	expect "(pipe | known(3; 100)) and all(.rows[]; .cgroup == \"/$name/inner\")"
}

test_the_freezer_does_not_cut_a_wait() {
	local root
	root=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
	[ -n "$root" ] || skip "no cgroup v2 hierarchy"
	group=$root/perf-locks-test.$$
	mkdir -p "$group/inner"
	ln -s "$group/inner" cgroup
	json pthread -- hand_overs frozen 1 100
	expect 'rows("^victim") | known(1; 300; "victim") and .[0].wait.failed == 0'
}

test_pid_namespace() {
	unshare -pf --mount-proc sh -c '
		sh -c "until [ -e go ]; do sleep 0.02; done; exec known_waits pipe 3 100" &
		echo $! >pid
		perf-locks contention -p $! -t --caller --format json -- sh -c "touch go; exec sleep 99"' >run.json
	expect "pipe | length == 3 and all(.pid == $(cat pid) and .tid > .pid and .tid < 1000)"
}

test_command_failures() {
	json contention -- sh -c 'exit 7'
	has "'sh' exited with status 7" err
	json contention -- sh -c 'kill -9 $$'
	has "'sh' was killed by signal 9" err
	refuses 1 "cannot run 'no-such-command': No such file" perf-locks contention -- no-such-command
}

test_command_gets_default_signals() {
	grep -E '^Sig(Blk|Ign)' /proc/self/status >expected
	perf-locks contention -q --output report -- grep -E '^Sig(Blk|Ign)' /proc/self/status >got
	cmp expected got
}

test_command_is_not_left_behind() {
	background perf-locks contention -- sh -c 'trap "" TERM; echo $$ >pid; exec sleep 300'
	await test -s pid
	kill $!
	await test ! -e /proc/$!
	wait $!
	[ ! -e "/proc/$(cat pid)" ] || fail "the command still runs"
}

test_signals_give_the_report() {
	local signal
	for signal in INT TERM HUP; do
		rm -f ready run.json
		background perf-locks contention --format json --output run.json -- \
			sh -c 'known_waits pipe 2 100; touch ready; exec sleep 100'
		await test -e ready
		kill -$signal $!
		wait $!
		expect 'pipe | known(2; 100)'
	done
}

run_tests "$@"
