#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Recordings of events: --record, and -i of such a file.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/watch.sh
. "$TOP/tests/shell/lib/watch.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$TOP/tests/shell/lib/postgres.sh"
# shellcheck source=tests/shell/lib/disks.sh
. "$TOP/tests/shell/lib/disks.sh"

DATA=$TOP/tests/data

tear_down() {
	stop_clusters
	remove_file_systems
}

# As a user who has only the program and the file.
replay() {
	[ -e perf-locks ] || install -m 755 "$TOP/perf-locks" .
	as_nobody ./perf-locks "$@"
}

# same_in_replay SUBCOMMAND ARGS...
same_in_replay() {
	json "$1" --record run.events "${@:2}"
	replay "$1" -i run.events --format json >replayed.json 2>replayed.err
	cmp run.json replayed.json
}

test_why() {
	same_in_replay why -- shopd
	expect '.findings[0] | .cause.kind == "pipe" and holder.comm == "flusher"'
	equal "$(replay why -i - -v <run.events 2>&1)" "$(replay why -i run.events -v 2>&1)"
	replay contention -i run.events >out 2>&1
	has 'add_item' out
	same_in_replay why -Y mutex -S add_item -- shopd
	expect '.filters == "-Y mutex -S add_item" and all(.findings[]; locks[0] == "cart_lock")'
}

test_waits_that_never_end_and_goroutines() {
	lingering tangles preexisting-mutex 300
	same_in_replay why -p $! --duration 0.5
	expect '.findings[0] | .oldest_ns > 0 and .cause.kind != "unknown"'
	same_in_replay why -- go_waits mutex 3 100
	expect '.findings[0].chain[0].runtime == "go"'
}

test_watch() {
	watch_stalls --record run.events -- 4 300 sleep:300 running:1200
	expect 'keepers | map(.findings[0].cause.kind) | unique == ["running", "sleep"]'
	replay watch -i run.events --format json | cmp - run.json
	replay watch -i run.events --format json --threshold 1s >run.json
	expect 'keepers | map(.findings[0].cause.kind) | unique == ["running"]'
}

test_stuck() {
	local status=0
	lingering tangles preexisting-mutex 600
	same_in_replay stuck -p $!
	expect '.verdict == "locks" and .findings[0].cause.kind != "unknown"'
	background threads deadlock 1 20 >said
	await grep -q stuck said
	exits 3 perf-locks stuck -p $! --record run.events --output live
	replay stuck -i run.events >replayed || status=$?
	equal $status 3
	cmp live replayed
}

test_no_literal_of_a_statement_is_kept() {
	start_cluster "$PWD/db" 0 'fsync = off'
	psql -qc 'create table orders (id int, note text); insert into orders values (1)'
	for _ in 1 2; do
		background psql -qc "begin; update orders set note = 'my-secret' where id < 987654; select pg_sleep(300)" 2>/dev/null
	done
	await sh -c "psql -Atc 'select wait_event_type from pg_stat_activity' | grep -qx Lock"
	for command in 'why --duration 0.5' stuck; do
		# shellcheck disable=SC2086
		same_in_replay $command --pgdata db
		zstd -dc run.events >events
		has 'update orders set note = \?' events
		lacks 'my-secret|987654' events
	done
}

test_a_profiler_that_is_killed_leaves_what_it_had() {
	background slow_holder sleep 3000 100
	background perf-locks why -p $! --record run.events
	await sh -c 'perf-locks why -i run.events 2>&1 | grep -q take_nap'
	kill -KILL $!
	json why -i run.events
	expect '(.findings[0] | is("sleep"; "holder"; "take_nap")) and any(.gaps[]; test("cut short"))'
	report perf-locks why -i run.events
	has 'the recording is cut short' err
	lacks 'of their time' err
}

test_a_full_disk_ends_only_the_recording() {
	mkdir small
	mount -t tmpfs -o size=4k none small
	MOUNTED=("$PWD/small")
	exits 1 perf-locks why --record small/run.events --format json --output run.json -- slow_holder sleep 30 50 2>err
	has 'record small/run.events: No space left on device' err
	perf-locks why -i small/run.events 2>err || true
	has 'cut short' err
	expect '.findings[0] | is("sleep"; "holder"; "take_nap")'
}

test_a_pipe_that_nobody_opens_can_be_interrupted() {
	mkfifo pipe
	exits 124 timeout -k 60 2 perf-locks why -p $$ --record pipe
	background sh -c 'cat pipe >run.events'
	json why --record pipe -- slow_holder sleep 2 100
	wait_all $!
	replay why -i run.events --format json 2>/dev/null | cmp - run.json
}

test_bad_files_and_options() {
	install -m 644 "$DATA/why-v1.events" why.events
	refuses 1 "recorded by 'why'; read it with 'perf locks why -i'" perf-locks watch -i why.events
	refuses 1 "recorded by 'stuck'" perf-locks why -i "$DATA/stuck-v1.events"
	refuses 1 "not a recording that 'stuck --record' made" perf-locks stuck -i "$DATA/run-v1.json"
	refuses 1 'do not apply' perf-locks why -i why.events -p 1
	refuses 129 'target, sources, filters' perf-locks watch -i "$DATA/watch-v1.events" -Y mutex
	refuses 129 'record is for a live trace' perf-locks why -i why.events --record again
	refuses 129 'the same file' perf-locks why -a --record x --output x
	refuses 1 'record no/such/file: cannot write' perf-locks why --record no/such/file -- true
	refuses 1 'would replace a recording' perf-locks why -i why.events --format json --output why.events
	refuses 1 'cannot run' perf-locks why --record why.events -- ./nosuch
	cmp why.events "$DATA/why-v1.events"
	report perf-locks why -i why.events --lines
	has 'has no source lines' err
	cat why.events why.events >twice
	refuses 1 'twice is damaged before byte [0-9]+: more follows its end' perf-locks why -i twice
	head -c 30 why.events >short
	refuses 1 'cut short before its first event' perf-locks why -i short
	printf XXXX | dd of=why.events bs=1 seek=200 conv=notrunc status=none
	refuses 1 'why.events is damaged before byte' perf-locks why -i why.events
	printf '\3' | dd of=why.events bs=1 seek=25 conv=notrunc status=none
	refuses 1 'version 3; this release reads up to 2' perf-locks why -i why.events
}

# These files must never be made again.
test_version_1() {
	json why -i "$DATA/why-v1.events"
	expect '.verdict == "locks" and (.findings[0] | is("sleep"; "holder"; "take_nap") and locks == ["order_lock"]) and
		.waited_ns == 914549494 and (.groups | length > 0)'
	perf-locks watch -i "$DATA/watch-v1.events" --format json >run.json
	expect 'keepers | map([.findings[0].cause.kind, .ongoing]) == [["sleep", false], ["pipe", true], ["pipe", false]]'
	exits 3 perf-locks stuck -i "$DATA/stuck-v1.events" --format json >run.json
	expect '.findings[0] | .cause.kind == "deadlock" and .waiters.threads == 3'
}

test_version_2() {
	json why -i "$DATA/why-v2.events"
	expect '.waited_ns == 464713964 and (.findings[0] | [.chain[].type] == ["mutex", "call"] and
		.cause.kind == "sleep" and (.cause.stack[0] | startswith("send_reply")))'
	json stuck -i "$DATA/stuck-v2.events"
	expect '.findings[0].chain[0] | .lock == "index_lock" and .holder.comm == "holder" and (.inferred | test("scan_index"))'
}

# They were recorded in an emulated guest, where some have other causes than on a real machine.
test_the_incidents_replay_to_their_live_findings() {
	local file nr=0
	for file in "$DATA"/incidents/*.events; do
		replay why -i - --format json <"$file" | jq -r -L "$TOP/tests/incidents" 'include "findings"; listing' |
			diff - "${file%.events}.findings"
		nr=$((nr + 1))
	done
	equal $nr "$(grep -c '^incident_' "$TOP"/tests/incidents/*.sh | awk -F: '{ sum += $2 } END { print sum }')"
}

# They are made by tests/data/record-runtimes.
test_each_runtime_replays() {
	local name lock waiter holder
	while read -r name lock waiter holder; do
		replay why -i - --format json <"$DATA/runtimes/$name.events" >run.json
		expect ".findings[0] | .cause.kind == \"sleep\" and .chain[0].lock == \"$lock\" and
			(.waiters.stack[0] | startswith(\"$waiter\")) and any(.cause.stack[]; startswith(\"$holder\"))"
	done <<-'EOF'
		python-3.8 Handler.lock log_request SlowHandler.emit
		python-3.10 Handler.lock log_request SlowHandler.emit
		python-freethreading-3.14 Handler.lock log_request SlowHandler.emit
		python-musl Handler.lock log_request SlowHandler.emit
		openjdk-8 JavaLocks$Ledger JavaLocks$Ledger.post JavaLocks.dawdle
		openjdk-11 JavaLocks$Ledger JavaLocks$Ledger.post JavaLocks.dawdle
		ruby-3.1 CART_LOCK add_item audit_cart
		ruby-4.0 CART_LOCK add_item audit_cart
	EOF
}

run_tests "$@"
