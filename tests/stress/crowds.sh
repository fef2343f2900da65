#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Great numbers of threads, processes and locks, each with one known wait.
# shellcheck source=tests/stress/lib/stress.sh
. "$(dirname "$0")/lib/stress.sh"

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

test_ten_thousand_stuck_threads() {
	lingering crowd threads 10000
	perf-locks stuck -p $! --format json >run.json
	expect "[.threads[] | select(.lock == \"crowd_lock\" and .holder == $!)] | length == 10000"
	expect ".findings[0] | .waiters.threads == 10000 and .chain[0].holder.tid == $!"
}

test_fork_storm() {
	plain_libc perf-locks contention --source kernel,pthread --format json --output run.json -- crowd forks 5000 2>err
	figure "5,000 forks, pthread: $(jq -c .lost run.json)"
	expect '([.rows[] | select(.source == "pthread")] | count) as $shown | $shown > 4750 and $shown + (.lost.causes.no_kind // 0) == 5000'
	json contention -Y mutex -t --caller -- crowd pipe-forks 5000
	figure "5,000 forks, kernel: $(jq -c .lost run.json)"
	expect '.lost.events as $lost | rows("^pipe_fcntl") | map(.pid) | unique | length | . <= 5000 and . + $lost >= 5000 and $lost < 50'
}

# Each child gets probes of its own, while those of the ended ones are taken away.
test_fork_storm_with_holds() {
	local count
	count=$(in_full 1200 150)
	(
		ulimit -n 1000
		json pthread --hold -- crowd slow-forks $count
	)
	figure "$count forks with --hold: $(jq '[.rows[] | select(.lock == "crowd_lock").hold.count] | add' run.json) holds"
	expect "[.rows[] | select(.lock == \"crowd_lock\").hold.count] | add | . <= $count and . >= 0.98 * $count - 10"
}

# many_locks SOURCE CROWD CALLER COUNT
many_locks() {
	local options=(contention --source "$1" -Y mutex -l --caller) small large
	local accounted=".lost.events as \$lost | rows(\"$3\") | all(.wait.count == 1) and
		(map(.addr) | unique | length | . <= $4 and . + \$lost >= $4)"
	# In the kernel, what is lost includes waits for other mutexes.
	[ "$1" = kernel ] || accounted="($accounted) and (.rows | count) + .lost.events == $4"
	small=$(peak "${options[@]}" -M 262144 -- crowd $2 $(($4 / 4)))
	large=$(peak "${options[@]}" -M 262144 -- crowd $2 $4)
	figure "$1: $(($4 / 4)) distinct locks take $small KiB, and $4 take $large KiB; $(jq -c .lost run.json)"
	expect "($accounted) and .lost.events < $4 / 100"
	[ "$large" -lt $((4 * small)) ]
	perf-locks contention -i run.json -l --caller -q -x, 2>&1 | wc -l | grep -qx "$(grep -c '"addr":' run.json)"
	json "${options[@]}" -M 100 -- crowd $2 $4
	figure "$1: the same with -M 100: $(jq -c .lost run.json)"
	expect "($accounted) and .lost.causes.map_full > 0"
}

test_many_pthread_locks() {
	many_locks pthread locks '^wait_once' "$(in_full 100000 20000)"
}

test_many_kernel_locks() {
	many_locks kernel pipes '^pipe_fcntl' "$(in_full 100000 10000)"
}

run_tests "$@"
