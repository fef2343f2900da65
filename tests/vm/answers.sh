#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Answers that must be right even in an emulated guest. There the reader needs seconds to learn a
# program's names, so these workloads outlast it.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/../shell/lib/harness.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$TOP/tests/shell/lib/why.sh"

test_a_chain() {
	background shopd 600
	json why -p $! --duration 10
	expect 'adds_up and any(.findings[]; is("pipe"; "flusher"; "flush_journal") and .cause.peer.comm == "archiver" and
		locks == ["cart_lock", "journal_lock"] and holders == ["checkout", "flusher"])'
}

# With more threads than CPUs, some are preempted inside the probes.
test_a_storm_invents_nothing() {
	json contention --source kernel,pthread --futex-calls -- threads storm 16 3000
	expect '.duration_ns as $length | (.rows | count) > 10 and all(.rows[]; .wait.unfinished == 0 and .wait.max_ns < $length / 2) and
		.lost.events <= (.rows | count) / 100'
}

test_musl_stacks() {
	json pthread -v -- libc_locks-musl locks
	expect 'all(rows("^take_mutex")[]; .runtime == "musl" and .lock == "big_lock" and (.stack | passes("waiter_main")) and
		(.stack_cut | not)) and all(rows("^log_line")[]; .lock == "stdio_stream") and
		all(rows("^build_reply")[]; .lock == "__malloc_lock")'
}

test_java_frames() {
	lingering java -cp "$WORKLOADS" JavaLocks deadlock >actors
	exits 3 perf-locks stuck -p $! --format json >run.json
	expect 'any(.threads[]; .type == "monitor" and .holder and any(.stack[]; startswith("JavaLocks")))'
}

run_tests "$@"
