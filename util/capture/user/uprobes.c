// SPDX-License-Identifier: GPL-2.0
#include "capture/user/uprobes.h"
#include "base/proc.h"
#include "base/units.h"
#include "capture/bpf/features.h"
#include "capture/bpf/opts.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ATTACH_UPROBE_MULTI 48
#define CALIBRATION_CALLS 200

/* The kernel's arguments for such a link, which libbpf 1.1 does not know. */
struct multi_link {
	u32 prog_fd, target_fd, attach_type, flags;
	u64 path, offsets, ref_ctr_offsets, cookies;
	u32 count, uprobe_flags;
	u64 pid;
};

static int link_set(int program, const char *path, pid_t pid, const u64 *offsets,
		    const u64 *cookies, size_t nr)
{
	struct multi_link link = {
		.prog_fd = program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (unsigned long)path,
		.offsets = (unsigned long)offsets,
		.cookies = (unsigned long)cookies,
		.count = nr,
		.pid = (u32)pid,
	};
	int fd = syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link));

	return fd < 0 ? -errno : fd;
}

/*
 * A kernel that has such links finds "/" no regular file. The first ones saw only the thread whose
 * id was given; the change that mended this also made a negative id invalid.
 */
bool uprobes__have_sets(void)
{
	int fd = features__load_empty_program(BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI, 0);
	const u64 offset = 0;
	bool works = fd >= 0 && link_set(fd, "/", 0, &offset, NULL, 1) == -EBADF &&
		     link_set(fd, "/", -1, &offset, NULL, 1) == -EINVAL;

	if (fd >= 0)
		close(fd);
	return works;
}

void uprobes__init(struct uprobes *uprobes, struct bpf_program *program)
{
	*uprobes = (struct uprobes){ .program = program, .as_sets = uprobes__have_sets() };
	if (uprobes->as_sets)
		bpf_program__set_expected_attach_type(program,
						      (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
}

int uprobes__attach(struct uprobes *uprobes, const struct mapped_file *file, pid_t pid,
		    const struct probe_sites *sites)
{
	char path[32];
	int fd;

	/* The very file that was mapped, whatever has its name now. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
	if (uprobes->as_sets && sites->offsets.nr) {
		fd = link_set(bpf_program__fd(uprobes->program), path, pid, sites->offsets.at,
			      sites->cookies.at, sites->offsets.nr);
		if (fd >= 0)
			vec__push(&uprobes->attached, (struct uprobe){ NULL, fd, pid });
		return MIN(fd, 0);
	}
	for (size_t i = 0; i < sites->offsets.nr; i++) {
		struct bpf_link *link;
		EMPTY_OPTS(bpf_uprobe_opts, opts);

		opts.bpf_cookie = sites->cookies.at[i];
		link = bpf_program__attach_uprobe_opts(uprobes->program, pid ?: -1, path,
						       sites->offsets.at[i], &opts);

		if (!link)
			return -errno;
		vec__push(&uprobes->attached, (struct uprobe){ link, -1, pid });
	}
	return 0;
}

static void *close_probes(void *arg)
{
	struct closing *closing = arg;
	size_t i;

	while ((i = __atomic_fetch_add(&closing->taken, 1, __ATOMIC_RELAXED)) <
	       closing->probes.nr) {
		if (closing->probes.at[i].link)
			bpf_link__destroy(closing->probes.at[i].link);
		else
			close(closing->probes.at[i].fd);
		__atomic_fetch_add(&closing->done, 1, __ATOMIC_RELAXED);
	}
	return NULL;
}

static void start_closing(struct closing *closing)
{
	while (closing->nr_threads < MIN(closing->probes.nr, NR_CLOSERS) &&
	       !pthread_create(&closing->threads[closing->nr_threads], NULL, close_probes, closing))
		closing->nr_threads++;
	if (!closing->nr_threads)
		close_probes(closing);
}

static void finish_closing(struct closing *closing)
{
	for (size_t i = 0; i < closing->nr_threads; i++)
		pthread_join(closing->threads[i], NULL);
	vec__free(&closing->probes);
	*closing = (struct closing){};
}

void uprobes__detach_ended(struct uprobes *uprobes)
{
	struct closing *closing = &uprobes->closing;
	size_t kept = 0;

	if (__atomic_load_n(&closing->done, __ATOMIC_RELAXED) < closing->probes.nr)
		return;
	finish_closing(closing);
	vec__for_each(probe, &uprobes->attached) {
		if (probe->pid && proc__is_gone(probe->pid))
			vec__push(&closing->probes, *probe);
		else
			uprobes->attached.at[kept++] = *probe;
	}
	uprobes->attached.nr = kept;
	start_closing(closing);
}

void uprobes__release(struct uprobes *uprobes)
{
	finish_closing(&uprobes->closing);
	uprobes->closing.probes = uprobes->attached;
	uprobes->attached = (uprobe_vec){};
	start_closing(&uprobes->closing);
	finish_closing(&uprobes->closing);
}

/* Like most functions, it begins with an instruction that the kernel must step over. */
static __attribute__((noinline)) void calibration_point(volatile int *value)
{
	*value = *value + 1;
}

void uprobes__calibrate(struct uprobes *uprobes, struct processes *processes)
{
	struct process *self = processes__get(processes, process__space(getpid()));
	void (*volatile call)(volatile int *) = calibration_point;
	const struct loaded_object *object = process__object_at(self, (unsigned long)call);
	struct probe_sites site = {};
	volatile int value = 0;

	if (object)
		probe_sites__add(&site, object->file->binary, (unsigned long)call - object->bias,
				 PROBE_CALIBRATE);
	if (object && !uprobes__attach(uprobes, object->file, getpid(), &site)) {
		u64 start;

		call(&value);
		start = thread_cpu_ns();
		for (int i = 0; i < CALIBRATION_CALLS; i++)
			call(&value);
		uprobes->trap_ns = (thread_cpu_ns() - start) / CALIBRATION_CALLS;
	}
	probe_sites__release(&site);
}

void probe_sites__add(struct probe_sites *sites, struct binary *binary, u64 addr, u64 cookie)
{
	u64 offset;

	if (!binary__code_offset(binary, addr, &offset) || u64_vec__has(&sites->offsets, offset))
		return;
	vec__push(&sites->offsets, offset);
	vec__push(&sites->cookies, cookie);
}

bool probe_sites__add_function(struct probe_sites *sites, struct binary *binary, const char *name,
			       u64 cookie)
{
	const struct binary_symbol *function = NULL;
	bool found = false;

	while ((function = binary__next_function(binary, name, function))) {
		probe_sites__add(sites, binary, binary__probe_address(binary, function), cookie);
		found = true;
	}
	return found;
}

void probe_sites__release(struct probe_sites *sites)
{
	vec__free(&sites->offsets);
	vec__free(&sites->cookies);
}
