// SPDX-License-Identifier: GPL-2.0
/*
 * Holds of kernel mutexes and rwsems: from the return of a function that takes one to the entry of
 * one that releases it. The waits for them are lock_contention.bpf.c's.
 */
#include "bpf_skel/common/holds.bpf.h"
#include "bpf_skel/kernel/kernel_locks.bpf.h"
#include "bpf_skel/kernel/lock_hold_data.h"

#define READERS_SHIFT 8

/* In the initial pid namespace; set by a program that the profiler runs. */
__u32 profiler_pid;

/* These probes can be preempted, so a buffer for each CPU would not do. */
struct taking {
	struct stack_buffer stack;
	/* Between a kprobe and its return probe, which is not given the arguments. */
	__u64 lock[NR_LOCK_FUNCTIONS], stack_id[NR_LOCK_FUNCTIONS];
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct taking);
} takings SEC(".maps");

static __always_inline bool is_wanted(struct task_struct *task, __u64 lock, __u32 type,
				      struct lock_place *place)
{
	return is_target(task) && (__u32)task->tgid != profiler_pid && is_target_lock(lock, type) &&
	       find_place(place, lock, type);
}

static __always_inline __u64 stack_id(void *ctx, struct taking *taking)
{
	long bytes = cfg.max_stack ? bpf_get_stack(ctx, &taking->stack,
						   cfg.stack_words * sizeof(__u64), 0) :
				     0;

	return bytes > 0 ? store_stack(&taking->stack, (__u64)bytes / sizeof(__u64)) : 0;
}

__noinline int begin_hold(__u64 lock, __u32 type, __u64 stack, const struct lock_place *place)
{
	struct open_hold *hold = place ? new_hold(bpf_get_current_task_btf(), lock, type) : NULL;

	if (hold) {
		set_place(&hold->timed.key, place, lock);
		hold->timed.key.stack = stack;
		hold->begin = bpf_ktime_get_ns();
	}
	return 0;
}

static __always_inline bool got_it(const struct lock_function *function, int result)
{
	return function->form == FORM_TRY ? result : function->form != FORM_MAY_FAIL || !result;
}

static __always_inline int taken(void *ctx, __u64 lock, const struct lock_function *function,
				 int result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct lock_place place;
	struct taking *taking;
	__u64 entered;

	if (!got_it(function, result) || !is_wanted(task, lock, function->type, &place))
		return 0;
	entered = bpf_ktime_get_ns();
	taking = bpf_task_storage_get(&takings, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	begin_hold(lock, function->type, taking ? stack_id(ctx, taking) : 0, &place);
	count_probe(entered);
	return 0;
}

/* Even after the stop, so that what is left in the map is still held. */
__noinline int released(__u64 lock, __u32 type, int downgraded)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 entered = bpf_ktime_get_ns();
	struct open_hold *hold = find_hold(task, lock);
	struct lock_place place;

	if (!hold) {
		if (!naming.filters && is_wanted(task, lock, type, &place))
			count_unmatched();
		return 0;
	}
	count_now(&hold->timed, hold->begin, entered);
	if (downgraded) {
		hold->timed.key.type = LCB_F_READ;
		hold->begin = bpf_ktime_get_ns();
	} else {
		forget_hold(task, lock);
	}
	count_probe(entered);
	return 0;
}

static __always_inline int on_function(__u64 *ctx, const struct lock_function function)
{
	__u64 result = 0, lock;

	bpf_get_func_arg(ctx, 0, &lock);
	if (function.form >= FORM_RELEASE)
		return released(lock, function.type, function.form == FORM_DOWNGRADE);
	if (function.form != FORM_PLAIN)
		bpf_get_func_ret(ctx, &result);
	return taken(ctx, lock, &function, result);
}

/* The kernel ties such a program to one function, which the loader names. */
#define TRACING_PROGRAM(name, lock_type, lock_form, section, ...)                        \
	SEC(section)                                                                     \
	int name(__u64 *ctx)                                                             \
	{                                                                                \
		return on_function(ctx, (struct lock_function){ lock_type, lock_form }); \
	}
LOCK_FUNCTIONS(TRACING_PROGRAM)

#define FUNCTION_ENTRY(name, lock_type, lock_form, ...) { lock_type, lock_form },
static const struct lock_function functions[NR_LOCK_FUNCTIONS] = { LOCK_FUNCTIONS(FUNCTION_ENTRY) };

SEC("kprobe")
int probe_entry(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 index = bpf_get_attach_cookie(ctx), lock = call_arg(ctx, 0);
	struct lock_place place;
	struct taking *taking;
	bool wanted;

	if (index >= NR_LOCK_FUNCTIONS)
		return 0;
	if (functions[index].form >= FORM_RELEASE)
		return released(lock, functions[index].type,
				functions[index].form == FORM_DOWNGRADE);
	wanted = is_wanted(task, lock, functions[index].type, &place);
	taking = bpf_task_storage_get(&takings, task, NULL,
				      wanted ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);
	if (taking) {
		taking->lock[index] = wanted ? lock : 0;
		taking->stack_id[index] = wanted ? stack_id(ctx, taking) : 0;
	}
	return 0;
}

SEC("kretprobe")
int probe_return(void *ctx)
{
	struct taking *taking = bpf_task_storage_get(&takings, bpf_get_current_task_btf(), NULL, 0);
	__u64 index = bpf_get_attach_cookie(ctx), entered = bpf_ktime_get_ns(), lock;
	struct lock_place place;

	if (!taking || index >= NR_LOCK_FUNCTIONS)
		return 0;
	lock = taking->lock[index];
	taking->lock[index] = 0;
	if (lock && tracing && got_it(&functions[index], call_result(ctx)) &&
	    find_place(&place, lock, functions[index].type)) {
		begin_hold(lock, functions[index].type, taking->stack_id[index], &place);
		count_probe(entered);
	}
	return 0;
}

SEC("raw_tp")
int find_profiler(void *ctx)
{
	profiler_pid = bpf_get_current_pid_tgid() >> 32;
	return 0;
}

static long doubt_hold(void *map, const struct hold_key *key, struct open_hold *hold, void *unused)
{
	struct rw_semaphore *rwsem = (void *)key->lock;
	struct task_struct *owner;

	if (hold->timed.key.type != LCB_F_READ) {
		owner = (void *)owner_of(key->lock, hold->timed.key.type);
		hold->unsure = (__u64)BPF_CORE_READ(owner, pid) != key->id;
	} else if (bpf_core_field_exists(rwsem->count)) {
		hold->unsure = BPF_CORE_READ(rwsem, count.counter) >> READERS_SHIFT <= 0;
	}
	return 0;
}

/*
 * A release can be skipped, or made by another task. So ask the locks before calling a hold open.
 */
SEC("raw_tp")
int check_open_holds(void *ctx)
{
	bpf_for_each_map_elem(&holds, doubt_hold, NULL, 0);
	return 0;
}
