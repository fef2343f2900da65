// SPDX-License-Identifier: GPL-2.0
#include "runtime/pool_use.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/pattern.h"
#include "base/text.h"
#include "model/finding.h"
#include "runtime/hints.h"

#include <stdio.h>
#include <string.h>

/* Below the taker. The plainest web server has as many between a handler and its thread's start. */
#define FRAMES_OF_WORK 4
/* So many frames of libraries may lie between the wait and its lender. */
#define MAX_LENDER_FRAMES 8
#define LONGEST_WORD 64

/* A pool of threads lends nothing, and its workers ask it for work. */
#define OF_WORK "*@(thread|worker|task|job|executor|forkjoin|message|event|request)*"
#define TAKES_SHARE \
	"*(_)@(acquire|tryacquire|borrow|check?(_)out|lease|obtain|reserve|get?(_)conn)*|conn"
#define POOL_CLASS "*@(pool|semaphore|limiter|bulkhead)?(impl)"
#define POOL_METHOD "*@(get|take|conn|alloc|wait|__enter__)*"
#define POOL_VARIABLE "*@(pool|conn|slot|permit|token|free|idle|avail|limit|mutex|lock)*"

static bool is_standard(const struct user_frame *frame)
{
	return frame->frame.is_library && !frame->package;
}

/* The C library below a virtual machine, and its glue, tell nothing. */
static bool is_of_program(const struct user_frame *frame, const struct runtime *runtime)
{
	return !frame->is_glue && frame->function && (!runtime->vm || frame->vm);
}

static const struct runtime *runtime_of(const struct user_frame *const *frames, size_t nr)
{
	for (size_t i = 0; i < nr; i++) {
		if (frames[i]->vm && !frames[i]->is_glue)
			return frames[i]->vm;
	}
	runtime__for_each(runtime) {
		if (runtime->parks_in && frames__match(frames, 1, runtime->parks_in, 0))
			return runtime;
	}
	return NULL;
}

struct method {
	char class[LONGEST_WORD], name[LONGEST_WORD];
};

/* "Pool" and "get", for "com.shop.Pool.get", "Pool.get" and "shop/db.(*Pool).get" alike. */
static struct method method_of(const char *function)
{
	const char *dot = strrchr(function, '.'), *start, *end = dot;
	struct method method = {};

	snprintf(method.name, sizeof(method.name), "%s", dot ? dot + 1 : function);
	if (!dot)
		return method;
	/* A Go type's arguments are written "[...]". */
	while (end > function && strchr(")].[", end[-1]))
		end--;
	for (start = end; start > function && !strchr(".$*(/", start[-1]);)
		start--;
	snprintf(method.class, sizeof(method.class), "%.*s", (int)(end - start), start);
	return method;
}

static bool is_lender(const struct method *method)
{
	if (name_is_like(method->name, OF_WORK))
		return false;
	return name_is_like(method->name, "@(" TAKES_SHARE ")") ||
	       (name_is_like(method->class, POOL_CLASS) && !name_is_like(method->class, OF_WORK) &&
		name_is_like(method->name, POOL_METHOD));
}

/* Reads the standard library's frames at the top, and returns how many there are. */
static size_t read_want(struct pool_use *use, const struct runtime *runtime,
			const struct user_frame *const *frames, size_t nr, bool *is_ruled_out)
{
	size_t i;

	for (i = 0; i < nr && (!is_of_program(frames[i], runtime) || is_standard(frames[i])); i++) {
		if (frames[i]->is_glue && runtime->is_semaphore && runtime->is_semaphore(frames[i]))
			use->want = WANTS_SHARE;
		for (enum want want = 0; want < NR_WANTS; want++) {
			if (!frames__match(frames + i, 1, runtime->asks_for[want], 0))
				continue;
			use->want = want;
			use->name = want == WANTS_SHARE && !frames[i]->is_glue ?
					    intern(method_of(frames[i]->function).class) :
					    NULL;
			use->sleeps_alone |= want == WANTS_SIGNAL;
			*is_ruled_out = want == WANTS_NO_POOL;
		}
	}
	return i;
}

/* A Go type is named with its package, as "sql.DB" is. */
static const char *name_of_lender(const struct user_frame *frame, const struct method *method)
{
	if (frame->vm || !frame->package)
		return intern(method->class);
	return internf("%s.%s", basename(frame->package), method->class);
}

/* Returns the index past the outermost lender, or 0. */
static size_t read_lenders(struct pool_use *use, const struct runtime *runtime,
			   const struct user_frame *const *frames, size_t nr)
{
	bool has_pool_class = false;
	size_t end = 0;

	for (size_t i = 0; i < MIN(nr, MAX_LENDER_FRAMES); i++) {
		struct method method;

		if (!is_of_program(frames[i], runtime) || is_standard(frames[i]))
			continue;
		method = method_of(frames[i]->function);
		if (is_lender(&method)) {
			if (!has_pool_class && *method.class &&
			    (!end || name_is_like(method.class, POOL_CLASS)))
				use->name = name_of_lender(frames[i], &method);
			has_pool_class |= name_is_like(method.class, POOL_CLASS);
			use->lenders = frames[i]->package ?: use->lenders;
			end = i + 1;
		} else if (!frames[i]->package) {
			break;
		}
	}
	return end;
}

/* The application's own function; or where all is installed, the first that may be. */
static size_t find_taker(const struct runtime *runtime, const struct user_frame *const *frames,
			 size_t first, size_t nr)
{
	size_t installed = nr;

	for (size_t i = first; i < nr; i++) {
		if (!is_of_program(frames[i], runtime) || is_standard(frames[i]))
			continue;
		if (!frames[i]->package)
			return i;
		installed = MIN(installed, i);
	}
	return installed;
}

static void note_package(struct pool_use *use, const char *package)
{
	for (size_t i = 0; package && i < USED_PACKAGES; i++) {
		use->packages[i] = use->packages[i] ?: package;
		if (use->packages[i] == package)
			return;
	}
}

/* What starts a thread or runs a task is below a worker's rest too. */
static void read_base(struct pool_use *use, const struct runtime *runtime,
		      const struct user_frame *const *frames, size_t taker, size_t nr)
{
	const char *outermost = NULL;
	size_t nr_below = 0;

	for (size_t i = 0; i < nr; i++) {
		if (frames__match(frames + i, 1, runtime->runs_tasks, 0)) {
			use->task = outermost;
			continue;
		}
		if (!is_of_program(frames[i], runtime) || frame__is_startup(&frames[i]->frame))
			continue;
		outermost = function_of(frames[i]->frame.name);
		nr_below += i > taker;
	}
	use->is_in_work = nr_below >= FRAMES_OF_WORK;
}

static const struct pool_use *intern_use(const struct pool_use *use)
{
	static struct map known;

	return memcpy(map__get(&known, use, sizeof(*use), sizeof(*use)), use, sizeof(*use));
}

const struct pool_use *pool_use__of(const struct user_frame *const *frames, size_t nr, u32 hints)
{
	const struct runtime *runtime = nr ? runtime_of(frames, nr) : NULL;
	struct pool_use use = { .is_idle = hints & HINT_IDLE };
	bool is_ruled_out = false;
	size_t first, taker;

	if (!runtime)
		return NULL;
	first = read_want(&use, runtime, frames, nr, &is_ruled_out);
	/* The application's name for it, and whether that is in a "with" statement. */
	if (first < nr && frames[first]->lock && !frames[first]->package) {
		use.name = frames[first]->lock;
		use.is_in_block = !frames[first]->method;
	}
	taker = read_lenders(&use, runtime, frames + first, nr - first);
	use.is_in_lender = taker;
	taker = find_taker(runtime, frames, first + taker, nr);
	use.taker = taker < nr ? function_of(frames[taker]->frame.name) : NULL;
	use.is_own = taker < nr && !frames[taker]->package;
	for (size_t i = 0; i < MIN(taker + 1, nr); i++)
		note_package(&use, frames[i]->package);
	read_base(&use, runtime, frames, taker, nr);

	/* A lender may make its waiters sleep on anything. */
	if (use.is_in_lender && (use.want || is_ruled_out))
		use.want = WANTS_SHARE;
	use.is_service = !use.is_own && !use.is_in_work && !use.is_in_lender && !use.task &&
			 use.want <= WANTS_ITEM &&
			 (frames[nr - 1]->rule.flags & (RULE_LAST | RULE_CUT)) == RULE_LAST;
	if (use.is_idle)
		use.want = WANTS_NO_POOL;
	return intern_use(&use);
}

bool pool_use__is_proof(const struct pool_use *use, enum want want)
{
	if (want == WANTS_SHARE && (use->is_in_lender || use->is_in_block))
		return true;
	return (want == WANTS_SHARE || want == WANTS_ROOM) && use->is_in_work && use->is_own;
}

bool pool_use__has_name_of_pool(const struct pool_use *use)
{
	return use->name && name_is_like(use->name, POOL_VARIABLE);
}

bool pool_use__is_suspect(const struct pool_use *use, enum want want)
{
	if (!use || !want || !use->taker)
		return false;
	return use->is_in_work || want == WANTS_SHARE || want == WANTS_RESULT ||
	       (want == WANTS_ITEM && use->is_own);
}
