/* SPDX-License-Identifier: GPL-2.0 */
/* How a lock is found when its waiter sleeps on another word: see runtime/parking.h. */
#ifndef PERF_LOCKS_BPF_SKEL_PARKING_DATA_H
#define PERF_LOCKS_BPF_SKEL_PARKING_DATA_H

#include "bpf_skel/common/stream_data.h"
#include "bpf_skel/user/user_data.h"

#define MAX_PATH_READS 3
#define LOWEST_ADDRESS 4096
#define USER_ADDRESS_BITS 56

enum path_origin {
	ORIGIN_NONE,
	ORIGIN_FUTEX,	 /* the address of the word that the thread sleeps on */
	ORIGIN_REGISTER, /* one that calls keep, as the system call found it */
	ORIGIN_FRAME,	 /* the base of one of the first TOP_WORDS frames */
};

/* It leads to its origin plus the first offset; then to the word there plus the next, and so on. */
struct word_path {
	__u8 origin, index;
	__u16 nr_reads;
	__s32 offsets[MAX_PATH_READS + 1];
};

enum path_role {
	PATH_OBJECT,	/* what the thread waits for */
	PATH_LOCK,	/* the lock that it is woken to take: another only for a condition */
	PATH_WITNESS,	/* an address in the object, from a source of its own */
	PATH_MODE,	/* one of the route's two modes */
	PATH_CONDITION, /* not 0 if the thread waits for more than the lock */
	NR_PATHS,
};

/* It is the label of a wait. */
enum parked_as {
	NOT_PARKED,
	PARKED_AS_SITE, /* for the primitive that its site names */
	PARKED_SHARED,
	PARKED_IDLE,
	PARKED_UNTYPED, /* its mode could not be read */
	/* A virtual machine's own structures tell these. */
	PARKED_AS_FRAMES, /* for the primitive that its frames name */
	PARKED_FOR_MUTEX,
	PARKED_FOR_OBJECT, /* for the mutex inside an object */
	PARKED_FOR_SAFEPOINT,
	PARKED_FOR_GIL,
	PARKED_FOR_GVL,
	PARKED_FOR_MONITOR,
};

static inline int is_parked_in_vm(__u64 as)
{
	return as >= PARKED_AS_FRAMES;
}

/* For the lock that lets one thread of an interpreter run at a time. */
static inline int is_parked_for_turn(__u64 as)
{
	return as == PARKED_FOR_GIL || as == PARKED_FOR_GVL;
}

/* Such a waiter wakes by itself, and sleeps again. */
static inline int parked_spans_sleeps(__u64 as)
{
	return is_parked_for_turn(as) || as == PARKED_FOR_MONITOR;
}

/* Such a lock is named by the class of its object. */
static inline int parked_has_class(__u64 as)
{
	return as == PARKED_FOR_MONITOR || as == PARKED_FOR_OBJECT;
}

/* For all sleeps that have the same frames from the top down to a site. */
struct parking_route {
	struct word_path paths[NR_PATHS];
	__u8 parked_as; /* unless the paths say otherwise */
	__u8 exclusive_mode, shared_mode;
	__u8 witness_span; /* 0 if there is no witness */
};

/* The addresses are 0 where they are not known. */
struct parked {
	__u64 object, lock;
	__u32 as;
};

SAME_LAYOUT(struct parking_route, 104);

static inline __u64 address_or_zero(__u64 word)
{
	return word >= LOWEST_ADDRESS && !(word >> USER_ADDRESS_BITS) ? word : 0;
}

/* @words are where the route's paths have led; 0 for nowhere. */
static inline void judge_parked(const struct parking_route *route, const __u64 words[NR_PATHS],
				struct parked *parked)
{
	int is_sound = !route->witness_span ||
		       words[PATH_WITNESS] - words[PATH_OBJECT] < route->witness_span;

	parked->as = route->parked_as;
	if (route->exclusive_mode != route->shared_mode) {
		if (words[PATH_MODE] == route->shared_mode)
			parked->as = PARKED_SHARED;
		else if (words[PATH_MODE] != route->exclusive_mode)
			parked->as = PARKED_UNTYPED;
	}
	if (parked->as == PARKED_UNTYPED)
		is_sound = 0;
	else if (words[PATH_CONDITION])
		parked->as = PARKED_IDLE;
	parked->object = is_sound ? address_or_zero(words[PATH_OBJECT]) : 0;
	parked->lock = is_sound ? address_or_zero(words[PATH_LOCK]) : 0;
}

/* The key of a route grows by this for each frame, from the space. */
static inline __u64 route_key_step(__u64 key, __u64 ip)
{
	key = (key ^ ip) * GOLDEN_RATIO;
	return key ^ key >> 32;
}

/*
 * The lock's id in the stream, from the id and the address of the futex word. A lock may be a
 * single byte, or begin with a futex word of its own, so these ids lie apart from those of futexes.
 */
static inline __u64 parked_lock_id(__u64 word_id, __u64 word, __u64 lock)
{
	if (!lock || (word_id & LOCK_IS_SHARED))
		return UNKNOWN_LOCK;
	return word_id - word + (lock << 1 | 1ULL << 62);
}

#endif
