// SPDX-License-Identifier: GPL-2.0
/* Makes a part of a finding from the path that a walk has taken. */
#include "analysis/walk.h"
#include "base/intern.h"

/* In a queue that a program has made for itself, each thread may have a condition of its own. */
static bool is_same_queue(const struct row_key *a, const struct row_key *b)
{
	return a->type == lock_kind__type(KIND_PTHREAD_CONDVAR) && a->type == b->type && !a->lock &&
	       !b->lock && a->stack && stack__caller(a->stack) == stack__caller(b->stack);
}

/* A writer that queues behind another has no lock of its own to wait for. */
static bool is_same_lock(const struct hop *a, const struct hop *b)
{
	if (a->wait->woken && a->wait->lock == b->wait->lock)
		return true;
	return a->link.source == b->link.source && a->wait->waiter.pid == b->wait->waiter.pid &&
	       ((a->link.addr && a->link.addr == b->link.addr) ||
		is_same_queue(&a->wait->key, &b->wait->key));
}

static void build_chain(struct walk *w, enum cause_kind kind)
{
	struct finding *part = &w->part;

	part->nr_links = part->nr_omitted = 0;
	for (size_t i = 0; i < w->depth; i++) {
		struct link link = w->path[i].link;

		if (i && kind != CAUSE_DEADLOCK && is_same_lock(&w->path[i - 1], &w->path[i])) {
			link.type = part->chain[--part->nr_links].type;
		} else if (part->nr_links == MAX_LINKS) {
			part->nr_links--;
			part->nr_omitted++;
		}
		part->chain[part->nr_links++] = link;
	}
}

static void add_containers(struct finding *part, struct window *window)
{
	part->waiters.container = window__container(window, part->waiters.pid);
	part->cause.peer.container = window__container(window, part->cause.peer.pid);
	for (u32 i = 0; i < part->nr_links; i++)
		part->chain[i].holder.container =
			window__container(window, part->chain[i].holder.pid);
}

/* Whether the profiler had the CPU that was wanted, or took part in the chain itself. */
static bool is_profilers_doing(const struct walk *w, const struct cause *cause)
{
	u32 own_pid = w->window->own_pid;

	if (!own_pid)
		return false;
	for (size_t i = 0; i < w->depth; i++) {
		if (w->path[i].link.holder.pid == own_pid || w->path[i].wait->waiter.pid == own_pid)
			return true;
	}
	return (cause->kind == CAUSE_RUNQUEUE || cause->kind == CAUSE_WAKEUP) &&
	       cause->peer.pid == own_pid;
}

void walk__conclude_with(struct walk *w, u64 ns, struct cause cause, struct basis basis)
{
	const struct wait *first = w->path[0].wait;

	if (!ns && basis.samples.at == basis.samples.end)
		return;
	w->steps++;
	if (w->is_dry) {
		window__container(w->window, cause.peer.pid);
		return;
	}
	/* At a look we have only just come, and nobody has had to wait for us. */
	if (w->look && w->window->own_pid && cause.peer.pid == w->window->own_pid)
		cause.peer = (struct party){};
	if (is_profilers_doing(w, &cause)) {
		cause = (struct cause){ .kind = CAUSE_PROFILER };
		basis.samples = (struct sample_range){};
		basis.is_skipped = false;
	}
	if (w->look) {
		/* A state that has lasted for that time is no estimate. */
		if (first->stands_for_ns || basis.lasted_ns < w->look_ns / 2 ||
		    (first->traits & HAS_SEEN_HOLDERS))
			basis.look = w->look;
		basis.weight = 0;
		ns *= w->look_ns;
	} else if (first->stands_for_ns) {
		ns = (unsigned __int128)ns * first->stands_for_ns / (first->end - first->begin);
	}
	w->part.wait_ns = ns;
	w->part.before_ns = first->before_ns;
	w->part.cause = cause;
	build_chain(w, cause.kind);
	add_containers(&w->part, w->window);
	findings__add(&w->chains->findings, &w->part, basis);
}

void walk__conclude(struct walk *w, u64 ns, struct cause cause)
{
	walk__conclude_with(w, ns, cause, (struct basis){ .lasted_ns = ~0ULL });
}

void walk__give_up(struct walk *w, u64 ns, const char *reason)
{
	if (ns)
		walk__conclude(w, ns,
			       (struct cause){ .kind = CAUSE_UNKNOWN, .reason = intern(reason) });
}

/* A runtime may have a better name than the kernel's. But a file lock is kept across an exec. */
void walk__name_holder(struct walk *w, const char *comm)
{
	struct link *link = &w->path[w->depth - 1].link;

	if (comm && (!link->holder.comm || link->source == SOURCE_FILE))
		link->holder.comm = comm;
}
