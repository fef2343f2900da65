// SPDX-License-Identifier: GPL-2.0
#include "output/label.h"

static const struct {
	const char *header;
	u32 dims; /* shown with any of these */
} labels[NR_LABELS] = {
	[LABEL_SOURCE] = { "source", 0 },
	/* perf heads the thread id so. */
	[LABEL_TID] = { "pid", DIM_THREAD },
	[LABEL_COMM] = { "comm", DIM_THREAD },
	[LABEL_CGROUP] = { "cgroup", DIM_CGROUP },
	[LABEL_ADDR] = { "address", DIM_ADDR },
	[LABEL_LOCK] = { "symbol", DIM_LOCK },
	[LABEL_TYPE] = { "type", DIM_CALLER | DIM_LOCK },
	[LABEL_CALLER] = { "caller", DIM_CALLER },
};

struct label_list labels__of_view(const struct view *view)
{
	bool mixed = __builtin_popcount(view->profile.sources) > 1;
	struct label_list list = {};

	for (enum label label = 0; label < NR_LABELS; label++) {
		if (label == LABEL_SOURCE ? mixed : labels[label].dims & view->profile.dims)
			list.at[list.nr++] = label;
	}
	return list;
}

const char *label__header(enum label label)
{
	return labels[label].header;
}

static char *caller_text(const struct stack *stack)
{
	const char *line = stack ? frame__line(stack->frames) : NULL;

	return line ? xasprintf("%s (%s)", stack__caller(stack), line) :
		      xstrdup(stack__caller(stack));
}

char *label__text(enum label label, const struct row *row)
{
	const struct row_key *key = &row->key;

	switch (label) {
	case LABEL_SOURCE:
		return xstrdup(source_names[key->source]);
	case LABEL_TID:
		return xasprintf("%d", (int)key->tid);
	case LABEL_COMM:
		return row->comm ? xstrdup(row->comm) : xasprintf(":%d", (int)key->tid);
	case LABEL_CGROUP:
		return xstrdup(key->cgroup ?: UNKNOWN_NAME);
	case LABEL_ADDR:
		return xasprintf("%016llx", key->addr);
	case LABEL_LOCK:
		return xstrdup(key->lock ?: "");
	case LABEL_TYPE:
		return xstrdup(key->type ?: "");
	case LABEL_CALLER:
	default:
		return caller_text(key->stack);
	}
}
