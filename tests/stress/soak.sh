#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Long runs under load. SOAK_SECONDS sets how long serve and watch run.
# shellcheck source=tests/stress/lib/stress.sh
. "$(dirname "$0")/lib/stress.sh"

LENGTH=${SOAK_SECONDS:-$(in_full 1200 18)}

# New processes, new files, new addresses and new backends.
load() {
	storm mutex 0.1
	storm rwsem 0.1
	cp "$WORKLOADS/threads" program
	./program storm 4 100
	rm program
	crowd forks 200
	crowd locks 2000
	pgbench -n -c 4 -t 50
	pgbench -n -C -c 4 -t 5
}

# mean_heap PID THIRD: a single reading swings with the programs that happen to run.
mean_heap() {
	awk -v third="$2" '$1 == third { sum += $2; n++ } END { printf "%d", sum / n }' "heap.$1"
}

# soak PID...: keeps the load up, and notes their heaps after each round.
soak() {
	local third=0 pid
	for ((SECONDS = 0; third < 3; )); do
		load >/dev/null
		stalls 4 100 sleep:200 >/dev/null
		curl -fsS --noproxy '*' "$(grep -o 'http://.*' err)" >metrics
		for pid; do awk -v third=$third '/^RssAnon/ { print third, $2 }' "/proc/$pid/status" >>"heap.$pid"; done
		third=$((third + (3 * SECONDS / LENGTH > third)))
		sleep 1
	done
}

# has_kept_its_heap NAME PID
has_kept_its_heap() {
	local early late
	early=$(mean_heap "$2" 1) late=$(mean_heap "$2" 2)
	figure "$1 for $LENGTH s, $(wc -l <"heap.$2") rounds of load: $(mean_heap "$2" 0), $early and $late KiB of heap in each third"
	# The short form ends before the caches are warm.
	[ "$late" -lt $((early * 105 / 100 + (LENGTH < 600 ? 8192 : 0))) ]
	await has_closed "$2" "$PWD/program"
}

# Side by side, as on a machine that has both units.
test_serve_and_watch_hold_their_memory() {
	local server watcher peak
	start_cluster "$PWD/db" 1 'fsync = off'
	background perf-locks serve -a --source all --pgdata db --listen 0 2>err
	server=$!
	background perf-locks watch -a --pgdata db --dir saved --dir-size 5M --format json >run.json
	watcher=$!
	await grep -q serving err
	soak $server $watcher
	peak=$(awk '/^VmHWM/ { print int($2 / 1024) }' /proc/$watcher/status)
	figure "serve: $(awk '/^perf_locks_waits_total/ { waits += $NF } /^perf_locks_lost_total.what="wait"/ { lost += $NF }
		END { printf "%d waits, %d lost", waits, lost }' metrics)"
	figure "watch: $(wc -l <run.json) entries, and a peak of $peak MiB"
	has_kept_its_heap serve $server
	has_kept_its_heap watch $watcher
	has 'source="postgres"' metrics
	[ -s run.json ]
	[ "$peak" -le 150 ]
}

test_kernel_logs_stay_clean() {
	local kernel
	for kernel in 6.1 6.12 6.12-rt; do
		"$TOP/tests/vm/guest" -s -k $kernel 'perf-locks contention -a -v -t -l -o --hold --source kernel,pthread -q -E 1 -- \
			sh -c "storm mixed 5 & threads storm 4 3000; crowd forks 50; wait" && dmesg' >log
		has 'Linux version' log
		lacks 'BUG:|WARNING: CPU|Oops| lockup|detected stall' log
	done
}

# In the short form, the guests' own suites check their logs.
[[ $# != 0 || ${STRESS:-} == full ]] || set -- serve_and_watch_hold_their_memory
run_tests "$@"
