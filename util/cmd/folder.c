// SPDX-License-Identifier: GPL-2.0
#include "cmd/folder.h"
#include "base/msg.h"
#include "base/units.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* These sort by time. No other file counts, or is ever removed. */
#define OUR_FILES "stall-????????T??????.???Z-*.json*"

int folder__open(struct folder *folder, const char *path, u64 max_bytes)
{
	folder->max_bytes = max_bytes;
	if (mkdir(path, 0700) && errno != EEXIST)
		return fail_errno("--dir %s: cannot make it", path);
	folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder->fd < 0 || faccessat(folder->fd, ".", W_OK | X_OK, AT_EACCESS))
		return fail_errno("--dir %s: cannot write there", path);
	return 0;
}

char *folder__file_name(u64 time, u64 id)
{
	time_t seconds = time / NSEC_PER_SEC;
	char date[32] = "";
	struct tm tm;

	strftime(date, sizeof(date), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &tm));
	return xformat("stall-%s.%03lluZ-%llu.json", date, time % NSEC_PER_SEC / NSEC_PER_MSEC, id);
}

static int is_ours(const struct dirent *entry)
{
	return !fnmatch(OUR_FILES, entry->d_name, 0);
}

/* Keeps the newest files that fit beside @job. */
static void make_room(const struct folder *folder, const struct write_job *job)
{
	struct dirent **entries = NULL;
	int nr = scandirat(folder->fd, ".", &entries, is_ours, versionsort);
	u64 bytes = job->size;

	while (nr-- > 0) {
		const char *name = entries[nr]->d_name;
		struct stat st;

		if (strcmp(name, job->name) != 0 &&
		    !fstatat(folder->fd, name, &st, AT_SYMLINK_NOFOLLOW) && S_ISREG(st.st_mode)) {
			bytes += st.st_size;
			if (bytes > folder->max_bytes)
				unlinkat(folder->fd, name, 0);
		}
		free(entries[nr]);
	}
	free(entries);
}

static int name_draft(const struct folder *folder, int fd, const char *name)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return linkat(AT_FDCWD, path, folder->fd, name, AT_SYMLINK_FOLLOW);
}

int folder__save(const struct write_job *job, void *context)
{
	const struct folder *folder = context;
	char *draft = xformat("%s.new", job->name);
	/* Where a draft can have no name, a kill leaves no half of it behind. */
	int fd = openat(folder->fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600), err = 0;
	bool is_named = fd < 0;

	if (is_named)
		fd = openat(folder->fd, draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
	if (job->size > folder->max_bytes)
		err = -EDQUOT;
	else
		err = fd < 0 ? negative_errno(errno) : write_job__write(job, fd);
	if (!err && fdatasync(fd))
		err = negative_errno(errno);
	if (!err)
		make_room(folder, job);
	if (!err && ((!is_named && name_draft(folder, fd, draft)) ||
		     renameat(folder->fd, draft, folder->fd, job->name)))
		err = negative_errno(errno);
	if (err && fd >= 0)
		unlinkat(folder->fd, draft, 0);
	if (fd >= 0)
		close(fd);
	free(draft);
	return err;
}
