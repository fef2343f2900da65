#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# PostgreSQL's locks, on real servers.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$(dirname "$0")/lib/postgres.sh"

tear_down() {
	stop_clusters
}

one_row() {
	start_cluster "$PWD/${1:-db}" 0
	psql -qc 'create table t (id int, secret text); insert into t values (1, null)'
	# One backend holds the row for half a second from the moment that another waits for it.
	cat >row-lock <<-'EOF'
		psql -q <<-'SQL' >/dev/null &
			begin;
			update t set id = 1;
			\! touch held
			do $$ begin
				while not exists (select from pg_locks where not granted) loop perform pg_sleep(0.002); end loop;
			end $$;
			select pg_sleep(0.5);
			commit;
		SQL
		until [ -e held ]; do sleep 0.01; done; rm held
		start=$(date +%s%N)
		psql -qc "$1 update t set secret = 'hunter2' /* private */ where id = 1" 2>/dev/null || psql -qc 'select 1' >/dev/null
		printf '{"kind": "wait", "name": "update", "ns": %d}\n' $(($(date +%s%N) - start)) >>"$MEASURED"
		[ -z "$1" ] || psql -qc 'update t set id = 1'
		wait
	EOF
}

ROW_LOCK='[.rows[] | select(.lock == "transactionid")] | known(1; 500) and (.[0] | .type == "heavyweight" and .mode == "ShareLock")'

# With the build's USDT probes if it has them, and then by exported symbols alone.
both_ways() {
	PERF_LOCKS_NO_USDT=0 "$@"
	PERF_LOCKS_NO_USDT=1 "$@"
}

row_lock() {
	json postgres --pgdata db --queries --caller -t -- sh row-lock
	expect "($ROW_LOCK) and (rows(\"^XactLockTableWait\")[0] |
		.query == \"update t set secret = ? where id = ?\" and .backend == \"client backend\")"
	json postgres --pgdata db -o -v -- sh row-lock
	expect '[.rows[] | select(.lock == "transactionid")][0] | .wait.total_ns > 4.9e8 and (.holder.stack | any(test("^CommitTransactionCommand")))'
}

test_row_lock() {
	one_row
	both_ways row_lock
}

timeout_fails() {
	json postgres -p "$POSTMASTER" -- sh row-lock 'set lock_timeout = 200;'
	expect '[.rows[] | select(.lock == "transactionid").wait] | (map(.failed) | add == 1) and all(.unfinished == 0)'
}

test_cancelled_wait_fails() {
	one_row
	both_ways timeout_fails
}

tries_are_no_waits() {
	json postgres --pgdata db -- sh tries
	equal "$(cat out)" 0
	expect "($ROW_LOCK) and ([.rows[] | select(.type == \"heavyweight\")] | count == 1)"
}

test_a_try_lock_is_no_wait() {
	one_row
	background psql -qc 'select pg_advisory_lock(1)' -c 'select pg_sleep(300)' >/dev/null 2>&1
	await sh -c "psql -Atc 'select locktype from pg_locks' | grep -q advisory"
	cat >tries <<-'EOF'
		psql -Atc 'select count(*) filter (where pg_try_advisory_lock(1)) from generate_series(1, 50)'
		sh row-lock
	EOF
	both_ways tries_are_no_waits
}

# The duplicate is refused with the lock held, and its backend lives on.
test_an_error_ends_holds() {
	start_cluster "$PWD/db" 0
	psql -qc "select pg_create_physical_replication_slot('s')" >/dev/null
	gated psql -qc "select pg_create_physical_replication_slot('s')" -c '\! touch refused' -c 'select pg_sleep(300)' 2>psql.err
	json postgres --pgdata db --hold -- sh -c 'touch go; until [ -e refused ]; do sleep 0.02; done'
	has 'already exists' psql.err
	expect '[.rows[] | select(.lock == "ReplicationSlotAllocation").hold | [.count, .unfinished]] == [[1, 0]]'
}

test_traits_of_other_builds() {
	cp "$WORKLOADS/odd_server" .
	json postgres --binary odd_server --hold -- ./odd_server
	expect '[.rows[] | select(.type == "heavyweight")] | known(1; 100; "heavyweight")'
	expect '[.rows[] | select(.type == "lwlock:R")] | known(1; 100; "lwlock")'
	expect '[.rows[] | select(.type == "lwlock:W").hold] | length == 1 and
		all(.count == 1 and .unfinished == 0 and (.total_ns | at_least(100)))'
	json postgres --binary odd_server -o -- ./odd_server
	expect 'any(.rows[]; .type == "lwlock:R" and .holder.kind == "thread" and (.wait.total_ns | at_least(100)))'
	objcopy --strip-symbol LWLockReleaseDisowned odd_server
	refuses 1 'has LWLockRelease inlined' perf-locks postgres --binary odd_server --hold -- true
}

test_buffer_locks_of_version_19() {
	local buffers='[.rows[] | select(.lock == "BufferContent")]'
	sed 's/(PostgreSQL) 17/(PostgreSQL) 19/' "$WORKLOADS/odd_server" >odd_server
	chmod +x odd_server
	json postgres --binary odd_server -- ./odd_server 19
	expect "$buffers"' | count == 2 and all(.caller | test("^read_page")) and
		(map(select(.type == "lwlock:R")) | known(1; 100; "shared"))'
	expect '[.rows[] | select(.type == "lwlock:R" and .lock != "BufferContent")] | count == 1'
	expect 'any(.notes[]?; test("buffers")) | not'
	json postgres --binary odd_server -l -o -- ./odd_server 19
	expect "$buffers"' | map(select(.holder.kind == "thread" and (.wait.total_ns | at_least(100))).addr) |
		unique | length == 2'
	json postgres --binary odd_server --hold -- ./odd_server 19
	expect 'any(.notes[]; test("buffers .* not their holds"))'
}

test_hidden_buffer_locks_are_owned_up_to() {
	sed s/BufferContent/Buffer_______/g "$PG_BIN/postgres" >postgres
	chmod +x postgres
	json postgres --binary postgres -- true
	expect 'any(.notes[]; test("contents of buffers"))'
}

# A reader holds the table. One backend queues to drop it, and gives up; that frees the reader behind it.
quitter_is_no_holder() {
	json postgres --pgdata db -o -v -- sh queue
	expect '[.rows[] | select(.mode == "AccessShareLock")][0] | .wait.total_ns > 1e8 and .holder.kind == "unknown"'
}

test_a_fellow_waiter_is_no_holder() {
	one_row
	cat >queue <<-'EOF'
		await() { until [ "$(psql -Atc "select count(*) from pg_locks where relation = 't'::regclass and $1")" = 1 ]; do sleep 0.01; done; }
		rm -f finished
		psql -qc begin -c 'select from t' -c '\! until [ -e finished ]; do sleep 0.01; done' >/dev/null &
		await granted
		psql -qc 'set lock_timeout = 1500' -c 'drop table t' 2>/dev/null &
		await 'not granted'
		psql -qc 'select from t' >/dev/null
		touch finished
		wait
	EOF
	both_ways quitter_is_no_holder
}

test_only_the_cluster_asked_for() {
	local quiet
	start_cluster "$PWD/quiet" 0
	quiet=$POSTMASTER
	one_row busy
	json postgres --pgdata quiet -- sh row-lock
	expect 'any(.rows[]; .lock == "transactionid") | not'
	json postgres -p "$(pgrep -nP "$POSTMASTER" -f checkpointer)" -- sh row-lock
	expect "$ROW_LOCK"
	json postgres --binary "$PG_BIN/postgres" -- sh row-lock
	expect "$ROW_LOCK"
	refuses 1 "-p $quiet +--pgdata $PWD/quiet" perf-locks postgres
	refuses 1 'no server is running on this directory' perf-locks postgres --pgdata /
	refuses 1 'not a PostgreSQL process' perf-locks postgres -p $$
	refuses 1 'is not a server of PostgreSQL' perf-locks postgres --binary /bin/true
}

test_an_upgrade_is_noticed() {
	local home=${PG_BIN%/bin}
	cp -a "$PG_BIN" bin
	# In place of the real files, and for this test alone.
	unshare -m bash -ec '. "$TOP/tests/shell/lib/postgres.sh"; . "$TOP/tests/shell/lib/harness.sh"
		mount --bind bin "$1/bin"; trap stop_clusters EXIT
		start_cluster "$PWD/db" 0
		timeout 60 perf-locks serve --source postgres --binary "$PG_BIN/postgres" --textfile metrics -vv 2>err &
		await grep -q "debug: tracing" err
		cp bin/postgres bin/new; mv bin/new bin/postgres
		await grep -q "has been replaced" err
		perf-locks postgres --binary "$PG_BIN/postgres" -- true 2>second
		kill -0 $!; stop_clusters; wait $!' bash "$home"
	has 'no server runs from this file yet' second
}

test_a_name_under_proc_may_go() {
	one_row
	json postgres --binary "/proc/$POSTMASTER/exe" -- sh -c 'pg() { (cd / && setpriv --reuid 65534 pg_ctl -s -D "$PGHOST" -l "$PGHOST/log" "$1"); }
		pg stop; sleep 2.5; pg start; sh row-lock'
	expect "$ROW_LOCK"
	lacks 'has been replaced' err
}

# As systemd runs it: root, with only the unit's capabilities, and none of the server's files its own.
test_the_units_capabilities_are_enough() {
	local caps unit
	caps=$(sed -n '/^CapabilityBoundingSet=/{s/.*=//; s/CAP_/+/g; s/ /,/g; p}' "$TOP/contrib/perf-locks.service")
	unit=(setpriv --no-new-privs --inh-caps -all --bounding-set "-all,${caps,,}")
	one_row
	install -o 65534 -m 700 "$WORKLOADS/threads" db/private
	background "${unit[@]}" perf-locks serve -a --source all --pgdata "$PWD/db/." --textfile locks.prom -I 0.1 -vv 2>err
	await grep -qE 'debug: tracing|cannot' err
	sh row-lock
	as_nobody db/private mutex 2 100
	await grep -q '^perf_locks_waits_total{.*lock="transactionid".*} 1$' locks.prom
	has '^perf_locks_waits_total\{.*caller="XactLockTableWait"' locks.prom
	await grep -q '^perf_locks_waits_total{.*caller="take_lock"' locks.prom
	lacks 'denied|not permitted|CAP_' err
}

test_capabilities_are_enough() {
	local caps=+bpf,+perfmon
	one_row
	cp "$TOP/perf-locks" .
	chmod 777 .
	as_nobody --inh-caps $caps --ambient-caps $caps ./perf-locks postgres --pgdata db --format json -- sh row-lock >run.json 2>err ||
		{ has CAP_SYS_ADMIN err && skip "this kernel's uprobes need CAP_SYS_ADMIN"; }
	expect "$ROW_LOCK"
}

# The second backend's stack is all known, so only its relatives can tell what it runs.
test_backends_long_after_the_first() {
	one_row
	echo 'cd / && setpriv --reuid 65534 pg_ctl -s -D "$PGHOST" -l "$PGHOST/log" restart' >restart
	json postgres --binary "$PG_BIN/postgres" -- sh -c 'sh restart; sh row-lock; sleep 13; sh row-lock'
	expect 'rows("^XactLockTableWait") | known(2; 500) and .[0].lock == "transactionid"'
}

test_check_names_each_server() {
	start_cluster "$PWD/db" 0
	perf-locks check >out
	has "^yes  PostgreSQL's locks \(-p $POSTMASTER\)" out
}

test_ends_with_the_server() {
	start_cluster "$PWD/db" 0
	background perf-locks postgres --pgdata db -vv 2>err
	await grep -q 'debug: tracing' err
	stop_clusters
	wait $!
	has 'server has stopped' err
}

has_clients() {
	[ "$(psql -Atc "select count(*) from pg_stat_activity where application_name = 'pgbench'")" = "$1" ]
}

shares_agree() {
	json postgres --pgdata db -l -- psql -qAtf sample
	grep -E '^(LWLock|Lock)\|' out | jq -Rn '[inputs | split("|") | {key: .[1], value: (.[2] | tonumber)}] | from_entries' >sampled.json
	cat run.json sampled.json >both.json
	expect '(.[0].rows | total) as $all | .[1] as $seen | ($seen | add) as $samples |
		(.[0].rows | group_by(.lock) | map({lock: .[0].lock, share: (total / $all)}) | sort_by(-.share)) as $ours |
		$samples > 1000 and $ours[0].lock == ($seen | to_entries | max_by(.value).key) and
		all($ours[:4][]; .share - ($seen[.lock] // 0) / $samples | fabs < 0.06)' both.json
	expect '[.rows[] | select(.type | test("lwlock"))] | length > 0 and all(.lock | test("^tranche") | not) and
		(map(select(.lock == "LockManager")) | length > 2 and (map(select(.addr)) | count) > 0.8 * count)'
}

test_agrees_with_pg_stat_activity() {
	start_cluster "$PWD/db" 8
	cat >sample <<-'EOF'
		create temp table seen (class text, event text);
		do $$ begin for i in 1..500 loop
			perform pg_stat_clear_snapshot(), pg_sleep(0.007);
			insert into seen select wait_event_type, wait_event from pg_stat_activity;
		end loop; end $$;
		select class, event, count(*) from seen group by 1, 2;
	EOF
	background pgbench -n -c 24 -j 2 -T 120 >/dev/null 2>&1
	await has_clients 24
	both_ways shares_agree
}

lwlock_modes() {
	json postgres --pgdata db -o -- pgbench -n -c 24 -j 2 -T 3
	expect '[.rows[] | select(.type | test("lwlock"))] | (map(select(.type == "lwlock")) | count) < 0.01 * count and
		any(.type == "lwlock:R") and (map(select(.lock == "WALWrite")) | length > 0 and all(.type == "lwlock:W" or .type == "lwlock")) and
		(map(select(.holder.kind == "unknown")) | total) < 0.1 * total'
	expect '[.rows[] | select(.lock == "WALWrite" and .holder.kind == "thread")][0] |
		(.caller | test("^XLogFlush")) and (.holder.stack[0] | test("^XLogFlush"))'
	expect '[.rows[] | select(.lock == "BufferContent")] | length > 0 and all(.caller // "" | test("^LockBuffer\\+") | not)'
}

test_lwlocks_and_their_holders() {
	start_cluster "$PWD/db" 8
	both_ways lwlock_modes
}

test_holds() {
	start_cluster "$PWD/db" 4 "shared_preload_libraries = 'pg_stat_statements'"
	background pgbench -n -c 32 -j 2 -T 120 >/dev/null 2>&1
	await has_clients 32
	json postgres --pgdata db --hold -I 2 --duration 6
	expect 'all(.[1:][]; .unmatched_releases == 0 and .lost.events == 0) and
		(.[1].rows | (map(.hold.count) | add > 5000) and any(.lock == "pg_stat_statements") and
			all((.hold.max_ns | at_most(elapsed)) and (.lock | test("^tranche") | not)))'
	# A backend that only waited for the lock has not held it: one at a time can.
	expect '(map(.duration_ns) | add) as $all | [.[].rows[] | select(.lock == "WALWrite").hold.total_ns] | add | . > 0 and . < 1.02 * $all'
	perf-locks postgres --pgdata db --hold --hist -E 1 --duration 1 2>err
	equal "$(grep -cE '^	(exclusive|shared) LWLock (holds|waits): [0-9]+ in all' err)" 4
	has 'can halve the throughput' err
	perf-locks postgres --pgdata db --hold --events -L ProcArray --duration 0.3 2>err
	has '^[0-9.]+ hold +[0-9.]+ .s +[0-9]+  postgres  lwlock:R  ProcArray  GetSnapshotData' err
}

run_tests "$@"
