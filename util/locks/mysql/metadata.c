// SPDX-License-Identifier: GPL-2.0
/*
 * Metadata locks: those on tables, schemas and routines, and the global one that a backup takes.
 *
 * Each request is a ticket. A lock lists its tickets, but MySQL leaves out the common ones until
 * their session waits itself, and the worst holder is idle. So the lists of all sessions are read.
 * The server's own tables then tell which of those are in a waiter's way: the granted ones first,
 * and else one that waits with a higher priority, as an ALTER TABLE does.
 */
#include "base/intern.h"
#include "base/units.h"
#include "locks/mysql/server.h"

#include <stdlib.h>
#include <string.h>

/* A session's context of such locks lies within its first words. */
#define CONTEXT_WORDS 256
#define TICKET_WORDS 10
#define LOCK_WORDS 128
#define KEY_BYTES 400
#define MAX_OWN_TICKETS 1024
#define MAX_TICKETS 262144
#define MAX_UPGRADES 1024
/* From the context, past the heads of its lists. */
#define TO_AWAITED_TICKET 0xc0
#define MYSQL_BACKUP_NAMESPACE 1

struct ticket {
	struct mysql_session session;
	u64 addr, next, previous, context, lock;
	u32 type;
	bool is_granted;
	bool is_of_waiter; /* its session waits for some metadata lock */
};

typedef VEC(struct ticket) ticket_vec;

/* False unless it is one, and that session's. */
static bool read_ticket(const struct mysql_server *server, const struct mysql_session *session,
			u64 addr, struct ticket *ticket)
{
	const struct mysql_flavour *at = server->flavour;
	u64 words[TICKET_WORDS];

	if (addr < UINT32_MAX / 1024 || addr % sizeof(u64) || addr - session->addr < server->id ||
	    mysql_server__words(server, addr, words, TICKET_WORDS) < TICKET_WORDS ||
	    words[0] != server->ticket_class)
		return false;
	*ticket = (struct ticket){ *session,
				   addr,
				   words[at->ticket_next / sizeof(u64)],
				   words[at->ticket_previous / sizeof(u64)],
				   words[at->ticket_context / sizeof(u64)],
				   words[at->ticket_lock / sizeof(u64)],
				   .type = words[at->ticket_type / sizeof(u64)] };
	return ticket->context - session->addr < CONTEXT_WORDS * sizeof(u64) &&
	       ticket->type < MAX_MDL_TYPES;
}

/* The head of a list is a word to which its first ticket points back. */
static void read_granted(const struct mysql_server *server, const struct mysql_session *session,
			 ticket_vec *tickets)
{
	u64 words[CONTEXT_WORDS];
	size_t nr = mysql_server__words(server, session->addr, words, CONTEXT_WORDS);

	if (server->awaited_ticket)
		nr = MIN(nr, server->awaited_ticket / sizeof(u64));
	for (size_t i = server->context / sizeof(u64); i < nr; i++) {
		u64 link = session->addr + i * sizeof(u64), next = words[i];
		struct ticket ticket;

		while (tickets->nr < MAX_OWN_TICKETS &&
		       read_ticket(server, session, next, &ticket) && ticket.previous == link) {
			ticket.is_granted = true;
			vec__push(tickets, ticket);
			link = ticket.addr + server->flavour->ticket_next;
			next = ticket.next;
		}
	}
}

static bool has_ticket(const ticket_vec *tickets, u64 addr)
{
	vec__for_each(ticket, tickets) {
		if (ticket->addr == addr)
			return true;
	}
	return false;
}

/* Of a session that waits: its only ticket that is in none of its lists. */
static void find_awaited_ticket(struct mysql_server *server, const struct mysql_session *session)
{
	u64 words[CONTEXT_WORDS];
	size_t nr = mysql_server__words(server, session->addr, words, CONTEXT_WORDS);
	ticket_vec granted = {};
	struct ticket ticket;

	read_granted(server, session, &granted);
	for (size_t i = 0; i < nr && !server->awaited_ticket; i++) {
		if (!read_ticket(server, session, words[i], &ticket) ||
		    has_ticket(&granted, ticket.addr) ||
		    session->addr + i * sizeof(u64) < ticket.context + TO_AWAITED_TICKET)
			continue;
		server->awaited_ticket = i * sizeof(u64);
		server->context = ticket.context - session->addr;
	}
	vec__free(&granted);
}

static bool read_awaited(const struct mysql_server *server, const struct mysql_session *session,
			 struct ticket *ticket)
{
	return read_ticket(server, session,
			   mysql_server__word(server, session->addr + server->awaited_ticket),
			   ticket);
}

/* The granted ones first; then by their threads, so that each look gives the same blocker. */
static int compare_tickets(const void *left, const void *right)
{
	const struct ticket *a = left, *b = right;

	return CMP(b->is_granted, a->is_granted) ?: CMP(a->session.own_id, b->session.own_id);
}

static void read_all(const struct mysql_server *server, struct mdl_tickets *all,
		     const struct mysql_session *any)
{
	ticket_vec *of_lock;
	mysql_session_vec sessions = {};
	size_t nr = 0;

	all->is_read = true;
	mysql_session__list(server, any, &sessions);
	for (size_t i = 0; i < sessions.nr && nr < MAX_TICKETS; i++) {
		ticket_vec own = {};
		struct ticket awaited;
		bool waits = read_awaited(server, &sessions.at[i], &awaited);

		read_granted(server, &sessions.at[i], &own);
		if (waits)
			vec__push(&own, awaited);
		vec__for_each(ticket, &own) {
			of_lock = map__get(&all->by_lock, &ticket->lock, sizeof(u64),
					   sizeof(*of_lock));

			ticket->is_of_waiter = waits;
			vec__push(of_lock, *ticket);
		}
		nr += own.nr;
		vec__free(&own);
	}
	map__for_each(of_lock, &all->by_lock)
		vec__sort(of_lock, compare_tickets);
	vec__free(&sessions);
}

static const struct mdl_rules *rules_of(const struct mysql_server *server, u64 lock)
{
	u64 words[LOCK_WORDS];
	size_t nr = mysql_server__words(server, lock, words, LOCK_WORDS);

	for (size_t i = 0; i < nr; i++) {
		for (size_t j = 0; j < NR_MDL_STRATEGIES; j++) {
			if (words[i] && words[i] == server->rules[j].addr)
				return &server->rules[j];
		}
	}
	return NULL;
}

/* The one that is likely to be the last to go: a holder that is idle, before one that only waits.
 */
static int rank_of(const struct mysql_server *server, const struct mdl_rules *rules,
		   const struct ticket *wanted, const struct ticket *other)
{
	if (other->session.addr == wanted->session.addr ||
	    !((other->is_granted ? rules->granted : rules->waiting)[wanted->type] &
	      BIT(other->type)))
		return 0;
	if (!other->is_granted)
		return 1;
	if (other->is_of_waiter)
		return 2;
	return mysql_server__word(server, other->session.addr + server->query) ? 3 : 4;
}

static struct mysql_session find_blocker(const struct mysql_server *server, struct mdl_tickets *all,
					 const struct ticket *wanted)
{
	const u64 key[] = { wanted->lock, wanted->type };
	struct mysql_session *blocker =
		map__get(&all->blockers, key, sizeof(key), sizeof(*blocker));
	const ticket_vec *others = map__find(&all->by_lock, &wanted->lock, sizeof(u64));
	const struct mdl_rules *rules;
	int best = 0;

	if (blocker->addr && blocker->addr != wanted->session.addr)
		return *blocker;
	*blocker = (struct mysql_session){};
	rules = others ? rules_of(server, wanted->lock) : NULL;
	for (size_t i = 0; rules && i < others->nr; i++) {
		int rank = rank_of(server, rules, wanted, &others->at[i]);

		if (rank > best)
			*blocker = others->at[i].session;
		best = MAX(best, rank);
	}
	return *blocker;
}

/* Its key is a byte for the namespace, and two names. */
static void name_lock(const struct mysql_server *server, u64 lock, struct mysql_wait *wait)
{
	char key[KEY_BYTES + 2] = "";
	const char *schema = key + 1, *name;

	process__read(server->pid, lock + server->flavour->key_text, key, KEY_BYTES);
	name = schema + strlen(schema) + 1;
	if (*schema || *name) {
		wait->kind = KIND_MYSQL_METADATA;
		wait->lock = intern("metadata");
		wait->object = internf("%s%s%s", schema, *schema && *name ? "." : "", name);
		return;
	}
	wait->kind = KIND_MYSQL_BACKUP;
	if (server->rules[MDL_OF_BACKUP].addr)
		wait->lock = intern("the global read or backup lock");
	else
		wait->lock = intern(*key == MYSQL_BACKUP_NAMESPACE ? "the backup lock" :
								     "the global read lock");
}

struct upgrade {
	u64 ticket, since, seen;
};

/* The first to queue behind it since its statement began shows that it has waited by then. */
static u64 start_of_queue(struct mysql_server *server, const ticket_vec *others,
			  const struct ticket *wanted, u64 statement)
{
	const struct mdl_rules *rules = rules_of(server, wanted->lock);
	u64 first = now_ns();

	for (size_t i = 0; statement && rules && others && i < others->nr; i++) {
		const struct ticket *other = &others->at[i];
		u64 start;

		if (other->is_granted || other->session.addr == wanted->session.addr ||
		    !(rules->waiting[other->type] & BIT(wanted->type)))
			continue;
		start = mysql_session__statement_start(server, &other->session);
		if (start > statement)
			first = MIN(first, start);
	}
	return first;
}

/*
 * A waiter wakes each second to look at its connection, and nothing notes when it began. A
 * statement asks for its locks first of all. But an ALTER TABLE asks again after its work, which
 * may be long.
 */
static u64 start_of_wait(struct mysql_server *server, const struct mdl_tickets *all,
			 const struct ticket *wanted)
{
	const ticket_vec *others = map__find(&all->by_lock, &wanted->lock, sizeof(u64));
	u64 statement = mysql_session__statement_start(server, &wanted->session), now = now_ns();
	bool is_upgrade = false;
	struct upgrade *known;

	for (size_t i = 0; others && i < others->nr && others->at[i].is_granted; i++)
		is_upgrade |= others->at[i].session.addr == wanted->session.addr;
	if (statement && !is_upgrade)
		return statement;
	if (map__size(&server->upgrades) >= MAX_UPGRADES)
		map__clear(&server->upgrades);
	known = map__get(&server->upgrades, &wanted->session.addr, sizeof(u64), sizeof(*known));
	if (known->ticket != wanted->addr || known->seen < statement)
		*known = (struct upgrade){ .ticket = wanted->addr,
					   .since = start_of_queue(server, others, wanted,
								   statement) };
	known->seen = now;
	return known->since;
}

bool mdl__find_wait(struct mysql_server *server, struct mdl_tickets *tickets,
		    const struct mysql_session *session, u64 futex, struct mysql_wait *wait)
{
	struct ticket wanted;

	/* It sleeps on a condition of its context. */
	if (futex - session->addr >= CONTEXT_WORDS * sizeof(u64))
		return false;
	if (!server->awaited_ticket)
		find_awaited_ticket(server, session);
	if (!server->awaited_ticket || !read_awaited(server, session, &wanted))
		return false;
	if (!tickets->is_read)
		read_all(server, tickets, session);
	*wait = (struct mysql_wait){ .id = wanted.addr,
				     .since = start_of_wait(server, tickets, &wanted),
				     .blocker = find_blocker(server, tickets, &wanted) };
	name_lock(server, wanted.lock, wait);
	return mysql_server__word(server, session->addr + server->awaited_ticket) == wanted.addr;
}

void mdl_tickets__release(struct mdl_tickets *tickets)
{
	ticket_vec *of_lock;

	map__for_each(of_lock, &tickets->by_lock)
		vec__free(of_lock);
	map__clear(&tickets->by_lock);
	map__clear(&tickets->blockers);
	tickets->is_read = false;
}
