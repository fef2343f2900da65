/* SPDX-License-Identifier: GPL-2.0 */
/* One ELF file, with its separate debug file if there is one. Addresses are the file's own. */
#ifndef PERF_LOCKS_SYMBOL_BINARY_H
#define PERF_LOCKS_SYMBOL_BINARY_H

#include "arch/arch.h"
#include "base/vec.h"

#define BUILD_ID_TEXT_SIZE 65
#define DEBUG_DIRECTORY "/usr/lib/debug"

struct binary;

/* --symfs: one more tree in which debug files are looked for; or NULL. */
extern const char *binary_symfs;

/* A readable name for a C++ or Rust symbol, without its parameters. Interned. */
const char *demangle(const char *name);

struct binary_symbol {
	const char *name;
	u64 start, size;
	bool is_function, is_global;
};

/* Interned names, as the dynamic linker knows them. */
struct binary_links {
	const char *soname; /* may be NULL */
	str_vec needed;
	bool is_pie;
};

/* Takes over @fd. NULL, with nothing said, if it is not an ELF file. */
struct binary *binary__open_fd(int fd, const char *path);
/* The same for a file of the tree at @root. Its debug file is looked for there, and in ours. */
struct binary *binary__open_in(const char *root, int fd, const char *path);
struct binary *binary__open(const char *path);
/* The debug file with that build id: under --symfs, on this machine, or from debuginfod. Or NULL.
 */
struct binary *binary__open_debug_file(const char *name, const char *build_id);
void binary__close(struct binary *binary);
/* Interned. */
const char *binary__path(const struct binary *binary);
/* Whether it or its debug file was overwritten. It then tells only what it has read before. */
bool binary__has_changed(const struct binary *binary);

/* In hex; empty if it has none. */
const char *binary__build_id(const struct binary *binary);
/* The same from a section of notes, such as /sys/kernel/notes. */
void build_id__from_notes(const char *path, char text[BUILD_ID_TEXT_SIZE]);
void build_id__format(const void *bytes, size_t size, char text[BUILD_ID_TEXT_SIZE]);

/* Every defined symbol, by address. Their names last as long as the binary is open. */
const struct binary_symbol *binary__symbols(struct binary *binary, size_t *nr);
/* The symbol that covers @addr: a nearest one would be wrong in a stripped file. */
const struct binary_symbol *binary__symbol_at(struct binary *binary, u64 addr);
/* NULL if there is none, or several at different addresses. */
const struct binary_symbol *binary__symbol_named(struct binary *binary, const char *name);
/*
 * The next function of that name after @last, or the first for NULL: there is one for each version.
 * Underscores in front are ignored, since a static program may have only a library's inner name.
 */
const struct binary_symbol *binary__next_function(struct binary *binary, const char *name,
						  const struct binary_symbol *last);

/* As opposed to a library, or the dynamic linker, even if those can be run. */
bool binary__is_program(struct binary *binary);
/* Whether it is a program that needs no dynamic linker. */
bool binary__is_static(struct binary *binary);
const struct binary_links *binary__links(struct binary *binary);
/* Whether the section of that name has this string in it. */
bool binary__section_has(struct binary *binary, const char *section, const char *text);
/* What its thread-local variables take in each thread. */
u64 binary__thread_local_bytes(struct binary *binary);
/* The lowest address of its code: in a running program, the kernel's mm->start_code. */
u64 binary__code_start(struct binary *binary);
/* The span of addresses that it takes when loaded. */
void binary__extent(struct binary *binary, u64 *start, u64 *end);
/* False in the gaps between its segments, too, unless they have been overwritten since. */
bool binary__has_address(struct binary *binary, u64 addr);
/* Between an offset in the file and the address of the code that lies there. False if none does. */
bool binary__code_address(struct binary *binary, u64 offset, u64 *addr);
bool binary__code_offset(struct binary *binary, u64 addr, u64 *offset);
/* The file's own bytes at @addr, or NULL. */
const u8 *binary__bytes(struct binary *binary, u64 addr, u64 size);
/* The pointer that the variable at @addr starts out with, as an address of the file; or 0. */
u64 binary__word(struct binary *binary, u64 addr);
/* Where the function around @addr starts, by the unwind table, even if it has no symbol; or 0. */
u64 binary__function_start(struct binary *binary, u64 addr);
/* Whether @addr is in the PLT, on the way to a function of another file. */
bool binary__is_stub(struct binary *binary, u64 addr);
/* The function that the loader binds the pointer at @addr to, by its relocation. Interned; or NULL.
 */
const char *binary__bound_name(struct binary *binary, u64 addr);
/* How to unwind at the instruction at @addr. What a rule cannot express ends the stack. */
struct unwind_rule binary__unwind_rule(struct binary *binary, u64 addr);

typedef VEC(struct insn) insn_vec;

/* For arch__decode(). */
struct code binary__code(struct binary *binary, u64 addr, u64 size);
/* The whole segment of code that @addr lies in. */
struct code binary__text(struct binary *binary, u64 addr);
/* The code from @addr on, up to @most bytes. */
struct code binary__code_from(struct binary *binary, u64 addr, u64 most);
/* The instruction that @addr is a part of. False if no symbol is near enough to decode from. */
bool binary__insn_at(struct binary *binary, u64 addr, struct insn *insn);
/* The function's first instruction of that kind that starts at @from or later; or one of size 0. */
struct insn binary__find_insn(struct binary *binary, const char *function, enum insn_kind kind,
			      u64 from);
/* Where the call before this return address went; 0 if it was no direct call. */
u64 binary__call_target(struct binary *binary, u64 return_address);
/* The function there, if it has a symbol. */
const struct binary_symbol *binary__callee(struct binary *binary, u64 return_address);
/* Whether the function has a direct jump out to @target, or into the function that starts there. */
bool binary__jumps_to(struct binary *binary, const struct binary_symbol *function, u64 target);
/* The first that has one into the nameless code around @addr, or NULL. It decodes all of them. */
const struct binary_symbol *binary__jumping_function(struct binary *binary, u64 addr);
/* Appends the direct calls of @target that lie from @start to @end. */
void binary__find_calls(struct binary *binary, u64 start, u64 end, u64 target, insn_vec *calls);
/* The function's first instruction that can take a uprobe. */
u64 binary__probe_address(struct binary *binary, const struct binary_symbol *function);

bool binary__is_go(struct binary *binary);
/* Whether it has a table of Go functions that we can read. Then those are among its symbols. */
bool binary__has_go_table(struct binary *binary);
bool binary__is_go_before_1_20(struct binary *binary);
/* Whether the function at @addr is one that Go's compiler has made. */
bool binary__is_go_wrapper(struct binary *binary, u64 addr);
/* The path of that function's source file, where the program was built; or NULL. */
const char *binary__go_source(struct binary *binary, u64 addr);
/* Whether such a file is of the standard library. */
bool binary__is_go_standard(struct binary *binary, const char *path);
/* The pointer that is stored at @addr, as it would be if the file were loaded with no bias. */
u64 binary__pointer_at(struct binary *binary, u64 addr);

/* As arch__find_argument() and arch__find_saved(), for the function around the address. */
struct kept_value binary__find_argument(struct binary *binary, u64 return_address,
					unsigned int index);
struct kept_value binary__find_saved(struct binary *binary, u64 addr, unsigned int index);
/* The offset of the first 32-bit member that the function around @addr adds to atomically; or 0. */
u64 binary__first_counter(struct binary *binary, u64 addr);

bool binary__has_lines(struct binary *binary);
/* Whether the file has them itself, and so few that they are read in a moment. */
bool binary__has_cheap_lines(struct binary *binary);
/* Interned, in the form of struct frame's lines; or NULL. */
const char *binary__lines(struct binary *binary, u64 addr);

#endif
