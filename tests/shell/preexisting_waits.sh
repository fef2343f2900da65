#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Traces that begin when the waits have begun already.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$(dirname "$0")/lib/why.sh"

test_in_a_table() {
	hang asleep 3
	sleep 0.2
	json pthread -p "$WAITERS" -o --duration 0.4
	expect ".duration_ns as \$run | .rows | length == 1 and (.[0] | .lock == \"order_lock\" and .holder.tid == $HOLDER and
		(.caller | startswith(\"take_order+\")) and (.wait | .count == 3 and .older == 3 and .unfinished == 3 and
		(.oldest_ns | at_least(150)) and (.min_ns | at_least(400)) and .max_ns <= \$run + 50e6))"
	report perf-locks pthread -i run.json
	has '3 waits began up to .* before the trace' err
}

test_in_the_kernel() {
	lingering known_waits pipe 1 0
	json contention -p $! -Y mutex --duration 0.3
	expect 'pipe | length == 1 and (.[0].wait | .older == 1 and (.total_ns | at_least(300)))'
}

test_in_why() {
	hang stopped 2
	json why -p "$WAITERS" --duration 0.4
	expect "adds_up and mostly(is(\"stopped\"; \"holder\"; \"stop_here\") and holder.tid == $HOLDER and .oldest_ns > 0)"
	report perf-locks why -i run.json
	has 'This began .* before the trace' err
}

test_ending_in_the_trace() {
	local profiler
	hang asleep 2
	background perf-locks why -p "$WAITERS" -vv --format json --output run.json 2>err
	profiler=$!
	await grep -q '2 waits are older than the trace' err
	kill -USR1 "$WAITERS"
	await sh -c "[ \$(cat /proc/$WAITERS/task/*/syscall | cut -d ' ' -f 1 | sort -u | wc -l) = 1 ]"
	sleep 0.3
	kill $profiler
	wait $profiler
	expect '.duration_ns as $run | rows("^take_order") | map(.wait) | (map(.older // 0) | add == 2) and
		all(.unfinished == 0 and .failed == 0 and .max_ns < $run - 250e6)'
	expect "adds_up and (.findings[0] | holder.tid == $HOLDER and (.cause.stack | starts_in(\"await_release\")))"
}

test_idle_threads_are_no_waits() {
	hang idle 5
	json pthread -p "$WAITERS" --duration 0.2
	expect '.rows == []'
	report perf-locks pthread -p "$WAITERS" --duration 0.2
	has "no waits for pthread locks in .*'perf locks why'" err
	json pthread -p "$WAITERS" --idle --duration 0.2
	expect '.rows | length == 1 and (.[0] | .type == "condvar" and .wait.older == 5)'
}

test_children_that_exist_are_counted() {
	hang forked 1
	report perf-locks pthread -p $! --duration 0.2
	has 'leaves out 1 child process from before the trace' err
	report perf-locks pthread -p "$!,$WAITERS" --duration 0.2
	lacks 'leaves out' err
	has take_order err
}

run_tests "$@"
