// SPDX-License-Identifier: GPL-2.0
#include "locks/postgres/cluster.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/text.h"
#include "target/cgroup.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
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
	return !stat(path, &st) && same_file(&st, file);
}

bool cluster__is_server(pid_t pid)
{
	char exe[PATH_MAX];
	const char *name = basename(link_of(exe, pid, "exe"));

	return !strcmp(name, "postgres") || !strcmp(name, "postgres (deleted)");
}

static pid_t postmaster_of(pid_t pid)
{
	struct task_stat stat;

	return proc__stat(pid, &stat) && cluster__is_server(stat.parent) ? (pid_t)stat.parent : pid;
}

void cluster__list(u64_vec *postmasters)
{
	u64_vec all = {};

	proc__list(0, &all);
	vec__for_each(pid, &all) {
		if (cluster__is_server(*pid) && postmaster_of(*pid) == (pid_t)*pid)
			vec__push(postmasters, *pid);
	}
	vec__free(&all);
}

void cluster__list_processes(pid_t postmaster, u64_vec *pids)
{
	struct task_stat stat;
	u64_vec all = {};

	proc__list(0, &all);
	vec__for_each(pid, &all) {
		if ((pid_t)*pid == postmaster ||
		    (proc__stat(*pid, &stat) && (pid_t)stat.parent == postmaster))
			vec__push(pids, *pid);
	}
	vec__free(&all);
}

static pid_t find_by_link(const char *link, const struct stat *file)
{
	u64_vec running = {};
	pid_t found = 0;

	cluster__list(&running);
	vec__for_each(pid, &running) {
		if (leads_to(*pid, link, file))
			found = *pid;
	}
	vec__free(&running);
	return found;
}

pid_t cluster__run_from(const struct stat *file)
{
	return find_by_link("exe", file);
}

bool cluster__has(const struct cluster *cluster, pid_t postmaster)
{
	struct stat file;

	if (!cluster->whole_binary)
		return postmaster == cluster->postmaster;
	return !stat(cluster->binary, &file) && leads_to(postmaster, "exe", &file);
}

/*
 * The backends of one that was killed may still be there, each without a parent; and initdb runs
 * the server's program too. But a data directory names its postmaster.
 */
static bool has_claimed_directory(pid_t pid)
{
	char line[LINE_MAX_BYTES];
	struct task_status status;
	struct stat claim;

	snprintf(line, sizeof(line), "/proc/%d/cwd/postmaster.pid", pid);
	return !lstat(line, &claim) && S_ISREG(claim.st_mode) &&
	       text__read_file(line, "/proc/%d/cwd/postmaster.pid", pid) &&
	       proc__status(pid, &status) && status.own_id == strtoul(line, NULL, 10);
}

pid_t cluster__started_on(const char *directory)
{
	u64_vec running = {};
	struct stat dir;
	pid_t found = 0;

	if (!stat(directory, &dir))
		cluster__list(&running);
	vec__for_each(pid, &running) {
		if (leads_to(*pid, "cwd", &dir) && has_claimed_directory(*pid))
			found = *pid;
	}
	vec__free(&running);
	return found;
}

pid_t cluster__only_one_in(const struct evlist *evlist, size_t *nr)
{
	u64_vec running = {};
	pid_t found = 0;

	*nr = 0;
	cluster__list(&running);
	vec__for_each(pid, &running) {
		if (cgroup__has_task(&evlist->cgroups, *pid) && has_claimed_directory(*pid) &&
		    (!evlist->with_children || u64_vec__has(&evlist->pids, *pid))) {
			found = *pid;
			++*nr;
		}
	}
	vec__free(&running);
	return *nr == 1 ? found : 0;
}

bool cluster__is_awaited(const struct trace_opts *opts, const struct evlist *evlist)
{
	if (!opts->awaits_restart || opts->binary)
		return false;
	return opts->pgdata ||
	       (opts->sources != BIT(SOURCE_POSTGRES) && !evlist->pids.nr && !evlist->tids.nr);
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

static int choose_the_only_one(struct cluster *cluster)
{
	u64_vec running = {};
	int err = -ESRCH;

	cluster__list(&running);
	if (running.nr == 1) {
		cluster->postmaster = running.at[0];
		err = 0;
	} else if (running.nr) {
		err = ask_which(&running);
	}
	vec__free(&running);
	return err;
}

/* A server's working directory is its data directory. */
static int choose_by_directory(struct cluster *cluster, const char *path, bool may_start_later)
{
	struct stat dir;

	if (stat(path, &dir))
		return fail_errno("--pgdata %s", path);
	cluster->postmaster = find_by_link("cwd", &dir);
	if (!cluster->postmaster &&
	    (!may_start_later || access(internf("%s/PG_VERSION", path), F_OK)))
		return fail(ENOENT, "--pgdata %s: no server is running on this directory", path);
	return 0;
}

static int choose_by_binary(struct cluster *cluster, const char *path)
{
	struct stat file;

	if (stat(path, &file))
		return fail_errno("--binary %s", path);
	cluster->postmaster = cluster__run_from(&file);
	if (!cluster->postmaster)
		pr_warn("--binary %s: no server runs from this file yet; one that was started before an upgrade needs --pgdata",
			path);
	return 0;
}

int cluster__find(struct cluster *cluster, const struct trace_opts *opts,
		  const struct evlist *evlist)
{
	int err = 0;

	*cluster = (struct cluster){ .whole_binary = opts->binary != NULL };
	vec__for_each(task, &evlist->watched) {
		if (!cluster__is_server(task->id))
			continue;
		if (cluster->postmaster && cluster->postmaster != postmaster_of(task->id))
			return fail(EINVAL,
				    "-p %d: one PostgreSQL cluster at a time, or use --binary",
				    task->id);
		cluster->postmaster = postmaster_of(task->id);
	}
	if (opts->postmaster)
		cluster->postmaster = opts->postmaster;
	else if (opts->pgdata)
		err = choose_by_directory(cluster, opts->pgdata, opts->awaits_restart);
	else if (opts->binary)
		err = choose_by_binary(cluster, opts->binary);
	else if (evlist->watched.nr)
		err = cluster->postmaster ? 0 : -ESRCH;
	else if (cluster__is_awaited(opts, evlist))
		cluster->postmaster = cluster__only_one_in(evlist, &(size_t){ 0 });
	else
		err = choose_the_only_one(cluster);
	cluster->binary = opts->binary ?: internf("/proc/%d/exe", cluster->postmaster);
	return err;
}
