/* SPDX-License-Identifier: GPL-2.0 */
/* The figures of a row. This one table drives -F, -k, every tabular output and the help. */
#ifndef PERF_LOCKS_MODEL_COLUMN_H
#define PERF_LOCKS_MODEL_COLUMN_H

#include "model/profile.h"

enum statistic {
	STAT_COUNT,
	STAT_ACQUIRED,
	STAT_FAILED,
	STAT_UNFINISHED,
	/* The rest are times. */
	STAT_TOTAL,
	STAT_MAX,
	STAT_MIN,
	STAT_AVG,
	STAT_P50,
	STAT_P99,
	STAT_P999,
};

struct column {
	const char *name;
	const char *header;
	enum statistic statistic;
	enum measure measure;
};

#define NR_COLUMNS 19

extern const struct column columns[NR_COLUMNS];

struct column_list {
	const struct column *at[NR_COLUMNS];
	size_t nr;
};

const struct column *column__by_name(const char *name);
u64 column__value(const struct column *column, const struct row *row);
bool column__is_time(const struct column *column);
/* All the names; the caller frees it. */
char *column__names(void);
/* Where holds are timed, "acquired" counts those, and not only the waits that got the lock. */
void column_list__count_holds(struct column_list *list);
/* Does nothing if the list has it. */
void column_list__add(struct column_list *list, const struct column *column);

#endif
