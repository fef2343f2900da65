// SPDX-License-Identifier: GPL-2.0
/* The table of runtimes, and the questions that are put to all of them. */
#include "runtime/runtime.h"
#include "base/intern.h"
#include "base/text.h"
#include "runtime/native/home_made.h"
#include "runtime/vm.h"

#include <string.h>

/* X(name) stands for name_runtime, in name.c. Where two claim a function, the first has it. */
#define RUNTIMES(X)    \
	X(glibc)       \
	X(musl)        \
	X(cxx)         \
	X(abseil)      \
	X(openmp)      \
	X(libuv)       \
	X(node)        \
	X(rust)        \
	X(parking_lot) \
	X(go)          \
	X(cpython)     \
	X(hotspot)     \
	X(cruby)       \
	X(unread)      \
	X(home_made)

#define DECLARE(name) extern const struct runtime name##_runtime;
#define ADDRESS(name) &name##_runtime,

RUNTIMES(DECLARE)
const struct runtime *const runtimes[] = { RUNTIMES(ADDRESS) NULL };

const enum lock_kind primitive_kinds[NR_PRIMITIVES] = {
	[PRIMITIVE_FUTEX] = KIND_PTHREAD_FUTEX,
	[PRIMITIVE_MUTEX] = KIND_PTHREAD_MUTEX,
	[PRIMITIVE_READ_LOCK] = KIND_PTHREAD_RWLOCK_READ,
	[PRIMITIVE_WRITE_LOCK] = KIND_PTHREAD_RWLOCK_WRITE,
	[PRIMITIVE_ONCE] = KIND_PTHREAD_ONCE,
	[PRIMITIVE_INNER_MUTEX] = KIND_PTHREAD_MUTEX,
	[PRIMITIVE_STREAM_LOCK] = KIND_PTHREAD_MUTEX,
	[PRIMITIVE_PARKED_ONCE] = KIND_PTHREAD_ONCE,
	[PRIMITIVE_CONDVAR] = KIND_PTHREAD_CONDVAR,
	[PRIMITIVE_SEMAPHORE] = KIND_PTHREAD_SEMAPHORE,
	[PRIMITIVE_BARRIER] = KIND_PTHREAD_BARRIER,
	[PRIMITIVE_JOIN] = KIND_PTHREAD_JOIN,
	[PRIMITIVE_GIL] = KIND_PTHREAD_GIL,
	[PRIMITIVE_GVL] = KIND_PTHREAD_GVL,
	[PRIMITIVE_MONITOR] = KIND_PTHREAD_MONITOR,
	[PRIMITIVE_SLEEP] = KIND_PTHREAD_CONDVAR,
	[PRIMITIVE_SAFEPOINT] = KIND_PTHREAD_SAFEPOINT,
	[PRIMITIVE_PINNED] = KIND_PTHREAD_PINNED,
	[PRIMITIVE_POOL] = KIND_PTHREAD_POOL,
	[PRIMITIVE_CLASS_INIT] = KIND_PTHREAD_CLASS_INIT,
	[PRIMITIVE_UNREAD] = KIND_PTHREAD_CONDVAR,
	[PRIMITIVE_COUNTED_READ_LOCK] = KIND_PTHREAD_RWLOCK_READ,
	[PRIMITIVE_COUNTED_WRITE_LOCK] = KIND_PTHREAD_RWLOCK_WRITE,
	[PRIMITIVE_COUNTED_CONDVAR] = KIND_PTHREAD_CONDVAR,
};

enum cause_kind primitive__cause(enum primitive primitive)
{
	switch (primitive) {
	case PRIMITIVE_SLEEP:
		return CAUSE_SLEEP;
	case PRIMITIVE_SAFEPOINT:
		return CAUSE_SAFEPOINT;
	case PRIMITIVE_PINNED:
		return CAUSE_PINNED;
	case PRIMITIVE_UNREAD:
		return CAUSE_UNKNOWN;
	default:
		return lock_kind__is_idle(primitive_kinds[primitive]) ? CAUSE_CONDITION :
									CAUSE_UNKNOWN;
	}
}

static bool is_listed(const char *name, const char *const *list)
{
	return name && list && function_is_listed(name, list);
}

static enum primitive primitive_of(const struct runtime *runtime, const char *function)
{
	for (enum primitive i = 0; i < NR_PRIMITIVES; i++) {
		if (is_listed(function, runtime->waits_in[i]))
			return i;
	}
	return PRIMITIVE_FUTEX;
}

/* What the runtimes' lists have of a name. To match their hundreds of patterns takes long. */
struct listing {
	const struct runtime *of_file;
	u32 listed_by; /* as a function: a bit for each runtime, in the table's order */
};

static struct listing listing_of(const char *name)
{
	static struct map known;
	struct listing *listing = name ? map__find(&known, name, strlen(name)) : NULL;

	if (!name || listing)
		return name ? *listing : (struct listing){};
	listing = map__add(&known, name, strlen(name), sizeof(*listing));
	runtime__for_each(runtime) {
		if (!listing->of_file &&
		    (is_listed(name, runtime->libc_files) || is_listed(name, runtime->other_files)))
			listing->of_file = runtime;
		if (primitive_of(runtime, name) != PRIMITIVE_FUTEX ||
		    is_listed(name, runtime->locking_code))
			listing->listed_by |= BIT(runtime_at - runtimes);
	}
	return *listing;
}

static const struct runtime *runtime_of_file(const char *file)
{
	return listing_of(file).of_file;
}

bool runtime__is_standard(const char *function)
{
	runtime__for_each(runtime) {
		if (runtime->is_library && runtime->is_library(function))
			return true;
	}
	return false;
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
	if (!runtime->libc_files)
		return true;
	if (frame->libc || runtime->lies_in)
		return frame->libc == runtime;
	return frame->has_own_libc || runtime_of_file(frame->file);
}

static bool is_listed_as_locking(const struct user_frame *frame)
{
	u32 listed_by;

	if (frame->vm)
		return frame->is_glue || frame->is_locking;
	listed_by = listing_of(frame->function).listed_by;
	runtime__for_each(runtime) {
		if ((listed_by & BIT(runtime_at - runtimes)) && can_own(runtime, frame))
			return true;
	}
	return false;
}

bool runtime__is_locking(const struct user_frame *frame)
{
	return is_listed_as_locking(frame) || home_made__is_wrapper(frame);
}

bool runtime__knows(const struct user_frame *frame)
{
	return frame->is_stub || (!frame->vm && runtime_of_file(frame->file)) ||
	       is_listed_as_locking(frame);
}

bool runtime__is_internal(const struct user_frame *frame)
{
	return runtime__knows(frame) || home_made__is_wrapper(frame);
}

static bool is_raw_material(enum primitive primitive)
{
	return lock_kinds[primitive_kinds[primitive]].properties & LOCK_MATERIAL;
}

bool runtime__tells_idleness(const struct user_frame *frame)
{
	runtime__for_each(runtime) {
		if (!is_raw_material(
			    primitive_of(runtime, frame->function ?: frame->entry_point)) &&
		    can_own(runtime, frame))
			return true;
	}
	return false;
}

const struct runtime *runtime__libc_in(struct mapped_file *file)
{
	/* A file that needs another is neither a C library nor a static program. */
	if (file->libc_is_known || binary__links(file->binary)->needed.nr)
		return file->libc;
	file->libc_is_known = true;
	runtime__for_each(runtime) {
		if (runtime->lies_in && runtime->lies_in(file->binary))
			file->libc = runtime;
	}
	return file->libc;
}

void runtime__amend_frame(struct mapped_file *file, u64 addr, struct user_frame *frame)
{
	const struct runtime *runtime = runtime_of_file(file->name);

	runtime__for_each(machine) {
		if (machine->vm && machine->vm->is_glue(file, frame)) {
			frame->vm = machine;
			frame->is_glue = true;
		}
		if (machine->find_origin && frame->function)
			machine->find_origin(file->binary, addr, frame);
	}
	frame->frame.is_library |= file->is_installed_library || frame->is_glue ||
				   (frame->function && runtime__is_standard(frame->function));
	frame->libc = runtime__libc_in(file);
	if (frame->libc && frame->libc->unwind)
		frame->libc->unwind(file->binary, addr, frame);
	if (runtime && frame->libc)
		runtime = frame->libc;
	if (!frame->function && runtime && runtime->entry_point)
		frame->entry_point = runtime->entry_point(file->binary, addr);
}

static size_t count_internal(const struct user_frame *const *frames, size_t nr)
{
	size_t i = 0;

	while (i < nr && runtime__is_internal(frames[i]))
		i++;
	return i;
}

/* Finds the topmost frame that tells what is waited for, and returns its runtime. */
static const struct runtime *classify_native(const struct user_frame *const *frames, size_t nr,
					     enum primitive *primitive)
{
	for (size_t i = 0; i < nr; i++) {
		runtime__for_each(runtime) {
			*primitive = primitive_of(runtime,
						  frames[i]->function ?: frames[i]->entry_point);
			/* C libraries share their functions' names, but not their layouts. */
			if (*primitive == PRIMITIVE_FUTEX || !can_own(runtime, frames[i]))
				continue;
			if (runtime->refine)
				*primitive = runtime->refine(*primitive, frames[i], !i);
			if (runtime->overrule)
				*primitive = runtime->overrule(*primitive, frames + i, nr - i);
			return runtime;
		}
	}
	*primitive = PRIMITIVE_FUTEX;
	return NULL;
}

/* The internal frames that come before any of a virtual machine's. */
static size_t count_native(const struct user_frame *const *frames, size_t nr)
{
	size_t i = 0;

	while (i < nr && !frames[i]->vm && runtime__is_internal(frames[i]))
		i++;
	return i;
}

/* A virtual machine makes its own locks out of these. */
static bool is_material_for_vm(enum primitive primitive)
{
	return primitive == PRIMITIVE_MUTEX || is_raw_material(primitive);
}

static const struct runtime *classify(const struct user_frame *const *frames, size_t nr,
				      enum primitive *primitive)
{
	size_t at = count_native(frames, nr);
	const struct runtime *runtime = classify_native(frames, at, primitive);
	enum primitive native = *primitive;

	if (at == nr || !frames[at]->vm || !is_material_for_vm(native))
		return runtime;
	if (native == PRIMITIVE_COUNTED_CONDVAR)
		native = PRIMITIVE_CONDVAR;
	*primitive = frames[at]->vm->vm->classify(native, frames + at, nr - at);
	return *primitive == PRIMITIVE_FUTEX ? runtime : frames[at]->vm;
}

size_t runtime__find_caller(const struct user_frame *const *frames, size_t nr,
			    enum primitive *primitive)
{
	classify(frames, nr, primitive);
	return count_internal(frames, nr);
}

const char *runtime__lock_in_frames(const struct user_frame *const *frames, size_t nr)
{
	enum primitive primitive;
	const struct runtime *runtime = classify(frames, nr, &primitive);
	size_t at = count_native(frames, nr);

	return runtime && runtime->vm ? runtime->vm->name_lock(primitive, frames + at, nr - at) :
					NULL;
}

enum primitive runtime__retaken_in_vm(const struct user_frame *const *frames, size_t nr,
				      const char **name)
{
	size_t at = count_native(frames, nr);
	const struct vm_ops *ops = at < nr && frames[at]->vm ? frames[at]->vm->vm : NULL;
	enum primitive primitive;

	if (!ops || !classify_native(frames, at, &primitive) || primitive != PRIMITIVE_CONDVAR)
		return PRIMITIVE_FUTEX;
	primitive = ops->classify(PRIMITIVE_MUTEX, frames + at, nr - at);
	*name = ops->name_lock(primitive, frames + at, nr - at);
	return primitive;
}

bool runtime__only_wakes(const struct user_frame *const *frames, size_t nr)
{
	size_t at = count_native(frames, nr);
	const struct vm_ops *ops = at < nr && frames[at]->vm ? frames[at]->vm->vm : NULL;

	return ops && ops->only_wakes && ops->only_wakes(frames + at, nr - at);
}

size_t runtime__find_futex_caller(const struct user_frame *const *frames, size_t nr,
				  enum primitive *primitive)
{
	size_t caller = runtime__find_caller(frames, nr, primitive);

	while (is_raw_material(*primitive) && caller + 1 < nr &&
	       (home_made__is_lock_code(frames[caller]) || runtime__is_locking(frames[caller])))
		caller++;
	return caller;
}

const struct runtime *runtime__of_stack(const struct user_frame *const *frames, size_t nr)
{
	enum primitive primitive;

	return classify(frames, nr, &primitive);
}

enum primitive runtime__settle(const struct runtime *runtime, enum primitive primitive,
			       u32 call_type, u64 *addr)
{
	if (primitive == PRIMITIVE_PARKED_ONCE) {
		*addr = 0;
		return PRIMITIVE_ONCE;
	}
	if (primitive == PRIMITIVE_COUNTED_CONDVAR) {
		primitive = PRIMITIVE_CONDVAR;
		call_type &= ~CALL_LIKE_MUTEX;
	}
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

/* To ask a runtime takes decoding, so its answers are kept. */
static const char *name_variable(const struct runtime *runtime, const struct process *process,
				 const struct loaded_object *object, u64 addr)
{
	struct mapped_file *file = object->file;
	u64 in_file = addr - object->bias;
	const char **name;

	if (!runtime || !runtime->name_variable ||
	    (!runtime_of_file(file->name) && binary__links(file->binary)->needed.nr))
		return process__variable_at(process, addr);
	name = map__find(&file->lock_names, &in_file, sizeof(in_file));
	if (!name) {
		const char *own = runtime->name_variable(file->binary, in_file);

		name = map__add(&file->lock_names, &in_file, sizeof(in_file), sizeof(*name));
		*name = own ? intern(own) : process__variable_at(process, addr);
	}
	return *name;
}

const char *runtime__name_lock(const struct runtime *runtime, enum primitive primitive,
			       const struct process *process, u64 addr)
{
	const struct loaded_object *object = process__object_at(process, addr);
	const char *name = NULL;

	/* musl gives the rest of a file's pages to malloc(). */
	if (object && binary__has_address(object->file->binary, addr - object->bias))
		return name_variable(runtime, process, object, addr);
	if (runtime && runtime->name_allocated)
		name = runtime->name_allocated(primitive, addr);
	return name ? intern(name) : NULL;
}

u32 runtime__word_offset(struct process *process, const struct user_frame *const *frames,
			 const u64 *ips, size_t nr)
{
	nr = count_native(frames, nr);
	for (size_t i = 0; i < nr; i++) {
		const struct loaded_object *object = process__object_at(process, ips[i] - 1);
		enum primitive primitive;
		const struct runtime *runtime = classify_native(frames + i, 1, &primitive);

		if (runtime)
			return object && runtime->word_offset ?
				       runtime->word_offset(object->file->binary, frames[i],
							    ips[i] - 1 - object->bias) :
				       0;
	}
	return 0;
}

size_t runtime__find_worker(struct process *process, const struct user_frame *const *frames,
			    const u64 *ips, size_t nr)
{
	const struct loaded_object *object;
	size_t first = nr;
	bool *serves;

	while (first && frame__is_startup(&frames[first - 1]->frame))
		first--;
	if (process->vm || first == nr || !first-- || !frames[first]->function_start ||
	    !(object = process__object_at(process, ips[first] - 1)))
		return nr;
	serves = map__find(&object->file->thread_functions, &frames[first]->function_start,
			   sizeof(u64));
	if (serves)
		return *serves ? first : nr;
	serves = map__add(&object->file->thread_functions, &frames[first]->function_start,
			  sizeof(u64), sizeof(*serves));
	runtime__for_each(runtime) {
		*serves |=
			runtime->serves_queue &&
			runtime->serves_queue(object->file->binary, frames[first]->function_start);
	}
	return *serves ? first : nr;
}

u64 runtime__condvar_address(u64 futex, u32 call_type, u32 word_offset)
{
	return word_offset && (call_type & CALL_BITSET) ? (futex & ~7ULL) - word_offset : futex;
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
