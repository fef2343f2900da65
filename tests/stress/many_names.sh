#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Ten times the functions, files or processes takes at most twelve times the CPU time.
# shellcheck source=tests/stress/lib/stress.sh
. "$(dirname "$0")/lib/stress.sh"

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
	program 0 | cc -g -pthread -rdynamic -x c -o program -
	{ echo 'void wait_once(void);' && waiting_function f; } | cc -g -shared -fPIC -x c -o 0.so -
	for ((i = 1; i < $1; i++)); do cp 0.so "$i.so"; done
	COMMAND=(./program ./*.so)
}

forks() {
	COMMAND=(shapes forks "$1")
}

scales() {
	local count seconds=()
	for count in "$2" $(($2 * 10)); do
		$1 "$count"
		report /usr/bin/time -f %U -o cpu \
			perf-locks pthread -v --lines --format json --output run.json -- "${COMMAND[@]}"
		# A wait whose time is up before it begins never sleeps.
		expect "(.rows | count) + .lost.events > $count / 2"
		seconds+=("$(cat cpu)")
	done
	figure "$2 $1: ${seconds[0]} s; ten times as many: ${seconds[1]} s"
	# The kernel counts in ticks.
	expect "${seconds[1]} <= 12 * (${seconds[0]} + 0.02)"
}

test_many_functions() {
	scales functions "$(in_full 3000 50)"
}

test_many_libraries() {
	scales libraries "$(in_full 200 10)"
}

test_many_forks() {
	scales forks "$(in_full 500 30)"
}

run_tests "$@"
