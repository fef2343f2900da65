#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A trace ends, and its probes go, though nobody reads what it writes.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"

# The FIFO "pipe", full of zeros. Descriptor 4 keeps it open.
full_pipe() {
	mkfifo pipe
	exec 4<>pipe
	dd if=/dev/zero of=pipe bs=4096 oflag=nonblock 2>/dev/null || true
}

has_probes() {
	[ -n "$(find "/proc/$1/fd" -lname '*bpf*')" ]
}

# Whichever way it is called on this kernel, the main thread is asleep in a write to a pipe.
is_blocked() {
	grep -q pipe_write "/proc/$1/wchan"
}

waits_without_probes() {
	is_blocked "$1" && ! has_probes "$1"
}

has_ended() {
	[ ! -e "/proc/$1" ] || grep -q '^State:.Z' "/proc/$1/status"
}

# gives_up SIGNAL PID
gives_up() {
	kill "-$1" "$2"
	await has_ended "$2"
	exits 1 wait "$2"
}

# Leaves what the profiler wrote in that file.
read_pipe() {
	exec 5<pipe 4<&-
	tr -d '\0' <&5 >"$1"
}

test_a_signal_ends_every_kind_of_output() {
	local pids=() pid
	full_pipe
	background perf-locks contention -a -I 0.1 --format json >pipe 2>err 4<&-
	pids+=($!)
	background perf-locks contention -a -I 0.1 2>pipe 4<&-
	pids+=($!)
	background perf-locks pthread --events --output pipe -- shapes forks 2 4<&-
	pids+=($!)
	background perf-locks serve -vv --textfile metrics 2>pipe 4<&-
	pids+=($!)
	background perf-locks contention -i "$TOP/tests/data/run-v1.json" --output pipe 4<&-
	pids+=($!)
	for pid in "${pids[@]}"; do
		await is_blocked "$pid"
		kill "$pid"
	done
	for pid in "${pids[@]}"; do
		await has_ended "$pid"
		exits 1 wait "$pid"
	done
	has 'nobody reads the output: its last [0-9]+ bytes are dropped' err
}

test_a_late_reader_gets_all() {
	full_pipe
	background perf-locks contention -a -I 0.1 --duration 0.4 --format json >pipe 4<&-
	await waits_without_probes $!
	read_pipe run.json
	wait $!
	expect '[.] | flatten | map(.duration_ns) | add | at_least(400)'
}

test_the_end_of_the_command_ends_it() {
	full_pipe
	background perf-locks contention -a -I 0.1 --output pipe -- sleep 0.4 4<&-
	await waits_without_probes $!
	read_pipe out
	wait $!
	has 'total wait' out
}

test_a_blocked_last_report_takes_signals() {
	full_pipe
	background perf-locks why --output pipe -- true 4<&-
	await waits_without_probes $!
	gives_up HUP $!
}

run_tests "$@"
