/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Holds of pthread locks, and where the locks were initialised.
 *
 * They come from uprobes at the entries of glibc's functions alone. A probe on a return would
 * change the stack under C++ exceptions, cancellation and Go, and can trip a seccomp filter. So a
 * hold begins at the call, or when its last sleep ends, and its release proves that it was got.
 *
 * Limit: the stack that initialised a lock is forgotten once 32,768 other stacks have been used
 * since.
 */
#ifndef PERF_LOCKS_BPF_SKEL_PTHREAD_HOLDS_BPF_H
#define PERF_LOCKS_BPF_SKEL_PTHREAD_HOLDS_BPF_H

#include "bpf_skel/common/sleeper.bpf.h"
#include "bpf_skel/pthread/pthread_data.h"
#include "bpf_skel/user/user.bpf.h"

const volatile bool by_init_stack = false;

/* What a thread last asked glibc for. */
struct request {
	__u64 lock, cond;
	bool cond_is_fresh; /* it has not slept since it called the wait for the condition */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct request);
} requests SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct space_address);
	__type(value, __u64);
} init_stacks SEC(".maps");

__noinline __u64 init_stack_of(__u64 space, __u64 addr)
{
	struct space_address key = { first_space(space), addr };
	__u64 *id = bpf_map_lookup_elem(&init_stacks, &key);

	if (!id) {
		key.addr = (addr - RWLOCK_FUTEX_OFFSET) & ~7ULL;
		id = bpf_map_lookup_elem(&init_stacks, &key);
	}
	return id ? *id : 0;
}

/* A sleep inside the call that asked for a lock puts off the begin of its hold. */
static __always_inline void delay_hold(struct task_struct *task, __u64 futex, enum outcome outcome)
{
	struct request *request = bpf_task_storage_get(&requests, task, NULL, 0);
	struct open_hold *hold;
	bool on_lock;

	if (!request)
		return;
	on_lock = futex - request->lock <= RWLOCK_FUTEX_OFFSET + sizeof(__u32);
	if (!on_lock && futex - request->cond >= COND_SIZE)
		return;
	hold = find_hold(task, request->lock);
	if (!hold || hold->depth)
		return;
	request->cond_is_fresh = false;
	hold->unsure = outcome == OUTCOME_UNFINISHED;
	hold->begin = bpf_ktime_get_ns();
	if (outcome == OUTCOME_FAILED && on_lock)
		forget_hold(task, request->lock);
}

/* Whether this call only nests in a hold that the thread has. */
static __always_inline bool is_nested(struct task_struct *task, __u64 lock, __u32 type)
{
	struct open_hold *hold;

	if (read_int(lock + (type == HELD_MUTEX ? MUTEX_OWNER_OFFSET : RWLOCK_WRITER_OFFSET)) ==
	    own_tid())
		return true;
	hold = type == HELD_MUTEX ? NULL : find_hold(task, lock);
	if (!hold || hold->unsure || hold->timed.key.type != HELD_READ)
		return false;
	hold->depth += type == HELD_READ;
	return true;
}

/* A call can fail with no sleep: a try, or a timed one that is late already. */
static __always_inline bool may_fail(__u32 action, __u64 lock, __u32 type)
{
	if (action != ACTION_TRYLOCK && type == HELD_READ)
		return false;
	/* The first word is 0 in a mutex that is free, and nearly so in a free rwlock. */
	return read_int(lock) > (type != HELD_MUTEX);
}

static __always_inline void ask_for(struct pt_regs *regs, struct request *request, __u64 lock,
				    __u32 type, bool unsure)
{
	struct open_hold *hold = new_hold(bpf_get_current_task_btf(), lock, type);

	if (!hold)
		return;
	request->lock = lock;
	hold->unsure = unsure;
	hold->timed.key.space = current_space();
	hold->timed.key.stack = probe_stack_id(regs);
	if (by_init_stack)
		hold->timed.key.detail = init_stack_of(hold->timed.key.space, lock);
	hold->begin = bpf_ktime_get_ns();
}

static __always_inline bool stays_held(__u64 mutex)
{
	return (read_int(mutex + MUTEX_KIND_OFFSET) & MUTEX_KIND_MASK) == MUTEX_RECURSIVE &&
	       read_int(mutex + MUTEX_COUNT_OFFSET) > 1;
}

static __always_inline void note_init(struct pt_regs *regs, struct task_struct *task,
				      bool destroyed)
{
	struct space_address key = { first_space_of(task), call_arg(regs, 0) };
	__u64 stack = destroyed ? 0 : probe_stack_id(regs);

	if (stack)
		bpf_map_update_elem(&init_stacks, &key, &stack, BPF_ANY);
	else
		bpf_map_delete_elem(&init_stacks, &key);
}

UNMETERED_UPROBE("uprobe", on_call)
{
	__u64 entered = bpf_ktime_get_ns(), cookie = bpf_get_attach_cookie(regs);
	__u64 first = call_arg(regs, 0), second = call_arg(regs, 1), lock = first;
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 action = cookie & 0xff, type = cookie >> 8 & 0xff;
	bool asks = false, unsure = false;
	struct request *request;

	if (action == PROBE_CALIBRATE || !is_target(task))
		return 0;
	request = bpf_task_storage_get(&requests, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!request)
		return 0;
	if (action == ACTION_COND_WAIT) {
		/* The old version of the function calls the new one. */
		asks = !(request->cond_is_fresh && request->lock == second);
		lock = second;
	}
	request->cond = action == ACTION_COND_WAIT ? first : 0;
	request->cond_is_fresh = action == ACTION_COND_WAIT;

	if (action == ACTION_INIT || action == ACTION_DESTROY) {
		note_init(regs, task, action == ACTION_DESTROY);
	} else if (action == ACTION_LOCK || action == ACTION_TRYLOCK) {
		/* If this call nests, a wait inside it has no bearing on the hold. */
		request->lock = 0;
		asks = !is_nested(task, lock, type);
		unsure = may_fail(action, lock, type);
	} else if (type == HELD_MUTEX && stays_held(lock)) {
		asks = false;
	} else if (action == ACTION_UNLOCK || asks) {
		end_user_hold(lock, entered, type, 0);
	}
	if (asks)
		ask_for(regs, request, lock, type, unsure);
	count_probe(entered);
	return 0;
}

static __always_inline void announce(struct task_struct *task)
{
	struct user_record record = record_head(USER_PROCESS, pid_of(task), 0);

	if (is_target(bpf_get_current_task_btf()))
		bpf_ringbuf_output(&records, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
}

/* Uprobes are set for each process, so that no other pays for them. */
SEC("tp_btf/sched_process_fork")
int announce_fork(__u64 *ctx)
{
	struct task_struct *child = (void *)ctx[1];

	if (child->pid == child->tgid)
		announce(child);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int announce_exec(__u64 *ctx)
{
	announce((void *)ctx[0]);
	return 0;
}

#endif
