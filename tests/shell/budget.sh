#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# --max-overhead: detail goes, and counts stay.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/watch.sh
. "$TOP/tests/shell/lib/watch.sh"

JQ_FUNCTIONS+='
	def shed_all: .overhead | .shed_ns.stacks > .shed_ns.intervals and .shed_ns.intervals > 0 and .spent_ns > .allowed_ns;'

# The workload counts its own sleeps, of which one for each thread may be in a page fault.
test_a_storm_keeps_its_counts() {
	report perf-locks serve --causes --source pthread --max-overhead 0.1 --textfile page -- hand_overs convoy 8 1500
	awk -v sleeps="$(cat out)" '/^perf_locks_waits_total.*caller="hot/ { count += $NF } /^perf_locks_lost_/ { lost += $NF }
		END { exit !(sleeps > 300 && count <= sleeps && count + lost + 8 >= sleeps) }' page
	has '^perf_locks_shed_seconds_total\{what="intervals"\} [0-9.]*[1-9]' page
}

test_why_samples_a_storm() {
	json why --source pthread --max-overhead 0.1 -- hand_overs convoy 8 2500
	expect 'adds_up and (.findings | map(.estimated_ns // 0) | add) > .waited_ns / 2 and
		(.findings[0].waiters.stack[0] | test("^hot"))'
}

# Its first facts are dropped with the rest of the busy lock's.
test_a_stall_amid_shedding() {
	watch_stalls --max-overhead 0.01 -- 30 2000 sleep:400
	expect 'keepers | length == 1 and (.[0] | is_stall("sleep"; "sleep"; "take_nap") and any(.notes[]; test("only counted")))'
}

test_nothing_goes_within_the_budget() {
	json why --max-overhead 100 -- known_waits pipe 2 100
	expect '.overhead | .spent_ns > 0 and .spent_ns < .allowed_ns and .shed_ns == {stacks: 0, intervals: 0}'
	lacks overhead err
}

test_a_filter_keeps_its_stacks() {
	json why --source pthread --max-overhead 0.1 -S hot -- hand_overs hot 4 400
	expect 'shed_all and all(rows("^hot")[]; .stack | length > 1)'
}

test_serve_tells_what_it_shed() {
	report perf-locks serve --causes --source pthread --max-overhead 0.1 --textfile page -- hand_overs hot 4 400
	has '^perf_locks_overhead_seconds_total 0\.[0-9]*[1-9]' page
	has '^perf_locks_shed_seconds_total\{what="intervals"\} [0-9.]*[1-9]' page
	promtool check metrics <page
}

test_refusals() {
	refuses 129 'not a percentage from 0.01 to 100' perf-locks why --max-overhead 0 -- true
	refuses 129 'not a percentage from 0.01 to 100' perf-locks watch --max-overhead 2x
	refuses 129 'for a live trace' perf-locks why --max-overhead 2 -i "$TOP/tests/data/run-v1.json"
}

run_tests "$@"
