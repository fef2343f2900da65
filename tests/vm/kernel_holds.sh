#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Holds of kernel locks, and -J: these need fentry or kprobes, and a kernel that we may slow down.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/../shell/lib/harness.sh"

holds() {
	json contention --hold -- sh -c 'known_waits pipe 5 100; known_waits signal 2 50; known_waits rwsem 2 100'
	expect '(pipe | known(5; 100; "pipe")) and
		(rows("^splice_file_to_pipe\\+")[0].hold | .count == 5 and .longest.comm == "holder" and
			(.total_ns | at_least(500) and at_most(holds("pipe")))) and
		(rows("^n_tty_read") | map(select(.wait.failed == 2)) | .[0].hold.count == 2) and
		any(.rows[]; .type == "rwsem:W" and .hold.max_ns > 1e8 and (.caller | test("_file_write_iter"))) and
		(rows("^lock_(mm_and_find_)?vma|^do_user_addr_fault") | any(.type == "rwsem:R" and .hold.count > 0)) and
		(rows("munmap") | map(.type) | contains(["rwsem:R", "rwsem:W"]))'
}

klockstat_tables() {
	: >"$MEASURED"
	rm -f go err
	gated known_waits pipe 5 100
	local workload=$!
	ln -s "$TOP/perf-locks" klockstat
	background ./klockstat -v -p $workload -s 3 -S acq_total,hld_total -n 1 >out 2>err
	await grep -q 'debug: tracing' err
	touch go
	wait $!
	has '^ {31}Caller  Avg Wait    Count   Max Wait   Total Wait$' out
	has '^ +pipe_read\+0x[0-9a-f]+ +[0-9.]+ m?s +(5|10) +[0-9.]+ m?s +[0-9.]+ m?s *$' out
	known_time "$(awk '/^ +pipe_read\+/ { print $5, $6; exit }' out)" 1 100
	known_time "$(awk '/^ +pipe_read\+/ { print $7, $8; exit }' out)" 5 100
	has '^ +splice_file_to_pipe\+0x[0-9a-f]+ +[0-9.]+ m?s +5 ' out
	known_time "$(awk '/^ +splice_file_to_pipe\+/ && $4 == 5 { total = $7 " " $8 } END { print total }' out)" 5 100 'holds("pipe")'
	has "^ {30}Max PID $workload, COMM waiter, Lock no-ksym \(0xff" out
}

test_holds_by_fentry() {
	holds
	klockstat_tables
}

test_holds_by_kprobes() {
	export PERF_LOCKS_NO_FENTRY=1
	holds
	klockstat_tables
}

test_attach_in_a_storm_and_last_interval() {
	background storm mutex 600 3
	perf-locks klockstat -P -d 2 -i 600 -R -T >out 2>err
	equal "$(grep -c 'Tid .* Avg Hold' out)" 1
	has ' storm ' out
	lacks ' perf-locks | [0-9.]+ [hm]( |$)' out
}

test_gap_open_hold_and_filter() {
	use_faulty_build
	PERF_LOCKS_HIDE_FUNCTION=8 json_unfinished contention --hold -L pipe_inode_info.mutex -- known_waits pipe 1 100
	expect '.rows | map(select(.hold.unfinished == 1).caller) | length == 1 and (.[0] | test("^splice_file_to_pipe"))'
	has 'holds that begin in mutex_trylock are not timed' err
}

# As long as static_lock in kernel_symbols.sh, and for its reason.
test_delay() {
	json contention -J 10ms@tasklist_lock -L tasklist_lock -- storm rwlock 8
	expect '.rows | count > 0 and total / count > 5e6 and count < 2000'
}

run_tests "$@"
