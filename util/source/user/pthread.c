// SPDX-License-Identifier: GPL-2.0
/* The locks of threaded programs. */
#include "base/intern.h"
#include "base/msg.h"
#include "bpf_skel/pthread/pthread_data.h"
#include "runtime/runtime.h"
#include "source/user/pthread_probes.h"

#include "pthread.skel.h"

#include <bpf/bpf.h>

#define MAX_INIT_STACKS 262144
#define MAX_UNLOADERS 4096 /* processes */
#define UNLOADERS_PER_SWEEP 256

struct pthread_source {
	struct user_source user;
	struct pthread_bpf *skel;
	struct pthread_probes probes;
	u32 hidden; /* since the last read */
	u64 swept_unloaders;
};

static struct pthread_source *pthread_of(struct user_source *user)
{
	return container_of(user, struct pthread_source, user);
}

static size_t find_caller(const struct user_frame *const *frames, size_t nr, int *kind)
{
	enum primitive primitive;
	size_t caller = runtime__find_caller(frames, nr, &primitive);

	*kind = primitive;
	return caller;
}

static void on_record(struct user_source *user, const struct user_record *record)
{
	pthread_probes__follow(&pthread_of(user)->probes, record->tid);
}

static void on_process(struct user_source *user, struct process *process)
{
	pthread_probes__cover(&pthread_of(user)->probes, process);
}

static const struct user_ops user_ops = {
	.entry_point = runtime__entry_point,
	.is_internal = runtime__is_internal,
	.find_caller = find_caller,
	.is_locking = runtime__is_locking,
	.on_record = on_record,
	.on_process = on_process,
};

static enum primitive primitive_of(const struct contention_key *key,
				   const struct named_stack *stack, u64 *addr)
{
	if (key->type >= HELD_MUTEX)
		return PRIMITIVE_MUTEX + (key->type - HELD_MUTEX);
	return runtime__settle(stack->kind, key->type, addr);
}

static bool is_real_holder(struct counter *counter, const struct contention_key *key,
			   enum primitive waited_for)
{
	enum primitive woke_in = counter__stack(counter, key->holder_stack).kind;

	/* Only a mutex has its owner where the probe read it. */
	if (!key->holder_stack)
		return waited_for == PRIMITIVE_MUTEX;
	/* A fellow waiter wakes others too, as when it gives up. */
	return woke_in != PRIMITIVE_READ_LOCK && woke_in != PRIMITIVE_WRITE_LOCK;
}

static bool describe(struct counter *counter, const struct contention_key *key,
		     const struct named_stack *stack, struct row *row)
{
	struct user_source *user = container_of(counter, struct user_source, counter);
	enum primitive primitive = primitive_of(key, stack, &row->key.addr);

	if (primitive >= PRIMITIVE_CONDVAR && !user->opts->idle) {
		pthread_of(user)->hidden |= HIDDEN_IDLE;
		return false;
	}
	/* Idle threads make this call too, and hours of that must not pass for contention. */
	if (!stack->has_caller && key->type < HELD_MUTEX && (key->type & CALL_BITSET) &&
	    !user->opts->idle)
		return true;
	row->key.source = SOURCE_PTHREAD;
	row->key.type = intern(primitive_names[primitive]);
	if (row->key.blame == BLAME_HOLDER && !is_real_holder(counter, key, primitive))
		row_key__forget_holder(&row->key);
	if (primitive >= PRIMITIVE_MUTEX && primitive <= PRIMITIVE_WRITE_LOCK)
		row->key.init_stack = counter__stack(counter, key->detail).stack;
	if (!(counter->capture & (CAPTURE_LOCK | CAPTURE_HOLDS)) && !counter->cfg->events) {
		row->key.addr = 0;
		return true;
	}
	row->key.lock =
		process__variable_at(processes__get(&user->processes, key->space), row->key.addr);
	if (!row->key.lock && row->key.init_stack)
		row->key.lock = internf("init@%s", stack__caller(row->key.init_stack));
	/* The view would do it too, but only after every address had taken a row. */
	if (filter__passes_lock(user->opts->filter, &row->key))
		return true;
	pthread_of(user)->hidden |= HIDDEN_BY_FILTER;
	return false;
}

static const struct counter_ops counter_ops = {
	.job = "trace pthread locks",
	.name_stack = user_source__name_stack,
	.describe = describe,
	.catch_up = user_source__catch_up,
};

static void configure(struct pthread_source *p, const struct evlist *evlist)
{
	u32 capture = p->user.opts->capture;
	bool has_probes = capture & (CAPTURE_HOLDS | CAPTURE_INIT_STACK),
	     follows = has_probes && (evlist->pids.nr || evlist->tids.nr);

	p->user.counter.begin_probe = p->skel->progs.futex_enter;
	p->user.counter.end_probe = p->skel->progs.futex_exit;
	p->skel->rodata->by_init_stack = has_probes;
	bpf_map__set_max_entries(p->skel->maps.unloads, MAX_UNLOADERS);
	bpf_map__set_max_entries(p->skel->maps.init_stacks, has_probes ? MAX_INIT_STACKS : 1);
	bpf_program__set_autoload(p->skel->progs.on_call, has_probes);
	bpf_program__set_autoload(p->skel->progs.announce_fork, follows);
	bpf_program__set_autoload(p->skel->progs.announce_exec, follows);
	if (has_probes)
		uprobes__init(&p->user.uprobes, p->skel->progs.on_call);
}

static int attach(struct pthread_source *p, const struct evlist *evlist)
{
	struct counter *counter = &p->user.counter;
	int err = counter__attach(counter, p->skel->progs.futex_exit);

	err = err ?: counter__attach(counter, p->skel->progs.futex_enter);
	err = err ?: counter__attach(counter, p->skel->progs.announce_fork);
	err = err ?: counter__attach(counter, p->skel->progs.announce_exec);
	return err ?: pthread_probes__start(&p->probes, &p->user, evlist);
}

static int pthread__prepare(const struct trace_opts *opts, const struct evlist *evlist,
			    struct source **out)
{
	struct pthread_source *p = xzalloc(1, sizeof(*p));
	int err = user_source__init(&p->user, &user_ops, opts, counter_ops.job);

	*out = &p->user.source;
	if (err)
		return err;
	p->skel = pthread_bpf__open();
	if (!p->skel)
		return fail_errno("cannot open the BPF object");
	p->user.counter = COUNTER_INIT(&counter_ops, p->skel);
	configure(p, evlist);
	err = user_source__configure(&p->user, evlist, 1);
	err = err ?: user_source__load(&p->user, p->skel->skeleton, evlist);
	return err ?: attach(p, evlist);
}

static void forget_ended_unloaders(struct pthread_source *p)
{
	int fd = bpf_map__fd(p->skel->maps.unloads);
	u64_vec ended = {};
	u64 space;

	p->swept_unloaders = p->skel->bss->nr_unloaders;
	for (u64 *last = NULL; !bpf_map_get_next_key(fd, last, &space); last = &space) {
		if (process__space(space_pid(space)) != space)
			vec__push(&ended, space);
	}
	vec__for_each(key, &ended)
		bpf_map_delete_elem(fd, key);
	vec__free(&ended);
}

static int pthread__read(struct source *src, struct profile *into)
{
	struct pthread_source *p = pthread_of(user_source__of(src));
	bool has_missed = __atomic_exchange_n(&p->skel->bss->missed_unloads, 0, __ATOMIC_RELAXED);
	int err = user_source__read(src, into);

	pthread_probes__sweep(&p->probes);
	if (p->skel->bss->nr_unloaders - p->swept_unloaders >= UNLOADERS_PER_SWEEP || has_missed)
		forget_ended_unloaders(p);
	if (has_missed)
		profile__note(into,
			      "too many processes unload libraries to follow them all; "
			      "a library may have the names of one that was in its place before");
	into->hidden |= p->hidden;
	p->hidden = 0;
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

const struct source_ops pthread_source = {
	.prepare = pthread__prepare,
	.start = user_source__start,
	.poll = user_source__poll,
	.read = pthread__read,
	.stop = user_source__stop,
	.finish = pthread__finish,
};
