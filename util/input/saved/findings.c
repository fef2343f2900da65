// SPDX-License-Identifier: GPL-2.0
/* The findings of a saved run: see Documentation/json.md. */
#include "base/alloc.h"
#include "input/saved/reader.h"
#include "input/saved/saved.h"
#include "model/time_group.h"
#include "model/timeline.h"

#include <string.h>

static struct place read_place(struct reader *r, const json_t *json)
{
	return (struct place){ .stack = reader__stack(r, json, ""),
			       .kernel_stack = reader__stack(r, json, "kernel_"),
			       .call = reader__text(r, json, "call") };
}

static struct backend read_backend(struct reader *r, const json_t *json)
{
	return (struct backend){ .query = reader__text(r, json, "query"),
				 .state = reader__text(r, json, "state"),
				 .client = reader__text(r, json, "client"),
				 .connection = reader__number(r, json, "connection"),
				 .transaction_ns = reader__number(r, json, "transaction_ns") };
}

static const struct container *read_container(struct reader *r, const json_t *thread)
{
	const json_t *json = reader__member(r, thread, "container", JSON_OBJECT, false);

	return container__intern(
		(struct container){ reader__text(r, json, "id"), reader__text(r, json, "name"),
				    reader__text(r, json, "pod"), reader__number(r, json, "pid") });
}

static struct party read_party(struct reader *r, const json_t *json)
{
	return (struct party){ .comm = reader__text(r, json, "comm"),
			       .pid = reader__number(r, json, "pid"),
			       .tid = json_object_get(json, "goroutine") ?
					      GOROUTINE_BIT :
					      reader__number(r, json, "tid"),
			       .place = read_place(r, json),
			       .backend = read_backend(r, json),
			       .container = read_container(r, json) };
}

static struct link read_link(struct reader *r, const json_t *json)
{
	const json_t *holder = reader__member(r, json, "holder", JSON_OBJECT, false);
	int source = source__by_name(reader__text(r, json, "source") ?: "");
	struct link link = {
		.type = reader__text(r, json, "type"),
		.lock = reader__text(r, json, "lock"),
		.runtime = reader__text(r, json, "runtime"),
		.mode = reader__text(r, json, "mode"),
		.object = reader__text(r, json, "object"),
		.inferred = reader__text(r, json, "inferred"),
		.addr = reader__address(r, json, "addr"),
		.source = MAX(source, 0),
		.has_holder = holder != NULL,
		.nr_locks = reader__number(r, json, "locks"),
		.holder = read_party(r, holder),
		.release = reader__stack(r, json, "release_"),
	};

	if (source < 0)
		reader__reject(r, "source");
	/* That is how a program's lock with no name is written. */
	if (link.lock == reader__text(r, json, "addr"))
		link.lock = NULL;
	return link;
}

static enum cause_kind read_cause_kind(struct reader *r, const json_t *json, const char *field)
{
	const char *name = json_string_value(reader__member(r, json, field, JSON_STRING, true));

	for (int i = 0; name && i < NR_CAUSE_KINDS; i++) {
		if (!strcmp(name, cause_info[i].name))
			return i;
	}
	/* For a kind that a later release has added. */
	return CAUSE_OTHER;
}

static struct cause read_cause(struct reader *r, const json_t *json)
{
	return (struct cause){
		.place = read_place(r, json),
		.object = reader__text(r, json, "object"),
		.reason = reader__text(r, json, "reason"),
		.peer = read_party(r, reader__member(r, json, "peer", JSON_OBJECT, false)),
		.kind = read_cause_kind(r, json, "kind"),
	};
}

static struct diagnosis *diagnosis_of(struct profile *profile)
{
	profile->diagnosis = profile->diagnosis ?: xzalloc(1, sizeof(*profile->diagnosis));
	return profile->diagnosis;
}

const char *saved__add_finding(struct profile *profile, const json_t *json)
{
	struct reader reader = {}, *r = &reader;
	const json_t *chain = reader__member(r, json, "chain", JSON_ARRAY, true);
	const json_t *waiters = reader__member(r, json, "waiters", JSON_OBJECT, false);
	size_t length = json_array_size(chain);
	struct finding finding = {
		.wait_ns = reader__required_number(r, json, "wait_ns"),
		.max_ns = reader__number(r, json, "max_ns"),
		.estimated_ns = reader__number(r, json, "estimated_ns"),
		.error_ns = reader__number(r, json, "error_ns"),
		.before_ns = reader__number(r, json, "oldest_ns"),
		.count = reader__number(r, json, "count"),
		.nr_threads = reader__number(r, waiters, "threads"),
		.has_mixed_names = json_is_true(json_object_get(waiters, "mixed_names")),
		.nr_links = MIN(length, MAX_LINKS),
		.nr_omitted =
			reader__number(r, json, "omitted_links") + length - MIN(length, MAX_LINKS),
		.waiters = read_party(r, waiters),
		.cause = read_cause(r, reader__member(r, json, "cause", JSON_OBJECT, true)),
	};

	if (!length)
		return "chain";
	for (u32 i = 0; i < finding.nr_links; i++)
		finding.chain[i] = read_link(
			r, json_array_get(chain, i + 1 < finding.nr_links ? i : length - 1));
	if (!r->wrong)
		diagnosis__add(diagnosis_of(profile), &finding);
	return r->wrong;
}

const char *saved__add_group(struct profile *profile, const json_t *json)
{
	struct reader reader = {}, *r = &reader;
	const char *name =
		json_string_value(reader__member(r, json, "activity", JSON_STRING, true));
	struct time_group group = {
		.who = read_party(r, json),
		.doing = { .type = reader__text(r, json, "type"),
			   .activity = ACTIVITY_IDLE, /* for one that a later release has added */
			   .is_understood = json_is_true(json_object_get(json, "understood")),
			   .own_frame = reader__number(r, json, "own_frame") },
		.object = reader__text(r, json, "object"),
		.ns = reader__required_number(r, json, "time_ns"),
		.nr_threads = reader__number(r, json, "threads"),
		.has_mixed_names = json_is_true(json_object_get(json, "mixed_names")),
		.was_woken = json_is_true(json_object_get(json, "woken")),
	};

	for (int i = 0; name && i < NR_ACTIVITIES; i++) {
		if (!strcmp(name, activity_info[i].name))
			group.doing.activity = i;
	}
	if (!r->wrong)
		time_groups__add(&diagnosis_of(profile)->groups, &group);
	return r->wrong;
}

static struct timeline *timeline_of(struct profile *profile)
{
	struct diagnosis *diagnosis = diagnosis_of(profile);

	diagnosis->timeline = diagnosis->timeline ?: xzalloc(1, sizeof(*diagnosis->timeline));
	return diagnosis->timeline;
}

const char *saved__add_slice(struct profile *profile, const json_t *json)
{
	struct reader reader = {}, *r = &reader;
	const char *name = json_string_value(reader__member(r, json, "kind", JSON_STRING, true));
	struct slice slice = { .begin = reader__required_number(r, json, "time_ns"),
			       .track = reader__required_number(r, json, "track"),
			       .thread = read_party(r, json),
			       .holder_track = reader__number(r, json, "holder_track"),
			       .is_unfinished = json_is_true(json_object_get(json, "unfinished")),
			       .object = reader__text(r, json, "object") };
	int kind = 0;

	slice.end = slice.begin + reader__required_number(r, json, "duration_ns");
	if (reader__get(json, "held_ns"))
		slice.released = MIN(slice.begin + reader__number(r, json, "held_ns"), slice.end);
	while (name && kind < NR_SLICE_KINDS && strcmp(name, slice_names[kind]) != 0)
		kind++;
	if (kind == SLICE_ACTIVITY)
		slice.cause = read_cause_kind(r, json, "cause");
	else if (kind < NR_SLICE_KINDS)
		slice.link = read_link(r, reader__member(r, json, "link", JSON_OBJECT, true));
	if (!r->wrong && kind < NR_SLICE_KINDS)
		timeline__add(timeline_of(profile), kind, &slice);
	return r->wrong;
}

static void read_times(struct reader *r, const json_t *head, struct profile *profile)
{
	const json_t *cuts = reader__member(r, head, "slices_cut_ns", JSON_OBJECT, false);
	const json_t *stall = reader__member(r, head, "stall", JSON_OBJECT, false);

	profile->diagnosis->stall = (struct stall_time){
		reader__number(r, stall, "time_ns"), reader__number(r, stall, "duration_ns"),
		json_is_true(json_object_get(stall, "ongoing")), reader__text(r, stall, "process")
	};
	if (!json_object_get(head, "slices"))
		return;
	timeline__settle(timeline_of(profile));
	for (int kind = 0; kind < NR_SLICE_KINDS; kind++) {
		struct slices *slices = &timeline_of(profile)->of[kind];

		slices->cut_ns = MAX(slices->cut_ns, reader__number(r, cuts, slice_names[kind]));
	}
}

const char *saved__add_verdict(struct profile *profile, const json_t *head)
{
	struct reader reader = {}, *r = &reader;
	const json_t *times = reader__member(r, head, "activity_ns", JSON_OBJECT, false);
	u64 waited = reader__number(r, head, "waited_ns"), listed, total;
	u64 unknown = waited - MIN(reader__number(r, head, "explained_ns"), waited);
	const struct finding *finding;
	struct diagnosis *diagnosis;

	if (!json_object_get(head, "findings"))
		return NULL;
	diagnosis = diagnosis_of(profile);
	read_times(r, head, profile);
	diagnosis->target = reader__text(r, head, "target");
	diagnosis->is_of_machine = json_is_true(json_object_get(head, "whole_machine"));
	diagnosis->nr_threads = reader__number(r, head, "threads");
	diagnosis->cpu_ns = reader__number(r, head, "cpu_ns");
	diagnosis->idle_cpu_ns = reader__number(r, head, "idle_cpu_ns");
	diagnosis->nr_waiters = reader__number(r, head, "waiting_threads");
	diagnosis->nr_goroutines = reader__number(r, head, "waiting_goroutines");
	for (int i = 0; i < NR_ACTIVITIES; i++)
		diagnosis->time_in[i] = reader__number(r, times, activity_info[i].name);
	listed = diagnosis__thread_time(diagnosis);
	total = reader__number(r, head, "thread_time_ns");
	diagnosis->time_in[ACTIVITY_IDLE] += total - MIN(listed, total);
	map__for_each(finding, &diagnosis->findings) {
		waited -= MIN(finding->wait_ns, waited);
		if (finding->cause.kind == CAUSE_UNKNOWN)
			unknown -= MIN(finding->wait_ns, unknown);
	}
	diagnosis->omitted_ns = waited;
	diagnosis->omitted_unknown_ns = MIN(unknown, waited);
	if (waited)
		profile__note(profile, "the run was saved with -E, so it lacks some findings");
	return r->wrong;
}
