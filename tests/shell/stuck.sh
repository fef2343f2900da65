#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Processes that hung before we came.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$(dirname "$0")/lib/why.sh"

tear_down() {
	remove_cgroups
}

stuck() {
	local wanted=$1 status=0
	shift
	perf-locks stuck "$@" >out 2>err || status=$?
	[ $status = "$wanted" ] || fail "status $status, expected $wanted: $(cat out err)"
}

switches() {
	cat /proc/$1/task/*/status | grep -E '^State|ctxt'
}

all_asleep() {
	[ "$(grep -h '^State' /proc/"$1"/task/*/status | grep -v zombie | sort -u)" = $'State:\tS (sleeping)' ]
}

test_deadlock() {
	local program before
	for program in threads threads-frame-pointers; do
		background $program deadlock 1 20 >$program.out
		await grep -q stuck $program.out
		await all_asleep $!
		before=$(switches $!)
		stuck 3 -p $!
		has '^ +DEADLOCK: waiter\[([0-9]+)\] -> other_lock -> waiter\[[0-9]+\] -> big_lock -> waiter\[\1\]' out
		has 'in left_then_right \(threads\.c:[0-9]+\) ← waiter_main' out
		has 'in right_then_left \(threads\.c:[0-9]+\) ← waiter_main' out
		stuck 3 -p $! --format json
		expect '.deadlocks as [$cycle] | ($cycle | length == 2) and
			(.threads | map(select(.caller // "" | test("^take_lock")))[0] | .lock == "big_lock" and .holder == $cycle[0])' out
		expect '.findings | length == 1 and (.[0] | .cause.kind == "deadlock" and .waiters.threads == 3)' out
		stuck 3 --format json
		expect "any(.findings[]; .waiters.pid == $! and .cause.kind == \"deadlock\")" out
		equal "$(switches $!)" "$before"
		kill $!
	done
}

test_root_blocker() {
	lingering threads mutex 1 0
	await all_asleep $!
	stuck 0 -p $!
	has "threads\[$!\], the root blocker, is asleep" out
	has 'in hold_against' out
	lacks DEADLOCK out
}

# root_is KIND FUNCTION: of the hang that has begun, for its process alone and on the whole machine.
root_is() {
	local target
	for target in "-p $WAITERS" ''; do
		stuck 0 $target --format json
		expect "[.findings[] | select(.waiters.pid == $WAITERS)] | (map(.waiters.threads) | max == 3) and
			(time | at_least(1500)) and all(holder.tid == $HOLDER) and (map(select(.cause.kind == \"$1\")) |
			length > 0 and (\"$2\" == \"\" or (.[0].cause.stack | starts_in(\"$2\"))))" out
	done
}

test_stopped_holder() {
	hang stopped 3
	root_is stopped stop_here
	stuck 0 -p "$WAITERS"
	has "holder\[$HOLDER\], the root blocker, is stopped" out
	has '└ waiter ×3 have waited up to .* for the mutex at 0x' out
	lacks '^.{101}' out
}

test_running_holder() {
	hang running 3
	root_is running crunch_numbers
}

test_lock_lost_at_a_fork() {
	hang forked 3
	root_is gone ''
	stuck 0 -p "$WAITERS"
	has 'order_lock is held by a thread that is gone' out
}

test_cgroup_as_target() {
	local root name=perf-locks-test.$$ inside
	root=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
	[ -n "$root" ] || skip "no cgroup v2 hierarchy"
	mkdir "$root/$name"
	CGROUPS+=("$root/$name")
	hang stopped 1
	inside=$WAITERS
	echo "$inside" >"$root/$name/cgroup.procs"
	hang asleep 1
	stuck 0 -G $name --format json
	expect "all(.findings[]; .waiters.pid == $inside and .cause.kind == \"stopped\")" out
}

# Its threads keep moving between a lock and other work. What is said of one is of one moment.
test_a_busy_program_is_no_hang() {
	local busy
	hang idle 20
	background threads storm 4 300000
	busy=$!
	for _ in $(seq "${LOOKS:-3}"); do
		stuck 0 --format json
		expect "any(.findings[]; .waiters.pid == ($busy, $WAITERS)) | not" out
		stuck 0 -p $busy --format json
		expect '.findings == [] and (any(.threads[]; .type == "mutex" and .stack and (.stack | passes("spin") | not)) | not)' out
	done
}

test_nameless_holder_with_no_main_thread() {
	lingering threads headless 0 0
	await grep -q zombie /proc/$!/status
	await all_asleep $!
	stuck 0 -p $!
	has 'for big_lock \(mutex\)' out
	has ' \[[0-9]+\], the root blocker, is asleep' out
}

test_in_a_container() {
	background unshare -pf --kill-child --mount-proc threads deadlock 1 20 >said
	await grep -q stuck said
	stuck 3 -p "$(pgrep -P $!)"
	kill -KILL $!
}

test_blocked_in_the_kernel() {
	lingering known_waits pipe 1 0 $'\e[2J<b>'
	stuck 0 -p $!
	has "in the kernel's (anon_)?pipe_read" out
	has '\\x1b\[2J<b>\[' out
	has 'the last holder that can be followed, is waiting for a socket: splice' out
	stuck 0 -p $! --format json
	expect 'any(.threads[]; .type == "kernel mutex" and .blocked and .holder)' out
	lacks 'are unknown' err
	setpriv --bounding-set -bpf,-sys_admin perf-locks stuck -p $! >out 2>err
	has 'holders of kernel mutexes are unknown: this process lacks CAP_BPF' err
	has 'blocked in the kernel, on no lock that is known' out
}

# As from glibc 2.43 on.
test_a_join_on_a_word_without_an_id() {
	lingering sleepers join 100 >ids
	stuck 0 -p $! --format json
	expect "any(.threads[]; .type == \"join\" and .holder == $(cut -d ' ' -f 1 ids))" out
	expect "any(.findings[].chain; map(.type) == [\"mutex\", \"join\"] and last.holder.tid == $(cut -d ' ' -f 1 ids))" out
}

test_idle_and_absent() {
	background sleep 300
	await grep -qx sleep /proc/$!/comm
	await all_asleep $!
	stuck 0 -p $!
	has 'no hang among 1 thread' out
	has "in the kernel's .*nanosleep" out
	refuses 1 'no such process' perf-locks stuck -p 4194303
	refuses 129 'one process' perf-locks stuck -p 1,$$
}

run_tests "$@"
