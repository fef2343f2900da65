#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Who blocks whom in PostgreSQL, on real servers. The right answers are the server's own.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$(dirname "$0")/lib/postgres.sh"

tear_down() {
	[ -z "${STOPPED:-}" ] || kill -CONT "$STOPPED" 2>/dev/null || true
	stop_clusters
}

# shop [SETTING...]
shop() {
	start_cluster "$PWD/db" 0 'autovacuum = off' 'fsync = off' 'log_connections = on' "$@"
	psql -qc 'create table orders (id int, note text); insert into orders values (1), (2)'
}

# backends CONDITION: their pids.
backends() {
	psql -Atc "select pid from pg_stat_activity where pid <> pg_backend_pid() and $1"
}

# are COUNT CONDITION
are() {
	[ "$(backends "$2" | wc -l)" = "$1" ]
}

WAITING="wait_event_type = 'Lock'"

# session NAME SQL [CONDITION]: a client runs that, and then what is written to the file NAME. Its
# backend's pid is left in the variable NAME, once it is idle or else as the condition says.
session() {
	local mine="application_name = '$1'"
	mkfifo "$1"
	background sh -c 'PGAPPNAME=$1 exec psql -q <>"$1" >/dev/null 2>&1' sh "$1"
	echo "$2;" >"$1"
	await are 1 "$mine and ${3:-state ~ 'idle' and query ~* 'select|update'}"
	printf -v "$1" %s "$(backends "$mine")"
}

readers() {
	echo 'select count(*) from orders where id = 1;' >read.sql
	background pgbench -n -c "$1" -t 1 -f read.sql >/dev/null 2>&1
	await are "$1" "application_name = 'pgbench' and $WAITING"
}

forgotten='' migration=''

forget_a_transaction() {
	session forgotten "begin; select * from orders where note = 'secret'"
}

migrate() {
	session migration 'alter table orders add paid bool' "$WAITING"
}

# Of a finding. READERS is how many of them it has.
the_incident() {
	echo "(.chain | map([.lock, .object, .mode, .holder.pid, .holder.state, .holder.query]) == [
		[\"relation\", \"postgres.public.orders\", \"AccessShareLock\", $migration, \"active\", \"alter table orders add paid bool;\"],
		[\"relation\", \"postgres.public.orders\", \"AccessExclusiveLock\", $forgotten, \"idle in transaction\",
		 \"select * from orders where note = ?;\"]]) and
		.chain[1].holder.transaction_ns > 0 and .cause.kind == \"client\" and .cause.object == \"[local]\" and
		(.waiters | .threads == $1 and (.stack[0] | test(\"^LockRelationOid\")) and .state == \"active\" and .query == \"select count(*) from orders where id = ?;\")"
}

# The transaction's age, by the server's own clock.
age_ns() {
	psql -Atc "select (extract(epoch from clock_timestamp() - xact_start) * 1e9)::int8 from pg_stat_activity where pid = $1"
}

is_full() {
	psql -qc select >/dev/null 2>&1 || return 0
	background psql -qc 'select pg_sleep(300)' >/dev/null 2>&1
	return 1
}

test_alter_table_behind_an_idle_transaction() {
	local before
	shop 'max_connections = 26'
	forget_a_transaction
	migrate
	readers 20
	before=$(age_ns "$forgotten")
	json stuck --pgdata db -vv
	expect "(.findings | length == 1 and (.[0] | $(the_incident 20))) and (.threads | length == 22) and .notes == []"
	expect ".findings[0].chain[1].holder.transaction_ns | . >= $before * 0.99 and . <= $(age_ns "$forgotten") * 1.01"
	has 'relations are from a connection' err
	has 'application_name=perf-locks' db/log
	report perf-locks stuck -p "$POSTMASTER"
	has '^1\. 21 threads, for .*: postgres is idle in a transaction while it holds' out
	has "postgres\[$forgotten\], the root blocker" out
	has 'in a transaction that is .* old' out
	has 'postgres ×20 have waited up to .* for relation postgres.public.orders' out
	lacks 'secret|^2\.|.{101}' out

	await is_full
	json stuck --pgdata db -vv
	expect ".findings | length == 1 and (.[0] | $(the_incident 20))"
	has "relations cannot be had from a connection" err
	json why --pgdata db --duration 0.5
	expect "[.findings[] | select(.share > 0.02)] | length == 1 and (.[0] | .oldest_ns > 0 and $(the_incident 20))"
	cp run.json saved.json
	report perf-locks why -i saved.json
	tr -s ' \n' ' ' <err >prose
	has "postgres\[$migration\] waited for relation postgres.public.orders \([^)]*\), ahead in the queue" prose
	has 'in a transaction that is .* old' err
	json postgres --pgdata db -l -o --duration 0.3
	expect "[.rows[] | select(.lock == \"relation\")] | count == 21 and
		all(.object == \"postgres.public.orders\" and .holder.tid == $forgotten)"
}

# traced COMMAND...: why runs from before it until after.
traced() {
	local tracer
	background perf-locks why --pgdata db --format json --output run.json -vv 2>err
	tracer=$!
	await grep -q 'debug: tracing$' err
	"$@"
	kill $tracer
	wait $tracer
}

queue_up() {
	[ -n "$migration" ] || migrate
	readers 5
	# So that the queue outweighs how it came about.
	sleep 0.7
	[ "$1" = stay ] || { echo 'commit;' >forgotten && await are 0 "$WAITING"; }
}

# Whoever else is named last had the lock, and so ran for a moment.
blames_no_victim() {
	expect "(.findings[0] | $(the_incident 5)) and
		([.findings[] | select(.chain[0].lock == \"relation\")] | (map(.wait_ns) | add) as \$all |
		 map(select(.chain[-1].holder.pid != $forgotten and .cause.kind != \"runqueue\" and .cause.kind != \"wakeup\").wait_ns) |
		 add // 0 | . < \$all / 4)"
}

test_waits_that_begin_in_the_trace() {
	shop
	forget_a_transaction
	traced queue_up stay
	blames_no_victim
	# Now only the ALTER TABLE is older than the trace, and all of it ends.
	psql -qc "select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'pgbench'" >/dev/null
	await are 1 "$WAITING"
	PERF_LOCKS_NO_USDT=1 traced queue_up end
	blames_no_victim
}

# Of stuck's JSON: each waiter has the blockers that the server names, and its holder is one of them.
agrees_with_the_server() {
	local theirs
	theirs=$(psql -Atc "select json_object_agg(pid, pg_blocking_pids(pid)) from pg_stat_activity where $WAITING")
	expect "[.threads[] | select(.blocked)] | all(.holder as \$h | .blockers | index(\$h // 0)) and
		(map({key: (.pid | tostring), value: (.blockers | sort)}) | from_entries) == ($theirs | map_values(sort))"
}

test_queues_agree_with_pg_blocking_pids() {
	local name writer='' first='' last='' old='' young='' alone='' xid
	shop 'max_prepared_transactions = 1'
	session writer 'begin; update orders set note = 1 where id = 2'
	for name in first second last; do
		session $name 'update orders set note = 2 where id = 2' "$WAITING"
	done
	session old 'select pg_advisory_lock_shared(-42), pg_advisory_lock(1, 2)'
	session young 'begin; select pg_advisory_xact_lock_shared(-42)'
	session alone 'select pg_advisory_lock(-42)' "$WAITING"
	session sharer 'select pg_advisory_lock_shared(-42)' "$WAITING"
	session pair 'select pg_advisory_lock(1, 2)' "$WAITING"
	psql -qc 'create table stock ()' -c "begin; lock stock; prepare transaction 'lost'"
	session counter 'select from stock' "$WAITING"
	xid=$(psql -Atc "select backend_xid from pg_stat_activity where pid = $writer")
	json stuck --pgdata db
	agrees_with_the_server
	expect "any(.findings[]; (.chain | map([.lock, .object, .holder.pid])) ==
		[[\"tuple\", \"(0,2) of postgres.public.orders\", $first], [\"transactionid\", \"$xid\", $writer]] and
		.waiters.threads == 2 and .cause.kind == \"client\") and
		(.threads[] | select(.pid == $last) | .blockers | length == 2)"
	expect "[.threads[] | select(.lock == \"advisory\") | [.object, .holder]] | sort ==
		([[\"(1,2) in postgres\", $old], [\"-42 in postgres\", $old], [\"-42 in postgres\", $alone]] | sort)"
	expect 'any(.findings[]; .chain[0].object == "postgres.public.stock" and .cause.kind == "gone")'
	report perf-locks stuck --pgdata db
	has "behind 2 holders in all: ($old $young|$young $old)" out
	has 'postgres is idle while it holds advisory' out
	has 'held by a prepared transaction' out
	json postgres --pgdata db -l --duration 0.2
	expect '[.rows[] | select(.type == "heavyweight") | [.lock, .wait.count]] | sort ==
		[["advisory", 1], ["advisory", 2], ["relation", 1], ["transactionid", 1], ["tuple", 2]]'
}

# The server ends these by itself, so they are not the deadlock of status 3.
test_a_cycle_is_left_to_the_server() {
	local one='' two=''
	shop "deadlock_timeout = '5min'"
	session one 'select pg_advisory_lock(1)'
	session two 'select pg_advisory_lock(2)'
	echo 'select pg_advisory_lock(2);' >one
	echo 'select pg_advisory_lock(1);' >two
	await are 2 "$WAITING"
	json stuck --pgdata db
	agrees_with_the_server
	expect ".deadlocks == [] and (.findings | length == 1 and .[0].cause.kind == \"deadlock\" and
		(.[0].chain | map(.holder.pid) | sort) == ([$one, $two] | sort))"
}

short_waits() {
	json postgres --pgdata db -l -- sh waits
	expect '[.rows[] | select(.type == "heavyweight") | [.lock, .object, .addr, .wait.count]] | sort ==
		[["advisory", "4294967298 in postgres", null, 1], ["advisory", "7 in postgres", null, 2],
		 ["relation", "postgres.public.orders", null, 1]]'
}

test_each_object_has_its_row() {
	shop
	session holder 'begin; lock orders; select pg_advisory_lock(7), pg_advisory_lock(4294967298)'
	cat >waits <<-'EOF'
		psql -qc 'set lock_timeout = 5' -c 'select from orders' -c 'select pg_advisory_lock(7)' \
			-c 'select pg_advisory_lock(7)' -c 'select pg_advisory_lock(4294967298)' -c select >/dev/null 2>&1
	EOF
	PERF_LOCKS_NO_USDT=0 short_waits
	PERF_LOCKS_NO_USDT=1 short_waits
	cp run.json saved.json
	report perf-locks postgres -i saved.json -l
	has 'relation \(heavyweight\) +postgres.public.orders$' err
}

# The table's row has old versions, in a catalog that has moved to another file.
test_each_long_transaction_is_a_finding() {
	local first second one two
	shop
	session first 'begin; update orders set note = 1 where id = 1'
	session second 'begin; select from orders where id = 2 for update'
	session one 'update orders set note = 3 where id = 1' "$WAITING"
	session two 'update orders set note = 3 where id = 2' "$WAITING"
	json why --pgdata db --duration 1.5
	expect "[.findings[] | select(.share > 0.02) | [.waiters.pid, .chain[-1].holder.pid]] | sort == ([[$one, $first], [$two, $second]] | sort)"
	expect '[.bottlenecks[] | select(.share > 0.02).section] | length == 2'
	perf-locks why -i run.json --format json 2>/dev/null | cmp - run.json
}

test_names_when_the_server_does_not_answer() {
	shop
	psql -qc 'vacuum full pg_class, pg_namespace' -c 'create schema sales' -c 'alter table orders set schema sales' \
		-c 'alter table sales.orders rename to "Late orders"' -c checkpoint \
		-c 'begin; alter table sales."Late orders" rename to never; rollback'
	session holder 'begin; lock sales."Late orders"; select'
	session waiter 'select from sales."Late orders"' "$WAITING"
	STOPPED=$POSTMASTER
	kill -STOP "$STOPPED"
	json stuck --pgdata db
	expect '.findings | length == 1 and .[0].chain[0].object == "postgres.sales.Late orders"'
	# With the catalog out of reach too, there are numbers.
	kill -CONT "$STOPPED"
	psql -Atc "select relation || ' in database ' || database from pg_locks where not granted" >numbers
	mv db/global/pg_filenode.map db/base/"$(cut -d' ' -f4 numbers)"/pg_filenode.map --backup=numbered .
	json stuck --pgdata db
	expect ".findings | length == 1 and .[0].chain[0].object == \"$(cat numbers)\""
}

# In a pid namespace of its own, this machine has no clusters but ours. From outside, it is a container.
test_every_cluster_and_containers() {
	local shell
	mkfifo ready over
	background unshare -pf --mount-proc --kill-child "$TOP/tests/shell/postgres_hangs.sh" --two-clusters
	shell=$!
	timeout 120 cat ready
	expect '[.findings[] | [.chain[0].object, .cause.kind, .chain[0].holder.query]] | sort ==
		[["postgres.public.one", "client", "select from one;"], ["postgres.public.two", "client", "select from two;"]]' inside.json
	lacks perf-locks one/log
	json stuck --pgdata two
	expect '.findings | length == 1 and (.[0] | .cause.kind == "client" and .chain[0].holder.query == "select from two;")'
	has "idle in transaction" "/proc/$(jq '.findings[0].chain[0].holder.pid' run.json)/cmdline"
	echo >over
	wait $shell
}

two_clusters() {
	local name
	set -e
	SCRATCH=$(mktemp -d -p .)
	trap stop_clusters EXIT
	for name in one two; do
		start_cluster "$PWD/$name" 0 'log_connections = on'
		psql -qc "create table $name ()"
		session "holds_$name" "begin; select from $name"
		session "drops_$name" "drop table $name" "$WAITING"
	done
	perf-locks stuck --format json --output inside.json
	echo >ready
	cat over
}

# claims VERSION: restarts the server from a copy of its program that says it has that version.
claims() {
	mkdir "v$1"
	LC_ALL=C sed "s/(PostgreSQL) 1[4-8]/(PostgreSQL) $1/" "$PG_BIN/postgres" >"v$1/postgres"
	chmod 755 "v$1/postgres"
	restart -p "$PWD/v$1/postgres"
}

restart() {
	(cd / && LD_LIBRARY_PATH=$PG_BIN/../lib as_nobody pg_ctl -s -w -D "$PGHOST" -l "$PGHOST/log" "$@" restart)
}

test_other_layouts_are_not_guessed() {
	local other=18
	shop
	[ "$(cat db/PG_VERSION)" != 18 ] || other=15
	claims 99
	forget_a_transaction
	migrate
	json stuck --pgdata db
	expect '.findings == [] and any(.notes[]; test("blockers in PostgreSQL .* are unknown: only .* versions 14 to 19"))'
	claims $other
	report perf-locks stuck --pgdata db
	has 'cannot tell whether anything is hung' out
	has "not laid out as that of version $other" err
}

# A client that pauses now and then, among many quick statements, as an application does.
test_a_busy_client_is_still_a_client() {
	shop
	printf '%s\n' 'begin;' 'lock orders;' >chat.sql
	for _ in $(seq 200); do echo 'select 1;'; done >>chat.sql
	printf '%s\n' '\sleep 30 ms' 'commit;' >>chat.sql
	background pgbench -n -c 2 -j 2 -T 120 -f chat.sql >/dev/null 2>&1
	await are 2 "application_name = 'pgbench'"
	json why --pgdata db --duration 1
	expect 'def time($kinds): [.findings[] | select(.chain[0].lock == "relation" and (.cause.kind | test($kinds))).wait_ns] | add // 0;
		time("client") > 0 and time("network|condition|other|sleep") < time("client") / 10'
}

# A backend sleeps for an LWLock on a semaphore, at which all take turns.
test_an_lwlock_is_one_lock() {
	shop
	echo "insert into orders values (3, repeat('x', 1000));" >insert.sql
	json why --pgdata db -- pgbench -n -c 16 -j 2 -T 1 -f insert.sql
	expect 'any(.rows[]; .type // "" | startswith("lwlock")) and (any(.rows[]; .type == "semaphore") | not)'
}

# The second time, the holder is slow in one statement and lets go in the next.
test_short_waits_have_statements() {
	shop
	echo 'select pg_advisory_xact_lock(1), pg_sleep(0.002), 42 as secret;' >short.sql
	json why --pgdata db -- pgbench -n -c 2 -j 2 -T 1 -f short.sql
	expect '[.findings[] | select(.chain[0].lock == "advisory" and .cause.kind == "sleep")][0] |
		[.waiters.query, .chain[0].holder.query] | all(test("^select pg_advisory_xact_lock") and (test("42") | not))'
	printf '%s\n' 'begin;' "$(<short.sql)" 'commit;' >two.sql
	json why --pgdata db -- pgbench -n -c 2 -j 2 -T 1 -f two.sql
	expect '[.findings[] | select(.chain[0].lock == "advisory" and .cause.kind == "sleep")][0] |
		.chain[0].holder.query != "commit;" and (.waiters.query | test("^select"))'
}

test_round_trips_are_no_forgotten_transaction() {
	local few='.findings |= map(select(.cause.kind == "client") | .count = 1)'
	shop
	printf '%s\n' 'begin;' 'lock orders;' '\sleep 2 ms' 'commit;' >chat.sql
	json why --pgdata db -- pgbench -n -c 2 -j 2 -t 50 -f chat.sql
	# A busy host may make any one wait long.
	jq "$few" run.json >once.json
	jq '.findings[] |= (.count = 1000 | .max_ns = 1000)' once.json >often.json
	report perf-locks why -i once.json
	has pg_terminate_backend err
	report perf-locks why -i often.json
	has 'round trips' err
}

# No LWLock names its holder.
test_lwlock_waits_are_not_idle() {
	local copier=''
	shop
	session copier 'select 1'
	# It reads the file of settings with the lock held, and that is now a pipe.
	rm db/postgresql.auto.conf
	mkfifo -m 666 db/postgresql.auto.conf
	echo "alter system set work_mem = '5MB';" >copier
	await grep -qE 'wait_for_partner|fifo_open' "/proc/$copier/stack"
	session second "alter system set work_mem = '6MB'" "wait_event = 'AutoFile'"
	json stuck --pgdata db
	expect '.findings | length == 1 and (.[0] | .chain[0].lock == "AutoFile" and .cause.kind == "unknown" and
		(.waiters.query | test("^alter system")) and (.waiters.stack[0] | test("^AlterSystemSetConfigFile")))'
}

# counts N: one more wait, and the metric has come to N.
counts() {
	session "holder$1" 'select pg_advisory_lock(1)'
	psql -qc 'set lock_timeout = 5' -c 'select pg_advisory_lock(1)' 2>/dev/null || true
	await grep -q "^perf_locks_waits_total{.*lock=\"advisory\".*} $1\$" locks.prom
}

is_traced() {
	grep -q "tracing the server at pid $(head -n 1 db/postmaster.pid)\$" err
}

test_serve_outlives_a_restart() {
	local server
	shop
	background perf-locks serve --source postgres --pgdata db --textfile locks.prom -I 0.1 -vv 2>err
	server=$!
	await grep -q 'debug: tracing$' err
	counts 1
	restart
	await is_traced
	counts 2
	# As after an upgrade, from another file.
	claims "$(cat db/PG_VERSION)"
	await is_traced
	counts 3
	kill $server
	wait $server
	has 'it is traced again when it starts' err
}

test_an_older_wait_that_is_cancelled_fails() {
	shop
	forget_a_transaction
	migrate
	json postgres --pgdata db -Y heavyweight -- sh -c "sleep 1; psql -qc 'select pg_cancel_backend($migration)'; sleep 0.5"
	expect '.rows | length == 1 and (.[0].wait | .count == 1 and .older == 1 and .failed == 1)'
}

test_advice_fits_the_statement() {
	local indexer writer
	shop
	psql -qc 'create function slow(int) returns int immutable language plpgsql as $$ begin perform pg_sleep(100); return 1; end $$'
	session indexer 'create index on orders (slow(id))' "wait_event = 'PgSleep'"
	session writer 'insert into orders values (3)' "$WAITING"
	report perf-locks stuck --pgdata db
	has "\[$indexer\].*root blocker" out
	has "\[$writer\] has waited" out
	has 'With CONCURRENTLY' out
	report perf-locks why --pgdata db --duration 0.5
	has 'With CONCURRENTLY' err
	lacks 'Let go of the lock' err
}

test_serve_takes_a_data_directory_alone() {
	shop
	as_nobody pg_ctl -s -w -D db stop
	background perf-locks serve --pgdata db --textfile locks.prom -I 0.1 -vv 2>err
	await grep -q 'tracing$' err
	as_nobody pg_ctl -s -w -D db -l db/log start
	await grep -q 'tracing the server at' err
	forget_a_transaction
	psql -qc "set lock_timeout = '100ms'" -c 'alter table orders add paid bool' 2>/dev/null || true
	await grep -q '^perf_locks_waits_total{source="postgres",type="heavyweight"' locks.prom
}

# From 18 on, a backend reads through I/O workers. Stopped ones are as good as a slow disk.
if postgres -V | grep -qE ' (1[89]|2[0-9])'; then
	test_a_read_by_an_io_worker_is_the_disk() {
		local scanner locker
		shop 'io_workers = 1'
		psql -qc "insert into orders select generate_series(1, 50000), 'note'"
		as_nobody pg_ctl -s -w -D db -l db/log restart
		session scanner 'select from orders where false'
		session locker 'begin; select from orders where false'
		STOPPED=$(backends "backend_type = 'io worker'")
		kill -STOP "$STOPPED"
		echo 'select count(*) from orders;' >scanner
		sleep 0.5
		echo 'lock orders;' >locker
		json why --pgdata db --duration 1
		expect ".findings[0] | .cause.kind == \"disk\" and .chain[0].holder.pid == $scanner and .waiters.pid == $locker"
	}
	# shellcheck disable=SC2046
	[ $# -gt 0 ] || set -- a_read_by_an_io_worker_is_the_disk $(grep -oP '^test_\K\w+(?=\(\))' "$0")
fi

if [ "${1:-}" = --two-clusters ]; then
	two_clusters
else
	prepare_clusters
	run_tests "$@"
fi
