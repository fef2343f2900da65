// SPDX-License-Identifier: GPL-2.0
#include "capture/user/copies.h"
#include "base/units.h"
#include "bpf_skel/vm/machines.h"
#include "capture/user/machines.h"
#include "locks/futex/parked.h"
#include "runtime/hints.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#define WRITER_TIMEOUT_NS (100 * NSEC_PER_MSEC)

struct stack_copy {
	VEC(struct user_chunk) chunks;
	VEC(struct vm_frame) frames;
	pid_t tid;
	const struct process *process;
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

static u64 read_copy_or_thread(u64 addr, void *context)
{
	const struct stack_copy *copy = context;

	return read_copy(addr, context) ?: process__read_number(copy->tid, addr, sizeof(u64));
}

/* Only constants are read outside the copy, and the process may be gone. */
static u64 read_copy_or_file(u64 addr, void *context)
{
	const struct stack_copy *copy = context;
	const struct loaded_object *object = process__object_at(copy->process, addr);
	u64 word = read_copy(addr, context);
	const u8 *bytes = NULL;

	if (!word && object && !binary__has_changed(object->file->binary))
		bytes = binary__bytes(object->file->binary, addr - object->bias, sizeof(word));
	if (bytes)
		memcpy(&word, bytes, sizeof(word));
	return word;
}

static bool is_in_program(const struct process *process, u64 ip)
{
	return ip >= process->code_start && ip <= process->code_end;
}

static void install_rule(struct unwinder *u, struct process *process, u64 ip)
{
	struct user_frame *frame = user_frame__get(process, &u->namer, ip);
	struct space_address key = { is_in_program(process, ip) ? shared_space(process->space) :
								  process->space,
				     ip };
	struct unwind_rule rule = frame->rule;

	/* Of a process that ended unseen we know nothing, not even that a frame is the last. */
	if (!process->objects.nr)
		return;
	/* Nor of the code that a machine has generated, before that can be read. */
	if (!frame->file && process->vm && process->vm->state != VM_UNKNOWN &&
	    (process->vm->state == VM_STARTING || vm__has_generated(process->vm, ip)))
		return;
	if (frame->is_glue)
		rule.flags |= RULE_GLUE;
	if (runtime__is_internal(frame))
		rule.flags |= RULE_INTERNAL;
	if (parking__is_site(frame))
		rule.flags |= RULE_SITE;
	if (runtime__tells_idleness(frame))
		rule.flags |= RULE_TELLS;
	unwinder__set_rule(u, key, rule);
	frame->is_installed = true;
}

static void install_new_rules(struct unwinder *u, struct process *process, const u64 *ips,
			      size_t nr)
{
	for (size_t i = 0; i < nr; i++) {
		if ((ips[i] & WORD_IS_MANAGED) && process->vm)
			machines__add_rule(u, process, ips[i]);
		else if (!user_frame__get(process, &u->namer, ips[i])->is_installed)
			install_rule(u, process, ips[i]);
	}
}

/*
 * A copy has a limit, but a walk has none. The thread may have moved on, so what its memory holds
 * now is not this stack; but the rule for an address is right wherever that was found.
 */
static void install_rules_past_copy(struct unwinder *u, struct process *process,
				    struct vm_stack stack, size_t most)
{
	u64 ips[MAX_WALK_WORDS];

	stack.read = read_copy_or_thread;
	install_new_rules(u, process, ips, vm__unwind(process, &u->namer, &stack, ips, most));
}

static void forget_chunks(struct unwinder *u, struct stack_copy *copy)
{
	vec__free(&copy->chunks);
	vec__free(&copy->frames);
	map__remove(&u->chunks, copy);
}

/* Others are seen only as they take a CPU from one that matters. */
static bool matters(const struct unwinder *u, const struct lock_contention *con,
		    const struct user_sample *sample)
{
	u32 pid = space_pid(sample->space);

	return !con->cfg->has_task_filter || lock_contention__has_process(con, pid) ||
	       unwinder__follows(u, pid) || user_sample__awaits_futex(sample);
}

static void note_doubts(struct unwinder *u, const struct lock_contention *con,
			const struct user_sample *sample, const struct process *process)
{
	if (process->was_locked)
		profile__note_gap(&u->remarks, LOCKED_MEMORY_NOTE);
	if (!process->objects.nr && process__is_forbidden(space_pid(process->space)) &&
	    matters(u, con, sample))
		profile__note_gap(&u->remarks, FORBIDDEN_NOTE);
	if (process->space >> ERA_SHIFT == LAST_ERA)
		profile__note(
			&u->remarks,
			"a program has unloaded libraries over 1,000 times; from then on, names in those are unknown");
}

bool process__knows_code_at(const struct process *process, u64 ip)
{
	return process__object_at(process, ip - 1) || vm__has_generated(process->vm, ip) ||
	       (process->vm && (ip & WORD_IS_MANAGED));
}

static struct process *read_process(struct unwinder *u, const struct user_sample *sample)
{
	struct process *process = processes__update(&u->processes, sample->space, sample->head.tid);

	/*
	 * It has ended already, but may be a fork of a process that has not. Ours is the command
	 * before its exec: to read all our libraries for that would keep us from the command's own.
	 */
	if (!process->objects.nr && sample->parent != (u32)getpid())
		processes__get_current(&u->processes,
				       (u64)sample->parent << 32 | shared_space(sample->space));
	machines__meet(u, process);
	/* Or a library was loaded a moment ago. */
	if (!process__knows_code_at(process, sample->unknown_ip) &&
	    !map__find(&process->frames, &sample->unknown_ip, sizeof(u64))) {
		process->read_time = 0;
		processes__update(&u->processes, sample->space, sample->head.tid);
	}
	vm__claim_code(process, sample->regs.ip);
	return process;
}

/* A copy on its way to becoming a named stack. */
struct unwinding {
	const struct user_sample *sample;
	struct stack_copy *copy;
	struct vm_stack stack;
	struct late_reading late;
	u64 words[MAX_WALK_WORDS + 2]; /* the space first, and room for one more */
	size_t nr, most;
};

/* Returns whether the stack ends in code that is known. */
static bool unwind_copy(struct unwinder *u, struct process *process, struct unwinding *job)
{
	const struct user_sample *sample = job->sample;
	struct vm *vm = machines__meet(u, process);

	job->stack = (struct vm_stack){ sample->regs, read_copy, job->copy, job->copy->frames.at,
					job->copy->frames.nr };
	if (!sample->knows_vm && vm__can_be_read(vm)) {
		machines__read_late(vm, sample, &job->late);
		job->stack.frames = job->late.frames;
		job->stack.nr_frames = job->late.nr_frames;
	}
	job->nr = vm__unwind(process, &u->namer, &job->stack, job->words + 1, job->most);
	return job->nr && process__knows_code_at(process, job->words[job->nr]);
}

static void install_copy(struct unwinder *u, struct process *process, const struct unwinding *job)
{
	const struct user_sample *sample = job->sample;
	size_t most = job->most * (process->vm ? STEPS_FOR_A_WORD : 1);

	/* The rules for the program's own code serve its forks too, and may be all they need. */
	process->represents_forks |= is_in_program(process, sample->regs.ip);
	install_rule(u, process, sample->unknown_ip);
	install_new_rules(u, process, job->words + 1, job->nr);
	if (job->nr && job->nr < most &&
	    !(user_frame__get(process, &u->namer, job->words[job->nr])->rule.flags & RULE_LAST) &&
	    !processes__is_locked(&u->processes, space_pid(sample->space), sample->head.tid))
		install_rules_past_copy(u, process, job->stack, job->most);
}

/* Until its rules are in, a busy program sends one stack thousands of times. */
static struct named_stack *name_copy(struct unwinder *u, struct lock_contention *con,
				     struct unwinding *job)
{
	const size_t nr = job->nr + 1, key_size = (nr + 1) * sizeof(u64);
	const struct user_record *head = &job->sample->head;
	struct named_stack *named;

	job->words[nr] = head->client;
	named = map__find(&u->named, job->words, key_size);
	if (!named) {
		named = map__add(&u->named, job->words, key_size, sizeof(*named));
		*named = con->ops->name_user_stack(con, job->words, nr);
	}
	return lock_contention__add_named(con, head->id, space_pid(job->words[0]), named);
}

static void take_sample(struct unwinder *u, struct unwinder_client *client,
			const struct user_sample *sample)
{
	struct stack_copy *copy =
		map__get(&u->chunks, &sample->head.id, sizeof(u64), sizeof(*copy));
	struct process *process = processes__find(&u->processes, sample->space);
	struct unwinding job = { sample, copy, .words = { sample->space },
				 .most = client->con->cfg->stack_words - 1 };
	struct named_stack *named;

	copy->tid = sample->head.tid;
	/* To read a process's mappings takes a hundred times as long as to unwind its stack. */
	if (!process || !process__knows_code_at(process, sample->unknown_ip) ||
	    !unwind_copy(u, process, &job)) {
		process = read_process(u, sample);
		/* An era begins just before its library is mapped, and may have been read then. */
		if (!unwind_copy(u, process, &job) && !process->was_read_again) {
			process->was_read_again = true;
			process->read_time = 0;
			process = read_process(u, sample);
			unwind_copy(u, process, &job);
		}
	}
	install_copy(u, process, &job);
	/* After a burst of copies, the thread may have ended before its waits are read. */
	vm__thread_name(vms__of_pid(&u->vms, space_pid(sample->space)), sample->head.tid);
	named = name_copy(u, client->con, &job);
	copy->process = process;
	if (job.late.wait.as)
		parked__take_vm_wait(named, sample, &job.late.wait, job.late.class);
	else
		parked__take_copy(client->con, named, sample,
				  &(struct sleeper){ process, &u->namer, job.stack.regs,
						     sample->saved, sample->futex_args[0],
						     read_copy_or_file, copy, job.words + 1,
						     job.nr });
	note_doubts(u, client->con, sample, process);
	forget_chunks(u, copy);
	if (client->on_process)
		client->on_process(client, process);
	unwinder__show(u, client, process);
}

static void take_frames(struct unwinder *u, const struct user_vm_frames *record)
{
	struct stack_copy *copy =
		map__get(&u->chunks, &record->head.id, sizeof(u64), sizeof(*copy));

	for (size_t i = 0; i < MIN(record->nr, MAX_VM_FRAMES); i++)
		vec__push(&copy->frames, record->frames[i]);
}

static void install_wanted_rules(struct unwinder *u)
{
	for (size_t i = 0; i < WANTED_RULES; i++) {
		struct wanted_rule *wanted = &u->state->wanted[i];
		u64 ip = __atomic_load_n(&wanted->ip, __ATOMIC_ACQUIRE);
		struct process *process;

		if (!ip)
			continue;
		process = processes__find(&u->processes, wanted->space);
		if (!process || !process__object_at(process, ip - 1))
			process = processes__update(&u->processes, wanted->space, wanted->tid);
		machines__meet(u, process);
		process->represents_forks |= is_in_program(process, ip);
		install_rule(u, process, ip);
		__atomic_store_n(&wanted->ip, 0, __ATOMIC_RELEASE);
	}
}

int copies__take_record(void *context, void *data, size_t size __maybe_unused)
{
	const struct user_record *record = data;
	struct unwinder *u = context;
	struct unwinder_client *client = u->clients[record->client % ARRAY_SIZE(u->clients)];
	struct stack_copy *copy;

	if (!client)
		return 0;
	switch (record->kind) {
	case USER_CHUNK:
		copy = map__get(&u->chunks, &record->id, sizeof(record->id), sizeof(*copy));
		vec__push(&copy->chunks, *(const struct user_chunk *)data);
		return 0;
	case USER_VM_FRAMES:
		take_frames(u, data);
		return 0;
	case USER_VM_CLASS:
		machines__take_class(u, data);
		break;
	case USER_VM_FORK:
		machines__meet_running(u, record->tid);
		break;
	case USER_SAMPLE:
		take_sample(u, client, data);
		break;
	default:
		client->on_record(client, record);
	}
	return now_ns() < u->consume_until ? 0 : -EAGAIN;
}

static void consume(struct unwinder *u, u64 for_ns)
{
	struct stack_copy *oldest;

	u->consume_until = now_ns() + for_ns;
	ring_buffer__consume(u->ring);
	map__clear(&u->named);
	/* When the buffer fills, some chunks never get their sample. */
	while (map__size(&u->chunks) > MAX_CPUS && (oldest = map__next(&u->chunks, NULL)))
		forget_chunks(u, oldest);
}

void unwinder__poll(struct unwinder *u)
{
	/* A producer that keeps up with us must not keep us from the signals and the clock. */
	consume(u, 50 * NSEC_PER_MSEC);
	install_wanted_rules(u);
	machines__poll(u);
}

void unwinder__catch_up(struct unwinder *u)
{
	u64 end = u->ring_positions[getpagesize() / sizeof(u64)], start = now_ns();

	/* Long enough for all that a full buffer holds. */
	consume(u, 2 * NSEC_PER_SEC);
	/* A record that another CPU is still writing hides those behind it. */
	while (u->ring_positions[0] < end && now_ns() - start < WRITER_TIMEOUT_NS) {
		sched_yield();
		consume(u, WRITER_TIMEOUT_NS);
	}
}

void copies__release(struct unwinder *u)
{
	struct stack_copy *copy;

	while ((copy = map__next(&u->chunks, NULL)))
		forget_chunks(u, copy);
}
