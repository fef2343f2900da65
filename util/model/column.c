// SPDX-License-Identifier: GPL-2.0
#include "model/column.h"
#include "base/text.h"

#include <string.h>

const struct column columns[NR_COLUMNS] = {
	{ "contended", "contended", STAT_COUNT, false },
	{ "wait_total", "total wait", STAT_TOTAL, false },
	{ "wait_max", "max wait", STAT_MAX, false },
	{ "wait_min", "min wait", STAT_MIN, false },
	{ "avg_wait", "avg wait", STAT_AVG, false },
	{ "wait_p50", "p50 wait", STAT_P50, false },
	{ "wait_p99", "p99 wait", STAT_P99, false },
	{ "wait_p999", "p99.9 wait", STAT_P999, false },
	{ "acquired", "acquired", STAT_ACQUIRED, false },
	{ "failed", "failed", STAT_FAILED, false },
	{ "unfinished", "unfinished", STAT_UNFINISHED, false },
	{ "hold_total", "total hold", STAT_TOTAL, true },
	{ "hold_max", "max hold", STAT_MAX, true },
	{ "hold_min", "min hold", STAT_MIN, true },
	{ "avg_hold", "avg hold", STAT_AVG, true },
	{ "hold_p50", "p50 hold", STAT_P50, true },
	{ "hold_p99", "p99 hold", STAT_P99, true },
};

static const struct column acquired_with_holds = { "acquired", "acquired", STAT_COUNT, true };

void column_list__count_holds(struct column_list *list)
{
	for (size_t i = 0; i < list->nr; i++) {
		if (list->at[i]->statistic == STAT_ACQUIRED)
			list->at[i] = &acquired_with_holds;
	}
}

const struct column *column__by_name(const char *name)
{
	for (size_t i = 0; i < NR_COLUMNS; i++) {
		if (!strcmp(name, columns[i].name))
			return &columns[i];
	}
	return NULL;
}

u64 column__value(const struct column *column, const struct row *row)
{
	const struct timing *timing = column->of_holds ? &row->hold : &row->wait;

	switch (column->statistic) {
	case STAT_COUNT:
		return timing->count;
	case STAT_ACQUIRED:
		return timing->count - timing->failed - timing->unfinished;
	case STAT_FAILED:
		return timing->failed;
	case STAT_UNFINISHED:
		return timing->unfinished;
	case STAT_TOTAL:
		return timing->total;
	case STAT_MAX:
		return timing->max;
	case STAT_MIN:
		return timing->min;
	case STAT_AVG:
		return timing__avg(timing);
	case STAT_P50:
		return timing__percentile(timing, 500);
	case STAT_P99:
		return timing__percentile(timing, 990);
	case STAT_P999:
		return timing__percentile(timing, 999);
	}
	return 0;
}

bool column__is_time(const struct column *column)
{
	return column->statistic >= STAT_TOTAL;
}

char *column__names(void)
{
	struct text_buffer buffer;
	FILE *out = text__open(&buffer);

	for (size_t i = 0; i < NR_COLUMNS; i++)
		fprintf(out, "%s%s", i ? ", " : "", columns[i].name);
	return text__close(&buffer);
}

void column_list__add(struct column_list *list, const struct column *column)
{
	for (size_t i = 0; i < list->nr; i++) {
		if (list->at[i] == column)
			return;
	}
	list->at[list->nr++] = column;
}
