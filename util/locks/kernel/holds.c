// SPDX-License-Identifier: GPL-2.0
#include "locks/kernel/holds.h"
#include "base/intern.h"
#include "base/msg.h"
#include "bpf_skel/kernel/lock_hold_data.h"
#include "capture/bpf/features.h"
#include "capture/bpf/opts.h"
#include "capture/bpf/skeleton.h"
#include "symbol/kernel_types.h"

#include "lock_hold.skel.h"

#include <bpf/btf.h>

#define MAX_NAMES 3

static const struct {
	const char *program;
	enum lock_form form;
	const char *names[MAX_NAMES];
} functions[NR_LOCK_FUNCTIONS] = {
#define FUNCTION_ENTRY(program, type, form, section, ...) { #program, form, { __VA_ARGS__ } },
	LOCK_FUNCTIONS(FUNCTION_ENTRY)
};

static const struct contention_ops contention_ops = {
	.source = SOURCE_KERNEL,
	.job = "time kernel lock holds",
	.name_stack = kernel_counter__name_stack,
	.describe = kernel_counter__describe,
	.name_lock = kernel_counter__name_lock,
};

static bool uses_fentry(void)
{
	return !test_setting("PERF_LOCKS_NO_FENTRY") && feature__present(FEATURE_FENTRY);
}

int kernel_holds__check(void)
{
	if (uses_fentry() || feature__present(FEATURE_KPROBES))
		return 0;
	return fail(
		ENOTSUP,
		"cannot %s: this kernel refuses fentry programs and has no kprobes.\n"
		"Waits and their holders can still be measured: use 'contention' or 'contention -o', without --hold.",
		contention_ops.job);
}

static bool is_hidden(size_t function __maybe_unused)
{
#ifdef INJECT_FAULTS
	return function + 1 == test_setting("PERF_LOCKS_HIDE_FUNCTION");
#else
	return false;
#endif
}

/* The name that this kernel has for each function, or NULL. */
static void find_functions(const char *names[NR_LOCK_FUNCTIONS])
{
	struct btf *btf = kernel_types__get();

	for (size_t i = 0; i < NR_LOCK_FUNCTIONS; i++) {
		names[i] = NULL;
		if (!btf || is_hidden(i))
			continue;
		for (size_t n = 0; n < MAX_NAMES && functions[i].names[n] && !names[i]; n++) {
			if (btf__find_by_name_kind(btf, functions[i].names[n], BTF_KIND_FUNC) > 0)
				names[i] = functions[i].names[n];
		}
	}
	kernel_types__put(btf);
}

static struct bpf_program *program_of(const struct kernel_holds *holds, size_t i)
{
	return lock_contention__program(&holds->kc.con, functions[i].program);
}

static bool keep(struct kernel_holds *holds, struct bpf_link *link)
{
	return link && !lock_contention__keep_link(&holds->kc.con, link, "");
}

static bool attach_function(struct kernel_holds *holds, size_t i, const char *name)
{
	EMPTY_OPTS(bpf_kprobe_opts, entry);
	EMPTY_OPTS(bpf_kprobe_opts, exit);

	entry.bpf_cookie = exit.bpf_cookie = i;
	exit.retprobe = true;
	if (uses_fentry())
		return keep(holds, bpf_program__attach(program_of(holds, i)));
	return (functions[i].form >= FORM_RELEASE ||
		keep(holds, bpf_program__attach_kprobe_opts(holds->skel->progs.probe_return, name,
							    &exit))) &&
	       keep(holds,
		    bpf_program__attach_kprobe_opts(holds->skel->progs.probe_entry, name, &entry));
}

static int attach(struct kernel_holds *holds, const char *const *names)
{
	const char *missing = NULL;

	for (size_t i = 0; i < NR_LOCK_FUNCTIONS; i++) {
		if (names[i] ? attach_function(holds, i, names[i]) : i >= NR_USUAL_FUNCTIONS)
			continue;
		if (i < NR_RELEASE_FUNCTIONS)
			return fail(ENOENT, "cannot %s: %s cannot be probed", contention_ops.job,
				    functions[i].names[0]);
		missing = missing ? internf("%s, %s", missing, functions[i].names[0]) :
				    functions[i].names[0];
	}
	if (missing)
		holds->gap =
			internf("holds that begin in %s are not timed: that cannot be probed here",
				missing);
	return 0;
}

int kernel_holds__prepare(struct kernel_holds *holds, struct kernel_names *names,
			  const struct trace_config *filter, const struct evlist *evlist)
{
	struct lock_contention *con = &holds->kc.con;
	const char *found[NR_LOCK_FUNCTIONS];
	int err;

	pr_warn("timing holds makes every kernel mutex and rwsem cost microseconds");
	holds->skel = skeleton__open(lock_hold);
	if (!holds->skel)
		return fail_errno("cannot open the BPF object");
	*con = LOCK_CONTENTION_INIT(&contention_ops, holds->skel);
	kernel_counter__configure(&holds->kc, names, (void *)&holds->skel->rodata->naming);
	memcpy(con->cfg->lock_filter, filter->lock_filter, sizeof(filter->lock_filter));
	con->cfg->nr_lock_ranges = filter->nr_lock_ranges;
	find_functions(found);
	for (size_t i = 0; i < NR_LOCK_FUNCTIONS; i++) {
		bpf_program__set_autoload(program_of(holds, i), found[i] && uses_fentry());
		if (found[i] && uses_fentry())
			bpf_program__set_attach_target(program_of(holds, i), 0, found[i]);
	}
	bpf_program__set_autoload(holds->skel->progs.probe_entry, !uses_fentry());
	bpf_program__set_autoload(holds->skel->progs.probe_return, !uses_fentry());
	err = lock_contention_prepare(con, names->opts, evlist);
	err = err ?: lock_contention__await(con, evlist);
	err = err ?: program__run(holds->skel->progs.find_profiler, -1);
	return err ?: attach(holds, found);
}

int kernel_holds__read(struct kernel_holds *holds, struct profile *into)
{
	struct lock_contention *con = &holds->kc.con;
	struct bpf_program *program;
	u64 misses = 0;
	int err = con->stop_time ? program__run(holds->skel->progs.check_open_holds, -1) : 0;

	err = err ?: lock_contention_read(con, into);
	bpf_object__for_each_program(program, holds->skel->obj)
		misses += bpf_program__autoload(program) ? program__misses(program) : 0;
	lock_contention__report_loss(con, LOSS_HOLD,
				     lock_contention__sum(con, lost[LOSS_HOLD]) + misses, into);
	lock_contention__report_cost(con, 0, into);
	if (holds->gap)
		profile__note(into, holds->gap);
	return err;
}

void kernel_holds__release(struct kernel_holds *holds)
{
	lock_contention_finish(&holds->kc.con);
	lock_hold_bpf__destroy(holds->skel);
}
