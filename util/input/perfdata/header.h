/* SPDX-License-Identifier: GPL-2.0 */
/* What a perf.data says about itself: its events, their formats, and its kernel. */
#ifndef PERF_LOCKS_INPUT_PERFDATA_HEADER_H
#define PERF_LOCKS_INPUT_PERFDATA_HEADER_H

#include "base/cursor.h"
#include "input/input.h"

#include <linux/perf_event.h>

#define MAX_METADATA_BYTES (64 * 1024 * 1024)

enum tracepoint {
	TP_OTHER,
	TP_BEGIN,
	TP_END,
	/* Of a kernel with CONFIG_LOCK_STAT. */
	TP_ACQUIRE,
	TP_CONTENDED,
	TP_ACQUIRED,
	TP_RELEASE,
	NR_TRACEPOINTS,
};

/* The flags of lock_acquire. */
#define LOCKDEP_TRY 1
#define LOCKDEP_READ 2

/* Where a lock event's raw data has the lock; and, unless 0, the flags or result, and the name. */
struct lock_format {
	enum tracepoint kind;
	u32 lock_offset, lock_size, value_offset, name_offset;
};

struct event_type {
	struct perf_event_attr attr;
	const char *name; /* interned; NULL if the file does not say */
	struct lock_format format;
	u64 lost; /* samples, if the file counts them by event */
};

struct header {
	const char *label; /* the file's name, for messages */
	bool is_pipe;
	u64 data_end; /* an offset; all ones if the file does not say */
	VEC(struct event_type *) types;
	struct map type_by_id;
	bool has_formats;	     /* otherwise they are assumed */
	bool has_waits, has_lockdep; /* all the events of each set */
	struct kernel_identity kernel;
};

bool header__has_magic(struct input *in);
/* Leaves @in at the first record. header__release() follows either way. */
int header__read(struct header *header, struct input *in);
void header__release(struct header *header);

/* In a pipe these come as records. */
int header__add_type(struct header *header, struct cursor attr, struct cursor ids);
int header__add_feature(struct header *header, u64 feature, struct cursor data);
void header__add_build_id(struct header *header, u16 misc, struct cursor body);
/* The event formats and names in the tracing data. */
int header__add_tracing_data(struct header *header, struct cursor data);

struct event_type *header__type_of(const struct header *header, u64 id);
const char *event_type__name(const struct event_type *type);
/* Call it before the first sample: fails, naming what the file holds, if it has no lock events. */
int header__require_lock_events(struct header *header);

#endif
