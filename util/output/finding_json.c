// SPDX-License-Identifier: GPL-2.0
/* Findings in JSON: see Documentation/json.md. */
#include "output/advice.h"
#include "output/bottleneck_text.h"
#include "output/finding_text.h"
#include "output/json.h"

static void set_number(json_t *json, const char *name, u64 value)
{
	if (value)
		json__set(json, name, json__number(value));
}

static void set_place(json_t *json, const struct place *place)
{
	json__set_frames(json, "", place->stack);
	json__set_frames(json, "kernel_", place->kernel_stack);
	json__set_text(json, "call", place->call);
}

void json__set_container(json_t *thread, const struct container *container)
{
	json_t *json = container ? json_object() : NULL;

	if (!container)
		return;
	json__set_text(json, "id", container->id);
	json__set_text(json, "name", container->name);
	json__set_text(json, "pod", container->pod);
	set_number(json, "pid", container->pid);
	json__set(thread, "container", json);
}

static json_t *set_party(json_t *json, const struct party *party)
{
	set_number(json, "pid", party->pid);
	if (is_goroutine(party->tid))
		json__set_text(json, "goroutine", party->comm);
	else if (!is_client(party->tid))
		set_number(json, "tid", party->tid);
	json__set_text(json, "comm", party->comm);
	json__set_container(json, party->container);
	json__set_text(json, "state", party->backend.state);
	json__set_text(json, "query", party->backend.query);
	json__set_text(json, "client", party->backend.client);
	set_number(json, "transaction_ns", party->backend.transaction_ns);
	set_number(json, "connection", party->backend.connection);
	set_place(json, &party->place);
	return json;
}

static json_t *link_json(const struct link *link)
{
	const struct row_key key = link__row_key(link);
	char lock[ADDRESS_TEXT_SIZE];
	json_t *json = json_object();

	json__set_text(json, "source", source_names[link->source]);
	json__set_text(json, "type", link->type);
	json__set_text(json, "runtime", link->runtime);
	json__set_text(json, "mode", link->mode);
	json__set_text(json, "lock", row_key__lock(&key, lock));
	if (link->addr)
		json__set(json, "addr", json__address(link->addr));
	set_number(json, "locks", link->nr_locks);
	json__set_text(json, "object", link->object);
	json__set_text(json, "inferred", link->inferred);
	if (link->has_holder)
		json__set(json, "holder", set_party(json_object(), &link->holder));
	json__set_frames(json, "release_", link->release);
	return json;
}

static json_t *cause_json(const struct cause *cause)
{
	json_t *json = json_object();

	json__set_text(json, "kind", cause_info[cause->kind].name);
	json__set_text(json, "reason", cause->reason);
	json__set_text(json, "object", cause->object);
	if (cause->peer.comm)
		json__set(json, "peer", set_party(json_object(), &cause->peer));
	set_place(json, &cause->place);
	return json;
}

static json_t *with_summary(const struct finding *finding)
{
	char *summary = finding__summary(finding, false);
	json_t *json = json_object();

	json__set_text(json, "summary", summary);
	free(summary);
	return json;
}

static json_t *set_chain(json_t *json, const struct finding *finding)
{
	json_t *chain = json_array();

	for (u32 i = 0; i < finding->nr_links; i++)
		json__append(chain, link_json(&finding->chain[i]));
	json__set(json, "chain", chain);
	set_number(json, "omitted_links", finding->nr_omitted);
	json__set(json, "cause", cause_json(&finding->cause));
	return json;
}

json_t *json__of_chain(const struct finding *finding)
{
	return set_chain(with_summary(finding), finding);
}

json_t *json__of_finding(const struct finding *finding, u64 waited_ns)
{
	json_t *json = with_summary(finding), *waiters = json_object();

	json__set(json, "wait_ns", json__number(finding->wait_ns));
	json__set(json, "max_ns", json__number(finding->max_ns));
	json__set(json, "share", json_real((double)finding->wait_ns / (double)(waited_ns ?: 1)));
	set_number(json, "estimated_ns", finding->estimated_ns);
	set_number(json, "error_ns", finding->error_ns);
	set_number(json, "oldest_ns", finding->before_ns);
	set_number(json, "count", finding->count);
	set_number(waiters, "threads", finding->nr_threads);
	if (finding->has_mixed_names)
		json__set(waiters, "mixed_names", json_true());
	json__set(json, "waiters", set_party(waiters, &finding->waiters));
	return set_chain(json, finding);
}

static void set_own_text(json_t *json, const char *name, char *text)
{
	json__set_text(json, name, text);
	free(text);
}

json_t *json__of_bottleneck_name(const struct bottleneck *bottleneck, u64 duration)
{
	const struct link link = bottleneck__link(bottleneck);
	json_t *json = json_object();

	set_own_text(json, "summary", bottleneck__summary(bottleneck, duration));
	json__set(json, "link", link_json(&link));
	json__set_text(json, "table", bottleneck->key.kind ? NULL : bottleneck->key.table);
	json__set_text(json, "section", bottleneck->key.section);
	return json;
}

static json_t *callees_json(const struct bottleneck *bottleneck)
{
	json_t *list = json_array();

	vec__for_each(callee, &bottleneck->callees) {
		json_t *part = cause_json(&callee->largest->cause);

		json__set(part, "callee",
			  set_party(json_object(), &finding__last_link(callee->largest)->holder));
		json__set(part, "wait_ns", json__number(callee->wait_ns));
		json__append(list, part);
	}
	return list;
}

json_t *json__of_bottleneck(const struct bottleneck *bottleneck, u64 waited_ns, u64 duration,
			    size_t nr_findings)
{
	static const char *const limits[] = { [GAIN_LIMIT_THREADS] = "threads",
					      [GAIN_LIMIT_CPU] = "cpu",
					      [GAIN_LIMIT_LOCK] = "lock" };
	json_t *json = json__of_bottleneck_name(bottleneck, duration);
	json_t *causes = json_array(), *findings = json_array();

	set_own_text(json, "advice", bottleneck__advice(bottleneck, duration));
	json__set(json, "wait_ns", json__number(bottleneck->wait_ns));
	json__set(json, "share", json_real((double)bottleneck->wait_ns / (double)(waited_ns ?: 1)));
	json__set(json, "max_ns", json__number(bottleneck->max_ns));
	set_number(json, "estimated_ns", bottleneck->estimated_ns);
	set_number(json, "error_ns", bottleneck->error_ns);
	if (bottleneck->gain_limit) {
		json__set(json, "gain", json_real(bottleneck->gain));
		json__set_text(json, "gain_limit", limits[bottleneck->gain_limit]);
	}
	vec__for_each(cause, &bottleneck->causes) {
		json_t *part = cause_json(&cause->largest->cause);

		json__set(part, "wait_ns", json__number(cause->wait_ns));
		json__append(causes, part);
	}
	json__set(json, "causes", causes);
	if (bottleneck->callees.nr)
		json__set(json, "callees", callees_json(bottleneck));
	vec__for_each(index, &bottleneck->findings) {
		if (*index < nr_findings)
			json__append(findings, json__number(*index));
	}
	json__set(json, "findings", findings);
	return json;
}

json_t *json__of_bottlenecks(const bottleneck_vec *all, u64 waited_ns, u64 duration,
			     size_t nr_findings)
{
	json_t *list = json_array();

	vec__for_each(bottleneck, all)
		json__append(list,
			     json__of_bottleneck(bottleneck, waited_ns, duration, nr_findings));
	return list;
}

json_t *json__of_group(const struct time_group *group)
{
	json_t *json = json_object();
	struct party who = group->who;

	json__set_text(json, "activity", activity_info[group->doing.activity].name);
	json__set(json, "understood", json_boolean(group->doing.is_understood));
	json__set(json, "time_ns", json__number(group->ns));
	set_number(json, "threads", group->nr_threads);
	if (group->has_mixed_names)
		json__set(json, "mixed_names", json_true());
	if (group->was_woken)
		json__set(json, "woken", json_true());
	json__set_text(json, "type", group->doing.type);
	json__set_text(json, "object", group->object);
	set_number(json, "own_frame", group->doing.own_frame);
	if (group->nr_threads > 1)
		who.tid &= GOROUTINE_BIT;
	if (is_goroutine(who.tid) && !who.comm)
		who.comm = "goroutines";
	return set_party(json, &who);
}

json_t *json__of_slice(const struct slice *slice, enum slice_kind kind, const u64 *epoch)
{
	json_t *json = json_object();

	if (epoch) {
		json__set_text(json, "kind", slice_names[kind]);
		json__set(json, "time_ns", json__number(slice->begin + *epoch));
		json__set(json, "duration_ns", json__number(slice->end - slice->begin));
		json__set(json, "track", json__number(slice->track));
		set_number(json, "holder_track", slice->holder_track);
		if (slice->released)
			json__set(json, "held_ns", json__number(slice->released - slice->begin));
	}
	set_party(json, &slice->thread);
	if (slice->is_unfinished)
		json__set(json, "unfinished", json_true());
	if (kind == SLICE_ACTIVITY)
		json__set_text(json, "cause", cause_info[slice->cause].name);
	else
		json__set(json, "link", link_json(&slice->link));
	json__set_text(json, "object", slice->object);
	return json;
}

json_t *json__of_stall(const struct stall_time *stall)
{
	json_t *json = json_pack("{sososb}", "time_ns", json__number(stall->begin), "duration_ns",
				 json__number(stall->duration), "ongoing", stall->is_ongoing);

	json__set_text(json, "process", stall->process);
	return json;
}

static json_t *cuts_json(const struct timeline *timeline)
{
	json_t *json = json_object();

	for (int kind = 0; kind < NR_SLICE_KINDS; kind++)
		set_number(json, slice_names[kind], timeline->of[kind].cut_ns);
	return json;
}

void json__set_verdict(json_t *head, const struct verdict_view *verdict)
{
	const struct diagnosis *diagnosis = verdict->diagnosis;
	json_t *times = json_object();

	json__set_text(head, "verdict", verdict_names[verdict->kind]);
	json__set_text(head, "target", diagnosis->target);
	if (diagnosis->is_of_machine)
		json__set(head, "whole_machine", json_true());
	json__set(head, "threads", json__number(diagnosis->nr_threads));
	json__set(head, "waiting_threads", json__number(diagnosis->nr_waiters));
	set_number(head, "waiting_goroutines", diagnosis->nr_goroutines);
	json__set(head, "waited_ns", json__number(verdict->waited_ns));
	json__set(head, "explained_ns", json__number(verdict->explained_ns));
	json__set(head, "thread_time_ns", json__number(diagnosis__thread_time(diagnosis)));
	for (int i = 0; i < NR_ACTIVITIES; i++)
		set_number(times, activity_info[i].name, diagnosis->time_in[i]);
	json__set(head, "activity_ns", times);
	set_number(head, "cpu_ns", diagnosis->cpu_ns);
	set_number(head, "idle_cpu_ns", diagnosis->idle_cpu_ns);
	if (diagnosis->stall.begin)
		json__set(head, "stall", json__of_stall(&diagnosis->stall));
	if (diagnosis->timeline)
		json__set(head, "slices_cut_ns", cuts_json(diagnosis->timeline));
}
