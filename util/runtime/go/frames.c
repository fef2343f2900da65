// SPDX-License-Identifier: GPL-2.0
/*
 * Go's frames. A goroutine parks with no system call, so a futex wait is the scheduler's, and idle.
 * Its locks have a source of their own: see bpf_skel/go/go.bpf.c.
 */
#include "runtime/go/go.h"
#include "base/intern.h"
#include "base/text.h"
#include "runtime/runtime.h"

#include <string.h>

/* A wrapper only moves arguments. A longer one has its function inlined. */
#define MAX_WRAPPER_BYTES 160

/* With the locks, what stands to a Go program as the C library does to others. */
static const char *const locking_code[] = {
	"runtime.*",
	"runtime/internal/*",
	"internal/runtime/*",
	"sync.*",
	"internal/sync.*",
	"syscall.*",
	"internal/syscall/*",
	"internal/poll.*",
	"time.Sleep*",
	"os.(*",
	"net.(*",
	"gogo",
	"aeshashbody",
	"indexbytebody",
	"memeqbody",
	"cmpbody",
	NULL,
};

/* The first that a stack has counts. */
static const struct {
	enum cause_kind kind;
	const char *const *functions;
} parks[] = {
	{ CAUSE_SLEEP, NAMES("time.Sleep") },
	{ CAUSE_OTHER, NAMES("runtime.gc*", "runtime.GC", "runtime.stopTheWorld*") },
	{ CAUSE_CONDITION, NAMES("runtime.chan*", "runtime.selectgo", "runtime.block",
				 "runtime.semacquire1", "sync.runtime_notifyListWait") },
	{ CAUSE_NETWORK, NAMES("net.*") },
	/* Of the files that are no sockets, only pipes and terminals can be polled. */
	{ CAUSE_PIPE, NAMES("runtime.netpollblock") },
};

enum cause_kind goroutine__cause(const struct user_frame *const *frames, size_t nr)
{
	enum primitive unused;
	size_t caller = runtime__find_caller(frames, nr, &unused);

	for (size_t k = 0; k < ARRAY_SIZE(parks); k++) {
		for (size_t i = 0; i < caller; i++) {
			if (frames[i]->function &&
			    function_is_listed(frames[i]->function, parks[k].functions))
				return parks[k].kind;
		}
	}
	return CAUSE_OTHER;
}

enum lock_kind go_lock_kind(enum go_lock_type type)
{
	if (type == GO_READ_LOCK)
		return KIND_PTHREAD_RWLOCK_READ;
	return type == GO_WRITE_LOCK ? KIND_PTHREAD_RWLOCK_WRITE : KIND_PTHREAD_MUTEX;
}

/* For "go f(x)" the compiler makes a function that calls f. NULL if it calls no single one. */
static const struct binary_symbol *wrapped_by(struct binary *binary,
					      const struct binary_symbol *wrapper)
{
	struct code code = binary__code(binary, wrapper->start, wrapper->size);
	const struct binary_symbol *found = NULL;
	struct insn insn;

	while (arch__decode(&code, &insn)) {
		const struct binary_symbol *callee =
			insn.kind == INSN_CALL ? binary__symbol_at(binary, insn.operand) : NULL;

		if (!callee || starts_with(callee->name, "runtime.morestack"))
			continue;
		if (found || function_is_listed(callee->name, locking_code))
			return NULL;
		found = callee;
	}
	return found;
}

static const char *name_function(struct binary *binary, u64 addr)
{
	const struct binary_symbol *function = binary ? binary__symbol_at(binary, addr) : NULL;

	if (!function)
		return intern("goroutine");
	if (function->size <= MAX_WRAPPER_BYTES && binary__is_go_wrapper(binary, function->start))
		function = wrapped_by(binary, function) ?: function;
	return intern(strcmp(function->name, "runtime.main") ? function->name : "main.main");
}

/* It is asked for each wait and release, and takes decoding. */
const char *goroutine__name(const struct process *process, u64 start)
{
	const struct loaded_object *object = process__object_at(process, start);
	const char **name;

	if (!object)
		return name_function(NULL, 0);
	start -= object->bias;
	name = map__get(&object->file->goroutine_names, &start, sizeof(start), sizeof(*name));
	if (!*name)
		*name = name_function(object->file->binary, start);
	return *name;
}

static void find_origin(struct binary *binary, u64 addr, struct user_frame *frame)
{
	const char *path = binary__go_source(binary, addr), *last;

	if (!path || starts_with(frame->function, "main."))
		return;
	/* The compiler's wrappers have no file of their own. */
	frame->frame.is_library = *path == '<' || binary__is_go_standard(binary, path);
	/* Its pool of connections is found as those of other libraries are. */
	if (frame->frame.is_library ? !starts_with(frame->function, "database/sql.") :
				      !strstr(path, "@v") && !strstr(path, "/vendor/") &&
					      !starts_with(path, "/usr/share/"))
		return;
	last = memrchr(frame->function, '/', strcspn(frame->function, "[(")) ?: frame->function;
	frame->package = intern_n(frame->function, last - frame->function + strcspn(last, "."));
	frame->frame.is_library = true;
}

const struct runtime go_runtime = {
	.find_origin = find_origin,
	.name = "go",
	/* Its own locks sleep on the value that a pthread mutex does. */
	.waits_in[PRIMITIVE_COUNTED_CONDVAR] = NAMES("runtime.futex"),
	.locking_code = locking_code,
	.marker = "runtime.main",
	/* A goroutine that waits in main itself does so for the others. */
	.idle_in = NAMES("runtime.futex", "main.main", "sync.(\\*WaitGroup).Wait",
			 "internal/poll.(\\*FD).Accept", "os/signal.signal_recv"),
	/* These only watch a connection. Whoever needs an answer from it waits elsewhere. */
	.idle_under =
		NAMES("net/http.(\\*connReader).backgroundRead", "net/http.(\\*persistConn).*Loop",
		      "net/http.(\\*conn).readRequest", "*http2*Framer).ReadFrame"),
	/* A channel's own state tells more: see goroutine__pool_wait(). */
	.asks_for[WANTS_SIGNAL] = NAMES("runtime.chan*", "runtime.selectgo", "sync.(\\*Cond).Wait"),
	.parks_in = NAMES("runtime.*", "syscall.*", "internal/*"),
};
