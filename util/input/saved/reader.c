// SPDX-License-Identifier: GPL-2.0
#include "input/saved/reader.h"
#include "input/saved/names.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void reader__reject(struct reader *r, const char *name)
{
	if (!r->wrong)
		r->wrong = name;
}

const json_t *reader__get(const json_t *object, const char *name)
{
	const json_t *value = json_object_get(object, name);

	return json_is_null(value) ? NULL : value;
}

const json_t *reader__member(struct reader *r, const json_t *object, const char *name,
			     json_type type, bool required)
{
	const json_t *value = reader__get(object, name);

	if (value ? json_typeof(value) == type : !required)
		return value;
	reader__reject(r, name);
	return NULL;
}

/* Programs that compute in floating point write 5.0, or 1.8e+18. */
u64 reader__whole(struct reader *r, const json_t *value, const char *name)
{
	double real = json_number_value(value);

	if (json_is_integer(value) && real >= 0)
		return json_integer_value(value);
	if (json_is_real(value) && real >= 0 && real < 0x1p63 && real == trunc(real))
		return (u64)real;
	reader__reject(r, name);
	return 0;
}

u64 reader__number(struct reader *r, const json_t *object, const char *name)
{
	return reader__get(object, name) ? reader__required_number(r, object, name) : 0;
}

u64 reader__required_number(struct reader *r, const json_t *object, const char *name)
{
	return reader__whole(r, json_object_get(object, name), name);
}

const char *reader__text(struct reader *r, const json_t *object, const char *name)
{
	return intern(json_string_value(reader__member(r, object, name, JSON_STRING, false)));
}

static u64 address_of(struct reader *r, const char *hex, const char *name)
{
	u64 addr = 0;

	if (hex && !parse_hex(hex, &addr))
		reader__reject(r, name);
	return addr;
}

u64 reader__address(struct reader *r, const json_t *object, const char *name)
{
	return address_of(r, json_string_value(reader__member(r, object, name, JSON_STRING, false)),
			  name);
}

static const char *read_lines(const json_t *list)
{
	const char *lines = NULL;

	for (size_t i = 0; i < json_array_size(list) && i < STACK_MAX_DEPTH; i++) {
		char *line = text__escape(json_string_value(json_array_get(list, i)) ?: "?", "");

		lines = lines ? internf("%s\n%.512s", lines, line) : internf("%.512s", line);
		free(line);
	}
	return lines;
}

static const json_t *prefixed(const json_t *object, const char *prefix, const char *name)
{
	char whole[32];

	stpcpy(stpcpy(whole, prefix), name);
	return reader__get(object, whole);
}

const struct stack *reader__stack(struct reader *r, const json_t *object, const char *prefix)
{
	const json_t *names = prefixed(object, prefix, "stack");
	const json_t *addrs = prefixed(object, prefix, "stack_addrs");
	const json_t *lines = prefixed(object, prefix, "lines");
	const char *caller = *prefix ? NULL : reader__text(r, object, "caller");
	size_t depth = names ? MIN(json_array_size(names), STACK_MAX_DEPTH) : caller != NULL;
	const json_t *libraries = prefixed(object, prefix, "stack_libraries");
	struct frame frames[STACK_MAX_DEPTH];

	if (names && !json_is_array(names))
		reader__reject(r, internf("%sstack", prefix));
	for (size_t i = 0; i < depth; i++) {
		frames[i].name =
			names ? intern(json_string_value(json_array_get(names, i))) : caller;
		if (!frames[i].name) {
			reader__reject(r, internf("%sstack", prefix));
			return NULL;
		}
		frames[i].addr = address_of(r,
					    names ? json_string_value(json_array_get(addrs, i)) :
						    reader__text(r, object, "caller_addr"),
					    "stack_addrs");
		frames[i].lines = read_lines(json_array_get(lines, i));
		frames[i].is_library = false;
		saved__name_frame(&frames[i]);
	}
	for (size_t i = 0; i < json_array_size(libraries); i++) {
		u64 index = json_integer_value(json_array_get(libraries, i));

		if (index < depth)
			frames[index].is_library = true;
	}
	if (json_is_true(prefixed(object, prefix, "stack_cut")))
		return stack__mark_cut(stack__intern(frames, depth));
	return stack__intern(frames, depth);
}
