// SPDX-License-Identifier: GPL-2.0
/* The least that anything which times a wait must do. */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

SEC("tp_btf/contention_begin")
int contention_begin(void *ctx)
{
	return !bpf_ktime_get_ns();
}

SEC("tp_btf/contention_end")
int contention_end(void *ctx)
{
	return !bpf_ktime_get_ns();
}

char LICENSE[] SEC("license") = "GPL";
