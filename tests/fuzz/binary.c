// SPDX-License-Identifier: GPL-2.0
/* What we read ourselves of a traced program's file: unwind tables and machine code. */
#include "locks/postgres/names.h"

#include "target.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct binary *binary = binary__open_fd(file_of(data, size), "input");
	const struct binary_symbol *symbols;
	struct pg_names names;
	insn_vec calls = {};
	size_t nr;

	if (!binary)
		return 0;
	symbols = binary__symbols(binary, &nr);
	for (size_t i = 0; i < nr && i < 16; i++) {
		u64 start = symbols[i].start, end = start + symbols[i].size;

		binary__jumps_to(binary, &symbols[i], binary__function_start(binary, end));
		binary__find_calls(binary, start, end, binary__probe_address(binary, &symbols[i]),
				   &calls);
		binary__callee(binary, end);
		binary__unwind_rule(binary, start);
	}
	binary__links(binary);
	pg_names__init(&names, binary);
	pg_names__release(&names);
	vec__free(&calls);
	binary__close(binary);
	return 0;
}
