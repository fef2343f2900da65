// SPDX-License-Identifier: GPL-2.0
#include "model/diff.h"
#include "base/intern.h"
#include "base/text.h"

#include <math.h>

/* A row fails --fail-above only if it also grew by this share of the larger total. */
#define MIN_SHARE 0.01

/* An address means nothing in another run. */
static const char *stable_name(const char *name)
{
	return name && !starts_with(name, "0x") ? function_of(name) : NULL;
}

/* Runs that early releases saved do not tell an offset in a file from one in a function. */
static void find_stripped(struct diff *diff, const struct profile *run)
{
	const struct row *row;

	profile__for_each_row(row, run) {
		const char *file = stable_name(stack__caller(row->key.stack));

		if (row->key.stack && frame__is_offset(row->key.stack->frames))
			map__get(&diff->stripped, &file, sizeof(file), 0);
	}
}

static const struct stack *stable_caller(const struct diff *diff, const struct stack *stack)
{
	const char *name = stable_name(stack__caller(stack));

	if (name && map__find(&diff->stripped, &name, sizeof(name)))
		name = stack__caller(stack);
	return name ? stack__intern(&(struct frame){ .name = name }, 1) : NULL;
}

static struct change *change_at(struct changes *all, const struct diff *diff, const void *key,
				size_t size)
{
	struct change *change = map__find(&all->by_key, key, size);

	if (change)
		return change;
	change = map__add(&all->by_key, key, size, sizeof(*change));
	change->old =
		(struct side){ diff->total.old.seconds, .thread_ns = diff->total.old.thread_ns };
	change->new =
		(struct side){ diff->total.new.seconds, .thread_ns = diff->total.new.thread_ns };
	vec__push(&all->ranked, change);
	return change;
}

static struct change *change_of_row(struct diff *diff, const struct row *row)
{
	struct row name = { .key.source = row->key.source };
	const char *type = row->key.type;
	struct change *change;

	if (diff->dims & DIM_CALLER) {
		name.key.type = type;
		name.key.stack = stable_caller(diff, row->key.stack);
	} else if (type && (diff->dims & DIM_LOCK)) {
		name.key.type = lock_type__family(type);
	}
	if (diff->dims & DIM_LOCK)
		name.key.lock = stable_name(row->key.lock);
	if (diff->dims & DIM_THREAD)
		name.comm = row->comm;
	change = change_at(&diff->rows, diff, &name, offsetof(struct row, comm_time));
	change->row = name;
	return change;
}

static struct side *side_of(struct change *change, int run)
{
	return run ? &change->new : &change->old;
}

static double squares_in(const struct timing *timing)
{
	double squares = 0, total = 0, count = 0;

	for (u32 i = 0; i < timing->nr_buckets && timing->first_bucket + i < NR_BUCKETS; i++) {
		double low = bucket_low(timing->first_bucket + i);

		count += timing->buckets[i];
		total += low * timing->buckets[i];
		squares += low * low * timing->buckets[i];
	}
	if (total == 0)
		return squares_of(timing->count, timing->total, timing->max);
	/* The histogram gives only the shape: its bounds lie below the lengths. */
	return squares * count / timing->count * pow(timing->total / total, 2);
}

static void add_row(struct side *side, const struct row *row, bool knows_delay)
{
	side->waits += row->wait.count;
	side->wait_ns += row->wait.total;
	if (knows_delay && row->key.blame == BLAME_SCHEDULER)
		side->delay_ns += row->wait.total;
	else
		side->squares += squares_in(&row->wait);
}

static void add_rows(struct diff *diff, const struct profile runs[2], const struct filter *filter)
{
	bool knows_delay = runs[0].dims & runs[1].dims & DIM_HOLDER;
	const struct row *row;

	diff->total.knows_delay = knows_delay;
	for (int run = 0; run < 2; run++) {
		profile__for_each_row(row, &runs[run]) {
			struct change *change;

			if (!row->wait.count || !filter__passes(filter, &row->key))
				continue;
			change = change_of_row(diff, row);
			change->knows_delay = knows_delay;
			add_row(side_of(change, run), row, knows_delay);
			add_row(side_of(&diff->total, run), row, knows_delay);
		}
	}
}

static void add_finding(struct diff *diff, int run, const struct finding *finding)
{
	bool is_delay =
		finding->cause.kind == CAUSE_WAKEUP || finding->cause.kind == CAUSE_RUNQUEUE;
	struct side *side, *total = side_of(&diff->total, run);
	struct change *change;
	struct finding_key key;

	finding__key(finding, &key);
	for (u32 i = 0; i < key.nr_links; i++)
		key.links[i].lock = stable_name(key.links[i].lock);
	/* A new release runs in new containers, and has new sessions. */
	key.container = NULL;
	key.blocker = 0;
	/* A holder loses its CPU at a random place. */
	key.function = is_delay ? NULL : key.function;
	change = change_at(&diff->findings, diff, &key, finding_key__size(&key));
	side = side_of(change, run);
	if (!side->waits)
		change->finding = finding;
	side->waits += finding->count;
	side->wait_ns += finding->wait_ns;
	side->squares += squares_of(finding->count, finding->wait_ns, finding->max_ns);
	if (is_delay)
		total->delay_ns = MIN(total->delay_ns + finding->wait_ns, total->wait_ns);
}

static void add_bottleneck(struct diff *diff, int run, const struct bottleneck *bottleneck)
{
	u64 delay = bottleneck__time_of(bottleneck, CAUSE_WAKEUP) +
		    bottleneck__time_of(bottleneck, CAUSE_RUNQUEUE);
	struct bottleneck_key key = bottleneck->key;
	struct change *change;
	struct side *side;

	key.lock = stable_name(key.lock);
	change = change_at(&diff->bottlenecks, diff, &key, sizeof(key));
	side = side_of(change, run);
	if (!change->bottleneck || bottleneck->wait_ns > change->bottleneck->wait_ns) {
		change->bottleneck = bottleneck;
		change->duration = side->seconds * NSEC_PER_SEC;
	}
	change->knows_delay = true;
	side->waits += bottleneck->count;
	side->wait_ns += bottleneck->wait_ns;
	side->delay_ns += delay;
	side->squares +=
		squares_of(bottleneck->count, bottleneck->wait_ns - delay, bottleneck->max_ns);
}

/* A finding has just one of its waiters' stacks, so -S cannot choose among them. */
static void add_findings(struct diff *diff, const struct profile runs[2],
			 const struct filter *filter)
{
	diff->has_findings = runs[0].diagnosis && runs[1].diagnosis && !filter->functions.nr;
	diff->total.knows_delay |= diff->has_findings;
	for (int run = 0; diff->has_findings && run < 2; run++) {
		struct side *total = side_of(&diff->total, run);
		struct verdict_view *verdict = &diff->verdicts[run];

		verdict__build(verdict, runs[run].diagnosis, filter);
		vec__for_each(finding, &verdict->ranked)
			add_finding(diff, run, *finding);
		vec__for_each(bottleneck, &verdict->bottlenecks)
			add_bottleneck(diff, run, bottleneck);
		total->squares *= pow(1 - total->delay_ns / MAX(total->wait_ns, 1), 2);
	}
}

static double shift_of(const struct change *change)
{
	return side__rate(&change->new) - side__rate(&change->old);
}

static int largest_first(const void *left, const void *right)
{
	const struct change *a = *(const struct change *const *)left,
			    *b = *(const struct change *const *)right;

	return CMP(fabs(shift_of(b)), fabs(shift_of(a))) ?: CMP(b->new.wait_ns, a->new.wait_ns);
}

static double larger_total(const struct diff *diff)
{
	return MAX(side__rate(&diff->total.old), side__rate(&diff->total.new));
}

static void judge(struct changes *all, double scale)
{
	vec__for_each(change, &all->ranked)
		(*change)->trend = change__judge(*change, scale);
	vec__sort(&all->ranked, largest_first);
}

void diff__build(struct diff *diff, const struct profile runs[2], const struct filter *filter,
		 bool keeps_offsets)
{
	u32 common = runs[0].dims & runs[1].dims;

	*diff = (struct diff){ .dims = common & (DIM_CALLER | DIM_LOCK) ?: common & DIM_THREAD,
			       .sources = runs[0].sources | runs[1].sources };
	for (int run = 0; run < 2; run++) {
		struct side *total = side_of(&diff->total, run);

		total->seconds = (double)MAX(runs[run].duration, 1) / NSEC_PER_SEC;
		total->thread_ns =
			runs[run].diagnosis ? diagnosis__thread_time(runs[run].diagnosis) : 0;
		if (keeps_offsets)
			find_stripped(diff, &runs[run]);
	}
	add_rows(diff, runs, filter);
	add_findings(diff, runs, filter);
	diff->total.trend = change__judge(&diff->total, larger_total(diff));
	judge(&diff->rows, larger_total(diff));
	judge(&diff->findings, larger_total(diff));
	judge(&diff->bottlenecks, larger_total(diff));
}

void diff__release(struct diff *diff)
{
	map__clear(&diff->rows.by_key);
	map__clear(&diff->findings.by_key);
	map__clear(&diff->stripped);
	vec__free(&diff->rows.ranked);
	vec__free(&diff->findings.ranked);
	map__clear(&diff->bottlenecks.by_key);
	vec__free(&diff->bottlenecks.ranked);
	verdict__release(&diff->verdicts[0]);
	verdict__release(&diff->verdicts[1]);
}

static double growth(double old, double new)
{
	if (old == new)
		return 0;
	return old > 0 ? 100 * (new / old - 1) : INFINITY;
}

double change__growth(const struct change *change)
{
	return growth(side__rate(&change->old), side__rate(&change->new));
}

double change__held_growth(const struct change *change)
{
	return growth(side__held_rate(&change->old), side__held_rate(&change->new));
}

const struct change *diff__worse_than(const struct diff *diff, double percent)
{
	if (change__growth(&diff->total) > percent)
		return &diff->total;
	vec__for_each(change, &diff->rows.ranked) {
		if (change__growth(*change) > percent &&
		    shift_of(*change) >= MIN_SHARE * larger_total(diff))
			return *change;
	}
	return NULL;
}
