/* SPDX-License-Identifier: GPL-2.0 */
/* The inside of a Go program: where to probe it, and what its goroutines are doing. */
#ifndef PERF_LOCKS_RUNTIME_GO_GO_H
#define PERF_LOCKS_RUNTIME_GO_GO_H

#include "bpf_skel/go/go_data.h"
#include "model/finding.h"
#include "runtime/runtime.h"

extern const struct runtime go_runtime;

/* The members of the runtime's struct g that are read. */
enum g_member {
	G_THREAD,
	G_SAVED,
	G_CALL_SP,
	G_CALL_IP,
	G_STATUS,
	G_NUMBER,
	G_SWITCHES,
	G_START,
	G_WAITING,
	NR_G_MEMBERS,
};

#define MAX_G_BYTES 512

enum go_support {
	GO_IS_ABSENT, /* it is no Go program */
	GO_IS_NOT_UNDERSTOOD,
	GO_IS_UNDERSTOOD,
};

/* Addresses are the file's own. */
struct go_program {
	enum go_support support;
	bool has_locks; /* if not, it has no code, but its goroutines can be read */
	struct go_code code;
	struct go_range semacquire;
	u64 all_goroutines;
	u32 offsets[NR_G_MEMBERS], g_bytes;
	u32 thread_id_offset;			 /* in struct m */
	u32 channel_offset, next_waiting_offset; /* in struct sudog */
};

/* It completes "PROGRAM ...". */
#define GO_NOT_UNDERSTOOD \
	"is built by a version of Go that is not understood, so its own mutexes are not seen"

struct go_program go_program__read(struct binary *binary);

/* go.c */
enum lock_kind go_lock_kind(enum go_lock_type type);
/* What to call the goroutine that began at @start: its function. Interned. */
const char *goroutine__name(const struct process *process, u64 start);
/* What a goroutine is parked on; CAUSE_OTHER if that is the runtime's own business. */
enum cause_kind goroutine__cause(const struct user_frame *const *frames, size_t nr);

/* goroutines.c reads those of a process from outside, while it runs. */

struct go_process {
	const struct go_program *program;
	struct process *process;
	u64 bias;
};

enum goroutine_status {
	GOROUTINE_IS_ABSENT, /* it has ended, or cannot be read just now */
	GOROUTINE_IS_RUNNABLE,
	GOROUTINE_IS_RUNNING,
	GOROUTINE_IS_IN_CALL, /* of the system, or of C */
	GOROUTINE_IS_PARKED,
};

struct goroutine {
	u64 addr, number, start;
	u64 ip, sp;  /* unless it is running */
	u64 thread;  /* the address of its struct m */
	u64 waiting; /* that of its first entry in a channel's queue; or 0 */
	enum goroutine_status status;
	u8 switches;
};

typedef VEC(struct goroutine) goroutine_vec;

struct goroutine_stack {
	u64 words[MAX_STACK_WORDS]; /* the space, and then the addresses */
	const struct user_frame *frames[MAX_STACK_WORDS];
	size_t nr_frames;
	enum go_lock_type type; /* of the lock that it is parked on */
	u64 lock;
};

#define MAX_GOROUTINES 200000

/* NULL if the process's program is not in Go. */
const struct loaded_object *go_process__object(const struct process *process);
/* Visits each goroutine just after it is read. False if there are over MAX_GOROUTINES. */
bool go_process__visit(const struct go_process *go,
		       void (*visit)(const struct goroutine *goroutine, void *context),
		       void *context);
/* Reads it again. False if that cannot be done. */
bool goroutine__refresh(const struct go_process *go, struct goroutine *goroutine);
/* Equal marks mean that it has not run in between, but for one chance in 256. */
u64 goroutine__mark(const struct goroutine *goroutine);
/* False too if its process is gone. */
bool goroutine__has_run(const struct go_process *go, const struct goroutine *goroutine);
/* Up to @depth frames from its caller on. False if it runs, or has run meanwhile. */
bool goroutine__unwind(const struct go_process *go, const struct user_namer *namer,
		       const struct goroutine *goroutine, size_t depth,
		       struct goroutine_stack *stack);
/* What it asks for, by its stack and its channels. @use may be NULL. */
struct pool_wait goroutine__pool_wait(const struct go_process *go,
				      const struct goroutine *goroutine,
				      const struct pool_use *use);
/* The id of its thread, in the process's own namespace; or 0. */
u32 goroutine__thread(const struct go_process *go, const struct goroutine *goroutine);

/* servers.c */

#define MAX_GO_REQUESTS 16

struct go_request {
	struct goroutine asker;	 /* it is parked on a channel */
	struct goroutine server; /* all zeros if that is not found */
	bool has_other_cases;	 /* in a select, such as a time limit */
};

void go_process__find_servers(const struct go_process *go, const struct user_namer *namer,
			      struct go_request *requests, size_t nr);
/* That which it is parked to read from; or -1. */
int goroutine__descriptor(const struct go_process *go, const struct goroutine *goroutine,
			  const struct goroutine_stack *stack);

#endif
