// SPDX-License-Identifier: GPL-2.0
/* Lists threads: by BPF in microseconds each, or else from /proc, which tells less. */
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/text.h"
#include "capture/bpf/features.h"
#include "capture/bpf/iterator.h"
#include "capture/bpf/skeleton.h"
#include "capture/snapshot/inspector.h"
#include "target/cgroup.h"

#include <bpf/libbpf.h>

#include "blocked.skel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char *explain_no_bpf(void)
{
	for (enum feature i = 0; i < NR_FEATURES; i++) {
		if ((LOAD_FEATURES & BIT(i)) && !feature__present(i))
			return features[i].lack;
	}
	return "the kernel refused the BPF program";
}

void thread_list__open(struct inspector *in)
{
	bool reads_loops = !in->is_for_trace && (in->opts->sources & BIT(SOURCE_PTHREAD));
	struct blocked_bpf *skel;

	features__quiet_libbpf();
	skel = skeleton__open(blocked);
	if (skel) {
		struct trace_config *cfg = (void *)&skel->rodata->cfg;

		cfg->pid_ns = in->evlist->pid_ns;
		vec__for_each(id, &in->evlist->cgroups)
			cfg->cgroup_filter[cfg->nr_cgroups++] = *id;
		kernel_waits__configure(in, skel);
		bpf_program__set_autoload(skel->progs.follow_fork, false);
		bpf_program__set_autoload(skel->progs.read_loop, reads_loops);
		bpf_program__set_autoload(skel->progs.list_ends, !in->is_for_trace);
		bpf_program__set_autoload(skel->progs.on_wakeup, in->is_for_trace);
		bpf_program__set_autoload(skel->progs.on_switch, in->is_for_trace);
		if (in->is_for_trace && in->opts->chain)
			probe_chain__join(in->opts->chain, skel->obj, cfg, false);
	}
	if (skel && !skeleton__load(skel->skeleton, (void *)&skel->rodata->cfg))
		skel->links.list_threads = bpf_program__attach(skel->progs.list_threads);
	if (skel && skel->links.list_threads) {
		in->skel = skel;
		if (!in->is_for_trace)
			in->unwinder->ends.program = skel->progs.list_ends;
		in->loops.program = reads_loops ? skel->progs.read_loop : NULL;
		in->loops.reading = &skel->bss->loop_reading;
		in->loops.processes = &in->unwinder->processes;
		return;
	}
	blocked_bpf__destroy(skel);
	in->no_bpf = explain_no_bpf();
}

static bool is_target(const struct inspector *in, const struct task_record *record)
{
	const struct evlist *evlist = in->evlist;

	if (!(record->flags & TASK_IS_IN_CGROUPS) || record->name.pid == in->own_pid)
		return false;
	return (!evlist->pids.nr && !evlist->tids.nr) ||
	       u64_vec__has(&evlist->pids, record->name.pid) ||
	       u64_vec__has(&evlist->tids, record->name.tid);
}

struct thread_snapshot *thread_list__append(struct inspector *in,
					    const struct thread_details *details)
{
	const struct task_record *record = &details->record;
	struct thread_snapshot *thread = snapshot__add(&in->snapshot, record->name.tid);

	thread->party.comm = intern_n(record->name.comm, COMM_LEN);
	thread->party.pid = record->name.pid;
	thread->state = record->state;
	thread->switches = record->switches;
	thread->is_target = is_target(in, record);
	vec__push(&in->all_details, *details);
	inspector__learn_id(in, record);
	return thread;
}

static void list_by_bpf(struct inspector *in)
{
	FILE *list = iterator__open(in->skel->links.list_threads);
	struct listed_thread thread;

	if (!list)
		snapshot__note(&in->snapshot,
			       internf("the threads cannot be listed: %s", strerror(errno)));
	while (iterator__next(list, &thread, sizeof(thread)))
		thread_list__append(
			in, &(struct thread_details){ thread.task, .kernel = thread.kernel });
}

/* The call's number and its six arguments, if it is in one; then sp and ip. False if it runs. */
static bool read_call(struct task_record *record)
{
	char line[LINE_MAX_BYTES], *at = line;
	u64 words[9];
	size_t nr = 0;

	if (!text__read_file(line, "/proc/%u/syscall", record->name.tid))
		return true;
	if (!strcmp(line, "running"))
		return false;
	while (*at && nr < ARRAY_SIZE(words))
		words[nr++] = strtoull(at, &at, 0);
	if (nr < 3)
		return true;
	record->regs.ip = words[nr - 1];
	record->regs.sp = words[nr - 2];
	if (nr == ARRAY_SIZE(words)) {
		record->call = words[0];
		memcpy(record->args, words + 1, sizeof(record->args));
	}
	return true;
}

void thread_list__add(struct inspector *in, u32 tid)
{
	struct task_record record = { .name.tid = tid, .call = -1 };
	struct task_status status;
	struct task_stat stat;

	if (in->skel || snapshot__thread(&in->snapshot, tid) || !proc__status(tid, &status) ||
	    !proc__stat(tid, &stat))
		return;
	memcpy(record.name.comm, stat.comm, COMM_LEN - 1);
	record.name.pid = status.pid;
	record.parent = stat.parent;
	record.own_id = status.own_id;
	record.switches = status.switches;
	record.state = stat.state;
	if (cgroup__has_task(&in->evlist->cgroups, tid))
		record.flags |= TASK_IS_IN_CGROUPS;
	if (!read_call(&record))
		record.flags |= TASK_IS_ON_CPU;
	record.space = process__space(record.name.pid);
	thread_list__append(in, &(struct thread_details){ .record = record });
}

void thread_list__take(struct inspector *in)
{
	const u64_vec *pids = &in->evlist->pids;
	u64_vec all = {}, tids = {};

	if (in->skel) {
		list_by_bpf(in);
		return;
	}
	if (!pids->nr) {
		proc__list(0, &all);
		pids = &all;
	}
	vec__for_each(pid, pids)
		proc__list(*pid, &tids);
	vec__for_each(tid, &tids)
		thread_list__add(in, *tid);
	vec__free(&tids);
	vec__free(&all);
}

/* In this order: a thread that was asleep at the first read, and has not switched, never woke. */
bool thread_list__has_run_since(const struct thread_details *details)
{
	struct task_record again = details->record;
	struct task_status status;

	return !read_call(&again) || !proc__status(again.name.tid, &status) ||
	       status.switches != again.switches;
}

void thread_list__close(struct inspector *in)
{
	blocked_bpf__destroy(in->skel);
}
