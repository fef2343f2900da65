// SPDX-License-Identifier: GPL-2.0
#include "cmd/journal.h"
#include "base/msg.h"
#include "base/text.h"
#include "base/units.h"
#include "cmd/folder.h"
#include "output/stall_log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_DIR_BYTES (100 << 20)
#define MAX_LOG_BYTES (256 << 10)
#define MAX_FILE_BYTES (8 << 20)
#define MAX_NOTES 64
/* So that, unless the disk is slow, a file exists by the time that its entry names it. */
#define SAVING_NS (200 * NSEC_PER_MSEC)
#define CLOSING_NS NSEC_PER_SEC
#define REPLAY_PATIENCE_NS (365ULL * 24 * 3600 * NSEC_PER_SEC)

/* A writer may outlive the journal. */
static struct folder folder;
static int log_fd, warning_fd;

/* With a recording there are no probes to hold up, and its entries come faster than any reader. */
static u64 patience(const struct journal *journal, u64 live_ns)
{
	return journal->opts->input ? REPLAY_PATIENCE_NS : live_ns;
}

/* A full disk leaves no half of an entry in a file. */
static int append(const struct write_job *job, void *context)
{
	int fd = *(int *)context;
	struct stat before;
	bool is_file = !fstat(fd, &before) && S_ISREG(before.st_mode);
	int err = write_job__write(job, fd);

	if (err && is_file && !ftruncate(fd, before.st_size))
		lseek(fd, 0, SEEK_END);
	return err;
}

int journal__open(struct journal *journal)
{
	const struct options *opts = journal->opts;
	int err = opts->dir ?
			  folder__open(&folder, opts->dir, opts->dir_bytes ?: DEFAULT_DIR_BYTES) :
			  0;

	/* Copies, since spool.c may put the originals aside. */
	warning_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	log_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (!err && log_fd < 0)
		return fail_errno("standard output: cannot write");
	err = err ?: async_writer__start(append, &log_fd, MAX_LOG_BYTES, &journal->log);
	err = err ?: async_writer__start(append, &warning_fd, MAX_LOG_BYTES, &journal->warnings);
	if (!err && opts->dir)
		err = async_writer__start(folder__save, &folder, MAX_FILE_BYTES, &journal->files);
	return err;
}

static struct write_job job_of(char *name, struct text_buffer *buffer)
{
	text__close(buffer);
	return (struct write_job){ name, buffer->data, buffer->size };
}

static const char *describe_failure(int err)
{
	if (err == -EDQUOT)
		return "it is larger than --dir-size, or than a quota allows";
	return err == -ENOBUFS ? "writing has stalled" : strerror(-err);
}

/* Returns the file's path, which the caller frees; or NULL, and sets @problem. */
static char *save(struct journal *journal, const struct stall_entry *entry, const char **problem)
{
	const char *dir = journal->opts->dir;
	char *name = folder__file_name(entry->run->diagnosis->stall.begin, entry->id);
	char *path = xformat("%s%s%s", dir, ends_with(dir, "/") ? "" : "/", name);
	struct view_opts whole = journal->opts->view;
	struct text_buffer file;
	struct view view;
	int err;

	whole.max_rows = 0;
	view__build(&view, entry->run, &whole);
	profile__for_each_note(note, &journal->notes)
		profile__note(&view.profile, note);
	json_output.write(&view, text__open(&file));
	view__release(&view);
	err = async_writer__send(journal->files, job_of(name, &file), patience(journal, SAVING_NS));
	if (!err)
		return path;
	*problem = describe_failure(err);
	free(path);
	return NULL;
}

void journal__add(const struct stall_entry *entry, void *context)
{
	struct journal *journal = context;
	struct stall_report report = { .entry = entry };
	struct text_buffer text;
	char *path = NULL;
	struct view view;
	int unused;

	entry->run->diagnosis->target = journal->target;
	if (journal->files && entry->is_news)
		report.file = path = save(journal, entry, &report.problem);
	view__build(&view, entry->run, &journal->opts->view);
	report.view = &view;
	report.nr_lost = *journal->nr_missed + async_writer__failures(journal->log, &unused) -
			 journal->nr_told;
	if (journal->opts->format == &json_output)
		stall_report__write_json(&report, text__open(&text));
	else
		stall_report__write_text(&report, text__open(&text));
	/* A full disk fails at once, and then this entry's count must be told again. */
	if (!async_writer__send(journal->log, job_of(NULL, &text),
				patience(journal, report.nr_lost ? SAVING_NS : 0)))
		journal->nr_told += report.nr_lost;
	view__release(&view);
	free(path);
}

void journal__note(struct journal *journal, const char *note)
{
	struct text_buffer line;

	if (map__size(&journal->notes.notes) == MAX_NOTES ||
	    !profile__note(&journal->notes, note) || msg__level() == MSG_QUIET)
		return;
	fputs("perf locks: ", text__open(&line));
	text__write(line.file, note, "");
	fputc('\n', line.file);
	async_writer__send(journal->warnings, job_of(NULL, &line), 0);
}

bool journal__has_ended(const struct journal *journal)
{
	int err;

	return async_writer__failures(journal->log, &err) && err == -EPIPE;
}

static void finish(struct async_writer *writer, const char *what)
{
	int err = 0;
	u64 nr;

	if (writer)
		async_writer__failures(writer, &err);
	nr = async_writer__finish(writer, CLOSING_NS);
	if (nr && err != -EPIPE)
		pr_err("%llu of the %s could not be written: %s", nr, what,
		       describe_failure(err ?: -ENOBUFS));
}

void journal__close(struct journal *journal)
{
	async_writer__finish(journal->warnings, CLOSING_NS / 10);
	finish(journal->files, "files");
	finish(journal->log, "entries");
	if (*journal->nr_missed)
		pr_err("%llu long wait%s no entry, as too much happened at once",
		       *journal->nr_missed, *journal->nr_missed == 1 ? " has" : "s have");
	profile__clear(&journal->notes);
}
