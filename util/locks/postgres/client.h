/* SPDX-License-Identifier: GPL-2.0 */
/* A backend's client. */
#ifndef PERF_LOCKS_LOCKS_POSTGRES_CLIENT_H
#define PERF_LOCKS_LOCKS_POSTGRES_CLIENT_H

#include "model/stack.h"

/* Whether a backend with this stack waits for its next statement. */
bool pg_client__is_awaited(const struct stack *stack);
/* Whether it is that of a backend which sleeps in the same way, but for a lock. */
bool pg_client__awaits_lock(const struct stack *stack);
/* Or for a read that another process does: an I/O worker, or a backend that came first. */
bool pg_client__awaits_disk(const struct stack *stack);
/* As its process title has it, such as "10.0.0.7(51234)" or "[local]". Interned, or NULL. */
const char *pg_client__address(u32 pid);

#endif
