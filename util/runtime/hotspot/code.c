// SPDX-License-Identifier: GPL-2.0
/*
 * The frames of the code that HotSpot generates.
 *
 * An interpreted frame has a frame pointer, and its method beside it. All other code lies in blobs,
 * each of which tells the size of its frames. A compiled method also lists its calls, with the
 * methods that were inlined at each. Anywhere else in it, only the method itself is named.
 */
#include "base/intern.h"
#include "bpf_skel/vm/hotspot.h"
#include "runtime/hotspot/hotspot.h"

#include <string.h>

#define MAX_HEAPS 8
#define FREE_SEGMENT 0xff
#define MAX_HOPS 4096
#define MAX_FRAME_WORDS 65536
#define MAX_PLACES_BYTES (1 << 20)
#define MAX_INLINED 64
#define SCOPE_BYTES 10 /* for the first two numbers of a scope */

/* How much code is looked through for a return: of a stub, and of a method's epilogue. */
#define STUB_BYTES 4096
#define EPILOGUE_BYTES 24

/* Each segment of a heap has a byte that tells how far to go back towards its block's start. */
static u64 blob_in(const struct hotspot *hs, u64 heap, u64 addr)
{
	u64 memory = heap + hotspot__at(hs, HS_HEAP_MEMORY);
	u64 low = hotspot__read(hs, memory, HS_SPACE_LOW), block;
	u64 map = hotspot__read(hs, heap + hotspot__at(hs, HS_HEAP_SEGMENTS), HS_SPACE_LOW);
	u64 shift = hotspot__read(hs, heap, HS_SEGMENT_SHIFT) % 32, segment = (addr - low) >> shift;
	u8 back = 1;

	if (addr < low || addr >= hotspot__read(hs, memory, HS_SPACE_HIGH))
		return 0;
	for (size_t hops = 0; back; hops++, segment -= back) {
		back = vm_u8(&hs->vm.layout, map + segment);
		if (back == FREE_SEGMENT || back > segment || hops == MAX_HOPS)
			return 0;
	}
	block = low + (segment << shift);
	return hotspot__read(hs, block, HS_BLOCK_IS_USED) ? block + hotspot__at(hs, HS_BLOCK_SIZE) :
							    0;
}

static u64 blob_at(const struct hotspot *hs, u64 addr)
{
	u64 heaps = hotspot__read(hs, 0, HS_CODE_HEAPS), blob = 0;
	u64 nr = hotspot__read(hs, heaps, HS_ARRAY_LENGTH),
	    items = hotspot__read(hs, heaps, HS_ARRAY_ITEMS);

	if (!heaps)
		blob = blob_in(hs, hotspot__read(hs, 0, HS_ONLY_HEAP), addr);
	for (u64 i = 0; !blob && i < MIN(nr, MAX_HEAPS); i++)
		blob = blob_in(hs, vm_u64(&hs->vm.layout, items + i * sizeof(u64)), addr);
	return blob && addr - blob < hotspot__read(hs, blob, HS_BLOB_SIZE) ? blob : 0;
}

static bool is_method(const struct hotspot *hs, u64 blob)
{
	char name[sizeof("native nmethod")];

	return vm__read_c_string(&hs->vm, hotspot__read(hs, blob, HS_BLOB_NAME), name,
				 sizeof(name)) &&
	       (!strcmp(name, "nmethod") || !strcmp(name, "native nmethod"));
}

/* No two compiled methods have one id. */
static u64 check_of(const struct hotspot *hs, u64 blob)
{
	return blob + hotspot__at(hs, is_method(hs, blob) ? HS_COMPILE_ID : HS_BLOB_SIZE);
}

static u64 code_of(const struct hotspot *hs, u64 blob)
{
	return hotspot__read(hs, blob, HS_CODE_BEGIN) ?:
		       blob + hotspot__read(hs, blob, HS_CODE_OFFSET);
}

/* Where the tables of a compiled method are. They have been moved out of it, one by one. */
struct tables {
	u64 places, places_end, scopes, methods;
};

static struct tables tables_of(const struct hotspot *hs, u64 blob)
{
	u64 base = hotspot__has(hs, HS_IMMUTABLE_DATA) ?
			   hotspot__read(hs, blob, HS_IMMUTABLE_DATA) :
			   blob;
	struct tables tables = {
		.places = base + hotspot__read(hs, blob, HS_PLACES_OFFSET),
		.places_end = base + hotspot__read(hs, blob, HS_PLACES_END),
		.methods = blob + hotspot__read(hs, blob, HS_METADATA_OFFSET),
	};

	tables.scopes = hotspot__read(hs, blob, HS_SCOPES_BEGIN) ?:
				base + hotspot__read(hs, blob, HS_SCOPES_OFFSET);
	if (hotspot__has(hs, HS_MUTABLE_DATA))
		tables.methods = hotspot__read(hs, blob, HS_MUTABLE_DATA) +
				 hotspot__read(hs, blob, HS_RELOCATION_SIZE);
	else if (hotspot__has(hs, HS_IMMUTABLE_DATA))
		tables.methods += hotspot__read(hs, blob, HS_DATA_OFFSET);
	return tables;
}

static u32 number_at(struct cursor place, u64 offset)
{
	cursor__take(&place, offset, 1);
	return cursor__u32(&place);
}

/* The innermost scope of the call that returns to that offset in the code; or 0. */
static u32 scope_at(const struct hotspot *hs, const struct tables *tables, u32 offset)
{
	u64 size = tables->places_end - tables->places;
	void *bytes = vm__read_bytes(&hs->vm, tables->places, size, MAX_PLACES_BYTES);
	struct cursor places = bytes ? cursor__over(bytes, size) : (struct cursor){};
	u32 scope = 0;

	while (!scope && cursor__left(&places)) {
		struct cursor place = cursor__part(&places, hotspot__at(hs, HS_PLACE_SIZE) ?: size);

		if (number_at(place, hotspot__at(hs, HS_PLACE_CODE)) == offset)
			scope = number_at(place, hotspot__at(hs, HS_PLACE_SCOPE));
	}
	free(bytes);
	return scope;
}

/* A scope begins with the one that it was inlined into, and the number of its method, from 1. */
static size_t read_scopes(const struct hotspot *hs, u64 blob, u64 ip, u64 methods[MAX_INLINED])
{
	struct tables tables = tables_of(hs, blob);
	u32 scope = scope_at(hs, &tables, ip - code_of(hs, blob));
	size_t nr = 0;

	while (scope && nr < MAX_INLINED) {
		u8 bytes[SCOPE_BYTES];
		struct cursor stream = cursor__over(bytes, sizeof(bytes));
		u64 index;

		vm_read(&hs->vm.layout, tables.scopes + scope, bytes, sizeof(bytes));
		scope = hotspot__take_number(hs, &stream);
		index = hotspot__take_number(hs, &stream) - 1;
		methods[nr++] = vm_u64(&hs->vm.layout, tables.methods + index * sizeof(u64));
	}
	return scope ? 0 : nr;
}

static bool name_compiled(struct hotspot *hs, u64 blob, const struct vm_frame *raw,
			  struct user_frame *out)
{
	u64 own = hotspot__read(hs, blob, HS_COMPILED_METHOD), methods[MAX_INLINED];
	size_t nr = raw->position == AT_RETURN ? read_scopes(hs, blob, raw->addr, methods) : 0;

	/* The outermost scope must be the method that was compiled. */
	if (!nr || methods[nr - 1] != own) {
		methods[0] = own;
		nr = 1;
	}
	for (size_t i = 0; i < nr; i++) {
		out = i ? vm__add_outer_frame(&hs->vm, out) : out;
		if (!hotspot__name_frame(hs, out, methods[i]))
			return false;
	}
	return true;
}

/* From the code that follows, up to a return. */
static struct unwind_rule infer_rule(const struct hotspot *hs, u64 addr, u64 size)
{
	u8 *bytes = vm__read_bytes(&hs->vm, addr, size, STUB_BYTES);
	struct unwind_rule rule = arch__infer_rule((struct code){ bytes, addr, size }, addr);

	free(bytes);
	return rule;
}

static struct unwind_rule rule_in(const struct hotspot *hs, u64 blob, const struct vm_frame *raw)
{
	u64 words = hotspot__read(hs, blob, HS_FRAME_SIZE);
	u64 complete = code_of(hs, blob) + hotspot__read(hs, blob, HS_FRAME_COMPLETE);
	u64 left = blob + hotspot__read(hs, blob, HS_BLOB_SIZE) - raw->addr;
	bool has_size = words && words < MAX_FRAME_WORDS;
	struct unwind_rule rule;

	if (raw->addr == hotspot__read(hs, 0, HS_CALL_STUB_RETURN))
		return arch__frame_pointer_rule();
	if (raw->position == AT_RETURN)
		return has_size ? arch__sized_frame_rule(words * sizeof(u64)) :
				  infer_rule(hs, raw->addr, MIN(left, STUB_BYTES));
	if (!has_size || !is_method(hs, blob))
		return infer_rule(hs, raw->addr - 1, MIN(left, STUB_BYTES));
	if (raw->addr <= complete)
		return NO_UNWIND_RULE;
	rule = infer_rule(hs, raw->addr - 1, MIN(left, EPILOGUE_BYTES));
	return rule.flags & RULE_LAST ? arch__sized_frame_rule(words * sizeof(u64)) : rule;
}

static bool describe_generated(struct hotspot *hs, const struct vm_frame *raw,
			       struct user_frame *out)
{
	u64 blob = blob_at(hs, raw->addr - 1);

	if (!blob)
		return false;
	if (raw->position == WHERE_IS_CHECK) {
		out->rule.base_offset = check_of(hs, blob) - raw->addr;
		return true;
	}
	out->rule = rule_in(hs, blob, raw);
	if (!is_method(hs, blob)) {
		out->frame.name = intern("[JVM stub]");
		out->is_glue = true;
	} else if (!name_compiled(hs, blob, raw, out)) {
		return false;
	}
	/* Only now, since the code may have been freed at any point. */
	return vm_u32(&hs->vm.layout, check_of(hs, blob)) == raw->check;
}

static bool describe_interpreted(struct hotspot *hs, const struct vm_frame *raw,
				 struct user_frame *out)
{
	if (!hotspot__name_frame(hs, out, raw->addr) ||
	    hotspot_method_check(&hs->vm.layout, raw->addr) != raw->check)
		return false;
	out->rule = (struct unwind_rule){ FRAME_SENDER_SP, 0,
					  RULE_FROM_BP | RULE_INDIRECT | RULE_SAVES_BP |
						  RULE_RETURNS_BY_BP };
	return true;
}

bool hotspot__describe(struct vm *vm, const struct vm_frame *raw, struct user_frame *out)
{
	struct hotspot *hs = hotspot_of(vm);
	const char *class;

	if (raw->position == IN_METHOD)
		return describe_interpreted(hs, raw, out);
	if (raw->position != OF_CLASS && raw->position != OF_MIRROR)
		return describe_generated(hs, raw, out);
	class = hotspot__class_name(hs, raw->addr);
	out->function = class && raw->position == OF_MIRROR ? internf("%s.class", class) : class;
	return class && hotspot_class_check(&vm->layout, raw->addr) == raw->check;
}
