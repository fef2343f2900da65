#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Go's sync.Mutex and sync.RWMutex. GO_WAITS names another build of the workload, as by a newer Go.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$TOP/tests/shell/lib/why.sh"

GO_WAITS=${GO_WAITS:-$WORKLOADS/go_waits}

JQ_FUNCTIONS+='
	def of($function): rows("^main\\." + $function + "\\+");
	def as_timed($name): total | near(waits($name); 0.05);
	def kept: .holder | .kind == "thread" and .goroutine == "main.keeper" and .tid == 0;
	def by_keeper($kind; $function): is($kind; "main.keeper"; "main." + $function) and
		(holder | has("goroutine") and (has("tid") | not));'

# On a busy host, a goroutine that is woken would wait for a CPU, and the workload measures that too.
renice -n -15 -p $$ >/dev/null

tear_down() {
	remove_cgroups
}

test_mutex() {
	local program
	for program in "$GO_WAITS" "$GO_WAITS-stripped"; do
		json pthread -v -- "$program" mutex 3 120
		expect '.lost.events == 0 and (of("addItem") | known(3; 120; "addItem") and as_timed("addItem"))'
		expect 'of("addItem")[0] | .source == "pthread" and .type == "mutex" and
			(.stack[-1] | startswith("runtime.goexit+"))'
		# The idle pool and the scheduler. The runtime has locks of its own, which it takes briefly.
		expect '.rows - of("addItem") | total < 5e6 and (any(.caller | test("^runtime\\.")) | not)'
		lacks 'Go|futex' err
	done
}

test_rwmutex_is_one_lock() {
	json pthread -l -v -- "$GO_WAITS" rwlock 1 100
	expect 'of("search") | known(1; 100; "search") and .[0].type == "rwlock:R"'
	expect 'of("update") | count == 2 and as_timed("update") and all(.type == "rwlock:W")'
	expect 'of("search") + of("update") | all(.lock == "main.indexLock")'
}

test_holders() {
	json pthread -o -- "$GO_WAITS-stripped" rwlock 1 80
	expect 'of("search") + of("update") | count == 3 and (map(.addr) | unique | length == 1) and
		all(kept and (.holder.caller | startswith("main.holdWhile+")))'
	report perf-locks contention -i run.json -o
	has ' - +main.keeper +main.holdWhile\+' err
}

test_waiters_are_no_threads() {
	json pthread -t -- "$GO_WAITS" crowd 4 100
	expect '.rows | max_by(.wait.total_ns) | .goroutine == "main.trader" and .tid == 0 and .pid > 0'
}

test_agrees_with_the_block_profile() {
	json pthread -- "$GO_WAITS" crowd 8 500
	expect '.lost.events == 0 and (of("trader") | count > 100 and
		(total | near(measured("profile"; "time"); 0.1)) and (count | near(measured("profile"; "count"); 0.1)))'
}

test_stacks_grow_and_move_unharmed() {
	json pthread -o -- "$GO_WAITS" grow 300 0
	equal "$(cat out)" 'off by 0'
	expect '.lost.events == 0 and (of("descend") | count >= 300)'
}

# See uprobe.bpf.h. Type 2 is that of the programs at uprobes.
test_a_preempted_probe_keeps_its_stack() {
	local program
	background "$GO_WAITS" gated 1 100
	await test -e ready
	background perf-locks pthread --hold -p $! -vv 2>err
	await grep -q 'tracing$' err
	awk '$1 == "prog_type:" { type = $2 } $1 == "prog_id:" && type == 2 { print $2; type = 0 }' /proc/$!/fdinfo/* >programs
	equal "$(wc -l <programs)" 2
	while read -r program; do
		bpftool -j prog show id "$program" | jq '.map_ids[]' | xargs -n 1 bpftool map show id >maps
		has prog_array maps
	done <programs
}

test_causes() {
	local scene
	for scene in 'mutex sleep nap' 'channel condition awaitReply' 'network network askServer' 'pipe pipe readPipe'; do
		# shellcheck disable=SC2086
		set -- $scene
		json why -- "$GO_WAITS-stripped" "$1" 1 400
		expect ".waiting_goroutines >= 1 and (.findings[0] | by_keeper(\"$2\"; \"$3\"))"
		expect '(.findings | time) == .waited_ns and
			(.findings | map(select(.chain[0].source == "pthread")) | time | near(waits(""); 0.05))'
	done
	expect '.findings[0].cause.object | startswith("pipe:")'
	report perf-locks why -i run.json
	has '1 goroutine.* waited' err
	has 'main.keeper held it' err
	has '[0-9]+%  waiting for a pipe' err
}

# Long beside the time that we take to read a new program, which may be on the holder's CPU.
test_a_holder_that_runs() {
	json why -- "$GO_WAITS" running 1 1500
	expect 'part(by_keeper("running"; "crunch") or by_keeper("runqueue"; "crunch")) > 0.6'
}

# The one thread that runs Go code is busy all the time, but not for the holder.
test_a_thread_is_not_blamed() {
	json why -- "$GO_WAITS" bystander 1 400
	expect '.findings[0] | by_keeper("sleep"; "nap")'
	expect 'part(holder.goroutine and (.cause.stack | passes("main.bystander"))) == 0'
}

test_chain() {
	json why -- "$GO_WAITS" chain 1 400
	expect 'any(.findings[:2][]; locks == ["main.cartLock", "main.journalLock"] and
		by_keeper("sleep"; "nap") and (.chain[0].holder.stack | starts_in("main.checkout")))'
}

test_a_wait_ends_with_its_process() {
	json pthread -- sh -c "'$GO_WAITS' exit 1 600; sleep 0.3"
	has 'was probed only once it ran' err
	expect 'of("addItem") | count == 1 and .[0].wait.unfinished == 1 and .[0].wait.failed == 0 and
		(total | at_most([waits("")[0] + 2e8]))'
}

test_running_process_and_no_other() {
	background "$GO_WAITS" gated 2 100
	local pid=$!
	await test -e ready
	background "$GO_WAITS" crowd 4 100000
	json pthread -p $pid -- "${OPEN_GATE[@]}"
	expect '(of("addItem") | known(2; 100; "addItem")) and of("trader") == []'
}

test_cgroup() {
	local root
	root=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
	CGROUPS=("$root/perf-locks-go.$$")
	mkdir "${CGROUPS[0]}"
	# shellcheck disable=SC2016
	background sh -c 'echo $$ >"$0/cgroup.procs"; exec "$@"' "${CGROUPS[0]}" "$GO_WAITS" crowd 4 100000
	json pthread -G "${CGROUPS[0]}" --duration 1
	expect 'of("trader") | count > 0'
}

# One program hangs from before the trace, and the other starts during it.
test_whole_machine() {
	lingering "$GO_WAITS-stripped" hang 3 100
	local pid=$!
	json pthread -a -t -- timeout 1.5 "$GO_WAITS" crowd 4 100000
	expect '[.rows[] | select(.goroutine == "main.trader")] | count > 0'
	expect "[.rows[] | select(.pid == $pid).wait.unfinished] | add == 4"
	json why -a --duration 1
	expect "any(.findings[]; .chain[0].runtime == \"go\" and .waiters.pid == $pid)"
	perf-locks stuck --format json >run.json || [ $? = 3 ]
	expect "[.goroutines[] | select(.pid == $pid and .blocked)] | length == 4"
}

test_unknown_version_is_named() {
	LC_ALL=C sed 's/runtime\.semacquire1/runtime.semacquire2/g' "$GO_WAITS-stripped" >future
	chmod +x future
	json pthread -- ./future mutex 1 50
	expect '.rows == []'
	has 'future is built by a version of Go that is not understood' err
}

test_hang() {
	lingering "$GO_WAITS-stripped" hang 3 100
	local pid=$!
	json stuck -p $pid
	expect '.findings | map([.waiters.threads, .chain[0].type, .chain[0].holder.goroutine]) ==
		[[3, "mutex", "main.main"], [1, "rwlock:R", "main.main"]]'
	expect '(.findings[0].waiters.stack | starts_in("main.addItem")) and .deadlocks == []'
	expect '(.goroutines | map(select(.blocked)) | length == 4) and (any(.threads[]; .blocked) | not)'
	report perf-locks stuck -p $pid
	has '^1\. 4 goroutines, for' out
	has 'takes this lock: main.hang' out

	# A trace has these waits too, though they began before it.
	json pthread -o -p $pid -- sh -c 'sleep 0.3; touch go; exec sleep 300'
	expect 'of("addItem") + of("search") | map(select(.holder.goroutine == "main.main")) |
		count == 4 and (total | at_least(4 * 400))'
	has 'were waiting already' err
}

run_tests "$@"
