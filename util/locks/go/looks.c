// SPDX-License-Identifier: GPL-2.0
/*
 * What is learned of a traced Go program by reading its goroutines from outside.
 *
 * Nobody knows which goroutine holds a lock until it lets go, and probes on Go's scheduler would
 * tax the whole program. So while somebody waits, all goroutines are looked at now and then, and
 * analysis/goroutines.c later picks out the holder. The program pays nothing for that.
 */
#include "base/intern.h"
#include "base/proc.h"
#include "base/units.h"
#include "capture/sched/doing.h"
#include "event/goroutines.h"
#include "locks/go/go.h"
#include "target/cgroup.h"

#include "go.skel.h"

#include <bpf/bpf.h>
#include <string.h>
#include <time.h>

#define LEAST_PERIOD_NS (5 * NSEC_PER_MSEC)
/* A look that is later than this was held up, and does not stand for all the time since the last.
 */
#define LATEST_NS (60 * NSEC_PER_MSEC)
/* By then, a wake-up that had passed its probe has reached its goroutine. */
#define SEED_SETTLES_NS (100 * NSEC_PER_MSEC)

#define MAX_TRIES 3

static const struct pace look_pace = { LEAST_PERIOD_NS, 0, 20, 4 * NSEC_PER_SEC };
/* For the verdict, and to come upon a pool, a few looks will do. */
static const struct pace survey_pace = { 100 * NSEC_PER_MSEC, 0, 100, 0 };
/* More programs than this share what so many may cost. */
#define FULLY_SURVEYED 4
/* A program is quiet if it runs for less than one part in so many of the time. */
#define QUIET_PARTS 200
#define QUIETEST_PERIOD_NS (10 * NSEC_PER_SEC)

struct visitor {
	struct go_source *go;
	struct go_tracee *tracee;
	struct go_process process;
	u64 cgroup;
	u64 time, stands_for_ns;
	struct map awaited; /* in a survey: the objects of the waits that are in doubt */
};

/* False if it does not run that program now. */
static bool begin_visit(struct go_source *go, struct go_tracee *tracee, struct visitor *visitor)
{
	const struct loaded_object *object;
	struct process *process;

	if (!tracee->space || tracee->is_gone)
		return false;
	process = processes__get_current(go->user.processes, tracee->space);
	object = process->end_time ? NULL : go_process__object(process);
	if (!object)
		return false;
	*visitor = (struct visitor){ go, tracee,
				     .process = { &tracee->program, process, object->bias } };
	return true;
}

static void visit_all(struct visitor *v, void (*visit)(const struct goroutine *, void *))
{
	if (!go_process__visit(&v->process, visit, v))
		profile__note_gap(&v->go->user.remarks,
				  internf("%s has too many goroutines to look at them all",
					  v->tracee->file->name));
}

static bool unwind(const struct visitor *v, const struct goroutine *goroutine,
		   struct goroutine_stack *stack)
{
	const struct user_source *user = &v->go->user;

	return goroutine__unwind(&v->process, &user->unwinder->namer, goroutine,
				 user->con.cfg->max_stack, stack);
}

static void run_seed(struct go_source *go, const struct go_seed *seed)
{
	go->skel->bss->next_seed = *seed;
	program__run(go->skel->progs.seed, -1);
}

/* The kernel's map need not have it. As there, the id depends on the frames alone. */
static u64 add_stack(struct lock_contention *con, const struct goroutine_stack *stack)
{
	u64 id = 0;

	for (size_t i = 0; i <= stack->nr_frames; i++)
		id = (id ^ stack->words[i]) * 0x9e3779b97f4a7c15ULL + (id >> 32);
	id = (id & ~STACK_IS_ADDRESS) | STACK_IS_USER;
	if (!lock_contention__find_stack(con, id))
		lock_contention__add_stack(con, id, stack->words, stack->nr_frames + 1);
	return id;
}

static void seed_goroutine(const struct goroutine *goroutine, void *context)
{
	struct visitor *v = context;
	struct lock_contention *con = &v->go->user.con;
	const struct go_name name = { v->tracee->space, goroutine->start };
	struct goroutine_stack stack;
	u32 pid = v->tracee->pid;
	struct go_seed seed = {};

	if (goroutine->status != GOROUTINE_IS_PARKED || !unwind(v, goroutine, &stack) ||
	    stack.type == GO_NO_LOCK)
		return;
	seed.timed = (struct timed){
		.key = { .stack = add_stack(con, &stack),
			 .lock = stack.lock,
			 .cgroup = v->cgroup,
			 .pid = con->cfg->by_thread ? pid : 0,
			 .type = stack.type,
			 .space = name.space,
			 .label = con->cfg->by_thread ? name.start : 0 },
		.lock = stack.lock,
		.task = { .pid = pid, .tid = goroutine_id(pid, goroutine->addr) },
	};
	memcpy(seed.timed.task.comm, &name, sizeof(name));
	run_seed(v->go, &seed);
	vec__push(&v->tracee->seeds, *goroutine);
}

/* A seed whose wait has ended since is gone, and to withdraw it does nothing. */
static void withdraw_moved(struct visitor *v)
{
	struct go_tracee *tracee = v->tracee;
	size_t kept = 0;

	vec__for_each(goroutine, &tracee->seeds) {
		const struct go_seed seed = { .timed.task.tid =
						      goroutine_id(tracee->pid, goroutine->addr),
					      .is_withdrawn = true };

		if (goroutine__has_run(&v->process, goroutine))
			run_seed(v->go, &seed);
		else
			tracee->seeds.at[kept++] = *goroutine;
	}
	tracee->seeds.nr = kept;
}

void go_tracee__seed(struct go_source *go, struct go_tracee *tracee)
{
	const struct evlist *evlist = go->evlist;
	const char *cgroup = go->user.con.cfg->by_cgroup ? cgroup__of_task(tracee->pid) : NULL;
	struct visitor v;

	/* Nothing tells on which CPU such a wait began. */
	if (evlist->cpus.nr || !cgroup__has_task(&evlist->cgroups, tracee->pid) ||
	    !begin_visit(go, tracee, &v) || (cgroup && cgroup__id(cgroup, &v.cgroup)))
		return;
	visit_all(&v, seed_goroutine);
	withdraw_moved(&v);
	tracee->seed_time = now_ns();
}

void go_tracee__check_seeds(struct go_source *go, struct go_tracee *tracee)
{
	struct visitor v;

	if (!tracee->seeds.nr)
		return;
	if (begin_visit(go, tracee, &v))
		withdraw_moved(&v);
	if (now_ns() - tracee->seed_time < SEED_SETTLES_NS)
		return;
	if (tracee->seeds.nr)
		profile__note(
			&go->user.remarks,
			internf("goroutines of %s were waiting already when it was probed, and "
				"are timed only from then",
				tracee->file->name));
	vec__free(&tracee->seeds);
}

static u32 our_id(struct go_tracee *tracee, u32 own_id)
{
	const u32 *id = map__find(&tracee->own_ids, &own_id, sizeof(own_id));
	struct task_status status;
	u64_vec ids = {};

	if (id || !own_id)
		return id ? *id : 0;
	proc__list(tracee->pid, &ids);
	vec__for_each(each, &ids) {
		if (proc__status(*each, &status))
			*(u32 *)map__get(&tracee->own_ids, &status.own_id, sizeof(u32),
					 sizeof(u32)) = *each;
	}
	vec__free(&ids);
	return *(u32 *)map__get(&tracee->own_ids, &own_id, sizeof(own_id), sizeof(u32));
}

static struct named_stack name_stack(const struct visitor *v, const struct goroutine_stack *stack)
{
	struct lock_contention *con = &v->go->user.con;

	return lock_contention__stack(con, add_stack(con, stack));
}

/* False if it ran on before its stack was read. */
static bool find_place(struct visitor *v, const struct goroutine *goroutine,
		       struct goroutine_state *state, const struct pool_use **use)
{
	struct goroutine_stack stack;
	struct named_stack named;

	if (!unwind(v, goroutine, &stack))
		return false;
	named = name_stack(v, &stack);
	*use = named.pool;
	state->place.stack = named.stack;
	if (goroutine->status == GOROUTINE_IS_RUNNABLE)
		return true;
	state->place.call = named.call;
	/* A wait for a lock has a record of its own, which the analysis goes by. */
	if (goroutine->status == GOROUTINE_IS_PARKED && stack.type == GO_NO_LOCK)
		state->stamp.kind = goroutine__cause(stack.frames, stack.nr_frames);
	return true;
}

static bool has_thread(const struct goroutine *goroutine)
{
	return goroutine->status == GOROUTINE_IS_RUNNING ||
	       goroutine->status == GOROUTINE_IS_IN_CALL;
}

static u64 mark_of(const struct goroutine *goroutine)
{
	return goroutine__mark(goroutine) + goroutine->sp;
}

/* False if it has run on meanwhile. */
static bool read_state(struct visitor *v, const struct goroutine *goroutine,
		       struct goroutine_state *state, const struct pool_use **use)
{
	*state = (struct goroutine_state){ .stamp.time = now_ns(), .mark = mark_of(goroutine) };
	if (goroutine->status == GOROUTINE_IS_ABSENT)
		return true;
	if (goroutine->status != GOROUTINE_IS_RUNNING && !find_place(v, goroutine, state, use))
		return false;
	if (goroutine->status == GOROUTINE_IS_RUNNABLE)
		state->stamp.kind = CAUSE_RUNQUEUE;
	if (has_thread(goroutine))
		state->thread = our_id(v->tracee, goroutine__thread(&v->process, goroutine));
	return true;
}

static void look_at(const struct goroutine *seen, void *context)
{
	struct visitor *v = context;
	u32 id = goroutine_id(v->tracee->pid, seen->addr);
	struct sighting sighting = { { NULL, v->tracee->pid, id }, .time = v->time };
	struct goroutine goroutine = *seen;
	struct pool_wait wait;
	struct goroutine_state state;

	if (window__goroutine_at(v->go->window, id, ~0ULL - 1, &state) ?
		    state.mark == mark_of(seen) && !has_thread(seen) :
		    seen->status == GOROUTINE_IS_ABSENT)
		return;
	/* The others of its batch came first, and nothing tells later that one has run since. */
	if (has_thread(seen))
		goroutine__refresh(&v->process, &goroutine);
	for (int tries = MAX_TRIES; !read_state(v, &goroutine, &state, &sighting.use) && --tries;)
		goroutine__refresh(&v->process, &goroutine);
	window__add_goroutine(v->go->window, id, &state);
	if (goroutine.status == GOROUTINE_IS_ABSENT) {
		go_tracee__forget(v->go, v->tracee, id, v->time);
		return;
	}
	go_tracee__note_park(v->tracee, &goroutine, state.stamp.kind, sighting.use);
	sighting.stack = state.place.stack;
	sighting.thread.comm = goroutine__name(v->process.process, goroutine.start);
	wait = goroutine__pool_wait(&v->process, &goroutine, sighting.use);
	go_tracee__see(v->go, v->tracee, &sighting, &wait);
}

void go_tracee__look(struct go_source *go, struct go_tracee *tracee)
{
	struct goroutine_look look = { .stamp.time = now_ns() };
	struct go_target target;
	struct visitor v;
	u64 spent;

	if (!go->user.con.cfg->by_cause || go->user.con.stop_time ||
	    look.stamp.time < tracee->looks.next)
		return;
	window__expect_goroutines(go->window, tracee->pid, look.stamp.time);
	look.period = MIN(look.stamp.time, tracee->looks.next + LATEST_NS) - tracee->last_turn;
	tracee->last_turn = look.stamp.time;
	tracee->looks.next = look.stamp.time + LEAST_PERIOD_NS;
	if ((!go->skel->bss->nr_parked[tracee->pid % NR_GO_COUNTERS] &&
	     look.stamp.time >= tracee->looks_until) ||
	    bpf_map_lookup_elem(bpf_map__fd(go->skel->maps.targets), &tracee->pid, &target) ||
	    target.has_exited || !begin_visit(go, tracee, &v))
		return;
	spent = thread_cpu_ns();
	v.time = look.stamp.time;
	visit_all(&v, look_at);
	go_tracee__judge_pools(go, tracee, v.time);
	go_tracee__follow_calls(go, tracee, &v.process);
	look.end = now_ns();
	pacer__charge(&tracee->looks, &look_pace, look.stamp.time, thread_cpu_ns() - spent);
	window__add_go_look(go->window, tracee->pid, &look);
}

/* Returns whether it is in a wait for a pool, as the next look will find. */
static bool look_for_pool(struct visitor *v, const struct goroutine *goroutine,
			  const struct pool_use *use, struct doing *doing)
{
	const struct pool_wait wait = goroutine__pool_wait(&v->process, goroutine, use);
	bool is_proved = wait.want && pool_use__is_proof(use, wait.want);

	if (wait.want)
		doing->type = lock_kind__type(KIND_PTHREAD_SEMAPHORE);
	if (is_proved || wait.want == WANTS_SHARE ||
	    (wait.want &&
	     ++*(u32 *)map__get(&v->awaited, &wait.object, sizeof(u64), sizeof(u32)) > 1))
		go_tracee__suspect_pool(v->tracee, v->time);
	return is_proved ||
	       seen_waits__find(&v->go->pool_waits, goroutine_id(v->tracee->pid, goroutine->addr));
}

static void survey(const struct goroutine *goroutine, void *context)
{
	struct visitor *v = context;
	struct time_group part = { .ns = v->stands_for_ns };
	struct goroutine_stack stack;
	struct named_stack named;

	if (goroutine->status != GOROUTINE_IS_PARKED || !unwind(v, goroutine, &stack) ||
	    stack.type != GO_NO_LOCK)
		return;
	named = name_stack(v, &stack);
	if (!named.stack || named.is_all_locking)
		return;
	if (v->go->user.opts->gives_verdict)
		part.doing = doing__of_goroutine(stack.frames, stack.nr_frames);
	if (look_for_pool(v, goroutine, named.pool, &part.doing) ||
	    !v->go->user.opts->gives_verdict)
		return;
	part.who = (struct party){ .comm = goroutine__name(v->process.process, goroutine->start),
				   .pid = v->tracee->pid,
				   .tid = goroutine_id(v->tracee->pid, goroutine->addr),
				   .place = { .stack = named.stack, .call = named.call } };
	window__add_time(v->go->window, &part);
}

static void add_place(const struct goroutine *goroutine, void *context)
{
	struct visitor *v = context;

	if (goroutine->status == GOROUTINE_IS_PARKED)
		v->tracee->places += (goroutine->ip * GOLDEN_RATIO ^ goroutine->sp) * GOLDEN_RATIO;
}

/* Whether a survey could find a pool that the last one, which was long ago, did not. */
static bool has_news(struct visitor *v)
{
	u64 before = v->tracee->places;

	if (v->go->user.opts->gives_verdict || v->stands_for_ns < NSEC_PER_SEC)
		return true;
	v->tracee->places = 0;
	visit_all(v, add_place);
	return v->tracee->places != before;
}

/* A node may have many programs, most of them quiet. Those take turns. */
static struct pace pace_of(const struct go_source *go, struct go_tracee *tracee, u64 now)
{
	size_t nr = map__size(&go->tracees);
	u64 cpu_before = tracee->cpu_ns;
	struct pace pace = survey_pace;

	tracee->cpu_ns = process_cpu_ns(tracee->pid);
	pace.period_to_cost *= MAX(nr / FULLY_SURVEYED, 1);
	if (!go->user.opts->gives_verdict &&
	    tracee->cpu_ns - cpu_before < (now - tracee->timed_until) / QUIET_PARTS)
		pace.period = MIN(pace.period * (2 * nr - 1), QUIETEST_PERIOD_NS);
	return pace;
}

void go_tracee__survey(struct go_source *go, struct go_tracee *tracee)
{
	u64 now = now_ns(), spent;
	struct visitor v;
	struct pace pace;

	if (!go->user.con.cfg->by_cause || go->user.con.stop_time)
		return;
	if (!tracee->timed_until) {
		tracee->timed_until = now;
		tracee->cpu_ns = process_cpu_ns(tracee->pid);
		tracee->surveys.next = now + LEAST_PERIOD_NS;
		return;
	}
	spent = thread_cpu_ns();
	if (begin_visit(go, tracee, &v)) {
		v.stands_for_ns = now - tracee->timed_until;
		v.time = now;
		if (has_news(&v))
			visit_all(&v, survey);
		map__clear(&v.awaited);
	}
	pace = pace_of(go, tracee, now);
	tracee->timed_until = now;
	pacer__charge(&tracee->surveys, &pace, now, thread_cpu_ns() - spent);
}
