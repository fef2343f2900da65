#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Ten times the functions, files, processes, rows or findings takes at most twelve times the CPU time.
# shellcheck source=tests/stress/lib/stress.sh
. "$(dirname "$0")/lib/stress.sh"

# Busy neighbours slow the CPU itself, but by turns. What is superlinear is so every time.
TRIES='1 2 3 4'

# A function, as C, with one wait that times out.
waiting_function() {
	echo "void $1(void) { wait_once(); __asm__ volatile(\"\"); }"
}

# program COUNT: a source with COUNT such functions, and a main() that calls them, and then that of
# each library that it is given.
program() {
	local i
	cat <<-'END'
		#include <dlfcn.h>
		#include <pthread.h>
		#include <time.h>
		pthread_mutex_t lock;
		void wait_once(void)
		{
			struct timespec end;
			clock_gettime(CLOCK_REALTIME, &end);
			end.tv_sec += (end.tv_nsec + 500000) / 1000000000;
			end.tv_nsec = (end.tv_nsec + 500000) % 1000000000;
			pthread_mutex_timedlock(&lock, &end);
		}
	END
	for ((i = 0; i < $1; i++)); do waiting_function "f$i"; done
	echo 'int main(int argc, char **argv) { void *loaded[argc]; pthread_mutex_lock(&lock);'
	for ((i = 0; i < $1; i++)); do echo "f$i();"; done
	echo 'for (int i = 1; i < argc; i++) loaded[i] = dlopen(argv[i], RTLD_NOW);'
	echo 'for (int i = 1; i < argc; i++) ((void (*)(void))dlsym(loaded[i], "f"))(); }'
}

# Each of these takes a count, and leaves in COMMAND a program with that many of its things.
functions() {
	program "$1" | cc -g -pthread -x c -o program -
	COMMAND=(./program)
}

libraries() {
	local i
	rm -f ./*.so
	program 0 | cc -g -pthread -rdynamic -x c -o program -
	{ echo 'void wait_once(void);' && waiting_function f; } | cc -g -shared -fPIC -x c -o 0.so -
	for ((i = 1; i < $1; i++)); do cp 0.so "$i.so"; done
	COMMAND=(./program ./*.so)
}

forks() {
	COMMAND=(shapes forks "$1")
}

# COUNT locks, each with one wait that times out.
locks() {
	cc -g -pthread -DCOUNT="$1" -x c -o program - <<-'END'
		#include <pthread.h>
		#include <time.h>
		pthread_mutex_t locks[COUNT];
		int main(void)
		{
			for (int i = 0; i < COUNT; i++) {
				struct timespec end;
				pthread_mutex_lock(&locks[i]);
				clock_gettime(CLOCK_REALTIME, &end);
				end.tv_sec += (end.tv_nsec + 300000) / 1000000000;
				end.tv_nsec = (end.tv_nsec + 300000) % 1000000000;
				pthread_mutex_timedlock(&locks[i], &end);
			}
		}
	END
	COMMAND=(./program)
}

# The kernel counts in ticks.
is_linear() {
	jq -en "$2 <= 12 * ($1 + 0.02)" >/dev/null
}

# in_proportion WHAT SECONDS SECONDS
in_proportion() {
	figure "$1: $2 s; ten times as many: $3 s"
	is_linear "$2" "$3" || fail "$1: $2 s, but $3 s for ten times as many"
}

# scales THINGS COUNT SUBCOMMAND...
scales() {
	local count seconds
	for _ in $TRIES; do
		seconds=()
		for count in "$2" $(($2 * 10)); do
			$1 "$count"
			report /usr/bin/time -f %U -o cpu \
				perf-locks "${@:3}" --format json --output run.json -- "${COMMAND[@]}"
			# A wait whose time is up before it begins never sleeps.
			expect "(.rows | count) + .lost.events > $count / 2"
			seconds+=("$(cat cpu)")
		done
		! is_linear "${seconds[@]}" || break
	done
	in_proportion "$2 $1, ${*:3}" "${seconds[@]}"
}

# saved COUNT REPORTS: that many rows and findings in all, each with names of its own.
saved() {
	jq -c --argjson each $(($1 / $2)) --argjson reports "$2" '. as $run | range($reports) as $report |
		[range($each) | . + $report * $each] as $ids |
		.rows = [$ids[] as $i | $run.rows[0] | .stack[0] = "f\($i)+0x1" | .lock = "lock\($i)" | .wait.total_ns += $i * 7919 % 1000] |
		.findings = [$ids[] as $i | $run.findings[0] | .chain[0].lock = "lock\($i)" | .cause.stack[0] = "g\($i)+0x1"]' \
		"$TOP/tests/data/findings.json"
}

# cpu_time TIMES ARGS...: of that many runs together.
cpu_time() {
	/usr/bin/time -f %U -o cpu sh -ec 'n=$1; shift; for _ in $(seq $n); do perf-locks "$@"; done' sh "$@" >out 2>&1 ||
		fail "$*: $(tail -n 3 out)"
	jq ". / $1 * 1000 | round / 1000" cpu
}

# reading_scales WHAT ARGS...: the word RUN stands for the files "few" and "many".
reading_scales() {
	local what=$1 few many
	shift
	for _ in $TRIES; do
		few=$(cpu_time "$(in_full 10 1)" "${@/RUN/few}")
		many=$(cpu_time 1 "${@/RUN/many}")
		! is_linear "$few" "$many" || break
	done
	in_proportion "$what, $*" "$few" "$many"
}

test_many_functions() {
	scales functions "$(in_full 3000 50)" pthread -v --lines
}

test_many_libraries() {
	scales libraries "$(in_full 200 10)" pthread -v --lines
}

test_many_forks() {
	scales forks "$(in_full 500 30)" pthread -v --lines
}

test_many_rows() {
	local count
	count=$(in_full 5000 30)
	scales locks "$count" pthread -l
	expect "(.rows | length) > $count * 5"
	if [ "${STRESS:-}" = full ]; then
		scales locks "$count" pthread -l -o -v
		scales locks "$count" why
	fi
}

test_many_saved_rows_and_findings() {
	local count format
	count=$(in_full 5000 20)
	saved "$count" 1 >few
	saved $((count * 10)) 1 >many
	for format in table json folded pprof html; do
		reading_scales "$count rows" contention -i RUN -v -l --format $format
		reading_scales "$count findings" why -i RUN -E 1000000 --format $format
	done
	reading_scales "$count rows" diff RUN RUN
	json why -i many
	expect "(.rows | length) == $count * 10 and (.findings | length) == $count * 10"
}

test_many_saved_intervals() {
	local count
	count=$(in_full 500 2)
	saved $((count * 10)) "$count" >few
	saved $((count * 100)) $((count * 10)) >many
	reading_scales "$count intervals" why -i RUN
	reading_scales "$count intervals" contention -i RUN -I 2
	reading_scales "$count intervals" contention -i RUN --format html
}

run_tests "$@"
