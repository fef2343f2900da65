// SPDX-License-Identifier: GPL-2.0
/*
 * Turns a recording's begins and ends into waits, by the rules of the live source.
 *
 * The two do not simply alternate. An interrupt can wait inside a wait, a mutex begins several
 * times and ends once, and perf loses records. So each thread has a list of open waits, and an end
 * closes the one for its lock.
 *
 *   begin A (spin)   begin A (sleep)   begin B   end B   end A      two waits: B, and all of A
 *
 * A thread has at most one open wait for a lock. One that is still open when the file ends counts
 * as unfinished only if nothing is missing from the file; otherwise it is a loss, and adds no time.
 */
#include "input/perfdata/pairing.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/text.h"
#include "locks/kernel/naming.h"

#include <errno.h>

#define MAX_INTERVALS 1000000

static const char *cgroup_of(const struct recording *rec, u64 id)
{
	const char **path = map__find(&rec->cgroups, &id, sizeof(id));

	return path ? *path : internf("cgroup:%llu", id);
}

static const struct stack *name_stack(struct pairing *p, struct raw_stack *raw, bool is_wait)
{
	const struct trace_opts *opts = p->recording.replay->opts;

	if (raw && !raw->is_named) {
		size_t skip = MIN(opts->stack_skip, raw->nr);

		raw->has_caller = kernel__name_stack(p->recording.symbols, opts, raw->ips + skip,
						     raw->nr - skip, &raw->named);
		raw->is_named = true;
	}
	if (is_wait && (!raw || !raw->has_caller))
		p->profile.lost.count[raw ? LOSS_NO_CALLER : LOSS_NOT_RECORDED]++;
	return raw ? raw->named : NULL;
}

void pairing__count(struct pairing *p, const struct recorded_thread *thread,
		    const struct begun_wait *wait, u64 end, enum outcome outcome)
{
	struct row_key key = { .source = SOURCE_KERNEL, .type = p->types[wait->flags & LCB_F_ALL] };
	u32 capture = p->recording.replay->opts->capture;
	bool by_lockdep = p->recording.by_lockdep, is_wait = wait->state != LOCK_HELD;
	struct timing *timing;
	struct row *row;

	if (!wait->is_target || wait->state == LOCK_WANTED)
		return;
	if (by_lockdep)
		key.type = lock_kind__type(KIND_KERNEL_UNKNOWN);
	if (capture & CAPTURE_CALLER)
		key.stack = name_stack(p, wait->stack, is_wait);
	if (capture & CAPTURE_LOCK) {
		key.addr = wait->lock;
		key.lock = by_lockdep ? wait->name :
					kernel_symbols__lock_name(p->recording.symbols, wait->lock);
	}
	if (capture & CAPTURE_THREAD) {
		key.pid = thread->pid;
		key.tid = thread->tid;
	}
	if (capture & CAPTURE_CGROUP)
		key.cgroup = cgroup_of(&p->recording, wait->cgroup);
	row = profile__row(&p->profile, &key);
	if (capture & CAPTURE_THREAD)
		row__set_comm(row, thread->comm, end);
	timing = is_wait ? &row->wait : &row->hold;
	timing__add(timing, end - MIN(end, wait->begin));
	timing->failed += outcome == OUTCOME_FAILED;
	timing->unfinished += outcome == OUTCOME_UNFINISHED;
}

static bool in_cgroups(const struct recording *rec, u64 id)
{
	const str_vec *wanted = &rec->replay->target->cgroups;

	vec__for_each(name, wanted) {
		const char *path = cgroup_of(rec, id), *below = *name + (**name == '/');

		if (*path == '/' && starts_with(path + 1, below) &&
		    (!*below || strchr("/", path[1 + strlen(below)])))
			return true;
	}
	return !wanted->nr;
}

bool pairing__is_target(const struct pairing *p, const struct queued_event *event,
			const struct recorded_thread *thread)
{
	return thread->is_target && in_cgroups(&p->recording, event->cgroup) &&
	       (!p->cpus.nr || u64_vec__has(&p->cpus, event->cpu));
}

static struct begun_wait *find_wait(struct recorded_thread *thread, u64 lock)
{
	vec__for_each(wait, &thread->waits) {
		if (wait->lock == lock)
			return wait;
	}
	return NULL;
}

void pairing__remove(struct recorded_thread *thread, struct begun_wait *wait)
{
	memmove(wait, wait + 1, (thread->waits.at + --thread->waits.nr - wait) * sizeof(*wait));
}

void pairing__drop(struct pairing *p, struct recorded_thread *thread, struct begun_wait *wait)
{
	if (wait->state == LOCK_CONTENDED)
		p->no_end += wait->is_target;
	else if (wait->state == LOCK_HELD)
		p->profile.lost.count[LOSS_HOLD] += wait->is_target;
	pairing__remove(thread, wait);
}

/* Whether a thread cannot begin such a wait while it is in @open. */
static bool rules_out(const struct begun_wait *open, u64 lock, u32 flags)
{
	if (open->lock == lock)
		return !(flags & LCB_F_MUTEX) || (flags & open->flags & LCB_F_SPIN);
	return !can_nest(flags);
}

/* A file that is cut short lacks the last buffers of some CPUs, and so the ends of some waits. */
static void drop_stale_waits(struct pairing *p, const struct queued_event *event,
			     struct recorded_thread *thread)
{
	for (size_t i = thread->waits.nr; i--;) {
		if (rules_out(&thread->waits.at[i], event->lock, event->value))
			pairing__drop(p, thread, &thread->waits.at[i]);
	}
}

static void begin_wait(struct pairing *p, const struct queued_event *event,
		       struct recorded_thread *thread)
{
	struct begun_wait wait = { .lock = event->lock,
				   .begin = event->time,
				   .cgroup = event->cgroup,
				   .stack = (void *)event->detail,
				   .flags = event->value,
				   .state = LOCK_CONTENDED };
	struct begun_wait *same;
	bool repeats = false;

	if (p->recording.records.damage)
		drop_stale_waits(p, event, thread);
	/* A mutex begins again at each switch between spinning and sleeping. */
	same = find_wait(thread, event->lock);
	if (same) {
		if (same->flags & event->value & LCB_F_MUTEX)
			same->flags = event->value;
		return;
	}
	vec__for_each(outer, &thread->waits)
		repeats |= is_inner_rt_mutex(outer->lock, outer->flags, wait.lock, wait.flags);
	wait.is_target = !repeats && pairing__is_target(p, event, thread);
	if (thread->waits.nr == MAX_OPEN_WAITS)
		pairing__drop(p, thread, thread->waits.at);
	vec__push(&thread->waits, wait);
}

static void end_wait(struct pairing *p, const struct queued_event *event,
		     struct recorded_thread *thread)
{
	struct begun_wait *wait = find_wait(thread, event->lock);

	if (!wait) {
		p->no_begin += thread->is_target;
		return;
	}
	pairing__count(p, thread, wait, event->time,
		       event->value ? OUTCOME_FAILED : OUTCOME_ACQUIRED);
	pairing__remove(thread, wait);
}

static void drop_waits(struct pairing *p, struct recorded_thread *thread)
{
	while (thread->waits.nr)
		pairing__drop(p, thread, &thread->waits.at[thread->waits.nr - 1]);
}

static int emit(struct pairing *p, u64 until)
{
	const struct replay *replay = p->recording.replay;
	u64 next_start = p->profile.start_time + (until - p->start);
	int err;

	if (p->recording.by_lockdep)
		p->profile.measures |= BIT(MEASURE_HOLD);
	p->profile.duration = until - p->start;
	err = replay->emit(&p->profile, replay->context);
	profile__clear(&p->profile);
	p->profile.start_time = next_start;
	p->start = until;
	return err;
}

static int advance_to(struct pairing *p, u64 time)
{
	u64 interval = p->recording.replay->interval;
	int err = 0;

	if (!p->has_begun)
		p->start = time;
	p->has_begun = true;
	p->last = MAX(p->last, time);
	if (interval && (p->last - p->start) / interval > MAX_INTERVALS - p->nr_intervals)
		return fail(E2BIG, "-I: the recording spans more than %d intervals", MAX_INTERVALS);
	for (; !err && interval && p->last - p->start >= interval; p->nr_intervals++)
		err = emit(p, p->start + interval);
	return err;
}

static int on_event(struct recording *rec, const struct queued_event *event,
		    struct recorded_thread *thread)
{
	struct pairing *p = container_of(rec, struct pairing, recording);
	int err;

	if (event->kind == QUEUED_EXIT) {
		/* A task holds locks while it ends, and its own events stop before their releases.
		 */
		for (size_t i = thread->waits.nr; i--;) {
			if (thread->waits.at[i].state != LOCK_HELD)
				continue;
			pairing__count(p, thread, &thread->waits.at[i], event->time,
				       OUTCOME_UNFINISHED);
			pairing__remove(thread, &thread->waits.at[i]);
		}
		drop_waits(p, thread);
		return 0;
	}
	err = advance_to(p, event->time);
	if (rec->by_lockdep)
		lockdep__add(p, event, thread);
	else if (event->type->format.kind == TP_BEGIN)
		begin_wait(p, event, thread);
	else if (event->type->format.kind == TP_END)
		end_wait(p, event, thread);
	return err;
}

static int finish(struct pairing *p)
{
	struct recorded_thread *thread;
	u64 lost_ends, lost = recording__lost_samples(&p->recording, &lost_ends) +
			      p->recording.bad_samples;

	p->last = MAX(p->last, p->has_begun ? p->recording.order.newest : 0);
	map__for_each(thread, &p->recording.threads) {
		/* Its end is then most likely among what is missing. */
		if (lost || p->recording.records.damage)
			drop_waits(p, thread);
		vec__for_each(wait, &thread->waits)
			pairing__count(p, thread, wait, p->last, OUTCOME_UNFINISHED);
	}
	p->profile.lost.count[LOSS_RECORDER] = MAX(lost_ends, p->no_end) + (lost ? p->no_begin : 0);
	recording__notes(&p->recording, &p->profile);
	return emit(p, p->last);
}

int perfdata__replay(struct input *in, const struct replay *replay)
{
	struct pairing p = { .profile = trace_opts__empty_profile(replay->opts) };
	int err;

	if (replay->opts->sources != BIT(SOURCE_KERNEL) ||
	    (replay->opts->capture & (CAPTURE_HOLDER | CAPTURE_INIT_STACK | CAPTURE_QUERY)))
		return fail(EINVAL,
			    "%s: a perf.data has only the waits for kernel locks.\n"
			    "Other sources and -o need a live trace.",
			    in->name);
	for (u32 flags = 0; flags <= LCB_F_ALL; flags++)
		p.types[flags] = lock_type__of_kernel_flags(flags);
	if (replay->target->cpu_list)
		cpu_map__parse(replay->target->cpu_list, MAX_CPUS, &p.cpus);
	err = recording__read(&p.recording, in, replay, on_event) ?: finish(&p);
	recording__release(&p.recording);
	profile__clear(&p.profile);
	vec__free(&p.cpus);
	return err;
}
