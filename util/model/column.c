// SPDX-License-Identifier: GPL-2.0
#include "model/column.h"
#include "base/text.h"

#include <string.h>

const struct column columns[NR_COLUMNS] = {
	{ "contended", "contended", STAT_COUNT, MEASURE_WAIT },
	{ "wait_total", "total wait", STAT_TOTAL, MEASURE_WAIT },
	{ "wait_max", "max wait", STAT_MAX, MEASURE_WAIT },
	{ "wait_min", "min wait", STAT_MIN, MEASURE_WAIT },
	{ "avg_wait", "avg wait", STAT_AVG, MEASURE_WAIT },
	{ "wait_p50", "p50 wait", STAT_P50, MEASURE_WAIT },
	{ "wait_p99", "p99 wait", STAT_P99, MEASURE_WAIT },
	{ "wait_p999", "p99.9 wait", STAT_P999, MEASURE_WAIT },
	{ "acquired", "acquired", STAT_ACQUIRED, MEASURE_WAIT },
	{ "failed", "failed", STAT_FAILED, MEASURE_WAIT },
	{ "unfinished", "unfinished", STAT_UNFINISHED, MEASURE_WAIT },
	{ "hold_total", "total hold", STAT_TOTAL, MEASURE_HOLD },
	{ "hold_max", "max hold", STAT_MAX, MEASURE_HOLD },
	{ "hold_min", "min hold", STAT_MIN, MEASURE_HOLD },
	{ "avg_hold", "avg hold", STAT_AVG, MEASURE_HOLD },
	{ "hold_p50", "p50 hold", STAT_P50, MEASURE_HOLD },
	{ "hold_p99", "p99 hold", STAT_P99, MEASURE_HOLD },
	{ "unslept", "unslept", STAT_COUNT, MEASURE_UNSLEPT },
	{ "unslept_total", "unslept time", STAT_TOTAL, MEASURE_UNSLEPT },
};

static const struct column acquired_with_holds = { "acquired", "acquired", STAT_COUNT,
						   MEASURE_HOLD };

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
	const struct timing *timing = row__timing(row, column->measure);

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
