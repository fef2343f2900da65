/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which cycles are recorded, on a machine that switches too often for all of them.
 *
 * A record with a stack costs several microseconds, and a busy server switches every twenty. But
 * nearly all of those switches are at a few places in its code. So each CPU counts them by place,
 * and at a busy place it chooses one in 2^shift at random. The analysis lets each of those stand
 * for the others. Every cycle at a quiet place is chosen, and every long one is sent in any case.
 *
 * That a cycle is long is known too late for its stack. So a place keeps the last stack that was
 * walked there, and where the top of that lay. A thread that has the same return addresses in the
 * same spots has that top too. Where that fails, a thread whose last sleep at the place was long
 * walks its stack, chosen or not.
 *
 * The choice depends on nothing that the cycle does, and no frame is given that was not checked.
 */
#ifndef PERF_LOCKS_BPF_SKEL_CHOICE_BPF_H
#define PERF_LOCKS_BPF_SKEL_CHOICE_BPF_H

#include "bpf_skel/threads/threads_data.h"
#include "bpf_skel/user/unwind.bpf.h"

#define PLACE_BITS 8
/*
 * In a period of 67 ms, a CPU records all of so many cycles: at one place, at one of a thread that
 * is not followed, and at all together. Past that it records about a quarter as many, or while
 * waits are few a thirtieth.
 */
#define CHOICE_PERIOD_SHIFT 26
#define CYCLES_AT_A_PLACE 32
#define UNFOLLOWED_CYCLES 8
#define CYCLES_ON_A_CPU 256
#define MAX_SHIFT 15
#define NEAR_WORDS 64
/* The threads of a pool have their stacks at the same offsets in a page. */
#define PAGE_OFFSET_MASK 0xfff

struct rate {
	__u32 period, now, before;
};

struct busy_place {
	struct rate rate;
	__u8 nr_words, begins_in_leaf;
	__u16 near_bytes;
	__u64 key, stack, sum_of_words;
	__u16 offsets[TOP_WORDS]; /* from the stack pointer */
};

struct choices {
	struct rate chosen;
	__u64 top[NEAR_WORDS];
	/* A key has two: the second is for the stacks that differ from the first's. */
	struct busy_place places[1 << PLACE_BITS];
	struct rate preempted[2]; /* of other threads, and of followed ones */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct choices);
} choices SEC(".maps");

/* Returns the count of this period or the one before, whichever is larger. */
static __always_inline __u32 rate_at(struct rate *rate, __u64 now)
{
	__u32 period = now >> CHOICE_PERIOD_SHIFT;

	if (rate->period != period) {
		rate->before = rate->period + 1 == period ? rate->now : 0;
		rate->period = period;
		rate->now = 0;
	}
	return rate->now > rate->before ? rate->now : rate->before;
}

__noinline int bits_in(__u32 number)
{
	int bits = 0;

	while (bits < MAX_SHIFT && number >> bits)
		bits++;
	return bits;
}

static __always_inline bool choose(struct thread_state *t, struct choices *all, struct rate *rate)
{
	struct cycle_record *cycle = &t->cycle;
	__u32 times_over = rate_at(rate, cycle->left) /
			   (t->is_followed ? CYCLES_AT_A_PLACE : UNFOLLOWED_CYCLES);

	times_over += rate_at(&all->chosen, cycle->left) / CYCLES_ON_A_CPU * (times_over + 1);
	rate->now++;
	cycle->shift = times_over ? bits_in(times_over * (samples_less() ? 16 : 2)) : 0;
	if (cycle->shift && bpf_get_prandom_u32() << (32 - cycle->shift))
		return false;
	all->chosen.now++;
	cycle->flags |= CYCLE_IS_CHOSEN;
	return true;
}

static __always_inline __u64 mix(__u64 sum, __u64 word)
{
	return (sum ^ word ^ sum >> 32) * GOLDEN_RATIO;
}

__noinline int has_same_top(struct choices *all, const struct busy_place *place, __u64 key,
			    __u64 sp)
{
	__u64 sum = 0, size;

	if (!all || !place || place->key != key)
		return 0;
	/* Each read of a program's memory costs as much as all the rest of this. */
	size = place->near_bytes;
	asm volatile("" : "+r"(size));
	if (size > sizeof(all->top) || bpf_probe_read_user(all->top, size, (void *)sp))
		return 0;
	for (__u32 i = 0; i < TOP_WORDS && i < opaque(place->nr_words); i++) {
		__u64 word = place->offsets[i] / sizeof(__u64);

		asm volatile("" : "+r"(word));
		word = word < NEAR_WORDS ? all->top[word] : read_word(sp + place->offsets[i]);
		/* The key has a leaf's return address. */
		if (i || !place->begins_in_leaf)
			sum = mix(sum, word & cfg.code_mask);
	}
	return sum == place->sum_of_words;
}

/* Just after the walk on this CPU that gave @stack. */
__noinline int keep_top(struct busy_place *place, __u64 key, __u64 sp, __u64 stack)
{
	struct walk *w = this_walk();

	if (!place || !w || !stack || w->stuck || w->nr_top_words > TOP_WORDS)
		return 0;
	place->key = place->sum_of_words = place->near_bytes = 0;
	for (__u32 i = 0; i < TOP_WORDS && i < opaque(w->nr_top_words); i++) {
		if (!i && w->begins_in_leaf) {
			place->offsets[i] = 0;
			continue;
		}
		if (w->top_words[i] - sp > 0xffff)
			return 0;
		place->offsets[i] = w->top_words[i] - sp;
		if (place->offsets[i] < NEAR_WORDS * sizeof(__u64))
			place->near_bytes = place->offsets[i] + sizeof(__u64);
		/* The space and the first address come before. */
		place->sum_of_words = mix(place->sum_of_words, w->stack.ip[i + 2]);
	}
	place->nr_words = w->nr_top_words;
	place->begins_in_leaf = w->begins_in_leaf;
	place->stack = stack;
	place->key = key;
	return 0;
}

/* At the end of a sleep. */
static __always_inline void note_sleep_length(struct thread_state *t)
{
	__u64 bit = 1ULL << t->place_bit % 64;

	if (t->cycle.woken - t->cycle.left < LONG_CYCLE_NS)
		t->long_places &= ~bit;
	else
		t->long_places |= bit;
}

/* The current thread leaves its CPU. This sets its cycle's choice, shift and user stack. */
__noinline int choose_cycle(struct thread_state *t, int is_preempted)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = user_regs(task);
	__u64 key, sp = regs_sp(regs);
	struct walk *walk = this_walk();
	struct busy_place *place;
	__u32 zero = 0, index;
	struct choices *all = bpf_map_lookup_elem(&choices, &zero);
	bool is_same = false;

	if (!t || !all)
		return 0;
	if (is_preempted) {
		if (choose(t, all, &all->preempted[!!t->is_followed]) && t->is_followed)
			t->cycle.user_stack = user_stack_id(IN_SCHEDULER);
		return 0;
	}
	/* Where addresses are not random, the end of its code tells one program from another. */
	key = task->mm ? mix(mix(regs_ip(regs), sp & PAGE_OFFSET_MASK), task->mm->end_code) :
			 task->pid;
	if (task->mm)
		key = mix(key, regs_link(regs) & cfg.code_mask);
	if (t->is_followed && walk && task->mm)
		key = mix(key, interpreter_position(&walk->vm));
	key = mix(key, t->is_followed) | 1;
	index = key >> (64 - PLACE_BITS);
	place = &all->places[index];
	if (t->is_followed && place->key && rate_at(&place->rate, t->cycle.left)) {
		is_same = has_same_top(all, place, key, sp);
		if (!is_same) {
			place = &all->places[index ^ 1];
			is_same = has_same_top(all, place, key, sp);
		}
	}
	t->place_bit = index % 64;
	if ((choose(t, all, &place->rate) || (!is_same && (t->long_places >> t->place_bit & 1))) &&
	    t->is_followed) {
		t->cycle.user_stack = user_stack_id(IN_SCHEDULER);
		keep_top(place, key, sp, t->cycle.user_stack);
	} else if (is_same) {
		t->cycle.user_stack = place->stack;
		t->cycle.flags |= CYCLE_HAS_ONLY_TOP;
	}
	return 0;
}

#endif
