// SPDX-License-Identifier: GPL-2.0
/* Takes a saved run apart a row at a time, so that its size does not matter. */
#include "base/intern.h"
#include "base/msg.h"
#include "input/saved/reader.h"
#include "input/saved/saved.h"
#include "model/stripped.h"

#include <ctype.h>
#include <errno.h>
#include <obstack.h>
#include <string.h>

#define SCRATCH_CHUNK 65536
#define LONGEST_VALUE (INPUT_WINDOW / 2)
#define MAX_FIELDS 256
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The next byte that matters, which stays unread; or EOF. */
static int next_byte(struct input *in)
{
	const u8 *at;

	while ((at = input__peek(in, 1))) {
		if (*at == 0xef && (at = input__peek(in, 3)) && !memcmp(at, BYTE_ORDER_MARK, 3))
			input__read(in, NULL, 3);
		else if (at && isspace(*at))
			input__read(in, NULL, 1);
		else
			return at ? *at : 0xef;
	}
	return EOF;
}

bool saved__has_magic(struct input *in)
{
	return next_byte(in) == '{';
}

static bool accept(struct input *in, char wanted)
{
	return next_byte(in) == wanted && input__read(in, NULL, 1);
}

static int malformed(struct input *in, const char *why)
{
	if (in->error)
		return in->error;
	return fail(EINVAL, "%s is not a saved run: %s, at byte %llu", in->name,
		    next_byte(in) == EOF ? "it is cut short" : why, in->offset);
}

/*
 * An item of a list is a hundred small allocations, which all end together. So they are made in
 * one block, whose start is @mark. That is NULL outside a list.
 */
static struct {
	struct obstack memory;
	void *mark;
} scratch;

/* The library's macro aligns a pointer by its distance from NULL. */
static __attribute__((no_sanitize("pointer-overflow"))) void *scratch_alloc(size_t size)
{
	return obstack_alloc(&scratch.memory, size);
}

static void scratch_keep(void *block __maybe_unused)
{
}

static void open_scratch(void)
{
	obstack_specify_allocation(&scratch.memory, SCRATCH_CHUNK, 0, malloc, free);
	scratch.mark = scratch_alloc(0);
	json_set_alloc_funcs(scratch_alloc, scratch_keep);
}

static void close_scratch(void)
{
	json_set_alloc_funcs(malloc, free);
	obstack_free(&scratch.memory, NULL);
	scratch.mark = NULL;
}

/* In a list, the value lasts until the next call. */
static int read_value(struct input *in, json_t **value)
{
	json_error_t error;
	size_t size;

	next_byte(in);
	/* Ask for more only if the value may go on: a pipe's writer can be a live trace. */
	for (*value = NULL;;) {
		if (scratch.mark)
			obstack_free(&scratch.memory, scratch.mark);
		else
			json_decref(*value);
		size = MIN(input__buffered(in), LONGEST_VALUE);
		*value = json_loadb(input__peek(in, size), size,
				    JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);
		if ((*value && (size_t)error.position < size) || size == LONGEST_VALUE ||
		    !input__peek(in, size + 1))
			break;
	}
	if (!*value && error.position >= LONGEST_VALUE - 4)
		return fail(E2BIG, "%s: a row or field is longer than %d KiB", in->name,
			    LONGEST_VALUE >> 10);
	/* A wrong last byte is not a cut. */
	input__read(in, NULL,
		    error.position -
			    (!*value && error.position &&
			     json_error_code(&error) != json_error_premature_end_of_input));
	return *value ? 0 : malformed(in, error.text);
}

static const char *add_stripped_file(struct profile *profile __maybe_unused, const json_t *item)
{
	struct reader reader = {};

	stripped_files__add((struct stripped_file){ reader__text(&reader, item, "name"),
						    reader__text(&reader, item, "path"),
						    reader__text(&reader, item, "build_id") });
	return reader.wrong;
}

/* They are worked out from the findings again. */
static const char *skip_bottleneck(struct profile *profile __maybe_unused,
				   const json_t *item __maybe_unused)
{
	return NULL;
}

/* The lists that may be of any length. */
static const struct list {
	const char *name, *item;
	const char *(*add)(struct profile *profile, const json_t *item);
} lists[] = {
	{ "stripped_files", "stripped file", add_stripped_file },
	{ "rows", "row", saved__add_row },
	{ "bottlenecks", "bottleneck", skip_bottleneck },
	{ "findings", "finding", saved__add_finding },
	{ "groups", "group", saved__add_group },
	{ "slices", "slice", saved__add_slice },
};

static int read_list(struct input *in, const struct list *list, struct profile *profile)
{
	if (!accept(in, '['))
		return malformed(in, internf("\"%s\" is no list", list->name));
	for (u64 nr = 1; !accept(in, ']'); nr++) {
		const char *wrong;
		json_t *item = NULL;
		int err = nr == 1 || accept(in, ',') ? read_value(in, &item) :
						       malformed(in, "a comma is missing");

		if (err)
			return err;
		wrong = list->add(profile, item);
		if (wrong)
			return fail(EINVAL, "%s: %s %llu has a missing or bad \"%s\"", in->name,
				    list->item, nr, wrong);
	}
	return 0;
}

/* A list goes straight into @profile, and leaves *@value as it is. */
static int read_named(struct input *in, const char *name, json_t **value, struct profile *profile)
{
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		int err;

		if (strcmp(name, lists[i].name) != 0)
			continue;
		open_scratch();
		err = read_list(in, &lists[i], profile);
		close_scratch();
		return err;
	}
	return read_value(in, value);
}

static int read_field(struct input *in, json_t *head, struct profile *profile)
{
	json_t *name, *value = json_true();
	int err = read_value(in, &name);

	if (err)
		return err;
	if (!json_is_string(name) || !accept(in, ':'))
		err = malformed(in, "a field has no name");
	else if (json_object_size(head) == MAX_FIELDS)
		err = fail(E2BIG, "%s: a run has more than %d fields", in->name, MAX_FIELDS);
	else
		err = read_named(in, json_string_value(name), &value, profile);
	if (!err)
		json_object_set_new(head, json_string_value(name), value);
	json_decref(name);
	if (!err && json_number_value(json_object_get(head, "version")) > SAVED_VERSION)
		err = fail(EINVAL, "%s was saved by a later release, in a format newer than %d",
			   in->name, SAVED_VERSION);
	return err;
}

enum part {
	PART_EVENT,
	PART_INTERVAL,
	PART_CUMULATIVE,
};

/* Returns enum part, or a negative errno. */
static int read_part(struct input *in, struct profile *profile)
{
	json_t *head = json_object();
	const char *wrong;
	int result = accept(in, '{') ? 0 : malformed(in, "something follows it");

	for (bool first = true; !result && !accept(in, '}'); first = false)
		result = first || accept(in, ',') ? read_field(in, head, profile) :
						    malformed(in, "a comma is missing");
	if (!result && !json_object_get(head, "event")) {
		wrong = saved__add_head(profile, head) ?: saved__add_verdict(profile, head);
		if (wrong)
			result = fail(EINVAL,
				      "%s is not a saved run: it has a missing or bad \"%s\"",
				      in->name, wrong);
		else if (json_is_true(json_object_get(head, "cumulative")))
			result = PART_CUMULATIVE;
		else
			result = PART_INTERVAL;
	}
	json_decref(head);
	return result;
}

static bool has_lines(const struct profile *profile)
{
	const struct row *row;

	profile__for_each_row(row, profile) {
		if (row->key.stack && row->key.stack->frames[0].lines)
			return true;
	}
	return !map__size(&profile->rows);
}

/*
 * A file may hold several runs, each of one or more reports. Intervals are added up. A cumulative
 * report includes those before it in its run, so only the last counts, once that run is over.
 */
struct joiner {
	const struct replay *replay;
	const char *name;
	struct profile first;	   /* what the first report was of; it has no rows */
	struct profile cumulative; /* the latest */
	struct profile pending;	   /* added up, and not emitted yet */
	u64 nr_reports;
	bool has_findings;
};

static const char *find_difference(const struct joiner *j, const struct profile *part)
{
	const struct profile *first = &j->first;

	if (part->dims != first->dims)
		return "in another view";
	if (part->measures != first->measures)
		return "with other measures (--hold, --futex-calls)";
	if (!part->diagnosis == j->has_findings)
		return "by another subcommand";
	if (part->filters != first->filters)
		return internf("with %s instead of %s", part->filters ?: "no filter",
			       first->filters ?: "no filter");
	return NULL;
}

static int require_alike(struct joiner *j, struct profile *part)
{
	const char *difference;

	j->nr_reports++;
	/* It adds nothing but time, and if another program wrote it, may not name its view. */
	if (j->first.sources && !map__size(&part->rows) && part->dims == DIM_CALLER) {
		part->dims = j->first.dims;
		part->measures = j->first.measures;
	}
	if (!j->first.sources) {
		j->first = (struct profile){ .sources = part->sources,
					     .dims = part->dims,
					     .measures = part->measures,
					     .filters = part->filters };
		j->has_findings = part->diagnosis;
	}
	if (part->sources != j->first.sources)
		profile__note(part, "the file joins runs of unlike sources: "
				    "not all were traced for the whole time");
	difference = find_difference(j, part);
	if (!difference)
		return 0;
	return fail(EINVAL,
		    "%s: report %llu was saved %s, so it cannot be joined with the first.\n"
		    "Keep unlike runs in files of their own.",
		    j->name, j->nr_reports, difference);
}

static int emit_pending(struct joiner *j)
{
	int err = j->pending.sources ? j->replay->emit(&j->pending, j->replay->context) : 0;

	profile__clear(&j->pending);
	j->pending.sources = 0;
	return err;
}

/* Saved intervals are joined until they are about as long as those asked for. */
static int add_interval(struct joiner *j, struct profile *part)
{
	/* Most files have one report, whose rows need no copy. */
	if (!map__size(&j->pending.rows)) {
		j->pending.rows = part->rows;
		part->rows = (struct map){};
	}
	profile__merge(&j->pending, part);
	if (j->pending.duration + part->duration / 2 < j->replay->interval)
		return 0;
	return emit_pending(j);
}

static int end_cumulative_run(struct joiner *j)
{
	int err = j->cumulative.sources ? add_interval(j, &j->cumulative) : 0;

	profile__clear(&j->cumulative);
	j->cumulative.sources = 0;
	return err;
}

/* A recording's sums start at 0; early releases gave the later ones the start of the second. */
static bool is_same_run(const struct profile *before, const struct profile *part)
{
	return part->duration >= before->duration &&
	       (part->start_time == before->start_time ||
		(!before->start_time && part->start_time == before->duration));
}

/* It may take @part over, and leave an empty one. */
static int add_report(struct joiner *j, struct profile *part, bool is_cumulative)
{
	const struct replay *replay = j->replay;
	int err = require_alike(j, part);

	if (replay->interval && (is_cumulative || part->duration / 2 > replay->interval))
		profile__note(part, "the run was not saved in intervals as short as -I asks for");
	if (replay->opts->symbols.lines && !has_lines(part))
		profile__note(part, "the run was saved without source lines");
	if (!err && (!is_cumulative || !is_same_run(&j->cumulative, part)))
		err = end_cumulative_run(j);
	if (err || !is_cumulative)
		return err ?: add_interval(j, part);
	profile__clear(&j->cumulative);
	j->cumulative = *part;
	*part = (struct profile){};
	return 0;
}

int saved__replay(struct input *in, const struct replay *replay)
{
	const struct trace_opts *opts = replay->opts;
	struct joiner joiner = { .replay = replay, .name = in->name };
	int err = 0;

	if (target__is_set(replay->target) || replay->dump || opts->max_stack || opts->stack_skip ||
	    opts->symbols.kallsyms || opts->symbols.vmlinux)
		return fail(
			EINVAL,
			"%s is a saved run, whose targets, stacks and names are settled.\n"
			"Targets, -D, --max-stack, --stack-skip, --kallsyms and --vmlinux cannot apply.",
			in->name);
	while (!err && next_byte(in) != EOF) {
		struct profile part = {};
		int kind = read_part(in, &part);

		err = kind > PART_EVENT ? add_report(&joiner, &part, kind == PART_CUMULATIVE) :
					  kind;
		profile__clear(&part);
	}
	err = err ?: end_cumulative_run(&joiner);
	err = err ?: emit_pending(&joiner);
	profile__clear(&joiner.cumulative);
	profile__clear(&joiner.pending);
	err = err ?: in->error;
	if (!err && !joiner.nr_reports)
		err = fail(EINVAL, "%s has events, but no report", in->name);
	return err;
}
