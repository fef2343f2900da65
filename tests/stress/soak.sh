#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Long runs under load. SOAK_SECONDS sets how long serve and watch run.
# shellcheck source=tests/stress/lib/stress.sh
. "$(dirname "$0")/lib/stress.sh"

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

# A single reading swings with the programs that happen to run.
mean_heap() {
	awk -v third="$1" '$1 == third { sum += $2; n++ } END { printf "%d", sum / n }' heap
}

# soak NAME PID [COMMAND...]: keeps the load up, and runs the command after each round.
soak() {
	local seconds=${SOAK_SECONDS:-$(in_full 1200 18)} early late rounds third=0
	for ((rounds = 0, SECONDS = 0; third < 3; rounds++)); do
		load >/dev/null
		"${@:3}"
		awk -v third=$third '/^RssAnon/ { print third, $2 }' "/proc/$2/status" >>heap
		third=$((third + (3 * SECONDS / seconds > third)))
		sleep 1
	done
	early=$(mean_heap 1) late=$(mean_heap 2)
	figure "$1 for $seconds s, $rounds rounds of load: $(mean_heap 0), $early and $late KiB of heap in each third"
	# The short form ends before the caches are warm.
	[ "$late" -lt $((early * 105 / 100 + (seconds < 600 ? 8192 : 0))) ]
	await has_closed "$2" "$PWD/program"
}

scrape() {
	curl -fsS --noproxy '*' "$(grep -o 'http://.*' err)" >metrics
}

test_serve_holds_its_memory() {
	start_cluster "$PWD/db" 1 'fsync = off'
	background perf-locks serve -a --source all --pgdata db --listen 0 2>err
	await grep -q serving err
	soak serve $! scrape
	figure "$(awk '/^perf_locks_waits_total/ { waits += $NF } /^perf_locks_lost_total.what="wait"/ { lost += $NF }
		END { printf "%d waits, %d lost", waits, lost }' metrics)"
	has 'source="postgres"' metrics
}

test_watch_holds_its_memory() {
	local watcher peak
	start_cluster "$PWD/db" 1 'fsync = off'
	background perf-locks watch -a --pgdata db --dir saved --dir-size 5M --format json >run.json
	watcher=$!
	soak watch $watcher stalls 4 100 sleep:200 >/dev/null
	peak=$(awk '/^VmHWM/ { print int($2 / 1024) }' /proc/$watcher/status)
	figure "$(wc -l <run.json) entries, and a peak of $peak MiB"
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
[[ $# != 0 || ${STRESS:-} == full ]] || set -- serve_holds_its_memory watch_holds_its_memory
run_tests "$@"
