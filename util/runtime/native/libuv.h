/* SPDX-License-Identifier: GPL-2.0 */
/* The queue of libuv's pool of threads, in which Node's files, look-ups and hashes wait. */
#ifndef PERF_LOCKS_RUNTIME_NATIVE_LIBUV_H
#define PERF_LOCKS_RUNTIME_NATIVE_LIBUV_H

#include "symbol/process.h"

/* Appends the addresses in that process at which a queue may begin. */
void libuv__find_queues(const struct process *process, u64_vec *heads);
/* Appends the addresses of the requests in it, up to @most in all; none if it is no such queue. */
void libuv__list_requests(u32 pid, u64 head, u64_vec *requests, size_t most);

#endif
