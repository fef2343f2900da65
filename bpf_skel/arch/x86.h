/* SPDX-License-Identifier: GPL-2.0 */
/* x86-64: see arch.h. */
#ifndef PERF_LOCKS_BPF_SKEL_ARCH_X86_H
#define PERF_LOCKS_BPF_SKEL_ARCH_X86_H

#define SYS_MMAP 9
#define SYS_KILL 62
#define SYS_FUTEX 202
#define SYS_RESTART 219
#define SYS_PPOLL 271

#define USER_CS_64 0x33
#define INTERRUPT_FLAG 0x200

struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip,
		cs, flags, sp, ss;
};

struct thread_struct___x86 {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

struct task_struct___x86 {
	struct thread_struct___x86 thread;
} __attribute__((preserve_access_index));

#define FOR_EACH_SAVED(regs, DO) \
	DO((regs)->bx)           \
	DO((regs)->bp) DO((regs)->r12) DO((regs)->r13) DO((regs)->r14) DO((regs)->r15)

static __always_inline __u64 regs_ip(const struct pt_regs *regs)
{
	return regs->ip;
}

static __always_inline __u64 regs_sp(const struct pt_regs *regs)
{
	return regs->sp;
}

static __always_inline __u64 regs_fp(const struct pt_regs *regs)
{
	return regs->bp;
}

static __always_inline __u64 regs_link(const struct pt_regs *regs)
{
	return 0;
}

static __always_inline __u64 call_arg(const struct pt_regs *regs, const int index)
{
	if (index == 2)
		return regs->dx;
	return index ? regs->si : regs->di;
}

static __always_inline __u64 call_result(const struct pt_regs *regs)
{
	return regs->ax;
}

static __always_inline __u64 go_arg(const struct pt_regs *regs, const int index)
{
	return index ? regs->bx : regs->ax;
}

static __always_inline __u64 go_current(const struct pt_regs *regs)
{
	return regs->r14;
}

static __always_inline long syscall_number(const struct pt_regs *regs)
{
	return (__u16)regs->cs == USER_CS_64 ? (long)regs->orig_ax : -1;
}

/* A thread that is stopped still counts as in its call. */
static __always_inline long rewound_syscall(const struct pt_regs *regs)
{
	return -1;
}

static __always_inline __u64 syscall_arg(const struct pt_regs *regs, const int index)
{
	switch (index) {
	case 0:
		return regs->di;
	case 1:
		return regs->si;
	case 2:
		return regs->dx;
	case 3:
		return regs->r10;
	default:
		return regs->r8;
	}
}

static __always_inline long syscall_result(const struct pt_regs *regs)
{
	return regs->ax;
}

static __always_inline bool interrupts_were_on(const struct pt_regs *regs)
{
	return regs->flags & INTERRUPT_FLAG;
}

#define ENTRY_STUBS 16
/* With FRED, all entries share one stub, and the saved ss has the type of event. */
#define FRED_TYPE(regs) ((regs)->ss >> 48 & 0xf)

/* The return addresses that have been met, each with 1 above it if it is an interrupt's. */
__u64 entry_stubs[ENTRY_STUBS];

/* The kernel names it for us, so no symbols have to be read first. */
__noinline int is_interrupt_stub(__u64 address)
{
	static const char format[] = "%ps", vector[] = "asm_sysvec_", device[] = "asm_common_int",
			  fred[] = "asm_fred_";
	__u64 *known = &entry_stubs[(address >> 4) % ENTRY_STUBS], entry = *known;
	char name[sizeof(device)] = {};
	bool is_interrupt;

	if ((__u32)entry == (__u32)address)
		return entry >> 32;
	bpf_snprintf(name, sizeof(name), format, &address, sizeof(address));
	is_interrupt = !bpf_strncmp(name, sizeof(vector) - 1, vector) ||
		       !bpf_strncmp(name, sizeof(device) - 1, device) ||
		       !bpf_strncmp(name, sizeof(fred) - 1, fred);
	*known = (__u64)is_interrupt << 32 | (__u32)address;
	return is_interrupt;
}

/*
 * The saved registers are the same after an interrupt and after a fault. But just below them lies
 * the return address into the stub by which the kernel was entered.
 */
static __always_inline bool is_interrupt_entry(const struct pt_regs *regs)
{
	__u64 address;

	if ((long)regs->orig_ax >= 0 || FRED_TYPE(regs) ||
	    bpf_probe_read_kernel(&address, sizeof(address), (void *)regs - sizeof(address)))
		return false;
	return is_interrupt_stub(address);
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return ((struct task_struct___x86 *)task)->thread.fsbase;
}

static __always_inline void store_release(__u64 *word, __u64 value)
{
	asm volatile("" : : : "memory");
	*(volatile __u64 *)word = value;
}

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct task_struct___asleep {
	struct thread_struct___asleep {
		unsigned long sp;
	} thread;
};

#pragma clang attribute pop

static __always_inline __u64 sleeping_sp(struct task_struct *task)
{
	return BPF_CORE_READ((struct task_struct___asleep *)task, thread.sp);
}

#endif
