// SPDX-License-Identifier: GPL-2.0
/* The table of runtimes, and the questions that are put to all of them. */
#include "runtime/runtime.h"
#include "base/intern.h"
#include "base/text.h"

/* X(name) stands for name_runtime, in name.c. Where two claim a function, the first has it. */
#define RUNTIMES(X)    \
	X(glibc)       \
	X(cxx)         \
	X(openmp)      \
	X(rust)        \
	X(parking_lot) \
	X(go)

#define DECLARE(name) extern const struct runtime name##_runtime;
#define ADDRESS(name) &name##_runtime,

RUNTIMES(DECLARE)
const struct runtime *const runtimes[] = { RUNTIMES(ADDRESS) NULL };

const enum lock_kind primitive_kinds[NR_PRIMITIVES] = {
	[PRIMITIVE_FUTEX] = KIND_PTHREAD_FUTEX,
	[PRIMITIVE_MUTEX] = KIND_PTHREAD_MUTEX,
	[PRIMITIVE_READ_LOCK] = KIND_PTHREAD_RWLOCK_READ,
	[PRIMITIVE_WRITE_LOCK] = KIND_PTHREAD_RWLOCK_WRITE,
	[PRIMITIVE_CONDVAR] = KIND_PTHREAD_CONDVAR,
	[PRIMITIVE_SEMAPHORE] = KIND_PTHREAD_SEMAPHORE,
	[PRIMITIVE_BARRIER] = KIND_PTHREAD_BARRIER,
	[PRIMITIVE_JOIN] = KIND_PTHREAD_JOIN,
	[PRIMITIVE_COUNTED_READ_LOCK] = KIND_PTHREAD_RWLOCK_READ,
	[PRIMITIVE_COUNTED_WRITE_LOCK] = KIND_PTHREAD_RWLOCK_WRITE,
	[PRIMITIVE_COUNTED_CONDVAR] = KIND_PTHREAD_CONDVAR,
};

static bool is_listed(const char *name, const char *const *list)
{
	return name && list && function_is_listed(name, list);
}

static const struct runtime *runtime_of_file(const char *file)
{
	runtime__for_each(runtime) {
		if (is_listed(file, runtime->libc_files) || is_listed(file, runtime->other_files))
			return runtime;
	}
	return NULL;
}

static enum primitive primitive_of(const struct runtime *runtime, const char *function)
{
	for (enum primitive i = 0; i < NR_PRIMITIVES; i++) {
		if (is_listed(function, runtime->waits_in[i]))
			return i;
	}
	return PRIMITIVE_FUTEX;
}

const char *runtime__name(const struct runtime *runtime)
{
	return runtime ? intern(runtime->name) : NULL;
}

bool runtime__is_libc(const char *file)
{
	const struct runtime *runtime = runtime_of_file(file);

	return runtime && is_listed(file, runtime->libc_files);
}

static bool can_own(const struct runtime *runtime, const struct user_frame *frame)
{
	return !runtime->libc_files || frame->has_own_libc || runtime_of_file(frame->file);
}

bool runtime__is_locking(const struct user_frame *frame)
{
	runtime__for_each(runtime) {
		if ((primitive_of(runtime, frame->function) != PRIMITIVE_FUTEX ||
		     is_listed(frame->function, runtime->locking_code)) &&
		    can_own(runtime, frame))
			return true;
	}
	return false;
}

bool runtime__is_internal(const struct user_frame *frame)
{
	return frame->is_stub || runtime_of_file(frame->file) || runtime__is_locking(frame);
}

const char *runtime__entry_point(const struct mapped_file *file, u64 addr)
{
	const struct runtime *runtime = runtime_of_file(file->name);

	if (!runtime || !runtime->entry_point)
		return NULL;
	return runtime->entry_point(file->binary, addr);
}

static size_t count_internal(const struct user_frame *const *frames, size_t nr)
{
	size_t i = 0;

	while (i < nr && runtime__is_internal(frames[i]))
		i++;
	return i;
}

/* Finds the topmost frame that tells what is waited for, and returns its runtime. */
static const struct runtime *classify(const struct user_frame *const *frames, size_t nr,
				      enum primitive *primitive)
{
	*primitive = PRIMITIVE_FUTEX;
	for (size_t i = 0; i < nr; i++) {
		runtime__for_each(runtime) {
			*primitive = primitive_of(runtime,
						  frames[i]->function ?: frames[i]->entry_point);
			if (*primitive == PRIMITIVE_FUTEX)
				continue;
			/* C libraries share their functions' names, but not their layouts. */
			runtime = runtime_of_file(frames[i]->file) ?: runtime;
			if (runtime->refine)
				*primitive = runtime->refine(*primitive, frames[i], !i);
			return runtime;
		}
	}
	return NULL;
}

size_t runtime__find_caller(const struct user_frame *const *frames, size_t nr,
			    enum primitive *primitive)
{
	size_t caller = count_internal(frames, nr);

	classify(frames, caller, primitive);
	return caller;
}

const struct runtime *runtime__of_stack(const struct user_frame *const *frames, size_t nr)
{
	enum primitive primitive;

	return classify(frames, count_internal(frames, nr), &primitive);
}

enum primitive runtime__settle(const struct runtime *runtime, enum primitive primitive,
			       u32 call_type, u64 *addr)
{
	if (primitive == PRIMITIVE_COUNTED_CONDVAR)
		return PRIMITIVE_CONDVAR;
	if (primitive == PRIMITIVE_COUNTED_READ_LOCK || primitive == PRIMITIVE_COUNTED_WRITE_LOCK) {
		primitive = PRIMITIVE_READ_LOCK + (primitive - PRIMITIVE_COUNTED_READ_LOCK);
		/* The counters lie where a newer lock has its futex words. */
		call_type |= CALL_SMALL;
	}
	if (runtime && runtime->lock_address)
		*addr = runtime->lock_address(primitive, call_type, *addr);
	/* A condition wait ends by taking its mutex again, and that is contention. */
	if (primitive == PRIMITIVE_CONDVAR && (call_type & CALL_LIKE_MUTEX))
		return PRIMITIVE_MUTEX;
	return primitive;
}

const char *runtime__blind_spot(struct binary *program)
{
	runtime__for_each(runtime) {
		if (runtime->blind_spot && runtime->recognise(program))
			return runtime->blind_spot;
	}
	return NULL;
}

bool runtime__has_symbols(struct binary *program)
{
	runtime__for_each(runtime) {
		if (runtime->marker && binary__next_function(program, runtime->marker, NULL))
			return true;
	}
	return false;
}
