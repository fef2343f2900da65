#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# HotSpot's locks and frames, in the JDK whose programs lie in JDK_BIN.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/machines.sh
. "$TOP/tests/shell/lib/machines.sh"

JDK_BIN=${JDK_BIN:-/usr/bin}

# with FLAGS...
with() {
	WORKLOAD=("$JDK_BIN/java" "$@" -cp "$WORKLOADS" JavaLocks)
}
with

# shellcheck disable=SC2016
JQ_FUNCTIONS+='
	def HOLDER: "nightly-reconciliation-holder";
	def known_monitor: waited("JavaLocks$Ledger.post"; "post"; "monitor"; "JavaLocks$Ledger"; HOLDER; "JavaLocks$Ledger.reconcile");
	def known_lock($caller; $type; $lock): waited("JavaLocks." + $caller; $caller; $type; $lock; HOLDER; "JavaLocks.audit");
	def known_mutex: known_lock("addItem"; "mutex"; "ReentrantLock");
	def inside($kind; $method): .chain[0].type == "monitor" and is($kind; HOLDER) and any(.cause.stack[:3][]?; . == "JavaLocks." + $method);
	def waits_for: (.threads | map({key: "\(.tid)", value: .comm}) | from_entries) as $names |
		[.threads[] | select(.blocked) | "\(.comm) \($names["\(.holder)"])"] | sort;'

test_locks() {
	trace locks pthread -o
	expect 'known_monitor and known_mutex and all(called_by("JavaLocks.addItem")[]; .runtime == "jvm")'
	# shellcheck disable=SC2016
	expect 'waited("JavaLocks$Registry.register"; "register"; "monitor"; "JavaLocks$Registry.class"; HOLDER; "JavaLocks$Registry.register")'
	expect 'known_lock("readTable"; "rwlock:R"; "ReentrantReadWriteLock") and known_lock("writeTable"; "rwlock:W"; "ReentrantReadWriteLock")'
	expect '(long_waits_in | length == 5) and .hidden_ns > 5e9'
}

# One of a monitor's waiters looks again after 1, 8 and 64 ms. On a busy host, a wait may be cut in two.
test_a_wait_for_a_monitor_is_one_wait() {
	trace sleep pthread -Y monitor
	expect 'rows("Ledger.post") | count >= 3 and count <= 6 and all(.wait.failed == 0)'
}

# The class of a lambda is numbered in the order of its first use.
test_a_monitor_on_a_lambda_has_one_name() {
	cat >Hook.java <<-'EOF'
		public class Hook {
			public static void main(String[] args) throws Exception {
				if (args.length > 0) ((Runnable) () -> {}).run();
				Runnable hook = () -> {};
				Thread waiter = new Thread() { public void run() { synchronized (hook) { hook.run(); } } };
				Thread.sleep(500);
				synchronized (hook) { waiter.start(); Thread.sleep(300); }
			}
		}
	EOF
	"$JDK_BIN/javac" Hook.java
	for extra in '' another; do
		json pthread -Y monitor -- "$JDK_BIN/java" Hook $extra
		# shellcheck disable=SC2016
		expect '.rows[0].lock == "Hook$$Lambda"'
	done
}

test_compiled_frames() {
	local flag
	for flag in -XX:TieredStopAtLevel=1 -XX:-TieredCompilation; do
		with $flag -Xbatch
		trace compiled pthread -o -v
		expect 'known_monitor and (rows("Ledger.post") | map(select(.type == "monitor")) | all(.stack[1:4] == ["JavaLocks.handleOrder", "JavaLocks.handleRequest", "JavaLocks.serve"] and
			any(.stack[]; . == "java.lang.Thread.run")))'
	done
}

# References and headers differ.
test_other_heaps() {
	local flags
	for flags in '-XX:+UseG1GC -XX:-UseCompressedOops' -XX:+UseZGC '-XX:+UseParallelGC -XX:+UseCompactObjectHeaders'; do
		# shellcheck disable=SC2086
		with -Xmx256m -XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockExperimentalVMOptions $flags
		look deadlock 3
		expect '[.threads[] | select(.blocked).lock] | sort == ["JavaLocks$Ledger", "JavaLocks$Registry.class", "ReentrantLock"]'
		kill "$PID"
	done
}

test_condition_variables_as_on_musl() {
	WORKLOAD=(env LD_PRELOAD="$WORKLOADS/stack_condvar.so" "${WORKLOAD[@]}")
	trace locks pthread -o
	expect 'known_monitor and known_mutex and (long_waits_in | length == 5)'
	trace sleep why
	expect 'adds_up and mostly(inside("sleep"; "dawdle"))'
	look deadlock 3
	expect 'waits_for | length == 3'
}

test_why_names_a_sleep() {
	trace sleep why
	expect 'adds_up and mostly(inside("sleep"; "dawdle") and .cause.call == "java.lang.Thread.sleep")'
}

test_why_names_a_sync() {
	local dir
	dir=$(mktemp -d -p /var/tmp)
	ln -s "$dir/journal" journal
	trace sync why
	rm -r "$dir"
	expect "adds_up and part(inside(\"disk\"; \"syncJournal\") and (.cause.object // \"\" | endswith(\"/journal\"))) > 0.1"
}

test_why_names_a_computation() {
	trace crunch why
	expect 'adds_up and part(inside("running"; "crunch")) > 0.5 * part(.cause.kind != "runqueue")'
}

test_a_collection_is_a_cause() {
	trace collect why
	expect 'adds_up and (.findings[0] | inside("safepoint"; "tidyUp")) and (any(.rows[]; .type == "safepoint") | not)'
}

test_sleeping_holders_of_many_monitors() {
	trace ledgers why
	expect 'adds_up and part(.cause.kind == "sleep") > 4 * part(.cause.reason // "" | test("another lock"))'
}

test_a_pool_is_one_finding() {
	trace busy why
	expect 'adds_up and mostly(.cause.kind == "sleep" and .waiters.threads >= 7 and (holder.comm | test("^request-pool-worker-[0-7]$")))'
}

test_totals_agree_with_the_flight_recorder() {
	cat >monitors.jfc <<-'EOF'
		<configuration version="2.0"><event name="jdk.JavaMonitorEnter">
		<setting name="enabled">true</setting><setting name="threshold">0 ms</setting>
		</event></configuration>
	EOF
	with -XX:StartFlightRecording=filename=run.jfr,dumponexit=true,settings=monitors.jfc
	trace busy pthread -l -Y monitor
	"$JDK_BIN/jfr" print --json --events jdk.JavaMonitorEnter run.jfr |
		jq -c '.recording.events[].values | select(.monitorClass.name == "JavaLocks$Ledger") |
			{kind: "wait", name: "jfr", ns: (.duration | ltrimstr("PT") | rtrimstr("S") | tonumber * 1e9)}' >>"$MEASURED"
	expect '[.rows[] | select(.lock == "JavaLocks$Ledger")] | total | at_least(1000) and near(waits("jfr"); 0.1)'
}

test_stuck_agrees_with_jstack() {
	local theirs
	look deadlock 3
	theirs=$("$JDK_BIN/jstack" "$PID" | sed -n '/^Found one Java-level/,/^Java stack information/p' |
		awk -F'"' '/^"/ { waiter = $2 } /which is held by/ { print waiter, $2 }' | jq -Rnc '[inputs] | sort')
	expect "($theirs | length == 3) and waits_for == $theirs and .findings[0].cause.kind == \"deadlock\""
}

test_in_a_container() {
	begin sleep "${CONTAINER[@]}"
	follow "$(pgrep -P $!)" pthread -o
	expect known_monitor
	look deadlock 3 "${CONTAINER[@]}"
	expect 'waits_for == ["checkout registrar", "refund-processing-thread checkout", "registrar refund-processing-thread"]'
}

# No release ever tells who the holder is.
test_holder_of_an_unfinished_wait() {
	LINGER=$PWD/lingers begin sleep
	json why -p $! -- sh -c 'touch go; until [ -e lingers ]; do sleep 0.02; done; sleep 0.5'
	expect 'adds_up and (.findings[0] | inside("sleep"; "linger") and (.wait_ns | at_least(400)))'
}

if [ -n "${VIRTUAL_THREADS:-}" ]; then
	test_pinned() {
		trace pinned why
		expect '(.findings[0] | .cause.kind == "pinned" and .cause.stack[0] == "JavaLocks.dawdle") and any(.notes[]; test("virtual threads"))'
	}
	# shellcheck disable=SC2046
	[ $# -gt 0 ] || set -- pinned $(grep -oP '^test_\K\w+(?=\(\))' "$0")
fi
run_tests "$@"
