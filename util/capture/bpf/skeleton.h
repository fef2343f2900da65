/* SPDX-License-Identifier: GPL-2.0 */
/* Opens and loads a BPF object, and fits it to the running kernel. For the main thread only. */
#ifndef PERF_LOCKS_CAPTURE_BPF_SKELETON_H
#define PERF_LOCKS_CAPTURE_BPF_SKELETON_H

#include "base/types.h"
#include "bpf_skel/common/lock_data.h"

#include <bpf/libbpf.h>

/* NULL on failure, with errno set. */
#define skeleton__open(name) name##_bpf__open_opts(skeleton__opts())
const struct bpf_object_open_opts *skeleton__opts(void);
/* Of what skeleton__open() gave. Returns 0 or a negative errno, and prints nothing. */
int skeleton__load(struct bpf_object_skeleton *skeleton, struct trace_config *cfg);
/* The values of a loaded map that is BPF_F_MMAPABLE. NULL on failure, with errno set. */
void *skeleton__mmap(int fd, size_t bytes, int protection);

#endif
