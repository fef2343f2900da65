/* SPDX-License-Identifier: GPL-2.0 */
/* Where reports go: a stream, or a file that never holds half a report. */
#ifndef PERF_LOCKS_BASE_SINK_H
#define PERF_LOCKS_BASE_SINK_H

#include <stdio.h>

struct sink;

/* @path, or @fd without one. Fails at once if the place cannot be written, or holds a recording, an
 * ELF file or kallsyms. */
int sink__open(const char *option, const char *path, int fd, struct sink **out);
/* The same for a recording of events, which may replace another. */
int sink__open_recording(const char *option, const char *path, struct sink **out);
/* Fails, saying why, if the file of @option is the one that is read. Either may be NULL. */
int sink__spare(const char *option, const char *output, const char *input);
FILE *sink__file(struct sink *sink);
/* If the sink replaces @input, which may be NULL, that lives on as FILE.old. */
void sink__keep_if_read(struct sink *sink, const char *input);
/* Ends a report. The first replaces the file's old content; later ones add to it. */
int sink__commit(struct sink *sink);
/* What was not committed is dropped. */
void sink__close(struct sink *sink);

#endif
