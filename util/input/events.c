// SPDX-License-Identifier: GPL-2.0
#include "input/events.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/units.h"
#include "event/layout.h"

#include <errno.h>
#include <zstd.h>

#define MAX_BLOCK_BYTES (64 << 20)
#define MAX_NAME_BYTES (1 << 30)
#define MAX_EVENTS_IN_STEP (4 << 20)

static const char *const commands[NR_PURPOSES] = { "contention", "why", "watch", "stuck" };

bool events__has_magic(struct input *in)
{
	const void *start = input__peek(in, EVENTS_MAGIC_BYTES);

	return start && !memcmp(start, EVENTS_MAGIC, EVENTS_MAGIC_BYTES);
}

static int damaged(const struct event_replay *r, const char *how)
{
	return fail(EINVAL, "%s is damaged before byte %llu: %s", r->in->name, r->in->offset, how);
}

/* No event is used before its block's checksum is. Returns 1, 0 at the end, or a negative errno. */
static int read_block(struct event_replay *r)
{
	size_t wanted = 1;

	r->block.nr = 0;
	while (wanted) {
		const void *bytes = input__peek(r->in, 1);
		ZSTD_inBuffer packed = { bytes, bytes ? input__buffered(r->in) : 0, 0 };
		ZSTD_outBuffer out;

		if (r->block.nr >= MAX_BLOCK_BYTES)
			return damaged(r, "a block has more than 64 MiB");
		r->block.at = vec__grow(r->block.at, r->block.nr, &r->block.cap, 1);
		out = (ZSTD_outBuffer){ r->block.at, r->block.cap, r->block.nr };
		wanted = ZSTD_decompressStream(r->zstd, &out, &packed);
		input__read(r->in, NULL, packed.pos);
		if (ZSTD_isError(wanted))
			return damaged(r, ZSTD_getErrorName(wanted));
		if (wanted && !bytes && out.pos == r->block.nr)
			return r->in->error;
		r->block.nr = out.pos;
	}
	r->decoder.block = cursor__over(r->block.at, r->block.nr);
	return 1;
}

/* Returns as read_block() does. */
static int read_event(struct event_replay *r, struct event *event)
{
	while (!cursor__left(&r->decoder.block)) {
		int result = read_block(r);

		if (result <= 0)
			return result;
	}
	if (!event_decoder__next(&r->decoder, event))
		return damaged(r, "an event makes no sense");
	if (intern__bytes() > MAX_NAME_BYTES)
		return damaged(r, "it has more than 1 GiB of names and stacks");
	if (++r->nr_in_step > MAX_EVENTS_IN_STEP)
		return damaged(r, "it has more than 4 million events at one time");
	return 1;
}

int event_replay__open(struct event_replay *r, struct input *in, enum purpose purpose,
		       bool draws_timeline)
{
	u8 header[EVENTS_MAGIC_BYTES + 1] = {};
	const struct setup *setup;
	struct event event = {};
	int result;

	*r = (struct event_replay){ .in = in, .zstd = ZSTD_createDCtx() };
	if (!r->zstd)
		out_of_memory();
	if (!events__has_magic(in))
		return in->error ?:
				   fail(EINVAL, "%s is not a recording that '%s --record' made",
					in->name, commands[purpose]);
	input__read(in, header, sizeof(header));
	if (header[EVENTS_MAGIC_BYTES] > EVENTS_VERSION)
		return fail(EINVAL, "%s is a recording of version %d; this release reads up to %d",
			    in->name, header[EVENTS_MAGIC_BYTES], EVENTS_VERSION);
	result = read_event(r, &event);
	if (result <= 0)
		return result ?: fail(EINVAL, "%s is cut short before its first event", in->name);
	if (event.kind != EVENT_SETUP)
		return damaged(r, "it does not begin with its setup");
	setup = event.data;
	if (setup->purpose != purpose)
		return fail(EINVAL, "%s was recorded by '%s'; read it with 'perf locks %s -i'",
			    in->name, commands[setup->purpose], commands[setup->purpose]);
	analysis__init(&r->analysis, setup, draws_timeline);
	r->analysis.setup.filter = (struct filter){};
	filter__add(&r->analysis.setup.filter, &setup->filter);
	r->last_step = (struct step){ setup->time, setup->epoch, false };
	r->reported = setup->time;
	return 0;
}

static void take_step(struct event_replay *r, struct step step)
{
	r->last_step = step;
	r->nr_in_step = 0;
	analysis__step(&r->analysis, &step);
	r->analysis.window.to_follow.nr = 0;
}

static void take_note(struct event_replay *r, const struct note *note)
{
	if (r->analysis.setup.purpose == FOR_HANGS)
		snapshot__note(&r->snapshot, note->text);
	else if (note->is_gap)
		profile__note_gap(&r->analysis.profile, note->text);
	else
		profile__note(&r->analysis.profile, note->text);
}

static void take_thread(struct snapshot *snapshot, const struct thread_snapshot *thread)
{
	if (thread->party.tid && !snapshot__thread(snapshot, thread->party.tid))
		*snapshot__add(snapshot, thread->party.tid) = *thread;
}

static void take_blockers(struct snapshot *snapshot, u32 tid, const struct blockers *blockers)
{
	struct blockers *copy = snapshot__add_blockers(snapshot, tid);

	vec__for_each(id, &blockers->ids)
		vec__push(&copy->ids, *id);
	copy->nr_holders = blockers->nr_holders;
}

/* A live trace leaves that to its view. */
static void filter_rows(struct profile *profile, const struct filter *filter)
{
	struct row *row, *next;

	profile->filters = filter__describe(filter, NULL);
	map__for_each_safe(row, next, &profile->rows) {
		if (filter__passes(filter, &row->key))
			continue;
		profile->has_filtered = true;
		row__release(row);
		map__remove(&profile->rows, row);
	}
}

static int report(struct event_replay *r, const struct totals *totals,
		  int (*emit)(const struct profile *, void *), void *context)
{
	struct profile profile = {};
	int err;

	r->reported = totals->time;
	analysis__report(&r->analysis, totals, &profile);
	filter_rows(&profile, &r->analysis.setup.filter);
	err = emit ? emit(&profile, context) : 0;
	profile__clear(&profile);
	return err;
}

static int end_early(struct event_replay *r, int (*emit)(const struct profile *, void *),
		     void *context)
{
	const struct setup *setup = &r->analysis.setup;
	u64 end = MAX(r->last_step.time, r->reported);
	char length[TIME_TEXT_SIZE];

	if (setup->purpose == FOR_HANGS && !r->snapshot.time)
		return fail(EINVAL, "%s is cut short before its snapshot", r->in->name);
	/* Nothing is missing but the mark. */
	if (setup->purpose == FOR_HANGS || (r->last_step.is_last && r->reported == end))
		return 0;
	if (end == setup->time)
		return fail(EINVAL, "%s is cut short before anything was traced", r->in->name);
	profile__note_gap(
		&r->analysis.profile,
		internf("the recording is cut short after %s, so it lacks %s",
			format_time_bare(length, end - MIN(setup->time, end)),
			setup->purpose == FOR_STALLS ?
				"the end of any stall that was still going on" :
				"the waits that were still open then, and the threads' total time"));
	take_step(r, (struct step){ end, r->last_step.epoch, true });
	return report(r,
		      &(struct totals){ .time = end,
					.start_time = r->reported + r->last_step.epoch,
					.duration = end - r->reported },
		      emit, context);
}

int event_replay__run(struct event_replay *r, int (*emit)(const struct profile *, void *),
		      void *context)
{
	struct event event = {};
	int result, err = 0;

	while (!err && (result = read_event(r, &event)) > 0) {
		const struct snapshot_time *times = event.data;

		switch (event.kind) {
		case EVENT_SETUP:
			return damaged(r, "it has a second setup");
		case EVENT_END:
			if (r->analysis.setup.purpose == FOR_HANGS && !r->snapshot.time)
				return fail(EINVAL,
					    "%s has no snapshot: 'stuck' failed before it took one",
					    r->in->name);
			if (r->wants_lines && !r->decoder.has_lines)
				pr_warn("%s has no source lines: --lines must be given with --record",
					r->in->name);
			if (input__peek(r->in, 1))
				return damaged(r, "more follows its end");
			return r->last_step.is_last ? 0 : end_early(r, emit, context);
		case EVENT_STEP:
			take_step(r, *(const struct step *)event.data);
			break;
		case EVENT_STRIPPED:
			stripped_files__add(*(const struct stripped_file *)event.data);
			break;
		case EVENT_NOTE:
			take_note(r, event.data);
			break;
		case EVENT_TOTALS:
			err = report(r, event.data, emit, context);
			break;
		case EVENT_THREAD:
			take_thread(&r->snapshot, event.data);
			break;
		case EVENT_BLOCKERS:
			take_blockers(&r->snapshot, event.subject, event.data);
			break;
		case EVENT_SNAPSHOT:
			if (times->traced_from >= times->time)
				return damaged(r, "its snapshot is older than its trace");
			r->traced_from = times->traced_from;
			r->snapshot.time = times->time;
			break;
		default:
			window__add(&r->analysis.window, &event);
		}
	}
	return err ?: result ?: end_early(r, emit, context);
}

void event_replay__close(struct event_replay *r)
{
	filter__release(&r->analysis.setup.filter);
	analysis__release(&r->analysis);
	snapshot__release(&r->snapshot);
	event_decoder__release(&r->decoder);
	vec__free(&r->block);
	ZSTD_freeDCtx(r->zstd);
}
