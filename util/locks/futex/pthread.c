// SPDX-License-Identifier: GPL-2.0
/* The locks of threaded programs. */
#include "base/intern.h"
#include "base/msg.h"
#include "bpf_skel/pthread/pthread_data.h"
#include "capture/bpf/skeleton.h"
#include "capture/user/machines.h"
#include "locks/futex/parked.h"
#include "locks/futex/pthread_probes.h"
#include "runtime/runtime.h"
#include "runtime/turns.h"

#include "pthread.skel.h"

#define MAX_INIT_STACKS 262144
#define MAX_TIMED_WAITERS 32768
#define MAX_KNOWN_FUTEXES 16384

struct pthread_source {
	struct user_source user;
	struct pthread_bpf *skel;
	struct pthread_probes probes;
	struct turns turns;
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
	bool had_turns = turns__are_taken_at(&p->turns, path);

	if (turns__are_settled_at(&p->turns, path)) {
		bpf_map__update_elem(p->skel->maps.settled_stacks, &record->head.id, sizeof(u64),
				     &(u8){ 1 }, sizeof(u8), BPF_ANY);
		return;
	}
	if (!waker.has_caller)
		return;
	turns__add(&p->turns, &(struct wake_up){ record->waiter, record->head.tid, record->object,
						 path, waker.path });
	con->has_new_verdicts |= !had_turns && turns__are_taken_at(&p->turns, path);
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

static size_t find_caller(const struct user_frame *const *frames, size_t nr, int *kind)
{
	enum primitive primitive;
	size_t caller = runtime__find_futex_caller(frames, nr, &primitive);

	*kind = primitive;
	return caller;
}

/* A language's own conditions and parkers are what its file says they are. */
static bool may_have_turns(const struct named_stack *named)
{
	enum lock_kind kind = primitive_kinds[named->kind];

	if (kind == KIND_PTHREAD_FUTEX)
		return true;
	return (kind == KIND_PTHREAD_CONDVAR || kind == KIND_PTHREAD_SEMAPHORE) &&
	       named->runtime->libc_files;
}

static void judge(const struct called_stack *s, struct named_stack *named)
{
	named->runtime = runtime__of_stack(s->frames, s->nr);
	named->site = parking__site(s->frames, s->nr);
	named->word_offset = runtime__word_offset(s->process, s->frames, s->ips, s->nr);
	named->lock_name = runtime__lock_in_frames(s->frames, s->nr);
	named->only_wakes = runtime__only_wakes(s->frames, s->nr);
	named->passes_two =
		named->kind == PRIMITIVE_FUTEX && home_made__passes_two(s->process, s->ips, s->nr);
	named->idleness = home_made__judge(s->frames, s->nr, s->caller);
	if (named->idleness == IDLENESS_OF_TYPE && !named->site && may_have_turns(named))
		named->path = turns__path(s->frames, s->nr, s->caller);
}

static const struct user_ops user_ops = {
	.locking = &(struct locking_code){ find_caller, runtime__is_locking, judge },
	.on_record = on_record,
	.on_process = on_process,
	.reads_machines = true,
};

static bool is_in_vm(struct parked parked, const struct named_stack *stack)
{
	return is_parked_in_vm(parked.as) || (stack->runtime && stack->runtime->vm);
}

static enum primitive primitive_of(const struct contention_key *key,
				   const struct named_stack *stack, u64 *addr)
{
	struct parked parked = parked__of(key, stack);
	enum primitive primitive;

	if (key->type >= HELD_MUTEX)
		return PRIMITIVE_MUTEX + (key->type - HELD_MUTEX);
	if (is_in_vm(parked, stack))
		return vm__settle(stack->runtime, stack->kind, parked.as, parked.object, addr);
	if (parked.as) {
		*addr = parked.object;
		return parking__primitive(stack->site, parked.as);
	}
	primitive = runtime__settle(stack->runtime, stack->kind, key->type, addr);
	*addr = runtime__condvar_address(*addr, key->type, stack->word_offset);
	return primitive;
}

/* A fellow waiter wakes others too, as when it gives up. */
static bool is_release(struct lock_contention *con __maybe_unused, const struct named_stack *stack)
{
	enum lock_kind kind = primitive_kinds[stack->kind];

	if (stack->only_wakes || (stack->site && stack->site->only_wakes))
		return false;
	return kind != KIND_PTHREAD_RWLOCK_READ && kind != KIND_PTHREAD_RWLOCK_WRITE;
}

/* An owner comes with a fact only if the machine has named one. */
static u32 traits_in_vm(enum primitive primitive, enum parked_as as)
{
	u32 common = IS_PRIVATE | (as ? NAMES_OWNER : 0);

	switch (primitive) {
	case PRIMITIVE_GIL:
	case PRIMITIVE_MONITOR:
		return common | PASSES_TO_WOKEN | HIDES_RELEASES | CHANGES_UNSEEN;
	case PRIMITIVE_MUTEX:
	case PRIMITIVE_INNER_MUTEX:
		return common | PASSES_TO_WOKEN;
	case PRIMITIVE_READ_LOCK:
	case PRIMITIVE_WRITE_LOCK:
		return common;
	default:
		return 0;
	}
}

static u32 traits(const struct contention_key *key, const struct named_stack *stack)
{
	const struct runtime *runtime = stack->runtime;
	u32 owner = runtime && runtime->names_owner ? NAMES_OWNER : 0;
	u32 readers = runtime && runtime->writers_go_first ? 0 : READERS_OVERTAKE;
	struct parked parked = parked__of(key, stack);
	u64 addr = key->lock;

	if (is_in_vm(parked, stack))
		return traits_in_vm(primitive_of(key, stack, &addr), parked.as);
	if (parked.as)
		return parked__traits(stack->site, parked.as);
	switch (primitive_of(key, stack, &addr)) {
	case PRIMITIVE_MUTEX:
		return IS_PRIVATE | owner | PASSES_TO_WOKEN;
	case PRIMITIVE_INNER_MUTEX:
	case PRIMITIVE_STREAM_LOCK:
		return IS_PRIVATE | PASSES_TO_WOKEN;
	case PRIMITIVE_READ_LOCK:
		return IS_PRIVATE | owner;
	case PRIMITIVE_WRITE_LOCK:
		return IS_PRIVATE | owner | readers;
	default:
		return 0;
	}
}

static bool is_idle_as(struct lock_contention *con, enum primitive primitive,
		       const struct named_stack *stack)
{
	struct pthread_source *p = container_of(con, struct pthread_source, user.con);

	if (stack->idleness != IDLENESS_OF_TYPE)
		return stack->idleness != IDLENESS_BUSY;
	return lock_kind__is_idle(primitive_kinds[primitive]) &&
	       !turns__are_taken_at(&p->turns, stack->path);
}

/*
 * A table has every wait on a bare futex. A finding names a culprit, and so needs a sign that the
 * futex is a lock.
 */
static bool is_set_aside(struct lock_contention *con, const struct contention_key *key,
			 enum primitive primitive, const struct named_stack *stack)
{
	struct pthread_source *p = container_of(con, struct pthread_source, user.con);

	if (con->cfg->by_cause && primitive == PRIMITIVE_FUTEX &&
	    stack->idleness == IDLENESS_OF_TYPE)
		return !home_made__is_mutex(key->type, stack->passes_two || !stack->has_caller) &&
		       !turns__are_taken_at(&p->turns, stack->path);
	return is_idle_as(con, primitive, stack);
}

static bool is_idle(struct lock_contention *con, const struct named_stack *stack)
{
	enum primitive at_site = parking__primitive(stack->site, PARKED_AS_SITE);

	return is_idle_as(con, at_site ?: (enum primitive)stack->kind, stack);
}

static enum hiding hiding(struct lock_contention *con, const struct contention_key *key,
			  const struct named_stack *stack)
{
	struct pthread_source *p = container_of(con, struct pthread_source, user.con);
	u64 addr = key->lock;
	enum primitive primitive = primitive_of(key, stack, &addr);

	if (p->user.opts->idle || primitive == PRIMITIVE_UNREAD ||
	    !is_set_aside(con, key, primitive, stack))
		return NOT_HIDDEN;
	if (stack->idleness == IDLENESS_POSTGRES && (p->user.opts->sources & BIT(SOURCE_POSTGRES)))
		return NOT_HIDDEN;
	return turns__are_settled_at(&p->turns, stack->path) ? HIDDEN_FOR_GOOD : HIDDEN_FOR_NOW;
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

static void name_holder(struct lock_contention *con, u64 lock __maybe_unused,
			const struct fact_record *record, struct fact *fact)
{
	struct user_source *user = container_of(con, struct user_source, con);
	struct fact_record named = *record;

	if (record->kind != FACT_BLOCKED || !record->vm_owner)
		return;
	named.other.tid = machines__owner(user->unwinder, record->waiter_pid, record->vm_owner);
	if (named.other.tid)
		fact->other = lock_contention__owner(con, &named);
}

static const struct runtime *runtime_of(enum primitive primitive, struct parked parked,
					const struct named_stack *stack)
{
	/* These are known even without a stack. */
	if (primitive == PRIMITIVE_GIL || primitive == PRIMITIVE_MONITOR)
		return primitive == PRIMITIVE_GIL ? &cpython_runtime : &hotspot_runtime;
	return parked.as && !is_parked_in_vm(parked.as) ? parking__runtime(stack->site) :
							  stack->runtime;
}

static const char *name_lock(struct user_source *user, const struct contention_key *key,
			     const struct named_stack *stack, enum primitive primitive, u64 addr)
{
	struct process *process = processes__get(user->processes, key->space);

	if (primitive == PRIMITIVE_GIL)
		return intern(GIL_NAME);
	if (key->label == PARKED_FOR_MONITOR && key->detail &&
	    vms__attach(&user->unwinder->vms, process))
		return user_frame__get(process, &user->unwinder->namer, key->detail)->function;
	return stack->lock_name ?: runtime__name_lock(stack->runtime, primitive, process, addr);
}

static bool describe(struct lock_contention *con, const struct contention_key *key,
		     const struct named_stack *stack, struct row *row)
{
	struct user_source *user = container_of(con, struct user_source, con);
	enum primitive primitive = primitive_of(key, stack, &row->key.addr);

	if (!user->opts->idle && primitive == PRIMITIVE_UNREAD)
		return true;
	if (!user->opts->idle && is_set_aside(con, key, primitive, stack))
		return false;
	/* Idle threads make this call too, and hours of that must not pass for contention. */
	if (!stack->has_caller && primitive == PRIMITIVE_FUTEX && (key->type & CALL_BITSET) &&
	    !user->opts->idle)
		return true;
	row->key.type = lock_kind__type(primitive_kinds[primitive]);
	row->key.runtime = runtime__name(runtime_of(primitive, parked__of(key, stack), stack));
	if (primitive >= PRIMITIVE_MUTEX && primitive <= PRIMITIVE_WRITE_LOCK)
		row->key.init_stack = lock_contention__stack(con, key->detail).stack;
	if (!(con->capture & (CAPTURE_LOCK | CAPTURE_HOLDS)) && !con->cfg->events) {
		row->key.addr = 0;
		return true;
	}
	row->key.lock = name_lock(user, key, stack, primitive, row->key.addr);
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
	struct pthread_source *p = xzalloc(1, sizeof(*p));
	int err = user_source__init(&p->user, &user_ops, opts, context, contention_ops.job);
	bool overrules = opts->functions.idle.nr || opts->functions.busy.nr;

	*out = &p->user.source;
	if (err)
		return err;
	p->skel = skeleton__open(pthread);
	if (!p->skel)
		return fail_errno("cannot open the BPF object");
	p->user.con = LOCK_CONTENTION_INIT(&contention_ops, p->skel);
	configure(p, evlist);
	err = user_source__prepare(&p->user, evlist, overrules ? NEAR_FRAMES : 1);
	return err ?: attach(p, evlist);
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
	turns__release(&p->turns);
	pthread_bpf__destroy(p->skel);
	free(p);
}

const struct source_ops futex_source = {
	.prepare = pthread__prepare,
	.start = user_source__start,
	.poll = user_source__poll,
	.read = pthread__read,
	.look_at = user_source__look_at,
	.stop = user_source__stop,
	.finish = pthread__finish,
};
