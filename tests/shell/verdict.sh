#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The three verdicts of "why" and "stuck": no all-clear without proof, and no alarm about idleness.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$(dirname "$0")/lib/why.sh"

# shellcheck disable=SC2016
JQ_FUNCTIONS+='
	def doubts: [.groups[] | select(.understood | not)];
	def hottest: [.groups[] | select(.activity == "running")][0];
	def doubts_most($threads; $function): .verdict == "cannot_tell" and
		(doubts[0] | .threads == $threads and any(.stack[]; test($function)));'

PYTHON=${PYTHON:-/usr/bin/python3}

# Leaves the answer for the saved run in the file answer, and the same on one line in prose.
as_text() {
	perf-locks why -i run.json --output answer "$@"
	tr -s ' \n' ' ' <answer >prose
}

has_no_finding() {
	lacks '^1\. ' answer
	lacks 'fewer threads|Let go of|without the lock|Make that code' prose
}

test_a_busy_program_has_its_hot_function() {
	json why -- sleepers busy 800
	expect '.verdict == "not_locks" and (hottest | .threads == 2 and (.stack | starts_in("crunch_numbers")))'
	# shellcheck disable=SC2016
	expect '.thread_time_ns as $all | [.groups[].time_ns] | add | . > 0.9 * $all and . < 1.1 * $all'
	as_text
	has 'Locks are not the problem.* running.* in crunch_numbers' prose
	has_no_finding
}

test_busy_programs_in_python_java_and_go() {
	cat >busy.py <<-'EOF'
		import concurrent.futures, time
		def crunch_numbers(end):
		    while time.time() < end: sum(range(1000))
		with concurrent.futures.ThreadPoolExecutor(3) as pool:
		    list(pool.map(time.sleep, [0.01] * 3))
		    crunch_numbers(time.time() + 1.5)
	EOF
	json why -- "$PYTHON" busy.py
	expect '.verdict == "not_locks" and (hottest.stack[0] | startswith("crunch_numbers "))'
	cat >Busy.java <<-'EOF'
		public class Busy {
			static long crunchNumbers(long n) { for (int i = 0; i < 1000000; i++) n = n * 31 + i; return n; }
			public static void main(String[] args) throws Exception {
				java.util.concurrent.Executors.newFixedThreadPool(2).submit(() -> {}).get();
				new java.io.File("ready").createNewFile();
				for (long n = 0; (n = crunchNumbers(n)) != 1;);
			}
		}
	EOF
	javac Busy.java
	background java Busy
	await test -e ready
	json why -p $! --duration 1
	expect '.verdict == "not_locks" and (hottest.stack[0] | startswith("Busy."))'
	kill $!
	cat >busy.go <<-'EOF'
		package main
		import ("sync"; "time")
		//go:noinline
		func crunchNumbers(n int) int { for i := 0; i < 1000000; i++ { n = n*31 + i }; return n }
		func main() {
			var done sync.WaitGroup
			done.Add(1)
			go func() { for n, end := 0, time.Now().Add(time.Second); time.Now().Before(end); { n = crunchNumbers(n) }; done.Done() }()
			done.Wait()
		}
	EOF
	go build -o busy busy.go
	json why -- ./busy
	expect '.verdict == "not_locks" and (hottest.stack | starts_in("main.crunchNumbers"))'
}

test_short_waits_beside_a_pool_get_no_advice() {
	json why -- sleepers pool 1500
	expect 'doubts_most(12; "^get_connection") and (doubts[0] | .type == "semaphore" and .woken and (.time_ns | at_least(12000)))'
	expect 'any(.findings[]; locks == ["book_lock"])'
	as_text
	has '^sleepers\[[0-9]+\]: cannot tell' answer
	has 'request ×12 on a semaphore: [0-9.]+ s .* in get_connection' prose
	has_no_finding
	as_text -E 1
	has '^1\. ' answer
	lacks 'Let go of|fewer threads' prose
}

test_a_leaked_pool_is_no_all_clear() {
	lingering sleepers leak 100
	json why -p $! --duration 0.5
	expect 'doubts_most(5; "^get_connection")'
	json why -a --duration 0.5
	expect "any(doubts[]; .pid == $! and .threads >= 5 and (.stack | starts_in(\"get_connection\")))"
	json stuck -p $!
	expect 'doubts_most(5; "^get_connection") and .findings == []'
	report perf-locks stuck -p $!
	has 'cannot tell whether anything is hung\. 5 of 6 threads' out
	has get_connection out
	lacks 'no hang' out
}

test_a_silent_socket_is_no_all_clear() {
	json why -- sleepers query
	expect 'doubts_most(3; "^await_answer") and doubts[0].activity == "network"'
	lingering sleepers query 100
	json why -p $! --duration 0.3
	expect 'doubts_most(3; "^await_answer")'
	json stuck -p $!
	expect 'doubts_most(3; "^await_answer")'
}

test_spinning_is_no_all_clear() {
	json why -- sleepers spin
	expect 'doubts_most(1; "^spin_for_turn") and doubts[0].activity == "running"'
}

test_a_librarys_naps_are_no_all_clear() {
	cat >locked.py <<-'EOF'
		import sqlite3
		holder, waiter = sqlite3.connect("db"), sqlite3.connect("db", timeout=1)
		holder.execute("begin exclusive")
		def save_order(): waiter.execute("begin exclusive")
		try: save_order()
		except sqlite3.OperationalError: pass
	EOF
	json why -- "$PYTHON" locked.py
	expect 'doubts_most(1; "^save_order ") and doubts[0].activity == "sleep"'
}

test_an_event_loop_is_no_all_clear() {
	cat >loop.py <<-'EOF'
		import asyncio
		async def task(lock):
		    async with lock: await asyncio.sleep(0.1)
		async def main():
		    lock = asyncio.Lock()
		    await asyncio.gather(*(task(lock) for _ in range(8)))
		asyncio.run(main())
	EOF
	json why -- "$PYTHON" loop.py
	expect '.verdict == "cannot_tell" and doubts[0].type == "event_loop"'
}

test_the_applications_frame_is_shown() {
	cat >shop.py <<-'EOF'
		import concurrent.futures, queue
		def show_order():
		    with concurrent.futures.ThreadPoolExecutor() as pool:
		        list(pool.map(queue.Queue().get, [True], [1]))
		try: show_order()
		except queue.Empty: pass
	EOF
	json why -- "$PYTHON" shop.py
	expect 'any(doubts[]; .own_frame >= 3 and (.stack[.own_frame] | startswith("show_order ")))'
	as_text
	has '← show_order \(shop\.py:4\)' prose
}

test_goroutines_on_a_channel_are_no_all_clear() {
	cat >slots.go <<-'EOF'
		package main
		import "time"
		var slots = make(chan int)
		func takeSlot() { slots <- 1 }
		func main() { for i := 0; i < 7; i++ { go takeSlot() }; time.Sleep(time.Minute) }
	EOF
	go build -o slots slots.go
	background ./slots
	json why -p $! --duration 0.6
	expect 'doubts_most(7; "^main.takeSlot")'
	json stuck -p $!
	expect 'doubts_most(7; "^main.takeSlot")'
	json why -a --duration 0.3
	expect '.verdict != "not_locks" and any(doubts[].stack[]?; test("^main.takeSlot"))'
}

test_a_runtime_that_is_not_read_is_in_the_headline() {
	cp "$WORKLOADS/sleepers" beam
	json why -- ./beam busy
	expect '.verdict == "cannot_tell" and (.gaps[0] | test("part of Erlang")) and (.gaps - .notes) == []'
	as_text
	has '^beam\[[0-9]+\]: cannot tell .*part of Erlang.* in crunch_numbers' prose
	lacks '^Note: .*Erlang' answer
}

test_idle_futexes_are_no_lock() {
	objcopy --strip-all "$WORKLOADS/sleepers" bare
	json why -- ./bare futexes 1000
	expect '.verdict == "cannot_tell" and all(.findings + [{chain: [{}]}] | .[]; .chain[0].type != "futex") and
		(doubts[0] | .type == "futex" and .threads == 4)'
	report perf-locks watch --format json -- ./bare futexes 1500
	lacks '"futex"' out
	lingering ./bare futexes 0
	json stuck -p $!
	expect '.verdict == "cannot_tell" and .findings == []'
	json why -p $! --duration 0.3
	expect '.verdict == "cannot_tell" and .waited_ns == 0'
	report perf-locks watch --format json -p $! --duration 1
	lacks '"futex"' out
}

test_a_stripped_mutex_is_a_lock() {
	objcopy --strip-all "$WORKLOADS/threads-static" bare
	json why -- ./bare mutex 3 100
	expect '.verdict == "locks" and .findings[0].chain[0].type == "futex" and (.waited_ns | at_least(300))'
}

# On one CPU, the profiler runs instead of the holders and of the waiters that they wake.
test_the_profiler_is_no_finding() {
	local cpu
	cpu=$(grep -oP '^Cpus_allowed_list:\s*\K\d+' /proc/self/status)
	report taskset -c "$cpu" perf-locks why --format json --output run.json -- sleepers compute 1000
	expect 'adds_up and any(.findings[]; .cause.kind == "profiler") and all(.findings[]; .cause.peer.comm != "perf-locks")'
	as_text
	lacks 'perf-locks\[|prolonged' prose
}

test_a_filter_forbids_an_all_clear() {
	json why -- slow_holder sleep 4 100
	expect '.verdict == "locks" and (.waited_ns / 10) as $few | all(doubts + [{time_ns: 0}] | .[] | select(.type != "semaphore" and .type != "condvar"); .time_ns < $few)'
	as_text -L no_such_lock
	has 'cannot tell .* -L no_such_lock leaves out [0-9.]+ m?s of waiting for locks' prose
	lacks ' idle: ' prose
}

test_a_run_without_groups_is_no_all_clear() {
	json why -- sleepers leak
	jq 'del(.groups, .verdict)' run.json >old.json
	json why -i old.json
	expect '.verdict == "cannot_tell"'
}

test_the_page_has_the_verdict() {
	json why -- sleepers leak
	perf-locks why -i run.json --format html --output page.html
	"$TOP/tests/shell/lib/browse" "file://$PWD/page.html" 'js:return texts("header")' >shown
	has 'Cannot tell whether locks are a problem' shown
	has get_connection shown
}

test_children_that_exist_are_traced() {
	hang forked 1
	json why -p $! --duration 0.3
	expect ".verdict == \"locks\" and .findings[0].waiters.pid == $WAITERS and (.notes // [] | any(test(\"leaves out\")) | not)"
	json stuck -p $!
	expect ".verdict == \"locks\" and .findings[0].waiters.pid == $WAITERS"
	report perf-locks watch -p $! --duration 1.5 --format json
	has "\"pid\": $WAITERS" out
}

run_tests "$@"
