// SPDX-License-Identifier: GPL-2.0
/*
 * Waits for Go's sync.Mutex and sync.RWMutex.
 *
 * A goroutine parks with no system call, so the scheduler sees nothing. A return probe would
 * change an address on a stack that Go walks and moves. But a wait has two calls in the runtime
 * that nothing else passes, and the probes lie on those instructions, which the kernel emulates:
 *
 *   waiter   semacquire1: queue() ── parked ──────────────┬── runnable ── releaseSudog()
 *   holder                       semrelease1: readyWithTime()
 *
 * A wait lasts from the first call to the second, as in Go's own block profile. The third is
 * probed only for holders. Waiters and holders are goroutines throughout, and never threads.
 */
#include "bpf_skel/go/go_data.h"
#include "bpf_skel/user/user.bpf.h"

/* In a slot's flags. Its task is the id of the process. */
#define IS_SEEDED (1U << 31)

/* By process. The reader adds one before it attaches to it. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct go_target);
} targets SEC(".maps");

/* The lock for which each goroutine has been woken, until it runs. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} woken SEC(".maps");

struct go_seed next_seed;
__s32 nr_parked[NR_GO_COUNTERS];

/* One hit of a probe. */
struct hit {
	__u64 goroutine, frame, arg, bias;
	__u32 pid, id;
};

struct frame_walk {
	struct stack_buffer *stack;
	__u64 frame, top, nr;
};

static __always_inline struct go_target *target_of(__u32 pid)
{
	return bpf_map_lookup_elem(&targets, &pid);
}

static __always_inline __u64 lock_id(__u32 pid, __u64 addr)
{
	return (pid * GOLDEN_RATIO + addr) & ~LOCK_IS_SHARED;
}

static long follow_frame(__u32 i, struct frame_walk *walk)
{
	__u64 saved[2], nr = walk->nr;

	asm volatile("" : "+r"(nr));
	if (nr >= MAX_STACK_WORDS || walk->frame >= walk->top ||
	    bpf_probe_read_user(saved, sizeof(saved), (void *)walk->frame) || !saved[1])
		return 1;
	walk->stack->ip[nr] = saved[1];
	walk->nr++;
	if (saved[0] <= walk->frame)
		return 1;
	walk->frame = saved[0];
	return 0;
}

/* Go code always has frame pointers. A goroutine begins with the bounds of its stack. */
static __always_inline struct stack_buffer *walk_goroutine(const struct hit *hit, __u32 *nr)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct walk *room = task_walk();
	struct frame_walk walk = { .frame = hit->frame, .nr = 1 };

	if (!room)
		return NULL;
	walk.stack = &room->stack;
	walk.top = read_word(hit->goroutine + sizeof(__u64));
	room->stack.ip[0] = first_space_of(task);
	for (int i = 1; i <= GO_TELLING_FRAMES; i++)
		room->stack.ip[i] = 0;
	bpf_loop((sheds_stacks() ? cfg.least_stack : cfg.max_stack) + GO_LOCKING_FRAMES,
		 follow_frame, &walk, 0);
	*nr = walk.nr;
	return &room->stack;
}

static __always_inline struct go_name name_goroutine(struct task_name *task, const struct hit *hit,
						     const struct go_target *target)
{
	struct go_name name = { first_space_of(bpf_get_current_task_btf()),
				read_word(hit->goroutine + target->code.start_offset) };

	task->pid = hit->pid;
	task->tid = hit->id;
	__builtin_memcpy(task->comm, &name, sizeof(name));
	return name;
}

/* The way of the goroutine's open wait, or -1. */
static __always_inline int find_parked(const struct wait_set *set, __u32 id)
{
	for (int way = 0; way < SET_WAYS; way++) {
		if (set->owner[way] == owner_word(id, SLOT_OPEN))
			return way;
	}
	return -1;
}

static __always_inline void count_open(__u32 pid, __s32 change)
{
	if (cfg.by_cause)
		__sync_fetch_and_add(&nr_parked[pid % NR_GO_COUNTERS], change);
}

/* Frees the slot of a wait that is over. A seed may have been over from the start. */
__noinline int forget_wait(__u32 id, __u64 way)
{
	struct wait_set *set = set_of(id);
	__u64 open = owner_word(id, SLOT_OPEN), lock;
	struct wait_slot *slot;

	if (!set)
		return 0;
	way = bounded_way(way);
	slot = &set->slot[way];
	lock = slot->lock;
	count_open(slot->task, -1);
	if (!(slot->flags & IS_SEEDED))
		drop_stale_wait(set, way, open);
	else if (__sync_val_compare_and_swap(&set->owner[way], open, 0) == open && cfg.by_holder)
		count_waiters(lock, -1);
	return 0;
}

/* The slot has been claimed, and its wait described. */
__noinline int begin_wait(__u32 id, __u64 way, __u32 pid, __u64 addr, __u32 flags)
{
	struct wait_set *set = set_of(id);
	__u64 lock = lock_id(pid, addr);
	struct fact_record fact;
	struct wait_slot *slot;

	if (!set)
		return 0;
	way = bounded_way(way);
	slot = &set->slot[way];
	slot->lock = lock;
	slot->task = pid;
	slot->flags = flags;
	slot->outcome = OUTCOME_ACQUIRED;
	slot->is_counted = slot->is_wanted = true;
	count_open(pid, 1);
	open_wait(set, way, id);
	if (!begin_fact(&fact, lock, FACT_BLOCKED))
		return 0;
	fact.waiter = id;
	fact.waiter_pid = pid;
	fact.flags = FACT_IS_COUNTED;
	return send_fact(&fact, lock);
}

__noinline int on_park(const struct hit *hit)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct go_target *target = hit ? target_of(hit->pid) : NULL;
	struct wait_set *set = hit ? set_of(hit->id) : NULL;
	struct stack_buffer *stack;
	enum go_lock_type type;
	struct timed *timed;
	__u64 addr;
	__u32 nr;
	int way;

	if (!hit || !target || !set)
		return 0;
	way = find_parked(set, hit->id);
	if (way >= 0)
		forget_wait(hit->id, way);
	if (!is_target(task))
		return 0;
	stack = walk_goroutine(hit, &nr);
	if (!stack) {
		count_loss(LOSS_NO_KIND);
		return 0;
	}
	addr = hit->arg;
	type = go_find_lock(&target->code, stack->ip + 1, hit->bias, &addr);
	way = type == GO_NO_LOCK ? -1 : claim_way(set, hit->id);
	if (way < 0)
		return 0;
	timed = &set->slot[bounded_way(way)].timed;
	describe(timed, task, addr, type);
	timed->key.tid = 0;
	timed->key.space = stack->ip[0];
	timed->key.stack = store_tagged_stack(stack, nr, STACK_IS_USER);
	if (cfg.names_tasks) {
		struct go_name name = name_goroutine(&timed->task, hit, target);

		timed->key.label = cfg.by_thread ? name.start : 0;
	}
	return begin_wait(hit->id, way, hit->pid, addr, 0);
}

/* The current goroutine has let go of the lock, and wakes @waiter. */
__noinline int note_hand_over(const struct hit *hit, __u64 lock, __u32 waiter, __u64 time)
{
	struct go_target *target = hit ? target_of(hit->pid) : NULL;
	struct stack_buffer *stack;
	struct fact_record fact;
	__u32 nr;

	if (!hit || !target || !begin_fact(&fact, lock, FACT_RELEASED))
		return 0;
	stack = walk_goroutine(hit, &nr);
	fact.time = time;
	fact.stack = stack ? store_tagged_stack(stack, nr, STACK_IS_USER) : 0;
	name_goroutine(&fact.other, hit, target);
	send_fact(&fact, lock);
	fact.kind = FACT_WOKEN;
	fact.stack = 0;
	fact.waiter = waiter;
	bpf_map_update_elem(&woken, &waiter, &lock, BPF_ANY);
	return send_fact(&fact, lock);
}

/* The argument is the waiter's entry in the queue, which begins with the goroutine. */
__noinline int on_wake(const struct hit *hit)
{
	__u32 id = hit ? goroutine_id(hit->pid, read_word(hit->arg)) : 0;
	struct wait_set *set = set_of(id);
	int way = set ? find_parked(set, id) : -1;
	__u64 now = bpf_ktime_get_ns();

	if (!hit || !set || way < 0)
		return 0;
	if (cfg.by_holder)
		note_hand_over(hit, set->slot[bounded_way(way)].lock, id, now);
	count_open(hit->pid, -1);
	return end_user_wait(id, way, now);
}

__noinline int on_resume(const struct hit *hit)
{
	struct go_target *target = hit ? target_of(hit->pid) : NULL;
	__u32 id = hit ? hit->id : 0;
	__u64 *found = bpf_map_lookup_elem(&woken, &id), lock;
	struct fact_record fact;

	if (!hit || !target || !found)
		return 0;
	lock = *found;
	bpf_map_delete_elem(&woken, &id);
	if (!begin_fact(&fact, lock, FACT_RESUMED))
		return 0;
	fact.waiter = id;
	name_goroutine(&fact.other, hit, target);
	return send_fact(&fact, lock);
}

UPROBE("uprobe", on_call)
{
	struct hit hit = { .goroutine = go_current(regs),
			   .frame = regs_fp(regs),
			   .pid = pid_of(bpf_get_current_task_btf()) };
	struct go_target *target = target_of(hit.pid);
	__u64 site = bpf_get_attach_cookie(regs), first = go_arg(regs, 0);
	__u64 second = go_arg(regs, 1), ip = regs_ip(regs);

	/* Older verifiers refuse a choice between two addresses in the registers. */
	asm volatile("" : "+r"(first), "+r"(second));
	if (!target)
		return 0;
	hit.id = goroutine_id(hit.pid, hit.goroutine);
	hit.arg = site == GO_PARK ? second : first;
	hit.bias = ip - target->code.sites[GO_PARK];
	if (site == GO_PARK)
		on_park(&hit);
	else if (site == GO_WAKE)
		on_wake(&hit);
	else if (site == GO_RESUME && cfg.by_holder)
		on_resume(&hit);
	return 0;
}

/* Attached to nothing: the reader runs it, to open next_seed's wait or to take that back. */
SEC("raw_tp")
int seed(void *ctx)
{
	__u32 id = next_seed.timed.task.tid;
	struct wait_set *set = set_of(id);
	int way = set ? find_parked(set, id) : -1;

	if (!set)
		return 0;
	if (way >= 0 && next_seed.is_withdrawn && (set->slot[bounded_way(way)].flags & IS_SEEDED))
		forget_wait(id, way);
	if (way >= 0 || next_seed.is_withdrawn)
		return 0;
	way = claim_way(set, id);
	if (way < 0)
		return 0;
	set->slot[bounded_way(way)].timed = next_seed.timed;
	begin_wait(id, way, next_seed.timed.task.pid, next_seed.timed.lock, IS_SEEDED);
	return 0;
}

/* Go's main thread lasts as long as the process. */
static __always_inline int note_end(struct task_struct *task, bool has_exited)
{
	struct go_target *target = task->pid == task->tgid ? target_of(pid_of(task)) : NULL;

	if (target && !target->has_exited) {
		target->ended_at = bpf_ktime_get_ns();
		target->outcome = outcome_at_exit(task);
		target->has_exited = has_exited;
	}
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *ctx)
{
	return note_end((void *)ctx[0], true);
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *ctx)
{
	return note_end((void *)ctx[0], false);
}

static __always_inline enum verdict judge_wait(struct wait_slot *slot, __u32 id,
					       const struct flush_args *args)
{
	struct go_target *target = target_of(slot->task);

	if (!target)
		return WAIT_IS_STALE;
	if (!target->has_exited && target->ended_at < slot->begin)
		return WAIT_GOES_ON;
	slot->end = target->ended_at;
	slot->outcome = target->outcome == OUTCOME_FAILED ? OUTCOME_FAILED : OUTCOME_UNFINISHED;
	return WAIT_HAS_ENDED;
}
