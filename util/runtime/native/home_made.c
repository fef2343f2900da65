// SPDX-License-Identifier: GPL-2.0
/*
 * A program's own locking code, as far as names tell it: wrappers around a library's locks, and
 * locks that are built on a futex or a condition variable. turns.h tells the latter without names.
 */
#include "runtime/native/home_made.h"
#include "arch/arch.h"
#include "base/pattern.h"
#include "base/text.h"
#include "runtime/runtime.h"

#include <fnmatch.h>
#include <string.h>

/* The patterns below take long to refuse a long name. */
#define LONGEST_NAME 48
/* syscall(), a wrapper around it, and the lock's own code; and how far before its call. */
#define FUTEX_FRAMES 3
#define NEAR_BYTES 256

#define MODE "try|timed|read|write|reader|writer|shared|exclusive|rd|wr|rw|mutex|scoped"
#define LOCK_VERB "*(" MODE "|_)?(un)lock*(_|shared|slow|contended|read|write)"
#define CONDITION_VERB "@(wait|timedwait|timed_wait|signal|signalall|broadcast)"

static const struct function_lists no_lists;
static const struct function_lists *chosen = &no_lists;

void home_made__choose(const struct function_lists *lists)
{
	chosen = lists ?: &no_lists;
}

static bool matches(const char *pattern, const char *name)
{
	return strlen(name) <= LONGEST_NAME && name_is_like(name, pattern);
}

/* Without its class, and without a suffix such as ".part.0" or "<int>". */
static void own_name(const char *function, char name[LONGEST_NAME + 2])
{
	const char *last = strrchr(function, ':');

	last = last ? last + 1 : function;
	snprintf(name, LONGEST_NAME + 2, "%.*s", (int)strcspn(last, ".<"), last);
}

static bool is_chosen(const str_vec *list, const struct user_frame *frame)
{
	vec__for_each(pattern, list) {
		if ((frame->function && !fnmatch(*pattern, frame->function, 0)) ||
		    !fnmatch(*pattern, frame->frame.name, 0))
			return true;
	}
	return false;
}

/* Only names that can mean nothing else: take_lock() may well be a part of the program. */
bool home_made__is_wrapper(const struct user_frame *frame)
{
	char name[LONGEST_NAME + 2];

	if (is_chosen(&chosen->wrappers, frame))
		return true;
	if (!frame->function || frame->vm ||
	    !(strcasestr(frame->function, "lock") || strcasestr(frame->function, "cond")))
		return false;
	own_name(frame->function, name);
	if (strchr(frame->function, ':'))
		return matches("?(~)" LOCK_VERB "?(guard)", name) ||
		       (strcasestr(frame->function, "cond") && matches(CONDITION_VERB, name));
	return matches("*_@(mutex|rwlock)_" LOCK_VERB, name) ||
	       matches("*_cond_" CONDITION_VERB, name);
}

/* For a function that sleeps on no lock of a library's. */
static bool is_named_like_a_lock(const char *function)
{
	char name[LONGEST_NAME + 2];

	if (!function || !strcasestr(function, "lock"))
		return false;
	own_name(function, name);
	return matches("?(*_)" LOCK_VERB, name) && !matches("*@(wait|with|under)*", name);
}

bool home_made__is_lock_code(const struct user_frame *frame)
{
	return is_named_like_a_lock(frame->function) ||
	       (frame->function && matches("?(*_)futex?(_wait|_wake)?(.*)", frame->function));
}

bool home_made__passes_two(const struct process *process, const u64 *ips, size_t nr)
{
	for (size_t i = 0; i < MIN(nr, FUTEX_FRAMES); i++) {
		const struct loaded_object *object = process__object_at(process, ips[i] - 1);
		struct binary *binary = object ? object->file->binary : NULL;
		u64 end = object ? ips[i] - object->bias : 0, start;

		if (!binary || binary__has_changed(binary))
			continue;
		start = MAX(binary__function_start(binary, end - 1), end - MIN(end, NEAR_BYTES));
		if (arch__passes_two(binary__code(binary, start, end - start)))
			return true;
	}
	return false;
}

bool home_made__is_mutex(u32 call_type, bool passes_two)
{
	return (call_type & CALL_EXPECTS_MUTEX) && (passes_two || !(call_type & CALL_SMALL));
}

static bool is_postgres_semaphore(const struct user_frame *const *frames, size_t nr)
{
	enum primitive primitive;
	size_t caller = runtime__find_caller(frames, nr, &primitive);

	return primitive == PRIMITIVE_SEMAPHORE && caller < nr && frames[caller]->file &&
	       !strcmp(frames[caller]->file, "postgres");
}

bool home_made__is_latch(const struct user_frame *const *frames, size_t nr)
{
	enum primitive primitive;
	size_t caller = runtime__find_futex_caller(frames, nr, &primitive);

	return primitive == PRIMITIVE_FUTEX && caller < nr && frames[caller]->file &&
	       !strcmp(frames[caller]->file, "mariadbd");
}

enum idleness home_made__judge(const struct user_frame *const *frames, size_t nr, size_t caller)
{
	enum idleness by_name = IDLENESS_OF_TYPE;

	for (size_t i = 0; i < nr && i < caller + NEAR_FRAMES; i++) {
		if (is_chosen(&chosen->idle, frames[i]))
			return IDLENESS_IDLE;
		if (is_chosen(&chosen->busy, frames[i]))
			return IDLENESS_BUSY;
		if (i < caller && is_named_like_a_lock(frames[i]->function) &&
		    !runtime__knows(frames[i]))
			by_name = IDLENESS_BUSY;
	}
	if (home_made__is_latch(frames, nr))
		return IDLENESS_BUSY;
	return is_postgres_semaphore(frames, nr) ? IDLENESS_POSTGRES : by_name;
}

/* Libraries that only wrap the C library's locks, or that take them for an allocation. */
const struct runtime home_made_runtime = {
	.name = "home-made",
	.other_files = NAMES("libjemalloc.so*"),
	.locking_code = NAMES("CRYPTO_THREAD_read_lock", "CRYPTO_THREAD_write_lock",
			      "CRYPTO_THREAD_unlock", "PR_Lock", "PR_Unlock", "PR_WaitCondVar",
			      "sqlite3_mutex_enter", "sqlite3_mutex_leave", "je_malloc_mutex_*"),
};
