/* SPDX-License-Identifier: GPL-2.0 */
/* Names for one boot of one kernel: its frames, its static locks, and which code only locks. */
#ifndef PERF_LOCKS_SYMBOL_KERNEL_H
#define PERF_LOCKS_SYMBOL_KERNEL_H

#include "base/map.h"
#include "base/vec.h"
#include "model/stack.h"
#include "symbol/kernel_image.h"
#include "symbol/lock_code.h"

struct symbol_opts {
	const char *kallsyms; /* --kallsyms */
	const char *vmlinux;  /* --vmlinux */
	const char *symfs;    /* --symfs */
	bool lines;
	bool lines_may_lack; /* those of the kernel, since programs' are wanted too */
};

struct module_map {
	const char *name;
	u64 start, size;
};

typedef VEC(struct module_map) module_vec;

/* What a recording says of its kernel. Anything may be missing: 0, NULL or empty. */
struct kernel_identity {
	char build_id[BUILD_ID_TEXT_SIZE];
	const char *release;
	const char *anchor; /* a symbol at the start of the kernel's text */
	u64 anchor_addr;
	u64 size; /* from there to the end of its text, or of its data */
	module_vec modules;
};

/* Only its build id and release. */
void kernel_identity__of_running(struct kernel_identity *identity);

struct kernel_symbols {
	struct kallsyms *names;
	struct kallsyms *layout; /* what code an address is in; it may know more than names does */
	struct lock_code lock_code;
	struct kernel_image *image;
	module_vec modules;	  /* for addresses that no symbol covers */
	struct map frames;	  /* by address */
	struct map first_samples; /* an address, by that of its function */
	bool lines;
};

/* Even on failure, kernel_symbols__close() follows these two. */
int kernel_symbols__open_live(const struct symbol_opts *opts, struct kernel_symbols **out);
int kernel_symbols__open_recorded(const struct symbol_opts *opts,
				  const struct kernel_identity *identity,
				  struct kernel_symbols **out);
void kernel_symbols__close(struct kernel_symbols *kernel);

/* Names every one of these return addresses. */
const struct stack *kernel_symbols__stack(struct kernel_symbols *kernel, const u64 *ips, size_t nr);
/* The same stack with @ip as its first frame. */
const struct stack *kernel_symbols__move_top(struct kernel_symbols *kernel,
					     const struct stack *stack, u64 ip);
/* The first address in the function of @ip that this was asked about. */
u64 kernel_symbols__first_sample(struct kernel_symbols *kernel, u64 ip);
/* The interned name of the static object at @addr, or NULL. */
const char *kernel_symbols__lock_name(struct kernel_symbols *kernel, u64 addr);

#endif
