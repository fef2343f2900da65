// SPDX-License-Identifier: GPL-2.0
#include "output/verdict_text.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "output/finding_text.h"
#include "output/stack_text.h"
#include "output/wrap.h"

#include <string.h>

#define FEW_GAPS 2

/* For the sleeps that are not understood. */
static const char *const futex_words[NR_LOCK_KINDS] = {
	[KIND_PTHREAD_CONDVAR] = "on a condition variable",
	[KIND_PTHREAD_SEMAPHORE] = "on a semaphore",
	[KIND_PTHREAD_FUTEX] = "on a bare futex",
	[KIND_PTHREAD_PINNED] = "in a pinned virtual thread",
};

static const char *const understood_futex_words[NR_LOCK_KINDS] = {
	[KIND_PTHREAD_JOIN] = "waiting for a thread to end",
	[KIND_PTHREAD_BARRIER] = "waiting at a barrier",
	[KIND_PTHREAD_SAFEPOINT] = "stopped for a collection or a safepoint",
};

static const char *words_for(const char *const words[NR_LOCK_KINDS], const char *type,
			     const char *otherwise)
{
	for (enum lock_kind kind = 0; kind < NR_LOCK_KINDS; kind++) {
		if (words[kind] && type == lock_kind__type(kind))
			return words[kind];
	}
	return otherwise;
}

static const char *words_of(const struct time_group *group)
{
	const struct doing *doing = &group->doing;
	enum activity activity =
		doing->type == intern(TIMER_TYPE) ? ACTIVITY_TIMER : doing->activity;
	const char *label = activity_info[activity].label;

	if (doing->is_understood)
		return activity == ACTIVITY_FUTEX ?
			       words_for(understood_futex_words, doing->type, "idle") :
			       label;
	switch (activity) {
	case ACTIVITY_RUNNING:
		return "spinning, perhaps for a lock";
	case ACTIVITY_TIMER:
		return "sleeping, perhaps between tries for a lock";
	case ACTIVITY_POLL:
		return doing->type ?
			       "in an event loop, whose tasks' own locks (as in asyncio) are not seen" :
			       "waiting for a socket or another event";
	case ACTIVITY_FUTEX:
		if (!doing->type)
			return is_goroutine(group->who.tid) ? "on a channel or a condition" : label;
		return words_for(futex_words, doing->type, "waiting for a lock");
	default:
		return label;
	}
}

static bool is_chosen(const struct group_choice *choice, const struct time_group *group)
{
	bool is_work = group->doing.activity < FIRST_IDLE_ACTIVITY;

	return group->doing.is_understood == choice->is_understood &&
	       group->ns >= choice->least_ns && !(is_work ? choice->only_rest : choice->only_work);
}

bool group_choice__has_any(const struct group_choice *choice, const group_list *groups)
{
	vec__for_each(group, groups) {
		if (is_chosen(choice, *group))
			return true;
	}
	return false;
}

static void put_figures(FILE *text, const struct time_group *group, u64 total_ns)
{
	char time[TIME_TEXT_SIZE], percent[PERCENT_TEXT_SIZE];

	if (!total_ns && group->doing.activity != ACTIVITY_RUNNING)
		fprintf(text, ", for %s%s", group->nr_threads > 1 ? "an average of " : "",
			format_time_bare(time, group->ns / MAX(group->nr_threads, 1)));
	if (!total_ns)
		return;
	fprintf(text, ": %s", format_time_bare(time, group->ns));
	/* Goroutines have no share in the threads' time. */
	if (!is_goroutine(group->who.tid))
		fprintf(text, " (%s)", format_percent(percent, group->ns, total_ns));
}

static void write_group(const struct time_group *group, const struct group_choice *choice,
			FILE *out)
{
	const struct place *place = &group->who.place;
	enum activity activity = group->doing.activity;
	struct text_buffer line;
	FILE *text = text__open(&line);

	if (group->who.comm)
		party__put_many(text, &group->who, group->nr_threads, group->has_mixed_names);
	else
		fputs(is_goroutine(group->who.tid) ? "goroutines" : "threads", text);
	fprintf(text, " %s", words_of(group));
	if (group->object)
		fprintf(text, " (%s%s)", group->nr_threads > 1 ? "such as " : "", group->object);
	else if (place->call && activity != ACTIVITY_FUTEX)
		fprintf(text, " (%s)", place->call);
	put_figures(text, group, choice->total_ns);
	wrap__write(out, "   ", text__close(&line));
	free(line.data);
	stack__write("       ", "in ", place->stack, group->doing.own_frame, choice->verbose, out);
	if (activity == ACTIVITY_KERNEL || choice->verbose ||
	    (!choice->total_ns && choice->is_understood) ||
	    (activity == ACTIVITY_RUNNING && !place->stack))
		stack__write("       ", "in the kernel's ", place->kernel_stack, 0, choice->verbose,
			     out);
}

void groups__write(const group_list *groups, const struct group_choice *choice, FILE *out)
{
	size_t nr = 0;

	vec__for_each(group, groups) {
		if (is_chosen(choice, *group) && (nr++ < choice->most || choice->verbose))
			write_group(*group, choice, out);
	}
	if (nr > choice->most && !choice->verbose)
		fprintf(out, "   and %zu smaller group%s, which -v shows\n", nr - choice->most,
			nr - choice->most == 1 ? "" : "s");
}

/* Whether some of them sleep where a program's own lock could be. */
static bool has_primitives(const group_list *groups)
{
	vec__for_each(group, groups) {
		if (!(*group)->doing.is_understood &&
		    words_for(futex_words, (*group)->doing.type, NULL))
			return true;
	}
	return false;
}

void groups__write_remedy(const group_list *groups, FILE *out)
{
	char *text = xformat(
		"If these are waiting for work, nothing is wrong with them. If they are in the middle "
		"of some, the delay is there.%s",
		has_primitives(groups) ?
			" To follow such a wait as a lock, name its function with --busy-in." :
			"");

	fputc('\n', out);
	wrap__write(out, "", text);
	free(text);
}

void gaps__put(FILE *text, const str_vec *gaps, bool verbose)
{
	size_t nr = verbose || gaps->nr <= FEW_GAPS + 1 ? gaps->nr : FEW_GAPS;

	for (size_t i = 0; i < nr; i++)
		fprintf(text, "%s%s%s", i ? " Also, " : " Not all could be seen: ", gaps->at[i],
			ends_with(gaps->at[i], ".") ? "" : ".");
	if (nr < gaps->nr)
		fprintf(text, " -v lists %zu more such gaps.", gaps->nr - nr);
}
