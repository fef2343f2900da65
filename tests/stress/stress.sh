#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Endurance. With STRESS=full, as "make stress" runs it, it takes half an hour.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/../shell/lib/harness.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$TOP/tests/shell/lib/postgres.sh"

if [ "${STRESS:-}" = full ]; then
	MOMENTS=10 SOAK_SECONDS=${SOAK_SECONDS:-1200}
else
	MOMENTS=2 SOAK_SECONDS=12
fi

# The harness shows a test's own output only if it fails.
exec 3>&1
figure() {
	echo "   $*" >&3
}

tear_down() {
	stop_clusters
}

# Starts a command that does nothing until the pipe "gate" is written to.
behind_gate() {
	rm -f gate && mkfifo gate
	background sh -c 'read -r _ <gate; exec "$@" >/dev/null' sh "$@"
}

# adds_up SOURCE PERF-STAT-OPTIONS COMMAND...
adds_up() {
	local source=$1 event=$2 counted shown lost
	shift 2
	behind_gate "$@"
	with_tracefs perf stat -x, -o counted $event -p $! -- perf-locks contention --source $source -Y "$TYPES" -p $! \
		--format json --output run.json -- sh -c 'echo >gate; exec sleep 99' 2>err
	counted=$(awk -F, '/^[0-9]/ { print $1 }' counted)
	shown=$(jq '[.rows[].wait.count] | add' run.json) lost=$(jq .lost.events run.json)
	figure "$*: perf stat $counted, shown $shown, lost $lost"
	# perf's counters stop before an exiting thread's last few waits, which matters in a small storm.
	expect "($shown + $lost - $counted | fabs) <= ([0.001 * $counted, 16] | max) and $lost < 0.01 * $counted"
}

test_storms_add_up() {
	local kind TYPES=spinlock,mutex,rwsem,rwlock,semaphore,rt-mutex,rwlock-rt,pcpu-sem
	for kind in mutex spinlock rwsem; do
		adds_up kernel '-e lock:contention_end' storm $kind 3
	done
	TYPES=mutex,futex adds_up pthread '-e syscalls:sys_enter_futex --filter op==128' threads storm 4 3000
}

# peak SUBCOMMAND ARGS...: as json, and prints the peak resident KiB.
peak() {
	local command=$1
	shift
	/usr/bin/time -f %M -o peak perf-locks "$command" --format json --output run.json "$@" >out 2>err
	cat peak
}

test_ten_thousand_threads() {
	json contention --source kernel,pthread -t --caller -- crowd threads 10000
	figure "10,000 threads: $(jq -c .lost run.json)"
	expect '.lost as $lost | (rows("^pipe_fcntl") | map(select(.type == "mutex").tid) | unique | length) + $lost.events >= 10000 and
		([.rows[] | select(.lock == "crowd_lock").tid] | unique | length) + $lost.events >= 10000 and $lost.events < 200'
}

test_fork_storm() {
	json contention --source kernel,pthread -- crowd forks 5000
	figure "5,000 forks: $(jq -c .lost run.json)"
	expect '([.rows[] | select(.source == "pthread")] | count) as $shown | $shown > 4950 and $shown + (.lost.causes.no_kind // 0) == 5000'
}

test_many_locks_and_full_maps() {
	local small large
	small=$(peak pthread -l -M 262144 -- crowd locks 25000)
	large=$(peak pthread -l -M 262144 -- crowd locks 100000)
	figure "distinct locks: 25,000 take $small KiB, 100,000 take $large KiB"
	equal "$(($(grep -c '"addr":' run.json) + $(grep -oP '"events": \K\d+' run.json)))" 100000
	[ "$large" -lt $((4 * small)) ]
	perf-locks contention -i run.json -l -q -x, 2>&1 | wc -l | grep -qx "$(grep -c '"addr":' run.json)"
	json pthread -l -M 100 -- crowd locks 100000
	expect '(.rows | count) + .lost.events == 100000 and .lost.causes.map_full > 0'
}

our_programs() {
	local fd
	for fd in /proc/"$1"/fdinfo/*; do grep -ohP '^prog_id:\s*\K\d+' "$fd" 2>/dev/null || true; done | sort -u
}

is_gone() {
	! PATH=$PATH:/usr/sbin bpftool prog show id "$1" >/dev/null
}

test_any_moment() {
	local target options signal delay status program programs
	start_cluster "$PWD/db" 1
	background threads victims 99999 2
	target=$!
	RANDOM=1
	for options in 'contention -a -o' "pthread -p $target --hold" 'postgres --pgdata db'; do
		for _ in $(seq $MOMENTS); do
			for signal in INT TERM; do
				delay=0.$((RANDOM % 5))$((RANDOM % 9 + 1)) status=0
				rm -f run.json
				timeout --preserve-status -k 30 -s $signal $delay perf-locks $options -q --format json --output run.json || status=$?
				# Before it catches signals, it has started nothing.
				[[ $status == 130 || $status == 143 ]] && [ ! -e run.json ] && continue
				equal $status 0
				expect '.version == 1'
			done
		done
		timeout 60 perf-locks $options -q -I 0.05 --format json | head -n 1 >/dev/null
		equal "${PIPESTATUS[0]}" 0

		background perf-locks $options -vv 2>err
		await grep -q 'debug: tracing' err
		programs=$(our_programs $!)
		kill -KILL $!
		[ -n "$programs" ]
		for program in $programs; do await is_gone $program; done
		rm err
	done
	kill -0 $target
	equal "$(psql -Atc 'select 1')" 1
}

test_full_disk() {
	mkdir small
	unshare -m sh -ec 'mount -t tmpfs -o size=16k none small; cp "$1" small/run.json
		if perf-locks pthread -l --format json --output small/run.json -- crowd locks 1000 2>err; then exit 1; fi
		cmp "$1" small/run.json; ls small >left' sh "$TOP/tests/data/run-v1.json"
	has 'No space left' err
	equal "$(cat left)" run.json
}

test_instances_agree() {
	local i tracers=() target
	start_cluster "$PWD/db" 2
	behind_gate sh -c 'storm mutex 1; threads storm 4 1000; pgbench -n -c 8 -T 1'
	target=$!
	for i in 1 2 3; do
		perf-locks contention --source all --pgdata db -p $target --format json --output $i.json \
			-- sh -c "touch ready$i; exec sleep 99" 2>/dev/null &
		tracers+=($!)
		await test -e ready$i
	done
	echo >gate
	wait "${tracers[@]}"
	cat 1.json 2.json 3.json >run.json
	figure "three instances, waits by source: $(jq -sc 'map(.rows | group_by(.source) | map(map(.wait.count) | add))' run.json)"
	expect '(map(.lost.events) | max) as $lost | map(.rows | group_by(.source) | map(count)) | transpose |
		length == 3 and all(max - min <= 0.001 * max + $lost)'
}

capped() {
	refuses 1 "$1" prlimit --as=$((1 << 30)) perf-locks "${@:2}"
}

test_limits_on_input() {
	local head='{"version": 1, "duration_ns": 1, "rows": ['
	perl -e 'print $ARGV[0], "[" x 1e7' "$head" >deep
	capped 'maximum parsing depth' contention -i deep
	perl -e 'print $ARGV[0], q({"source": "), "x" x 5e7' "$head" >long
	capped 'longer than 512 KiB' contention -i long
	capped 'not a perf.data' contention -i /dev/zero
	capped 'not a kallsyms file' contention -a --kallsyms /dev/zero
	capped 'not a kallsyms file' contention -a --kallsyms long
	perl -e 'print "PERFILE2", pack "Q*", 104, 144, 104, 2**62, 104, 2**62, (0) x 6' >huge
	capped 'damaged' contention -i huge
	perl -e 'print "PERFILE2", pack "QLSSQ", 16, 66, 0, 16, 2**32 - 1' >huge
	capped 'more than 64 MiB' contention -i huge
	refuses 129 'at most 4096' perf-locks contention -p "$(seq -s, 5000)"
}

test_serve_holds_its_memory() {
	local server early late i
	start_cluster "$PWD/db" 1 'fsync = off'
	background perf-locks serve -a --source all --pgdata db --listen 0 2>err
	server=$!
	await grep -q serving err
	for ((i = 0, SECONDS = 0; SECONDS < SOAK_SECONDS; i++)); do
		{ storm mutex 0.1 && storm rwsem 0.1 && threads storm 4 100 && crowd forks 200 && pgbench -n -c 4 -t 50; } >/dev/null
		curl -fsS --noproxy '*' "$(grep -o 'http://.*' err)" >metrics
		late=$(awk '/^RssAnon/ { print $2 }' /proc/$server/status)
		((SECONDS > SOAK_SECONDS / 3)) || early=$late
		sleep 1
	done
	figure "serve for $SOAK_SECONDS s, $i rounds of load: $early KiB of heap after a third, $late KiB at the end"
	has 'source="postgres"' metrics
	# The short form ends before the caches are warm.
	[ "$late" -lt $((early * 11 / 10 + (SOAK_SECONDS < 600 ? 8192 : 0))) ]
}

test_kernel_logs_stay_clean() {
	local kernel kernels=(6.1 6.12 6.12-rt)
	[ "${STRESS:-}" = full ] || kernels=(6.12)
	for kernel in "${kernels[@]}"; do
		"$TOP/tests/vm/guest" -s -k $kernel 'perf-locks contention -a -v -t -l -o --hold --source kernel,pthread -q -E 1 -- \
			sh -c "storm mixed 5 & threads storm 4 3000; crowd forks 50; wait" && dmesg' >log
		has 'Linux version' log
		lacks 'BUG:|WARNING: CPU|Oops|lockup|detected stall' log
	done
}

run_tests "$@"
