// SPDX-License-Identifier: GPL-2.0
/* Takes a saved run apart a row at a time, so that its size does not matter. */
#include "base/intern.h"
#include "base/msg.h"
#include "source/saved/saved.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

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

static int read_value(struct input *in, json_t **value)
{
	json_error_t error;
	size_t size;

	next_byte(in);
	/* Ask for more only if the value may go on: a pipe's writer can be a live trace. */
	for (*value = NULL;;) {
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

/* The lists that may be of any length. */
static const struct list {
	const char *name, *item;
	const char *(*add)(struct profile *profile, const json_t *item);
} lists[] = {
	{ "rows", "row", saved__add_row },
	{ "findings", "finding", saved__add_finding },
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
		json_decref(item);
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
		if (!strcmp(name, lists[i].name))
			return read_list(in, &lists[i], profile);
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
	if (!err && json_integer_value(json_object_get(head, "version")) > SAVED_VERSION)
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

int saved__replay(struct input *in, const struct replay *replay)
{
	const struct trace_opts *opts = replay->opts;
	struct profile pending = {};
	bool has_run = false;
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
		u64 length = part.duration;

		if (replay->interval && (kind == PART_CUMULATIVE || length / 2 > replay->interval))
			profile__note(&part,
				      "the run was not saved in intervals as short as -I asks for");
		if (opts->symbols.lines && kind > PART_EVENT && !has_lines(&part))
			profile__note(&part, "the run was saved without source lines");

		if (kind == PART_CUMULATIVE)
			profile__clear(&pending);
		if (kind > PART_EVENT)
			profile__merge(&pending, &part);
		profile__clear(&part);
		has_run |= kind > PART_EVENT;
		err = MIN(kind, 0);
		/* Saved intervals are joined until they are about as long as those asked for. */
		if (kind == PART_INTERVAL && pending.duration + length / 2 >= replay->interval) {
			err = replay->emit(&pending, replay->context);
			profile__clear(&pending);
			pending.sources = 0;
		}
	}
	if (!err && pending.sources)
		err = replay->emit(&pending, replay->context);
	profile__clear(&pending);
	err = err ?: in->error;
	if (!err && !has_run)
		err = fail(EINVAL, "%s has events, but no report", in->name);
	return err;
}
