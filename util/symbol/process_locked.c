// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps us from hanging with a process whose mmap_lock is held for good.
 *
 * To read its mappings or its memory is to take that lock, with no time limit. That it is taken now
 * tells nothing, since in a storm it always is. So a thread is sent ahead, and the process is left
 * alone for as long as that has not come back. Its sleep is one that our exit can end.
 *
 * The answer is trusted for a moment only, since a hang may begin while a large file is being read.
 */
#include "base/proc.h"
#include "base/units.h"
#include "symbol/process.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#define PATIENCE_NS (200 * NSEC_PER_MSEC)
#define TRUSTED_NS (2 * NSEC_PER_MSEC)

/* The kernel takes the lock to look for such a mapping. */
static void *take_mmap_lock(void *tid)
{
	struct stat unused;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%ld/map_files/1-2", (long)tid);
	lstat(path, &unused);
	return NULL;
}

static bool start_tester(pthread_t *tester, pid_t tid)
{
	sigset_t all, before;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	err = pthread_create(tester, NULL, take_mmap_lock, (void *)(long)tid);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return !err;
}

static bool tester_is_blocked(struct processes *all, pid_t pid)
{
	pthread_t *tester = map__find(&all->testers, &pid, sizeof(pid));

	if (tester && pthread_tryjoin_np(*tester, NULL))
		return true;
	if (tester)
		map__remove(&all->testers, tester);
	return false;
}

static bool tester_returns(struct processes *all, pid_t pid, pid_t tid)
{
	const struct timespec limit = deadline_in(all->patience_ns ?: PATIENCE_NS);
	pthread_t tester;

	if (!start_tester(&tester, tid) ||
	    !pthread_clockjoin_np(tester, NULL, CLOCK_MONOTONIC, &limit))
		return true;
	*(pthread_t *)map__add(&all->testers, &pid, sizeof(pid), sizeof(tester)) = tester;
	return false;
}

bool processes__is_locked(struct processes *all, pid_t pid, pid_t tid)
{
	struct task_stat stat;

	if (tester_is_blocked(all, pid))
		return true;
	if (all->unlocked_pid == pid && now_ns() - all->unlocked_time < TRUSTED_NS)
		return false;
	/* Short-lived programs mostly have one thread, and there is no time to lose with them. */
	if (proc__stat(tid, &stat) && (stat.nr_threads > 1 || stat.state == 'D') &&
	    !tester_returns(all, pid, tid))
		return true;
	processes__note_unlocked(all, pid);
	return false;
}

void processes__note_unlocked(struct processes *all, pid_t pid)
{
	all->unlocked_pid = pid;
	all->unlocked_time = now_ns();
}

void processes__forget_locked(struct processes *all)
{
	pthread_t *tester;

	map__for_each(tester, &all->testers)
		pthread_detach(*tester);
	map__clear(&all->testers);
}
