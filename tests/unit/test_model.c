// SPDX-License-Identifier: GPL-2.0
#include "base/intern.h"
#include "base/text.h"
#include "input/saved/saved.h"
#include "output/output.h"

#include "helpers.h"

TEST(buckets_tile_every_time)
{
	for (u32 bucket = 0; bucket < NR_BUCKETS; bucket++) {
		assert_int_equal(bucket_of(bucket_low(bucket)), bucket);
		assert_int_equal(bucket_of(bucket_high(bucket)), bucket);
	}
	assert_int_equal(bucket_low(0), 0);
	assert_int_equal(bucket_of(~0ULL), NR_BUCKETS - 1);
}

static int ascending(const void *a, const void *b)
{
	return CMP(*(const u64 *)a, *(const u64 *)b);
}

TEST(percentiles_are_within_13_percent)
{
	static const unsigned int ranks[] = { 500, 990, 999 };

	for (int round = 0; round < 300; round++) {
		size_t nr = 1 + test_random() % 3000;
		struct timing timing = {};
		u64 times[3000];

		for (size_t i = 0; i < nr; i++) {
			times[i] = test_random() >> (24 + test_random() % (1 + round % 40));
			timing__add(&timing, times[i]);
		}
		qsort(times, nr, sizeof(*times), ascending);
		for (size_t i = 0; i < ARRAY_SIZE(ranks); i++) {
			u64 exact = times[(nr * ranks[i] + 999) / 1000 - 1];

			assert_in_range(timing__percentile(&timing, ranks[i]), exact * 0.87,
					exact * 1.13);
		}
		timing__release(&timing);
	}
}

TEST(merging_equals_adding)
{
	struct timing parts[3] = {}, whole = {}, merged = {};

	for (int i = 0; i < 1000; i++) {
		u64 ns = test_random() >> (20 + test_random() % 44);

		timing__add(&parts[i % 2], ns);
		timing__add(&whole, ns);
	}
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		timing__merge(&merged, &parts[i]);
		timing__release(&parts[i]);
	}
	assert_memory_equal(&merged, &whole, offsetof(struct timing, buckets));
	for (u32 bucket = 0; bucket < NR_BUCKETS; bucket++)
		assert_int_equal(timing__bucket(&merged, bucket), timing__bucket(&whole, bucket));
	timing__release(&whole);
	timing__release(&merged);
}

TEST(every_grouping_keeps_the_totals)
{
	static const char *const stacks[] = { "a+0x1 b+0x2", "a+0x1 c+0x2", "d+0x1", "" };
	struct profile profile = {};
	u64 total = 0;

	for (int i = 0; i < 5000; i++) {
		u64 ns = test_random() % 100000;

		test_wait(&profile, i % 3 ? "rwsem:R" : "rwsem:W", stacks[test_random() % 4],
			  1 + test_random() % 7, test_random() % 5, ns);
		total += ns;
	}
	for (u32 dims = 1; dims < DIM_ADDR * 2; dims++) {
		struct view_opts opts = { .dims = dims,
					  .sort = { { column__by_name("wait_total") }, 1 } };
		u64 count = 0, sum = 0;
		struct view view;

		view__build(&view, &profile, &opts);
		for (size_t i = 0; i < view.nr_rows; i++) {
			assert_true(!i || view.rows[i]->wait.total <= view.rows[i - 1]->wait.total);
			count += view.rows[i]->wait.count;
			sum += view.rows[i]->wait.total;
		}
		assert_int_equal(count, 5000);
		assert_int_equal(sum, total);
		if (dims == (DIM_LOCK | DIM_ADDR))
			assert_int_equal(view.nr_rows, 7);
		if (dims == DIM_CALLER)
			assert_int_equal(view.nr_rows, 6);
		view__release(&view);
	}
	profile__clear(&profile);
}

/* A member with no entry would be lost in grouping, and padding would part equal keys. */
TEST(the_fields_cover_the_key)
{
	u8 entries[sizeof(struct row_key)] = {};

	fields__for_each(field) {
		for (size_t i = 0; field__is_in_key(field) && i < field->size; i++)
			entries[field->offset + i]++;
	}
	for (size_t i = 0; i < sizeof(entries); i++)
		assert_int_equal(entries[i], 1);
}

TEST(each_entry_suits_its_member)
{
	static const size_t sizes[] = {
		[FIELD_TEXT] = sizeof(char *), [FIELD_STACK] = sizeof(void *),
		[FIELD_ID] = sizeof(u32),      [FIELD_ADDRESS] = sizeof(u64),
		[FIELD_ENUM] = sizeof(u16),
	};

	fields__for_each(field) {
		assert_int_equal(field->size, sizes[field->kind]);
		assert_non_null(field->kind == FIELD_STACK ? field->stack_header : field->name);
		/* Only one stack can have the plain names in the row itself. */
		if (field->kind == FIELD_STACK && field != FIELD(key.stack))
			assert_true(field->object || field->prefix);
	}
	assert_int_equal(fields__in_label_order().nr, nr_row_fields);
	assert_int_equal(fields__in_sort_order().nr, nr_row_fields);
}

/* Gives each field a value of its own. */
static void fill_fields(struct row *row)
{
	fields__for_each(field) {
		size_t nth = field - row_fields;

		if (field->kind == FIELD_TEXT)
			field__set_text(field, row, internf("text%zu", nth));
		else if (field->kind == FIELD_STACK)
			field__set_stack(field, row, test_stack(internf("inner%zu outer", nth)));
		else
			field__set_number(field, row, field->kind == FIELD_ENUM ? 1 : 100 + nth);
	}
}

TEST(every_field_and_measure_survives_saving)
{
	struct view_opts opts = { .dims = BIT(NR_DIMENSIONS) - 1,
				  .measures = BIT(MEASURE_HOLD) | BIT(MEASURE_UNSLEPT) };
	struct profile before = {}, after = {};
	struct text_buffer saved;
	struct row row = {};
	const struct row *back;
	struct view view;
	json_t *json;

	fill_fields(&row);
	measures__for_each(measure, ALL_MEASURES)
		timing__add(row__timing(&row, measure), 1000 + measure);
	row__merge(profile__row(&before, &row.key), &row);
	view__build(&view, &before, &opts);
	json_output.write(&view, text__open(&saved));
	json = json_loads(text__close(&saved), 0, NULL);
	assert_null(saved__add_row(&after, json_array_get(json_object_get(json, "rows"), 0)));

	assert_int_equal(after.dims, opts.dims);
	assert_int_equal(after.measures, opts.measures);
	back = map__next(&after.rows, NULL);
	fields__for_each(field)
		assert_memory_equal((char *)back + field->offset, (char *)&row + field->offset,
				    field->size);
	measures__for_each(measure, ALL_MEASURES)
		assert_int_equal(row__timing(back, measure)->total, 1000 + measure);

	json_decref(json);
	free(saved.data);
	view__release(&view);
	row__release(&row);
	profile__clear(&before);
	profile__clear(&after);
}

static bool passes(size_t list, const char *item)
{
	struct row_key key = { .type = "rwsem:W",
			       .stack = test_stack("inner+0x1c outer+0xab"),
			       .lock = "zone+0x40",
			       .addr = 0xffff0040 };
	struct filter filter = {};

	*(str_vec *)((char *)&filter + list) = (str_vec){ &item, 1, 1 };
	return filter__passes(&filter, &key);
}

TEST(filters)
{
	size_t types = offsetof(struct filter, types), locks = offsetof(struct filter, locks);
	size_t functions = offsetof(struct filter, functions);

	assert_true(passes(types, "rwsem") && passes(types, "rwsem:W"));
	assert_false(passes(types, "rwsem:R") || passes(types, "rw"));
	assert_true(passes(locks, "zone") && passes(locks, "zone+0x40") &&
		    passes(locks, "ffff0040"));
	assert_false(passes(locks, "zon") || passes(locks, "zone+0x4") ||
		     passes(locks, "0xffff0000"));
	assert_true(passes(functions, "outer") && passes(functions, "nne"));
	assert_false(passes(functions, "ab"));
}

TEST(a_spinning_mutex_is_a_mutex)
{
	assert_string_equal(lock_type__of_kernel_flags(LCB_F_MUTEX | LCB_F_SPIN), "mutex");
	assert_string_equal(lock_type__of_kernel_flags(LCB_F_SPIN | LCB_F_READ), "rwlock:R");
	assert_string_equal(lock_type__of_kernel_flags(LCB_F_READ | LCB_F_WRITE), "unknown");
}

TEST(lock_kinds_and_their_types_agree)
{
	for (enum lock_kind kind = 0; kind < NR_LOCK_KINDS; kind++) {
		const struct lock_kind_info *info = &lock_kinds[kind];
		const char *type = lock_kind__type(kind);

		assert_non_null(type);
		assert_int_equal(lock_type__can_be_shared(type),
				 !!(info->properties & LOCK_SHARED));
		assert_int_equal(lock_type__is_idle(type, BIT(info->source)),
				 lock_kind__is_idle(kind) && !(info->properties & LOCK_MATERIAL));
		if (info->properties & LOCK_UNLISTED)
			continue;
		assert_ptr_equal(lock_type__parse(type, BIT(info->source)), type);
		if (info->source == SOURCE_KERNEL)
			assert_ptr_equal(lock_type__of_kernel_flags(info->kernel_flags), type);
	}
	/* The kernel's semaphore is a lock. */
	assert_false(lock_type__is_idle("semaphore", BIT(SOURCE_KERNEL) | BIT(SOURCE_PTHREAD)));
}

TEST(a_renamed_thread_has_its_last_name)
{
	struct row row = {};

	row__set_comm(&row, "new", 2);
	row__set_comm(&row, "old", 1);
	assert_string_equal(row.comm, "new");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(buckets_tile_every_time),
		cmocka_unit_test(percentiles_are_within_13_percent),
		cmocka_unit_test(merging_equals_adding),
		cmocka_unit_test(every_grouping_keeps_the_totals),
		cmocka_unit_test(the_fields_cover_the_key),
		cmocka_unit_test(each_entry_suits_its_member),
		cmocka_unit_test(every_field_and_measure_survives_saving),
		cmocka_unit_test(filters),
		cmocka_unit_test(a_spinning_mutex_is_a_mutex),
		cmocka_unit_test(lock_kinds_and_their_types_agree),
		cmocka_unit_test(a_renamed_thread_has_its_last_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
