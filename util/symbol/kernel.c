// SPDX-License-Identifier: GPL-2.0
#include "symbol/kernel.h"
#include "base/alloc.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/msg.h"
#include "base/text.h"
#include "symbol/kernel_image.h"
#include "symbol/lock_code.h"

#include <errno.h>
#include <sys/utsname.h>

#define PROC_KALLSYMS "/proc/kallsyms"

struct kernel_symbols {
	struct kallsyms *names; /* NULL until needed */
	struct kallsyms
		*running; /* where --kallsyms gives the names: what the addresses really are */
	struct kernel_image *image;
	struct lock_code lock_code;
	struct map frames; /* by address */
	bool lines;
};

static int read_table(struct kallsyms *syms, const char *path, const char *label)
{
	FILE *in = fopen(path, "re");
	int err = in ? kallsyms__read(syms, in, label) : fail_errno("%s", label);

	if (in)
		fclose(in);
	kallsyms__sort(syms);
	return err;
}

static struct kallsyms *read_running(void)
{
	struct kallsyms *syms = kallsyms__new();

	read_table(syms, PROC_KALLSYMS, PROC_KALLSYMS);
	return syms;
}

static const struct kallsyms *layout_of(const struct kernel_symbols *kernel)
{
	return kernel->running && !kallsyms__is_empty(kernel->running) ? kernel->running :
									 kernel->names;
}

/* One warning at most: the first gap explains the rest. */
static void settle(struct kernel_symbols *kernel, const char *label)
{
	const char *missing;

	lock_code__init(&kernel->lock_code, layout_of(kernel));
	missing = lock_code__missing_marker(kernel->names);
	if (kallsyms__is_empty(layout_of(kernel)))
		pr_warn("%s shows no addresses, so callers are unknown; -v shows raw stacks.\n"
			"Reading it takes root or CAP_SYSLOG, and kernel.kptr_restrict below 2.",
			label);
	else if (kallsyms__is_empty(kernel->names))
		pr_warn("%s shows no addresses, so callers are raw addresses", label);
	else if (missing)
		pr_warn("%s has no %s; locking code is told by its name where needed", label,
			missing);
}

const struct kallsyms *kernel_symbols__names(struct kernel_symbols *kernel)
{
	if (!kernel->names) {
		kernel->names = read_running();
		settle(kernel, PROC_KALLSYMS);
	}
	return kernel->names;
}

const struct kallsyms *kernel_symbols__layout(struct kernel_symbols *kernel)
{
	kernel_symbols__names(kernel);
	return layout_of(kernel);
}

/* A file from another boot is the same symbols, moved; one from another build is no use. */
static int align_with_running(struct kernel_symbols *kernel, const char *label)
{
	static const char *const landmarks[] = { "_stext", "schedule", "mutex_lock", "_etext" };
	bool seen = false;
	u64 delta = 0;

	for (size_t i = 0; i < ARRAY_SIZE(landmarks); i++) {
		u64 real = kallsyms__address(kernel->running, landmarks[i]);
		u64 given = kallsyms__address(kernel->names, landmarks[i]);

		if (!real || !given)
			continue;
		if (seen && real - given != delta)
			return fail(EINVAL, "%s: these are not the running kernel's symbols",
				    label);
		delta = real - given;
		seen = true;
	}
	kallsyms__relocate(kernel->names, delta);
	return 0;
}

static int open_image(struct kernel_symbols *kernel, const struct symbol_opts *opts,
		      const char *release, const char *build_id, u64 text)
{
	int err = kernel_image__open(opts->vmlinux, release, build_id, text, &kernel->image);

	if (err)
		return err;
	kernel->lines = opts->lines;
	if (opts->lines && !(kernel->image && kernel_image__has_lines(kernel->image)))
		return fail(
			ENOENT,
			"--lines: found no debug information for kernel %s.\n"
			"Install it (on Debian: linux-image-%s-dbg), or name it with --vmlinux.",
			release, release);
	if (kernel->image)
		kernel_image__add_symbols(kernel->image, kernel->names);
	return 0;
}

static int load_named_files(struct kernel_symbols *kernel, const struct symbol_opts *opts)
{
	const char *label =
		opts->kallsyms ? internf("--kallsyms %s", opts->kallsyms) : PROC_KALLSYMS;
	char build_id[BUILD_ID_TEXT_SIZE];
	struct utsname uts;
	int err;

	kernel->names = kallsyms__new();
	err = read_table(kernel->names, opts->kallsyms ?: PROC_KALLSYMS, label);
	if (!err && opts->kallsyms) {
		kernel->running = read_running();
		err = align_with_running(kernel, label);
	}
	if (!err && (opts->vmlinux || opts->lines)) {
		uname(&uts);
		build_id__from_notes("/sys/kernel/notes", build_id);
		err = open_image(kernel, opts, uts.release, build_id,
				 kallsyms__address(layout_of(kernel), "_text") ?:
					 kallsyms__address(layout_of(kernel), "_stext"));
	}
	if (err)
		return err;
	kallsyms__sort(kernel->names);
	settle(kernel, label);
	return 0;
}

int kernel_symbols__open_live(const struct symbol_opts *opts, struct kernel_symbols **out)
{
	*out = xcalloc(1, sizeof(**out));
	return opts->kallsyms || opts->vmlinux || opts->lines ? load_named_files(*out, opts) : 0;
}

struct kernel_symbols *kernel_symbols__from_table(struct kallsyms *syms)
{
	struct kernel_symbols *kernel = xcalloc(1, sizeof(*kernel));

	kernel->names = syms;
	lock_code__init(&kernel->lock_code, syms);
	return kernel;
}

void kernel_symbols__close(struct kernel_symbols *kernel)
{
	if (!kernel)
		return;
	kallsyms__free(kernel->names);
	kallsyms__free(kernel->running);
	kernel_image__close(kernel->image);
	map__clear(&kernel->frames);
	free(kernel);
}

bool kernel_symbols__is_internal(struct kernel_symbols *kernel, u64 ip)
{
	kernel_symbols__names(kernel);
	return lock_code__classify(&kernel->lock_code, ip) >= CODE_TRACING;
}

size_t kernel_symbols__find_caller(struct kernel_symbols *kernel, const u64 *ips, size_t nr)
{
	kernel_symbols__names(kernel);
	return lock_code__find_caller(&kernel->lock_code, ips, nr);
}

static struct frame name_frame(struct kernel_symbols *kernel, u64 ip)
{
	struct frame frame = { .addr = ip };
	struct ksym sym;

	/* The call is the instruction before, and may be its function's last. */
	if (!kallsyms__find(kernel_symbols__names(kernel), ip - 1, &sym) || !sym.is_text) {
		frame.name = internf("%#llx", ip);
		return frame;
	}
	frame.name = internf("%s+%#llx", sym.name, ip - sym.start);
	if (kernel->lines)
		frame.lines = kernel_image__lines(kernel->image, &sym, ip - 1);
	return frame;
}

const struct stack *kernel_symbols__stack(struct kernel_symbols *kernel, const u64 *ips, size_t nr)
{
	struct frame frames[STACK_MAX_DEPTH];

	nr = MIN(nr, STACK_MAX_DEPTH);
	for (size_t i = 0; i < nr; i++) {
		struct frame *known =
			map__get(&kernel->frames, &ips[i], sizeof(*ips), sizeof(*known));

		if (!known->name)
			*known = name_frame(kernel, ips[i]);
		frames[i] = *known;
	}
	return stack__intern(frames, nr);
}

const char *kernel_symbols__lock_name(struct kernel_symbols *kernel, u64 addr)
{
	const struct kallsyms *syms = kernel_symbols__names(kernel);
	struct ksym sym;

	if (!kallsyms__find(syms, addr, &sym) || sym.is_text)
		return NULL;
	if (addr == sym.start)
		return intern(sym.name);
	/* Among the few data symbols of a text-only table, the nearest is not the owner. */
	return kallsyms__has_data(syms) ? internf("%s+%#llx", sym.name, addr - sym.start) : NULL;
}
