// SPDX-License-Identifier: GPL-2.0
#include "locks/postgres/names.h"
#include "capture/query.h"

#include "helpers.h"

TEST(literals_are_removed)
{
	static const char *const cases[][2] = {
		{ "UPDATE t1 SET a = a + -42, b = 1.5e-3\n\tWHERE c = $1",
		  "UPDATE t1 SET a = a + ?, b = ? WHERE c = $1" },
		{ "select 'it''s', E'a\\'b', x'ff', \"Col 1\" from t",
		  "select ?, ?, ?, \"Col 1\" from t" },
		{ "do $fn$ a $$ b $fn$; select $$x$$", "do ?; select ?" },
		{ " /* a /* b */ c */ select -- d\n .5", "select ?" },
		{ "select -5, a - 5, a -5, a + - 5, (-1), b[-2], f(1)-2",
		  "select ?, a - ?, a -?, a + ?, (?), b[?], f(?)-?" },
		{ "where a between -1 and +.5 or a = -b", "where a between ? and ? or a = -b" },
		{ "select 'a\\' , secret'", "select ?" },
		{ "select E'a'\n'b\\' secret', c", "select ? ?, c" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(query__without_literals(cases[i][0]), cases[i][1]);
}

TEST(no_cut_leaks_a_literal)
{
	char text[] = "a 'Z''Z' E'Z\\'Z' $q$Z$Z$q$ /* Z /* Z */ Z */ 777 -- Z\n b";

	for (size_t len = sizeof(text) - 1; len; text[--len] = '\0')
		assert_null(strpbrk(query__without_literals(text), "Z7"));
}

TEST(kinds_of_backend)
{
	assert_string_equal(pg_backend_kind("postgres: 15/main: checkpointer "), "checkpointer");
	assert_string_equal(pg_backend_kind("postgres: startup db [local] idle"), "client backend");
	assert_string_equal(pg_backend_kind("postgres: bob db ::1(5000) UPDATE waiting"),
			    "client backend");
	assert_string_equal(pg_backend_kind("postgres: walsender bob ::1(5000) streaming"),
			    "walsender");
	assert_string_equal(pg_backend_kind("postgres: parallel worker for PID 7 "),
			    "parallel worker");
	assert_null(pg_backend_kind(""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(literals_are_removed),
		cmocka_unit_test(no_cut_leaks_a_literal),
		cmocka_unit_test(kinds_of_backend),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
