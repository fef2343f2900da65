// SPDX-License-Identifier: GPL-2.0
/* The goroutines of Go programs, which join a snapshot as if they were threads. */
#include "base/intern.h"
#include "capture/families.h"
#include "capture/sched/doing.h"
#include "capture/snapshot/inspector.h"
#include "runtime/go/go.h"
#include "runtime/hints.h"

#include <sys/syscall.h>

#define HAS_CHANNEL \
	"it is the only goroutine that has a way to that channel, and is not parked on one"

/* What was read of a goroutine lasts while it has not run. */
struct known {
	u64 mark;
	struct goroutine goroutine;
	struct place place;
	struct row_key lock;
	struct doing doing;
	const struct pool_use *use;
	struct pool_wait pool_wait;
};

struct survey {
	struct map programs; /* by space */
	struct map known;    /* by id */
	struct inspector *in;
	struct go_process go;
};

static void *open_survey(struct inspector *in)
{
	struct survey *s = xzalloc(1, sizeof(*s));

	s->in = in;
	return s;
}

static bool read_stack(struct survey *s, const struct goroutine *goroutine, struct known *known)
{
	const struct user_namer namer = s->in->unwinder->namer;
	size_t depth = s->in->opts->max_stack ?: DEFAULT_MAX_STACK, caller;
	struct goroutine_stack stack;
	enum primitive unused;

	*known = (struct known){};
	if (!goroutine__unwind(&s->go, &namer, goroutine, depth, &stack))
		return false;
	caller = runtime__find_caller(stack.frames, stack.nr_frames, &unused);
	known->mark = goroutine__mark(goroutine);
	known->place.stack =
		user_stack__from(stack.frames, stack.nr_frames, caller, depth, runtime__is_locking);
	if (caller && caller < stack.nr_frames)
		known->place.call = stack.frames[caller - 1]->function;
	known->doing = doing__of_goroutine(stack.frames, stack.nr_frames);
	known->use =
		pool_use__of(stack.frames, stack.nr_frames,
			     hints__of(stack.frames, stack.nr_frames, caller, PRIMITIVE_FUTEX));
	known->pool_wait = goroutine__pool_wait(&s->go, goroutine, known->use);
	if (stack.type != GO_NO_LOCK)
		known->lock =
			(struct row_key){ .source = SOURCE_PTHREAD,
					  .type = lock_kind__type(go_lock_kind(stack.type)),
					  .runtime = runtime__name(&go_runtime),
					  .lock = process__variable_at(s->go.process, stack.lock),
					  .addr = stack.lock };
	return true;
}

static void add_goroutine(const struct goroutine *goroutine, void *context)
{
	struct survey *s = context;
	u32 pid = space_pid(s->go.process->space), id = goroutine_id(pid, goroutine->addr);
	struct known *known = map__get(&s->known, &id, sizeof(id), sizeof(*known));
	bool is_parked = goroutine->status == GOROUTINE_IS_PARKED, is_read;
	struct thread_snapshot *thread;

	if (goroutine->status == GOROUTINE_IS_ABSENT || snapshot__thread(&s->in->snapshot, id))
		return;
	is_read = (is_parked && known->mark == goroutine__mark(goroutine)) ||
		  read_stack(s, goroutine, known);
	/* The runtime's own. */
	if (is_read && !known->place.stack)
		return;
	known->goroutine = *goroutine;
	thread = snapshot__add(&s->in->snapshot, id);
	thread->party.comm = goroutine__name(s->go.process, goroutine->start);
	thread->party.pid = pid;
	thread->party.place = known->place;
	thread->state = is_read && goroutine->status != GOROUTINE_IS_RUNNABLE ? 'S' : 'R';
	thread->doing = is_parked && is_read ? known->doing :
					       (struct doing){ .activity = ACTIVITY_RUNNING,
							       .is_understood = true };
	thread->switches = known->mark;
	thread->is_target = true;
	thread->goroutine = goroutine->number;
	thread->wait = (struct snapshot_wait){ .key = known->lock, .flags = WAIT_IS_PRIVATE };
	if (known->pool_wait.want)
		thread->wait.key = (struct row_key){ .runtime = runtime__name(&go_runtime),
						     .addr = known->pool_wait.object };
	vec__push(&s->in->all_details,
		  (struct thread_details){
			  .record = { .name = { .pid = pid, .tid = id },
				      .regs = { .ip = is_read ? goroutine->ip : 0,
						.sp = goroutine->sp },
				      .state = thread->state,
				      .call = -1 },
			  .stack = { s->go.process,
				     .named = { .stack = known->place.stack, .pool = known->use } },
			  .finder = &go_finder,
			  .pool_wait = known->pool_wait });
}

static void survey_process(struct survey *s, struct process *process)
{
	const struct loaded_object *object = go_process__object(process);
	struct go_program *program;
	const char *lack = NULL;

	if (!object)
		return;
	program = map__find(&s->programs, &process->space, sizeof(u64));
	if (!program) {
		program = map__add(&s->programs, &process->space, sizeof(u64), sizeof(*program));
		*program = go_program__read(object->file->binary);
	}
	s->go = (struct go_process){ program, process, object->bias };
	if (program->support == GO_IS_NOT_UNDERSTOOD)
		lack = GO_NOT_UNDERSTOOD;
	if (program->support == GO_IS_UNDERSTOOD && !go_process__visit(&s->go, add_goroutine, s))
		lack = "has too many goroutines to look at them all";
	if (lack)
		snapshot__note(&s->in->snapshot, internf("%s %s", object->file->name, lack));
}

/* Every Go program has a thread asleep on a futex, whose stack would be read in any case. */
static void survey(struct inspector *in, void *data)
{
	struct map done = {};

	/* A trace finds them by itself. */
	for (size_t i = 0, nr = in->is_for_trace ? 0 : in->snapshot.threads.nr; i < nr; i++) {
		const struct task_record record = in->all_details.at[i].record;
		struct process *process;

		if (!in->snapshot.threads.at[i].is_target || record.call != SYS_futex ||
		    (record.flags & TASK_HAS_LOCKED_MEMORY) ||
		    map__find(&done, &record.name.pid, sizeof(u32)))
			continue;
		map__add(&done, &record.name.pid, sizeof(u32), 0);
		process = inspector__process(in, &record);
		if (process)
			survey_process(data, process);
	}
	map__clear(&done);
}

static bool find_server(struct inspector *in, const struct go_process *go,
			struct thread_snapshot *thread, const struct goroutine *goroutine)
{
	struct go_request request = { .asker = *goroutine };
	u32 id;

	go_process__find_servers(go, &in->unwinder->namer, &request, 1);
	id = goroutine_id(thread->party.pid, request.server.addr);
	if (!request.server.addr || !snapshot__thread(&in->snapshot, id))
		return false;
	thread->wait = (struct snapshot_wait){
		.key = { .source = SOURCE_PTHREAD,
			 .type = lock_kind__type(KIND_PTHREAD_CALL),
			 .lock = intern(CALL_ON_CHANNEL) },
		.inferred = intern(HAS_CHANNEL),
		.since = inspector__details(in, thread)->since,
		.holder = id,
		.flags = WAIT_IS_IDLE | (request.has_other_cases ? WAIT_HAS_TIMEOUT : 0),
	};
	return true;
}

static bool find_callee(struct inspector *in, void *data, struct thread_snapshot *thread)
{
	struct survey *s = data;
	struct process *process = inspector__details(in, thread)->stack.process;
	const struct known *known = map__find(&s->known, &thread->party.tid, sizeof(u32));
	const struct go_process go = { map__find(&s->programs, &process->space, sizeof(u64)),
				       process, go_process__object(process)->bias };
	struct goroutine_stack stack;
	struct connection connection;
	int fd;

	if (known->goroutine.waiting)
		return find_server(in, &go, thread, &known->goroutine);
	if (!goroutine__unwind(&go, &in->unwinder->namer, &known->goroutine, 1, &stack))
		return false;
	fd = goroutine__descriptor(&go, &known->goroutine, &stack);
	if (fd < 0)
		return false;
	connection = ends__find(&in->unwinder->ends, thread->party.pid, fd);
	/* It may have a deadline, which only the runtime's timers know. */
	connection.has_timeout = true;
	return connection.kind && inspector__set_call(in, thread, &connection);
}

static void close_survey(void *data)
{
	struct survey *s = data;

	map__clear(&s->programs);
	map__clear(&s->known);
	free(s);
}

const struct lock_finder go_finder = {
	.open = open_survey,
	.survey = survey,
	.find_callee = find_callee,
	.close = close_survey,
};
