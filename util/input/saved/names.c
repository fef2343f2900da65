// SPDX-License-Identifier: GPL-2.0
#include "input/saved/names.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/msg.h"
#include "model/stripped.h"
#include "symbol/binary.h"

#include <string.h>

static struct binary *open_if_same(const struct stripped_file *file, const char *path)
{
	struct binary *binary = binary__open(internf("%s/%s", binary_symfs, path));

	if (binary && !strcmp(binary__build_id(binary), file->build_id))
		return binary;
	if (binary)
		pr_warn("%s/%s is of another build than the one that was traced", binary_symfs,
			path);
	binary__close(binary);
	return NULL;
}

static struct binary *find_symbols(const struct stripped_file *file)
{
	struct binary *binary = binary__open_debug_file(file->name, file->build_id);

	if (!binary && binary_symfs && file->path)
		binary = open_if_same(file, file->path);
	return !binary && binary_symfs ? open_if_same(file, file->name) : binary;
}

void saved__name_frame(struct frame *frame)
{
	static struct map binaries;
	const struct stripped_file *file =
		binary_symfs || getenv("DEBUGINFOD_URLS") ? stripped_files__find(frame) : NULL;
	const struct binary_symbol *symbol;
	struct binary **binary;

	if (!file || !file->build_id)
		return;
	binary = map__find(&binaries, &file->build_id, sizeof(file->build_id));
	if (!binary) {
		binary = map__add(&binaries, &file->build_id, sizeof(file->build_id),
				  sizeof(*binary));
		*binary = find_symbols(file);
	}
	symbol = *binary ? binary__symbol_at(*binary, frame->addr - 1) : NULL;
	if (!symbol)
		return;
	frame->name = internf("%s+%#llx", demangle(symbol->name), frame->addr - symbol->start);
	frame->lines = binary__lines(*binary, frame->addr - 1);
}
