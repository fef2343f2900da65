/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which space a process's addresses belong to: see user_data.h.
 *
 * What is learned of a library's addresses is wrong once something else has them. No tracepoint
 * tells of an munmap() without taxing every system call, but the harm comes only with the mmap()
 * that takes the place, and the kernel reports the place that it picks. So a new era begins
 * there, before the new mapping exists: for each library that is loaded, and for any other mapping
 * that follows a loss of code.
 *
 * Limits:
 * - A library from dlopen() or LD_PRELOAD has no names if it or its process is gone within
 *   milliseconds, or after the program's 1,023rd unload. Another may have had its addresses, so the
 *   caller is "[in no file]".
 * - Two programs share a space if ASLR is off and both were started as "ld.so PROGRAM", or have the
 *   same inode and size of code.
 */
#ifndef PERF_LOCKS_BPF_SKEL_SPACES_BPF_H
#define PERF_LOCKS_BPF_SKEL_SPACES_BPF_H

#include "bpf_skel/common/meter.bpf.h"
#include "bpf_skel/user/user_data.h"

#define PROT_EXEC 0x4
#define MAP_ANONYMOUS 0x20
#define MAP_DENYWRITE 0x800

/* By first_space(). No entry may give way while its process lives, or an era would come twice. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct unloads);
} unloads SEC(".maps");

/* By first_space(): the most pages of code that each process had when its stack was walked. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, __u64);
} code_pages SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct unwinder_state);
} unwinder_state SEC(".maps");

/* Never written: the value of a new entry. */
struct unloads no_unloads;

static __always_inline struct unwinder_state *unwinder(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&unwinder_state, &zero);
}

static __always_inline __u64 first_space_of(struct task_struct *task)
{
	struct mm_struct *mm = untrusted(task)->mm;

	return space_id(pid_of(task), mm->exe_file->f_inode->i_ino, mm->start_code, mm->end_code,
			mm->start_stack);
}

__noinline __u64 with_era(__u64 space)
{
	struct unwinder_state *state = unwinder();
	struct unloads *past = NULL;

	if (state && state->nr_unloaders)
		past = bpf_map_lookup_elem(&unloads, &space);
	return past ? space | past->era << ERA_SHIFT : space;
}

__noinline __u64 current_space(void)
{
	return with_era(first_space_of(bpf_get_current_task_btf()));
}

/* From now on, that process has addresses that the reader may know. @now is its pages of code. */
__noinline int note_code_size(__u64 space, __u64 now)
{
	__u64 *most = bpf_map_lookup_elem(&code_pages, &space);

	if (!most)
		bpf_map_update_elem(&code_pages, &space, &now, BPF_ANY);
	else if (now > *most)
		*most = now;
	return 0;
}

static __always_inline struct unloaded_range *range_for(struct unloads *past, __u64 low, __u64 high)
{
	struct unloaded_range *range = past->ranges;

	for (int i = 1;
	     i < UNLOAD_RANGES && range->era && (high <= range->low || low >= range->high); i++)
		range = &past->ranges[i];
	return range;
}

__noinline int begin_era(__u64 space, __u64 addr, __u64 size)
{
	struct unwinder_state *state = unwinder();
	struct unloaded_range *range;
	struct unloads *past;

	if (!state)
		return 0;
	if (!bpf_map_update_elem(&unloads, &space, &no_unloads, BPF_NOEXIST))
		__sync_fetch_and_add(&state->nr_unloaders, 1);
	past = bpf_map_lookup_elem(&unloads, &space);
	if (!past) {
		state->missed_unloads = true;
		return 0;
	}
	range = range_for(past, addr, addr + size);
	if (!range->era || addr < range->low)
		range->low = addr;
	if (addr + size > range->high)
		range->high = addr + size;
	range->era = past->era + 1;
	if (past->era < LAST_ERA)
		past->era++;
	return 0;
}

/* glibc's loader marks its first mapping of a library so. */
static __always_inline bool maps_library(const struct pt_regs *regs)
{
	__u64 protection = syscall_arg(regs, 2), flags = syscall_arg(regs, 3);

	return syscall_number(regs) == SYS_MMAP && !(flags & MAP_ANONYMOUS) &&
	       ((flags & MAP_DENYWRITE) || (protection & PROT_EXEC));
}

/* It has no filter: any thread can replace what a traced one runs. */
TRACEPOINT(vm_unmapped_area, on_new_mapping)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct vm_unmapped_area_info *request = (void *)ctx[1];
	__u64 space = first_space_of(task), *most = bpf_map_lookup_elem(&code_pages, &space);
	bool is_library, has_lost_code;

	if (!most || (long)ctx[0] < 0)
		return 0;
	is_library = maps_library(user_regs(task));
	has_lost_code = untrusted(task)->mm->exec_vm < *most;
	/* A compiler of code may lose some all the time. Keep half the eras for the sure cases. */
	if (current_space() >> ERA_SHIFT >= LAST_ERA / 2)
		return is_library && has_lost_code ? begin_era(space, ctx[0], request->length) : 0;
	if (!is_library && !has_lost_code)
		return 0;
	*most = untrusted(task)->mm->exec_vm;
	return begin_era(space, ctx[0], request->length);
}

#endif
