#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Hangs on the kernel's locks: most began before we came.
# shellcheck source=tests/shell/lib/disks.sh
. "$(dirname "$0")/lib/disks.sh"
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$(dirname "$0")/lib/why.sh"

JQ_FUNCTIONS+='
	def of($pid): [.findings[] | select(.waiters.pid == $pid)];
	def types: [.chain[].type];
	def is_frozen($point): .cause.kind == "stopped" and .cause.object == $point and (.chain[-1] |
		.type == "pcpu-sem:R" and .object == $point and .lock == "sb_writers.rw_sem" and
		(has("holder") | not));'

tear_down() {
	remove_file_systems
}

# With a time limit, since it must not hang along with what it looks at.
look() {
	report timeout -s KILL 120 perf-locks "$@"
}

look_json() {
	look "$@" --format json --output run.json
}

# scene NAME FILE: sets HUNG to its process.
scene() {
	lingering kernel_hangs "$@" >actors
	HUNG=$!
}

# traced_scene NAME FILE SUBCOMMAND ARGS...: the hang begins and ends during the trace.
traced_scene() {
	local profiler tid
	lingering perf-locks "${@:3}" --format json --output run.json -- kernel_hangs "$1" "$2" >actors 2>err
	profiler=$!
	sleep 0.2
	thaw
	while read -r tid _; do await test ! -e "/proc/$tid"; done <actors
	kill $profiler
	wait $profiler || fail "status $?: $(cat err)"
}

thread_named() {
	grep -lx "$2" "/proc/$1"/task/*/comm | cut -d / -f 5
}

test_mutex_and_rwsem() {
	local mutex rwsem types='["mutex"], ["rwsem:W"]'
	if on_rt; then types='["rt-mutex"], ["rt-mutex"]'; fi
	lingering known_waits pipe 1 0
	mutex=$!
	lingering known_waits rwsem 1 0
	rwsem=$!
	look_json stuck
	expect "of($mutex) + of($rwsem) | map(types) == [$types]"
	expect "of($mutex)[0] | locks == [\"pipe_inode_info.mutex\"] and holder.tid == $(thread_named $mutex holder) and
		.cause.kind == \"network\" and (.waiters.kernel_stack[0] | test(\"pipe_read\"))"
	expect "of($rwsem)[0] | locks == [\"inode.i_rwsem\"] and holder.tid == $(thread_named $rwsem holder) and
		(.chain[0].object | test(\"memfd:locked\")) and (.waiters.kernel_stack | starts_in(\"chmod_common\"))"
}

test_rwsem_from_before_a_trace() {
	lingering known_waits rwsem 1 0
	look_json contention -p $! -l --caller -o -Y rwsem --duration 0.2
	expect ".rows | length == 1 and (.[0] | .lock == \"inode.i_rwsem\" and .wait.older == 1 and
		.holder.tid == $(thread_named $! holder) and (.caller | startswith(\"chmod_common+\")))"
}

test_frozen_file_system() {
	freeze
	scene write outer/data
	look stuck -p "$HUNG"
	has "the file system $PWD/outer is frozen" out
	has "^ +fsfreeze -u $PWD/outer\$" out
	has 'waiter ×3 have waited' out
	lacks '^.{101}' out
	look_json why -p "$HUNG" --duration 0.2
	expect "adds_up and mostly(is_frozen(\"$PWD/outer\") and .waiters.threads == 3 and .oldest_ns > 0)"
	kill "$HUNG"
	# Who thaws it is no holder.
	traced_scene write outer/data why
	expect "adds_up and (.findings[0] | is_frozen(\"$PWD/outer\") and .waiters.threads == 3)"
	report perf-locks why -i run.json
	has "fsfreeze -u $PWD/outer\$" err
}

# The process's mmap_lock is held throughout, so nothing of its memory can be read.
test_mapping() {
	local whole_chain
	freeze
	scene mapping outer/data
	whole_chain="of($HUNG) | map(select(.waiters.comm == \"waiter\")) | length == 1 and (.[0] | .waiters.threads == 3 and
		types == [\"rwsem:W\", \"vma\", \"pcpu-sem:R\"] and locks[0] == \"mm_struct.mmap_lock\" and
		[.chain[].holder.tid] == [$(id_of changer actors), $(id_of holder actors), null] and
		.chain[1].object == \"$PWD/outer/data\" and is_frozen(\"$PWD/outer\"))"
	look_json stuck
	expect "$whole_chain"
	look stuck -p "$HUNG"
	has '5 of 6 threads are hung' out
	has 'mmap_lock is taken' err
	report timeout -s KILL 120 setpriv --bounding-set -bpf,-sys_admin perf-locks stuck -p "$HUNG"
	has '5 of 6 threads are hung' out
	has 'mmap_lock is taken' err
	look_json why -p "$HUNG" --duration 0.2
	expect "adds_up and ($whole_chain)"
}

# It begins during the trace, and outlasts it.
test_why_does_not_wait_for_an_mmap_lock() {
	local profiler
	freeze
	lingering perf-locks why --format json --output run.json -- kernel_hangs mapping outer/data >actors
	profiler=$!
	kill $profiler
	await test -s run.json
	thaw
	wait $profiler
	expect 'adds_up and any(.findings[]; types[:2] == ["rwsem:W", "vma"])'
}

test_mapping_in_a_table() {
	freeze
	traced_scene mapping outer/data contention -Y vma -l --caller -o
	expect ".rows | all(.type == \"vma\" and .object == \"$PWD/outer/data\" and (.caller | test(\"^mprotect|^vma_modify\"))) and
		(total | at_least(200) and at_most(waits(\"changer\"))) and .[0].holder.tid == $(id_of holder actors)"
}

test_folios() {
	local reader
	freeze inner
	scene flush inner/data
	lingering kernel_hangs read inner/cold >/dev/null
	reader=$!
	look_json stuck
	expect "any(.findings[]; is_frozen(\"$PWD/outer\") and (.waiters.comm | startswith(\"kworker\")))"
	# Whoever compacts this machine's memory may wait for the same pages.
	look_json stuck -p $reader
	expect "of($reader) | length == 1 and all(types == [\"folio\"] and locks == [\"PG_locked\"] and .cause.kind == \"disk\" and
		.cause.object == \"$PWD/inner/cold\")"
	look_json stuck -p "$HUNG"
	expect "of($HUNG) | all(types == [\"folio\"] and .chain[0].object == \"$PWD/inner/data\") and
		(map([locks[0], .cause.kind, .waiters.threads]) | sort == [[\"PG_locked\", \"unknown\", 1], [\"PG_writeback\", \"disk\", 2]])"
	look_json why -p $reader --duration 0.2
	expect "adds_up and mostly(types == [\"folio\"] and .cause.kind == \"disk\" and .cause.object == \"$PWD/inner/cold\")"
}

test_folios_in_a_table() {
	freeze inner
	traced_scene flush inner/data contention -Y folio -l -t
	expect "def longest(\$comm): map(select(.comm == \$comm and .object == \"$PWD/inner/data\")) | max_by(.wait.max_ns);
		.rows | all(.type == \"folio\") and
		(longest(\"flusher\") | .lock == \"PG_writeback\" and (.wait.max_ns | at_least(200) and at_most(waits(\"flusher\")))) and
		(longest(\"waiter\") | .lock == \"PG_locked\" and (.wait.max_ns | at_least(200) and at_most(waits(\"waiter\"))))"
}

test_folio_in_why() {
	freeze inner
	traced_scene flush inner/data why
	expect "adds_up and (.findings[0] | types == [\"folio\"] and .waiters.comm == \"waiter\" and
		.chain[0].object == \"$PWD/inner/data\" and is(\"disk\"; \"holder\"; \"flush_page\"))"
}

run_tests "$@"
