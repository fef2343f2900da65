#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each kind of cause that "why" knows, in a program that has no other.
# shellcheck source=tests/shell/lib/harness.sh
. "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/shell/lib/postgres.sh
. "$(dirname "$0")/lib/postgres.sh"
# shellcheck source=tests/shell/lib/why.sh
. "$(dirname "$0")/lib/why.sh"

tear_down() {
	stop_clusters
	remove_cgroups
	[ -z "${on_disk:-}" ] || rm -rf "$on_disk"
}

# finds KIND FUNCTION ARGS...: that is the cause of the waits of "slow_holder ARGS".
finds() {
	explain -- slow_holder "${@:3}"
	expect "mostly(is(\"$1\"; \"holder\"; \"$2\"))"
	expect ".findings[0] | holder.tid == $(id_of holder) and (.cause.stack | passes(\"run_holder\"))"
	expect '.findings[0] | (.chain | map([.source, .type])) == [["pthread", "mutex"]] and
		(.waiters | .comm == "waiter" and .threads == 1 and (.stack | starts_in("take_order")))'
}

peer_is() {
	expect ".findings[0].cause.peer | .comm == \"$1\" and .tid == $(id_of "$1")"
}

object_is() {
	expect ".findings[0].cause.object == \"$1\""
}

# The scratch directory may lie in memory.
go_to_disk() {
	on_disk=$(mktemp -d -p /var/tmp)
	cd -P "$on_disk"
	[[ $(stat -f -c %T .) != @(tmpfs|ramfs|overlayfs) ]] || skip "/var/tmp is not on a disk"
}

# A quick disk answers in little more time than it takes to ask, so the holder gets a slow one.
go_to_slow_disk() {
	local device
	go_to_disk
	device=/sys/dev/block/$(stat -c %Hd:%Ld .)
	[ -e "$device" ] || skip "/var/tmp has no block device of its own"
	[ ! -e "$device/partition" ] || device+=/..
	device=$(cat "$device/dev")
	new_cgroup blkio io
	limit "blkio.throttle.$1_iops_device" "$device 200" io.max "$device ${1:0:1}iops=200"
}

test_running() {
	finds running crunch_numbers running
	expect '.findings[0] | locks == ["order_lock"] and (.max_ns | at_least(150) and at_most(waits("")[:1]))'
}

# The holder is still on its CPU when the wait is explained, and was last seen going to sleep.
test_running_after_an_unseen_arrival() {
	local scene
	use_faulty_build
	for scene in running-on running-again; do
		PERF_LOCKS_HIDE_ARRIVALS=1 explain -- slow_holder $scene 1 400
		expect 'part(is("running"; "holder")) > 0.5 and part(.cause.kind == "sleep") < 0.1'
	done
}

test_runqueue() {
	finds runqueue update_index runqueue
	peer_is hog
}

test_throttled() {
	new_cgroup cpu cpu
	limit cpu.cfs_quota_us 4000 cpu.max 4000
	# When it may run, it should not have to queue.
	limit cpu.shares 262144 cpu.weight 10000
	if [ -z "${GUEST_KERNEL:-}" ]; then
		finds throttled crunch_numbers running-process 1 600
	else
		# An emulated guest may spend whole periods on its way to the work.
		explain -- slow_holder running-process 1 1500
		expect 'part(is("throttled"; "holder")) > 0.5'
	fi
	expect ".findings[0].cause.object | endswith(\"/${CGROUP##*/}\")"
}

# Two hogs use the quota up in half of each period. In the other half, the holder queues behind one.
test_queueing_is_not_throttling() {
	local cpu hogs=()
	new_cgroup cpu cpu
	limit cpu.cfs_quota_us 100000 cpu.max 100000
	limit cpu.shares 262144 cpu.weight 10000
	for cpu in 0 1; do
		background taskset -c $cpu sh -c 'echo $$ >"$CGROUP/cgroup.procs"; while :; do :; done'
		hogs+=($!)
	done
	json why -- sh -c 'echo $$ >"$CGROUP/cgroup.procs"; exec nice -n 19 sleepers compute 3000'
	kill "${hogs[@]}"
	expect 'part(is("runqueue"; "sleepers")) > 0.3 and part(is("throttled"; "sleepers")) > 0.2'
}

test_disk() {
	go_to_slow_disk write
	finds disk sync_journal disk
	object_is "$PWD/journal"
	expect '.findings[0].cause | (.call | test("fdatasync")) and (.kernel_stack | length > 0)'
}

test_page_fault_in_a_file() {
	go_to_slow_disk read
	finds page_fault scan_table mapped-file
	object_is "$PWD/table"
}

test_page_fault_with_a_pager() {
	finds page_fault touch_page userfaultfd
	peer_is pager
	expect '.findings[0].cause | has("object") | not'
}

test_memory() {
	go_to_disk
	new_cgroup memory memory
	limit memory.limit_in_bytes 24M memory.max 24M
	finds memory grow_heap memory 2
}

# finds_the_server SCENE
finds_the_server() {
	explain -- slow_holder "$1"
	expect 'mostly(asks("socket"; "holder"; "fetch_reply"; "server") and is("sleep"; "server"; "send_reply"))'
	expect ".bottlenecks[0].causes[0] | .kind == \"network\" and .peer.tid == $(id_of server)"
	expect ".findings[0] | .chain[0].holder.tid == $(id_of holder) and holder.tid == $(id_of server)"
	expect '.findings[0] | (.chain | map(.type)) == ["mutex", "call"] and
		(.waiters | .comm == "waiter" and .threads == 1 and (.stack | starts_in("take_order")))'
}

test_network_by_tcp() {
	finds_the_server tcp
	expect ".findings[0].chain[-1].object | contains(\"127.0.0.1:$(id_of port)\")"
}

test_network_by_a_unix_socket() {
	finds_the_server unix
	expect '.findings[0].chain[-1].object | contains("server.socket")'
}

test_pipe() {
	finds pipe write_log pipe
	peer_is log_reader
	expect '.findings[0].cause.object | contains("pipe")'
}

test_sleep() {
	finds sleep take_nap sleep
	expect '.findings[0].cause | (.call | test("nanosleep")) and (has("peer") or has("object") | not)'
}

test_condition() {
	finds condition await_item condition
	peer_is producer
}

test_stopped() {
	finds stopped stop_here stopped
}

test_a_shared_lock_whose_mapping_was_busy() {
	use_faulty_build
	PERF_LOCKS_BUSY_MAPPINGS=1 finds stopped stop_here stopped 1 400
	expect '.lost.causes.hand_overs > 0'
}

test_other() {
	finds other await_signal signal
	peer_is signaller
	expect '.findings[0].cause.kernel_stack | any(test("sigtimedwait"))'
}

test_wakeup() {
	explain -- slow_holder wakeup
	expect 'mostly(.cause.kind == "wakeup" and locks == ["order_lock"] and (.waiters.stack | starts_in("take_order")))'
	peer_is hog
}

test_client() {
	renice -n -20 -p $BASHPID >/dev/null
	start_cluster "$PWD/db" 0 'autovacuum = off'
	psql -qc 'create table t (id int); insert into t values (1)'
	# One client says nothing for a second from the moment that another waits for its row.
	cat >idle-client <<-'EOF'
		psql -qAt <<-'SQL' >backend &
			begin;
			update t set id = 1 returning pg_backend_pid();
			\! touch held; until [ "$(psql -Atc 'select count(*) from pg_locks where not granted')" = 1 ]; do sleep 0.02; done; sleep 1
			commit;
		SQL
		until [ -e held ]; do sleep 0.01; done
		psql -q -c 'set synchronous_commit = off' -c 'update t set id = 2 where id = 0' -c '\timing on' -c 'update t set id = 2' |
			awk '/^Time:/ { printf "{\"kind\": \"wait\", \"name\": \"update\", \"ns\": %.0f}\n", $2 * 1e6 }' >>"$MEASURED"
		wait
	EOF
	explain --pgdata db -- sh idle-client
	expect "mostly(.cause.kind == \"client\" and holder.pid == $(cat backend))"
	expect '.findings[0] | (.chain | map([.source, .lock])) == [["postgres", "transactionid"]] and
		(.cause.object | length > 0) and (.waiters.stack | passes("XactLockTableWait"))'
}

# holder_is_gone SCENE
holder_is_gone() {
	explain -- tangles "$1"
	expect "mostly(.cause.kind == \"gone\" and holder.tid == $(id_of holder))"
	expect '.findings[0] | locks == ["front_lock"] and (.waiters.stack | starts_in("give_up_on_front"))'
}

test_gone_by_an_exit() {
	holder_is_gone holder-exits
}

test_gone_by_a_fork() {
	holder_is_gone holder-not-forked
}

# Each thread's chain begins at another lock, so there may be two findings.
test_deadlock_of_two() {
	explain -- tangles deadlock
	expect '.findings[0].cause.kind == "deadlock" and part(.cause.kind == "deadlock") >= 0.8'
	expect '.findings[0] | .waiters.comm == holder.comm and
		(.chain | map([.lock, .holder.comm]) | sort) == [["back_lock", "backward"], ["front_lock", "forward"]] and
		(.chain[0].holder | .comm as $comm | .stack | starts_in({forward: "take_back", backward: "take_front"}[$comm]))'
}

test_deadlock_of_one() {
	explain -- tangles relock
	expect "mostly(is(\"deadlock\"; \"relocker\") and holder.tid == $(id_of relocker))"
	expect '.findings[0] | locks == ["front_lock"] and (.waiters.stack | starts_in("take_front") and passes("front_twice"))'
}

test_unknown() {
	explain -- tangles unseen-reader
	expect 'mostly(.cause.kind == "unknown" and holder == null) and .explained_ns <= 0.2 * .waited_ns'
	expect '.findings[0] | locks == ["table_lock"] and (.waiters.stack | starts_in("give_up_on_table"))'
}

run_tests "$@"
