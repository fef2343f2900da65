#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# How "why" gets from the waiters to the cause, and how it says so. why_causes.sh has each cause.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$(dirname "$0")/lib/why.sh"

tear_down() {
	remove_cgroups
}

HOLDER_NAPS='mostly(is("sleep"; "holder"; "take_nap") and locks == ["front_lock"])'
HOLDER_HIBERNATES='mostly(is("sleep"; "holder"; "hibernate"))'

# Its characters are counted, not its bytes. None may be a control character, or not UTF-8.
fits() {
	[ -s "$1" ] || fail "$1 is empty"
	lacks '^.{101}' "$1"
	lacks '[[:cntrl:]]' "$1"
	iconv -f UTF-8 -t UTF-8 "$1" >/dev/null
}

test_three_links() {
	explain -- tangles three-links
	expect 'mostly(is("sleep"; "third"; "take_nap"))'
	expect '.findings[0] | locks == ["front_lock", "table_lock", "back_lock"] and holders == ["first", "second", "third"] and
		[.chain[].type] == ["mutex", "rwlock:W", "mutex"] and .waiters.threads == 24 and
		(.waiters.stack | starts_in("take_front")) and (.chain[0].holder.stack | starts_in("write_table")) and
		(.chain[1].holder.stack | starts_in("take_back"))'
	# The waits of the two in between have the same cause, by shorter chains.
	expect '[.findings[] | select(is("sleep"; "third")) | locks | length] | sort == [1, 2, 3]'
	expect 'spares("first") and spares("second")'
}

# BPF programs read the host's clock. Ours may be ahead of it, or behind.
test_in_a_time_namespace() {
	local shifted=(unshare --time --fork --monotonic) before
	"${shifted[@]}" 1 true || skip "no time namespaces"
	report "${shifted[@]}" -5 perf-locks why --format json --output run.json -- slow_holder sleep 4 100
	expect 'adds_up and as_measured and mostly(is("sleep"; "holder"; "take_nap"))'
	report "${shifted[@]}" 100000 perf-locks why --format json --output run.json --duration 1 -- threads deadlock
	expect '.duration_ns as $run | adds_up and all(.findings[]; .max_ns <= $run) and all(.rows[]; .wait.max_ns <= $run) and
		any(.rows[]; .wait.unfinished > 0)'
	before=$(perl -MTime::HiRes=clock_gettime -e 'print clock_gettime(1)')
	report "${shifted[@]}" 100000 perf-locks pthread -o --events --format json --output run.json -- slow_holder sleep 2 50
	expect "all(.[] | select(.event); .time_ns - ($before + 100000) * 1e9 | . > 0 and at_most(elapsed + [60e9]))"
	expect 'last.rows[0].holder.comm == "holder"'
}

test_demo() {
	json why -- shopd 1
	expect 'adds_up and (.findings[0] | is("pipe"; "flusher"; "flush_journal") and .cause.peer.comm == "archiver" and
		locks == ["cart_lock", "journal_lock"] and holders == ["checkout", "flusher"])'
}

test_two_sources() {
	explain -- tangles two-sources
	expect '.findings[0] | is("page_fault"; "appender") and holders == ["sealer", "appender"]'
	# In an emulated guest, the reader may learn too slowly for the first stacks to have names.
	[ -z "${GUEST_KERNEL:-}" ] || return 0
	expect 'mostly(is("page_fault"; "appender"; "append_entry") and .cause.peer.comm == "pager")'
	expect '.findings[0] | locks == ["front_lock", "inode.i_rwsem"] and holders == ["sealer", "appender"] and
		[.chain[].source] == ["pthread", "kernel"] and (.chain[0].holder.stack | starts_in("seal_ledger"))'
	expect ".findings[0].chain[1].object == \"$(pwd -P)/ledger\""
	expect '[.findings[] | select(locks == ["inode.i_rwsem"])][0].waiters | .comm == "sealer" and
		(.stack | starts_in("seal_ledger")) and (.kernel_stack | passes("chmod_common"))'
}

# The holder was forked before the trace began, so -p leaves it out.
test_holder_outside_the_target() {
	explain_gated slow_holder sleep-process 8 100
	expect "mostly(is(\"sleep\"; \"holder\"; \"take_nap\")) and (.findings[0] | holder.pid == $(id_of holder actors) and .waiters.pid != holder.pid)"
}

test_holder_asleep_before_the_trace() {
	explain_gated tangles early-holder
	expect "$HOLDER_HIBERNATES"
}

test_slow_reader_among_quick_ones() {
	explain -- tangles slow-reader 150
	expect 'mostly(is("sleep"; "slow_reader"; "take_nap") and .waiters.comm == "writer") and spares("quick_reader")'
}

# The slow reader may neither wait nor wake anybody, and then nothing proves that it was inside.
# A quick one that loses its CPU inside does hold the lock, and its own clock takes that for a wait.
test_slow_reader_among_tight_loops() {
	json why -- tangles tight-readers 200
	expect 'adds_up and (.findings | map(select(.waiters.comm == "writer")) | time | near(waits("write_table"); 0.05))'
	expect '.findings[0] | is("sleep"; "slow_reader"; "take_nap") or .cause.kind == "unknown"'
	expect 'part(holder.comm == "quick_reader") < 0.2'
}

test_300_waiters() {
	explain -- tangles crowd 800
	expect "$HOLDER_NAPS and .findings[0].waiters.threads == 300 and spares(\"waiter\")"
}

test_slow_bystander() {
	explain -- tangles bystander 250
	expect "$HOLDER_NAPS and spares(\"bystander\")"
}

# The main thread and two waiters nap in turn, for 3 * 2, 2 and 1 parts of the waiting.
test_an_older_wait_that_outlasts_its_first_holder() {
	GATED=1 background tangles queue 400
	await test -e ready
	json why -p $! -- "${OPEN_GATE[@]}"
	expect 'adds_up and part(.cause.kind == "unknown") < 0.02 and
		(any(.findings[]; .cause.reason // "" | test("too fast")) | not) and
		(.findings | map(select(is("sleep"; "waiter"))) | time | at_least(1150))'
}

test_an_older_wait_that_outlasts_the_trace() {
	GATED=1 background tangles queue-to-hang 200
	await test -e ready
	json why -p $! -- sh -c 'touch go; sleep 1.5'
	expect 'adds_up and part(.cause.kind == "unknown") < 0.02 and
		(.findings | map(select(is("sleep"; "waiter"))) | time | at_least(1000))'
}

test_passing_the_lock_on_is_no_cause() {
	explain -- tangles forwarder 250
	expect "$HOLDER_NAPS and .findings[0].waiters.threads == 2 and spares(\"forwarder\")"
}

test_a_hold_is_split_in_proportion() {
	explain -- slow_holder half 3 100
	expect '.findings | map(select(is("running"; "holder"; "crunch_numbers"))) | time | near(holds("running"); 0.1)'
	expect '.findings | map(select(is("sleep"; "holder"; "take_nap"))) | time | near(holds("sleep"); 0.1)'
}

test_several_locks_are_not_named_as_one() {
	json why -- sleepers stripes 0
	expect '.findings[0].chain[0] | .locks == 8 and (has("addr") or has("lock") | not)'
	# shellcheck disable=SC2016
	expect '.rows as $rows | all(.findings | group_by(.chain[0].addr)[]; .[0].chain[0].addr as $addr |
		$addr == null or time <= ([$rows[] | select(.addr == $addr)] | total))'
	report perf-locks why -i run.json
	has 'one of 8 mutex locks' err
}

test_an_interrupted_thread_is_no_waker() {
	local cpu
	cpu=$(grep -oP '^Cpus_allowed_list:\s*\K\d+' /proc/self/status)
	background nice -n 19 taskset -c "$cpu" sh -c 'while :; do :; done'
	json why -- taskset -c "$cpu" sleepers interrupt 0
	expect '.findings[0] | .cause.kind == "other" and (.wait_ns | at_least(300)) and (.cause | has("peer") | not)'
}

test_the_other_end_is_a_process() {
	json why -- sleepers server 0
	expect ".findings[0] | asks(\"socket\"; \"sleepers\"; \"ask_server\"; \"server\") and is(\"sleep\"; \"server\"; \"answer\") and
		holder.pid == $(id_of server)"
}

test_a_terminal_is_no_pipe() {
	json why -- sleepers terminal 0
	expect '.findings[0] | .cause.kind == "terminal" and (.cause.object | startswith("/dev/pts/")) and (.summary | test("pipe") | not)'
}

test_the_end_of_a_program_fails_no_wait() {
	json why -- sleepers exit 200
	expect '[.rows[] | select(.lock == "book_lock").wait] | (map(.unfinished) | add) == 3 and all(.failed == 0)'
	lacks failed err
}

test_lines_need_no_debug_information_for_the_kernel() {
	report plain_libc perf-locks why --lines -- slow_holder sleep 2 100
	has 'take_nap \((slow_holder\.c|scene\.h):[0-9]+\)' err
	has "the kernel's frames have no lines" err
}

test_no_contention() {
	json why -- tangles no-contention
	expect '.waited_ns < 0.02 * .thread_time_ns and (.thread_time_ns | at_least(800))'
	report perf-locks why -i run.json --output answer
	head -n 5 answer >verdict
	has 'not the problem' verdict
	has running answer
	fits answer
}

# preexisting COMMAND...: its wait is 300 ms old, and still open, when the trace ends.
preexisting() {
	json_unfinished why -- "$@"
	expect 'adds_up and (.duration_ns as $run | .findings[0].wait_ns | at_least(300) and at_most([$run]))'
}

test_preexisting_wait_for_a_mutex() {
	preexisting tangles preexisting-mutex 300
	expect "$HOLDER_HIBERNATES and (.findings[0] | locks == [\"front_lock\"])"
}

test_preexisting_wait_for_an_rwlock() {
	preexisting tangles preexisting-rwlock 300
	expect "$HOLDER_HIBERNATES and (.findings[0] | locks == [\"table_lock\"])"
}

test_preexisting_wait_in_the_kernel() {
	preexisting known_waits pipe 1 300
	expect 'mostly(is("network"; "holder"; "pipe_hold") and locks == ["pipe_inode_info.mutex"])'
}

test_timed_out_wait() {
	explain -- tangles timed-out
	expect "$HOLDER_HIBERNATES"
}

test_target_exits_midway() {
	explain -- tangles preexisting-mutex
	expect "$HOLDER_HIBERNATES"
}

test_target_execs_midway() {
	explain -- tangles exec-midway 300
	expect '.findings | map(select(is("sleep"; "holder"; "hibernate") and locks == ["front_lock"])) | time | at_least(250)'
	expect 'any(.findings[]; is("running"; "holder"; "crunch_numbers") and locks == ["order_lock"])'
	# On a busy host, a holder that would run waits for a CPU.
	expect '.findings | map(select(locks == ["order_lock"] and holder.comm == "holder" and
		(.cause.kind | test("running|runqueue")))) | time | at_least(180)'
}

# The two locks have one address.
test_target_forks_midway() {
	explain -- tangles fork-midway 300
	expect 'part(.waiters.comm == "waiter" and is("sleep"; "holder"; "take_nap")) >= 0.4'
	expect "part(.waiters.pid == $(id_of child) and is(\"running\"; \"child_holder\"; \"crunch_numbers\")) >= 0.4"
	expect 'all(.findings[] | select(locks == ["front_lock"] and holder); .waiters.pid == holder.pid)'
}

test_cgroup_as_target() {
	local root name=perf-locks-test.$$
	root=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
	[ -n "$root" ] || skip "no cgroup v2 hierarchy"
	mkdir "$root/$name"
	CGROUPS+=("$root/$name")
	explain -G $name -- sh -c "env -u MEASURED tangles forwarder 100; echo \$\$ >$root/$name/cgroup.procs; exec slow_holder sleep 6 100"
	expect 'mostly(is("sleep"; "holder"; "take_nap")) and (.findings[0] | locks == ["order_lock"]) and part(locks | any(. == "front_lock")) == 0'
}

test_text() {
	report perf-locks why -- tangles three-links
	fits err
	lacks 'not the problem' err
	lacks front_lock out
	# The first bottleneck names all on the way, from the last holder on.
	sed -n '/^1\. /,/^2\. /p' err | tr '\n' ' ' >first
	has 'third.*take_nap.*second.*back_lock.*first.*table_lock.*waiter.*front_lock.*take_front' first
}

test_a_lack_of_cpus_is_said_once() {
	jq '.findings[1].cause.kind = "runqueue" | .findings[2].cause.kind = "wakeup" | .cpu_ns = 1e9 | .idle_cpu_ns = 5e8' \
		"$TOP/tests/data/findings.json" >idle.json
	report perf-locks why -i idle.json
	lacks 'short of CPUs' err
	jq '.idle_cpu_ns = 1e7' idle.json >full.json
	report perf-locks why -i full.json
	equal "$(grep -c '^The machine is short of CPUs: in 39% of that waiting' err)" 1
}

test_text_with_hard_names() {
	local directory
	directory=$(printf 'a-directory-with-a-long-name-%d/' 1 2 3 4 5)
	mkdir -p "$directory"
	json why -- tangles hard-names 300 "$directory"$'led\e[2Jger\n'
	expect 'mostly(.cause.kind == "page_fault" and (holder.comm | startswith("odd")) and (.cause.stack[0] | length > 100))'
	report perf-locks why -i run.json
	fits err
	has odd err
	report perf-locks why -i run.json -v
	fits err
}

test_formats() {
	local format
	explain -- tangles three-links
	for format in html pprof folded; do
		perf-locks why -i run.json --format $format --output "run.$format"
	done
	# No row has take_nap, which only a cause names.
	"$TOP/tests/shell/lib/browse" "file://$PWD/run.html" 'js:return texts("#bottlenecks")' >shown
	has take_nap shown
	go tool pprof -raw run.pprof >raw 2>err
	has take_nap raw
	has take_front raw
	grep take_front run.folded >chains
	has 'take_nap.* [0-9]+$' chains
}

test_saved_run() {
	explain -- tangles two-sources
	report perf-locks why -i run.json
	mv err answer
	has '^1\. .*inode\.i_rwsem' answer
	has 'appender\[[0-9]+\] held it' answer
	# Nothing but the file is needed: no privilege, and no traced program.
	cp "$TOP/perf-locks" .
	rm ledger
	chmod a+r run.json
	report setpriv --reuid 65534 ./perf-locks why -i run.json --format table
	diff answer out
	perf-locks why -i run.json --format json --output again.json
	diff <(jq -S . run.json) <(jq -S . again.json)
	perf-locks contention -i run.json --format json --output rows.json
	expect '(rows("^take_front\\+") | count >= 24) and (.rows | total | near(waits(""); 0.05))' rows.json
}

test_saved_run_without_findings() {
	refuses 1 'no findings' perf-locks why -i "$TOP/tests/data/run-v1.json"
}

test_no_privilege() {
	cp "$TOP/perf-locks" .
	refuses 1 'lacks CAP_BPF and CAP_PERFMON' setpriv --reuid 65534 ./perf-locks why -a
	refuses 1 'lacks CAP_BPF and CAP_PERFMON' setpriv --reuid 65534 ./perf-locks why -- true
}

test_user_stacks_of_kernel_waits() {
	json contention --user-stacks -- tangles two-sources 100
	expect 'rows("^chmod_common\\+") | known(1; 100; "seal_ledger") and
		(.[0].user_stack | passes("seal_ledger") and passes("front_then_ledger"))'
	json contention -- tangles two-sources 100
	expect 'all(.rows[]; has("user_stack") | not)'
}

test_path_of_an_inode_lock() {
	json contention -l -Y rwsem -- tangles two-sources 100
	expect "[.rows[] | select(.lock == \"inode.i_rwsem\")][0].object == \"$(pwd -P)/ledger\""
}

# Only the reader is traced, so that no wait of the owner's lends the lock its name.
test_mmap_lock_has_one_name() {
	background storm rwsem 60
	local pid=$! addr
	await sh -c "[ \$(ls /proc/$pid/task | wc -l) = 5 ]"
	json contention -l -k contended -Y rwsem -p $pid --duration 0.3
	expect '.rows[0].lock == "mm_struct.mmap_lock"'
	addr=$(jq .rows[0].addr run.json)
	# Newer kernels read smaps without this lock, but not environ.
	json contention -l -Y rwsem -- timeout 0.5 sh -c "yes /proc/$pid/smaps /proc/$pid/environ | xargs cat >/dev/null"
	expect "all(.rows[] | select(.addr == $addr); .lock == \"mm_struct.mmap_lock\")"
}

run_tests "$@"
