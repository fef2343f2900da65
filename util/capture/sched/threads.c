// SPDX-License-Identifier: GPL-2.0
/* The probes that tell what threads do. */
#include "capture/sched/threads.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"
#include "capture/bpf/skeleton.h"
#include "capture/sched/calls.h"
#include "capture/user/machines.h"
#include "locks/futex/identify.h"
#include "symbol/kernel_types.h"

#include "sched.skel.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEFAULT_THREADS 16384

/* Without --max-overhead. It is of each CPU's time, but one thread of ours does all the reading. */
#define DEFAULT_SHARE 0.02
#define MOST_CPUS 8
#define LOOK_PERIOD_NS (10 * NSEC_PER_MSEC)
#define BACKUP_PERIOD_NS (35 * NSEC_PER_MSEC)
#define LONGEST_LOOK_PERIOD_NS (250 * NSEC_PER_MSEC)
/* The looks leave this part of the share to the probes, and to the analysis. */
#define LOOKS_PART 0.6

static struct threads_source *threads_of(struct source *src)
{
	return container_of(src, struct threads_source, source);
}

static struct named_stack name_user_stack(struct lock_contention *con, const u64 *words, size_t nr)
{
	/* A waker's stack must tell as much as a waiter's, but a sleeper's need not be at a futex.
	 */
	struct locking_code locking = futex_locking_code;

	locking.find_caller = runtime_locking_code.find_caller;
	return unwinder__name_stack(container_of(con, struct threads_source, con)->unwinder,
				    &locking, words, nr);
}

static const char *name_thread(struct lock_contention *con, u32 pid, u32 tid)
{
	const struct unwinder *unwinder = container_of(con, struct threads_source, con)->unwinder;

	return vm__thread_name(vms__of_pid(&unwinder->vms, pid), tid);
}

static void catch_up(struct lock_contention *con)
{
	struct threads_source *ts = container_of(con, struct threads_source, con);

	unwinder__catch_up(ts->unwinder);
	threads__take_looks(ts);
}

static const struct contention_ops contention_ops = {
	.job = "trace what threads do",
	.name_thread = name_thread,
	.name_stack = threads__name_kernel_stack,
	.name_user_stack = name_user_stack,
	.catch_up = catch_up,
	.take_record = threads__take_record,
};

/* Their waits are estimates, which exact counters must not have. */
static bool reads_loops(const struct threads_source *ts)
{
	return (ts->opts->sources & BIT(SOURCE_PTHREAD)) && !ts->opts->keeps_rows;
}

static void configure(struct threads_source *ts, const struct evlist *evlist)
{
	struct sched_bpf *skel = ts->skel;
	bool has_faults = kernel_types__has_tracepoint("page_fault_user");

	ts->con = LOCK_CONTENTION_INIT(&contention_ops, skel);
	ts->con.cfg->names_objects = true;
	ts->client.con = &ts->con;
#ifdef INJECT_FAULTS
	skel->rodata->hides_arrivals = test_setting("PERF_LOCKS_HIDE_ARRIVALS");
#endif
	skel->rodata->follows_target = evlist->pids.nr || evlist->tids.nr;
	skel->rodata->samples_target = ts->counts_time;
	for (size_t i = 0; i < MAX_CALLS; i++)
		skel->rodata->call_classes[i] = calls[i].class;
	bpf_map__set_max_entries(skel->maps.thread_states,
				 MAX(MAX(ts->opts->map_entries, DEFAULT_THREADS),
				     lock_contention__room_for_threads()));
	bpf_program__set_autoload(skel->progs.read_loop, reads_loops(ts));
	bpf_program__set_autoload(skel->progs.list_ends, !ts->unwinder->ends.program);
	bpf_program__set_autoload(skel->progs.on_user_fault, has_faults);
	bpf_program__set_autoload(skel->progs.on_kernel_fault, has_faults);
}

static int attach_sampler(struct threads_source *ts, int cpu)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_CPU_CLOCK,
					.sample_period = SAMPLE_PERIOD_NS,
					.exclude_idle = true };
	int fd = syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0) {
		vec__push(&ts->samplers, fd);
		return lock_contention__keep_link(
			&ts->con, bpf_program__attach_perf_event(ts->skel->progs.on_sample, fd),
			"the CPU clock");
	}
	/* It is offline. */
	if (errno != ENODEV)
		profile__note(
			&ts->remarks,
			internf("the CPUs cannot be sampled (%s), so a holder that runs has no function",
				strerror(errno)));
	return 0;
}

static int attach(struct threads_source *ts)
{
	static const char *const programs[] = { "on_fork",	 "on_exec",	    "on_timer",
						"on_user_fault", "on_kernel_fault", "on_wakeup",
						"on_switch" };
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(programs); i++)
		err = lock_contention__attach(&ts->con, programs[i]);
	for (int cpu = 0; !err && cpu < ts->con.nr_cpus; cpu++)
		err = attach_sampler(ts, cpu);
	return err;
}

/* How many CPUs' time the trace may take. */
static double share_of(const struct threads_source *ts)
{
	static long nr_cpus;

	nr_cpus = nr_cpus ?: MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	return (ts->opts->max_overhead ?: DEFAULT_SHARE) * MIN(nr_cpus, MOST_CPUS);
}

static int threads__prepare(const struct trace_opts *opts, const struct evlist *evlist,
			    struct source_context *context, struct source **out)
{
	struct threads_source *ts = xzalloc(1, sizeof(*ts));

	*out = &ts->source;
	ts->opts = opts;
	ts->context = context;
	ts->counts_time = opts->gives_verdict;
	allowance__init(&ts->exactness, evlist, share_of(ts));
	ts->gated_pid = evlist->workload.pid;
	ts->unwinder = unwinder__of(context, opts);
	inspector__init(&ts->inspector, opts, evlist, context);
	ts->inspector.is_for_trace = true;
	ts->inspector.window = context->window;
	ts->skel = skeleton__open(sched);
	if (!ts->skel)
		return fail_errno("cannot open the BPF object");
	configure(ts, evlist);
	/* The command has no stacks to look at before it runs. */
	vec__for_each(pid, &evlist->pids) {
		if ((pid_t)*pid != evlist->workload.pid)
			window__follow(context->window, *pid);
	}
	return unwinder__join(ts->unwinder, &ts->client) ?:
		       lock_contention_prepare(&ts->con, opts, evlist);
}

static int threads__attach(struct source *src, const struct evlist *evlist,
			   struct source_context *context)
{
	struct threads_source *ts = threads_of(src);
	const struct trace_opts *opts = ts->opts;
	int err = 0;

	if (!context->kernel_symbols)
		err = kernel_symbols__open_live(&opts->symbols, &ts->own_symbols);
	ts->symbols = context->kernel_symbols ?: ts->own_symbols;
	err = err ?: lock_contention__await(&ts->con, evlist);
	err = err ?: unwinder__attach(ts->unwinder, &ts->client, &ts->source);
	err = err ?: looks__open(&ts->looks, ts->skel, opts->chain);
	if (!err && !ts->unwinder->ends.program)
		ts->unwinder->ends.program = ts->skel->progs.list_ends;
	if (!err && opts->sources)
		machines__meet_target(ts->unwinder, evlist);
	return err ?: attach(ts);
}

static void follow_those_asked_for(struct threads_source *ts)
{
	u64_vec *asked = &ts->con.window->to_follow;

	while (asked->nr)
		threads__follow(ts, asked->at[--asked->nr]);
}

static struct sched_totals read_totals(const struct threads_source *ts)
{
	struct sched_totals *cpus = xzalloc(ts->con.nr_cpus, sizeof(*cpus)), sum = {};
	u32 zero = 0;

	bpf_map_lookup_elem(bpf_map__fd(ts->skel->maps.totals), &zero, cpus);
	for (int cpu = 0; cpu < ts->con.nr_cpus; cpu++) {
		for (int i = 0; i < NR_ACTIVITIES; i++)
			sum.time_in[i] += cpus[cpu].time_in[i];
		sum.nr_threads += cpus[cpu].nr_threads;
		sum.nr_switches += cpus[cpu].nr_switches;
	}
	free(cpus);
	return sum;
}

static void begin_sampling(struct threads_source *ts, u64 now)
{
	ts->sampling_since = now;
	ts->looks.wants_futexes = true;
	streams__set_period(BACKUP_PERIOD_NS);
	ts->skel->bss->passes_all = ts->skel->bss->records_followed = false;
}

static bool threads__hand_over(struct source *src)
{
	struct threads_source *ts = threads_of(src);

	begin_sampling(ts, now_ns());
	threads__seed(ts);
	return false;
}

/* Once switches are too many to record, that stays so: the trace does not go back and forth. */
static void give_up_exactness(struct threads_source *ts)
{
	pr_debug("the threads switch too often to record it all, so they are sampled");
	ts->skel->bss->records_followed = false;
	ts->context->is_sampling = ts->opts->sources && !ts->opts->keeps_rows;
}

/* No probe can tell who has the shares of a pool, or the locks of a server that is only called. */
static void follow_pools(struct threads_source *ts)
{
	if (ts->follows_pools || !ts->unwinder->needs_looks || !ts->opts->sources ||
	    ts->opts->keeps_rows || ts->opts->resting_period)
		return;
	ts->follows_pools = ts->looks.wants_older = true;
	if (ts->sampling_since)
		threads__seed(ts);
	ts->context->is_sampling = true;
}

static struct pace pace_of_looks(const struct threads_source *ts)
{
	const struct trace_opts *opts = ts->opts;
	struct pace pace = { MIN(LOOK_PERIOD_NS, opts->threshold / 2 ?: ~0ULL),
			     MAX(LONGEST_LOOK_PERIOD_NS, opts->resting_period),
			     1 / (share_of(ts) * LOOKS_PART), 0 };

	/* A stall is rare, and worth what has been saved for it. */
	if (opts->resting_period)
		pace.savings = NSEC_PER_SEC;
	if (ts->is_resting)
		pace.period = opts->resting_period;
	return pace;
}

static void take_late_look(struct stream *stream)
{
	looks__take_late(&container_of(stream, struct threads_source, con.stream)->looks);
}

static void threads__start(struct source *src, struct window *window)
{
	struct threads_source *ts = threads_of(src);
	const struct pace pace = pace_of_looks(ts);

	ts->cpus = proc__cpu_times();
	ts->start = now_ns();
	ts->skel->bss->passes_all = ts->skel->bss->records_followed = true;
	ts->looks.wants_target = ts->counts_time;
	ts->looks.wants_older = ts->context->is_sampling;
	if (ts->context->is_sampling)
		begin_sampling(ts, ts->start);
	else if (!allowance__start(&ts->exactness, ts->start) || test_setting("PERF_LOCKS_SAMPLE"))
		give_up_exactness(ts);
	proc__shorten_slice();
	lock_contention_start(&ts->con, window);
	if (reads_loops(ts))
		threads__open_loops(ts);
	threads__seed(ts);
	looks__start(&ts->looks, &pace, now_ns());
	src->due = ts->looks.due;
	__atomic_store_n(&ts->con.stream.on_tick, take_late_look, __ATOMIC_RELEASE);
}

/* While no wait has attention, the looks are rare, and the CPUs are not sampled. */
static void rest_or_attend(struct threads_source *ts, u64 now)
{
	bool is_resting = ts->opts->resting_period && now >= ts->con.window->attends_until;

	if (is_resting == ts->is_resting)
		return;
	ts->is_resting = is_resting;
	streams__set_period(is_resting ? MIN(ts->opts->threshold, NSEC_PER_SEC) : BACKUP_PERIOD_NS);
	vec__for_each(fd, &ts->samplers)
		ioctl(*fd, is_resting ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

static void schedule_look(struct threads_source *ts, u64 cost)
{
	const struct pace pace = pace_of_looks(ts);

	looks__schedule(&ts->looks, &pace, cost);
	ts->source.due = ts->looks.due;
}

static void threads__look(struct source *src)
{
	struct threads_source *ts = threads_of(src);
	u64 spent = thread_cpu_ns();

	looks__take(&ts->looks, false);
	threads__take_looks(ts);
	schedule_look(ts, thread_cpu_ns() - spent);
}

static void read_records(struct threads_source *ts)
{
	threads__take_looks(ts);
	lock_contention__read_stream(&ts->con);
	threads__settle_waits(ts);
}

static void threads__poll(struct source *src)
{
	struct threads_source *ts = threads_of(src);
	bool was_resting = ts->is_resting;
	u64 now = now_ns();

	unwinder__poll(ts->unwinder);
	ts->looks.wants_polls = ts->unwinder->has_met_polling_vm;
	rest_or_attend(ts, now);
	if (was_resting && !ts->is_resting)
		schedule_look(ts, 0);
	read_records(ts);
	follow_those_asked_for(ts);
	if (ts->con.stop_time)
		return;
	if (ts->skel->bss->records_followed &&
	    !allowance__covers(&ts->exactness, now, ts->nr_exact_cycles,
			       read_totals(ts).nr_switches))
		give_up_exactness(ts);
	follow_pools(ts);
}

static void add_totals(struct threads_source *ts, struct diagnosis *diagnosis)
{
	const struct sched_totals totals = read_totals(ts);

	for (int i = 0; i < NR_ACTIVITIES; i++)
		diagnosis->time_in[i] += totals.time_in[i];
	diagnosis->nr_threads += totals.nr_threads;
	diagnosis->cpu_ns = ts->cpus.all_ns;
	diagnosis->idle_cpu_ns = ts->cpus.idle_ns;
	threads__add_open_cycles(ts, diagnosis);
	ts->counts_time = false;
}

static int threads__read(struct source *src, struct profile *into)
{
	struct threads_source *ts = threads_of(src);
	int err;

	read_records(ts);
	err = lock_contention_read(&ts->con, into);
	into->diagnosis = into->diagnosis ?: xzalloc(1, sizeof(*into->diagnosis));
	if (ts->con.stop_time && !ts->opts->resting_period)
		add_totals(ts, into->diagnosis);
	unwinder__report(ts->unwinder, into);
	task_cache__sweep(&ts->sleeps);
	task_cache__sweep(&ts->clients);
	task_cache__sweep(&ts->loops.threads);
	profile__merge_notes(into, &ts->remarks);
	return err;
}

static void threads__stop(struct source *src)
{
	struct threads_source *ts = threads_of(src);

	const struct cpu_times now = proc__cpu_times();

	ts->cpus.all_ns = now.all_ns - MIN(now.all_ns, ts->cpus.all_ns);
	ts->cpus.idle_ns = now.idle_ns - MIN(now.idle_ns, ts->cpus.idle_ns);
	looks__stop(&ts->looks);
	threads__take_looks(ts);
	seen_waits__cut(&ts->client_waits, ts->source.looked_at);
	src->due = 0;
	lock_contention_stop(&ts->con);
}

static void threads__finish(struct source *src)
{
	struct threads_source *ts = threads_of(src);

	lock_contention_finish(&ts->con);
	looks__close(&ts->looks);
	inspector__release(&ts->inspector);
	unwinder__leave(ts->unwinder, &ts->client);
	if (ts->skel && ts->unwinder->ends.program == ts->skel->progs.list_ends)
		ends__release(&ts->unwinder->ends);
	sched_bpf__destroy(ts->skel);
	kernel_symbols__close(ts->own_symbols);
	profile__clear(&ts->remarks);
	map__clear(&ts->waits);
	map__clear(&ts->latest_waits);
	map__clear(&ts->sleeps.map);
	map__clear(&ts->client_waits.open);
	loops__release(&ts->loops);
	map__clear(&ts->clients.map);
	vec__free(&ts->samplers);
	free(ts);
}

const struct source_ops threads_source = {
	.prepare = threads__prepare,
	.attach = threads__attach,
	.start = threads__start,
	.look = threads__look,
	.poll = threads__poll,
	.read = threads__read,
	.look_at = threads__look_at,
	.hand_over = threads__hand_over,
	.stop = threads__stop,
	.finish = threads__finish,
};
