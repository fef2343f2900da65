// SPDX-License-Identifier: GPL-2.0
/* Finds the symbols that belong to a boot: the running one, or the one of a recording. */
#include "base/intern.h"
#include "base/msg.h"
#include "symbol/kernel.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define PROC_KALLSYMS "/proc/kallsyms"

/* Read-only data alone puts this much between the end of the text and that of the data. */
#define LEAST_DATA_SIZE (1024 * 1024)

static int read_table(const char *path, const char *label, struct kallsyms **out)
{
	FILE *in = fopen(path, "re");
	char buffer[BUFSIZ];
	int err;

	kallsyms__free(*out);
	*out = kallsyms__new();
	if (!in)
		return fail_errno("%s", label);
	/* A file in /proc asks for reads of 1 KiB. */
	setvbuf(in, buffer, _IOFBF, sizeof(buffer));
	err = kallsyms__read(*out, in, label);
	fclose(in);
	kallsyms__sort(*out);
	return err;
}

static const char *label_of(const struct symbol_opts *opts)
{
	return opts->kallsyms ? internf("--kallsyms %s", opts->kallsyms) : PROC_KALLSYMS;
}

void kernel_identity__of_running(struct kernel_identity *identity)
{
	struct utsname uts = {};

	uname(&uts);
	*identity = (struct kernel_identity){ .release = intern(uts.release) };
	build_id__from_notes("/sys/kernel/notes", identity->build_id);
}

static int add_image(struct kernel_symbols *kernel, const struct symbol_opts *opts,
		     const char *path, const struct kernel_identity *identity)
{
	const char *release = identity->release ?: "RELEASE";
	int err = kernel_image__open(path, release, identity->build_id, identity->anchor_addr,
				     &kernel->image);

	if (err)
		return err;
	kernel->lines = opts->lines && kernel->image && kernel_image__has_lines(kernel->image);
	if (opts->lines && !kernel->lines && (!opts->lines_may_lack || opts->vmlinux))
		return fail(
			ENOENT,
			"--lines: found no debug information for the kernel.\n"
			"Install it (on Debian: linux-image-%s-dbg), or name it with --vmlinux.",
			release);
	if (kernel->image) {
		kernel_image__add_symbols(kernel->image, kernel->names);
		kallsyms__sort(kernel->names);
	}
	return 0;
}

static void warn_of_missing_marker(const struct kernel_symbols *kernel, const char *label)
{
	const char *missing = lock_code__missing_marker(kernel->names);

	if (missing)
		pr_warn("%s has no %s; locking code is told by its name where needed", label,
			missing);
}

/* A file from another boot is the same symbols, moved; one from another build is no use. */
static int align_with_running(struct kernel_symbols *kernel, const char *label)
{
	static const char *const landmarks[] = { "_stext", "schedule", "mutex_lock", "_etext" };
	bool seen = false;
	u64 delta = 0;

	for (size_t i = 0; i < ARRAY_SIZE(landmarks); i++) {
		u64 real = kallsyms__address(kernel->layout, landmarks[i]);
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

int kernel_symbols__open_live(const struct symbol_opts *opts, struct kernel_symbols **out)
{
	struct kernel_symbols *kernel = *out = xzalloc(1, sizeof(*kernel));
	const char *label = label_of(opts);
	struct kernel_identity running;
	int err = read_table(opts->kallsyms ?: PROC_KALLSYMS, label, &kernel->names);

	if (!err && opts->kallsyms) {
		err = read_table(PROC_KALLSYMS, PROC_KALLSYMS, &kernel->layout);
		err = err ?: align_with_running(kernel, label);
	}
	if (err)
		return err;
	if (!kernel->layout || kallsyms__is_empty(kernel->layout)) {
		kallsyms__free(kernel->layout);
		kernel->layout = kernel->names;
	}
	if (opts->vmlinux || opts->lines) {
		u64 text = kallsyms__address(kernel->layout, "_text");

		kernel_identity__of_running(&running);
		running.anchor_addr = text ?: kallsyms__address(kernel->layout, "_stext");
		err = add_image(kernel, opts, opts->vmlinux, &running);
	}
	if (err)
		return err;
	lock_code__init(&kernel->lock_code, kernel->layout);
	if (kallsyms__is_empty(kernel->layout))
		pr_warn("%s shows no addresses, so callers are unknown; -v shows raw stacks.\n"
			"Reading it takes root or CAP_SYSLOG, and kernel.kptr_restrict below 2.",
			label);
	else if (kallsyms__is_empty(kernel->names))
		pr_warn("%s shows no addresses, so callers are raw addresses", label);
	else
		warn_of_missing_marker(kernel, label);
	return 0;
}

static u64 anchor_in(const struct kallsyms *syms, const struct kernel_identity *identity)
{
	if (!identity->anchor)
		return 0;
	return kallsyms__address(syms, identity->anchor) ?: kallsyms__address(syms, "_stext");
}

/* The kernel's size in a recording reaches to _etext or to _edata, by the version of perf. */
static bool has_recorded_size(const struct kallsyms *syms, const struct kernel_identity *identity)
{
	u64 end = anchor_in(syms, identity) + identity->size;
	u64 etext = kallsyms__address(syms, "_etext"), edata = kallsyms__address(syms, "_edata");

	if (!identity->size || end == identity->size || !etext || end == etext || end == edata)
		return true;
	return !edata && end > etext + LEAST_DATA_SIZE;
}

/* With the same build at the same address, another boot's names would be the same ones too. */
static int try_running(struct kernel_symbols *kernel, const struct kernel_identity *identity)
{
	struct kernel_identity running;
	int err;

	kernel_identity__of_running(&running);
	if (!identity->anchor_addr || (identity->release && identity->release != running.release) ||
	    (*identity->build_id && strcmp(identity->build_id, running.build_id)) ||
	    access(PROC_KALLSYMS, R_OK))
		return 0;
	err = read_table(PROC_KALLSYMS, PROC_KALLSYMS, &kernel->names);
	if (anchor_in(kernel->names, identity) != identity->anchor_addr ||
	    !has_recorded_size(kernel->names, identity)) {
		kallsyms__free(kernel->names);
		kernel->names = kallsyms__new();
	}
	return err;
}

/* A file that perf keeps for this build, or NULL. */
static const char *in_build_id_cache(const char *build_id, const char *name)
{
	const char *dir = getenv("PERF_BUILDID_DIR") ?: internf("%s/.debug", getenv("HOME") ?: "");
	const char *path;

	if (!*build_id)
		return NULL;
	path = internf("%s/.build-id/%.2s/%s/%s", dir, build_id, build_id + 2, name);
	if (access(path, R_OK))
		path = internf("%s/[kernel.kallsyms]/%s/%s", dir, build_id, name);
	return access(path, R_OK) ? NULL : path;
}

static bool module_is_in_place(const char *name, u64 lowest, void *context)
{
	const struct kernel_identity *identity = context;

	vec__for_each(module, &identity->modules) {
		if (!strcmp(module->name, name))
			return lowest - module->start < SMALLEST_PAGE;
	}
	return !identity->modules.nr;
}

static int read_recorded_table(struct kernel_symbols *kernel, const char *path, const char *label,
			       const struct kernel_identity *identity)
{
	int err = read_table(path, label, &kernel->names);
	u64 anchor = anchor_in(kernel->names, identity);

	if (!err && !has_recorded_size(kernel->names, identity))
		return fail(EINVAL, "%s: these are not the symbols of the recorded kernel%s%s",
			    label, identity->release ? ", " : "", identity->release ?: "");
	if (anchor && identity->anchor_addr)
		kallsyms__relocate(kernel->names, identity->anchor_addr - anchor);
	return err;
}

int kernel_symbols__open_recorded(const struct symbol_opts *opts,
				  const struct kernel_identity *identity,
				  struct kernel_symbols **out)
{
	struct kernel_symbols *kernel = *out = xzalloc(1, sizeof(*kernel));
	const char *cached = in_build_id_cache(identity->build_id, "kallsyms");
	const char *image =
		identity->anchor_addr ? in_build_id_cache(identity->build_id, "elf") : NULL;
	int err;

	kernel->names = kallsyms__new();
	vec__for_each(module, &identity->modules)
		vec__push(&kernel->modules, *module);
	if (opts->kallsyms)
		err = read_recorded_table(kernel, opts->kallsyms, label_of(opts), identity);
	else
		err = try_running(kernel, identity);
	if (!err && !opts->kallsyms && cached && kallsyms__is_empty(kernel->names))
		err = read_recorded_table(kernel, cached, cached, identity);
	kallsyms__keep_modules(kernel->names, module_is_in_place, (void *)identity);
	if (!err && (opts->vmlinux || opts->lines ||
		     (*identity->build_id && kallsyms__is_empty(kernel->names))))
		err = add_image(kernel, opts, opts->vmlinux ?: image, identity);
	if (err)
		return err;
	kernel->layout = kernel->names;
	lock_code__init(&kernel->lock_code, kernel->layout);
	kernel->lock_code.starts_in_lock = true;
	if (kallsyms__is_empty(kernel->names))
		pr_warn("no symbols for the recorded kernel: callers are raw addresses, and estimated.\n"
			"Pass a copy of that machine's /proc/kallsyms with --kallsyms, or use --vmlinux.");
	else
		warn_of_missing_marker(kernel, label_of(opts));
	return 0;
}
