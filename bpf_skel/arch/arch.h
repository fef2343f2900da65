/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that the BPF programs know of registers and of system call numbers. Each architecture's
 * header defines struct pt_regs, whose layout is ABI and needs no relocation, and:
 *
 *   SYS_*                the numbers of the system calls that we look at
 *   FOR_EACH_SAVED(regs) the registers that a call keeps
 *   regs_ip, _sp, _fp    the instruction, stack and frame pointers
 *   regs_link            where a call leaves the return address, if that is a register; else 0
 *   call_arg             an argument at a function's entry, from 0 to 2
 *   call_result          the value at its return
 *   go_arg               an argument of a Go function, 0 or 1
 *   go_current           the goroutine, in Go code
 *   syscall_number       -1 outside a system call, and for a 32-bit one
 *   rewound_syscall      outside one, the call that a signal may just have taken the thread back
 * from syscall_arg          from 0 syscall_result       once the call's own work is over
 *   interrupts_were_on   when the registers were saved
 *   is_interrupt_entry   whether the kernel was entered from the program by an interrupt that
 *                        runs on the task's own stack
 *   thread_pointer       where a thread's own data lies, just above its stack
 *   sleeping_sp          the kernel stack pointer of a task that is off its CPU
 *   store_release        a store that the writes before it cannot pass
 */
#ifndef PERF_LOCKS_BPF_SKEL_ARCH_H
#define PERF_LOCKS_BPF_SKEL_ARCH_H

#include "bpf_skel/common/kernel_types.h"
#include "bpf_skel/user/user_data.h"

#if defined(__TARGET_ARCH_x86)
#include "bpf_skel/arch/x86.h"
#elif defined(__TARGET_ARCH_arm64)
#include "bpf_skel/arch/arm64.h"
#else
#error "bpf_skel/arch/ has no header for this architecture"
#endif

/* Those of the program, as it entered the kernel. */
static __always_inline struct pt_regs *user_regs(struct task_struct *task)
{
	return (void *)bpf_task_pt_regs(task);
}

/* The ip is like a return address: the instruction that counts is the one before. */
static __always_inline struct user_registers registers_at(const struct pt_regs *regs, bool has_run)
{
	return (struct user_registers){ regs_ip(regs) + !has_run, regs_sp(regs), regs_fp(regs),
					regs_link(regs) };
}

/* After a fault or an interrupt, the instruction has not run yet. */
static __always_inline struct user_registers registers_in_kernel(const struct pt_regs *regs)
{
	return registers_at(regs, syscall_number(regs) >= 0);
}

static __always_inline void copy_saved_regs(__u64 *to, const struct pt_regs *regs)
{
#define COPY_SAVED(value) *to++ = (value);
	FOR_EACH_SAVED(regs, COPY_SAVED)
}

#endif
