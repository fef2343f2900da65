/* SPDX-License-Identifier: GPL-2.0 */
/* arm64: see arch.h. */
#ifndef PERF_LOCKS_BPF_SKEL_ARCH_ARM64_H
#define PERF_LOCKS_BPF_SKEL_ARCH_ARM64_H

#define SYS_PPOLL 73
#define SYS_FUTEX 98
#define SYS_KILL 129
#define SYS_RESTART 128
#define SYS_MMAP 222

#define PSTATE_32_BIT 0x10
#define PSTATE_IRQ_MASKED 0x80

/* libbpf's headers know the registers by this name. */
struct user_pt_regs {
	__u64 regs[31], sp, pc, pstate;
};

struct pt_regs {
	__u64 regs[31], sp, pc, pstate;
	__u64 orig_x0;
	__s32 syscallno;
};

struct thread_struct___arm64 {
	struct {
		unsigned long tp_value;
	} __attribute__((preserve_access_index)) uw;
} __attribute__((preserve_access_index));

struct task_struct___arm64 {
	struct thread_struct___arm64 thread;
} __attribute__((preserve_access_index));

/* clang-format off */
#define FOR_EACH_SAVED(r, DO) \
	DO((r)->regs[19]) DO((r)->regs[20]) DO((r)->regs[21]) DO((r)->regs[22]) DO((r)->regs[23]) \
	DO((r)->regs[24]) DO((r)->regs[25]) DO((r)->regs[26]) DO((r)->regs[27]) DO((r)->regs[28])
/* clang-format on */

static __always_inline __u64 regs_ip(const struct pt_regs *regs)
{
	return regs->pc;
}

static __always_inline __u64 regs_sp(const struct pt_regs *regs)
{
	return regs->sp;
}

static __always_inline __u64 regs_fp(const struct pt_regs *regs)
{
	return regs->regs[29];
}

static __always_inline __u64 regs_link(const struct pt_regs *regs)
{
	return regs->regs[30];
}

static __always_inline __u64 call_arg(const struct pt_regs *regs, const int index)
{
	return regs->regs[index];
}

static __always_inline __u64 call_result(const struct pt_regs *regs)
{
	return regs->regs[0];
}

static __always_inline __u64 go_arg(const struct pt_regs *regs, const int index)
{
	return regs->regs[index];
}

static __always_inline __u64 go_current(const struct pt_regs *regs)
{
	return regs->regs[28];
}

static __always_inline long syscall_number(const struct pt_regs *regs)
{
	return regs->pstate & PSTATE_32_BIT ? -1 : regs->syscallno;
}

/* Before a thread stops, the kernel sets it up to make its call again, and forgets that it was in
 * one. */
static __always_inline long rewound_syscall(const struct pt_regs *regs)
{
	return regs->regs[0] == regs->orig_x0 ? (long)regs->regs[8] : -1;
}

/* The result takes the first argument's register. */
static __always_inline __u64 syscall_arg(const struct pt_regs *regs, const int index)
{
	return index ? regs->regs[index] : regs->orig_x0;
}

static __always_inline long syscall_result(const struct pt_regs *regs)
{
	return regs->regs[0];
}

static __always_inline bool interrupts_were_on(const struct pt_regs *regs)
{
	return !(regs->pstate & PSTATE_IRQ_MASKED);
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return ((struct task_struct___arm64 *)task)->thread.uw.tp_value;
}

static __always_inline void store_release(__u64 *word, __u64 value)
{
	__sync_lock_test_and_set(word, value);
}

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct task_struct___asleep {
	struct thread_struct___asleep {
		struct {
			unsigned long sp;
		} cpu_context;
	} thread;
};

#pragma clang attribute pop

/* Every interrupt has a stack of its own. */
static __always_inline bool is_interrupt_entry(const struct pt_regs *regs)
{
	return false;
}

static __always_inline __u64 sleeping_sp(struct task_struct *task)
{
	return BPF_CORE_READ((struct task_struct___asleep *)task, thread.cpu_context.sp);
}

#endif
