// SPDX-License-Identifier: GPL-2.0
#include "locks/futex/pthread_probes.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"
#include "runtime/runtime.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Any process that exits is without its main thread for a moment. */
#define EXIT_NS (100 * NSEC_PER_MSEC)
/* A long trace of the whole machine can meet new programs without end. */
#define MAX_BLIND_SPOTS 16

/* The files that are probed in a process. */
struct coverage {
	u64 start_time;	      /* an id can be used again */
	u64 leaderless_since; /* when it was first found with no main thread */
	VEC(struct mapped_file *) files;
};

static void note(struct pthread_probes *probes, const char *text)
{
	profile__note(&probes->user->remarks, text);
}

static void note_late_start(struct pthread_probes *probes)
{
	note(probes,
	     "some programs were probed only when they already ran, so their first holds may be missing");
}

static void clear_coverage(struct coverage *coverage)
{
	vec__for_each(file, &coverage->files)
		(*file)->pins--;
	vec__free(&coverage->files);
	coverage->leaderless_since = 0;
}

/* NULL if the process cannot be probed. */
static struct coverage *coverage_of(struct pthread_probes *probes, pid_t pid)
{
	struct task_stat stat = {};
	struct coverage *coverage;

	if (pid && !proc__stat(pid, &stat))
		return NULL;
	coverage = map__get(&probes->covered, &pid, sizeof(pid), sizeof(*coverage));
	if (coverage->start_time != stat.start_time)
		clear_coverage(coverage);
	coverage->start_time = stat.start_time;
	/* The kernel knows which process a probe is for by the memory of its main thread. */
	if (stat.state != 'Z')
		return coverage;
	coverage->leaderless_since = coverage->leaderless_since ?: now_ns();
	return NULL;
}

static bool is_covered(const struct coverage *coverage, const struct mapped_file *file)
{
	vec__for_each(known, &coverage->files) {
		if (*known == file)
			return true;
	}
	return false;
}

static void find_sites(struct binary *binary, bool holds, struct probe_sites *sites)
{
	runtime__for_each(runtime) {
		for (const struct lock_function *f = runtime->lock_functions; f && f->name; f++) {
			if (holds || f->action >= ACTION_INIT)
				probe_sites__add_function(sites, binary, f->name,
							  PROBE_COOKIE(f->action, f->type));
		}
	}
}

static int attach(struct pthread_probes *probes, struct mapped_file *file, pid_t pid)
{
	pid_t scope = probes->per_process ? pid : 0;
	bool holds = probes->user->opts->capture & CAPTURE_HOLDS;
	struct probe_sites sites = {};
	const struct runtime *libc;
	struct coverage *coverage;
	int err;

	if (!file || !probes->wanted || file->has_no_probe_sites)
		return 0;
	libc = runtime__libc_in(file);
	if (libc && !libc->lock_functions) {
		probes->refusal =
			internf("holds and initialisations are not seen under %s", libc->name);
		note(probes, probes->refusal);
		file->has_no_probe_sites = true;
		return 0;
	}
	coverage = coverage_of(probes, scope);
	if (!coverage || is_covered(coverage, file))
		return 0;
	find_sites(file->binary, holds, &sites);
	file->has_no_probe_sites = !sites.offsets.nr;
	if (file->has_no_probe_sites)
		return 0;
	vec__push(&coverage->files, file);
	file->pins++;
	err = uprobes__attach(&probes->user->uprobes, file, scope, &sites);
	if (err && err != -ESRCH) {
		probes->refusal = internf("holds in %s are not timed: cannot attach uprobes: %s",
					  file->name, strerror(-err));
		note(probes, probes->refusal);
	} else if (probes->has_started) {
		note_late_start(probes);
	}
	probes->nr_attached += !err;
	probe_sites__release(&sites);
	return err;
}

static void note_blind_spot(struct pthread_probes *probes, const char *program, const char *text)
{
	if (probes->nr_blind_spots++ < MAX_BLIND_SPOTS)
		note(probes, internf("%s is %s", program, text));
	else
		note(probes, internf("more programs are each %s", text));
}

static void note_blind_spots(struct pthread_probes *probes, struct mapped_file *program)
{
	struct binary *binary = program->binary;
	const char *blind_spot;

	if (program->is_seen)
		return;
	program->is_seen = true;
	blind_spot = runtime__blind_spot(binary);
	if (blind_spot)
		note_blind_spot(probes, program->name, blind_spot);
	if (binary__is_static(binary) && !runtime__has_symbols(binary))
		note_blind_spot(
			probes, program->name,
			"static, with no symbols for pthread functions: its waits, even idle ones, "
			"can be shown only as futex, and its holds not at all");
}

int pthread_probes__cover(struct pthread_probes *probes, struct process *process)
{
	pid_t pid = space_pid(process->space);
	int err = 0;

	vec__for_each(object, &process->objects) {
		if (object->is_program)
			note_blind_spots(probes, object->file);
		if (runtime__is_libc(object->file->name) ||
		    (object->is_program && binary__is_static(object->file->binary)))
			err = err ?: attach(probes, object->file, pid);
	}
	return err;
}

static int cover_task(struct pthread_probes *probes, pid_t tid)
{
	u64 space = process__space(proc__process_of(tid));

	if (!space)
		return 0;
	return pthread_probes__cover(probes,
				     processes__update(probes->user->processes, space, tid));
}

static void note_leaderless(struct pthread_probes *probes, u64 for_ns)
{
	const struct coverage *coverage;

	map__for_each(coverage, &probes->covered) {
		if (coverage->leaderless_since && now_ns() - coverage->leaderless_since >= for_ns &&
		    process__space(*(const pid_t *)map__key(coverage)))
			note(probes,
			     "a process whose main thread has ended can be probed reliably only with -a");
	}
}

void pthread_probes__sweep(struct pthread_probes *probes)
{
	struct coverage *coverage, *next;

	map__for_each_safe(coverage, next, &probes->covered) {
		pid_t pid = *(const pid_t *)map__key(coverage);

		if (pid && proc__is_gone(pid)) {
			clear_coverage(coverage);
			map__remove(&probes->covered, coverage);
		} else {
			/* It may have lost its main thread since it was probed. */
			coverage_of(probes, pid);
		}
	}
	note_leaderless(probes, EXIT_NS);
	uprobes__detach_ended(&probes->user->uprobes);
}

void pthread_probes__follow(struct pthread_probes *probes, pid_t pid)
{
	cover_task(probes, pid);
	if (pid == probes->command) {
		probes->command = 0;
		return;
	}
	/* A program that has just been started has no libc yet, and will most likely get ours. */
	attach(probes, probes->own_libc, pid);
	note_late_start(probes);
}

/* The command has not been run yet, so its maps cannot tell. */
static int cover_command(struct pthread_probes *probes, const struct workload *command)
{
	struct mapped_file *file = user_source__open_command(probes->user, command);

	probes->command = command->pid;
	if (file)
		note_blind_spots(probes, file);
	return attach(probes, file && binary__is_static(file->binary) ? file : probes->own_libc,
		      command->pid);
}

int pthread_probes__start(struct pthread_probes *probes, struct user_source *user,
			  const struct evlist *evlist)
{
	const char *reason;
	size_t nr_symbols;
	Dl_info libc;
	int err = 0;

	probes->user = user;
	probes->wanted = user->opts->capture & (CAPTURE_HOLDS | CAPTURE_INIT_STACK);
	probes->per_process = evlist->pids.nr || evlist->tids.nr;
	if (user->opts->capture & CAPTURE_HOLDS)
		pr_warn("--hold makes every lock and unlock %s cost microseconds",
			probes->per_process ? "of the traced program" :
					      "in every process of this machine");
	/* Reading its tables now shortens the time in which stacks must be copied. */
	if (dladdr((void *)getpid, &libc))
		probes->own_libc =
			processes__open(user->processes, libc.dli_fname, basename(libc.dli_fname));
	if (probes->own_libc) {
		probes->own_libc->pins++;
		binary__symbols(probes->own_libc->binary, &nr_symbols);
	}
	if (!probes->per_process)
		err = attach(probes, probes->own_libc, 0);
	vec__for_each(id, &evlist->pids) {
		if ((pid_t)*id == evlist->workload.pid)
			err = err ?: cover_command(probes, &evlist->workload);
		else
			err = err ?: cover_task(probes, *id);
	}
	vec__for_each(id, &evlist->tids)
		err = err ?: cover_task(probes, *id);
	note_leaderless(probes, 0);
	probes->has_started = true;
	reason = probes->refusal ?: profile__next_note(&user->remarks, NULL);
	if (probes->wanted && (err || !probes->nr_attached))
		return fail(
			ENOTSUP,
			"cannot time pthread holds: %s.\nWaits can still be measured: leave out --hold and --init-stacks.",
			reason ?: "found no glibc in the target");
	return 0;
}

void pthread_probes__release(struct pthread_probes *probes)
{
	struct coverage *coverage;

	map__for_each(coverage, &probes->covered)
		clear_coverage(coverage);
	map__clear(&probes->covered);
}
