// SPDX-License-Identifier: GPL-2.0
/*
 * A POSIX lock is its taker's. Any other file lock belongs to the open file, and so to every
 * process that has inherited a descriptor of it, while the kernel goes on naming the taker.
 *
 * Of those, the holder is the taker, or else the eldest. But one that only waits for its child, as
 * flock(1) does, lets go when that ends, so then the child is the one to look at.
 *
 * Limits:
 * - For a lock that is older than the trace, the kernel names only a process. A thread that is not
 *   parked is picked, and a note says so.
 * - Holders are found by their descriptors, so one is missed if only a mapping, a message on a
 *   socket or another machine keeps the file open.
 */
#include "locks/file/sharers.h"
#include "base/intern.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/bpf/iterator.h"

#include <bpf/bpf.h>
#include <sys/syscall.h>

/* A script's command that has run for this long is what the script is busy with. */
#define LASTING_NS (500 * NSEC_PER_MSEC)
#define MAX_THREADS_READ 64
#define MAX_GENERATIONS 32

struct open_file {
	VEC(struct file_sharer) sharers;
	u32 guessed_pid, guessed_tid;
};

static void add(struct sharers *sharers, const struct file_sharer *sharer)
{
	struct open_file *file = map__find(&sharers->by_file, &sharer->file, sizeof(u64));

	/* The descriptors of a process come one after another. */
	if (file && (!file->sharers.nr ||
		     file->sharers.at[file->sharers.nr - 1].name.pid != sharer->name.pid))
		vec__push(&file->sharers, *sharer);
}

void sharers__search(struct sharers *sharers, const u64_vec *files)
{
	struct file_sharer sharer;
	FILE *list;

	sharers__release(sharers);
	vec__for_each(file, files) {
		map__get(&sharers->by_file, file, sizeof(*file), sizeof(struct open_file));
		bpf_map_update_elem(sharers->sought_fd, file, &(u8){ 0 }, BPF_ANY);
	}
	list = iterator__open(sharers->link);
	while (iterator__next(list, &sharer, sizeof(sharer)))
		add(sharers, &sharer);
	vec__for_each(file, files)
		bpf_map_delete_elem(sharers->sought_fd, file);
}

bool sharers__were_sought(const struct sharers *sharers, u64 file)
{
	return map__find(&sharers->by_file, &file, sizeof(file));
}

static const struct file_sharer *taker_or_eldest(const struct open_file *file,
						 const struct held_file *held)
{
	const struct file_sharer *eldest = NULL;

	vec__for_each(sharer, &file->sharers) {
		if (sharer->kernel_pid == held->taker_pid)
			return sharer;
		if (!eldest || sharer->started < eldest->started)
			eldest = sharer;
	}
	return held->is_of_process ? NULL : eldest;
}

/* The only child that has the file too, if @parent does nothing but wait for a child. */
static const struct file_sharer *awaited_child(const struct open_file *file,
					       const struct file_sharer *parent)
{
	const struct file_sharer *child = NULL;

	if (parent->call != SYS_wait4 && parent->call != SYS_waitid)
		return NULL;
	vec__for_each(sharer, &file->sharers) {
		if (sharer->parent != parent->name.pid)
			continue;
		if (child)
			return NULL;
		child = sharer;
	}
	return child;
}

static const struct file_sharer *descend(const struct sharers *sharers,
					 const struct open_file *file, const struct held_file *held,
					 const struct file_sharer *holder)
{
	for (int i = 0; i < MAX_GENERATIONS && !held->is_of_process; i++) {
		const struct file_sharer *child = awaited_child(file, holder);

		if (!child || (holder->kernel_pid != held->taker_pid &&
			       (!sharers->is_for_moment || now_ns() - child->started < LASTING_NS)))
			break;
		holder = child;
	}
	return holder;
}

/* A thread that waits for a file lock is the least likely, and then one that is parked. */
static int likelihood(u32 tid)
{
	char line[LINE_MAX_BYTES];
	struct task_stat stat;
	long call;

	if (!proc__stat(tid, &stat) || stat.state == 'Z')
		return 0;
	if (stat.state != 'S' || !text__read_file(line, "/proc/%u/syscall", tid))
		return 4;
	call = strtol(line, NULL, 10);
	if (call == SYS_flock || call == SYS_fcntl)
		return 1;
	return call == SYS_futex ? 2 : 3;
}

static u32 guess_thread(struct sharers *sharers, const struct file_sharer *holder)
{
	u32 best = holder->name.tid;
	u64_vec tids = {};
	int highest = 0;

	proc__list(holder->name.pid, &tids);
	for (size_t i = 0; tids.nr > 1 && i < MIN(tids.nr, MAX_THREADS_READ); i++) {
		int score = likelihood(tids.at[i]);

		if (score > highest) {
			highest = score;
			best = tids.at[i];
		}
	}
	sharers->has_guessed |= tids.nr > 1;
	vec__free(&tids);
	return best;
}

static struct thread thread_of(const struct file_sharer *sharer)
{
	return (struct thread){ intern_n(sharer->name.comm, COMM_LEN), sharer->name.pid,
				sharer->name.tid };
}

struct thread sharers__holder(struct sharers *sharers, const struct held_file *held)
{
	struct open_file *file = map__find(&sharers->by_file, &held->file, sizeof(u64));
	const struct file_sharer *holder = file ? taker_or_eldest(file, held) : NULL;
	struct task_stat stat;

	if (!holder)
		return (struct thread){};
	holder = descend(sharers, file, held, holder);
	if (holder->name.tid == held->taker.id)
		return thread_of(holder);
	if (holder->name.pid == held->taker.pid && !proc__is_gone(held->taker.id))
		return held->taker;
	if (file->guessed_pid != holder->name.pid) {
		file->guessed_pid = holder->name.pid;
		file->guessed_tid = guess_thread(sharers, holder);
	}
	if (file->guessed_tid != holder->name.tid && proc__stat(file->guessed_tid, &stat))
		return (struct thread){ intern(stat.comm), holder->name.pid, file->guessed_tid };
	return thread_of(holder);
}

void sharers__release(struct sharers *sharers)
{
	struct open_file *file;

	map__for_each(file, &sharers->by_file)
		vec__free(&file->sharers);
	map__clear(&sharers->by_file);
}
