/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What we know of each language's or library's locking code.
 *
 * A futex call does not say what is waited for: a barrier and a mutex can make the same one. The
 * frames above the program's own do. So a runtime is mostly lists of function names, and a stack
 * is read from the top until a frame is on none of them. That frame is the caller.
 *
 *   __lll_lock_wait         glibc's locking_code
 *   pthread_mutex_lock      glibc's waits_in[PRIMITIVE_MUTEX]: the first such frame decides
 *   std::mutex::lock        C++'s locking_code
 *   Cache::insert           the caller
 *
 * One program mixes runtimes, so every frame is looked up in all of them. But a C library's names
 * are plain ones that any program may use, so they count only in a file that has such a library.
 *
 * Limits:
 * - In a static program only names tell the C library's frames from the program's. A function that
 *   is named like glibc's locking code is never the caller.
 * - In a stripped static program, or with an unknown C library, all waits in the tables have the
 *   type futex, even idle ones.
 */
#ifndef PERF_LOCKS_RUNTIME_RUNTIME_H
#define PERF_LOCKS_RUNTIME_RUNTIME_H

#include "bpf_skel/pthread/pthread_data.h"
#include "model/finding.h"
#include "runtime/pool_use.h"
#include "symbol/user_stack.h"

enum primitive {
	PRIMITIVE_FUTEX, /* none that we know */
	PRIMITIVE_MUTEX,
	PRIMITIVE_READ_LOCK,
	PRIMITIVE_WRITE_LOCK,
	PRIMITIVE_ONCE,
	PRIMITIVE_INNER_MUTEX, /* a C library's own, which is a bare word */
	PRIMITIVE_STREAM_LOCK, /* that of a FILE */
	PRIMITIVE_PARKED_ONCE, /* its waiters sleep on words of their own */
	PRIMITIVE_CONDVAR,
	PRIMITIVE_SEMAPHORE,
	PRIMITIVE_BARRIER,
	PRIMITIVE_JOIN,
	/* Those of virtual machines. */
	PRIMITIVE_GIL,
	PRIMITIVE_GVL,
	PRIMITIVE_MONITOR,
	PRIMITIVE_SLEEP,
	PRIMITIVE_SAFEPOINT,
	PRIMITIVE_PINNED,
	PRIMITIVE_POOL, /* see pool_use.h */
	PRIMITIVE_CLASS_INIT,
	PRIMITIVE_UNREAD, /* only the program's frames could tell, and those are missing */
	/* Sleeps on a counter, whose value tells nothing. runtime__settle() gives those above. */
	PRIMITIVE_COUNTED_READ_LOCK,
	PRIMITIVE_COUNTED_WRITE_LOCK,
	PRIMITIVE_COUNTED_CONDVAR,
	NR_PRIMITIVES,
};

extern const enum lock_kind primitive_kinds[NR_PRIMITIVES];
/* Why a thread that sleeps there holds others up; CAUSE_UNKNOWN if it waits for a lock. */
enum cause_kind primitive__cause(enum primitive primitive);
/* The index of the frame with which a worker of a runtime's own pool begins; @nr if it is none. */
size_t runtime__find_worker(struct process *process, const struct user_frame *const *frames,
			    const u64 *ips, size_t nr);

static inline bool primitive__may_be_pool(enum primitive primitive)
{
	return primitive == PRIMITIVE_CONDVAR || primitive == PRIMITIVE_SEMAPHORE ||
	       primitive == PRIMITIVE_POOL;
}

/* The lock that lets one thread of an interpreter run at a time. */
static inline bool primitive__is_turn(enum primitive primitive)
{
	return primitive == PRIMITIVE_GIL || primitive == PRIMITIVE_GVL;
}

/* A thread that is asleep on a futex now. */
struct futex_wait {
	pid_t tid;
	enum primitive primitive;
	u64 lock;     /* as runtime__settle() gives it */
	u32 expected; /* the value that it passed to the call */
};

/* A function that takes, releases, makes or ends a lock: where a uprobe goes to time holds. */
struct lock_function {
	const char *name;
	enum pthread_action action;
	enum held type;
};

struct parking_site;
struct vm_ops;

/* Patterns for function_is_listed(). */
#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Every member but the name is optional. */
struct runtime {
	const char *name; /* in the field "runtime" */
	/* Files in which every frame is its own. A C library is also probed, and never unloaded. */
	const char *const *libc_files, *const *other_files;
	/* The functions that tell what is waited for; and the rest of its locking code. */
	const char *const *waits_in[NR_PRIMITIVES];
	const char *const *locking_code;
	/*
	 * For hints.h, as patterns of the shell. A sleep is idle if the caller or a frame above it
	 * is on the first list, or if any frame is on the second.
	 */
	const char *const *idle_in, *const *idle_under, *const *event_loops;
	/*
	 * For pool_use.h, as such patterns: the calls of its standard library, by what they ask
	 * for; the frames between its executors' threads and their tasks; and if it has no virtual
	 * machine, the frame that is on top of every wait.
	 */
	const char *const *asks_for[NR_WANTS], *const *runs_tasks, *const *parks_in;
	/* The frames under which a probe must walk on to a lender. */
	const char *const *may_ask_in;
	/* Whether a frame of its glue is that of a semaphore's method. */
	bool (*is_semaphore)(const struct user_frame *frame);
	/* Whether a function that lies in the program's own file came with the language. */
	bool (*is_library)(const char *function);
	/* Or, for one that has a name: sets the frame's is_library and package. */
	void (*find_origin)(struct binary *binary, u64 addr, struct user_frame *frame);
	/* Whether a thread that begins in that function is a worker of its own pool. */
	bool (*serves_queue)(struct binary *binary, u64 function);
	/* Where its waiters sleep on a word that is not the lock. Ends with an empty one. */
	const struct parking_site *sites;
	/* In place of all the rest, for a virtual machine: see vm.h. */
	const struct vm_ops *vm;
	/* A function that every static program on it has, unless it is stripped. */
	const char *marker;
	/* Ends with one that has no name. */
	const struct lock_function *lock_functions;
	/* Its mutexes and rwlocks have their owner's id where pthread.bpf.c looks for it. */
	bool names_owner;
	/* No new reader gets into an rwlock while a writer waits. */
	bool writers_go_first;
	/* Its writers sleep this far past the word that its readers sleep on. */
	u32 writers_word_offset;

	/* For a C library that is not the usual one: whether this file has it inside. */
	bool (*lies_in)(struct binary *binary);
	/* In such a file: corrects the frame's rule for the instruction at @addr. */
	void (*unwind)(struct binary *binary, u64 addr, struct user_frame *frame);

	/* Whether a program is built on it, stripped or not. */
	bool (*recognise)(struct binary *program);
	/* What we cannot see in a program that is recognised. It completes "PROGRAM is ...". */
	const char *blind_spot;

	/* For code with no symbol in one of its files: the exported function that jumps to it. */
	const char *(*entry_point)(struct binary *library, u64 addr);
	/* Corrects what @frame tells by its name. @is_top if the system call is its own. */
	enum primitive (*refine)(enum primitive primitive, const struct user_frame *frame,
				 bool is_top);
	/* Corrects it by the other frames of locking code: @frames are those from that one on. */
	enum primitive (*overrule)(enum primitive primitive, const struct user_frame *const *frames,
				   size_t nr);
	/* The lock that a futex word is part of. @call_type is of CALL_* bits. */
	u64 (*lock_address)(enum primitive primitive, u32 call_type, u64 futex);
	/* Names a lock of its own that lies in its file, or in no file. NULL for any other. */
	const char *(*name_variable)(struct binary *binary, u64 addr);
	const char *(*name_allocated)(enum primitive primitive, u64 addr);
	/* How far into its condition variable the futex words of @frame, at @addr, lie; or 0. */
	u32 (*word_offset)(struct binary *binary, const struct user_frame *frame, u64 addr);
	/* The thread that is waited for, by its id in its own namespace; or 0. */
	u32 (*owner)(const struct futex_wait *wait);
};

/* Ends with NULL. */
extern const struct runtime *const runtimes[];

#define runtime__for_each(item)                                                             \
	for (const struct runtime *const *item##_at = runtimes, *item; (item = *item##_at); \
	     item##_at++)

/* Interned; NULL for NULL. */
const char *runtime__name(const struct runtime *runtime);
/* By its name: whether this file is a C library. */
bool runtime__is_libc(const char *file);
bool runtime__is_locking(const struct user_frame *frame);
/* Whether it is the code of a runtime; or of that or of a wrapper. */
bool runtime__knows(const struct user_frame *frame);
bool runtime__is_internal(const struct user_frame *frame);
/* Whether it shows by itself if a wait is for a lock. */
bool runtime__tells_idleness(const struct user_frame *frame);
/* For struct user_namer. */
void runtime__amend_frame(struct mapped_file *file, u64 addr, struct user_frame *frame);
/* The runtime whose lies_in() is true of the file; or NULL. */
const struct runtime *runtime__libc_in(struct mapped_file *file);
/* The index of the program's own frame, or @nr; and what the frames above it wait for. */
size_t runtime__find_caller(const struct user_frame *const *frames, size_t nr,
			    enum primitive *primitive);
/* The same in a futex call, where the program's own first frames may be those of a lock. */
size_t runtime__find_futex_caller(const struct user_frame *const *frames, size_t nr,
				  enum primitive *primitive);
/* The runtime of the frame that tells what is waited for; NULL if no frame does. */
const struct runtime *runtime__of_stack(const struct user_frame *const *frames, size_t nr);
/*
 * Corrects @primitive by how the futex was called, and gives the address of the lock itself.
 * @runtime is what runtime__of_stack() gave.
 */
enum primitive runtime__settle(const struct runtime *runtime, enum primitive primitive,
			       u32 call_type, u64 *addr);
/* The name of the lock that runtime__settle() gave, interned; or NULL. */
const char *runtime__name_lock(const struct runtime *runtime, enum primitive primitive,
			       const struct process *process, u64 addr);
/* The name that a virtual machine's frames give the lock that they wait for, interned; or NULL. */
const char *runtime__lock_in_frames(const struct user_frame *const *frames, size_t nr);
/*
 * A condition wait ends by taking its mutex again, and a stripped C library has no name for the
 * frame that tells so. What a virtual machine's frames would then wait for; PRIMITIVE_FUTEX of all
 * others.
 */
enum primitive runtime__retaken_in_vm(const struct user_frame *const *frames, size_t nr,
				      const char **name);
/* Whether such frames wake a waiter without letting go of its lock. */
bool runtime__only_wakes(const struct user_frame *const *frames, size_t nr);
/* Of a stack that waits for a condition variable; and by that, the variable's own address. */
u32 runtime__word_offset(struct process *process, const struct user_frame *const *frames,
			 const u64 *ips, size_t nr);
u64 runtime__condvar_address(u64 futex, u32 call_type, u32 word_offset);

/* Whether the function's name is of a native language's standard library. */
bool runtime__is_standard(const char *function);

/* What we cannot see in this program; or NULL. */
const char *runtime__blind_spot(struct binary *program);
/* Whether a static program has the symbols by which some runtime's frames are told. */
bool runtime__has_symbols(struct binary *program);

#endif
