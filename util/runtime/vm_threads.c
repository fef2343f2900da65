// SPDX-License-Identifier: GPL-2.0
/* The threads of a virtual machine: who they are. */
#include "base/intern.h"
#include "base/proc.h"
#include "base/units.h"
#include "bpf_skel/vm/machines.h"
#include "runtime/vm.h"

#define MAX_THREADS 65536
#define LIST_KEEPS_NS (500 * NSEC_PER_MSEC)
/* Listing takes at most one part in so many of the time. */
#define LISTING_SHARE 50
/* It may take as much again for threads that seem new, and save up for so long to do so. */
#define MOST_SAVED_NS NSEC_PER_SEC
/* A thread may name itself just after it is listed. Many never do. */
#define MOST_NAMINGS 8

static void read_name(struct vm *vm, struct vm_thread *thread)
{
	const struct vm_ops *ops = vm->runtime->vm;
	char name[MAX_VM_NAME];

	thread->nr_namings++;
	if (ops->name_thread && ops->name_thread(vm, thread->addr, name))
		snprintf(thread->name, sizeof(thread->name), "%.*s", (int)sizeof(thread->name) - 1,
			 name);
}

/* Those that have ended keep their names, for the waits that are still to be read. */
void vm__list_threads(struct vm *vm)
{
	struct vm_cursor cursor = {};
	struct vm_thread *thread;
	u64 start = thread_cpu_ns(), addr;
	size_t nr = 0;

	vm->listed_at = now_ns();
	if (map__size(&vm->threads) > vm->nr_listed + MAX_THREADS / 16) {
		map__clear(&vm->threads);
		map__clear(&vm->own_ids);
	}
	if (!vm__can_be_read(vm))
		return;
	map__for_each(thread, &vm->threads)
		thread->addr = 0;
	map__clear(&vm->owners);
	vm->has_searched = false;
	while (nr++ < MAX_THREADS && (addr = vm_next_thread(&vm->layout, &cursor))) {
		u32 id = vm_thread_id(&vm->layout, addr);

		if (!id || id >= MAX_PIDS)
			continue;
		thread = map__get(&vm->threads, &id, sizeof(id), sizeof(*thread));
		thread->addr = addr;
		thread->was_listed = true;
		thread->nr_namings = 0;
		read_name(vm, thread);
	}
	vm->nr_listed = nr;
	vm->listed_at = now_ns();
	vm->listing_ns = thread_cpu_ns() - start;
}

void vm__refresh_threads(struct vm *vm, enum vm_miss miss)
{
	u64 now = now_ns();

	if (now - vm->listed_at > MAX(vm->listing_ns * LISTING_SHARE, miss ? 0 : LIST_KEEPS_NS)) {
		vm__list_threads(vm);
	} else if (miss == VM_MISSES_NEW && vm->paid_until < now + MOST_SAVED_NS) {
		vm__list_threads(vm);
		vm->paid_until = MAX(vm->paid_until, now) + vm->listing_ns * LISTING_SHARE;
	}
}

/* One that is in no list, such as a collector's, gets an empty entry, and so seems new but once. */
static struct vm_thread *find_thread(struct vm *vm, u32 own_id)
{
	const struct vm_thread *thread = map__find(&vm->threads, &own_id, sizeof(own_id));

	if (!thread)
		vm__refresh_threads(vm, VM_MISSES_NEW);
	else
		vm__refresh_threads(vm, thread->was_listed ? VM_MISSES_NONE : VM_MISSES_AGAIN);
	return map__get(&vm->threads, &own_id, sizeof(own_id), sizeof(*thread));
}

u32 vm__own_id(struct vm *vm, u32 tid)
{
	struct task_status status;
	u32 *own_id;

	if (!vm->has_own_ids)
		return tid;
	own_id = map__get(&vm->own_ids, &tid, sizeof(tid), sizeof(*own_id));
	if (!*own_id && proc__status(tid, &status) && status.pid == vm->layout.pid)
		*own_id = status.own_id;
	return *own_id;
}

const char *vm__thread_name(struct vm *vm, u32 tid)
{
	struct vm_thread *thread;
	u32 own_id;

	if (!vm || !vm->runtime->vm->name_thread)
		return NULL;
	own_id = vm__own_id(vm, tid);
	thread = find_thread(vm, own_id);
	if (!*thread->name && thread->addr && thread->nr_namings < MOST_NAMINGS &&
	    vm__can_be_read(vm) && vm_thread_id(&vm->layout, thread->addr) == own_id)
		read_name(vm, thread);
	return *thread->name ? intern(thread->name) : NULL;
}

/* The list may be old, but the thread stands still. */
u64 vm__sleeper(struct vm *vm, u32 own_id)
{
	u64 addr = find_thread(vm, own_id)->addr;
	struct vm_cursor cursor = {};

	for (size_t i = 0; vm_thread_id(&vm->layout, addr) != own_id; i++) {
		addr = i < NEWEST_THREADS ? vm_next_thread(&vm->layout, &cursor) : 0;
		if (!addr)
			break;
	}
	return addr;
}
