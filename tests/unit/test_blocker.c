// SPDX-License-Identifier: GPL-2.0
#include "locks/kernel/blocker.h"

#include "helpers.h"

#include <bpf/btf.h>

enum form {
	WORD,
	TO_MUTEX,
	TO_WAITER,
	A_STRUCT,
	NR_FORMS
};

struct member {
	const char *name;
	enum form form;
};

/* Of a task with these members, at 8 and 16; if @nested, in a nameless struct at 64. */
static u32 offset_in(struct member first, struct member second, bool nested)
{
	struct btf *btf = btf__new_empty();
	int types[NR_FORMS], members;
	u32 offset;

	types[WORD] = btf__add_int(btf, "unsigned long", 8, 0);
	types[TO_MUTEX] = btf__add_ptr(btf, btf__add_struct(btf, "mutex", 32));
	types[TO_WAITER] = btf__add_ptr(btf, btf__add_struct(btf, "mutex_waiter", 32));
	types[A_STRUCT] = btf__add_struct(btf, "blocked_on_lock", 8);
	members = btf__add_struct(btf, nested ? NULL : "task_struct", 24);
	btf__add_field(btf, first.name, types[first.form], 8 * 8, 0);
	btf__add_field(btf, second.name, types[second.form], 16 * 8, 0);
	if (nested) {
		btf__add_struct(btf, "task_struct", 128);
		btf__add_field(btf, NULL, members, 64 * 8, 0);
	}
	offset = blocker__offset(btf);
	btf__free(btf);
	return offset;
}

TEST(every_form_of_the_blocker)
{
	const struct member other = { "other", TO_MUTEX }, debug = { "blocked_on", TO_WAITER },
			    proxy = { "blocked_on", TO_MUTEX }, tagged = { "blocker", WORD };

	assert_int_equal(offset_in(other, other, false), 0);
	assert_int_equal(offset_in(debug, other, false), 0);
	assert_int_equal(offset_in((struct member){ "blocked_on", A_STRUCT }, other, false), 0);
	assert_int_equal(offset_in(debug, (struct member){ "blocker_mutex", TO_MUTEX }, false), 16);
	assert_int_equal(offset_in(debug, tagged, false), 16);
	assert_int_equal(offset_in(proxy, other, false), 8);
	assert_int_equal(offset_in(proxy, tagged, false), 16);
	assert_int_equal(offset_in(proxy, other, true), 72);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_form_of_the_blocker) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
