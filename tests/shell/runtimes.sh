#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The locks of glibc itself, of musl and of Rust's std, with known waits beside idle threads.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$TOP/tests/shell/lib/why.sh"

# Here a job is a function that waits twice for 50 ms.
# shellcheck disable=SC2016
JQ_FUNCTIONS+='
	def function: sub("\\+0x.*"; "") | sub(".*::"; "");
	def job($name): [.rows[] | select(.caller // "" | function == $name)];

	# Of a run with -o.
	def waited($name; $runtime; $type; $lock): job($name) as $rows | ($rows | map(select(.holder.comm == "holder"))) as $held |
		all($rows[]; .runtime == $runtime and .type == $type and (.lock // "" | test($lock))) and
		($rows | total | near(waits("^" + $name + "$"); 0.05)) and ($held | count == 2 and (total | at_least(100)));
	def only($names): [.rows[] | select(.wait.total_ns > 2e7).caller | function] | unique == ($names | sort);'

# On a busy host, a waiter would lose its CPU around its sleep, and the workload measures that too.
renice -n -15 -p $$ >/dev/null

trace() {
	report plain_libc perf-locks "$1" --format json --output run.json "${@:2}"
}

# own_locks PROGRAM RUNTIME MALLOC_LOCK [JOBS]
own_locks() {
	trace pthread -o -v -- "$1" locks
	expect "waited(\"take_mutex\"; \"$2\"; \"mutex\"; \"^big_lock$\")"
	expect "waited(\"read_table\"; \"$2\"; \"rwlock:R\"; \"^table_lock$\")"
	expect "waited(\"write_table\"; \"$2\"; \"rwlock:W\"; \"^table_lock$\")"
	expect "waited(\"await_setup\"; \"$2\"; \"once\"; \"^setups\")"
	expect "waited(\"print_line\"; \"$2\"; \"mutex\"; \"^stdout$\")"
	expect "waited(\"log_line\"; \"$2\"; \"mutex\"; \"^stdio_stream$\")"
	[ "$2" = musl ] || expect 'waited("stamp_request"; "glibc"; "mutex"; "^tzset_lock$")'
	expect "waited(\"build_reply\"; \"$2\"; \"mutex\"; \"^$3$\")"
	expect "only([\"take_mutex\", \"read_table\", \"write_table\", \"await_setup\", \"print_line\", \"log_line\",
		\"build_reply\"${4:+, \"$4\"}] + if \"$2\" == \"musl\" then [] else [\"stamp_request\"] end)"
	expect 'all(job("take_mutex")[]; (.stack[1] | function) == "waiter_main" and (.stack_cut | not)) and
		any(job("take_mutex")[].holder; (.stack[0] // "" | function) == "hold_mutex" and (.stack_cut | not))'
}

test_glibc() {
	own_locks libc_locks glibc main_arena find_handler
	expect 'waited("find_handler"; "glibc"; "mutex"; "^dl_load_lock$")'
	trace pthread -o -- libc_locks arena
	expect 'waited("build_reply"; "glibc"; "mutex"; "^malloc_arena$")'
}

test_static_glibc() {
	own_locks libc_locks-static glibc main_arena
}

test_musl() {
	own_locks libc_locks-musl musl __malloc_lock find_handler
	expect 'waited("find_handler"; "musl"; "rwlock:R"; "^dl_load_lock$")'
}

test_static_musl() {
	own_locks libc_locks-musl-static musl __malloc_lock
}

test_idle_under_musl() {
	local program
	for program in libc_locks-musl libc_locks-musl-static; do
		trace pthread --idle -- $program stdout
		expect '[.rows[] | select(.caller | test("^idle_")) | [(.caller | function), .type, .runtime]] | sort ==
			[["idle_at_barrier", "barrier", "musl"], ["idle_at_condition", "condvar", "musl"], ["idle_at_semaphore", "semaphore", "musl"]]'
	done
}

test_no_holds_under_musl() {
	refuses 1 'not seen under musl' perf-locks pthread --hold -- libc_locks-musl-static stdout
	trace pthread --hold -- libc_locks-musl checked
	expect '(.notes | any(test("not seen under musl"))) and all(.rows[]; .hold.count == 0)'
}

test_why_in_a_c_library() {
	local program
	for program in libc_locks libc_locks-musl; do
		trace why -- $program stdout
		expect 'adds_up and mostly(is("sleep"; "holder") and (.cause.stack | passes("hold_stdout")) and
			(.waiters.stack | starts_in("print_line")) and (.chain[0] | .lock == "stdout" and (.runtime | length > 0)))'
	done
}

# stuck_on WORKLOAD...: the threads that are blocked are left in run.json, and the holder is $!.
stuck_on() {
	lingering "$@" >/dev/null
	report plain_libc perf-locks stuck --format json -p $!
	jq '{findings, blocked: [.threads[] | select(.blocked)]}' out >run.json
}

test_stuck_in_a_c_library() {
	stuck_on libc_locks stdout
	expect "(.blocked | map([.comm, .runtime, .type, .lock, .holder]) == [[\"waiter\", \"glibc\", \"mutex\", \"stdout\", $!]])"
	stuck_on libc_locks-musl stdout
	expect "(.blocked | map([.comm, .runtime, .type, .lock, .holder]) == [[\"waiter\", \"musl\", \"mutex\", \"stdout\", $!]])"
	stuck_on libc_locks-musl-static checked
	expect "(.blocked | map([.lock, .holder]) == [[\"checked_lock\", $!]]) and (.findings[0].cause.stack | passes(\"hold_checked\"))"
	# A normal mutex names nobody, though its word looks like an id.
	stuck_on libc_locks-musl locks
	expect "(.blocked | map([.lock, .holder]) == [[\"big_lock\", $!]]) and (.blocked[0].inferred | test(\"hold_mutex\"))"
}

RUST=(rust_locks rust_locks-debian)

test_rust() {
	local program
	for program in "${RUST[@]}"; do
		trace pthread -o -- "$program"
		expect 'waited("add_one"; "rust"; "mutex"; "TOTAL")'
		expect 'waited("read_table"; "rust"; "rwlock:R"; "TABLE") and waited("write_table"; "rust"; "rwlock:W"; "TABLE")'
		expect 'job("read_table") + job("write_table") | map(.lock) | unique | length == 1'
		expect 'waited("print_line"; "rust"; "mutex"; "STDOUT")'
		expect 'waited("await_setup"; "rust"; "once"; "^$|SETUPS")'
		expect 'only(["add_one", "read_table", "write_table", "print_line", "await_setup"]) and (.notes // [] | any(test("Rust")) | not)'
	done
}

test_a_rust_reader_sees_each_writer() {
	local program
	for program in "${RUST[@]}"; do
		trace why -- "$program" relay
		expect 'def cost($comm): .findings | map(select(is("sleep"; $comm) and .chain[0].runtime == "rust")) | time;
			adds_up and (cost("holder") | at_least(100)) and (cost("second") | at_least(50))'
		expect '.findings | map(select(holder.comm == "second")) | time | at_most(waits("read_table") + [-48e6])'
	done
}

test_stuck_in_rust() {
	stuck_on rust_locks
	expect '.blocked | map([.comm, .runtime, .type, (.lock | test("TOTAL")), (.stack[0] | function), .holder]) ==
		[["waiter", "rust", "mutex", true, "add_one", '$!']]'
}

test_stripped_rust_is_named() {
	objcopy --strip-all "$WORKLOADS/rust_locks" bare
	trace pthread -- ./bare relay
	expect '(.notes | any(test("^bare is written in Rust"))) and all(.rows[] | select(.runtime != "glibc"); .type == "futex")'
}

run_tests "$@"
