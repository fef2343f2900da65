// SPDX-License-Identifier: GPL-2.0
#include "symbol/kernel_image.h"
#include "base/alloc.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/msg.h"

#include <errno.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>

struct kernel_image {
	struct binary *vmlinux;
	const char *release;
	u64 shift;	    /* from the file's addresses to those at run time */
	struct map modules; /* name to struct binary *, which may be NULL */
};

static struct binary *open_matching(const char *path, const char *build_id)
{
	struct binary *binary = binary__open(path);

	if (binary && *build_id && strcmp(binary__build_id(binary), build_id)) {
		binary__close(binary);
		return NULL;
	}
	return binary;
}

static struct binary *search_vmlinux(const char *release, const char *build_id)
{
	static const char *const places[][2] = {
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/boot/vmlinux-", "" },
		{ "/lib/modules/", "/build/vmlinux" },
	};
	struct binary *found = NULL;

	for (size_t i = 0; !found && i < ARRAY_SIZE(places); i++)
		found = open_matching(internf("%s%s%s", places[i][0], release, places[i][1]),
				      build_id);
	return found;
}

static int open_named(const char *path, const char *build_id, struct binary **out)
{
	if (access(path, R_OK))
		return fail_errno("--vmlinux %s", path);
	*out = binary__open(path);
	if (!*out || !binary__symbol_named(*out, "_text"))
		return fail(EINVAL, "--vmlinux %s: not an uncompressed kernel with symbols", path);
	if (*build_id && strcmp(binary__build_id(*out), build_id))
		return fail(EINVAL, "--vmlinux %s: not the traced kernel, whose build id is %s",
			    path, build_id);
	return 0;
}

int kernel_image__open(const char *path, const char *release, const char *build_id, u64 text,
		       struct kernel_image **out)
{
	struct kernel_image *image = xzalloc(1, sizeof(*image));
	const struct binary_symbol *start;
	int err = 0;

	if (path)
		err = open_named(path, build_id, &image->vmlinux);
	else
		image->vmlinux = search_vmlinux(release, build_id);
	start = image->vmlinux ? binary__symbol_named(image->vmlinux, "_text") : NULL;
	if (!err && path && !text)
		err = fail(EINVAL, "--vmlinux %s: cannot tell where the kernel was loaded", path);
	if (err || !start || !text) {
		kernel_image__close(image);
		return err;
	}
	image->release = intern(release);
	image->shift = text - start->start;
	*out = image;
	return 0;
}

void kernel_image__close(struct kernel_image *image)
{
	struct binary **module;

	if (!image)
		return;
	map__for_each(module, &image->modules)
		binary__close(*module);
	map__clear(&image->modules);
	binary__close(image->vmlinux);
	free(image);
}

void kernel_image__add_symbols(struct kernel_image *image, struct kallsyms *syms)
{
	u64 start = binary__symbol_named(image->vmlinux, "_text")->start;
	const struct binary_symbol *end = binary__symbol_named(image->vmlinux, "_etext");
	size_t nr;
	const struct binary_symbol *at = binary__symbols(image->vmlinux, &nr);

	for (size_t i = 0; i < nr; i++) {
		bool is_text = at[i].is_function || (end && at[i].start <= end->start);
		const char *letters = is_text ? "tT" : "bB";

		/*
		 * A call that does not return can leave its return address past the function's
		 * size.
		 */
		if (at[i].start >= start)
			kallsyms__add(syms, at[i].start + image->shift, is_text ? 0 : at[i].size,
				      letters[at[i].is_global], at[i].name, NULL);
	}
}

bool kernel_image__has_lines(struct kernel_image *image)
{
	return binary__has_lines(image->vmlinux);
}

/* The kernel writes "_" where a module's file may have "-". */
static bool is_file_of(const char *file, const char *module)
{
	while (*module && (*file == *module || (*file == '-' && *module == '_')))
		file++, module++;
	return !*module && (!strcmp(file, ".ko") || !strcmp(file, ".ko.debug"));
}

static struct binary *search_module(const char *release, const char *module)
{
	char *roots[] = { xformat("/usr/lib/debug/lib/modules/%s", release),
			  xformat("/lib/modules/%s", release), NULL };
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	struct binary *found = NULL;
	FTSENT *entry;

	while (tree && !found && (entry = fts_read(tree))) {
		if (is_file_of(entry->fts_name, module))
			found = binary__open(entry->fts_path);
	}
	if (tree)
		fts_close(tree);
	free(roots[0]);
	free(roots[1]);
	return found;
}

const char *kernel_image__lines(struct kernel_image *image, const struct ksym *sym, u64 addr)
{
	const struct binary_symbol *function;
	struct binary **module;

	if (!sym->module)
		return binary__lines(image->vmlinux, addr - image->shift);
	module = map__find(&image->modules, sym->module, strlen(sym->module));
	if (!module) {
		module = map__add(&image->modules, sym->module, strlen(sym->module),
				  sizeof(*module));
		*module = search_module(image->release, sym->module);
	}
	function = *module ? binary__symbol_named(*module, sym->name) : NULL;
	return function ? binary__lines(*module, function->start + (addr - sym->start)) : NULL;
}
