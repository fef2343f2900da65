// SPDX-License-Identifier: GPL-2.0
/*
 * The file locks that threads are queued for, or poll for. No path is opened, or even looked up.
 *
 * Polling shows only to a probe, so "stuck" watches from its first look on, and for longer if a
 * thread was refused at once. A trace has its own probes for that.
 */
#include "analysis/hangs.h"
#include "base/intern.h"
#include "capture/bpf/features.h"
#include "capture/bpf/iterator.h"
#include "capture/bpf/object_names.h"
#include "capture/bpf/skeleton.h"
#include "capture/snapshot/inspector.h"
#include "locks/file/calls.h"
#include "locks/file/sharers.h"

#include <bpf/libbpf.h>

#include "file_waits.skel.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

/* SQLite tries every 100 ms at the least. Whatever pauses for much longer only probes. */
#define WATCH_NS (150 * NSEC_PER_MSEC)
#define LONGEST_PAUSE_NS (300 * NSEC_PER_MSEC)
/* The search for holders is the costly part of a look, so one serves several. */
#define BETWEEN_SEARCHES_NS (250 * NSEC_PER_MSEC)

struct file_finder {
	struct file_waits_bpf *skel;
	const char *lack; /* why there is none, once that has been tried */
	struct sharers sharers;
	struct object_names names;
	struct map waits; /* of struct file_wait, by thread, in this look */
	u64 watched_from, searched;
};

static bool attach(struct file_waits_bpf *skel, const struct inspector *in, bool watches)
{
	struct trace_config *cfg = (void *)&skel->rodata->cfg;

	cfg->pid_ns = in->evlist->pid_ns;
	cfg->names_objects = true;
	skel->rodata->longest_pause_ns = LONGEST_PAUSE_NS;
	for (int call = 0; call < NR_CALL_NUMBERS; call++)
		skel->rodata->call_may_wait[call] = may_wait_for_file_lock(call);
	bpf_map__set_max_entries(skel->maps.objects, MAX_OBJECTS);
	bpf_program__set_autoload(skel->progs.follow_fork, false);
	bpf_program__set_autoload(skel->progs.on_flock, watches);
	bpf_program__set_autoload(skel->progs.on_posix, watches);
	bpf_program__set_autoload(skel->progs.on_lease_refusal, watches);
	return !skeleton__load(skel->skeleton, cfg) && !file_waits_bpf__attach(skel);
}

static void load(const struct inspector *in, struct file_finder *f, bool watches)
{
	f->lack = in->no_bpf;
	f->skel = f->lack ? NULL : skeleton__open(file_waits);
	if (f->skel && attach(f->skel, in, watches)) {
		f->sharers.link = f->skel->links.list_sharers;
		f->sharers.sought_fd = bpf_map__fd(f->skel->maps.sought_files);
		f->watched_from = watches ? now_ns() : 0;
		return;
	}
	file_waits_bpf__destroy(f->skel);
	f->skel = NULL;
	f->lack = f->lack ?: "the kernel refused the BPF program";
}

static void *open_finder(struct inspector *in)
{
	struct file_finder *f = xzalloc(1, sizeof(*f));

	f->sharers.is_for_moment = !in->is_for_trace;
	if (!in->is_for_trace)
		load(in, f, true);
	/* The queues can be read without the tracepoints. */
	if (!in->is_for_trace && !f->skel)
		load(in, f, false);
	return f;
}

static void add_wait(struct file_finder *f, const struct file_wait *wait)
{
	*(struct file_wait *)map__get(&f->waits, &wait->tid, sizeof(u32), sizeof(*wait)) = *wait;
}

static void list_queued(struct file_finder *f)
{
	FILE *list = iterator__open(f->skel->links.list_waits);
	struct file_wait wait;

	while (iterator__next(list, &wait, sizeof(wait)))
		add_wait(f, &wait);
}

static void list_polling(struct inspector *in, struct file_finder *f)
{
	int fd = bpf_map__fd(f->skel->maps.refusals);
	u32 id, *previous = NULL;
	struct file_wait wait;

	in->watch_until = 0;
	for (int n = 0; n < MAX_TRYING_THREADS && !bpf_map_get_next_key(fd, previous, &id); n++) {
		const struct thread_snapshot *thread;

		previous = &id;
		if (bpf_map_lookup_elem(fd, &id, &wait) ||
		    wait.last_try + LONGEST_PAUSE_NS < in->snapshot.time)
			continue;
		thread = snapshot__thread(&in->snapshot, wait.tid);
		if (!thread || thread->state == 'Z')
			continue;
		/* Only a try shows that it has not given up. */
		if (thread->is_target && wait.first_try < f->watched_from + WATCH_NS &&
		    wait.last_try < wait.first_try + HANG_NS)
			in->watch_until =
				MAX(in->watch_until, wait.last_try + LONGEST_PAUSE_NS + 1);
		if (wait.first_try != wait.last_try)
			add_wait(f, &wait);
	}
}

static void search_holders(const struct inspector *in, struct file_finder *f)
{
	bool is_due = in->snapshot.time - f->searched >= BETWEEN_SEARCHES_NS;
	const struct file_wait *wait;
	u64_vec files = {};

	map__for_each(wait, &f->waits) {
		vec__push(&files, wait->blocker.file);
		is_due |= !sharers__were_sought(&f->sharers, wait->blocker.file);
	}
	if (files.nr && is_due) {
		sharers__search(&f->sharers, &files);
		f->searched = in->snapshot.time;
	}
	vec__free(&files);
}

static void survey(struct inspector *in, void *data)
{
	struct file_finder *f = data;
	bool has_candidate = false;

	map__clear(&f->waits);
	vec__for_each(details, &in->all_details)
		has_candidate |= details->record.state == 'S' &&
				 may_wait_for_file_lock(details->record.call);
	if (has_candidate && !f->skel && !f->lack)
		load(in, f, false);
	if (f->skel && f->watched_from)
		list_polling(in, f);
	else if (!in->is_for_trace)
		snapshot__note(&in->snapshot,
			       internf("programs that poll for a file lock are not seen: %s",
				       f->lack ?: features[FEATURE_FILELOCK_TRACEPOINTS].lack));
	if (has_candidate && f->skel)
		list_queued(f);
	search_holders(in, f);
}

/* The call alone tells the type and the descriptor. */
static void explain_by_call(struct inspector *in, const struct file_finder *f,
			    struct thread_snapshot *thread)
{
	const struct task_record *record = &inspector__details(in, thread)->record;
	char link[64], path[PATH_MAX];
	enum lock_kind kind;
	ssize_t length;

	if (thread->state == 'S' && record->call == SYS_flock)
		kind = KIND_FILE_FLOCK;
	else if (thread->state == 'S' && record->call == SYS_fcntl &&
		 ((int)record->args[1] == F_SETLKW || (int)record->args[1] == F_OFD_SETLKW))
		kind = (int)record->args[1] == F_SETLKW ? KIND_FILE_POSIX : KIND_FILE_OFD;
	else
		return;
	snprintf(link, sizeof(link), "/proc/%u/fd/%d", thread->party.tid, (int)record->args[0]);
	length = readlink(link, path, sizeof(path));
	thread->wait.key = (struct row_key){ .source = SOURCE_FILE,
					     .type = lock_kind__type(kind),
					     .lock = length > 0 ? intern_n(path, length) : NULL };
	if (f->lack)
		snapshot__note(&in->snapshot,
			       internf("the holders of file locks are unknown: %s", f->lack));
}

static u32 holder_of(struct inspector *in, struct file_finder *f,
		     const struct file_blocker *blocker)
{
	const struct held_file held = { .file = blocker->file,
					.taker_pid = blocker->taker_pid,
					.is_of_process = blocker->type == FILE_POSIX };
	u32 holder = sharers__holder(&f->sharers, &held).id;

	if (f->sharers.has_guessed)
		snapshot__note(&in->snapshot, GUESSED_THREAD);
	if (!holder && blocker->file)
		snapshot__note(
			&in->snapshot,
			"no process in sight has a descriptor of a locked file: a mapping, a "
			"message on a socket, or a process outside our pid namespace keeps it");
	return holder;
}

static void explain(struct inspector *in, void *data, struct thread_snapshot *thread)
{
	struct file_finder *f = data;
	const struct file_wait *wait = map__find(&f->waits, &thread->party.tid, sizeof(u32));

	if (!wait) {
		explain_by_call(in, f, thread);
		return;
	}
	thread->wait.key = (struct row_key){
		.source = SOURCE_FILE,
		.type = lock_kind__type(KIND_FILE_FLOCK + wait->type),
		.lock = object_names__get(&f->names, bpf_map__fd(f->skel->maps.objects), wait->path,
					  wait->tid),
		.addr = wait->inode_number,
	};
	thread->wait.holder = holder_of(in, f, &wait->blocker);
	thread->wait.since = wait->first_try;
	thread->wait.stream_lock = wait->demand;
	if (wait->first_try)
		thread->wait.flags |= WAIT_SPANS_SLEEPS;
	/* The kernel revokes a lease in the end, and a program that polls may give up. */
	if (wait->first_try || wait->type == FILE_LEASE)
		thread->wait.flags |= WAIT_HAS_TIMEOUT;
}

static void close_finder(void *data)
{
	struct file_finder *f = data;

	sharers__release(&f->sharers);
	object_names__release(&f->names);
	map__clear(&f->waits);
	file_waits_bpf__destroy(f->skel);
	free(f);
}

const struct lock_finder file_finder = {
	.open = open_finder,
	.survey = survey,
	.explain = explain,
	.close = close_finder,
	.watch_ns = WATCH_NS,
};
