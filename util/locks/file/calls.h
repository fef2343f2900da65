/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERF_LOCKS_LOCKS_FILE_CALLS_H
#define PERF_LOCKS_LOCKS_FILE_CALLS_H

#include <stdbool.h>
#include <sys/syscall.h>

/* Whether a system call takes a file lock, or may break a lease. */
static inline bool may_wait_for_file_lock(long call)
{
	switch (call) {
	case SYS_flock:
	case SYS_fcntl:
	case SYS_openat:
	case SYS_openat2:
	case SYS_open_by_handle_at:
	case SYS_truncate:
	case SYS_execve:
#ifdef SYS_open
	case SYS_open:
	case SYS_creat:
#endif
		return true;
	default:
		return false;
	}
}

#endif
