#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# CRuby's locks and frames, in the interpreter that RUBY names.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/machines.sh
. "$TOP/tests/shell/lib/machines.sh"

RUBY=${RUBY:-/usr/bin/ruby}
SCRIPT=$TOP/tests/workloads/ruby_locks.rb
WORKLOAD=("$RUBY" "$SCRIPT")

# shellcheck disable=SC2016
JQ_FUNCTIONS+='
	def known_cart_lock($holder): waited("add_item"; "add_item"; "mutex"; "CART_LOCK"; "holder"; $holder) and
		any(called_by("add_item")[]; .holder.caller // "" | function == $holder);
	def names_the_hog: adds_up and (first(.findings[] | select(.cause.kind | test("runqueue|wakeup") | not)) |
		is("running"; "hog") and .chain[0].type == "gvl" and .chain[0].lock == "GVL" and
		(.cause.stack[0] | function) == "crunch_report" and (.waiters.stack[0] | function) == "serve");
	def two_in_a_cycle: [.threads[] | select(.blocked)] as $blocked |
		($blocked | map([.comm, .runtime, .lock, (.stack[0] | function)]) | sort) ==
			[["refund", "ruby", "@lock", "post"], ["settle", "ruby", "CART_LOCK", "add_item"]] and
		($blocked | map(.holder)) == ($blocked | map(.tid) | reverse) and .findings[0].cause.kind == "deadlock";'

test_locks() {
	local line
	line=$(grep -n 'line: add_item' "$SCRIPT" | cut -d: -f1)
	trace locks pthread -o
	expect "known_cart_lock(\"audit_cart\") and all(called_by(\"add_item\")[]; .runtime == \"ruby\") and
		any(.rows[]; .caller == \"add_item (ruby_locks.rb:$line)\")"
	expect 'waited("post"; "post"; "mutex"; "@lock"; "holder"; "reconcile")'
	expect 'long_waits_in == ["add_item", "post"] and .hidden_ns > 5e8'
}

test_idle_threads_of_a_command() {
	json pthread -- "${WORKLOAD[@]}" lock
	expect 'long_waits_in == ["add_item"] and (called_by("add_item") | map(select(.type == "mutex" and is_own_lock)) | known(3; 100))'
	json pthread --idle -- "${WORKLOAD[@]}" lock
	expect 'any(called_by("await_job")[]; .type == "condvar")'
}

# On one CPU, a woken thread often runs before its waker has let go of the condition's own mutex.
test_a_stripped_libc_adds_no_waits() {
	for _ in 1 2 3 4; do
		plain_libc taskset -c 0 perf-locks pthread --format json --output run.json -- "${WORKLOAD[@]}" lock
		expect 'called_by("add_item") | map(select(.lock == "CART_LOCK")) | count == 3'
	done
}

test_the_main_thread_waits() {
	trace main pthread -o
	expect 'known_cart_lock("scene_main")'
	look main 0
	expect "[.threads[] | select(.blocked) | [.tid, .lock]] == [[$PID, \"CART_LOCK\"]] and (.findings[0] | is(\"sleep\"; \"holder\"))"
}

# The queue moves only after the first snapshot: a wait that ends before that is not seen.
test_a_convoy_from_before_the_trace() {
	lingering "${WORKLOAD[@]}" convoy >/dev/null
	json why -p $! -- sh -c 'sleep 0.6; touch go; sleep 2'
	expect 'adds_up and part(.cause.kind == "unknown") < 0.05 and
		mostly(.cause.kind == "sleep" and .oldest_ns > 0 and (.max_ns | at_least(600)))'
}

test_a_fork() {
	trace fork pthread -o
	expect 'known_cart_lock("scene_main")'
}

test_a_wait_for_the_gvl() {
	trace gvl pthread -o -Y gvl
	expect 'called_by("answer_ping") | all(.lock == "GVL") and (total | at_least(100) and near(waits("answer_ping"); 0.05)) and
		(map(select(.holder.comm == "holder" and (.holder.caller // "" | test("^(crunch_report|now|scene_gvl) ")))) | count >= 3)'
}

test_why_names_the_hog() {
	trace hog why
	expect names_the_hog
	report perf-locks why -i run.json
	has '^1\. .*the GVL, held while running in crunch_report' err
	has 'Only one thread runs Ruby' err
}

test_compiled_code() {
	WORKLOAD=("$RUBY" -W0 --yjit "$SCRIPT")
	trace hog why
	expect names_the_hog
}

test_why_names_a_sleep() {
	trace lock why
	expect 'adds_up and (.findings[0] | is("sleep"; "holder") and locks == ["CART_LOCK"] and
		(.cause.stack | functions | .[0] == "await_waiter" and index("audit_cart")))'
}

test_a_pool() {
	RUBYLIB=$(dirname "$(dpkg -L ruby-connection-pool | grep '/connection_pool.rb$')") trace pool why
	expect '.findings[0] | is("sleep"; "client") and .chain[0].type == "pool" and .chain[0].lock == "connection_pool" and
		(.cause.stack[0] | function) == "query_stock"'
}

test_stuck_finds_a_deadlock() {
	look deadlock 3
	expect two_in_a_cycle
}

test_in_a_container() {
	begin main "${CONTAINER[@]}"
	follow "$(pgrep -P $!)" pthread -o
	expect 'known_cart_lock("scene_main")'
	look deadlock 3 "${CONTAINER[@]}"
	expect two_in_a_cycle
}

test_a_file_that_has_changed_names_no_lock() {
	cp "$SCRIPT" shop.rb
	WORKLOAD=("$RUBY" shop.rb)
	begin lock
	sleep 3
	sed -i s/CART_LOCK/OTHER_LOCK/ shop.rb
	follow $! pthread -o -Y mutex
	expect 'called_by("add_item") | map(select(is_own_lock)) | count >= 3 and all(.lock // "0x" | startswith("0x"))'
}

test_an_unknown_version() {
	WORKLOAD=("$RUBY" --disable-gems -e 'File.write("ready", ""); sleep 1.5')
	with_other_version ruby_version 0 9
	trace none why
	expect '.verdict == "cannot_tell" and any(.notes[]; test("is a build of Ruby 9.*only native frames"))'
}

run_tests "$@"
