// SPDX-License-Identifier: GPL-2.0
/*
 * CPython. Its only condition variables are those of the GIL. Every other wait is for a lock of the
 * interpreter's, which it also uses as a signal: so the frames of the program tell the two apart.
 */
#include "runtime/cpython/cpython.h"
#include "base/intern.h"
#include "base/text.h"

#include <string.h>

#define GIL_NAME "GIL"
#define EVALUATOR "_PyEval_EvalFrameDefault"

struct functions {
	const char *file;
	const char *const *names;
};

static const struct functions locking_code[] = {
	{ "threading.py", NAMES("Condition", "Event", "Semaphore", "BoundedSemaphore", "Barrier",
				"Thread.join", "Thread._wait_for_tstate_lock", "_RLock") },
	{ "logging/__init__.py",
	  NAMES("Handler.acquire", "Handler.release", "Handler.handle", "Logger", "LoggerAdapter",
		"_acquireLock", "_releaseLock", "debug", "info", "warning", "error", "exception",
		"critical", "log") },
	{ "synchronize.py", NAMES("SemLock") },
	{ IMPORT_FILE, NAMES("*") },
	{},
};

static const struct functions idle_waits[] = {
	{ "threading.py", NAMES("Condition.wait", "Thread.join", "Thread.start",
				"Thread._wait_for_tstate_lock", "_shutdown") },
	{ "thread.py", NAMES("_worker") },
	{},
};

/* Those of multiprocessing. */
static const struct functions semaphore_users[] = {
	{ "synchronize.py", NAMES("SemLock", "Condition", "Event") },
	{ "queues.py", NAMES("Queue.get", "Queue.put", "JoinableQueue.put", "Queue._feed") },
	{},
};

static bool is_among(const struct user_frame *frame, const struct functions *list)
{
	for (; list->file; list++) {
		if (!strcmp(frame->file, list->file))
			return function_is_listed(frame->function, list->names);
	}
	return false;
}

bool cpython__is_locking(const struct user_frame *frame)
{
	return is_among(frame, locking_code);
}

static bool is_named_python(const struct mapped_file *file)
{
	return starts_with(file->name, "python") || starts_with(file->name, "libpython");
}

static bool lies_in(const struct loaded_object *object)
{
	return (object->is_program || is_named_python(object->file)) &&
	       binary__symbol_named(object->file->binary, "Py_GetVersion");
}

/* The compiler moves its rare paths to a part of their own, which a stripped file does not name. */
static bool is_evaluator(struct binary *binary, const struct user_frame *frame)
{
	const struct binary_symbol *evaluator;

	if (frame->function)
		return function_is_listed(frame->function, NAMES(EVALUATOR));
	evaluator = binary__symbol_named(binary, EVALUATOR);
	return evaluator && binary__jumps_to(binary, evaluator, frame->function_start);
}

static bool is_glue(struct mapped_file *file, struct user_frame *frame)
{
	/* Its SimpleQueue and the locks of multiprocessing may lie in modules of their own. */
	if (file->vm != &cpython_runtime)
		return starts_with(file->name, "_queue.cpython-") ||
		       starts_with(file->name, "_multiprocessing.cpython-");
	if (is_evaluator(file->binary, frame))
		frame->rule.flags |= RULE_RUNS_SEGMENT;
	else if (!is_named_python(file))
		return frame->function && function_is_listed(frame->function, NAMES("Py*"));
	return true;
}

/* Where its module is linked in and stripped, only the frame of Python that follows tells. */
static bool is_semaphore(const struct user_frame *frame)
{
	return starts_with(frame->file ?: "", "_multiprocessing.") ||
	       (frame->function &&
		function_is_listed(frame->function,
				   NAMES("multiprocessing_SemLock_*", "semlock_*")));
}

/* A condition of a library's own takes a lock that is taken already, to sleep until it is let go.
 */
static bool is_signal(const struct user_frame *const *frames, size_t nr)
{
	if (frames[0]->lock && !frames[0]->method)
		return false;
	for (size_t i = 0; i < MIN(nr, 2); i++) {
		if (frames[i]->function && ends_with(frames[i]->function, ".wait"))
			return !is_among(frames[i], locking_code);
	}
	return false;
}

static enum primitive classify_lock(const struct user_frame *const *frames, size_t nr)
{
	const struct user_frame *frame = frames[0];
	const char *method = frame->method ?: "";

	if (is_among(frame, semaphore_users))
		return PRIMITIVE_SEMAPHORE;
	/* A condition's wait ends by taking its lock again. */
	if (!strcmp(method, "_acquire_restore"))
		return PRIMITIVE_MUTEX;
	if (function_is_listed(method, NAMES("join")))
		return PRIMITIVE_JOIN;
	if (is_among(frame, idle_waits) || function_is_listed(method, NAMES("get", "wait")) ||
	    is_signal(frames, nr))
		return PRIMITIVE_CONDVAR;
	return PRIMITIVE_MUTEX;
}

static enum primitive classify(enum primitive native, const struct user_frame *const *frames,
			       size_t nr)
{
	bool has_evaluator = false;

	if (native == PRIMITIVE_CONDVAR)
		return PRIMITIVE_GIL;
	/* It is a part of the GIL too, but that thread may be the GIL's holder. */
	if (native == PRIMITIVE_MUTEX)
		return PRIMITIVE_INNER_MUTEX;
	if (native != PRIMITIVE_SEMAPHORE)
		return native;
	for (size_t i = 0; i < nr; i++) {
		if (!frames[i]->vm && !has_evaluator && !runtime__is_internal(frames[i]))
			return frames[i]->file ? PRIMITIVE_MUTEX :
						 PRIMITIVE_UNREAD; /* an extension's */
		if (!frames[i]->vm)
			break;
		if (starts_with(frames[i]->file, "_queue.") ||
		    starts_with(frames[i]->function ?: "", "_queue_"))
			return PRIMITIVE_CONDVAR;
		if (is_semaphore(frames[i]))
			return PRIMITIVE_SEMAPHORE;
		/* It waits to have stopped all others for a collection. */
		if (frames[i]->function && frames[i]->is_glue &&
		    function_is_listed(frames[i]->function, NAMES("stop_the_world")))
			return PRIMITIVE_SAFEPOINT;
		if (!frames[i]->is_glue)
			return classify_lock(frames + i, nr - i);
		has_evaluator |= frames[i]->rule.flags & RULE_RUNS_SEGMENT;
	}
	/* A thread that runs no Python is starting or ending. */
	return has_evaluator ? PRIMITIVE_UNREAD : PRIMITIVE_CONDVAR;
}

/* The caller's name for it says more than that of the library's code above. */
static const char *name_lock(enum primitive primitive, const struct user_frame *const *frames,
			     size_t nr)
{
	const char *name = NULL;

	if (primitive == PRIMITIVE_GIL || primitive == PRIMITIVE_INNER_MUTEX)
		return intern(primitive == PRIMITIVE_GIL ? GIL_NAME : "gil_mutex");
	for (size_t i = 0; primitive == PRIMITIVE_MUTEX && i < nr && frames[i]->vm; i++) {
		if (!strcmp(frames[i]->file, IMPORT_FILE))
			return intern("import lock");
		name = frames[i]->lock ?: name;
		if (!runtime__is_internal(frames[i]))
			break;
	}
	return name;
}

static u64 turn(struct vm *vm)
{
	return vm_u64(&vm->layout, vm->layout.cpython.gil + GIL_SWITCH_NUMBER);
}

static const struct vm_ops vm_ops = {
	.size = sizeof(struct cpython),
	.own_lock = PRIMITIVE_GIL,
	.turn_name = GIL_NAME,
	.turn = turn,
	.lies_in = lies_in,
	.open = cpython__open,
	.is_glue = is_glue,
	.describe = cpython__describe,
	.classify = classify,
	.name_lock = name_lock,
	.search_owner = cpython__search_owner,
	.find_condition = cpython__find_condition,
};

/* Queue.get() is not among the idle ones: pools of connections are made of it. */
const struct runtime cpython_runtime = {
	.name = "python",
	.vm = &vm_ops,
	.idle_in = NAMES("_worker (thread.py)", "Thread.join (threading.py)",
			 "Thread.start (threading.py)", "_shutdown (threading.py)"),
	.event_loops = NAMES("* (base_events.py)", "* (runners.py)", "* (hub.py)", "* (_run.py)",
			     "*Reactor.doPoll (*)"),
	.asks_for = {
		[WANTS_NO_POOL] = NAMES("Event.* (*)", "Barrier.* (*)", "Queue.join (*)",
					"Thread.join (*)", "Thread.start (*)",
					"Condition.* (synchronize.py)", "*Queue.get (queues.py)",
					"JoinableQueue.* (queues.py)"),
		[WANTS_SIGNAL] = NAMES("Condition.wait* (threading.py)"),
		[WANTS_ITEM] = NAMES("Queue.get (queue.py)"),
		[WANTS_SHARE] = NAMES("*Semaphore.acquire (threading.py)", "SemLock.__enter__ (*)"),
		[WANTS_ROOM] = NAMES("Queue.put (queue*.py)"),
		[WANTS_RESULT] = NAMES("* (_base.py)", "ApplyResult.* (pool.py)"),
	},
	.runs_tasks = NAMES("_WorkItem.run (thread.py)", "_worker (thread.py)", "worker (pool.py)"),
	.may_ask_in = NAMES("Condition.wait (threading.py)", "SemLock.__enter__ (*)"),
	.is_semaphore = is_semaphore,
};
