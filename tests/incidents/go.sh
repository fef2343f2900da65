# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# Goroutines.

incident_go_fsync() {
	start "$WORKLOADS/go_server-stripped" journal 0
	why -p "$LOAD"
	# shellcheck disable=SC2016
	root_cause 'link.type == "mutex" and waits_in("main.reserve") and holder.goroutine == "main.archiver" and
		kind("disk") and cause_in("main.saveStock") and .cause.object == $here + "/journal"'
}
