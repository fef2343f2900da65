// SPDX-License-Identifier: GPL-2.0
#include "target/evlist.h"
#include "base/map.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/text.h"
#include "bpf_skel/common/lock_data.h"
#include "target/cgroup.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define INITIAL_PID_NS 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */

/* False if the task is gone, or has nothing left that runs. */
static bool read_start_time(pid_t id, bool is_thread, u64 *start_time)
{
	struct task_stat stat;

	if (!proc__stat(id, &stat))
		return false;
	*start_time = stat.start_time;
	/* A process outlives a main thread that called pthread_exit(). */
	return !strchr("ZX", stat.state) || (!is_thread && stat.nr_threads > 1);
}

static bool proc_is_ours(void)
{
	char self[32] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

static int add_tasks(struct evlist *evlist, const u64_vec *ids, bool is_thread)
{
	const char *option = is_thread ? "--tid" : "-p";

	vec__for_each(id, ids) {
		struct watched_task task = { .id = *id, .is_thread = is_thread };

		if (!proc_is_ours())
			return fail(EINVAL,
				    "%s %llu: /proc is not that of this pid namespace.\n"
				    "Mount one here, as unshare --mount-proc does.",
				    option, *id);
		if (!is_thread)
			task.id = proc__process_of(task.id);
		if (!read_start_time(task.id, is_thread, &task.start_time))
			return fail(ESRCH, "%s %llu: no such %s", option, *id,
				    is_thread ? "thread" : "process");
		vec__push(is_thread ? &evlist->tids : &evlist->pids, task.id);
		vec__push(&evlist->watched, task);
	}
	return 0;
}

/* Those of @cpus that the kernel's list of that @name lacks go to @missing. The list is left in
 * @text. */
static int find_unlisted(const u64_vec *cpus, const char *name, char text[LINE_MAX_BYTES],
			 u64_vec *missing)
{
	u64_vec listed = {};
	int err = 0;

	if (!text__read_file(text, "/sys/devices/system/cpu/%s", name) ||
	    !cpu_map__parse(text, MAX_CPUS, &listed))
		err = fail(EINVAL, "-C: cannot read /sys/devices/system/cpu/%s", name);
	vec__for_each(cpu, cpus) {
		if (!u64_vec__has(&listed, *cpu))
			vec__push(missing, *cpu);
	}
	vec__free(&listed);
	return err;
}

static int add_cpus(struct evlist *evlist, const char *list)
{
	char present[LINE_MAX_BYTES], online[LINE_MAX_BYTES];
	u64_vec absent = {}, offline = {};
	int err;

	if (!cpu_map__parse(list, MAX_CPUS, &evlist->cpus))
		return fail(EINVAL, "-C %s: not a list of CPUs", list);
	err = find_unlisted(&evlist->cpus, "present", present, &absent);
	if (!err && absent.nr)
		err = fail(EINVAL, "-C %s: there is no CPU %llu; this machine has %s", list,
			   absent.at[0], present);
	err = err ?: find_unlisted(&evlist->cpus, "online", online, &offline);
	if (!err && offline.nr && offline.nr == evlist->cpus.nr)
		err = fail(EINVAL, "-C %s: CPU %llu is offline; online are %s", list, offline.at[0],
			   online);
	else if (!err && offline.nr)
		pr_warn("-C %s: CPU %llu is offline, so no wait begins there; online are %s", list,
			offline.at[0], online);
	vec__free(&absent);
	vec__free(&offline);
	return err;
}

static int add_cgroups(struct evlist *evlist, const str_vec *names)
{
	vec__for_each(name, names) {
		u64 id;
		int err = cgroup__id(*name, &id);

		if (err)
			return err;
		if (evlist->cgroups.nr == MAX_CGROUPS)
			return fail(E2BIG, "-G %s: at most %d cgroups can be named", *name,
				    MAX_CGROUPS);
		vec__push(&evlist->cgroups, id);
	}
	return 0;
}

u32 evlist__own_pid_ns(void)
{
	struct stat ns;

	return stat("/proc/self/ns/pid", &ns) || ns.st_ino == INITIAL_PID_NS ? 0 : ns.st_ino;
}

void evlist__add_children(struct evlist *evlist)
{
	struct map children = {}, known = {};
	u64_vec all = {}, *of_parent;
	struct task_stat stat;

	if (!evlist->with_children)
		return;
	proc__list(0, &all);
	vec__for_each(pid, &all) {
		if (*pid == (u64)getpid() || !proc__stat(*pid, &stat) || stat.state == 'Z')
			continue;
		of_parent = map__get(&children, &(u64){ stat.parent }, sizeof(u64), sizeof(all));
		vec__push(of_parent, *pid);
	}
	vec__for_each(pid, &evlist->pids)
		map__get(&known, pid, sizeof(*pid), 0);
	for (size_t i = 0; i < evlist->pids.nr; i++) {
		of_parent = map__find(&children, &evlist->pids.at[i], sizeof(u64));
		for (size_t k = 0; of_parent && k < of_parent->nr; k++) {
			if (!map__find(&known, &of_parent->at[k], sizeof(u64)))
				vec__push(&evlist->pids, of_parent->at[k]);
		}
	}
	map__for_each(of_parent, &children)
		vec__free(of_parent);
	map__clear(&children);
	map__clear(&known);
	vec__free(&all);
}

int evlist__create_maps(struct evlist *evlist, const struct target *target)
{
	int err;

	*evlist = (struct evlist){ .pid_ns = evlist__own_pid_ns(),
				   .with_children = target->with_children && target->pids.nr };
	err = target->cpu_list ? add_cpus(evlist, target->cpu_list) : 0;
	err = err ?: add_tasks(evlist, &target->pids, false);
	err = err ?: add_tasks(evlist, &target->tids, true);
	err = err ?: add_cgroups(evlist, &target->cgroups);
	if (!err)
		evlist__add_children(evlist);
	if (err || !target->command)
		return err;
	err = workload__prepare(&evlist->workload, target->command);
	if (!err && !target__is_set(target))
		vec__push(&evlist->pids, evlist->workload.pid);
	return err;
}

static bool is_alive(const struct watched_task *task)
{
	u64 start_time;

	return task->id && read_start_time(task->id, task->is_thread, &start_time) &&
	       start_time == task->start_time;
}

bool evlist__is_gone(const struct evlist *evlist)
{
	siginfo_t child = {};

	if (evlist->workload.name &&
	    (waitid(P_PID, evlist->workload.pid, &child, WEXITED | WNOHANG | WNOWAIT) ||
	     child.si_pid))
		return true;
	vec__for_each(task, &evlist->watched) {
		if (is_alive(task))
			return false;
	}
	return evlist->watched.nr > 0;
}

bool evlist__has_ended(struct evlist *evlist)
{
	if (evlist->workload.name && workload__has_exited(&evlist->workload))
		return true;
	vec__for_each(task, &evlist->watched) {
		if (is_alive(task))
			return false;
		task->id = 0;
	}
	return evlist->watched.nr > 0;
}

void evlist__release(struct evlist *evlist)
{
	workload__finish(&evlist->workload);
	vec__free(&evlist->cpus);
	vec__free(&evlist->pids);
	vec__free(&evlist->tids);
	vec__free(&evlist->cgroups);
	vec__free(&evlist->watched);
}
