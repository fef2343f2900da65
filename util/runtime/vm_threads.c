// SPDX-License-Identifier: GPL-2.0
/* The threads of a virtual machine: who they are. */
#include "base/intern.h"
#include "base/proc.h"
#include "base/units.h"
#include "bpf_skel/vm/threads.h"
#include "runtime/vm.h"

#define MAX_THREADS 65536
#define LIST_KEEPS_NS (500 * NSEC_PER_MSEC)
/* Listing takes at most one part in so many of the time. */
#define LISTING_SHARE 50

/* Those that have ended keep their names, for the waits that are still to be read. */
void vm__list_threads(struct vm *vm)
{
	const struct vm_ops *ops = vm->runtime->vm;
	struct vm_cursor cursor = {};
	struct vm_thread *thread;
	u64 start = now_ns(), addr;
	char name[MAX_VM_NAME];
	size_t nr = 0;

	vm->listed_at = start;
	if (!vm__can_be_read(vm))
		return;
	if (map__size(&vm->threads) > vm->nr_listed + MAX_THREADS / 16) {
		map__clear(&vm->threads);
		map__clear(&vm->own_ids);
	}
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
		if (ops->name_thread && ops->name_thread(vm, addr, name))
			snprintf(thread->name, sizeof(thread->name), "%.*s",
				 (int)sizeof(thread->name) - 1, name);
	}
	vm->nr_listed = nr;
	vm->listed_at = now_ns();
	vm->listing_ns = vm->listed_at - start;
}

void vm__refresh_threads(struct vm *vm, bool misses_one)
{
	if (now_ns() - vm->listed_at >
	    MAX(vm->listing_ns * LISTING_SHARE, misses_one ? 0 : LIST_KEEPS_NS))
		vm__list_threads(vm);
}

static const struct vm_thread *find_thread(struct vm *vm, u32 own_id)
{
	vm__refresh_threads(vm, !map__find(&vm->threads, &own_id, sizeof(own_id)));
	return map__find(&vm->threads, &own_id, sizeof(own_id));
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
	const struct vm_thread *thread =
		vm && vm->runtime->vm->name_thread ? find_thread(vm, vm__own_id(vm, tid)) : NULL;

	return thread && *thread->name ? intern(thread->name) : NULL;
}

/* The list may be old, but the thread stands still. */
u64 vm__sleeper(struct vm *vm, u32 own_id)
{
	const struct vm_thread *thread = find_thread(vm, own_id);
	struct vm_cursor cursor = {};
	u64 addr = thread ? thread->addr : 0;

	for (size_t i = 0; vm_thread_id(&vm->layout, addr) != own_id; i++) {
		addr = i < NEWEST_THREADS ? vm_next_thread(&vm->layout, &cursor) : 0;
		if (!addr)
			break;
	}
	return addr;
}
