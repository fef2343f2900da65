// SPDX-License-Identifier: GPL-2.0
/* The probes and names of kernel locks, live. All else is in capture/bpf/lock_contention.c. */
#include "arch/arch.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/units.h"
#include "capture/bpf/features.h"
#include "capture/bpf/skeleton.h"
#include "capture/user/unwinder.h"
#include "locks/kernel/frame_worker.h"
#include "locks/kernel/holds.h"
#include "locks/kernel/naming.h"
#include "symbol/kernel_types.h"
#include "symbol/members.h"

#include "lock_contention.skel.h"

#include <bpf/btf.h>
#include <pthread.h>

#define CHECK_EVERY 1024 /* walks; a power of two */

/* Spins are looked into while they take this part of the CPUs' time. */
#define SPINS_PERCENT 1
#define SPINS_PERIOD_NS (200 * NSEC_PER_MSEC)

struct kernel_source {
	struct source source;
	struct kernel_counter kc;
	struct lock_contention_bpf *skel;
	struct kernel_names names;
	bool lacks_vma_counts; /* and -Y asks for them */
	bool has_met_spins;
	u64 spins_judged_at;
	struct frame_worker frame_worker;
	struct kernel_holds holds;
	struct unwinder *unwinder; /* NULL without user stacks */
	struct unwinder_client client;
};

static struct kernel_source *kernel_of(struct source *src)
{
	return container_of(src, struct kernel_source, source);
}

/* Without the kernel's own word for it, a wake-up may have come from a signal, say. */
static bool is_release(struct lock_contention *con, const struct named_stack *stack)
{
	const struct kernel_source *k = container_of(con, struct kernel_source, kc.con);

	return k->skel->rodata->has_release_event || stack->has_caller ||
	       kallsyms__is_empty(k->names.symbols->layout);
}

static bool describe(struct lock_contention *con, const struct contention_key *key,
		     const struct named_stack *stack, struct row *row)
{
	struct kernel_source *k = container_of(con, struct kernel_source, kc.con);
	bool is_shown = kernel_counter__describe(con, key, stack, row);

	if (stack && kernel__is_clean_up(k->names.opts, stack->stack))
		return false;
	k->has_met_spins |= is_shown && only_spins(key->type);
	return is_shown;
}

static u32 traits(const struct contention_key *key, const struct named_stack *stack __maybe_unused)
{
	/* Each sleep is a wait, as in a program. */
	if (is_silent(key->type))
		return 0;
	/* A spinlock's waiters outside the target are not seen, and a semaphore has no owner. */
	if (only_spins(key->type) || !key->type)
		return STAYS_QUEUED | (key->type ? ONLY_SPINS : 0);
	return STAYS_QUEUED | NAMES_OWNER | ENDS_ACQUIRED |
	       (key->type & LCB_F_READ ? 0 : ENDS_ALONE);
}

static enum cause_kind cause(const struct contention_key *key)
{
	return kernel__cause(key->type, key->label);
}

static struct named_stack name_user_stack(struct lock_contention *con, const u64 *words, size_t nr)
{
	return unwinder__name_stack(container_of(con, struct kernel_source, kc.con)->unwinder,
				    &runtime_locking_code, words, nr);
}

static void catch_up(struct lock_contention *con)
{
	struct kernel_source *k = container_of(con, struct kernel_source, kc.con);

	if (k->unwinder)
		unwinder__catch_up(k->unwinder);
}

static const struct contention_ops contention_ops = {
	.source = SOURCE_KERNEL,
	.job = "trace kernel locks",
	.features = BIT(FEATURE_LOCK_TRACEPOINTS),
	.name_stack = kernel_counter__name_stack,
	.name_user_stack = name_user_stack,
	.catch_up = catch_up,
	.describe = describe,
	.name_lock = kernel_counter__name_lock,
	.is_release = is_release,
	.traits = traits,
	.cause = cause,
};

static bool has_vma_counts(void)
{
	struct btf *btf = kernel_types__get();
	bool found = btf && members__exists(btf, "vm_area_struct.vm_refcnt");

	kernel_types__put(btf);
	return found;
}

static void configure(struct kernel_source *k)
{
	struct lock_contention_bpf__rodata *rodata = k->skel->rodata;
	const struct trace_opts *opts = k->names.opts;
	bool holders = opts->capture & CAPTURE_HOLDER;

	rodata->may_walk = arch__walks_kernel_stacks() && !opts->stack_skip &&
			   !test_setting("PERF_LOCKS_UNWINDER_ONLY");
	rodata->check_mask = test_setting("PERF_LOCKS_CHECK_STACKS") ? 0 : CHECK_EVERY - 1;
	rodata->stack_skip = opts->stack_skip;
#ifdef INJECT_FAULTS
	rodata->skip_nth_end = test_setting("PERF_LOCKS_SKIP_END");
#endif
	rodata->has_release_event = holders && feature__present(FEATURE_RELEASE_TRACEPOINT);
	bpf_program__set_autoload(k->skel->progs.on_release, rodata->has_release_event);
	bpf_program__set_autoload(k->skel->progs.on_wakeup, holders);
	rodata->silent_waits = kernel__silent_waits(opts);
	k->lacks_vma_counts =
		opts->filter->types.nr && (rodata->silent_waits & SILENT_VMA) && !has_vma_counts();
	bpf_program__set_autoload(k->skel->progs.on_switch, holders || rodata->silent_waits);
	bpf_program__set_autoload(k->skel->progs.find_run_queue, k->names.config.wanted);
	k->kc.con = LOCK_CONTENTION_INIT(&contention_ops, k->skel);
	k->kc.con.begin_probe = k->skel->progs.contention_begin;
	k->kc.con.end_probe = k->skel->progs.contention_end;
	/* Only its stack tells whether a wake-up was a release. */
	k->kc.con.cfg->max_stack = holders;
	kernel_counter__configure(&k->kc, &k->names, (void *)&rodata->naming);
	k->kc.con.cfg->names_objects = k->names.config.wanted;
	bpf_program__set_autoload(k->skel->progs.on_new_mapping, false);
	k->client.con = &k->kc.con;
}

static int open_symbols(struct kernel_source *k)
{
	const struct trace_opts *opts = k->names.opts;

	/* Every stack that is taken gets named, even if only another source needs stacks. */
	if (!k->names.symbols && (trace_opts__depth(opts) || opts->delays.nr ||
				  (opts->capture & (CAPTURE_LOCK | CAPTURE_HOLDER))))
		return kernel_symbols__open_live(&opts->symbols, &k->names.symbols);
	return 0;
}

/* Only these options need the symbols before the load. Else they are read during it. */
static int resolve_options(struct kernel_source *k)
{
	const struct trace_opts *opts = k->names.opts;
	struct delay *delays = (void *)k->skel->rodata->delays;
	int err;

	if (!opts->filter->locks.nr && !opts->delays.nr)
		return 0;
	err = open_symbols(k);
	err = err ?: kernel__resolve_locks(k->names.symbols, opts, k->kc.con.cfg);
	return err ?: kernel__resolve_delays(k->names.symbols, opts, delays);
}

static void find_run_queues(struct kernel_source *k)
{
	k->names.run_queue = members__structure(k->names.btf, "rq");
	for (int cpu = 0; cpu < k->kc.con.nr_cpus; cpu++) {
		if (!program__run(k->skel->progs.find_run_queue, cpu) && k->skel->bss->run_queue)
			vec__push(&k->names.run_queues, k->skel->bss->run_queue);
	}
}

static s32 read_kernel_int(u64 addr, void *context)
{
	const struct lock_contention_bpf *skel = context;

	if (program__run_with(skel->progs.read_kernel_int, -1, &addr, sizeof(addr)))
		return 0;
	return skel->bss->kernel_int;
}

static int start_learning(struct kernel_source *k)
{
	struct frame_learner *learner = &k->frame_worker.learner;

	learner->kernel = k->names.symbols;
	learner->orc = (struct orc_table){ .read = read_kernel_int, .context = k->skel };
	return frame_worker__start(&k->frame_worker, k->skel->bss->frame_samples);
}

static int attach(struct kernel_source *k)
{
	struct lock_contention *con = &k->kc.con;
	int err = lock_contention__attach_sched(con);

	err = err ?: lock_contention__attach(con, "on_release");
	err = err ?: lock_contention__attach(con, "contention_end");
	return err ?: lock_contention__attach(con, "contention_begin");
}

static int kernel__prepare(const struct trace_opts *opts, const struct evlist *evlist,
			   struct source_context *context, struct source **out)
{
	struct kernel_source *k = xzalloc(1, sizeof(*k));
	int err = features__require(BIT(FEATURE_PRIVILEGE), contention_ops.job);

	*out = &k->source;
	if (!err && (opts->capture & CAPTURE_HOLDS))
		err = kernel_holds__check();
	err = err ?: kernel_names__init(&k->names, opts);
	if (err)
		return err;
	k->skel = skeleton__open(lock_contention);
	if (!k->skel)
		return fail_errno("cannot open the BPF object");
	configure(k);
	if (opts->capture & CAPTURE_USER_STACK) {
		k->unwinder = unwinder__of(context, opts);
		err = unwinder__join(k->unwinder, &k->client);
	}
	err = err ?: resolve_options(k);
	return err ?: lock_contention_prepare(&k->kc.con, opts, evlist);
}

static int kernel__attach(struct source *src, const struct evlist *evlist,
			  struct source_context *context)
{
	struct kernel_source *k = kernel_of(src);
	const struct trace_opts *opts = k->names.opts;
	int err = open_symbols(k) ?: lock_contention__await(&k->kc.con, evlist);

	if (!err && k->unwinder)
		err = unwinder__attach(k->unwinder, &k->client, &k->source);
	if (err)
		return err;
	k->frame_worker.learner.table = &k->skel->bss->frame_table;
	if (k->names.config.wanted)
		find_run_queues(k);
	if (opts->capture & CAPTURE_HOLDS)
		err = kernel_holds__prepare(&k->holds, &k->names, k->kc.con.cfg, evlist);
	if (!err && k->skel->rodata->may_walk && k->kc.con.cfg->max_stack)
		err = start_learning(k);
	err = err ?: attach(k);
	context->kernel_symbols = err ? NULL : k->names.symbols;
	return err;
}

static void kernel__start(struct source *src, struct window *window)
{
	struct kernel_source *k = kernel_of(src);

	lock_contention_start(&k->kc.con, window);
	if (k->holds.skel)
		lock_contention_start(&k->holds.kc.con, window);
}

/* Rows, and a filter by name, need each spin's lock and caller. */
static void judge_spins(struct kernel_source *k)
{
	const struct trace_opts *opts = k->names.opts;
	struct lock_contention *con = &k->kc.con;
	u64 now = now_ns(), elapsed = now - k->spins_judged_at;
	bool are_few = con->spun_ns < elapsed / 100 * SPINS_PERCENT * con->nr_cpus;

	if (!con->cfg->by_cause || opts->keeps_rows || opts->filter->locks.nr ||
	    opts->filter->functions.nr || elapsed < SPINS_PERIOD_NS)
		return;
	if (k->spins_judged_at || con->may_rest)
		k->skel->bss->only_times_spins = are_few;
	k->spins_judged_at = now;
	con->spun_ns = 0;
}

static void kernel__poll(struct source *src)
{
	struct kernel_source *k = kernel_of(src);

	if (k->unwinder)
		unwinder__poll(k->unwinder);
	lock_contention__read_stream(&k->kc.con);
	judge_spins(k);
}

static void kernel__look_at(struct source *src, u32 id __maybe_unused, struct present *present)
{
	lock_contention__look_at(&kernel_of(src)->kc.con, present);
}

static void report_walks(struct kernel_source *k, struct profile *into)
{
	struct walk_scratch *cpus = xzalloc(k->kc.con.nr_cpus, sizeof(*cpus));
	struct walk_counts sum = {};
	u32 zero = 0;

	bpf_map__lookup_elem(k->skel->maps.walk_scratch, &zero, sizeof(zero), cpus,
			     k->kc.con.nr_cpus * sizeof(*cpus), 0);
	for (int cpu = 0; cpu < k->kc.con.nr_cpus; cpu++) {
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
	struct lock_contention *con = &k->kc.con;
	int err;

#ifdef INJECT_FAULTS
	con->injected_skips = k->skel->rodata->skip_nth_end &&
			      k->skel->bss->ends_seen >= k->skel->rodata->skip_nth_end;
#endif
	err = lock_contention_read(con, into);
	if (k->unwinder)
		unwinder__report(k->unwinder, into);
	if (k->names.opts->symbols.lines && !k->names.symbols->lines)
		profile__note(into,
			      "the kernel's frames have no lines, since its debug information is "
			      "not installed; see 'perf locks check'");
	if (k->lacks_vma_counts)
		profile__note(into,
			      "this kernel has no locks of type vma; if a mapping has a lock, "
			      "that is an rwsem");
	/* A finding says so itself. */
	if (k->has_met_spins && con->cfg->by_holder && !con->cfg->by_cause &&
	    !feature__present(FEATURE_SPIN_RELEASES))
		profile__note(into, features[FEATURE_SPIN_RELEASES].lack);
	if (con->stop_time || k->frame_worker.learner.table->off)
		report_walks(k, into);
	if (!err && k->holds.skel)
		err = kernel_holds__read(&k->holds, into);
	return err;
}

static void kernel__stop(struct source *src)
{
	struct kernel_source *k = kernel_of(src);

	lock_contention_stop(&k->kc.con);
	if (k->holds.skel)
		lock_contention_stop(&k->holds.kc.con);
}

static void kernel__finish(struct source *src)
{
	struct kernel_source *k = kernel_of(src);

	frame_worker__stop(&k->frame_worker);
	kernel_holds__release(&k->holds);
	lock_contention_finish(&k->kc.con);
	unwinder__leave(k->unwinder, &k->client);
	lock_contention_bpf__destroy(k->skel);
	kernel_names__release(&k->names);
	free(k);
}

const struct source_ops kernel_source = {
	.prepare = kernel__prepare,
	.attach = kernel__attach,
	.start = kernel__start,
	.poll = kernel__poll,
	.read = kernel__read,
	.look_at = kernel__look_at,
	.stop = kernel__stop,
	.finish = kernel__finish,
};
