// SPDX-License-Identifier: GPL-2.0
#include "model/finding.h"
#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "model/statement.h"
#include "model/time_group.h"
#include "model/timeline.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define LONG_TRANSACTION_NS NSEC_PER_SEC

/* clang-format off */
const struct cause_info cause_info[NR_CAUSE_KINDS] = {
	[CAUSE_UNKNOWN] = { .name = "unknown" },
	[CAUSE_RUNNING] = { "running", "running", NULL,
		"Make that code faster, or move it out from under the lock." },
	[CAUSE_RUNQUEUE] = { "runqueue", "waiting for a CPU", "ran instead",
		"The holder needs a CPU: run fewer threads on its CPUs, or raise its priority." },
	[CAUSE_THROTTLED] = { "throttled", "throttled by a CPU quota", NULL,
		"Raise that cgroup's CPU quota, or run fewer busy threads in it." },
	[CAUSE_DISK] = { "disk", "waiting for the disk", NULL,
		"Do the I/O without the lock, or look at that file system's latency." },
	[CAUSE_PAGE_FAULT] = { "page_fault", "waiting in a page fault", "ended the fault",
		"Keep those pages in memory, or touch them before the lock is taken." },
	[CAUSE_MEMORY] = { "memory", "reclaiming memory", NULL,
		"Memory is short: look at the holder's cgroup limit, and at the machine's free memory." },
	[CAUSE_NETWORK] = { "network", "waiting for a socket", "is at the other end",
		"Find out why the other end is slow, or use the socket without the lock." },
	[CAUSE_PIPE] = { "pipe", "waiting for a pipe", "is at the other end",
		"Find out why the other end is slow, or use the pipe without the lock." },
	[CAUSE_SLEEP] = { "sleep", "sleeping", NULL,
		"Let go of the lock before the sleep." },
	[CAUSE_CONDITION] = { "condition", "waiting for another thread", "woke it",
		"Find out what that other thread does, or let go of the lock before waiting for it." },
	[CAUSE_STOPPED] = { "stopped", "stopped", NULL,
		"A signal, a debugger or the freezer has stopped the holder: let it go on." },
	[CAUSE_CLIENT] = { "client", "idle in a transaction", "is that client",
		"Have that client let go, or end its session with pg_terminate_backend(). Setting "
		"idle_in_transaction_session_timeout ends forgotten transactions." },
	[CAUSE_GONE] = { "gone", "gone", NULL,
		"Nobody will release the lock: its holder has ended, or stayed behind at a fork." },
	[CAUSE_DEADLOCK] = { "deadlock", "deadlocked", NULL,
		"It will not end by itself. All threads must take these locks in one order." },
	[CAUSE_WAKEUP] = { "wakeup", "waiting for a CPU", "ran instead",
		"No holder is slow. Run fewer threads than there are CPUs, or take the lock less often." },
	[CAUSE_OTHER] = { "other", "asleep in the kernel", "woke it", NULL },
	[CAUSE_SAFEPOINT] = { "safepoint", "stopped for a collection or a safepoint", NULL,
		"The JVM has stopped the holder, and the lock is not the problem: see -Xlog:gc,safepoint." },
	[CAUSE_PINNED] = { "pinned", "blocked in a pinned virtual thread", NULL,
		"That virtual thread cannot leave its carrier. Use a ReentrantLock in place of synchronized "
		"there, or Java 24 or later." },
	[CAUSE_TERMINAL] = { "terminal", "waiting for a terminal", NULL,
		"The terminal is slow, paused by Ctrl-S, or waits for input. Use it without the lock, or "
		"send the output to a file." },
	[CAUSE_PROFILER] = { "profiler", "held up by the profiler", NULL, NULL },
};

const struct activity_info activity_info[NR_ACTIVITIES] = {
	[ACTIVITY_RUNNING] = { "running", "running" },
	[ACTIVITY_RUNNABLE] = { "runqueue", "waiting for a CPU" },
	[ACTIVITY_DISK] = { "disk", "waiting for the disk" },
	[ACTIVITY_FAULT] = { "page_fault", "waiting in page faults" },
	[ACTIVITY_KERNEL] = { "kernel", "blocked in the kernel" },
	[ACTIVITY_STOPPED] = { "stopped", "stopped" },
	[ACTIVITY_SOCKET] = { "network", "waiting for a socket" },
	[ACTIVITY_PIPE] = { "pipe", "waiting for a pipe" },
	[ACTIVITY_TERMINAL] = { "terminal", "waiting for a terminal" },
	[ACTIVITY_POLL] = { "poll", "waiting for events" },
	[ACTIVITY_TIMER] = { "sleep", "sleeping on a timer" },
	[ACTIVITY_FUTEX] = { "futex", "waiting for another thread" },
	[ACTIVITY_EVENT] = { "event", "waiting for another process" },
	[ACTIVITY_IDLE] = { "idle", "asleep" },
};
/* clang-format on */

/* Two tables are two problems. Transactions, rows and keys are as many as the waits. */
static const char *table_of(const struct link *link)
{
	const char *rest;

	if (!source__is_database(link->source) || !link->object || !link->lock)
		return NULL;
	if (!strcmp(link->lock, "relation") || !strcmp(link->lock, "extend") ||
	    link__is(link, KIND_MYSQL_ROW) || link__is(link, KIND_MYSQL_METADATA))
		return link->object;
	/* As in "(0,2) of shop.public.orders". */
	rest = strstr(link->object, " of ");
	return rest ? intern(rest + strlen(" of ")) : NULL;
}

const char *name_without_schema(const char *table)
{
	const char *dot = table ? strrchr(table, '.') : NULL;

	return dot ? intern(dot + 1) : table;
}

bool link__is_gil(const struct link *link)
{
	return link->type == lock_kind__type(KIND_PTHREAD_GIL) ||
	       link->type == lock_kind__type(KIND_PTHREAD_GVL);
}

bool link__has_long_transaction(const struct link *link)
{
	return link->holder.backend.transaction_ns >= LONG_TRANSACTION_NS;
}

bool link__is_of_row(const struct link *link)
{
	return source__is_database(link->source) && link->lock &&
	       (!strcmp(link->lock, "tuple") || !strcmp(link->lock, "transactionid") ||
		link__is(link, KIND_MYSQL_ROW));
}

bool finding__is_of_clients(const struct finding *finding)
{
	return link__is(finding->chain, KIND_PTHREAD_LOOP) ||
	       (link__is(finding->chain, KIND_PTHREAD_POOL) && !finding->waiters.place.stack &&
		finding->waiters.comm == intern(REQUEST_WAITER));
}

const struct party *finding__waiter_of(const struct finding *finding, u32 link)
{
	return link ? &finding->chain[link - 1].holder : &finding->waiters;
}

/* A foreign key's check, a trigger and a function run statements that the server does not show. */
static bool is_in_inner_statement(const struct stack *stack)
{
	for (size_t i = 0; i < stack__depth(stack); i++) {
		if (starts_with(stack->frames[i].name, "SPI_execute"))
			return true;
	}
	return false;
}

/* The first in a row's queue holds its tuple lock, while it waits for the transaction. */
const char *finding__table_of_rows(const struct finding *finding, u32 link)
{
	const struct party *waiter = finding__waiter_of(finding, link);
	const char *table = table_of(&finding->chain[link]);

	if (!table && link && link__is_of_row(&finding->chain[link - 1]))
		table = table_of(&finding->chain[link - 1]);
	if (table || is_in_inner_statement(waiter->place.stack))
		return name_without_schema(table);
	return statement__table(waiter->backend.query);
}

const char *link__several(const struct link *link)
{
	const char *table = table_of(link);

	return table ? internf(SEVERAL_OBJECTS " of %s", table) : intern(SEVERAL_OBJECTS);
}

bool link__is_queued(const struct link *link, const struct link *next)
{
	return source__is_database(link->source) && source__is_database(next->source) &&
	       !link__is(link, KIND_MYSQL_ROW) && link->object && link->object == next->object &&
	       link->lock == next->lock && !starts_with(link->object, SEVERAL_OBJECTS);
}

const char *name_without_number(const char *name)
{
	size_t length = name ? strlen(name) : 0;

	while (length && isdigit((u8)name[length - 1]))
		length--;
	return name ? intern_n(name, length) : NULL;
}

bool names_differ(const char *a, const char *b)
{
	return a && b && name_without_number(a) != name_without_number(b);
}

/* Saved runs have a finding for each numbered holder, except in Java, and must open whole. */
static const char *holder_name(const struct link *link)
{
	const char *name = link->holder.comm;

	return link->runtime && !strcmp(link->runtime, "jvm") ? name_without_number(name) : name;
}

bool finding__mixes_names(const struct finding *a, const struct finding *b)
{
	return a->has_mixed_names || b->has_mixed_names ||
	       names_differ(a->waiters.comm, b->waiters.comm);
}

struct link_key link__key(const struct link *link)
{
	return (struct link_key){ .lock = link->lock,
				  .family = link->type ? lock_type__family(link->type) : NULL,
				  .holder = holder_name(link),
				  .object = table_of(link),
				  .source = link->source };
}

bool frame__is_startup(const struct frame *frame)
{
	static const char *const names[] = {
		"start_thread",
		"clone",
		"clone3",
		"libc_start_*",
		"start",
		"libc.so*",
		"ld-musl-*",
		"do_syscall_64",
		"entry_SYSCALL*",
		"x64_sys_call",
		"ret_from_fork*",
		"runtime.main",
		"runtime.goexit",
		"java.lang.Thread.run*",
		"Thread.run (threading.py)",
		"Thread._bootstrap*",
		NULL,
	};

	return function_is_listed(function_of(frame->name), names);
}

const char *place__function(const struct place *place)
{
	return place->stack ? function_of(stack__caller(place->stack)) : NULL;
}

static int compare_link_keys(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct link_key));
}

/* Each thread in a deadlock, or behind it, comes to the same cycle at a link of its own. */
static void reduce_to_cycle(const struct finding *finding, struct finding_key *key)
{
	u32 last_holder = finding__last_link(finding)->holder.tid, first = 0;

	for (u32 i = 0; i + 1 < finding->nr_links; i++) {
		if (finding->chain[i].holder.tid == last_holder)
			first = i + 1;
	}
	key->nr_links -= first;
	key->function = NULL;
	memmove(key->links, key->links + first, key->nr_links * sizeof(*key->links));
	qsort(key->links, key->nr_links, sizeof(*key->links), compare_link_keys);
}

/* Each must be ended by itself. */
static u32 blocker_of(const struct finding *finding)
{
	const struct link *last = finding->nr_links ? finding__last_link(finding) : NULL;

	if (!last || finding->cause.kind == CAUSE_DEADLOCK || !link__has_long_transaction(last))
		return 0;
	return last->holder.tid;
}

void finding__key(const struct finding *finding, struct finding_key *key)
{
	key->kind = finding->cause.kind;
	key->nr_links = finding->nr_links;
	key->caller = finding->caller;
	key->container = container__identity(finding->waiters.container);
	key->blocker = blocker_of(finding);
	key->function = (key->kind ? NULL : finding->cause.reason) ?:
				place__function(&finding->cause.place);
	/* Each frozen file system has a remedy of its own. */
	if (key->kind == CAUSE_STOPPED && !key->function)
		key->function = finding->cause.object;
	for (u32 i = 0; i < finding->nr_links; i++) {
		key->links[i] = link__key(&finding->chain[i]);
		/* Most waits that have no sample would be split from those that tell of them. */
		if (!key->links[i].object && link__is_of_row(&finding->chain[i]) &&
		    !finding__waiter_of(finding, i)->backend.is_sample &&
		    key->kind != CAUSE_DEADLOCK)
			key->links[i].object = finding__table_of_rows(finding, i);
	}
	if (key->kind == CAUSE_DEADLOCK)
		reduce_to_cycle(finding, key);
}

size_t finding_key__size(const struct finding_key *key)
{
	return offsetof(struct finding_key, links) + key->nr_links * sizeof(*key->links);
}

const struct link *finding__last_link(const struct finding *finding)
{
	return &finding->chain[finding->nr_links - 1];
}

u32 finding__nr_up_to_calls(const struct finding *finding)
{
	u32 nr = finding->nr_links;

	while (nr && link__is(&finding->chain[nr - 1], KIND_PTHREAD_CALL))
		nr--;
	return nr && finding->cause.kind != CAUSE_DEADLOCK ? nr : finding->nr_links;
}

static enum cause_kind cause_of_call(const struct link *call)
{
	if (call->lock == intern(CALL_ON_SOCKET))
		return CAUSE_NETWORK;
	if (call->lock == intern(CALL_ON_CLIENT))
		return CAUSE_CLIENT;
	return call->lock == intern(CALL_ON_PIPE) ? CAUSE_PIPE : CAUSE_CONDITION;
}

bool finding__ends_in_delegated_io(const struct finding *finding)
{
	const struct link *last = finding__last_link(finding);

	return link__is(last, KIND_PTHREAD_CALL) && last->lock == intern(CALL_ON_CHANNEL) &&
	       (finding->cause.kind == CAUSE_NETWORK || finding->cause.kind == CAUSE_PIPE);
}

struct finding finding__up_to_calls(const struct finding *finding)
{
	u32 nr = finding__nr_up_to_calls(finding);
	struct finding shorter = *finding;
	const struct link *call;

	if (nr == finding->nr_links)
		return shorter;
	call = &finding->chain[nr];
	/* A goroutine may leave its connection to another, as in net/http. */
	if (call->lock == intern(CALL_ON_CHANNEL) && nr + 1 < finding->nr_links &&
	    call[1].lock != call->lock)
		call++;
	shorter.nr_links = nr;
	if (!finding__ends_in_delegated_io(finding) || nr + 1 < finding->nr_links)
		shorter.cause = (struct cause){ .object = call->object,
						.peer = call->holder,
						.kind = cause_of_call(call) };
	shorter.cause.place = finding->chain[nr - 1].holder.place;
	if (shorter.cause.kind != cause_of_call(&finding->chain[nr]))
		shorter.cause.place.call = intern("read");
	shorter.cause.peer.place = shorter.chain[nr - 1].holder.place = (struct place){};
	return shorter;
}

/* All in one queue have one cause, wherever in it they stand. */
static void skip_queues(const struct finding *finding, struct finding_key *key)
{
	u32 nr = 0;

	if (key->kind == CAUSE_DEADLOCK)
		return;
	for (u32 i = 0; i < finding->nr_links; i++) {
		if (i + 1 == finding->nr_links ||
		    !link__is_queued(&finding->chain[i], &finding->chain[i + 1]))
			key->links[nr++] = key->links[i];
	}
	key->nr_links = nr;
}

/* Whether the one waiter of @front is named by @behind, as it is ahead in the queue. */
static bool is_ahead_of(const struct finding *front, const struct finding *behind)
{
	return front->nr_threads == 1 && front->nr_links && front->nr_links < behind->nr_links &&
	       front->cause.kind != CAUSE_DEADLOCK;
}

/* @sum has the details of one of @a and @b, and the time of both. */
static void count_locks(struct finding *sum, const struct finding *a, const struct finding *b)
{
	if (a->nr_links != b->nr_links || sum->cause.kind == CAUSE_DEADLOCK)
		return;
	for (u32 i = 0; i < sum->nr_links; i++) {
		const struct link *x = &a->chain[i], *y = &b->chain[i];
		struct link *link = &sum->chain[i];

		link->nr_locks = MAX(x->nr_locks, y->nr_locks);
		if (!link->nr_locks && x->addr && y->addr && x->addr != y->addr)
			link->nr_locks = 2;
		if (link->nr_locks)
			link->addr = 0;
	}
}

void diagnosis__add(struct diagnosis *diagnosis, const struct finding *finding)
{
	struct finding *sum, before;
	struct finding_key key;

	finding__key(finding, &key);
	skip_queues(finding, &key);
	sum = map__get(&diagnosis->findings, &key, finding_key__size(&key), sizeof(*sum));
	before = *sum;
	if (is_ahead_of(&before, finding) ||
	    (finding->wait_ns >= before.wait_ns && !is_ahead_of(finding, &before)))
		*sum = *finding;
	count_locks(sum, &before, finding);
	sum->wait_ns = before.wait_ns + finding->wait_ns;
	sum->estimated_ns = before.estimated_ns + finding->estimated_ns;
	sum->error_ns = hypot(before.error_ns, finding->error_ns);
	sum->before_ns = MAX(before.before_ns, finding->before_ns);
	sum->count = before.count + finding->count;
	sum->max_ns = MAX(before.max_ns, finding->max_ns);
	/* They may be the same threads. */
	sum->nr_threads = MAX(before.nr_threads, finding->nr_threads);
	sum->has_mixed_names = sum->nr_threads > 1 && finding__mixes_names(&before, finding);
}

void diagnosis__merge(struct diagnosis **into, const struct diagnosis *from)
{
	struct stall_time stall = *into ? (struct stall_time){} : from->stall;
	struct diagnosis *sum = *into = *into ?: xzalloc(1, sizeof(*sum));
	const struct time_group *group;
	const struct finding *finding;

	sum->stall = stall;
	sum->is_of_machine |= from->is_of_machine;
	map__for_each(group, &from->groups)
		time_groups__add(&sum->groups, group);
	if (from->timeline)
		timeline__merge(&sum->timeline, from->timeline);
	map__for_each(finding, &from->findings)
		diagnosis__add(sum, finding);
	sum->target = sum->target ?: from->target;
	sum->omitted_ns += from->omitted_ns;
	sum->omitted_unknown_ns += from->omitted_unknown_ns;
	for (int i = 0; i < NR_ACTIVITIES; i++)
		sum->time_in[i] += from->time_in[i];
	sum->cpu_ns += from->cpu_ns;
	sum->idle_cpu_ns += from->idle_cpu_ns;
	sum->nr_threads = MAX(sum->nr_threads, from->nr_threads);
	sum->nr_waiters = MAX(sum->nr_waiters, from->nr_waiters);
	sum->nr_goroutines = MAX(sum->nr_goroutines, from->nr_goroutines);
}

const struct finding *diagnosis__largest(const struct diagnosis *diagnosis)
{
	const struct finding *finding, *largest = NULL;

	map__for_each(finding, &diagnosis->findings) {
		if (!largest || finding->wait_ns > largest->wait_ns)
			largest = finding;
	}
	return largest;
}

u64 diagnosis__thread_time(const struct diagnosis *diagnosis)
{
	u64 total = 0;

	for (int i = 0; i < NR_ACTIVITIES; i++)
		total += diagnosis->time_in[i];
	return total;
}

void diagnosis__free(struct diagnosis *diagnosis)
{
	if (!diagnosis)
		return;
	map__clear(&diagnosis->findings);
	map__clear(&diagnosis->groups);
	timeline__free(diagnosis->timeline);
	free(diagnosis);
}
