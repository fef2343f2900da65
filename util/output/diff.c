// SPDX-License-Identifier: GPL-2.0
#include "output/diff.h"
#include "base/text.h"
#include "base/units.h"
#include "output/bottleneck_text.h"
#include "output/json.h"
#include "output/wrap.h"

#include <math.h>

/* Without -E. */
#define FEW_BOTTLENECKS 8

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
	if (change->bottleneck)
		return bottleneck__summary(change->bottleneck, change->duration);
	text__open(&name);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		fputs(parts[i] && ftell(name.file) ? "  " : "", name.file);
		text__write(name.file, parts[i] ?: "", "");
	}
	return text__close(&name);
}

static const char *format_rate(char text[TIME_TEXT_SIZE], double ns)
{
	return format_time_bare(text, MIN(ns, 1e19));
}

static void write_headline(const struct change *total, FILE *out)
{
	static const char *const words[NR_TRENDS] = {
		[TREND_UNCHANGED] = "Unchanged, within the runs' noise",
		[TREND_BETTER] = "Better",
		[TREND_WORSE] = "Worse",
		[TREND_MIXED] = "Mixed",
	};
	char old[TIME_TEXT_SIZE], new[TIME_TEXT_SIZE];
	struct text_buffer line;
	FILE *text = text__open(&line);

	fprintf(text, "%s: waiting %s went from %s to %s a second.", words[total->trend],
		total->knows_delay ? "behind holders" : "for locks",
		format_rate(old, side__held_rate(&total->old)),
		format_rate(new, side__held_rate(&total->new)));
	if (total->trend == TREND_MIXED)
		fputs(" But each wait is shorter, as when a program gets more done.", text);
	if (total->knows_delay)
		fprintf(text, " Apart from that, scheduling delay went from %s to %s.",
			format_rate(old, total->old.delay_ns / total->old.seconds),
			format_rate(new, total->new.delay_ns / total->new.seconds));
	else if (total->trend == TREND_WORSE || total->trend == TREND_MIXED)
		fputs(" That includes scheduling delay, which runs of 'why' or with -o keep apart.",
		      text);
	wrap__write(out, "", text__close(&line));
	free(line.data);
}

static void write_side(const char *which, const struct side *side, const struct change *change,
		       FILE *out)
{
	char rate[TIME_TEXT_SIZE], each[TIME_TEXT_SIZE] = "-", delay[TIME_TEXT_SIZE] = "-";

	if (side->waits > 0)
		format_time(each, MIN(side->wait_ns / side->waits, 1e19));
	if (change->knows_delay)
		format_time(delay, MIN(side->delay_ns / side->seconds, 1e19));
	fprintf(out, "%7s %12s %16s %12.1f %12s", which,
		format_time(rate, MIN(side__rate(side), 1e19)), delay, side->waits / side->seconds,
		each);
	if (side->thread_ns > 0)
		fprintf(out, " %16.1f%%", 100 * side->wait_ns / side->thread_ns);
	fputc('\n', out);
}

static void write_change(const struct diff *diff, const struct change *change, FILE *out)
{
	char *name = change__name(diff, change), *lead;
	const char *trend = change->trend == TREND_UNCHANGED ? "noise" : trend_names[change->trend];

	if (isinf(change__held_growth(change)))
		lead = xformat("%s, new: ", trend);
	else if (change->old.waits > 0 && change->new.waits == 0)
		lead = xformat("%s, gone: ", trend);
	else
		lead = xformat("%s, %+.1f%%: ", trend, change__held_growth(change));
	fputc('\n', out);
	wrap__write(out, lead, name);
	write_side("old", &change->old, change, out);
	write_side("new", &change->new, change, out);
	free(lead);
	free(name);
}

void diff__write_table(const struct diff *diff, u64 max_rows, FILE *out)
{
	const struct changes *all = diff->has_findings ? &diff->bottlenecks : &diff->rows;
	size_t nr = MIN(all->ranked.nr, max_rows ?: diff->has_findings ? FEW_BOTTLENECKS : ~0ULL);

	write_headline(&diff->total, out);
	fprintf(out, "\n%20s %16s %12s %12s%s\n", "wait/s", "of it delay", "count/s", "each wait",
		diff->total.old.thread_ns + diff->total.new.thread_ns > 0 ? "  of threads' time" :
									    "");
	write_change(diff, &diff->total, out);
	for (size_t i = 0; i < nr; i++)
		write_change(diff, all->ranked.at[i], out);
	if (nr < all->ranked.nr)
		fprintf(out, "\nNot shown: %zu smaller. -E %zu shows all.\n", all->ranked.nr - nr,
			all->ranked.nr);
}

static json_t *side_json(const struct side *side, const struct change *change)
{
	json_t *json = json_pack("{sfsf}", "count_per_s", side->waits / side->seconds,
				 "wait_ns_per_s", side__rate(side));

	if (side->waits > 0)
		json__set(json, "avg_wait_ns", json_real(side->wait_ns / side->waits));
	if (change->knows_delay)
		json__set(json, "delay_ns_per_s", json_real(side->delay_ns / side->seconds));
	if (side->thread_ns > 0)
		json__set(json, "thread_share", json_real(side->wait_ns / side->thread_ns));
	return json;
}

static json_t *change_json(json_t *json, const struct change *change)
{
	json__set(json, "old", side_json(&change->old, change));
	json__set(json, "new", side_json(&change->new, change));
	if (isfinite(change__growth(change)))
		json__set(json, "change_percent", json_real(change__growth(change)));
	json__set_text(json, "trend", trend_names[change->trend]);
	return json;
}

static json_t *name_json(const struct change *change)
{
	json_t *json;

	if (change->bottleneck)
		return json__of_bottleneck_name(change->bottleneck, change->duration);
	if (change->finding)
		return json__of_chain(change->finding);
	json = json__of_key(&change->row, 0);
	json__set_text(json, "comm", change->row.comm);
	return json;
}

static json_t *changes_json(const struct changes *all, u64 max_rows)
{
	json_t *list = json_array();

	for (size_t i = 0; i < all->ranked.nr && i < (max_rows ?: ~0ULL); i++)
		json__append(list, change_json(name_json(all->ranked.at[i]), all->ranked.at[i]));
	return list;
}

void diff__write_json(const struct diff *diff, u64 max_rows, FILE *out)
{
	json_t *json = json_pack("{sisoso}", "version", 1, "total",
				 change_json(json_object(), &diff->total), "rows",
				 changes_json(&diff->rows, max_rows));

	if (diff->has_findings) {
		json__set(json, "bottlenecks", changes_json(&diff->bottlenecks, max_rows));
		json__set(json, "findings", changes_json(&diff->findings, max_rows));
	}
	json__dump(json, 0, out);
	fputc('\n', out);
}
