// SPDX-License-Identifier: GPL-2.0
/*
 * The files that a process has loaded, from /proc/PID/maps.
 *
 * Mostly a mapping of code names its file. But a server may copy its code to huge pages, and put
 * those in the place of the file's. Then the program is known by /proc/PID/exe, and a library by
 * the mapping of its first page, which comes just before its code.
 *
 * Limit: a library whose first page was moved to anonymous memory with all its code cannot be
 * matched to its file. A program can, but uprobes do not fire in moved code.
 */
#include "base/intern.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/units.h"
#include "bpf_skel/user/user_data.h"
#include "symbol/process.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define DELETED " (deleted)"

struct maps_reader {
	struct processes *all;
	struct process *process;
	pid_t tid;
	char program[PATH_MAX];
};

static bool is_same_in_our_tree(const char *root, const char *path)
{
	char *inside = xformat("%s%s", root, path);
	struct stat theirs, ours;
	bool is_same = stat(inside, &theirs) || (!stat(path, &ours) && same_file(&theirs, &ours));

	free(inside);
	return is_same;
}

/* Its debug file is looked for when it is needed, by which time the container may have ended. */
static struct binary *open_binary(struct mapped_file *file, const char *real_path, pid_t tid)
{
	int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	char root[32];

	snprintf(root, sizeof(root), "/proc/%d/root", tid);
	if (!tid ||
	    (is_same_in_our_tree(root, real_path) && is_same_in_our_tree(root, DEBUG_DIRECTORY)))
		return binary__open_fd(fd, real_path);
	file->root_fd = open(root, O_PATH | O_CLOEXEC);
	snprintf(root, sizeof(root), "/proc/self/fd/%d", file->root_fd);
	return binary__open_in(root, fd, real_path);
}

static bool is_installed_library(const char *path)
{
	return strstr(basename(path), ".so") &&
	       (starts_with(path, "/usr/") || starts_with(path, "/lib") ||
		strstr(path, "-packages/"));
}

/* @real_path is its name in the tree of the thread @tid, or in ours for 0. */
static struct mapped_file *open_file(struct processes *all, const char *path, const char *real_path,
				     const char *name, pid_t tid)
{
	struct mapped_file *file;
	struct stat st;
	u64 identity[4];

	if (stat(path, &st) || !S_ISREG(st.st_mode))
		return NULL;
	identity[0] = st.st_dev;
	identity[1] = st.st_ino;
	identity[2] = st.st_mtim.tv_sec * NSEC_PER_SEC + st.st_mtim.tv_nsec;
	identity[3] = st.st_size;
	file = map__find(&all->files, identity, sizeof(identity));
	if (!file) {
		int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

		if (fd < 0)
			return NULL;
		file = map__add(&all->files, identity, sizeof(identity), sizeof(*file));
		file->fd = fd;
		file->name = intern(name);
		file->is_installed_library = is_installed_library(real_path);
		file->binary = open_binary(file, real_path, tid);
	}
	return file->binary ? file : NULL;
}

struct mapped_file *processes__open(struct processes *all, const char *path, const char *name)
{
	return open_file(all, path, path, name, 0);
}

#define EXE_LINK_SIZE 32

/* @path is all zeros, and stays so if there is no program. */
static void find_program(pid_t tid, char link[EXE_LINK_SIZE], char path[PATH_MAX])
{
	snprintf(link, EXE_LINK_SIZE, "/proc/%d/exe", tid);
	if (readlink(link, path, PATH_MAX - 1) > 0 && ends_with(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = '\0';
}

struct mapped_file *processes__open_program(struct processes *all, pid_t pid)
{
	char link[EXE_LINK_SIZE], path[PATH_MAX] = "";

	find_program(pid, link, path);
	return open_file(all, link, path, basename(path), pid);
}

/* map_files reaches a deleted file too, but needs more privilege. */
static struct mapped_file *open_mapping(const struct maps_reader *r, const struct mapping *map)
{
	char by_address[64], by_name[PATH_MAX + 32];
	const char *name = basename(map->path);
	struct mapped_file *file;
	struct stat st;

	if (*map->path != '/')
		return NULL;
	snprintf(by_address, sizeof(by_address), "/proc/%d/map_files/%llx-%llx", r->tid, map->start,
		 map->end);
	snprintf(by_name, sizeof(by_name), "/proc/%d/root%s", r->tid, map->path);
	file = open_file(r->all, by_address, map->path, name, r->tid);
	if (!file && !stat(by_name, &st) && st.st_ino == map->inode)
		file = open_file(r->all, by_name, map->path, name, r->tid);
	return file;
}

/* It is in no file, but the kernel gives every 64-bit program the one that it gave us. */
static struct mapped_file *open_vdso(struct processes *all, const struct mapping *map)
{
	struct mapped_file *file;

	if (map->end <= UINT32_MAX)
		return NULL;
	file = map__get(&all->files, VDSO_NAME, sizeof(VDSO_NAME), sizeof(*file));
	if (!file->name) {
		file->name = intern(VDSO_NAME);
		file->fd = memfd_create("vdso", MFD_CLOEXEC);
		if (write(file->fd, (void *)getauxval(AT_SYSINFO_EHDR), map->end - map->start) > 0)
			file->binary =
				binary__open_fd(fcntl(file->fd, F_DUPFD_CLOEXEC, 3), VDSO_NAME);
	}
	return file->binary ? file : NULL;
}

static void add_object(struct process *process, struct mapped_file *file, u64 bias)
{
	struct loaded_object object = { .file = file, .bias = bias };
	const struct loaded_object *outer;

	binary__extent(file->binary, &object.start, &object.end);
	object.start += bias;
	object.end += bias;
	outer = process__object_at(process, object.start);
	/* It has a second segment of code. */
	if (outer && outer->file == file)
		return;
	object.is_program = process->code_start >= object.start && process->code_start < object.end;
	object.is_linked = !strcmp(file->name, VDSO_NAME);
	object.is_nested = outer;
	vec__push(&process->objects, object);
}

static bool add_moved_program(const struct maps_reader *r, const struct mapping *map)
{
	u64 code = r->process->code_start;
	struct mapped_file *file;
	char path[32];

	if (code < map->start || code >= map->end || !strcmp(map->path, r->program))
		return false;
	snprintf(path, sizeof(path), "/proc/%d/exe", r->tid);
	file = open_file(r->all, path, r->program, basename(r->program), r->tid);
	if (file)
		add_object(r->process, file, code - binary__code_start(file->binary));
	return file;
}

static void add_moved_library(const struct maps_reader *r, const struct mapping *map,
			      const struct mapping *before)
{
	struct mapped_file *file = NULL;
	u64 start, end, offset;

	if (before->end == map->start && !before->offset && !before->is_code)
		file = open_mapping(r, before);
	if (!file)
		return;
	binary__extent(file->binary, &start, &end);
	if (binary__code_offset(file->binary, map->start - before->start + start, &offset))
		add_object(r->process, file, before->start - start);
}

static bool is_known_code(const struct process *process, u64 addr)
{
	const struct loaded_object *object = process__object_at(process, addr);
	u64 offset;

	return object && binary__code_offset(object->file->binary, addr - object->bias, &offset);
}

static void add_mapping(const struct maps_reader *r, const struct mapping *map,
			const struct mapping *before)
{
	struct mapped_file *file;
	u64 addr;

	if (!map->is_code || is_known_code(r->process, map->start) || add_moved_program(r, map))
		return;
	file = strcmp(map->path, VDSO_NAME) ? open_mapping(r, map) : open_vdso(r->all, map);
	if (!file)
		add_moved_library(r, map, before);
	else if (binary__code_address(file->binary, map->offset, &addr))
		add_object(r->process, file, map->start - addr);
}

/* After "ld.so ./program", what the kernel takes for the program is only its loader. */
static void find_loaded_program(struct process *process)
{
	struct loaded_object *loader = NULL;

	vec__for_each(object, &process->objects) {
		if (object->is_program && !binary__is_program(object->file->binary))
			loader = object;
	}
	vec__for_each(object, &process->objects) {
		if (loader && binary__is_program(object->file->binary)) {
			loader->is_program = false;
			loader->is_linked = object->is_program = true;
			return;
		}
	}
}

static void mark_linked(const struct processes *all, struct process *process)
{
	VEC(struct loaded_object *) linked = {};
	struct map by_name = {};

	vec__for_each(object, &process->objects) {
		const char *name =
			binary__links(object->file->binary)->soname ?: object->file->name;

		*(void **)map__get(&by_name, &name, sizeof(name), sizeof(void *)) = object;
		object->is_linked |= object->is_program ||
				     (all->is_permanent && all->is_permanent(object->file->name));
		if (object->is_linked)
			vec__push(&linked, object);
	}
	for (size_t i = 0; i < linked.nr; i++) {
		const str_vec *needed = &binary__links(linked.at[i]->file->binary)->needed;

		vec__for_each(name, needed) {
			struct loaded_object **other = map__find(&by_name, name, sizeof(*name));

			if (other && !(*other)->is_linked) {
				(*other)->is_linked = true;
				vec__push(&linked, *other);
			}
		}
	}
	map__clear(&by_name);
	vec__free(&linked);
}

static bool is_locked(const struct maps_reader *r)
{
	r->process->was_locked = processes__is_locked(r->all, space_pid(r->process->space), r->tid);
	return r->process->was_locked;
}

bool process__read_objects(struct process *process, struct processes *all, pid_t tid)
{
	struct maps_reader r = { .all = all, .process = process, .tid = tid };
	/* A mapping's path lies in its line, and the one before is needed too. */
	struct mapping map, before = { .path = "" };
	char path[32], *lines[2] = {};
	size_t room[2] = {};
	FILE *maps;

	find_program(tid, path, r.program);
	snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	maps = fopen(path, "re");
	if (!maps)
		return false;
	for (int i = 0; !is_locked(&r) && getline(&lines[i], &room[i], maps) > 0;) {
		if (!mapping__parse(&map, lines[i]))
			continue;
		add_mapping(&r, &map, &before);
		before = map;
		i = !i;
	}
	free(lines[0]);
	free(lines[1]);
	fclose(maps);
	if (process->was_locked) {
		vec__free(&process->objects);
		return false;
	}
	find_loaded_program(process);
	mark_linked(all, process);
	return true;
}

const struct loaded_object *process__object_at(const struct process *process, u64 addr)
{
	const struct loaded_object *at = process->objects.at;
	size_t low = 0, high = process->objects.nr;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (at[middle].start <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	while (low && addr >= at[low - 1].end && at[low - 1].is_nested)
		low--;
	return low && addr < at[low - 1].end ? &at[low - 1] : NULL;
}
