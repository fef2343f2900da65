#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every answer of the fast stack walk against the kernel's unwinder.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"

export PERF_LOCKS_CHECK_STACKS=1
LOAD='for kind in mutex spinlock mixed; do storm $kind 1; done; perf bench sched messaging -g 2 -l 50'

# In a guest, the reader may learn too slowly for most stacks to be walked.
agrees() {
	expect '.notes[] | capture("(?<walked>\\d+) walked, (?<unwound>\\d+) unwound, (?<checked>\\d+) checked, (?<bad>\\d+) mis") |
		map_values(tonumber) | .bad == 0 and .checked == .walked and .walked > 0 and (env.GUEST_KERNEL or .walked > ([100, .unwound] | max))' "$1"
}

test_callers() {
	json contention -a -- sh -c "$LOAD"
	agrees run.json
}

test_whole_stacks_beside_a_second_tracer() {
	json contention -a -v -- perf-locks contention -a --format json --output inner.json -- sh -c "$LOAD"
	agrees run.json
	agrees inner.json
}

test_unwinder_alone() {
	PERF_LOCKS_UNWINDER_ONLY=1 json contention -- known_waits pipe 5 100
	expect '(pipe | known(5; 100)) and any(.notes[]; test(": 0 walked"))'
}

run_tests "$@"
