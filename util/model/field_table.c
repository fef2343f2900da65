// SPDX-License-Identifier: GPL-2.0
/* Every field of a row, and the few rules that are peculiar to one. See field.h. */
#include "model/field.h"

#include <assert.h>

static bool keeps_address(const struct row_key *key, u32 dims)
{
	return (dims & DIM_LOCK) && ((dims & DIM_ADDR) || row_key__goes_by_address(key));
}

/* Readers and writers of one lock share its row, unless callers or queries part them. */
static void project_type(const struct row_key *key, u32 dims, struct row_key *part)
{
	if (dims & (DIM_CALLER | DIM_QUERY))
		part->type = key->type;
	else if (key->type && (dims & DIM_LOCK) && (key->lock || keeps_address(key, dims)))
		part->type = lock_type__family(key->type);
}

/* It qualifies the type, and so parts no rows that have none. */
static void project_runtime(const struct row_key *key, u32 dims, struct row_key *part)
{
	struct row_key typed = {};

	project_type(key, dims, &typed);
	if (typed.type)
		part->runtime = key->runtime;
}

/* The modes of a heavyweight lock share a row, as readers and writers do. */
static void project_mode(const struct row_key *key, u32 dims, struct row_key *part)
{
	if ((dims & DIM_LOCK) && (dims & (DIM_CALLER | DIM_QUERY)))
		part->mode = key->mode;
}

static void project_address(const struct row_key *key, u32 dims, struct row_key *part)
{
	if (keeps_address(key, dims))
		part->addr = key->addr;
}

/* PostgreSQL's locks have their objects in place of addresses. */
static void project_object(const struct row_key *key, u32 dims, struct row_key *part)
{
	if ((dims & DIM_LOCK) && (!source__is_database(key->source) || (dims & DIM_ADDR)))
		part->object = key->object;
}

static bool has_blame(const struct row *row)
{
	return row->key.blame != BLAME_NONE;
}

static bool has_holder(const struct row *row)
{
	return row->key.blame == BLAME_HOLDER;
}

static bool has_several_locks(const struct row *row)
{
	return row->nr_locks;
}

static char *label_lock(const struct row *row)
{
	char address[ADDRESS_TEXT_SIZE];

	if (!row->nr_locks)
		return xstrcopy(row_key__lock(&row->key, address) ?: "");
	if (row->key.lock)
		return xformat("%s (%u locks)", row->key.lock, row->nr_locks);
	return xformat("(%u locks)", row->nr_locks);
}

static char *label_comm(const struct row *row)
{
	return row->comm ? xstrcopy(row->comm) : xformat(":%d", (int)row->key.tid);
}

static char *label_cgroup(const struct row *row)
{
	return xstrcopy(row->key.cgroup ?: UNKNOWN_NAME);
}

static char *label_holder_tid(const struct row *row)
{
	if (!has_holder(row) || row->key.holder_goroutine)
		return xstrcopy("-");
	return xformat("%u", row->key.holder_tid);
}

static char *label_holder(const struct row *row)
{
	return xstrcopy(row__holder(row));
}

static char *label_release(const struct row *row)
{
	return has_holder(row) ? stack__describe_caller(row->key.holder_stack) : xstrcopy("");
}

#define AT(member) offsetof(struct row, member)
#define MEMBER(member) .offset = AT(member), .size = sizeof(__typeof__(((struct row *)0)->member))

/* clang-format off */
const struct field row_fields[] = {
	{ MEMBER(key.source), FIELD_ENUM, .names = source_names, .nr_names = NR_SOURCES,
	  .name = "source", .header = "source" },

	{ MEMBER(key.type), FIELD_TEXT, .dims = DIM_CALLER | DIM_LOCK | DIM_QUERY,
	  .project = project_type, .name = "type", .header = "type", .align_right = true },

	{ MEMBER(key.runtime), FIELD_TEXT, .dims = DIM_CALLER | DIM_LOCK | DIM_QUERY,
	  .project = project_runtime, .name = "runtime" },

	{ MEMBER(key.stack), FIELD_STACK, .dims = DIM_CALLER, .whole_with = DIM_STACK,
	  .header = "caller", .stack_header = "stacktrace" },

	{ MEMBER(key.lock), FIELD_TEXT, .dims = DIM_LOCK,
	  .name = "lock", .text = row_key__lock, .header = "symbol", .label = label_lock },

	{ MEMBER(nr_locks), FIELD_ID, .dims = DIM_LOCK, .name = "locks", .applies = has_several_locks },

	{ MEMBER(key.cache), FIELD_TEXT, .dims = DIM_LOCK, .breaks_no_ties = true,
	  .name = "slab_cache" },

	{ MEMBER(key.addr), FIELD_ADDRESS, .dims = DIM_ADDR, .project = project_address,
	  .name = "addr", .header = "address" },

	{ MEMBER(key.pid), FIELD_ID, .dims = DIM_THREAD, .breaks_no_ties = true,
	  .name = "pid" },

	/* perf's header for the thread id is "pid". */
	{ MEMBER(key.tid), FIELD_ID, .dims = DIM_THREAD,
	  .name = "tid", .header = "pid", .align_right = true },

	{ MEMBER(comm), FIELD_TEXT, .dims = DIM_THREAD,
	  .name = "comm", .header = "comm", .label = label_comm },

	{ MEMBER(key.goroutine), FIELD_TEXT, .dims = DIM_THREAD, .name = "goroutine" },

	{ MEMBER(backend), FIELD_TEXT, .dims = DIM_THREAD,
	  .name = "backend", .header = "backend", .sources = DATABASE_SOURCES },

	{ MEMBER(key.cgroup), FIELD_TEXT, .dims = DIM_CGROUP,
	  .name = "cgroup", .header = "cgroup", .label = label_cgroup },

	{ MEMBER(key.mode), FIELD_TEXT, .dims = DIM_CALLER | DIM_QUERY, .project = project_mode,
	  .name = "mode", .header = "mode", .sources = DATABASE_SOURCES },

	{ MEMBER(key.query), FIELD_TEXT, .dims = DIM_QUERY,
	  .name = "query", .header = "query" },

	{ MEMBER(key.blame), FIELD_ENUM, .names = blame_names, .nr_names = NR_BLAMES,
	  .dims = DIM_HOLDER, .object = "holder", .name = "kind", .applies = has_blame },

	{ MEMBER(key.holder_tid), FIELD_ID, .dims = DIM_HOLDER,
	  .object = "holder", .name = "tid", .applies = has_holder,
	  .header = "owner pid", .align_right = true, .label = label_holder_tid },

	{ MEMBER(holder_comm), FIELD_TEXT, .dims = DIM_HOLDER,
	  .object = "holder", .name = "comm", .applies = has_holder,
	  .header = "owner", .label = label_holder },

	{ MEMBER(key.holder_goroutine), FIELD_TEXT, .dims = DIM_HOLDER,
	  .object = "holder", .name = "goroutine", .applies = has_holder },

	{ MEMBER(key.holder_stack), FIELD_STACK, .dims = DIM_HOLDER, .needs = DIM_CALLER,
	  .whole_with = DIM_STACK, .object = "holder", .applies = has_blame,
	  .header = "released in", .label = label_release,
	  .stack_header = "owner stacktrace", .stack_title = "the owner released it in" },

	{ MEMBER(key.init_stack), FIELD_STACK, .dims = DIM_INIT, .object = "init",
	  .stack_header = "init stacktrace", .stack_title = "initialised in" },

	{ MEMBER(key.user_stack), FIELD_STACK, .dims = DIM_USER_STACK, .prefix = "user_",
	  .stack_header = "user stacktrace", .stack_title = "in the program" },

	{ MEMBER(key.object), FIELD_TEXT, .dims = DIM_LOCK, .project = project_object,
	  .name = "object" },
};
/* clang-format on */

const size_t nr_row_fields = ARRAY_SIZE(row_fields);

static_assert(ARRAY_SIZE(row_fields) <= MAX_ROW_FIELDS, "a list must have room for every field");

/* The fields at @offsets, and then the others as the table has them. */
static struct field_list starting_with(const size_t *offsets, size_t nr)
{
	bool is_listed[ARRAY_SIZE(row_fields)] = {};
	struct field_list list = {};

	for (size_t i = 0; i < nr; i++) {
		const struct field *field = field__at(offsets[i]);

		list.at[list.nr++] = field;
		is_listed[field - row_fields] = true;
	}
	fields__for_each(field) {
		if (!is_listed[field - row_fields])
			list.at[list.nr++] = field;
	}
	return list;
}

/* Scripts count the cells of -x and CSV from the left, so a new label goes after these. */
struct field_list fields__in_label_order(void)
{
	static const size_t first[] = {
		AT(key.source),	      AT(key.tid),   AT(comm),		 AT(backend),
		AT(key.cgroup),	      AT(key.addr),  AT(key.lock),	 AT(key.type),
		AT(key.mode),	      AT(key.stack), AT(key.holder_tid), AT(holder_comm),
		AT(key.holder_stack), AT(key.query),
	};

	return starting_with(first, ARRAY_SIZE(first));
}

struct field_list fields__in_sort_order(void)
{
	static const size_t first[] = {
		AT(key.source), AT(key.tid),	AT(key.addr),  AT(key.stack), AT(key.type),
		AT(key.lock),	AT(key.cgroup), AT(key.query), AT(key.mode),
	};

	return starting_with(first, ARRAY_SIZE(first));
}
