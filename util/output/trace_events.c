// SPDX-License-Identifier: GPL-2.0
/*
 * A timeline in the Trace Event Format, which Perfetto and Chromium open.
 *
 * The slices of a track must nest. Holds do not, since a thread takes and drops locks in any order,
 * so they are async events, which get tracks of their own.
 */
#include "base/text.h"
#include "model/timeline.h"
#include "output/finding_text.h"
#include "output/json.h"
#include "output/output.h"

#define MAX_NESTING 8

struct writer {
	u64 origin; /* the slices' time that is 0 in the trace */
	u64 nr_events;
	struct map tracks;
	FILE *out;
};

struct track {
	struct party thread;
	u64 named_at;
};

/* A slice as it is drawn. */
struct placed {
	const struct slice *slice;
	enum slice_kind kind;
};

static json_t *microseconds(u64 ns)
{
	return json_real((double)ns / NSEC_PER_USEC);
}

static json_t *event_at(const struct writer *w, const char *phase, const char *name, u32 pid,
			u32 track, u64 time)
{
	json_t *event = json_object();

	json__set_text(event, "ph", phase);
	json__set_text(event, "name", name);
	json__set(event, "pid", json__number(pid));
	/* Viewers take ids for signed 32-bit numbers. */
	json__set(event, "tid", json__number(is_goroutine(track) ? track >> 2 | BIT(30) : track));
	json__set(event, "ts", microseconds(time - MIN(w->origin, time)));
	return event;
}

static void emit(struct writer *w, const char *category, json_t *event)
{
	json__set_text(event, "cat", category);
	fputs(w->nr_events++ ? ",\n" : "\n", w->out);
	json__dump(event, JSON_REAL_PRECISION(15), w->out);
}

static void emit_name(struct writer *w, const char *what, const struct party *thread, u32 track)
{
	json_t *event = event_at(w, "M", what, thread->pid, track, 0), *args = json_object();

	json__set_text(args, "name", thread->comm ?: "thread");
	json__set(event, "args", args);
	emit(w, "__metadata", event);
}

/* Returns the process that the track lies in. A thread goes by its latest name. */
static u32 meet_track(struct writer *w, u32 id, const struct party *thread, u64 time)
{
	struct track *track = map__find(&w->tracks, &id, sizeof(id));

	if (!track) {
		track = map__add(&w->tracks, &id, sizeof(id), sizeof(*track));
		track->thread.pid = thread->pid;
	}
	if (thread->comm && time >= track->named_at) {
		track->thread.comm = thread->comm;
		track->named_at = time;
	}
	return track->thread.pid;
}

static void emit_names(struct writer *w)
{
	const struct track *track;

	map__for_each(track, &w->tracks) {
		u32 id = *(const u32 *)map__key(track);

		emit_name(w, "thread_name", &track->thread, id);
		if (id == track->thread.pid)
			emit_name(w, "process_name", &track->thread, id);
	}
}

static char *name_of(const struct slice *slice, enum slice_kind kind)
{
	const char *function = place__function(&slice->thread.place);
	struct text_buffer name;

	text__open(&name);
	if (kind == SLICE_ACTIVITY) {
		fprintf(name.file, "%s%s%s", cause_info[slice->cause].doing ?: "unknown",
			function ? " in " : "", function ?: "");
	} else {
		fputs(kind == SLICE_WAIT ? "waits for " : "holds ", name.file);
		link__put_lock(name.file, &slice->link, false);
	}
	return text__close(&name);
}

static json_t *event_of(struct writer *w, const char *phase, struct placed placed, u64 time)
{
	const struct slice *slice = placed.slice;
	char *name = name_of(slice, placed.kind);
	json_t *event =
		event_at(w, phase, name, meet_track(w, slice->track, &slice->thread, slice->end),
			 slice->track, time);

	free(name);
	return event;
}

static void emit_hold(struct writer *w, const struct slice *slice)
{
	u64 id = w->nr_events;

	for (int i = 0; i < 2; i++) {
		json_t *event = event_of(w, i ? "e" : "b", (struct placed){ slice, SLICE_HOLD },
					 i ? slice->end : slice->begin);

		json__set(event, "id", json__number(id));
		json__set(event, "args",
			  i ? json_object() : json__of_slice(slice, SLICE_HOLD, NULL));
		emit(w, "hold", event);
	}
}

/* An arrow needs a slice at each end, so the release and the arrival get their own. */
static void emit_hand_over(struct writer *w, const struct slice *wait)
{
	u32 from = meet_track(w, wait->holder_track, &wait->link.holder, wait->released);
	u32 to = meet_track(w, wait->track, &wait->thread, wait->end);
	const struct {
		const char *name, *phase;
		u32 pid, track;
		u64 time;
	} ends[] = { { "lets go", "s", from, wait->holder_track, wait->released },
		     { "goes on", "f", to, wait->track, wait->end } };
	u64 id = w->nr_events;

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		json_t *mark =
			event_at(w, "X", ends[i].name, ends[i].pid, ends[i].track, ends[i].time);
		json_t *flow = event_at(w, ends[i].phase, "hand-over", ends[i].pid, ends[i].track,
					ends[i].time);

		json__set(mark, "dur", microseconds(0));
		json__set(flow, "id", json__number(id));
		json__set_text(flow, "bp", "e");
		emit(w, "hand_over", mark);
		emit(w, "hand_over", flow);
	}
}

static int outer_first(const void *left, const void *right)
{
	const struct placed *a = left, *b = right;

	return CMP(a->slice->track, b->slice->track)	     ?:
		       CMP(a->slice->begin, b->slice->begin) ?:
		       CMP(b->slice->end, a->slice->end)     ?:
							       CMP(a->kind, b->kind);
}

/* Two probes' clocks can leave a slice a little longer than the one that it lies in. */
static void emit_nested(struct writer *w, const struct placed *all, size_t nr)
{
	u64 ends[MAX_NESTING];
	size_t depth = 0;

	for (size_t i = 0; i < nr; i++) {
		const struct slice *slice = all[i].slice;
		json_t *event = event_of(w, "X", all[i], slice->begin);
		u64 end;

		while (depth &&
		       (ends[depth - 1] <= slice->begin || slice->track != all[i - 1].slice->track))
			depth--;
		end = depth ? MIN(ends[depth - 1], slice->end) : slice->end;
		if (depth < MAX_NESTING)
			ends[depth++] = end;
		json__set(event, "dur", microseconds(end - slice->begin));
		json__set(event, "args", json__of_slice(slice, all[i].kind, NULL));
		emit(w, slice_names[all[i].kind], event);
		if (slice->released)
			emit_hand_over(w, slice);
	}
}

static void trace__write(const struct view *view, FILE *out)
{
	const struct diagnosis *diagnosis = view->verdict.diagnosis;
	const struct timeline *timeline = diagnosis->timeline;
	struct writer w = { .origin = view->profile.start_time - timeline->epoch, .out = out };
	json_t *about = json_object();
	VEC(struct placed) placed = {};
	char *note = timeline__note(timeline);

	timeline__for_each(timeline, kind, slice)
		w.origin = MIN(w.origin, slice->begin);
	fputs("{\"traceEvents\": [", out);
	timeline__for_each(timeline, kind, slice) {
		if (kind == SLICE_HOLD)
			emit_hold(&w, slice);
		else
			vec__push(&placed, (struct placed){ slice, kind });
	}
	vec__sort(&placed, outer_first);
	emit_nested(&w, placed.at, placed.nr);
	emit_names(&w);
	json__set_text(about, "target", diagnosis->target);
	json__set(about, "start_time_ns", json__number(w.origin + timeline->epoch));
	json__set_text(about, "note", note);
	fputs("\n], \"displayTimeUnit\": \"ms\", \"otherData\": ", out);
	json__dump(about, 0, out);
	fputs("}\n", out);
	map__clear(&w.tracks);
	vec__free(&placed);
	free(note);
}

const struct output_ops trace_output = {
	.name = "trace",
	.write = trace__write,
	.whole_run = true,
	.draws_timeline = true,
};
