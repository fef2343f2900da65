// SPDX-License-Identifier: GPL-2.0
/* Reads CRuby's strings, arrays and ids. */
#include "runtime/cruby/cruby.h"

#include <string.h>

#define VALUE_IS_STRING 0x05
#define VALUE_IS_ARRAY 0x07
/* One flag has both meanings. */
#define STRING_IS_APART BIT(13)
#define ARRAY_IS_EMBEDDED BIT(13)
#define STRING_LENGTH 16
#define ARRAY_EMBEDDED 16
#define ARRAY_POINTER 32

/* The names of ids are in arrays of so many pairs: a String, and its Symbol. */
#define IDS_IN_ARRAY 512
#define ID_SCOPE_BITS 4

bool cruby__read_string(const struct cruby *rb, u64 object, char text[MAX_VM_NAME])
{
	const struct vm_layout *vm = &rb->vm.layout;
	u64 flags = vm_u64(vm, object), length;

	if ((flags & VALUE_TYPE_MASK) != VALUE_IS_STRING)
		return false;
	if (!(flags & STRING_IS_APART))
		return vm__read_c_string(&rb->vm, object + rb->offsets[RB_STRING_EMBEDDED], text,
					 MAX_VM_NAME);
	length = vm_u64(vm, object + STRING_LENGTH);
	length = MIN(length, MAX_VM_NAME - 1);
	vm_read(vm, cruby__member(rb, object, RB_STRING_POINTER), text, length);
	text[length] = '\0';
	return *text;
}

bool cruby__is_array(const struct cruby *rb, u64 object)
{
	return (vm_u8(&rb->vm.layout, object) & VALUE_TYPE_MASK) == VALUE_IS_ARRAY;
}

u64 cruby__item(const struct cruby *rb, u64 array, u64 index)
{
	const struct vm_layout *vm = &rb->vm.layout;
	u64 items = array + ARRAY_EMBEDDED;

	if (!cruby__is_array(rb, array))
		return 0;
	if (!(vm_u64(vm, array) & ARRAY_IS_EMBEDDED))
		items = vm_u64(vm, array + ARRAY_POINTER);
	return vm_u64(vm, items + index * sizeof(u64));
}

bool cruby__read_id(const struct cruby *rb, u64 names, u32 id, char text[MAX_VM_NAME])
{
	u64 serial = id > rb->offsets[RB_LAST_OPERATOR] ? id >> ID_SCOPE_BITS : id;
	u64 pairs = cruby__item(rb, names, serial / IDS_IN_ARRAY);

	return cruby__read_string(rb, cruby__item(rb, pairs, serial % IDS_IN_ARRAY * 2), text);
}
