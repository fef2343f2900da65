// SPDX-License-Identifier: GPL-2.0
#include "analysis/repeats.h"
#include "base/units.h"

#define COUNTING_NS (60 * NSEC_PER_SEC)
#define REMEMBERED_NS (600 * NSEC_PER_SEC)
/* A repeat is news again if it is this many times as long. */
#define WORSE 2
#define MAX_KINDS 256

struct root_cause {
	struct link_key link;
	const char *function;
	u64 kind;
};

struct kind {
	u64 id, longest_logged, last_seen;
	u64 count, first_counted;
	struct diagnosis *longest; /* of those counted */
};

static struct root_cause root_of(const struct diagnosis *diagnosis)
{
	const struct finding *top = diagnosis__largest(diagnosis);
	struct root_cause root = {};

	if (!top)
		return root;
	root.link = link__key(finding__last_link(top));
	root.kind = top->cause.kind;
	/* Where samples or the scheduler catch a holder differs from time to time. */
	if (root.kind != CAUSE_RUNNING && root.kind != CAUSE_RUNQUEUE &&
	    root.kind != CAUSE_THROTTLED)
		root.function = place__function(top->cause.place.stack ? &top->cause.place :
									 &top->waiters.place);
	return root;
}

static void log_count(struct repeats *all, struct kind *kind)
{
	struct profile run = { .diagnosis = kind->longest };

	if (kind->count)
		all->log(&(struct stall_entry){ .id = kind->id,
						.run = &run,
						.repeats = kind->count },
			 all->context);
	profile__clear(&run);
	kind->longest = NULL;
	kind->count = 0;
}

static struct kind *meet(struct repeats *all, const struct diagnosis *diagnosis, u64 now)
{
	struct root_cause root = root_of(diagnosis);
	struct kind *kind = map__get(&all->kinds, &root, sizeof(root), sizeof(*kind));

	map__move_to_end(&all->kinds, kind);
	kind->last_seen = now;
	return kind;
}

u64 repeats__news_from(const struct repeats *all, const struct diagnosis *diagnosis)
{
	struct root_cause root = root_of(diagnosis);
	const struct kind *kind = map__find(&all->kinds, &root, sizeof(root));

	return kind ? kind->longest_logged * WORSE : 0;
}

void repeats__remember(struct repeats *all, u64 id, const struct diagnosis *diagnosis, u64 now)
{
	struct kind *kind = meet(all, diagnosis, now);

	if (diagnosis->stall.duration < kind->longest_logged * WORSE)
		return;
	log_count(all, kind);
	kind->id = id;
	kind->longest_logged = diagnosis->stall.duration;
}

void repeats__count(struct repeats *all, const struct diagnosis *diagnosis, u64 now)
{
	struct kind *kind = meet(all, diagnosis, now);
	struct diagnosis findings = *diagnosis;

	if (!kind->count++)
		kind->first_counted = now;
	if (kind->longest && kind->longest->stall.duration >= diagnosis->stall.duration)
		return;
	diagnosis__free(kind->longest);
	kind->longest = NULL;
	findings.timeline = NULL;
	diagnosis__merge(&kind->longest, &findings);
}

void repeats__settle(struct repeats *all, u64 now)
{
	struct kind *kind, *next;

	map__for_each_safe(kind, next, &all->kinds) {
		bool is_over = map__size(&all->kinds) > MAX_KINDS ||
			       now - kind->last_seen >= REMEMBERED_NS;

		if (is_over || now - kind->first_counted >= COUNTING_NS)
			log_count(all, kind);
		if (is_over)
			map__remove(&all->kinds, kind);
	}
}

void repeats__release(struct repeats *all)
{
	struct kind *kind;

	map__for_each(kind, &all->kinds)
		diagnosis__free(kind->longest);
	map__clear(&all->kinds);
}
