// SPDX-License-Identifier: GPL-2.0
/*
 * Where HotSpot keeps things. It exports tables of its own structures for debuggers, so nothing
 * here is an offset of one release. The tables are filled when the library is loaded, and most of
 * the variables that they lead to only once the machine has started.
 */
#include "base/intern.h"
#include "bpf_skel/vm/hotspot.h"
#include "runtime/hotspot/hotspot.h"

#include <stdio.h>
#include <string.h>

#define FIRST_WITH_HANDLES 17
#define IS_KNOWN(version) ((version) == 8 || (version) == 11 || (version) >= FIRST_WITH_HANDLES)
#define HOTSPOT_OF_JAVA_8 25
#define MAX_ENTRIES 8192
#define MAX_THREADS 65536
#define LONGEST_NAME 128

#define WELL_KNOWN(class)                                                         \
	"vmClasses::_klasses[static_cast<int>(vmClassID::" class "_klass_knum)]", \
		"SystemDictionary::_well_known_klasses[SystemDictionary::" class "_klass_knum]"

static const struct {
	bool is_needed;
	const char *const *names; /* the first that there is counts */
} members[] = {
#define AS_ROW(name, needed, ...) { needed, NAMES(__VA_ARGS__) },
	HOTSPOT_MEMBERS(AS_ROW)
};

/* One of the tables, by the names of the variables that describe it, less "gHotSpotVM". */
struct table {
	const char *first, *stride;
	const char *name, *value;
	const char *field, *address, *type; /* only of that of members */
};

static const struct table tables[] = {
	{ "Structs", "StructEntryArrayStride", "StructEntryTypeNameOffset",
	  "StructEntryOffsetOffset", "StructEntryFieldNameOffset", "StructEntryAddressOffset",
	  "StructEntryTypeStringOffset" },
	{ "Types", "TypeEntryArrayStride", "TypeEntryTypeNameOffset",
	  .value = "TypeEntrySizeOffset" },
	{ "LongConstants", "LongConstantEntryArrayStride", "LongConstantEntryNameOffset",
	  .value = "LongConstantEntryValueOffset" },
};

u64 hotspot__read(const struct hotspot *hs, u64 base, enum hotspot_member member)
{
	u64 value = 0;

	if (hotspot__has(hs, member))
		vm_read(&hs->vm.layout, base + hotspot__at(hs, member), &value,
			hs->entries[member].size);
	return value;
}

static u64 exported(const struct vm *vm, const struct loaded_object *object, const char *name)
{
	return name ? vm_u64(&vm->layout, vm__symbol(object, internf("gHotSpotVM%s", name))) : 0;
}

static u8 size_of(const char *type)
{
	static const char *const types[][8] = {
		{ "bool", "u1" },
		{ "u2", "int16_t", "uint16_t", "unsigned short" },
		{ "int", "uint", "uint32_t", "const uint", "OSThread::thread_id_t", "pid_t" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		for (const char *const *known = types[i]; *known; known++) {
			if (!strcmp(type, *known))
				return BIT(i);
		}
	}
	return sizeof(u64);
}

static bool string_at(const struct vm *vm, u64 addr, char text[LONGEST_NAME])
{
	return vm__read_c_string(vm, vm_u64(&vm->layout, addr), text, LONGEST_NAME);
}

static void read_table(const struct vm *vm, const struct loaded_object *object,
		       const struct table *table, struct map *entries)
{
	const u64 stride = exported(vm, object, table->stride),
		  name = exported(vm, object, table->name),
		  value = exported(vm, object, table->value),
		  field = exported(vm, object, table->field),
		  address = exported(vm, object, table->address),
		  type = exported(vm, object, table->type);
	u64 at = exported(vm, object, table->first);
	char key[2 * LONGEST_NAME + 2], text[LONGEST_NAME];

	for (size_t i = 0; i < MAX_ENTRIES && string_at(vm, at + name, key); i++, at += stride) {
		struct hotspot_entry entry = { vm_u64(&vm->layout, at + value), .exists = true };

		if (table->field) {
			string_at(vm, at + field, text);
			snprintf(key + strlen(key), LONGEST_NAME + 2, "::%s", text);
			string_at(vm, at + type, text);
			entry.size = size_of(text);
			entry.value = vm_u64(&vm->layout, at + address) ?: entry.value;
		}
		*(struct hotspot_entry *)map__get(entries, key, strlen(key), sizeof(entry)) = entry;
	}
}

/* False if it has no tables, or not yet. */
static bool read_entries(struct hotspot *hs, const struct loaded_object *object)
{
	struct map entries = {};
	bool has_any;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		read_table(&hs->vm, object, &tables[i], &entries);
	for (size_t i = 0; i < NR_HOTSPOT_MEMBERS; i++) {
		for (const char *const *name = members[i].names; *name && !hotspot__has(hs, i);
		     name++) {
			const struct hotspot_entry *entry =
				map__find(&entries, *name, strlen(*name));

			if (entry)
				hs->entries[i] = *entry;
		}
	}
	has_any = map__size(&entries);
	map__clear(&entries);
	return has_any;
}

static bool has_all_entries(const struct hotspot *hs)
{
	for (size_t i = 0; i < NR_HOTSPOT_MEMBERS; i++) {
		if (members[i].is_needed && !hotspot__has(hs, i))
			return false;
	}
	return true;
}

struct flags {
	bool narrow_references, narrow_classes, compact_headers, zgc, generational_zgc;
};

static struct flags read_flags(const struct hotspot *hs)
{
	/* These were dropped once there was no other choice. */
	struct flags flags = { .narrow_classes = true, .generational_zgc = true };
	const struct {
		const char *name;
		bool *value;
	} wanted[] = { { "UseCompressedOops", &flags.narrow_references },
		       { "UseCompressedClassPointers", &flags.narrow_classes },
		       { "UseCompactObjectHeaders", &flags.compact_headers },
		       { "UseZGC", &flags.zgc },
		       { "ZGenerational", &flags.generational_zgc } };
	u64 flag = hotspot__read(hs, 0, HS_FLAGS), nr = hotspot__read(hs, 0, HS_NR_FLAGS);
	char name[LONGEST_NAME];

	for (u64 i = 0; i < MIN(nr, MAX_ENTRIES); i++, flag += hotspot__at(hs, HS_FLAG_SIZE)) {
		string_at(&hs->vm, flag + hotspot__at(hs, HS_FLAG_NAME), name);
		for (size_t k = 0; k < ARRAY_SIZE(wanted); k++) {
			if (!strcmp(name, wanted[k].name))
				*wanted[k].value = vm_u8(&hs->vm.layout,
							 hotspot__read(hs, flag, HS_FLAG_VALUE));
		}
	}
	return flags;
}

static void lay_out_heap(struct hotspot *hs, struct hotspot_layout *out)
{
	struct flags flags = read_flags(hs);
	u32 header = flags.compact_headers ? 8 : flags.narrow_classes ? 12 : 16;
	u64 zgc = hotspot__read(hs, 0, HS_ZGC);

	out->has_narrow_references = flags.narrow_references;
	out->heap_base = hotspot__read(hs, 0, HS_HEAP_BASE);
	out->heap_shift = hotspot__read(hs, 0, HS_HEAP_SHIFT);
	out->has_narrow_classes = flags.narrow_classes;
	out->class_base = hotspot__read(hs, 0, HS_CLASS_BASE);
	out->class_shift = hotspot__read(hs, 0, HS_CLASS_SHIFT);
	out->class_in_mark = flags.compact_headers ? hotspot__at(hs, HS_CLASS_IN_MARK) : 0;
	if (flags.zgc && !flags.generational_zgc) {
		out->stale_bits =
			hotspot__read(hs, hotspot__read(hs, 0, HS_OLD_ZGC), HS_OLD_ZGC_STALE);
	} else if (flags.zgc) {
		out->stale_bits = hotspot__read(hs, zgc, HS_ZGC_STALE);
		out->color_bits = hotspot__read(hs, zgc, HS_ZGC_SHIFT);
	}
	/* It is the only field of AbstractOwnableSynchronizer, which may not be loaded yet. */
	out->exclusive_owner = flags.narrow_references ? header : (header + 7) & ~7;
	hs->array_length = header;
	hs->array_bytes = header + sizeof(u32);
	/* Until 23, an array's elements began with a word. */
	if (hs->version < 23)
		hs->array_bytes = (hs->array_bytes + 7) & ~7;
}

static bool lay_out_objects(struct hotspot *hs, struct hotspot_layout *out)
{
	u64 thread = hotspot__read(hs, 0, HS_THREAD_CLASS),
	    string = hotspot__read(hs, 0, HS_STRING_CLASS);

	out->class_of_classes = hotspot__read(hs, 0, HS_CLASS_CLASS);
	out->mirrored_class = hotspot__read(hs, 0, HS_MIRRORED_CLASS);
	out->park_blocker = hotspot__field_offset(hs, thread, "parkBlocker");
	out->native_thread = hotspot__field_offset(hs, thread, "eetop");
	hs->thread_name = hotspot__field_offset(hs, thread, "name");
	hs->string_bytes = hotspot__field_offset(hs, string, "value");
	hs->string_coder = hotspot__field_offset(hs, string, "coder");
	return out->park_blocker && out->native_thread && hs->thread_name && hs->string_bytes &&
	       (hs->string_coder || hs->version == 8);
}

static struct hotspot_layout lay_out_machine(const struct hotspot *hs)
{
	u64 interpreter = hotspot__read(hs, 0, HS_INTERPRETER),
	    start = hotspot__read(hs, interpreter, HS_STUBS_START);

	return (struct hotspot_layout){
		.thread_list = hotspot__at(hs, HS_THREAD_LIST),
		.interpreter_start = start,
		.interpreter_end = start + hotspot__read(hs, interpreter, HS_STUBS_SIZE),
		.nr_threads = hotspot__at(hs, HS_LIST_LENGTH),
		.threads = hotspot__at(hs, HS_LIST_THREADS),
		.next_thread =
			hotspot__has(hs, HS_LIST_THREADS) ? 0 : hotspot__at(hs, HS_NEXT_THREAD),
		.has_handles = hs->version >= FIRST_WITH_HANDLES,
		.os_thread = hotspot__at(hs, HS_OS_THREAD),
		.thread_id = hotspot__at(hs, HS_OS_THREAD_ID),
		.thread_object =
			hotspot__at(hs, HS_RUNNING_OBJECT) ?: hotspot__at(hs, HS_THREAD_OBJECT),
		.pending_monitor = hotspot__at(hs, HS_PENDING_MONITOR),
		.monitor_object = hotspot__at(hs, HS_MONITOR_OBJECT),
		.monitor_owner = hotspot__at(hs, HS_MONITOR_OWNER),
		.const_method = hotspot__at(hs, HS_CONST_METHOD),
		.method_name = hotspot__at(hs, HS_METHOD_NAME),
		.class_name = hotspot__at(hs, HS_CLASS_NAME),
	};
}

static void lay_out_code(const struct hotspot *hs, struct vm_layout *out)
{
	u64 memory = hotspot__read(hs, 0, HS_ONLY_HEAP) + hotspot__at(hs, HS_HEAP_MEMORY);

	out->code_start =
		hotspot__read(hs, 0, HS_CODE_START) ?: hotspot__read(hs, memory, HS_SPACE_LOW);
	out->code_end =
		hotspot__read(hs, 0, HS_CODE_END) ?: hotspot__read(hs, memory, HS_SPACE_END);
}

/* Its oldest thread gets an object once the first classes have been loaded. */
static bool has_started(const struct hotspot *hs)
{
	struct vm_cursor cursor = {};
	u64 oldest = 0, thread;

	for (size_t i = 0;
	     i < MAX_THREADS && (thread = hotspot_next_thread(&hs->vm.layout, &cursor)); i++)
		oldest = thread;
	return oldest && hotspot__read(hs, oldest, HS_THREAD_OBJECT);
}

enum vm_state hotspot__open(struct vm *vm, const struct loaded_object *object)
{
	struct hotspot *hs = hotspot_of(vm);
	struct hotspot_layout *layout = &vm->layout.hotspot;

	vm->problem = "a Java machine that does not describe itself as HotSpot does";
	if (!binary__symbol_named(object->file->binary, "gHotSpotVMStructs"))
		return VM_UNKNOWN;
	/* The tables may be half filled until the machine has a thread. */
	if (!vm->knows_layout) {
		memset(hs->entries, 0, sizeof(hs->entries));
		if (!read_entries(hs, object))
			return VM_STARTING;
	}
	hs->version = hotspot__read(hs, 0, HS_VERSION);
	/* Before modules came with Java 9, HotSpot had numbers of its own. */
	if (!binary__symbol_named(object->file->binary, "JVM_DefineModule"))
		hs->version = hs->version < HOTSPOT_OF_JAVA_8 ? 7 : 8;
	vm->problem = internf("of Java %u, whose layout is not known", hs->version);
	if (!IS_KNOWN(hs->version) || !has_all_entries(hs))
		return hotspot__read(hs, 0, HS_NR_THREADS) ? VM_UNKNOWN : VM_STARTING;
	vm->knows_layout = true;
	*layout = lay_out_machine(hs);
	if (!has_started(hs))
		return VM_STARTING;
	/* It may have been read too early. */
	*layout = lay_out_machine(hs);
	lay_out_code(hs, &vm->layout);
	lay_out_heap(hs, layout);
	if (!lay_out_objects(hs, layout))
		return VM_UNKNOWN;
	vm->layout.kind = VM_HOTSPOT;
	return VM_READY;
}
