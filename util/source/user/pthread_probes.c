// SPDX-License-Identifier: GPL-2.0
#include "source/user/pthread_probes.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/text.h"
#include "bpf_skel/pthread_data.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Ended processes are detached from once there are this many, which takes a while for each. */
#define MANY_PROCESSES 512

static const struct {
	const char *name;
	enum pthread_action action;
	enum held type;
} functions[] = {
	{ "pthread_mutex_lock", ACTION_LOCK, HELD_MUTEX },
	{ "pthread_mutex_timedlock", ACTION_LOCK, HELD_MUTEX },
	{ "pthread_mutex_clocklock", ACTION_LOCK, HELD_MUTEX },
	{ "pthread_mutex_trylock", ACTION_TRYLOCK, HELD_MUTEX },
	{ "pthread_mutex_unlock", ACTION_UNLOCK, HELD_MUTEX },
	{ "pthread_cond_wait", ACTION_COND_WAIT, HELD_MUTEX },
	{ "pthread_cond_timedwait", ACTION_COND_WAIT, HELD_MUTEX },
	{ "pthread_cond_clockwait", ACTION_COND_WAIT, HELD_MUTEX },
	{ "pthread_rwlock_rdlock", ACTION_LOCK, HELD_READ },
	{ "pthread_rwlock_timedrdlock", ACTION_LOCK, HELD_READ },
	{ "pthread_rwlock_clockrdlock", ACTION_LOCK, HELD_READ },
	{ "pthread_rwlock_tryrdlock", ACTION_TRYLOCK, HELD_READ },
	{ "pthread_rwlock_wrlock", ACTION_LOCK, HELD_WRITE },
	{ "pthread_rwlock_timedwrlock", ACTION_LOCK, HELD_WRITE },
	{ "pthread_rwlock_clockwrlock", ACTION_LOCK, HELD_WRITE },
	{ "pthread_rwlock_trywrlock", ACTION_TRYLOCK, HELD_WRITE },
	{ "pthread_rwlock_unlock", ACTION_UNLOCK, HELD_WRITE },
	{ "pthread_mutex_init", ACTION_INIT, HELD_MUTEX },
	{ "pthread_mutex_destroy", ACTION_DESTROY, HELD_MUTEX },
	{ "pthread_rwlock_init", ACTION_INIT, HELD_WRITE },
	{ "pthread_rwlock_destroy", ACTION_DESTROY, HELD_WRITE },
};

struct coverage {
	u64 pid;
	const struct mapped_file *file;
};

static bool is_libc(const struct mapped_file *file)
{
	return starts_with(file->name, "libc.so") || starts_with(file->name, "libc-2.") ||
	       starts_with(file->name, "libpthread");
}

static bool has_locking_code(struct binary *binary)
{
	struct probe_sites sites = {};
	bool found = probe_sites__add_function(&sites, binary, "pthread_mutex_unlock", 0);

	probe_sites__release(&sites);
	return found;
}

static void note(struct pthread_probes *probes, const char *text)
{
	vec__for_each(known, &probes->notes) {
		if (*known == text)
			return;
	}
	vec__push(&probes->notes, text);
}

static int attach(struct pthread_probes *probes, struct mapped_file *file, pid_t pid)
{
	struct coverage key = { probes->per_process ? pid : 0, file };
	bool holds = probes->user->opts->dims & DIM_HOLD;
	struct probe_sites sites = {};
	int err;

	if (!file || !probes->wanted || map__find(&probes->covered, &key, sizeof(key)))
		return 0;
	map__add(&probes->covered, &key, sizeof(key), 0);
	file->is_pinned = true;
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		if (holds || functions[i].action >= ACTION_INIT)
			probe_sites__add_function(
				&sites, file->binary, functions[i].name,
				PROBE_COOKIE(functions[i].action, functions[i].type));
	}
	err = uprobes__attach(&probes->user->uprobes, file, key.pid, &sites);
	if (err && err != -ESRCH)
		note(probes, internf("holds in %s are not timed: cannot attach uprobes: %s",
				     file->name, strerror(-err)));
	probes->nr_attached += !err && sites.offsets.nr;
	probe_sites__release(&sites);
	return err;
}

static int cover_static(struct pthread_probes *probes, struct mapped_file *program, pid_t pid)
{
	if (!map__find(&probes->seen, &program, sizeof(program))) {
		map__add(&probes->seen, &program, sizeof(program), 0);
		if (!has_locking_code(program->binary))
			note(probes,
			     internf("%s is static, with no symbols for pthread functions: its waits, even idle ones, "
				     "can be shown only as futex, and its holds not at all",
				     program->name));
	}
	return attach(probes, program, pid);
}

static int cover(struct pthread_probes *probes, struct process *process)
{
	int err = 0;

	vec__for_each(object, &process->objects) {
		if (is_libc(object->file))
			err = err ?: attach(probes, object->file, process->space >> 32);
		else if (object->is_program && binary__is_static(object->file->binary))
			err = err ?: cover_static(probes, object->file, process->space >> 32);
	}
	return err;
}

void pthread_probes__cover(struct pthread_probes *probes, struct process *process)
{
	cover(probes, process);
}

static int cover_task(struct pthread_probes *probes, pid_t tid)
{
	pid_t pid = proc__status_field(tid, "Tgid");
	u64 space = process__space(pid, tid);

	return space ? cover(probes, processes__update(&probes->user->processes, space, tid)) : 0;
}

static void detach_ended(struct pthread_probes *probes)
{
	void *entry, *next;

	for (entry = map__next(&probes->covered, NULL); entry; entry = next) {
		pid_t pid = ((const struct coverage *)map__key(entry))->pid;

		next = map__next(&probes->covered, entry);
		if (kill(pid, 0) && errno == ESRCH) {
			uprobes__detach(&probes->user->uprobes, pid);
			map__remove(&probes->covered, entry);
		}
	}
}

void pthread_probes__follow(struct pthread_probes *probes, pid_t pid)
{
	size_t before = probes->nr_attached;

	cover_task(probes, pid);
	/* A program that has just been started has no libc yet, and will most likely get ours. */
	attach(probes, probes->own_libc, pid);
	if (probes->nr_attached == before)
		return;
	note(probes,
	     intern("in a process that started during the trace, the first milliseconds' holds may be missing"));
	if (probes->nr_attached % MANY_PROCESSES == 0)
		detach_ended(probes);
}

/* The command has not been run yet, so its maps cannot tell. */
static int cover_command(struct pthread_probes *probes, const struct workload *command)
{
	const char *name = command->name;
	char *path = xstrcopy(strchr(name, '/') ? "" :
			      getenv("PATH")	?:
						  "/usr/bin:/bin"),
	     *rest = path, *dir;
	struct mapped_file *file = NULL;

	while (!file && (dir = strsep(&rest, ":"))) {
		const char *candidate = *dir ? internf("%s/%s", dir, name) : name;

		if (!access(candidate, X_OK))
			file = processes__open(&probes->user->processes, candidate, basename(name));
	}
	free(path);
	if (file && binary__is_static(file->binary))
		return cover_static(probes, file, command->pid);
	return attach(probes, probes->own_libc, command->pid);
}

int pthread_probes__start(struct pthread_probes *probes, struct user_source *user,
			  const struct evlist *evlist)
{
	Dl_info libc;
	int err = 0;

	probes->user = user;
	probes->wanted = user->opts->dims & (DIM_HOLD | DIM_INIT);
	probes->per_process = evlist->pids.nr || evlist->tids.nr;
	if (user->opts->dims & DIM_HOLD)
		pr_warn("--hold makes every lock and unlock %s cost microseconds",
			probes->per_process ? "of the traced program" :
					      "in every process of this machine");
	/* Reading its tables now shortens the time in which stacks must be copied. */
	if (dladdr((void *)getpid, &libc))
		probes->own_libc =
			processes__open(&user->processes, libc.dli_fname, basename(libc.dli_fname));
	if (probes->own_libc) {
		probes->own_libc->is_pinned = true;
		has_locking_code(probes->own_libc->binary);
	}
	if (!probes->per_process)
		err = attach(probes, probes->own_libc, 0);
	vec__for_each(id, &evlist->pids)
		err = err ?:
			      (pid_t)*id == evlist->workload.pid ?
			      cover_command(probes, &evlist->workload) :
			      cover_task(probes, *id);
	vec__for_each(id, &evlist->tids)
		err = err ?: cover_task(probes, *id);
	if (probes->wanted && (err || !probes->nr_attached))
		return fail(
			ENOTSUP,
			"cannot time pthread holds: %s.\nWaits can still be measured: leave out --hold and --init-stacks.",
			probes->notes.nr ? probes->notes.at[0] : "found no glibc in the target");
	return 0;
}

void pthread_probes__report(struct pthread_probes *probes, struct profile *into)
{
	vec__for_each(text, &probes->notes)
		profile__note(into, *text);
}

void pthread_probes__release(struct pthread_probes *probes)
{
	map__clear(&probes->covered);
	map__clear(&probes->seen);
	vec__free(&probes->notes);
}
