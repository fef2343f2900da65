// SPDX-License-Identifier: GPL-2.0
/* What CRuby's bytecode tells of a frame: its method, its file and its line. */
#include "base/intern.h"
#include "base/text.h"
#include "runtime/cruby/cruby.h"

#include <string.h>

/* From a body's location, which begins with its file. A block has that of its method here. */
#define LOCATION_METHOD 8

/*
 * The index of lines has a bit for each word of bytecode that begins a new entry, and counts of
 * those bits: for each of the first words, and then for each block and for each 64 bits in it.
 */
#define FIRST_WORDS 54
#define FIRST_COUNTS_IN_WORD 9
#define FIRST_COUNT_BITS 7
#define BLOCK_WORDS 512
#define BLOCK_COUNT_BITS 9

struct index_block {
	u32 count, unused;
	u64 inner_counts, bits[BLOCK_WORDS / 64];
};

/* How many entries begin up to that word. */
static u32 count_entries(const struct vm_layout *vm, u64 index, u32 word)
{
	struct index_block block;
	u32 part, count;

	if (word < FIRST_WORDS)
		return vm_u64(vm, index + word / FIRST_COUNTS_IN_WORD * sizeof(u64)) >>
			       (word % FIRST_COUNTS_IN_WORD * FIRST_COUNT_BITS) &
		       (BIT(FIRST_COUNT_BITS) - 1);
	word -= FIRST_WORDS;
	index += FIRST_WORDS / FIRST_COUNTS_IN_WORD * sizeof(u64);
	vm_read(vm, index + word / BLOCK_WORDS * sizeof(block), &block, sizeof(block));
	part = word % BLOCK_WORDS / 64;
	count = block.count + __builtin_popcountll(block.bits[part] << (63 - word % 64));
	if (part)
		count += block.inner_counts >> ((part - 1) * BLOCK_COUNT_BITS) &
			 (BIT(BLOCK_COUNT_BITS) - 1);
	return count;
}

/* Compiled code stores its position only before a call, so that may be another method's. */
static u32 line_of(const struct cruby *rb, const struct vm_frame *raw)
{
	const struct vm_layout *vm = &rb->vm.layout;
	u32 offset =
		(raw->position - cruby__member(rb, raw->addr, RB_BODY_BYTECODE)) & ~ENDS_SEGMENT;
	u32 nr = cruby__member(rb, raw->addr, RB_BODY_NR_LINES), entry = 0;
	u32 word = offset / sizeof(u64) - 1; /* it points past the instruction */

	if (nr > 1 && word < (u32)cruby__member(rb, raw->addr, RB_BODY_SIZE))
		entry = count_entries(vm, cruby__member(rb, raw->addr, RB_BODY_LINE_INDEX), word) -
			1;
	return entry < nr ? vm_u32(vm, cruby__member(rb, raw->addr, RB_BODY_LINES) +
					       (u64)entry * rb->offsets[RB_LINE_BYTES]) :
			    0;
}

/* As "puma" for ".../gems/puma-5.6.5/lib/puma/server.rb", and for Debian's
 * ".../vendor_ruby/puma.rb". */
static const char *package_of(const char *path)
{
	const char *name = NULL, *end;

	for (const char *at = path; (at = strstr(at, "/gems/")); at++)
		name = at + strlen("/gems/");
	if (!name) {
		name = strstr(path, "_ruby/");
		return name && strstr(path, "/lib/ruby/") ?
			       intern_n(name + strlen("_ruby/"),
					strcspn(name + strlen("_ruby/"), "/.")) :
			       NULL;
	}
	for (end = name; *end && *end != '/' && !(*end == '-' && end[1] >= '0' && end[1] <= '9');)
		end++;
	return intern_n(name, end - name);
}

static void name_core(struct user_frame *out, const char *method)
{
	out->function = intern(method);
	out->file = intern(CORE_FILE);
	out->frame.name = internf("%s (" CORE_FILE ")", method ?: "?");
	out->frame.is_library = out->is_glue = true;
}

static bool describe_bytecode(struct cruby *rb, const struct vm_frame *raw, struct user_frame *out)
{
	const u64 file = cruby__member(rb, raw->addr, RB_BODY_LOCATION);
	char path[MAX_VM_NAME], method[MAX_VM_NAME];
	u32 line = line_of(rb, raw);

	/* It may be a pair of the path as it was given, and of the real one. */
	if ((!cruby__read_string(rb, file, path) &&
	     !cruby__read_string(rb, cruby__item(rb, file, 1), path) &&
	     !cruby__read_string(rb, cruby__item(rb, file, 0), path)) ||
	    !cruby__read_string(
		    rb, cruby__member(rb, raw->addr + LOCATION_METHOD, RB_BODY_LOCATION), method))
		return false;
	/* Only now, since the code may have been freed at any point. */
	if (cruby_body_check(&rb->vm.layout, raw->addr) != raw->check)
		return false;
	if (starts_with(path, "<internal:")) {
		name_core(out, method);
		return true;
	}
	if (starts_with(method, "<top "))
		strcpy(method, "<top>");
	out->file = intern(basename(path));
	out->frame.name = internf("%s (%s:%u)", method, out->file, line);
	/* Bytecode does not know its class, so the file stands for that. */
	out->function = internf("%.*s.%s", (int)strcspn(out->file, "."), out->file, method);
	out->package = package_of(path);
	out->frame.is_library =
		out->package || strstr(path, "/lib/ruby/") || strstr(path, "/share/ruby/");
	out->is_locking = out->frame.is_library &&
			  function_is_listed(out->function,
					     NAMES("monitor", "mutex_m", "logger", "log_device"));
	if (!out->frame.is_library)
		cruby__describe_call(rb, path, line, out);
	return true;
}

bool cruby__describe(struct vm *vm, const struct vm_frame *raw, struct user_frame *out)
{
	struct cruby *rb = cruby_of(vm);
	char name[MAX_VM_NAME];

	out->rule.flags = RULE_STAYS;
	if (raw->addr == GENERATED_CODE) {
		out->frame.name = intern("[JIT code]");
		out->frame.is_library = out->is_glue = true;
		out->rule.flags = RULE_RUNS_SEGMENT;
	} else if (raw->position & ENDS_SEGMENT) {
		out->function = out->frame.name = intern("start_thread");
		out->frame.is_library = true;
		out->rule.flags = RULE_LAST;
	} else if (raw->addr == NO_BYTECODE) {
		name_core(out, raw->check && cruby__read_id(rb, vm_u64(&vm->layout, rb->names),
							    raw->check, name) ?
				       name :
				       NULL);
	} else {
		return describe_bytecode(rb, raw, out);
	}
	return true;
}
