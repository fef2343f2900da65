/* SPDX-License-Identifier: GPL-2.0 */
/* Opens and loads a BPF object, and fits it to the running kernel. For the main thread only. */
#ifndef PERF_LOCKS_CAPTURE_BPF_SKELETON_H
#define PERF_LOCKS_CAPTURE_BPF_SKELETON_H

#include "base/types.h"
#include "bpf_skel/common/lock_data.h"

#include <bpf/libbpf.h>
#include <pthread.h>

/* NULL on failure, with errno set. */
#define skeleton__open(name) name##_bpf__open_opts(skeleton__opts())
const struct bpf_object_open_opts *skeleton__opts(void);

/* The verifier takes most of our start, so each object is loaded by a thread of its own. */
struct skeleton_load {
	struct bpf_object_skeleton *skeleton; /* while that thread is there */
	pthread_t thread;
	int excerpt_fd, err;
};

/* Of what skeleton__open() gave last. The object is not to be touched until the load's end. */
void skeleton__begin_load(struct skeleton_load *load, struct bpf_object_skeleton *skeleton,
			  struct trace_config *cfg);
/* These two return 0 or a negative errno, and print nothing. */
int skeleton__end_load(struct skeleton_load *load);
int skeleton__load(struct bpf_object_skeleton *skeleton, struct trace_config *cfg);
/* A map for several objects to share, made before any is loaded. Negative on failure. */
int skeleton__create_like(const struct bpf_map *map, u32 entries);
/* The values of a loaded map that is BPF_F_MMAPABLE. NULL on failure, with errno set. */
void *skeleton__mmap(int fd, size_t bytes, int protection);

#endif
