// SPDX-License-Identifier: GPL-2.0
/*
 * What CPython's code objects tell of a frame: its function, its line, and what it calls there.
 *
 * A lock is an object with no name. But the bytecode that takes it has the name that the programmer
 * wrote, so that is followed up to the frame's instruction, with names in place of values:
 *
 *   LOAD_FAST self   LOAD_ATTR lock   LOAD_ATTR acquire   LOAD_CONST 5   CALL 1
 *   self             self.lock        self.lock.acquire   (one argument)
 *
 * Any other instruction, and any place where two paths meet, forgets all that came before.
 */
#include "base/cursor.h"
#include "base/intern.h"
#include "base/text.h"
#include "runtime/cpython/cpython.h"

#define MAX_TABLE_BYTES (1 << 20)
#define MAX_PARTS 6
#define MAX_VALUES 16

/* In a string's state. */
#define STRING_STATE 32
#define STRING_WIDTH(state) ((state) >> 2 & 7)
#define STRING_IS_COMPACT BIT(5)
#define STRING_IS_ASCII BIT(6)

enum role {
	LOADS_GLOBAL = 'g',
	LOADS_NAME = 'n',
	LOADS_LOCAL = 'f',
	LOADS_TWO_LOCALS = 'F',
	STORES_AND_LOADS = 's',
	LOADS_ATTRIBUTE = 'a',
	LOADS_FLAGGED_ATTRIBUTE = 'A',
	LOADS_CONSTANT = 'k',
	CALLS = 'c',
	CALLS_WITH_KEYWORDS = 'C',
	MAY_CALL = 'p',
	ENTERS = 'w',
	EXTENDS_ARGUMENT = 'e',
	JUMPS_AHEAD = 'j',
	DOES_NOTHING = '-',
	HIDES_OPCODE = '!',
};

/* A variable, or something else; and then attributes. */
struct value {
	enum {
		OF_NO_VARIABLE,
		OF_GLOBAL,
		OF_LOCAL
	} root;
	u32 variable, attributes[MAX_PARTS], nr_attributes;
	bool is_entered;
};

struct values {
	struct value at[MAX_VALUES];
	size_t nr;
};

static u64 member(struct cpython *py, u64 object, int offset)
{
	return vm_u64(&py->vm.layout, object + offset);
}

static bool read_string(struct cpython *py, u64 object, char text[MAX_VM_NAME])
{
	u32 state = vm_u32(&py->vm.layout, object + STRING_STATE), start = py->offsets[ASCII_DATA];

	/* Other strings keep their UTF-8 form first, and in 3.11 the length of a wide one. */
	if (!(state & STRING_IS_ASCII))
		start += (py->version->minor > 11 ? 2 : 3) * sizeof(u64);
	return (state & STRING_IS_COMPACT) && STRING_WIDTH(state) &&
	       vm__read_text(&py->vm, object + start, member(py, object, OBJECT_LENGTH),
			     STRING_WIDTH(state), text);
}

static bool read_name(struct cpython *py, u64 tuple, u32 index, char text[MAX_VM_NAME])
{
	return index < member(py, tuple, OBJECT_LENGTH) &&
	       read_string(py, member(py, tuple + index * sizeof(u64), py->offsets[TUPLE_ITEMS]),
			   text);
}

/* The caller frees its bytes. It is empty if they cannot be read. */
static struct cursor read_table(struct cpython *py, u64 object, void **bytes)
{
	u64 size = member(py, object, OBJECT_LENGTH);

	*bytes = vm__read_bytes(&py->vm, object + py->offsets[BYTES_DATA], size, MAX_TABLE_BYTES);
	return *bytes ? cursor__over(*bytes, size) : (struct cursor){};
}

/* Both tables have numbers in groups of six bits, with one more that says if another follows. */
#define GROUP_BITS 6
#define GROUP_MASK 63
#define MORE_GROUPS 64
#define STARTS_ENTRY 128

static s64 take_line_change(struct cursor *table)
{
	u64 number = 0;
	u8 byte = MORE_GROUPS;

	for (u32 shift = 0; (byte & MORE_GROUPS) && shift < 32; shift += GROUP_BITS) {
		byte = cursor__u8(table);
		number |= (u64)(byte & GROUP_MASK) << shift;
	}
	return number & 1 ? -(s64)(number >> 1) : (s64)(number >> 1);
}

/* The kinds of entries. Those from the first to the second add their distance from the first. */
#define ONE_LINE 10
#define NO_COLUMNS 13
#define NO_LOCATION 15

/* That of the last instruction up to @unit that has one. */
static s64 line_of(struct cpython *py, u64 code, u32 unit)
{
	s64 line = vm_u32(&py->vm.layout, code + py->offsets[CODE_FIRST_LINE]);
	void *bytes;
	struct cursor table = read_table(
		py, member(py, code, py->offsets[CODE_FILE_NAME] + TO_LINE_TABLE), &bytes);

	for (u64 passed = 0; passed <= unit && cursor__left(&table);) {
		u8 head = cursor__u8(&table), kind = head >> 3 & 15;

		if (!(head & STARTS_ENTRY))
			continue;
		passed += (head & 7) + 1;
		if (kind >= NO_COLUMNS && kind != NO_LOCATION)
			line += take_line_change(&table);
		else if (kind >= ONE_LINE && kind != NO_LOCATION)
			line += kind - ONE_LINE;
	}
	free(bytes);
	return line;
}

static u32 take_number(struct cursor *table)
{
	u32 number = 0;
	u8 byte;

	do {
		byte = cursor__u8(table);
		number = number << GROUP_BITS | (byte & GROUP_MASK);
	} while (byte & MORE_GROUPS);
	return number;
}

/* A frame that has not begun stands before its code. */
static u32 unit_of(struct cpython *py, const struct vm_frame *raw)
{
	u32 unit = (raw->position & ~ENDS_SEGMENT) / CODE_UNIT;

	return unit < member(py, raw->addr, OBJECT_LENGTH) ? unit : 0;
}

u32 cpython__block_depth(struct cpython *py, const struct vm_frame *raw)
{
	u32 unit = unit_of(py, raw), depth = 0;
	void *bytes;
	struct cursor table = read_table(py, member(py, raw->addr, CODE_EXCEPTION_TABLE), &bytes);

	while (!depth && cursor__left(&table)) {
		u32 start = take_number(&table), length = take_number(&table), kept;

		take_number(&table);
		kept = take_number(&table) >> 1;
		if (unit - start < length)
			depth = kept;
	}
	free(bytes);
	return depth;
}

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

		if (role == HIDES_OPCODE)
			return (struct value){};
		next = at + 1 + (version->caches[opcode] - '0');
		argument = argument << 8 | units[at * CODE_UNIT + 1];
		if (is_joined[at])
			values.nr = 0;
		if (role == EXTENDS_ARGUMENT)
			continue;
		if (role == JUMPS_AHEAD && next + argument <= last)
			is_joined[next + argument] = true;
		called = execute(&values, role, argument);
		argument = 0;
	}
	return called;
}

/* The variable and its first @nr attributes. In a method, "self" gives way to the class. */
static const char *spell(struct cpython *py, u64 code, const struct value *value, u32 nr,
			 const char *function)
{
	u64 names = member(py, code, CODE_NAMES);
	const char *end = strrchr(function, '.'), *class = end;
	char part[MAX_VM_NAME], *text;
	const char *name;

	if (value->root == OF_NO_VARIABLE ||
	    !read_name(py,
		       value->root == OF_LOCAL ? member(py, code, py->offsets[CODE_LOCAL_NAMES]) :
						 names,
		       value->variable, part))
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
		char *longer = read_name(py, names, value->attributes[i], part) ?
				       xformat("%s.%s", text, part) :
				       NULL;

		free(text);
		text = longer;
	}
	name = intern(text);
	free(text);
	return name;
}

static void describe_call(struct cpython *py, u64 code, u32 unit, struct user_frame *out)
{
	u8 *units = vm__read_bytes(&py->vm, code + py->offsets[CODE_BYTECODE],
				   (unit + 1ULL) * CODE_UNIT, MAX_TABLE_BYTES);
	bool *is_joined = units ? xzalloc(unit + 1, sizeof(bool)) : NULL;
	struct value called =
		units ? run_to(py->version, units, unit, is_joined) : (struct value){};
	u32 nr = called.nr_attributes;
	char method[MAX_VM_NAME];

	free(is_joined);
	free(units);
	if (called.is_entered) {
		out->lock = spell(py, code, &called, nr, out->function);
	} else if (nr &&
		   read_name(py, member(py, code, CODE_NAMES), called.attributes[nr - 1], method)) {
		out->method = intern(method);
		if (function_is_listed(method, NAMES("acquire", "__enter__", "get", "put")))
			out->lock = spell(py, code, &called, nr - 1, out->function);
	}
}

/* Without its directory, unless that is all that tells which it is. */
static const char *short_name(const char *path)
{
	const char *name = basename(path);

	if (name > path && !strcmp(name, "__init__.py")) {
		for (name--; name > path && name[-1] != '/';)
			name--;
	}
	return intern(name);
}

/* As "flask" for ".../site-packages/flask/app.py". */
static const char *package_of(const char *path)
{
	const char *folder = strstr(path, "-packages/");

	if (!folder)
		return NULL;
	folder += strlen("-packages/");
	return intern_n(folder, strcspn(folder, "/"));
}

bool cpython__describe(struct vm *vm, const struct vm_frame *raw, struct user_frame *out)
{
	struct cpython *py = cpython_of(vm);
	u64 code = raw->addr, strings = code + py->offsets[CODE_FILE_NAME];
	char path[MAX_VM_NAME], function[MAX_VM_NAME];
	u32 unit = unit_of(py, raw);
	s64 line;

	if (member(py, code, OBJECT_TYPE) != py->code_type ||
	    !read_string(py, member(py, strings, 0), path) ||
	    !read_string(py, member(py, strings, TO_QUALIFIED_NAME), function))
		return false;
	out->function = intern(function);
	out->file = short_name(path);
	line = line_of(py, code, unit);
	describe_call(py, code, unit, out);
	/* Only now, since the object may have been freed at any point. */
	if (cpython_code_check(&vm->layout, code) != raw->check)
		return false;
	out->frame.name = internf("%s (%s:%lld)", out->function, out->file, MAX(line, 0));
	out->rule.flags = RULE_STAYS;
	out->is_locking = cpython__is_locking(out);
	out->package = package_of(path);
	out->frame.is_library = out->package || strstr(path, "/lib/python") ||
				strstr(path, "/lib64/python") || starts_with(path, "<frozen ");
	/* The frame that checks what an inlined __init__() returns is the interpreter's own. */
	out->is_glue = !strcmp(path, "__init__");
	return true;
}
