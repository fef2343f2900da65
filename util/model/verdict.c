// SPDX-License-Identifier: GPL-2.0
/*
 * Whether locks are the problem.
 *
 * Few waits for the locks that we know prove nothing, since a pool or a row lock sleeps on the same
 * condition variable as an idle worker. So the time that is no such wait is in groups, each either
 * understood or not, and there are three answers:
 *
 *   locks         the waits matter, and the doubtful sleeps beside them are not far larger
 *   not_locks     they do not, nor would the doubtful sleeps, and nothing was left unread
 *   cannot_tell   anything else
 *
 * Waits are measured against the time of work, because a thousand idle threads do not make one any
 * less harmful. But those that are small by themselves must also have 1% of all the threads' time.
 */
#include "model/verdict.h"

#include <string.h>

#define LITTLE_PERCENT_OF_WORK 5
#define NEGLIGIBLE_PERCENT 1
/* A wait of this length is a stall that somebody noticed, however busy the other threads were. */
#define STALL_NS (100 * NSEC_PER_MSEC)
#define LONG_STALL_NS (500 * NSEC_PER_MSEC)
/* A program that hardly runs is not slow for less than this. */
#define LEAST_NS NSEC_PER_MSEC
/* So many times the waits, in sleeps that may be waits too, makes those the likelier problem. */
#define FAR_LARGER 10
/* Short sleeps are sampled, so their groups add up to the exact time only roughly. */
#define SAMPLING_ERROR_PERCENT 25
#define LOST_PERCENT 1
/* Any machine skips a few probes. Had such a wait been long, its sleep would be among the doubtful.
 */
#define FEW_SKIPPED 32
#define IDLE_PERCENT_OF_FULL 10
#define MUCH_PERCENT_FOR_CPUS 20

const char *const verdict_names[NR_VERDICTS] = {
	[VERDICT_LOCKS] = "locks",
	[VERDICT_NOT_LOCKS] = "not_locks",
	[VERDICT_CANNOT_TELL] = "cannot_tell",
};

struct link link__of_key(const struct row_key *key)
{
	return (struct link){ .source = key->source,
			      .type = key->type,
			      .lock = key->lock,
			      .mode = key->mode,
			      .runtime = key->runtime,
			      .object = key->object,
			      .addr = key->addr };
}

struct row_key link__row_key(const struct link *link)
{
	return (struct row_key){ .source = link->source,
				 .type = link->type,
				 .lock = link->lock,
				 .mode = link->mode,
				 .runtime = link->runtime,
				 .object = link->object,
				 .addr = link->addr };
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = *(const struct finding *const *)left,
			     *b = *(const struct finding *const *)right;
	int order = CMP(b->wait_ns, a->wait_ns) ?: CMP(a->cause.kind, b->cause.kind);

	order = order ?: strcmp(a->chain->lock ?: "", b->chain->lock ?: "");
	return order ?: stack__compare(a->cause.place.stack, b->cause.place.stack);
}

void verdict__build(struct verdict_view *verdict, const struct diagnosis *diagnosis,
		    const struct filter *filter)
{
	const struct finding *finding;

	*verdict = (struct verdict_view){ .diagnosis = diagnosis };
	if (!diagnosis)
		return;
	verdict->waited_ns = diagnosis->omitted_ns;
	verdict->explained_ns = diagnosis->omitted_ns - diagnosis->omitted_unknown_ns;
	map__for_each(finding, &diagnosis->findings) {
		struct row_key key = link__row_key(finding->chain);

		if (filter && !filter__passes(filter, &key)) {
			verdict->filtered_ns += finding->wait_ns;
			continue;
		}
		vec__push(&verdict->ranked, finding);
		verdict->waited_ns += finding->wait_ns;
		if (finding->cause.kind == CAUSE_PROFILER)
			verdict->profiler_ns += finding->wait_ns;
		else
			verdict->longest_ns = MAX(verdict->longest_ns, finding->max_ns);
		if (finding->cause.kind != CAUSE_UNKNOWN)
			verdict->explained_ns += finding->wait_ns;
	}
	vec__sort(&verdict->ranked, compare_findings);
	bottlenecks__build(&verdict->bottlenecks, &verdict->ranked);
}

/* The time that the waits are compared with. */
struct context {
	u64 thread_ns;
	u64 queued_ns; /* in doubtful sleeps that threads end, as they do those in a queue for a
			  lock */
};

/* On a whole machine, the sleepers of other programs say nothing about the one that waits most. */
static struct context context_of(const struct verdict_view *verdict)
{
	const struct diagnosis *diagnosis = verdict->diagnosis;
	u32 pid = verdict->ranked.nr ? verdict->ranked.at[0]->waiters.pid : 0;
	struct context context = { .thread_ns = verdict->waited_ns };

	vec__for_each(each, &verdict->groups) {
		const struct time_group *group = *each;

		if (diagnosis->is_of_machine && group->who.pid != pid)
			continue;
		context.thread_ns += group->ns;
		if (!group->doing.is_understood && group->was_woken &&
		    group->doing.activity == ACTIVITY_FUTEX)
			context.queued_ns += group->ns;
	}
	if (!diagnosis->is_of_machine)
		context.thread_ns = diagnosis__thread_time(diagnosis);
	return context;
}

/* Records may have been lost, and runs that earlier releases saved have no groups at all. */
static u64 unrecorded_time(const struct verdict_view *verdict)
{
	u64 asleep = verdict->diagnosis->time_in[ACTIVITY_KERNEL];
	u64 known = verdict->waited_ns + verdict->filtered_ns;

	for (int i = FIRST_IDLE_ACTIVITY; i < NR_ACTIVITIES; i++)
		asleep += verdict->diagnosis->time_in[i];
	vec__for_each(group, &verdict->groups) {
		enum activity activity = (*group)->doing.activity;

		if ((activity == ACTIVITY_KERNEL || activity >= FIRST_IDLE_ACTIVITY) &&
		    !is_goroutine((*group)->who.tid))
			known += (*group)->ns;
	}
	return known < asleep - asleep / 100 * SAMPLING_ERROR_PERCENT ? asleep - known : 0;
}

static bool matters(const struct verdict_view *verdict, u64 ns)
{
	return ns >= LEAST_NS && ns >= verdict->working_ns / 100 * LITTLE_PERCENT_OF_WORK;
}

static bool is_negligible(const struct verdict_view *verdict, u64 ns, u64 longest_ns)
{
	return longest_ns < STALL_NS && ns < verdict->negligible_ns;
}

void verdict__judge(struct verdict_view *verdict, const struct profile *run, u64 nr_waits)
{
	u64 waited = verdict->waited_ns - verdict->profiler_ns, longest = verdict->longest_ns;
	/* On average, half a thread waits all the time. */
	u64 large_ns = run->duration / 2;
	struct context context;
	bool waits_matter;

	if (!verdict->diagnosis)
		return;
	time_groups__rank(&verdict->diagnosis->groups, &verdict->groups);
	bottlenecks__predict(&verdict->bottlenecks, &verdict->ranked, verdict->diagnosis,
			     run->duration);
	context = context_of(verdict);
	for (int i = 0; i < FIRST_IDLE_ACTIVITY; i++)
		verdict->working_ns += verdict->diagnosis->time_in[i];
	verdict->doubtful_ns = verdict->unrecorded_ns = unrecorded_time(verdict);
	vec__for_each(group, &verdict->groups)
		verdict->doubtful_ns += (*group)->doing.is_understood ? 0 : (*group)->ns;
	verdict->negligible_ns = MIN(context.thread_ns / 100 * NEGLIGIBLE_PERCENT, large_ns);
	verdict->has_doubt = matters(verdict, verdict->doubtful_ns) &&
			     verdict->doubtful_ns >= MIN(verdict->negligible_ns, STALL_NS);
	verdict->has_lost_waits =
		losses__events(&run->lost) >
		nr_waits / 100 * LOST_PERCENT + MIN(run->lost.count[LOSS_SKIPPED], FEW_SKIPPED);

	waits_matter = longest >= STALL_NS ||
		       (matters(verdict, waited) && !is_negligible(verdict, waited, longest));
	if (waits_matter && waited < large_ns && longest < LONG_STALL_NS &&
	    context.queued_ns / FAR_LARGER > waited) {
		waits_matter = false;
		verdict->has_doubt = true;
	}
	if (waits_matter || verdict->diagnosis->stall.begin)
		verdict->kind = VERDICT_LOCKS;
	else if (verdict->has_doubt || verdict->has_lost_waits || run->filters ||
		 profile__has_gaps(run))
		verdict->kind = VERDICT_CANNOT_TELL;
	else
		verdict->kind = VERDICT_NOT_LOCKS;
}

bool verdict__is_negligible(const struct verdict_view *verdict, const struct bottleneck *bottleneck)
{
	return is_negligible(verdict, bottleneck->wait_ns, bottleneck->max_ns);
}

u64 verdict__time_for_cpus(const struct verdict_view *verdict)
{
	u64 ns = 0;

	vec__for_each(bottleneck, &verdict->bottlenecks)
		ns += bottleneck__time_of(bottleneck, CAUSE_RUNQUEUE) +
		      bottleneck__time_of(bottleneck, CAUSE_WAKEUP);
	return ns;
}

bool verdict__lacks_cpus(const struct verdict_view *verdict)
{
	const struct diagnosis *diagnosis = verdict->diagnosis;

	return diagnosis->idle_cpu_ns < diagnosis->cpu_ns / 100 * IDLE_PERCENT_OF_FULL &&
	       verdict__time_for_cpus(verdict) >= verdict->waited_ns / 100 * MUCH_PERCENT_FOR_CPUS;
}

void verdict__release(struct verdict_view *verdict)
{
	bottlenecks__release(&verdict->bottlenecks);
	vec__free(&verdict->ranked);
	vec__free(&verdict->groups);
}
