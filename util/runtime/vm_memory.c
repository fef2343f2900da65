// SPDX-License-Identifier: GPL-2.0
/* Reads the memory of a virtual machine. */
#include "runtime/vm.h"

#include <iconv.h>
#include <string.h>

void vm_read(const struct vm_layout *vm, __u64 addr, void *to, __u32 size)
{
	if (addr < LOWEST_ADDRESS || process__read(vm->pid, addr, to, size) != size)
		memset(to, 0, size);
}

void *vm__read_bytes(const struct vm *vm, u64 addr, u64 size, u64 most)
{
	void *bytes = size <= most ? xzalloc(size + 1, 1) : NULL;

	if (!bytes || process__read(vm->layout.pid, addr, bytes, size) == size)
		return bytes;
	free(bytes);
	return NULL;
}

u64 vm__symbol(const struct loaded_object *object, const char *name)
{
	const struct binary_symbol *symbol = binary__symbol_named(object->file->binary, name);

	return symbol ? object->bias + symbol->start : 0;
}

bool vm__read_c_string(const struct vm *vm, u64 addr, char *text, size_t size)
{
	if (memchr(text, 0, process__read(vm->layout.pid, addr, text, size)))
		return true;
	*text = '\0';
	return false;
}

bool vm__read_text(const struct vm *vm, u64 addr, u64 length, u32 width, char text[MAX_VM_NAME])
{
	size_t nr = MIN(length, MAX_VM_NAME), room = MAX_VM_NAME - 1, size = nr * sizeof(wchar_t);
	u8 *units = width <= sizeof(wchar_t) ? vm__read_bytes(vm, addr, nr * width, ~0ULL) : NULL;
	wchar_t characters[MAX_VM_NAME] = {};
	char *from = (char *)characters;
	iconv_t converter;

	*text = '\0';
	if (!units)
		return false;
	for (size_t i = 0; i < nr; i++)
		memcpy(&characters[i], units + i * width, width);
	free(units);
	/* It stops at what is no character, such as half of a surrogate pair. */
	converter = iconv_open("UTF-8", "WCHAR_T");
	if (converter == (iconv_t)-1)
		out_of_memory();
	iconv(converter, &from, &size, &text, &room);
	iconv_close(converter);
	*text = '\0';
	return true;
}
