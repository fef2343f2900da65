// SPDX-License-Identifier: GPL-2.0
#include "source/blocked.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/text.h"
#include "bpf_skel/blocked/blocked_data.h"
#include "bpf_skel/kernel/kernel_data.h"
#include "runtime/runtime.h"
#include "source/bpf/features.h"
#include "source/kernel/blocker.h"

#include <bpf/libbpf.h>

#include "blocked.skel.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

struct inspection {
	const struct trace_opts *opts;
	bool is_contained;
	const char *no_owners; /* why kernel mutexes cannot be followed, or NULL */
	struct processes processes;
	struct map sleepers;  /* by thread id */
	struct map by_own_id; /* a container's thread ids, to ours */
};

static u32 find_blocker(void)
{
	struct btf *btf = btf__load_vmlinux_btf();
	u32 offset = btf ? blocker__offset(btf) : 0;

	btf__free(btf);
	return offset;
}

static const char *explain_no_bpf(void)
{
	for (enum feature i = 0; i < NR_FEATURES; i++) {
		if ((BPF_FEATURES & BIT(i)) && !feature__present(i))
			return features[i].lack;
	}
	return "the kernel refused the BPF program";
}

/*
 * Without BPF, a stack ends at the first frame that is found by the frame pointer. Returns NULL, or
 * why the sleepers have no mutexes.
 */
static const char *list_sleepers(struct map *sleepers, u32 pid_ns)
{
	struct blocked_bpf *skel = blocked_bpf__open();
	u32 blocker = find_blocker();
	struct sleeper sleeper;
	FILE *in = NULL;

	if (skel) {
		skel->rodata->cfg.pid_ns = pid_ns;
		skel->rodata->blocker_offset = blocker;
		bpf_program__set_autoload(skel->progs.follow_fork, false);
	}
	if (skel && !blocked_bpf__load(skel) && !blocked_bpf__attach(skel))
		in = fdopen(bpf_iter_create(bpf_link__fd(skel->links.list_sleepers)), "r");
	while (in && fread(&sleeper, sizeof(sleeper), 1, in) == 1)
		*(struct sleeper *)map__get(sleepers, &sleeper.tid, sizeof(u32), sizeof(sleeper)) =
			sleeper;
	blocked_bpf__destroy(skel);
	if (!in) {
		pr_debug("cannot list sleeping threads with BPF");
		return explain_no_bpf();
	}
	fclose(in);
	return blocker ? NULL : "this kernel does not note which mutex a task waits for";
}

static u64 read_word(u64 addr, void *tid)
{
	return process__read_number(*(u32 *)tid, addr, sizeof(u64));
}

static const struct stack *read_kernel_stack(u32 tid)
{
	FILE *in = fopen(internf("/proc/%u/stack", tid), "re");
	struct frame frames[STACK_MAX_DEPTH] = {};
	char line[LINE_MAX_BYTES];
	size_t nr = 0;

	/* "[<0>] pipe_read+0x4a/0x480" */
	while (in && nr < STACK_MAX_DEPTH && text__read_line(in, line) > 0) {
		const char *name = line + strcspn(line, " ");

		frames[nr++].name =
			*name ? intern_n(name + 1, strcspn(name + 1, "/")) : intern(line);
	}
	if (in)
		fclose(in);
	return stack__intern(frames, nr);
}

static u32 our_id(struct inspection *in, u32 own_id)
{
	const u32 *tid = map__find(&in->by_own_id, &own_id, sizeof(own_id));

	if (tid)
		return *tid;
	return in->is_contained ? 0 : own_id;
}

static u32 holder_of(struct inspection *in, const struct runtime *runtime,
		     const struct futex_wait *wait)
{
	u32 own_id = runtime && runtime->owner ? runtime->owner(wait) : 0;

	/* A lock can be shared with another process, but a join is for a thread of this one. */
	if (wait->primitive == PRIMITIVE_JOIN &&
	    !map__find(&in->by_own_id, &own_id, sizeof(own_id)))
		return 0;
	return our_id(in, own_id);
}

/* @args are those of the futex call: the word, the operation, the value expected, the timeout. */
static void explain_futex(struct inspection *in, struct thread_snapshot *thread,
			  const struct process *process, const struct runtime *runtime,
			  enum primitive primitive, const u64 *args)
{
	struct futex_wait wait = { .tid = thread->tid, .lock = args[0], .expected = args[2] };
	u32 command = args[1] & FUTEX_COMMAND;

	if (!futex_waits(command))
		return;
	wait.primitive =
		runtime__settle(primitive, futex_call_type(command, wait.expected), &wait.lock);
	thread->addr = wait.lock;
	thread->has_timeout = args[3];
	thread->type = lock_kind__type(primitive_kinds[wait.primitive]);
	thread->is_blocked = !lock_kind__is_idle(primitive_kinds[wait.primitive]);
	thread->lock = process__variable_at(process, wait.lock);
	thread->holder = holder_of(in, runtime, &wait);
}

static void inspect(struct inspection *in, struct snapshot *snapshot,
		    struct thread_snapshot *thread)
{
	const struct sleeper *sleeper =
		map__find(&in->sleepers, &thread->tid, sizeof(u32)) ?: &(struct sleeper){};
	const struct user_namer namer = { runtime__entry_point, in->opts->symbols.lines };
	const struct user_frame *frames[MAX_STACK_WORDS];
	u64 words[9], ips[MAX_STACK_WORDS];
	char line[LINE_MAX_BYTES], *at = line;
	size_t nr = 0, depth, caller;
	enum primitive primitive;
	struct process *process;

	thread->is_blocked = thread->state == 'D';
	thread->kernel_stack = thread->state == 'R' ? NULL : read_kernel_stack(thread->tid);
	if (sleeper->owner && !proc__is_gone(sleeper->owner)) {
		thread->is_blocked = true;
		thread->type = "kernel mutex";
		thread->addr = sleeper->mutex;
		thread->holder = sleeper->owner;
	}
	/* /proc leaves the locking code out of a stack, so any such sleep may be for a mutex. */
	if (thread->state == 'D')
		snapshot->no_owners = in->no_owners;
	/* The call's number and arguments, if it is in one; then sp and ip. */
	if (!text__read_file(line, "/proc/%u/syscall", thread->tid) || !strcmp(line, "running"))
		return;
	while (*at && nr < ARRAY_SIZE(words))
		words[nr++] = strtoull(at, &at, 0);
	if (nr < 3 || !words[nr - 1])
		return;
	process = processes__update(&in->processes, process__space(proc__process_of(thread->tid)),
				    thread->tid);
	depth = user_stack__unwind(
		process, &namer,
		(struct user_registers){ words[nr - 1], words[nr - 2], sleeper->bp }, read_word,
		&thread->tid, ips, ARRAY_SIZE(ips));
	for (size_t i = 0; i < depth; i++)
		frames[i] = user_frame__get(process, &namer, ips[i]);
	caller = runtime__find_caller(frames, depth, &primitive);
	if (words[0] == SYS_futex && nr == ARRAY_SIZE(words) && !thread->type)
		explain_futex(in, thread, process, runtime__of_stack(frames, depth), primitive,
			      words + 1);
	thread->stack =
		user_stack__from(frames, depth, thread->type && caller < depth ? caller : 0,
				 in->opts->max_stack ?: DEFAULT_MAX_STACK, runtime__is_locking);
}

/* Returns the id that it knows itself by; 0 if it is gone. */
static u32 add_thread(struct snapshot *snapshot, u32 tid)
{
	struct task_status status;
	struct task_stat stat;

	if (!proc__stat(tid, &stat) || !proc__status(tid, &status))
		return 0;
	snapshot__add(snapshot, &(struct thread_snapshot){ .tid = tid,
							   .comm = intern(stat.comm),
							   .state = stat.state,
							   .switches = status.switches });
	return status.own_id;
}

int snapshot__take(struct snapshot *snapshot, const struct evlist *evlist,
		   const struct trace_opts *opts)
{
	struct inspection in = { .opts = opts, .processes.is_permanent = runtime__is_libc };
	u32 pid = evlist->pids.at[0];
	char line[LINE_MAX_BYTES];
	u64_vec tids = {};
	int err = features__require(BIT(FEATURE_USER_STACKS), "inspect a process");

	*snapshot = (struct snapshot){ .pid = pid };
	if (err)
		return err;
	errno = 0;
	if (!text__read_file(line, "/proc/%u/syscall", pid) && (errno == EPERM || errno == EACCES))
		return fail(
			EPERM,
			"-p %u: we may not read this process.\nRun it as root, or with CAP_SYS_PTRACE.",
			pid);
	proc__list(pid, &tids);
	if (!tids.nr)
		return fail(ESRCH, "-p %u: the process has ended", pid);
	vec__for_each(tid, &tids) {
		u32 own_id = add_thread(snapshot, *tid);

		if (!own_id)
			continue;
		*(u32 *)map__get(&in.by_own_id, &own_id, sizeof(own_id), sizeof(u32)) = *tid;
		in.is_contained |= own_id != *tid;
	}
	vec__free(&tids);
	snapshot->nr_own = snapshot->threads.nr;
	features__quiet_libbpf();
	in.no_owners = list_sleepers(&in.sleepers, evlist->pid_ns);
	for (size_t i = 0; i < snapshot->threads.nr; i++) {
		struct thread_snapshot *thread = &snapshot->threads.at[i];

		inspect(&in, snapshot, thread);
		if (thread->holder && !snapshot__thread(snapshot, thread->holder))
			add_thread(snapshot, thread->holder);
	}
	map__clear(&in.sleepers);
	map__clear(&in.by_own_id);
	processes__release(&in.processes);
	return 0;
}
