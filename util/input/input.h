/* SPDX-License-Identifier: GPL-2.0 */
/* A file or pipe that a run is read from, through a window that slides over it. */
#ifndef PERF_LOCKS_INPUT_INPUT_H
#define PERF_LOCKS_INPUT_INPUT_H

#include "capture/source.h"

#define INPUT_WINDOW (1024 * 1024)

struct input {
	const char *name;
	int fd;
	u64 size;   /* of a regular file; 0 for a pipe */
	u64 offset; /* of the first unread byte */
	u8 *window;
	size_t start, end; /* of the unread bytes in the window */
	u64 next_status;
	u64 give_up; /* after a signal: when to stop waiting for a pipe's writer */
	int error;
};

/* "-" is standard input. From here on, SIGINT and SIGTERM only end the input early. */
int input__open(struct input *in, const char *path);
/* Takes over @fd. */
void input__open_fd(struct input *in, int fd, const char *name);
void input__close(struct input *in);

/*
 * The next @size bytes, at most INPUT_WINDOW; NULL if fewer are left. They last until the next
 * call.
 */
const void *input__peek(struct input *in, size_t size);
/* How many bytes input__peek() has at hand. */
size_t input__buffered(const struct input *in);
/* Passes bytes, and copies them unless @to is NULL. Returns how many there were. */
u64 input__read(struct input *in, void *to, u64 size);
/* Copies a pipe to a temporary file, so that the next two work. */
int input__make_seekable(struct input *in);
/* A part of the file, for the caller to free; NULL if it lies outside. */
void *input__load(const struct input *in, u64 offset, u64 size);
void input__seek(struct input *in, u64 offset);
bool input__was_interrupted(void);

/* How a run that is read becomes profiles. */
struct replay {
	const struct trace_opts *opts;
	const struct target *target;
	u64 interval;	 /* 0 for one profile of the whole */
	bool dump;	 /* list each raw record on standard output */
	bool end_stacks; /* keep the call chains of the ends too */
	int (*emit)(const struct profile *profile, void *context);
	void *context;
};

#endif
