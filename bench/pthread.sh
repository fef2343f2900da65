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
for _ in $(seq "${ROUNDS:-5}"); do
	sample storm.untraced "$(threads storm 4 1000)"
	sample storm.traced "$(perf-locks pthread --format json --output "$DATA/run" -- threads storm 4 1000 2>/dev/null)"
	sample waits "$(jq '[.rows[].wait.count] | add' "$DATA/run")"
	sample lost "$(jq .lost.events "$DATA/run")"
	sample other.untraced "$(threads syscalls 2000000)"
	sample other.traced "$(perf-locks pthread --output /dev/null -p $$ -- threads syscalls 2000000)"
done
sample hold "$(perf-locks pthread -q --hold --output /dev/null -- threads storm 1 500)"

echo "storm: $(figure waits) futex waits counted a second, $(figure lost) lost"
echo "another process's getppid(): $(figure other.untraced) a second untraced; keeps $(ratio other.traced other.untraced)"
echo "uncontended pairs a second: $(figure alone.untraced) untraced, $(figure hold) with --hold"
target "an uncontended loop's speed, to untraced" alone.traced alone.untraced '>=' 0.98
target "a short-hold storm's speed, to untraced" storm.traced storm.untraced '>=' 0.75
finish
