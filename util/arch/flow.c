// SPDX-License-Identifier: GPL-2.0
#include "arch/flow.h"
#include "base/map.h"
#include "base/vec.h"

#include <string.h>

#define MAX_FUNCTION_BYTES 65536

struct flow {
	const struct flow_ops *ops;
	struct code function, cold;
	struct map states; /* before each instruction that has been reached, by its address */
	u64_vec pending;
};

/* From @addr on; of size 0 if that is in neither part of the function. */
static struct code code_at(const struct flow *flow, u64 addr)
{
	struct code part =
		addr - flow->function.addr < flow->function.size ? flow->function : flow->cold;
	u64 into = addr - part.addr;

	if (into >= part.size)
		return (struct code){};
	return (struct code){ part.bytes + into, addr, part.size - into };
}

static void reach(struct flow *flow, u64 addr, const void *state)
{
	void *known = map__find(&flow->states, &addr, sizeof(addr));
	size_t size = flow->ops->state_size;

	if (!code_at(flow, addr).size || (known && !flow->ops->keep_common(known, state)))
		return;
	if (!known)
		memcpy(map__add(&flow->states, &addr, sizeof(addr), size), state, size);
	vec__push(&flow->pending, addr);
}

void flow__follow(const struct flow_ops *ops, struct code function, struct code cold,
		  u64 return_address, void *state)
{
	struct flow flow = { .ops = ops, .function = function, .cold = cold };
	void *now = xzalloc(1, ops->state_size);

	if (function.bytes && function.size <= MAX_FUNCTION_BYTES)
		reach(&flow, function.addr, state);
	memset(state, 0, ops->state_size);
	while (flow.pending.nr) {
		u64 addr = flow.pending.at[--flow.pending.nr];
		const cs_insn *raw = capstone__decode(code_at(&flow, addr));
		struct exits exits;

		if (!raw)
			continue;
		memcpy(now, map__find(&flow.states, &addr, sizeof(addr)), ops->state_size);
		exits = ops->execute(now, raw);
		if (exits.is_call && addr + raw->size == return_address)
			memcpy(state, now, ops->state_size);
		if (exits.target)
			reach(&flow, exits.target, now);
		if (exits.goes_on)
			reach(&flow, addr + raw->size, now);
	}
	map__clear(&flow.states);
	vec__free(&flow.pending);
	free(now);
}
