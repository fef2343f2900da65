// SPDX-License-Identifier: GPL-2.0
#include "capture/ends.h"
#include "base/intern.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/bpf/iterator.h"
#include "capture/bpf/object_names.h"
#include "capture/sched/calls.h"
#include "symbol/process.h"

#include <bpf/libbpf.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_ENDS 131072
#define MAX_SHARERS 16
#define MAX_OWN_DESCRIPTORS 64

static const struct pace pace = { 10 * NSEC_PER_MSEC, 0, 200, 4 * NSEC_PER_SEC };

static int compare_ends(const void *left, const void *right)
{
	const struct end_record *a = left, *b = right;

	return CMP(a->id, b->id) ?: CMP(a->pid, b->pid);
}

/* False if that must wait. */
static bool list_again(struct ends *ends)
{
	u64 now = now_ns(), spent = thread_cpu_ns();
	struct end_record end;
	FILE *list;

	if (!ends->program || now < ends->pacer.next)
		return false;
	ends->link = ends->link ?: bpf_program__attach_iter(ends->program, NULL);
	list = ends->link ? iterator__open(ends->link) : NULL;
	ends->list.nr = 0;
	map__clear(&ends->by_descriptor);
	while (iterator__next(list, &end, sizeof(end))) {
		if (end.pid && ends->list.nr < MAX_ENDS)
			vec__push(&ends->list, end);
	}
	vec__sort(&ends->list, compare_ends);
	for (size_t i = 0; i < ends->list.nr; i++) {
		const u32 key[] = { ends->list.at[i].pid, ends->list.at[i].fd };

		*(size_t *)map__get(&ends->by_descriptor, key, sizeof(key), sizeof(size_t)) = i;
	}
	pacer__charge(&ends->pacer, &pace, now, thread_cpu_ns() - spent);
	return true;
}

/* Only /proc's own link is read: a stat() of the file could hang. A named pipe is taken on trust.
 */
static bool is_still_open(const struct end_record *end)
{
	char path[64], target[64] = "";
	const char *number;

	snprintf(path, sizeof(path), "/proc/%u/fd/%u", end->pid, end->fd);
	if (readlink(path, target, sizeof(target) - 1) < 0)
		return false;
	number = *target == '/' ? NULL : strchr(target, '[');
	return number ? strtoull(number + 1, NULL, 10) == end->inode : end->kind == OBJECT_PIPE;
}

static const struct end_record *end_at(const struct ends *ends, u32 pid, u32 fd)
{
	const u32 key[] = { pid, fd };
	const size_t *index = map__find(&ends->by_descriptor, key, sizeof(key));

	return index && is_still_open(&ends->list.at[*index]) ? &ends->list.at[*index] : NULL;
}

static size_t first_with_id(const struct ends *ends, u64 id)
{
	size_t low = 0, high = ends->list.nr;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ends->list.at[middle].id < id)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * A parent may have kept a copy of what it has given to its child. So an end is that process's
 * which is the parent of no other that has it; and the asker's own only if no other has it.
 */
static const struct end_record *find_peer(const struct ends *ends, const struct end_record *end,
					  struct task_stat *stat)
{
	const struct end_record *sharers[MAX_SHARERS], *own = NULL, *found = NULL;
	u64_vec parents = {};
	size_t nr = 0, nr_found = 0;

	for (size_t i = first_with_id(ends, end->peer_id);
	     i < ends->list.nr && ends->list.at[i].id == end->peer_id && nr < MAX_SHARERS; i++) {
		const struct end_record *other = &ends->list.at[i];

		if ((nr && sharers[nr - 1]->pid == other->pid) || !is_still_open(other) ||
		    !proc__stat(other->pid, stat))
			continue;
		if (other->pid == end->pid) {
			own = other;
			continue;
		}
		sharers[nr++] = other;
		vec__push(&parents, stat->parent);
	}
	for (size_t i = 0; i < nr; i++) {
		if (!u64_vec__has(&parents, sharers[i]->pid)) {
			found = sharers[i];
			nr_found++;
		}
	}
	vec__free(&parents);
	found = !nr ? own : nr_found == 1 ? found : NULL;
	return found && proc__stat(found->pid, stat) ? found : NULL;
}

static const char *name_of(const struct end_record *end)
{
	struct object object = { .inode = end->inode,
				 .port = end->port,
				 .peer_port = end->peer_port,
				 .length = MIN(end->length, sizeof(end->path)),
				 .kind = end->kind };

	memcpy(object.address, end->address, sizeof(end->address));
	memcpy(object.peer_address, end->peer_address, sizeof(end->peer_address));
	memcpy(object.text, end->path, sizeof(end->path));
	return object__name_end(&object);
}

static struct connection connection_of(const struct ends *ends, const struct end_record *end)
{
	struct connection connection = {};
	const struct end_record *peer;
	struct task_stat stat;

	if (!end)
		return connection;
	connection = (struct connection){ end->id, end->peer_id,
					  intern(end->kind == OBJECT_PIPE ? CALL_ON_PIPE :
									    CALL_ON_SOCKET),
					  name_of(end), .has_timeout = end->has_timeout };
	peer = find_peer(ends, end, &stat);
	if (!peer)
		return connection;
	connection.peer = (struct thread){ intern(stat.comm), peer->pid, peer->pid };
	connection.nr_threads = stat.nr_threads;
	connection.is_unread = peer->has_unread;
	return connection;
}

struct connection ends__find(struct ends *ends, u32 pid, u32 fd)
{
	const struct end_record *end = end_at(ends, pid, fd);

	if (!end && list_again(ends))
		end = end_at(ends, pid, fd);
	return connection_of(ends, end);
}

/* Its descriptor is -1 unless it polls just one. */
static struct pollfd polled_by(const struct task_record *task)
{
	struct pollfd polled = { .fd = -1 };

	if (call__of(task->call)->class == CALL_POLL && (u32)task->args[1] == 1 &&
	    !(task->flags & TASK_HAS_LOCKED_MEMORY))
		process__read(task->name.tid, task->args[0], &polled, sizeof(polled));
	return polled;
}

bool task__awaits_input(const struct task_record *task)
{
	return call__of(task->call)->reads || (polled_by(task).events & POLLIN);
}

struct connection ends__of_sleeper(struct ends *ends, const struct task_record *task)
{
	bool is_io = call__of(task->call)->class == CALL_IO;
	int fd = is_io ? (int)task->args[0] : polled_by(task).fd;
	struct connection connection = {};

	if (fd >= 0)
		connection = ends__find(ends, task->name.pid, fd);
	if (!is_io)
		connection.has_timeout =
			task->call == SYS_ppoll ? task->args[2] != 0 : (int)task->args[2] >= 0;
	return connection;
}

static struct connection only_one_of(const struct ends *ends, u32 pid)
{
	struct connection only = {};

	for (u32 fd = 0; fd < MAX_OWN_DESCRIPTORS; fd++) {
		const struct end_record *end = fd > STDERR_FILENO ? end_at(ends, pid, fd) : NULL;

		if (!end || end->kind == OBJECT_PIPE)
			continue;
		if (only.id)
			return (struct connection){};
		only = connection_of(ends, end);
	}
	return only;
}

struct connection ends__of_client(struct ends *ends, const struct task_record *task)
{
	struct connection only;

	if (task__awaits_input(task))
		return ends__of_sleeper(ends, task);
	only = only_one_of(ends, task->name.pid);
	return !only.id && list_again(ends) ? only_one_of(ends, task->name.pid) : only;
}

struct connection task__find_child(const struct task_record *task)
{
	int wanted = task->call == SYS_wait4 ? (int)task->args[0] :
		     task->args[0] == P_PID  ? (int)task->args[1] :
					       0;
	struct connection connection = {};
	struct task_status status;
	struct task_stat stat;
	char line[LINE_MAX_BYTES], *at = line;
	u32 child, found = 0;

	if (!call__of(task->call)->awaits_child ||
	    !text__read_file(line, "/proc/%u/task/%u/children", task->name.pid, task->name.tid))
		return connection;
	while ((child = strtoul(at, &at, 10))) {
		if (wanted > 0 && (!proc__status(child, &status) || status.own_id != (u32)wanted))
			continue;
		if (found)
			return connection;
		found = child;
	}
	if (!found || !proc__stat(found, &stat))
		return connection;
	/* Its end is that of its first thread. */
	return (struct connection){ .kind = intern(CALL_ON_CHILD),
				    .peer = { intern(stat.comm), found, found },
				    .nr_threads = 1 };
}

void ends__forget(struct ends *ends)
{
	ends->list.nr = 0;
	ends->pacer = (struct pacer){};
	map__clear(&ends->by_descriptor);
}

void ends__release(struct ends *ends)
{
	bpf_link__destroy(ends->link);
	vec__free(&ends->list);
	map__clear(&ends->by_descriptor);
	*ends = (struct ends){};
}
