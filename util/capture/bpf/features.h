/* SPDX-License-Identifier: GPL-2.0 */
/* What this kernel and our privileges allow: probed, never read off a version. */
#ifndef PERF_LOCKS_CAPTURE_BPF_FEATURES_H
#define PERF_LOCKS_CAPTURE_BPF_FEATURES_H

#include "base/types.h"

#include <linux/bpf.h>

enum feature {
	FEATURE_NO_LOCKDOWN, /* first, since no privilege makes up for it */
	FEATURE_PRIVILEGE,
	FEATURE_BTF,
	FEATURE_BPF,
	FEATURE_SWITCH_STATE,
	FEATURE_LOCK_TRACEPOINTS,
	FEATURE_RELEASE_TRACEPOINT,
	FEATURE_SPIN_RELEASES,
	FEATURE_FILELOCK_TRACEPOINTS,
	FEATURE_FENTRY,
	FEATURE_KPROBES,
	FEATURE_UPROBES,
	NR_FEATURES,
};

struct feature_info {
	const char *name;
	bool (*probe)(void);
	const char *lack; /* what is missing */
	const char *remedy;
};

extern const struct feature_info features[NR_FEATURES];

bool feature__present(enum feature feature);
/* Says that @job cannot be done, by the first of the @needed bits that is missing; or returns 0. */
int features__require(u32 needed, const char *job);

#define BPF_FEATURES \
	(BIT(FEATURE_NO_LOCKDOWN) | BIT(FEATURE_PRIVILEGE) | BIT(FEATURE_BTF) | BIT(FEATURE_BPF))

/* To probe these takes the kernel's types, so it is done only to explain a failure. */
#define LOAD_FEATURES (BPF_FEATURES | BIT(FEATURE_SWITCH_STATE))

/* For probing: the descriptor of a program that does nothing, or a negative errno. */
int features__load_empty_program(enum bpf_prog_type type, int attach_type, u32 btf_id);
/* Newer kernels ask for this capability to probe by a perf event, as libbpf does for USDT. */
bool features__is_admin(void);
/* Sends libbpf's messages to the debug level. */
void features__quiet_libbpf(void);

#endif
