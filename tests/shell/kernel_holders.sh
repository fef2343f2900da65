#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Who holds a kernel lock, and what it is called.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"

test_holder_stack() {
	json contention -o -v -- known_waits pipe 5 100
	expect 'pipe | (total | at_most(waits("pipe"))) and (map(select(.holder.comm == "holder" and
		(.holder.stack[0] // "" | test("^(splice_file_to_pipe|pipe_unlock)")))) | total | at_least(500))'
	json contention -o -- known_waits rwsem 3 100
	expect 'rows("^chmod_common") | map(select(.holder.comm == "holder" and .holder.stack)) | total |
		at_least(300) and at_most(waits("rwsem"))'
}

test_spinlock_holders() {
	json contention -o -Y spinlock -- storm spinlock 1
	if ! grep -qaF arch_contended_release_trace_reg /sys/kernel/btf/vmlinux; then
		expect 'any(.notes[]; test("when a spinlock is released")) and all(.rows[]; .holder.stack == null)'
		return
	fi
	expect '[rows("^(alloc_fd|file_close_fd)\\+")[].holder.stack[0] // empty] |
		any(test("^alloc_fd\\+")) and any(test("^file_close_fd\\+")) and all(test("spin_") | not)'
}

# That thread may hold another lock for a moment, too.
test_owner_threads() {
	perf-locks contention -o -t -E 1 -- known_waits pipe 1 300 2>err
	has '^ +[1-9] +[0-9.]+ m?s .* [0-9]+   holder$' err
	known_time "$(awk '/ holder$/ { print $4, $5 }' err)" 1 300
}

test_holder_of_an_unfinished_wait() {
	json_unfinished contention -o -- known_waits pipe 1 100
	expect 'pipe | length == 1 and .[0].wait.unfinished == 1 and .[0].holder.comm == "holder"'
}

test_a_signal_is_no_holder() {
	json contention -o -- known_waits signal 2 100
	expect 'rows("^n_tty_read") | (map(.wait.failed) | add == 2) and all(.holder.comm != "known_waits")'
}

test_pieces_add_up() {
	json contention -Y mutex,rwsem -- perf-locks contention -Y mutex,rwsem -o --format json --output pieces.json -- storm mixed 1
	cat run.json pieces.json >both.json
	expect 'map(.rows | total) | .[1] / .[0] - 1 | fabs < 0.1' both.json
}

test_holders_in_an_rwsem_storm() {
	json contention -o -Y rwsem -- storm rwsem 1
	expect '.rows | (map(select(.holder.kind == "unknown")) | total) < 0.2 * total'
}

named() {
	json contention -l -k contended -Y "$1" -- "${@:3}"
	expect ".rows[0].lock == \"$2\""
}

test_names() {
	named mutex file.f_pos_lock storm mutex 0.5
	named spinlock files_struct.file_lock storm spinlock 0.5
	named rwsem mm_struct.mmap_lock storm rwsem 0.5
	named rwsem inode.i_rwsem known_waits rwsem 9 10
	named mutex pipe_inode_info.mutex known_waits pipe 9 10
}

test_names_in_a_mixed_load() {
	json contention -l -- perf bench sched messaging -l 500
	expect '(.rows | map(select(.lock // "" | test("^\\w+\\."))) | total) > 0.8 * (.rows | total) and any(.rows[]; .lock == "rq.__lock")'
}

test_filter_by_name() {
	json contention -l -L mmap_lock,pipe_inode_info.mutex -- sh -c 'storm mixed 1; known_waits pipe 1 10'
	expect '.rows | map(.lock) | unique == ["mm_struct.mmap_lock", "pipe_inode_info.mutex"]'
	json contention -l -L '&mm_struct' -- storm mixed 1
	expect '.rows | length > 0 and all(.slab_cache == "mm_struct")'
	refuses 1 '-L inode.bogus' perf-locks contention -L inode.bogus -a
}

test_holds_work_or_say_why() {
	perf-locks check >abilities
	if grep -q '^yes  kernel lock holds' abilities; then
		json contention --hold -- known_waits pipe 5 100
		expect 'rows("^splice_file_to_pipe\\+")[0].hold.count == 5'
	else
		refuses 1 'refuses fentry programs and has no kprobes' perf-locks contention -a --hold
		refuses 1 'refuses fentry programs and has no kprobes' perf-locks klockstat
	fi
}

test_delay_is_capped() {
	refuses 129 '-J 11ms@x: .*10 ms' perf-locks contention -a -J 11ms@x
	refuses 1 '-J .*bogus' perf-locks contention -a -J 1us@bogus
}

run_tests "$@"
