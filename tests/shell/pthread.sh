#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# pthread locks whose waits, holds and holders are known.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"

FIVE='rows("^take_lock\\+") | known(5; 100; "take_lock") and (.[0].wait.min_ns | at_least(100) and at_most(waits("take_lock")[4:5])) and
	(.[0] | .source == "pthread" and .runtime == "glibc" and .type == "mutex" and .lock == "big_lock")'
NAMES='map(sub("\\+0x.*"; ""))'

pthread() {
	report plain_libc perf-locks pthread --format json --output run.json "$@"
}

test_known_waits() {
	local program
	for program in threads threads-static threads-frame-pointers; do
		pthread -v -- $program mutex
		expect "($FIVE) and (.rows | length == 1) and .lost == {events: 0, stacks: 0}"
		expect ".rows[0].stack | $NAMES | .[:2] == [\"take_lock\", \"waiter_main\"] and length == 4"
	done
	json pthread -- threads mutex
	expect "$FIVE"
}

test_running_process() {
	gated threads mutex
	pthread -p $! -- "${OPEN_GATE[@]}"
	expect "$FIVE"
	pthread -a -- threads mutex
	expect "$FIVE"
}

test_paths_are_apart() {
	pthread -v -- threads paths 3 20
	expect "[.rows[] | [(.stack | $NAMES | .[1:3]), .wait.count]] | sort == [[[\"path_a\", \"waiter_main\"], 3],
		[[\"path_alloca\", \"waiter_main\"], 3], [[\"path_b\", \"waiter_main\"], 6]]"
	pthread -- threads paths 3 20
	expect '.rows | map(.wait.count) == [12]'
}

test_every_kind_of_mutex() {
	pthread -l --caller -- threads kinds 2 50
	expect '.rows | length == 5 and all(.type == "mutex" and .wait.count == 2 and (.caller | test("^take_lock")) and (.lock | test("^0x")))'
	pthread -- threads shared 3 100
	expect 'rows("^take_lock") | count == 3 and (total | at_least(300) and at_most(waits("take_lock")))'
	pthread -- threads timed 2 100
	expect 'rows("^take_timed") | known(2; 100) and .[0].type == "mutex" and .[0].wait.failed == 2'
}

# On some kernels no probe runs for about one timer in a thousand.
test_every_timeout_and_no_other_wait_has_failed() {
	pthread -- threads timed 2000 1
	expect 'rows("^take_timed") | count > 1000 and .[0].wait.failed == count'
	pthread -- threads in_time 100000
	expect 'rows("^take_in_time") | count > 100 and .[0].wait.failed == 0'
}

test_rwlock() {
	local program
	for program in threads threads-static; do
		pthread -- $program rwlock 2 50
		expect '[.rows[] | [.type, .lock, (.caller | .[:6]), .wait.count]] | sort ==
			[["rwlock:R", "table+0x40", "reader", 2], ["rwlock:W", "table+0x40", "writer", 4]]'
	done
}

test_idle_is_not_contention() {
	local program
	for program in threads threads-static; do
		pthread -- $program idle 1 50
		expect '.rows == []'
		pthread --idle -- $program idle 1 50
		expect '.rows | map(.type) | sort == ["barrier", "condvar", "join", "semaphore"]'
	done
	pthread -- threads requeue 1 100
	expect '.rows | known(1; 100) and (.[0] | .type == "mutex" and .lock == "big_lock" and (.caller | test("^signalled")))'
}

test_cxx() {
	local program
	for program in cxx_locks cxx_locks-O0; do
		pthread -v -- $program
		expect 'rows("^bank::Account::deposit\\+") | known(5; 100) and .[0].lock == "bank::ledger_mutex"'
		expect 'rows("^bank::Account::quote\\+") | known(5; 100) and .[0].lock == "bank::rates_mutex" and .[0].type == "rwlock:R"'
	done
}

test_a_future_is_no_mutex() {
	local program
	for program in cxx_locks cxx_locks-O0; do
		pthread --idle -- $program
		expect 'rows("^bank::await_audit\\+") | map(select(.type != "join")) | known(1; 100; "await_audit") and .[0].type == "condvar"'
	done
}

test_lines_and_separate_debug_file() {
	local line
	line=$(grep -n 'must(!pthread_mutex_lock(mutex))' "$TOP/tests/workloads/threads.c" | cut -d: -f1)
	objcopy --only-keep-debug "$WORKLOADS/threads" stripped.debug
	objcopy --strip-all --add-gnu-debuglink=stripped.debug "$WORKLOADS/threads" stripped
	pthread --lines -- ./stripped mutex
	expect "($FIVE) and .rows[0].lines == [[\"tests/workloads/threads.c:$line\"]]"
	rm stripped.debug
	pthread -- ./stripped mutex
	expect '.rows | known(5; 100) and (.[0] | .type == "mutex" and (.caller | test("^stripped\\+0x")))'
}

test_stripped_static_program_says_so() {
	objcopy --strip-all "$WORKLOADS/threads-static" bare
	pthread -- ./bare mutex 2
	has 'bare is static, with no symbols' err
	refuses 1 'cannot time pthread holds' perf-locks pthread --hold -- ./bare mutex 1
	for i in $(seq 20); do cp bare "bare$i"; done
	pthread -- sh -c 'for program in bare?*; do ./$program mutex 1 500 & done; wait'
	expect '.notes | map(select(test("static, with no symbols"))) | length == 17 and any(test("^more programs"))'
}

test_replaced_binary() {
	cp "$WORKLOADS/threads" program
	pthread -- sh -c './program mutex; cat /bin/true >program'
	expect "$FIVE"
}

# For longer than what is known of an ended process is kept.
test_main_thread_has_ended() {
	json pthread -- threads headless 13 100
	expect 'rows("^take_lock") | known(2; 100) and .[0].lock == "big_lock"'
	background threads headless 600 1
	await grep -q zombie /proc/$!/status
	refuses 1 'main thread has ended' perf-locks pthread --hold -p $!
	pthread --hold -- threads headless 1 100
	has 'main thread has ended' err
}

test_forks_long_after_the_first() {
	json pthread -- crowd-static late-forks 5
	expect 'rows("^wait_once") | length == 1 and count == 5 and .[0].type == "mutex" and .[0].lock == "crowd_lock"'
}

# The stacks of ended processes are forgotten between reports, but never before their waits are read.
test_forks_keep_their_callers_across_reports() {
	json pthread -I 0.1 -- crowd forks 2000
	expect '[.] | flatten | (map(.lost.causes.no_kind // 0) | add) as $lost |
		(map(rows("^wait_once")[]) | count) as $shown | $shown > 1800 and $shown + $lost == 2000'
}

test_libraries_at_one_address() {
	# The very first wait, in a program's first moments, may have no name.
	pthread -- plugins turns "$WORKLOADS"/plugin-{a,b}.so 2 150
	[ "$(sort -u out | wc -l)" -lt 4 ]
	expect '(rows("^wait_in_a") | all(.lock == "lock_a")) and (rows("^wait_in_a|in no file") | count == 2 and (total | at_least(302) and at_most(waits("wait_in_a")))) and
		(rows("^wait_in_b") | known(2; 451; "wait_in_b") and .[0].lock == "lock_b")'
	# Too fast and too often for every name to be learned, but none may go to the other library.
	# The type comes from glibc's frames, so it tells which library a wait was really in.
	pthread -- plugins turns "$WORKLOADS"/plugin-{a,rw}.so 600 0
	expect 'all(.rows[]; (if .type == "mutex" then "rw" else "a" end) as $other |
		[.caller, .lock] | tostring | test("(wait_in|lock)_" + $other) | not)'
	has 'over 1,000 times' err
	expect '.rows | group_by(.type) | map([.[0].type, count]) == [["mutex", 600], ["rwlock:W", 600]]'
}

# The profiler sleeps until the second fork has ended, and only the first is left to be read.
test_an_ended_fork_borrows_no_plugin() {
	pthread -- sh -c 'kill -STOP $PPID; plugins siblings "$@" 3; kill -CONT $PPID; sleep 0.5' sh "$WORKLOADS"/plugin-{a,rw}.so
	equal "$(sort -u out | wc -l)" 1
	expect '.rows | map([.type, (.caller | sub("\\+0x.*"; "")), .wait.count]) | sort ==
		[["mutex", "wait_in_a", 1], ["rwlock:W", "[in no file]", 1]]'
}

test_an_unload_is_remembered_among_thousands() {
	pthread -- plugins crowded "$WORKLOADS"/plugin-{a,b}.so 10000 200
	expect '(rows("^wait_in_a") | known(1; 201; "wait_in_a")) and (rows("^wait_in_b") | known(1; 601; "wait_in_b"))'
	lacks 'too many processes' err
}

test_an_empty_table_says_why() {
	pthread -L nosuch -- threads mutex 2 20
	has 'the filters match none of the waits' err
	pthread -- threads idle 1 100
	has 'of waiting is left out as idle; --idle shows it' err
}

test_ended_programs_are_let_go() {
	cp "$WORKLOADS/threads-static" program
	background perf-locks pthread --hold --format json --output run.json -- sh -c './program mutex 2 100; touch ended; exec sleep 300'
	await test -e ended
	await has_closed $! "$PWD/program"
	kill $!
	wait $!
	expect 'rows("^take_lock") | known(2; 100)'
}

test_container() {
	local libc
	libc=$(ldd "$WORKLOADS/threads" | awk '/libc.so/ { print $3 }')
	mkdir -p root/{proc,lib64} "root/$(dirname "$libc")"
	cp "$libc" "root/$libc"
	cp /lib64/ld-linux* root/lib64/
	cp "$WORKLOADS/threads" root/
	ln "$MEASURED" root/measured
	pthread -o -- env MEASURED=/measured unshare -pf --root root --mount-proc /threads mutex
	expect '[.rows[] | select(.holder.kind == "thread")] | {rows: .} | '"$FIVE"
	report unshare -pf --mount-proc perf-locks pthread --format json --output run.json -- threads mutex
	expect "$FIVE"
}

test_the_slow_holder_is_blamed() {
	pthread -o -v -- threads victims 20 20
	expect '(.rows | map(select(.holder.kind != "scheduling_delay")) | total) as $held |
		[.rows[] | select(.holder.stack[0] // "" | test("^slow_holder"))] |
		total > 0.9 * $held and all(.holder.comm == "culprit") and total > 1e9'
	expect 'any(.rows[]; .holder.kind == "scheduling_delay")'
	plain_libc perf-locks pthread -o -t -E 1 -- threads victims 5 20 2>err
	has 'owner$' err
	has '[0-9]+   culprit$' err
}

test_a_fellow_waiter_is_no_holder() {
	pthread -o -- threads quitter 1 100
	expect 'all(.rows[]; .holder.comm != "quitter") and
		(rows("^writer") | (map(select(.holder.kind == "unknown")) | total > 1e8) and any(.holder.comm == "threads"))'
}

test_readers_are_not_told_apart() {
	plain_libc perf-locks pthread -o -t -- threads rwlock 1 20 2>err
	has 'where readers shared a lock' err
	plain_libc perf-locks pthread -o -t -- threads mutex 1 20 2>err
	lacks 'readers' err
	plain_libc perf-locks pthread -o -- threads behind_writer 1 20 2>err
	has 'rwlock:W' err
	lacks readers err
	# Readers of any lock count, so its threads take turns and never meet at their mmap_lock.
	perf-locks contention -o -Y rwsem -S chmod -- chrt -f 1 taskset -c 0 known_waits rwsem 1 20 2>err
	has 'rwsem:W' err
	lacks readers err
	# No reader waits here, so no row tells of one.
	pthread -o -- threads behind_reader 1 20
	perf-locks contention -i run.json 2>err
	has 'where readers shared a lock' err
}

test_a_release_with_no_frame() {
	pthread -o -- threads frameless 1 100
	expect 'rows("^take_lock")[0].holder | .comm == "leaver" and .stack == null'
}

test_holder_of_an_unfinished_wait() {
	json_unfinished pthread -o -- threads mutex 1 100
	expect '.rows | length == 1 and (.[0] | .wait.unfinished == 1 and .holder.comm == "threads" and .holder.stack == null)'
}

test_holds() {
	local program
	for program in threads threads-static; do
		pthread --hold -- $program mutex
		expect "$FIVE"
		# There is no room in what was measured for a hold that includes the wait.
		expect 'rows("^take_lock")[0] | .hold.count == 5 and (.wait.total_ns + .hold.total_ns | at_most(waits("take_lock")))'
		expect 'rows("^hold_against")[0] | .wait.count == 0 and .hold.count == 5 and
			(.hold.total_ns | at_least(500) and at_most(holds("hold_against")))'
		has 'timing holds cost' err
		lacks 'may be missing' err
	done
}

test_overlapping_holds() {
	pthread --hold -l --caller -- threads overlap 1 100
	expect 'def each_is($ms; $name): [., holds($name)] | transpose | length == 32 and all(.[1:] as $span | .[0] | at_least($ms) and at_most($span));
		[rows("^hand_over_hand") | group_by(.caller)[] | map(.hold.total_ns) | sort | reverse] | sort_by(add) |
		length == 2 and (.[0] | each_is(200; " a$")) and (.[1] | each_is(300; " b$"))'
}

test_a_hold_only_when_the_lock_was_got() {
	pthread --hold -- threads trylock 3 50
	expect 'rows("^try_in_vain") == [] and (rows("^(scene_trylock|main)") | map(select(.lock == "big_lock").hold.count) | add == 3)'
	pthread --hold -- threads timed 2 50
	expect 'rows("^take_timed")[0] | .wait.failed == 2 and .hold.count == 0'
	pthread --hold -- threads rwlock 2 50
	expect '[.rows[] | select(.lock == "table+0x40") | .hold.count] | add == 12'
}

test_condition_wait_is_no_hold() {
	pthread --hold -L big_lock -- threads requeue 1 100
	expect 'rows("^signalled") | (map(.hold.count) | add == 2) and (map(.hold.total_ns) | add | at_most(holds("signalled")))'
}

test_recursive_hold() {
	pthread --hold -- threads recursive 1 100
	expect '[.rows[] | select(.lock | test("make_mutex")) | .hold] | length == 1 and .[0].count == 1 and
		(.[0].total_ns | at_least(100) and at_most(holds("scene_recursive")))'
}

test_reused_address() {
	pthread --init-stacks -l --caller -- threads reuse 1 50
	expect ".rows | (map(.addr) | unique | length == 1) and (map(.init.stack[0]) | $NAMES | sort == [\"init_first\", \"init_second\"])"
}

test_open_hold_and_events() {
	json_unfinished pthread --hold -- threads mutex 1 100
	expect 'rows("^take_lock")[0].hold.count == 0 and rows("^hold_against")[0].hold.unfinished == 1'
	pthread --hold --events -L big_lock -- threads mutex 2 50
	expect 'map(.event) == ["hold", "wait", "hold", "hold", "wait", "hold", null] and
		(.[1].duration_ns | at_least(50) and at_most(waits("take_lock")[:1]))'
}

test_holds_in_a_child() {
	pthread --hold -- sh -c 'threads mutex; true'
	expect 'rows("^take_lock")[0].hold.count >= 4'
	has 'may be missing' err
}

test_holds_when_an_id_is_used_again() {
	unshare -pf --mount-proc perf-locks pthread --hold --format json --output run.json -- \
		sh -c 'for i in 1 2 3; do echo 100 >/proc/sys/kernel/ns_last_pid; sh -c "sleep 0.3; exec threads mutex 1 20"; done' 2>err
	expect 'rows("^take_lock") | map(.hold.count) | add == 3'
}

test_the_target_is_unharmed() {
	local program
	for program in cxx_locks 'threads seccomp 2 20' go_locks; do
		pthread --hold -o -v -- $program
		expect '(.notes // [] | any(test("exited|killed")) | not) and (.rows | map(.hold.count) | add > 0)'
	done
	equal "$(cat out)" 8000
}

test_beside_kernel_locks() {
	json contention --source kernel,pthread -- sh -c 'threads mutex; known_waits pipe'
	expect "($FIVE) and (pipe | known(5; 100; \"pipe\") and .[0].source == \"kernel\" and .[0].lock == null)"
}

run_tests "$@"
