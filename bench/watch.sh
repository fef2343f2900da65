#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What the flight recorder costs a machine that has nothing to do.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$TOP/tests/shell/lib/postgres.sh"
trap 'stop_started; stop_clusters; rm -rf "$DATA"' EXIT

PERIOD=10

# The nanoseconds that its threads have run for.
reader_time() {
	cat "/proc/$watcher/task/"*/schedstat | awk '{ sum += $1 } END { printf "%.0f", sum }'
}

start_cluster "$DATA/db" 0
perf-locks watch -a --pgdata "$PGHOST" >/dev/null &
watcher=$!
STARTED+=("$watcher")
sleep 5
for _ in $(seq "${ROUNDS:-5}"); do
	before=$(reader_time)
	probes=$(bpf_time sleep $PERIOD | awk '{ print $5 }')
	sample idle "$(awk "BEGIN { print ($(reader_time) - $before + $probes) / 1e7 / $PERIOD }")"
done
sample resident "$(awk '/^VmHWM/ { print $2 / 1024 }' "/proc/$watcher/status")"
# Each map once, though it may have several descriptors.
sample maps "$(cat "/proc/$watcher/fdinfo/"* | awk '$1 == "memlock:" { bytes = $2 } $1 == "map_id:" && !seen[$2]++ { sum += bytes }
	END { print sum / 2^20 }')"

echo "watch -a: its maps have $(figure maps) MiB, of which the rings count as resident too"
bound "watch -a, idle: percent of one CPU, probes included" idle '<=' 0.3
sample memory "$(awk "BEGIN { print $(awk '/^RssAnon/ { print $2 / 1024 }' "/proc/$watcher/status") + $(figure maps | cut -d' ' -f1) }")"
echo "watch -a: its peak resident memory is $(figure resident) MiB"
bound "watch -a: its heap and its maps, in MiB" memory '<=' 96
finish
