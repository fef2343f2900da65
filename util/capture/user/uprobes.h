/* SPDX-License-Identifier: GPL-2.0 */
/* Sets of uprobes that run one program, told apart by their cookies. */
#ifndef PERF_LOCKS_CAPTURE_USER_UPROBES_H
#define PERF_LOCKS_CAPTURE_USER_UPROBES_H

#include "base/vec.h"
#include "symbol/process.h"

#include <bpf/libbpf.h>
#include <pthread.h>

struct probe_sites {
	u64_vec offsets, cookies;
};

struct uprobe {
	struct bpf_link *link; /* of one probe; or NULL, and fd is the link of a whole set */
	int fd;
	pid_t pid;
};

typedef VEC(struct uprobe) uprobe_vec;

#define NR_CLOSERS 16

/* Each detach waits for the kernel for tens of milliseconds, so threads do it, side by side. */
struct closing {
	uprobe_vec probes;
	size_t taken, done; /* atomic */
	pthread_t threads[NR_CLOSERS];
	size_t nr_threads;
};

struct uprobes {
	struct bpf_program *program;
	bool as_sets; /* the kernel can attach many at once, and so detach them ten times faster */
	uprobe_vec attached;
	struct closing closing;
	u64 trap_ns; /* what one hit costs before the program runs */
};

/* Whether the kernel can attach many at once. */
bool uprobes__have_sets(void);
/* Before the load. */
void uprobes__init(struct uprobes *uprobes, struct bpf_program *program);
/* In one process, or in all for 0. Returns a negative errno, and says nothing. */
int uprobes__attach(struct uprobes *uprobes, const struct mapped_file *file, pid_t pid,
		    const struct probe_sites *sites);
/* Starts to detach from the processes that are gone, and does not wait for that. */
void uprobes__detach_ended(struct uprobes *uprobes);
void uprobes__release(struct uprobes *uprobes);
/* Measures trap_ns, on a function of our own. */
void uprobes__calibrate(struct uprobes *uprobes, struct processes *processes);

/* Does nothing for an address that is there already. */
void probe_sites__add(struct probe_sites *sites, struct binary *binary, u64 addr, u64 cookie);
/* Adds each version of the function. False if there is none. */
bool probe_sites__add_function(struct probe_sites *sites, struct binary *binary, const char *name,
			       u64 cookie);
void probe_sites__release(struct probe_sites *sites);

#endif
