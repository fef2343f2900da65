// SPDX-License-Identifier: GPL-2.0
#include "model/verdict.h"

#include <string.h>

#define LITTLE_PERCENT 5
/* One wait of this length is a stall that somebody noticed, however busy the other threads were. */
#define STALL_NS (100 * NSEC_PER_MSEC)
/* A program that hardly runs is not slow for less than this part of the trace. */
#define TRIFLE_NS NSEC_PER_MSEC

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

		if (filter && !filter__passes(filter, &key))
			continue;
		vec__push(&verdict->ranked, finding);
		verdict->waited_ns += finding->wait_ns;
		verdict->longest_ns = MAX(verdict->longest_ns, finding->max_ns);
		if (finding->cause.kind != CAUSE_UNKNOWN)
			verdict->explained_ns += finding->wait_ns;
	}
	vec__sort(&verdict->ranked, compare_findings);
}

/* Against the time of work: a thousand idle threads do not make a wait any less harmful. */
bool verdict__is_little(const struct verdict_view *verdict)
{
	u64 working = 0;

	for (int i = 0; i < FIRST_IDLE_ACTIVITY; i++)
		working += verdict->diagnosis->time_in[i];
	if (verdict->waited_ns < TRIFLE_NS)
		return true;
	return verdict->longest_ns < STALL_NS &&
	       verdict->waited_ns < working / 100 * LITTLE_PERCENT;
}

void verdict__release(struct verdict_view *verdict)
{
	vec__free(&verdict->ranked);
}
