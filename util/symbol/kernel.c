// SPDX-License-Identifier: GPL-2.0
#include "symbol/kernel.h"
#include "base/intern.h"

#include <string.h>

void kernel_symbols__close(struct kernel_symbols *kernel)
{
	if (!kernel)
		return;
	if (kernel->layout != kernel->names)
		kallsyms__free(kernel->layout);
	kallsyms__free(kernel->names);
	kernel_image__close(kernel->image);
	vec__free(&kernel->modules);
	map__clear(&kernel->frames);
	map__clear(&kernel->first_samples);
	free(kernel);
}

static const char *name_raw(const struct kernel_symbols *kernel, u64 ip)
{
	vec__for_each(module, &kernel->modules) {
		if (ip - module->start < module->size)
			return internf("[%s]+%#llx", module->name, ip - module->start);
	}
	return internf("%#llx", ip);
}

static struct frame name_frame(struct kernel_symbols *kernel, u64 ip)
{
	struct frame frame = { .addr = ip };
	struct ksym sym;

	/* The call is the instruction before, and may be its function's last. */
	if (!kallsyms__find(kernel->names, ip - 1, &sym) || !sym.is_text) {
		frame.name = name_raw(kernel, ip);
		return frame;
	}
	frame.name = internf("%s+%#llx", sym.name, ip - sym.start);
	if (kernel->lines)
		frame.lines = kernel_image__lines(kernel->image, &sym, ip - 1);
	return frame;
}

static struct frame frame_at(struct kernel_symbols *kernel, u64 ip)
{
	struct frame *known = map__get(&kernel->frames, &ip, sizeof(ip), sizeof(*known));

	if (!known->name)
		*known = name_frame(kernel, ip);
	return *known;
}

const struct stack *kernel_symbols__stack(struct kernel_symbols *kernel, const u64 *ips, size_t nr)
{
	struct frame frames[STACK_MAX_DEPTH];

	nr = MIN(nr, STACK_MAX_DEPTH);
	for (size_t i = 0; i < nr; i++)
		frames[i] = frame_at(kernel, ips[i]);
	return stack__intern(frames, nr);
}

const struct stack *kernel_symbols__move_top(struct kernel_symbols *kernel,
					     const struct stack *stack, u64 ip)
{
	struct frame frames[STACK_MAX_DEPTH];

	memcpy(frames, stack->frames, stack->depth * sizeof(*frames));
	frames[0] = frame_at(kernel, ip);
	return stack__intern(frames, stack->depth);
}

u64 kernel_symbols__first_sample(struct kernel_symbols *kernel, u64 ip)
{
	struct ksym sym;
	u64 *first;

	if (!kallsyms__find(kernel->names, ip - 1, &sym) || !sym.is_text)
		return ip;
	first = map__get(&kernel->first_samples, &sym.start, sizeof(sym.start), sizeof(*first));
	*first = *first ?: ip;
	return *first;
}

const char *kernel_symbols__lock_name(struct kernel_symbols *kernel, u64 addr)
{
	const struct kallsyms *syms = kernel->names;
	struct ksym sym;

	if (!kallsyms__find(syms, addr, &sym) || sym.is_text)
		return NULL;
	if (addr == sym.start)
		return intern(sym.name);
	/* Among the few data symbols of a text-only table, the nearest is not the owner. */
	return kallsyms__has_data(syms) ? internf("%s+%#llx", sym.name, addr - sym.start) : NULL;
}
