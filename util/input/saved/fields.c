// SPDX-License-Identifier: GPL-2.0
/* The fields of a saved run: see Documentation/json.md. */
#include "input/saved/reader.h"
#include "input/saved/saved.h"
#include "model/field.h"

#include <string.h>

/* A file that another program wrote may have only percentiles. */
static void estimate_histogram(struct reader *r, const json_t *json, struct timing *timing)
{
	u64 half = (timing->count + 1) / 2, most = timing->count - timing->count / 100;

	timing__count_in_bucket(
		timing, bucket_of(reader__number(r, json, "p50_ns") ?: timing__avg(timing)), half);
	timing__count_in_bucket(timing, bucket_of(reader__number(r, json, "p99_ns") ?: timing->max),
				most - half);
	timing__count_in_bucket(timing, bucket_of(timing->max), timing->count - most);
}

static void read_timing(struct reader *r, const json_t *json, struct timing *timing,
			struct longest *longest, struct profile *profile)
{
	const json_t *histogram = reader__member(r, json, "histogram", JSON_ARRAY, false),
		     *of = reader__member(r, json, "longest", JSON_OBJECT, false);

	if (!json)
		return;
	*timing = (struct timing){ .count = reader__required_number(r, json, "count"),
				   .total = reader__required_number(r, json, "total_ns"),
				   .min = reader__number(r, json, "min_ns"),
				   .max = reader__number(r, json, "max_ns"),
				   .failed = reader__number(r, json, "failed"),
				   .unfinished = reader__number(r, json, "unfinished"),
				   .older = reader__number(r, json, "older"),
				   .oldest = reader__number(r, json, "oldest_ns") };
	if (longest)
		*longest =
			(struct longest){ reader__text(r, of, "comm"), reader__text(r, of, "lock"),
					  reader__address(r, of, "addr"),
					  reader__number(r, of, "pid"),
					  reader__number(r, of, "tid") };
	if (timing->min > timing->max)
		reader__reject(r, "max_ns");
	if (timing->failed + timing->unfinished > timing->count)
		reader__reject(r, "count");
	for (size_t i = 0; i < json_array_size(histogram); i++) {
		const json_t *pair = json_array_get(histogram, i);
		u64 low = reader__whole(r, json_array_get(pair, 0), "histogram");

		timing__count_in_bucket(timing, bucket_of(low),
					reader__whole(r, json_array_get(pair, 1), "histogram"));
	}
	if (!histogram && timing->count) {
		estimate_histogram(r, json, timing);
		profile__note(
			profile,
			"the saved run has no histograms, so those and merged percentiles are estimates");
	}
}

/* 0 for a name that the field does not have. */
static u64 value_named(const struct field *field, const char *name)
{
	for (size_t i = 0; name && i < field->nr_names; i++) {
		if (!strcmp(name, field->names[i]))
			return i;
	}
	return 0;
}

static void read_field(struct reader *r, const json_t *json, const struct field *field,
		       struct row *row)
{
	const char *name = field->name;

	if (field->object)
		json = reader__member(r, json, field->object, JSON_OBJECT, false);
	if (!json)
		return;
	switch (field->kind) {
	case FIELD_TEXT:
		field__set_text(field, row, reader__text(r, json, name));
		break;
	case FIELD_STACK:
		field__set_stack(field, row, reader__stack(r, json, field->prefix ?: ""));
		break;
	case FIELD_ID:
		field__set_number(field, row, reader__number(r, json, name));
		break;
	case FIELD_ADDRESS:
		field__set_number(field, row, reader__address(r, json, name));
		break;
	case FIELD_ENUM:
		field__set_number(field, row, value_named(field, reader__text(r, json, name)));
		break;
	}
}

const char *saved__add_row(struct profile *profile, const json_t *json)
{
	struct reader reader = {}, *r = &reader;
	int source = source__by_name(reader__text(r, json, "source") ?: "");
	struct row row = {};

	if (source < 0)
		return "source";
	fields__for_each(field)
		read_field(r, json, field, &row);
	/* Another program's holder may have no kind, or one that we do not know. */
	if (reader__get(json, "holder") && row.key.blame == BLAME_NONE)
		row.key.blame = row.key.holder_tid ? BLAME_HOLDER : BLAME_UNKNOWN;
	measures__for_each(measure, ALL_MEASURES) {
		bool is_wait = measure == MEASURE_WAIT;
		const json_t *figures =
			reader__member(r, json, measure_info[measure].name, JSON_OBJECT, is_wait);

		read_timing(r, figures, row__timing(&row, measure), row__longest(&row, measure),
			    profile);
		if (figures && !is_wait)
			profile->measures |= BIT(measure);
	}
	for (int i = 0; i < NR_DIMENSIONS; i++)
		profile->dims |= reader__get(json, dimensions[i].field) ? BIT(i) : 0;
	profile->sources |= BIT(source);
	if (!r->wrong)
		row__merge(profile__row(profile, &row.key), &row);
	row__release(&row);
	return r->wrong;
}

static bool is_listed(const json_t *list, const char *name)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		if (!strcmp(json_string_value(json_array_get(list, i)) ?: "", name))
			return true;
	}
	return false;
}

/* Without these lists, the rows' own fields tell. */
static void read_grouping(struct reader *r, const json_t *head, struct profile *profile)
{
	const json_t *sources = reader__member(r, head, "sources", JSON_ARRAY, false);
	const json_t *dims = reader__member(r, head, "grouped_by", JSON_ARRAY, false);

	for (int i = 0; i < NR_SOURCES; i++)
		profile->sources |= is_listed(sources, source_names[i]) ? BIT(i) : 0;
	profile->sources = profile->sources ?: BIT(SOURCE_KERNEL);
	if (dims)
		profile->dims = profile->measures = 0;
	for (int i = 0; i < NR_MEASURES; i++) {
		if (measure_info[i].option && is_listed(dims, measure_info[i].name))
			profile->measures |= BIT(i);
	}
	for (int i = 0; i < NR_DIMENSIONS; i++)
		profile->dims |= is_listed(dims, dimensions[i].name) ? BIT(i) : 0;
	if ((profile->dims & DIM_STACK) || (!profile->dims && !profile->measures))
		profile->dims |= DIM_CALLER;
	if (profile->dims & DIM_ADDR)
		profile->dims |= DIM_LOCK;
}

static void read_losses(struct reader *r, const json_t *lost, struct losses *into)
{
	const json_t *causes = reader__member(r, lost, "causes", JSON_OBJECT, false);

	for (int i = 0; i < NR_LOSSES; i++)
		into->count[i] = reader__number(r, causes, loss_info[i].name);
	into->count[LOSS_UNSAID] += reader__number(r, lost, "events") -
				    MIN(losses__events(into), reader__number(r, lost, "events"));
	into->count[LOSS_NO_STACK] += reader__number(r, lost, "stacks") -
				      MIN(losses__stacks(into), reader__number(r, lost, "stacks"));
}

static void read_overhead(struct reader *r, const json_t *json, struct overhead *into)
{
	const json_t *shed = reader__member(r, json, "shed_ns", JSON_OBJECT, false);

	into->allowed_ns = reader__number(r, json, "allowed_ns");
	into->spent_ns = reader__number(r, json, "spent_ns");
	for (int i = SHED_STACKS; i < NR_SHEDDINGS; i++)
		into->shed_ns[i] = reader__number(r, shed, shedding_names[i]);
}

const char *saved__add_head(struct profile *profile, const json_t *head)
{
	struct reader reader = {}, *r = &reader;
	const json_t *notes = reader__member(r, head, "notes", JSON_ARRAY, false);
	const json_t *gaps = reader__member(r, head, "gaps", JSON_ARRAY, false);
	const json_t *cost = reader__member(r, head, "probe_cost", JSON_OBJECT, false);

	if (!reader__required_number(r, head, "version"))
		return "version";
	reader__member(r, head, "rows", JSON_TRUE, true);
	profile->duration = reader__required_number(r, head, "duration_ns");
	profile->start_time = reader__number(r, head, "start_time_ns");
	profile->unmatched = reader__number(r, head, "unmatched_releases");
	profile->hidden_ns = reader__number(r, head, "hidden_ns");
	profile->lacks_hidden = !json_is_number(json_object_get(head, "hidden_ns"));
	profile->had_readers = json_is_true(json_object_get(head, "had_readers"));
	profile->probe_hits = reader__number(r, cost, "hits");
	profile->probe_ns = reader__number(r, cost, "total_ns");
	profile->filters = reader__text(r, head, "filters");
	read_grouping(r, head, profile);
	read_overhead(r, reader__member(r, head, "overhead", JSON_OBJECT, false),
		      &profile->overhead);
	read_losses(r, reader__member(r, head, "lost", JSON_OBJECT, false), &profile->lost);
	for (size_t i = 0; i < json_array_size(notes); i++)
		profile__note(profile, json_string_value(json_array_get(notes, i)) ?: "?");
	for (size_t i = 0; i < json_array_size(gaps); i++)
		profile__note_gap(profile, json_string_value(json_array_get(gaps, i)) ?: "?");
	if (reader__number(r, head, "omitted_rows"))
		profile__note(profile, "the run was saved with -E, so it lacks some rows");
	return r->wrong;
}
