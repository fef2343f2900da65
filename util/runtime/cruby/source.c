// SPDX-License-Identifier: GPL-2.0
/*
 * The name that a Ruby program has for its lock.
 *
 * CRuby's bytecode has addresses in place of opcodes, and no table of them that could be found. So
 * the name is the receiver in the frame's line of source, as in "TOKEN_LOCK.synchronize do". A file
 * that has changed since the process began, or a line with two such calls, gives none.
 */
#include "base/intern.h"
#include "base/proc.h"
#include "base/text.h"
#include "runtime/cruby/cruby.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_SOURCE_BYTES (1 << 20)

static bool is_older_than(const struct stat *file, pid_t pid)
{
	struct timespec now, since_boot;
	struct task_stat task;

	clock_gettime(CLOCK_REALTIME, &now);
	clock_gettime(CLOCK_BOOTTIME, &since_boot);
	return proc__stat(pid, &task) &&
	       file->st_ctim.tv_sec <= now.tv_sec - since_boot.tv_sec +
					       (s64)(task.start_time / sysconf(_SC_CLK_TCK)) + 1;
}

/* The path is the target's, so it is opened only once it is known to be a plain file. */
static FILE *open_source(pid_t pid, const char *path)
{
	char *whole = xformat("/proc/%d/%s/%s", pid, *path == '/' ? "root" : "cwd", path);
	int fd = open(whole, O_PATH | O_CLOEXEC);
	FILE *source = NULL;
	struct stat file;

	free(whole);
	if (fd < 0)
		return NULL;
	if (!fstat(fd, &file) && S_ISREG(file.st_mode) && file.st_size &&
	    file.st_size <= MAX_SOURCE_BYTES && is_older_than(&file, pid)) {
		whole = xformat("/proc/self/fd/%d", fd);
		source = fopen(whole, "re");
		free(whole);
	}
	close(fd);
	return source;
}

static bool is_of_name(char c)
{
	return isalnum((u8)c) || c == '_' || (u8)c >= 0x80;
}

static void find_call(const char *line, struct user_frame *out)
{
	size_t nr = 0;

	for (const char *dot = line; (dot = strchr(dot, '.')); dot++) {
		const char *start = dot, *end = dot + 1;
		char method[sizeof("mon_synchronize")];

		while (is_of_name(*end))
			end++;
		snprintf(method, sizeof(method), "%.*s", (int)(end - dot - 1), dot + 1);
		if (*end == '.' ||
		    !function_is_listed(method, NAMES("synchronize", "mon_synchronize", "lock",
						      "enter", "mon_enter", "pop", "shift", "deq")))
			continue;
		while (start > line && (is_of_name(start[-1]) || strchr("@$:.", start[-1])))
			start--;
		out->method = intern(method);
		out->lock =
			nr++ || start == dot || *start == '.' ? NULL : intern_n(start, dot - start);
	}
}

void cruby__describe_call(const struct cruby *rb, const char *path, u32 line,
			  struct user_frame *out)
{
	FILE *source = line ? open_source(rb->vm.layout.pid, path) : NULL;
	char *text = NULL;
	size_t size = 0;

	if (!source)
		return;
	while (line && getline(&text, &size, source) > 0)
		line--;
	if (!line)
		find_call(text, out);
	free(text);
	fclose(source);
}
