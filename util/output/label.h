/* SPDX-License-Identifier: GPL-2.0 */
/* The cells that say which row this is, for every tabular output. */
#ifndef PERF_LOCKS_OUTPUT_LABEL_H
#define PERF_LOCKS_OUTPUT_LABEL_H

#include "model/view.h"

enum label {
	LABEL_SOURCE,
	LABEL_TID,
	LABEL_COMM,
	LABEL_BACKEND,
	LABEL_CGROUP,
	LABEL_ADDR,
	LABEL_LOCK,
	LABEL_TYPE,
	LABEL_MODE,
	LABEL_CALLER,
	LABEL_HOLDER_TID,
	LABEL_HOLDER,
	LABEL_HOLDER_CALLER,
	LABEL_QUERY,
	NR_LABELS,
};

struct label_list {
	enum label at[NR_LABELS];
	size_t nr;
};

/* The labels that tell this view's rows apart, in order. */
struct label_list labels__of_view(const struct view *view);
const char *label__header(enum label label);
/* The holder's thread name, or what stands for time that is no holder's. */
const char *row__holder(const struct row *row);
/* Not escaped. The caller frees it. */
char *label__text(enum label label, const struct row *row);

#endif
