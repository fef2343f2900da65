/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERF_LOCKS_BPF_SKEL_ACTIVITY_H
#define PERF_LOCKS_BPF_SKEL_ACTIVITY_H

/* What a thread is doing, as far as the scheduler can tell from its state and its system call. */
enum activity {
	ACTIVITY_RUNNING,
	ACTIVITY_RUNNABLE,
	ACTIVITY_DISK,
	ACTIVITY_FAULT,
	ACTIVITY_KERNEL, /* any other sleep that cannot be interrupted */
	ACTIVITY_STOPPED,
	/* From here on, it may just have nothing to do. */
	ACTIVITY_SOCKET,
	ACTIVITY_PIPE,
	ACTIVITY_TERMINAL,
	ACTIVITY_POLL, /* of several files */
	ACTIVITY_TIMER,
	ACTIVITY_FUTEX,
	ACTIVITY_EVENT, /* a child, a signal, a System V semaphore */
	ACTIVITY_IDLE,	/* any other sleep */
	NR_ACTIVITIES,
};

#define FIRST_IDLE_ACTIVITY ACTIVITY_SOCKET

#endif
