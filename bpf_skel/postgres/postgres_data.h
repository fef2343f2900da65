/* SPDX-License-Identifier: GPL-2.0 */
/* What postgres.bpf.c shares with user space. */
#ifndef PERF_LOCKS_BPF_SKEL_POSTGRES_DATA_H
#define PERF_LOCKS_BPF_SKEL_POSTGRES_DATA_H

#include "bpf_skel/user/user_data.h"

/*
 * A key's label is an LWLock's tranche, or a heavyweight lock's tag type << 8 | its mode. Where
 * locks are told apart, the key's lock has the tag's first two fields, and the label has the third
 * from bit 16 on and the fourth from bit 48.
 */
#define LABEL_FIELDS_SHIFT 16
/* From version 19 on, the locks on the contents of buffers are no LWLocks. This is their label. */
#define BUFFER_TRANCHE 0xffff

/* The top byte of a wait event. The rest is an LWLock's tranche, or an enum buffer_event. */
#define WAIT_CLASS_LWLOCK 0x01
#define WAIT_CLASS_BUFFER 0x04

enum buffer_event {
	BUFFER_UNPINNED, /* no lock: the only one before version 19 */
	BUFFER_EXCLUSIVE,
	BUFFER_SHARED,
	BUFFER_SHARE_EXCLUSIVE,
};

/* Of PgBackendStatus. */
#define STATUS_STATEMENT_START 32
#define STATUS_QUERY 248

enum postgres_type {
	PG_EXCLUSIVE, /* these two as in PostgreSQL's LWLockMode */
	PG_SHARED,
	PG_EITHER,
	PG_HEAVYWEIGHT,
};

enum postgres_action {
	/* Around the calls that sleep, in a build with no USDT probes. */
	PG_LWLOCK_SLEEP,
	PG_LWLOCK_AWAKE,
	PG_LOCK_SLEEP,
	PG_LOCK_AWAKE,
	PG_LOCK_GIVE_UP,
	/* Around the calls that may sleep for a buffer, in any build. */
	PG_BUFFER_SLEEP,
	PG_BUFFER_AWAKE,
	/* For -o. */
	PG_SEMAPHORE_LOCK,
	PG_WAKE,
	/* For --hold. */
	PG_ACQUIRE,
	PG_TRY,
	PG_RELEASE,
};

/* Where the server's variables lie, from the start of its code. */
struct postgres_variables {
	__u64 my_wait_event_info, my_proc, my_latch, debug_query_string, main_lwlock_array;
	__u64 buffer_descriptors, nr_buffers; /* 0 while buffers have LWLocks */
	__u64 my_status;		      /* 0 if its layout is unknown */
};

enum postgres_text_kind {
	TEXT_QUERY,   /* the record's id is in the wait's key */
	TEXT_TITLE,   /* of a backend */
	TEXT_TRANCHE, /* the record's id is the tranche */
	TEXT_SAMPLE,  /* the statement of the record's thread; its id is the time */
};

#define QUERY_BYTES 1024
#define NAME_BYTES 128

struct postgres_text {
	struct user_record head;
	__u64 space;
	__s64 started; /* when a sample's statement did, by the server's clock */
	__u32 kind;
	char text[];
};

static inline int is_buffer_lock_event(__u32 event)
{
	return event >> 24 == WAIT_CLASS_BUFFER && (__u16)event != BUFFER_UNPINNED;
}

#endif
