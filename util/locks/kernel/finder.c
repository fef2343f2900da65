// SPDX-License-Identifier: GPL-2.0
/* The kernel's locks that threads sleep on: the reader of bpf_skel/blocked/kernel_wait.bpf.h. */
#include "analysis/hangs.h"
#include "base/intern.h"
#include "capture/bpf/features.h"
#include "capture/snapshot/inspector.h"
#include "locks/kernel/blocker.h"
#include "locks/kernel/describe.h"

#include <bpf/libbpf.h>

#include "blocked.skel.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <sys/syscall.h>

#define MAX_STACKS 8192

struct kernel_waits {
	struct trace_opts opts; /* that ask for names, whatever the trace does */
	struct filter no_filter;
	struct kernel_names names;
	struct kernel_symbols *own_symbols;
	struct object_names objects;
	struct map stacks; /* those that are named, by id */
	struct map faults; /* in this look, by the lock of their mapping */
};

struct faults {
	u64 since; /* of the oldest */
	u32 oldest, nr;
};

void kernel_waits__configure(struct inspector *in, struct blocked_bpf *skel)
{
	struct trace_config *cfg = (void *)&skel->rodata->cfg;
	struct kernel_waits *k;

	if (!(in->opts->sources & BIT(SOURCE_KERNEL)) || !feature__present(FEATURE_BTF))
		return;
	k = in->finder_data[SOURCE_KERNEL] = xzalloc(1, sizeof(*k));
	k->opts = (struct trace_opts){ .capture = CAPTURE_ADDR, .filter = &k->no_filter };
	if (kernel_names__init(&k->names, &k->opts))
		return;
	*(struct naming_config *)&skel->rodata->naming = k->names.config;
	skel->rodata->blocker_offset = blocker__offset(k->names.btf);
	skel->rodata->futex_call = SYS_futex;
	/* The kernel has this function in just those builds. */
	skel->rodata->forgets_readers =
		btf__find_by_name_kind(k->names.btf, "is_rwsem_reader_owned", BTF_KIND_FUNC) > 0;
	cfg->names_objects = true;
	cfg->stack_words = MAX_STACK_WORDS;
	bpf_map__set_max_entries(skel->maps.objects, MAX_OBJECTS);
	bpf_map__set_max_entries(skel->maps.stacks, MAX_STACKS);
	bpf_map__set_map_flags(skel->maps.stacks, BPF_F_NO_PREALLOC);
	bpf_map__set_value_size(skel->maps.stacks, MAX_STACK_WORDS * sizeof(u64));
}

/* They take a while to read, and mostly nobody waits. */
static void need_symbols(const struct inspector *in, struct kernel_waits *k)
{
	if (k->names.symbols || k->own_symbols)
		return;
	k->names.symbols = in->context->kernel_symbols;
	if (!k->names.symbols && !kernel_symbols__open_live(&in->opts->symbols, &k->own_symbols))
		k->names.symbols = k->own_symbols;
}

/* From the caller on. NULL leaves it to /proc, which has names where kallsyms hides addresses. */
static const struct stack *stack_of(const struct inspector *in, struct kernel_waits *k, u64 id)
{
	const struct stack **stack = map__get(&k->stacks, &id, sizeof(id), sizeof(*stack));
	struct kernel_symbols *symbols = k->names.symbols;
	u64 ips[MAX_STACK_WORDS];
	size_t nr = 0, caller;

	if (*stack || !symbols || kallsyms__is_empty(symbols->layout) ||
	    bpf_map_lookup_elem(bpf_map__fd(in->skel->maps.stacks), &id, ips))
		return *stack;
	while (nr < ARRAY_SIZE(ips) && ips[nr])
		nr++;
	caller = lock_code__find_caller(&symbols->lock_code, ips, nr);
	if (caller < nr)
		*stack = kernel_symbols__stack(symbols, ips + caller, nr - caller);
	return *stack;
}

/* Of the waits with no tracepoint, a trace takes what it would take live; and "why" any hang. */
static bool is_wanted(const struct inspector *in, const struct thread_details *details)
{
	const struct task_record *record = &details->record;
	const struct kernel_wait *wait = &details->kernel;

	if (!in->is_for_trace || !is_silent(wait->flags) ||
	    (kernel__silent_waits(in->opts) & silent_bit(wait->flags, wait->place.label)))
		return true;
	return (in->opts->capture & CAPTURE_CAUSES) && record->since &&
	       record->since + HANG_NS <= in->snapshot.time;
}

static void survey(struct inspector *in, void *data)
{
	struct kernel_waits *k = data;

	if (!k)
		return;
	map__clear(&k->faults);
	vec__for_each(details, &in->all_details) {
		const struct task_record *record = &details->record;
		struct faults *faults;

		if (!details->kernel.fault_lock)
			continue;
		faults = map__get(&k->faults, &details->kernel.fault_lock, sizeof(u64),
				  sizeof(*faults));
		if (!faults->nr++ || record->since < faults->since) {
			faults->since = record->since;
			faults->oldest = record->name.tid;
		}
	}
}

/*
 * A mapping's lock counts its readers, but does not name them. A fault may let go of it before it
 * sleeps, so those that took it are believed to have it only if the numbers agree.
 */
static u32 reader_of(const struct kernel_waits *k, const struct kernel_wait *wait)
{
	const struct faults *faults = map__find(&k->faults, &wait->lock, sizeof(wait->lock));

	return faults && faults->nr == wait->readers ? faults->oldest : 0;
}

static void explain(struct inspector *in, void *data, struct thread_snapshot *thread)
{
	const struct thread_details *details = inspector__details(in, thread);
	const struct kernel_wait *found = &details->kernel;
	struct snapshot_wait *wait = &thread->wait;
	struct kernel_waits *k = data;

	/* /proc leaves the locking code out of a stack, so any such sleep may be for a mutex. */
	if (thread->state == 'D' && !in->skel)
		snapshot__note(
			&in->snapshot,
			internf("the holders of kernel mutexes are unknown: %s", in->no_bpf));
	if (found->lock ? !is_wanted(in, details) : !found->stack || in->is_for_trace)
		return;
	need_symbols(in, k);
	thread->party.place.kernel_stack = stack_of(in, k, found->stack);
	if (!found->lock || kernel__is_clean_up(in->opts, thread->party.place.kernel_stack))
		return;
	wait->key = (struct row_key){
		.source = SOURCE_KERNEL,
		.type = lock_type__of_kernel_flags(found->flags),
		.addr = found->lock,
		.object = object_names__get(&k->objects, bpf_map__fd(in->skel->maps.objects),
					    found->object, thread->party.pid),
	};
	kernel_names__name_lock(&k->names, bpf_map__fd(in->skel->maps.slab_caches), found->flags,
				&found->place, &wait->key);
	wait->holder = found->owner ?: reader_of(k, found);
	if (!wait->holder)
		wait->cause = kernel__cause(found->flags, found->place.label);
	if (wait->cause == CAUSE_DISK)
		wait->flags |= WAIT_IS_FOR_IO;
}

static void close_finder(void *data)
{
	struct kernel_waits *k = data;

	k->names.symbols = k->own_symbols;
	kernel_names__release(&k->names);
	object_names__release(&k->objects);
	map__clear(&k->stacks);
	map__clear(&k->faults);
	free(k);
}

const struct lock_finder kernel_finder = {
	.survey = survey,
	.explain = explain,
	.close = close_finder,
};
