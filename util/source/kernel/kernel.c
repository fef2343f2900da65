// SPDX-License-Identifier: GPL-2.0
/* Waits for kernel locks, live. */
#include "base/intern.h"
#include "base/msg.h"
#include "source/bpf/counter.h"
#include "source/bpf/features.h"
#include "source/kernel/frames.h"
#include "source/kernel/naming.h"

#include "lock_contention.skel.h"

#include <pthread.h>

#define CHECK_EVERY 1024 /* walks; a power of two */

struct kernel_source {
	struct source source;
	struct counter counter;
	struct lock_contention_bpf *skel;
	const struct trace_opts *opts;
	struct kernel_symbols *symbols;
	int symbols_error;
	struct frame_learner learner;
	const char *types[LCB_F_ALL + 1];
};

static struct kernel_source *kernel_of(struct source *src)
{
	return container_of(src, struct kernel_source, source);
}

static struct named_stack name_stack(struct counter *counter, const u64 *words, size_t nr)
{
	struct kernel_source *k = container_of(counter, struct kernel_source, counter);
	struct named_stack named = {};

	named.has_caller = kernel__name_stack(k->symbols, k->opts, words, nr, &named.stack);
	return named;
}

static bool describe(struct counter *counter, const struct contention_key *key,
		     const struct named_stack *stack __maybe_unused, struct row *row)
{
	struct kernel_source *k = container_of(counter, struct kernel_source, counter);

	row->key.source = SOURCE_KERNEL;
	row->key.type = k->types[key->type & LCB_F_ALL];
	if (key->lock)
		row->key.lock = kernel_symbols__lock_name(k->symbols, key->lock);
	return true;
}

static const struct counter_ops counter_ops = {
	.job = "trace kernel locks",
	.features = BIT(FEATURE_LOCK_TRACEPOINTS),
	.name_stack = name_stack,
	.describe = describe,
};

static void configure(struct kernel_source *k)
{
	struct lock_contention_bpf__rodata *rodata = k->skel->rodata;

	for (u32 flags = 0; flags <= LCB_F_ALL; flags++) {
		k->types[flags] = lock_type__of_kernel_flags(flags);
		if (!filter__passes_type(k->opts->filter, k->types[flags]))
			k->counter.cfg->type_filter |= BIT(flags);
	}
#ifdef __x86_64__
	rodata->may_walk = !k->opts->stack_skip && !test_setting("PERF_LOCKS_UNWINDER_ONLY");
#endif
	rodata->check_mask = test_setting("PERF_LOCKS_CHECK_STACKS") ? 0 : CHECK_EVERY - 1;
	rodata->stack_skip = k->opts->stack_skip;
	rodata->skip_nth_end = test_setting("PERF_LOCKS_SKIP_END");
	k->learner =
		(struct frame_learner){ .table = &k->skel->bss->frame_table, .kernel = k->symbols };
}

static void *open_symbols(void *arg)
{
	struct kernel_source *k = arg;

	if (k->opts->dims & (DIM_CALLER | DIM_LOCK))
		k->symbols_error = kernel_symbols__open_live(&k->opts->symbols, &k->symbols);
	return NULL;
}

/*
 * Reading the symbols takes as long as loading the programs, so do both at once, unless a filter
 * needs the symbols first. That is safe while the load interns nothing.
 */
static int load(struct kernel_source *k, const struct evlist *evlist)
{
	pthread_t reader;
	int err;

	if (k->opts->filter->locks.nr || pthread_create(&reader, NULL, open_symbols, k)) {
		open_symbols(k);
		return k->symbols_error							  ?:
			       kernel__resolve_locks(k->symbols, k->opts, k->counter.cfg) ?:
			       counter__load(&k->counter, k->skel->skeleton, evlist);
	}
	err = counter__load(&k->counter, k->skel->skeleton, evlist);
	pthread_join(reader, NULL);
	return err ?: k->symbols_error;
}

static int kernel__prepare(const struct trace_opts *opts, const struct evlist *evlist,
			   struct source **out)
{
	struct kernel_source *k = xzalloc(1, sizeof(*k));
	int err = features__require(BIT(FEATURE_PRIVILEGE), counter_ops.job);

	*out = &k->source;
	k->opts = opts;
	if (err)
		return err;
	k->skel = lock_contention_bpf__open();
	if (!k->skel)
		return fail_errno("cannot open the BPF object");
	k->counter = COUNTER_INIT(&counter_ops, k->skel);
	k->counter.begin_probe = k->skel->progs.contention_begin;
	k->counter.end_probe = k->skel->progs.contention_end;
	configure(k);
	err = counter__configure(&k->counter, opts, evlist);
	/* Beside another source's names, a kernel lock is told by its caller, unless -l asks. */
	k->counter.cfg->by_lock = !!(opts->dims & DIM_ADDR);
	err = err ?: load(k, evlist);
	k->learner =
		(struct frame_learner){ .table = &k->skel->bss->frame_table, .kernel = k->symbols };
	return err								   ?:
		       counter__attach(&k->counter, k->skel->progs.contention_end) ?:
		       counter__attach(&k->counter, k->skel->progs.contention_begin);
}

static void kernel__start(struct source *src)
{
	counter__start(&kernel_of(src)->counter);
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
	struct walk_scratch *cpus = xzalloc(k->counter.nr_cpus, sizeof(*cpus));
	struct walk_counts sum = {};
	u32 zero = 0;

	bpf_map__lookup_elem(k->skel->maps.walk_scratch, &zero, sizeof(zero), cpus,
			     k->counter.nr_cpus * sizeof(*cpus), 0);
	for (int cpu = 0; cpu < k->counter.nr_cpus; cpu++) {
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
			intern("the fast stack walk once disagreed with the kernel's unwinder and was "
			       "turned off; a few callers from before that may be wrong"));
}

static int kernel__read(struct source *src, struct profile *into)
{
	struct kernel_source *k = kernel_of(src);
	struct counter *counter = &k->counter;
	u32 nth = k->skel->rodata->skip_nth_end;
	int err;

	counter->test_skips = nth && k->skel->bss->ends_seen >= nth;
	err = counter__read(counter, into);
	if (counter->stop_time || k->learner.table->off)
		report_walks(k, into);
	return err;
}

static void kernel__stop(struct source *src)
{
	counter__stop(&kernel_of(src)->counter);
}

static void kernel__finish(struct source *src)
{
	struct kernel_source *k = kernel_of(src);

	counter__release(&k->counter);
	lock_contention_bpf__destroy(k->skel);
	kernel_symbols__close(k->symbols);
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
