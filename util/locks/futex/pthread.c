// SPDX-License-Identifier: GPL-2.0
/* The locks of threaded programs. */
#include "base/intern.h"
#include "base/msg.h"
#include "base/units.h"
#include "bpf_skel/pthread/pthread_data.h"
#include "capture/bpf/skeleton.h"
#include "capture/user/machines.h"
#include "locks/futex/identify.h"
#include "locks/futex/parked.h"
#include "locks/futex/pthread_probes.h"

#include "pthread.skel.h"

#define MAX_INIT_STACKS 262144
#define MAX_TIMED_WAITERS 32768
#define MAX_KNOWN_FUTEXES 16384

struct pthread_source {
	struct user_source user;
	struct pthread_bpf *skel;
	struct pthread_probes probes;
};

static struct pthread_source *pthread_of(struct user_source *user)
{
	return container_of(user, struct pthread_source, user);
}

static void on_wake_up(struct pthread_source *p, const struct user_wake_up *record)
{
	struct lock_contention *con = &p->user.con;
	const struct stack *path = lock_contention__stack(con, record->head.id).path;
	struct named_stack waker = lock_contention__stack(con, record->waker_stack);
	struct turns *turns = &p->user.unwinder->turns;
	bool had_turns = turns__are_taken_at(turns, path);

	if (turns__are_settled_at(turns, path)) {
		bpf_map__update_elem(p->skel->maps.settled_stacks, &record->head.id, sizeof(u64),
				     &(u8){ 1 }, sizeof(u8), BPF_ANY);
		return;
	}
	if (!waker.has_caller)
		return;
	turns__add(turns, &(struct wake_up){ record->waiter, record->head.tid, record->object, path,
					     waker.path });
	con->has_new_verdicts |= !had_turns && turns__are_taken_at(turns, path);
}

static void on_record(struct user_source *user, const struct user_record *record)
{
	if (record->kind == USER_WAKE_UP)
		on_wake_up(pthread_of(user), (const struct user_wake_up *)record);
	else
		pthread_probes__follow(&pthread_of(user)->probes, record->tid);
}

static void on_process(struct user_source *user, struct process *process)
{
	pthread_probes__cover(&pthread_of(user)->probes, process);
}

static const struct user_ops user_ops = {
	.locking = &futex_locking_code,
	.on_record = on_record,
	.on_process = on_process,
	.reads_machines = true,
};

static const struct turns *turns_of(struct lock_contention *con)
{
	return &container_of(con, struct user_source, con)->unwinder->turns;
}

static struct futex_sleep sleep_of(const struct contention_key *key,
				   const struct named_stack *stack)
{
	return (struct futex_sleep){ stack, parked__of(key, stack), key->lock, key->type };
}

static struct futex_lock lock_of(const struct futex_sleep *sleep)
{
	if (sleep->call_type < HELD_MUTEX)
		return futex__identify(sleep);
	return (struct futex_lock){ PRIMITIVE_MUTEX + (sleep->call_type - HELD_MUTEX),
				    sleep->stack->runtime, sleep->word, 0 };
}

static bool is_release(struct lock_contention *con __maybe_unused, const struct named_stack *stack)
{
	return futex__is_release(stack);
}

static u32 traits(const struct contention_key *key, const struct named_stack *stack)
{
	const struct futex_sleep sleep = sleep_of(key, stack);

	return lock_of(&sleep).traits;
}

static bool is_set_aside(struct lock_contention *con, const struct futex_sleep *sleep,
			 enum primitive primitive)
{
	return con->cfg->by_cause ? !futex__is_lock(turns_of(con), sleep, primitive) :
				    futex__is_idle(turns_of(con), sleep->stack, primitive);
}

static bool is_idle(struct lock_contention *con, const struct named_stack *stack)
{
	enum primitive at_site = parking__primitive(stack->site, PARKED_AS_SITE);

	return futex__is_idle(turns_of(con), stack, at_site ?: (enum primitive)stack->kind);
}

static enum hiding hiding(struct lock_contention *con, const struct contention_key *key,
			  const struct named_stack *stack)
{
	const struct trace_opts *opts = container_of(con, struct user_source, con)->opts;
	const struct futex_sleep sleep = sleep_of(key, stack);
	enum primitive primitive = lock_of(&sleep).primitive;

	if (opts->idle || primitive == PRIMITIVE_UNREAD || !is_set_aside(con, &sleep, primitive))
		return NOT_HIDDEN;
	if (stack->idleness == IDLENESS_POSTGRES && (opts->sources & BIT(SOURCE_POSTGRES)))
		return NOT_HIDDEN;
	return turns__are_settled_at(turns_of(con), stack->path) ? HIDDEN_FOR_GOOD : HIDDEN_FOR_NOW;
}

static u32 second_word(const struct named_stack *stack)
{
	return stack->kind == PRIMITIVE_WRITE_LOCK ? stack->runtime->writers_word_offset : 0;
}

static const char *name_thread(struct lock_contention *con, u32 pid, u32 tid)
{
	const struct user_source *user = container_of(con, struct user_source, con);

	return vm__thread_name(vms__of_pid(&user->unwinder->vms, pid), tid);
}

static void name_holder(struct lock_contention *con, u64 lock, const struct fact_record *record,
			struct fact *fact)
{
	struct user_source *user = container_of(con, struct user_source, con);
	struct fact_record named = *record;
	const struct stack *section;

	if (record->kind != FACT_BLOCKED || !record->vm_owner)
		return;
	named.other.tid = machines__owner(user->unwinder, record->waiter_pid, record->vm_owner);
	if (!named.other.tid)
		return;
	fact->other = lock_contention__owner(con, &named);
	section = machines__section(user->unwinder, record->waiter_pid, record->waiter,
				    named.other.tid);
	/* It was read just now, and says nothing of a hold that has ended since. */
	if (section)
		window__add_fact(
			con->window, lock,
			&(struct fact){ { now_ns(), FACT_BLOCKED }, fact->other, section, 0 });
}

static const char *name_lock(struct user_source *user, const struct contention_key *key,
			     const struct futex_sleep *sleep, const struct futex_lock *lock)
{
	struct process *process = processes__get(user->processes, key->space);

	if (parked_has_class(key->label) && key->detail &&
	    vms__attach(&user->unwinder->vms, process)) {
		const char *class =
			user_frame__get(process, &user->unwinder->namer, key->detail)->function;

		return vm__class_at(process->vm, sleep->stack->stack, class);
	}
	return futex__name(sleep, lock, process);
}

static bool describe(struct lock_contention *con, const struct contention_key *key,
		     const struct named_stack *stack, struct row *row)
{
	struct user_source *user = container_of(con, struct user_source, con);
	const struct futex_sleep sleep = sleep_of(key, stack);
	const struct futex_lock lock = lock_of(&sleep);
	enum primitive primitive = lock.primitive;

	row->key.addr = lock.addr;
	if (!user->opts->idle && primitive == PRIMITIVE_UNREAD)
		return true;
	if (!user->opts->idle && is_set_aside(con, &sleep, primitive))
		return false;
	/* Idle threads make this call too, and hours of that must not pass for contention. */
	if (!stack->has_caller && primitive == PRIMITIVE_FUTEX &&
	    (key->type & (CALL_BITSET | CALL_ON_STACK)) && !user->opts->idle)
		return true;
	row->key.type = lock_kind__type(primitive_kinds[primitive]);
	row->key.runtime = runtime__name(lock.runtime);
	if (primitive >= PRIMITIVE_MUTEX && primitive <= PRIMITIVE_WRITE_LOCK &&
	    !parked_has_class(key->label))
		row->key.init_stack = lock_contention__stack(con, key->detail).stack;
	if (!(con->capture & (CAPTURE_LOCK | CAPTURE_HOLDS)) && !con->cfg->events) {
		row->key.addr = 0;
		return true;
	}
	row->key.lock = name_lock(user, key, &sleep, &lock);
	if (!row->key.lock && row->key.init_stack)
		row->key.lock = internf(INIT_PREFIX "%s", stack__caller(row->key.init_stack));
	/* The view would do it too, but only after every address had taken a row. */
	if (con->cfg->by_cause || filter__passes_lock(user->opts->filter, &row->key))
		return true;
	con->has_filtered = true;
	return false;
}

static const struct contention_ops contention_ops = {
	.source = SOURCE_PTHREAD,
	.job = "trace pthread locks",
	.name_user_stack = user_source__name_stack,
	.describe = describe,
	.catch_up = user_source__catch_up,
	.amend = parked__amend,
	.name_thread = name_thread,
	.name_holder = name_holder,
	.is_release = is_release,
	.traits = traits,
	.is_idle = is_idle,
	.hiding = hiding,
	.second_word = second_word,
};

static void configure(struct pthread_source *p, const struct evlist *evlist)
{
	u32 capture = p->user.opts->capture;
	bool has_probes = capture & (CAPTURE_HOLDS | CAPTURE_INIT_STACK);
	bool follows = has_probes && (evlist->pids.nr || evlist->tids.nr);
	struct pthread_bpf *skel = p->skel;

	p->user.con.cfg->by_lock = true;
	p->user.con.cfg->stack_words = POOL_FRAMES + INTERNAL_FRAMES;
	p->user.con.begin_probe = skel->progs.on_switch;
	skel->rodata->by_init_stack = has_probes;
	skel->rodata->looks_near = true;
	bpf_map__set_max_entries(skel->maps.timed_waiters,
				 MAX(MAX_TIMED_WAITERS, lock_contention__room_for_threads()));
	if (capture & CAPTURE_HOLDER)
		bpf_map__set_max_entries(skel->maps.known_futexes, MAX_KNOWN_FUTEXES);
	bpf_program__set_autoload(skel->progs.futex_enter, capture & CAPTURE_UNSLEPT);
	bpf_program__set_autoload(skel->progs.futex_exit, capture & CAPTURE_UNSLEPT);
	bpf_program__set_autoload(skel->progs.on_call, has_probes);
	bpf_program__set_autoload(skel->progs.announce_fork, follows);
	bpf_program__set_autoload(skel->progs.announce_exec, follows);
	if (has_probes) {
		bpf_map__set_max_entries(skel->maps.init_stacks, MAX_INIT_STACKS);
		uprobes__init(&p->user.uprobes, skel->progs.on_call);
	}
}

static int attach(struct pthread_source *p, const struct evlist *evlist)
{
	static const char *const programs[] = { "on_timer", "futex_exit", "futex_enter",
						"announce_fork", "announce_exec" };
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(programs); i++)
		err = lock_contention__attach(&p->user.con, programs[i]);
	return err ?: pthread_probes__start(&p->probes, &p->user, evlist);
}

static int pthread__prepare(const struct trace_opts *opts, const struct evlist *evlist,
			    struct source_context *context, struct source **out)
{
	bool overrules = opts->functions.idle.nr || opts->functions.busy.nr;
	struct pthread_source *p;
	int err;

	if (context->is_sampling)
		return 0;
	p = xzalloc(1, sizeof(*p));
	*out = &p->user.source;
	err = user_source__init(&p->user, &user_ops, opts, context, contention_ops.job);
	if (err)
		return err;
	p->skel = skeleton__open(pthread);
	if (!p->skel)
		return fail_errno("cannot open the BPF object");
	p->user.con = LOCK_CONTENTION_INIT(&contention_ops, p->skel);
	configure(p, evlist);
#ifdef INJECT_FAULTS
	p->skel->rodata->has_busy_mappings = test_setting("PERF_LOCKS_BUSY_MAPPINGS");
#endif
	return user_source__prepare(&p->user, evlist, overrules ? NEAR_FRAMES : 1);
}

static int pthread__attach(struct source *src, const struct evlist *evlist,
			   struct source_context *context __maybe_unused)
{
	struct pthread_source *p = container_of(src, struct pthread_source, user.source);

	return user_source__attach(&p->user, evlist) ?: attach(p, evlist);
}

static int pthread__read(struct source *src, struct profile *into)
{
	struct pthread_source *p = pthread_of(user_source__of(src));
	int err = user_source__read(src, into);

	pthread_probes__sweep(&p->probes);
	return err;
}

static void pthread__finish(struct source *src)
{
	struct pthread_source *p = pthread_of(user_source__of(src));

	pthread_probes__release(&p->probes);
	user_source__release(&p->user);
	pthread_bpf__destroy(p->skel);
	free(p);
}

const struct source_ops futex_source = {
	.prepare = pthread__prepare,
	.attach = pthread__attach,
	.start = user_source__start,
	.poll = user_source__poll,
	.read = pthread__read,
	.look_at = user_source__look_at,
	.hand_over = user_source__hand_over,
	.stop = user_source__stop,
	.finish = pthread__finish,
};
