// SPDX-License-Identifier: GPL-2.0
/*
 * The waits for file locks that are open now. Those in the kernel's queues are listed. A thread
 * that polls is in no queue, and shows only at the tracepoints.
 */
#include "bpf_skel/file/queues.bpf.h"
#include "bpf_skel/file/sharers.bpf.h"
#include "bpf_skel/file/tries.bpf.h"

/* The last refusal of each thread that may be polling, by the kernel's ids. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_TRYING_THREADS);
	__type(key, __u32);
	__type(value, struct file_wait);
} refusals SEC(".maps");

struct hold_id {
	__u64 inode, owner;
};

struct seen_hold {
	struct file_range refused;
	__u64 since;
};

/*
 * The holds that have been in a try's way. In a busy database a thread may be unlucky for long,
 * though the lock is let go all the time. Only the tries behind one hold are a hang.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_SOUGHT_FILES);
	__type(key, struct hold_id);
	__type(value, struct seen_hold);
} seen_holds SEC(".maps");

static __always_inline __u64 held_since(const struct file_range *refused, __u64 owner, __u64 now)
{
	const struct hold_id id = { refused->inode, owner };
	const struct seen_hold fresh = { *refused, now };
	const struct seen_hold *known = bpf_map_lookup_elem(&seen_holds, &id);

	if (known)
		return known->since;
	/* With none, it has been let go since the try. */
	if (owner)
		bpf_map_update_elem(&seen_holds, &id, &fresh, BPF_ANY);
	return now;
}

/* After a change to @owner's locks. */
__noinline int review_hold(__u64 inode, __u64 owner)
{
	const struct hold_id id = { inode, owner };
	const struct seen_hold *known = bpf_map_lookup_elem(&seen_holds, &id);

	if (known && !own_part(&known->refused, owner))
		bpf_map_delete_elem(&seen_holds, &id);
	return 0;
}

__noinline int describe_request(struct file_wait *wait, __u64 request)
{
	__u64 file = file_of_request(request), owner = lock_member(request, owner), held;
	struct file_range range = {};

	if (!wait)
		return 0;
	read_range(&range, inode_of_file(file), request);
	/* This is much the shorter way for the last of a long queue. */
	held = find_conflict(&range, owner, false);
	read_blocker(&wait->blocker, held ?: head_of_queue(request));
	wait->demand = demand_id(&range, own_part(&range, owner));
	wait->type = range.type;
	wait->inode_number = number_of_inode(range.inode);
	wait->path = path_of_file(file, FOR_READER);
	return 0;
}

SEC("iter/task")
int list_waits(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	__u64 request = task ? queued_request(task) : 0;
	struct file_wait wait = {};

	if (!task || !request)
		return 0;
	wait.tid = tid_of(task);
	describe_request(&wait, request);
	bpf_seq_write(ctx->meta->seq, &wait, sizeof(wait));
	return 0;
}

static __always_inline int take_result(__u64 inode, __u64 request, int result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct file_wait wait = { .last_try = bpf_ktime_get_ns() };
	struct file_range range = {};
	struct file_tries ended = {};
	__u32 id = task->pid;
	__u64 since;

	if (!result)
		review_hold(inode, lock_member(request, owner));
	if (lock_member(request, type) == F_UNLCK)
		note_unlock(inode, request);
	if (!result && note_grant(&ended, inode, request, wait.last_try))
		bpf_map_delete_elem(&refusals, &id);
	if (result != -EAGAIN || !untrusted(task)->mm)
		return 0;
	read_range(&range, inode, request);
	read_blocker(&wait.blocker, find_conflict(&range, lock_member(request, owner), false));
	wait.first_try = note_refusal(&range, 0, wait.last_try);
	since = held_since(&range, wait.blocker.owner, wait.last_try);
	if (since > wait.first_try)
		wait.first_try = since;
	wait.tid = tid_of(task);
	wait.type = range.type;
	wait.inode_number = number_of_inode(inode);
	wait.path = path_in_probe(&range, request);
	bpf_map_update_elem(&refusals, &id, &wait, BPF_ANY);
	return 0;
}

SEC("tp_btf/flock_lock_inode")
int on_flock(__u64 *ctx)
{
	return take_result(address_of((void *)ctx[0]), address_of((void *)ctx[1]), ctx[2]);
}

SEC("tp_btf/posix_lock_inode")
int on_posix(__u64 *ctx)
{
	return take_result(address_of((void *)ctx[0]), address_of((void *)ctx[1]), ctx[2]);
}

SEC("tp_btf/break_lease_noblock")
int on_lease_refusal(__u64 *ctx)
{
	return take_result(address_of((void *)ctx[0]), address_of((void *)ctx[1]), -EAGAIN);
}
