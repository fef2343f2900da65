// SPDX-License-Identifier: GPL-2.0
#include "output/diff.h"
#include "base/text.h"
#include "base/units.h"
#include "output/json.h"

#include <math.h>

char *change__name(const struct diff *diff, const struct change *change)
{
	const struct row_key *key = &change->row.key;
	const char *source =
		__builtin_popcount(diff->sources) > 1 ? source_names[key->source] : NULL;
	const char *caller = diff->dims & DIM_CALLER ? stack__caller(key->stack) : NULL;
	const char *parts[] = { source, key->type, key->lock, caller, change->row.comm };
	struct text_buffer name;

	if (change == &diff->total)
		return xstrcopy("total");
	text__open(&name);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		fputs(parts[i] && ftell(name.file) ? "  " : "", name.file);
		text__write(name.file, parts[i] ?: "", "");
	}
	return text__close(&name);
}

static void write_row(const struct diff *diff, const struct change *change, FILE *out)
{
	char old[TIME_TEXT_SIZE], new[TIME_TEXT_SIZE], growth[32],
		*name = change__name(diff, change);

	if (isinf(change__growth(change)))
		snprintf(growth, sizeof(growth), "new");
	else if (change->waits[0] > 0 && change->waits[1] == 0)
		snprintf(growth, sizeof(growth), "gone");
	else
		snprintf(growth, sizeof(growth), "%+.1f%%", change__growth(change));
	fprintf(out, "%12s %12s %10s %12.1f %12.1f   %s\n",
		format_time(old, MIN(change->wait_ns[0], 1e19)),
		format_time(new, MIN(change->wait_ns[1], 1e19)), growth, change->waits[0],
		change->waits[1], name);
	free(name);
}

void diff__write_table(const struct diff *diff, u64 max_rows, FILE *out)
{
	fprintf(out, "%12s %12s %10s %12s %12s   %s\n\n", "old wait/s", "new wait/s", "change",
		"old count/s", "new count/s", "name");
	for (size_t i = 0; i < diff->changes.nr && i < (max_rows ?: ~0ULL); i++)
		write_row(diff, diff->changes.at[i], out);
	fputc('\n', out);
	write_row(diff, &diff->total, out);
}

static json_t *change_json(json_t *json, const struct change *change)
{
	for (int run = 0; run < 2; run++)
		json__set(json, run ? "new" : "old",
			  json_pack("{sfsf}", "count_per_s", change->waits[run], "wait_ns_per_s",
				    change->wait_ns[run]));
	if (isfinite(change__growth(change)))
		json__set(json, "change_percent", json_real(change__growth(change)));
	return json;
}

void diff__write_json(const struct diff *diff, u64 max_rows, FILE *out)
{
	json_t *rows = json_array();

	for (size_t i = 0; i < diff->changes.nr && i < (max_rows ?: ~0ULL); i++) {
		const struct change *change = diff->changes.at[i];
		json_t *row = json__of_key(&change->row, 0);

		json__set_text(row, "comm", change->row.comm);
		json__append(rows, change_json(row, change));
	}
	json__dump(json_pack("{sisoso}", "version", 1, "total",
			     change_json(json_object(), &diff->total), "rows", rows),
		   0, out);
	fputc('\n', out);
}
