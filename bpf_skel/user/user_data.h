/* SPDX-License-Identifier: GPL-2.0 */
/* What the BPF programs for user programs share with user space. */
#ifndef PERF_LOCKS_BPF_SKEL_USER_DATA_H
#define PERF_LOCKS_BPF_SKEL_USER_DATA_H

#include "bpf_skel/common/lock_data.h"

/*
 * Names one run of one program: the hash changes with an exec, or when the id is used again. Where
 * addresses are not random, only the inode of its file may tell a program from another.
 */
static inline __u64 space_id(__u32 pid, __u64 inode, __u64 start_code, __u64 end_code,
			     __u64 start_stack)
{
	__u64 hash = (start_code * 31 + end_code) * GOLDEN_RATIO + inode;

	hash = hash * GOLDEN_RATIO + start_stack;
	return (__u64)pid << 32 | hash * GOLDEN_RATIO >> 32;
}

/*
 * Once a process has unloaded code, another library can take its addresses. So the bits above the
 * pid count the times that this may have happened (see spaces.bpf.h), and all that is known of
 * addresses is learned again.
 */
#define ERA_SHIFT 54
#define LAST_ERA 1023

#define UNLOAD_RANGES 16

struct unloads {
	__u64 era;
	/* Where code may have been replaced. The last one grows to span all that has no range of
	 * its own. */
	struct unloaded_range {
		__u64 low, high;
		__u64 era; /* that the latest mapping there began; 0 if the range is unused */
	} ranges[UNLOAD_RANGES];
};

static inline __u64 first_space(__u64 space)
{
	return space & ((1ULL << ERA_SHIFT) - 1);
}

static inline __u32 space_pid(__u64 space)
{
	return first_space(space) >> 32;
}

/* Forks of one run have the program's own code in common, so what is learned of it serves all. */
static inline __u64 shared_space(__u64 space)
{
	return (__u32)space;
}

struct space_address {
	__u64 space, addr;
};

/* bp is the frame pointer. link is where a call leaves the return address; 0 on x86-64. */
struct user_registers {
	__u64 ip, sp, bp, link;
};

#define RULE_FROM_BP (1U << 0)	/* the frame's base is reckoned from bp, and not from sp */
#define RULE_LAST (1U << 1)	/* the outermost frame, or one that we cannot get past */
#define RULE_INTERNAL (1U << 2) /* locking code, above the caller */
#define RULE_CUT (1U << 3)	/* with RULE_LAST: there are more frames, out of our reach */
/* The base is stored at that place, and bp_offset counts from the register instead. */
#define RULE_INDIRECT (1U << 4)
/* With RULE_INDIRECT: the stored base lies between link and the interrupted instruction's address.
 */
#define RULE_SIGNAL (1U << 5)
#define RULE_SAVES_BP (1U << 6)
/* Code that was jumped to: it returns to its own address plus bp_offset. */
#define RULE_JUMPS_BACK (1U << 7)
#define RULE_SITE (1U << 8) /* locking code whose frame leads to the lock: see parking.bpf.h */
/* The frame tells what is waited for, so that the caller is all that must be known. */
#define RULE_TELLS (1U << 9)
/* These three are for virtual machines: see util/runtime/vm.h. */
#define RULE_GLUE (1U << 10)
#define RULE_RUNS_SEGMENT (1U << 11) /* the interpreter's next frames are this one's */
#define RULE_STAYS (1U << 12)	     /* one of those, which is not on the native stack */
/* Unless one of these is set, the return address lies in the word below the frame's base. */
#define RULE_RETURNS_BY_BP (1U << 13) /* it follows the place for bp */
#define RULE_RETURNS_BY_LINK (1U << 14)
#define RULE_SAVES_LOW                                                             \
	(1U << 15) /* bp_offset counts from the register, since the frame is large \
		    */

/* Marks a word of a stack that is no address, but stands for a frame of such a machine. */
#define WORD_IS_MANAGED (1ULL << 63)
/* A walk passes up to so many frames for each that it keeps. */
#define STEPS_FOR_A_WORD 4

/* Of any other wait, so many frames from the caller on are looked at to tell if it is idle. */
#define NEAR_FRAMES 6
/* And so many under a virtual machine's condition: see util/runtime/pool_use.h. */
#define POOL_FRAMES 12

/* How to get from a return address to the next. */
struct unwind_rule {
	__s32 base_offset;
	__s16 bp_offset; /* where bp is saved, from the base */
	__u16 flags;
};

/* Below the stack pointer, where an epilogue's rule still finds what it has popped. */
#define RED_ZONE_BYTES 128
#define CHUNK_BYTES 1024
#define MAX_CHUNKS 64
#define FEW_CHUNKS 16 /* for a walk of up to FEW_FRAMES */
#define FEW_FRAMES 8
#define NEAR_FUTEX_BYTES 128 /* on each side of a futex word, which are copied too */

/* The most registers that a call keeps, on any architecture. */
#define MAX_SAVED_REGS 10

/* The frames at the top of a stack, in which a route may look for a lock: see parking.bpf.h. */
#define TOP_WORDS 10

enum record_kind {
	USER_CHUNK,  /* of the stack, for the sample that follows */
	USER_SAMPLE, /* a stack that the rules so far do not cover */
	USER_EVENT,
	USER_PROCESS, /* one has forked or run a program */
	USER_TEXT,    /* the source's own */
	USER_WAKE_UP,
	USER_VM_FRAMES,
	USER_VM_CLASS,
	USER_VM_FORK, /* its tid is a process that the reader should look at */
};

#define MAX_UNWINDER_CLIENTS 8

struct user_record {
	__u16 kind;
	__u16 client; /* cfg.unwinder_client of the object that sent it */
	__u32 tid;
	__u64 id;
};

struct user_chunk {
	struct user_record head;
	__u64 addr;
	__u8 bytes[CHUNK_BYTES];
};

struct user_sample {
	struct user_record head;
	__u64 space;
	struct user_registers regs;
	__u64 unknown_ip;
	__u64 switches; /* of the thread */
	__u32 parent;
	__u32 knows_vm; /* if not, the frames and the lock of a virtual machine were not read */
	__u64 saved[MAX_SAVED_REGS];
	__u64 futex_args[3]; /* zeros outside that call */
};

struct user_event {
	struct user_record head;
	struct timed timed;
	__u64 begin, end;
};

/* Its head has the waker, and the id of the waiter's stack. Threads go by the kernel's own ids. */
struct user_wake_up {
	struct user_record head;
	__u64 waker_stack, object, waiter;
};

#define WANTED_RULES 64

/* Every object that walks user stacks has this in common, as it has the rules. */
struct unwinder_state {
	__u64 nr_unloaders; /* that were ever added */
	__u64 missed_unloads;
	__u64 nr_vms;
	__u64 revision; /* how often a rule has been replaced by another */
	/* Where a walk that could not send a copy got stuck. The reader takes these by the ip. */
	struct wanted_rule {
		__u64 space, ip, tid;
	} wanted[WANTED_RULES] __attribute__((aligned(64)));
};

SAME_LAYOUT(struct unwinder_state, 1600);
SAME_LAYOUT(struct unloads, 392);
SAME_LAYOUT(struct unwind_rule, 8);
SAME_LAYOUT(struct user_chunk, 1048);
SAME_LAYOUT(struct user_sample, 184);
SAME_LAYOUT(struct user_event, 144);
SAME_LAYOUT(struct user_wake_up, 40);

/* A probe's cookie is one of the source's actions, and a type of lock. */
#define PROBE_COOKIE(action, type) ((action) | (type) << 8)
#define PROBE_CALIBRATE 0xff

#endif
