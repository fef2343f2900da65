// SPDX-License-Identifier: GPL-2.0
#include "input/input.h"
#include "base/msg.h"
#include "base/spool.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STATUS_NS (200 * NSEC_PER_MSEC)
/* Ctrl-C reaches the recorder too, which then writes out what it has. */
#define WRITER_GRACE_NS (2 * NSEC_PER_SEC)
#define POLL_MS 100

static volatile sig_atomic_t interrupted;

static void on_signal(int number __maybe_unused, siginfo_t *info, void *context __maybe_unused)
{
	interrupted = 1;
	/* Who typed Ctrl-C may be reading in a pager, and can type it again. */
	if (info->si_code != SI_KERNEL)
		spool__hurry();
}

bool input__was_interrupted(void)
{
	return interrupted;
}

void input__open_fd(struct input *in, int fd, const char *name)
{
	struct stat st;

	*in = (struct input){ .name = name,
			      .fd = fd,
			      .window = xreallocarray(NULL, INPUT_WINDOW, 1),
			      .next_status = now_ns() + STATUS_NS };
	if (!fstat(fd, &st) && S_ISREG(st.st_mode))
		in->size = st.st_size;
}

int input__open(struct input *in, const char *path)
{
	const struct sigaction action = { .sa_sigaction = on_signal,
					  .sa_flags = SA_SIGINFO | SA_RESTART | SA_RESETHAND };
	bool is_stdin = !strcmp(path, "-");
	int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat st;

	*in = (struct input){ .fd = -1 };
	if (fd < 0 && errno == ENOENT && !strcmp(path, "perf.data"))
		return fail(
			ENOENT,
			"there is no perf.data here.\n"
			"To trace live, give -a, -p or a command; to read a run, give -i FILE.");
	if (fd < 0)
		return fail_errno("-i %s", path);
	input__open_fd(in, fd, is_stdin ? "standard input" : path);
	if (!fstat(fd, &st) && S_ISDIR(st.st_mode))
		return fail(
			EISDIR,
			"-i %s: this is a directory; recordings made with --threads cannot be read",
			path);
	if (isatty(fd))
		return fail(EINVAL, "-i %s: this is a terminal; pipe a recording in", path);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return spool__start();
}

void input__close(struct input *in)
{
	status__clear();
	if (in->fd >= 0)
		close(in->fd);
	free(in->window);
}

static void show_progress(struct input *in)
{
	if (now_ns() < in->next_status)
		return;
	in->next_status = now_ns() + STATUS_NS;
	if (in->size)
		status__show("Reading: %.0f%% of %llu MiB", 100.0 * in->offset / in->size,
			     in->size >> 20);
	else
		status__show("Reading: %llu MiB", in->offset >> 20);
}

static bool await_bytes(struct input *in)
{
	struct pollfd pipe = { in->fd, POLLIN, 0 };

	if (in->size)
		return !interrupted;
	do {
		if (interrupted && !in->give_up)
			in->give_up = now_ns() + WRITER_GRACE_NS;
		if (in->give_up && now_ns() > in->give_up)
			return false;
	} while (poll(&pipe, 1, POLL_MS) <= 0);
	return true;
}

const void *input__peek(struct input *in, size_t size)
{
	while (input__buffered(in) < size) {
		ssize_t got;

		memmove(in->window, in->window + in->start, input__buffered(in));
		in->end -= in->start;
		in->start = 0;
		if (in->error || !await_bytes(in))
			return NULL;
		got = read(in->fd, in->window + in->end, INPUT_WINDOW - in->end);
		if (got < 0)
			in->error = fail_errno("%s: cannot read", in->name);
		if (got <= 0)
			return NULL;
		in->end += got;
		show_progress(in);
	}
	return in->window + in->start;
}

size_t input__buffered(const struct input *in)
{
	return in->end - in->start;
}

u64 input__read(struct input *in, void *to, u64 size)
{
	u64 done = 0;

	while (done < size && input__peek(in, 1)) {
		size_t step = MIN(size - done, input__buffered(in));

		if (to)
			memcpy((u8 *)to + done, in->window + in->start, step);
		in->start += step;
		in->offset += step;
		done += step;
	}
	return done;
}

int input__make_seekable(struct input *in)
{
	const char *dir = getenv("TMPDIR") ?: "/var/tmp";
	int copy;

	if (in->size)
		return 0;
	copy = open(dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	while (copy >= 0 && input__peek(in, 1)) {
		ssize_t written = write(copy, in->window + in->start, input__buffered(in));

		if (written < 0)
			break;
		input__read(in, NULL, written);
	}
	if (copy < 0 || input__buffered(in))
		in->error = fail_errno("%s: cannot keep a copy in %s", in->name, dir);
	close(in->fd);
	in->fd = copy;
	in->size = in->offset;
	input__seek(in, 0);
	return in->error;
}

void *input__load(const struct input *in, u64 offset, u64 size)
{
	void *bytes;

	if (offset > in->size || size > in->size - offset)
		return NULL;
	bytes = xzalloc(size, 1);
	if (pread(in->fd, bytes, size, offset) == (ssize_t)size)
		return bytes;
	free(bytes);
	return NULL;
}

void input__seek(struct input *in, u64 offset)
{
	in->offset = MIN(offset, in->size);
	in->start = in->end = 0;
	lseek(in->fd, in->offset, SEEK_SET);
}
