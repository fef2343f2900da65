// SPDX-License-Identifier: GPL-2.0
#include "source/user/user.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"
#include "runtime/runtime.h"
#include "source/bpf/features.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/resource.h>

/* A producer that keeps up with us must not keep us from the signals and the clock. */
#define CONSUME_NS (50 * NSEC_PER_MSEC)

#define READER_NICE (-10)

#define MAX_UNLOADERS 4096 /* processes */
#define UNLOADERS_PER_SWEEP 256

struct stack_copy {
	VEC(struct user_chunk) chunks;
};

static u64 read_copy(u64 addr, void *context)
{
	const struct stack_copy *copy = context;
	u64 word = 0;

	vec__for_each(chunk, &copy->chunks) {
		if (addr - chunk->addr <= CHUNK_BYTES - sizeof(word))
			memcpy(&word, chunk->bytes + (addr - chunk->addr), sizeof(word));
	}
	return word;
}

static bool is_in_program(const struct process *process, u64 ip)
{
	return ip >= process->code_start && ip <= process->code_end;
}

static void teach_rule(struct user_source *user, struct process *process, u64 ip)
{
	const struct user_frame *frame = user_frame__get(process, &user->namer, ip);
	struct space_address key = { is_in_program(process, ip) ? shared_space(process->space) :
								  process->space,
				     ip };
	struct unwind_rule rule = frame->rule;

	/* Of a process that ended unseen we know nothing, not even that a frame is the last. */
	if (!process->objects.nr)
		return;
	if (user->ops->is_internal && user->ops->is_internal(frame))
		rule.flags |= RULE_INTERNAL;
	bpf_map_update_elem(lock_contention__map_fd(&user->con, "rules"), &key, &rule, BPF_ANY);
}

static void forget_chunks(struct user_source *user, struct stack_copy *copy)
{
	vec__free(&copy->chunks);
	map__remove(&user->chunks, copy);
}

static struct unloads unloads_of(const struct processes *all, u64 space)
{
	const struct user_source *user = container_of(all, struct user_source, processes);
	struct unloads unloads = {};

	if (user->ring)
		bpf_map_lookup_elem(lock_contention__map_fd(&user->con, "unloads"), &space,
				    &unloads);
	return unloads;
}

static void note_doubts(struct user_source *user, const struct process *process)
{
	struct task_stat stat;

	if (!process->objects.nr && proc__stat(space_pid(process->space), &stat) &&
	    stat.start_code && !stat.start_stack)
		profile__note(
			&user->remarks,
			"another user's program cannot be read, so its locks and callers are unknown: "
			"run it as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
	if (process->space >> ERA_SHIFT == LAST_ERA)
		profile__note(
			&user->remarks,
			"a program has unloaded libraries over 1,000 times; from then on, names in those are unknown");
}

static void take_sample(struct user_source *user, const struct user_sample *sample)
{
	struct stack_copy *copy =
		map__get(&user->chunks, &sample->head.id, sizeof(u64), sizeof(*copy));
	struct process *process =
		processes__update(&user->processes, sample->space, sample->head.tid);
	struct user_registers regs = { sample->ip, sample->sp, sample->bp };
	size_t known = map__size(&process->frames), nr;
	u64 words[MAX_STACK_WORDS] = { sample->space };

	/* It has ended already, but may be a fork of a process that has not. */
	if (!process->objects.nr)
		processes__get_current(&user->processes,
				       (u64)sample->parent << 32 | shared_space(sample->space));
	/* Or a library was loaded a moment ago. */
	if (!process__object_at(process, sample->unknown_ip - 1) &&
	    !map__find(&process->frames, &sample->unknown_ip, sizeof(u64))) {
		process->read_time = 0;
		processes__update(&user->processes, sample->space, sample->head.tid);
	}
	nr = user_stack__unwind(process, &user->namer, regs, read_copy, copy, words + 1,
				user->con.cfg->stack_words - 1);
	/* The rules for the program's own code serve its forks too, and may be all they need. */
	process->represents_forks |= is_in_program(process, sample->ip);
	teach_rule(user, process, sample->unknown_ip);
	/* Most samples were taken before the first had been read, and hold nothing new. */
	for (size_t i = 1; i <= nr && map__size(&process->frames) != known; i++)
		teach_rule(user, process, words[i]);
	lock_contention__add_stack(&user->con, sample->head.id, words, nr + 1);
	note_doubts(user, process);
	forget_chunks(user, copy);
	if (user->ops->on_process)
		user->ops->on_process(user, process);
}

static void take_event(struct user_source *user, const struct user_event *event)
{
	struct lock_event out = {
		.measure = event->timed.key.measure,
		.time = event->end,
		.duration = event->end - event->begin,
		.failed = event->timed.key.outcome == OUTCOME_FAILED,
	};

	if (lock_contention__describe(&user->con, &event->timed.key, &event->timed.task,
				      &out.row) &&
	    out.row.key.type)
		user->opts->on_event(&out, user->opts->event_context);
}

static int take_record(void *context, void *data, size_t size __maybe_unused)
{
	const struct user_record *record = data;
	struct user_source *user = context;
	struct stack_copy *copy;

	switch (record->kind) {
	case USER_CHUNK:
		copy = map__get(&user->chunks, &record->id, sizeof(record->id), sizeof(*copy));
		vec__push(&copy->chunks, *(const struct user_chunk *)data);
		return 0;
	case USER_SAMPLE:
		take_sample(user, data);
		break;
	case USER_EVENT:
		take_event(user, data);
		break;
	default:
		user->ops->on_record(user, record);
	}
	return now_ns() < user->consume_until ? 0 : -EAGAIN;
}

static void consume(struct user_source *user, u64 for_ns)
{
	struct stack_copy *oldest;

	user->consume_until = now_ns() + for_ns;
	ring_buffer__consume(user->ring);
	/* When the buffer fills, some chunks never get their sample. */
	while (map__size(&user->chunks) > MAX_CPUS && (oldest = map__next(&user->chunks, NULL)))
		forget_chunks(user, oldest);
}

void user_source__poll(struct source *src)
{
	struct user_source *user = user_source__of(src);

	consume(user, CONSUME_NS);
	lock_contention__read_stream(&user->con);
}

void user_source__catch_up(struct lock_contention *con)
{
	/* Long enough for all that a full buffer holds. */
	consume(container_of(con, struct user_source, con), 2 * NSEC_PER_SEC);
}

struct named_stack user_source__name_stack(struct lock_contention *con, const u64 *words, size_t nr)
{
	struct user_source *user = container_of(con, struct user_source, con);
	struct process *process = processes__get(&user->processes, words[0]);
	const struct user_frame *frames[MAX_STACK_WORDS];
	struct named_stack named = {};
	size_t caller;

	for (size_t i = 1; i < nr; i++)
		frames[i - 1] = user_frame__get(process, &user->namer, words[i]);
	if (nr-- < 2 || !frames[0]->file)
		return named;
	caller = user->ops->find_caller(frames, nr, &named.kind);
	/* A thread that the runtime started for itself has no other frames. */
	named.stack = user_stack__from(frames, nr, caller < nr ? caller : 0,
				       trace_opts__depth(user->opts) ?: 1, user->ops->is_locking);
	named.has_caller = true;
	named.is_all_locking = caller >= nr;
	return named;
}

int user_source__init(struct user_source *user, const struct user_ops *ops,
		      const struct trace_opts *opts, const char *job)
{
	/* On a busy machine, stacks are copied for as long as we wait for a CPU. */
	if (getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, READER_NICE);
	user->processes.unloads_of = unloads_of;
	user->processes.is_permanent = runtime__is_libc;
	user->ops = ops;
	user->opts = opts;
	user->namer = (struct user_namer){ ops->entry_point, opts->symbols.lines };
	return features__require(BIT(FEATURE_PRIVILEGE) | BIT(FEATURE_USER_STACKS), job);
}

int user_source__prepare(struct user_source *user, const struct evlist *evlist, u32 least_depth)
{
	struct lock_contention *con = &user->con;
	u32 depth = trace_opts__depth(user->opts);
	int err;

	/* The stack says what is waited for, so every view needs it. */
	con->cfg->long_key = true;
	con->cfg->max_stack = MIN(MAX(depth, 1) + least_depth - 1, STACK_MAX_DEPTH);
	bpf_map__set_max_entries(lock_contention__map(con, "unloads"), MAX_UNLOADERS);
	err = lock_contention_prepare(con, user->opts, evlist);
	if (err)
		return err;
	user->ring =
		ring_buffer__new(lock_contention__map_fd(con, "records"), take_record, user, NULL);
	if (!user->ring)
		return fail_errno("cannot %s: cannot map the buffer of records", con->ops->job);
	user->source.wake_fd = ring_buffer__epoll_fd(user->ring);
	if (con->cfg->times_holds)
		uprobes__calibrate(&user->uprobes, &user->processes);
	err = lock_contention__attach(con, "on_new_mapping");
	err = err ?: lock_contention__attach(con, "on_wakeup");
	return err ?: lock_contention__attach(con, "on_switch");
}

void user_source__start(struct source *src, struct window *window)
{
	lock_contention_start(&user_source__of(src)->con, window);
}

void user_source__stop(struct source *src)
{
	lock_contention_stop(&user_source__of(src)->con);
}

static void forget_ended_unloaders(struct user_source *user, struct profile *into)
{
	bool has_missed = __atomic_exchange_n(user->missed_unloads, 0, __ATOMIC_RELAXED);
	int fd = lock_contention__map_fd(&user->con, "unloads");
	u64_vec ended = {};
	u64 space;

	if (has_missed)
		profile__note(into,
			      "too many processes load libraries to follow them all; "
			      "a library may have the names of one that was in its place before");
	else if (*user->nr_unloaders - user->swept_unloaders < UNLOADERS_PER_SWEEP)
		return;
	user->swept_unloaders = *user->nr_unloaders;
	for (u64 *last = NULL; !bpf_map_get_next_key(fd, last, &space); last = &space) {
		if (process__space(space_pid(space)) != space)
			vec__push(&ended, space);
	}
	vec__for_each(key, &ended)
		bpf_map_delete_elem(fd, key);
	vec__free(&ended);
}

int user_source__read(struct source *src, struct profile *into)
{
	struct user_source *user = user_source__of(src);
	int err = lock_contention_read(&user->con, into);

	lock_contention__report_cost(&user->con, user->uprobes.trap_ns, into);
	profile__for_each_note(note, &user->remarks)
		profile__note(into, note);
	processes__prune(&user->processes);
	forget_ended_unloaders(user, into);
	return err;
}

void user_source__release(struct user_source *user)
{
	struct stack_copy *copy;

	uprobes__release(&user->uprobes);
	lock_contention_finish(&user->con);
	ring_buffer__free(user->ring);
	while ((copy = map__next(&user->chunks, NULL)))
		forget_chunks(user, copy);
	processes__release(&user->processes);
	profile__clear(&user->remarks);
}
