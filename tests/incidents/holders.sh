# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# A program's own mutex, and the many reasons why its holder is slow.

incident_cpu_quota() {
	start shop index
	limit_cpu "$LOAD" 10000
	why -p "$LOAD"
	root_cause 'lock("^cart_lock$") and holder.comm == "indexer" and kind("throttled") and
		cause_in("rebuild_index") and (.cause.object | endswith($name))' --arg name "${CGROUP##*/}"
}

incident_cpu_hog() {
	local cpu indexer
	cpu=$(grep -oP '^Cpus_allowed_list:\s*\K\d+' /proc/self/status)
	start shop index
	await grep -qx indexer /proc/"$LOAD"/task/*/comm
	indexer=$(grep -lx indexer /proc/"$LOAD"/task/*/comm | cut -d / -f 5)
	taskset -pc "$cpu" "$indexer"
	renice -n $(($(nice) + 12)) -p "$indexer"
	background taskset -c "$cpu" sha256sum /dev/zero
	why -p "$LOAD"
	root_cause 'lock("^cart_lock$") and holder.comm == "indexer" and kind("runqueue") and
		cause_in("rebuild_index") and .cause.peer.pid == $hog' --argjson hog $!
}

# A backup keeps the disk busy. On an idle, fast one, a fault is as much work as waiting.
incident_page_fault() {
	start shop counters
	keep_disk_busy
	why -p "$LOAD"
	root_cause 'lock("^cart_lock$") and holder.comm == "counter" and kind("page_fault") and
		cause_in("count_visits") and .cause.object == $here + "/counters"'
}

incident_fsync() {
	start shop journal
	why -p "$LOAD"
	root_cause 'lock("^cart_lock$") and holder.comm == "flusher" and kind("disk") and
		cause_in("sync_journal") and .cause.object == $here + "/journal"'
}

incident_full_pipe() {
	local reader
	mkfifo pipe
	background pv --quiet --no-splice --buffer-size 4096 --rate-limit 40k pipe >/dev/null
	reader=$!
	start shop log >pipe
	why -p "$LOAD"
	root_cause 'lock("^cart_lock$") and holder.comm == "logger" and kind("pipe") and
		cause_in("write_log") and .cause.peer.pid == $reader' --argjson reader $reader
}

incident_slow_backend() {
	start shop prices >port
	why -p "$LOAD"
	root_cause '.chain[-1].type == "call" and holder.comm == "backend" and kind("sleep") and (up_to_calls |
		lock("^cart_lock$") and holder.comm == "pricer" and kind("network") and
		cause_in("fetch_price") and (.cause.object | contains("127.0.0.1:" + $port)) and
		.cause.peer.comm == "backend")' --arg port "$(cat port)"
}

incident_stopped_holder() {
	start shop backup
	why -p "$LOAD"
	root_cause 'waits_in("read_catalog") and holder.comm == "backup" and kind("stopped") and
		cause_in("copy_catalog")'
}

incident_deadlock() {
	why -- shop orders
	root_cause 'kind("deadlock") and ([.chain[].lock] | unique) == ["cart_lock", "stock_lock"] and
		([.chain[].holder.comm] | unique) == ["checkout", "refund"]'
}

incident_fork_while_held() {
	why -- shop fork
	root_cause '.waiters.comm == "child" and waits_in("add_item") and lock("^cart_lock$") and kind("gone")'
}
