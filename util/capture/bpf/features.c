// SPDX-License-Identifier: GPL-2.0
#include "capture/bpf/features.h"
#include "base/msg.h"
#include "base/text.h"
#include "capture/bpf/opts.h"
#include "symbol/kernel_types.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int print_libbpf(enum libbpf_print_level level, const char *fmt, va_list args)
{
	return level == LIBBPF_WARN && msg__level() >= MSG_DEBUG ? vfprintf(stderr, fmt, args) : 0;
}

void features__quiet_libbpf(void)
{
	libbpf_set_print(print_libbpf);
}

static bool capable(int cap)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {};

	return !syscall(SYS_capget, &header, data) &&
	       (data[CAP_TO_INDEX(cap)].effective & CAP_TO_MASK(cap));
}

bool features__is_admin(void)
{
	return capable(CAP_SYS_ADMIN);
}

static bool probe_privilege(void)
{
	return capable(CAP_SYS_ADMIN) || (capable(CAP_BPF) && capable(CAP_PERFMON));
}

static bool probe_btf(void)
{
	return !access("/sys/kernel/btf/vmlinux", R_OK);
}

static bool probe_bpf(void)
{
	return libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL) > 0;
}

/* Whether a program may read no bytes, with one of the helpers for reading memory. */
static bool may_read_with(enum bpf_func_id helper)
{
	const struct bpf_insn read[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X,
		  .dst_reg = BPF_REG_1,
		  .src_reg = BPF_REG_10 },
		{ .code = BPF_ALU64 | BPF_SUB | BPF_K, .dst_reg = BPF_REG_1, .imm = 8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = helper },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", read,
				    ARRAY_SIZE(read), NULL);

	if (program >= 0)
		close(program);
	return program >= 0;
}

/*
 * Only the mode "confidentiality" is in our way. Where securityfs is not mounted, as in most
 * containers, it shows in that programs may read users' memory but not the kernel's.
 */
static bool probe_no_lockdown(void)
{
	char modes[LINE_MAX_BYTES];

	if (text__read_file(modes, "/sys/kernel/security/lockdown"))
		return !strstr(modes, "[confidentiality]");
	return may_read_with(BPF_FUNC_probe_read_kernel) ||
	       !may_read_with(BPF_FUNC_probe_read_user);
}

/* It is the newest of what the programs need of every kernel, and came after bpf_loop(). */
static bool probe_switch_state(void)
{
	struct btf *btf = kernel_types__get();
	int id = btf ? btf__find_by_name_kind(btf, "btf_trace_sched_switch", BTF_KIND_TYPEDEF) : 0;
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;
	bool has_state;

	while (type && !btf_is_func_proto(type))
		type = btf__type_by_id(btf, type->type);
	/* The probe's own data, whether it is a preemption, the two tasks, and the state. */
	has_state = type && btf_vlen(type) >= 5;
	kernel_types__put(btf);
	return has_state;
}

static bool probe_lock_tracepoints(void)
{
	return kernel_types__has_tracepoint("contention_begin");
}

static bool probe_release_tracepoint(void)
{
	return kernel_types__has_tracepoint("contended_release");
}

/* At first the tracepoint was only in the locks that sleep. This hook came with the others. */
static bool probe_spin_releases(void)
{
	return kernel_types__find("arch_contended_release_trace_reg", BTF_KIND_FUNC);
}

static bool probe_filelock_tracepoints(void)
{
	return kernel_types__has_tracepoint("flock_lock_inode");
}

int features__load_empty_program(enum bpf_prog_type type, int attach_type, u32 btf_id)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					    { .code = BPF_JMP | BPF_EXIT } };
	EMPTY_OPTS(bpf_prog_load_opts, opts);

	opts.expected_attach_type = attach_type;
	opts.attach_btf_id = btf_id;
	return bpf_prog_load(type, NULL, "GPL", nothing, ARRAY_SIZE(nothing), &opts);
}

/* Some kernels load such a program, and have no trampolines to attach it by. */
static bool probe_fentry(void)
{
	u32 id = kernel_types__find("downgrade_write", BTF_KIND_FUNC);
	int program = -1, link = -1;

	if (id)
		program = features__load_empty_program(BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, id);
	if (program >= 0)
		link = bpf_raw_tracepoint_open(NULL, program);
	if (link >= 0)
		close(link);
	if (program >= 0)
		close(program);
	return link >= 0;
}

static bool probe_kprobes(void)
{
	return !access("/sys/bus/event_source/devices/kprobe/type", R_OK);
}

static bool probe_uprobes(void)
{
	return !access("/sys/bus/event_source/devices/uprobe/type", R_OK);
}

const struct feature_info features[NR_FEATURES] = {
	[FEATURE_NO_LOCKDOWN] = { "reading kernel memory", probe_no_lockdown,
				  "kernel lockdown is in confidentiality mode, which forbids tracing even to root",
				  "Boot with lockdown=integrity, or without lockdown." },
	[FEATURE_PRIVILEGE] = { "privilege", probe_privilege,
				"this process lacks CAP_BPF and CAP_PERFMON",
				"Run it as root, or grant those capabilities." },
	[FEATURE_BTF] = { "kernel BTF", probe_btf, "/sys/kernel/btf/vmlinux cannot be read",
			  "Mount sysfs, or boot a kernel built with CONFIG_DEBUG_INFO_BTF." },
	[FEATURE_BPF] = { "BPF", probe_bpf, "the kernel refuses BPF tracing programs",
			  "Run it outside any user namespace or seccomp sandbox, on a kernel with CONFIG_BPF_EVENTS." },
	[FEATURE_SWITCH_STATE] = { "scheduler tracepoints", probe_switch_state,
				   "the kernel's sched_switch tracepoint does not tell a task's state",
				   "That came with Linux 5.18, as did the last of the BPF helpers that are needed." },
	[FEATURE_LOCK_TRACEPOINTS] = { "lock tracepoints", probe_lock_tracepoints,
				       "the kernel has no lock:contention_begin tracepoint",
				       "It came with Linux 5.19." },
	[FEATURE_RELEASE_TRACEPOINT] = { "release tracepoint", probe_release_tracepoint,
					 "the kernel has no lock:contended_release",
					 "It came with Linux 7.2. Without it, a release is told by the wake-up that follows." },
	[FEATURE_SPIN_RELEASES] = { "holders of spinlocks", probe_spin_releases,
				    "the kernel does not report when a spinlock is released, so its holders are unknown",
				    "That came with Linux 7.3." },
	[FEATURE_FILELOCK_TRACEPOINTS] = { "file lock tracepoints", probe_filelock_tracepoints,
					   "the kernel has no filelock tracepoints",
					   "Boot one built with CONFIG_FILE_LOCKING." },
	[FEATURE_FENTRY] = { "fentry", probe_fentry, "the kernel refuses fentry programs",
			     "Only kernel holds need them, and can use kprobes instead." },
	[FEATURE_KPROBES] = { "kprobes", probe_kprobes, "the kernel has no kprobes",
			      "Only kernel holds need them, and can use fentry instead." },
	[FEATURE_UPROBES] = { "uprobes", probe_uprobes, "the kernel has no uprobes",
			      "Boot one built with CONFIG_UPROBE_EVENTS." },
};

bool feature__present(enum feature feature)
{
	static u32 probed, present;

	if (!(probed & BIT(feature))) {
		features__quiet_libbpf();
		probed |= BIT(feature);
		present |= features[feature].probe() ? BIT(feature) : 0;
	}
	return present & BIT(feature);
}

int features__require(u32 needed, const char *job)
{
	for (enum feature i = 0; i < NR_FEATURES; i++) {
		if ((needed & BIT(i)) && !feature__present(i))
			return fail(ENOTSUP, "cannot %s: %s.\n%s", job, features[i].lack,
				    features[i].remedy);
	}
	return 0;
}
