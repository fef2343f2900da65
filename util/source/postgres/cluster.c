// SPDX-License-Identifier: GPL-2.0
#include "source/postgres/cluster.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/text.h"
#include "base/units.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *link_of(char target[PATH_MAX], pid_t pid, const char *name)
{
	char path[64];
	ssize_t len;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	len = readlink(path, target, PATH_MAX - 1);
	target[MAX(len, 0)] = '\0';
	return target;
}

static bool leads_to(pid_t pid, const char *link, const struct stat *file)
{
	char path[64];
	struct stat st;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, link);
	return !stat(path, &st) && st.st_dev == file->st_dev && st.st_ino == file->st_ino;
}

static bool is_server_process(pid_t pid)
{
	char exe[PATH_MAX];
	const char *name = basename(link_of(exe, pid, "exe"));

	return !strcmp(name, "postgres") || !strcmp(name, "postgres (deleted)");
}

static pid_t postmaster_of(pid_t pid)
{
	pid_t parent = proc__status_field(pid, "PPid");

	return is_server_process(parent) ? parent : pid;
}

static void list_postmasters(u64_vec *found)
{
	DIR *proc = opendir("/proc");
	struct dirent *entry;
	u64 pid;

	while (proc && (entry = readdir(proc))) {
		if (parse_number(entry->d_name, 1, MAX_PIDS, &pid) && is_server_process(pid) &&
		    postmaster_of(pid) == (pid_t)pid)
			vec__push(found, pid);
	}
	if (proc)
		closedir(proc);
}

static int ask_which(const u64_vec *running)
{
	struct text_buffer list;
	char dir[PATH_MAX];
	int err;

	text__open(&list);
	vec__for_each(pid, running) {
		fprintf(list.file, "\n  -p %-8llu --pgdata ", *pid);
		text__write(list.file, link_of(dir, *pid, "cwd"), "");
	}
	err = fail(EINVAL, "several PostgreSQL clusters are running; choose one:%s",
		   text__close(&list));
	free(list.data);
	return err;
}

/* A server's working directory is its data directory. */
static int choose(struct cluster *cluster, const struct trace_opts *opts, const u64_vec *running)
{
	const char *path = opts->pgdata ?: opts->binary,
		   *option = opts->pgdata ? "--pgdata" : "--binary";
	struct stat wanted;

	if (!path) {
		cluster->postmaster = running->nr == 1 ? running->at[0] : 0;
		return running->nr > 1 ? ask_which(running) : running->nr ? 0 : -ESRCH;
	}
	if (stat(path, &wanted))
		return fail_errno("%s %s", option, path);
	vec__for_each(pid, running) {
		if (leads_to(*pid, opts->pgdata ? "cwd" : "exe", &wanted))
			cluster->postmaster = *pid;
	}
	if (opts->pgdata && !cluster->postmaster)
		return fail(ENOENT, "--pgdata %s: no server is running on this directory", path);
	return 0;
}

int cluster__find(struct cluster *cluster, const struct trace_opts *opts,
		  const struct evlist *evlist)
{
	u64_vec running = {};
	int err = 0;

	*cluster = (struct cluster){ .whole_binary = opts->binary != NULL };
	vec__for_each(task, &evlist->watched) {
		if (!is_server_process(task->id))
			continue;
		if (cluster->postmaster && cluster->postmaster != postmaster_of(task->id))
			return fail(EINVAL,
				    "-p %d: one PostgreSQL cluster at a time, or use --binary",
				    task->id);
		cluster->postmaster = postmaster_of(task->id);
	}
	if (evlist->watched.nr && !opts->pgdata && !opts->binary) {
		err = cluster->postmaster ? 0 : -ESRCH;
	} else {
		list_postmasters(&running);
		err = choose(cluster, opts, &running);
		vec__free(&running);
	}
	cluster->binary = opts->binary ?: internf("/proc/%d/exe", cluster->postmaster);
	return err;
}
