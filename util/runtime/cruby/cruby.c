// SPDX-License-Identifier: GPL-2.0
/*
 * CRuby. Each thread sleeps on a condition variable of its own, whatever it waits for. A Mutex and
 * the GVL are known from the thread's structure; all else from the method of the core that it is
 * in.
 *
 * Neither a stripped interpreter nor compiled code tells which native frame runs which frames of
 * Ruby. So all of those follow the interpreter's first frame, and the stack ends with them.
 */
#include "runtime/cruby/cruby.h"
#include "base/intern.h"
#include "base/text.h"

#include <string.h>

#define GVL_NAME "GVL"
#define CORE(method) method " (" CORE_FILE ")"

/* A thread that runs no Ruby has fewer of the interpreter's frames. */
#define FRAMES_OF_EVALUATION 6
#define MAX_SEARCHED_FRAMES 1024
/* In the C structure of a Monitor. */
#define MONITOR_MUTEX 16

static const struct {
	enum primitive primitive;
	const char *const *methods;
} waits[] = {
	{ PRIMITIVE_MUTEX, NAMES("synchronize", "lock", "enter", "mon_synchronize", "mon_enter") },
	{ PRIMITIVE_CONDVAR,
	  NAMES("wait", "wait_for_cond", "pop", "shift", "deq", "push", "enq", "stop") },
	{ PRIMITIVE_JOIN, NAMES("join", "value") },
	{ PRIMITIVE_SLEEP, NAMES("sleep") },
};

static bool lies_in(const struct loaded_object *object)
{
	return (object->is_program || starts_with(object->file->name, "libruby")) &&
	       vm__symbol(object, "rb_cThread") && vm__symbol(object, "ruby_version");
}

static bool is_glue(struct mapped_file *file, struct user_frame *frame)
{
	if (file->vm != &cruby_runtime)
		return false;
	frame->rule.flags |= RULE_RUNS_SEGMENT;
	return true;
}

static bool is_of_core(const struct user_frame *frame)
{
	return frame->is_glue && !strcmp(frame->file, CORE_FILE);
}

static enum primitive primitive_in(const struct user_frame *frame)
{
	if (!is_of_core(frame) || !frame->function)
		return PRIMITIVE_FUTEX;
	if (!strcmp(frame->function, "<<"))
		return PRIMITIVE_CONDVAR;
	for (size_t i = 0; i < ARRAY_SIZE(waits); i++) {
		if (function_is_listed(frame->function, waits[i].methods))
			return waits[i].primitive;
	}
	return PRIMITIVE_FUTEX;
}

static size_t count_native(const struct user_frame *const *frames, size_t nr)
{
	size_t i = 0;

	while (i < nr && frames[i]->is_glue && !is_of_core(frames[i]))
		i++;
	return i;
}

static enum primitive classify(enum primitive native, const struct user_frame *const *frames,
			       size_t nr)
{
	size_t top = count_native(frames, nr);
	enum primitive found;

	if (native == PRIMITIVE_MUTEX)
		return PRIMITIVE_INNER_MUTEX;
	if (top == nr || !frames[top]->vm)
		return native == PRIMITIVE_CONDVAR && top >= FRAMES_OF_EVALUATION ?
			       PRIMITIVE_UNREAD :
			       native;
	found = primitive_in(frames[top]);
	/* A condition's wait is a sleep of its Mutex. */
	if (found == PRIMITIVE_SLEEP && top + 1 < nr &&
	    primitive_in(frames[top + 1]) == PRIMITIVE_CONDVAR)
		return PRIMITIVE_CONDVAR;
	/* IO#wait is no wait for a thread. */
	if (native == PRIMITIVE_FUTEX && found == PRIMITIVE_CONDVAR &&
	    !strcmp(frames[top]->function, "wait"))
		return native;
	return found == PRIMITIVE_FUTEX && native == PRIMITIVE_CONDVAR ? PRIMITIVE_GVL : found;
}

static const char *name_lock(enum primitive primitive, const struct user_frame *const *frames,
			     size_t nr)
{
	size_t i = 0;

	if (primitive == PRIMITIVE_INNER_MUTEX)
		return intern("ruby_internal");
	while (i < nr && frames[i]->is_glue)
		i++;
	if (primitive != PRIMITIVE_MUTEX || i == nr)
		return NULL;
	if (frames[i]->is_locking && starts_with(frames[i]->file, "monitor") && i + 1 < nr)
		i++;
	return frames[i]->lock;
}

static bool only_wakes(const struct user_frame *const *frames, size_t nr)
{
	size_t top = count_native(frames, nr);

	return top < nr && is_of_core(frames[top]) && frames[top]->function &&
	       function_is_listed(frames[top]->function,
				  NAMES("kill", "terminate", "raise", "wakeup"));
}

/* Nothing counts the turns, but a holder that has not moved on has had no new one. */
static u64 turn(struct vm *vm)
{
	u64 frame = cruby_top_frame(&vm->layout, vm_u64(&vm->layout, vm->layout.cruby.running));

	return route_key_step(frame, vm_u64(&vm->layout, frame));
}

/* A Monitor's structure may lie in its object, in place of the pointer to it. */
static bool is_or_has(const struct vm_layout *vm, u64 object, u64 mutex)
{
	u64 data;

	if ((vm_u8(vm, object) & VALUE_TYPE_MASK) != VALUE_IS_DATA)
		return false;
	data = cruby_data_of(vm, object) ?: object + vm->cruby.data;
	return data == mutex || cruby_data_of(vm, vm_u64(vm, data + MONITOR_MUTEX)) == mutex;
}

/* The outermost call of one of the lock's own methods, which is synchronize(); or 0. */
static u64 find_section(const struct vm_layout *vm, struct vm_cursor at, u64 mutex)
{
	u64 call = 0;

	for (size_t i = 0; i < MAX_SEARCHED_FRAMES && at.inner < at.outer;
	     i++, at.inner += vm->cruby.frame_bytes) {
		if (is_or_has(vm, vm_u64(vm, at.inner + offsetof(struct cruby_frame, self)), mutex))
			call = at.inner;
	}
	return call;
}

/* With no mutex, it is the GVL's. */
static u64 holder_of(const struct vm_layout *vm, u64 mutex)
{
	return mutex ? cruby_owner_of(vm, mutex) : vm_u64(vm, vm->cruby.running);
}

/* The GVL's holder is where it runs. */
static size_t read_section(struct vm *machine, u64 thread, u32 owner,
			   struct vm_frame frames[MAX_VM_FRAMES])
{
	const struct vm_layout *vm = &machine->layout;
	const struct vm_sleep sleep = { .thread = thread };
	struct vm_cursor all = {}, at;
	struct vm_wait wait = {};
	u64 mutex, holder, call;
	size_t nr = 0;

	cruby_read_wait(vm, &sleep, &wait);
	mutex = wait.as == PARKED_FOR_MUTEX ? wait.lock : 0;
	holder = holder_of(vm, mutex);
	if ((!mutex && wait.as != PARKED_FOR_GVL) || cruby_id_of(vm, holder) != owner)
		return 0;
	cruby_list_frames(vm, holder, &all);
	call = mutex ? find_section(vm, all, mutex) : all.inner;
	for (at = (struct vm_cursor){ all.outer, call };
	     at.inner && nr < NEAR_FRAMES + POOL_FRAMES;)
		cruby_read_frame(vm, &at, &frames[nr++]);
	/* It may have let go meanwhile. */
	return holder_of(vm, mutex) == holder &&
			       (!mutex ||
				is_or_has(vm, vm_u64(vm, call + offsetof(struct cruby_frame, self)),
					  mutex)) ?
		       nr :
		       0;
}

static bool name_thread(struct vm *vm, u64 thread, char name[MAX_VM_NAME])
{
	const struct cruby *rb = cruby_of(vm);

	if ((u32)cruby__member(rb, rb->machine, RB_NR_RACTORS) > 1)
		vm->blind_spot =
			"a Ruby program has several Ractors, and only the main one's waits are seen";
	if (rb->offsets[RB_RACTOR_SHARES_THREADS] &&
	    (u8)cruby__member(rb, rb->ractor, RB_RACTOR_SHARES_THREADS))
		vm->blind_spot =
			"a Ruby program runs with RUBY_MN_THREADS, whose waits are not seen";
	return cruby__read_string(rb, cruby__member(rb, thread, RB_THREAD_NAME), name);
}

static const struct vm_ops vm_ops = {
	.size = sizeof(struct cruby),
	.own_lock = PRIMITIVE_GVL,
	.turn_name = GVL_NAME,
	.turn = turn,
	.lies_in = lies_in,
	.open = cruby__open,
	.is_glue = is_glue,
	.describe = cruby__describe,
	.classify = classify,
	.name_lock = name_lock,
	.parks_elsewhere = true,
	.compiles_anywhere = true,
	.read_section = read_section,
	.only_wakes = only_wakes,
	.name_thread = name_thread,
};

const struct runtime cruby_runtime = {
	.name = "ruby",
	.vm = &vm_ops,
	.idle_in = NAMES("* (timeout.rb)"),
	/* Those of a fiber scheduler. */
	.event_loops = NAMES("run_once* (scheduler.rb)", "run (scheduler.rb)"),
	.asks_for = {
		[WANTS_SIGNAL] = NAMES(CORE("wait"), CORE("wait_for_cond")),
		[WANTS_ITEM] = NAMES(CORE("pop"), CORE("shift"), CORE("deq")),
		[WANTS_ROOM] = NAMES(CORE("push"), CORE("enq"), CORE("<<")),
	},
	.may_ask_in = NAMES(CORE("wait"), CORE("wait_for_cond"), CORE("pop"), CORE("shift"), CORE("deq"), CORE("push"), CORE("enq"), CORE("<<")),
};
