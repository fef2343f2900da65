/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tells a program that polls for a lock from one that only probes it.
 *
 * A thread polls if it is refused the same range again, soon, and has made no progress with the
 * file in between. Progress is that range, or any lock for writing: SQLite takes and drops read
 * locks before each try, but when it passes over a busy slot of its log, it locks the next one.
 * After a close, any lock is progress: SQLite tries for the whole file whenever it closes one.
 *
 * Limits:
 * - Earlier tries leave no record, so a wait begins at the first try that is seen.
 * - stuck watches for 150 ms, and misses a program that tries less often, as older "iptables -w"
 *   did. why sees tries that are up to 1.25 s apart.
 * - Tries that each come from a new process or thread, as in a shell loop over "flock -n", look
 *   like single probes. So does polling with F_GETLK.
 */
#ifndef PERF_LOCKS_BPF_SKEL_FILE_TRIES_BPF_H
#define PERF_LOCKS_BPF_SKEL_FILE_TRIES_BPF_H

#include "bpf_skel/file/locks.bpf.h"

const volatile __u64 longest_pause_ns = 0;

/* By the kernel's ids of the threads. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_TRYING_THREADS);
	__type(key, __u32);
	__type(value, struct file_tries);
} tries SEC(".maps");

/* The current thread is refused. Returns the time of its first such try. */
__noinline __u64 note_refusal(const struct file_range *range, __u64 demand, __u64 now)
{
	__u32 id = bpf_get_current_pid_tgid();
	struct file_tries *known = bpf_map_lookup_elem(&tries, &id), fresh;

	if (!range)
		return now;
	if (known && is_same_range(&known->range, range) && now - known->last <= longest_pause_ns) {
		known->last = now;
		known->has_closed = false;
		return known->first;
	}
	fresh = (struct file_tries){ *range, demand, now, now, false };
	bpf_map_update_elem(&tries, &id, &fresh, BPF_ANY);
	return now;
}

/* The current thread lets go of @request. */
__noinline int note_unlock(__u64 inode, __u64 request)
{
	__u32 id = bpf_get_current_pid_tgid();
	struct file_tries *known = bpf_map_lookup_elem(&tries, &id);

	if (known && known->range.inode == inode && (lock_member(request, flags) & FL_CLOSE))
		known->has_closed = true;
	return 0;
}

enum progress {
	NO_PROGRESS,
	GOT_ANOTHER,
	GOT_IT,
};

/* The current thread is granted @request. With any progress, its tries move to @ended. */
__noinline int note_grant(struct file_tries *ended, __u64 inode, __u64 request, __u64 now)
{
	__u32 id = bpf_get_current_pid_tgid();
	struct file_tries *known = bpf_map_lookup_elem(&tries, &id);
	struct file_range got = {};
	bool has_it;

	if (!ended || !known || known->range.inode != inode ||
	    lock_member(request, type) == F_UNLCK)
		return NO_PROGRESS;
	read_range(&got, inode, request);
	/* The kernel may have joined the request with its neighbours. */
	has_it = got.type == known->range.type && got.start <= known->range.start &&
		 got.end >= known->range.end && got.is_write >= known->range.is_write;
	if (!has_it && !got.is_write && !known->has_closed)
		return NO_PROGRESS;
	*ended = *known;
	bpf_map_delete_elem(&tries, &id);
	return has_it && now - ended->last <= longest_pause_ns ? GOT_IT : GOT_ANOTHER;
}

#endif
