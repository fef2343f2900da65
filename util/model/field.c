// SPDX-License-Identifier: GPL-2.0
/* What can be done with any field, given its entry in field_table.c. */
#include "model/field.h"

#include <assert.h>
#include <string.h>

static_assert(offsetof(struct row, key) == 0, "a field's offset must also be that in the key");

static const void *value_in(const struct field *field, const struct row *row)
{
	return (const char *)row + field->offset;
}

static void *place_in(const struct field *field, void *row_or_key)
{
	return (char *)row_or_key + field->offset;
}

static const char *stored_text(const struct field *field, const struct row *row)
{
	return *(const char *const *)value_in(field, row);
}

const struct field *field__at(size_t offset)
{
	fields__for_each(field) {
		if (field->offset == offset)
			return field;
	}
	/* FIELD() was given a member that has no entry. */
	abort();
}

bool field__is_in_key(const struct field *field)
{
	return field->offset < sizeof(struct row_key);
}

bool field__is_in_view(const struct field *field, u32 dims)
{
	if (field->dims && !(field->dims & dims))
		return false;
	return (field->needs & dims) == field->needs;
}

bool field__shows_stack(const struct field *field, u32 dims)
{
	if (field->kind != FIELD_STACK || !field__is_in_view(field, dims))
		return false;
	return !field->whole_with || (field->whole_with & dims);
}

static bool has_label(const struct field *field, const struct profile *profile)
{
	if (field->offset == offsetof(struct row, key.source))
		return __builtin_popcount(profile->sources) > 1;
	if (field->sources && !(field->sources & profile->sources))
		return false;
	return field->header && field__is_in_view(field, profile->dims);
}

struct field_list fields__labels(const struct profile *profile)
{
	struct field_list all = fields__in_label_order(), shown = {};

	for (size_t i = 0; i < all.nr; i++) {
		if (has_label(all.at[i], profile))
			shown.at[shown.nr++] = all.at[i];
	}
	return shown;
}

const char *field__text(const struct field *field, const struct row *row,
			char buffer[ADDRESS_TEXT_SIZE])
{
	if (field->text)
		return field->text(&row->key, buffer);
	if (field->kind == FIELD_ENUM)
		return field->names[field__number(field, row)];
	return stored_text(field, row);
}

const struct stack *field__stack(const struct field *field, const struct row *row)
{
	return *(const struct stack *const *)value_in(field, row);
}

u64 field__number(const struct field *field, const struct row *row)
{
	if (field->kind == FIELD_ENUM)
		return *(const u16 *)value_in(field, row);
	if (field->kind == FIELD_ID)
		return *(const u32 *)value_in(field, row);
	return *(const u64 *)value_in(field, row);
}

void field__set_text(const struct field *field, struct row *row, const char *text)
{
	*(const char **)place_in(field, row) = text;
}

void field__set_stack(const struct field *field, struct row *row, const struct stack *stack)
{
	*(const struct stack **)place_in(field, row) = stack;
}

void field__set_number(const struct field *field, struct row *row, u64 number)
{
	if (field->kind == FIELD_ENUM)
		*(u16 *)place_in(field, row) = number;
	else if (field->kind == FIELD_ID)
		*(u32 *)place_in(field, row) = number;
	else
		*(u64 *)place_in(field, row) = number;
}

char *field__label(const struct field *field, const struct row *row)
{
	char buffer[ADDRESS_TEXT_SIZE];

	if (field->label)
		return field->label(row);
	switch (field->kind) {
	case FIELD_STACK:
		return stack__describe_caller(field__stack(field, row));
	case FIELD_ID:
		return xformat("%d", (int)field__number(field, row));
	case FIELD_ADDRESS:
		return xformat("%016llx", field__number(field, row));
	case FIELD_TEXT:
	case FIELD_ENUM:
		break;
	}
	return xstrcopy(field__text(field, row, buffer) ?: "");
}

static void project(const struct field *field, const struct row *row, u32 dims,
		    struct row_key *part)
{
	if (field->project) {
		field->project(&row->key, dims, part);
		return;
	}
	if (!field__is_in_view(field, dims))
		return;
	if (field->kind == FIELD_STACK && !field__shows_stack(field, dims))
		*(const struct stack **)place_in(field, part) =
			stack__top(field__stack(field, row), 1);
	else
		memcpy(place_in(field, part), value_in(field, row), field->size);
}

struct row_key row__project(const struct row *row, u32 dims)
{
	struct row_key part = {};

	fields__for_each(field) {
		if (field__is_in_key(field))
			project(field, row, dims, &part);
	}
	return part;
}

static int compare(const struct field *field, const struct row *a, const struct row *b)
{
	if (field->kind == FIELD_TEXT)
		return strcmp(stored_text(field, a) ?: "", stored_text(field, b) ?: "");
	if (field->kind == FIELD_STACK)
		return stack__compare(field__stack(field, a), field__stack(field, b));
	return CMP(field__number(field, a), field__number(field, b));
}

int row__compare_keys(const struct row *a, const struct row *b, const struct field_list *order)
{
	int result = 0;

	for (size_t i = 0; !result && i < order->nr; i++) {
		if (field__is_in_key(order->at[i]) && !order->at[i]->breaks_no_ties)
			result = compare(order->at[i], a, b);
	}
	return result;
}
