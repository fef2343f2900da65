/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PERF_LOCKS_TESTS_UNIT_HELPERS_H
#define PERF_LOCKS_TESTS_UNIT_HELPERS_H

#include "model/profile.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

/* cmocka has a fail() of its own. */
#undef fail
#include <cmocka.h>

#define TEST(name) static void name(void **state __maybe_unused)

/* The same numbers on every run. */
u64 test_random(void);
/* A stack from "inner+0x1 outer+0x2". */
const struct stack *test_stack(const char *names);
/* Adds one kernel wait. */
struct row *test_wait(struct profile *profile, const char *type, const char *stack, u64 addr,
		      u32 tid, u64 ns);
/* What "contention @args" prints of the profile. It lasts until the next call. */
const char *test_report(const struct profile *profile, const char *args);
/* Splits at blanks, behind an argv[0]. It lasts until the next call. */
char **test_argv(const char *args, int *argc);

#endif
