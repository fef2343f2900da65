# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# For the tests of "watch", on the workload "stalls".
# shellcheck source=tests/shell/lib/why.sh
. "$TOP/tests/shell/lib/why.sh"

# shellcheck disable=SC2016
JQ_FUNCTIONS+='
	def entries: [.] | flatten;
	# A busy host makes stalls of its own.
	def keepers: entries | map(select(.findings[0] | last_lock.holder.comm == "keeper"));
	def kind: .bottlenecks[0].causes[0].kind;
	def is_stall($step; $kind; $function): kind == $kind and (.findings[0] |
		if $kind == "pipe" then asks("pipe"; "keeper"; $function; "archiver") and is("sleep"; "archiver"; "answer_late") and
			locks == ["cart_lock", "pipe"]
		else is($kind; "keeper"; $function) and locks == ["cart_lock"] end) and .ongoing == false and
		(.time_ns - measured("begin"; $step)[0] | fabs) < 5e7 and
		(.duration_ns | . > measured("stall"; $step)[0] - 5e7 and . < elapsed[0]);'

# watch_stalls ARGS... -- WORKLOAD_ARGS...: leaves the entries in run.json.
watch_stalls() {
	local args=()
	while [ "$1" != -- ]; do args+=("$1") && shift; done
	shift
	report perf-locks watch --format json "${args[@]}" -- sh -c 'exec stalls "$@" >/dev/null' sh "$@"
	mv out run.json
}

# three_stalls GAP_MS
three_stalls() {
	local file summary
	watch_stalls --dir saved -- 6 "$1" sleep:300 running:300 pipe:300
	expect 'keepers | length == 3 and (.[0] | is_stall("sleep"; "sleep"; "take_nap")) and
		(.[1] | is_stall("running"; "running"; "crunch_numbers")) and
		(.[2] | is_stall("pipe"; "pipe"; "ask_archiver") and .bottlenecks[0].causes[0].peer.comm == "archiver")'
	jq -r 'select(.findings[0].chain[0].holder.comm == "keeper") | "\(.file) \(.findings[0] | tojson)"' run.json >files
	while read -r file summary; do
		equal "$(perf-locks why -i "$file" --format json | jq -c '.findings[0]')" "$summary"
	done <files
}
