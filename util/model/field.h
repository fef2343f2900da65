/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fields that say which row this is; its figures are in column.h.
 *
 * One table, in field_table.c, describes them all. Grouping, the order of equal rows, JSON in both
 * directions, CSV, the tables and pprof's labels walk it, so a new field is a member of struct
 * row_key and an entry there:
 *
 *	{ MEMBER(key.object), FIELD_TEXT, .dims = DIM_LOCK, .name = "object", .header = "object" },
 */
#ifndef PERF_LOCKS_MODEL_FIELD_H
#define PERF_LOCKS_MODEL_FIELD_H

#include "model/profile.h"

#define MAX_ROW_FIELDS 32

enum field_kind {
	FIELD_TEXT,    /* an interned string, or NULL */
	FIELD_STACK,   /* an interned stack, or NULL */
	FIELD_ID,      /* u32 */
	FIELD_ADDRESS, /* u64, or 0 */
	FIELD_ENUM,    /* u16: an index into names */
};

struct field {
	size_t offset, size; /* in struct row */
	enum field_kind kind;
	const char *const *names; /* of a FIELD_ENUM's values */
	size_t nr_names;

	/* Grouping. A view has the field if it is by any of dims (0: always) and all of needs. */
	u32 dims, needs;
	/* A stack is cut to its caller unless the view is by this. 0: never cut. */
	u32 whole_with;
	/* In place of those rules: copies into @part what a view by @dims keeps of the field. */
	void (*project)(const struct row_key *key, u32 dims, struct row_key *part);
	bool breaks_no_ties;

	/* JSON. A stack has no name: it is "caller", "stack" and so on, in an object of its own. */
	const char *object; /* NULL for the row itself */
	const char *name;
	const char
		*prefix; /* or else, for a stack in the row itself, what those names begin with */
	/* Optional: false if the field means nothing in this row. */
	bool (*applies)(const struct row *row);
	/* Optional: a FIELD_TEXT's value, where that is more than the member. */
	const char *(*text)(const struct row_key *key, char buffer[ADDRESS_TEXT_SIZE]);

	/* Its label: the cell in a table or CSV. */
	const char *header; /* NULL if it has none */
	u32 sources;	    /* shown only with one of these; 0 for any */
	bool align_right;
	/* Optional: the cell, allocated, in place of what the kind would give. */
	char *(*label)(const struct row *row);

	/* A stack that is shown whole. */
	const char *stack_header; /* of its cell in CSV */
	const char *stack_title;  /* above it in the table; may be NULL */
};

/* In the order of JSON. */
extern const struct field row_fields[];
extern const size_t nr_row_fields;

struct field_list {
	const struct field *at[MAX_ROW_FIELDS];
	size_t nr;
};

#define fields__for_each(field) \
	for (const struct field *field = row_fields; field < row_fields + nr_row_fields; field++)

/* The field for a member of struct row, as in FIELD(key.lock). */
#define FIELD(member) field__at(offsetof(struct row, member))

const struct field *field__at(size_t offset);
/* All fields, from the left of a table to the right. */
struct field_list fields__in_label_order(void);
/* All fields, from the first to break a tie between rows to the last. */
struct field_list fields__in_sort_order(void);
/* Those that have a label in a table of this profile, in order. */
struct field_list fields__labels(const struct profile *profile);

/* Otherwise it only describes the row, as a thread's name does, and tells no rows apart. */
bool field__is_in_key(const struct field *field);
bool field__is_in_view(const struct field *field, u32 dims);
/* Whether it is a stack, and a view by @dims shows all its frames. */
bool field__shows_stack(const struct field *field, u32 dims);

/* A FIELD_TEXT's value or a FIELD_ENUM's name, which may be put in @buffer; or NULL. */
const char *field__text(const struct field *field, const struct row *row,
			char buffer[ADDRESS_TEXT_SIZE]);
const struct stack *field__stack(const struct field *field, const struct row *row);
/* The value of a FIELD_ID, FIELD_ADDRESS or FIELD_ENUM. */
u64 field__number(const struct field *field, const struct row *row);
void field__set_text(const struct field *field, struct row *row, const char *text);
void field__set_stack(const struct field *field, struct row *row, const struct stack *stack);
void field__set_number(const struct field *field, struct row *row, u64 number);
/* Not escaped. The caller frees it. */
char *field__label(const struct field *field, const struct row *row);

/* The key under which a view by @dims counts @row. */
struct row_key row__project(const struct row *row, u32 dims);
/* Orders rows by their keys. @order is from fields__in_sort_order(). */
int row__compare_keys(const struct row *a, const struct row *b, const struct field_list *order);

#endif
