// SPDX-License-Identifier: GPL-2.0
/*
 * Unwinds and names the stacks of user programs.
 *
 * Frame pointers are absent at plain -O2, and where present they miss the function that takes the
 * lock. The unwind table has neither fault, and for one return address it comes down to a struct
 * unwind_rule: a register and two offsets. That is simple enough for BPF to follow too. So only a
 * stack with a new address is copied out and unwound here, and its rules then go to the kernel.
 *
 * An address is described once for each file, and cached again for each process. A return address
 * is looked up less one, since a call can be its function's last instruction. Nothing is guessed:
 * an address with no rule ends the stack.
 */
#include "symbol/user_stack.h"
#include "base/intern.h"
#include "model/finding.h"
#include "model/stripped.h"

#include <string.h>

/* Not its address: names are kept for good, and every process has new addresses. */
#define UNMAPPED_NAME "[in no file]"

static void describe(struct user_frame *out, struct mapped_file *file,
		     const struct user_namer *namer, u64 addr)
{
	struct binary *binary = file->binary;
	const struct binary_symbol *sym = binary__symbol_at(binary, addr - 1),
				   *callee = binary__has_changed(binary) ?
						     NULL :
						     binary__callee(binary, addr);

	bool has_lines = namer->lines || (namer->cheap_lines && binary__has_cheap_lines(binary));

	out->file = file->name;
	out->has_own_libc = !binary__links(binary)->needed.nr;
	out->frame.addr = addr;
	if (sym) {
		out->function = demangle(sym->name);
		out->frame.name = internf("%s+%#llx", out->function, addr - sym->start);
	} else {
		out->frame.name = internf("%s+%#llx", out->file, addr);
		out->is_stub = binary__is_stub(binary, addr - 1);
		stripped_files__add((struct stripped_file){
			file->name, binary__path(binary),
			*binary__build_id(binary) ? intern(binary__build_id(binary)) : NULL });
	}
	if (has_lines)
		out->frame.lines = binary__lines(binary, addr - 1);
	if (callee) {
		out->callee = (struct frame){ callee->start, .name = demangle(callee->name) };
		if (has_lines)
			out->callee.lines = binary__lines(binary, callee->start);
	}
	out->rule = binary__unwind_rule(binary, addr - 1);
	out->function_start = sym ? sym->start : binary__function_start(binary, addr - 1);
	out->calls_directly = !binary__has_changed(binary) && binary__call_target(binary, addr);
	if (namer->amend)
		namer->amend(file, addr - 1, out);
}

/* Once for all processes that map the file: in a fork storm, each brings the same frames. */
static const struct user_frame *frame_in(struct mapped_file *file, const struct user_namer *namer,
					 u64 addr)
{
	struct user_frame *frame = map__get(&file->frames, &addr, sizeof(addr), sizeof(*frame));

	if (!frame->file)
		describe(frame, file, namer, addr);
	return frame;
}

struct user_frame user_frame__unknown(void)
{
	return (struct user_frame){ .frame.name = intern(UNMAPPED_NAME), .rule = NO_UNWIND_RULE };
}

struct user_frame *user_frame__get(struct process *process, const struct user_namer *namer, u64 ip)
{
	struct user_frame *frame = (ip & WORD_IS_MANAGED) && process->managed_frames ?
					   map__find(process->managed_frames, &ip, sizeof(ip)) :
					   NULL;
	const struct loaded_object *object;

	if (frame)
		return frame;
	frame = map__get(&process->frames, &ip, sizeof(ip), sizeof(*frame));
	object = frame->file ? NULL : process__object_at(process, ip - 1);
	if (object)
		*frame = *frame_in(object->file, namer, ip - object->bias);
	else if (!frame->frame.name)
		*frame = user_frame__unknown();
	return frame;
}

size_t user_stack__unwind(struct process *process, const struct user_namer *namer,
			  struct user_registers regs, u64 (*read)(u64 addr, void *context),
			  void *context, u64 *ips, size_t most)
{
	size_t nr = 0;

	while (regs.ip && nr < most) {
		struct unwind_rule rule = user_frame__get(process, namer, regs.ip)->rule;

		ips[nr++] = regs.ip;
		if (rule.flags & RULE_LAST)
			break;
		arch__unwind_step(&regs, rule, read, context);
	}
	return nr;
}

/* A direct call stays in its file. */
static struct user_frame callee_of(const struct user_frame *caller)
{
	return (struct user_frame){ .frame = caller->callee,
				    .function = caller->callee.name,
				    .file = caller->file,
				    .libc = caller->libc,
				    .has_own_libc = caller->has_own_libc };
}

static bool have_own_code(const struct user_frame *const *frames, size_t nr)
{
	for (size_t i = 0; i < nr; i++) {
		if (!frames[i]->frame.is_library && !frames[i]->is_glue &&
		    (frames[i]->vm || frames[i]->function) && !frame__is_startup(&frames[i]->frame))
			return true;
	}
	return false;
}

const struct stack *user_stack__from(const struct user_frame *const *frames, size_t nr,
				     size_t caller, size_t depth,
				     bool (*is_locking)(const struct user_frame *frame))
{
	struct frame named[STACK_MAX_DEPTH] = {};
	const struct stack *stack;
	size_t count = 0;
	bool has_own_code;

	if (caller >= nr)
		return NULL;
	depth = MIN(depth, STACK_MAX_DEPTH);
	has_own_code = have_own_code(frames + caller, MIN(nr - caller, depth));
	if (caller) {
		const struct user_frame callee = callee_of(frames[caller]);

		if (callee.function && callee.function != frames[caller - 1]->function &&
		    !is_locking(&callee))
			named[count++] = callee.frame;
	}
	/* The application may be installed as its libraries are. */
	for (; caller < nr && count < depth; caller++, count++) {
		named[count] = frames[caller]->frame;
		named[count].is_library &= has_own_code || !frames[caller]->package;
	}
	stack = stack__intern(named, count);
	if (caller < nr || (frames[nr - 1]->rule.flags & (RULE_LAST | RULE_CUT)) != RULE_LAST)
		return stack__mark_cut(stack);
	return stack;
}
