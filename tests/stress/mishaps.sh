#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Signals, short commands, a full disk, rivals and oversized input.
# shellcheck source=tests/stress/lib/stress.sh
. "$(dirname "$0")/lib/stress.sh"

our_programs() {
	local fd
	for fd in /proc/"$1"/fdinfo/*; do grep -ohP '^prog_id:\s*\K\d+' "$fd" 2>/dev/null || true; done | sort -u
}

is_loaded() {
	PATH=$PATH:/usr/sbin bpftool prog show id "$1" >/dev/null
}

is_gone() {
	! is_loaded "$1"
}

test_any_moment() {
	local target options signal delay status program programs
	start_cluster "$PWD/db" 1
	background threads victims 99999 2
	target=$!
	RANDOM=1
	for options in 'contention -a -o' "pthread -p $target --hold" 'postgres --pgdata db'; do
		for _ in $(seq "$(in_full 10 2)"); do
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

		background perf-locks $options -vv 2>err
		await grep -q 'debug: tracing' err
		programs=$(our_programs $!)
		[ -n "$programs" ]
		for program in $programs; do is_loaded $program; done
		kill -KILL $!
		for program in $programs; do await is_gone $program; done
		rm err
	done
	kill -0 $target
	equal "$(psql -Atc 'select 1')" 1
}

test_short_commands_never_hang() {
	background storm mixed 600 1
	seq "$(in_full 1000 150)" | xargs -P 3 -I{} timeout -s KILL 60 perf-locks contention -q -t -M 64 -- true 2>err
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
	wait_all "${tracers[@]}"
	cat 1.json 2.json 3.json >run.json
	figure "three instances, waits by source: $(jq -sc 'map(.rows | group_by(.source) | map(map(.wait.count) | add))' run.json)"
	# A sleep whose stack was lost cannot be known for idle, and is shown.
	expect '(map(.lost.events + .lost.stacks) | max) as $lost | map(.rows | group_by(.source) | map(count)) | transpose |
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

run_tests "$@"
