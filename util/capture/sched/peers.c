// SPDX-License-Identifier: GPL-2.0
/*
 * Who has the other end of a pipe or a local socket.
 *
 * The thread that ends a sleep shows itself. For a sleep that never ends, the descriptors of all
 * processes are searched, once. Only /proc's own links are read: a stat() of a file could hang.
 */
#include "base/intern.h"
#include "base/proc.h"
#include "base/text.h"
#include "bpf_skel/common/object_data.h"
#include "capture/sched/calls.h"
#include "capture/sched/threads.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define MAX_SEARCHES 32

/* The link of a descriptor has the permissions of its mode: @access is S_IRUSR or S_IWUSR. */
static bool has_open(u32 pid, const char *name, mode_t access)
{
	char path[64], target[PATH_MAX];
	struct dirent *entry;
	bool found = false;
	struct stat st;
	DIR *dir;

	snprintf(path, sizeof(path), "/proc/%u/fd", pid);
	dir = opendir(path);
	while (dir && !found && (entry = readdir(dir))) {
		ssize_t length = readlinkat(dirfd(dir), entry->d_name, target, sizeof(target) - 1);

		target[MAX(length, 0)] = '\0';
		found = !strcmp(target, name) &&
			!fstatat(dirfd(dir), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) &&
			(st.st_mode & access);
	}
	if (dir)
		closedir(dir);
	return found;
}

/* The sleeper's own process counts only if there is no other: it may just have kept a copy. */
static struct thread search(const char *name, mode_t access, u32 own)
{
	struct task_stat stat;
	u64_vec pids = {};
	u32 found = 0;

	proc__list(0, &pids);
	vec__for_each(pid, &pids) {
		if ((!found || *pid != own) && has_open(*pid, name, access))
			found = *pid;
	}
	vec__free(&pids);
	if (!found || !proc__stat(found, &stat))
		return (struct thread){};
	return (struct thread){ intern(stat.comm), found, found };
}

struct thread threads__find_peer(struct threads_source *ts, const struct cycle_record *record)
{
	struct thread *peer = map__find(&ts->peers, &record->object, sizeof(record->object));
	const char *call = call__of(record->call)->name;
	struct object object;

	if (peer)
		return *peer;
	if ((record->activity != ACTIVITY_PIPE && record->activity != ACTIVITY_SOCKET) ||
	    map__size(&ts->peers) >= MAX_SEARCHES ||
	    bpf_map_lookup_elem(lock_contention__map_fd(&ts->con, "objects"), &record->object,
				&object))
		return (struct thread){};
	peer = map__add(&ts->peers, &record->object, sizeof(record->object), sizeof(*peer));
	if (object.peer_inode)
		*peer = search(internf("socket:[%llu]", object.peer_inode), S_IRUSR,
			       record->task.pid);
	else if (record->activity == ACTIVITY_PIPE && call &&
		 (starts_with(call, "read") || starts_with(call, "write")))
		*peer = search(
			lock_contention__object(&ts->con, record->object, record->task.pid) ?: "",
			*call == 'r' ? S_IWUSR : S_IRUSR, record->task.pid);
	return *peer;
}
