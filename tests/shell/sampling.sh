#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "why" where threads switch too often to record it all, and looks sample them.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$TOP/tests/shell/lib/why.sh"

test_shares_are_right_within_five_points() {
	local lock
	json why -- busy_locks 5
	expect 'adds_up and (.waited_ns | near(waits(""); 0.1))'
	for lock in brief_lock middle_lock slow_lock; do
		expect "(part(locks[0] == \"$lock\") - (waits(\"$lock\") | add) / (waits(\"\") | add) | fabs) < 0.05"
	done
	expect 'first(.findings[] | select(locks[0] == "slow_lock")) | is("sleep"; "slow") and (.cause.stack | passes("hold_long"))'
}

test_an_estimate_has_its_error() {
	PERF_LOCKS_SAMPLE=1 json why -- busy_locks 1
	expect 'first(.findings[] | select(locks[0] == "brief_lock")) |
		.estimated_ns > .wait_ns / 2 and .error_ns > 0 and .error_ns <= .estimated_ns'
	report perf-locks why -i run.json
	has '^   About [0-9.]+ m?s ± [0-9.]+ m?s of waiting' err
}

# Each is met by many looks, so it is counted once, and timed to its end.
test_long_waits_stay_exact() {
	local scene
	for scene in sleep:take_nap running:crunch_numbers; do
		PERF_LOCKS_SAMPLE=1 explain -- slow_holder "${scene%:*}" 3 200
		expect "(.findings[0] | is(\"${scene%:*}\"; \"holder\"; \"${scene#*:}\")) and (.rows | map(select(.lock == \"order_lock\")) | count == 3)"
	done
}

test_a_chain_is_followed() {
	PERF_LOCKS_SAMPLE=1 json why -- shopd
	expect '.findings[0] | is("pipe"; "flusher"; "flush_journal") and locks == ["cart_lock", "journal_lock"]'
}

# The second library is loaded at the addresses of the first.
test_first_waits_in_a_library_have_names() {
	local samples
	for samples in 0 1; do
		PERF_LOCKS_SAMPLE=$samples json why -- plugins turns "$WORKLOADS"/plugin-{a,b}.so 1 400
		expect '.findings[:2] | map([locks[0], (.waiters.stack[0] | sub("\\+.*"; "")), .cause.kind]) ==
			[["lock_b", "wait_in_b", "sleep"], ["lock_a", "wait_in_a", "sleep"]]'
	done
}

test_a_thousand_busy_threads() {
	lingering shards 1000
	json why -p $! --duration 1
	expect 'adds_up and .waiting_threads >= 900 and (.bottlenecks[0] | .section == "update_shard" and .link.type == "mutex")'
}

run_tests "$@"
