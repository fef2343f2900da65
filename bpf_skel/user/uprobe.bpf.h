/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The head of every program at a uprobe.
 *
 * From 6.13 on, the kernel may give such a program one stack for each CPU, as if it could not be
 * preempted. But it can, and another thread's run then overwrites its variables, pointers included,
 * which can panic the kernel. A program that has a tail call always runs on its thread's own stack.
 * So each ends with one, into an empty array. Programs that are attached in different ways cannot
 * share that array.
 */
#ifndef PERF_LOCKS_BPF_SKEL_UPROBE_BPF_H
#define PERF_LOCKS_BPF_SKEL_UPROBE_BPF_H

#include "bpf_skel/common/meter.bpf.h"

#define UNMETERED_UPROBE(section, name)                              \
	struct {                                                     \
		__uint(type, BPF_MAP_TYPE_PROG_ARRAY);               \
		__uint(max_entries, 1);                              \
		__type(key, __u32);                                  \
		__type(value, __u32);                                \
	} name##_tail SEC(".maps");                                  \
	static __always_inline int name##_hit(struct pt_regs *regs); \
	SEC(section) int name(struct pt_regs *regs)                  \
	{                                                            \
		name##_hit(regs);                                    \
		bpf_tail_call(regs, &name##_tail, 0);                \
		return 0;                                            \
	}                                                            \
	static __always_inline int name##_hit(struct pt_regs *regs)

#define UPROBE(section, name)                                         \
	static __always_inline int name##_body(struct pt_regs *regs); \
	UNMETERED_UPROBE(section, name)                               \
	{                                                             \
		__u64 start = start_meter(true);                      \
                                                                      \
		name##_body(regs);                                    \
		return start ? stop_meter(start) : 0;                 \
	}                                                             \
	static __always_inline int name##_body(struct pt_regs *regs)

#endif
