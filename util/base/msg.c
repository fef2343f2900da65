// SPDX-License-Identifier: GPL-2.0
#include "base/msg.h"
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static enum msg_level current_level;
static bool status_shown;

void msg__set_level(enum msg_level level)
{
	current_level = level;
}

enum msg_level msg__level(void)
{
	return current_level;
}

static __printf(3, 0) void emit(const char *kind, const char *cause, const char *fmt, va_list args)
{
	char text[2048], *rest = text, *line;

	vsnprintf(text, sizeof(text), fmt, args);
	status__clear();
	fprintf(stderr, "perf locks: %s", kind);
	while ((line = strsep(&rest, "\n"))) {
		text__write(stderr, line, "");
		if (!rest && cause)
			fprintf(stderr, ": %s", cause);
		fputc('\n', stderr);
	}
}

#define EMIT(kind, cause, fmt)                \
	do {                                  \
		va_list args;                 \
		va_start(args, fmt);          \
		emit(kind, cause, fmt, args); \
		va_end(args);                 \
	} while (0)

void pr_err(const char *fmt, ...)
{
	EMIT("", NULL, fmt);
}

int pr_errno(const char *fmt, ...)
{
	int err = errno;

	EMIT("", strerror(err), fmt);
	return err;
}

void pr_warn(const char *fmt, ...)
{
	if (current_level >= MSG_NORMAL)
		EMIT("warning: ", NULL, fmt);
}

void pr_info(const char *fmt, ...)
{
	if (current_level >= MSG_NORMAL)
		EMIT("", NULL, fmt);
}

void pr_debug(const char *fmt, ...)
{
	if (current_level >= MSG_DEBUG)
		EMIT("debug: ", NULL, fmt);
}

void status__show(const char *fmt, ...)
{
	struct winsize size;
	char text[256];
	va_list args;

	/* A background job must not write over the shell's prompt. */
	if (current_level < MSG_NORMAL || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) ||
	    tcgetpgrp(STDERR_FILENO) != getpgrp())
		return;
	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	fprintf(stderr, "\r%.*s\033[K\r", (size.ws_col ?: 80) - 1, text);
	fflush(stderr);
	status_shown = true;
}

void status__clear(void)
{
	if (!status_shown)
		return;
	fputs("\r\033[K", stderr);
	fflush(stderr);
	status_shown = false;
}
