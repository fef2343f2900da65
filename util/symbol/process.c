// SPDX-License-Identifier: GPL-2.0
/*
 * Which file lay at an address, in a process that may since have changed or ended.
 *
 * Stacks are named some time after they were taken. By then the id may be another process's, the
 * process may have run another program, or a new library may lie where an old one did. So the cache
 * is keyed by a "space", which BPF records with each stack (see user_data.h):
 *
 *   era | pid | hash of the program's file and layout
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
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define FRESH_NS (20 * NSEC_PER_MSEC)

/* The number that BPF sees in the inode. On an overlay, stat() may give another. */
static u64 inode_of_program(pid_t tid)
{
	char path[64], text[256] = "";
	struct stat st = {};
	const char *field;
	int program, info;

	snprintf(path, sizeof(path), "/proc/%d/exe", tid);
	program = open(path, O_PATH | O_CLOEXEC);
	if (program < 0)
		return 0;
	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", program);
	info = open(path, O_RDONLY | O_CLOEXEC);
	field = info >= 0 && read(info, text, sizeof(text) - 1) > 0 ? strstr(text, "\nino:") : NULL;
	if (info >= 0)
		close(info);
	/* A kernel that lacks the field is too old for our BPF, so there any number will do. */
	if (!field)
		fstat(program, &st);
	close(program);
	return field ? strtoull(strchr(field, ':') + 1, NULL, 10) : st.st_ino;
}

/* 0 if the thread has no memory left, or we may not read it. */
static u64 space_of_thread(pid_t pid, pid_t tid, struct task_stat *stat)
{
	u64 inode = proc__stat(tid, stat) && stat->start_stack ? inode_of_program(tid) : 0;

	return inode ? space_id(pid, inode, stat->start_code, stat->end_code, stat->start_stack) :
		       0;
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

bool process__is_forbidden(pid_t pid)
{
	struct task_stat stat;

	return proc__stat(pid, &stat) && stat.start_code && !stat.start_stack;
}

size_t process__read(pid_t tid, u64 addr, void *to, size_t size)
{
	/* In two parts, since a read that runs into an unmapped page would fail whole. */
	size_t first = MIN(size, SMALLEST_PAGE - addr % SMALLEST_PAGE);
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
	struct task_stat stat;

	if (!space_of_thread(pid, tid, &stat))
		return false;
	fresh->code_start = stat.start_code;
	fresh->code_end = stat.end_code;
	if (!process__read_objects(fresh, all, tid))
		return false;
	/* If it has ended or run another program meanwhile, this is not what we were asked for. */
	if (space_of_thread(pid, tid, &stat) == first_space(fresh->space))
		return true;
	vec__free(&fresh->objects);
	return false;
}

void processes__offer(struct processes *all, struct process *process)
{
	u64 shared = shared_space(process->space);
	struct process **lender;

	if (!process->objects.nr)
		return;
	lender = map__get(&all->lenders, &shared, sizeof(shared), sizeof(*lender));
	/* Best a living one, whose memory can be read. */
	if (!*lender || (*lender)->end_time || !(*lender)->objects.nr)
		*lender = process;
}

/*
 * A process that ended before we could look has the linked files of any other fork of its
 * run. Where that one has a plugin, it may have had another.
 */
static void borrow_objects(const struct processes *all, struct process *process)
{
	u64 shared = shared_space(process->space);
	struct process *const *lender = map__find(&all->lenders, &shared, sizeof(shared));
	const struct process *relative = lender ? *lender : NULL;

	if (!relative || relative == process)
		return;
	vec__for_each(object, &relative->objects) {
		if (object->is_linked)
			vec__push(&process->objects, *object);
	}
	process->code_start = relative->code_start;
	process->code_end = relative->code_end;
	process->pid = relative->pid;
}

/* One that ended just after it had loaded a library still had most of what it had before. */
static void inherit_objects(const struct processes *all, struct process *process)
{
	const struct unloads unloads = processes__unloads(all, process->space);
	const struct process *earlier = NULL;
	u64 era = process->space >> ERA_SHIFT;

	if (unloads.era < era || era == LAST_ERA)
		return;
	while (era && !(earlier && earlier->objects.nr))
		earlier = processes__find(all, first_space(process->space) | --era << ERA_SHIFT);
	if (!earlier)
		return;
	vec__for_each(object, &earlier->objects) {
		if (object->is_linked || !was_unloaded(object, &unloads, era))
			vec__push(&process->objects, *object);
	}
	process->code_start = earlier->code_start;
	process->code_end = earlier->code_end;
	process->pid = earlier->pid;
}

static int compare_objects(const void *left, const void *right)
{
	const struct loaded_object *a = left, *b = right;

	return CMP(a->start, b->start);
}

static void take_objects(const struct processes *all, struct process *process,
			 struct process *fresh)
{
	VEC(struct loaded_object) unloaded = {};

	if (process->objects.nr && processes__era_is_past(all, process->space)) {
		vec__free(&fresh->objects);
		return;
	}
	drop_unloaded(all, fresh, process->space);
	vec__for_each(old, &process->objects) {
		const struct loaded_object *now = process__object_at(fresh, old->start);

		/* It has been unloaded, but its addresses are its own until the era ends. */
		if (!now && !process__object_at(fresh, old->end - 1))
			vec__push(&unloaded, *old);
		else if (!now || now->file != old->file || now->bias != old->bias)
			map__clear(&process->frames);
	}
	vec__for_each(old, &unloaded)
		vec__push(&fresh->objects, *old);
	vec__sort(&fresh->objects, compare_objects);
	vec__free(&unloaded);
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
	    (!fresh.was_locked &&
	     read_maps(all, &fresh, living_thread(space_pid(space), &current)))) {
		/* What was looked up meanwhile seemed to be in no file. */
		if (process->was_locked)
			map__clear(&process->frames);
		take_objects(all, process, &fresh);
		processes__offer(all, process);
	}
	if (!process->objects.nr)
		inherit_objects(all, process);
	if (!process->objects.nr)
		borrow_objects(all, process);
	process->was_locked = fresh.was_locked;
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
