// SPDX-License-Identifier: GPL-2.0
/*
 * Waits of user programs, from their futex calls: nothing touches the uncontended path.
 *
 * Holds come from uprobes at the entries of glibc's functions alone. A probe on a return would
 * change the stack under C++ exceptions, cancellation and Go, and can trip a seccomp filter. So a
 * hold begins at the call, or when its last futex wait ends, and its release proves that it was
 * got.
 */
#include "bpf_skel/pthread/pthread_data.h"
#include "bpf_skel/user/user.bpf.h"

#define SYS_MUNMAP 11
#define SYS_FUTEX 202
#define USER_CS_64 0x33
#define PAGE_BYTES 4096

/* In thread_state.own: the lock that the thread last asked for, and the condition it waits on. */
#define ASKED_LOCK 0
#define ASKED_COND 1
#define COND_IS_FRESH 2

const volatile bool by_init_stack = false;

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct space_address);
	__type(value, __u64);
} init_stacks SEC(".maps");

/* The pages of code that a thread's process had when the thread called munmap(). */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, __u64);
} code_pages SEC(".maps");

/* It has no filter: any thread can unload what a traced one runs. */
__noinline int before_munmap(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 *pages =
		bpf_task_storage_get(&code_pages, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (pages)
		*pages = task->mm->exec_vm;
	return 0;
}

/* Never written: the value of a new entry. */
struct unloads no_unloads;
bool missed_unloads;

static __always_inline struct unloaded_range *range_for(struct unloads *past, __u64 low, __u64 high)
{
	struct unloaded_range *range = past->ranges;

	for (int i = 1;
	     i < UNLOAD_RANGES && range->era && (high <= range->low || low >= range->high); i++)
		range = &past->ranges[i];
	return range;
}

__noinline int after_munmap(__u64 addr, __u64 size)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 *pages = bpf_task_storage_get(&code_pages, task, NULL, 0), space;
	struct unloaded_range *range;
	struct unloads *past;

	/* A library has data too; generated code is nothing but code, and has no names to lose. */
	if (!pages || task->mm->exec_vm >= *pages ||
	    (*pages - task->mm->exec_vm) * PAGE_BYTES >= size)
		return 0;
	space = first_space_of(task);
	if (!bpf_map_update_elem(&unloads, &space, &no_unloads, BPF_NOEXIST))
		__sync_fetch_and_add(&nr_unloaders, 1);
	past = bpf_map_lookup_elem(&unloads, &space);
	if (!past) {
		missed_unloads = true;
		return 0;
	}
	range = range_for(past, addr, addr + size);
	if (!range->era || addr < range->low)
		range->low = addr;
	if (addr + size > range->high)
		range->high = addr + size;
	range->era = past->era + 1;
	if (past->era < LAST_ERA)
		past->era++;
	return 0;
}

static __always_inline bool is_wake(__u32 command)
{
	return command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET || command == FUTEX_UNLOCK_PI;
}

/* A shared futex is matched across processes if they map it at one address, as after a fork. */
static __always_inline __u64 token_of(struct pt_regs *regs, struct task_struct *task)
{
	return regs->di ^ (regs->si & FUTEX_PRIVATE_FLAG ? task->tgid * 0x9e3779b97f4a7c15ULL : 0);
}

/* The id that the task knows itself by, and writes into the locks that it owns. */
__noinline __u32 own_tid(void)
{
	struct pid *pid = bpf_get_current_task_btf()->thread_pid;
	struct upid *upid = (void *)address_of(pid) + bpf_core_field_offset(struct pid, numbers) +
			    pid->level * bpf_core_type_size(struct upid);

	return BPF_CORE_READ(upid, nr);
}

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

/* A futex wait inside the call that asked for a lock puts off the begin of its hold. */
__noinline int delay_hold(__u64 futex, int ended, int gave_up)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *t = state_of(task);
	struct open_hold *hold;
	bool on_lock;

	if (!t)
		return 0;
	on_lock = futex - t->own[ASKED_LOCK] <= RWLOCK_FUTEX_OFFSET + sizeof(__u32);
	hold = on_lock || futex - t->own[ASKED_COND] < COND_SIZE ?
		       find_hold(task, t->own[ASKED_LOCK]) :
		       NULL;
	if (!hold || hold->depth)
		return 0;
	t->own[COND_IS_FRESH] = 0;
	hold->unsure = !ended;
	hold->begin = bpf_ktime_get_ns();
	if (gave_up && on_lock)
		forget_hold(task, t->own[ASKED_LOCK]);
	return 0;
}

static __always_inline void begin_wait(struct pt_regs *regs, struct task_struct *task,
				       __u32 command)
{
	__u8 type = futex_call_type(command, regs->dx);
	struct wait_set *set = set_of(task->pid);
	struct wait_slot *slot;
	int way;

	slot = set ? claim_user_wait(set, task, token_of(regs, task), regs->di, type, &way) : NULL;
	if (!slot)
		return;
	slot->timed.key.stack = user_stack_id(regs->ip, regs->sp, regs->bp);
	if (by_init_stack)
		slot->timed.key.detail = init_stack_of(slot->timed.key.space, regs->di);
	/* The reader believes this only if the lock proves to be a mutex. Its ids must be ours. */
	if (cfg.by_holder && own_tid() == tid_of(task)) {
		slot->owner.tid = read_int(regs->di + MUTEX_OWNER_OFFSET) % MAX_PIDS;
		slot->owner.comm[0] = 0;
	}
	if (cfg.times_holds)
		delay_hold(regs->di, 0, 0);
	open_wait(set, bounded_way(way), task->pid);
}

SEC("tp_btf/sys_enter")
int futex_enter(__u64 *ctx)
{
	struct pt_regs *regs = (void *)ctx[0];
	struct task_struct *task;
	__u32 command;

	if (ctx[1] != SYS_FUTEX)
		return ctx[1] == SYS_MUNMAP ? before_munmap() : 0;
	task = bpf_get_current_task_btf();
	command = regs->si & FUTEX_COMMAND;
	if (!is_target(task) || (__u16)regs->cs != USER_CS_64)
		return 0;
	if (futex_waits(command)) {
		begin_wait(regs, task, command);
	} else if (cfg.by_holder && is_wake(command)) {
		__u64 stack = user_stack_id(regs->ip, regs->sp, regs->bp);

		log_release(token_of(regs, task), stack, bpf_ktime_get_ns());
	}
	return 0;
}

SEC("tp_btf/sys_exit")
int futex_exit(__u64 *ctx)
{
	struct pt_regs *regs = (void *)ctx[0];
	/* After anything else, glibc tries again. */
	bool gave_up = (long)ctx[1] == -ETIMEDOUT || (long)ctx[1] == -EDEADLK;

	if (regs->orig_ax != SYS_FUTEX)
		return regs->orig_ax == SYS_MUNMAP ? after_munmap(regs->di, regs->si) : 0;
	if (!futex_waits(regs->si & FUTEX_COMMAND))
		return 0;
	if (end_user_wait(token_of(regs, bpf_get_current_task_btf()), gave_up) && cfg.times_holds &&
	    tracing)
		delay_hold(regs->di, 1, gave_up);
	return 0;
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

static __always_inline void ask_for(struct pt_regs *regs, struct task_struct *task,
				    struct thread_state *t, __u64 lock, __u32 type, bool unsure)
{
	struct open_hold *hold = new_hold(task, lock, type);

	if (!hold)
		return;
	t->own[ASKED_LOCK] = lock;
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
	struct space_address key = { first_space_of(task), regs->di };
	__u64 stack = destroyed ? 0 : probe_stack_id(regs);

	if (stack)
		bpf_map_update_elem(&init_stacks, &key, &stack, BPF_ANY);
	else
		bpf_map_delete_elem(&init_stacks, &key);
}

SEC("uprobe")
int on_call(struct pt_regs *regs)
{
	__u64 entered = bpf_ktime_get_ns(), cookie = bpf_get_attach_cookie(regs), lock = regs->di;
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 action = cookie & 0xff, type = cookie >> 8 & 0xff;
	struct thread_state *t;
	bool asks = false, unsure = false;

	t = action != PROBE_CALIBRATE && is_target(task) ? state_of(task) : NULL;
	if (!t)
		return 0;
	if (action == ACTION_COND_WAIT) {
		/* The old version of the function calls the new one. */
		asks = !(t->own[COND_IS_FRESH] && t->own[ASKED_LOCK] == regs->si);
		lock = regs->si;
	}
	t->own[ASKED_COND] = action == ACTION_COND_WAIT ? regs->di : 0;
	t->own[COND_IS_FRESH] = action == ACTION_COND_WAIT;

	if (action == ACTION_INIT || action == ACTION_DESTROY) {
		note_init(regs, task, action == ACTION_DESTROY);
	} else if (action == ACTION_LOCK || action == ACTION_TRYLOCK) {
		/* If this call nests, a wait inside it has no bearing on the hold. */
		t->own[ASKED_LOCK] = 0;
		asks = !is_nested(task, lock, type);
		/* The first word is 0 in a mutex that is free, and nearly so in a free rwlock. */
		unsure = action == ACTION_TRYLOCK && read_int(lock) > (type != HELD_MUTEX);
	} else if (type == HELD_MUTEX && stays_held(lock)) {
		asks = false;
	} else if (action == ACTION_UNLOCK || asks) {
		end_user_hold(lock, entered, type, 0);
	}
	if (asks)
		ask_for(regs, task, t, lock, type, unsure);
	count_probe(entered);
	return 0;
}

static __always_inline void announce(struct task_struct *task)
{
	struct user_record record = { .kind = USER_PROCESS, .tid = pid_of(task) };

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
