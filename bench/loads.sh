#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What tracing costs real servers that fill the machine. LOADS picks from them, and TRACERS from
# perf, pthread, mysql, why and watch.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$TOP/tests/shell/lib/postgres.sh"
[[ ${TRACERS:-perf} != *perf* ]] || need_peer
trap 'stop_started; stop_clusters; rm -rf "$DATA"' EXIT

for program in db_bench memcached memcaslap mariadb-install-db sysbench; do
	command -v $program >/dev/null || { echo "There is no $program. Run scripts/deps bench." >&2 && exit 2; }
done

ROUNDS=${ROUNDS:-5}
LENGTH=3
# Rounds go on until each median is surer than the narrowest margin, or there are too many.
MARGIN=0.03
# Fewer give no 95% interval.
FEWEST_ROUNDS=6
declare -A LIMITS=([pthread]=0.97 [why]=0.93 [watch]=0.97 [mysql]=0.97)

# Runs a command, and leaves in the file $0 for how many ticks all CPUs were busy meanwhile.
# shellcheck disable=SC2016
COUNT_TICKS='busy() { awk "NR == 1 { print \$2 + \$3 + \$4 + \$7 + \$8 }" /proc/stat; }
	before=$(busy) && "$@" && echo $(($(busy) - before)) >"$0"'

# measure NAME TRACER: samples the figure that $load prints, as $pattern finds it, and the CPU time for each.
measure() {
	local front=() figure
	case $2 in
	perf) front=("$PEER_PERF" lock contention -abq --) ;;
	pthread | why) front=(perf-locks "$2" --output /dev/null "${traced[@]}" --) ;;
	mysql) front=(perf-locks contention --source mysql --output /dev/null "${traced[@]}" --) ;;
	watch) front=(perf-locks watch -a "${cluster[@]}" --) ;;
	esac
	if ! "${front[@]}" sh -c "$COUNT_TICKS" "$DATA/ticks" "${load[@]}" >"$DATA/out" 2>"$DATA/log" ||
		! figure=$(grep -oP -m 1 "$pattern" "$DATA/out"); then
		echo "No figure from: ${front[*]} ${load[*]}" >&2
		tail "$DATA/out" "$DATA/log" >&2
		exit 1
	fi
	sample "$1.$2" "$figure"
	sample "$1.$2.cpu" "$(awk "BEGIN { print $(cat "$DATA/ticks") / $figure }")"
}

# is_sure NAME TRACER...
is_sure() {
	local tracer
	for tracer in "${@:2}"; do
		awk "BEGIN { exit $(uncertainty "$1.$tracer" "$1.untraced") >= $MARGIN }" || return
	done
}

# compare NAME TRACER...: each takes its turn at going first.
compare() {
	local name=$1 all=(untraced) ours=() round turn tracer
	for tracer in perf "${@:2}"; do
		[[ " ${TRACERS:-$tracer} " == *" $tracer "* ]] || continue
		all+=("$tracer")
		[ "$tracer" = perf ] || ours+=("$tracer")
	done
	for ((round = 0; round < ROUNDS * 10; round++)); do
		if ((round >= ROUNDS * 2 && round >= FEWEST_ROUNDS)) && is_sure "$name" "${ours[@]}"; then break; fi
		for turn in "${!all[@]}"; do measure "$name" "${all[(turn + round) % ${#all[@]}]}"; done
	done
	echo "$name: $(figure "$name.untraced") a second untraced, in $round rounds"
	[ "${all[1]:-}" != perf ] || echo "perf lock contention keeps $(ratio "$name.perf" "$name.untraced")"
	for tracer in "${ours[@]}"; do
		target "$name under $tracer, to untraced" "$name.$tracer" "$name.untraced" '>=' "${LIMITS[$tracer]}"
		echo "   the machine's CPU time for each: $(ratio "$name.$tracer.cpu" "$name.untraced.cpu")"
	done
}

# Each run begins with the same database: one that went on growing would favour the earlier run.
load_rocksdb() {
	local options=(--db "$DATA/rocksdb" --num 200000 --compression_type none)
	db_bench "${options[@]}" --benchmarks fillseq,compact >/dev/null 2>&1
	mv "$DATA/rocksdb" "$DATA/rocksdb.filled"
	pattern='^readwhilewriting .* \K[0-9]+(?= ops/sec)'
	load=(sh -c 'rm -rf "$0" && cp -r "$0.filled" "$0" && exec "$@"' "$DATA/rocksdb"
		db_bench "${options[@]}" --use_existing_db --benchmarks readwhilewriting --threads 8 --duration "$LENGTH")
	compare db_bench pthread why watch
	pattern='^fillrandom .* \K[0-9]+(?= ops/sec)'
	load=(db_bench "${options[@]}" --benchmarks fillrandom --threads 8 --duration "$LENGTH")
	compare fillrandom why watch
	# A short command pays for our first sight of its libraries, too.
	load[-1]=2
	LIMITS[pthread]=0.96
	compare short_fillrandom pthread
	LIMITS[pthread]=0.97
}

load_mariadb() {
	local server=(--no-defaults --user=mysql --datadir="$DATA/mariadb/data") socket=$DATA/mariadb/socket
	local sysbench=(sysbench oltp_read_write --mysql-socket="$socket" --mysql-user=root --mysql-db=shop --tables=4 --table-size=20000)
	install -d -o mysql "$DATA/mariadb"
	mariadb-install-db "${server[@]}" --skip-test-db >/dev/null 2>&1
	PATH=$PATH:/usr/sbin mariadbd "${server[@]}" --skip-networking --socket="$socket" --innodb-flush-log-at-trx-commit=0 2>/dev/null &
	STARTED+=($!)
	traced=(-p $!)
	timeout 60 sh -c 'until mariadb --no-defaults --socket="$0" -e "create database shop" 2>/dev/null; do sleep 0.2; done' "$socket"
	"${sysbench[@]}" prepare >/dev/null
	pattern='^ +transactions: +[0-9]+ +\(\K[0-9]+'
	load=("${sysbench[@]}" --threads=16 --time="$LENGTH" run)
	"${load[@]}" >/dev/null
	compare mariadb mysql why watch
	stop_started
}

# It picks a free port, and writes that to the file.
load_memcached() {
	install -d -o nobody "$DATA/memcached"
	MEMCACHED_PORT_FILENAME=$DATA/memcached/port memcached -u nobody -l 127.0.0.1 -p -1 -U 0 -t 4 -m 256 &
	STARTED+=($!)
	traced=(-p $!)
	timeout 30 sh -c 'until [ -s "$0" ]; do sleep 0.05; done' "$DATA/memcached/port"
	pattern='^Run time: .* TPS: \K[0-9]+'
	load=(memcaslap -s "127.0.0.1:$(awk '/^TCP INET:/ { print $3 }' "$DATA/memcached/port")" -B -T 2 -c 32 -X 100 -t "${LENGTH}s")
	"${load[@]}" >/dev/null
	compare memcached pthread why watch
	stop_started
}

# With no disk to wait for, the probes' cost is not hidden.
load_postgres() {
	local script
	start_cluster "$DATA/db" 10 'fsync = off' 'autovacuum = off' 'shared_buffers = 512MB' 'max_wal_size = 20GB'
	pgbench -n -S -c 4 -T 2 >/dev/null
	cluster=(--pgdata "$PGHOST") traced=(--pgdata "$PGHOST")
	pattern='^tps = \K[0-9]+'
	for script in select-only tpcb-like; do
		load=(pgbench -n -b "$script" -c 16 -j 2 -T "$LENGTH")
		compare "$script" why watch
	done
	stop_clusters
	CLUSTERS=()
}

for name in ${LOADS:-rocksdb memcached mariadb postgres}; do
	traced=() cluster=()
	"load_$name"
done
finish
