#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The gain that "why" predicts for a program's first bottleneck, beside what its fix really gives.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$TOP/tests/shell/lib/postgres.sh"
trap 'stop_clusters; rm -rf "$DATA"' EXIT

LENGTH=3
NOTHING=1.1

# pair NAME PATTERN: $before and $after are commands, in whose output the pattern finds a rate.
pair() {
	local name=$1 predicted measured round
	perf-locks why --format json --output "$DATA/run.json" "${traced[@]}" -- "${before[@]}" >/dev/null 2>&1
	predicted=$(jq '.bottlenecks[0].gain // 0' "$DATA/run.json")
	for ((round = 0; round < ${ROUNDS:-5}; round++)); do
		sample "$name.before" "$("${before[@]}" 2>&1 | grep -oP "$2")"
		sample "$name.after" "$("${after[@]}" 2>&1 | grep -oP "$2")"
	done
	measured=$(ratio "$name.after" "$name.before")
	printf '%-24s %9.2f  %-8s %s\n' "$name" "$predicted" "$(jq -r '.bottlenecks[0].gain_limit // "-"' "$DATA/run.json")" "$measured"
	echo "$predicted ${measured%% *}" >>"$DATA/pairs"
}

# postgres_pair NAME BEFORE AFTER PGBENCH_OPTION...: with those settings.
postgres_pair() {
	before=(env PGOPTIONS="$2" pgbench -n -j 2 -T "$LENGTH" "${@:4}")
	after=(env PGOPTIONS="$3" pgbench -n -j 2 -T "$LENGTH" "${@:4}")
	pair "$1" '^tps = \K[0-9]+'
}

printf '%-24s %9s  %-8s %s\n' fix predicted limit measured
traced=()
for scene in slow-call long-computation two-locks readers full-cpus full-cpus-readers mostly-asleep; do
	before=(fixes "$scene" before "$LENGTH") after=(fixes "$scene" after "$LENGTH")
	pair "$scene" '^rate \K[0-9]+'
done
before=(python3 "$TOP/bench/cache.py" before "$LENGTH") after=(python3 "$TOP/bench/cache.py" after "$LENGTH")
pair python-cache '^rate \K[0-9]+'

start_cluster "$DATA/db" 1 'autovacuum = off' 'commit_siblings = 0'
traced=(--pgdata "$PGHOST")
# The delay makes a commit as slow as on a disk across a network.
postgres_pair pg-synchronous_commit '-c commit_delay=2000' '-c commit_delay=2000 -c synchronous_commit=off' -c 16
postgres_pair pg-commit_delay '-c commit_delay=5000' '-c commit_delay=0 -c synchronous_commit=off' -c 32
stop_clusters
CLUSTERS=()

traced=()
rocksdb=(db_bench --db "$DATA/rocksdb" --num 200000 --compression_type none --cache_size 100000000)
"${rocksdb[@]}" --benchmarks fillseq,compact >/dev/null 2>&1
rocksdb+=(--use_existing_db --benchmarks readrandom --threads 16 --duration "$LENGTH")
before=("${rocksdb[@]}" --cache_numshardbits 0) after=("${rocksdb[@]}" --cache_numshardbits 6)
pair rocksdb-cache-shards 'readrandom .* \K[0-9]+(?= ops/sec)'

awk '{ print $1 ? $2 / $1 : 99 }' "$DATA/pairs" | sort -g | tail -n 1 >"$DATA/excess.samples"
awk '{ error = $1 / $2 - 1; print error < 0 ? -error : error }' "$DATA/pairs" >"$DATA/error.samples"
sample missed "$(awk -v nothing=$NOTHING '$2 < nothing && ($1 >= nothing || !$1)' "$DATA/pairs" | wc -l)"
bound "the most that a measured gain is of its bound" excess '<=' 1.10
bound "the error of a prediction" error '<=' 0.25
bound "fixes that gain nothing, and were not called so" missed '<=' 0
finish
