// SPDX-License-Identifier: GPL-2.0
#include "output/advice.h"
#include "base/alloc.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "output/finding_text.h"
#include "output/wrap.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

/* A command is there to be pasted, so it gets no name that a shell would read anything into. */
static bool is_plain_path(const char *path)
{
	if (!path || *path != '/')
		return false;
	while (isalnum((u8)*path) || (*path && strchr("/._-", *path)))
		path++;
	return !*path;
}

#define LOCKS_TABLE "That statement locks the whole table. "
/* A holder that costs a waiter this much is one of a kind. */
#define LONG_WAIT_NS (500 * NSEC_PER_MSEC)

/* The advice for a holder's statement, whatever that is busy with; or NULL. */
static const char *advice_for_statement(const struct finding *finding)
{
	static const struct {
		const char *pattern, *advice;
	} statements[] = {
		{ "@(create?( unique) index|reindex|drop index) *",
		  LOCKS_TABLE "With CONCURRENTLY, others can go on using the table meanwhile." },
		{ "refresh materialized view *",
		  "With CONCURRENTLY, others can go on reading the view while it is refreshed." },
		{ "alter table *add *@(foreign key|check)*",
		  LOCKS_TABLE "Add the constraint as NOT VALID, and then VALIDATE it." },
		{ "@(alter table|vacuum*full|cluster|truncate)?([ )]*)",
		  LOCKS_TABLE "Run it when the table is not in use, and with a lock_timeout." },
	};
	const struct link *last = finding__last_link(finding);
	const char *query = last->holder.backend.query;
	enum cause_kind kind = finding->cause.kind;

	if (!link__is(last, KIND_POSTGRES_HEAVYWEIGHT) || !query || kind == CAUSE_CLIENT ||
	    kind == CAUSE_DEADLOCK || kind == CAUSE_STOPPED || strcasestr(query, "concurrently"))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(statements); i++) {
		if (!fnmatch(statements[i].pattern, query, FNM_EXTMATCH | FNM_CASEFOLD))
			return statements[i].advice;
	}
	if (kind != CAUSE_RUNNING && kind != CAUSE_SLEEP)
		return NULL;
	return "The lock is held until that transaction ends. Make its statements faster, or commit "
	       "sooner.";
}

static bool is_blocking_call(enum cause_kind kind)
{
	return kind == CAUSE_DISK || kind == CAUSE_NETWORK || kind == CAUSE_PIPE ||
	       kind == CAUSE_TERMINAL || kind == CAUSE_SLEEP || kind == CAUSE_CONDITION;
}

static const char *advice_for_pool(const struct link *pool, enum cause_kind kind)
{
	if (kind == CAUSE_GONE)
		return "Look for code that takes a share and never gives it back, as after an "
		       "exception, or that asks for a second while it has one. A larger pool would "
		       "only put this off.";
	/* A lock among processes is made of a semaphore. */
	if (pool->mode == intern("1 in use") && pool->lock && strcasestr(pool->lock, "lock"))
		return NULL;
	if (kind == CAUSE_SLEEP)
		return "Give the share back before the sleep, or give this work a pool of its own.";
	if (is_blocking_call(kind))
		return "Make that call quicker, or give this work a pool of its own. A larger pool "
		       "helps only if what the holders wait for has room for more.";
	if (kind == CAUSE_RUNNING)
		return "Make that code faster, or give this work a pool of its own. A larger pool "
		       "helps only if there are idle CPUs for it.";
	return kind == CAUSE_RUNQUEUE ? "The holders lack CPUs, so a larger pool would not help." :
					NULL;
}

/* NULL where the advice for a mutex fits. */
static const char *advice_for_kind(const struct link *last, enum cause_kind kind)
{
	if (link__is(last, KIND_PTHREAD_POOL))
		return advice_for_pool(last, kind);
	if (link__is(last, KIND_PTHREAD_SPIN))
		return "Use a lock that sleeps, such as a mutex. Its waiters would leave the CPUs to "
		       "the holder, and that holder could then be named.";
	if (link__is(last, KIND_PTHREAD_CLASS_INIT) && kind == CAUSE_DEADLOCK)
		return "It will not end by itself. These classes' static initialisers need each other: "
		       "move that out of one, or have one thread load them all at the start.";
	if (kind != CAUSE_RUNNING && !is_blocking_call(kind))
		return NULL;
	if (link__is(last, KIND_PTHREAD_CLASS_INIT))
		return "All that need the class wait for its static initialiser. Do that work "
		       "elsewhere, or load the class at the start.";
	if (!link__is(last, KIND_PTHREAD_LOOP))
		return NULL;
	return kind == CAUSE_RUNNING ?
		       "No client is served meanwhile. Move that work off the loop, or cut it into "
		       "short steps." :
		       "That call blocks the whole loop. Use an asynchronous one, or make it in "
		       "another thread.";
}

/* NULL for one that an order of its locks would mend. */
static const char *advice_for_deadlock(const struct finding *finding)
{
	const struct link *last = finding__last_link(finding);
	bool has_one_lock = true;

	for (u32 i = 0; i < finding->nr_links; i++) {
		const struct link *link = &finding->chain[i];

		if (link__is(link, KIND_PTHREAD_CALL) || link__is(link, KIND_PTHREAD_JOIN))
			return "It will not end by itself. Let go of the lock before waiting for one "
			       "that may need it, or take the locks in one order everywhere.";
		if (link->inferred && strstr(link->inferred, "signal handler"))
			return "It will not end by itself. A signal handler may call only the functions "
			       "that signal-safety(7) lists.";
		has_one_lock &= link->addr && link->addr == last->addr;
	}
	if (!last->has_holder)
		return "It will not end by itself. Look for code that takes this lock and returns "
		       "without letting go, or that waits with it.";
	if (!has_one_lock)
		return NULL;
	return lock_type__can_be_shared(last->type) ?
		       "It will not end by itself. Never take a read lock twice: a writer may come "
		       "in between." :
		       "It will not end by itself. Do not take the lock again while it is held.";
}

/* A program cannot choose to do without its interpreter's lock. */
static const char *advice_for(const struct finding *finding)
{
	enum cause_kind kind = finding->cause.kind;
	const char *own = advice_for_kind(finding__last_link(finding), kind);
	bool is_ruby = link__is(finding__last_link(finding), KIND_PTHREAD_GVL);
	const char *lock = is_ruby ? "GVL" : "GIL";

	if (!own && kind == CAUSE_DEADLOCK)
		own = advice_for_deadlock(finding);
	if (own)
		return own;

	if (finding__waits_for_round_trips(finding))
		return "The lock is held over the client's round trips. Take it last in the transaction, "
		       "or send the statements after it together.";
	if (!link__is_gil(finding__last_link(finding)))
		return cause_info[kind].advice;
	if (kind == CAUSE_RUNNING)
		return internf(
			"Only one thread runs %s at a time. Move that work to another process, or "
			"into native code that lets go of the %s.",
			is_ruby ? "Ruby" : "Python", lock);
	if (is_blocking_call(kind))
		return internf(
			"That native call keeps the %s while it blocks. It should let go of it first.",
			lock);
	return cause_info[kind].advice;
}

/* For a holder that a statement can end. NULL where many take turns, and none is to blame. */
static char *advice_for_connection(const struct finding *finding)
{
	const struct link *last = finding__last_link(finding);
	const char *advice = "The lock is held until that transaction ends. Make its statements "
			     "faster, or commit sooner.";

	if (!last->holder.backend.connection || finding__waits_for_round_trips(finding))
		return NULL;
	if (link__is(last, KIND_MYSQL_BACKUP))
		advice =
			"That connection has stopped all writes, as a backup does. Have it let go, "
			"with UNLOCK TABLES or BACKUP STAGE END.";
	else if (finding->cause.kind == CAUSE_CLIENT)
		advice = "Have that client commit or roll back.";
	else if (finding->cause.kind == CAUSE_DISK && !finding->before_ns)
		advice =
			"The lock is held until the log is on the disk. Look at that disk's latency, "
			"or update the row less often.";
	if (!finding->before_ns && finding->max_ns < LONG_WAIT_NS)
		return xstrcopy(advice);
	return xformat("%s To end it now, which rolls its transaction back:\nKILL %llu", advice,
		       last->holder.backend.connection);
}

static char *advice_for_last_lock(const struct finding *finding)
{
	const char *advice = advice_for_statement(finding) ?: advice_for(finding);
	char *of_connection = advice_for_connection(finding);
	const char *mount_point = finding->cause.object;

	if (of_connection)
		return of_connection;
	if (finding__is_of_frozen_file_system(finding))
		return xformat(
			"It stays frozen even if what froze it has ended. Unless a snapshot is "
			"being taken, thaw it:\nfsfreeze -u %s",
			is_plain_path(mount_point) ? mount_point : "MOUNTPOINT");
	if (finding__is_of_prepared_transaction(finding))
		advice = "Find it in pg_prepared_xacts, and end it with COMMIT PREPARED or "
			 "ROLLBACK PREPARED.";
	return advice ? xstrcopy(advice) : NULL;
}

/* Where a lock is held across a call, the fix may lie at that end too. */
char *finding__advice(const struct finding *whole)
{
	const struct finding finding = finding__up_to_calls(whole);
	char *advice = advice_for_last_lock(&finding), *lock, *both;

	for (u32 i = 1; advice && finding.cause.kind != CAUSE_DEADLOCK && i < finding.nr_links;
	     i++) {
		const struct link *held = &finding.chain[i - 1];

		if (!link__is(&finding.chain[i], KIND_PTHREAD_CALL) ||
		    link__is(held, KIND_PTHREAD_CALL) || strchr(advice, '\n'))
			continue;
		lock = link__lock_name(held);
		both = xformat(
			"%s The delay spreads because the caller keeps %s%s meanwhile: give its "
			"call a time limit%s.",
			advice, link__is(held, KIND_PTHREAD_POOL) ? "a share of " : "", lock,
			link__is(held, KIND_PTHREAD_MUTEX) ? ", or make it without that lock" : "");
		free(lock);
		free(advice);
		return both;
	}
	return advice;
}

static void put_gain(FILE *text, const struct bottleneck *bottleneck)
{
	static const char *const nothing[] = {
		[GAIN_LIMIT_THREADS] = "this waiting is a small part of the threads' time",
		[GAIN_LIMIT_CPU] = "the CPUs are full, and these waits make room for other threads",
		[GAIN_LIMIT_LOCK] = "the threads would wait for another lock instead",
	};
	static const char *const next[] = {
		[GAIN_LIMIT_THREADS] = "the number of threads is",
		[GAIN_LIMIT_CPU] = "the CPUs are",
		[GAIN_LIMIT_LOCK] = "another lock is",
	};

	if (bottleneck__gains_nothing(bottleneck))
		fprintf(text, " That would shorten these waits, but not raise the throughput: %s.",
			nothing[bottleneck->gain_limit]);
	else if (bottleneck->gain_limit)
		fprintf(text, " That would give up to %.*f× the throughput; %s the next limit.",
			bottleneck->gain < 10, bottleneck->gain, next[bottleneck->gain_limit]);
}

char *bottleneck__advice(const struct bottleneck *bottleneck, u64 duration)
{
	const struct link *last = finding__last_link(bottleneck->main);
	struct text_buffer text;
	char *advice = NULL;

	if (bottleneck__is_taken_too_often(bottleneck, duration))
		advice = xstrcopy(
			"No hold is slow. Take the lock less often: do more for each time, "
			"or give each thread or shard a lock of its own.");
	else if (bottleneck->main->cause.kind != CAUSE_WAKEUP ||
		 !lock_type__only_spins(last->type, last->source))
		advice = finding__advice(bottleneck->main);
	if (!advice)
		return NULL;
	fputs(advice, text__open(&text));
	/* It may end with a command. */
	if (!strchr(advice, '\n'))
		put_gain(text.file, bottleneck);
	free(advice);
	return text__close(&text);
}

void advice__write(const char *advice, FILE *out)
{
	const char *command = advice ? strchr(advice, '\n') : NULL;
	char *words;

	if (!advice)
		return;
	words = xformat("%.*s", (int)strcspn(advice, "\n"), advice);
	fputc('\n', out);
	wrap__write(out, "   ", words);
	if (command)
		wrap__write(out, "       ", command + 1);
	free(words);
}
