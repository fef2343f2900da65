// SPDX-License-Identifier: GPL-2.0
/*
 * libelf maps the files that it reads, and cp truncates its target and then writes it anew. A read
 * past the new end raises SIGBUS, and a later one finds another build's tables. Private copies
 * would be safe, but a machine's programs and their debug files add up to gigabytes.
 *
 * So a page that has gone is replaced with zeros, which libdw takes as it does any damaged file.
 * That covers every file that it maps, .dwo files too. And before a file is asked anything new,
 * it is checked to be the one that was opened.
 */
#include "symbol/file_guard.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t page_size;

static void replace_lost_page(int number, siginfo_t *info, void *context __maybe_unused)
{
	char *page = (char *)info->si_addr - (size_t)info->si_addr % page_size;

	if (info->si_code == BUS_ADRERR &&
	    mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		 -1, 0) == page)
		return;
	signal(number, SIG_DFL);
	raise(number);
}

void file_guard__init(struct file_guard *guard, int fd)
{
	const struct sigaction action = { .sa_sigaction = replace_lost_page,
					  .sa_flags = SA_SIGINFO };
	struct stat st = {};
	ssize_t id_size;

	page_size = getpagesize();
	sigaction(SIGBUS, &action, NULL);
	fstat(fd, &st);
	*guard = (struct file_guard){ .fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
				      .time = st.st_mtim,
				      .size = st.st_size };
	guard->elf = elf_begin(guard->fd, ELF_C_READ_MMAP, NULL);
	id_size = guard->elf ? dwelf_elf_gnu_build_id(guard->elf, &guard->mapped_id) : 0;
	if (id_size > 0) {
		guard->id_size = MIN(id_size, GUARDED_ID_BYTES);
		memcpy(guard->id, guard->mapped_id, guard->id_size);
	}
}

bool file_guard__has_changed(const struct file_guard *guard)
{
	struct stat st;

	if (!guard->elf || fstat(guard->fd, &st))
		return false;
	if (st.st_size != guard->size)
		return true;
	/* A file that was only touched has a new time too, so the build id is the better witness.
	 */
	if (guard->id_size)
		return memcmp(guard->mapped_id, guard->id, guard->id_size);
	return st.st_mtim.tv_sec != guard->time.tv_sec || st.st_mtim.tv_nsec != guard->time.tv_nsec;
}

void file_guard__release(struct file_guard *guard)
{
	elf_end(guard->elf);
	if (guard->fd > 0)
		close(guard->fd);
	*guard = (struct file_guard){};
}
