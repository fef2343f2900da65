#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Saved runs, and the formats made from them with their real readers.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/sample.sh
. "$TOP/tests/shell/lib/sample.sh"

test_the_first_format_opens_whole() {
	cp "$TOP/perf-locks" "$SAMPLE" .
	setpriv --reuid 65534 ./perf-locks contention -i run-v1.json -v -t -l -g --format json >run.json
	expect 'pipe | count == 5'
	diff <(jq -S . "$SAMPLE") <(jq -S . run.json)
	perf-locks contention -i "$SAMPLE" -q -x, -Y mutex -F contended 2>err
	has '^5, [0-9]{9}, mutex, pipe_read\+0x' err
}

test_every_field_comes_back() {
	local flags
	for flags in '-v -l -o --hold --init-stacks --lines' '-t' '-l'; do
		json pthread $flags -- threads reuse 1 20
		perf-locks contention -q -i run.json $flags --format json | diff run.json -
	done
	refuses 1 'it was not saved with -t' perf-locks contention -i run.json -t
	refuses 1 'it was not saved with --caller' perf-locks contention -i run.json -Y rwlock:W
	refuses 1 'it was not saved with --hold' perf-locks report -i run.json -F hold_max
	refuses 1 'cannot apply' perf-locks contention -i run.json --max-stack 2
}

test_intervals_are_joined() {
	local how duration
	for how in '' --cumulative; do
		json contention -I 0.2 $how -- known_waits pipe 5 100
		perf-locks contention -i run.json --format json >joined.json
		duration=$(jq -s --arg how "$how" 'map(.duration_ns) | if $how == "" then add else last end' run.json)
		expect 'length > 1 and all(has("rows"))'
		expect "(pipe | known(5; 100)) and .duration_ns == $duration and (.duration_ns | at_least(500))" joined.json
	done
}

# sums START COUNT: the sample, as a run of that many seconds saved with -I 1 --cumulative.
sums() {
	jq -c --argjson start "$1" --argjson count "$2" 'range(1; $count + 1) as $n | .cumulative = true |
		.start_time_ns = $start | .duration_ns = $n * 1000000000 | .rows[].wait |= (.count *= $n | .total_ns *= $n)' "$SAMPLE"
}

test_the_last_sum_of_each_run_counts() {
	jq -c '.duration_ns = 1000000000' "$SAMPLE" >second
	{ sums 7 1 && sums 9 3 && cat second && sums 0 2 && sums 0 2; } >runs
	json contention -i runs
	expect '.duration_ns == 9e9 and (pipe | count == 45) and (has("cumulative") | not)'
	json contention -i runs -I 1
	expect 'map(pipe | count) == [5, 15, 5, 10, 10]'
	json contention -i runs -I 100
	expect 'pipe | count == 45'
	perf-locks diff second runs --format json >run.json
	expect '.total | .new.count_per_s == .old.count_per_s and (.change_percent | fabs < 0.001)'

	xzcat "$TOP/tests/data/plain.data.xz" >perf.data
	perf-locks contention -i perf.data --kallsyms "$TOP/tests/data/kallsyms" -I 0.1 --cumulative --format json >once
	expect 'length > 2 and all(has("start_time_ns") | not)' once
	cat once once >twice
	json contention -i twice
	expect 'pipe | count == 10'
}

test_unlike_runs_are_not_joined() {
	local other
	for other in '-t:in another view' '-v -t -l -g -Y mutex:with -Y mutex instead of no filter'; do
		{ cat "$SAMPLE" && perf-locks contention -i "$SAMPLE" ${other%:*} --format json; } >runs
		refuses 1 "report 2 was saved ${other#*:}" perf-locks contention -i runs
		refuses 1 "report 2 was saved ${other#*:}" perf-locks diff "$SAMPLE" runs
	done
	jq '., (.grouped_by += ["hold"])' "$SAMPLE" >runs
	refuses 1 'with other measures' perf-locks contention -i runs
	jq '., (.findings = [])' "$SAMPLE" >runs
	refuses 1 'by another subcommand' perf-locks contention -i runs
	jq '., (.sources += ["pthread"])' "$SAMPLE" >runs
	json contention -i runs
	expect 'any(.notes[]; test("unlike sources"))'
}

test_each_saving_adds_its_filters() {
	jq '.sources += ["pthread"]' "$SAMPLE" | perf-locks contention -i - -v -l -Y mutex --format json |
		perf-locks contention -i - -v -l -S pipe_read --source kernel --format json >both
	json contention -i both -L pipe_inode_info.mutex
	expect '.filters == "-Y mutex -S pipe_read --source kernel -L pipe_inode_info.mutex" and .sources == ["kernel"]'
}

test_intervals_are_regrouped_as_they_come() {
	jq -c '.duration_ns = 1000000000' "$SAMPLE" >second
	mkfifo pipe
	background perf-locks contention -i pipe -I 10 --format json >run.json
	exec 4>pipe
	for _ in $(seq 20); do cat second; done >&4
	await sh -c '[ "$(wc -l <run.json)" = 2 ]'
	expect 'map([.duration_ns, (pipe | count)]) == [[1e10, 50], [1e10, 50]]'
}

test_as_other_programs_save_it() {
	perf-locks contention -i "$SAMPLE" -v 2>expected
	{ printf '\xef\xbb\xbf\r\n' && jq -S . "$SAMPLE" | sed 's/$/\r\n\r/'; } | perf-locks contention -i - -v 2>&1 | diff expected -
	jq '.filters = null | .rows[].holder = null' "$SAMPLE" | sed -E 's/^( *("[a-z_0-9]+": )?[0-9]+)(,?)$/\1.0\3/' >floats.json
	has '"count": 1\.0' floats.json
	perf-locks contention -i floats.json -v 2>&1 | diff expected -
	echo '{"version": 1, "duration_ns": 9, "rows": [{"source": "kernel", "type": "mutex", "caller": "f+0x1",
		"wait": {"count": 2, "total_ns": 8, "min_ns": 4, "max_ns": 4}}], "lost": {"events": 3, "stacks": 0}}' >bare.json
	json contention -i bare.json
	expect '.rows[0].wait.p99_ns == 4 and .lost.events == 3'
}

test_bad_files() {
	head -c 500 "$SAMPLE" >bad.json
	refuses 1 'cut short' perf-locks contention -i bad.json
	jq '.version = 2' "$SAMPLE" >bad.json
	refuses 1 'later release' perf-locks contention -i bad.json
	jq '.rows[1].wait.count = "5"' "$SAMPLE" >bad.json
	refuses 1 'row 2 has a missing or bad "count"' perf-locks contention -i bad.json
	sed -E 's/"count": 1/&.5/' "$SAMPLE" >bad.json
	refuses 1 'bad "count"' perf-locks contention -i bad.json
	jq -s . "$SAMPLE" >bad.json
	refuses 1 'it is a list' perf-locks contention -i bad.json
	echo '{"name": "x"}' >bad.json
	refuses 1 'not a saved run' perf-locks contention -i bad.json
}

test_folded() {
	perf-locks contention --format folded -- known_waits pipe 5 100 >out
	has '^entry_SYSCALL_64[a-z_]*;do_syscall_64;.*vfs_read;(anon_)?pipe_read [0-9]+$' out
	known_time "$(awk '/pipe_read [0-9]+$/ { ns += $NF } END { printf "%.0f", ns }' out)" 5 100
	hostile_run
	perf-locks contention -i hostile.json -v --format folded >out
	has 'vfs_read;</script><img src=x onerror=alert\(1\)>\\x3b"\\\\x0a\\x1b\[2J [0-9]+$' out
}

# Flame graph tools take a number before the count for a second count.
test_folded_name_is_no_count() {
	local name
	for name in 'boss 7' 'boss 7.5' 'boss 7 '; do
		jq --arg name "$name" '.rows[].stack[0] = $name' "$SAMPLE" >run.json
		perf-locks contention -i run.json --format folded >out
		has ';boss\\x207(\.5|\\x20)?;' out
	done
	cp "$WORKLOADS/threads" 'boss 7'
	perf-locks pthread -o --format folded -- './boss 7' mutex 1 20 >out
	has ';boss\\x207 [0-9]+$' out
	perf-locks why --format folded -- known_waits pipe 1 100 'boss 7' >out
	has '^boss\\x207;' out
	lacks ' [0-9.]+ +[0-9]+$' out
}

test_pprof() {
	perf-locks contention --format pprof --output locks.pb.gz -- known_waits pipe 5 100
	go tool pprof -top -unit=ms locks.pb.gz >out 2>err
	known_time "$(awk '/ (anon_)?pipe_read$/ { print $1 }' out)" 5 100
	go tool pprof -top -sample_index=contentions locks.pb.gz >out 2>err
	has '^ +5 .* (anon_)?pipe_read$' out
	hostile_run
	perf-locks contention -i hostile.json --format pprof >locks.pb.gz
	go tool pprof -raw locks.pb.gz >out 2>err
	has 'alert\(1\)>;"\\\\x0a\\x1b\[2J' out
}

test_only_a_saved_run_replaces_the_input() {
	cp "$SAMPLE" run.json
	ln -s run.json link
	refuses 1 'would replace the file that is read' perf-locks contention -i run.json --output link
	refuses 1 'would replace the file that is read' perf-locks diff "$SAMPLE" run.json --output run.json
	cmp "$SAMPLE" run.json
	json contention -i run.json -Y mutex
	expect '.filters == "-Y mutex" and (pipe | count == 5)'
	has 'which is kept as .*/run.json.old$' err
	cp run.json filtered
	perf-locks contention -i - -E 1 --format json --output link <run.json
	cmp "$SAMPLE" run.json.old
	cmp filtered run.json.old.1
}

run_tests "$@"
