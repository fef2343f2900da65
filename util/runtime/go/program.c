// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the way around a Go program that may be stripped, with no table of versions.
 *
 * Functions have their names in any case. Variables do not, but the code that uses one has its
 * address. And the runtime describes each type that it allocates, with the names and offsets of its
 * members, goroutines included. A program in which any of these is not found is not understood.
 */
#include "base/cursor.h"
#include "base/text.h"
#include "runtime/go/go.h"

/* In the description of a type. */
#define TYPE_KIND_OFFSET 23
#define TYPE_ELEMENT_OFFSET 48
#define TYPE_MEMBERS_OFFSET 56
#define TYPE_NR_MEMBERS_OFFSET 64
#define KIND_MASK 31
#define KIND_STRUCT 25
#define MAX_MEMBERS 256

/* A member has the address of its name, that of its type, and its offset. */
#define MEMBER_BYTES 24

static const char *const g_members[NR_G_MEMBERS] = {
	[G_THREAD] = "m",
	[G_SAVED] = "sched",
	[G_CALL_SP] = "syscallsp",
	[G_CALL_IP] = "syscallpc",
	[G_STATUS] = "atomicstatus",
	[G_NUMBER] = "goid",
	[G_SWITCHES] = "trackingSeq",
	[G_START] = "startpc",
	[G_WAITING] = "waiting",
};

/* From Go 1.24 on, Mutex is in internal/sync. */
static const char *const function_names[NR_GO_FUNCTIONS][2] = {
	[GO_MUTEX_SEMAPHORE] = { "internal/sync.runtime_SemacquireMutex",
				 "sync.runtime_SemacquireMutex" },
	[GO_READER_SEMAPHORE] = { "sync.runtime_SemacquireRWMutexR" },
	[GO_WRITER_SEMAPHORE] = { "sync.runtime_SemacquireRWMutex" },
	[GO_MUTEX_LOCK] = { "internal/sync.(*Mutex).lockSlow", "sync.(*Mutex).lockSlow" },
	[GO_RWMUTEX_LOCK] = { "sync.(*RWMutex).Lock" },
};

static const struct {
	const char *caller, *callee;
} sites[NR_GO_SITES] = {
	[GO_PARK] = { "runtime.semacquire1", "runtime.(*semaRoot).queue" },
	[GO_WAKE] = { "runtime.semrelease1", "runtime.readyWithTime" },
	[GO_RESUME] = { "runtime.semacquire1", "runtime.releaseSudog" },
};

/* A function that assembly calls has a wrapper of the same name. */
static struct go_range find_function(struct binary *binary, const char *name)
{
	const struct binary_symbol *function = NULL;

	while (name && (function = binary__next_function(binary, name, function))) {
		if (!binary__is_go_wrapper(binary, function->start))
			return (struct go_range){ function->start, function->size };
	}
	return (struct go_range){};
}

static insn_vec find_instructions(struct binary *binary, const char *function, enum insn_kind kind)
{
	struct go_range range = find_function(binary, function);
	struct code code = binary__code(binary, range.start, range.size);
	insn_vec found = {};
	struct insn insn;

	while (arch__decode(&code, &insn)) {
		if (insn.kind == kind)
			vec__push(&found, insn);
	}
	return found;
}

/* 0 unless there is exactly one. */
static u64 find_call(struct binary *binary, const char *caller, const char *callee)
{
	insn_vec calls = find_instructions(binary, caller, INSN_CALL);
	u64 target = find_function(binary, callee).start, addr = 0;
	size_t nr = 0;

	vec__for_each(call, &calls) {
		if (call->operand == target) {
			addr = call->addr;
			nr++;
		}
	}
	vec__free(&calls);
	return nr == 1 ? addr : 0;
}

/* The one slice that runtime.allgadd reads whole: its array, length and capacity. */
static u64 find_all_goroutines(struct binary *binary)
{
	insn_vec loads = find_instructions(binary, "runtime.allgadd", INSN_LOAD_POINTER);
	insn_vec pairs = find_instructions(binary, "runtime.allgadd", INSN_LOAD_POINTERS);
	u64_vec loaded = {};
	u64 slice = 0;

	vec__for_each(load, &loads)
		vec__push(&loaded, load->operand);
	vec__for_each(pair, &pairs) {
		vec__push(&loaded, pair->operand);
		vec__push(&loaded, pair->operand + sizeof(u64));
	}
	vec__for_each(addr, &loaded) {
		if (!slice && u64_vec__has(&loaded, *addr + sizeof(u64)) &&
		    u64_vec__has(&loaded, *addr + 2 * sizeof(u64)))
			slice = *addr;
	}
	vec__free(&loaded);
	vec__free(&loads);
	vec__free(&pairs);
	return slice;
}

static u64 number_at(struct binary *binary, u64 addr, size_t size)
{
	const u8 *bytes = binary__bytes(binary, addr, size);
	u64 value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

/* The address of the description of that member of the struct @type; or 0. */
static u64 find_member(struct binary *binary, u64 type, const char *name)
{
	u64 nr = number_at(binary, type + TYPE_NR_MEMBERS_OFFSET, sizeof(u64)), member;
	size_t length = strlen(name);

	if ((number_at(binary, type + TYPE_KIND_OFFSET, 1) & KIND_MASK) != KIND_STRUCT ||
	    nr > MAX_MEMBERS)
		return 0;
	for (member = binary__pointer_at(binary, type + TYPE_MEMBERS_OFFSET); nr--;
	     member += MEMBER_BYTES) {
		/* A byte of flags, the length, and the text. */
		const u8 *text =
			binary__bytes(binary, binary__pointer_at(binary, member), length + 2);

		if (text && text[1] == length && !memcmp(text + 2, name, length))
			return member;
	}
	return 0;
}

static u64 offset_of(struct binary *binary, u64 member)
{
	return member ? number_at(binary, member + 2 * sizeof(u64), sizeof(u64)) : 0;
}

static u64 pointee_of(struct binary *binary, u64 member)
{
	u64 pointer = binary__pointer_at(binary, member + sizeof(u64));

	return binary__pointer_at(binary, pointer + TYPE_ELEMENT_OFFSET);
}

static bool read_layout(struct binary *binary, u64 g, struct go_program *program)
{
	/* It follows the two bounds of the stack. Go 1.18 doubles offsets. */
	u64 scale = offset_of(binary, find_member(binary, g, "stackguard0")) / (2 * sizeof(u64));
	u64 thread, waiter, first;

	if (scale != 1 && scale != 2)
		return false;
	for (int i = 0; i < NR_G_MEMBERS; i++) {
		u64 offset = offset_of(binary, find_member(binary, g, g_members[i])) / scale;

		if (!offset || offset > MAX_G_BYTES - 2 * sizeof(u64))
			return false;
		program->offsets[i] = offset;
		program->g_bytes = MAX(program->g_bytes, offset + 2 * sizeof(u64));
	}
	program->code.start_offset = program->offsets[G_START];
	thread = pointee_of(binary, find_member(binary, g, g_members[G_THREAD]));
	program->thread_id_offset =
		offset_of(binary, find_member(binary, thread, "procid")) / scale;
	/* The probes take it that an entry in a queue begins with its goroutine. */
	waiter = pointee_of(binary, find_member(binary, g, g_members[G_WAITING]));
	program->channel_offset = offset_of(binary, find_member(binary, waiter, "c")) / scale;
	program->next_waiting_offset =
		offset_of(binary, find_member(binary, waiter, "waitlink")) / scale;
	first = find_member(binary, waiter, "g");
	return program->thread_id_offset && first && !offset_of(binary, first);
}

/* runtime.malg makes a goroutine, and so names the type. */
static bool find_layout(struct binary *binary, struct go_program *program)
{
	insn_vec types = find_instructions(binary, "runtime.malg", INSN_TAKE_ADDRESS);
	bool is_found = false;

	vec__for_each(type, &types)
		is_found = is_found || read_layout(binary, type->operand, program);
	vec__free(&types);
	return is_found;
}

/* The linker leaves out what is never called. Without a table of functions, it cannot be told. */
static bool may_have_locks(struct binary *binary)
{
	size_t nr;
	const struct binary_symbol *symbols = binary__symbols(binary, &nr);

	for (size_t i = 0; i < nr; i++) {
		if (strstr(symbols[i].name, "sync.") && strstr(symbols[i].name, "Mutex"))
			return true;
	}
	return !binary__next_function(binary, "runtime.main", NULL);
}

static bool find_functions(struct binary *binary, struct go_code *code)
{
	const struct go_range *found = code->functions;

	for (int i = 0; i < NR_GO_FUNCTIONS; i++) {
		code->functions[i] = find_function(binary, function_names[i][0]);
		if (!found[i].size)
			code->functions[i] = find_function(binary, function_names[i][1]);
	}
	code->shares_semaphore_function = binary__is_go_before_1_20(binary);
	if (found[GO_RWMUTEX_LOCK].size && !found[GO_WRITER_SEMAPHORE].size &&
	    !code->shares_semaphore_function)
		return false;
	return found[GO_MUTEX_SEMAPHORE].size && found[GO_MUTEX_LOCK].size;
}

struct go_program go_program__read(struct binary *binary)
{
	struct go_program program = {};
	bool is_understood;

	if (!binary__is_go(binary))
		return program;
	program.has_locks = may_have_locks(binary);
	is_understood = binary__has_go_table(binary) &&
			(!program.has_locks || find_functions(binary, &program.code)) &&
			find_layout(binary, &program);
	for (int i = 0; is_understood && program.has_locks && i < NR_GO_SITES; i++) {
		program.code.sites[i] = find_call(binary, sites[i].caller, sites[i].callee);
		is_understood = program.code.sites[i];
	}
	program.semacquire = find_function(binary, sites[GO_PARK].caller);
	program.all_goroutines = is_understood ? find_all_goroutines(binary) : 0;
	program.support = program.all_goroutines ? GO_IS_UNDERSTOOD : GO_IS_NOT_UNDERSTOOD;
	return program;
}
