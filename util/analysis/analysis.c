// SPDX-License-Identifier: GPL-2.0
#include "analysis/analysis.h"
#include "analysis/blame.h"
#include "model/timeline.h"

#include <string.h>

static struct profile empty_profile(const struct setup *setup)
{
	return (struct profile){ .sources = setup->sources,
				 .dims = setup->dims,
				 .measures = setup->measures,
				 .max_rows = setup->max_rows };
}

void analysis__init(struct analysis *a, const struct setup *setup, bool draws_timeline)
{
	*a = (struct analysis){
		.setup = *setup,
		.profile = empty_profile(setup),
		.chains = { &a->setup.filter, .by_caller = setup->by_caller,
			    .times = setup->gives_verdict ? &a->times : NULL },
		.times.own_pid = setup->own_pid,
		.stalls = { .threshold = setup->threshold,
			    .attention = setup->attention,
			    .filter = &a->setup.filter,
			    .model = &a->profile,
			    .draws_around = draws_timeline },
	};
	window__init(&a->window, setup->purpose == FOR_TABLES ? WINDOW_BYTES : WINDOW_BYTES / 2);
	a->window.own_pid = setup->own_pid;
	if (draws_timeline && setup->purpose != FOR_STALLS)
		a->chains.timeline = xzalloc(1, sizeof(*a->chains.timeline));
}

/* The waits that have ended by then are explained in this step. */
static u64 last_end(const struct step *step)
{
	return step->is_last ? ~0ULL : step->time;
}

void analysis__request(struct analysis *a, const struct step *step)
{
	a->window.takes_requests = true;
	if (a->setup.purpose == FOR_STALLS)
		stalls__request(&a->stalls, &a->window, step);
	else if (a->setup.purpose != FOR_TABLES)
		chains__request(&a->chains, &a->window, &a->window.waits, last_end(step));
	a->window.takes_requests = false;
}

void analysis__step(struct analysis *a, const struct step *step)
{
	window__record(&a->window, EVENT_STEP, 0, step);
	if (a->chains.timeline)
		a->chains.timeline->epoch = step->epoch;
	if (a->setup.purpose == FOR_STALLS)
		stalls__settle(&a->stalls, &a->window, step);
	else if (a->setup.purpose != FOR_TABLES)
		chains__settle(&a->chains, &a->window, last_end(step), &a->profile);
	else
		blame__settle(&a->window, last_end(step), &a->profile);
}

static void add_diagnosis(struct analysis *a, const struct totals *totals)
{
	struct diagnosis *diagnosis = a->profile.diagnosis ?: xzalloc(1, sizeof(*diagnosis));

	memcpy(diagnosis->time_in, totals->time_in, sizeof(diagnosis->time_in));
	diagnosis->nr_threads = totals->nr_threads;
	diagnosis->cpu_ns = totals->cpu_ns;
	diagnosis->idle_cpu_ns = totals->idle_cpu_ns;
	chains__take(&a->chains, diagnosis);
	diagnosis->target = a->setup.target;
	diagnosis->is_of_machine = a->setup.is_of_machine;
	a->profile.diagnosis = diagnosis;
}

void analysis__report(struct analysis *a, const struct totals *totals, struct profile *into)
{
	window__record(&a->window, EVENT_TOTALS, 0, totals);
	if (a->setup.purpose != FOR_TABLES)
		add_diagnosis(a, totals);
	profile__clear(into);
	*into = a->profile;
	into->start_time = totals->start_time;
	into->duration = totals->duration;
	into->hidden_ns = totals->hidden_ns;
	into->has_filtered = totals->has_filtered;
	into->lost = totals->lost;
	into->overhead = totals->overhead;
	a->profile = empty_profile(&a->setup);
}

void analysis__release(struct analysis *a)
{
	stalls__release(&a->stalls);
	chains__release(&a->chains);
	thread_times__release(&a->times);
	window__release(&a->window);
	profile__clear(&a->profile);
}
