// SPDX-License-Identifier: GPL-2.0
#include "input/replay.h"
#include "base/msg.h"
#include "input/events.h"
#include "input/perfdata/recording.h"
#include "input/saved/saved.h"

#include <ctype.h>
#include <errno.h>

#define SNIFFED_BYTES 64

static const char *describe(const u8 *start, size_t size)
{
	static const char *const magics[][2] = {
		{ "\3757zXZ", "compressed with xz; unpack it first" },
		{ "\037\213", "compressed with gzip; unpack it first" },
		{ "\050\265\057\375", "compressed with zstd; unpack it first" },
		{ "\177ELF", "an ELF file" },
		{ "\377\376", "text in UTF-16" },
		{ "\376\377", "text in UTF-16" },
		{ "[*M\030",
		  "the first bytes of a recording of events, or another file of zstd's" },
		{ "[", "a list, perhaps of runs, which jq '.[]' takes apart" },
		{ "PERFFILE", "in perf's first format, from before 2012" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(magics); i++) {
		if (size >= strlen(magics[i][0]) &&
		    !memcmp(start, magics[i][0], strlen(magics[i][0])))
			return magics[i][1];
	}
	for (size_t i = 0; i < size; i++) {
		if (start[i] < ' ' && !isspace(start[i]))
			return "binary data of another kind";
	}
	return size ? "text" : "empty";
}

int replay__refuse(struct input *in)
{
	size_t size;

	input__peek(in, SNIFFED_BYTES);
	size = MIN(input__buffered(in), SNIFFED_BYTES);
	if (in->error)
		return in->error;
	return fail(EINVAL, "%s is not a perf.data or a saved run: it is %s", in->name,
		    describe(input__peek(in, size), size));
}

static int replay_events(struct input *in, const struct replay *replay)
{
	struct event_replay r;
	int err;

	if (target__is_set(replay->target) || replay->interval || replay->dump ||
	    replay->opts->max_stack || replay->opts->stack_skip)
		return fail(
			EINVAL,
			"%s is a recording of events, so a target, -I, -D, --max-stack and --stack-skip do not apply",
			in->name);
	err = event_replay__open(&r, in, FOR_FINDINGS, replay->opts->draws_timeline);
	r.wants_lines = replay->opts->symbols.lines;
	err = err ?: event_replay__run(&r, replay->emit, replay->context);
	event_replay__close(&r);
	return err;
}

int replay__input(struct input *in, const struct replay *replay)
{
	if (header__has_magic(in))
		return perfdata__replay(in, replay);
	if (events__has_magic(in))
		return replay_events(in, replay);
	return saved__has_magic(in) ? saved__replay(in, replay) : replay__refuse(in);
}

int replay__file(const char *path, const struct replay *replay)
{
	struct input in;
	int err = input__open(&in, path) ?: replay__input(&in, replay);

	input__close(&in);
	return err;
}
