/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A running MariaDB or MySQL, as it is read from outside: with no connection, and none of its
 * locks.
 *
 * Its structures differ with each release, and it is shipped with no debug information. But it
 * exports the tables of its classes and a few accessors, and its structures point back at each
 * other:
 *
 *   thread ─TLS→ THD ⇄ trx_t ⇄ lock_t → dict_index_t → the table's name
 *                 ⇅
 *             MDL_ticket → MDL_lock, with the table's name
 *
 * So each offset is found once, as the only one at which the way back is there too, and is checked
 * in the same way at each use. What is read may be torn: every loop has a bound, and a structure
 * that does not add up gives no answer.
 */
#ifndef PERF_LOCKS_LOCKS_MYSQL_SERVER_H
#define PERF_LOCKS_LOCKS_MYSQL_SERVER_H

#include "base/pacer.h"
#include "capture/families.h"
#include "model/finding.h"
#include "symbol/process.h"

#define MAX_MDL_TYPES 16
#define SESSION_WORDS 4096

/* The kinds of metadata lock, each with its own types. */
enum mdl_strategy {
	MDL_OF_OBJECT,
	MDL_OF_SCOPE,
	MDL_OF_BACKUP, /* only in MariaDB */
	NR_MDL_STRATEGIES,
};

struct mdl_rules {
	u64 addr; /* that a lock of this kind points to */
	/* For each type, a bit for those that are in its way. */
	u16 granted[MAX_MDL_TYPES], waiting[MAX_MDL_TYPES];
};

/* What the two families of servers do not have in common. */
struct mysql_flavour {
	const char *query_accessor;
	u16 ticket_next, ticket_previous, ticket_type, ticket_context, ticket_lock;
	u16 key_text;
	s32 to_blocker; /* from a transaction's lock that it waits for */
	bool has_wide_ids;
};

struct mysql_server {
	pid_t pid;
	const char *name;		     /* of its program */
	const struct mysql_flavour *flavour; /* NULL if it is none that we know */
	u64 session_class, ticket_class;
	u64 thread_local_bytes;
	struct mdl_rules rules[NR_MDL_STRATEGIES];
	/* In a THD. Its thread's descriptor lies just before its id. */
	u32 id, query, options;

	/* The rest is 0 until it has been found. */
	s32 session;			  /* from a thread's descriptor */
	u32 context, awaited_ticket;	  /* in a THD: of its metadata locks */
	u32 engine_data;		  /* in a THD */
	bool has_engine_session;	  /* between that and the transaction */
	u32 owner, started, awaited_lock; /* in a trx_t */
	u32 statement_start;		  /* in a THD */
	struct pacer searches;
	struct map upgrades; /* see metadata.c */
};

/* One connection. All zeros is none. */
struct mysql_session {
	u64 addr, descriptor;
	u32 own_id; /* of its thread */
};

struct mysql_wait {
	enum lock_kind kind;
	const char *lock, *object;
	u64 id;
	u64 since; /* 0 if it began with its present sleep */
	struct mysql_session blocker;
};

/* server.c */
bool mysql_server__is_program(const char *name);
/* False if the process is no such server. One that is not understood has no flavour. */
bool mysql_server__open(struct mysql_server *server, const struct process *process);
u64 mysql_server__word(const struct mysql_server *server, u64 addr);
/* Returns how many it could read. */
size_t mysql_server__words(const struct mysql_server *server, u64 addr, u64 *words, size_t nr);
/* Nanoseconds since 1970, from a word that has those or seconds; 0 if it is no time of late. */
u64 mysql_word__to_time(u64 word);
/* Whether a search for an offset may be made now. Each must be followed by a charge. */
bool mysql_server__may_search(const struct mysql_server *server);
void mysql_server__charge(struct mysql_server *server, u64 cpu_ns_before);

/* sessions.c */
typedef VEC(struct mysql_session) mysql_session_vec;

/* @exit_futex is that of the thread: see struct task_record. */
struct mysql_session mysql_session__of_thread(struct mysql_server *server, u64 exit_futex);
struct mysql_session mysql_session__at(const struct mysql_server *server, u64 addr);
/* Appends all that have a thread, @any among them. */
void mysql_session__list(const struct mysql_server *server, const struct mysql_session *any,
			 mysql_session_vec *all);
/* By the clock of now_ns(); 0 if that is not known. */
u64 mysql_session__statement_start(struct mysql_server *server,
				   const struct mysql_session *session);
struct backend mysql_session__describe(struct mysql_server *server,
				       const struct mysql_session *session);

/* innodb.c: false unless it waits for a lock of InnoDB's. */
bool innodb__find_wait(struct mysql_server *server, const struct mysql_session *session,
		       struct mysql_wait *wait);
/* In nanoseconds since 1970; 0 if that is not known. */
u64 innodb__transaction_start(struct mysql_server *server, const struct mysql_session *session);

/* metadata.c. Its tickets are those of all sessions, read once for a look. All zeros is empty. */
struct mdl_tickets {
	struct map by_lock;
	struct map blockers; /* by lock and type */
	bool is_read;
};

bool mdl__find_wait(struct mysql_server *server, struct mdl_tickets *tickets,
		    const struct mysql_session *session, u64 futex, struct mysql_wait *wait);
void mdl_tickets__release(struct mdl_tickets *tickets);

/* client.c */
enum awaited mysql_client__awaited(const struct stack *stack);

#endif
