#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What tracing pthread locks costs the traced program, and every other process.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"

# A difference of 2% needs many rounds, each side first in half of them.
for round in $(seq "$((${ROUNDS:-5} * 12))"); do
	((round % 2)) || sample alone.untraced "$(threads storm 1 400)"
	sample alone.traced "$(perf-locks pthread --output /dev/null -- threads storm 1 400)"
	((round % 2 == 0)) || sample alone.untraced "$(threads storm 1 400)"
done
# For the loads that are not traced themselves, this is the target.
sleep 3600 &
bystander=$!
trap 'kill $bystander; rm -rf "$DATA"' EXIT

# beside NAME COMMAND...: its figure untraced, and while the bystander is traced.
beside() {
	local name=$1
	shift
	((round % 2)) || sample "$name.untraced" "$("$@")"
	sample "$name.traced" "$(perf-locks pthread --output /dev/null -p $bystander -- "$@")"
	((round % 2 == 0)) || sample "$name.untraced" "$("$@")"
}

for round in $(seq "$((${ROUNDS:-5} * 4))"); do
	beside calls threads syscalls 2000000
	# On one CPU, since across two the wake-ups from idle would hide our cost.
	beside pipe sh -c "taskset -c 0 perf bench sched pipe -l 100000 | awk '/ops.sec/ { print \$1 }'"
	sample storm.untraced "$(threads storm 4 500)"
	sample storm.traced "$(perf-locks pthread --format json --output "$DATA/run" -- threads storm 4 500 2>/dev/null)"
	sample waits "$(jq '[.rows[].wait.count] | add * 2' "$DATA/run")"
	sample lost "$(jq .lost.events "$DATA/run")"
done
sample hold "$(perf-locks pthread -q --hold --output /dev/null -- threads storm 1 500)"

echo "storm: $(figure waits) sleeps counted a second, $(figure lost) lost"
echo "uncontended pairs a second: $(figure alone.untraced) untraced, $(figure hold) with --hold"
target "an uncontended loop's speed, to untraced" alone.traced alone.untraced '>=' 0.98
target "a short-hold storm's speed, to untraced" storm.traced storm.untraced '>=' 0.85
target "another process's getppid() loop, to untraced" calls.traced calls.untraced '>=' 0.97
target "another process's perf bench sched pipe, to untraced" pipe.traced pipe.untraced '>=' 0.93
finish
