// SPDX-License-Identifier: GPL-2.0
/*
 * Which file lay at an address, in a process that may since have changed or ended.
 *
 * Stacks are named some time after they were taken. By then the id may be another process's, the
 * process may have run another program, or a new library may lie where an old one did. So the cache
 * is keyed by a "space", which BPF records with each stack (see user_data.h):
 *
 *   era | pid | hash of the program's layout
 *         └──────── first_space() ─────────┘    one run of one program
 *               └───── shared_space() ─────┘    the same for all of its forks
 *
 * A new era begins whenever a mapping may take the place of unloaded code. /proc shows only the
 * present, so for a past era we leave out whatever lies where such a mapping was made since.
 *
 * An address gets the name that it had in its space, or none: never that of a later file.
 */
#include "symbol/process.h"
#include "base/intern.h"
#include "base/proc.h"
#include "base/units.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define FRESH_NS (20 * NSEC_PER_MSEC)

/* 0 if the thread has no memory left, or we may not read it. */
static u64 space_of_thread(pid_t pid, pid_t tid, struct task_stat *stat)
{
	if (!proc__stat(tid, stat) || !stat->start_stack)
		return 0;
	return space_id(pid, stat->start_code, stat->end_code, stat->start_stack);
}

/* A process outlives a main thread that called pthread_exit(). Returns 0 if no thread is left. */
static pid_t living_thread(pid_t pid, u64 *space)
{
	struct task_stat stat = {};
	u64_vec threads = {};
	pid_t tid = pid;

	*space = space_of_thread(pid, tid, &stat);
	if (!*space && stat.state == 'Z' && stat.nr_threads > 1)
		proc__list(pid, &threads);
	for (size_t i = 0; !*space && i < threads.nr; i++) {
		tid = threads.at[i];
		*space = space_of_thread(pid, tid, &stat);
	}
	vec__free(&threads);
	return *space ? tid : 0;
}

u64 process__space(pid_t pid)
{
	u64 space;

	living_thread(pid, &space);
	return space;
}

size_t process__read(pid_t tid, u64 addr, void *to, size_t size)
{
	/* In two parts, since a read that runs into an unmapped page would fail whole. */
	size_t first = MIN(size, PAGE - addr % PAGE);
	struct iovec local = { to, size }, remote[] = { { (void *)addr, first },
							{ (void *)(addr + first), size - first } };
	ssize_t got = process_vm_readv(tid, &local, 1, remote, 2, 0);

	return MAX(got, 0);
}

u64 process__read_number(pid_t tid, u64 addr, size_t size)
{
	u64 value = 0;

	return process__read(tid, addr, &value, size) == size ? value : 0;
}

struct process *processes__find(const struct processes *all, u64 space)
{
	return map__find(&all->by_space, &space, sizeof(space));
}

static struct mapped_file *open_file(struct processes *all, const char *path, const char *real_path,
				     const char *name)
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
		file->binary = binary__open_fd(fcntl(fd, F_DUPFD_CLOEXEC, 3), real_path);
	}
	return file->binary ? file : NULL;
}

struct mapped_file *processes__open(struct processes *all, const char *path, const char *name)
{
	return open_file(all, path, path, name);
}

/* map_files reaches a deleted file too, but needs more privilege. */
static struct mapped_file *open_mapping(struct processes *all, pid_t tid, const struct mapping *map)
{
	char by_address[64], by_name[PATH_MAX + 32];
	const char *name = basename(map->path);
	struct mapped_file *file;
	struct stat st;
	bool in_our_tree = !stat(map->path, &st) && st.st_ino == map->inode;

	snprintf(by_address, sizeof(by_address), "/proc/%d/map_files/%llx-%llx", tid, map->start,
		 map->end);
	snprintf(by_name, sizeof(by_name), "/proc/%d/root%s", tid, map->path);
	/* Debug files are looked for beside this name, maybe after the process has ended. */
	file = open_file(all, by_address, in_our_tree ? map->path : by_name, name);
	if (!file && !stat(by_name, &st) && st.st_ino == map->inode)
		file = open_file(all, by_name, by_name, name);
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

static void add_mapping(struct processes *all, struct process *process, pid_t tid,
			const struct mapping *map)
{
	struct loaded_object object = {};
	u64 addr;

	if (!map->is_code || process__object_at(process, map->start))
		return;
	object.is_linked = !strcmp(map->path, VDSO_NAME);
	if (object.is_linked)
		object.file = open_vdso(all, map);
	else if (*map->path == '/')
		object.file = open_mapping(all, tid, map);
	if (!object.file || !binary__code_address(object.file->binary, map->offset, &addr))
		return;
	object.bias = map->start - addr;
	binary__extent(object.file->binary, &object.start, &object.end);
	object.start += object.bias;
	object.end += object.bias;
	object.is_program = process->code_start >= object.start && process->code_start < object.end;
	vec__push(&process->objects, object);
}

static void mark_linked(struct process *process, struct loaded_object *object)
{
	if (object->is_linked)
		return;
	object->is_linked = true;
	vec__for_each(name, &binary__links(object->file->binary)->needed) {
		vec__for_each(other, &process->objects) {
			if (*name ==
			    (binary__links(other->file->binary)->soname ?: other->file->name))
				mark_linked(process, other);
		}
	}
}

struct unloads processes__unloads(const struct processes *all, u64 space)
{
	return all->unloads_of ? all->unloads_of(all, first_space(space)) : (struct unloads){};
}

bool processes__era_is_past(const struct processes *all, u64 space)
{
	return processes__unloads(all, space).era != space >> ERA_SHIFT;
}

static bool was_unloaded(const struct loaded_object *object, const struct unloads *unloads, u64 era)
{
	for (size_t i = 0; i < UNLOAD_RANGES; i++) {
		const struct unloaded_range *range = &unloads->ranges[i];

		if (range->era > era && object->start < range->high && object->end > range->low)
			return true;
	}
	return false;
}

/* Drops the objects in whose place code was unloaded after the era of @space had begun. */
static void drop_unloaded(const struct processes *all, struct process *process, u64 space)
{
	const struct unloads unloads = processes__unloads(all, space);
	u64 era = space >> ERA_SHIFT;
	size_t kept = 0;

	vec__for_each(object, &process->objects) {
		/* The last era has no end, so what is learned in it must hold for good. */
		if (object->is_linked || (era < LAST_ERA && !was_unloaded(object, &unloads, era)))
			process->objects.at[kept++] = *object;
	}
	process->objects.nr = kept;
}

static bool read_maps(struct processes *all, struct process *fresh, pid_t tid)
{
	pid_t pid = space_pid(fresh->space);
	char path[64], *line = NULL;
	struct task_stat stat;
	struct mapping map;
	size_t room = 0;
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	maps = space_of_thread(pid, tid, &stat) ? fopen(path, "re") : NULL;
	if (!maps)
		return false;
	fresh->code_start = stat.start_code;
	fresh->code_end = stat.end_code;
	while (getline(&line, &room, maps) > 0) {
		if (mapping__parse(&map, line))
			add_mapping(all, fresh, tid, &map);
	}
	free(line);
	fclose(maps);
	vec__for_each(object, &fresh->objects) {
		if (object->is_program ||
		    (all->is_permanent && all->is_permanent(object->file->name)))
			mark_linked(fresh, object);
	}
	/* If it has ended or run another program meanwhile, this is not what we were asked for. */
	if (space_of_thread(pid, tid, &stat) == first_space(fresh->space))
		return true;
	vec__free(&fresh->objects);
	return false;
}

/*
 * A process that ended before we could look has the linked files of any other fork of its
 * run. Where that one has a plugin, it may have had another.
 */
static void borrow_objects(const struct processes *all, struct process *process)
{
	const struct process *other, *relative = NULL;

	/* Best a living one, whose memory can be read. */
	map__for_each(other, &all->by_space) {
		if (shared_space(other->space) != shared_space(process->space) ||
		    !other->objects.nr)
			continue;
		relative = other;
		if (!relative->end_time)
			break;
	}
	if (!relative)
		return;
	vec__for_each(object, &relative->objects) {
		if (object->is_linked)
			vec__push(&process->objects, *object);
	}
	process->code_start = relative->code_start;
	process->code_end = relative->code_end;
	process->pid = relative->pid;
}

static void take_objects(const struct processes *all, struct process *process,
			 struct process *fresh)
{
	if (process->objects.nr && processes__era_is_past(all, process->space)) {
		vec__free(&fresh->objects);
		return;
	}
	drop_unloaded(all, fresh, process->space);
	vec__for_each(old, &process->objects) {
		const struct loaded_object *now = process__object_at(fresh, old->start);

		/* It has been unloaded, but its addresses are its own until the era ends. */
		if (!now && !process__object_at(fresh, old->end - 1))
			vec__push(&fresh->objects, *old);
		else if (!now || now->file != old->file || now->bias != old->bias)
			map__clear(&process->frames);
	}
	vec__free(&process->objects);
	process->objects = fresh->objects;
	process->code_start = fresh->code_start;
	process->code_end = fresh->code_end;
	process->pid = space_pid(process->space);
	process->end_time = 0;
}

struct process *processes__update(struct processes *all, u64 space, pid_t tid)
{
	struct process *process = map__get(&all->by_space, &space, sizeof(space), sizeof(*process));
	struct process fresh = { .space = space };
	u64 current;

	process->space = space;
	if (process->read_time && now_ns() - process->read_time < FRESH_NS)
		return process;
	if (read_maps(all, &fresh, tid) ||
	    read_maps(all, &fresh, living_thread(space_pid(space), &current))) {
		take_objects(all, process, &fresh);
	} else if (!process->objects.nr) {
		borrow_objects(all, process);
	}
	process->read_time = now_ns();
	return process;
}

struct process *processes__get(struct processes *all, u64 space)
{
	return processes__find(all, space) ?: processes__update(all, space, space_pid(space));
}

struct process *processes__get_current(struct processes *all, u64 space)
{
	return processes__get(all, space | processes__unloads(all, space).era << ERA_SHIFT);
}

const struct loaded_object *process__object_at(const struct process *process, u64 addr)
{
	vec__for_each(object, &process->objects) {
		if (addr >= object->start && addr < object->end)
			return object;
	}
	return NULL;
}

const char *process__variable_at(const struct process *process, u64 addr)
{
	const struct loaded_object *object = process__object_at(process, addr);
	const struct binary_symbol *sym =
		object ? binary__symbol_at(object->file->binary, addr - object->bias) : NULL;

	if (!sym)
		return NULL;
	addr -= object->bias + sym->start;
	return addr ? internf("%s+%#llx", demangle(sym->name), addr) : demangle(sym->name);
}
