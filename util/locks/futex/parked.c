// SPDX-License-Identifier: GPL-2.0
#include "locks/futex/parked.h"
#include "locks/futex/identify.h"

#include <bpf/bpf.h>

bool user_sample__awaits_futex(const struct user_sample *sample)
{
	return sample->futex_args[0] && futex_waits(sample->futex_args[1] & FUTEX_COMMAND);
}

u32 user_sample__futex_call(const struct user_sample *sample)
{
	return futex_call_type(sample->futex_args[1] & FUTEX_COMMAND, sample->futex_args[2],
			       sample->futex_args[0] - sample->regs.sp);
}

void parked__take_copy(struct lock_contention *con, struct named_stack *named,
		       const struct user_sample *sample, const struct sleeper *sleeper)
{
	const struct bpf_map *routes = lock_contention__map(con, "parking_routes");
	struct parking_route route;
	u64 key;

	if (!routes || !user_sample__awaits_futex(sample) ||
	    (user_sample__futex_call(sample) & CALL_LIKE_MUTEX) ||
	    !parking__find_route(sleeper, &route, &key))
		return;
	bpf_map_update_elem(bpf_map__fd(routes), &key, &route, BPF_ANY);
	named->futex = sleeper->futex;
	named->parked = parking__follow(sleeper, &route);
}

void parked__take_vm_wait(struct named_stack *named, const struct user_sample *sample,
			  const struct vm_wait *wait, const char *class)
{
	named->futex = sample->futex_args[0];
	named->parked = (struct parked){ wait->lock, wait->lock, wait->as };
	named->lock_name = class ?: named->lock_name;
}

struct parked parked__of(const struct contention_key *key, const struct named_stack *stack)
{
	if (key->type >= HELD_MUTEX)
		return (struct parked){};
	return key->label ? (struct parked){ .object = key->lock, .as = key->label } :
			    stack->parked;
}

u32 parked__traits(const struct parking_site *site, enum parked_as as)
{
	enum primitive primitive = parking__primitive(site, as);

	if (!site || lock_kind__is_idle(primitive_kinds[primitive]))
		return 0;
	if (site->shares_its_queue)
		return IS_PRIVATE | WAKES_STRANGERS;
	return IS_PRIVATE | (primitive == PRIMITIVE_MUTEX ? PASSES_TO_WOKEN : 0);
}

static void amend_wait(struct lock_contention *con, struct stream_record *record)
{
	const struct contention_key *key = &record->wait.timed.key;
	struct named_stack copy = {};
	u64 addr = key->lock;

	if (!key->label)
		copy = lock_contention__stack(con, key->stack);
	if (copy.runtime && copy.runtime->vm)
		futex__settle_in_vm(&(struct futex_sleep){ &copy, copy.parked, addr, key->type },
				    &addr);
	/* The facts of a condition's mutex, or of a thread's own word, tell nothing of this. */
	if (parked__of(key, &copy).as == PARKED_IDLE || (key->lock && !addr))
		record->lock = UNKNOWN_LOCK;
	else if (copy.parked.as)
		record->lock = parked_lock_id(record->lock, copy.futex, copy.parked.lock);
}

static void add_unseen(struct lock_contention *con, const struct stream_record *record)
{
	u64 lock = window__lock_id(con->ops->source, record->lock), time = record->fact.unseen_at;
	struct fact_range facts = window__facts(con->window, lock, time, time);

	/* Every release repeats the time. */
	if (facts.at == facts.end && time > facts.cut_at)
		window__add_fact(con->window, lock,
				 &(struct fact){ .stamp = { time, FACT_UNSEEN } });
}

void parked__amend(struct lock_contention *con, struct stream_record *record)
{
	struct fact_record *fact = &record->fact;
	struct named_stack copy;

	if (record->kind == STREAM_WAIT) {
		amend_wait(con, record);
		return;
	}
	if (fact->copy) {
		copy = lock_contention__stack(con, fact->copy);
		if (!copy.parked.as)
			return;
		record->lock = parked_lock_id(record->lock, copy.futex, copy.parked.lock);
		if (fact->kind == FACT_BLOCKED)
			fact->other.tid = 0;
		if (fact->kind == FACT_BLOCKED && copy.parked.as == PARKED_IDLE)
			record->lock = UNKNOWN_LOCK;
	}
	if (fact->kind == FACT_RELEASED && fact->unseen_at && record->lock != UNKNOWN_LOCK)
		add_unseen(con, record);
}
