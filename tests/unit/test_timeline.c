// SPDX-License-Identifier: GPL-2.0
#include "model/timeline.h"

#include "helpers.h"

TEST(the_order_of_slices_does_not_depend_on_where_their_names_lie)
{
	static const char names[2][2][2] = { { "a", "b" }, { "b", "a" } };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct timeline *timeline = xzalloc(1, sizeof(*timeline));

		for (size_t j = 0; j < ARRAY_SIZE(names[i]); j++)
			timeline__add(
				timeline, SLICE_HOLD,
				&(struct slice){ .begin = 1, .end = 2, .object = names[i][j] });
		timeline__settle(timeline);
		assert_int_equal(timeline->of[SLICE_HOLD].all.nr, 2);
		assert_string_equal(timeline->of[SLICE_HOLD].all.at->object, "a");
		timeline__free(timeline);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_order_of_slices_does_not_depend_on_where_their_names_lie),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
