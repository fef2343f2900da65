#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Pools, event loops and idle workers on real frameworks, in each command. The incidents have more of `why`.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/watch.sh
. "$TOP/tests/shell/lib/watch.sh"
# shellcheck source=tests/servers/lib.sh
. "$TOP/tests/servers/lib.sh"

# shellcheck disable=SC2016
JQ_FUNCTIONS+='
	def mentions($function): any(.. | strings; test("^" + $function + "($|[+ ])"));
	def is_of($type; $function): .chain[0].type == $type and ([.chain[].holder, .cause] | mentions($function));'

# has_clients COUNT PORT
has_clients() {
	[ "$(grep -c ":$(printf %04X "$2") [0-9A-F:]* 01 " /proc/net/tcp)" -ge "$1" ]
}

# hang_up SLOW QUICK KIND: requests that get no answer, since the backend does not give any.
hang_up() {
	kill -STOP "$BACKEND_PID"
	ask "$1" "/$3/slow"
	await has_clients "$1" "$BACKEND"
	ask "$2" "/$3/quick"
	await has_clients $(($1 + $2)) "$PORT"
	sleep 1
}

tear_down() {
	[ -z "${BACKEND_PID:-}" ] || kill -CONT "$BACKEND_PID" 2>/dev/null || true
}

test_slow_holders_are_blamed_and_not_the_many_quick_ones() {
	start_backend
	flask_shop --threads 24
	crowd semaphore
	json why -p "$SERVER" --duration 2
	expect '.verdict == "locks" and (.findings[0] | is_of("pool"; "render_invoice") and .chain[0].lock == "permits")'
	perf-locks watch -p "$SERVER" --duration 2 --format json >run.json
	expect 'any(entries[].findings[0]; is_of("pool"; "render_invoice"))'
	json pthread -p "$(pgrep -P "$SERVER")" --duration 1
	expect 'any(.rows[]; .type == "pool" and (.caller | startswith("with_permit")) and .wait.count > 0)'
}

test_stuck_finds_the_holders_of_a_semaphore() {
	start_backend
	flask_shop --threads 24
	hang_up 3 6 semaphore
	json stuck -p "$SERVER"
	expect '.verdict == "locks" and (.findings[0] | is_of("pool"; "render_invoice") and
		.chain[0].mode == "3 in use" and .waiters.threads == 6)'
}

test_stuck_finds_the_holders_of_tokens_in_go() {
	start_backend
	go_shop
	hang_up 3 6 semaphore
	json stuck -p "$SERVER"
	expect '.findings[0] | is_of("pool"; "main.renderInvoice") and .chain[0].mode == "3 in use" and .waiters.threads == 6'
}

test_stuck_finds_a_loop_that_is_kept_from_its_clients() {
	start_backend
	aiohttp_shop
	hang_up 1 5 loop
	json stuck -p "$SERVER" --record run.events
	expect '.findings[0] | is_of("loop"; "fetch_rates") and .chain[0].mode == "5 ready" and .waiters.comm == "client"'
	perf-locks stuck -i run.events --format json | cmp - run.json
}

test_watch_logs_a_loop() {
	start_backend
	aiohttp_shop
	crowd loop 1
	perf-locks watch -p "$SERVER" --duration 3 --format json >run.json
	expect 'any(entries[].findings[0]; is_of("loop"; "fetch_rates"))'
}

test_idle_executors_and_pools_are_cleared() {
	flask_shop --threads 8
	get /executor/quick
	get /semaphore/quick
	json stuck -p "$SERVER"
	expect '.verdict == "not_locks"'
	json why -p "$SERVER" --duration 1
	expect 'any(.findings[]; .chain[0].type == "pool") | not'
}

test_workers_that_queue_for_their_receiver_are_no_hang() {
	local build
	for build in -debian -debug -lto ""; do
		serve "$SERVERS_BUILD/rust_pool$build"
		sleep 1
		json stuck -p "$SERVER"
		expect '.verdict != "locks" and (.threads | length) == 9'
	done
	perf-locks watch -p "$SERVER" --duration 1.5 --format json >stalls
	lacks findings stalls
}

run_tests "$@"
