/* SPDX-License-Identifier: GPL-2.0 */
/* Writes events to a recording as they come, and never blocks for that. */
#ifndef PERF_LOCKS_EVENT_WRITER_H
#define PERF_LOCKS_EVENT_WRITER_H

#include "event/event.h"

struct event_writer;

/* An old file at @path is replaced only at the first step or snapshot. */
int event_writer__open(const char *path, struct event_writer **out);
/* Its strings and stacks must be interned. The first failure is told, and ends the recording. */
void event_writer__add(struct event_writer *writer, const struct event *event);
/* Adds EVENT_END, and frees the writer, which may be NULL. Fails if the file is not whole. */
int event_writer__close(struct event_writer *writer);

#endif
