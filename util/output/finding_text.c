// SPDX-License-Identifier: GPL-2.0
#include "output/finding_text.h"
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "output/stack_text.h"
#include "output/wrap.h"

#include <string.h>

/* Without -v. */
#define FEW_KERNEL_FRAMES 4

#define MANY_WAITS 100
#define LONGEST_ROUND_TRIP_NS (100 * NSEC_PER_MSEC)

#define SHORT_ID_DIGITS 12 /* as the runtimes show it */

#define NO_SHARER "no holder: all its shares are out, and no thread but its waiters could have one"

struct writer {
	const struct finding *finding;
	bool verbose;
	size_t lead_columns;
	FILE *out;
};

/* Completes "waits for ...". */
static char *name_of_call(const struct link *call)
{
	if (call->lock == intern(CALL_ON_CHILD))
		return xstrcopy("its child to end");
	if (call->lock == intern(CALL_ON_THREAD))
		return xstrcopy("that thread to end");
	if (call->lock == intern(CALL_ON_FUTURE))
		return xstrcopy("the result of that task");
	if (call->lock == intern(CALL_ON_CLIENT))
		return xstrcopy("its client's next statement");
	if (call->lock == intern(CALL_ON_CHANNEL))
		return xstrcopy("the other side of a channel");
	return call->object ? xformat("an answer on %s", call->object) :
			      xformat("an answer on a %s", call->lock ?: "connection");
}

char *link__lock_name(const struct link *link)
{
	const char *type = link->type ? lock_type__family(link->type) : "lock";

	if (link__is(link, KIND_PTHREAD_CALL))
		return name_of_call(link);
	if (link__is(link, KIND_PTHREAD_LOOP))
		return xstrcopy("the event loop");
	if (link__is(link, KIND_PTHREAD_CLASS_INIT))
		return xformat("the initialisation of %s", link->lock ?: "a class");
	if (link__is(link, KIND_MYSQL_METADATA))
		return xformat("the metadata lock of %s", link->object ?: "a table");
	if (link__is(link, KIND_MYSQL_ROW))
		return xformat("a row of %s", link->object ?: "a table");
	if (link->nr_locks && link->lock && link->object)
		return xformat("%s of %s and %u more", link->lock, link->object,
			       link->nr_locks - 1);
	if (link->nr_locks && !link__is_gil(link))
		return xformat("one of %u %s locks", link->nr_locks,
			       link->lock ? link->lock : type);
	if (link->lock && link->object && source__is_database(link->source))
		return xformat("%s %s", link->lock, link->object);
	if (link->lock && link->object)
		return xformat("%s of %s", link->lock, link->object);
	if (link__is_gil(link))
		return xstrcopy(link__is(link, KIND_PTHREAD_GVL) ? "the GVL" : "the GIL");
	if (link->lock)
		return xstrcopy(link->lock);
	if (link->addr)
		return xformat("the %s%s at %#llx", link->source == SOURCE_KERNEL ? "kernel " : "",
			       type, link->addr);
	return xformat("a %s%s", link->source == SOURCE_KERNEL ? "kernel " : "", type);
}

void link__put_lock(FILE *text, const struct link *link, bool with_type)
{
	char *name = link__lock_name(link);
	const char *mode = link->type ? strchr(link->type, ':') : NULL;

	fputs(name, text);
	free(name);
	if (with_type && link->mode && !mode &&
	    (!link->lock || link__is(link, KIND_PTHREAD_LOOP))) {
		fprintf(text, " (%s)", link->mode);
		return;
	}
	if (!with_type || !link->type || (!link->lock && !mode) || link__is_gil(link) ||
	    link__is(link, KIND_PTHREAD_CLASS_INIT) || link__is(link, KIND_PTHREAD_CALL) ||
	    (source__is_database(link->source) && !link->mode &&
	     link->type == lock_type__family(link->type) &&
	     lock_type__is_of_transaction(link->type, link->source)))
		return;
	fprintf(text, " (%s%s%s%s)", link->lock && link->source == SOURCE_KERNEL ? "kernel " : "",
		link->type, link->mode ? ", " : "", link->mode ?: "");
}

void finding__put_lock(FILE *text, const struct finding *finding, u32 index, bool with_type)
{
	const struct link *link = &finding->chain[index];
	const struct place *place = &finding__waiter_of(finding, index)->place;
	const struct stack *taker =
		link->source == SOURCE_KERNEL ? place->kernel_stack : place->stack;
	const char *table = link__is_of_row(link) ? finding__table_of_rows(finding, index) : NULL;

	if (table) {
		fprintf(text, "rows of %s", table);
	} else if (link__is_of_row(link) &&
		   (!link->object || !strcmp(link->object, SEVERAL_OBJECTS))) {
		fputs("rows that other transactions have locked", text);
	} else if (link->lock || link__is_gil(link) || !taker || !link->type) {
		link__put_lock(text, link, with_type);
	} else {
		if (link->nr_locks)
			link__put_lock(text, link, false);
		else
			fprintf(text, "the %s%s", link->source == SOURCE_KERNEL ? "kernel " : "",
				lock_type__family(link->type));
		fputs(" that ", text);
		frame__put(text, &taker->frames[stack__own_frame(taker)], false);
		fputs(" takes", text);
		if (with_type && link->mode && link__is(link, KIND_PTHREAD_POOL))
			fprintf(text, " (%s)", link->mode);
	}
}

void party__put(FILE *text, const struct party *party)
{
	fputs(party->comm ?: "thread", text);
	if (party->backend.connection)
		fprintf(text, "[%u] (id %llu)", party->tid, party->backend.connection);
	else if (party->tid && !is_goroutine(party->tid) && !is_client(party->tid))
		fprintf(text, "[%u]", party->tid);
}

void party__put_many(FILE *text, const struct party *party, u32 nr, bool has_mixed_names)
{
	const char *name = party->comm ? party->comm : "thread";

	if (nr > 1 && has_mixed_names)
		fprintf(text, "%s and %u more", name, nr - 1);
	else if (nr > 1)
		fprintf(text, "%s ×%u", name, nr);
	else
		party__put(text, party);
}

/* Completes "the holder was ...". */
static const char *doing_of(const struct cause *cause, const struct link *last)
{
	const char *state = last->holder.backend.state;
	/* A goroutine that is parked has no thread in the kernel. */
	bool is_parked = is_goroutine(last->holder.tid) && !cause->place.kernel_stack;

	if (is_parked && cause->kind == CAUSE_CONDITION)
		return "waiting for a channel or another goroutine";
	if (is_parked && cause->kind == CAUSE_OTHER)
		return "parked by Go's runtime";
	/* An advisory lock can be held outside any transaction. */
	if (cause->kind == CAUSE_CLIENT && state && !strcmp(state, "idle"))
		return "idle";
	return cause_info[cause->kind].doing;
}

bool finding__waits_for_round_trips(const struct finding *finding)
{
	return finding->cause.kind == CAUSE_CLIENT && !finding->before_ns &&
	       finding->count >= MANY_WAITS && finding->max_ns < LONGEST_ROUND_TRIP_NS;
}

/* Nothing else holds one of a database's locks without a process. */
bool finding__is_of_prepared_transaction(const struct finding *finding)
{
	const struct link *last = finding__last_link(finding);

	return finding->cause.kind == CAUSE_GONE && source__is_database(last->source) &&
	       !last->has_holder;
}

/* "cart_lock's holder waits for pricing-api, and " */
static void put_caller(FILE *text, const struct finding *finding, bool is_now)
{
	const struct link *lock = &finding->chain[finding__nr_up_to_calls(finding) - 1];

	if (link__is(lock, KIND_PTHREAD_CALL))
		return;
	link__put_lock(text, lock, false);
	fprintf(text, " %s held across a call, and ", is_now ? "is" : "was");
}

static void put_summary_of_holder(FILE *text, const struct finding *finding, bool is_now)
{
	const struct link *last = finding__last_link(finding);
	const struct cause *cause = &finding->cause;

	if (link__is(last, KIND_PTHREAD_CALL))
		put_caller(text, finding, is_now);

	fprintf(text, "%s %s %s", last->holder.comm ?: "a thread", is_now ? "is" : "was",
		doing_of(cause, last));
	if (cause->kind == CAUSE_RUNNING && cause->place.stack) {
		fputs(" in ", text);
		frame__put(text, cause->place.stack->frames, false);
	}
	if (link__is(last, KIND_PTHREAD_CALL)) {
		fputs(is_now ? " while it owes the answer" : " while it owed the answer", text);
		return;
	}
	if (link__is(last, KIND_PTHREAD_POOL))
		fputs(" with a share of ", text);
	else if (link__is(last, KIND_PTHREAD_LOOP))
		fputs(is_now ? ", and so blocks " : ", and so blocked ", text);
	else
		fputs(is_now ? " while it holds " : " while it held ", text);
	if (link__is_of_row(last) && finding__table_of_rows(finding, finding->nr_links - 1))
		finding__put_lock(text, finding, finding->nr_links - 1, false);
	else
		link__put_lock(text, last, false);
}

/* Completes "the lock is ...", where no thread holds it. */
static const char *state_of_lock(enum cause_kind kind)
{
	if (kind == CAUSE_SLEEP)
		return "free, while the waiter sleeps until its next try";
	return kind == CAUSE_STOPPED ? "frozen" : cause_info[kind].doing;
}

/* Its link and its cause have the mount point as their object. */
bool finding__is_of_frozen_file_system(const struct finding *finding)
{
	const struct link *last = finding__last_link(finding);

	return finding->cause.kind == CAUSE_STOPPED && !last->has_holder &&
	       last->type == lock_kind__type(KIND_KERNEL_PERCPU_READ);
}

/* Whether the waiters' own sleep is all that is known. */
static bool has_no_lock(const struct link *link)
{
	return link->type == lock_kind__type(KIND_KERNEL_UNKNOWN) && !link->addr;
}

static bool has_any_lock(const struct finding *finding)
{
	for (u32 i = 0; i < finding->nr_links; i++) {
		if (!link__is(&finding->chain[i], KIND_PTHREAD_CALL))
			return true;
	}
	return false;
}

char *finding__summary(const struct finding *finding, bool is_now)
{
	const struct link *last = finding__last_link(finding);
	enum cause_kind kind = finding->cause.kind;
	struct text_buffer buffer;
	FILE *text = text__open(&buffer);

	if (kind == CAUSE_DEADLOCK) {
		const char *separator = "a deadlock on ";

		for (u32 i = 0; i < finding->nr_links; i++) {
			const struct link *link = &finding->chain[i];

			/* Its readers and its writer may both be in the cycle. */
			if ((link__is(link, KIND_PTHREAD_CALL) && has_any_lock(finding)) ||
			    (i && link->addr && link->addr == link[-1].addr))
				continue;
			fputs(separator, text);
			link__put_lock(text, link, false);
			separator = " and ";
		}
	} else if (kind == CAUSE_PROFILER) {
		fputs("the profiler itself prolonged the waits for ", text);
		link__put_lock(text, finding->chain, false);
	} else if (link__is(last, KIND_PTHREAD_SPIN)) {
		fprintf(text, "threads %s for a lock in %s%s%s",
			last->mode ? "spin" : "nap and retry", last->lock ?: "an unknown function",
			last->mode ? ", with " : "", last->mode ?: "");
	} else if (link__is(last, KIND_PTHREAD_POOL) && !last->has_holder && kind != CAUSE_WAKEUP) {
		finding__put_lock(text, finding, finding->nr_links - 1, false);
		fprintf(text, " %s exhausted, and %s", is_now ? "is" : "was",
			kind == CAUSE_GONE ? "no thread is using a share of it" :
					     "it is not known by whom");
	} else if (link__is(last, KIND_PTHREAD_CALL) &&
		   (kind == CAUSE_GONE || kind == CAUSE_UNKNOWN)) {
		put_caller(text, finding, is_now);
		fprintf(text, "%s %s the answer", last->holder.comm ?: "a thread",
			is_now ? "owes" : "owed");
	} else if (kind == CAUSE_GONE) {
		link__put_lock(text, last, false);
		fputs(finding__is_of_prepared_transaction(finding) ?
			      " is held by a prepared transaction" :
			      " is held by a thread that is gone",
		      text);
	} else if (finding__is_of_frozen_file_system(finding)) {
		fprintf(text, "the file system %s %s frozen", last->object ?: "that is written to",
			is_now ? "is" : "was");
	} else if (has_no_lock(last)) {
		fputs(cause_info[kind].doing ?: "blocked in the kernel, on no lock that is known",
		      text);
	} else if (kind == CAUSE_UNKNOWN && last->has_holder) {
		fprintf(text, "%s %s ", last->holder.comm ?: "a thread", is_now ? "holds" : "held");
		link__put_lock(text, last, false);
		fprintf(text, ", and what it %s is not known", is_now ? "does" : "did");
	} else if (kind == CAUSE_UNKNOWN) {
		fprintf(text, "it is not known who %s ", is_now ? "holds" : "held");
		link__put_lock(text, last, false);
	} else if (last->has_holder) {
		put_summary_of_holder(text, finding, is_now);
	} else if (kind == CAUSE_SLEEP) {
		link__put_lock(text, last, false);
		fputs(" was free, but the waiter slept until its next try", text);
	} else if (kind != CAUSE_WAKEUP) {
		link__put_lock(text, last, false);
		fprintf(text, " %s %s", is_now ? "is" : "was", state_of_lock(kind));
	} else if (lock_type__only_spins(last->type, last->source)) {
		link__put_lock(text, last, false);
		fputs(" was passing from one CPU to the next", text);
	} else {
		link__put_lock(text, last, false);
		fprintf(text, " was free, but the next waiter was %s", cause_info[kind].doing);
	}
	return text__close(&buffer);
}

/* Ends @buffer, and writes it to the right of @lead. */
static void write_line(const struct writer *w, const char *lead, struct text_buffer *buffer)
{
	char *padded = xformat("%s%*s", lead, (int)(w->lead_columns - wrap__columns(lead)), "");

	wrap__write(w->out, padded, text__close(buffer));
	free(buffer->data);
	free(padded);
}

static void write_stack(const struct writer *w, const char *words, const struct stack *stack,
			size_t few)
{
	struct text_buffer line;

	if (!stack)
		return;
	fputs(words, text__open(&line));
	stack__put(line.file, stack, few, 0, w->verbose);
	write_line(w, "", &line);
}

static void write_labelled(const struct writer *w, const char *words, const char *text)
{
	struct text_buffer line;

	if (!text)
		return;
	fprintf(text__open(&line), "%s%s", words, text);
	write_line(w, "", &line);
}

/* Only where it differs from that of the thread @above, which may be NULL. */
static void write_container(const struct writer *w, const struct party *party,
			    const struct party *above)
{
	const struct container *container = party->container,
			       *before = above ? above->container : NULL;
	struct text_buffer line;
	FILE *text;

	if (container == before || !party->pid)
		return;
	text = text__open(&line);
	if (container && container->pid)
		fprintf(text, "process %llu ", container->pid);
	if (!container)
		fputs("on the host", text);
	else if (container->name)
		fprintf(text, "in the container %s", container->name);
	else if (container->id)
		fprintf(text, "in the container %.*s", SHORT_ID_DIGITS, container->id);
	else
		fputs("in a pid namespace of its own", text);
	if (container && container->pod)
		fprintf(text, " of the pod %s", container->pod);
	write_line(w, "", &line);
}

static void write_place(const struct writer *w, const struct party *party)
{
	write_stack(w, "in ", party->place.stack, FEW_FRAMES);
	write_stack(w, "in the kernel's ", party->place.kernel_stack, FEW_FRAMES);
	write_labelled(w, "running ", party->backend.query);
}

void party__write_place(const struct party *party, const struct party *above, const char *lead,
			bool verbose, FILE *out)
{
	const struct writer w = { NULL, verbose, wrap__columns(lead), out };

	write_place(&w, party);
	write_container(&w, party, above);
}

static void put_activity(FILE *text, const struct cause *cause, const struct link *last)
{
	const char *call = cause->place.call;

	fputs(doing_of(cause, last), text);
	if (cause->kind == CAUSE_THROTTLED && cause->object)
		fprintf(text, " of the cgroup %s", cause->object);
	else if (cause->kind == CAUSE_CLIENT && cause->peer.comm)
		fprintf(text, ", waiting for its client %s[%u]", cause->peer.comm, cause->peer.pid);
	else if (cause->kind == CAUSE_CLIENT && cause->object)
		fprintf(text, ", waiting for its client at %s", cause->object);
	else if (call && cause->object && cause->kind != CAUSE_PAGE_FAULT)
		fprintf(text, ": %s on %s", call, cause->object);
	else if (cause->object || call)
		fprintf(text, ": %s", cause->object ?: call);
}

const char *finding__doing(const struct finding *finding)
{
	return doing_of(&finding->cause, finding__last_link(finding));
}

void finding__put_state(FILE *text, const struct finding *finding)
{
	const struct link *last = finding__last_link(finding);
	const struct cause *cause = &finding->cause;

	if (cause->kind == CAUSE_UNKNOWN)
		fprintf(text, "unknown: %s", cause->reason ?: "what the holder did is not known");
	else if (cause->kind == CAUSE_DEADLOCK)
		fputs(last->has_holder ? "waiting, in the end, for itself" : "a deadlock", text);
	else if (last->has_holder && cause->kind == CAUSE_RUNNING)
		fputs(finding__doing(finding), text);
	else if (last->has_holder)
		put_activity(text, cause, last);
	else if (cause->kind == CAUSE_GONE && link__is(last, KIND_PTHREAD_POOL))
		fputs(NO_SHARER, text);
	else if (cause->kind != CAUSE_WAKEUP)
		fprintf(text, "no holder: the lock was %s", state_of_lock(cause->kind));
	else if (lock_type__only_spins(last->type, last->source))
		fputs("hand-overs: the lock was on its way to the next CPU", text);
	else
		fputs("hand-overs: the lock was free, and the next waiter had no CPU yet", text);
}

static bool kernel_stack_tells(enum cause_kind kind)
{
	return kind == CAUSE_RUNNING || kind == CAUSE_OTHER || kind == CAUSE_MEMORY ||
	       kind == CAUSE_UNKNOWN;
}

static void write_backend(const struct writer *w, const struct backend *backend, bool is_idle)
{
	char age[TIME_TEXT_SIZE];
	struct text_buffer line;

	write_labelled(w, is_idle ? "after " : "running ", backend->query);
	if (!backend->transaction_ns)
		return;
	fprintf(text__open(&line), "in a transaction that is %s old",
		format_time_bare(age, backend->transaction_ns));
	write_line(w, "", &line);
}

static void write_details(const struct writer *w)
{
	const struct link *last = finding__last_link(w->finding);
	const struct cause *cause = &w->finding->cause;
	struct text_buffer line;

	if (w->verbose || cause->kind != CAUSE_CLIENT)
		write_stack(w, "in ", cause->place.stack, FEW_FRAMES);
	if (w->verbose || kernel_stack_tells(cause->kind) || !cause->place.stack)
		write_stack(w, "in the kernel's ", cause->place.kernel_stack, FEW_KERNEL_FRAMES);
	if (w->verbose || !cause->place.stack)
		write_stack(w, "and lets go in ", last->release, FEW_FRAMES);
	write_backend(w, &last->holder.backend,
		      cause->kind == CAUSE_CLIENT ||
			      starts_with(last->holder.backend.state ?: "", "idle"));
	write_container(w, &last->holder, NULL);
	if (cause->peer.comm && cause->kind != CAUSE_CLIENT) {
		party__put(text__open(&line), &cause->peer);
		fprintf(line.file, " %s", cause_info[cause->kind].peer ?: "took part");
		if (cause->reason)
			fprintf(line.file, "; %s", cause->reason);
		write_line(w, "", &line);
	}
	write_container(w, &cause->peer, &last->holder);
	write_labelled(w, "inferred: ", last->inferred);
}

void finding__write_details(const struct finding *finding, const char *lead, bool verbose,
			    FILE *out)
{
	if (finding->cause.kind != CAUSE_DEADLOCK)
		write_details(&(struct writer){ finding, verbose, wrap__columns(lead), out });
}

/* The root of the delay is then wherever that other one is. */
static bool waits_for_another(const struct cause *cause)
{
	const char *call = cause->place.call;

	if (cause->kind == CAUSE_OTHER)
		return call && (strstr(call, "poll") || strstr(call, "select"));
	return cause->kind == CAUSE_NETWORK || cause->kind == CAUSE_PIPE ||
	       cause->kind == CAUSE_CONDITION;
}

void finding__write_root(const struct finding *finding, bool verbose, FILE *out)
{
	const struct writer w = { finding, verbose, strlen("       "), out };
	const struct link *last = finding__last_link(finding);
	const struct cause *cause = &finding->cause;
	struct text_buffer line;
	FILE *text = text__open(&line);

	if (last->has_holder)
		party__put(text, &last->holder);
	if (!last->has_holder && last->inferred) {
		fputs("no holder is left that could let go", text);
	} else if (cause->kind == CAUSE_DEADLOCK) {
		fputs(" waits, in the end, for itself; a time limit may end that", text);
	} else if (cause->kind == CAUSE_UNKNOWN) {
		fprintf(text, "%s: %s", last->has_holder ? "" : "unknown", cause->reason);
	} else if (last->has_holder) {
		if (link__is(last, KIND_PTHREAD_POOL))
			fputs(", a typical holder, is ", text);
		else
			fputs(waits_for_another(cause) && !source__is_database(last->source) ?
				      ", the last holder that can be followed, is " :
				      ", the root blocker, is ",
			      text);
		put_activity(text, cause, last);
	} else {
		fputs(link__is(last, KIND_PTHREAD_POOL) ? NO_SHARER : "no thread holds it", text);
	}
	wrap__write(out, "   ", text__close(&line));
	free(line.data);
	write_details(&w);
}
