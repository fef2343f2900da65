#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A program's wait is a sleep, and -o follows its lock from holder to holder.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"

BLAME='def victim: rows("^victim\\+"); def held_by($comm): map(select(.holder.comm == $comm)) | total;
	def unknown: map(select(.holder.kind == "unknown")) | total;'

test_waits_are_voluntary_switches() {
	json pthread -- hand_overs hot 4 500
	expect "$(cat out) as \$sleeps | \$sleeps > 200 and (rows(\"^hot\") | count - \$sleeps | fabs) <= 0.01 * \$sleeps"
}

test_calls_that_never_slept() {
	json pthread -- hand_overs unslept 300 50
	expect '.rows | known(1; 50) and .[0].unslept == null'
	json pthread --futex-calls -- hand_overs unslept 300 50
	expect 'rows("^call_in_vain") | length == 1 and (.[0] | .wait.count == 0 and .unslept.count == 300 and .unslept.total_ns > 0)'
	expect 'rows("^victim") | known(1; 50) and .[0].unslept.count == 0'
}

test_no_probe_on_system_calls() {
	json pthread -o -- sh -c 'cat /proc/$PPID/fdinfo/* >links; bpftool prog show >programs'
	awk '$1 == "prog_id:" { print $2 }' links | sort -u | while read -r id; do grep "^$id: " programs; done >ours
	has 'name on_switch' ours
	lacks 'name futex_' ours
}

# The second one's program merely exits.
test_a_killed_waiter_fails() {
	json pthread -- hand_overs killed 1 50
	expect 'rows("^victim") | count == 2 and (.[0].wait | .failed == 1 and .unfinished == 1) and (total | at_least(100))'
}

test_a_stop_does_not_cut_a_wait() {
	json pthread -- hand_overs stopped 1 100
	expect 'rows("^victim") | count == 3 and (total | at_most(waits("victim"))) and
		all(.wait | (.min_ns | at_least(300)) and .failed == 0)'
}

test_forks_have_their_own_locks() {
	json pthread -o -- hand_overs same-address 1 300
	expect "$BLAME"'victim | (held_by("owner") | at_least(300)) and held_by("stranger") == 0'
}

test_a_shared_lock_is_one_lock() {
	json pthread -o -- hand_overs two-addresses 1 100
	expect "$BLAME"'victim | (held_by("first") | at_least(100)) and (held_by("second") | at_least(300)) and
		(total | at_most(waits("victim"))) and all(.[] | select(.holder.kind == "thread"); .holder.stack != null)'
}

test_holders_outside_the_filter() {
	background hand_overs relay 1 100 >tid
	await test -s tid
	json pthread -o --tid "$(cat tid)" -- "${OPEN_GATE[@]}"
	expect "$BLAME"'(.rows | length) == (victim | length) and
		(victim | (held_by("first") | at_least(100)) and (held_by("second") | at_least(300)))'
}

test_holders_on_another_cpu() {
	background taskset -c 0 hand_overs relay 1 100 >tid
	await test -s tid
	taskset -pc 1 "$(cat tid)"
	json pthread -o -C 1 -p $! -- "${OPEN_GATE[@]}"
	expect "$BLAME"'(.rows | length) == (victim | length) and
		(victim | (held_by("first") | at_least(100)) and (held_by("second") | at_least(300)))'
}

test_a_preexisting_wait_follows_the_lock() {
	touch go
	json_unfinished pthread -o -- hand_overs relay 0 100
	expect "$BLAME"'victim | (held_by("first") | at_least(100)) and (held_by("second") | at_least(300)) and
		map(select(.wait.unfinished == 1).holder.comm) == ["second"]'
}

test_a_crowd_has_its_holders() {
	json pthread -o -- hand_overs crowd 2000 50
	expect "$BLAME"'victim | unknown < 0.05 * total and (held_by("sleeper") | at_least(2000 * 50)) and
		(total | at_most(waits("victim"))) and (map(.holder.tid) | unique | length > 1000)'
}

test_stacks_come_back_after_a_burst() {
	json pthread -o -v -M 64 -- hand_overs stacks 512 50
	expect "$BLAME"'victim | (total | at_least(250)) and all(.stack | length > 1)'
}

run_tests "$@"
