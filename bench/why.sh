#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What "why" costs real programs, and what it needs itself on a busy machine.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$TOP/tests/shell/lib/postgres.sh"

for program in db_bench memcached memcaslap; do
	command -v $program >/dev/null || { echo "There is no $program. Run scripts/deps bench." >&2 && exit 2; }
done

ROUNDS=${ROUNDS:-5}
WHY=(perf-locks why --output /dev/null)
started=()

stop_started() {
	[ ${#started[@]} = 0 ] || kill "${started[@]}" 2>/dev/null || true
	wait
	started=()
}
trap 'stop_started; stop_clusters; rm -rf "$DATA"' EXIT

# measure NAME PATTERN COMMAND...: samples the figure that it prints.
measure() {
	local figure
	if ! "${@:3}" >"$DATA/out" 2>"$DATA/log" || ! figure=$(grep -oP -m 1 "$2" "$DATA/out"); then
		echo "No figure from: ${*:3}" >&2
		tail "$DATA/out" "$DATA/log" >&2
		exit 1
	fi
	sample "$1" "$figure"
}

# compare NAME ROUNDS PATTERN COMMAND...: alone, and under "why" with the target in $traced.
compare() {
	local name=$1 rounds=$2 pattern=$3 round
	shift 3
	for round in $(seq "$rounds"); do
		# Each goes first in half of the rounds.
		((round % 2)) || measure "$name.untraced" "$pattern" "$@"
		measure "$name.traced" "$pattern" "${WHY[@]}" "${traced[@]}" -- "$@"
		((round % 2 == 0)) || measure "$name.untraced" "$pattern" "$@"
	done
}

# Each run begins with the same database: one that went on growing would favour the earlier run.
rocksdb=(--db "$DATA/rocksdb" --num 200000 --compression_type none)
db_bench "${rocksdb[@]}" --benchmarks fillseq,compact >/dev/null 2>&1
mv "$DATA/rocksdb" "$DATA/rocksdb.filled"
traced=()
compare rocksdb $((ROUNDS * 3)) '^readwhilewriting .* \K[0-9]+(?= ops/sec)' \
	sh -c 'rm -rf "$0" && cp -r "$0.filled" "$0" && exec "$@"' "$DATA/rocksdb" \
	db_bench "${rocksdb[@]}" --use_existing_db --benchmarks readwhilewriting --threads 8 --duration 4

# It picks a free port, and writes that to the file.
install -d -o nobody "$DATA/memcached"
MEMCACHED_PORT_FILENAME=$DATA/memcached/port memcached -u nobody -l 127.0.0.1 -p -1 -U 0 -t 4 -m 256 &
started+=($!)
timeout 30 sh -c 'until [ -s "$0" ]; do sleep 0.05; done' "$DATA/memcached/port"
load=(memcaslap -s "127.0.0.1:$(awk '/^TCP INET:/ { print $3 }' "$DATA/memcached/port")" -B -T 2 -c 32 -X 100 -t 4s)
"${load[@]}" >/dev/null
traced=(-p "${started[0]}")
compare memcached $((ROUNDS * 2)) '^Run time: .* TPS: \K[0-9]+' "${load[@]}"
stop_started

# With no disk to wait for, the probes' cost is not hidden.
start_cluster "$DATA/db" 10 'fsync = off' 'autovacuum = off' 'shared_buffers = 512MB' 'max_wal_size = 20GB'
pgbench -n -S -c 4 -T 2 >/dev/null
traced=(--pgdata "$PGHOST")
for script in select-only tpcb-like; do
	compare $script $((ROUNDS * 3)) '^tps = \K[0-9]+' pgbench -n -b $script -c 16 -j 2 -T 4
done
stop_clusters
CLUSTERS=()

switches() {
	awk '$1 == "ctxt" { print $2 }' /proc/stat
}

# Most switches are the pipe's. The storm gives the analysis waits to explain all the while.
seconds=$((ROUNDS * 6))
nice -n -10 taskset -c 0 perf bench sched pipe -T -l 2000000000 >/dev/null &
started+=($!)
threads storm 4 $(((seconds + 60) * 1000)) >/dev/null &
started+=($!)
before=$(switches) start=$EPOCHREALTIME
timed machine "${WHY[@]}" -a --source kernel,pthread -- sh -c "sleep $seconds; date +%s.%N >$DATA/end"
sample answer.seconds "$(awk "BEGIN { print $EPOCHREALTIME - $(cat "$DATA/end") }")"
sample switches "$(awk "BEGIN { print ($(switches) - $before) / ($EPOCHREALTIME - $start) }")"
stop_started
sample one 1
sample mebibyte 1024
sample planned 200000

echo "operations a second: db_bench $(figure rocksdb.untraced), memcached $(figure memcached.untraced)"
echo "transactions a second: select-only $(figure select-only.untraced), TPC-B $(figure tpcb-like.untraced)"
target "db_bench readwhilewriting's throughput, to untraced" rocksdb.traced rocksdb.untraced '>=' 0.93
target "memcached's throughput, to untraced" memcached.traced memcached.untraced '>=' 0.93
target "select-only throughput, to untraced" select-only.traced select-only.untraced '>=' 0.95
target "TPC-B throughput, to untraced" tpcb-like.traced tpcb-like.untraced '>=' 0.95
target "why -a for $seconds s: switches a second, to 200,000" switches planned '>=' 1
target "why -a for $seconds s: peak memory, in MiB" machine.kib mebibyte '<=' 200
target "why -a for $seconds s: seconds from its end to its exit" answer.seconds one '<=' 2
finish
