/* SPDX-License-Identifier: GPL-2.0 */
/* Messages on standard error. Each gets its prefix and newline here, and is made plain text. */
#ifndef PERF_LOCKS_BASE_MSG_H
#define PERF_LOCKS_BASE_MSG_H

#include "base/types.h"

enum msg_level {
	MSG_QUIET = -1,
	MSG_NORMAL,
	MSG_DEBUG,
};

void msg__set_level(enum msg_level level);
enum msg_level msg__level(void);

void pr_err(const char *fmt, ...) __printf(1, 2);
void pr_warn(const char *fmt, ...) __printf(1, 2);
void pr_info(const char *fmt, ...) __printf(1, 2);
void pr_debug(const char *fmt, ...) __printf(1, 2);

/* Says why, and yields the negative errno for the caller to return. */
#define fail(err, ...) (pr_err(__VA_ARGS__), -(err))
/* The same for a call that has just set errno, whose text ends the message. */
#define fail_errno(...) negative_errno(pr_errno(__VA_ARGS__))

int pr_errno(const char *fmt, ...) __printf(1, 2);

static inline int negative_errno(int err)
{
	return err > 0 ? -err : -1;
}

/* A line that rewrites itself; shown on a terminal only, and wiped before any other output. */
void status__show(const char *fmt, ...) __printf(1, 2);
void status__clear(void);

#endif
