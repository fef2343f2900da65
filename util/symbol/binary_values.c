// SPDX-License-Identifier: GPL-2.0
/* Where a binary's functions keep their values. */
#include "base/intern.h"
#include "symbol/binary_internal.h"

#include <string.h>

#define MAX_COLD_BYTES 8192

/* "f.isra.0" or "f.constprop.0" has other arguments. */
static bool is_whole_function(const struct binary_symbol *symbol)
{
	const char *name = symbol->name;

	return symbol->is_function && !strstr(name, ".isra") && !strstr(name, ".constprop") &&
	       !strstr(name, ".part") && !strstr(name, ".specialized") && !strstr(name, ".argprom");
}

/* "f.cold" is not entered by a call, and has no name if the file is stripped. */
static const struct binary_symbol *function_of_part(struct binary *binary, u64 addr)
{
	const struct binary_symbol *part = binary__symbol_at(binary, addr);
	const char *suffix = part ? strstr(part->name, ".cold") : NULL;

	if (!part)
		return binary__jumping_function(binary, addr);
	return suffix ? binary__symbol_named(binary, intern_n(part->name, suffix - part->name)) :
			part;
}

struct kept_value binary__find_argument(struct binary *binary, u64 return_address,
					unsigned int index)
{
	const u64 key[] = { return_address, index };
	struct kept_value *kept = map__find(&binary->arguments, key, sizeof(key));
	const struct binary_symbol *function;
	struct code cold = {};
	u64 start;

	if (kept)
		return *kept;
	kept = map__add(&binary->arguments, key, sizeof(key), sizeof(*kept));
	function =
		binary__has_changed(binary) ? NULL : function_of_part(binary, return_address - 1);
	if (!function || !is_whole_function(function))
		return *kept;
	start = binary__function_start(binary, return_address - 1);
	if (start && start != function->start)
		cold = binary__code_from(binary, start, MAX_COLD_BYTES);
	*kept = arch__find_argument(binary__code(binary, function->start, function->size), cold,
				    return_address, index);
	return *kept;
}

struct kept_value binary__find_saved(struct binary *binary, u64 addr, unsigned int index)
{
	Dwarf_Addr bias = 0;
	Dwarf_CFI *table =
		binary__has_changed(binary) ? NULL : dwfl_module_eh_cfi(binary->module, &bias);
	struct kept_value kept;
	Dwarf_Frame *row;

	if (!table || dwarf_cfi_addrframe(table, addr - bias, &row))
		return (struct kept_value){};
	kept = arch__find_saved(row, addr - bias, index);
	free(row);
	return kept;
}

u64 binary__first_counter(struct binary *binary, u64 addr)
{
	const struct binary_symbol *function = binary__symbol_at(binary, addr);
	u64 *offset = map__find(&binary->counters, &addr, sizeof(addr));
	struct code code = {};
	struct insn insn;

	if (offset)
		return *offset;
	offset = map__add(&binary->counters, &addr, sizeof(addr), sizeof(*offset));
	if (function && !binary__has_changed(binary))
		code = binary__code(binary, function->start, function->size);
	while (!*offset && arch__decode(&code, &insn)) {
		if (insn.kind == INSN_ADD_TO_MEMBER)
			*offset = insn.operand;
	}
	return *offset;
}
