#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Chains that go on through a call: into another program, a child or a task.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$TOP/tests/shell/lib/why.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$TOP/tests/shell/lib/postgres.sh"
# shellcheck source=tests/servers/lib.sh
. "$TOP/tests/servers/lib.sh"

# shellcheck disable=SC2016
JQ_FUNCTIONS+='
	def types: [.chain[].type];
	def ends_in($function): .cause.stack[0] | startswith($function);
	def calls($kind): locks == ["stock_lock", $kind] and types == ["mutex", "call"] and .cause.kind == "sleep";
	def reaches_idle_client: types[:2] == ["pool", "call"] and types[-1] == "heavyweight" and
		.cause.kind == "client" and .cause.peer.comm == "billing-job";'

prepare_clusters

tear_down() {
	stop_clusters
}

scene() {
	background /usr/bin/python3 "$TOP/tests/workloads/calls.py" "$@" >said
	PID=$!
	await grep -q ready said
}

start_database() {
	PGPORT=$(free_port)
	export PGPORT
	start_cluster "$PWD/db" 0 'fsync = off' "port = $PGPORT" "listen_addresses = '127.0.0.1'"
	psql -qc 'create table orders (total int); insert into orders values (0)'
}

has_backends() {
	[ "$(psql -Atc "select count(*) from pg_stat_activity where $2")" = "$1" ]
}

test_a_slow_server() {
	scene server 0.1
	json why -p $PID --duration 2
	expect '(.findings[0] | calls("socket") and ends_in("look_up_price")) and
		(.bottlenecks[0] | .link.lock == "stock_lock" and .causes[0].kind == "network" and .callees[0].kind == "sleep")'
	report perf-locks why -i run.json
	has 'stock_lock, held across recv' err
	has 'worked on the answer' err
}

test_a_child_and_a_task() {
	scene child 0.2
	json why -p $PID --duration 2
	expect '.findings[0] | calls("child") and holder.comm == "sleep"'
	scene future 0.1
	json why -p $PID --duration 2
	expect '.findings[0] | calls("future") and ends_in("look_up_price")'
}

test_stuck_goes_on_only_where_it_can_tell_the_thread() {
	scene server 600
	json stuck -p $PID
	expect '.findings[0] | calls("socket") and ends_in("look_up_price") and .chain[1].inferred == null'
	scene server 600 threads
	json stuck -p $PID
	expect '.findings[0] | calls("socket") and ends_in("look_up_price") and .chain[1].inferred != null'
	scene server 600 alike
	json stuck -p $PID
	expect '.findings[0] | types == ["mutex"] and .cause.kind == "network" and .cause.peer.pid > 0 and (.cause.reason | test("not proved"))'
	scene future 600
	json stuck -p $PID
	expect '.findings[0] | calls("future") and ends_in("look_up_price")'
	scene child 20
	json stuck -p $PID
	expect '.findings[0] | calls("child") and holder.comm == "sleep"'
	kill "$(jq .findings[0].chain[1].holder.pid run.json)"
}

# through_a_pool HOST
through_a_pool() {
	ln -s "$PG_BIN/psql" billing-job
	mkfifo statements
	export PGHOST=$1
	background sh -c 'exec ./billing-job -q <>statements'
	echo 'begin; update orders set total = 0;' >statements
	await has_backends 1 "state = 'idle in transaction' and query ~ '^update'"
	flask_shop --threads 24
	ask 4 /database/update
	await has_backends 4 "wait_event_type = 'Lock'"
	ask 8 /database/quick
	sleep 1.5
	json stuck -p "$SERVER"
	expect '(.bottlenecks | length) == 1 and all(.findings[]; .cause.kind == "client") and
		any(.findings[]; reaches_idle_client and .waiters.threads == 8)'
	report perf-locks stuck -p "$SERVER"
	lacks '^2\. |\[local\]' out
	json why -p "$SERVER" --duration 1.5 --record run.events
	expect '(.findings[0] | reaches_idle_client) and (.bottlenecks[0] | .share > 0.9 and .table == "orders")'
	perf-locks why -i run.events --format json | cmp - run.json
}

test_from_a_request_to_an_idle_client_over_tcp() {
	start_database
	through_a_pool 127.0.0.1
}

test_from_a_request_to_an_idle_client_over_a_unix_socket() {
	start_database
	through_a_pool "$PGHOST"
}

test_row_waits_that_end_are_followed_too() {
	start_database
	echo 'begin; update orders set total = 0; select pg_sleep(0.3); commit;' >slow.sql
	background pgbench -n -T 300 -f slow.sql
	flask_shop --threads 24
	ask 12 /database/update
	sleep 1
	json why -p "$SERVER" --duration 3
	expect '.bottlenecks[0].table == "orders" and (.findings[0] | types[:2] == ["pool", "call"] and .cause.kind == "sleep")'
}

test_a_deadlock_between_a_mutex_and_a_row() {
	start_database
	scene deadlock
	exits 3 perf-locks stuck -p $PID --format json >run.json
	expect '(.deadlocks | map(length)) == [4] and (.findings[0] | (types | sort) == ["call", "call", "heavyweight", "mutex"])'
}

test_a_forgotten_transaction_of_the_same_program_is_no_deadlock() {
	start_database
	scene forgotten
	json stuck -p $PID
	expect '.deadlocks == [] and (.findings[0] | .cause.kind == "client" and .cause.peer.pid == '$PID')'
}

run_tests "$@"
