// SPDX-License-Identifier: GPL-2.0
#include "runtime/hints.h"
#include "base/pattern.h"
#include "runtime/native/home_made.h"

#include <fnmatch.h>
#include <string.h>

/* From the caller on: a lock's function may leave the nap to a helper, or two. */
#define LOCK_CODE_FRAMES 3
#define LONGEST_LOCK_NAME 48

bool frames__match(const struct user_frame *const *frames, size_t nr, const char *const *patterns,
		   int flags)
{
	for (size_t i = 0; patterns && i < nr; i++) {
		const char *name = frames[i]->function ? frames[i]->frame.name : NULL;

		for (const char *const *pattern = patterns; name && *pattern; pattern++) {
			size_t plain = flags ? 0 : strcspn(*pattern, "*?[\\)");

			if (!strncmp(*pattern, name, plain) &&
			    !fnmatch(*pattern, function_of(name), flags))
				return true;
		}
	}
	return false;
}

/* A whole stack of a runtime's code, and not only of the C library's, such as a collector's. */
static bool is_service_thread(const struct user_frame *const *frames, size_t nr, size_t caller)
{
	if (caller < nr || (frames[nr - 1]->rule.flags & (RULE_LAST | RULE_CUT)) != RULE_LAST)
		return false;
	for (size_t i = 0; i < nr; i++) {
		if (frames[i]->file != frames[0]->file)
			return true;
	}
	return false;
}

static bool is_idle_primitive(enum primitive primitive)
{
	return primitive == PRIMITIVE_JOIN || primitive == PRIMITIVE_BARRIER ||
	       primitive == PRIMITIVE_SAFEPOINT;
}

/*
 * A program's own nap is meant, unless its function is named like a lock's. But a library seldom
 * has another reason to sleep in its caller's thread: SQLite does so while a database is locked.
 */
static bool may_retry(const struct user_frame *const *frames, size_t nr, size_t caller)
{
	for (size_t i = 0; i < MIN(caller + 1, nr); i++) {
		if (home_made__is_lock_code(frames[i]))
			return true;
	}
	if (caller >= nr)
		return false;
	return (frames[caller]->vm && frames[caller]->frame.is_library) ||
	       (!frames[caller]->vm && frames[caller]->file &&
		strstr(frames[caller]->file, ".so")) ||
	       frames__match(frames + caller, 1,
			     NAMES("*acquire*", "*backoff*", "*busy*", "*retry*"), FNM_CASEFOLD);
}

/* By the last word of its name, in any language. */
static bool takes_lock(const struct user_frame *frame)
{
	const char *name = frame->function ?: "";

	name = strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
	name = frame->vm && strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
	return !frame->is_glue && strlen(name) < LONGEST_LOCK_NAME &&
	       (home_made__is_lock_code(frame) ||
		name_is_like(name, "@(*spin*lock*|*latch*|*acquire*|?(try|read|write)lock*)"));
}

static bool is_in_lock_code(const struct user_frame *const *frames, size_t nr, size_t caller)
{
	for (size_t i = 0; i < MIN(caller + LOCK_CODE_FRAMES, nr); i++) {
		if (takes_lock(frames[i]))
			return true;
	}
	return false;
}

u32 hints__of(const struct user_frame *const *frames, size_t nr, size_t caller,
	      enum primitive primitive)
{
	size_t nr_top = MIN(caller + 1, nr);
	u32 hints = 0;

	if (!nr)
		return 0;
	if (is_idle_primitive(primitive) ||
	    (primitive != PRIMITIVE_UNREAD && is_service_thread(frames, nr, caller)) ||
	    home_made__judge(frames, nr, caller) == IDLENESS_IDLE)
		hints |= HINT_IDLE;
	runtime__for_each(runtime) {
		if (frames__match(frames, nr_top, runtime->idle_in, 0) ||
		    frames__match(frames, nr, runtime->idle_under, 0))
			hints |= HINT_IDLE;
		if (frames__match(frames, nr, runtime->event_loops, 0))
			hints |= HINT_EVENT_LOOP;
	}
	if (frames__match(frames, nr_top,
			  NAMES("*sched_yield", "*spin*lock*", "*thread*[.:]yield*"), FNM_CASEFOLD))
		hints |= HINT_SPINS;
	if (may_retry(frames, nr, caller))
		hints |= HINT_MAY_RETRY;
	if (is_in_lock_code(frames, nr, caller))
		hints |= HINT_RETRIES;
	if ((hints & HINT_EVENT_LOOP) ||
	    frames__match(frames, nr,
			  NAMES("*[Ee]vent[Ll]oop*", "*event_loop*", "*[Pp]rocess[Ee]vents*",
				"*process_events*", "uv_run", "ev_run", "event_base_loop"),
			  0))
		hints |= HINT_IN_LOOP;
	return hints;
}

u32 hints__own_frame(const struct user_frame *const *frames, size_t nr, const struct stack *stack)
{
	size_t own = 0;

	while (own < nr &&
	       (!frames[own]->vm || frames[own]->is_glue || frames[own]->frame.is_library))
		own++;
	for (size_t i = 0; own < nr && i < stack__depth(stack); i++) {
		if (stack->frames[i].name == frames[own]->frame.name)
			return i;
	}
	return 0;
}
