// SPDX-License-Identifier: GPL-2.0
/*
 * The statements of MariaDB and MySQL, and the readers of their memory on some of our own in which
 * nothing adds up. The sanitizers and the clock judge most of that.
 */
#include "base/units.h"
#include "capture/query.h"
#include "locks/mysql/server.h"

#include "helpers.h"

#include <unistd.h>

#define NR_WORDS 64
#define ROUNDS 400

TEST(literals_are_removed)
{
	static const char *const cases[][2] = {
		{ "UPDATE `t 1` SET a = 'x''y', b = \"z\" WHERE id = -12",
		  "UPDATE `t 1` SET a = ?, b = ? WHERE id = ?" },
		{ "select x'ff', 0xff, b'01', N'a', 1.5e-3, t2.c3", "select ?, ?, ?, ?, ?, t2.c3" },
		{ "select a # secret\n, b -- secret\n, c /* /* secret */ , d",
		  "select a , b , c , d" },
		{ "select a--1", "select a-?" },
		{ "select 'a\\\\', b", "select ?, b" },
		{ "select 'a\\' , secret'", "select ?" },
		{ "select /*! '*/ secret' */ a", "select" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(query__without_mysql_literals(cases[i][0]), cases[i][1]);
}

TEST(no_cut_leaks_a_literal)
{
	char text[] = "a 'Z''Z' \"Z'Z\" x'77' /* Z */ 777 # Z\n -- Z\n b 'Z\\'Z' c";

	for (size_t len = sizeof(text) - 1; len; text[--len] = '\0')
		assert_null(strpbrk(query__without_mysql_literals(text), "Z7"));
}

static u64 heap[NR_WORDS + SESSION_WORDS];

static u64 any_place(void)
{
	return (u64)&heap[test_random() % NR_WORDS];
}

static u16 any_offset(void)
{
	return (1 + test_random() % 9) * sizeof(u64);
}

/* Mostly what gets a reader past its next check. */
static void scramble(const struct mysql_server *server, u64 session)
{
	for (size_t i = 0; i < 4 * NR_WORDS; i++) {
		const u64 choices[] = { any_place(),
					any_place(),
					session,
					session + server->context,
					server->session_class,
					server->ticket_class,
					server->rules[0].addr,
					(wall_clock_epoch() + now_ns()) / NSEC_PER_SEC,
					test_random() % MAX_MDL_TYPES,
					test_random() };

		heap[i] = choices[test_random() % ARRAY_SIZE(choices)];
	}
}

TEST(garbage_in_a_server)
{
	for (size_t round = 0; round < ROUNDS; round++) {
		const struct mysql_flavour flavour = { .ticket_next = any_offset(),
						       .ticket_previous = any_offset(),
						       .ticket_type = any_offset(),
						       .ticket_context = any_offset(),
						       .ticket_lock = any_offset(),
						       .to_blocker = round % 2 ? 8 : -8,
						       .has_wide_ids = round % 2 };
		struct mysql_server server = { .pid = getpid(),
					       .flavour = &flavour,
					       .session_class = any_place(),
					       .ticket_class = any_place(),
					       .thread_local_bytes = any_offset(),
					       .rules[0] = { any_place(),
							     .granted = { 0xffff, 0xffff } },
					       .id = 2 * any_offset(),
					       .query = any_offset(),
					       .options = any_offset(),
					       .session = round % 3 ? -any_offset() : 0,
					       .context = round % 5 ? any_offset() : 0,
					       .awaited_ticket = round % 5 ? any_offset() : 0 };
		const struct mysql_session session = { any_place(), any_place(), 1 };
		struct mdl_tickets tickets = {};
		struct mysql_wait wait;

		scramble(&server, session.addr);
		assert_true(mysql_session__of_thread(&server, any_place()).own_id < MAX_PIDS);
		assert_non_null(mysql_session__describe(&server, &session).state);
		if (mdl__find_wait(&server, &tickets, &session, session.addr, &wait))
			assert_true(wait.lock && wait.blocker.addr != session.addr);
		if (innodb__find_wait(&server, &session, &wait))
			assert_true(wait.lock && wait.blocker.own_id < MAX_PIDS);
		mdl_tickets__release(&tickets);
		map__clear(&server.upgrades);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(literals_are_removed),
					    cmocka_unit_test(no_cut_leaks_a_literal),
					    cmocka_unit_test(garbage_in_a_server) };

	alarm(120);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
