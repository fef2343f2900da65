// SPDX-License-Identifier: GPL-2.0
#include "cmd/session.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/spool.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/bpf/features.h"
#include "capture/containers.h"
#include "capture/user/unwinder.h"
#include "cmd/scope.h"
#include "symbol/kernel_types.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#define POLL_NS (10 * NSEC_PER_MSEC)	    /* for the probes that have no way to wake us */
#define LATEST_POLL_NS (30 * NSEC_PER_MSEC) /* where it can be done with a look */
#define CHECK_NS (50 * NSEC_PER_MSEC)
#define BUDGET_NS (100 * NSEC_PER_MSEC)
#define MANY_WAITS 32
#define READ_NS (200 * NSEC_PER_MSEC)
/* Between two reads, where the looks wake us in any case. */
#define MAX_EARLY_WAKES 16
#define RESTING_READ_NS (5 * NSEC_PER_SEC)

static bool finds_causes(const struct session *session)
{
	return session->analysis.setup.purpose != FOR_TABLES;
}

/* perf runs us as its child and passes no signal on, so its death is our signal. */
static void end_with_perf(void)
{
	struct task_stat parent;

	if (getenv("PERF_BUILDID_DIR") && proc__stat(getppid(), &parent) &&
	    starts_with(parent.comm, "perf"))
		prctl(PR_SET_PDEATHSIG, SIGTERM);
}

/* Asked by another thread, while this one may be blocked in a write. */
static bool must_end(const void *context)
{
	const struct session *session = context;
	u64 end = __atomic_load_n(&session->end, __ATOMIC_RELAXED);

	return (end && now_ns() >= end) || evlist__is_gone(&session->evlist);
}

static int catch_signals(struct session *session)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGCHLD);
	/* Under nohup, a hang-up stays ignored. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	end_with_perf();
	session->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (session->signal_fd < 0)
		return fail_errno("cannot catch signals");
	spool__set_condition(must_end, session);
	return spool__start();
}

/* Of a source that is not about one kind of locks. */
#define NO_KIND NR_SOURCES

static int add_source(struct session *session, const struct source_ops *ops, u32 kind,
		      const struct trace_opts *opts)
{
	struct source *source = NULL;
	int err = ops->prepare(opts, &session->evlist, &session->context, &source);

	if (!source)
		return err;
	source->ops = ops;
	source->kind = kind;
	if (err)
		ops->finish(source);
	else
		vec__push(&session->sources, source);
	return err;
}

static void drop_done_sources(struct session *session)
{
	size_t nr = 0;

	vec__for_each(source, &session->sources) {
		if ((*source)->is_done)
			(*source)->ops->finish(*source);
		else
			session->sources.at[nr++] = *source;
	}
	session->sources.nr = nr;
}

/* Returns 0 if the trace can go on without that kind of locks, else @err. */
static int leave_out(struct session *session, const struct trace_opts *opts, u32 kind, int err)
{
	struct profile *profile = &session->analysis.profile;

	if (!err || !(opts->optional_sources & BIT(kind)))
		return err;
	profile->sources &= ~BIT(kind);
	profile__note_gap(profile, internf("%s locks could not be traced, and are left out",
					   source_names[kind]));
	vec__for_each(source, &session->sources)
		(*source)->is_done = (*source)->kind == kind;
	/* At once, so that the next source takes over what they have in common. */
	drop_done_sources(session);
	return profile->sources ? 0 : err;
}

static int attach_sources(struct session *session, const struct trace_opts *opts)
{
	int err = 0;

	for (u32 kind = 0; !err && kind <= NO_KIND; kind++) {
		vec__for_each(source, &session->sources) {
			if (!err && (*source)->kind == kind && (*source)->ops->attach)
				err = (*source)->ops->attach(*source, &session->evlist,
							     &session->context);
		}
		err = leave_out(session, opts, kind, err);
	}
	return err;
}

static int prepare_sources(struct session *session, const struct trace_opts *opts)
{
	struct rlimit files;
	int err;

	/* Each probe and each traced program's library takes a descriptor. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	features__quiet_libbpf();
	err = features__require(finds_causes(session) ? BPF_FEATURES : BIT(FEATURE_NO_LOCKDOWN),
				"trace locks");
	for (u32 i = 0; !err && i < NR_SOURCES; i++) {
		for_each_family(family, opts->sources & BIT(i))
			err = err ?: add_source(session, family->live, i, opts);
		err = leave_out(session, opts, i, err);
	}
	if (!err && opts->sources)
		err = add_source(session, &preexisting_source, NO_KIND, opts);
	if (!err && finds_causes(session))
		err = add_source(session, &threads_source, NO_KIND, opts);
	err = err ?: attach_sources(session, opts);
	if (!err && finds_causes(session))
		session->looker = session->sources.at[session->sources.nr - 1];
	return err;
}

static void poll_sources(struct session *session)
{
	vec__for_each(source, &session->sources)
		(*source)->ops->poll(*source);
}

/* The source of cycles is the last, and the others need the kernel's id from it. */
static void look_at(struct session *session, u32 id, bool wants_wait)
{
	struct present present = { .wants_only_wait = wants_wait };
	struct window *window = &session->analysis.window;

	for (size_t i = session->sources.nr; i--;) {
		session->sources.at[i]->ops->look_at(session->sources.at[i], id, &present);
		if (!wants_wait)
			break;
	}
	if (wants_wait)
		window__add_open_wait(window, id, &(struct open_wait){ now_ns(), present.wait });
	else
		window__add_open_cycle(
			window, id,
			&(struct open_cycle){ now_ns(), present.cycle, present.untold });
}

bool session__answer(struct session *session)
{
	struct window *window = &session->analysis.window;
	bool has_any = window->nr_answered < window->requests.nr, has_looked = false;

	while (window->nr_answered < window->requests.nr) {
		struct request request = window->requests.at[window->nr_answered++];
		struct process_info info = { .time = now_ns() };

		if (request.kind == REQUEST_WAIT || request.kind == REQUEST_CYCLE) {
			look_at(session, request.id, request.kind == REQUEST_WAIT);
			has_looked = true;
			continue;
		}
		info.container = containers__find(request.id);
		info.name = request.kind == REQUEST_NAME ? scope__name_task(request.id) : NULL;
		window__add_process(window, request.id, info);
	}
	/* What ended before a look must be in the window with it. */
	if (has_looked)
		poll_sources(session);
	return has_any;
}

static void settle(struct session *session, u64 until)
{
	struct step step = { session->stopped ? session->end : until, wall_clock_epoch(),
			     session->stopped };

	/* A holder may be in a wait that only the next look will meet. */
	if (session->looker && session->context.is_sampling && !session->stopped &&
	    session->analysis.setup.purpose == FOR_FINDINGS)
		step.time = MIN(step.time, session->looker->looked_at);
	do
		analysis__request(&session->analysis, &step);
	while (session__answer(session));
	analysis__step(&session->analysis, &step);
}

void session__init(struct session *session, struct trace_opts *opts)
{
	const struct profile empty = trace_opts__empty_profile(opts);
	const struct setup setup = { .purpose = opts->purpose,
				     .sources = empty.sources,
				     .dims = empty.dims,
				     .measures = empty.measures,
				     .max_rows = empty.max_rows,
				     .filter = *opts->filter,
				     .by_caller = opts->keeps_rows,
				     .gives_verdict = opts->gives_verdict,
				     .own_pid = getpid(),
				     .max_overhead = lround(opts->max_overhead * 1e6),
				     .threshold = opts->threshold,
				     .attention = opts->attention };

	*session = (struct session){ .budget.share = opts->max_overhead,
				     .context.window = &session->analysis.window,
				     .context.is_sampling = opts->resting_period,
				     .may_rest = opts->resting_period,
				     .has_handed_over = opts->resting_period,
				     .signal_fd = -1 };
	analysis__init(&session->analysis, &setup, opts->draws_timeline);
	opts->budget = &session->budget;
	opts->chain = finds_causes(session) ? &session->chain : NULL;
}

int session__prepare(struct session *session, const struct trace_opts *opts)
{
	const struct evlist *evlist = &session->evlist;
	struct setup *setup = &session->analysis.setup;
	/* A table loads few objects, and is to have a small peak of memory. */
	struct btf *types = finds_causes(session) ? kernel_types__get() : NULL;
	int err = catch_signals(session) ?: prepare_sources(session, opts);

	kernel_types__put(types);
	setup->sources = session->analysis.profile.sources;
	setup->is_of_machine = !evlist->pids.nr && !evlist->tids.nr && !evlist->cgroups.nr;
	return err;
}

int session__record(struct session *session, const char *path)
{
	return path ? event_writer__open(path, &session->analysis.window.writer) : 0;
}

void session__record_setup(struct session *session)
{
	struct setup *setup = &session->analysis.setup;

	if (setup->time)
		return;
	setup->time = now_ns();
	setup->epoch = wall_clock_epoch();
	window__record(&session->analysis.window, EVENT_SETUP, 0, setup);
}

/* They are only ever added to, so a new one changes their number. */
static void record_notes(struct session *session)
{
	const struct profile *profile = &session->analysis.profile;

	if (!session->analysis.window.writer ||
	    map__size(&profile->notes) == session->nr_recorded_notes)
		return;
	session->nr_recorded_notes = map__size(&profile->notes);
	profile__for_each_note(note, profile)
		window__record(
			&session->analysis.window, EVENT_NOTE, 0,
			&(struct note){ now_ns(), intern(note), profile__is_gap(profile, note) });
}

static void record_stripped_files(struct session *session)
{
	for (const struct stripped_file *file = NULL; (file = stripped_files__next(file));)
		window__record(&session->analysis.window, EVENT_STRIPPED, 0, file);
}

/* The scheduler may put our threads on any CPU, so each bears its part. */
static u64 own_time(void)
{
	struct timespec time;
	static long nr_cpus;

	nr_cpus = nr_cpus ?: MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return (time.tv_sec * NSEC_PER_SEC + time.tv_nsec) / nr_cpus;
}

static void settle_budget(struct session *session, u64 now)
{
	if (!session->budget.share || session->stopped)
		return;
	if (session->budget.level)
		window__add_shedding(&session->analysis.window, now, session->budget.level);
	budget__settle(&session->budget, now, own_time(), &session->analysis.profile.overhead);
}

/* The source of cycles is the last, and takes over what the others leave. */
static void hand_over(struct session *session)
{
	if (!session->context.is_sampling || session->has_handed_over)
		return;
	session->has_handed_over = true;
	vec__for_each(source, &session->sources) {
		if ((*source)->ops->hand_over) {
			(*source)->is_done = (*source)->ops->hand_over(*source);
			(*source)->needs_read = true;
		}
	}
}

int session__start(struct session *session, u64 duration)
{
	session__record_setup(session);
	/* Some may have been forked while the probes that follow forks were being loaded. */
	evlist__add_children(&session->evlist);
	/* What threads do is known from before the first wait until after the last. */
	for (size_t i = session->sources.nr; i--;)
		session->sources.at[i]->ops->start(session->sources.at[i],
						   &session->analysis.window);
	hand_over(session);
	session->start = session->taken = session->last_read = now_ns();
	session->end = duration ? session->start + duration : 0;
	budget__start(&session->budget, session->start, own_time(), session->has_savings);
	pr_debug("tracing");
	return session->evlist.workload.pid ? workload__start(&session->evlist.workload) : 0;
}

int session__open(struct session *session, struct trace_opts *opts, const struct target *target,
		  u64 duration)
{
	int err;

	session__init(session, opts);
	err = evlist__create_maps(&session->evlist, target);
	err = err ?: session__prepare(session, opts);
	return err ?: session__start(session, duration);
}

static void advance(struct session *session)
{
	u64 now = now_ns();

	poll_sources(session);
	hand_over(session);
	/* Many waits cost less in one step, which the next read makes. Stalls cannot wait for that.
	 */
	if (session->analysis.setup.purpose != FOR_FINDINGS ||
	    session->analysis.window.waits.nr < MANY_WAITS)
		settle(session, now);
	if (now - session->budget.settled >= BUDGET_NS)
		settle_budget(session, now);
}

static int read_sources(struct session *session)
{
	u64 until = now_ns();

	vec__for_each(source, &session->sources) {
		int err;

		(*source)->needs_read = false;
		err = (*source)->ops->read(*source, &session->analysis.profile);
		if (err)
			return err;
	}
	drop_done_sources(session);
	record_notes(session);
	settle(session, until);
	session->last_read = now_ns();
	session->nr_early_wakes = 0;
	return 0;
}

static void show_status(const struct session *session)
{
	u64 lost = session->nr_lost + losses__events(&session->analysis.profile.lost);

	status__show("Tracing for %.1f s: %llu waits, %llu lost. Ctrl-C ends it and reports.",
		     (double)(session->last_read - session->start) / NSEC_PER_SEC,
		     session->nr_waits + session->analysis.profile.nr_waits, lost);
}

static bool is_over(struct session *session, u64 now)
{
	struct signalfd_siginfo signal;
	bool check = now - session->last_check >= CHECK_NS;

	while (read(session->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo == SIGCHLD) {
			check = true;
			continue;
		}
		/* Who typed Ctrl-C may be reading in a pager, and can type it again. */
		session->by_keyboard = signal.ssi_signo == SIGINT && signal.ssi_code == SI_KERNEL;
		if (!session->by_keyboard)
			spool__hurry();
		return true;
	}
	vec__for_each(source, &session->sources) {
		if ((*source)->has_ended)
			return true;
	}
	if (session->end && now >= session->end)
		return true;
	if (check)
		session->last_check = now;
	return check && evlist__has_ended(&session->evlist);
}

static void stop(struct session *session)
{
	const char *failure = workload__failure(&session->evlist.workload);

	vec__for_each(source, &session->sources)
		(*source)->ops->stop(*source);
	session->end = now_ns();
	settle_budget(session, session->end);
	session->stopped = true;
	if (failure)
		profile__note(&session->analysis.profile, failure);
	status__clear();
}

static bool is_resting(const struct session *session, u64 now)
{
	return session->may_rest && now >= session->analysis.window.attends_until;
}

static u64 next_poll(const struct session *session, u64 now)
{
	u32 dims = session->analysis.profile.dims;

	if (!session->looker)
		return now + (dims & (DIM_HOLDER | DIM_USER_STACK) ? POLL_NS : CHECK_NS);
	if (is_resting(session, now))
		return session->looker->due;
	/* Attention has only just begun, and the source has yet to hear of it. */
	return MIN(session->looker->due, now + (session->may_rest ? POLL_NS : LATEST_POLL_NS));
}

/* True if @fd can be read. */
static bool sleep_until(struct session *session, u64 deadline, int fd)
{
	struct pollfd fds[2 + NR_SOURCES + 3] = { { session->signal_fd, POLLIN, 0 },
						  { fd, POLLIN, 0 } };
	nfds_t nr = 2;
	u64 now = now_ns();
	u64 wake = MIN(MIN(deadline ?: ~0ULL, session->end ?: ~0ULL), next_poll(session, now));
	struct timespec timeout = { .tv_nsec = MIN(wake - MIN(now, wake), NSEC_PER_SEC - 1) };

	/* On a busy machine, what they have can wait for a look. */
	bool can_wait =
		session->looker && !is_resting(session, now) &&
		(session->context.is_sampling || session->nr_early_wakes >= MAX_EARLY_WAKES);

	vec__for_each(source, &session->sources) {
		if (!can_wait)
			fds[nr++] = (struct pollfd){ (*source)->wake_fd ?: -1, POLLIN, 0 };
	}
	if (ppoll(fds, nr, &timeout, NULL) <= 0)
		return false;
	session->nr_early_wakes++;
	return fds[1].revents;
}

static bool is_read_due(const struct session *session, u64 now)
{
	vec__for_each(source, &session->sources) {
		if ((*source)->needs_read)
			return true;
	}
	return now - session->last_read >= (is_resting(session, now) ? RESTING_READ_NS : READ_NS);
}

int session__run(struct session *session, u64 deadline, int fd)
{
	for (;;) {
		u64 now = now_ns();

		if (session->looker && session->looker->due && now >= session->looker->due)
			session->looker->ops->look(session->looker);
		if (is_over(session, now)) {
			stop(session);
			return SESSION_ENDED;
		}
		if (deadline && now >= deadline)
			return SESSION_DEADLINE;
		if (is_read_due(session, now)) {
			int err = read_sources(session);

			if (err)
				return err;
			if (session->show_status)
				show_status(session);
			continue;
		}
		advance(session);
		if (!is_read_due(session, now) && sleep_until(session, deadline, fd))
			return SESSION_INPUT;
	}
}

int session__take(struct session *session, struct profile *into)
{
	u64 until = session->stopped ? session->end : now_ns();
	int err = read_sources(session);
	const struct profile *counted = &session->analysis.profile;
	struct totals totals = { .time = until,
				 .start_time = wall_clock_epoch() + session->taken,
				 .duration = until - session->taken,
				 .hidden_ns = counted->hidden_ns,
				 .has_filtered = counted->has_filtered,
				 .lost = counted->lost,
				 .overhead = counted->overhead };

	if (counted->diagnosis) {
		memcpy(totals.time_in, counted->diagnosis->time_in, sizeof(totals.time_in));
		totals.nr_threads = counted->diagnosis->nr_threads;
		totals.cpu_ns = counted->diagnosis->cpu_ns;
		totals.idle_cpu_ns = counted->diagnosis->idle_cpu_ns;
	}
	record_stripped_files(session);
	analysis__report(&session->analysis, &totals, into);
	session->nr_recorded_notes = 0;
	session->taken = until;
	session->nr_waits += into->nr_waits;
	session->nr_lost += losses__events(&into->lost);
	return err;
}

int session__finish(struct session *session)
{
	struct event_writer *writer = session->analysis.window.writer;
	struct signalfd_siginfo signal;

	session->end = now_ns();
	status__clear();
	session->chain.is_ending = true;
	vec__for_each(source, &session->sources)
		(*source)->ops->finish(*source);
	vec__free(&session->sources);
	unwinder__free(session->context.unwinder);
	probe_chain__release(&session->chain);
	budget__release(&session->budget);
	analysis__release(&session->analysis);
	workload__finish(&session->evlist.workload);
	spool__set_condition(NULL, NULL);
	evlist__release(&session->evlist);
	/* The same Ctrl-C has ended perf, whose death is not a second signal. */
	while (session->by_keyboard && read(session->signal_fd, &signal, sizeof(signal)) > 0)
		;
	if (session->signal_fd >= 0)
		close(session->signal_fd);
	return event_writer__close(writer);
}
