// SPDX-License-Identifier: GPL-2.0
/* What CPython's code objects tell of a frame: its function and its line. */
#include "base/cursor.h"
#include "base/intern.h"
#include "base/text.h"
#include "runtime/cpython/cpython.h"

#define MAX_TABLE_BYTES (1 << 20)

#define MAX_BLOCKS 20
#define BLOCK_BYTES 12

/* In a string's state, from its width on. */
#define STRING_WIDTH(state) ((state)&7)
#define STRING_IS_COMPACT BIT(3)
#define STRING_IS_ASCII BIT(4)

bool cpython__read_string(const struct cpython *py, u64 object, char text[MAX_VM_NAME])
{
	u32 state = (u32)cpython__member(py, object, STRING_STATE) >>
		    (py->offsets[STRING_WIDTH_BIT] % 32);

	return (state & STRING_IS_COMPACT) && STRING_WIDTH(state) &&
	       vm__read_text(
		       &py->vm,
		       object + py->offsets[state & STRING_IS_ASCII ? ASCII_DATA : OTHER_TEXT_DATA],
		       cpython__length(py, object), STRING_WIDTH(state), text);
}

/* The caller frees its bytes. It is empty if they cannot be read. */
static struct cursor read_table(struct cpython *py, u64 code, enum cpython_member member,
				void **bytes)
{
	u64 object = cpython__member(py, code, member), size = cpython__length(py, object);

	*bytes = vm__read_bytes(&py->vm, object + py->offsets[BYTES_DATA], size, MAX_TABLE_BYTES);
	return *bytes ? cursor__over(*bytes, size) : (struct cursor){};
}

/* From 3.11 on, both tables have numbers in groups of six bits, with one more that says if another
 * follows. */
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

/* From the first line to that of the last instruction up to @unit that has one. */
static s64 lines_up_to(struct cursor table, u32 unit)
{
	s64 line = 0;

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
	return line;
}

#define NO_OLD_LINE (-128)

/* Before, an entry is a number of bytes and a change of line. In 3.10 the change comes before them.
 */
static s64 old_lines_up_to(struct cursor table, u32 unit, bool changes_first)
{
	s64 line = 0;

	for (u64 passed = 0; cursor__left(&table);) {
		u64 end = passed + cursor__u8(&table);
		int8_t change = (int8_t)cursor__u8(&table);

		if ((changes_first ? passed : end) > (u64)unit * CODE_UNIT)
			break;
		line += changes_first && change == NO_OLD_LINE ? 0 : change;
		passed = end;
	}
	return line;
}

static s64 line_of(struct cpython *py, u64 code, u32 unit)
{
	s64 line = (u32)cpython__member(py, code, CODE_FIRST_LINE);
	u32 minor = py->version->minor;
	void *bytes;
	struct cursor table = read_table(py, code, CODE_LINES, &bytes);

	line += minor >= 11 ? lines_up_to(table, unit) : old_lines_up_to(table, unit, minor == 10);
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

/* Where it is, and how many units it has. */
static u64 bytecode_of(struct cpython *py, u64 code, u64 *nr)
{
	u64 bytes;

	if (py->version->minor >= 11) {
		*nr = cpython__length(py, code);
		return code + py->offsets[CODE_BYTECODE];
	}
	bytes = cpython__member(py, code, CODE_BYTECODE);
	*nr = cpython__length(py, bytes) / CODE_UNIT;
	return bytes + py->offsets[BYTES_DATA];
}

/* A frame that has not begun stands before its code. */
static u32 unit_of(struct cpython *py, const struct vm_frame *raw)
{
	u32 unit = (raw->position & ~ENDS_SEGMENT) / CODE_UNIT;
	u64 nr;

	bytecode_of(py, raw->addr, &nr);
	return unit < nr ? unit : 0;
}

u32 cpython__block_depth(struct cpython *py, u64 frame, const struct vm_frame *raw)
{
	u32 unit, depth = 0;
	struct cursor table;
	void *bytes;

	if (py->offsets[FRAME_NR_BLOCKS]) {
		u64 last = (u32)cpython__member(py, frame, FRAME_NR_BLOCKS) - 1;

		return last < MAX_BLOCKS ? cpython__member(py, frame + last * BLOCK_BYTES,
							   FRAME_FIRST_BLOCK_DEPTH) :
					   0;
	}
	unit = unit_of(py, raw);
	table = read_table(py, raw->addr, CODE_EXCEPTIONS, &bytes);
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

static bool describe_type(struct cpython *py, const struct vm_frame *raw, struct user_frame *out)
{
	u64 text = vm_u64(&py->vm.layout, raw->addr + py->vm.layout.cpython.type_name);
	char name[MAX_VM_NAME];

	if ((u32)text != raw->check || !vm__read_c_string(&py->vm, text, name, sizeof(name)))
		return false;
	out->function = internf("%s object", name);
	return true;
}

bool cpython__describe(struct vm *vm, const struct vm_frame *raw, struct user_frame *out)
{
	struct cpython *py = cpython_of(vm);
	char path[MAX_VM_NAME], function[MAX_VM_NAME];
	u64 code = raw->addr, nr;
	u32 unit;
	s64 line;

	if (raw->position == OF_TYPE)
		return describe_type(py, raw, out);
	if (cpython__member(py, code, OBJECT_TYPE) != py->code_type ||
	    !cpython__read_string(py, cpython__member(py, code, CODE_FILE_NAME), path) ||
	    !cpython__read_string(py, cpython__member(py, code, CODE_NAME), function))
		return false;
	if (raw->scope)
		cpython__qualify(py, raw, function);
	out->function = intern(function);
	out->file = short_name(path);
	unit = unit_of(py, raw);
	line = line_of(py, code, unit);
	cpython__describe_call(py, code, bytecode_of(py, code, &nr), unit, out);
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
