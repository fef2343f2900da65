// SPDX-License-Identifier: GPL-2.0
#include "capture/user/machines.h"
#include "base/proc.h"
#include "base/units.h"
#include "bpf_skel/vm/machines.h"
#include "locks/futex/parked.h"
#include "runtime/hints.h"
#include "target/evlist.h"

#include <bpf/bpf.h>

#define MAX_TARGETS_MET 64
/* A command may be a script that runs the machine in the end. */
#define STARTING_NS (3 * NSEC_PER_SEC)

static void install(struct unwinder *u, struct vm *vm, u64 space)
{
	const struct vm_thread *thread;

	vm__list_threads(vm);
	map__for_each(thread, &vm->threads) {
		struct space_address key = { space, *(const u32 *)map__key(thread) };

		if (thread->addr)
			bpf_map_update_elem(u->fds[MAP_VM_THREADS], &key, &thread->addr, BPF_ANY);
	}
	if (bpf_map_update_elem(u->fds[MAP_VMS], &space, &vm->layout, BPF_ANY))
		profile__note_gap(&u->remarks,
				  "too many Python, Java or Ruby processes to follow them all; "
				  "some have only native frames");
	vm->is_installed = true;
	u->state->nr_vms = map__size(&u->vms.by_space);
}

struct vm *machines__meet(struct unwinder *u, struct process *process)
{
	struct vm *vm = vms__find(&u->vms, process);

	if (!vm || vm->state == VM_STARTING)
		return vm;
	u->has_met_polling_vm |= vm_parks_in_poll(&vm->layout);
	vm__make_room(vm);
	if (!vm->is_installed && u->ring)
		install(u, vm, first_space(process->space));
	return vm;
}

struct vm *machines__meet_running(struct unwinder *u, u32 pid)
{
	u64 space = process__space(pid);

	if (!space)
		return NULL;
	space |= processes__unloads(&u->processes, space).era << ERA_SHIFT;
	return machines__meet(u, processes__update(&u->processes, space, pid));
}

void machines__meet_target(struct unwinder *u, const struct evlist *evlist)
{
	if (u->has_met_target)
		return;
	u->has_met_target = true;
	for (size_t i = 0; i < MIN(evlist->pids.nr, MAX_TARGETS_MET); i++) {
		if (evlist->pids.at[i] != (u64)evlist->workload.pid)
			machines__meet_running(u, evlist->pids.at[i]);
		else
			u->command = evlist->workload.pid;
	}
}

void machines__poll(struct unwinder *u)
{
	u64 now = now_ns();
	const struct vm *vm;

	if (!u->command || now < u->command_due)
		return;
	u->command_since = u->command_since ?: now;
	vm = machines__meet_running(u, u->command);
	/* Most commands never become one, so those are asked ever less often. */
	u->command_due = vm ? 0 : now + (now - u->command_since) / 8;
	if ((vm && vm->state != VM_STARTING) || now - u->command_since > STARTING_NS)
		u->command = 0;
}

static void add_rule(struct unwinder *u, u64 space, u64 word, struct unwind_rule rule)
{
	unwinder__set_rule(u, (struct space_address){ first_space(space), word }, rule);
}

void machines__add_rule(struct unwinder *u, struct process *process, u64 word)
{
	const struct user_frame *frame = user_frame__get(process, &u->namer, word);
	struct unwind_rule rule = frame->rule;

	if (frame->check_word)
		add_rule(u, process->space, frame->check_word,
			 user_frame__get(process, &u->namer, frame->check_word)->rule);
	rule.flags |= RULE_GLUE | RULE_INTERNAL | RULE_TELLS;
	for (; frame; frame = frame->inlined_in) {
		if (!frame->is_glue)
			rule.flags &= ~RULE_GLUE;
		if (!runtime__is_internal(frame))
			rule.flags &= ~RULE_INTERNAL;
		if (frame->vm && frames__match(&frame, 1, frame->vm->may_ask_in, 0))
			rule.flags &= ~RULE_TELLS;
	}
	add_rule(u, process->space, word, rule);
}

void machines__take_class(struct unwinder *u, const struct user_vm_class *record)
{
	struct vm *vm = vms__of_pid(&u->vms, space_pid(record->space));

	if (vm__can_be_read(vm))
		add_rule(u, record->space, vm__learn(vm, &record->class), NO_UNWIND_RULE);
}

void machines__report(struct unwinder *u, struct profile *into)
{
	u64_vec forgotten = {};
	const struct vm *vm;

	map__for_each(vm, &u->vms.by_space) {
		if (vm__note(vm))
			profile__note_gap(into, vm__note(vm));
	}
	vms__prune(&u->vms, &forgotten);
	vec__for_each(space, &forgotten)
		bpf_map_delete_elem(u->fds[MAP_VMS], space);
	if (forgotten.nr)
		u->state->nr_vms = map__size(&u->vms.by_space);
	vec__free(&forgotten);
}

/* A thread that has been woken has switched no more, so its state must be read first. */
static bool sleeps_on(const struct user_sample *sample)
{
	struct task_status status;
	struct task_stat stat;

	return proc__stat(sample->head.tid, &stat) && stat.state != 'R' &&
	       proc__status(sample->head.tid, &status) && status.switches == sample->switches;
}

void machines__read_late(struct vm *vm, const struct user_sample *sample, struct late_reading *late)
{
	u32 own_id = vm__own_id(vm, sample->head.tid);

	late->nr_frames = vm__read_frames(vm, own_id, late->frames);
	if (user_sample__awaits_futex(sample))
		late->wait = vm__read_wait(vm, own_id, sample->futex_args[0],
					   user_sample__futex_call(sample), sample->regs.sp);
	if (parked_has_class(late->wait.as))
		late->class = vm__name_by_class(vm, late->wait.lock);
	if (sleeps_on(sample))
		return;
	late->nr_frames = 0;
	late->class = NULL;
	/* That one is known by its address alone. */
	if (late->wait.as != PARKED_FOR_GIL)
		late->wait = (struct vm_wait){};
}

static const struct pace pace = { .period_to_cost = 20, .savings = NSEC_PER_SEC };

const struct stack *machines__section(struct unwinder *u, u32 pid, u32 waiter, u32 owner)
{
	struct vm *vm = vms__of_pid(&u->vms, pid);
	u64 start = now_ns(), spent, words[MAX_VM_FRAMES + 1];
	struct vm_frame frames[MAX_VM_FRAMES];
	struct named_stack named = {};
	size_t nr;

	if (!vm || !vm->runtime->vm->read_section || start < u->owners.next || !vm__can_be_read(vm))
		return NULL;
	spent = thread_cpu_ns();
	nr = vm->runtime->vm->read_section(vm, vm__sleeper(vm, vm__own_id(vm, waiter)), owner,
					   frames);
	words[0] = *(const u64 *)map__key(vm);
	for (size_t i = 0; i < nr; i++)
		words[i + 1] = vm__learn(vm, &frames[i]);
	if (nr)
		named = unwinder__name_stack(u, &runtime_locking_code, words, nr + 1);
	pacer__charge(&u->owners, &pace, start, thread_cpu_ns() - spent);
	return named.stack;
}

u32 machines__owner(struct unwinder *u, u32 pid, u64 owner)
{
	struct vm *vm = vms__of_pid(&u->vms, pid);
	u64 start, spent;
	u32 id;

	if (!vm || !vm->runtime->vm->owner)
		return vm ? vm__owner(vm, owner) : 0;
	start = now_ns();
	if (start < u->owners.next)
		return 0;
	spent = thread_cpu_ns();
	id = vm__owner(vm, owner);
	pacer__charge(&u->owners, &pace, start, thread_cpu_ns() - spent);
	return id;
}
