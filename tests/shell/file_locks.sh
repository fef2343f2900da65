#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Locks on files: hangs that began before we came, and waits that are traced.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"

# Its first process ignores every other signal.
tear_down() {
	[ -z "${CONTAINER:-}" ] || kill -KILL "$CONTAINER" 2>/dev/null || true
}

is_locked() {
	! flock --nonblock "$1" true
}

# child_of PID NAME. pgrep would wait for any process whose memory is locked.
child_of() {
	{ cat /proc/[0-9]*/stat 2>/dev/null || true; } |
		awk -v parent="$1" -v name="($2)" '$2 == name && $4 == parent { print $1 }' | grep .
}

# queued FILE COUNT
queued() {
	[ "$(grep -c -- "-> .*:$(stat -c %i "$1") " /proc/locks)" = "$2" ]
}

# queue FILE COUNT
queue() {
	for _ in $(seq "$2"); do background flock "$1" true; done
	await queued "$1" "$2"
}

# behind FILE TYPE HOLDER CAUSE [WAITERS]: the largest finding for that file is so.
behind() {
	expect "[.findings[] | select(.chain[0].lock == \"$PWD/$1\")][0] | .waiters.threads == ${5:-1} and
		(.chain | length == 1 and (.[0] | .source == \"file\" and .type == \"$2\" and .holder.pid == $3)) and
		.cause.kind == \"$4\""
}

# The taker is gone at once, and the daemon's id is left in the file "daemon".
leak() {
	flock "$1" sh -c 'sleep 300 & echo $! >daemon'
	cat daemon >>"$SCRATCH/.children"
	await grep -qx sleep "/proc/$(cat daemon)/comm"
}

test_leaked_flock_and_a_queue() {
	local job waiter
	leak leaked
	queue leaked 1
	waiter=$!
	background flock jobs sh -c 'echo $$ >job; exec sleep 300'
	await test -s job
	job=$(cat job)
	echo "$job" >>"$SCRATCH/.children"
	queue jobs 5
	json stuck
	behind leaked flock "$(cat daemon)" sleep
	behind jobs flock "$job" sleep 5
	json why -p "$waiter" --duration 0.3
	behind leaked flock "$(cat daemon)" sleep
	expect '.rows[] | select(.source == "file").wait | .older == 1 and .unfinished == 1'
}

# The target is last in a queue from before the trace, so no hand-over wakes it but the last.
# Until a job is found, which a busy host delays, its parent is blamed for waiting for it.
test_older_queue_changes_hands() {
	local job
	mkfifo gate
	background flock lock sh -c 'touch begun; read -r _ <gate'
	await test -e begun
	for job in 1 2; do
		cp "$(command -v sleep)" job$job
		background flock lock ./job$job 0.4
		await queued lock $job
	done
	background flock lock true
	await queued lock 3
	json why --source file -p $! -- sh -c 'sleep 0.2; echo >gate; exec sleep 300'
	for job in 1 2; do
		expect "[.findings[] | select(.chain[0].holder.comm == \"job$job\" or .cause.peer.comm == \"job$job\").wait_ns] |
			add | at_least(200)"
	done
	# To open a FIFO is no wait for the disk.
	expect '[.findings[] | select(.chain[0].holder.comm == "sh")][0].cause.kind == "pipe"'
}

# trace_an_exec FLAG_OF_FLOCK SUBCOMMAND...: the holder is found as "sh", and then becomes "job".
trace_an_exec() {
	rm -f gate begun
	mkfifo gate
	background flock "$1" lock sh -c 'touch begun; read -r _ <gate; exec ./job 0.6'
	await test -e begun
	queue lock 1
	json "${@:2}" --source file -p $! -- sh -c 'sleep 0.2; echo >gate; exec sleep 300'
}

test_a_holder_that_execs_has_its_new_name() {
	local flag
	cp "$(command -v sleep)" job
	for flag in --no-fork --; do
		trace_an_exec $flag why
		expect 'all(.findings[] | select(.cause.kind == "sleep"); .chain[0].holder.comm == "job") and
			all(.findings[] | select(.cause.kind == "pipe"); .chain[0].holder.comm == "sh")'
		trace_an_exec $flag contention -o
		expect '.rows[0].holder.comm == "job"'
	done
}

test_a_chain_and_a_deadlock() {
	leak inner
	background flock outer flock inner true
	await queued inner 1
	queue outer 1
	json why --source file -p $! --duration 0.3
	expect ".findings[0] | [.chain[].lock] == [\"$PWD/outer\", \"$PWD/inner\"] and
		.chain[1].holder.pid == $(cat daemon) and .cause.kind == \"sleep\""
	mkfifo gate
	background flock --no-fork a sh -c 'read -r _ <gate; exec flock b true'
	await is_locked a
	background flock --no-fork b flock a true
	await queued a 1
	echo >gate
	await queued b 1
	exits 3 perf-locks stuck -p $! >out
	has "DEADLOCK: flock" out
}

test_odd_paths() {
	local name=$'a\e[2J\n<b>",\xff %s' format
	leak "$name"
	queue "$name" 1
	report perf-locks stuck -p $!
	has '/a\\x1b\[2J\\x0a<b>",\\xff %s' out
	json why --source file -p $! --duration 0.1
	expect '.findings[0].chain[0].lock | endswith("/a\u001b[2J\n<b>\",\\xff %s")'
	for format in table folded html; do
		report perf-locks why -i run.json --format $format
		lacks $'\e|^<b>' out
	done
	lacks '<b>"' out
	report perf-locks contention -i run.json -l --format csv
	equal "$(grep -c . out)" 2
	lacks $'\e' out
}

test_every_type() {
	local type
	local -A holders
	for type in posix ofd lease; do
		mkdir $type
		lingering env -C $type file_locks $type block
		holders[$type]=$!
	done
	json stuck
	for type in posix ofd lease; do behind $type/lock $type "${holders[$type]}" other; done
	expect "any(.findings[]; .chain[0].holder.pid == $! and (.waiters.stack[0] | test(\"^want_lock\")))"
}

# The pollers have a real-time priority, so that a busy host cannot keep one from trying while stuck looks.
test_sqlite_writer() {
	local mode
	local -A holders
	for mode in delete wal; do
		sqlite3 $mode.db "pragma journal_mode = $mode; create table t(x)" >/dev/null
		mkfifo $mode.in
		background sh -c "exec sqlite3 $mode.db <>$mode.in"
		holders[$mode]=$!
		printf 'begin immediate;\n.system touch %s\n' $mode.begun >$mode.in
		await test -e $mode.begun
		background chrt -f 1 sqlite3 $mode.db '.timeout 300000' ".system touch $mode.tries" 'insert into t values (1)'
		await test -e $mode.tries
	done
	await grep -q nanosleep /proc/$!/wchan
	json stuck
	behind delete.db posix "${holders[delete]}" pipe
	behind wal.db-shm posix "${holders[wal]}" pipe
	json why --source file -p $! --duration 0.6
	behind wal.db-shm posix "${holders[wal]}" pipe
	expect '.rows | count > 0 and all(.wait.failed == .wait.count)'
}

test_a_probe_is_no_wait() {
	leak lock
	background sh -c 'while :; do flock --nonblock lock true; sleep 0.1; done'
	json stuck
	expect "any(.findings[]; .chain[0].lock == \"$PWD/lock\") | not"
	mkdir own && cd own
	json contention --source file -- sh -c 'file_locks flock once 1 10; file_locks posix visit 1 10'
	expect '.rows == [] and .lost.events == 0'
}

# The poller never gets its turn, but the lock is let go all the time.
test_a_busy_lock_is_no_hang() {
	background file_locks posix starve
	await child_of $! waiter >pid
	json stuck -p "$(cat pid)"
	expect '.findings == []'
	json contention --source file -p "$(cat pid)" --duration 0.3
	expect '.rows | count > 0 and all(.wait.failed == .wait.count)'
}

test_in_a_container() {
	mkdir inside
	background unshare -mpf --kill-child --mount-proc sh -c \
		'mount -t tmpfs none inside; exec env -C inside LINGER="$PWD/ready" file_locks posix block'
	CONTAINER=$!
	await test -e ready
	json stuck
	behind inside/lock posix "$(child_of $! file_locks)" other
	nsenter -t "$(child_of $! file_locks)" -p -m perf-locks stuck --format json >run.json
	behind inside/lock posix 1 other
}

test_without_bpf() {
	leak lock
	queue lock 1
	setpriv --bounding-set -bpf,-sys_admin perf-locks stuck -p $! >out 2>err
	has "$PWD/lock \(flock\)" out
	has 'holders of file locks are unknown: this process lacks CAP_BPF' err
}

test_counts_and_times() {
	local type
	json contention --source file -l --caller -- sh -c \
		'for type in flock posix ofd lease; do file_locks $type block 3 30; done'
	for type in flock posix ofd lease; do
		expect "rows(\"^(want_lock|lock_range)\") | map(select(.type == \"$type\" and .lock == \"$PWD/lock\" and
			.wait.failed == 0)) | known(3; 30; \"$type\")"
	done
}

test_polling_signals_and_stops() {
	json contention --source file -- sh -c \
		'file_locks posix poll 2 90; file_locks flock signal 2 30; file_locks ofd stop 2 30'
	expect '.rows | map(select(.type == "posix" and .wait.failed == 2)) | known(2; 90; "posix")'
	expect '.rows | map(select(.type == "flock" and .wait.failed == 2)) | known(2; 30; "flock")'
	expect '.rows | map(select(.type == "ofd" and .wait.failed == 0)) | known(2; 30; "ofd")'
}

test_holders() {
	local type
	json contention --source file -o -L "$PWD/lock" -- sh -c \
		'for type in flock posix ofd lease; do file_locks $type block 2 50; done'
	for type in flock posix ofd lease; do
		expect ".rows | map(select(.type == \"$type\" and .holder.comm == \"file_locks\")) |
			total | at_least(100) and at_most(waits(\"$type\"))"
	done
	expect 'any(.rows[]; .holder.comm == "bystander") | not'
	expect 'any(.rows[]; .holder.caller // "" | test("^hold_lock"))'
}

# Each job has the lock in turn, by a descriptor from a taker that is gone.
test_why_follows_a_queue() {
	json why --source file -- sh -c \
		'for job in 1 2 3; do (exec 9>lock; flock 9; exec sleep 0.4) & done; wait'
	expect ".findings[0] | .chain[0].lock == \"$PWD/lock\" and .chain[0].holder.comm == \"sleep\" and
		.cause.kind == \"sleep\""
}

test_a_poller_oversleeps() {
	json why --source file -- file_locks posix poll 5 25
	expect 'any(.findings[]; .cause.kind == "sleep" and (.chain[0] | has("holder") | not) and
		(.summary | test("free, but the waiter slept")))'
	expect 'any(.findings[]; .cause.kind == "wakeup") | not'
}

test_a_skipped_end_invents_no_wait() {
	use_faulty_build
	PERF_LOCKS_SKIP_END=1 json contention --source file -- sh -c 'file_locks flock block 1 10'
	expect '.rows == [] and .lost.causes.skipped == 1'
}

# The guests run this one: it loads every program, and reads each kernel's own structures.
test_older_and_newer_waits() {
	leak old
	queue old 1
	json stuck -p $!
	behind old flock "$(cat daemon)" sleep
	json contention --source file -o -a -- sh -c 'file_locks posix block 1 50; file_locks lease block 1 50'
	expect "[.rows[] | select((.lock | startswith(\"$PWD/\")) and .holder.comm) | [.type, .holder.comm]] |
		unique == [[\"flock\", \"sleep\"], [\"lease\", \"file_locks\"], [\"posix\", \"file_locks\"]]"
}

test_check() {
	report perf-locks check
	has '^yes  file lock tracepoints' out
	has '^yes  file lock waits' out
}

run_tests "$@"
