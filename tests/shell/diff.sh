#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What got better or worse between two runs.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/sample.sh
. "$TOP/tests/shell/lib/sample.sh"

test_rows() {
	# Another boot and build, traced for twice as long.
	jq '.duration_ns *= 2 | .rows[] |= (.wait.total_ns *= 2 | .wait.count *= 2 | .addr = "0xff00" |
		.stack |= map(sub("\\+0x.*"; "+0x1")))' "$SAMPLE" >same.json
	perf-locks diff "$SAMPLE" same.json --fail-above 1 >out
	has '^Unchanged' out
	has '^noise, \+0\.0%: mutex  pipe_inode_info.mutex  pipe_read$' out
	jq '.rows[].wait.total_ns *= 3' same.json >worse.json
	perf-locks diff --fail-above 250 --format json "$SAMPLE" worse.json >run.json
	expect '(.rows[0] | .caller == "pipe_read" and (.change_percent | round == 200) and .trend == "worse" and .new.avg_wait_ns > 2.9 * .old.avg_wait_ns)'
	refuses 1 "grew by more than 50%" perf-locks diff --fail-above 50 "$SAMPLE" worse.json
	perf-locks diff --fail-above 0 worse.json "$SAMPLE" >out
	perf-locks contention -i worse.json -Y mutex --format json --output some.json
	perf-locks diff some.json worse.json >out 2>err
	has 'the old run records -Y mutex, and the new one no filter' err
	hostile_run
	refuses 1 'alert.*\\x0a\\x1b.* grew' perf-locks diff --fail-above 50 "$SAMPLE" hostile.json
	has ', new: .*\\x0a\\x1b\[2J$' out
}

# save VERSION FILE SUBCOMMAND...
save() {
	perf-locks "${@:3}" --format json --output "$2" -- orders "$1" 1000 >/dev/null 2>&1
}

test_fixes_are_improvements() {
	local version
	for version in slow again sharded moved; do save $version $version.json why; done
	for version in sharded moved; do
		perf-locks diff slow.json $version.json --format json >run.json
		expect '(.total | .trend == "better" and .new.avg_wait_ns > 0 and .new.delay_ns_per_s > 0 and .old.thread_share > 0.5) and
			(.findings[0] | .trend == "better" and .cause.kind == "sleep" and (.summary | test("cart_locks")))'
		perf-locks diff slow.json $version.json >out
		has '^Better: waiting behind holders went from' out
		has '^better, (-[0-9.]+%|gone): .*cart_locks.*, held across poll in handle_order' out
		perf-locks diff $version.json slow.json >out
		has '^Worse' out
	done
	perf-locks diff slow.json again.json >out
	has '^Unchanged, within' out
	equal "$(grep -cE '^.{101}' out || true)" 0
}

# As after a fix that lets more threads run than there are CPUs.
test_scheduling_delay_is_kept_apart() {
	save slow old.json pthread -o
	jq '(.rows | map(.wait.total_ns) | add) as $all | (.rows[] | select(.holder.kind != "scheduling_delay").wait.total_ns) |= (. / 5 | floor) |
		(first(.rows[] | select(.holder.kind == "scheduling_delay")).wait.total_ns) += $all * 1.5 | .rows[].wait.total_ns |= floor' old.json >new.json
	perf-locks diff old.json new.json --format json >run.json
	expect '.total | .trend == "better" and .change_percent > 50 and .new.delay_ns_per_s > .old.wait_ns_per_s'
	refuses 1 'grew by more than 20%' perf-locks diff old.json new.json --fail-above 20
}

test_more_and_shorter_waits_are_mixed() {
	jq '.rows[].wait |= (.count *= 40 | .total_ns *= 2 | .histogram[][1] *= 40)' "$SAMPLE" >new.json
	perf-locks diff "$SAMPLE" new.json >out
	has '^Mixed: ' out
}

test_offsets_in_stripped_code() {
	objcopy --strip-all "$WORKLOADS/shopd" bare
	json pthread -Y mutex -- ./bare
	mv run.json old.json
	perf-locks diff old.json old.json --format json >run.json
	expect '[.rows[].caller | select(test("^bare\\+0x"))] | unique | length >= 2'
	# Another build, and a release that did not mark offsets.
	jq '.rows[] |= (.caller += "0" | del(.caller_addr))' old.json >new.json
	perf-locks diff old.json new.json --fail-above 5 >out 2>err
	has 'only within one build' err
}

run_tests "$@"
