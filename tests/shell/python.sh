#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# CPython's locks and frames, in the interpreter that PYTHON names.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/machines.sh
. "$TOP/tests/shell/lib/machines.sh"

PYTHON=${PYTHON:-/usr/bin/python3}
SCRIPT=$TOP/tests/workloads/python_locks.py
WORKLOAD=("$PYTHON" "$SCRIPT")

# shellcheck disable=SC2016
JQ_FUNCTIONS+='
	def known_cart_lock: waited("add_item"; "add_item"; "mutex"; "cart_lock"; "holder"; "audit_cart");
	def two_in_a_cycle: [.threads[] | select(.blocked)] as $blocked |
		($blocked | map([.comm, .runtime, .lock, (.stack[0] | function)]) | sort) ==
			[["refund", "python", "Ledger.lock", "Ledger.post"], ["settle", "python", "cart_lock", "add_item"]] and
		($blocked | map(.holder)) == ($blocked | map(.tid) | reverse) and .findings[0].cause.kind == "deadlock";'

test_locks() {
	local line
	line=$(grep -n 'line: add_item' "$SCRIPT" | cut -d: -f1)
	trace locks pthread -o
	expect "known_cart_lock and all(called_by(\"add_item\")[]; .runtime == \"python\") and
		any(.rows[]; .caller == \"add_item (python_locks.py:$line)\")"
	expect 'waited("Ledger.post"; "post"; "mutex"; "Ledger.lock"; "holder"; "Ledger.reconcile")'
	expect 'waited("log_request"; "log_request"; "mutex"; "Handler.lock"; "holder"; "log_slowly")'
	expect 'waited("load_plugin"; "load_plugin"; "mutex"; "import lock"; "holder"; "load_slowly")'
	expect 'long_waits_in == ["Ledger.post", "add_item", "load_plugin", "log_request"] and .hidden_ns > 1e9'
}

test_idle_threads_of_a_command() {
	json pthread -- "${WORKLOAD[@]}" lock
	expect 'long_waits_in == ["add_item"] and (called_by("add_item") | map(select(.type == "mutex")) | known(3; 100))'
	json pthread --idle -- "${WORKLOAD[@]}" lock
	expect '["Queue.get", "_worker", "start_idlers.<locals>.await_condition"] - long_waits_in == []'
}

test_an_idle_pool_of_processes() {
	trace processes why
	expect '.verdict != "locks" and (any(.findings[]; .wait_ns > 1e8 and .chain[0].type != "gil") | not)'
	trace processes pthread
	expect 'long_waits_in == [] and .hidden_ns > 3e9'
}

# Each lasts for forty of the interpreter's own sleeps. On a busy host, one may be cut in two.
test_a_wait_for_the_gil_is_one_wait() {
	trace gil pthread -Y gil
	expect 'called_by("scene_gil.<locals>.answer_ping") | all(.lock == "GIL" or .lock == null) and count >= 3 and count <= 9 and
		(total | at_least(600) and near(waits("answer_ping"); 0.05)) and all(.wait.failed == 0)'
	trace gil pthread -o
	expect '.rows[0] | .type == "gil" and .lock == "GIL" and .holder.comm == "holder" and
		(.holder.caller | test("call_library|run|keep_waiting"))'
}

test_why_names_the_hog() {
	trace hog why
	# On a busy host, the hog waits for a CPU for longer than it runs.
	expect 'adds_up and (first(.findings[] | select(.cause.kind | test("runqueue|wakeup") | not)) |
		is("running"; "hog") and .chain[0].type == "gil" and
		(.cause.stack[0] | test("^crunch_report \\(python_locks.py:[0-9]+\\)$")) and (.waiters.stack[0] | function) == "serve")'
	expect 'part(.cause.kind == "unknown") < 0.15'
	report perf-locks why -i run.json
	has '^1\. .*the GIL, held while running in crunch_report' err
	has 'hog\[[0-9]+\] held it' err
	has 'another process' err
}

test_why_names_a_call_that_keeps_the_gil() {
	trace gil why
	expect 'adds_up and (.findings[0] | is("sleep"; "holder") and .cause.call == "usleep")'
	report perf-locks why -i run.json
	tr -s '\n ' ' ' <err >prose
	has 'call_library \(python_locks.py' prose
}

test_why_names_the_handler() {
	trace logging why
	expect 'adds_up and (.findings[0] | is("sleep"; "holder") and locks == ["Handler.lock"] and
		(.cause.stack | functions[:2]) == ["keep_waiting", "SlowHandler.emit"] and
		(.waiters.stack[0] | function) == "log_request")'
}

test_frames_lie_among_the_native_ones() {
	trace callback pthread -v --max-stack 32 -Y mutex
	expect 'called_by("add_item") | all(.stack | map(select(test("python_locks.py|^qsort"))) |
		map(function | sub("\\+.*|.*\\."; "") | sub("_r$"; "")) | .[:4] == ["add_item", "compare", "qsort", "sort_items"])'
}

# One that is freed before the reader gets to it is lost, and has no other's name.
test_code_that_takes_anothers_place() {
	trace generated pthread -Y mutex
	expect '[rows("^job_")[] | [.caller, .wait.count]] - [range(20) | ["job_\(.) (made_\(.).py:2)", 1]] == []'
	# shellcheck disable=SC2016
	expect '(rows("^job_") | count) as $shown | $shown >= 3 and $shown + .lost.events + .lost.stacks >= 20'
}

test_the_table_fits_100_columns() {
	trace locks pthread
	report perf-locks pthread -i run.json
	has 'Ledger.post \(python_locks.py:[0-9]+\)$' err
	lacks '^.{101}' err
}

test_every_format() {
	local format
	trace lock pthread -o -v
	for format in folded csv html; do
		perf-locks pthread -i run.json -o -v --format $format --output shown 2>/dev/null
		unpack_page shown
		has 'add_item \(python_locks.py' shown
	done
	perf-locks pthread -i run.json --format pprof --output shown 2>/dev/null
	zgrep -qa 'add_item (python_locks.py)' shown
}

test_stuck_finds_a_deadlock() {
	look deadlock 3
	expect two_in_a_cycle
}

test_stuck_behind_the_gil() {
	look gil 0
	expect '[.threads[] | select(.blocked) | [.comm, .type]] == [["waiter", "gil"]] and
		(.findings[0] | is("sleep"; "holder") and any(.cause.stack[]; test("call_library")))'
}

test_in_a_container() {
	begin lock "${CONTAINER[@]}"
	follow "$(pgrep -P $!)" pthread -o
	expect known_cart_lock
	look deadlock 3 "${CONTAINER[@]}"
	expect two_in_a_cycle
}

# The probes know nothing of this process until it sleeps.
test_a_child_that_nobody_expected() {
	json pthread -o -- sh -c '"$@"; true' sh "${WORKLOAD[@]}" lock
	expect 'called_by("add_item") | map(select(.lock == "cart_lock" and .holder.comm == "holder")) | count >= 2'
}

test_an_unknown_version() {
	PYTHONHOME=$(dirname "$(dirname "$PYTHON")") && export PYTHONHOME
	with_other_version Py_Version 2 c
	trace lock pthread --idle -v
	expect 'any(.notes[]; test("is a build of Python 3.99.*only native frames")) and all(.rows[]; .runtime != "python") and
		(any(.rows[].stack[]?; test("\\.py")) | not)'
}

if "$PYTHON" -VV | grep -q free-threading; then
	test_a_critical_section() {
		trace section pthread -o
		expect 'waited("scene_section.<locals>.add_order"; "add_order"; "mutex"; "list object"; "holder"; "scene_section.<locals>.sort_orders")'
		trace section why
		expect 'adds_up and (.findings[0] | is("sleep"; "holder") and .cause.call == "usleep" and locks == ["list object"])'
		look section 0
		expect '[.threads[] | select(.blocked) | [.comm, .lock]] == [["waiter", "list object"]]'
	}
	test_a_busy_thread_holds_nobody_up() {
		trace hog why
		expect '.verdict != "locks" and (any(.findings[].chain[]; .type == "gil") | not)'
	}
	# shellcheck disable=SC2046
	[ $# -gt 0 ] || set -- $(grep -oP '^\t?test_\K\w+(?=\(\))' "$0" | grep -vE 'gil|hog')
fi
# Up to 3.10 the version is told by the functions, so none is unknown.
if [ $# = 0 ] && "$PYTHON" -c 'import sys; sys.exit(sys.version_info >= (3, 11))'; then
	# shellcheck disable=SC2046
	set -- $(grep -oP '^test_\K\w+(?=\(\))' "$0" | grep -v unknown_version)
fi
run_tests "$@"
