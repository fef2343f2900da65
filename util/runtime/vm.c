// SPDX-License-Identifier: GPL-2.0
/* Finds the virtual machine of a process, and keeps it for as long as that is kept. */
#include "runtime/vm.h"
#include "base/intern.h"
#include "base/proc.h"

static const struct runtime *runtime_in(const struct loaded_object *object)
{
	struct mapped_file *file = object->file;

	if (file->has_no_vm)
		return NULL;
	runtime__for_each(runtime) {
		if (runtime->vm && (file->vm == runtime || runtime->vm->lies_in(object)))
			return runtime;
	}
	file->has_no_vm = true;
	return NULL;
}

static struct vm *add_vm(struct vms *all, u64 space, const struct runtime *runtime)
{
	struct vm *vm = map__add(&all->by_space, &space, sizeof(space), runtime->vm->size);
	struct task_status status;

	*(struct vm **)map__get(&all->by_pid, &(u32){ space_pid(space) }, sizeof(u32), sizeof(vm)) =
		vm;
	vm->runtime = runtime;
	vm->processes = all->processes;
	vm->layout.pid = space_pid(space);
	vm->layout.salt = space;
	vm->has_own_ids = proc__status(vm->layout.pid, &status) && status.own_id != vm->layout.pid;
	return vm;
}

static void open_vm(struct vm *vm, struct process *process, const struct loaded_object *object)
{
	struct mapped_file *file = object->file;

	if (processes__is_locked(vm->processes, vm->layout.pid, vm->layout.pid))
		return;
	vm->file = file->name;
	vm->state = vm->runtime->vm->open(vm, object);
	if (vm->state != VM_READY)
		vm->layout.kind = VM_NONE;
	if (vm->state == VM_UNKNOWN || file->vm || !vm->knows_layout)
		return;
	/* What has been seen of the file so far was not known to be glue. */
	file->vm = vm->runtime;
	map__clear(&file->frames);
	map__clear(&process->frames);
}

struct vm *vms__attach(struct vms *all, struct process *process)
{
	u64 space = first_space(process->space);

	process->vm = process->vm ?: map__find(&all->by_space, &space, sizeof(space));
	process->managed_frames = process->vm ? &process->vm->frames : NULL;
	return process->vm;
}

struct vm *vms__find(struct vms *all, struct process *process)
{
	struct vm *vm = vms__attach(all, process);

	vec__for_each(object, &process->objects) {
		const struct runtime *runtime;

		if (vm && vm->state != VM_STARTING)
			break;
		runtime = runtime_in(object);
		if (!runtime || (vm && vm->runtime != runtime))
			continue;
		vm = vm ?: add_vm(all, first_space(process->space), runtime);
		open_vm(vm, process, object);
		break;
	}
	return vms__attach(all, process);
}

struct vm *vms__of_pid(const struct vms *all, u32 pid)
{
	struct vm *const *vm = map__find(&all->by_pid, &pid, sizeof(pid));

	return vm && (*vm)->state == VM_READY ? *vm : NULL;
}

static void forget(struct vms *all, struct vm *vm)
{
	struct vm **latest = map__find(&all->by_pid, &vm->layout.pid, sizeof(u32));

	if (latest && *latest == vm)
		map__remove(&all->by_pid, latest);
	map__clear(&vm->frames);
	map__clear(&vm->threads);
	map__clear(&vm->own_ids);
	map__clear(&vm->owners);
	map__clear(&vm->sites);
	map__clear(&vm->names);
	map__remove(&all->by_space, vm);
}

void vms__prune(struct vms *all, u64_vec *forgotten)
{
	struct process *process;
	struct vm *vm, *next;

	if (!map__size(&all->by_space))
		return;
	map__for_each(process, &all->processes->by_space) {
		if (process->vm)
			process->vm->in_use = true;
	}
	map__for_each_safe(vm, next, &all->by_space) {
		/* Its process may only have begun a new era, and sent nothing since. */
		u64 space = *(const u64 *)map__key(vm);

		if (vm->in_use || process__space(vm->layout.pid) == space) {
			vm->in_use = false;
			continue;
		}
		vec__push(forgotten, space);
		forget(all, vm);
	}
}

void vms__release(struct vms *all)
{
	struct vm *vm;

	while ((vm = map__next(&all->by_space, NULL)))
		forget(all, vm);
}

const struct runtime *runtime__that_has(enum primitive primitive)
{
	runtime__for_each(runtime) {
		if (runtime->vm && runtime->vm->own_lock == primitive)
			return runtime;
	}
	return NULL;
}

const char *vm__note(const struct vm *vm)
{
	if (vm->state == VM_UNKNOWN)
		return internf(
			"%s is %s: its own locks are not seen, and it has only native frames",
			vm->file, vm->problem);
	return vm->blind_spot;
}

bool vm__can_be_read(struct vm *vm)
{
	return vm && vm->state == VM_READY &&
	       !processes__is_locked(vm->processes, vm->layout.pid, vm->layout.pid);
}
