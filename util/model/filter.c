// SPDX-License-Identifier: GPL-2.0
#include "model/filter.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <string.h>

bool filter__passes_type(const struct filter *filter, const char *type)
{
	vec__for_each(wanted, &filter->types) {
		if (type && lock_type__matches(type, *wanted))
			return true;
	}
	return !filter->types.nr;
}

bool filter__lock_address(const char *item, u64 *addr)
{
	return (starts_with(item, "0x") || strlen(item) >= 8) && parse_hex(item, addr);
}

/* perf's names for two locks. */
static const char *expand_alias(const char *item)
{
	if (!strcmp(item, "mmap_lock"))
		return "mm_struct.mmap_lock";
	if (!strcmp(item, "rq_lock"))
		return "rq.__lock";
	return item;
}

bool filter__is_member(const char *item)
{
	const char *dot = strchr(expand_alias(item), '.');

	/* The compiler calls a static variable in a function "lock.3". */
	return *item == '&' || (dot && !isdigit((u8)dot[1]));
}

/* "zone" names "zone+0x40" too. */
static bool names_lock(const char *wanted, const char *name)
{
	size_t len = strlen(wanted);

	return !strncmp(name, wanted, len) && (!name[len] || len == name_without_offset(name));
}

bool filter__passes_lock(const struct filter *filter, const struct row_key *key)
{
	vec__for_each(wanted, &filter->locks) {
		u64 addr;

		if (filter__lock_address(*wanted, &addr) && addr == key->addr)
			return true;
		if (key->lock && (names_lock(*wanted, key->lock) ||
				  names_lock(expand_alias(*wanted), key->lock)))
			return true;
		if (key->cache && **wanted == '&' && !strcmp(*wanted + 1, key->cache))
			return true;
	}
	return !filter->locks.nr;
}

bool filter__rejects_name(const struct filter *filter, const struct row_key *key)
{
	u64 addr;

	vec__for_each(wanted, &filter->locks) {
		if (filter__lock_address(*wanted, &addr))
			return false;
	}
	return !filter__passes_lock(filter, key);
}

bool filter__would_split(const struct filter *filter, const struct row_key *key)
{
	bool may_name_a_part = false;
	u64 addr;

	vec__for_each(wanted, &filter->locks) {
		if (key->lock && !strcmp(*wanted, key->lock))
			return false;
		may_name_a_part |= key->lock ? function_of(*wanted) == key->lock :
					       filter__lock_address(*wanted, &addr);
	}
	return may_name_a_part;
}

/* As in perf, any part of a function's name will do. */
static bool passes_stack(const struct filter *filter, const struct stack *stack)
{
	vec__for_each(wanted, &filter->functions) {
		for (size_t i = 0; i < stack__depth(stack); i++) {
			const char *name = stack->frames[i].name;
			const char *found = strstr(name, *wanted);

			if (found && (size_t)(found - name) < name_without_offset(name))
				return true;
		}
	}
	return !filter->functions.nr;
}

static bool passes_all_but_stack(const struct filter *filter, const struct row_key *key)
{
	return (!filter->sources || (filter->sources & BIT(key->source))) &&
	       filter__passes_type(filter, key->type) && filter__passes_lock(filter, key) &&
	       (!filter->caller || starts_with(stack__caller(key->stack), filter->caller));
}

bool filter__passes(const struct filter *filter, const struct row_key *key)
{
	return passes_all_but_stack(filter, key) && passes_stack(filter, key->stack);
}

bool filter__cannot_decide(const struct filter *filter, const struct row_key *key)
{
	return key->stack && key->stack->is_cut && !passes_stack(filter, key->stack) &&
	       passes_all_but_stack(filter, key);
}

u32 filter__dims(const struct filter *filter)
{
	u32 dims = 0;

	if (filter->caller)
		dims |= DIM_CALLER;
	if (filter->locks.nr)
		dims |= DIM_LOCK | DIM_ADDR;
	if (filter->functions.nr)
		dims |= DIM_CALLER | DIM_STACK;
	return dims;
}

static void describe_list(const char *option, const str_vec *list, FILE *out)
{
	vec__for_each(item, list) {
		if (item == list->at)
			fprintf(out, "%s%s %s", ftell(out) ? " " : "", option, *item);
		else
			fprintf(out, ",%s", *item);
	}
}

const char *filter__describe(const struct filter *filter, const char *before)
{
	struct text_buffer buffer;
	FILE *out = text__open(&buffer);
	const char *text;

	fputs(before ?: "", out);
	describe_list("-Y", &filter->types, out);
	describe_list("-L", &filter->locks, out);
	describe_list("-S", &filter->functions, out);
	text = *text__close(&buffer) ? intern(buffer.data) : NULL;
	free(buffer.data);
	return text;
}

void filter__add(struct filter *filter, const struct filter *from)
{
	vec__for_each(type, &from->types)
		vec__push(&filter->types, *type);
	vec__for_each(lock, &from->locks)
		vec__push(&filter->locks, *lock);
	vec__for_each(function, &from->functions)
		vec__push(&filter->functions, *function);
}

void filter__release(struct filter *filter)
{
	vec__free(&filter->types);
	vec__free(&filter->locks);
	vec__free(&filter->functions);
}
