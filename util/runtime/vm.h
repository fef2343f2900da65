/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Virtual machines: runtimes whose programs have frames, locks and threads of their own.
 *
 * A native stack shows only the machine's own code, its *glue*. The rest is in its memory, which
 * the probes read by a layout that is found here. A frame of the program then takes one *word* of a
 * stored stack, in its place among the return addresses:
 *
 *   sem_wait                      libc
 *   PyThread_acquire_lock_timed   glue: it tells what is waited for
 *   _PyEval_EvalFrameDefault      glue that runs a segment of the interpreter's frames:
 *   Cart.add (shop.py:12)           a word: the caller
 *   handle (shop.py:40)             a word
 *   PyObject_Call                 glue below the caller, which is dropped
 *   on_request+0x2c               an extension's own code
 *
 * A word is a hash of where the frame's code lies, and of a check that changes if that memory is
 * used again. It has a rule, as an address has. So the first walk that meets it sends a copy, and
 * it is named at once, while the code is there.
 *
 * All that is read is untrusted, and may be torn: every loop has a bound, and a structure that does
 * not add up gives no name.
 *
 * Limits:
 * - 2,048 processes are followed at a time; the others have only native frames, and a note says so.
 * - Of an interpreter's frames, the innermost 160 are read.
 */
#ifndef PERF_LOCKS_RUNTIME_VM_H
#define PERF_LOCKS_RUNTIME_VM_H

#include "bpf_skel/vm/vm_data.h"
#include "runtime/runtime.h"

#define MAX_VM_NAME 512
/* Room for the words of a walk, before its glue is dropped. */
#define MAX_WALK_WORDS (MAX_STACK_WORDS * STEPS_FOR_A_WORD)

enum vm_state {
	VM_STARTING,
	VM_READY,
	VM_UNKNOWN, /* for good: it has only native frames */
};

struct vm_thread {
	u64 addr;	/* of the machine's own structure; 0 once it has ended */
	char name[128]; /* empty if it is not known */
	u8 nr_namings;	/* since the last listing */
	bool was_listed;
};

/* That of one run of one program. A runtime's own state follows it. */
struct vm {
	struct vm_layout layout;
	const struct runtime *runtime;
	enum vm_state state;
	const char *problem;	/* why it is unknown. It completes "FILE is ..." */
	const char *blind_spot; /* a note on what is not seen of one that is known; or NULL */
	const char *file;
	struct processes *processes;
	struct map frames;  /* of struct user_frame, by word */
	struct map threads; /* by their own ids */
	struct map own_ids; /* by ours, if those differ */
	struct map owners;  /* the runtime's own findings, until the threads are listed again */
	struct map sites;   /* see vm__class_at() */
	struct map names;   /* more of those, until the words are forgotten */
	u64 listed_at, listing_ns;
	u64 paid_until; /* for the listings out of turn */
	size_t nr_listed;
	bool knows_layout; /* even if it is still starting */
	bool has_searched; /* whether those findings are complete */
	bool has_own_ids;
	bool is_installed, in_use; /* the first is for the owner's use */
};

struct found_owner {
	u32 own_id;
	const char *evidence; /* if it is inferred */
};

struct class_init {
	u64 addr;
	const char *name;
	u32 initialiser; /* a thread's own id */
};

struct vm_ops {
	size_t size; /* of its struct vm */
	/* Whether the machine itself lies in this file. */
	bool (*lies_in)(const struct loaded_object *object);
	/* Fills the layout. It is called again for as long as the machine is starting. */
	enum vm_state (*open)(struct vm *vm, const struct loaded_object *object);
	/* Whether a native frame is its glue. It may add to the rule. */
	bool (*is_glue)(struct mapped_file *file, struct user_frame *frame);
	/* False if the frame does not add up. */
	bool (*describe)(struct vm *vm, const struct vm_frame *raw, struct user_frame *out);
	/* What is waited for under these frames, the first of which is its own. */
	enum primitive (*classify)(enum primitive native, const struct user_frame *const *frames,
				   size_t nr);
	const char *(*name_lock)(enum primitive primitive, const struct user_frame *const *frames,
				 size_t nr);
	enum primitive own_lock; /* a kind of lock that no other runtime has */
	/* If that is an interpreter's: its name, and a number that changes when it changes hands.
	 */
	const char *turn_name;
	u64 (*turn)(struct vm *vm);
	/* Whatever a thread waits for, it sleeps on a word of its own. */
	bool parks_elsewhere;
	/* Code that lies in no file is of its compiler, and its frames are in the list. */
	bool compiles_anywhere;

	/* The rest is optional. This one is for a machine that names an owner by no id. */
	u32 (*owner)(struct vm *vm, u64 owner);
	/* For a lock that names none. It may take long, and @thread must sleep on meanwhile. */
	struct found_owner (*search_owner)(struct vm *vm, u64 thread, u64 lock);
	/* The condition that a sleeper waits for, where its wait does not tell that; or 0. */
	u64 (*find_condition)(struct vm *vm, u64 thread);
	/* For a sleeper whose stack is at @sp: the class that it waits for; false if there is none.
	 */
	bool (*find_class_init)(struct vm *vm, u64 thread, u64 sp, struct class_init *found);
	/* The frames of the owner of the lock that @thread waits for, from where it took that. */
	size_t (*read_section)(struct vm *vm, u64 thread, u32 owner,
			       struct vm_frame frames[MAX_VM_FRAMES]);
	bool (*only_wakes)(const struct user_frame *const *frames, size_t nr);
	bool (*name_thread)(struct vm *vm, u64 thread, char name[MAX_VM_NAME]);
};

/* Set its processes; the rest is all zeros at first. */
struct vms {
	struct processes *processes;
	struct map by_space; /* by first space */
	struct map by_pid;   /* to the latest struct vm * */
};

/* The process's machine in any state, or NULL. From then on, its words can be named. */
struct vm *vms__find(struct vms *all, struct process *process);
/* The same, without a look at the process. */
struct vm *vms__attach(struct vms *all, struct process *process);
/* The ready machine of a process that has been found so; or NULL. */
struct vm *vms__of_pid(const struct vms *all, u32 pid);
/* Forgets those whose processes have been forgotten, and appends their spaces. */
void vms__prune(struct vms *all, u64_vec *forgotten);
void vms__release(struct vms *all);

/* The machine whose own lock that is, or NULL. So such a wait needs no stack to tell. */
const struct runtime *runtime__that_has(enum primitive primitive);
/* The note for one that is unknown, or that hides something; or NULL. */
const char *vm__note(const struct vm *vm);
/* Whether it is ready, and reading its memory will not hang. It takes NULL too. */
bool vm__can_be_read(struct vm *vm);

/* vm_threads.c. Threads go by their own ids. */
void vm__list_threads(struct vm *vm);
/* Lists them again if the list is old; or sooner, for one that it lacks. */
enum vm_miss {
	VM_MISSES_NONE,
	VM_MISSES_AGAIN,
	VM_MISSES_NEW
};
void vm__refresh_threads(struct vm *vm, enum vm_miss miss);
u32 vm__own_id(struct vm *vm, u32 tid);
/* The name that the program gave our thread @tid, interned; or NULL. It takes NULL too. */
const char *vm__thread_name(struct vm *vm, u32 tid);
/* The machine's own structure for a thread that is asleep; or 0. */
u64 vm__sleeper(struct vm *vm, u32 own_id);

/* vm_waits.c: what a thread that is asleep on @futex waits for. */
struct vm_wait vm__read_wait(struct vm *vm, u32 own_id, u64 futex, u32 call_type, u64 sp);
/* Corrects what the frames tell by a struct vm_wait, and makes the futex at @addr the lock, or 0.
 */
enum primitive vm__settle(const struct runtime *runtime, enum primitive primitive,
			  enum parked_as as, u64 lock, u64 *addr);
/* The thread that a wait's owner stands for; or 0. */
u32 vm__owner(struct vm *vm, u64 owner);
/* By the class of its object, interned; or NULL. */
const char *vm__name_by_class(struct vm *vm, u64 lock);
/*
 * A look may be read late, when its thread has left the wait and no longer tells for what. This
 * notes and returns @class. For NULL, it returns the class that all waits with @stack had, if any.
 */
const char *vm__class_at(struct vm *vm, const struct stack *stack, const char *class);

/* vm_stack.c. A thread, or a copy of it. */
struct vm_stack {
	struct user_registers regs;
	u64 (*read)(u64 addr, void *context);
	void *context;
	const struct vm_frame *frames; /* those that are not on the native stack */
	size_t nr_frames;
};

/* Reads those of a thread that is asleep, and returns how many there are. */
size_t vm__read_frames(struct vm *vm, u32 own_id, struct vm_frame frames[MAX_VM_FRAMES]);
/* As user_stack__unwind(), for any process. Glue does not count towards @most, but takes room. */
size_t vm__unwind(struct process *process, const struct user_namer *namer,
		  const struct vm_stack *stack, u64 *words, size_t most);
/* The same for our thread @tid, which is asleep. */
size_t vm__unwind_sleeper(struct process *process, const struct user_namer *namer, u32 tid,
			  struct vm_stack stack, u64 *words, size_t most);
/* Whether the address is in code that the machine has generated. It takes NULL too. */
bool vm__has_generated(const struct vm *vm, u64 addr);
/* For an address in no file: if the machine compiles anywhere, has it count as generated. */
void vm__claim_code(struct process *process, u64 addr);
/* Names the frame, unless it has a name, and returns its word. */
u64 vm__learn(struct vm *vm, const struct vm_frame *raw);
/* Forgets all words if there are too many. The layout must then be installed again. */
void vm__make_room(struct vm *vm);
/* For describe(): the frame that @inner has been inlined into. */
struct user_frame *vm__add_outer_frame(struct vm *vm, struct user_frame *inner);
/* The frames of a stack's words: with those that were inlined, and without needless glue. */
size_t vm__frames_of(struct process *process, const struct user_namer *namer, const u64 *words,
		     size_t nr, const struct user_frame *frames[MAX_STACK_WORDS]);

/* vm_memory.c: allocated; NULL unless all @size bytes, which must be at most @most, can be read. */
void *vm__read_bytes(const struct vm *vm, u64 addr, u64 size, u64 most);
/* The address of that symbol in the process; or 0. */
u64 vm__symbol(const struct loaded_object *object, const char *name);
/* False unless it ends within the buffer. */
bool vm__read_c_string(const struct vm *vm, u64 addr, char *text, size_t size);
/* As UTF-8, and cut to fit, from @length characters of @width bytes. */
bool vm__read_text(const struct vm *vm, u64 addr, u64 length, u32 width, char text[MAX_VM_NAME]);

#endif
