// SPDX-License-Identifier: GPL-2.0
/* Where a binary's calls and jumps go. */
#include "symbol/binary_internal.h"

/* How far past a symbol nameless code is decoded. */
#define MAX_SWEEP_BYTES 65536

struct code binary__code(struct binary *binary, u64 addr, u64 size)
{
	return (struct code){ binary__bytes(binary, addr, size), addr, size };
}

struct code binary__code_from(struct binary *binary, u64 addr, u64 most)
{
	struct code text = binary__text(binary, addr);

	return text.bytes ? binary__code(binary, addr, MIN(most, text.addr + text.size - addr)) :
			    text;
}

bool binary__insn_at(struct binary *binary, u64 addr, struct insn *insn)
{
	size_t nr;
	const struct binary_symbol *symbols = binary__symbols(binary, &nr);
	struct code code;

	while (nr && (symbols[nr - 1].start > addr || !symbols[nr - 1].is_function))
		nr--;
	code = binary__code_from(binary, nr ? symbols[nr - 1].start : 0, MAX_SWEEP_BYTES);
	while (nr && addr - code.addr < code.size && arch__decode(&code, insn)) {
		if (addr < code.addr)
			return true;
	}
	return false;
}

struct insn binary__find_insn(struct binary *binary, const char *function, enum insn_kind kind,
			      u64 from)
{
	const struct binary_symbol *symbol = binary__next_function(binary, function, NULL);
	struct code code =
		symbol ? binary__code(binary, symbol->start, symbol->size) : (struct code){};
	struct insn insn;

	while (arch__decode(&code, &insn)) {
		if (insn.kind == kind && insn.addr >= from)
			return insn;
	}
	return (struct insn){};
}

u64 binary__call_target(struct binary *binary, u64 return_address)
{
	u64 size = arch__call_size();

	return arch__call_target(binary__code(binary, return_address - size, size));
}

const struct binary_symbol *binary__callee(struct binary *binary, u64 return_address)
{
	u64 target = binary__call_target(binary, return_address);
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
		if (insn.kind != INSN_JUMP || insn.operand - function->start < function->size)
			continue;
		jump.target = insn.operand;
		map__get(&binary->jumps, &jump, sizeof(jump), 0);
		jump.target = binary__function_start(binary, insn.operand);
		map__get(&binary->jumps, &jump, sizeof(jump), 0);
	}
}

bool binary__jumps_to(struct binary *binary, const struct binary_symbol *function, u64 target)
{
	const struct jump jump = { function->start, target };

	read_jumps(binary, function);
	return target && map__find(&binary->jumps, &jump, sizeof(jump));
}

const struct binary_symbol *binary__jumping_function(struct binary *binary, u64 addr)
{
	u64 start = binary__function_start(binary, addr);
	size_t nr;
	const struct binary_symbol *symbols = binary__symbols(binary, &nr);

	for (size_t i = 0; start && i < nr; i++) {
		if (symbols[i].is_function && binary__jumps_to(binary, &symbols[i], start))
			return &symbols[i];
	}
	return NULL;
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
