// SPDX-License-Identifier: GPL-2.0
/*
 * Locks on files: flock(), POSIX and OFD locks, and leases.
 *
 * The probes name the thread that took a lock, which may hand it to a child or be gone. So the
 * holder is searched for (see sharers.c): at once if the taker will not do, and otherwise only once
 * the hold has lasted. Searches get a small share of the time; without one the holder is unknown
 * until it lets go.
 */
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"
#include "capture/bpf/features.h"
#include "capture/bpf/iterator.h"
#include "capture/bpf/skeleton.h"
#include "capture/user/user.h"
#include "locks/file/calls.h"
#include "locks/file/sharers.h"

#include "file.skel.h"

/* Before it could block, "iptables -w" tried once a second. */
#define LONGEST_PAUSE_NS (1250 * NSEC_PER_MSEC)
#define FIRST_REVIEW_NS (10 * NSEC_PER_MSEC)
/* A taker that runs a command has started it by then. Later, a holder only ends. */
#define SETTLED_NS NSEC_PER_SEC
#define REVIEWS_IN_AGE 20
#define SEARCH_SHARE 20
#define MAX_HOLDS 256

struct hold {
	u64 lock; /* in the window */
	struct held_file held;
	struct thread holder;
	u64 since, next_review;
	bool is_wanted;
};

struct file_source {
	struct user_source user;
	struct trace_opts opts;
	struct file_bpf *skel;
	const struct bpf_link *older_waits;
	struct sharers sharers;
	struct map holds; /* that are in a waiter's way, by lock and open file */
	u64 next_search;
};

static struct file_source *file_of(struct lock_contention *con)
{
	return container_of(con, struct file_source, user.con);
}

/* The probes send none of their own. */
static void on_record(struct user_source *user __maybe_unused,
		      const struct user_record *record __maybe_unused)
{
}

static const struct user_ops user_ops = { .locking = &runtime_locking_code,
					  .on_record = on_record };

/* Of the files of all holds. False if it is too soon after the last. */
static bool search(struct file_source *f)
{
	u64 start = now_ns(), spent;
	u64_vec files = {};
	struct hold *hold;

	if (start < f->next_search)
		return false;
	spent = thread_cpu_ns();
	map__for_each(hold, &f->holds)
		vec__push(&files, hold->held.file);
	sharers__search(&f->sharers, &files);
	vec__free(&files);
	spent = thread_cpu_ns() - spent;
	f->next_search = start + spent * SEARCH_SHARE;
	return true;
}

static void begin_hold(struct file_source *f, struct hold *hold, u64 time)
{
	hold->since = time;
	hold->next_review = time + FIRST_REVIEW_NS;
	hold->holder = hold->held.taker;
	if (hold->holder.id && (!visible_id(hold->holder.id) || !proc__is_gone(hold->holder.id)))
		return;
	hold->holder = search(f) ? sharers__holder(&f->sharers, &hold->held) : (struct thread){};
}

static void end_hold(struct file_source *f, struct hold *hold, struct fact *release)
{
	/* The lock goes with the last descriptor, which may be a bystander's. */
	if (hold->holder.id && hold->holder.id != release->other.id) {
		release->other = hold->holder;
		release->stack = NULL;
	}
	map__remove(&f->holds, hold);
}

static struct thread holder_of(struct file_source *f, u64 lock, const struct fact_record *record,
			       struct thread taker)
{
	const struct held_file held = { record->file, record->taker_pid,
					record->flags & FACT_IS_OF_PROCESS, taker };
	const u64 key[] = { lock, record->file };
	struct hold *hold = map__find(&f->holds, key, sizeof(key));

	if (held.is_of_process && taker.id)
		return taker;
	if (!hold && map__size(&f->holds) >= MAX_HOLDS)
		map__remove(&f->holds, map__next(&f->holds, NULL));
	if (!hold || hold->held.taker_pid != held.taker_pid || hold->held.taker.id != taker.id) {
		hold = map__get(&f->holds, key, sizeof(key), sizeof(*hold));
		*hold = (struct hold){ .lock = lock, .held = held };
		begin_hold(f, hold, record->time);
	}
	hold->is_wanted |= record->flags & FACT_IS_WANTED;
	return hold->holder;
}

static void name_holder(struct lock_contention *con, u64 lock, const struct fact_record *record,
			struct fact *fact)
{
	const u64 key[] = { lock, record->file };
	struct file_source *f = file_of(con);
	struct hold *hold;

	if (record->kind == FACT_RELEASED) {
		hold = map__find(&f->holds, key, sizeof(key));
		/* Records of two CPUs come in any order, and a file's address is used again. */
		if (hold && hold->since <= record->time)
			end_hold(f, hold, fact);
		return;
	}
	fact->other = holder_of(f, lock, record, fact->other);
	if (con->cfg->by_cause && (record->flags & FACT_IS_WANTED))
		window__follow(con->window, fact->other.pid);
}

static bool needs_review(struct hold *hold, u64 now)
{
	if (now < hold->next_review)
		return false;
	if (now - hold->since < SETTLED_NS || !hold->holder.id ||
	    (visible_id(hold->holder.id) && proc__is_gone(hold->holder.id)))
		return true;
	hold->next_review = now + MIN((now - hold->since) / REVIEWS_IN_AGE, SETTLED_NS);
	return false;
}

static void review(struct file_source *f, struct hold *hold, u64 now)
{
	struct thread holder = sharers__holder(&f->sharers, &hold->held);
	struct window *window = f->user.con.window;

	hold->next_review = now + MIN(now - hold->since, SETTLED_NS);
	if (!holder.id) {
		map__remove(&f->holds, hold);
		return;
	}
	if (holder.id == hold->holder.id && holder.comm == hold->holder.comm)
		return;
	hold->holder = holder;
	window__add_fact(window, hold->lock,
			 &(struct fact){ .stamp = { now, FACT_BLOCKED }, .other = holder });
	if (f->user.con.cfg->by_cause && hold->is_wanted)
		window__follow(window, holder.pid);
}

static void file__poll(struct source *src)
{
	struct file_source *f = file_of(&user_source__of(src)->con);
	/* A release from before this time is in the stream that is read next. */
	u64 now = now_ns();
	struct hold *hold, *next;
	bool has_searched = false;

	user_source__poll(src);
	map__for_each_safe(hold, next, &f->holds) {
		if (!needs_review(hold, now))
			continue;
		has_searched = has_searched || search(f);
		if (has_searched)
			review(f, hold, now);
	}
}

static bool is_release(struct lock_contention *con __maybe_unused,
		       const struct named_stack *stack __maybe_unused)
{
	return true;
}

static u32 traits(const struct contention_key *key, const struct named_stack *stack __maybe_unused)
{
	return NAMES_OWNER | STAYS_QUEUED | SHOWS_EVERY_TAKER |
	       (key->label == BY_POLLING ? IS_POLLED : 0);
}

static bool describe(struct lock_contention *con, const struct contention_key *key,
		     const struct named_stack *stack __maybe_unused, struct row *row)
{
	struct file_source *f = file_of(con);

	row->key.type = lock_kind__type(KIND_FILE_FLOCK + key->type);
	row->key.lock = row->key.object;
	row->key.object = NULL;
	/* The view would do it too, but only after every file had taken a row. */
	if (!con->cfg->by_lock || con->cfg->by_cause ||
	    filter__passes_lock(f->opts.filter, &row->key))
		return true;
	con->has_filtered = true;
	return false;
}

static const struct contention_ops contention_ops = {
	.source = SOURCE_FILE,
	.job = "trace file locks",
	.features = BIT(FEATURE_FILELOCK_TRACEPOINTS),
	.name_user_stack = user_source__name_stack,
	.describe = describe,
	.catch_up = user_source__catch_up,
	.is_release = is_release,
	.sees_only_releases = true,
	.name_holder = name_holder,
	.traits = traits,
};

static void configure(struct file_source *f)
{
	bool by_holder = f->opts.capture & CAPTURE_HOLDER;
	struct trace_config *cfg = f->user.con.cfg;
	struct file_bpf *skel = f->skel;

	cfg->by_lock = cfg->names_objects = (f->opts.capture & CAPTURE_LOCK) || f->opts.on_event;
	f->user.con.end_probe = skel->progs.on_result;
	skel->rodata->longest_pause_ns = LONGEST_PAUSE_NS;
#ifdef INJECT_FAULTS
	skel->rodata->skip_nth_end = test_setting("PERF_LOCKS_SKIP_END");
#endif
	for (int call = 0; call < NR_CALL_NUMBERS; call++)
		skel->rodata->call_may_wait[call] = may_wait_for_file_lock(call);
	bpf_program__set_autoload(skel->progs.note_older_waits, by_holder);
	bpf_program__set_autoload(skel->progs.list_sharers, by_holder);
	bpf_program__set_autoload(skel->progs.on_new_lease, by_holder);
	if (!by_holder) {
		bpf_map__set_max_entries(skel->maps.wanted_files, 1);
		bpf_map__set_max_entries(skel->maps.takers, 1);
	}
}

static int attach_iterator(struct lock_contention *con, const char *name,
			   const struct bpf_link **link)
{
	int err = lock_contention__attach(con, name);

	if (!err)
		*link = con->links.at[con->links.nr - 1];
	return err;
}

static int attach_at(struct lock_contention *con, const struct bpf_program *program,
		     const char *tracepoint)
{
	return lock_contention__keep_link(
		con, bpf_program__attach_raw_tracepoint(program, tracepoint), tracepoint);
}

static int file__attach(struct source *src, const struct evlist *evlist,
			struct source_context *context __maybe_unused)
{
	static const char *const probes[] = { "on_signal", "on_lease_unblock", "on_new_lease" };
	struct file_source *f = container_of(src, struct file_source, user.source);
	struct lock_contention *con = &f->user.con;
	int err = user_source__attach(&f->user, evlist);

	for (size_t i = 0; !err && i < ARRAY_SIZE(probes); i++)
		err = lock_contention__attach(con, probes[i]);
	err = err ?: attach_at(con, f->skel->progs.on_lease_conflict, "break_lease_block");
	err = err ?: attach_at(con, f->skel->progs.on_lease_conflict, "break_lease_noblock");
	err = err ?: attach_at(con, f->skel->progs.on_result, "flock_lock_inode");
	err = err ?: attach_at(con, f->skel->progs.on_result, "posix_lock_inode");
	if (err || !con->cfg->by_holder)
		return err;
	f->sharers.sought_fd = bpf_map__fd(f->skel->maps.sought_files);
	return attach_iterator(con, "list_sharers", &f->sharers.link) ?:
		       attach_iterator(con, "note_older_waits", &f->older_waits);
}

static int file__prepare(const struct trace_opts *opts, const struct evlist *evlist,
			 struct source_context *context, struct source **out)
{
	struct file_source *f = xzalloc(1, sizeof(*f));
	int err = user_source__init(&f->user, &user_ops, opts, context, contention_ops.job);

	*out = &f->user.source;
	f->opts = *opts;
	f->opts.capture &= ~CAPTURE_HOLDS;
	f->user.opts = &f->opts;
	if (opts->capture & CAPTURE_HOLDS)
		profile__note(&f->user.remarks,
			      "holds of file locks are not timed; -o shows who has them");
	err = err ?: features__require(BPF_FEATURES | contention_ops.features, contention_ops.job);
	if (err)
		return err;
	f->skel = skeleton__open(file);
	if (!f->skel)
		return fail_errno("cannot open the BPF object");
	f->user.con = LOCK_CONTENTION_INIT(&contention_ops, f->skel);
	configure(f);
	return user_source__prepare(&f->user, evlist, 1);
}

static void file__start(struct source *src, struct window *window)
{
	struct file_source *f = file_of(&user_source__of(src)->con);

	user_source__start(src, window);
	/* It writes to the stream alone. */
	if (f->older_waits)
		iterator__next(iterator__open(f->older_waits), &(char){ 0 }, 1);
}

static int file__read(struct source *src, struct profile *into)
{
	struct file_source *f = file_of(&user_source__of(src)->con);
	int err;

#ifdef INJECT_FAULTS
	f->user.con.injected_skips = f->skel->rodata->skip_nth_end &&
				     f->skel->bss->ends_seen >= f->skel->rodata->skip_nth_end;
#endif
	err = user_source__read(src, into);
	if (f->sharers.has_guessed)
		profile__note(into, GUESSED_THREAD);
	return err;
}

static void file__finish(struct source *src)
{
	struct file_source *f = file_of(&user_source__of(src)->con);

	sharers__release(&f->sharers);
	map__clear(&f->holds);
	user_source__release(&f->user);
	file_bpf__destroy(f->skel);
	free(f);
}

const struct source_ops file_source = {
	.prepare = file__prepare,
	.attach = file__attach,
	.start = file__start,
	.poll = file__poll,
	.read = file__read,
	.look_at = user_source__look_at,
	.stop = user_source__stop,
	.finish = file__finish,
};
