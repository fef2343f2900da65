// SPDX-License-Identifier: GPL-2.0
#include "symbol/process.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE 4096

#define FRESH_NS (20 * NSEC_PER_MSEC)
#define MANY_PROCESSES 1024
/* The last waits of a process are read a little after its end. */
#define KEEP_NS (5 * NSEC_PER_SEC)
#define DELETED " (deleted)"
#define STAT_START_CODE 26

static bool read_layout(pid_t tid, u64 layout[3])
{
	char text[1024], *field;
	ssize_t len;
	int fd;

	snprintf(text, sizeof(text), "/proc/%d/stat", tid);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	len = read(fd, text, sizeof(text) - 1);
	close(fd);
	text[MAX(len, 0)] = '\0';
	field = strrchr(text, ')');
	for (int i = 2; field && i < STAT_START_CODE; i++)
		field = strchr(field + 1, ' ');
	return field && sscanf(field, "%llu %llu %llu", &layout[0], &layout[1], &layout[2]) == 3 &&
	       layout[2];
}

u64 process__space(pid_t pid, pid_t tid)
{
	u64 layout[3];

	return read_layout(tid, layout) ? space_id(pid, layout[0], layout[1], layout[2]) : 0;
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

/* map_files reaches a file that was deleted or lies in another mount namespace, but needs more
 * privilege. */
static struct mapped_file *open_mapping(struct processes *all, pid_t tid, u64 start, u64 end,
					u64 inode, char *path)
{
	char by_address[64], by_name[PATH_MAX + 32];
	struct mapped_file *file;
	struct stat st;

	if (ends_with(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = '\0';
	snprintf(by_address, sizeof(by_address), "/proc/%d/map_files/%llx-%llx", tid, start, end);
	snprintf(by_name, sizeof(by_name), "/proc/%d/root%s", tid, path);
	/* Debug files are looked for beside this name, maybe after the process has ended. */
	file = open_file(all, by_address, !stat(path, &st) && st.st_ino == inode ? path : by_name,
			 basename(path));
	if (!file && !stat(by_name, &st) && st.st_ino == inode)
		file = open_file(all, by_name, by_name, basename(path));
	return file;
}

static void add_mapping(struct processes *all, struct process *process, pid_t tid, u64 start_code,
			char *line)
{
	struct loaded_object object = {};
	u64 start, end, offset, inode, addr;
	char perms[5];
	int path = 0;

	if (sscanf(line, "%llx-%llx %4s %llx %*s %llu %n", &start, &end, perms, &offset, &inode,
		   &path) != 5 ||
	    perms[2] != 'x' || line[path] != '/' || process__object_at(process, start))
		return;
	object.file = open_mapping(all, tid, start, end, inode, line + path);
	if (!object.file || !binary__code_address(object.file->binary, offset, &addr))
		return;
	object.bias = start - addr;
	binary__extent(object.file->binary, &object.start, &object.end);
	object.start += object.bias;
	object.end += object.bias;
	object.is_program = start_code >= object.start && start_code < object.end;
	vec__push(&process->objects, object);
}

static bool read_maps(struct processes *all, struct process *fresh, pid_t tid)
{
	char line[LINE_MAX_BYTES];
	u64 layout[3];
	FILE *maps;

	snprintf(line, sizeof(line), "/proc/%d/maps", tid);
	maps = read_layout(tid, layout) ? fopen(line, "re") : NULL;
	if (!maps)
		return false;
	for (int len; (len = text__read_line(maps, line));) {
		if (len > 0)
			add_mapping(all, fresh, tid, layout[0], line);
	}
	fclose(maps);
	fresh->code_start = layout[0];
	fresh->code_end = layout[1];
	/* If it has ended or run another program meanwhile, this is not what we were asked for. */
	if (process__space(fresh->space >> 32, tid) == fresh->space)
		return true;
	vec__free(&fresh->objects);
	return false;
}

/* A process that ended before we could look has the files of its kin from the same exec. */
static void borrow_objects(const struct processes *all, struct process *process)
{
	const struct process *kin;

	map__for_each(kin, &all->by_space) {
		if (shared_space(kin->space) != shared_space(process->space) || !kin->objects.nr)
			continue;
		vec__for_each(object, &kin->objects)
			vec__push(&process->objects, *object);
		process->code_start = kin->code_start;
		process->code_end = kin->code_end;
		process->pid = kin->pid;
		return;
	}
}

struct process *processes__update(struct processes *all, u64 space, pid_t tid)
{
	struct process *process = map__get(&all->by_space, &space, sizeof(space), sizeof(*process));
	struct process fresh = { .space = space };

	process->space = space;
	if (process->read_time && now_ns() - process->read_time < FRESH_NS)
		return process;
	if (read_maps(all, &fresh, tid) || read_maps(all, &fresh, space >> 32)) {
		vec__for_each(old, &process->objects) {
			const struct loaded_object *now = process__object_at(&fresh, old->start);

			if (!now || now->file != old->file || now->bias != old->bias)
				map__clear(&process->frames);
		}
		vec__free(&process->objects);
		process->objects = fresh.objects;
		process->code_start = fresh.code_start;
		process->code_end = fresh.code_end;
		process->pid = space >> 32;
	} else if (!process->objects.nr) {
		borrow_objects(all, process);
	}
	process->read_time = now_ns();
	return process;
}

struct process *processes__get(struct processes *all, u64 space)
{
	return processes__find(all, space) ?: processes__update(all, space, space >> 32);
}

static void forget(struct processes *all, bool everything)
{
	struct process *process, *next;
	struct mapped_file *file, *next_file;

	for (process = map__next(&all->by_space, NULL); process; process = next) {
		pid_t pid = process->space >> 32;

		next = map__next(&all->by_space, process);
		if (!everything && process__space(pid, pid) == process->space)
			process->read_time = MAX(process->read_time, now_ns() - FRESH_NS);
		if (!everything && now_ns() - process->read_time < KEEP_NS) {
			vec__for_each(object, &process->objects)
				object->file->in_use = true;
			continue;
		}
		vec__free(&process->objects);
		map__clear(&process->frames);
		map__remove(&all->by_space, process);
	}
	for (file = map__next(&all->files, NULL); file; file = next_file) {
		next_file = map__next(&all->files, file);
		if (file->in_use || (file->is_pinned && !everything)) {
			file->in_use = false;
			continue;
		}
		binary__close(file->binary);
		close(file->fd);
		map__remove(&all->files, file);
	}
	all->kept = map__size(&all->by_space);
}

void processes__prune(struct processes *all)
{
	if (map__size(&all->by_space) > all->kept + MANY_PROCESSES)
		forget(all, false);
}

void processes__release(struct processes *all)
{
	forget(all, true);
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
