// SPDX-License-Identifier: GPL-2.0
/*
 * The locks of Go programs: a second half of the source "pthread".
 *
 * Each Go program of the target gets probes of its own. Those that start later are found as the
 * other half walks their stacks: every Go program has a thread asleep on a futex within its first
 * moments. Nothing is loaded until there is one.
 */
#include "locks/go/go.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"
#include "capture/bpf/skeleton.h"
#include "target/cgroup.h"

#include "go.skel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#define MAX_TRACEES 1024
#define MAX_WOKEN 32768
#define MAX_SEEN 65536
/* A long trace of the whole machine can meet new programs without end. */
#define MAX_NAMED 8

static struct go_source *go_of(struct source *src)
{
	return container_of(user_source__of(src), struct go_source, user);
}

static void note(struct go_source *go, const char *text)
{
	profile__note(&go->user.remarks, text);
}

static const char *about(const struct go_source *go, const struct mapped_file *file,
			 const char *what)
{
	return internf("%s %s", go->nr_named < MAX_NAMED ? file->name : "another program", what);
}

/* The unwinder has the last word of a report, and may yet meet a Go program as it is made. */
static void leave_out(struct go_source *go, struct mapped_file *file, const char *why)
{
	go->nr_named += profile__note_gap(&go->user.unwinder->remarks, about(go, file, why));
}

static const char *name_goroutine(struct lock_contention *con, const struct task_name *task)
{
	struct user_source *user = container_of(con, struct user_source, con);
	struct go_name name;

	memcpy(&name, task->comm, sizeof(name));
	return goroutine__name(processes__get(user->processes, name.space), name.start);
}

static bool describe(struct lock_contention *con, const struct contention_key *key,
		     const struct named_stack *stack __maybe_unused, struct row *row)
{
	struct go_source *go = container_of(con, struct go_source, user.con);
	const struct process *process = processes__get(go->user.processes, key->space);

	row->key.type = lock_kind__type(go_lock_kind(key->type));
	row->key.runtime = runtime__name(&go_runtime);
	if (con->capture & CAPTURE_THREAD)
		row->key.goroutine = goroutine__name(process, key->label);
	if (!(con->capture & (CAPTURE_LOCK | CAPTURE_HOLDS)) && !con->cfg->events) {
		row->key.addr = 0;
		return true;
	}
	row->key.lock = process__variable_at(process, row->key.addr);
	if (con->cfg->by_cause || filter__passes_lock(go->user.opts->filter, &row->key))
		return true;
	con->has_filtered = true;
	return false;
}

/* No waiter gives up, so whoever wakes one has let go. */
static bool is_release(struct lock_contention *con __maybe_unused,
		       const struct named_stack *stack __maybe_unused)
{
	return true;
}

static u32 traits(const struct contention_key *key, const struct named_stack *stack __maybe_unused)
{
	return IS_PRIVATE | HIDES_RELEASES | (key->type == GO_MUTEX ? PASSES_TO_WOKEN : 0);
}

static const struct contention_ops contention_ops = {
	.source = SOURCE_PTHREAD,
	.job = "trace Go's locks",
	.name_user_stack = user_source__name_stack,
	.name_goroutine = name_goroutine,
	.describe = describe,
	.catch_up = user_source__catch_up,
	.is_release = is_release,
	.traits = traits,
};

static const struct user_ops user_ops = { .locking = &runtime_locking_code };

static int load(struct go_source *go)
{
	/* The probes are in the target's processes alone. */
	struct evlist rest = { .cpus = go->evlist->cpus,
			       .cgroups = go->evlist->cgroups,
			       .pid_ns = go->evlist->pid_ns };
	struct lock_contention *con = &go->user.con;
	struct go_bpf *skel = go->skel = skeleton__open(go);
	int err;

	if (!skel)
		return fail_errno("cannot open the BPF object");
	*con = LOCK_CONTENTION_INIT(&contention_ops, skel);
	con->cfg->by_lock = true;
	bpf_map__set_max_entries(skel->maps.targets, MAX_TRACEES);
	if (go->user.opts->capture & CAPTURE_HOLDER)
		bpf_map__set_max_entries(skel->maps.woken, MAX_WOKEN);
	uprobes__init(&go->user.uprobes, skel->progs.on_call);
	err = user_source__prepare(&go->user, &rest, 1) ?: user_source__attach(&go->user, &rest);
	err = err ?: lock_contention__attach(con, "on_exit");
	err = err ?: lock_contention__attach(con, "on_exec");
	if (!err && go->window)
		lock_contention_start(con, go->window);
	return err;
}

static bool is_loaded(const struct go_source *go)
{
	return go->skel && !go->has_failed;
}

static int set_probes(struct go_source *go, const struct go_tracee *tracee)
{
	const struct go_code *code = &tracee->program.code;
	struct go_target target = {};
	struct probe_sites sites = {};
	int fd, err;

	if (!go->skel)
		go->has_failed = load(go);
	if (go->has_failed)
		return -ENOTSUP;
	fd = bpf_map__fd(go->skel->maps.targets);
	/* It may have run another Go program before, whose waits ended then. */
	bpf_map_lookup_elem(fd, &tracee->pid, &target);
	target = (struct go_target){ .code = *code, .ended_at = target.ended_at };
	if (bpf_map_update_elem(fd, &tracee->pid, &target, BPF_ANY))
		return -errno;
	if (!tracee->program.has_locks)
		return 0;
	/* One by one, the end's probe must be there before the beginning's. */
	for (int site = go->user.con.cfg->by_holder ? GO_RESUME : GO_WAKE; site >= GO_PARK; site--)
		probe_sites__add(&sites, tracee->file->binary, code->sites[site], site);
	err = uprobes__attach(&go->user.uprobes, tracee->file, tracee->pid, &sites);
	probe_sites__release(&sites);
	if (err)
		bpf_map_delete_elem(fd, &tracee->pid);
	return err;
}

static void forget(struct go_source *go, struct go_tracee *tracee)
{
	go_tracee__leave_pools(go, tracee);
	tracee->file->pins--;
	vec__free(&tracee->seeds);
	vec__free(&tracee->parks);
	vec__free(&tracee->new_parks);
	map__clear(&tracee->own_ids);
	map__remove(&go->tracees, tracee);
}

/* Probes are set by the main thread, whose place another takes if it runs a program. */
static bool has_lost_probes(const struct go_source *go, u32 pid)
{
	struct go_target target;

	return !bpf_map_lookup_elem(bpf_map__fd(go->skel->maps.targets), &pid, &target) &&
	       target.has_exited;
}

/* Otherwise they stay with a process that runs the same file again. */
static struct go_tracee *tracee_of(struct go_source *go, u32 pid, const struct mapped_file *file)
{
	struct go_tracee *tracee = map__find(&go->tracees, &pid, sizeof(pid));
	struct task_stat stat;

	if (!tracee || !proc__stat(pid, &stat) || stat.state == 'Z' ||
	    (tracee->file == file && tracee->start_time == stat.start_time &&
	     !has_lost_probes(go, pid)))
		return tracee;
	forget(go, tracee);
	return NULL;
}

/* NULL if it is not probed. */
static struct go_tracee *probe(struct go_source *go, u32 pid, struct mapped_file *file)
{
	struct go_tracee tracee = { pid, .file = file, .program = go_program__read(file->binary) };
	struct task_stat stat;
	int err;

	if (tracee.program.support == GO_IS_NOT_UNDERSTOOD)
		leave_out(go, file, GO_NOT_UNDERSTOOD);
	if (tracee.program.support != GO_IS_UNDERSTOOD ||
	    (!tracee.program.has_locks && !(go->user.opts->capture & CAPTURE_CAUSES)))
		return NULL;
	err = proc__stat(pid, &stat) ? set_probes(go, &tracee) : -ESRCH;
	if (err == -ESRCH)
		leave_out(go, file, "ended before its Go mutexes could be traced");
	else if (err)
		leave_out(go, file,
			  internf("cannot be probed (%s), so its Go mutexes are not seen",
				  strerror(-err)));
	if (err)
		return NULL;
	if (go->user.opts->capture & CAPTURE_HOLDS)
		note(go, "the holds of Go's own mutexes are not timed");
	tracee.start_time = stat.start_time;
	file->pins++;
	return memcpy(map__add(&go->tracees, &pid, sizeof(pid), sizeof(tracee)), &tracee,
		      sizeof(tracee));
}

static void cover(struct go_source *go, u64 space)
{
	const struct loaded_object *object =
		space ? go_process__object(processes__get(go->user.processes, space)) : NULL;
	struct mapped_file *file = object ? object->file : NULL;
	struct go_tracee *tracee = file ? tracee_of(go, space_pid(space), file) : NULL;

	if (file && !tracee) {
		tracee = probe(go, space_pid(space), file);
		if (tracee && tracee->program.has_locks && go->window) {
			go->nr_named += profile__note(
				&go->user.remarks,
				about(go, file,
				      "was probed only once it ran, so its first waits for Go "
				      "mutexes may be missing"));
			tracee->space = space;
			go_tracee__seed(go, tracee);
		}
	}
	if (tracee)
		tracee->space = space;
}

/* Until it runs its own program, the child of a Go program has its parent's memory. */
static bool is_being_spawned(const struct go_source *go, u64 space)
{
	struct task_stat stat;
	u64 of_parent;

	if (!proc__stat(space_pid(space), &stat))
		stat.parent = 0;
	of_parent = (u64)stat.parent << 32 | shared_space(space);
	return map__find(&go->seen.map, &of_parent, sizeof(of_parent));
}

static void on_process(struct unwinder_observer *observer, const struct unwinder_client *client,
		       const struct process *process)
{
	struct go_source *go = container_of(observer, struct go_source, observer);
	const struct evlist *evlist = go->evlist;
	u64 space = first_space(process->space);
	const struct loaded_object *object;
	struct task_entry *seen;

	if (!process->objects.nr || map__find(&go->seen.map, &space, sizeof(space)))
		return;
	task_cache__limit(&go->seen, MAX_SEEN - 1);
	seen = map__add(&go->seen.map, &space, sizeof(space), sizeof(*seen));
	seen->id = space_pid(space);
	object = go_process__object(process);
	if (!object || !cgroup__has_task(&evlist->cgroups, space_pid(space)))
		return;
	if (!evlist->pids.nr && evlist->tids.nr)
		leave_out(go, object->file,
			  "is written in Go, whose own mutexes are not traced for single threads");
	else if ((!evlist->pids.nr ||
		  lock_contention__has_process(client->con, space_pid(space))) &&
		 !is_being_spawned(go, space))
		vec__push(&go->found, space);
}

/* One that hangs already may make no new futex call. */
static void cover_running(struct go_source *go)
{
	u64_vec pids = {};

	proc__list(0, &pids);
	vec__for_each(pid, &pids) {
		struct mapped_file *file =
			cgroup__has_task(&go->evlist->cgroups, *pid) ?
				processes__open_program(go->user.processes, *pid) :
				NULL;

		if (file && binary__is_go(file->binary))
			cover(go, process__space(*pid));
	}
	vec__free(&pids);
}

static int go__prepare(const struct trace_opts *opts, const struct evlist *evlist,
		       struct source_context *context, struct source **out)
{
	struct go_source *go = xzalloc(1, sizeof(*go));
	int err = user_source__init(&go->user, &user_ops, opts, context, contention_ops.job);

	*out = &go->user.source;
	if (err)
		return err;
	go->evlist = evlist;
	go->observer.on_process = on_process;
	go->user.unwinder->observer = &go->observer;
	vec__for_each(pid, &evlist->pids) {
		struct mapped_file *file = NULL;

		if ((pid_t)*pid == evlist->workload.pid)
			file = user_source__open_command(&go->user, &evlist->workload);
		else
			cover(go, process__space(*pid));
		if (file)
			probe(go, *pid, file);
	}
	if (!evlist->pids.nr && !evlist->tids.nr)
		cover_running(go);
	return 0;
}

static void go__start(struct source *src, struct window *window)
{
	struct go_source *go = go_of(src);
	struct go_tracee *tracee;

	go->window = go->pool_waits.window = window;
	go->pool_waits.lists_blocked = go->user.opts->purpose == FOR_STALLS;
	if (!is_loaded(go))
		return;
	user_source__start(src, window);
	map__for_each(tracee, &go->tracees)
		go_tracee__seed(go, tracee);
}

static void go__poll(struct source *src)
{
	struct go_source *go = go_of(src);
	struct go_tracee *tracee;

	while (go->found.nr && !go->user.con.stop_time)
		cover(go, go->found.at[--go->found.nr]);
	if (!is_loaded(go))
		return;
	user_source__poll(src);
	map__for_each(tracee, &go->tracees) {
		go_tracee__look(go, tracee);
		if (now_ns() >= tracee->surveys.next)
			go_tracee__survey(go, tracee);
	}
}

/* An entry outlasts its process by one read, which ends the waits that were open. */
static void sweep(struct go_source *go)
{
	struct go_tracee *tracee, *next;

	map__for_each_safe(tracee, next, &go->tracees) {
		if (!tracee->is_gone) {
			tracee->is_gone = proc__is_gone(tracee->pid);
			continue;
		}
		bpf_map_delete_elem(bpf_map__fd(go->skel->maps.targets), &tracee->pid);
		forget(go, tracee);
	}
	uprobes__detach_ended(&go->user.uprobes);
}

static int go__read(struct source *src, struct profile *into)
{
	struct go_source *go = go_of(src);
	struct go_tracee *tracee;
	int err = 0;

	if (go->user.con.stop_time && go->found.nr)
		profile__note_gap(into,
				  "a Go program began too late for its own mutexes to be traced");
	if (is_loaded(go)) {
		map__for_each(tracee, &go->tracees)
			go_tracee__check_seeds(go, tracee);
		err = user_source__read(src, into);
		sweep(go);
	}
	task_cache__sweep(&go->seen);
	profile__merge_notes(into, &go->user.remarks);
	return err;
}

static void go__look_at(struct source *src, u32 id, struct present *present)
{
	if (!is_loaded(go_of(src)) || !is_goroutine(id))
		return;
	seen_waits__look_at(&go_of(src)->pool_waits, id, &present->wait);
	user_source__look_at(src, id, present);
}

static void go__stop(struct source *src)
{
	struct go_source *go = go_of(src);
	struct go_tracee *tracee;

	map__for_each(tracee, &go->tracees) {
		if (go->user.opts->gives_verdict && tracee->timed_until)
			go_tracee__survey(go, tracee);
	}
	seen_waits__cut(&go->pool_waits, now_ns());
	if (is_loaded(go))
		user_source__stop(src);
	else
		go->user.con.stop_time = ~0ULL;
}

static void go__finish(struct source *src)
{
	struct go_source *go = go_of(src);
	struct go_tracee *tracee;

	go->user.unwinder->observer = NULL;
	map__clear(&go->pool_waits.open);
	while ((tracee = map__next(&go->tracees, NULL)))
		forget(go, tracee);
	user_source__release(&go->user);
	go_bpf__destroy(go->skel);
	map__clear(&go->seen.map);
	vec__free(&go->found);
	free(go);
}

const struct source_ops go_source = {
	.prepare = go__prepare,
	.start = go__start,
	.poll = go__poll,
	.read = go__read,
	.look_at = go__look_at,
	.stop = go__stop,
	.finish = go__finish,
};
