#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What tracing PostgreSQL's locks costs pgbench.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$TOP/tests/shell/lib/postgres.sh"
trap 'stop_clusters; rm -rf "$DATA"' EXIT

# With no disk to wait for, the probes' cost is not hidden.
start_cluster "$DATA/db" 10 'fsync = off' 'autovacuum = off' 'shared_buffers = 512MB' 'max_wal_size = 20GB'

# measure NAME SCRIPT [TRACER...]
measure() {
	local name=$1 script=$2
	shift 2
	sample "$name" "$("$@" pgbench -n -b "$script" -c 16 -j 2 -T 1 | grep -oP '^tps = \K[0-9]+')"
}

tracer=(perf-locks postgres -q --pgdata "$PGHOST" --output /dev/null)
pgbench -n -S -c 4 -T 2 >/dev/null
for round in $(seq "$((${ROUNDS:-5} * 6))"); do
	for script in select-only tpcb-like; do
		# Each goes first in half of the rounds.
		((round % 2)) || measure $script.untraced $script
		measure $script.traced $script "${tracer[@]}" --
		((round % 2 == 0)) || measure $script.untraced $script
	done
done
measure hold select-only "${tracer[@]}" --hold --

echo "transactions a second: select-only $(figure select-only.untraced), with --hold $(figure hold); TPC-B $(figure tpcb-like.untraced)"
target "select-only throughput, to untraced" select-only.traced select-only.untraced '>=' 0.97
target "TPC-B throughput, to untraced" tpcb-like.traced tpcb-like.untraced '>=' 0.93
finish
