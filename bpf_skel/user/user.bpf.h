/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the sources for user programs share: exact stacks, and records for the reader.
 *
 * A stack is walked by rules that util/source/user/user.c takes from .eh_frame. At an address
 * with no rule yet, a copy of the stack goes to the reader, who unwinds that and adds the rules.
 * These probes run where the task holds no kernel lock, so they may allocate.
 */
#ifndef PERF_LOCKS_BPF_SKEL_USER_BPF_H
#define PERF_LOCKS_BPF_SKEL_USER_BPF_H

#include "bpf_skel/common/holds.bpf.h"
#include "bpf_skel/user/user_data.h"
#include "bpf_skel/common/waits.bpf.h"

struct thread_state {
	struct stack_buffer stack; /* the space, and then the addresses */
	__u64 space, code_start, code_size;
	__u64 ip, sp, bp, bp_at;
	__u32 nr, depth;
	bool stuck;
	__u64 own[4]; /* for the source */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_state);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 65536);
	__type(key, struct space_address);
	__type(value, struct unwind_rule);
} rules SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 8 * 1024 * 1024);
} records SEC(".maps");

/*
 * By first_space(). Only the pthread source fills it. No entry may give way while its process
 * lives, or an era would come twice.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct unloads);
} unloads SEC(".maps");

__u64 nr_unloaders; /* that were ever added */
__u64 last_record_id;

static __always_inline __u64 new_record_id(void)
{
	return __sync_add_and_fetch(&last_record_id, 1);
}

static __always_inline struct thread_state *state_of(struct task_struct *task)
{
	return bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline __u64 first_space_of(struct task_struct *task)
{
	struct mm_struct *mm = task->mm;

	return space_id(pid_of(task), mm->start_code, mm->end_code, mm->start_stack);
}

__noinline __u64 current_space(void)
{
	__u64 space = first_space_of(bpf_get_current_task_btf());
	struct unloads *past = nr_unloaders ? bpf_map_lookup_elem(&unloads, &space) : NULL;

	return past ? space | past->era << ERA_SHIFT : space;
}

static __always_inline __u64 read_word(__u64 addr)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)addr);
	return word;
}

static __always_inline __u32 read_int(__u64 addr)
{
	__u32 value;

	bpf_probe_read_user(&value, sizeof(value), (void *)addr);
	return value;
}

static long unwind_frame(__u32 i, struct thread_state **walk)
{
	struct thread_state *t = *walk;
	bool in_program = t->ip - t->code_start <= t->code_size;
	struct space_address key = { in_program ? shared_space(t->space) : t->space, t->ip };
	struct unwind_rule *rule = bpf_map_lookup_elem(&rules, &key);
	__u64 nr = t->nr, base;

	t->stuck = !rule;
	asm volatile("" : "+r"(nr));
	if (!rule || nr >= MAX_STACK_WORDS)
		return 1;
	t->stack.ip[nr] = t->ip;
	t->nr++;
	if (!in_program)
		t->stack.ip[0] = t->space;
	if (t->depth || !(rule->flags & RULE_INTERNAL))
		t->depth++;
	if (t->depth >= cfg.max_stack || (rule->flags & RULE_LAST))
		return 1;
	/* Few frames need rbp, so it is read only then. */
	if ((rule->flags & RULE_FROM_BP) && t->bp_at)
		t->bp = read_word(t->bp_at);
	base = (rule->flags & RULE_FROM_BP ? t->bp : t->sp) + rule->base_offset;
	if (rule->bp_offset)
		t->bp_at = base + rule->bp_offset;
	t->sp = base;
	t->ip = read_word(base - sizeof(__u64));
	return !t->ip;
}

struct copying {
	__u64 id, from;
};

static long copy_chunk(__u32 i, struct copying *copying)
{
	struct user_chunk *chunk = bpf_ringbuf_reserve(&records, sizeof(*chunk), 0);

	if (!chunk) {
		copying->id = 0;
		return 1;
	}
	chunk->head = (struct user_record){ .kind = USER_CHUNK, .id = copying->id };
	chunk->addr = copying->from + (__u64)i * CHUNK_BYTES;
	/* A page that was never touched cannot be read, and holds no frame. */
	if (bpf_probe_read_user(chunk->bytes, CHUNK_BYTES, (void *)chunk->addr))
		bpf_ringbuf_discard(chunk, BPF_RB_NO_WAKEUP);
	else
		bpf_ringbuf_submit(chunk, BPF_RB_NO_WAKEUP);
	return 0;
}

/* Returns the id that the reader will know the stack by, or 0. */
__noinline __u64 send_stack(__u64 ip, __u64 sp, __u64 bp, __u64 unknown_ip)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct copying copying = { new_record_id(), sp & ~(CHUNK_BYTES - 1ULL) };
	/* A thread's stack ends below its thread pointer, and the main one where it began. */
	__u64 to_thread = task->thread.fsbase - copying.from,
	      to_main = task->mm->start_stack - copying.from;
	__u64 chunks = (to_thread < to_main ? to_thread : to_main) / CHUNK_BYTES + 1;
	__u64 most = cfg.max_stack > FEW_FRAMES ? MAX_CHUNKS : FEW_CHUNKS;
	struct user_sample *sample;

	bpf_loop(chunks < most ? chunks : most, copy_chunk, &copying, 0);
	sample = copying.id ? bpf_ringbuf_reserve(&records, sizeof(*sample), 0) : NULL;
	if (!sample)
		return 0;
	*sample = (struct user_sample){ { USER_SAMPLE, tid_of(task), copying.id },
					current_space(),
					ip,
					sp,
					bp,
					unknown_ip,
					pid_of(task->real_parent) };
	bpf_ringbuf_submit(sample, BPF_RB_FORCE_WAKEUP);
	return copying.id;
}

/* @ip is like a return address: the instruction that counts is the one before. */
__noinline __u64 user_stack_id(__u64 ip, __u64 sp, __u64 bp)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *t = state_of(task), *walk = t;

	if (!t)
		return 0;
	t->space = current_space();
	t->code_start = task->mm->start_code;
	t->code_size = task->mm->end_code - t->code_start;
	t->stack.ip[0] = shared_space(t->space);
	t->ip = ip;
	t->sp = sp;
	t->bp = bp;
	t->bp_at = t->depth = 0;
	t->nr = 1;
	bpf_loop(cfg.stack_words - 1, unwind_frame, &walk, 0);
	return t->stuck ? send_stack(ip, sp, bp, t->ip) : store_stack(&t->stack, t->nr);
}

static __always_inline __u64 probe_stack_id(struct pt_regs *regs)
{
	return user_stack_id(regs->ip + 1, regs->sp, regs->bp);
}

static __always_inline void send_event(const struct timed *timed, __u64 begin, __u64 end,
				       bool failed)
{
	struct user_event *event =
		cfg.events ? bpf_ringbuf_reserve(&records, sizeof(*event), 0) : NULL;

	if (!event) {
		if (cfg.events)
			count_loss(LOSS_EVENT);
		return;
	}
	event->head.kind = USER_EVENT;
	event->timed = *timed;
	event->timed.key.outcome = failed ? OUTCOME_FAILED : OUTCOME_ACQUIRED;
	event->begin = begin;
	event->end = end;
	bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

/* @token tells the wait from the thread's others, and is what releases are logged under. */
static __always_inline struct wait_slot *claim_user_wait(struct wait_set *set,
							 struct task_struct *task, __u64 token,
							 __u64 lock, __u8 type, int *way)
{
	struct wait_slot *slot;

	*way = find_wait(set, task->pid, token);
	if (*way >= 0)
		drop_stale_wait(set, bounded_way(*way), owner_word(task->pid, SLOT_OPEN));
	*way = claim_way(set, task->pid);
	if (*way < 0)
		return NULL;
	slot = &set->slot[bounded_way(*way)];
	describe_wait(slot, task, lock, type);
	slot->lock = token;
	slot->flags = 0;
	slot->timed.key.space = current_space();
	return slot;
}

/* Returns whether the current thread had such a wait. */
__noinline int end_user_wait(__u64 token, int failed)
{
	__u32 id = bpf_get_current_pid_tgid();
	struct wait_set *set = set_of(id);
	int way = set ? find_wait(set, id, token) : -1;
	struct wait_slot *slot;

	if (way < 0)
		return 0;
	slot = &set->slot[bounded_way(way)];
	if (cfg.events)
		send_event(&slot->timed, slot->begin, bpf_ktime_get_ns(), failed);
	close_wait(set, bounded_way(way), id, failed);
	count_now(set, bounded_way(way), id);
	return 1;
}

/* Ends the current thread's hold of @lock at @time. @label describes one that is unmatched. */
__noinline int end_user_hold(__u64 lock, __u64 time, __u32 type, __u32 label)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct open_hold *hold = find_hold(task, lock);

	if (hold && hold->depth) {
		hold->depth--;
		return 0;
	}
	if (hold) {
		count_hold(hold, time);
	} else {
		count_unmatched();
		hold = cfg.events ? new_hold(task, lock, type) : NULL;
		if (!hold)
			return 0;
		hold->timed.key.measure = MEASURE_UNMATCHED;
		hold->timed.key.space = current_space();
		hold->timed.key.label = label;
		hold->begin = time;
	}
	send_event(&hold->timed, hold->begin, time, false);
	forget_hold(task, lock);
	return 0;
}

static __always_inline bool wait_is_stale(const struct wait_slot *slot, __u32 id,
					  const struct flush_args *args)
{
	return waiter_is_gone(slot, id);
}

SEC("tp_btf/sched_waking")
int on_wakeup(__u64 *ctx)
{
	note_wakeup(((struct task_struct *)ctx[0])->pid);
	return 0;
}

#endif
