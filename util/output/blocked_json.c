// SPDX-License-Identifier: GPL-2.0
/* See Documentation/json.md. */
#include "base/intern.h"
#include "output/blocked.h"
#include "output/json.h"

/* A goroutine goes by its own number. */
static json_t *id_json(const struct snapshot *snapshot, u32 id)
{
	const struct thread_snapshot *thread = snapshot__thread(snapshot, id);

	return json__number(thread && thread->goroutine ? thread->goroutine : id);
}

static void set_backend(json_t *json, const struct snapshot *snapshot,
			const struct thread_snapshot *thread)
{
	const struct blockers *blockers = snapshot__blockers(snapshot, thread->party.tid);
	json_t *ids = blockers ? json_array() : NULL;

	json__set_text(json, "mode", thread->wait.key.mode);
	json__set_text(json, "query", thread->party.backend.query);
	if (thread->party.backend.connection)
		json__set(json, "connection", json__number(thread->party.backend.connection));
	if (!blockers)
		return;
	vec__for_each(id, &blockers->ids)
		json__append(ids, id_json(snapshot, *id));
	json__set(json, thread->wait.key.source == SOURCE_PTHREAD ? "candidates" : "blockers", ids);
}

static json_t *thread_json(const struct snapshot *snapshot, const struct thread_snapshot *thread)
{
	const struct place *place = &thread->party.place;
	struct row row = { .key = thread->wait.key };
	json_t *json, *kernel = json_array();

	if (thread->wait.flags & WAIT_IS_UNEXPLAINED)
		row.key.type = NULL;
	/* There is no "source" beside it. */
	if (row.key.type && row.key.source == SOURCE_KERNEL)
		row.key.type = internf("kernel %s", row.key.type);
	row.key.source = SOURCE_KERNEL;
	row.key.stack = place->stack;
	json = json__of_key(&row, DIM_STACK | DIM_ADDR | DIM_LOCK);
	json_object_del(json, "source");
	json__set(json, "pid", json__number(thread->party.pid));
	json__set(json, "tid", json__number(thread->party.tid));
	json__set_text(json, "comm", thread->party.comm);
	json__set_container(json, thread->party.container);
	json__set_text(json, "state", (char[]){ thread->state, '\0' });
	json__set(json, "blocked", json_boolean(thread__is_blocked(thread)));
	if (thread->wait.holder)
		json__set(json, is_goroutine(thread->wait.holder) ? "holder_id" : "holder",
			  id_json(snapshot, thread->wait.holder));
	json__set_text(json, "inferred", thread->wait.inferred);
	set_backend(json, snapshot, thread);
	for (size_t i = 0; i < stack__depth(place->kernel_stack); i++)
		json__append(kernel, json__text(place->kernel_stack->frames[i].name));
	json__set(json, "kernel_stack", kernel);
	return json;
}

/* With -p all its threads, and then their holders. Else those that have a part in a hang. */
static json_t *threads_json(const struct hangs *hangs)
{
	const struct snapshot *snapshot = hangs->snapshot;
	json_t *threads = json_array();

	for (int pass = 0; hangs->pid && pass < 2; pass++) {
		vec__for_each(thread, &snapshot->threads) {
			if (thread->is_wanted && thread->is_target == !pass && !thread->goroutine)
				json__append(threads, thread_json(snapshot, thread));
		}
	}
	for (size_t i = 0; !hangs->pid && i < hangs->ranked.nr; i++) {
		const struct hang *hang = &hangs->ranked.at[i];
		const struct thread_snapshot *root = snapshot__thread(snapshot, hang->root);

		if (root && !u64_vec__has(&hang->waiters, root - snapshot->threads.at))
			json__append(threads, thread_json(snapshot, root));
		vec__for_each(index, &hang->waiters) {
			if (!snapshot->threads.at[*index].goroutine)
				json__append(threads,
					     thread_json(snapshot, &snapshot->threads.at[*index]));
		}
	}
	return threads;
}

/* With -p all of them. Else those that wait for a lock. */
static json_t *goroutines_json(const struct hangs *hangs)
{
	json_t *goroutines = json_array();

	vec__for_each(thread, &hangs->snapshot->threads) {
		json_t *json;

		if (!thread->goroutine || (!hangs->pid && !thread__is_blocked(thread)))
			continue;
		json = thread_json(hangs->snapshot, thread);
		json_object_del(json, "tid");
		json_object_del(json, "kernel_stack");
		json__set(json, "id", json__number(thread->goroutine));
		json__set_text(json, "call", thread->party.place.call);
		json__append(goroutines, json);
	}
	return goroutines;
}

static json_t *deadlocks_json(const struct hangs *hangs)
{
	const struct snapshot *snapshot = hangs->snapshot;
	json_t *deadlocks = json_array();

	vec__for_each(thread, &snapshot->threads) {
		const struct thread_snapshot *member = thread;
		json_t *cycle;

		if (thread->cycle != thread->party.tid)
			continue;
		cycle = json_array();
		do {
			json__append(cycle, id_json(snapshot, member->party.tid));
			member = snapshot__thread(snapshot, member->wait.holder);
		} while (member != thread);
		json__append(deadlocks, cycle);
	}
	vec__for_each(hang, &hangs->ranked) {
		json_t *waiters = hang->is_endless ? json_array() : NULL;

		for (size_t i = 0; waiters && i < hang->waiters.nr; i++)
			json__append(waiters,
				     id_json(snapshot,
					     snapshot->threads.at[hang->waiters.at[i]].party.tid));
		if (waiters)
			json__append(deadlocks, waiters);
	}
	return deadlocks;
}

void hangs__write_json(const struct hangs *hangs, FILE *out)
{
	json_t *json = json_object(), *findings = json_array(), *notes = json_array();
	json_t *groups = json_array();
	group_list ranked = {};
	bottleneck_vec bottlenecks = {};
	finding_list list = {};
	u64 waited_ns = 0;

	vec__for_each(hang, &hangs->ranked) {
		vec__for_each(finding, &hang->findings) {
			waited_ns += finding->wait_ns;
			vec__push(&list, finding);
		}
	}
	vec__for_each(finding, &list)
		json__append(findings, json__of_finding(*finding, waited_ns));
	bottlenecks__build(&bottlenecks, &list);
	vec__for_each(note, &hangs->snapshot->notes)
		json__append(notes, json__text(*note));
	time_groups__rank(&hangs->groups, &ranked);
	vec__for_each(group, &ranked)
		json__append(groups, json__of_group(*group));
	vec__free(&ranked);
	json__set(json, "version", json__number(1));
	json__set_text(json, "verdict", verdict_names[hangs__verdict(hangs)]);
	if (hangs->pid)
		json__set(json, "pid", json__number(hangs->pid));
	json__set_text(json, "target", hangs->target);
	json__set(json, "deadlocks", deadlocks_json(hangs));
	json__set(json, "bottlenecks",
		  json__of_bottlenecks(&bottlenecks, waited_ns, ~0ULL, list.nr));
	bottlenecks__release(&bottlenecks);
	vec__free(&list);
	json__set(json, "threads", threads_json(hangs));
	json__set(json, "goroutines", goroutines_json(hangs));
	json__set(json, "waited_ns", json__number(waited_ns));
	json__set(json, "findings", findings);
	json__set(json, "groups", groups);
	json__set(json, "notes", notes);
	json__set(json, "gaps", json_incref(notes));
	json__dump(json, JSON_REAL_PRECISION(9), out);
	fputc('\n', out);
}
