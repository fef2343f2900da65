// SPDX-License-Identifier: GPL-2.0
#include "base/sink.h"
#include "base/alloc.h"
#include "base/msg.h"
#include "base/proc.h"
#include "base/spool.h"
#include "base/text.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECORDING_MAGIC "PERFILE2"
/* See event/layout.h. */
#define EVENTS_NAME "perf-locks events"
#define EVENTS_NAME_OFFSET 8

struct sink {
	FILE *file;
	char *label;
	char *path;    /* NULL for a stream */
	char *temp;    /* the draft's name, once it has one */
	bool in_place; /* a first report has taken the file's place */
	bool keeps_old;
	bool is_recording; /* it is put in place while a trace runs, which must not wait for a disk
			    */
	off_t whole;	   /* where the last complete report ends */
};

/* A draft with no name leaves nothing behind if we are killed. */
static int open_draft(struct sink *sink, const struct stat *old)
{
	const char *slash = strrchr(sink->path, '/');
	char *dir = xformat("%.*s.", slash ? (int)(slash - sink->path + 1) : 0, sink->path);
	int fd = open(dir, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);

	free(dir);
	if (fd < 0) {
		char *temp = xformat("%s.%d.tmp", sink->path, getpid());

		fd = open(temp, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
		if (fd < 0)
			free(temp);
		else
			sink->temp = temp;
	}
	if (fd >= 0 && old &&
	    (fchmod(fd, old->st_mode & 0777) || fchown(fd, old->st_uid, old->st_gid)))
		pr_debug("%s: cannot keep the file's mode and owner", sink->label);
	return fd;
}

static int open_path(struct sink *sink, const char *path)
{
	struct stat st;
	bool exists = !stat(path, &st);
	int fd;

	if (!*path || (exists && access(path, W_OK)))
		return -1;
	/* /dev/stdout may lead to a regular file, which is then the shell's to manage. */
	if (!exists || (S_ISREG(st.st_mode) && !starts_with(path, "/dev/std") &&
			!starts_with(path, "/dev/fd/") && !starts_with(path, "/proc/"))) {
		sink->path = realpath(path, NULL) ?: xstrcopy(path);
		return open_draft(sink, exists ? &st : NULL);
	}
	fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
	/* A device that takes nothing says so even to an empty write. */
	if (fd >= 0 && S_ISCHR(st.st_mode) && write(fd, "", 0) < 0) {
		int err = errno;

		close(fd);
		errno = err;
		return -1;
	}
	return fd;
}

/* "ffffffff81000000 T _text" */
static bool is_symbol_table(const char *start)
{
	return strspn(start, "0123456789abcdef") == 16 && start[16] == ' ' && start[17] &&
	       start[18] == ' ';
}

/*
 * What @path is, if it is of a kind that we read and never write; or NULL. Judged by content, since
 * no name tells that a pipe is fed from this file, or that a traced program will map it.
 */
static const char *kind_of_input(const char *path, bool spares_events)
{
	char start[32] = "";
	struct stat st;
	bool has_start;
	int fd;

	if (stat(path, &st) || !S_ISREG(st.st_mode) || !st.st_size)
		return NULL;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	has_start = read(fd, start, sizeof(start) - 1) > 0;
	close(fd);
	if (!has_start)
		return NULL;
	if (starts_with(start, RECORDING_MAGIC) ||
	    (spares_events && starts_with(start + EVENTS_NAME_OFFSET, EVENTS_NAME)))
		return "a recording";
	if (starts_with(start, ELFMAG))
		return "an ELF file";
	return is_symbol_table(start) ? "a table of kernel symbols" : NULL;
}

static int open_sink(const char *option, const char *path, int fd, bool is_recording,
		     struct sink **out)
{
	const char *kind = path ? kind_of_input(path, !is_recording) : NULL;
	struct sink *sink;

	if (kind)
		return fail(EINVAL, "%s %s: the %s would replace %s", option, path,
			    is_recording ? "events" : "report", kind);
	sink = xzalloc(1, sizeof(*sink));
	sink->is_recording = is_recording;
	if (path) {
		sink->label = xformat("%s %s", option, path);
		fd = open_path(sink, path);
	} else {
		sink->label = xstrcopy(fd == STDOUT_FILENO ? "standard output" : "standard error");
		fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	}
	sink->file = fd < 0 ? NULL : fdopen(fd, "w");
	if (!sink->file) {
		int err = fail_errno("%s: cannot write", sink->label);

		sink__close(sink);
		return err;
	}
	spool__watch(fd);
	*out = sink;
	return 0;
}

int sink__open(const char *option, const char *path, int fd, struct sink **out)
{
	return open_sink(option, path, fd, false, out);
}

int sink__open_recording(const char *option, const char *path, struct sink **out)
{
	return open_sink(option, path, -1, true, out);
}

static bool is_read(const char *output, const char *input)
{
	struct stat out, in;

	return output && input && !stat(output, &out) && S_ISREG(out.st_mode) &&
	       !(strcmp(input, "-") ? stat(input, &in) : fstat(STDIN_FILENO, &in)) &&
	       same_file(&out, &in);
}

int sink__spare(const char *option, const char *output, const char *input)
{
	if (!is_read(output, input))
		return 0;
	return fail(EINVAL, "%s %s: the report would replace the file that is read", option,
		    output);
}

FILE *sink__file(struct sink *sink)
{
	status__clear();
	return sink->file;
}

void sink__keep_if_read(struct sink *sink, const char *input)
{
	sink->keeps_old = is_read(sink->path, input);
}

/* No earlier copy is replaced: it may be the only one that is whole. */
static int keep_old(const struct sink *sink)
{
	for (unsigned int nr = 0;; nr++) {
		char *copy =
			nr ? xformat("%s.old.%u", sink->path, nr) : xformat("%s.old", sink->path);
		int err = link(sink->path, copy) ? errno : 0;

		if (!err)
			pr_warn("%s replaces the run that was read, which is kept as %s",
				sink->label, copy);
		free(copy);
		errno = err;
		if (err != EEXIST)
			return err ? -1 : 0;
	}
}

static int put_in_place(struct sink *sink)
{
	if (!sink->is_recording && fdatasync(fileno(sink->file)))
		return -1;
	if (!sink->temp) {
		char *temp = xformat("%s.%d.tmp", sink->path, getpid()), draft[32];

		snprintf(draft, sizeof(draft), "/proc/self/fd/%d", fileno(sink->file));
		if (linkat(AT_FDCWD, draft, AT_FDCWD, temp, AT_SYMLINK_FOLLOW)) {
			free(temp);
			return -1;
		}
		sink->temp = temp;
	}
	if ((sink->keeps_old && keep_old(sink)) || rename(sink->temp, sink->path))
		return -1;
	sink->in_place = true;
	return 0;
}

int sink__commit(struct sink *sink)
{
	if (fflush(sink->file) || ferror(sink->file)) {
		/* The reader has seen enough, as head(1) does. */
		if (errno == EPIPE)
			return -EPIPE;
		return fail_errno("%s: cannot write", sink->label);
	}
	if (sink->path && !sink->in_place && put_in_place(sink))
		return fail_errno("%s: cannot write", sink->label);
	sink->whole = ftello(sink->file);
	return 0;
}

void sink__close(struct sink *sink)
{
	if (!sink)
		return;
	if (sink->file) {
		fflush(sink->file);
		if (sink->in_place && ftruncate(fileno(sink->file), sink->whole))
			pr_errno("%s: cannot remove the incomplete last report", sink->label);
		spool__forget(fileno(sink->file));
		fclose(sink->file);
	}
	if (sink->temp && !sink->in_place)
		unlink(sink->temp);
	free(sink->temp);
	free(sink->path);
	free(sink->label);
	free(sink);
}
