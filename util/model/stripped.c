// SPDX-License-Identifier: GPL-2.0
#include "model/stripped.h"
#include "base/intern.h"
#include "base/map.h"

#define MAX_FILES 1024

static struct map by_name;

void stripped_files__add(struct stripped_file file)
{
	struct stripped_file *known = map__find(&by_name, &file.name, sizeof(file.name));

	if (known && known->build_id != file.build_id)
		known->build_id = NULL;
	else if (!known && file.name && map__size(&by_name) < MAX_FILES)
		*(struct stripped_file *)map__add(&by_name, &file.name, sizeof(file.name),
						  sizeof(file)) = file;
}

const struct stripped_file *stripped_files__find(const struct frame *frame)
{
	const char *name = frame__is_offset(frame) ? function_of(frame->name) : NULL;

	return name ? map__find(&by_name, &name, sizeof(name)) : NULL;
}

const struct stripped_file *stripped_files__next(const struct stripped_file *file)
{
	return map__next(&by_name, file);
}
