/* SPDX-License-Identifier: GPL-2.0 */
/* Bottlenecks: all the waiting that one change would remove. */
#ifndef PERF_LOCKS_MODEL_BOTTLENECK_H
#define PERF_LOCKS_MODEL_BOTTLENECK_H

#include "model/finding.h"

/* It is compared as bytes. */
struct bottleneck_key {
	const char *type, *lock, *table; /* the family of the last lock; its name has no offset */
	u32 source;
	u32 kind; /* a cause that is no part of a critical section, such as a deadlock; or 0 */
	const char *section; /* a function or a statement; NULL if none is known */
};

/* One state of the holders. */
struct bottleneck_cause {
	const struct finding *largest;
	u64 wait_ns;
};

enum gain_limit {
	GAIN_UNKNOWN,
	GAIN_LIMIT_THREADS,
	GAIN_LIMIT_CPU,
	GAIN_LIMIT_LOCK,
};

struct bottleneck {
	struct bottleneck_key key;
	const struct finding *main;  /* the one that says best what the holders did */
	const struct frame *section; /* NULL for a statement */
	u32 nr_names;		     /* of its locks, as with those in an array */
	u64 wait_ns, max_ns, before_ns, estimated_ns, error_ns; /* as in a finding */
	u64 count;						/* at least so many waits */
	u64_vec findings;					/* their indexes, largest first */
	VEC(struct bottleneck_cause) causes;			/* largest first */
	/* Where the holders waited for answers: the states of those that worked on them. */
	VEC(struct bottleneck_cause) callees;
	VEC(struct finding *) shortened; /* its own: see finding__up_to_calls() */
	double gain;			 /* see gain.c */
	enum gain_limit gain_limit;
};

typedef VEC(struct bottleneck) bottleneck_vec;

/* Each of @findings goes into one. They come largest first, and point into the findings. */
void bottlenecks__build(bottleneck_vec *all, const finding_list *findings);
void bottlenecks__release(bottleneck_vec *all);
/* The key of that link's family, with no section. */
struct bottleneck_key finding__family(const struct finding *finding, u32 link);
/* Its last link, which stands for all of its locks. */
struct link bottleneck__link(const struct bottleneck *bottleneck);
u64 bottleneck__time_of(const struct bottleneck *bottleneck, enum cause_kind kind);
/* Its section, or the program's own frame of its holder or waiters, if that has no symbol. */
const struct frame *bottleneck__nameless_frame(const struct bottleneck *bottleneck);
/* Whether no hold is slow, and the waiting comes from their number. */
bool bottleneck__is_taken_too_often(const struct bottleneck *bottleneck, u64 duration);

/* gain.c */
void bottlenecks__predict(bottleneck_vec *all, const finding_list *findings,
			  const struct diagnosis *diagnosis, u64 duration);
bool bottleneck__gains_nothing(const struct bottleneck *bottleneck);

#endif
