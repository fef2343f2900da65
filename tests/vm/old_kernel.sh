#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# On a kernel from before 5.18, each refusal names what is missing.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/../shell/lib/harness.sh"

MISSING="sched_switch tracepoint does not tell a task's state"

test_traces_are_refused() {
	refuses 1 "$MISSING" perf-locks why -a --duration 1
	has 'came with Linux 5\.18' err
	refuses 1 "$MISSING" perf-locks pthread -- true
	refuses 1 "$MISSING" perf-locks watch --duration 1
}

test_check_names_it() {
	exits 1 perf-locks check >out 2>err
	has "^no +scheduler tracepoints: .*$MISSING" out
}

test_stuck_goes_on_without_bpf() {
	lingering hangs asleep 2 >ids
	report perf-locks stuck -p $!
	has '2 of [0-9]+ threads are hung' out
}

run_tests "$@"
