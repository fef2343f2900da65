#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Kernel lock waits whose count, length and caller are known.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"

test_mutex() {
	json contention -v -- known_waits pipe 5 100
	expect 'pipe | known(5; 100) and (.[0] | (.type | test("mutex")) and .stack[0] == .caller and
		(.stack | any(test("^ksys_read|^__x64_sys_read"))) and .wait.p50_ns > 0.87e8)'
	expect '.lost.stacks == 0'
}

test_rwsem() {
	json contention -- known_waits rwsem 5 100
	expect 'rows("^chmod_common\\+") | map(select(.type == "rwsem:W" or .type == "rt-mutex")) | known(5; 100)'
}

test_spinlock_callers() {
	json contention -Y spinlock,rt-mutex -- storm spinlock 2
	expect '(rows("^(alloc_fd|file_close_fd|close_fd)\\+") | count) > 0.8 * (.rows | count) and
		(rows("^alloc_fd\\+") | count) > 10 and (rows("close_fd\\+") | count) > 10'
}

test_second_tracer() {
	json contention -- perf-locks contention --format json --output inner.json -- known_waits pipe 5 100
	expect 'pipe | known(5; 100)'
	expect 'pipe | known(5; 100)' inner.json
}

test_two_paths_are_one_row() {
	json contention -- known_waits paths 4 50
	expect 'pipe | length == 1 and count == 4'
	json contention -v -- known_waits paths 4 50
	expect 'pipe | map(.wait.count) == [2, 2]'
}

test_unfinished() {
	json_unfinished contention -- known_waits pipe 1 500
	expect '.duration_ns as $all | pipe | length == 1 and (.[0].wait |
		.count == 1 and .unfinished == 1 and .total_ns < $all and (.total_ns | at_least(500)))'
	has '1 wait unfinished' err
}

test_end_without_begin() {
	lingering known_waits pipe 1 0
	# The signal ends the holder's splice(), and so the wait.
	json contention -p $! -- sh -c "kill $!; exec sleep 300"
	expect 'pipe == []'
}

test_idle_does_not_grow_the_maximum() {
	json contention -- sh -c 'known_waits pipe 1 100; storm mixed 0.3; sleep 3'
	expect '(.duration_ns - 3e9) as $busy | (pipe | length == 1) and all(.rows[].wait; .max_ns < $busy)'
}

test_signal_fails_a_wait() {
	json contention -- known_waits signal 3 100
	expect 'rows("^n_tty_read\\+") | map(select(.wait.failed > 0)) | known(3; 100) and .[0].wait.failed == 3'
	has '3 waits failed' err
}

# One workload under a profiler for each type, and one for all.
test_types_add_up() {
	local type tracers=()
	gated storm mixed 1
	local pid=$!
	for type in '' spinlock rwlock rwsem mutex semaphore rt-mutex rwlock-rt pcpu-sem; do
		perf-locks contention -p $pid ${type:+-Y $type} --format json --output "part-$type.json" \
			-- sh -c "touch ready-$type; exec sleep 100" &
		tracers+=($!)
		await test -e "ready-$type"
	done
	touch go
	wait_all "${tracers[@]}"
	cat part-.json part-?*.json >run.json
	# The gate's own polling begins before the last profiler does, and each has its own misses.
	expect '(.[0].rows | count) as $all | (.[1:] | map(.rows | count) | add) as $parts |
		$all > 1000 and ($all - $parts | fabs) <= 30 + (map(.lost.events) | add)'
	expect '.rows | all(.type == "mutex") and count > 100' part-mutex.json
	expect '.rows | map(.type) | unique == ["rwsem:R", "rwsem:W"]' part-rwsem.json
}

test_rwlock_has_both_modes() {
	json contention -Y rwlock -- storm rwlock 1
	expect '.rows | map(.type) | unique == ["rwlock:R", "rwlock:W"]'
}

test_tiny_maps_lose_but_never_lie() {
	json contention -v -- perf-locks contention -v -M 4 --format json --output tiny.json -- storm mixed 1
	expect '.lost.events + .lost.stacks > 0' tiny.json
	cat run.json tiny.json >both.json
	expect '([.[1].rows[].stack // empty] - [.[0].rows[].stack] | length) <= .[0].lost.events' both.json
	# The outer profiler also sees the waits of the inner one.
	expect 'map((.rows | count) + .lost.events) | .[1] <= .[0] + 200 and .[1] > 0.95 * .[0]' both.json
	expect '([.rows[] | select(.stack == null)] | count) == .lost.stacks' tiny.json
}

test_no_hook_for_faults_is_shipped() {
	lacks 'PERF_LOCKS_(SKIP_END|HIDE_FUNCTION)|skip_nth_end' "$TOP/perf-locks"
}

test_skipped_end_loses_one_wait() {
	use_faulty_build
	# The thread whose end is skipped waits for the same lock again, many times.
	PERF_LOCKS_SKIP_END=50 json contention -t -Y mutex,rt-mutex -- sh -c 'storm mutex 1; sleep 1'
	expect '(.duration_ns - 1e9) as $busy | .lost.causes.skipped >= 1 and .lost.events < 0.01 * (.rows | count) + 20 and
		all(.rows[].wait; .unfinished == 0 and .max_ns < $busy)'
	# Here it never does.
	PERF_LOCKS_SKIP_END=2 json contention -Y mutex -- known_waits pipe 5 100
	expect '(.rows | count) + .lost.events >= 5 and .lost.events >= 1 and
		all(.rows[].wait; .unfinished == 0 and (.max_ns | at_most(waits("pipe")[:1])))'
}

# A report may be late, and then covers more. It is never early, and no wait is in two.
test_intervals() {
	json contention -I 0.4 -- sh -c 'known_waits pipe 2 100; sleep 1.5'
	expect 'map(pipe | count) | length >= 3 and add == 2 and .[-1] == 0'
	expect '[foreach .[].duration_ns as $ns (0; . + $ns)] | (.[-1] | at_least(1700) and at_most(elapsed)) and
		all(.[:-1] | to_entries[]; (.key + 1) as $nth | .value | at_least(400 * $nth))'
	equal "$(wc -l <run.json)" "$(jq -s length run.json)"
	json contention -I 0.4 --cumulative -- sh -c 'known_waits pipe 2 100; sleep 1'
	expect 'map(pipe | count) | . == sort and .[-2:] == [2, 2]'
	expect 'map(.duration_ns) | . == unique and (.[-1] | at_least(1200) and at_most(elapsed))'
}

# The command would outlast the test.
test_duration() {
	report timeout 60 perf-locks contention --format json --output run.json --duration 0.5 -- sleep 300
	expect '.duration_ns | at_least(500) and at_most(elapsed)'
}

test_views() {
	json contention -t -- known_waits pipe 3 100
	expect '[.rows[] | select(.wait.total_ns > 9e7)] | length == 3 and
		all(.comm == "waiter" and .tid > .pid and .caller == null and .addr == null)'
	json contention -l -- known_waits pipe 3 100
	expect '.rows[:1] | known(3; 100) and (.[0] | (.addr | test("^0xff")) and .tid == null)'
	json contention -t -l -g --caller -- known_waits pipe 3 100
	expect 'pipe | length == 3 and (map(.addr) | unique | length == 1) and all(.cgroup | startswith("/"))'
}

test_stack_filter_and_depth() {
	json contention -S readv -- known_waits paths 4 50
	expect '.rows | count == 2 and length == 1 and .[0].stack == null'
	json contention -v --max-stack 2 --stack-skip 2 -- known_waits pipe 2 50
	expect 'pipe | count == 2 and (.[0].stack | length == 2)'
}

test_lock_filter() {
	background storm mutex 60
	local pid=$! addr
	json contention -p $pid -l -E 1 -k contended --duration 0.5
	expect '.rows[0].addr | test("^0x")'
	addr=$(jq -r '.rows[0].addr' run.json)
	json contention -a -l -L "$addr" -- known_waits pipe 1 300
	expect ".rows | map(.addr) == [\"$addr\"]"
}

test_odd_kallsyms() {
	sed 's/^[0-9a-f]*/0000000000000000/' /proc/kallsyms >zeros
	json contention --kallsyms zeros -- known_waits pipe 3 100
	expect '.rows[:1] | known(3; 100) and (.[0].caller | test("^0xffff"))'
	equal "$(grep -c warning err)" 1

	grep -v __sched_text_end /proc/kallsyms >no-end
	json contention --kallsyms no-end -- known_waits pipe 3 100
	expect 'pipe | known(3; 100)'
	equal "$(grep -c warning err)" 1

	grep -i ' t ' /proc/kallsyms | sed -E 's/^(.*) [tT] ((anon_)?pipe_read)$/\1 t __alias\n&/' >aliases
	json contention -l --caller --kallsyms aliases -- known_waits pipe 3 100
	expect 'pipe | known(3; 100)'
	lacks warning err
}

test_hidden_kallsyms() {
	sed 's/^[0-9a-f]*/0000000000000000/' /proc/kallsyms >zeros
	unshare -m sh -c 'mount --bind zeros /proc/kallsyms &&
		perf-locks contention -v --format json -- known_waits pipe 3 100' >run.json 2>err
	expect '.lost.stacks >= 3 and (.rows[:1] | known(3; 100) and .[0].caller == "Unknown" and
		(.[0].stack[1:] | all(test("^0x"))))'
	equal "$(grep -c warning err)" 1
}

run_tests "$@"
