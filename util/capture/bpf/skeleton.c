// SPDX-License-Identifier: GPL-2.0
/*
 * To fit a program to the kernel, libbpf looks up each structure that the program names. It does
 * so by a search of all the kernel's types, well over 100,000, which would be most of our start-up.
 *
 * So it is given an excerpt instead, made in one pass: the types that have a name in common with
 * the object, and all that those contain. No relocation looks through a pointer, so pointers lead
 * nowhere. Every size and offset is the kernel's, but no id is: bpf_core_type_id_kernel() must not
 * be used.
 */
#include "capture/bpf/skeleton.h"
#include "arch/arch.h"
#include "base/alloc.h"
#include "base/map.h"
#include "capture/bpf/opts.h"
#include "symbol/kernel_types.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FLAVOR_MARK "___" /* libbpf leaves out the rest of a name */

/* libbpf is told its name at the opening, and reads it at the load, which takes it over. */
static int excerpt_fd = -1;

struct excerpt {
	const struct btf *kernel;
	struct btf *types;
	u32 *ids; /* by the kernel's; 0 until it is copied */
	int error;
};

const struct bpf_object_open_opts *skeleton__opts(void)
{
	static struct bpf_object_open_opts opts;
	static char path[32];

	if (excerpt_fd < 0)
		excerpt_fd = memfd_create("kernel types", MFD_CLOEXEC);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", excerpt_fd);
	opts.sz = sizeof(opts);
	opts.btf_custom_path = path;
	return &opts;
}

/* The length of the name that a relocation can ask for @type by; 0 if none can. */
static size_t sought_name(const struct btf *btf, const struct btf_type *type, const char **name)
{
	const char *flavor;

	if (!btf_is_composite(type) && !btf_is_any_enum(type) && !btf_is_typedef(type))
		return 0;
	*name = btf__name_by_offset(btf, type->name_off);
	flavor = strstr(*name, FLAVOR_MARK);
	return flavor ? (size_t)(flavor - *name) : strlen(*name);
}

/* Where @type has the id of its part @index; NULL after the last. */
static u32 *part_of(const struct btf_type *type, u32 index)
{
	if (btf_is_composite(type))
		return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
	if (btf_is_array(type) && index < 2)
		return index ? &btf_array(type)->index_type : &btf_array(type)->type;
	if (!index && (btf_is_mod(type) || btf_is_typedef(type) || btf_is_ptr(type)))
		return (u32 *)&type->type;
	return NULL;
}

/* Returns its id in the excerpt. */
static u32 copy_type(struct excerpt *e, u32 id)
{
	const struct btf_type *type = btf__type_by_id(e->kernel, id);
	int copy;

	if (!id || e->ids[id])
		return e->ids[id];
	copy = btf__add_type(e->types, e->kernel, type);
	if (copy < 0) {
		e->error = copy;
		return 0;
	}
	e->ids[id] = copy;
	for (u32 i = 0; part_of(type, i); i++) {
		u32 part = btf_is_ptr(type) ? 0 : copy_type(e, *part_of(type, i));

		/* Each addition may have moved the types. */
		*part_of(btf__type_by_id(e->types, copy), i) = part;
	}
	return copy;
}

static void copy_named_types(struct excerpt *e, const struct btf *object)
{
	struct map names = {};
	const char *name;
	size_t length;

	for (u32 id = 1; id < btf__type_cnt(object); id++) {
		length = sought_name(object, btf__type_by_id(object, id), &name);
		if (length)
			map__get(&names, name, length, 1);
	}
	for (u32 id = 1; id < btf__type_cnt(e->kernel); id++) {
		length = sought_name(e->kernel, btf__type_by_id(e->kernel, id), &name);
		if (length && map__find(&names, name, length))
			copy_type(e, id);
	}
	map__clear(&names);
}

static int write_excerpt(const struct btf *kernel, const struct btf *object)
{
	struct excerpt e = { .kernel = kernel, .types = btf__new_empty() };
	const void *bytes;
	u32 size;

	if (!e.types)
		return -errno;
	e.ids = xzalloc(btf__type_cnt(kernel), sizeof(*e.ids));
	copy_named_types(&e, object);
	bytes = btf__raw_data(e.types, &size);
	if (!bytes || ftruncate(excerpt_fd, size) || pwrite(excerpt_fd, bytes, size, 0) != size)
		e.error = -errno;
	free(e.ids);
	btf__free(e.types);
	return e.error;
}

/* See direct.bpf.h. */
static u32 type_for_cast(const char *name)
{
	return kernel_types__find("bpf_rdonly_cast", BTF_KIND_FUNC) ?
		       kernel_types__find(name, BTF_KIND_STRUCT) :
		       0;
}

static int fit_to_kernel(struct bpf_object_skeleton *skeleton, struct trace_config *cfg)
{
	struct btf *kernel = kernel_types__get();
	int err;

	if (!kernel)
		return -errno;
	cfg->code_mask = arch__code_mask();
	cfg->page_bytes = getpagesize();
	cfg->word_type = type_for_cast("timespec64");
	cfg->task_type = type_for_cast("task_struct");
	err = write_excerpt(kernel, bpf_object__btf(*skeleton->obj));
	/* Before libbpf reads a copy of its own. */
	kernel_types__put(kernel);
	return err;
}

static void *run_load(void *arg)
{
	struct skeleton_load *load = arg;

	load->err = bpf_object__load_skeleton(load->skeleton);
	close(load->excerpt_fd);
	return NULL;
}

void skeleton__begin_load(struct skeleton_load *load, struct bpf_object_skeleton *skeleton,
			  struct trace_config *cfg)
{
	int err = fit_to_kernel(skeleton, cfg);

	*load = (struct skeleton_load){ .skeleton = skeleton, .excerpt_fd = excerpt_fd };
	err = err ?: -pthread_create(&load->thread, NULL, run_load, load);
	if (err)
		*load = (struct skeleton_load){ .err = err };
	else
		excerpt_fd = -1;
}

int skeleton__end_load(struct skeleton_load *load)
{
	if (load->skeleton)
		pthread_join(load->thread, NULL);
	load->skeleton = NULL;
	return load->err;
}

int skeleton__load(struct bpf_object_skeleton *skeleton, struct trace_config *cfg)
{
	struct skeleton_load load;

	skeleton__begin_load(&load, skeleton, cfg);
	return skeleton__end_load(&load);
}

int skeleton__create_like(const struct bpf_map *map, u32 entries)
{
	EMPTY_OPTS(bpf_map_create_opts, opts);

	opts.map_flags = bpf_map__map_flags(map);
	return bpf_map_create(bpf_map__type(map), bpf_map__name(map), bpf_map__key_size(map),
			      bpf_map__value_size(map), entries, &opts);
}

void *skeleton__mmap(int fd, size_t bytes, int protection)
{
	void *memory = mmap(NULL, bytes, protection, MAP_SHARED, fd, 0);

	return memory == MAP_FAILED ? NULL : memory;
}
