// SPDX-License-Identifier: GPL-2.0
/* Where a binary's calls and jumps go. */
#include "symbol/binary_internal.h"

struct code binary__code(struct binary *binary, u64 addr, u64 size)
{
	return (struct code){ binary__bytes(binary, addr, size), addr, size };
}

const struct binary_symbol *binary__callee(struct binary *binary, u64 return_address)
{
	u64 size = arch__call_size();
	u64 target = arch__call_target(binary__code(binary, return_address - size, size));
	const struct binary_symbol *callee = target ? binary__symbol_at(binary, target) : NULL;

	return callee && callee->is_function && callee->start == target ? callee : NULL;
}

u64 binary__probe_address(struct binary *binary, const struct binary_symbol *function)
{
	struct code code = binary__code(binary, function->start, function->size);
	struct insn first;

	if (arch__decode(&code, &first) && first.kind == INSN_BARRIER)
		return first.addr + first.size;
	return function->start;
}

/* The key of binary->jumps. A target of 0 records that the function has been decoded. */
struct jump {
	u64 function, target;
};

static void read_jumps(struct binary *binary, const struct binary_symbol *function)
{
	struct code code = binary__code(binary, function->start, function->size);
	struct jump jump = { function->start, 0 };
	struct insn insn;

	if (map__find(&binary->jumps, &jump, sizeof(jump)))
		return;
	map__add(&binary->jumps, &jump, sizeof(jump), 0);
	while (arch__decode(&code, &insn)) {
		jump.target = insn.operand;
		if (insn.kind == INSN_JUMP && jump.target - function->start >= function->size)
			map__get(&binary->jumps, &jump, sizeof(jump), 0);
	}
}

bool binary__jumps_to(struct binary *binary, const struct binary_symbol *function, u64 target)
{
	const struct jump jump = { function->start, target };

	read_jumps(binary, function);
	return target && map__find(&binary->jumps, &jump, sizeof(jump));
}

void binary__find_calls(struct binary *binary, u64 start, u64 end, u64 target, insn_vec *calls)
{
	/* @start may be in the middle of an instruction. */
	u64 boundary = binary__function_start(binary, start) ?: start;
	struct code code = binary__code(binary, boundary, end - boundary);
	struct insn insn;

	while (arch__decode(&code, &insn)) {
		if (insn.kind == INSN_CALL && insn.operand == target && insn.addr >= start)
			vec__push(calls, insn);
	}
}
