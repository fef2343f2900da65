# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# PostgreSQL, where the answer is a statement or a client.

# shellcheck source=tests/shell/lib/postgres.sh
. "$TOP/tests/shell/lib/postgres.sh"

# database SQL [SETTING...]. Probes go by file, so the server runs from a copy that no other uses.
database() {
	mkdir server
	cp "$PG_BIN/postgres" "$PG_BIN/pg_ctl" server
	PATH=$PWD/server:$PATH start_cluster "$PWD/db" 0 'autovacuum = off' "${@:2}"
	psql -q -v ON_ERROR_STOP=1 -c "$1"
}

# has_backends COUNT CONDITION
has_backends() {
	[ "$(psql -Atc "SELECT count(*) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND $2")" -ge "$1" ]
}

# open_transaction NAME SQL: a client that runs that, and then stays idle.
open_transaction() {
	mkfifo "$1"
	background sh -c 'PGAPPNAME=$1 exec psql -q <>"$1"' sh "$1"
	echo "BEGIN; $2; SELECT 'done';" >"$1"
	await has_backends 1 "application_name = '$1' AND state = 'idle in transaction' AND query ~ 'done'"
}

# clients COUNT LINE...: they repeat that script.
clients() {
	printf '%s\n' "${@:2}" >script.sql
	background pgbench -n -c "$1" -j 2 -T 60 -f script.sql
	await has_backends "$1" "application_name = 'pgbench'"
}

incident_pg_partitions() {
	is_real
	database "CREATE TABLE events (id int PRIMARY KEY, tag int) PARTITION BY HASH (id);
		DO \$\$ BEGIN FOR i IN 0..99 LOOP
			EXECUTE format('CREATE TABLE events_%s PARTITION OF events
				FOR VALUES WITH (MODULUS 100, REMAINDER %s)', i, i);
		END LOOP; END \$\$" 'max_locks_per_transaction = 256'
	clients 16 'SELECT count(*) FROM events WHERE tag = 1;'
	why --pgdata db
	root_cause 'lock("LockManager") and runs("FROM events") and crowded'
}

# Once a transaction has more than 64 subtransactions, readers look up each recent row's parent. The
# old transaction keeps more rows recent than the cache of parents has room for.
incident_pg_subtransactions() {
	is_real
	local fill='DO $$ BEGIN FOR i IN 1..%d LOOP
		BEGIN INSERT INTO %s VALUES (random()); EXCEPTION WHEN OTHERS THEN NULL; END;
		END LOOP; END $$'
	database 'CREATE TABLE accounts (rank float PRIMARY KEY); CREATE TABLE notes (rank float)'
	# shellcheck disable=SC2059
	open_transaction report "$(printf "$fill" 100 notes)"
	# shellcheck disable=SC2059
	psql -qc "$(printf "$fill" 150000 accounts)"
	clients 16 'SELECT * FROM accounts ORDER BY rank OFFSET 2000 LIMIT 1;'
	why --pgdata db
	root_cause 'lock("Subtrans") and runs("FROM accounts") and crowded'
}

# A row that is updated under a share lock names a group of transactions, which readers look up.
incident_pg_shared_rows() {
	is_real
	database 'CREATE TABLE parents AS SELECT generate_series(1, 50000) AS id, random() AS rank, 0 AS uses;
		CREATE INDEX ON parents (id); CREATE INDEX ON parents (rank)' 'synchronous_commit = off'
	open_transaction report 'SELECT count(*) FROM (SELECT FROM parents FOR KEY SHARE) AS locked'
	psql -qc 'DO $$ BEGIN FOR i IN 1..50000 LOOP
		UPDATE parents SET uses = 1 WHERE id = i; COMMIT; END LOOP; END $$'
	clients 16 'SELECT * FROM parents ORDER BY rank OFFSET 2000 LIMIT 1;'
	why --pgdata db
	root_cause 'lock("MultiXact") and runs("FROM parents") and crowded'
}

incident_pg_idle_transaction() {
	local idle
	is_real
	database 'CREATE TABLE orders (id int)'
	open_transaction forgotten 'SELECT * FROM orders'
	idle=$(psql -Atc "SELECT pid FROM pg_stat_activity WHERE application_name = 'forgotten'")
	clients 4 'SELECT * FROM orders;' '\sleep 10 ms'
	why --pgdata db -- psql -c 'ALTER TABLE orders ADD note text'
	root_cause 'kind("client") and holder.pid == $idle and holder.state == "idle in transaction" and
		runs("orders") and link.object != null' --argjson idle "$idle"
}

incident_pg_notify() {
	is_real
	database 'CREATE TABLE jobs (id int)'
	keep_disk_busy
	clients 8 'BEGIN;' 'INSERT INTO jobs VALUES (1);' 'NOTIFY jobs;' 'COMMIT;'
	why --pgdata db
	root_cause 'link.source == "postgres" and link.object != null and (holder.query | test("COMMIT")) and
		kind("disk") and (.cause.object | contains("/pg_wal/"))'
}
