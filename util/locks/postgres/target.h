/* SPDX-License-Identifier: GPL-2.0 */
/* The source's choose_target() and check(): what it does before a trace. */
#ifndef PERF_LOCKS_LOCKS_POSTGRES_TARGET_H
#define PERF_LOCKS_LOCKS_POSTGRES_TARGET_H

#include "capture/source.h"

int pg_target__choose(struct targeting *t);
void pg_target__check(bool can_probe, check_line_fn *line);

#endif
