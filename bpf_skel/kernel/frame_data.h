/* SPDX-License-Identifier: GPL-2.0 */
/* The frame sizes that BPF walks by, and the samples that user space learns them from. */
#ifndef PERF_LOCKS_BPF_SKEL_FRAME_DATA_H
#define PERF_LOCKS_BPF_SKEL_FRAME_DATA_H

#include "bpf_skel/common/lock_data.h"

#define FRAME_SET_BITS 12
#define FRAME_WAYS 2

/* An entry is a return address's low half << 32 | these flags | words to the next address. */
#define FRAME_WORDS 0xffffU
#define FRAME_FIRST (1U << 16)	  /* the tracepoint's dispatcher returns here */
#define FRAME_INTERNAL (1U << 17) /* tracing or locking code */
#define FRAME_TO_TOP (1U << 18)	  /* of random size, but followed by the stack's last address */
#define FRAME_OPAQUE (1U << 19)	  /* only the unwinder can get past it */

#define FRAME_ALIGNED (1U << 20)    /* it aligns the stack, so it may be one word longer */
#define FRAME_SAVES_CODE (1U << 21) /* its last word can hold a code address that is no frame */
#define FRAME_NOT_FIRST (1U << 22)  /* it is found among the registers that the dispatcher saves */

#define THUNK_BYTES 8

struct frame_table {
	__u64 text_start, text_end, modules_start;
	/* Against speculation, AMD's CPUs return by way of a call, which leaves its address behind.
	 */
	__u64 return_thunks[2];
	/* Where above ctx the first address lies, give or take one; 0 if unknown. */
	__u32 first_word;
	__u32 off; /* for good */
	__u64 entry[1 << FRAME_SET_BITS][FRAME_WAYS];
};

/* On x86-64, the kernel and its modules lie in the last 2 GiB, so half an address tells it. */
static inline int frame_fits(__u64 ip)
{
	return (__s64)ip >> 31 == -1;
}

static inline int may_be_code(const volatile struct frame_table *table, __u64 word)
{
	if (word - table->return_thunks[0] < THUNK_BYTES ||
	    word - table->return_thunks[1] < THUNK_BYTES)
		return 0;
	return (word >= table->text_start && word < table->text_end) ||
	       (word >= table->modules_start && word < 0xffffffffff000000ULL);
}

static inline __u32 frame_set(__u64 ip)
{
	return (__u32)ip * 0x9e3779b1U >> (32 - FRAME_SET_BITS);
}

#define NR_SAMPLES 16
#define SAMPLE_WORDS 2048 /* a whole kernel stack */

enum sample_state {
	SAMPLE_FREE,
	SAMPLE_FILLING,
	SAMPLE_READY,
};

struct frame_sample {
	__u64 state;
	__u64 top; /* the index in words of the task stack's last address, if this is that stack */
	__u32 nr_frames, nr_words;
	__u64 frames[MAX_STACK_WORDS]; /* the unwinder's answer */
	__u64 words[SAMPLE_WORDS];     /* the stack from ctx to its end */
};

struct walk_counts {
	__u64 walked, unwound, checked, mismatched, shed;
};

struct walk_scratch {
	struct walk_counts counts;
	__u64 ctx, regs, most_depth;
	__u64 at, ip; /* the word that the walk has reached, and what it holds */
	__u64 walked[MAX_STACK_WORDS], unwound[MAX_STACK_WORDS];
};

#endif
