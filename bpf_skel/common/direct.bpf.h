/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reads the kernel's memory with a plain load, which takes a tenth of the time of the helper.
 *
 * The verifier allows that through a pointer of a known type, and makes a fault give zero. Newer
 * kernels let any address be cast to one. Any type that begins with a word will do.
 */
#ifndef PERF_LOCKS_BPF_SKEL_DIRECT_BPF_H
#define PERF_LOCKS_BPF_SKEL_DIRECT_BPF_H

#include "bpf_skel/common/kernel_types.h"

/* The verifier's own list of the functions that it knows. */
enum special_kfunc_type {
	KF_bpf_rdonly_cast,
};

struct timespec64 {
	long long tv_sec;
};

extern void *bpf_rdonly_cast(const void *address, __u32 type) __ksym __weak;

static __always_inline bool has_direct_reads(void)
{
	return bpf_core_enum_value_exists(enum special_kfunc_type, KF_bpf_rdonly_cast);
}

/* Only if it has those. */
static __always_inline __u64 read_directly(__u64 address)
{
	const struct timespec64 *word =
		bpf_rdonly_cast((void *)address, bpf_core_type_id_kernel(struct timespec64));

	return word->tv_sec;
}

#endif
