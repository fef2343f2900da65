#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Reading a large recording, beside upstream perf.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"
need_peer

# record NAME EVENTS: makes a recording with at least that many, and prints how many it has.
record() {
	local seconds=1 events=0
	while [ "$events" -lt "$2" ]; do
		unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"' sh \
			perf-locks record -N -o "$DATA/$1" -- storm spinlock $seconds >/dev/null 2>"$DATA/log"
		events=$(grep -oP '\d+(?= samples)' "$DATA/log")
		seconds=$((seconds * $2 * 12 / 10 / (events + 1) + 1))
	done
	echo "$events"
}

events=$(record large 1000000)
larger=$(record larger $((events * 2)))
for _ in $(seq "${ROUNDS:-5}"); do
	timed perf "$PEER_PERF" lock contention -i "$DATA/large"
	timed ours perf-locks contention -i "$DATA/large"
	timed larger perf-locks contention -i "$DATA/larger"
done

echo "$events events: perf $(figure perf.ms) ms, $(figure perf.kib) KiB"
echo "          perf-locks $(figure ours.ms) ms, $(figure ours.kib) KiB"
echo "$larger events: perf-locks $(figure larger.ms) ms, $(figure larger.kib) KiB"
target "reading a recording, to perf's time" ours.ms perf.ms '<=' 0.50
target "memory for twice the events, to that for once" larger.kib ours.kib '<=' 1.25
finish
