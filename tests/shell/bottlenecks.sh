#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# One entry for each thing to fix, in the program's own names.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$TOP/tests/shell/lib/why.sh"

DATA=$TOP/tests/data

# shellcheck disable=SC2016
JQ_FUNCTIONS+='
	def is_whole: (.bottlenecks | time) == (.findings | time) and
		([.bottlenecks[].findings[]] | sort) == [range(.findings | length)] and
		(.bottlenecks | map(.causes | time) == map(.wait_ns));'

test_the_demo_has_one() {
	json why -- shopd
	expect 'is_whole and (.bottlenecks[0] | .share > 0.9 and .link.lock == "journal_lock" and .section == "flush_journal" and
		(.causes[0] | .kind == "pipe" and .peer.comm == "archiver"))'
	report perf-locks why -i run.json
	equal "$(grep -cE '^[0-9]+\. ' err)" 1
	has '^1\. [0-9]+%: journal_lock, held across write in flush_journal' err
	has '^   └ checkout\[[0-9]+\] waited for journal_lock' err
	has '^     └ worker ×12 waited for cart_lock' err
	equal "$(grep -c 'without the lock' err)" 1
}

# That file must never be made again.
test_a_run_that_was_saved_without_them() {
	local kept='[(.findings | map(del(.summary))), (.rows | length), (.slices | length), .waited_ns]'
	xz -dc "$DATA/why-v1.json.xz" >old.json
	json why -i old.json
	expect 'is_whole and (.bottlenecks[0] | .share > 0.9 and .section == "flush_journal" and (has("gain") | not))'
	diff <(jq -S "$kept" old.json) <(jq -S "$kept" run.json)
}

test_the_incidents_add_up() {
	local file
	for file in "$DATA"/incidents/*.events; do
		json why -i "$file"
		expect is_whole
	done
}

test_stuck_and_watch_have_them() {
	exits 3 perf-locks stuck -i "$DATA/stuck-v1.events" --format json >run.json
	expect 'is_whole and .bottlenecks[0].causes[0].kind == "deadlock"'
	perf-locks watch -i "$DATA/watch-v1.events" --format json 2>err | head -n 1 >run.json
	expect '.bottlenecks[0] | .share > 0.95 and .link.lock == "cart_lock" and .causes[0].kind == "sleep"'
}

test_hot_rows_go_by_their_table() {
	json why -i "$DATA/pgbench.events"
	expect 'is_whole and (.bottlenecks[:3] | map(.share) | add) > 0.8 and
		(.bottlenecks[0] | .table == "pgbench_branches" and (.section | startswith("UPDATE pgbench_branches")))'
	report perf-locks why -i "$DATA/pgbench.events"
	has '^1\. [0-9]+%: rows of pgbench_branches, held ' err
	[ "$(wc -l <err)" -le 50 ]
}

# On a busy host, a live storm's holder does lack a CPU. So these are one saved run with two numbers of waits.
test_a_lock_that_is_taken_too_often() {
	local count
	json why -i "$DATA/why-v1.events"
	for count in 30 30000; do
		jq ".findings = [.findings[0] | .count = $count | .wait_ns /= 2 | .wait_ns |= floor |
			(.cause.kind = \"running\"), (.cause = {kind: \"wakeup\"} | del(.chain[0].holder))]" run.json >$count.json
	done
	json why -i 30000.json
	expect '.bottlenecks | length == 1 and (.[0] | (.summary | test("^order_lock, taken too often")) and (.advice | test("less often")))'
	json why -i 30.json
	expect '.bottlenecks[0] | (.summary | test("^order_lock, held while running")) and (.advice | test("faster"))'
}

test_a_lock_with_no_name_goes_by_its_taker() {
	report perf-locks why -- slow_holder sleep-process
	has '^1\. [0-9]+%: the mutex that take_order( \([a-z_.:0-9]+\))? takes, held across' err
}

test_a_librarys_frames_are_folded() {
	cat >shop.py <<-'EOF'
		import subprocess, threading, time
		lock = threading.Lock()
		def load_prices():
		    with lock: subprocess.run(["sleep", "0.5"])
		holder = threading.Thread(target=load_prices)
		holder.start()
		while not lock.locked(): time.sleep(0.001)
		with lock: holder.join()
	EOF
	json why -- /usr/bin/python3 shop.py
	expect '.bottlenecks[0] | .section == "load_prices (shop.py)" and .causes[0].stack_libraries[0] == 0'
	report perf-locks why -i run.json
	has 'subprocess\.py:[0-9]+\) ← … ← load_prices \(shop\.py:4\)' err
}

test_a_stripped_program_is_named_later() {
	local id
	id=$(readelf -n "$WORKLOADS/slow_holder" | awk '/Build ID/ { print $3 }')
	strip -o server "$WORKLOADS/slow_holder"
	json why -- ./server sleep 1 300
	expect "any(.stripped_files[]; .name == \"server\" and .build_id == \"$id\") and (.bottlenecks[0].section | startswith(\"server+0x\"))"
	cp run.json saved.json
	report perf-locks why -i saved.json
	has '^Note: server lacks symbols' err
	mkdir -p "debug/.build-id/${id:0:2}" tree other
	objcopy --only-keep-debug "$WORKLOADS/slow_holder" "debug/.build-id/${id:0:2}/${id:2}.debug"
	cp "$WORKLOADS/slow_holder" tree/server
	for dir in debug tree; do
		json why -i saved.json --symfs $dir
		expect '.bottlenecks[0] | .section == "run_holder" and (.causes[0].stack | starts_in("take_nap"))'
	done
	json contention -i saved.json -v --symfs debug
	expect 'any(.rows[]; .caller | startswith("take_order+"))'
	mkdir -p "served/buildid/$id"
	cp "debug/.build-id/${id:0:2}/${id:2}.debug" "served/buildid/$id/debuginfo"
	DEBUGINFOD_CACHE_PATH=$PWD/cache DEBUGINFOD_URLS=file://$PWD/served json why -i saved.json
	expect '.bottlenecks[0].section == "run_holder"'
	cp "$WORKLOADS/shopd" other/server
	json why -i saved.json --symfs other
	has 'of another build' err
	expect '.bottlenecks[0].section | startswith("server+0x")'
	refuses 1 'nosuch' perf-locks why -i saved.json --symfs nosuch
}

run_tests "$@"
