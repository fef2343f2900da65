/* SPDX-License-Identifier: GPL-2.0 */
/* The folder of "watch --dir": whole files, for their owner alone, within a budget. */
#ifndef PERF_LOCKS_CMD_FOLDER_H
#define PERF_LOCKS_CMD_FOLDER_H

#include "base/async_writer.h"

struct folder {
	int fd;
	u64 max_bytes;
};

/* Makes it if need be. Fails at once if it cannot be written. */
int folder__open(struct folder *folder, const char *path, u64 max_bytes);
/* For the stall with that id, which began at @time since 1970. The caller frees it. */
char *folder__file_name(u64 time, u64 id);
/* Writes or replaces a file, and prints nothing. Its context is the folder. */
write_function folder__save;

#endif
