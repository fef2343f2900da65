// SPDX-License-Identifier: GPL-2.0
/* Waits for kernel locks, live. */
#include "arch/arch.h"
#include "base/intern.h"
#include "base/msg.h"
#include "source/bpf/features.h"
#include "source/kernel/frames.h"
#include "source/kernel/holds.h"
#include "source/kernel/naming.h"
#include "symbol/members.h"

#include "lock_contention.skel.h"

#include <pthread.h>

#define CHECK_EVERY 1024 /* walks; a power of two */

struct kernel_source {
	struct source source;
	struct kernel_counter kc;
	struct lock_contention_bpf *skel;
	struct kernel_names names;
	int symbols_error;
	struct frame_learner learner;
	struct kernel_holds holds;
};

static struct kernel_source *kernel_of(struct source *src)
{
	return container_of(src, struct kernel_source, source);
}

static const struct counter_ops counter_ops = {
	.job = "trace kernel locks",
	.features = BIT(FEATURE_LOCK_TRACEPOINTS),
	.name_stack = kernel_counter__name_stack,
	.describe = kernel_counter__describe,
	.name_lock = kernel_counter__name_lock,
};

static int configure(struct kernel_source *k, const struct evlist *evlist)
{
	struct lock_contention_bpf__rodata *rodata = k->skel->rodata;
	const struct trace_opts *opts = k->names.opts;
	bool holders = opts->capture & CAPTURE_HOLDER;

	rodata->may_walk = arch__walks_kernel_stacks() && !opts->stack_skip &&
			   !test_setting("PERF_LOCKS_UNWINDER_ONLY");
	rodata->check_mask = test_setting("PERF_LOCKS_CHECK_STACKS") ? 0 : CHECK_EVERY - 1;
	rodata->stack_skip = opts->stack_skip;
	rodata->skip_nth_end = test_setting("PERF_LOCKS_SKIP_END");
	rodata->has_release_event = holders && feature__present(FEATURE_RELEASE_TRACEPOINT);
	bpf_program__set_autoload(k->skel->progs.on_release, rodata->has_release_event);
	bpf_program__set_autoload(k->skel->progs.on_wakeup, holders);
	bpf_program__set_autoload(k->skel->progs.find_run_queue, k->names.config.wanted);
	k->kc.counter = COUNTER_INIT(&counter_ops, k->skel);
	k->kc.counter.begin_probe = k->skel->progs.contention_begin;
	k->kc.counter.end_probe = k->skel->progs.contention_end;
	/* Only its stack tells whether a wake-up was a release. */
	k->kc.counter.cfg->max_stack = holders;
	return kernel_counter__configure(&k->kc, &k->names, (void *)&rodata->naming, evlist);
}

static void *open_symbols(void *arg)
{
	struct kernel_source *k = arg;
	const struct trace_opts *opts = k->names.opts;

	/* Every stack that is taken gets named, even if only another source needs stacks. */
	if (trace_opts__depth(opts) || (opts->capture & (CAPTURE_LOCK | CAPTURE_HOLDER)) ||
	    opts->delays.nr)
		k->symbols_error = kernel_symbols__open_live(&opts->symbols, &k->names.symbols);
	return NULL;
}

/*
 * Reading the symbols takes as long as loading the programs, so do both at once, unless an option
 * needs the symbols first. That is safe while the load interns nothing.
 */
static int load(struct kernel_source *k, const struct evlist *evlist)
{
	const struct trace_opts *opts = k->names.opts;
	struct counter *counter = &k->kc.counter;
	struct delay *delays = (void *)k->skel->rodata->delays;
	pthread_t reader;
	int err;

	if (opts->filter->locks.nr || opts->delays.nr ||
	    pthread_create(&reader, NULL, open_symbols, k)) {
		open_symbols(k);
		err = k->symbols_error;
		err = err ?: kernel__resolve_locks(k->names.symbols, opts, counter->cfg);
		err = err ?: kernel__resolve_delays(k->names.symbols, opts, delays);
		return err ?: counter__load(counter, k->skel->skeleton, evlist);
	}
	err = counter__load(counter, k->skel->skeleton, evlist);
	pthread_join(reader, NULL);
	return err ?: k->symbols_error;
}

static void find_run_queues(struct kernel_source *k)
{
	k->names.run_queue_size = members__size_of(k->names.btf, "rq");
	for (int cpu = 0; cpu < k->kc.counter.nr_cpus; cpu++) {
		if (!program__run(k->skel->progs.find_run_queue, cpu) && k->skel->bss->run_queue)
			vec__push(&k->names.run_queues, k->skel->bss->run_queue);
	}
}

static int attach(struct kernel_source *k)
{
	struct counter *counter = &k->kc.counter;
	int err = counter__attach(counter, k->skel->progs.on_wakeup);

	err = err ?: counter__attach(counter, k->skel->progs.on_release);
	err = err ?: counter__attach(counter, k->skel->progs.contention_end);
	return err ?: counter__attach(counter, k->skel->progs.contention_begin);
}

static int kernel__prepare(const struct trace_opts *opts, const struct evlist *evlist,
			   struct source **out)
{
	struct kernel_source *k = xzalloc(1, sizeof(*k));
	int err = features__require(BIT(FEATURE_PRIVILEGE), counter_ops.job);

	*out = &k->source;
	if (!err && (opts->capture & CAPTURE_HOLDS))
		err = kernel_holds__check();
	err = err ?: kernel_names__init(&k->names, opts);
	if (err)
		return err;
	k->skel = lock_contention_bpf__open();
	if (!k->skel)
		return fail_errno("cannot open the BPF object");
	err = configure(k, evlist) ?: load(k, evlist);
	if (err)
		return err;
	k->learner = (struct frame_learner){ .table = &k->skel->bss->frame_table,
					     .kernel = k->names.symbols };
	if (k->names.config.wanted)
		find_run_queues(k);
	if (opts->capture & CAPTURE_HOLDS)
		err = kernel_holds__prepare(&k->holds, &k->names, k->kc.counter.cfg, evlist);
	return err ?: attach(k);
}

static void kernel__start(struct source *src)
{
	struct kernel_source *k = kernel_of(src);

	counter__start(&k->kc.counter);
	if (k->holds.skel)
		counter__start(&k->holds.kc.counter);
}

static void kernel__poll(struct source *src)
{
	struct kernel_source *k = kernel_of(src);

	for (int i = 0; i < NR_SAMPLES; i++) {
		struct frame_sample *sample = &k->skel->bss->frame_samples[i];

		if (__atomic_load_n(&sample->state, __ATOMIC_ACQUIRE) != SAMPLE_READY)
			continue;
		frame_learner__learn(&k->learner, sample);
		__atomic_store_n(&sample->state, SAMPLE_FREE, __ATOMIC_RELEASE);
	}
}

static void report_walks(struct kernel_source *k, struct profile *into)
{
	struct walk_scratch *cpus = xzalloc(k->kc.counter.nr_cpus, sizeof(*cpus));
	struct walk_counts sum = {};
	u32 zero = 0;

	bpf_map__lookup_elem(k->skel->maps.walk_scratch, &zero, sizeof(zero), cpus,
			     k->kc.counter.nr_cpus * sizeof(*cpus), 0);
	for (int cpu = 0; cpu < k->kc.counter.nr_cpus; cpu++) {
		sum.walked += cpus[cpu].counts.walked;
		sum.unwound += cpus[cpu].counts.unwound;
		sum.checked += cpus[cpu].counts.checked;
		sum.mismatched += cpus[cpu].counts.mismatched;
	}
	free(cpus);
	if (!k->skel->rodata->check_mask || msg__level() >= MSG_DEBUG)
		profile__note(
			into,
			internf("stacks: %llu walked, %llu unwound, %llu checked, %llu mismatched",
				sum.walked, sum.unwound, sum.checked, sum.mismatched));
	if (sum.mismatched)
		profile__note(
			into,
			"the fast stack walk once disagreed with the kernel's unwinder and was "
			"turned off; a few callers from before that may be wrong");
}

static int kernel__read(struct source *src, struct profile *into)
{
	struct kernel_source *k = kernel_of(src);
	struct counter *counter = &k->kc.counter;
	u32 nth = k->skel->rodata->skip_nth_end;
	int err;

	counter->test_skips = nth && k->skel->bss->ends_seen >= nth;
	err = counter__read(counter, into);
	if (counter->stop_time || k->learner.table->off)
		report_walks(k, into);
	if (!err && k->holds.skel)
		err = kernel_holds__read(&k->holds, into);
	return err;
}

static void kernel__stop(struct source *src)
{
	struct kernel_source *k = kernel_of(src);

	counter__stop(&k->kc.counter);
	if (k->holds.skel)
		counter__stop(&k->holds.kc.counter);
}

static void kernel__finish(struct source *src)
{
	struct kernel_source *k = kernel_of(src);

	kernel_holds__release(&k->holds);
	counter__release(&k->kc.counter);
	lock_contention_bpf__destroy(k->skel);
	kernel_names__release(&k->names);
	free(k);
}

const struct source_ops kernel_source = {
	.prepare = kernel__prepare,
	.start = kernel__start,
	.poll = kernel__poll,
	.read = kernel__read,
	.stop = kernel__stop,
	.finish = kernel__finish,
};
