// SPDX-License-Identifier: GPL-2.0
/* The probes that tell what threads do. */
#include "capture/sched/threads.h"
#include "arch/arch.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/units.h"
#include "capture/bpf/skeleton.h"
#include "capture/sched/calls.h"

#include "threads.skel.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEFAULT_THREADS 32768
#define BATCH 1024

static struct threads_source *threads_of(struct source *src)
{
	return container_of(src, struct threads_source, source);
}

static struct named_stack name_user_stack(struct lock_contention *con, const u64 *words, size_t nr)
{
	return unwinder__name_stack(container_of(con, struct threads_source, con)->unwinder,
				    &runtime_locking_code, words, nr);
}

static void catch_up(struct lock_contention *con)
{
	unwinder__catch_up(container_of(con, struct threads_source, con)->unwinder);
}

static const struct contention_ops contention_ops = {
	.job = "trace what threads do",
	.lends_stacks = true, /* see choice.bpf.h */
	.name_stack = threads__name_kernel_stack,
	.name_user_stack = name_user_stack,
	.catch_up = catch_up,
	.take_record = threads__take_record,
};

static void configure(struct threads_source *ts, const struct evlist *evlist)
{
	struct threads_bpf *skel = ts->skel;
	bool has_faults = libbpf_find_vmlinux_btf_id("page_fault_user", BPF_TRACE_RAW_TP) > 0;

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
		ts->gap = internf(
			"the CPUs cannot be sampled (%s), so a holder that runs has no function",
			strerror(errno));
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

static int threads__prepare(const struct trace_opts *opts, const struct evlist *evlist,
			    struct source_context *context, struct source **out)
{
	struct threads_source *ts = xzalloc(1, sizeof(*ts));
	int err = 0;

	*out = &ts->source;
	ts->opts = opts;
	ts->counts_time = opts->gives_verdict;
	ts->gated_pid = evlist->workload.pid;
	ts->unwinder = unwinder__of(context, opts);
	if (!context->kernel_symbols)
		err = kernel_symbols__open_live(&opts->symbols, &ts->own_symbols);
	ts->symbols = context->kernel_symbols ?: ts->own_symbols;
	if (err)
		return err;
	ts->skel = skeleton__open(threads);
	if (!ts->skel)
		return fail_errno("cannot open the BPF object");
	configure(ts, evlist);
	/* The command has no stacks to look at before it runs. */
	vec__for_each(pid, &evlist->pids) {
		if ((pid_t)*pid != evlist->workload.pid)
			window__follow(context->window, *pid);
	}
	err = unwinder__join(ts->unwinder, &ts->client);
	err = err ?: lock_contention_prepare(&ts->con, opts, evlist);
	err = err ?: unwinder__attach(ts->unwinder, &ts->client, &ts->source);
	return err ?: attach(ts);
}

static void follow_those_asked_for(struct threads_source *ts)
{
	u64_vec *asked = &ts->con.window->to_follow;

	while (asked->nr)
		threads__follow(ts, asked->at[--asked->nr]);
}

static void threads__start(struct source *src, struct window *window)
{
	struct threads_source *ts = threads_of(src);

	lock_contention_start(&ts->con, window);
	if (!ts->opts->paused_poll_ns) {
		threads__seed(ts);
		return;
	}
	ts->skel->bss->seeds_from = now_ns();
	threads__pause_or_resume(ts);
}

static void threads__poll(struct source *src)
{
	struct threads_source *ts = threads_of(src);
	struct window *window = ts->con.window;

	unwinder__poll(ts->unwinder);
	threads__pause_or_resume(ts);
	follow_those_asked_for(ts);
	if (ts->counts_time && !ts->con.stop_time)
		threads__unwind_long_sleeps(ts);
	lock_contention__read_stream(&ts->con);
	unwinder__sample_less(ts->unwinder, ts->opts->paused_poll_ns ?
						    !*ts->con.tracing :
						    pressure__is_low(&window->pressure, now_ns(),
								     ts->con.nr_cpus));
}

static void add_open_cycle(const struct thread_state *state, u64 end, u64 *time_in)
{
	const struct cycle_record *cycle = &state->cycle;
	u64 woken = cycle->woken >= cycle->left ? MIN(cycle->woken, end) : end;

	if (!cycle->left) {
		time_in[ACTIVITY_RUNNING] += end - MIN(cycle->arrived, end);
		return;
	}
	time_in[cycle->activity % NR_ACTIVITIES] += woken - MIN(cycle->left, woken);
	time_in[ACTIVITY_RUNNABLE] += end - woken;
}

static void add_open_cycles(const struct threads_source *ts, struct diagnosis *diagnosis)
{
	struct thread_state *states = xreallocarray(NULL, BATCH, sizeof(*states));
	u32 keys[BATCH], cursor, *from = NULL;

	for (bool is_last = false; !is_last; from = &cursor) {
		u32 nr = BATCH;

		is_last = bpf_map_lookup_batch(bpf_map__fd(ts->skel->maps.thread_states), from,
					       &cursor, keys, states, &nr, NULL);
		for (u32 i = 0; i < nr && (!is_last || errno == ENOENT); i++) {
			if (states[i].is_target)
				add_open_cycle(&states[i], ts->con.stop_time, diagnosis->time_in);
		}
	}
	free(states);
}

static void add_totals(const struct threads_source *ts, struct diagnosis *diagnosis)
{
	struct activity_totals *cpus = xzalloc(ts->con.nr_cpus, sizeof(*cpus));
	u32 zero = 0;

	bpf_map_lookup_elem(bpf_map__fd(ts->skel->maps.totals), &zero, cpus);
	for (int cpu = 0; cpu < ts->con.nr_cpus; cpu++) {
		for (int i = 0; i < NR_ACTIVITIES; i++)
			diagnosis->time_in[i] += cpus[cpu].time_in[i];
		diagnosis->nr_threads += cpus[cpu].nr_threads;
	}
	free(cpus);
	add_open_cycles(ts, diagnosis);
}

static int threads__read(struct source *src, struct profile *into)
{
	struct threads_source *ts = threads_of(src);
	int err = lock_contention_read(&ts->con, into);

	if (ts->con.stop_time && ts->counts_time) {
		threads__add_last_sleeps(ts);
		ts->counts_time = false;
	}
	unwinder__report(ts->unwinder, into);
	task_cache__sweep(&ts->snapshots);
	task_cache__sweep(&ts->clients);
	into->diagnosis = into->diagnosis ?: xzalloc(1, sizeof(*into->diagnosis));
	if (ts->con.stop_time && !ts->opts->paused_poll_ns)
		add_totals(ts, into->diagnosis);
	if (ts->gap)
		profile__note(into, ts->gap);
	return err;
}

static void threads__stop(struct source *src)
{
	lock_contention_stop(&threads_of(src)->con);
}

static void threads__finish(struct source *src)
{
	struct threads_source *ts = threads_of(src);

	lock_contention_finish(&ts->con);
	unwinder__leave(ts->unwinder, &ts->client);
	threads_bpf__destroy(ts->skel);
	kernel_symbols__close(ts->own_symbols);
	map__clear(&ts->snapshots.map);
	map__clear(&ts->peers);
	map__clear(&ts->clients.map);
	vec__free(&ts->samplers);
	free(ts);
}

const struct source_ops threads_source = {
	.prepare = threads__prepare,
	.start = threads__start,
	.poll = threads__poll,
	.read = threads__read,
	.look_at = threads__look_at,
	.stop = threads__stop,
	.finish = threads__finish,
};
