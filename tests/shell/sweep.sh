#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Every source, in every view and every format, gives a report or a refusal, and never crashes.
# Other scripts check the figures. Tracing is what takes time, so each view is traced once, and its
# formats are made from the run that this saves.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$(dirname "$0")/lib/postgres.sh"

# The pairs are those in which one option needs stacks, names or threads that the other does not.
VIEWS=('' -t -l -g --caller -v -o --hold --init-stacks --queries --futex-calls
	'-t -o' '-l -o' '-t --hold' '-t --init-stacks' '-g --init-stacks' '-t --queries'
	'-t --futex-calls' '-v -t -l -g -o')
FORMATS=(--format=table --hist '-x,' --format={csv,json,folded,pprof,html})

KERNEL_LOAD='known_waits pipe 2 10'
PTHREAD_LOAD='threads reuse 1 10'
FILE_LOAD='file_locks posix block 1 10'

tear_down() {
	stop_clusters
}

# attempt ARGS...: true if "contention ARGS" left a report in the file "report", and false if it
# refused with a message. Anything else fails the test.
attempt() {
	local status=0
	rm -f report
	timeout -k 5 60 perf-locks contention --output report "$@" >out 2>err || status=$?
	case $status in
	0) [ -e report ] || fail "no report: $*" ;;
	1 | 129) grep -q '^perf locks: .' err || fail "status $status with no message: $*" ;;
	*) fail "status $status: $*"$'\n'"$(cat err)" ;;
	esac
	[ $status = 0 ]
}

reports() {
	attempt "$@" || fail "refused: $*"$'\n'"$(cat err)"
	[ -s report ] || fail "an empty report: $*"
}

# every_format ARGS...: a view that can be read at all can be read in every format.
every_format() {
	local format
	for format in "${FORMATS[@]}"; do reports "$format" "$@"; done
}

# trace_views SOURCES REFUSED ARGS...: only a view that matches the pattern REFUSED may be refused.
# The others must have rows of each source, or else they would have tested nothing.
trace_views() {
	local sources=$1 refused=$2 view format
	shift 2
	for view in "${VIEWS[@]}"; do
		if ! attempt --source "$sources" $view --format json "$@"; then
			[[ $view =~ $refused ]] || fail "refused: $view: $(cat err)"
			continue
		fi
		mv report run.json
		expect "[.rows[].source] | unique | join(\",\") == \"$sources\""
		# A saved run shows its futex calls unasked; the option is for a live trace.
		every_format -i run.json ${view/--futex-calls/}
	done
	# These formats ask the source for stacks, whatever the view.
	for format in folded pprof html; do reports --source "$sources" -t --format $format "$@"; done
}

# read_views REFUSED ARGS...: the same for a file.
read_views() {
	local refused=$1 view
	shift
	for view in "${VIEWS[@]}"; do
		if attempt $view "$@"; then
			every_format $view "$@"
		else
			[[ $view =~ $refused ]] || fail "refused: $view: $(cat err)"
		fi
	done
}

# --hold needs fentry or kprobes, which not every kernel has.
test_kernel() {
	trace_views kernel 'hold|init-stacks|queries|futex-calls' -- $KERNEL_LOAD
}

test_pthread() {
	trace_views pthread queries -- $PTHREAD_LOAD
}

test_kernel_and_pthread() {
	trace_views kernel,pthread 'hold|queries' -- sh -c "$KERNEL_LOAD && $PTHREAD_LOAD"
}

test_file() {
	trace_views file 'hold|init-stacks|queries|futex-calls' -- $FILE_LOAD
}

test_postgres() {
	start_cluster "$PWD/db" 0
	# Each client holds the lock for longer than the other takes to ask for it.
	echo 'select pg_advisory_xact_lock(1), pg_sleep(0.02)' >script
	trace_views postgres 'init-stacks|futex-calls' --pgdata db -- pgbench -n -c 2 -t 2 -f script
}

test_saved_run() {
	read_views '-o|hold|init-stacks|queries|futex-calls' -i "$TOP/tests/data/run-v1.json"
	reports --source pthread -v -t -l -g -o --hold --init-stacks --futex-calls --format json -- $PTHREAD_LOAD
	mv report run.json
	read_views 'queries|futex-calls' -i run.json
}

# "why" has no views, but each of its sources and formats, live and from the run that it saved.
test_why() {
	local sources format
	for sources in kernel pthread file kernel,pthread; do
		json why --source $sources -- sh -c "$KERNEL_LOAD && $PTHREAD_LOAD && $FILE_LOAD"
		expect '.findings | length > 0'
		for format in table json folded pprof html trace; do
			report perf-locks why -i run.json -v --format $format
			[ -s out ] || fail "an empty report: $sources, $format"
		done
		every_format -i run.json
	done
	refuses 129 'do not fit in cells' perf-locks why -i run.json --format csv
}

test_recording() {
	xzcat "$TOP/tests/data/plain.data.xz" >perf.data
	read_views '-g|-o|hold|init-stacks|queries|futex-calls' -i perf.data --kallsyms "$TOP/tests/data/kallsyms"
}

run_tests "$@"
