/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds the waiter's kernel stack, mostly without the kernel's unwinder.
 *
 * The unwinder would be most of a wait's cost, however few frames are asked for. But a tracepoint's
 * ctx lies on the kernel stack, and a return address fixes the size of the frame above it. So a
 * walk needs one read and one lookup in frame_table for each frame.
 *
 *   ctx ──first_word──> __mutex_lock+0x5e ──its size──> pipe_read+0x4a ──its size──> ...
 *
 * Where the table has no answer the unwinder serves, and leaves a sample for
 * util/locks/kernel/frames.c to learn from.
 *
 * A walk gives the unwinder's answer or none. The first CHECK_FIRST walks on each CPU, and a few
 * later ones, are compared with it; one mismatch ends all walking.
 */
#ifndef PERF_LOCKS_BPF_SKEL_KERNEL_STACK_BPF_H
#define PERF_LOCKS_BPF_SKEL_KERNEL_STACK_BPF_H

#include "bpf_skel/common/direct.bpf.h"
#include "bpf_skel/common/meter.bpf.h"
#include "bpf_skel/kernel/frame_data.h"

#define SAMPLE_CHUNK 16 /* words; fewer than lie above the stack's last return address */
#define SHED_BUT_ONE_IN 64
#define CHECK_FIRST 64 /* walks on each CPU */

enum walk_failure {
	WALK_UNLEARNED = -1,
	WALK_IMPOSSIBLE = -2,
};

const volatile bool may_walk = false;
const volatile __u32 check_mask = 0; /* a walk is checked when its number has none of these bits */
const volatile __u32 stack_skip = 0;

struct frame_table frame_table;
struct frame_sample frame_samples[NR_SAMPLES];

/* The kernel never runs a program twice at once on one CPU, and only one program uses this. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk_scratch);
} walk_scratch SEC(".maps");

static __always_inline __u32 frame_entry(__u64 ip)
{
	const volatile __u64 *set = frame_table.entry[frame_set(ip) % (1 << FRAME_SET_BITS)];
	__u64 entry = set[0];

	if (entry >> 32 != (__u32)ip)
		entry = set[1];
	return entry >> 32 == (__u32)ip && frame_fits(ip) ? entry : 0;
}

static __always_inline void read_three_words(__u64 words[3], __u64 at)
{
	if (!has_direct_reads()) {
		bpf_probe_read_kernel(words, 3 * sizeof(__u64), (void *)at);
		return;
	}
	for (int i = 0; i < 3; i++)
		words[i] = read_directly(at + i * sizeof(__u64));
}

/*
 * The dispatcher may align its frame, so its return address is in one of three words. Below it
 * lie saved registers and above it may lie stale addresses, so take the lowest. But a register
 * may hold an address too: a second tracer's probe, or where one of the callers will return to.
 */
static __always_inline bool find_first_frame(struct walk_scratch *s)
{
	__u64 words[3], at = s->ctx + (frame_table.first_word - 1) * sizeof(__u64);

	if (!frame_table.first_word)
		return false;
	read_three_words(words, at);
	for (int i = 0; i < 3; i++) {
		__u32 entry;

		if (!may_be_code(&frame_table, words[i]))
			continue;
		entry = frame_entry(words[i]);
		if ((entry & (FRAME_NOT_FIRST | FRAME_FIRST)) == FRAME_NOT_FIRST)
			continue;
		s->at = at + i * sizeof(__u64);
		s->ip = words[i];
		return entry & FRAME_FIRST;
	}
	return false;
}

/* Moves on to the next return address. Returns 0 or enum walk_failure. */
__noinline int step_over_frame(struct walk_scratch *s, __u32 entry)
{
	__u64 words[3]; /* around where the address should be */

	if (!s || (entry & FRAME_OPAQUE))
		return WALK_IMPOSSIBLE;
	if (entry & FRAME_WORDS)
		s->at += (entry & FRAME_WORDS) * sizeof(__u64);
	else if (entry & FRAME_TO_TOP)
		s->at = s->regs - sizeof(__u64);
	else
		return WALK_UNLEARNED;
	read_three_words(words, s->at - sizeof(__u64));
	s->ip = words[1];

	if (!(entry & FRAME_ALIGNED)) {
		/* This may be the shorter form of a frame that we know only in its longer one. */
		if (!(entry & (FRAME_SAVES_CODE | FRAME_TO_TOP)) &&
		    may_be_code(&frame_table, words[0]))
			return WALK_UNLEARNED;
		return 0;
	}
	if (may_be_code(&frame_table, words[1]))
		return frame_entry(words[2]) ? WALK_IMPOSSIBLE : 0;
	s->at += sizeof(__u64);
	s->ip = words[2];
	return 0;
}

/* Returns how many frames are in s->walked, those above the caller too; or enum walk_failure. */
__noinline int walk_stack(struct walk_scratch *s)
{
	__u32 depth = 0;

	if (!s || !find_first_frame(s))
		return WALK_UNLEARNED;
	for (__u32 i = 0; i < MAX_STACK_WORDS && i < cfg.stack_words; i++) {
		__u32 entry = frame_entry(s->ip);
		int failure;

		if (!entry)
			return WALK_UNLEARNED;
		s->walked[i] = s->ip;
		/*
		 * Up by one from the caller on. Branches here would multiply the verifier's paths.
		 */
		depth += ((depth + 0xffff) >> 16 | ~entry / FRAME_INTERNAL) & 1;
		if (depth == s->most_depth || s->at == s->regs - sizeof(__u64))
			return i + 1;
		failure = step_over_frame(s, entry);
		if (failure)
			return failure == WALK_UNLEARNED ? WALK_UNLEARNED : WALK_IMPOSSIBLE;
	}
	return WALK_IMPOSSIBLE;
}

/* The unwinder's frames begin with our own and the dispatcher's, which lie below ctx. */
__noinline int walk_agrees(struct walk_scratch *s, __u32 nr_walked, __u32 nr_unwound)
{
	__u32 skip = 0;

	if (!s)
		return 0;
	for (__u32 i = 1; i < INTERNAL_FRAMES / 2; i++) {
		if (s->unwound[i] == s->walked[0]) {
			skip = i;
			break;
		}
	}
	for (__u32 i = 0; i + skip < MAX_STACK_WORDS && i + skip < cfg.stack_words; i++) {
		/* A walk that stopped short of its depth claims that the stack ends there. */
		if (i == nr_walked)
			return i >= s->most_depth || i + skip == nr_unwound;
		if (s->unwound[i + skip] != s->walked[i])
			return 0;
	}
	return 1;
}

struct sampling {
	struct frame_sample *sample;
	__u64 from;
};

static long sample_chunk(__u32 chunk, struct sampling *sampling)
{
	__u64 word = (__u64)chunk * SAMPLE_CHUNK;

	asm volatile("" : "+r"(word));
	if (word > SAMPLE_WORDS - SAMPLE_CHUNK || word > sampling->sample->top ||
	    bpf_probe_read_kernel(&sampling->sample->words[word], SAMPLE_CHUNK * sizeof(__u64),
				  (void *)(sampling->from + word * sizeof(__u64))))
		return 1;
	sampling->sample->nr_words = word + SAMPLE_CHUNK;
	return 0;
}

/*
 * A sample stays until the reader takes it, which bounds what a path that cannot be learned costs.
 */
__noinline int leave_sample(struct walk_scratch *s, __u32 nr_unwound)
{
	struct sampling sampling;
	struct frame_sample *sample;

	if (!s)
		return 0;
	sample = &frame_samples[frame_set(s->ip) % NR_SAMPLES];
	if (sample->state != SAMPLE_FREE ||
	    __sync_val_compare_and_swap(&sample->state, SAMPLE_FREE, SAMPLE_FILLING) != SAMPLE_FREE)
		return 0;
	sample->top = (s->regs - s->ctx) / sizeof(__u64) - 1;
	sample->nr_frames = nr_unwound;
	sample->nr_words = 0;
	bpf_probe_read_kernel(sample->frames, sizeof(sample->frames), s->unwound);
	sampling = (struct sampling){ sample, s->ctx };
	bpf_loop(SAMPLE_WORDS / SAMPLE_CHUNK, sample_chunk, &sampling, 0);
	__sync_lock_test_and_set(&sample->state, SAMPLE_READY);
	return 0;
}

__s32 kernel_int;

/* The reader runs it, to look into the kernel's unwind table. */
SEC("raw_tp")
int read_kernel_int(__u64 *ctx)
{
	bpf_probe_read_kernel(&kernel_int, sizeof(kernel_int), (void *)ctx[0]);
	return 0;
}

static __always_inline __u64 walked_stack_id(struct walk_scratch *s, __u32 nr)
{
	/* The last address that the walk looked at is then the caller. */
	return s->most_depth == 1 ? s->ip : store_stack((void *)s->walked, nr);
}

/* The id of the current kernel stack, or 0. */
static __always_inline __u64 kernel_stack_id(void *ctx, struct task_struct *task)
{
	int walked = WALK_IMPOSSIBLE, unwound;
	struct walk_scratch *s;
	__u32 zero = 0;

	s = bpf_map_lookup_elem(&walk_scratch, &zero);
	if (!s)
		return 0;
	s->most_depth = sheds_stacks() ? 1 : cfg.max_stack;
	if (may_walk && !frame_table.off) {
		s->ctx = (__u64)ctx;
		s->regs = bpf_task_pt_regs(task);
		walked = walk_stack(s);
		if (walked > 0 && ++s->counts.walked > CHECK_FIRST &&
		    (s->counts.walked & check_mask))
			return walked_stack_id(s, walked);
	}

	/* Some go on, for the reader to learn from. */
	if (walked <= 0 && sheds_stacks() && ++s->counts.shed % SHED_BUT_ONE_IN)
		return STACK_WAS_SHED;
	unwound = bpf_get_stack(ctx, s->unwound, cfg.stack_words * sizeof(__u64), stack_skip);
	if (unwound <= 0)
		return walked > 0 ? walked_stack_id(s, walked) : 0;
	unwound = (__u32)unwound / sizeof(__u64);
	if (walked > 0) {
		s->counts.checked++;
		if (walk_agrees(s, walked, unwound))
			return walked_stack_id(s, walked);
		s->counts.mismatched++;
		frame_table.off = 1;
	} else {
		s->counts.unwound++;
		if (walked == WALK_UNLEARNED)
			leave_sample(s, unwound);
	}
	return store_stack((void *)s->unwound, unwound);
}

#endif
