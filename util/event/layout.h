/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How events are stored.
 *
 * A recording is a series of zstd frames. The first is a skippable one, with the text "perf-locks
 * events" and one byte for the version. Each of the others has a checksum and holds whole events.
 * An event is its kind (event.h), its subject and a structure (layout.c). Values are stored so:
 *
 *   number     unsigned LEB128
 *   time       nanoseconds from the time before it in the file: 2n forwards, 2n - 1 backwards
 *   structure  each field that is not zero, as its place in the table (from 1) and its value; then
 * 0 list       its length, and its items string     0 for none, or its number. Strings are numbered
 * from 1 as they first occur, and the text and a NUL then follow stack      numbered in the same
 * way. A new one has its depth, its flags, and for each frame the address, the name and the source
 * lines. Flag 1 says that it is cut; with flag 2, each frame also tells whether it is a library's
 *
 * Version 1 lacks only the source "mysql", and the fields for calls and inferred holders.
 *
 * A field is stored under its place in its structure's table, and not as it lies in memory. So the
 * structures may change freely, but tables and enums may only grow at their ends. A field that is
 * no longer used keeps its place. Whatever an older release could not read needs a new version.
 */
#ifndef PERF_LOCKS_EVENT_LAYOUT_H
#define PERF_LOCKS_EVENT_LAYOUT_H

#include "event/event.h"

/* The file's header is a frame that zstd skips. Its last byte is the version. */
#define EVENTS_MAGIC "\x5b\x2a\x4d\x18\x12\0\0\0perf-locks events"
#define EVENTS_MAGIC_BYTES (sizeof(EVENTS_MAGIC) - 1)
#define EVENTS_VERSION 2

/* The flags of a stack. With the second, each frame tells whether it is a library's. */
#define STACK_IS_CUT 1
#define STACK_HAS_ORIGINS 2

/* So that no sum of a few overflows. */
#define MAX_STORED_TIME (1ULL << 61)

enum stored_type {
	STORED_NUMBER,
	STORED_TIME,	/* as its distance from the time before it */
	STORED_NUMBERS, /* an array of u64 */
	STORED_LIST,	/* u64_vec */
	STORED_STRING,	/* interned */
	STORED_STRINGS, /* str_vec */
	STORED_STACK,
	STORED_CONTAINER,
	STORED_STRUCT,
};

struct layout {
	const struct stored_field *fields;
	size_t nr, size;
};

struct stored_field {
	enum stored_type type;
	u16 offset, size;
	u64 most;		    /* of a number */
	const struct layout *inner; /* of a struct */
};

extern const struct layout *const event_layouts[NR_EVENT_KINDS];
extern const struct layout container_layout;

#endif
