// SPDX-License-Identifier: GPL-2.0
/*
 * What a frame of CPython's calls, and its name for the lock that it takes.
 *
 * A lock is an object with no name. But the bytecode that takes it has the name that the programmer
 * wrote, so that is followed up to the frame's instruction, with names in place of values:
 *
 *   LOAD_FAST self   LOAD_ATTR lock   LOAD_ATTR acquire   LOAD_CONST 5   CALL 1
 *   self             self.lock        self.lock.acquire   (one argument)
 *
 * Any other instruction, and any place where two paths meet, forgets all that came before.
 */
#include "base/intern.h"
#include "base/text.h"
#include "runtime/cpython/cpython.h"

#include <string.h>

#define MAX_BYTECODE_BYTES (1 << 20)
#define MAX_PARTS 6
#define MAX_VALUES 16

enum role {
	LOADS_GLOBAL = 'g',
	LOADS_NAME = 'n',
	LOADS_LOCAL = 'f',
	LOADS_CELL = 'd',
	LOADS_TWO_LOCALS = 'F',
	STORES_AND_LOADS = 's',
	LOADS_ATTRIBUTE = 'a',
	LOADS_FLAGGED_ATTRIBUTE = 'A',
	LOADS_CONSTANT = 'k',
	CALLS = 'c',
	CALLS_WITH_KEYWORDS = 'C',
	MAY_CALL = 'p',
	ENTERS = 'w',
	ITERATES = 'i',
	EXTENDS_ARGUMENT = 'e',
	JUMPS_AHEAD = 'j',
	JUMPS_TO = 'J',
	DOES_NOTHING = '-',
	HIDES_OPCODE = '!',
};

/* A variable, or something else; and then attributes. */
struct value {
	enum {
		OF_NO_VARIABLE,
		OF_GLOBAL,
		OF_LOCAL,
		OF_CELL,
	} root;
	u32 variable, attributes[MAX_PARTS], nr_attributes;
	bool is_entered, is_iterated;
};

struct values {
	struct value at[MAX_VALUES];
	size_t nr;
};

static void push(struct values *values, struct value value)
{
	if (values->nr == MAX_VALUES)
		values->nr = 0;
	values->at[values->nr++] = value;
}

static struct value pop(struct values *values)
{
	return values->nr ? values->at[--values->nr] : (struct value){};
}

static struct value local(u32 index)
{
	return (struct value){ .root = OF_LOCAL, .variable = index };
}

static struct value attribute(struct value value, u32 index)
{
	if (value.nr_attributes == MAX_PARTS)
		value = (struct value){};
	value.attributes[value.nr_attributes++] = index;
	return value;
}

/* Returns what the instruction calls or enters, if it does. */
static struct value execute(struct values *values, enum role role, u32 argument)
{
	struct value called = {};
	struct values rest;

	switch (role) {
	case LOADS_GLOBAL:
	case LOADS_NAME:
		push(values, (struct value){ .root = OF_GLOBAL,
					     .variable = argument >> (role == LOADS_GLOBAL) });
		break;
	case LOADS_LOCAL:
		push(values, local(argument));
		break;
	case LOADS_CELL:
		push(values, (struct value){ .root = OF_CELL, .variable = argument });
		break;
	case LOADS_TWO_LOCALS:
		push(values, local(argument >> 4));
		push(values, local(argument & 15));
		break;
	case STORES_AND_LOADS:
		pop(values);
		push(values, local(argument & 15));
		break;
	case LOADS_ATTRIBUTE:
	case LOADS_FLAGGED_ATTRIBUTE:
		push(values, attribute(pop(values), argument >> (role == LOADS_FLAGGED_ATTRIBUTE)));
		break;
	case LOADS_CONSTANT:
		push(values, (struct value){});
		break;
	case CALLS:
	case CALLS_WITH_KEYWORDS:
		values->nr -= MIN(values->nr, (u64)argument + (role == CALLS_WITH_KEYWORDS));
		called = pop(values);
		push(values, (struct value){});
		break;
	case MAY_CALL:
		rest = *values;
		return execute(&rest, CALLS, argument);
	case ENTERS:
		called = pop(values);
		called.is_entered = true;
		push(values, called);
		break;
	case ITERATES:
		called.is_iterated = true;
		values->nr = 0;
		break;
	case DOES_NOTHING:
		break;
	default:
		values->nr = 0;
	}
	return called;
}

/* @is_joined has room for the units up to @last, and gets those that a jump leads to. */
static struct value run_to(const struct cpython_version *version, const u8 *units, u32 last,
			   bool *is_joined)
{
	struct values values = {};
	struct value called = {};
	u32 argument = 0;

	for (u64 at = 0, next; at <= last; at = next) {
		u8 opcode = units[at * CODE_UNIT];
		enum role role = (u8)version->roles[opcode];
		u64 target;

		if (role == HIDES_OPCODE)
			return (struct value){};
		next = at + 1 + (version->caches ? version->caches[opcode] - '0' : 0);
		argument = argument << 8 | units[at * CODE_UNIT + 1];
		if (is_joined[at])
			values.nr = 0;
		if (role == EXTENDS_ARGUMENT)
			continue;
		/* Up to 3.9 a jump counts in bytes. */
		target = (role == JUMPS_AHEAD ? next : 0) + (argument >> (version->minor <= 9));
		if ((role == JUMPS_AHEAD || role == JUMPS_TO) && target <= last)
			is_joined[target] = true;
		called = execute(&values, role, argument);
		argument = 0;
	}
	return called;
}

static bool read_name(struct cpython *py, u64 code, enum cpython_member names, u64 index,
		      char text[MAX_VM_NAME])
{
	return cpython__read_string(py, cpython__item(py, cpython__member(py, code, names), index),
				    text);
}

static bool read_variable(struct cpython *py, u64 code, const struct value *value,
			  char text[MAX_VM_NAME])
{
	u64 nr_cells;

	if (value->root != OF_CELL)
		return value->root != OF_NO_VARIABLE &&
		       read_name(py, code, value->root == OF_LOCAL ? CODE_LOCAL_NAMES : CODE_NAMES,
				 value->variable, text);
	nr_cells = cpython__length(py, cpython__member(py, code, CODE_CELL_NAMES));
	return read_name(py, code, CODE_CELL_NAMES, value->variable, text) ||
	       read_name(py, code, CODE_FREE_NAMES, value->variable - nr_cells, text);
}

/* The variable and its first @nr attributes. In a method, "self" gives way to the class. */
static const char *spell(struct cpython *py, u64 code, const struct value *value, u32 nr,
			 const char *function)
{
	const char *end = strrchr(function, '.'), *class = end;
	char part[MAX_VM_NAME], *text;
	const char *name;

	if (!read_variable(py, code, value, part))
		return NULL;
	while (class && class > function && class[-1] != '.')
		class --;
	/* An object that passes the call on is not the lock. */
	if (!nr && !strcmp(part, "self"))
		return NULL;
	if (class && *class != '<' && !strcmp(part, "self"))
		text = xformat("%.*s", (int)(end - class), class);
	else
		text = xstrcopy(part);
	for (u32 i = 0; text && i < nr; i++) {
		char *longer = read_name(py, code, CODE_NAMES, value->attributes[i], part) ?
				       xformat("%s.%s", text, part) :
				       NULL;

		free(text);
		text = longer;
	}
	name = intern(text);
	free(text);
	return name;
}

void cpython__describe_call(struct cpython *py, u64 code, u64 bytecode, u32 unit,
			    struct user_frame *out)
{
	u8 *units =
		vm__read_bytes(&py->vm, bytecode, (unit + 1ULL) * CODE_UNIT, MAX_BYTECODE_BYTES);
	bool *is_joined = units ? xzalloc(unit + 1, sizeof(bool)) : NULL;
	struct value called =
		units ? run_to(py->version, units, unit, is_joined) : (struct value){};
	u32 nr = called.nr_attributes;
	char method[MAX_VM_NAME];

	free(is_joined);
	free(units);
	/* As over iter(queue.get, None). */
	if (called.is_iterated) {
		out->method = intern("get");
	} else if (called.is_entered) {
		out->lock = spell(py, code, &called, nr, out->function);
	} else if (nr && read_name(py, code, CODE_NAMES, called.attributes[nr - 1], method)) {
		out->method = intern(method);
		if (function_is_listed(method, NAMES("acquire", "__enter__", "get", "put")))
			out->lock = spell(py, code, &called, nr - 1, out->function);
	}
}
