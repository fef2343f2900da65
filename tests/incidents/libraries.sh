# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0
# Locks inside libraries. Most of these are held briefly and often: whether a waiter then loses more
# to the holder, to its preemption or to the wake-up depends on the machine, so any of them is right.

incident_malloc_arena() {
	MALLOC_ARENA_MAX=1 start portal replies
	why -p "$LOAD"
	root_cause 'lock("arena") and waits_in("build_reply") and crowded'
}

incident_musl_malloc() {
	# musl maps and unmaps such large blocks, and so waits for the kernel's mmap_lock too.
	has_several_causes
	start portal-musl replies
	why -p "$LOAD"
	root_cause 'lock("malloc") and waits_in("build_reply") and crowded'
}

incident_localtime() {
	start portal stamps
	why -p "$LOAD"
	root_cause 'lock("tzset|time.?zone") and waits_in("stamp_request") and crowded'
}

incident_openssl_fetch() {
	start signer requests
	why -p "$LOAD"
	root_cause '(link.type | startswith("rwlock")) and crowded and
		(.waiters.stack | (.[0] | startswith("CRYPTO_THREAD_") | not) and
			any(named("EVP_MD_fetch")) and any(named("sign_request")))'
}

incident_slow_constructor() {
	PLUGIN=$LOADS/plugin.so start portal plugins
	why -p "$LOAD"
	root_cause 'lock("dl_load|loader") and holder.comm == "loader" and kind("sleep") and
		cause_in("probe_devices")'
}

incident_rocksdb_log() {
	is_real
	background db_bench --benchmarks fillrandom --threads 4 --sync --db rocksdb --duration 60
	await test -s rocksdb/000004.log
	why -p $!
	root_cause 'waits_in("rocksdb::WriteThread::JoinBatchGroup") and (kind("disk") or kind("running")) and
		any(.cause.stack[]; test("::WriteToWAL[+]"))'
}
