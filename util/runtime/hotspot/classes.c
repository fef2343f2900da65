// SPDX-License-Identifier: GPL-2.0
/* The names of HotSpot's classes, methods and fields. */
#include "base/intern.h"
#include "bpf_skel/vm/hotspot.h"
#include "runtime/hotspot/hotspot.h"

#include <string.h>

#define ARRAY_DATA 4 /* after the length, in the machine's own arrays */
#define MAX_FIELD_BYTES 65536

/* Up to 20, a field is so many numbers of 16 bits, and its offset has a tag below it. */
#define FIELD_SLOTS 6
#define SLOT_NAME 1
#define SLOT_OFFSET 4
#define OFFSET_TAG_BITS 2

/* From then on, each of these flags adds a number to its record. */
#define FIELD_HAS_VALUE BIT(0)
#define FIELD_IS_GENERIC BIT(2)
#define FIELD_IS_CONTENDED BIT(4)

#define NUMBER_BYTES 5
#define NUMBER_SHIFT 6
#define FIRST_HIGH_BYTE 192

u32 hotspot__take_number(const struct hotspot *hs, struct cursor *stream)
{
	/* From 20 on, no byte is 0. */
	u32 least = hs->version >= 20, number = 0;

	for (u32 i = 0; i < NUMBER_BYTES; i++) {
		u8 byte = cursor__u8(stream);

		number += (byte - least) << (i * NUMBER_SHIFT);
		if (byte < FIRST_HIGH_BYTE)
			break;
	}
	return number;
}

/* A name has no control characters, and most memory that is no symbol has. */
static bool read_symbol(const struct hotspot *hs, u64 symbol, char text[MAX_VM_NAME])
{
	size_t length = hotspot__read(hs, symbol, HS_SYMBOL_LENGTH);

	length = MIN(length, MAX_VM_NAME - 1);
	vm_read(&hs->vm.layout, symbol + hotspot__at(hs, HS_SYMBOL_TEXT), text, length);
	text[length] = '\0';
	for (size_t i = 0; i < length; i++) {
		if ((u8)text[i] < ' ')
			return false;
	}
	return length;
}

static bool read_constant(const struct hotspot *hs, u64 pool, u32 index, char text[MAX_VM_NAME])
{
	u64 slot = pool + hotspot__at(hs, HS_POOL_SIZE) + index * sizeof(u64);

	return index < hotspot__read(hs, pool, HS_POOL_LENGTH) &&
	       read_symbol(hs, vm_u64(&hs->vm.layout, slot), text);
}

static bool read_class_name(const struct hotspot *hs, u64 class, char name[MAX_VM_NAME])
{
	/* Generated classes are numbered in the order of their making, or have their address. */
	static const char *const numbered[] = { "$$Lambda", "/$Proxy" };
	char *address;

	if (!read_symbol(hs, hotspot__read(hs, class, HS_CLASS_NAME), name))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(numbered); i++) {
		char *mark = strstr(name, numbered[i]);

		if (mark && strchr("$+/0123456789", mark[strlen(numbered[i])]))
			mark[strlen(numbered[i])] = '\0';
	}
	address = strstr(name, "+0x");
	if (address)
		*address = '\0';
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return true;
}

const char *hotspot__class_name(const struct hotspot *hs, u64 class)
{
	char name[MAX_VM_NAME];

	return read_class_name(hs, class, name) ? intern(name) : NULL;
}

bool hotspot__read_string(const struct hotspot *hs, u64 string, char text[MAX_VM_NAME])
{
	const struct vm_layout *vm = &hs->vm.layout;
	u64 array = hotspot_field(vm, string, hs->string_bytes);
	u32 length = vm_u32(vm, array + hs->array_length), width = 2;

	/* From Java 9 on it is an array of bytes, with one or two for a character. */
	if (hs->string_coder) {
		width = vm_u8(vm, string + hs->string_coder) ? 2 : 1;
		length /= width;
	}
	return array && hotspot_class_of(vm, string) == hotspot__read(hs, 0, HS_STRING_CLASS) &&
	       vm__read_text(&hs->vm, array + hs->array_bytes, length, width, text);
}

u64 hotspot__class_of_method(const struct hotspot *hs, u64 method)
{
	u64 pool = hotspot__read(hs, hotspot__read(hs, method, HS_CONST_METHOD), HS_METHOD_POOL);

	return hotspot__read(hs, pool, HS_POOL_CLASS);
}

const char *hotspot__method_name(const struct hotspot *hs, u64 method)
{
	u64 constant = hotspot__read(hs, method, HS_CONST_METHOD);
	u64 pool = hotspot__read(hs, constant, HS_METHOD_POOL);
	char class[MAX_VM_NAME], name[MAX_VM_NAME];

	if (!read_constant(hs, pool, hotspot__read(hs, constant, HS_METHOD_NAME), name) ||
	    !read_class_name(hs, hotspot__read(hs, pool, HS_POOL_CLASS), class))
		return NULL;
	return internf("%s.%s", class, name);
}

struct field {
	u32 name, offset;
};

static struct field take_slots(struct cursor *fields)
{
	u16 slots[FIELD_SLOTS];

	for (size_t i = 0; i < FIELD_SLOTS; i++)
		slots[i] = cursor__u16(fields);
	return (struct field){ slots[SLOT_NAME],
			       ((u32)slots[SLOT_OFFSET + 1] << 16 | slots[SLOT_OFFSET]) >>
				       OFFSET_TAG_BITS };
}

/* Its name, signature, offset, modifiers and flags. */
static struct field take_record(const struct hotspot *hs, struct cursor *fields)
{
	u32 numbers[5];

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		numbers[i] = hotspot__take_number(hs, fields);
	for (int more = __builtin_popcount(
		     numbers[4] & (FIELD_HAS_VALUE | FIELD_IS_GENERIC | FIELD_IS_CONTENDED));
	     more; more--)
		hotspot__take_number(hs, fields);
	return (struct field){ numbers[0], numbers[2] };
}

u32 hotspot__field_offset(const struct hotspot *hs, u64 class, const char *name)
{
	bool is_stream = hotspot__has(hs, HS_FIELD_STREAM);
	u64 array = hotspot__read(hs, class, is_stream ? HS_FIELD_STREAM : HS_FIELD_ARRAY);
	u64 size = vm_u32(&hs->vm.layout, array) * (is_stream ? sizeof(u8) : sizeof(u16));
	void *bytes = vm__read_bytes(&hs->vm, array + ARRAY_DATA, size, MAX_FIELD_BYTES);
	struct cursor fields = bytes ? cursor__over(bytes, size) : (struct cursor){};
	u64 pool = hotspot__read(hs, class, HS_CLASS_POOL);
	char text[MAX_VM_NAME];
	u32 offset = 0;

	/* The numbers of its own fields and of the machine's, which come last. */
	for (int i = 0; is_stream && i < 2; i++)
		hotspot__take_number(hs, &fields);
	while (!offset && cursor__left(&fields)) {
		struct field field = is_stream ? take_record(hs, &fields) : take_slots(&fields);

		if (!fields.overrun && read_constant(hs, pool, field.name, text) &&
		    !strcmp(text, name))
			offset = field.offset;
	}
	free(bytes);
	return offset <= UINT16_MAX ? offset : 0;
}
