#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# MariaDB's and MySQL's row, metadata and backup locks.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/watch.sh
. "$TOP/tests/shell/lib/watch.sh"
# shellcheck source=tests/shell/lib/mysql.sh
. "$TOP/tests/shell/lib/mysql.sh"

# shellcheck disable=SC2016
JQ_FUNCTIONS+='
	def types: [.chain[].type];
	def ends_at($client; $id): .cause.kind == "client" and .cause.peer.comm == $client and holder.connection == $id;
	# Of stuck: each waiter with its blocker, by their connections.
	def pairs: .threads as $all | [$all[] | select(.blocked) | .holder as $tid |
		[.connection, ($all[] | select(.tid == $tid).connection)]] | sort;'

tear_down() {
	stop_mysql
}

# in_all FILTER: it is true of some finding of each command.
in_all() {
	json why -p "$SERVER" --duration 1 --record run.events
	expect ".verdict == \"locks\" and any(.findings[]; $1)"
	perf-locks why -i run.events --format json 2>/dev/null | cmp - run.json
	perf-locks watch -p "$SERVER" --duration 2 --format json >run.json
	expect "any(entries[].findings[]; $1)"
	json stuck -p "$SERVER"
	expect "any(.findings[]; $1)"
}

test_rows_and_gaps() {
	local first second
	start_mysql
	stay billing-job 'begin; update orders set total = 1 where id = 1'
	first=$CONNECTION
	stay gap-job 'begin; select * from orders where id between 3 and 8 for update'
	second=$CONNECTION
	stay decoy 'begin; select * from orders; update items set id = 2'
	block 1 "update orders set note = 'my-secret', total = 987654 where id = 1 /* my-secret */"
	in_all "types == [\"row\"] and ends_at(\"billing-job\"; $first) and .chain[0].object == \"shop.orders\" and
		holder.state == \"idle in transaction\" and holder.transaction_ns > 3e8 and
		.waiters.query == \"update orders set note = ?, total = ? where id = ?\""
	block 1 'insert into orders values (5, 987654, "my-secret")'
	json why -p "$SERVER" --duration 0.5 --record run.events
	expect '.findings | map(.count) | add == 2'
	in_all "types == [\"row\"] and ends_at(\"billing-job\"; $first) and (.waiters.query | startswith(\"update\"))"
	in_all "types == [\"row\"] and ends_at(\"gap-job\"; $second) and .waiters.query == \"insert into orders values (?, ?, ?)\""
	zstd -dc run.events >events
	lacks 'my-secret|987654' events
	if is_mariadb; then
		sql 'select w.trx_mysql_thread_id, b.trx_mysql_thread_id from information_schema.innodb_lock_waits
			join information_schema.innodb_trx w on w.trx_id = requesting_trx_id
			join information_schema.innodb_trx b on b.trx_id = blocking_trx_id'
	else
		sql 'select waiting_pid, blocking_pid from sys.innodb_lock_waits'
	fi | jq -Rsc '[splits("\n") | select(. != "") | [splits("\t") | tonumber]] | sort' >own
	expect "pairs == $(cat own) and (pairs | length) == 2"
	report perf-locks stuck -p "$SERVER"
	has "KILL $first\$" out
}

test_selects_behind_an_alter_behind_an_idle_transaction() {
	start_mysql
	stay decoy 'begin; select * from items'
	stay report-job 'begin; select * from orders'
	block 1 'alter table orders add paid bool'
	block 5 'select * from orders'
	in_all "types == [\"metadata\", \"metadata\"] and ends_at(\"report-job\"; $CONNECTION) and .waiters.threads == 5 and
		.chain[0].object == \"shop.orders\" and (.chain[0].holder.query | startswith(\"alter table\"))"
	if is_mariadb; then
		sql 'install soname "metadata_lock_info"; select thread_id from information_schema.metadata_lock_info
			where table_name = "orders" and lock_mode = "MDL_SHARED_READ"'
	else
		sql 'select processlist_id from performance_schema.metadata_locks join performance_schema.threads on thread_id = owner_thread_id
			where object_name = "orders" and lock_type = "SHARED_READ" and lock_status = "GRANTED"'
	fi >own
	expect "[.findings[] | holder.connection] | unique == [$(cat own)]"
	# The ALTER has waited for as long as those behind it, and that is seconds by now.
	report perf-locks stuck -p "$SERVER"
	has 'id [0-9]+\) has waited [0-9.]+ s for the metadata lock' out
}

test_a_global_read_lock() {
	start_mysql
	stay decoy 'begin; select * from items'
	stay backup-job 'flush tables with read lock'
	block 3 'update orders set total = 2'
	in_all "types == [\"backup\"] and ends_at(\"backup-job\"; $CONNECTION) and holder.state == \"idle\" and .waiters.threads == 3"
}

test_a_backup_lock() {
	start_mysql
	if is_mariadb; then stay backup-job 'backup stage start; backup stage block_ddl'; else stay backup-job 'lock instance for backup'; fi
	block 1 'create table notes (id int)'
	json stuck -p "$SERVER"
	expect ".findings[0] | types == [\"backup\"] and ends_at(\"backup-job\"; $CONNECTION)"
}

test_a_hot_row() {
	start_mysql --innodb-flush-log-at-trx-commit=0 --sync-binlog=0
	start_hot_row
	json why -p "$SERVER" --duration 2
	expect '.bottlenecks[0] | .table == "orders" and .section == "update orders set total = total + ? where id = ?" and
		any(.causes[]; .kind == "client" and .peer.comm == "sysbench")'
}

test_with_no_connection_left() {
	start_mysql --max-connections=10
	stay billing-job 'begin; update orders set total = 1'
	while sql 'select 1' >/dev/null 2>err; do
		background mariadb --no-defaults -u root -S "$SOCKET" shop -e 'update orders set total = 2' 2>/dev/null
		sleep 0.1
	done
	has 'Too many connections' err
	sleep 0.5
	json stuck
	expect "any(.findings[]; ends_at(\"billing-job\"; $CONNECTION))"
}

test_from_an_application_into_the_server() {
	start_mysql
	stay billing-job 'begin; update orders set total = 1'
	background flock job.lock mariadb --no-defaults -u root -S "$SOCKET" shop -e 'update orders set total = 2'
	await has_queries 2
	background flock job.lock true
	sleep 0.7
	json stuck -p $!
	expect ".findings[0] | types[0] == \"flock\" and types[-2:] == [\"call\", \"row\"] and ends_at(\"billing-job\"; $CONNECTION)"
}

test_a_latch_is_one_lock() {
	local load
	start_mysql --innodb-flush-log-at-trx-commit=0 --sync-binlog=0
	load=(sysbench oltp_insert --mysql-socket="$SOCKET" --mysql-user=root --mysql-db=shop --table-size=1000)
	"${load[@]}" prepare >/dev/null
	background "${load[@]}" --threads=64 --time=300 run >/dev/null
	await has_queries 4
	json pthread -p "$SERVER" --duration 1 -l --caller
	expect '(.rows | map(.wait.count) | add) > 10'
	# MySQL's sleep on conditions.
	! is_mariadb || expect 'all(.rows[] | select(.type == "futex" and (.caller // "" | test("^mariadbd|srw|sux"))); .addr | test("[08]$"))'
	json why -p "$SERVER" --duration 1
	expect 'any(.findings[]; .chain[0].type | IN("futex", "mutex", "condvar"))'
}

row_lock_ms() {
	sql 'show global status like "innodb_row_lock_time"' | cut -f 2
}

test_the_table_and_the_metrics() {
	local before
	start_mysql --innodb-flush-log-at-trx-commit=0 --sync-binlog=0
	start_hot_row
	before=$(row_lock_ms)
	json contention --source mysql -- sleep 2
	# The server's own sum includes the time that we take to start.
	expect ".rows[0] | .type == \"row\" and .object == \"shop.orders\" and .query == \"update orders set total = total + ? where id = ?\" and
		.wait.total_ns > 7e9 and .wait.total_ns < $(($(row_lock_ms) - before)) * 1.2e6"
	perf-locks serve --source mysql --causes --textfile metrics --duration 2
	has '^perf_locks_wait_seconds_total\{source="mysql",type="row".*\} [1-9]' metrics
	has '^perf_locks_cause_seconds_total\{source="mysql",cause="client"\} [1-9]' metrics
}

test_what_the_table_refuses() {
	refuses 1 'no MariaDB or MySQL server is running in the target' perf-locks contention --source mysql -p $$
	refuses 129 'cannot share a table' perf-locks contention --source mysql,kernel -a -- true
	refuses 129 "'perf locks why' shows its holders" perf-locks contention --source mysql -o -- true
}

run_tests "$@"
