# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# Locks on files.

JOBS='for job in 1 2 3 4 5 6; do flock --timeout 1.5 jobs.lock true & done; wait'

is_locked() {
	! flock --nonblock jobs.lock true
}

incident_flock_queue() {
	is_real
	background flock --no-fork jobs.lock sha256sum /dev/zero
	await is_locked
	why -- sh -c "$JOBS"
	root_cause 'link.type == "flock" and link.lock == $here + "/jobs.lock" and holder.pid == $job and
		kind("running")' --argjson job $!
}

incident_inherited_flock() {
	is_real
	flock jobs.lock sh -c 'sleep 60 & echo $! >daemon'
	cat daemon >>"$SCRATCH/.children"
	is_locked
	why -- sh -c "$JOBS"
	root_cause 'link.type == "flock" and link.lock == $here + "/jobs.lock" and holder.pid == $daemon and
		kind("sleep")' --argjson daemon "$(cat daemon)"
}

# An administrator's shell is left in a transaction, and the application's writers retry behind it.
incident_sqlite_writer() {
	is_real
	sqlite3 shop.db 'pragma journal_mode = wal; create table orders(item)'
	mkfifo typed
	background sh -c 'exec sqlite3 shop.db <>typed'
	printf 'begin immediate;\n.system touch begun\n' >typed
	await test -e begun
	why -- sh -c 'for writer in 1 2 3 4; do
		sqlite3 shop.db ".timeout 1500" "insert into orders values (1)" & done; wait'
	root_cause 'link.type == "posix" and link.lock == $here + "/shop.db-shm" and holder.pid == $shell and
		kind("pipe") and .cause.object == $here + "/typed"' --argjson shell $!
}
