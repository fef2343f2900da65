#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Locks that programs and libraries make for themselves; what is left out as idle; rows of many locks.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$TOP/tests/shell/lib/why.sh"

# Three clerks take eight turns each, and all but the first turn are waited for.
# shellcheck disable=SC2016
JQ_FUNCTIONS+='
	def long: [.rows[] | select(.wait.total_ns > 5e7)];
	def turns($type; $caller): long | all(.type == $type and (.caller | startswith($caller + "+"))) and
		count >= 20 and (total | near(waits("clerk"); 0.05));'

# On a busy host, a clerk that is woken would lose its turn.
renice -n -15 -p $$ >/dev/null

test_turns_are_no_idleness() {
	local type
	for type in condvar semaphore futex; do
		json pthread -- home_made $type
		expect "turns(\"$type\"; \"enter\") and (long | length == 1) and (.hidden_ns | at_least(4 * 400))"
	done
}

test_turns_under_musl() {
	json pthread -- home_made-musl condvar
	expect 'turns("condvar"; "enter") and (long | length == 1)'
}

test_why_names_the_holder() {
	local scene
	for scene in condvar futex openmp; do
		json why -- home_made $scene
		expect 'adds_up and as_measured and mostly(is("sleep"; "clerk"; "write_entry"))'
	done
}

test_openmp() {
	json pthread -- home_made openmp
	expect 'turns("mutex"; "update_books") and (long | all(.runtime == "openmp"))'
}

test_a_wrapper_is_skipped() {
	json pthread -- home_made wrapped
	expect 'turns("mutex"; "grab")'
	json pthread --wrappers 'gr?b' -- home_made wrapped
	expect 'turns("mutex"; "update_books")'
}

test_jemalloc() {
	json pthread -o -- env LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=narenas:1,tcache:false,background_thread:true \
		home_made allocate
	expect '.rows | count > 0 and (max_by(.wait.total_ns) | .type == "mutex" and (.caller | startswith("churn+")))'
}

test_the_user_overrules() {
	json pthread --idle-in update_books -- home_made futex
	expect 'long == [] and (.hidden_ns | at_least(5 * 400))'
	json pthread -- home_made gate
	expect 'long == []'
	json why --busy-in enter -- home_made gate
	expect '.findings[0] | is("sleep"; "home_made") and (.wait_ns | at_least(100)) and .waiters.comm == "clerk"'
	lingering home_made gate
	json stuck -p $!
	expect '.findings == []'
	json stuck --busy-in enter -p $!
	expect '.findings | map(.waiters.comm) == ["clerk"]'
}

test_hidden_time_is_told() {
	local hidden
	json pthread -- home_made gate
	hidden=$(jq .hidden_ns run.json)
	expect '.hidden_ns | at_least(100) and . <= 7 * elapsed[0]'
	cp run.json saved.json
	report perf-locks pthread -i saved.json
	has '^[0-9.]+ m?s of waiting is left out as idle; --idle shows it$' err
	json pthread -i saved.json
	expect ".hidden_ns == $hidden"
	lingering home_made gate
	json pthread -p $! --duration 0.2
	expect '.hidden_ns >= 0.9 * .duration_ns and long == []'
	kill $!
	json pthread --idle -- home_made gate
	expect '.hidden_ns == 0 and any(.rows[]; .type == "condvar" and .lock == "vacant")'
}

# A condition variable has two futex words, which its waiters use by turns.
test_a_condition_is_one_object() {
	json pthread -l -Y condvar -- home_made condvar
	expect '.rows | map(.lock) == ["vacant"]'
}

test_many_locks_share_a_row() {
	json pthread -- home_made table
	expect 'rows("^visit_buckets") | known(40; 2) and .[0].locks == 40 and .[0].lock == "buckets"'
	cp run.json saved.json
	report perf-locks pthread -i saved.json
	has 'buckets \(40 locks\) +mutex +visit_buckets' err
	json pthread -l -- home_made table
	expect '[.rows[] | select(.lock | startswith("buckets"))] | length == 40 and all(.wait.count == 1 and (has("locks") | not))'
}

run_tests "$@"
