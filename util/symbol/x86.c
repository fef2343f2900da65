// SPDX-License-Identifier: GPL-2.0
#include "symbol/x86.h"

#include <string.h>

#define OP_CALL 0xe8
#define OP_JUMP 0xe9
#define OP_SHORT_JUMP 0xeb
#define OP_TWO_BYTES 0x0f
#define OP_CONDITIONAL 0x80 /* after OP_TWO_BYTES, with the condition in the low half */

s32 x86__displacement(const u8 *bytes)
{
	s32 value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

const struct binary_symbol *x86__callee(struct binary *binary, u64 return_address)
{
	const u8 *call = binary__bytes(binary, return_address - X86_CALL_SIZE, X86_CALL_SIZE);
	u64 target = call && *call == OP_CALL ? return_address + x86__displacement(call + 1) : 0;
	const struct binary_symbol *callee = target ? binary__symbol_at(binary, target) : NULL;

	return callee && callee->is_function && callee->start == target ? callee : NULL;
}

u64 x86__past_barrier(struct binary *binary, u64 addr)
{
	/* lock addl $0,(%rsp) and lock orq $0,(%rsp), less the 0 */
	static const char *const barriers[] = { "\xf0\x83\x04\x24", "\xf0\x48\x83\x0c\x24" };

	for (size_t i = 0; i < ARRAY_SIZE(barriers); i++) {
		size_t size = strlen(barriers[i]) + 1;
		const u8 *code = binary__bytes(binary, addr, size);

		if (code && !memcmp(code, barriers[i], size))
			return addr + size;
	}
	return addr;
}

bool x86__jumps_to(struct binary *binary, const struct binary_symbol *function, u64 target)
{
	const u8 *code = binary__bytes(binary, function->start, function->size);

	for (u64 i = 0; code && i + 2 <= function->size; i++) {
		bool is_long = code[i] == OP_JUMP || (i && code[i - 1] == OP_TWO_BYTES &&
						      (code[i] & 0xf0) == OP_CONDITIONAL);

		if (code[i] == OP_SHORT_JUMP &&
		    function->start + i + 2 + (signed char)code[i + 1] == target)
			return true;
		if (is_long && i + 5 <= function->size &&
		    function->start + i + 5 + x86__displacement(code + i + 1) == target)
			return true;
	}
	return false;
}

void x86__find_calls(struct binary *binary, u64 start, u64 end, u64 target, u64_vec *calls)
{
	const u8 *code = binary__bytes(binary, start, end - start);

	for (u64 at = start; code && at + X86_CALL_SIZE <= end; at++, code++) {
		if (*code == OP_CALL && at + X86_CALL_SIZE + x86__displacement(code + 1) == target)
			vec__push(calls, at);
	}
}
