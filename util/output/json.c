// SPDX-License-Identifier: GPL-2.0
/* The scripting interface and the saved form of a run: see Documentation/json.md. */
#include "output/json.h"
#include "model/stripped.h"
#include "base/text.h"
#include "output/output.h"

#include <limits.h>
#include <string.h>

json_t *json__text(const char *s)
{
	char *valid = text__valid_utf8(s);
	json_t *json = json_string_nocheck(valid);

	free(valid);
	return json;
}

void json__set(json_t *object, const char *name, json_t *value)
{
	if (json_object_set_new_nocheck(object, name, value))
		out_of_memory();
}

void json__append(json_t *array, json_t *value)
{
	if (json_array_append_new(array, value))
		out_of_memory();
}

json_t *json__number(u64 value)
{
	return json_integer(MIN(value, (u64)LLONG_MAX));
}

void json__set_text(json_t *object, const char *name, const char *s)
{
	if (s)
		json__set(object, name, json__text(s));
}

json_t *json__address(u64 addr)
{
	return json_sprintf("0x%llx", addr);
}

static json_t *longest_json(const struct longest *longest, enum lock_source source)
{
	const struct row_key key = { .source = source,
				     .lock = longest->lock,
				     .addr = longest->addr };
	char lock[ADDRESS_TEXT_SIZE];
	json_t *json = json_object();

	json__set(json, "pid", json__number(longest->pid));
	json__set(json, "tid", json__number(longest->tid));
	json__set_text(json, "comm", longest->comm);
	json__set_text(json, "lock", row_key__lock(&key, lock));
	json__set(json, "addr", json__address(longest->addr));
	return json;
}

static json_t *timing_json(const struct timing *timing, const struct longest *longest,
			   enum lock_source source)
{
	json_t *json = json_object(), *histogram = json_array();

	json__set(json, "count", json__number(timing->count));
	json__set(json, "total_ns", json__number(timing->total));
	json__set(json, "min_ns", json__number(timing->min));
	json__set(json, "max_ns", json__number(timing->max));
	json__set(json, "p50_ns", json__number(timing__percentile(timing, 500)));
	json__set(json, "p99_ns", json__number(timing__percentile(timing, 990)));
	json__set(json, "p999_ns", json__number(timing__percentile(timing, 999)));
	json__set(json, "failed", json__number(timing->failed));
	json__set(json, "unfinished", json__number(timing->unfinished));
	if (timing->older) {
		json__set(json, "older", json__number(timing->older));
		json__set(json, "oldest_ns", json__number(timing->oldest));
	}
	for (u32 i = 0; i < timing->nr_buckets; i++) {
		if (timing->buckets[i])
			json__append(histogram,
				     json_pack("[oo]",
					       json__number(bucket_low(timing->first_bucket + i)),
					       json__number(timing->buckets[i])));
	}
	if (longest && longest->comm)
		json__set(json, "longest", longest_json(longest, source));
	json__set(json, "histogram", histogram);
	return json;
}

static json_t *lines_json(const struct frame *frame)
{
	char *lines = frame->lines ? xstrcopy(frame->lines) : NULL, *rest = lines, *line;
	json_t *json = json_array();

	while ((line = strsep(&rest, "\n")))
		json__append(json, json__text(line));
	free(lines);
	return json;
}

static void set_prefixed(json_t *json, const char *prefix, const char *name, json_t *value)
{
	char full[32];

	snprintf(full, sizeof(full), "%s%s", prefix, name);
	json__set(json, full, value);
}

static void set_lines(json_t *json, const char *prefix, const struct stack *stack)
{
	bool has_lines = false;
	json_t *lines;

	for (size_t i = 0; i < stack->depth; i++)
		has_lines |= stack->frames[i].lines != NULL;
	if (!has_lines)
		return;
	lines = json_array();
	for (size_t i = 0; i < stack->depth; i++)
		json__append(lines, lines_json(&stack->frames[i]));
	set_prefixed(json, prefix, "lines", lines);
}

void json__set_frames(json_t *json, const char *prefix, const struct stack *stack)
{
	json_t *names, *addrs, *libraries;

	if (!stack)
		return;
	names = json_array();
	addrs = json_array();
	libraries = json_array();
	for (size_t i = 0; i < stack->depth; i++) {
		json__append(names, json__text(stack->frames[i].name));
		json__append(addrs, json__address(stack->frames[i].addr));
		if (stack->frames[i].is_library)
			json__append(libraries, json__number(i));
	}
	set_prefixed(json, prefix, "stack", names);
	set_prefixed(json, prefix, "stack_addrs", addrs);
	if (json_array_size(libraries))
		set_prefixed(json, prefix, "stack_libraries", libraries);
	else
		json_decref(libraries);
	if (stack->is_cut)
		set_prefixed(json, prefix, "stack_cut", json_true());
	set_lines(json, prefix, stack);
}

/* Without @whole, the stack has only its first frame. */
static void set_stack(json_t *json, const struct stack *stack, bool whole)
{
	json__set_text(json, "caller", stack__caller(stack));
	if (whole) {
		json__set_frames(json, "", stack);
		return;
	}
	if (frame__is_offset(stack->frames))
		json__set(json, "caller_addr", json__address(stack->frames->addr));
	set_lines(json, "", stack);
}

static bool has_value(const struct field *field, const struct row *row, u32 dims)
{
	char buffer[ADDRESS_TEXT_SIZE];

	if (field->applies && !field->applies(row))
		return false;
	switch (field->kind) {
	case FIELD_TEXT:
		/* Grouping has cleared the key of what the view lacks, but not the rest of the row.
		 */
		if (!field__is_in_key(field) && !field__is_in_view(field, dims))
			return false;
		return field__text(field, row, buffer);
	case FIELD_STACK:
		return field__stack(field, row);
	case FIELD_ADDRESS:
		return field__is_in_view(field, dims) && field__number(field, row);
	case FIELD_ID:
	case FIELD_ENUM:
		break;
	}
	return field__is_in_view(field, dims);
}

/* The object of @row_json that the field belongs in, which is made if need be. */
static json_t *parent_of(const struct field *field, json_t *row_json)
{
	if (!field->object)
		return row_json;
	if (!json_object_get(row_json, field->object))
		json__set(row_json, field->object, json_object());
	return json_object_get(row_json, field->object);
}

static void set_field(json_t *parent, const struct field *field, const struct row *row, u32 dims)
{
	char buffer[ADDRESS_TEXT_SIZE];

	switch (field->kind) {
	case FIELD_TEXT:
	case FIELD_ENUM:
		json__set_text(parent, field->name, field__text(field, row, buffer));
		break;
	case FIELD_STACK:
		if (field->prefix) {
			json__set_frames(parent, field->prefix, field__stack(field, row));
			break;
		}
		/* In an object of its own, even a stack of one frame is listed. */
		set_stack(parent, field__stack(field, row),
			  field->object || (dims & field->whole_with));
		break;
	case FIELD_ID:
		json__set(parent, field->name, json__number(field__number(field, row)));
		break;
	case FIELD_ADDRESS:
		json__set(parent, field->name, json__address(field__number(field, row)));
		break;
	}
}

json_t *json__of_key(const struct row *row, u32 dims)
{
	json_t *json = json_object();

	fields__for_each(field) {
		if (has_value(field, row, dims))
			set_field(parent_of(field, json), field, row, dims);
	}
	return json;
}

static json_t *row_json(const struct row *row, const struct profile *profile)
{
	json_t *json = json__of_key(row, profile->dims);

	measures__for_each(measure, profile->measures)
		json__set(json, measure_info[measure].name,
			  timing_json(row__timing(row, measure), row__longest(row, measure),
				      row->key.source));
	return json;
}

static json_t *sources_json(u32 sources)
{
	json_t *json = json_array();

	for (int i = 0; i < NR_SOURCES; i++) {
		if (sources & BIT(i))
			json__append(json, json__text(source_names[i]));
	}
	return json;
}

/* The format lists the measures here too. */
static json_t *grouping_json(const struct profile *profile)
{
	json_t *json = json_array();

	for (int i = 0; i < NR_DIMENSIONS; i++) {
		if (profile->dims & BIT(i))
			json__append(json, json__text(dimensions[i].name));
	}
	for (int i = 0; i < NR_MEASURES; i++) {
		if (profile->measures & BIT(i))
			json__append(json, json__text(measure_info[i].name));
	}
	return json;
}

static json_t *losses_json(const struct losses *lost)
{
	json_t *json = json_object(), *causes = json_object();

	json__set(json, "events", json__number(losses__events(lost)));
	json__set(json, "stacks", json__number(losses__stacks(lost)));
	for (int i = 0; i < NR_LOSSES; i++) {
		if (lost->count[i])
			json__set(causes, loss_info[i].name, json__number(lost->count[i]));
	}
	if (json_object_size(causes))
		json__set(json, "causes", json_incref(causes));
	json_decref(causes);
	return json;
}

json_t *json__of_notes(const struct profile *profile)
{
	json_t *notes = json_array();

	profile__for_each_note(note, profile)
		json__append(notes, json__text(note));
	return notes;
}

static json_t *gaps_json(const struct profile *profile)
{
	json_t *gaps = json_array();

	profile__for_each_note(note, profile) {
		if (profile__is_gap(profile, note))
			json__append(gaps, json__text(note));
	}
	return gaps;
}

static json_t *overhead_json(const struct overhead *overhead)
{
	json_t *shed = json_object();

	for (int i = SHED_STACKS; i < NR_SHEDDINGS; i++)
		json__set(shed, shedding_names[i], json__number(overhead->shed_ns[i]));
	return json_pack("{sososo}", "allowed_ns", json__number(overhead->allowed_ns), "spent_ns",
			 json__number(overhead->spent_ns), "shed_ns", shed);
}

static json_t *stripped_files_json(void)
{
	json_t *list = json_array();

	for (const struct stripped_file *file = NULL; (file = stripped_files__next(file));) {
		json_t *json = json_object();

		json__set_text(json, "name", file->name);
		json__set_text(json, "path", file->path);
		json__set_text(json, "build_id", file->build_id);
		json__append(list, json);
	}
	return list;
}

static json_t *head_json(const struct view *view)
{
	const struct profile *profile = &view->profile;
	size_t omitted = map__size(&profile->rows) - view->nr_rows;
	json_t *json = json_object();

	json__set(json, "version", json__number(SAVED_VERSION));
	if (profile->start_time)
		json__set(json, "start_time_ns", json__number(profile->start_time));
	json__set(json, "duration_ns", json__number(profile->duration));
	if (view->opts->cumulative)
		json__set(json, "cumulative", json_true());
	json__set(json, "sources", sources_json(profile->sources));
	json__set(json, "grouped_by", grouping_json(profile));
	json__set_text(json, "filters", profile->filters);
	json__set(json, "lost", losses_json(&profile->lost));
	if (!profile->lacks_hidden)
		json__set(json, "hidden_ns", json__number(profile->hidden_ns));
	if (profile->measures & BIT(MEASURE_HOLD))
		json__set(json, "unmatched_releases", json__number(profile->unmatched));
	if (profile->had_readers)
		json__set(json, "had_readers", json_true());
	if (profile->probe_hits)
		json__set(json, "probe_cost",
			  json_pack("{soso}", "hits", json__number(profile->probe_hits), "total_ns",
				    json__number(profile->probe_ns)));
	if (profile->overhead.allowed_ns)
		json__set(json, "overhead", overhead_json(&profile->overhead));
	if (view->opts->timeline.nr > 1) {
		json_t *timeline = json_array();

		vec__for_each(moment, &view->opts->timeline)
			json__append(timeline, json_pack("{sososo}", "duration_ns",
							 json__number(moment->duration), "count",
							 json__number(moment->count), "total_ns",
							 json__number(moment->total)));
		json__set(json, "timeline", timeline);
	}
	if (omitted)
		json__set(json, "omitted_rows", json__number(omitted));
	if (view->verdict.diagnosis)
		json__set_verdict(json, &view->verdict);
	if (stripped_files__next(NULL))
		json__set(json, "stripped_files", stripped_files_json());
	if (map__size(&profile->notes))
		json__set(json, "notes", json__of_notes(profile));
	if (profile__has_gaps(profile))
		json__set(json, "gaps", gaps_json(profile));
	return json;
}

void json__dump(json_t *json, size_t flags, FILE *out)
{
	json_dumpf(json, out, flags | JSON_ENSURE_ASCII);
	json_decref(json);
}

static void write_findings(const struct view *view, const char *start, FILE *out)
{
	const struct verdict_view *verdict = &view->verdict;
	size_t nr = verdict->ranked.nr;

	if (view->opts->is_why && view->opts->max_rows)
		nr = MIN(nr, view->opts->max_rows);
	fputs(", \"bottlenecks\": [", out);
	vec__for_each(bottleneck, &verdict->bottlenecks) {
		fprintf(out, "%s%s", bottleneck == verdict->bottlenecks.at ? "" : ",", start);
		json__dump(json__of_bottleneck(bottleneck, verdict->waited_ns,
					       view->profile.duration, nr),
			   JSON_REAL_PRECISION(9), out);
	}
	fputs(*start && nr ? "\n]" : "]", out);
	fputs(", \"findings\": [", out);
	for (size_t i = 0; i < nr; i++) {
		fprintf(out, "%s%s", i ? "," : "", start);
		json__dump(json__of_finding(verdict->ranked.at[i], verdict->waited_ns),
			   JSON_REAL_PRECISION(9), out);
	}
	fputs(*start && nr ? "\n]" : "]", out);
}

static void write_groups(const group_list *groups, const char *start, FILE *out)
{
	fputs(", \"groups\": [", out);
	vec__for_each(group, groups) {
		fprintf(out, "%s%s", group == groups->at ? "" : ",", start);
		json__dump(json__of_group(*group), 0, out);
	}
	fputs(*start && groups->nr ? "\n]" : "]", out);
}

static void write_slices(const struct timeline *timeline, const char *start, FILE *out)
{
	size_t nr = 0;

	fputs(", \"slices\": [", out);
	timeline__for_each(timeline, kind, slice) {
		fprintf(out, "%s%s", nr++ ? "," : "", start);
		json__dump(json__of_slice(slice, kind, &timeline->epoch), 0, out);
	}
	fputs(*start && nr ? "\n]" : "]", out);
}

/* Row by row, so that a large report is never in memory a second time. */
static void json__write(const struct view *view, FILE *out)
{
	bool one_line = view->opts->interval || view->opts->events;
	const char *row_start = one_line ? "" : "\n  ";

	fputc('{', out);
	json__dump(head_json(view), JSON_EMBED, out);
	if (view->verdict.diagnosis) {
		write_findings(view, row_start, out);
		write_groups(&view->verdict.groups, row_start, out);
	}
	fputs(", \"rows\": [", out);
	for (size_t i = 0; i < view->nr_rows; i++) {
		fprintf(out, "%s%s", i ? "," : "", row_start);
		json__dump(row_json(view->rows[i], &view->profile), 0, out);
	}
	fputs(one_line || !view->nr_rows ? "]" : "\n]", out);
	if (view->verdict.diagnosis && view->verdict.diagnosis->timeline)
		write_slices(view->verdict.diagnosis->timeline, row_start, out);
	fputs("}\n", out);
}

static void json__write_event(const struct lock_event *event, u32 dims, FILE *out)
{
	json_t *json = json__of_key(&event->row, dims | DIM_THREAD | DIM_ADDR);

	json__set_text(json, "event", measure_info[event->measure].name);
	json__set(json, "time_ns", json__number(event->time));
	if (event->measure != MEASURE_UNMATCHED)
		json__set(json, "duration_ns", json__number(event->duration));
	if (event->failed)
		json__set(json, "failed", json_true());
	json__dump(json, 0, out);
	fputc('\n', out);
}

const struct output_ops json_output = {
	.write_event = json__write_event,
	.name = "json",
	.write = json__write,
	.draws_timeline = true,
};
