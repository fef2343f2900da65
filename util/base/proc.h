/* SPDX-License-Identifier: GPL-2.0 */
/* What /proc says of tasks and mounts. Nothing here prints an error. */
#ifndef PERF_LOCKS_BASE_PROC_H
#define PERF_LOCKS_BASE_PROC_H

#include "base/vec.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/types.h>

struct task_stat {
	char comm[64];
	char state;   /* as in ps */
	bool is_fork; /* that has run no other program since */
	u32 parent, nr_threads;
	u64 start_time; /* tells it from a later task with the same id */
	u64 start_code, end_code;
	u64 start_stack; /* 0 in a task that has ended, or that we may not read */
};

struct task_status {
	u32 pid;    /* of its process */
	u32 own_id; /* in its own pid namespace */
	u64 switches;
};

struct mapping {
	u64 start, end, offset, inode;
	bool is_code;
	char *path; /* in the line; without the mark of a deleted file */
};

static inline bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* These take the id of any thread, and are false if it is gone. */
bool proc__stat(pid_t id, struct task_stat *stat);
bool proc__status(pid_t id, struct task_status *status);
/* The process that a thread belongs to; 0 if it is gone. */
pid_t proc__process_of(pid_t id);
bool proc__is_gone(pid_t id);
/* Raises the current thread's priority, if we may and nobody has chosen another. */
void proc__hasten_thread(void);
/* Has the calling thread get a CPU as soon as it wakes, on kernels that let it ask for that. */
void proc__shorten_slice(void);
/* Of the whole machine, in all namespaces; 0 if that cannot be read. */
u64 proc__nr_threads(void);

/* Summed over the machine's CPUs. What a hypervisor has taken is in neither. */
struct cpu_times {
	u64 all_ns, idle_ns, nr_switches;
};

/* Since the boot; zeros if that cannot be read. */
struct cpu_times proc__cpu_times(void);
/* Appends the ids of a process's threads; for 0, those of all processes. */
void proc__list(pid_t pid, u64_vec *ids);
/* Where a file system of that type is mounted, interned; or NULL. */
const char *proc__mount_point(const char *type);

struct mount {
	const char *root,
		*point; /* interned: a directory of the file system, and where it is seen */
};

typedef VEC(struct mount) mount_vec;

/* Appends the mounts of a device that the task @id sees; for 0, those that we see. */
void proc__mounts_of(pid_t id, u32 major, u32 minor, mount_vec *mounts);

/* For /proc/ID/stat, /proc/ID/status and a line of /proc/ID/maps. */
bool task_stat__parse(struct task_stat *stat, const char *text);
bool task_status__parse(struct task_status *status, FILE *in);
bool mapping__parse(struct mapping *mapping, char *line);

#endif
