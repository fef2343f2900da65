/* SPDX-License-Identifier: GPL-2.0 */
/* What pthread.bpf.c shares with user space. */
#ifndef PERF_LOCKS_BPF_SKEL_PTHREAD_DATA_H
#define PERF_LOCKS_BPF_SKEL_PTHREAD_DATA_H

#include <linux/futex.h>

#define FUTEX_COMMAND 0x7f

/* The type of a wait tells only how the futex was called. With the stack, that gives the lock. */
#define CALL_BITSET (1U << 0) /* as rwlocks, condition variables and all timed forms wait */
#define CALL_SMALL (1U << 1)  /* the value expected is below 4 */
#define CALL_LIKE_MUTEX (1U << 2)
/* The value is that of a mutex with waiters, in any kind of wait. Parkers sleep on -1. */
#define CALL_EXPECTS_MUTEX (1U << 3)
/* The word is in the waiter's top frames. Only that tells musl's condition wait from a mutex's. */
#define CALL_ON_STACK (1U << 4)

#define NEAR_TOP_BYTES 512

static inline int futex_waits(__u32 command)
{
	return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
	       command == FUTEX_LOCK_PI2 || command == FUTEX_WAIT_REQUEUE_PI;
}

/* @height is how far the word lies above the waiter's stack pointer. */
static inline __u8 futex_call_type(__u32 command, __u32 value, __u64 height)
{
	/* A robust mutex has its owner beside that bit. C++'s future has the bit alone. */
	int like_mutex = command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 ||
			 (command == FUTEX_WAIT && (value == 2 || value > FUTEX_WAITERS));

	return (command == FUTEX_WAIT_BITSET ? CALL_BITSET : 0) | (value < 4 ? CALL_SMALL : 0) |
	       (like_mutex ? CALL_LIKE_MUTEX : 0) | (height < NEAR_TOP_BYTES ? CALL_ON_STACK : 0) |
	       (value == 2 || (like_mutex && value != ~0U) ? CALL_EXPECTS_MUTEX : 0);
}

static inline int futex_is_mutex(__u32 call_type)
{
	return (call_type & (CALL_LIKE_MUTEX | CALL_ON_STACK)) == CALL_LIKE_MUTEX;
}

/* The type of a hold. */
enum held {
	HELD_MUTEX = 32,
	HELD_READ,
	HELD_WRITE,
};

enum pthread_action {
	ACTION_LOCK,
	ACTION_TRYLOCK,
	ACTION_UNLOCK,
	ACTION_COND_WAIT,
	ACTION_INIT,
	ACTION_DESTROY,
};

/* Of glibc's types, on x86-64 and arm64. */
#define MUTEX_COUNT_OFFSET 4
#define MUTEX_OWNER_OFFSET 8
#define MUTEX_KIND_OFFSET 16
#define MUTEX_KIND_MASK 3
#define MUTEX_RECURSIVE 1
#define RWLOCK_FUTEX_OFFSET 8 /* and a second one follows */
#define RWLOCK_WRITER_OFFSET 24
#define RWLOCK_WRITTEN 3 /* in either futex: a writer has it, and others sleep */
#define COND_SIZE 48

#endif
