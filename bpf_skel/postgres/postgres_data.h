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
};

enum postgres_text_kind {
	TEXT_QUERY,   /* the record's id is in the wait's key */
	TEXT_TITLE,   /* of a backend */
	TEXT_TRANCHE, /* the record's id is the tranche */
};

#define QUERY_BYTES 1024
#define NAME_BYTES 128

struct postgres_text {
	struct user_record head;
	__u64 space;
	__u32 kind;
	char text[];
};

#endif
