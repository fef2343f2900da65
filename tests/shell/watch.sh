#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The flight recorder: its entries, and its folder.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/disks.sh
. "$TOP/tests/shell/lib/disks.sh"
# shellcheck source=tests/shell/lib/watch.sh
. "$TOP/tests/shell/lib/watch.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$TOP/tests/shell/lib/postgres.sh"

tear_down() {
	stop_clusters
	remove_file_systems
	remove_cgroups
}

# Starts watch in the background, as WATCH, and returns once it traces.
start_watch() {
	background perf-locks watch -vv --format json "$@" >run.json 2>err
	WATCH=$!
	await grep -q 'tracing$' err
}

stop_watch() {
	kill "$WATCH"
	wait_all "$WATCH"
}

logs() {
	jq -es "$JQ_FUNCTIONS $1" --slurpfile measured /dev/null run.json >/dev/null
}

# The holder has used its quota up long before its wait is old enough for its cycles to be recorded.
test_a_throttle_that_is_under_way() {
	new_cgroup cpu cpu
	limit cpu.cfs_period_us 1000000 cpu.max '20000 1000000'
	limit cpu.cfs_quota_us 20000 cpu.weight 10000
	report perf-locks watch --format json -- sh -c 'exec slow_holder running-process 1 300 >/dev/null'
	mv out run.json
	expect 'entries | last.findings | (map(select(.cause.kind == "throttled")) | time) > 4 * (map(select(.cause.kind == "runqueue")) | time)'
}

test_three_stalls() {
	local file
	three_stalls 500
	equal "$(stat -c %a saved saved/* | sort -u | xargs)" '600 700'
	file=$(sed -n 2p files | cut -d' ' -f1)
	expect '.stall as $stall | any(.slices[]; .kind == "activity" and .comm == "keeper" and .cause == "running" and .duration_ns > 5e7) and
		any(.slices[]; .time_ns < $stall.time_ns - 1e8) and any(.slices[]; .time_ns > $stall.time_ns + $stall.duration_ns + 1e8)' "$file"
	report perf-locks why -i "$file"
	has '^20[0-9-]+ [0-9:.]+ \w+: a stall in stalls\[[0-9]+\] lasted' err
}

test_text() {
	TZ=XYZ-3 report perf-locks watch --dir saved/ -- stalls 4 100 sleep:1100
	has "^$(TZ=XYZ-3 date -d "@$(jq 'select(.kind == "begin").ns / 1e9' "$MEASURED")" '+%F %H:' | cut -c1-12)[0-9:.]+ XYZ: stall [0-9]+ .*and goes on" out
	has 'cart_lock, held across nanosleep' out
	has 'keeper\[[0-9]+\] held it' out
	has 'stall [0-9]+ ended after [0-9.]+ s' out
	has '^   Saved as saved/stall-' out
	equal "$(grep -cE '^.{101}' out || true)" 0
}

test_a_crowd_is_one_entry() {
	watch_stalls -- 100 300 sleep:400
	expect 'keepers | length == 1 and .[0].waiting_threads >= 100 and .[0].findings[0].waiters.threads == 100'
}

test_two_at_once_are_two_entries() {
	report perf-locks watch --format json -- sh -c 'exec >/dev/null; stalls 3 300 sleep:400 & stalls 3 300 pipe:400; wait'
	expect 'keepers | map([kind, .findings[0].waiters.threads]) | sort == [["pipe", 3], ["sleep", 3]]' out
}

test_a_deadlock_is_logged_while_it_lasts() {
	start_watch -- sh -c 'exec stalls 4 200 deadlock:0 >/dev/null'
	await logs 'any(.[]; .ongoing)'
	stop_watch
	# Its duration is its age when it was logged.
	expect 'entries | map(select(.ongoing)) | length == 1 and (.[0] | .findings[0].cause.kind == "deadlock" and
		.waiting_threads >= 6 and .duration_ns > 1e8)'
}

test_a_hang_from_before() {
	background stalls 3 100 sleep:60000 >/dev/null
	await grep -q begin "$MEASURED"
	sleep 0.3
	start_watch -p $!
	await logs 'keepers | length > 0'
	stop_watch
	expect 'keepers[0] | .ongoing and (.findings[0] | is("sleep"; "keeper"; "take_nap")) and
		(.time_ns - measured("begin"; "")[0] | fabs) < 1e8'
}

test_repeats_are_counted() {
	watch_stalls --dir saved -- 4 100 sleep:200 sleep:200 sleep:200 sleep:200 sleep:1500
	expect 'keepers | (map(select(.ongoing | not) | .repeats // 1) | add == 5) and any(.repeats) and
		(map(.file // empty) | unique | length < 5) and any(.duration_ns > 14e8 and .file)'
}

test_a_short_threshold() {
	watch_stalls --threshold 20ms -- 4 200 pipe:40
	expect 'keepers[0] | is_stall("pipe"; "pipe"; "ask_archiver")'
	watch_stalls --threshold 30s -- 4 100 pipe:200
	[ ! -s run.json ]
}

test_filters() {
	watch_stalls -L stock_lock -- 4 100 sleep:200
	[ ! -s run.json ]
}

test_the_kernel_and_files() {
	report perf-locks watch --format json -- sh -c 'known_waits pipe 1 300; flock guard sleep 1.5 & until ! flock -n guard true; do :; done; flock guard true'
	expect 'entries | any(.findings[0].chain[0] | .source == "kernel" and .holder.comm == "holder") and
		any(.findings[0] | .chain[0].type == "flock" and is("sleep"; "sleep"))' out
}

test_the_end_of_another_trace_is_no_stall() {
	perf-locks why -- true 2>/dev/null
	start_watch -a --source kernel --threshold 20ms
	perf-locks why -- true 2>/dev/null
	known_waits pipe 1 1500 >/dev/null
	await logs 'any(.[]; .findings[0].chain[0].holder.comm == "holder" and (.ongoing | not))'
	stop_watch
	expect 'any(entries[].findings[].waiters.kernel_stack[]?; test("^bpf_map_free")) | not'
}

blocks_on_a_table() {
	psql -qc "begin; lock $1; select pg_sleep(0.8)" >/dev/null &
	await sh -c "psql -Atc \"select 1 from pg_stat_activity where wait_event = 'PgSleep'\" | grep -q 1"
	psql -qc "select from $1" >/dev/null
	wait $!
}

test_postgres_and_its_restart() {
	start_cluster "$PWD/db" 0
	psql -qc 'create table orders (); create table stock ()'
	start_watch --pgdata db
	blocks_on_a_table orders
	await logs 'any(.[].findings[0]; .chain[0].object == "postgres.public.orders" and .cause.kind == "sleep")'
	(cd / && as_nobody pg_ctl -s -w -D "$SCRATCH/db" -l "$SCRATCH/db/log" restart)
	await grep -q 'tracing the server at' err
	blocks_on_a_table stock
	await logs 'any(.[].findings[0]; .chain[0].object == "postgres.public.stock" and .cause.kind == "sleep")'
	stop_watch
}

# As at boot. The target is a cgroup, since this machine may have a cluster of its own.
test_postgres_that_starts_later_in_a_container() {
	local root group
	root=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
	[ -n "$root" ] || skip "no cgroup v2 hierarchy"
	start_cluster "$PWD/db" 0
	psql -qc 'create table orders (); create table stock ()'
	as_nobody pg_ctl -s -w -D db stop
	group=$root/perf-locks-test.$$
	mkdir "$group" inside
	CGROUPS+=("$group")
	start_watch -G "${group##*/}"
	for table in orders stock; do
		: >err
		unshare -m sh -ec "echo \$\$ >$group/cgroup.procs; mount -t tmpfs none inside; mkdir inside/data; mount --bind db inside/data
			setpriv --reuid 65534 --regid 65534 --clear-groups pg_ctl -s -w -D inside/data -l inside/data/log start"
		await grep -aq 'tracing the server at' err
		blocks_on_a_table $table
		await logs "any(.[].findings[0]; .chain[0].object == \"postgres.public.$table\" and .cause.kind == \"sleep\")"
		as_nobody pg_ctl -s -w -D db stop
	done
	stop_watch
}

test_the_oldest_files_go() {
	mkdir saved
	head -c 900000 /dev/zero | tee saved/{precious.json,stall-2020010{1,2}T000000.000Z-1.json} >/dev/null
	watch_stalls --dir saved --dir-size 1700K -- 2 50 sleep:200
	equal "$(cd saved && echo precious* stall-2020*)" 'precious.json stall-20200102T000000.000Z-1.json'
	[ "$(cat saved/stall-* | wc -c)" -le $((1700 * 1024)) ]
	watch_stalls --dir saved --dir-size 100 -- 2 50 sleep:200
	expect 'keepers[0] | .file == null and (.file_error | test("larger than --dir-size"))'
}

test_a_full_disk() {
	mkdir disk
	mount -t tmpfs -o size=64k none disk
	MOUNTED=("$PWD/disk")
	mkdir disk/saved
	cat /dev/zero >disk/filling 2>/dev/null || true
	watch_stalls --dir disk/saved -- 2 50 sleep:200
	expect 'keepers[0] | .file == null and .file_error == "No space left on device"'
	has '^perf locks: [0-9]+ of the files could not be written: No space' err
	equal "$(ls -A disk/saved)" ''
	report sh -c 'exec perf-locks watch -- sh -c "stalls 2 50 sleep:200 >/dev/null" >disk/log'
	has '[0-9]+ of the entries could not be written: No space' err
	[ ! -s disk/log ]
}

test_a_frozen_disk_stops_no_entry() {
	# shellcheck disable=SC2119
	freeze
	start_watch --dir outer -- sh -c 'stalls 2 50 sleep:200 pipe:200 >/dev/null; exec sleep 300'
	await logs 'keepers | length == 2'
	thaw
	stop_watch
	perf-locks why -i "$(jq -r 'select(.bottlenecks[0].causes[0].kind == "pipe").file' run.json)" 2>err
	has ask_archiver err
}

test_a_stalled_reader() {
	mkfifo pipe
	exec 3<>pipe
	timeout 0.2 cat /dev/zero >&3 || true
	timeout 60 perf-locks watch -- sh -c 'stalls 2 50 sleep:200 pipe:200 >/dev/null' >pipe 2>err
	has '[0-9]+ of the entries could not be written: writing has stalled' err
	expect 'measured("stall"; "") | length == 2' "$MEASURED"
}

test_a_reader_that_leaves_ends_it() {
	timeout 60 perf-locks watch -- sh -c 'stalls 2 50 sleep:200 >/dev/null; exec sleep 300' | true
}

test_bad_options() {
	refuses 129 'with its unit' perf-locks watch --threshold 100
	refuses 129 'at least 1ms' perf-locks watch --threshold 10us
	refuses 129 'not a size' perf-locks watch --dir saved --dir-size 1T
	refuses 129 'needs --dir' perf-locks watch --dir-size 1M
	refuses 129 'only table and json' perf-locks watch --format html
	touch plain
	refuses 1 'dir plain: .*Not a directory' perf-locks watch --dir plain
	refuses 1 'dir no/such: .*No such file' perf-locks watch --dir no/such
}

run_tests "$@"
