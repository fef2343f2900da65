// SPDX-License-Identifier: GPL-2.0
/* The fields of a saved run: see Documentation/json.md. */
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "source/saved/saved.h"

#include <string.h>

/* Remembers the first field that is not what it should be. */
struct reader {
	const char *wrong;
};

static const json_t *field(struct reader *r, const json_t *object, const char *name, json_type type,
			   bool required)
{
	const json_t *value = json_object_get(object, name);

	if (value ? json_typeof(value) == type : !required)
		return value;
	r->wrong = r->wrong ?: name;
	return NULL;
}

static u64 number_in(struct reader *r, const json_t *object, const char *name, bool required)
{
	json_int_t value = json_integer_value(field(r, object, name, JSON_INTEGER, required));

	if (value < 0)
		r->wrong = r->wrong ?: name;
	return value;
}

static u64 number(struct reader *r, const json_t *object, const char *name)
{
	return number_in(r, object, name, false);
}

static const char *text(struct reader *r, const json_t *object, const char *name)
{
	return intern(json_string_value(field(r, object, name, JSON_STRING, false)));
}

static u64 address(struct reader *r, const char *hex, const char *name)
{
	u64 addr = 0;

	if (hex && !parse_hex(hex, &addr))
		r->wrong = r->wrong ?: name;
	return addr;
}

static const char *read_lines(const json_t *list)
{
	const char *lines = NULL;

	for (size_t i = 0; i < json_array_size(list) && i < STACK_MAX_DEPTH; i++) {
		char *line = text__escape(json_string_value(json_array_get(list, i)) ?: "?", "");

		lines = lines ? internf("%s\n%.512s", lines, line) : internf("%.512s", line);
		free(line);
	}
	return lines;
}

static const struct stack *read_stack(struct reader *r, const json_t *object)
{
	const json_t *names = field(r, object, "stack", JSON_ARRAY, false),
		     *addrs = json_object_get(object, "stack_addrs");
	struct frame frames[STACK_MAX_DEPTH] = { { .name = text(r, object, "caller") } };
	size_t depth =
		names ? MIN(json_array_size(names), STACK_MAX_DEPTH) : frames[0].name != NULL;

	for (size_t i = 0; i < depth; i++) {
		if (names)
			frames[i].name = intern(json_string_value(json_array_get(names, i)));
		if (!frames[i].name) {
			r->wrong = r->wrong ?: "stack";
			return NULL;
		}
		frames[i].addr =
			address(r, json_string_value(json_array_get(addrs, i)), "stack_addrs");
		frames[i].lines = read_lines(json_array_get(json_object_get(object, "lines"), i));
	}
	return stack__intern(frames, depth);
}

/* A file that another program wrote may have only percentiles. */
static void estimate_histogram(struct reader *r, const json_t *json, struct timing *timing)
{
	u64 half = (timing->count + 1) / 2, most = timing->count - timing->count / 100;

	timing__count_in_bucket(timing, bucket_of(number(r, json, "p50_ns") ?: timing__avg(timing)),
				half);
	timing__count_in_bucket(timing, bucket_of(number(r, json, "p99_ns") ?: timing->max),
				most - half);
	timing__count_in_bucket(timing, bucket_of(timing->max), timing->count - most);
}

static void read_timing(struct reader *r, const json_t *json, struct timing *timing,
			struct longest *longest, struct profile *profile)
{
	const json_t *histogram = field(r, json, "histogram", JSON_ARRAY, false),
		     *of = field(r, json, "longest", JSON_OBJECT, false);

	if (!json)
		return;
	*timing = (struct timing){ .count = number_in(r, json, "count", true),
				   .total = number_in(r, json, "total_ns", true),
				   .min = number(r, json, "min_ns"),
				   .max = number(r, json, "max_ns"),
				   .failed = number(r, json, "failed"),
				   .unfinished = number(r, json, "unfinished") };
	*longest = (struct longest){ text(r, of, "comm"), text(r, of, "lock"),
				     address(r, text(r, of, "addr"), "addr"), number(r, of, "pid"),
				     number(r, of, "tid") };
	if (timing->min > timing->max || timing->failed + timing->unfinished > timing->count)
		r->wrong = r->wrong ?: (timing->min > timing->max ? "max_ns" : "count");
	for (size_t i = 0; i < json_array_size(histogram); i++) {
		json_int_t low, count;

		if (json_unpack(json_array_get(histogram, i), "[II]", &low, &count) || low < 0 ||
		    count < 0)
			r->wrong = r->wrong ?: "histogram";
		else
			timing__count_in_bucket(timing, bucket_of(low), count);
	}
	if (!histogram && timing->count) {
		estimate_histogram(r, json, timing);
		profile__note(
			profile,
			"the saved run has no histograms, so those and merged percentiles are estimates");
	}
}

static void read_holder(struct reader *r, const json_t *holder, struct row *row)
{
	const char *kind = text(r, holder, "kind") ?: "";

	row->key.holder_tid = number(r, holder, "tid");
	row->key.holder_stack = read_stack(r, holder);
	if (holder)
		row->key.blame = row->key.holder_tid ? BLAME_HOLDER : BLAME_UNKNOWN;
	for (enum blame blame = BLAME_HOLDER; blame < NR_BLAMES; blame++) {
		if (!strcmp(kind, blame_names[blame]))
			row->key.blame = blame;
	}
	row->holder_comm = text(r, holder, "comm");
}

const char *saved__add_row(struct profile *profile, const json_t *json)
{
	struct reader reader = {}, *r = &reader;
	int source = source__by_name(text(r, json, "source") ?: "");
	struct row row = {
		.key = { .source = source,
			 .type = text(r, json, "type"),
			 .stack = read_stack(r, json),
			 .lock = text(r, json, "lock"),
			 .cache = text(r, json, "slab_cache"),
			 .addr = address(r, text(r, json, "addr"), "addr"),
			 .pid = number(r, json, "pid"),
			 .tid = number(r, json, "tid"),
			 .cgroup = text(r, json, "cgroup"),
			 .mode = text(r, json, "mode"),
			 .query = text(r, json, "query"),
			 .init_stack = read_stack(r, field(r, json, "init", JSON_OBJECT, false)) },
		.comm = text(r, json, "comm"),
		.backend = text(r, json, "backend"),
	};

	if (source < 0)
		return "source";
	read_holder(r, field(r, json, "holder", JSON_OBJECT, false), &row);
	read_timing(r, field(r, json, "wait", JSON_OBJECT, true), &row.wait, &row.longest_wait,
		    profile);
	read_timing(r, field(r, json, "hold", JSON_OBJECT, false), &row.hold, &row.longest_hold,
		    profile);
	read_timing(r, field(r, json, "unslept", JSON_OBJECT, false), &row.unslept,
		    &(struct longest){}, profile);
	for (int i = 0; i < NR_MEASURES; i++) {
		if (measure_info[i].option && json_object_get(json, measure_info[i].name))
			profile->measures |= BIT(i);
	}
	for (int i = 0; i < NR_DIMENSIONS; i++)
		profile->dims |= json_object_get(json, dimensions[i].field) ? BIT(i) : 0;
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
	const json_t *sources = field(r, head, "sources", JSON_ARRAY, false);
	const json_t *dims = field(r, head, "grouped_by", JSON_ARRAY, false);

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
	const json_t *causes = field(r, lost, "causes", JSON_OBJECT, false);

	for (int i = 0; i < NR_LOSSES; i++)
		into->count[i] = number(r, causes, loss_info[i].name);
	into->count[LOSS_UNSAID] +=
		number(r, lost, "events") - MIN(losses__events(into), number(r, lost, "events"));
	into->count[LOSS_NO_STACK] +=
		number(r, lost, "stacks") - MIN(losses__stacks(into), number(r, lost, "stacks"));
}

const char *saved__add_head(struct profile *profile, const json_t *head)
{
	struct reader reader = {}, *r = &reader;
	const json_t *notes = field(r, head, "notes", JSON_ARRAY, false);
	const json_t *cost = field(r, head, "probe_cost", JSON_OBJECT, false);

	if (!number_in(r, head, "version", true))
		return "version";
	field(r, head, "rows", JSON_TRUE, true);
	profile->duration = number_in(r, head, "duration_ns", true);
	profile->start_time = number(r, head, "start_time_ns");
	profile->unmatched = number(r, head, "unmatched_releases");
	profile->probe_hits = number(r, cost, "hits");
	profile->probe_ns = number(r, cost, "total_ns");
	profile->filters = text(r, head, "filters");
	read_grouping(r, head, profile);
	read_losses(r, field(r, head, "lost", JSON_OBJECT, false), &profile->lost);
	for (size_t i = 0; i < json_array_size(notes); i++)
		profile__note(profile, json_string_value(json_array_get(notes, i)) ?: "?");
	if (number(r, head, "omitted_rows"))
		profile__note(profile, "the run was saved with -E, so it lacks some rows");
	return r->wrong;
}
