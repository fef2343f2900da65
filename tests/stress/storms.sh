#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Waits shown and lost, against perf stat's count of the same events.
# shellcheck source=tests/stress/lib/stress.sh
. "$(dirname "$0")/lib/stress.sh"

tear_down() {
	stop_clusters
	[ -z "${PROBES:-}" ] || uprobe_event "-:$PROBES/done"
}

uprobe_event() {
	with_tracefs sh -c 'echo "$1" >>/sys/kernel/tracing/uprobe_events' sh "$1"
}

# Of an address in the server's file.
file_offset() {
	local type offset address size
	readelf -lW "$PG_BIN/postgres" | while read -r type offset address _ size _; do
		if [ "$type" = LOAD ] && (($1 >= address && $1 < address + size)); then printf '%#x' $(($1 - address + offset)); fi
	done
}

# adds_up LABEL MOST-LOST: compares run.json with the file "counted".
adds_up() {
	local counted shown lost
	counted=$(awk -F, '/^[0-9]/ { sum += $1 } END { print sum }' counted)
	shown=$(jq '[.rows[].wait.count] | add' run.json) lost=$(jq .lost.events run.json)
	figure "$1: perf stat $counted, shown $shown, lost $lost"
	expect "$counted > 0 and ($shown + $lost - $counted | fabs) <= 0.001 * $counted and $lost < $2 * $counted"
}

# beside_perf_stat EVENT SUBCOMMAND COMMAND...: both count while the command works. It lingers after
# that, since perf stat misses the waits of a thread's exit.
beside_perf_stat() {
	local event=$1 options=$2
	shift 2
	rm -f idle && mkfifo idle
	LINGER=idle behind_gate "$@"
	with_tracefs perf stat -x, -o counted $event -p $! -- perf-locks $options -p $! \
		--format json --output run.json -- sh -c 'echo >gate; cat idle' 2>err
	kill $!
}

test_kernel() {
	local kind
	for kind in mutex spinlock rwsem; do
		beside_perf_stat '-e lock:contention_end' contention storm $kind 3
		adds_up "kernel $kind" 0.01
	done
	beside_perf_stat '-e lock:contention_end' 'contention -t -v -M 8' storm mutex 1
	adds_up 'kernel, -M 8' 1
	expect '.lost.causes.map_full > 0'
}

test_kernel_within_a_budget() {
	beside_perf_stat '-e lock:contention_end' 'why --source kernel --max-overhead 0.1' storm mutex 1.5
	adds_up 'kernel mutex, why --max-overhead 0.1' 0.01
	expect '.overhead.shed_ns.intervals > 0 and any(.rows[]; .stack_cut and (.stack | length == 1))'
}

# sleeps_add_up LABEL MOST-LOST OPTIONS MS: the workload counts its own sleeps.
sleeps_add_up() {
	perf-locks pthread $3 -S hot --format json --output all.json -- hand_overs hot 64 $4 >counted 2>err
	# -S also lets in the main thread's waits in scene_hot().
	jq '.rows |= map(select(.caller // "" | startswith("scene_hot") | not))' all.json >run.json
	adds_up "$1" $2
}

test_pthread() {
	sleeps_add_up 'pthread mutex' 0.01 '' 3000
}

# under_pgbench OPTIONS PGBENCH-OPTIONS...: with -p, perf stat misses some hits in new backends.
under_pgbench() {
	local options=$1
	shift
	with_tracefs perf stat -x, -o counted -e "$PROBES:done" -a -- \
		perf-locks postgres --pgdata db $options --format json --output run.json -- pgbench -n -j 2 "$@" >out 2>err
}

# Every transaction is a lock of its own, and -C makes a backend for each.
test_postgres() {
	local place semaphore
	readelf -n "$PG_BIN/postgres" | awk -F '[ ,]+' 'wanted { print $3, $7 } { wanted = /Name: (lw)?lock__wait__done/ }' >sites
	[ -s sites ] || skip "perf stat needs a server with USDT probes"
	start_cluster "$PWD/db" 1 'fsync = off' 'autovacuum = off'
	PROBES=locks_test_$$
	while read -r place semaphore; do
		uprobe_event "p:$PROBES/done $PG_BIN/postgres:$(file_offset $place)($(file_offset $semaphore))"
	done <sites
	under_pgbench -l -c 10 -t "$(in_full 10000 1000)"
	adds_up "PostgreSQL, $(in_full 100,000 10,000) transactions" 0.01
	under_pgbench -t -C -c 10 -t "$(in_full 1000 50)"
	adds_up "PostgreSQL, $(in_full 10,000 500) backends" 0.01
	under_pgbench '-t -M 8' -c 10 -t 500
	adds_up 'PostgreSQL, -M 8' 1
	expect '.lost.causes.map_full > 0'
	PERF_LOCKS_NO_USDT=1 under_pgbench '' -c 10 -t 500
	adds_up 'PostgreSQL by its symbols' 0.01
}

run_tests "$@"
