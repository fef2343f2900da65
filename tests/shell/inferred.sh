#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The holders of locks that name none, each beside decoys.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$TOP/tests/shell/lib/why.sh"

# shellcheck disable=SC2016
JQ_FUNCTIONS+='
	def inferred($pattern): any(.chain[]; .inferred // "" | test($pattern));
	def blames_no_decoy: any(.findings[].chain[].holder.comm // ""; test("decoy")) | not;
	def is_unknown: .findings | length == 1 and (.[0] | .cause.kind == "unknown" and holder == null);'

# examine STATUS COMMAND...: it is to print "ready" once it hangs.
examine() {
	background "${@:2}" >said
	PID=$!
	await grep -q ready said
	sleep 0.7
	exits "$1" perf-locks stuck -p $PID --format json --record run.events >run.json
	exits "$1" perf-locks stuck -i run.events >out
	expect blames_no_decoy
}

test_the_only_reader() {
	examine 0 ownerless reader
	expect '.findings[0] | is("sleep"; "holder") and (.cause.stack | passes("scan_index")) and inferred("scan_index")'
	has 'inferred: it is the only one' out
	json why -p $PID --duration 0.5
	expect '.findings[0] | is("sleep"; "holder") and inferred("scan_index")'
}

test_one_of_several_instances() {
	examine 0 ownerless instances
	expect '.findings[0] | is("sleep"; "holder") and inferred("audit")'
}

test_decoys_alone_leave_it_unknown() {
	examine 0 ownerless leaked
	expect is_unknown
	examine 0 go_hangs leaked
	expect is_unknown
}

test_a_signal_handler() {
	examine 3 ownerless handler
	expect '.findings[0] | holder.comm == "holder" and inferred("handler write_crash_note.*malloc_stats in print_statistics")'
	examine 0 ownerless innocent
	expect is_unknown
}

test_all_threads_wait() {
	examine 3 ownerless all-wait
	expect '.deadlocks == [[.pid]] and (.findings[0] | .cause.kind == "deadlock" and inferred("every thread"))'
	has await_mail out
	examine 0 ownerless one-naps
	expect is_unknown
}

test_a_goroutine_that_sleeps() {
	examine 0 go_hangs sleeper
	expect '.findings | length == 1 and (.[0] | is("sleep"; "main.holder") and inferred("compact") and .waiters.threads == 5)'
}

test_deadlocks_of_goroutines() {
	examine 3 go_hangs cycle
	expect '(.deadlocks | map(length)) == [2] and (.findings[0] | inferred("moveTo"))'
	examine 3 go_hangs channel
	expect '.findings[0] | inferred("announce") and any(.chain[]; .type == "call" and .lock == "channel")'
	examine 3 go_hangs reader
	expect '.findings[0] | inferred("read lock from main.*audit")'
}

test_the_gil_and_a_static_variable() {
	examine 3 python3 "$TOP/tests/workloads/calls.py" guard "$WORKLOADS/gil_guard.so"
	expect '.findings[0] | ([.chain[].type] | sort) == ["gil", "once"] and inferred("tariffs")'
}

test_a_module_that_is_being_imported() {
	printf '%s\n' 'import time' 'def start_up(): print("ready", flush=True); time.sleep(600)' 'start_up()' >plugins.py
	printf '%s\n' 'import time' 'def set_up(): time.sleep(600)' 'set_up()' >other.py
	examine 0 python3 -Bc 'import sys, threading, time
threading.Thread(target=__import__, args=["other"], daemon=True).start()
threading.Thread(target=__import__, args=["plugins"], daemon=True).start()
while "plugins" not in sys.modules: time.sleep(0.01)
import plugins'
	expect '.findings[0] | inferred("importing plugins") and (.cause.stack[0] | startswith("start_up"))'
}

run_tests "$@"
