// SPDX-License-Identifier: GPL-2.0
/*
 * Forgets the processes that have ended, and closes their files.
 *
 * Forks share the unwind rules for the program's own code. So BPF can walk the stack of a new fork
 * without ever sending a sample, and if that fork is short-lived we first hear of it when it is
 * gone. Its addresses are then named from another fork of the same run.
 *
 * So while any fork of such a run lives, one stays in the cache: its representative. When that one
 * ends, another takes over: a cached fork if there is one, or else one that is found in /proc.
 */
#include "base/proc.h"
#include "base/units.h"
#include "symbol/process.h"

#include <malloc.h>
#include <unistd.h>

#define MANY_PROCESSES 1024
/* The last waits of a process are read a little after its end. */
#define KEEP_NS (3 * NSEC_PER_SEC)
/* An open file keeps its file system busy, and its blocks if it is deleted. */
#define PRUNE_NS (4 * NSEC_PER_SEC)

static bool is_running(const struct processes *all, u64 space)
{
	return process__space(space_pid(space)) == first_space(space) &&
	       !processes__era_is_past(all, space);
}

/* Leaves in @unrepresented the shared spaces that have no living fork in the cache. */
static void mark_ended(struct processes *all, struct map *unrepresented)
{
	struct process *process;

	map__for_each(process, &all->by_space) {
		u64 shared = shared_space(process->space);

		if (process->end_time || is_running(all, process->space))
			continue;
		process->end_time = now_ns();
		if (process->represents_forks)
			map__get(unrepresented, &shared, sizeof(shared), 0);
	}
	map__for_each(process, &all->by_space) {
		u64 shared = shared_space(process->space);
		void *entry = process->end_time ? NULL :
						  map__find(unrepresented, &shared, sizeof(shared));

		if (entry && process->objects.nr) {
			process->represents_forks = true;
			map__remove(unrepresented, entry);
		}
	}
}

static void find_representatives(struct processes *all, struct map *unrepresented)
{
	u64_vec pids = {};

	if (map__size(unrepresented))
		proc__list(0, &pids);
	for (size_t i = 0; i < pids.nr && map__size(unrepresented); i++) {
		u64 space = process__space(pids.at[i]), shared = shared_space(space);
		void *entry = space ? map__find(unrepresented, &shared, sizeof(shared)) : NULL;

		if (entry) {
			processes__get_current(all, space)->represents_forks = true;
			map__remove(unrepresented, entry);
		}
	}
	vec__free(&pids);
}

static void forget(struct processes *all, bool everything)
{
	struct process *process, *next;
	struct mapped_file *file, *next_file;

	map__clear(&all->lenders);
	map__for_each_safe(process, next, &all->by_space) {
		if (!everything && (!process->end_time || now_ns() - process->end_time < KEEP_NS)) {
			vec__for_each(object, &process->objects)
				object->file->in_use = true;
			processes__offer(all, process);
			continue;
		}
		vec__free(&process->objects);
		map__clear(&process->frames);
		map__remove(&all->by_space, process);
	}
	map__for_each_safe(file, next_file, &all->files) {
		if (file->in_use || (file->pins && !everything)) {
			file->in_use = false;
			continue;
		}
		map__clear(&file->frames);
		map__clear(&file->lock_names);
		map__clear(&file->thread_functions);
		map__clear(&file->goroutine_names);
		binary__close(file->binary);
		close(file->fd);
		if (file->root_fd > 0)
			close(file->root_fd);
		map__remove(&all->files, file);
	}
}

void processes__prune(struct processes *all)
{
	size_t files = map__size(&all->files);
	struct map unrepresented = {};

	if (map__size(&all->by_space) <= all->kept + MANY_PROCESSES &&
	    now_ns() - all->prune_time < PRUNE_NS)
		return;
	mark_ended(all, &unrepresented);
	find_representatives(all, &unrepresented);
	map__clear(&unrepresented);
	forget(all, false);
	/* A large program's symbols leave a hole that malloc() would keep. */
	if (map__size(&all->files) < files)
		malloc_trim(0);
	all->kept = map__size(&all->by_space);
	all->prune_time = now_ns();
}

void processes__release(struct processes *all)
{
	forget(all, true);
	processes__forget_locked(all);
}
