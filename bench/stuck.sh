#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# How long "stuck" takes on a machine with 10,000 threads or a full server, and how often it errs on a busy one.
set -euo pipefail
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/shell/lib/mysql.sh
. "$TOP/tests/shell/lib/mysql.sh"

ROUNDS=${ROUNDS:-5}

background() {
	"$@" &
	STARTED+=($!)
}

await() {
	local end=$((SECONDS + 120))
	until "$@" 2>/dev/null; do
		((SECONDS < end)) || return
		sleep 0.05
	done
}

for scene in idle asleep; do
	LINGER=$DATA/$scene background hangs $scene 10000 >/dev/null
	await test -e "$DATA/$scene"
	sleep 0.5
	for _ in $(seq "$ROUNDS"); do
		timed $scene perf-locks stuck
		sample $scene.limit 1000
	done
	stop_started
done

cd "$DATA"
start_mysql --max-connections=1100
stay report-job 'begin; select * from orders'
block 1 'alter table orders add paid bool'
block 1000 'select * from orders'
for _ in $(seq "$ROUNDS"); do
	timed mariadb perf-locks stuck -p "$SERVER"
	sample mariadb.limit 1000
done
stop_mysql
stop_started

for load in 'threads storm 8 3600000' 'storm mixed 3600'; do
	# shellcheck disable=SC2086
	background $load >/dev/null
done
sample healthy "$(for _ in $(seq 100); do perf-locks stuck --format json 2>/dev/null; done | jq -s 'map(select(.findings == [])) | length')"
sample looks 100
stop_started

target "10,000 idle threads: seconds" idle.ms idle.limit '<=' 1
target "10,000 threads behind one holder: seconds" asleep.ms asleep.limit '<=' 1
target "1,000 connections of MariaDB behind an ALTER: seconds" mariadb.ms mariadb.limit '<=' 2
target "a busy machine: looks with no hang, of 100" healthy looks '>=' 1
finish
