// SPDX-License-Identifier: GPL-2.0
/* Virtual machines that have locks of their own, and of which nothing is known but their files. */
#include "base/intern.h"
#include "base/text.h"
#include "runtime/vm.h"

static const struct {
	const char *name;
	const char *const *files;
} machines[] = {
	{ "Erlang", NAMES("beam") },
	{ ".NET", NAMES("libcoreclr", "libmonosgen*") },
	{ "OpenJ9", NAMES("libj9vm*") },
	{ "PyPy", NAMES("libpypy*") },
};

static const char *machine_in(const struct loaded_object *object)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
		if (function_is_listed(object->file->name, machines[i].files))
			return machines[i].name;
	}
	return NULL;
}

static bool lies_in(const struct loaded_object *object)
{
	return machine_in(object);
}

static enum vm_state open_vm(struct vm *vm, const struct loaded_object *object)
{
	vm->problem = internf("part of %s, whose layout is not known", machine_in(object));
	return VM_UNKNOWN;
}

static bool is_glue(struct mapped_file *file __maybe_unused,
		    struct user_frame *frame __maybe_unused)
{
	return false;
}

static const struct vm_ops vm_ops = {
	.size = sizeof(struct vm),
	.lies_in = lies_in,
	.open = open_vm,
	.is_glue = is_glue,
};

const struct runtime unread_runtime = { .name = "unread", .vm = &vm_ops };
