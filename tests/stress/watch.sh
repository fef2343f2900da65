#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The flight recorder, for longer than "make test" has.
# shellcheck source=tests/stress/lib/stress.sh
. "$(dirname "$0")/lib/stress.sh"
# shellcheck source=tests/shell/lib/watch.sh
. "$TOP/tests/shell/lib/watch.sh"

test_three_stalls_in_a_minute() {
	three_stalls 15000
	expect 'length == 3 and all(.duration_ns < 35e7)'
}

test_a_deadlock_within_a_second() {
	local seen
	background perf-locks watch --format json -- sh -c 'exec stalls 4 500 deadlock:0 >/dev/null' >run.json
	await test -s run.json
	seen=$(date +%s%N)
	figure "a deadlock was logged $(((seen - $(jq 'select(.kind == "begin").ns' "$MEASURED")) / 1000000 - 100)) ms past the threshold"
	expect "$seen - .time_ns < 11e8"
}

test_a_hang_outlasts_the_window() {
	watch_stalls --dir saved -- 4 100 sleep:16000 pipe:300
	expect 'keepers | map([.id, .ongoing, kind]) == [[1, true, "sleep"], [1, false, "sleep"], [2, false, "pipe"]] and
		(.[1] | .duration_ns > 159e8 and (.notes[0] | test("of the first 10")))'
}

# Some are killed as a new file appears, and the others at any time.
test_kills_leave_no_broken_file() {
	local round file
	RANDOM=19
	mkdir saved
	for round in $(seq 40); do
		background perf-locks watch --threshold 5ms --dir saved --dir-size 3M -- \
			stalls 30 5 sleep:10 pipe:10 running:10 sleep:25 pipe:25 running:25 sleep:60 pipe:60 sleep:9000 >/dev/null
		if ((round % 2)); then
			sleep "1.$((RANDOM % 900 + 100))"
		else
			touch started
			until [ saved -nt started ]; do sleep 0.001; done
			sleep "0.0$((RANDOM % 10))"
		fi
		# The workload is our own child's.
		# shellcheck disable=SC2046
		kill -KILL $! $(pgrep -P $!)
		wait $! || true
		for file in saved/* saved/.[!.]*; do
			[ ! -e "$file" ] || perf-locks why -i "$file" 2>err || fail "$(cat err)"
		done
	done
	figure "40 kills left $(find saved -type f | wc -l) whole files"
	[ "$(find saved -type f | wc -l)" -gt 3 ]
}

run_tests "$@"
