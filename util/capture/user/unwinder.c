// SPDX-License-Identifier: GPL-2.0
#include "capture/user/unwinder.h"
#include "base/intern.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/units.h"
#include "bpf_skel/vm/machines.h"
#include "capture/bpf/skeleton.h"
#include "capture/user/machines.h"
#include "locks/futex/parked.h"
#include "runtime/hints.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define UNLOADERS_PER_SWEEP 256

static const struct {
	const char *name;
	u32 entries;
} shared_maps[NR_UNWINDER_MAPS] = {
	[MAP_RULES] = { "rules", 65536 },	    [MAP_RECORDS] = { "records", 8 << 20 },
	[MAP_UNLOADS] = { "unloads", 4096 },	    [MAP_CODE_PAGES] = { "code_pages", 32768 },
	[MAP_STATE] = { "unwinder_state", 1 },	    [MAP_FOLLOWED] = { "followed", MAX_PIDS / 64 },
	[MAP_RULE_CACHES] = { "rule_caches", 1 },   [MAP_VMS] = { "vms", 2048 },
	[MAP_VM_THREADS] = { "vm_threads", 16384 },
};

#define FOLLOWED_BYTES (MAX_PIDS / 8)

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

void unwinder__set_rule(struct unwinder *u, struct space_address key, struct unwind_rule rule)
{
	int fd = u->fds[MAP_RULES];
	struct unwind_rule old;

	if (!bpf_map_update_elem(fd, &key, &rule, BPF_NOEXIST) ||
	    (!bpf_map_lookup_elem(fd, &key, &old) && !memcmp(&old, &rule, sizeof(rule))))
		return;
	bpf_map_update_elem(fd, &key, &rule, BPF_ANY);
	__atomic_fetch_add(&u->state->revision, 1, __ATOMIC_RELEASE);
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

static struct unloads unloads_of(const struct processes *all, u64 space)
{
	const struct unwinder *u = container_of(all, struct unwinder, processes);
	struct unloads unloads = {};

	if (u->ring)
		bpf_map_lookup_elem(u->fds[MAP_UNLOADS], &space, &unloads);
	return unloads;
}

/* Others are seen only as they take a CPU from one that matters. */
static bool matters(const struct unwinder *u, const struct lock_contention *con,
		    const struct user_sample *sample)
{
	u32 pid = space_pid(sample->space);

	return !con->cfg->has_task_filter || lock_contention__has_process(con, pid) ||
	       unwinder__follows(u, pid) ||
	       (sample->futex_args[0] && futex_waits(sample->futex_args[1] & FUTEX_COMMAND));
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
	u64 words[MAX_WALK_WORDS + 1]; /* the space first */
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

void unwinder__show(struct unwinder *u, const struct unwinder_client *client,
		    const struct process *process)
{
	if (u->observer)
		u->observer->on_process(u->observer, client, process);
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
	named = lock_contention__add_stack(client->con, sample->head.id, job.words, job.nr + 1);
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

static int take_record(void *context, void *data, size_t size __maybe_unused)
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
	/* Long enough for all that a full buffer holds. */
	consume(u, 2 * NSEC_PER_SEC);
}

static size_t find_runtime_caller(const struct user_frame *const *frames, size_t nr, int *kind)
{
	enum primitive primitive;
	size_t caller = runtime__find_caller(frames, nr, &primitive);

	*kind = primitive;
	return caller;
}

static void add_hints(const struct called_stack *s, struct named_stack *named)
{
	size_t worker;

	named->hints = hints__of(s->frames, s->nr, s->caller, named->kind);
	named->own_frame = hints__own_frame(s->frames, s->nr, named->stack);
	worker = runtime__find_worker(s->process, s->frames, s->ips, s->nr);
	if (worker < s->nr)
		named->hints |= HINT_WORKER;
	/* At most a wrapper lies between its own function and its rest. */
	if (worker < s->nr && worker <= s->caller + 1 && named->kind == PRIMITIVE_CONDVAR)
		named->hints |= HINT_IDLE;
	named->pool = pool_use__of(s->frames, s->nr, named->hints);
	if (named->pool && primitive__may_be_pool(named->kind) &&
	    pool_use__is_proof(named->pool, named->pool->want))
		named->kind = PRIMITIVE_POOL;
	else if (named->pool && named->pool->is_service &&
		 (primitive__may_be_pool(named->kind) || named->kind == PRIMITIVE_SLEEP))
		named->hints |= HINT_IDLE;
	if (s->process->vm && vm_parks_in_poll(&s->process->vm->layout) &&
	    named->kind != PRIMITIVE_FUTEX)
		named->hints |= HINT_PARKS_IN_POLL;
}

const struct locking_code runtime_locking_code = { find_runtime_caller, runtime__is_locking,
						   add_hints };

struct named_stack unwinder__name_stack(struct unwinder *u, const struct locking_code *locking,
					const u64 *words, size_t nr)
{
	struct process *process = processes__get(&u->processes, words[0]);
	const struct user_frame *frames[MAX_STACK_WORDS];

	vms__attach(&u->vms, process);
	nr = nr ? vm__frames_of(process, &u->namer, words + 1, nr - 1, frames) : 0;
	return unwinder__name_frames(u, locking,
				     (struct called_stack){ process, frames, words + 1, nr, 0 });
}

/* Looks cost a trace its exactness, and nearly every program has a worker at rest on its queue. */
static bool is_worth_looks(const struct named_stack *named)
{
	const struct pool_use *use = named->pool;

	return primitive__may_be_pool(named->kind) && use && pool_use__is_suspect(use, use->want) &&
	       (use->want != WANTS_ITEM || use->is_in_work || named->kind == PRIMITIVE_POOL);
}

struct named_stack unwinder__name_frames(struct unwinder *u, const struct locking_code *locking,
					 struct called_stack stack)
{
	const struct user_frame *const *frames = stack.frames;
	struct named_stack named = {};
	size_t nr = stack.nr, caller;

	if (!nr || !frames[0]->file)
		return named;
	caller = locking->find_caller(frames, nr, &named.kind);
	/* A thread that the runtime started for itself has no other frames. */
	named.stack = user_stack__from(frames, nr, caller < nr ? caller : 0,
				       trace_opts__depth(u->opts) ?: 1, locking->is_locking);
	/* Of all the stacks that are taken for causes, few are ever shown. */
	if ((u->opts->capture & (CAPTURE_STACK | CAPTURE_CAUSES)) == CAPTURE_STACK && caller < nr &&
	    named.stack->is_cut && named.stack->depth < trace_opts__depth(u->opts) &&
	    !frame__is_startup(&frames[nr - 1]->frame))
		profile__note(
			&u->remarks,
			"some stacks are cut short, at code with no unwind table or at the first sight of a very large frame");
	named.has_caller = true;
	named.is_all_locking = caller >= nr;
	for (size_t i = 0; i < caller && caller < nr; i++) {
		if (!frames[i]->is_glue)
			named.call = frames[i]->function;
	}
	stack.caller = caller;
	if (locking->judge)
		locking->judge(&stack, &named);
	u->needs_looks |=
		named.kind == PRIMITIVE_CLASS_INIT || (stack.process->vm && is_worth_looks(&named));
	return named;
}

void unwinder__follow(struct unwinder *u, u32 pid)
{
	__atomic_fetch_or(&u->followed[pid % MAX_PIDS / 64], BIT(pid % 64), __ATOMIC_RELAXED);
}

bool unwinder__follows(const struct unwinder *u, u32 pid)
{
	return u->followed[pid % MAX_PIDS / 64] & BIT(pid % 64);
}

struct unwinder *unwinder__of(struct source_context *context, const struct trace_opts *opts)
{
	struct unwinder *u = context->unwinder;

	if (u)
		return u;
	u = context->unwinder = xzalloc(1, sizeof(*u));
	u->opts = opts;
	u->processes.unloads_of = unloads_of;
	u->processes.is_permanent = runtime__is_libc;
	u->vms.processes = &u->processes;
	u->namer = (struct user_namer){ runtime__amend_frame, opts->symbols.lines,
					.cheap_lines =
						opts->purpose != FOR_TABLES && !opts->keeps_rows };
	return u;
}

static int open_maps(struct unwinder *u, const struct lock_contention *con)
{
	u->state = skeleton__mmap(u->fds[MAP_STATE], sizeof(*u->state), PROT_READ | PROT_WRITE);
	u->followed = skeleton__mmap(u->fds[MAP_FOLLOWED], FOLLOWED_BYTES, PROT_READ | PROT_WRITE);
	if (u->state && u->followed)
		u->ring = ring_buffer__new(u->fds[MAP_RECORDS], take_record, u, NULL);
	return u->ring ? 0 :
			 fail_errno("cannot %s: cannot map the buffer of records", con->ops->job);
}

/* The first to attach, of those that stay to the end. Any but the source of cycles may not load. */
static bool may_probe_mappings(const struct unwinder *u, const struct lock_contention *con)
{
	return !u->mapping_prober &&
	       (!(u->opts->capture & CAPTURE_CAUSES) || con->ops->take_record);
}

int unwinder__join(struct unwinder *u, struct unwinder_client *client)
{
	struct lock_contention *con = client->con;
	u8 number = 1;

	/* On a busy machine, stacks are copied for as long as we wait for a CPU. */
	proc__hasten_thread();
	/* A copy that comes while its process cannot be read has no names for good. */
	u->processes.patience_ns = 3 * NSEC_PER_SEC;
	while (u->clients[number])
		number++;
	u->clients[number] = client;
	con->cfg->unwinder_client = number;
	bpf_program__set_autoload(lock_contention__program(con, "on_new_mapping"),
				  may_probe_mappings(u, con));
	for (size_t i = 0; i < NR_UNWINDER_MAPS; i++) {
		struct bpf_map *map = lock_contention__map(con, shared_maps[i].name);

		if (u->fds[i] <= 0)
			u->fds[i] = skeleton__create_like(map, shared_maps[i].entries);
		if (u->fds[i] < 0 || bpf_map__reuse_fd(map, u->fds[i]))
			return fail_errno("cannot %s: cannot set up the BPF map %s", con->ops->job,
					  shared_maps[i].name);
	}
	return u->ring ? 0 : open_maps(u, con);
}

int unwinder__attach(struct unwinder *u, struct unwinder_client *client, struct source *source)
{
	source->wake_fd = ring_buffer__epoll_fd(u->ring);
	if (!may_probe_mappings(u, client->con))
		return 0;
	u->mapping_prober = client;
	return lock_contention__attach(client->con, "on_new_mapping");
}

void unwinder__leave(struct unwinder *u, struct unwinder_client *client)
{
	for (size_t i = 0; u && i < ARRAY_SIZE(u->clients); i++) {
		if (u->clients[i] == client)
			u->clients[i] = NULL;
	}
	if (u && u->mapping_prober == client)
		u->mapping_prober = NULL;
}

static void forget_ended_unloaders(struct unwinder *u, struct profile *into)
{
	bool has_missed = __atomic_exchange_n(&u->state->missed_unloads, 0, __ATOMIC_RELAXED);
	u64 nr_unloaders = __atomic_load_n(&u->state->nr_unloaders, __ATOMIC_RELAXED), space;
	int fd = u->fds[MAP_UNLOADS];
	u64_vec ended = {};

	if (has_missed)
		profile__note(into,
			      "too many processes load libraries to follow them all; "
			      "a library may have the names of one that was in its place before");
	else if (nr_unloaders - u->swept_unloaders < UNLOADERS_PER_SWEEP)
		return;
	u->swept_unloaders = nr_unloaders;
	for (u64 *last = NULL; !bpf_map_get_next_key(fd, last, &space); last = &space) {
		if (process__space(space_pid(space)) != space)
			vec__push(&ended, space);
	}
	vec__for_each(key, &ended)
		bpf_map_delete_elem(fd, key);
	vec__free(&ended);
}

void unwinder__report(struct unwinder *u, struct profile *into)
{
	profile__merge_notes(into, &u->remarks);
	processes__prune(&u->processes);
	machines__report(u, into);
	forget_ended_unloaders(u, into);
}

void unwinder__free(struct unwinder *u)
{
	struct stack_copy *copy;

	if (!u)
		return;
	ring_buffer__free(u->ring);
	if (u->state)
		munmap(u->state, sizeof(*u->state));
	if (u->followed)
		munmap(u->followed, FOLLOWED_BYTES);
	for (size_t i = 0; i < NR_UNWINDER_MAPS; i++) {
		if (u->fds[i] > 0)
			close(u->fds[i]);
	}
	while ((copy = map__next(&u->chunks, NULL)))
		forget_chunks(u, copy);
	map__clear(&u->readings);
	turns__release(&u->turns);
	pools__release(&u->pools);
	vms__release(&u->vms);
	processes__release(&u->processes);
	profile__clear(&u->remarks);
	free(u);
}
