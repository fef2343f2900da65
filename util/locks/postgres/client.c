// SPDX-License-Identifier: GPL-2.0
#include "locks/postgres/client.h"
#include "base/intern.h"
#include "base/text.h"

#include <string.h>

/* From the sleep to the main loop. Static functions between them may be inlined, or nameless. */
#define MOST_FRAMES 10
#define MOST_BETWEEN 3

static bool reads_statement(const struct stack *stack)
{
	size_t reads_at = 0;

	for (size_t i = 1; i < MIN(stack__depth(stack), MOST_FRAMES); i++) {
		const char *name = stack->frames[i].name;

		if (starts_with(name, "pq_getbyte+"))
			reads_at = i;
		else if (reads_at && starts_with(name, "PostgresMain+"))
			return i - reads_at <= MOST_BETWEEN;
	}
	return false;
}

static bool sleeps_under(const struct stack *stack, const char *const *functions)
{
	for (size_t i = 0; i < MIN(stack__depth(stack), MOST_FRAMES); i++) {
		if (function_is_listed(function_of(stack->frames[i].name), functions))
			return true;
	}
	return false;
}

enum awaited pg_client__awaited(const struct stack *stack)
{
	if (reads_statement(stack))
		return AWAITS_CLIENT;
	if (sleeps_under(stack, (const char *const[]){ "ProcSleep", "ProcWaitForSignal", NULL }))
		return AWAITS_LOCK;
	/* An I/O worker does the read, or a backend that came first. */
	if (sleeps_under(stack, (const char *const[]){ "pgaio_wref_wait", "pgaio_io_acquire",
						       "WaitReadBuffers", "WaitIO", "StartBufferIO",
						       NULL }))
		return AWAITS_DISK;
	return sleeps_under(stack, (const char *const[]){ "pg_sleep", NULL }) ? AWAITS_TIMER :
										AWAITS_UNKNOWN;
}

/* "postgres: USER DATABASE HOST(PORT) ACTIVITY", maybe with a cluster's name before the user. */
const char *pg_client__address(u32 pid)
{
	char title[LINE_MAX_BYTES] = "", path[64], *rest = title, *word;
	FILE *in;

	snprintf(path, sizeof(path), "/proc/%u/cmdline", pid);
	in = fopen(path, "re");
	if (!in)
		return NULL;
	title[fread(title, 1, sizeof(title) - 1, in)] = '\0';
	fclose(in);
	while ((word = strsep(&rest, " "))) {
		if (!strcmp(word, "[local]") || (ends_with(word, ")") && strchr(word + 1, '(')))
			return intern(word);
	}
	return NULL;
}
