# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# Locks on files.

JOBS='for job in 1 2 3 4 5 6; do flock --timeout 1.5 jobs.lock true & done; wait'

is_locked() {
	! flock --nonblock jobs.lock true
}

incident_flock_queue() {
	needs 'file locks'
	background flock --no-fork jobs.lock sha256sum /dev/zero
	await is_locked
	why -- sh -c "$JOBS"
	root_cause 'link.type == "flock" and link.lock == $here + "/jobs.lock" and holder.pid == $job and
		kind("running")' --argjson job $!
}

incident_inherited_flock() {
	needs 'file locks'
	flock jobs.lock sh -c 'sleep 60 & echo $! >daemon'
	cat daemon >>"$SCRATCH/.children"
	is_locked
	why -- sh -c "$JOBS"
	root_cause 'link.type == "flock" and link.lock == $here + "/jobs.lock" and holder.pid == $daemon and
		kind("sleep")' --argjson daemon "$(cat daemon)"
}
