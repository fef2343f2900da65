// SPDX-License-Identifier: GPL-2.0
#include "output/label.h"
#include "base/intern.h"

static const struct {
	const char *header;
	u32 dims; /* shown with any of these */
} labels[NR_LABELS] = {
	[LABEL_SOURCE] = { "source", 0 },
	/* perf heads the thread id so. */
	[LABEL_TID] = { "pid", DIM_THREAD },
	[LABEL_COMM] = { "comm", DIM_THREAD },
	[LABEL_BACKEND] = { "backend", DIM_THREAD },
	[LABEL_CGROUP] = { "cgroup", DIM_CGROUP },
	[LABEL_ADDR] = { "address", DIM_ADDR },
	[LABEL_LOCK] = { "symbol", DIM_LOCK },
	[LABEL_TYPE] = { "type", DIM_CALLER | DIM_LOCK | DIM_QUERY },
	[LABEL_MODE] = { "mode", DIM_CALLER | DIM_QUERY },
	[LABEL_CALLER] = { "caller", DIM_CALLER },
	[LABEL_HOLDER_TID] = { "owner pid", DIM_HOLDER },
	[LABEL_HOLDER] = { "owner", DIM_HOLDER },
	[LABEL_HOLDER_CALLER] = { "released in", DIM_HOLDER },
	[LABEL_QUERY] = { "query", DIM_QUERY },
};

static bool is_shown(enum label label, const struct profile *profile)
{
	if (label == LABEL_SOURCE)
		return __builtin_popcount(profile->sources) > 1;
	if ((label == LABEL_BACKEND || label == LABEL_MODE) &&
	    !(profile->sources & BIT(SOURCE_POSTGRES)))
		return false;
	if (label == LABEL_HOLDER_CALLER && !(profile->dims & DIM_CALLER))
		return false;
	return labels[label].dims & profile->dims;
}

struct label_list labels__of_view(const struct view *view)
{
	struct label_list list = {};

	for (enum label label = 0; label < NR_LABELS; label++) {
		if (is_shown(label, &view->profile))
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

	return line ? xformat("%s (%s)", stack__caller(stack), line) :
		      xstrcopy(stack__caller(stack));
}

const char *row__holder(const struct row *row)
{
	if (row->key.blame == BLAME_HOLDER)
		return row->holder_comm ?: internf(":%u", row->key.holder_tid);
	return row->key.blame == BLAME_SCHEDULER ? "(scheduling delay)" :
	       row->key.blame			 ? "(unknown holder)" :
						   "";
}

char *label__text(enum label label, const struct row *row)
{
	const struct row_key *key = &row->key;
	char address[ADDRESS_TEXT_SIZE];

	switch (label) {
	case LABEL_SOURCE:
		return xstrcopy(source_names[key->source]);
	case LABEL_TID:
		return xformat("%d", (int)key->tid);
	case LABEL_COMM:
		return row->comm ? xstrcopy(row->comm) : xformat(":%d", (int)key->tid);
	case LABEL_CGROUP:
		return xstrcopy(key->cgroup ?: UNKNOWN_NAME);
	case LABEL_ADDR:
		return xformat("%016llx", key->addr);
	case LABEL_LOCK:
		return xstrcopy(row_key__lock(key, address) ?: "");
	case LABEL_TYPE:
		return xstrcopy(key->type ?: "");
	case LABEL_BACKEND:
		return xstrcopy(row->backend ?: "");
	case LABEL_MODE:
		return xstrcopy(key->mode ?: "");
	case LABEL_HOLDER_TID:
		return key->blame == BLAME_HOLDER ? xformat("%u", key->holder_tid) : xstrcopy("-");
	case LABEL_HOLDER:
		return xstrcopy(row__holder(row));
	case LABEL_HOLDER_CALLER:
		return key->blame == BLAME_HOLDER ? caller_text(key->holder_stack) : xstrcopy("");
	case LABEL_QUERY:
		return xstrcopy(key->query ?: "");
	case LABEL_CALLER:
	default:
		return caller_text(key->stack);
	}
}
