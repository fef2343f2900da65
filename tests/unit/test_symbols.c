// SPDX-License-Identifier: GPL-2.0
#include "locks/kernel/frames.h"
#include "runtime/runtime.h"
#include "symbol/process.h"

#include "helpers.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <link.h>
#include <unistd.h>

#define AT(offset) (0xffffffff81000000ULL + (offset))

static const char table[] = "\xef\xbb\xbf"
			    "ffffffff81000000 T _stext\r\n"
			    "ffffffff81000000 T __entry_text_start\n\n"
			    "ffffffff81000000 T entry_SYSCALL_64\r"
			    "ffffffff81000100 T __entry_text_end\n"
			    "ffffffff81000100 T bpf_trace_run2\n"
			    "ffffffff81000200 t __alias\n"
			    "ffffffff81000200 T pipe_read\n"
			    "ffffffff81000300 T vfs_read\n"
			    "ffffffff81000380 t __start_renaming\n"
			    "ffffffff810003c0 T __init_rwsem\n"
			    "ffffffff81000400 T do_syscall_64\n"
			    "ffffffff81000500 T __sched_text_start\n"
			    "ffffffff81000500 t __mutex_lock.constprop.0\n"
			    "ffffffff81000600 T _etext\n"
			    "ffffffff82000000 D jiffies\n"
			    "ffffffff82001000 D __start_once\n"
			    "ffffffffc0000000 t ovl_write\t[overlay]\n";

static struct kernel_symbols *kernel;

static int set_up(void **state __maybe_unused)
{
	FILE *in = fmemopen((void *)table, sizeof(table) - 1, "r");
	struct kallsyms *syms = kallsyms__new();
	int err = kallsyms__read(syms, in, "table");

	fclose(in);
	kallsyms__sort(syms);
	kernel = xzalloc(1, sizeof(*kernel));
	kernel->names = kernel->layout = syms;
	lock_code__init(&kernel->lock_code, syms);
	return err;
}

static const char *name_of(u64 ip)
{
	return stack__caller(kernel_symbols__stack(kernel, &ip, 1));
}

TEST(never_the_nearest_wrong_symbol)
{
	assert_string_equal(name_of(AT(0x24a)), "pipe_read+0x4a");
	assert_string_equal(name_of(AT(0x300)), "pipe_read+0x100");
	assert_string_equal(name_of(AT(0x700)), "0xffffffff81000700");
	assert_string_equal(name_of(0xffffffffc0000010), "ovl_write+0x10");
	assert_string_equal(name_of(0xffffffffc0200000), "0xffffffffc0200000");
	assert_string_equal(kernel_symbols__lock_name(kernel, AT(0x1000000)), "jiffies");
	assert_null(kernel_symbols__lock_name(kernel, AT(0x1000040)));
}

TEST(functions_named_like_labels_are_named)
{
	assert_string_equal(name_of(AT(0x390)), "__start_renaming+0x10");
	assert_string_equal(name_of(AT(0x3d0)), "__init_rwsem+0x10");
	assert_null(kernel_symbols__lock_name(kernel, AT(0x1001000)));
}

TEST(the_caller_is_found_without_the_end_marker)
{
	const u64 ips[] = { 0xffffffffc0900000, AT(0x110), AT(0x510), AT(0x24a), AT(0x310) };

	assert_int_equal(lock_code__find_caller(&kernel->lock_code, ips, 5), 3);
	assert_int_equal(lock_code__find_caller(&kernel->lock_code, ips, 3), 3);
}

static struct frame_table frame_table;
static struct frame_learner learner;

#ifdef __x86_64__
/* A mutex wait whose slow path has a frame of @size words, with a stale address at @stale. */
static void learn(u32 size, u32 stale)
{
	static struct frame_sample sample;
	const u64 frames[] = { AT(0x110), AT(0x510), AT(0x24a), AT(0x310), AT(0x410), AT(0x10) };
	const u32 words[] = { 200, 5, 5 + size, 30, 34, 90 };

	sample = (struct frame_sample){ .top = 90, .nr_frames = 6, .nr_words = 96 };
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		sample.frames[i] = sample.words[words[i]] = frames[i];
	sample.words[stale] = AT(0x24a);
	frame_learner__learn(&learner, &sample);
}

TEST(frame_sizes_are_learned_only_beyond_doubt)
{
	const u32 shape = FRAME_WORDS | FRAME_ALIGNED | FRAME_OPAQUE | FRAME_TO_TOP;

	learner = (struct frame_learner){ .table = &frame_table, .kernel = kernel };
	learn(15, 9);
	assert_int_equal(frame_learner__entry(&learner, AT(0x510)) & shape, 0);
	assert_int_equal(frame_learner__entry(&learner, AT(0x310)) & shape, 4);
	assert_int_equal(frame_learner__entry(&learner, AT(0x410)) & shape, FRAME_TO_TOP);
	assert_int_equal(frame_table.first_word, 5);
	/* A copy beyond the next frame's address cannot be the real one. */
	learn(15, 50);
	assert_int_equal(frame_learner__entry(&learner, AT(0x510)) & shape, 15);
	learn(14, 50);
	learn(15, 50);
	assert_int_equal(frame_learner__entry(&learner, AT(0x510)) & shape, 14 | FRAME_ALIGNED);
	learn(11, 50);
	assert_true(frame_learner__entry(&learner, AT(0x510)) & FRAME_OPAQUE);
}

/* As when each system call begins at a random depth: no sample is free of stale copies. */
TEST(a_size_is_learned_from_samples_whose_stale_copies_move)
{
	learner = (struct frame_learner){ .table = &frame_table, .kernel = kernel };
	memset(&frame_table, 0, sizeof(frame_table));
	learn(15, 9);
	learn(15, 9);
	learn(15, 10);
	assert_int_equal(frame_learner__entry(&learner, AT(0x510)) & FRAME_WORDS, 0);
	learn(15, 26);
	assert_int_equal(frame_learner__entry(&learner, AT(0x510)) & FRAME_WORDS, 15);
	assert_int_equal(frame_learner__entry(&learner, AT(0x24a)) & FRAME_WORDS, 10);
}

/* A table at 0 and 64, in which only pipe_read() has a frame, of ten words. */
static s32 read_orc(u64 addr, void *context __maybe_unused)
{
	const u64 starts[] = { AT(0x100), AT(0x200), AT(0x300) };

	if (addr < 64)
		return starts[addr / sizeof(s32)] - addr;
	return addr == 64 + 6 ? 0x50000 | 80 : 0;
}

TEST(the_unwind_table_tells_a_return_address_from_a_copy_that_stays)
{
	learner = (struct frame_learner){ .table = &frame_table,
					  .kernel = kernel,
					  .orc = { .entries = 64, .nr = 3, .read = read_orc } };
	memset(&frame_table, 0, sizeof(frame_table));
	learn(15, 9);
	assert_int_equal(frame_learner__entry(&learner, AT(0x510)) & FRAME_WORDS, 15);
	assert_int_equal(frame_learner__entry(&learner, AT(0x24a)) & FRAME_WORDS, 10);
}

TEST(a_caller_among_the_saved_registers_is_not_the_first_frame)
{
	learner = (struct frame_learner){ .table = &frame_table, .kernel = kernel };
	memset(&frame_table, 0, sizeof(frame_table));
	learn(15, 4);
	assert_true(frame_learner__entry(&learner, AT(0x24a)) & FRAME_NOT_FIRST);
	assert_true(frame_learner__entry(&learner, AT(0x510)) & FRAME_FIRST);
}
#endif

/* The same address may be on top of the next stack. */
TEST(locking_code_below_the_caller_is_still_internal)
{
	static struct frame_sample sample = { .top = 9,
					      .nr_frames = 4,
					      .nr_words = 16,
					      .frames = { AT(0x110), AT(0x510), AT(0x24a),
							  AT(0x520) } };

	learner = (struct frame_learner){ .table = &frame_table, .kernel = kernel };
	frame_learner__learn(&learner, &sample);
	assert_true(frame_learner__entry(&learner, AT(0x520)) & FRAME_INTERNAL);
}

static __attribute__((noinline)) u64 return_address(void)
{
	return (u64)__builtin_return_address(0);
}

static inline __attribute__((always_inline)) u64 inlined_call(int *line)
{
	return *line = __LINE__, return_address() - 1;
}

TEST(source_lines_with_inlined_calls)
{
	struct binary *self = binary__open("/proc/self/exe");
	int inner, outer = __LINE__ + 1;
	u64 addr = inlined_call(&inner) - _r_debug.r_map->l_addr;
	char expected[128];

	snprintf(expected, sizeof(expected), "inlined_call at %s:%d\n%s:%d", __FILE__, inner,
		 __FILE__, outer);
	assert_string_equal(binary__lines(self, addr), expected);
	assert_string_equal(binary__symbol_at(self, addr)->name, __func__);
	binary__close(self);
}

#ifdef __x86_64__
/* The constant in "jumper" holds the bytes of a call and of a jump to "decoy". */
asm(".pushsection .text\n"
    ".type jumper, @function; .type target, @function; .type decoy, @function\n"
    "jumper: .cfi_startproc\n"
    "	lock orq $0, (%rsp)\n"
    "	call target\n"
    "	jne target\n"
    "	.byte 0x48, 0xb8, 0xe8; .long decoy - . - 4; .byte 0xeb, decoy - . - 1, 0\n"
    "	ret; .cfi_endproc; .size jumper, . - jumper\n"
    "target: ret; .size target, 1\n"
    "decoy: ret; .size decoy, 1\n"
    ".popsection");

TEST(calls_and_jumps_are_decoded_not_matched)
{
	struct binary *self = binary__open("/proc/self/exe");
	const struct binary_symbol *jumper = binary__symbol_named(self, "jumper"),
				   *target = binary__symbol_named(self, "target"),
				   *decoy = binary__symbol_named(self, "decoy");
	insn_vec calls = {};

	assert_int_equal(binary__probe_address(self, jumper), jumper->start + 6);
	assert_int_equal(binary__probe_address(self, target), target->start);
	assert_true(binary__jumps_to(self, jumper, target->start));
	assert_false(binary__jumps_to(self, jumper, decoy->start));
	binary__find_calls(self, jumper->start, target->start, decoy->start, &calls);
	assert_int_equal(calls.nr, 0);
	/* From the middle of the barrier. */
	binary__find_calls(self, jumper->start + 5, target->start, target->start, &calls);
	assert_int_equal(calls.nr, 1);
	vec__for_each(call, &calls)
		assert_ptr_equal(binary__callee(self, call->addr + call->size), target);
	vec__free(&calls);
	binary__close(self);
}
#else
/* The lock's address is built in three steps, with a return between them. */
asm(".pushsection .bss; .balign 16; anchor: .skip 64; .size anchor, 64; .popsection\n"
    ".pushsection .text\n"
    ".type jumper, %function; .type target, %function\n"
    "jumper: stp x29, x30, [sp, #-48]!\n"
    "	stp x19, x20, [sp, #16]\n"
    "	add x20, x1, #24\n"
    "	str x2, [sp, #40]\n"
    "	adrp x3, anchor\n"
    "	cbnz x0, 2f\n"
    "	mov x3, x4\n"
    "	bl target\n"
    "1:	ldp x19, x20, [sp, #16]\n"
    "	ldp x29, x30, [sp], #48\n"
    "	ret\n"
    "2:	add x2, x3, :lo12:anchor\n"
    "	add x2, x2, #12\n"
    "	mov w0, #0\n"
    "	mov w1, #1\n"
    "	bl target\n"
    "	b 1b; .size jumper, . - jumper\n"
    "target: ret; .size target, 4\n"
    ".popsection");

TEST(calls_and_jumps_are_decoded_not_matched)
{
	struct binary *self = binary__open("/proc/self/exe");
	struct insn call = binary__find_insn(self, "jumper", INSN_CALL, 0);
	struct kept_value second = binary__find_argument(self, call.addr + call.size, 1),
			  third = binary__find_argument(self, call.addr + call.size, 2);
	struct unwind_rule rule = binary__unwind_rule(self, call.addr + call.size - 1);

	assert_string_equal(binary__callee(self, call.addr + call.size)->name, "target");
	assert_int_equal(binary__find_insn(self, "jumper", INSN_LOCK_VARIABLE, 0).operand,
			 binary__symbol_named(self, "anchor")->start + 12);
	assert_int_equal(binary__find_argument(self, call.addr + call.size, 0).where, KEPT_NOWHERE);
	assert_true(second.where == KEPT_IN_REGISTER && second.at == 1 && second.excess == 24);
	assert_true(third.where == KEPT_IN_FRAME && third.at == -8);
	assert_true(rule.base_offset == 48 && rule.bp_offset == -48);
	assert_int_equal(rule.flags, RULE_SAVES_BP | RULE_RETURNS_BY_BP);
	assert_int_equal(binary__unwind_rule(self, call.operand).flags, RULE_RETURNS_BY_LINK);
	binary__close(self);
}
#endif

TEST(the_topmost_telling_frame_gives_the_primitive)
{
	const struct user_frame nameless = { .file = "libc.so.6" },
				timed = { .file = "libc.so.6",
					  .entry_point = "pthread_mutex_timedlock" },
				wait = { .file = "app",
					 .function = "parking_lot::condvar::Condvar::wait" },
				guard = { .file = "app", .function = "std::mutex::lock" },
				own = { .file = "app", .function = "Cache::insert" };
	const struct user_frame *mixed[] = { &nameless, &timed, &wait, &guard, &own },
				*below_caller[] = { &nameless, &own, &timed };
	enum primitive primitive;

	assert_int_equal(runtime__find_caller(mixed, 5, &primitive), 4);
	assert_int_equal(primitive, PRIMITIVE_MUTEX);
	assert_non_null(runtime__of_stack(mixed, 5)->owner);
	assert_int_equal(runtime__find_caller(mixed + 2, 3, &primitive), 2);
	assert_int_equal(primitive, PRIMITIVE_CONDVAR);
	assert_int_equal(runtime__find_caller(below_caller, 3, &primitive), 1);
	assert_int_equal(primitive, PRIMITIVE_FUTEX);
	assert_null(runtime__of_stack(below_caller, 3));
}

static bool is_linked(const struct process *process, const void *code)
{
	const struct loaded_object *object = process__object_at(process, (u64)code);

	assert_non_null(object);
	return object->is_linked;
}

/* We need libdw, which needs liblzma. */
TEST(linked_libraries_are_told_from_plugins)
{
	void *plugin = dlopen("libresolv.so.2", RTLD_NOW);
	struct processes all = {};
	const struct process *self = processes__get(&all, process__space(getpid()));

	assert_true(is_linked(self, is_linked));
	assert_true(is_linked(self, dlsym(RTLD_DEFAULT, "dwfl_begin")));
	assert_true(is_linked(self, dlsym(RTLD_DEFAULT, "lzma_code")));
	assert_false(is_linked(self, dlsym(plugin, "ns_initparse")));
	processes__release(&all);
	dlclose(plugin);
}

TEST(an_old_glibc_sleeps_on_counters)
{
	const struct user_frame inner = { .file = "libpthread-2.17.so",
					  .function = "__lll_lock_wait" },
				wait = { .file = inner.file, .function = "pthread_cond_wait" },
				write = { .file = inner.file, .function = "pthread_rwlock_wrlock" };
	const struct user_frame *in_wait[] = { &inner, &wait }, *in_write[] = { &write };
	const struct runtime *glibc = runtime__of_stack(in_write, 1);
	enum primitive primitive;
	u64 addr = 0x100c;

	runtime__find_caller(in_write, 1, &primitive);
	assert_int_equal(
		runtime__settle(glibc, primitive, futex_call_type(FUTEX_WAIT, 77, ~0ULL), &addr),
		PRIMITIVE_WRITE_LOCK);
	assert_int_equal(addr, 0x1000);
	runtime__find_caller(in_wait + 1, 1, &primitive);
	assert_int_equal(
		runtime__settle(glibc, primitive, futex_call_type(FUTEX_WAIT, 2, ~0ULL), &addr),
		PRIMITIVE_CONDVAR);
	runtime__find_caller(in_wait, 2, &primitive);
	assert_int_equal(
		runtime__settle(glibc, primitive, futex_call_type(FUTEX_WAIT, 2, ~0ULL), &addr),
		PRIMITIVE_MUTEX);
}

TEST(a_page_that_is_cut_off_reads_as_zeros)
{
	int from = open("/proc/self/exe", O_RDONLY), fd = memfd_create("copy", 0);
	struct binary *copy;
	const volatile u8 *code;

	while (sendfile(fd, from, NULL, 1 << 30) > 0)
		;
	copy = binary__open_fd(dup(fd), "copy");
	code = binary__bytes(copy, binary__symbol_named(copy, "main")->start, 1);
	assert_int_not_equal(*code, 0);
	assert_int_equal(futimens(fd, NULL), 0);
	assert_false(binary__has_changed(copy));
	assert_int_equal(ftruncate(fd, 0), 0);
	assert_int_equal(*code, 0);
	assert_true(binary__has_changed(copy));
	binary__close(copy);
	close(from);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(never_the_nearest_wrong_symbol),
		cmocka_unit_test(functions_named_like_labels_are_named),
		cmocka_unit_test(the_caller_is_found_without_the_end_marker),
		cmocka_unit_test(locking_code_below_the_caller_is_still_internal),
		cmocka_unit_test(source_lines_with_inlined_calls),
#ifdef __x86_64__
		cmocka_unit_test(frame_sizes_are_learned_only_beyond_doubt),
		cmocka_unit_test(a_size_is_learned_from_samples_whose_stale_copies_move),
		cmocka_unit_test(the_unwind_table_tells_a_return_address_from_a_copy_that_stays),
		cmocka_unit_test(a_caller_among_the_saved_registers_is_not_the_first_frame),
#endif
		cmocka_unit_test(calls_and_jumps_are_decoded_not_matched),
		cmocka_unit_test(the_topmost_telling_frame_gives_the_primitive),
		cmocka_unit_test(linked_libraries_are_told_from_plugins),
		cmocka_unit_test(an_old_glibc_sleeps_on_counters),
		cmocka_unit_test(a_page_that_is_cut_off_reads_as_zeros),
	};

	return cmocka_run_group_tests(tests, set_up, NULL);
}
