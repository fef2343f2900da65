/* SPDX-License-Identifier: GPL-2.0 */
/* A backend's client. */
#ifndef PERF_LOCKS_LOCKS_POSTGRES_CLIENT_H
#define PERF_LOCKS_LOCKS_POSTGRES_CLIENT_H

#include "capture/families.h"

/* A backend sleeps on its latch for all of these. */
enum awaited pg_client__awaited(const struct stack *stack);
/* As its process title has it, such as "10.0.0.7(51234)" or "[local]". Interned, or NULL. */
const char *pg_client__address(u32 pid);

#endif
