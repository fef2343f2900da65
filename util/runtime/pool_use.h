/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a stack of Python, Java or Go says about pools: about anything that lets in N at a time.
 *
 * A thread that waits for a connection and a worker that waits for work sleep in the same call.
 * What differs is what they ask for, and where they stand:
 *
 *   Condition.wait         standard library: the outermost call that is listed tells the *want*
 *   QueuePool._do_get      a *lender*, by the words in its name
 *   Engine.connect         more of the library
 *   show_order             the *taker*: the application's function that gets the share
 *   Flask.dispatch_request ┐
 *   ...                    ┘ many frames below it, so the thread is in the *middle of work*
 *
 * A worker rests within a few frames of its thread's start. Where the stack alone does not prove
 * a pool, the waits stay in doubt, and capture/pools.c looks for other proof.
 */
#ifndef PERF_LOCKS_RUNTIME_POOL_USE_H
#define PERF_LOCKS_RUNTIME_POOL_USE_H

#include "symbol/user_stack.h"

#define USED_PACKAGES 4

enum want {
	WANTS_NO_POOL,
	WANTS_SIGNAL, /* of a bare condition */
	WANTS_ITEM,   /* of an empty queue, which may be a piece of work or a share */
	WANTS_SHARE,  /* which others have taken at the same place */
	WANTS_ROOM,   /* in a full queue, which workers empty */
	WANTS_RESULT, /* of a task, which may still be waiting for a worker */
	NR_WANTS,
};

/* It is interned, as its strings are. Each of them may be NULL. */
struct pool_use {
	const char *name;    /* of the pool */
	const char *taker;   /* of any stack: its innermost function of the application */
	const char *task;    /* the function that a standard executor has called */
	const char *lenders; /* their package */
	const char *packages[USED_PACKAGES]; /* those that the taker has called, innermost first */
	u16 want;			     /* enum want */
	bool is_in_lender;
	bool is_in_work;
	bool is_in_block; /* it waits to enter a "with" statement */
	bool is_own;	  /* the taker is the application's, and no installed library's */
	bool is_service;  /* a library's own thread, which waits just above its start */
	bool is_idle;
	u64 sleeps_alone; /* on a word that is the thread's, and not the pool's */
};

/* A wait that may be for a pool, as its lock's finder has read it. */
struct pool_wait {
	enum want want;
	u64 object;	/* the semaphore, queue, channel or future; 0 if that is not known */
	u32 size;	/* 0 if that is not known */
	bool is_shared; /* among processes */
};

/* NULL for a stack of another language. @hints are those of hints.h. */
const struct pool_use *pool_use__of(const struct user_frame *const *frames, size_t nr, u32 hints);
/* Whether the stack is proof enough that such a wait is for a pool. */
bool pool_use__is_proof(const struct pool_use *use, enum want want);
bool pool_use__has_name_of_pool(const struct pool_use *use);
/* Whether other threads could give that proof, and a wait is worth their stacks. It takes NULL. */
bool pool_use__is_suspect(const struct pool_use *use, enum want want);

/* Whether workers end such waits, which have never waited there themselves. */
static inline bool want__is_served(enum want want)
{
	return want == WANTS_ROOM || want == WANTS_RESULT;
}

#endif
