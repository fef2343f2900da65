/* SPDX-License-Identifier: GPL-2.0 */
/* The unwinder's dealings with virtual machines: the reader's half of bpf_skel/vm/. */
#ifndef PERF_LOCKS_CAPTURE_USER_MACHINES_H
#define PERF_LOCKS_CAPTURE_USER_MACHINES_H

#include "capture/user/unwinder.h"

/* Finds the process's machine, if it has one, and tells the probes how to read it. */
struct vm *machines__meet(struct unwinder *u, struct process *process);
struct vm *machines__meet_running(struct unwinder *u, u32 pid);
/* The same for the target's processes, and for a while again for a command that is starting. */
void machines__meet_target(struct unwinder *u, const struct evlist *evlist);
void machines__poll(struct unwinder *u);
/* Gives the kernel the rule of a word that is no address. */
void machines__add_rule(struct unwinder *u, struct process *process, u64 word);
void machines__take_class(struct unwinder *u, const struct user_vm_class *record);
/* Forgets those that have ended, and adds the notes of all. */
void machines__report(struct unwinder *u, struct profile *into);

/* What a probe would have read with the copy, had it known the machine. */
struct late_reading {
	struct vm_frame frames[MAX_VM_FRAMES];
	size_t nr_frames;
	struct vm_wait wait;
	const char *class;
};

/* It leaves out what may have changed since. */
void machines__read_late(struct vm *vm, const struct user_sample *sample,
			 struct late_reading *late);

/* Where the thread with that own id has taken the lock that our thread @waiter waits for; or NULL.
 */
const struct stack *machines__section(struct unwinder *u, u32 pid, u32 waiter, u32 owner);
/* The thread, by its own id, that a fact's vm_owner stands for; or 0. */
u32 machines__owner(struct unwinder *u, u32 pid, u64 owner);

#endif
