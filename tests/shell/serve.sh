#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Metrics, read by Prometheus itself on loopback.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"

get() {
	curl -fsS --noproxy '*' -m 10 "$@"
}

# serve NAME ARGS...: its address is then in the file NAME.
serve() {
	local name=$1
	shift
	background perf-locks serve --listen 0 "$@" 2>$name.err
	await grep -q serving $name.err
	grep -oP 'http://\K127\.0\.0\.1:\d+' $name.err >$name
}

# query ADDRESS PROMQL: prints the one value.
query() {
	get -G "http://$1/api/v1/query" --data-urlencode "query=$2" | jq -er '.data.result[0].value[1]'
}

sum_is() {
	[ "$(query "$1" "$2")" = "$3" ]
}

test_prometheus_sums_two_instances() {
	local address
	serve a -- sh -c 'known_waits pipe 5 100; exec sleep 300'
	serve b -- sh -c 'known_waits pipe 3 100; exec sleep 300'
	echo "{scrape_configs: [{job_name: locks, scrape_interval: 1s, static_configs: [{targets: ['$(cat a)', '$(cat b)']}]}]}" >config.yml
	background prometheus --config.file config.yml --storage.tsdb.path data --web.listen-address 127.0.0.1:0 2>log
	await grep -q 'Listening on' log
	address=$(grep -oP 'Listening on" address=\K\S+' log)
	await sum_is "$address" 'sum(perf_locks_waits_total{type="mutex",caller=~".*pipe_read"})' 8
	await sh -c '[ "$(grep -c wait "$MEASURED")" = 8 ]'
	known_time "$(query "$address" 'sum(perf_locks_wait_duration_seconds_sum{type="mutex",caller=~".*pipe_read"})') s" 8 100
	sum_is "$address" 'sum(perf_locks_wait_duration_seconds_bucket{type="mutex",caller=~".*pipe_read",le="0.067108864"})' 0
	get "http://$(cat a)/metrics" | promtool check metrics
	promtool check rules "$TOP/contrib/alerts.yml"
}

test_textfile_and_bounded_series() {
	perf-locks serve --textfile locks.prom --max-callers 2 -- storm mixed 1 >out
	promtool check metrics <locks.prom
	equal "$(grep '^perf_locks_waits_total' locks.prom | grep -vc 'caller="other"')" 2
	has 'caller="other"' locks.prom
	has '^perf_locks_lost_total\{what="wait",cause="map_full"\} 0' locks.prom
	equal "$(ls)" $'locks.prom\nout'
}

test_causes() {
	perf-locks serve --source pthread --causes --textfile locks.prom -- stalls 2 20 pipe:200 >actors
	promtool check metrics <locks.prom
	jq -Rn '[inputs | capture("^perf_locks_cause_seconds_total.source=\"pthread\",cause=\"(?<key>\\w+)\"} (?<value>.*)") |
		.value |= tonumber * 1e9] | from_entries' locks.prom >run.json
	expect '(.pipe | at_least(360) and . <= 2 * measured("stall"; "")[0]) and .disk == 0 and length < 30'
	has '^perf_locks_waits_total\{source="pthread",type="mutex",caller="add_item"\}' locks.prom
}

# Grafana is not in Debian, so its queries are checked as rules.
test_the_dashboard_asks_for_what_there_is() {
	local metric
	perf-locks serve --causes --textfile locks.prom -- known_waits pipe 1 10
	jq '{groups: [{name: "panels", rules: [.panels[].targets[] | {record: "panel", expr: (.expr | gsub("\\$__rate_interval"; "1m"))}]}]}' \
		"$TOP/contrib/grafana.json" >rules.yml
	promtool check rules --lint none rules.yml
	grep -ohP 'perf_locks_\w+' "$TOP"/contrib/{grafana.json,alerts.yml} | sort -u >metrics
	while read -r metric; do has "^${metric}[{ ]" locks.prom; done <metrics
}

test_notes_are_said_once() {
	objcopy --strip-all "$WORKLOADS/threads-static" bare
	perf-locks serve --source pthread --textfile locks.prom -I 0.1 -- ./bare mutex 5 100 2>err
	equal "$(grep -c 'bare is static' err)" 1
}

test_hostile_symbol() {
	objcopy --redefine-sym $'take_lock=a"}\\\e[m' "$WORKLOADS/threads" program
	perf-locks serve --source pthread --textfile locks.prom -- ./program mutex 2 50
	promtool check metrics <locks.prom
	grep -F 'caller="a\"}\\\\x1b[m"} 2' locks.prom
}

test_bad_requests_and_addresses() {
	serve a -p $$
	equal "$(get -w '%{http_code}' "http://$(cat a)/other" 2>/dev/null)" 404
	equal "$(get -w '%{http_code}' -H "Big: $(printf %020000d 0)" "http://$(cat a)/metrics" 2>/dev/null)" 431
	get "http://$(cat a)/metrics" >out
	refuses 1 'Address already in use' perf-locks serve --listen "$(cat a)"
	refuses 1 '--listen 99999' perf-locks serve --listen 99999
	refuses 1 '--textfile /no/such/file' perf-locks serve --textfile /no/such/file
}

test_connections_are_kept_alive() {
	local url
	serve a -p $$
	url=http://$(cat a)/metrics
	equal "$(get -w '%{num_connects} ' -o one -o two -o three "$url" "$url" "$url")" '1 0 0 '
	has '^perf_locks_lost_total' three
	equal "$(get -w '%{num_connects} ' -X GET -d body -o one -o two "$url" "$url")" '1 0 '
	equal "$(get -w '%{num_connects} ' -I -o one -o two "$url" "$url")" '1 0 '
	exits 22 get -D headers -d body "$url"
	has '^HTTP/1.1 405' headers
	has '^Allow: GET, HEAD' headers
}

# The series of first and brief begin with a wait, and that of old has had its long one long ago.
test_a_long_first_wait_alerts() {
	local caller count fast
	{
		echo "rule_files: [$TOP/contrib/alerts.yml]"
		echo 'tests: [{interval: 1m, input_series: ['
		while read -r caller count fast; do
			echo "{series: 'perf_locks_wait_duration_seconds_count{caller=\"$caller\"}', values: '${count//,/ }'},"
			echo "{series: 'perf_locks_wait_duration_seconds_bucket{caller=\"$caller\",le=\"1.073741824\"}', values: '${fast//,/ }'},"
		done <<-EOF
			first _x15,1+0x5 _x15,0+0x5
			brief _x15,1+0x5 _x15,1+0x5
			old 1+0x20 0+0x20
		EOF
		echo '], alert_rule_test: [{eval_time: 18m, alertname: LongLockWaits, exp_alerts: [{exp_labels: {caller: first},'
		echo '  exp_annotations: {summary: A wait in first took more than a second.}}]}]}]'
	} >test.yml
	promtool test rules test.yml
}

test_silent_clients_keep_no_scrape_out() {
	local pid fd address i
	serve a -p $$
	pid=$! address=$(cat a)
	for ((i = 0; i < 400; i++)); do
		exec {fd}<>"/dev/tcp/${address/://}"
		((i % 2)) || printf 'GET /metrics HTTP/1.1\r\nHost' >&"$fd"
	done
	get "http://$address/metrics" >out
	has '^perf_locks_lost_total' out
	await sh -c "[ \$(find /proc/$pid/fd -lname 'socket:*' | wc -l) -le 65 ]"
}

run_tests "$@"
